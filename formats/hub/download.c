#include "hub/download.h"

enum { SHA1_DIGITS = 40, SHA256_DIGITS = 64, RECEIPT_MAX_SIZE = 1024 };

/* Larger files are always in LFS, where the etag is the SHA-256 of the bytes alone. */
#define GIT_BLOB_MAX_SIZE (10 * CKPT_MIB)

/* "ORG/NAME" for "ORG--NAME". */
static const char *repository_id(ckpt_arena *arena, const char *spelled)
{
    const char *joint = strstr(spelled, "--");
    return joint ? ckpt_arena_printf(arena, "%.*s/%s", (int)(joint - spelled), spelled, joint + 2)
                 : spelled;
}

static const char *cache_step(ckpt_job *job, ckpt_entry *snapshot, const char *file)
{
    ckpt_arena *arena = ckpt_scratch(job);
    ckpt_entry *repository = snapshot->parent->parent;
    const ckpt_hub_repository_kind *kind = ckpt_hub_kind_of(repository);
    if (!kind || !repository->parent)
        return ckpt_arena_printf(arena, "download %s again, with --force-download", file);
    const char *id = repository_id(arena, repository->name + strlen(kind->prefix));
    return ckpt_arena_printf(arena,
                             "hf download %s%s --revision %s --cache-dir %s --force-download %s",
                             id[0] == '-' ? "ORG/NAME" : ckpt_shell_quote(arena, id), kind->option,
                             ckpt_shell_quote(arena, snapshot->name),
                             ckpt_shell_path(arena, ckpt_path_of(job, repository->parent)), file);
}

const char *ckpt_hub_local_commit(ckpt_job *job, ckpt_entry *records, const char *path)
{
    ckpt_hub_receipt receipt;
    if (ckpt_hub_receipt_load(job, ckpt_childf(job, records, "%s.metadata", path), &receipt))
        return receipt.commit;
    ckpt_entries children = ckpt_children(job, records);
    CKPT_EACH (child, &children)
        if (ckpt_text_ends((*child)->name, ".metadata") &&
            ckpt_hub_receipt_load(job, *child, &receipt))
            return receipt.commit;
    return "main";
}

static const char *fetch_step(ckpt_job *job, ckpt_entry *folder, const char *path,
                              bool is_repairable)
{
    ckpt_arena *arena = ckpt_scratch(job);
    ckpt_hub_location found;
    if (!ckpt_hub_locate(job, folder, &found))
        return NULL;
    const char *name = ckpt_path_join(arena, found.path, path);
    const char *file = ckpt_arena_printf(arena, "%s%s", name[0] == '-' ? "-- " : "",
                                         ckpt_shell_quote(arena, name));
    const char *step =
        !found.records
            ? cache_step(job, found.root, file)
            : ckpt_arena_printf(
                  arena, "hf download ORG/NAME --revision %s --local-dir %s --force-download %s",
                  ckpt_shell_quote(arena, ckpt_hub_local_commit(job, found.records, path)),
                  ckpt_shell_path(arena, ckpt_path_of(job, found.root)), file);
    if (is_repairable && ckpt_text_starts(step, "hf "))
        step = ckpt_download_step(job, found.root, step);
    /* Nothing in a local folder says which repository it came from. */
    return found.records
               ? ckpt_arena_printf(arena, "with the repository's name for ORG/NAME: %s", step)
               : step;
}

const char *ckpt_hub_fetch_step(ckpt_job *job, ckpt_entry *folder, const char *path)
{
    return fetch_step(job, folder, path, true);
}

void ckpt_hub_advise_fetch(ckpt_job *job, ckpt_finding *finding, ckpt_entry *folder,
                           const char *path)
{
    const char *step = ckpt_hub_fetch_step(job, folder, path);
    if (step)
        ckpt_advise(job, finding, "%s", step);
}

void ckpt_hub_advise_dangling(ckpt_job *job, ckpt_entry *entry)
{
    if (entry->stat.kind != CKPT_KIND_DANGLING)
        return;
    const char *step = ckpt_hub_fetch_step(job, entry->parent, entry->name);
    if (step)
        ckpt_advise_all(job, entry, "%s", step);
}

