/*
 * One repository in the Hugging Face cache, as huggingface_hub writes it up to 2.8
 * (https://huggingface.co/docs/huggingface_hub/guides/manage-cache).
 *
 *     blobs/ETAG              the bytes, or a link into the store that all repositories share
 *     snapshots/COMMIT/PATH   a link to blobs/ETAG; a plain file where links do not work
 *     trees/COMMIT.json       sizes and hashes of the whole commit, if it was asked for
 *     refs/BRANCH             a commit
 *     .no_exist/COMMIT/PATH   empty: the Hub has no such file
 *
 * The etag is the hash. A name in the shared store is not, so links are followed one hop only.
 * Snapshots are partial by design, so a file that was deleted together with its link goes unseen.
 */
#include "common/outer_records.h"
#include "hub/download.h"

enum { REF_MAX_SIZE = 256 };

typedef struct {
    ckpt_entry *folder;
    ckpt_hub_listing listing;
} snapshot;

typedef struct {
    ckpt_job *job;
    ckpt_arena *arena;
    ckpt_entry *repository, *blobs;
    bool is_whole; /* wanted blobs need the names that any snapshot gives them */
    CKPT_LIST(snapshot) snapshots;
    ckpt_map names; /* etag to a file of a snapshot, a wanted one if there is any */
} cache;

/* The last part of a link to "../../blobs/ETAG", or nothing. */
static ckpt_bytes linked_etag(const char *text)
{
    const char *etag = text ? ckpt_path_name(text) : "";
    bool is_blob = text && ckpt_bytes_ends((ckpt_bytes){(const uint8_t *)text, etag - text},
                                           CKPT_LITERAL("/blobs/"));
    return ckpt_bytes_of(is_blob ? etag : "");
}

static void flag_dangling(cache *c, ckpt_entry *link, ckpt_bytes etag)
{
    ckpt_entry *blob = etag.size ? ckpt_child(c->job, c->blobs, (const char *)etag.data) : NULL;
    ckpt_finding *finding =
        ckpt_flag(c->job, CKPT_MISSING, ckpt_in(link), "%s",
                  blob ? "its blob is a link into the cache's shared store, which lacks the file; "
                         "a copy of one repository's folder loses those"
                       : "the blob that it links to is gone");
    ckpt_hub_advise_fetch(c->job, finding, link->parent, link->name);
}

static void visit_file(cache *c, const snapshot *in, ckpt_entry *file, const char *path)
{
    ckpt_bytes etag = linked_etag(file->stat.is_link ? ckpt_link_text(c->job, file) : NULL);
    if (file->stat.kind == CKPT_KIND_DANGLING && ckpt_is_wanted(file))
        flag_dangling(c, file, etag);
    const char *listed = ckpt_hub_listed_etag(&in->listing, path);
    if (!etag.size && listed)
        etag = ckpt_bytes_of(listed);
    if (!ckpt_is_file(file))
        return;
    ckpt_hub_expect(c->job, file, etag, &in->listing, path, file);
    ckpt_map_value *name = ckpt_map_put(c->arena, &c->names, etag, NULL);
    if (name && (!name->pointer || (ckpt_is_wanted(file) && file->stat.is_link)))
        name->pointer = file;
}

static void visit_folder(cache *c, const snapshot *in, ckpt_entry *folder, const char *path,
                         unsigned depth)
{
    ckpt_entries children = ckpt_children(c->job, folder);
    CKPT_EACH (child, &children) {
        const char *below = ckpt_path_join(c->arena, path, (*child)->name);
        if (!ckpt_is_folder(*child))
            visit_file(c, in, *child, below);
        else if ((c->is_whole || ckpt_is_of_concern(*child)) && !(*child)->stat.is_link &&
                 depth < CKPT_HUB_MAX_DEPTH)
            visit_folder(c, in, *child, below, depth + 1);
    }
}

static void visit_snapshots(cache *c)
{
    ckpt_entry *trees = ckpt_child(c->job, c->repository, "trees");
    ckpt_entries folders = ckpt_children(c->job, ckpt_child(c->job, c->repository, "snapshots"));
    CKPT_EACH (folder, &folders) {
        if (!ckpt_is_folder(*folder) || !(c->is_whole || ckpt_is_of_concern(*folder)))
            continue;
        snapshot next = {*folder, ckpt_hub_listing_load(c->job, trees, (*folder)->name)};
        visit_folder(c, &next, *folder, "", 0);
        if (!CKPT_PUSH(c->arena, &c->snapshots, next))
            return;
    }
}

/* ETAG.incomplete, or ETAG.RANDOM.incomplete. It is mere litter once the file has arrived. */
static void visit_incomplete(cache *c, ckpt_entry *file)
{
    ckpt_bytes rest = ckpt_bytes_of(file->name), etag = ckpt_bytes_split(&rest, '.');
    if (ckpt_map_get(&c->names, etag) ||
        ckpt_is_file(ckpt_child(c->job, c->blobs, ckpt_arena_text(c->arena, etag))))
        return;
    ckpt_entry *folder = NULL;
    const char *path = NULL;
    CKPT_EACH (candidate, &c->snapshots) {
        const char *listed = ckpt_hub_listed_path(&candidate->listing, etag);
        if (listed && !path && !ckpt_is_file(ckpt_child(c->job, candidate->folder, listed))) {
            folder = candidate->folder;
            path = listed;
        }
    }
    ckpt_hub_flag_incomplete(c->job, file, folder, path);
}

