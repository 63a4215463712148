/* A file of a commit at the Hub, of which only what is needed is fetched. */
#include <errno.h>

#include "net/settings.h"
#include "repair/sources/download.h"
#include "store/probe.h"
#include "store/remote/hub/hub.h"
#include "store/remote/remote.h"

static bool is_commit(const char *text)
{
    size_t digits = strspn(text, "0123456789abcdef");
    return !text[digits] && (digits == 40 || digits == 64);
}

/* NAME, or ORG and NAME with `joint` between, as "ORG/NAME"; NULL for anything else. */
static const char *repository_id(ckpt_arena *arena, const char *text, const char *joint)
{
    const char *middle = text ? strstr(text, joint) : NULL;
    if (!middle)
        return ckpt_is_plain_word(text, "._-") ? text : NULL;
    const char *owner = ckpt_arena_printf(arena, "%.*s", (int)(middle - text), text);
    const char *name = middle + strlen(joint);
    return ckpt_is_plain_word(owner, "._-") && ckpt_is_plain_word(name, "._-")
               ? ckpt_path_join(arena, owner, name)
               : NULL;
}

/* What follows hf:// for a cache's folder; NULL if that is no repository's. */
static const char *repository_in_cache(ckpt_arena *arena, const char *folder)
{
    static const char *const kinds[][2] = {
        {"models--", ""}, {"datasets--", "datasets"}, {"spaces--", "spaces"}};
    for (size_t i = 0; i < CKPT_COUNT(kinds); i++) {
        const char *id = ckpt_text_starts(folder, kinds[i][0])
                             ? repository_id(arena, folder + strlen(kinds[i][0]), "--")
                             : NULL;
        if (id)
            return ckpt_path_join(arena, kinds[i][1], id);
    }
    return NULL;
}

static const char *users_cache(ckpt_arena *arena)
{
    const char *path = ckpt_variable("HF_HUB_CACHE");
    path = path ? path : ckpt_variable("HUGGINGFACE_HUB_CACHE");
    return path ? ckpt_settings_path(arena, path) : ckpt_hub_home(arena, "hub");
}

static bool knows_commit(ckpt_probe *probe, const char *repository, const char *commit)
{
    const char *refs = ckpt_probe_join(probe, repository, "refs");
    ckpt_strings names = ckpt_probe_list(probe, refs);
    CKPT_EACH (name, &names)
        if (ckpt_bytes_is(
                ckpt_probe_read(probe, ckpt_probe_join(probe, refs, *name), CKPT_SETTINGS_SIZE),
                commit))
            return true;
    return ckpt_probe_exists(
        probe, ckpt_arena_printf(probe->arena, "%s/snapshots/%s", repository, commit));
}

/* A local folder does not name its repository, but its download left a ref in the user's cache. */
static const char *repository_with_commit(ckpt_repair *repair, const char *commit)
{
    ckpt_arena scratch;
    ckpt_arena_init_child(&scratch, &repair->arena);
    ckpt_probe probe = {&scratch, repair->request.store};
    const char *cache = ckpt_probe_resolve(&probe, users_cache(&scratch));
    ckpt_strings names = ckpt_probe_list(&probe, cache);
    const char *found = NULL;
    CKPT_EACH (name, &names)
        if (!found && knows_commit(&probe, ckpt_probe_join(&probe, cache, *name), commit))
            found = ckpt_arena_string(&repair->arena, repository_in_cache(&scratch, *name));
    ckpt_arena_release(&scratch);
    return found;
}

static void open_commit(ckpt_repair *repair, const ckpt_origin *origin, ckpt_download *download)
{
    ckpt_arena *arena = &repair->arena;
    const char *repository = origin->name ? repository_in_cache(arena, origin->name)
                                          : repository_with_commit(repair, origin->version);
    repository = repository ? repository : repository_id(arena, origin->guess, "/");
    download->is_tried = true;
    if (!repository) {
        download->error_text = ckpt_arena_printf(
            arena, "nothing on disk names its repository: add --from hf://ORG/NAME@%s",
            origin->version);
        return;
    }
    ckpt_copy *copy = &download->copy;
    copy->shown = ckpt_arena_printf(arena, "hf://%s@%s", repository, origin->version);
    copy->store = ckpt_repair_open_store(repair, copy->shown, &copy->root);
}