void ckpt_hub_flag_incomplete(ckpt_job *job, ckpt_entry *partial, ckpt_entry *folder,
                              const char *path)
{
    if (!ckpt_is_wanted(partial) && !(path && ckpt_is_wanted(folder)))
        return;
    ckpt_place place =
        ckpt_is_wanted(partial) ? ckpt_item(ckpt_in(partial), path) : ckpt_absent(folder, path);
    ckpt_finding *finding =
        ckpt_flag(job, CKPT_UNFINISHED, place, "a download stopped after %s, or is still running",
                  ckpt_size_text(partial->stat.size).text);
    ckpt_advise(job, finding, "repeat the download, or if the file is not needed: rm -- %s",
                ckpt_shell_quote(ckpt_scratch(job), ckpt_path_of(job, partial)));
    const char *step = path ? fetch_step(job, folder, path, false) : NULL;
    if (step)
        ckpt_advise(job, finding, "%s", step);
}

ckpt_hub_identity ckpt_hub_identify(ckpt_bytes etag)
{
    ckpt_hub_identity identity = {.size = CKPT_UNKNOWN};
    ckpt_hash_kind kind = etag.size == SHA1_DIGITS ? CKPT_GIT_SHA1 : CKPT_SHA256;
    if (ckpt_hex_decode(etag, identity.hash, ckpt_hash_size(kind)))
        identity.kind = kind;
    return identity;
}

/* For a file in LFS, blob_id is the hash of its pointer. */
static const char *etag_of(const ckpt_json *file)
{
    const char *lfs = ckpt_json_string_at(file, "lfs_sha256");
    return lfs ? lfs : ckpt_json_string_at(file, "blob_id");
}

ckpt_hub_listing ckpt_hub_listing_load(ckpt_job *job, ckpt_entry *trees, const char *commit)
{
    ckpt_arena *arena = ckpt_scratch(job);
    ckpt_hub_listing listing = {0};
    ckpt_entry *file = ckpt_childf(job, trees, "%s.json", commit);
    if (!ckpt_is_file(file))
        return listing;
    const ckpt_json *tree = ckpt_peek_json(job, file);
    const ckpt_json *files = ckpt_json_member(tree, "files");
    uint64_t version;
    if (!ckpt_json_u64(ckpt_json_member(tree, "format_version"), &version) || version != 1 ||
        !ckpt_json_is(files, CKPT_JSON_OBJECT)) {
        ckpt_flag(job, CKPT_STALE, ckpt_in(file),
                  "this listing is damaged or of a later version, so its sizes were not used");
        return listing;
    }
    CKPT_JSON_EACH (entry, files) {
        const char *etag = etag_of(entry);
        ckpt_map_value *by_path = ckpt_map_put(arena, &listing.files, entry->key, NULL);
        ckpt_map_value *by_etag =
            etag ? ckpt_map_put(arena, &listing.paths, ckpt_bytes_of(etag), NULL) : NULL;
        if (by_path)
            by_path->pointer = (void *)entry;
        if (by_etag && !by_etag->pointer)
            by_etag->pointer = (void *)entry->key.data;
    }
    return listing;
}

const char *ckpt_hub_listed_etag(const ckpt_hub_listing *listing, const char *path)
{
    return etag_of(ckpt_map_find(&listing->files, ckpt_bytes_of(path)));
}

const char *ckpt_hub_listed_path(const ckpt_hub_listing *listing, ckpt_bytes etag)
{
    return ckpt_map_find(&listing->paths, etag);
}

