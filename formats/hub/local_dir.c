/*
 * What `hf download --local-dir` leaves beside the files (huggingface_hub, _local_folder.py).
 *
 *     .cache/huggingface/download/PATH.metadata          commit, etag and time, a line each
 *     .cache/huggingface/download/HASH.ETAG.incomplete   a file on its way
 *     .cache/huggingface/trees/COMMIT.json               sizes
 *
 * People edit and delete files in such a folder. Like the library, we trust a record only for a
 * file that is no newer than it, so damage that also moved the mtime looks like an edit.
 */
#include "common/outer_records.h"
#include "hub/download.h"

typedef struct {
    ckpt_job *job;
    ckpt_arena *arena;
    ckpt_entry *root, *trees;
    ckpt_map listings; /* by commit */
} download;

static const ckpt_hub_listing *listing_of(download *d, ckpt_bytes commit)
{
    ckpt_map_value *slot = ckpt_map_put(d->arena, &d->listings, commit, NULL);
    if (!slot || slot->pointer)
        return slot ? slot->pointer : NULL;
    ckpt_hub_listing *listing = slot->pointer = CKPT_NEW(d->arena, ckpt_hub_listing);
    if (listing)
        *listing = ckpt_hub_listing_load(d->job, d->trees, ckpt_arena_text(d->arena, commit));
    return listing;
}

static ckpt_bytes without_suffix(const char *name, const char *suffix)
{
    return ckpt_bytes_first(ckpt_bytes_of(name), strlen(name) - strlen(suffix));
}

/* Adds the etag to `arrived`. */
static void visit_receipt(download *d, ckpt_entry *record, const char *folder, ckpt_map *arrived)
{
    const char *name = ckpt_arena_text(d->arena, without_suffix(record->name, ".metadata"));
    const char *path = ckpt_path_join(d->arena, folder, name);
    ckpt_entry *file = ckpt_child(d->job, d->root, path);
    ckpt_hub_receipt receipt;
    if (!ckpt_hub_receipt_load(d->job, record, &receipt)) {
        if (ckpt_is_wanted(file))
            ckpt_flag(d->job, CKPT_STALE, ckpt_in(file),
                      "the record of its download is damaged, so its hash is not known");
        return;
    }
    ckpt_map_put(d->arena, arrived, receipt.etag, NULL);
    if (!ckpt_is_file(file))
        return;
    const ckpt_hub_listing *listing = listing_of(d, ckpt_bytes_of(receipt.commit));
    ckpt_hub_receipt *kept = CKPT_NEW(ckpt_lasting(d->job), ckpt_hub_receipt);
    if (!listing || !kept)
        return;
    kept->commit = ckpt_arena_string(ckpt_lasting(d->job), receipt.commit);
    kept->time = receipt.time;
    ckpt_hub_expect(d->job, file, receipt.etag, listing, path, kept);
}

static const char *path_with_etag(download *d, ckpt_bytes etag)
{
    ckpt_entries trees = ckpt_children(d->job, d->trees);
    CKPT_EACH (tree, &trees) {
        if (!ckpt_text_ends((*tree)->name, ".json"))
            continue;
        const ckpt_hub_listing *listing = listing_of(d, without_suffix((*tree)->name, ".json"));
        const char *path = listing ? ckpt_hub_listed_path(listing, etag) : NULL;
        if (path)
            return path;
    }
    return NULL;
}

static void visit_incomplete(download *d, ckpt_entry *file, const ckpt_map *arrived)
{
    ckpt_bytes rest = ckpt_bytes_of(file->name);
    ckpt_bytes_split(&rest, '.');
    ckpt_bytes etag = ckpt_bytes_split(&rest, '.');
    if (rest.size == 0 || ckpt_map_get(arrived, etag))
        return;
    ckpt_hub_flag_incomplete(d->job, file, d->root, path_with_etag(d, etag));
}

/* The records mirror the folders of the download. */
static void visit_records(download *d, ckpt_entry *records, const char *path, unsigned depth)
{
    ckpt_map arrived = {0};
    ckpt_entries children = ckpt_children(d->job, records);
    CKPT_EACH (child, &children) {
        if (ckpt_is_folder(*child) && !(*child)->stat.is_link && depth < CKPT_HUB_MAX_DEPTH) {
            const char *below = ckpt_path_join(d->arena, path, (*child)->name);
            if (ckpt_is_wanted(*child) || ckpt_is_of_concern(ckpt_child(d->job, d->root, below)))
                visit_records(d, *child, below, depth + 1);
        } else if (ckpt_is_file(*child) && ckpt_text_ends((*child)->name, ".metadata")) {
            visit_receipt(d, *child, path, &arrived);
        }
    }
    CKPT_EACH (child, &children)
        if (ckpt_is_wanted(*child) && ckpt_text_ends((*child)->name, ".incomplete"))
            visit_incomplete(d, *child, &arrived);
}

static ckpt_entry *root_for(ckpt_entry *entry)
{
    return ckpt_text_is(entry->name, ".cache") && ckpt_is_wanted(entry->parent) ? entry->parent
                                                                                : entry;
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    /* The rest of the folder may be a cache, as it is in a home folder. */
    static const char *const asides[] = {"download", "upload", "trees", ".gitignore",
                                         "CACHEDIR.TAG"};
    ckpt_entry *root = root_for(subject->entry), *records = ckpt_hub_local_records(job, root);
    if (!records)
        return;
    download d = {job, ckpt_scratch(job), root, ckpt_child(job, records->parent, "trees")};
    visit_records(&d, records, "", 0);
    for (size_t i = 0; i < CKPT_COUNT(asides); i++) {
        ckpt_entry *aside = ckpt_child(job, records->parent, asides[i]);
        if (ckpt_is_of_concern(aside))
            ckpt_take_tree(job, aside, CKPT_ROLE_LITTER);
    }
    ckpt_declare_title(job, "other files of a download from the Hub");
}

static void judge(ckpt_job *owner, const ckpt_comparison *comparison)
{
    const ckpt_hub_receipt *receipt = comparison->expected->context;
    ckpt_entry *file = comparison->expected->file;
    bool is_trusted = file->stat.mtime != 0 && file->stat.mtime <= receipt->time + CKPT_SECOND;
    ckpt_finding *edit = NULL;
    if (!ckpt_hub_agrees(owner, comparison, receipt->commit)) {
        if (is_trusted)
            ckpt_flag_mismatch(owner, comparison);
        else
            edit = ckpt_flag(owner, CKPT_MODIFIED, ckpt_in(file),
                             "it differs from what was downloaded, but was written later: either "
                             "an edit, or damage in a copy");
    }
    if (!edit && ckpt_error_count(owner, file) == 0)
        return;
    const char *step = ckpt_hub_fetch_step(owner, file->parent, file->name);
    if (!step)
        return;
    ckpt_advise(owner, edit, "unless you changed it, %s", step);
    ckpt_advise_all(owner, file, "%s", step);
}

/* A wanted folder is likely a model, so the record then goes by the name of its .cache. */
static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    ckpt_entry *root = root_for(entry);
    bool has_records =
        (root != entry || !ckpt_is_wanted(root)) && ckpt_hub_local_records(job, root);
    return (ckpt_bid){has_records ? CKPT_BID_FINAL : CKPT_BID_NONE};
}

const ckpt_format ckpt_format_hub_local_dir = {
    .name = "hub-local-dir",
    .title = "record of the download",
    .stage = CKPT_STAGE_RECORD,
    .bid = bid,
    .describe = describe,
    .judge = judge,
};