/* A cache holds many repositories, and one that is gone or closed must not stop the others. */
static const char *explain(ckpt_repair *repair, const ckpt_copy *copy, const char *path, int error)
{
    ckpt_failure failure = ckpt_store_failure(copy->store, path, error);
    if (error != ENOENT && error != ENOTDIR && error != EACCES)
        ckpt_repair_store_ok(repair, copy->store, error, path);
    return ckpt_arena_printf(&repair->arena, "%s: %s", copy->shown, failure.text);
}

/* Where no hash is on disk, as for a shard that never arrived, the commit's own is as good. */
static void take_hash_from_commit(ckpt_repair *repair, ckpt_damaged_file *damaged,
                                  const ckpt_object *object)
{
    ckpt_hash_kind kind = object->sums.hash_kind;
    if (damaged->diagnosis.any_record || !kind)
        return;
    ckpt_bytes hash = {object->sums.hash, ckpt_hash_size(kind)};
    ckpt_range_sum sum = {{0, object->size},
                          .hash_kind = kind,
                          .hash = ckpt_arena_copy(&repair->arena, hash).data,
                          .is_plain = true,
                          .is_whole = true};
    if (sum.hash)
        (void)CKPT_PUSH(&repair->arena, &damaged->diagnosis.failed, sum);
}

static const char *fetch_from_hub(ckpt_repair *repair, ckpt_damaged_file *damaged)
{
    ckpt_arena *arena = &repair->arena;
    const ckpt_origin *origin = &damaged->from.origin;
    if (!is_commit(origin->version))
        return "nothing on disk names its commit: add --from hf://ORG/NAME@REVISION";
    if (damaged->diagnosis.any_record && !damaged->diagnosis.failed.count)
        return "it is as the Hub has it, so it is broken at the origin";
    ckpt_download *download =
        ckpt_download_of(repair, ckpt_arena_printf(arena, "hub %s %s %s", origin->version,
                                                   origin->name ? origin->name : "",
                                                   origin->guess ? origin->guess : ""));
    if (download && !download->is_tried)
        open_commit(repair, origin, download);
    if (!download || !download->copy.store)
        return download ? download->error_text : NULL;
    const ckpt_copy *copy = &download->copy;
    const char *path = ckpt_path_join(arena, copy->root, origin->path);
    ckpt_object object;
    int error = ckpt_remote_object(copy->store, path, true, &object, NULL);
    if (error)
        return explain(repair, copy, path, error);
    ckpt_file_source *file = ckpt_file_source_new(arena, copy->store, path, object.size);
    if (!file)
        return NULL;
    ckpt_mend_candidate candidate = {ckpt_fetch_once(repair, file),
                                     ckpt_arena_printf(arena, "from %s", copy->shown), copy,
                                     .file = file};
    if (candidate.source && CKPT_PUSH(arena, &damaged->search.candidates, candidate))
        take_hash_from_commit(repair, damaged, &object);
    return NULL;
}

/* The Hub client may keep a blob in CACHE/blobs, for all of that cache's repositories. */
static bool is_shared_within_its_cache(ckpt_repair *repair, const ckpt_damaged_file *damaged)
{
    const char *cache = ckpt_folder_above(repair, damaged->real, 3);
    const char *within = ckpt_path_below(cache, damaged->real);
    return damaged->from.origin.name && within && ckpt_text_starts(within, "blobs/") &&
           ckpt_path_below(cache, repair->home);
}

const ckpt_provider ckpt_hub_provider = {{fetch_from_hub}, .is_shared = is_shared_within_its_cache};
