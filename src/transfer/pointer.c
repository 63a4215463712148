#include "transfer/pointer.h"

#include "reader/format.h"

/* Writers name the newest save first. */
#define MOST_READ (64 * CKPT_KIB)

const char *ckpt_pointer_name(ckpt_arena *arena, const ckpt_transfer_file *file, ckpt_bytes text)
{
    if (file->local->format && file->local->format->read_pointer)
        return file->local->format->read_pointer(arena, text);
    const char *name = ckpt_arena_text(arena, ckpt_bytes_trim(text));
    return name[0] ? name : NULL;
}

static const char *read_name(ckpt_service *service, ckpt_arena *arena, const char *key,
                             const ckpt_object *object, const ckpt_transfer_file *file,
                             ckpt_failure *failure)
{
    size_t size = ckpt_min(object->size, MOST_READ);
    uint8_t *text = ckpt_arena_alloc(arena, size + 1);
    if (!text)
        ckpt_failure_no_memory(failure);
    return text && service->read(service, arena, key, object, 0, text, size, failure)
               ? ckpt_pointer_name(arena, file, (ckpt_bytes){text, size})
               : NULL;
}

static const char *our_name(ckpt_endpoint *endpoint, ckpt_arena *arena,
                            const ckpt_transfer_file *file)
{
    return file->local->held.data
               ? ckpt_pointer_name(arena, file, file->local->held)
               : read_name(&endpoint->mounted.service, arena, file->local->source,
                           &(ckpt_object){file->local->digests.size}, file, &(ckpt_failure){0});
}

static bool is_later(ckpt_endpoint *endpoint, ckpt_arena *arena, const ckpt_transfer_file *file,
                     const char *theirs, int64_t their_mtime)
{
    const char *ours = our_name(endpoint, arena, file);
    if (!ours || ckpt_text_is(ours, theirs))
        return false;
    int order;
    if (ckpt_name_order(arena, theirs, ours, &order))
        return order > 0;
    /* Tags such as "final" have no order. A copy that has the bucket's save is not behind it. */
    const ckpt_store *store = endpoint->request.store;
    bool has_theirs = ckpt_path_stays_inside(theirs) &&
                      store->stat(store, ckpt_path_beside(arena, file->local->path, theirs),
                                  &(ckpt_stat){0}) == 0;
    return !has_theirs && their_mtime > file->local->stat.mtime;
}

void ckpt_pointer_keep_later(ckpt_endpoint *endpoint, ckpt_arena *arena, ckpt_transfer_file *file)
{
    ckpt_object object = {file->found_size, file->found_mtime, file->version};
    ckpt_failure failure = {0};
    const char *theirs = read_name(endpoint->service, arena, file->key, &object, file, &failure);
    if (!theirs && failure.error)
        ckpt_endpoint_give_up(endpoint, file, failure.error, failure.text);
    else if (theirs && is_later(endpoint, arena, file, theirs, object.mtime))
        ckpt_transfer_note(endpoint->transfer, file, CKPT_OUTCOME_LEFT,
                           "the %s's names a later save, %.200s; --force moves it back",
                           ckpt_endpoint_is_mounted(endpoint) ? "folder" : "bucket", theirs);
}

bool ckpt_pointer_would_dangle(ckpt_endpoint *endpoint, const ckpt_push_saves *saves,
                               ckpt_transfer_file *file)
{
    ckpt_arena *arena = &endpoint->transfer->arena;
    const char *name = our_name(endpoint, arena, file);
    const ckpt_push_save *save =
        name ? ckpt_push_save_named(saves, arena, ckpt_path_beside(arena, file->local->name, name))
             : NULL;
    return !save || !save->key[0] || save->has_failed;
}