/* A blob is checked through its link, which has a telling name, or else by itself. */
static void visit_blob(cache *c, ckpt_entry *blob)
{
    ckpt_bytes etag = ckpt_bytes_of(blob->name);
    const ckpt_map_value *name = ckpt_map_get(&c->names, etag);
    ckpt_entry *link = name ? name->pointer : NULL;
    bool is_reached =
        link && link->stat.is_link && (ckpt_is_wanted(link) || ckpt_is_wanted(c->repository));
    if (is_reached || !ckpt_is_file(blob) ||
        !ckpt_hub_expect(c->job, blob, etag, &(ckpt_hub_listing){0}, "", link))
        ckpt_take(c->job, blob, CKPT_ROLE_LITTER);
    ckpt_entry *shared = blob->stat.is_link ? ckpt_link_hop(c->job, blob) : NULL;
    if (ckpt_is_wanted(shared))
        ckpt_take(c->job, shared, CKPT_ROLE_LITTER);
}

static void visit_blobs(cache *c)
{
    bool has_wanted_snapshot = false;
    CKPT_EACH (candidate, &c->snapshots)
        has_wanted_snapshot = has_wanted_snapshot || ckpt_is_wanted(candidate->folder);
    if (!has_wanted_snapshot && !c->is_whole)
        return;
    ckpt_entries blobs = ckpt_children(c->job, c->blobs);
    CKPT_EACH (blob, &blobs) {
        if (ckpt_text_ends((*blob)->name, ".incomplete"))
            visit_incomplete(c, *blob);
        if (ckpt_is_wanted(*blob))
            visit_blob(c, *blob);
    }
}

/* Offline, the library takes the content for a folder's name without trimming it. */
static void check_ref(cache *c, ckpt_entry *ref)
{
    ckpt_bytes commit;
    if (!ckpt_load(c->job, ref, 0, ckpt_min(ref->stat.size, REF_MAX_SIZE), &commit) ||
        ckpt_hub_identify(commit).kind != CKPT_HASH_NONE)
        return;
    if (commit.size &&
        ckpt_childf(c->job, c->repository, "snapshots/%s", ckpt_arena_text(c->arena, commit)))
        return;
    ckpt_finding *finding =
        ckpt_flag(c->job, commit.size ? CKPT_MALFORMED : CKPT_TRUNCATED, ckpt_in(ref),
                  "it should hold a commit's hash and nothing else, so loading offline will fail");
    ckpt_advise(c->job, finding, "the next load with the network writes it anew: rm -- %s",
                ckpt_shell_quote(c->arena, ckpt_path_of(c->job, ref)));
}

static void visit_refs(cache *c, ckpt_entry *folder, unsigned depth)
{
    ckpt_entries children = ckpt_children(c->job, folder);
    CKPT_EACH (child, &children) {
        const char *name = (*child)->name;
        if (!ckpt_is_of_concern(*child) || name[0] == '.' || ckpt_text_ends(name, ".tmp"))
            continue;
        if (ckpt_is_file(*child)) {
            ckpt_take(c->job, *child, CKPT_ROLE_POINTER);
            check_ref(c, *child);
        } else if (depth < CKPT_HUB_MAX_DEPTH && !(*child)->stat.is_link) {
            visit_refs(c, *child, depth + 1);
        }
    }
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    cache c = {.job = job, .arena = ckpt_scratch(job), .repository = subject->entry};
    c.blobs = ckpt_child(job, c.repository, "blobs");
    c.is_whole = ckpt_is_wanted(c.repository) || ckpt_is_of_concern(c.blobs);
    visit_snapshots(&c);
    visit_blobs(&c);
    ckpt_entry *refs = ckpt_child(job, c.repository, "refs");
    if (ckpt_is_of_concern(refs))
        visit_refs(&c, refs, 0);
    ckpt_entry *const asides[] = {
        ckpt_child(job, c.repository, ".no_exist"), ckpt_child(job, c.repository, "trees"),
        ckpt_childf(job, subject->folder, ".locks/%s", c.repository->name)};
    for (size_t i = 0; i < CKPT_COUNT(asides); i++)
        if (ckpt_is_of_concern(asides[i]))
            ckpt_take_tree(job, asides[i], CKPT_ROLE_LITTER);
    ckpt_declare_title(job, "other files of a cached repository");
}

/* The commit that a file of a snapshot belongs to. */
static const char *commit_of(const ckpt_entry *file)
{
    while (file && file->parent && !ckpt_text_is(file->parent->name, "snapshots"))
        file = file->parent;
    return file ? file->name : NULL;
}

/* The context is the file's entry in a snapshot, or NULL for a blob that none links to. */
static void judge(ckpt_job *owner, const ckpt_comparison *comparison)
{
    const ckpt_entry *named = comparison->expected->context;
    ckpt_entry *file = comparison->expected->file;
    if (!ckpt_hub_agrees(owner, comparison, commit_of(named)))
        ckpt_flag_mismatch(owner, comparison);
    if (ckpt_error_count(owner, file) == 0)
        return;
    const char *step = named ? ckpt_hub_fetch_step(owner, named->parent, named->name) : NULL;
    if (step)
        ckpt_advise_all(owner, file, "%s", step);
    else
        ckpt_advise_all(owner, file, "no snapshot uses it, but a later one might: rm -- %s",
                        ckpt_shell_quote(ckpt_scratch(owner), ckpt_path_of(owner, file)));
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    return (ckpt_bid){ckpt_hub_is_repository(job, entry) ? CKPT_BID_FINAL : CKPT_BID_NONE};
}

const ckpt_format ckpt_format_hub_cache = {
    .name = "hub-cache",
    .title = "Hugging Face cache",
    .stage = CKPT_STAGE_RECORD,
    .bid = bid,
    .describe = describe,
    .judge = judge,
    .trace = ckpt_hub_trace,
};