bool ckpt_hub_expect(ckpt_job *job, ckpt_entry *file, ckpt_bytes etag,
                     const ckpt_hub_listing *listing, const char *path, const void *context)
{
    const ckpt_json *listed = ckpt_map_find(&listing->files, ckpt_bytes_of(path));
    const char *listed_etag = etag_of(listed);
    if (ckpt_hub_identify(etag).kind == CKPT_HASH_NONE && listed_etag)
        etag = ckpt_bytes_of(listed_etag);
    ckpt_hub_identity identity = ckpt_hub_identify(etag);
    if (identity.kind == CKPT_HASH_NONE)
        return false;
    if (!listed_etag || !ckpt_bytes_is(etag, listed_etag) ||
        !ckpt_json_u64(ckpt_json_member(listed, "size"), &identity.size))
        identity.size = CKPT_UNKNOWN;
    ckpt_expect(job, &(ckpt_expectation){.file = file,
                                         .hash_kind = identity.kind,
                                         .hash = identity.hash,
                                         .size = identity.size,
                                         .context = context});
    return true;
}

/* In a repository whose commits are SHA-256, a small file's etag may be either kind of hash. */
static bool matches_as_git_blob(ckpt_job *owner, const ckpt_expectation *expected)
{
    uint64_t size = expected->file->stat.size;
    ckpt_bytes content;
    if (expected->hash_kind != CKPT_SHA256 || size > GIT_BLOB_MAX_SIZE ||
        !ckpt_load(owner, expected->file, 0, size, &content))
        return false;
    const char *prefix = ckpt_arena_printf(ckpt_scratch(owner), "blob %" PRIu64, size);
    uint8_t hash[CKPT_HASH_MAX_SIZE];
    ckpt_hasher *hasher = ckpt_hasher_new(CKPT_SHA256, size);
    bool matches =
        hasher &&
        ckpt_hasher_update(hasher, (ckpt_bytes){(const uint8_t *)prefix, strlen(prefix) + 1}) &&
        ckpt_hasher_update(hasher, content) && ckpt_hasher_finish(hasher, hash) &&
        memcmp(hash, expected->hash, ckpt_hash_size(CKPT_SHA256)) == 0;
    ckpt_hasher_free(hasher);
    return matches;
}

bool ckpt_hub_agrees(ckpt_job *owner, const ckpt_comparison *comparison, const char *commit)
{
    const ckpt_expectation *expected = comparison->expected;
    if (!comparison->scanned)
        return expected->size == CKPT_UNKNOWN || expected->size == expected->file->stat.size;
    if (!comparison->matches) {
        if (!commit || strlen(commit) != SHA256_DIGITS || !matches_as_git_blob(owner, expected))
            return false;
        ckpt_declare_proven(owner, expected->file);
    }
    ckpt_advise_all(owner, expected->file,
                    "the file matches the Hub's hash, so it is broken at the origin and "
                    "downloading it again will not help: take another revision, or tell its "
                    "publisher");
    return true;
}

bool ckpt_hub_receipt_load(ckpt_job *job, ckpt_entry *file, ckpt_hub_receipt *receipt)
{
    ckpt_bytes rest;
    if (!ckpt_is_file(file) || file->stat.size > RECEIPT_MAX_SIZE ||
        !ckpt_load(job, file, 0, file->stat.size, &rest))
        return false;
    receipt->commit =
        ckpt_arena_text(ckpt_scratch(job), ckpt_bytes_trim(ckpt_bytes_split(&rest, '\n')));
    receipt->etag = ckpt_bytes_trim(ckpt_bytes_split(&rest, '\n'));
    ckpt_bytes fraction = ckpt_bytes_trim(ckpt_bytes_split(&rest, '\n'));
    uint64_t seconds;
    if (!ckpt_bytes_decimal(ckpt_bytes_split(&fraction, '.'), &seconds) ||
        seconds >= INT64_MAX / CKPT_SECOND - 1)
        return false;
    receipt->time = (int64_t)seconds * CKPT_SECOND;
    for (int64_t unit = CKPT_SECOND / 10; unit && fraction.size; unit /= 10) {
        uint64_t digit;
        if (!ckpt_bytes_decimal(ckpt_bytes_first(fraction, 1), &digit))
            return false;
        receipt->time += (int64_t)digit * unit;
        fraction = ckpt_bytes_after(fraction, 1);
    }
    return true;
}
