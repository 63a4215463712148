/* A broken cache is worth nothing, as long as what it was made from is sound. */
#include <errno.h>

#include "repair/plan/plan.h"

static bool lacks_nul(void *context, ckpt_bytes bytes)
{
    return *(bool *)context = memchr(bytes.data, 0, bytes.size) == NULL;
}

/* Where no record holds its hash, the one sure sign of damage is a NUL. */
static bool has_sound_source(ckpt_repair *repair, const ckpt_damaged_file *damaged)
{
    const ckpt_store *store = repair->request.store;
    const char *path = damaged->from.cache.source;
    const ckpt_damaged_file *source = ckpt_damaged_at(repair, path);
    if (source && !ckpt_damaged_stays(source))
        return true;
    if (source && (source->state == CKPT_STATE_UNMENDED || source->hold) &&
        !(source->initial.found & CKPT_FOUND_MODIFIED))
        return false;
    ckpt_stat stat;
    bool is_text = true;
    if (!ckpt_repair_ok(repair, store->stat(store, path, &stat), path))
        return false;
    ckpt_file_source file = ckpt_file_source_make(store, path, stat.size);
    int error = ckpt_source_feed(&file.source, 0, stat.size, lacks_nul, &is_text);
    return ckpt_repair_ok(repair, error == EACCES ? 0 : error, path) && !error && is_text;
}

static bool recompile(ckpt_repair *repair, ckpt_damaged_file *damaged)
{
    const ckpt_damaged_file *source = ckpt_damaged_at(repair, damaged->from.cache.source);
    if (source && !ckpt_damaged_stays(source)) /* what is on disk is not yet what it will be */
        return false;
    for (size_t i = 0; i < CKPT_COUNT(damaged->from.cache.compilers); i++) {
        const char *compiler = damaged->from.cache.compilers[i];
        const ckpt_source *cache = ckpt_compile_cache(repair, compiler, damaged);
        if (!cache)
            continue;
        ckpt_damaged_replace(repair, damaged, (ckpt_patch){{0, cache->size}, cache});
        damaged->summary = ckpt_arena_printf(&repair->arena, "compiled anew by %s", compiler);
        return damaged->is_rewritten = true;
    }
    return false;
}

static void remove_cache(ckpt_repair *repair, ckpt_damaged_file *damaged)
{
    ckpt_damaged_reset(damaged, CKPT_STATE_REMOVED);
    damaged->summary = repair->flags & CKPT_REPAIR_RECOMPILE
                           ? "a broken cache that could not be compiled now; Python writes it again"
                           : "a broken cache, which Python writes again";
}

/* A link in an entry could lead to any file of this user's. */
static bool lies_in_entry(ckpt_repair *repair, const ckpt_damaged_file *damaged, const char *entry)
{
    const ckpt_store *store = repair->request.store;
    char folder[PATH_MAX];
    return ckpt_repair_ok(repair, store->resolve(store, entry, folder), entry) &&
           ckpt_path_below(folder, damaged->real);
}

/* Its index goes too, or older releases of Triton would take the rest for a whole kernel. */
static void remove_kernel(ckpt_repair *repair, ckpt_damaged_file *damaged)
{
    const ckpt_cache *cache = &damaged->from.cache;
    if (!lies_in_entry(repair, damaged, cache->source)) {
        damaged->error_text = "it is a link that leads out of the cache";
        return;
    }
    ckpt_damaged_reset(damaged, CKPT_STATE_REMOVED);
    damaged->hold = NULL;
    damaged->summary = "a broken cache, which Triton writes again";
    ckpt_damaged_file *index =
        cache->index
            ? ckpt_damaged_add(repair, ckpt_path_join(&repair->arena, cache->source, cache->index),
                               ckpt_path_beside(&repair->arena, damaged->shown, cache->index))
            : NULL;
    if (!index || index->state == CKPT_STATE_REMOVED ||
        !lies_in_entry(repair, index, cache->source))
        return;
    ckpt_damaged_reset(index, CKPT_STATE_REMOVED);
    index->summary = "it lists a broken cache, which Triton writes again";
}

void ckpt_mend_caches(ckpt_repair *repair)
{
    ckpt_damaged_files compiled = {0};
    /* Files may be added on the way. */
    for (size_t i = 0; i < repair->files.count; i++) {
        ckpt_damaged_file *damaged = repair->files.items[i];
        if (!damaged->from.cache.source || damaged->state != CKPT_STATE_UNMENDED ||
            !ckpt_repair_goes_on(repair))
            continue;
        if (damaged->from.cache.is_kernel) {
            remove_kernel(repair, damaged);
            continue;
        }
        if (!has_sound_source(repair, damaged)) {
            damaged->error_text =
                "its source is damaged too, and it may hold all that is left of that";
            continue;
        }
        damaged->state = CKPT_STATE_REGENERATED;
        damaged->hold = NULL;
        if (repair->flags & CKPT_REPAIR_RECOMPILE && recompile(repair, damaged))
            (void)CKPT_PUSH(&repair->arena, &compiled, damaged);
        else
            remove_cache(repair, damaged);
    }
    if (compiled.count && ckpt_repair_check(repair, CKPT_CHECK_DRAFTS))
        CKPT_EACH (damaged, &compiled)
            if ((*damaged)->diagnosis.found & CKPT_FOUND_OWN_FAULT)
                remove_cache(repair, *damaged);
}
