/* The objects of "run/step_9" go to "run/.ckptcheck-tmp-replaced-LETTERS/step_9", a leftover. */
#include "transfer/keep.h"

#include <errno.h>

#include "digest/sums.h"
#include "seal/seal.h"
#include "seal/signature_layout.h"
#include "store/local/output.h"

enum { DEEPEST = 32, TAG_SIZE = 12 };

typedef struct {
    ckpt_endpoint *endpoint;
    ckpt_arena *arena;
    const char *name;  /* of a file or prefix; NULL for a folder */
    const char *above; /* the key of the folder that the save lies in */
    const char *home;  /* what stands for that in the keys of the copies */
    ckpt_map sent;     /* the transfer's files, by key */
    ckpt_old_objects objects;

    const char *prefix; /* that is being listed */
    ckpt_strings folders;
} keeping;

static bool fail(ckpt_endpoint *endpoint, const char *what, const char *key,
                 const ckpt_failure *failure)
{
    if (failure->error == ENOMEM)
        ckpt_run_stop(endpoint->run, CKPT_ERROR_MEMORY);
    return ckpt_transfer_fail(endpoint->transfer, CKPT_EXIT_TROUBLE,
                              "%s: the earlier save's %s could not be %s: %s", endpoint->shown, key,
                              what, failure->text);
}

/* Beside a file or a prefix lie other saves, so only what is named after this one is its own. */
static bool belongs_to_save(const keeping *work, const char *name)
{
    static const char *const endings[] = {".data-*-of-*", CKPT_SEAL_SUFFIX,
                                          (CKPT_SEAL_SUFFIX "-????????.parity"),
                                          CKPT_SIGNATURE_SUFFIX, NULL};
    return !work->name || (ckpt_text_starts(name, work->name) &&
                           ckpt_text_matches_any(name + strlen(work->name), endings));
}

static bool add_surplus(void *context, const char *name, const ckpt_object *object)
{
    keeping *work = context;
    if (!belongs_to_save(work, name))
        return true;
    const char *key =
        ckpt_arena_printf(work->arena, "%s%s%s", work->prefix, name, object ? "" : "/");
    if (!object)
        return work->name || CKPT_PUSH(work->arena, &work->folders, key);
    ckpt_object listed = {object->size, .version = ckpt_arena_string(work->arena, object->version)};
    return ckpt_map_get(&work->sent, ckpt_bytes_of(key)) ||
           CKPT_PUSH(work->arena, &work->objects, (ckpt_old_object){key, listed, true});
}

static bool find_surplus(keeping *work, const char *prefix, unsigned depth)
{
    ckpt_service *service = work->endpoint->service;
    ckpt_failure failure = {0};
    work->prefix = prefix;
    work->folders = (ckpt_strings){0};
    if (!service->list(service, work->arena, prefix, add_surplus, work, &failure))
        return fail(work->endpoint, "listed", prefix, &failure);
    ckpt_strings folders = work->folders;
    CKPT_EACH (folder, &folders)
        if (depth < DEEPEST && !find_surplus(work, *folder, depth + 1))
            return false;
    return true;
}

/* Also those that stay the same, so that the copy is a whole save. */
static void find_matched(keeping *work)
{
    CKPT_EACH (each, &work->endpoint->transfer->files) {
        const ckpt_transfer_file *file = *each;
        if (!file->key)
            continue;
        ckpt_map_put(work->arena, &work->sent, ckpt_bytes_of(file->key), NULL);
        if (file->exists && (file->local->role != CKPT_ROLE_POINTER || !work->name))
            (void)CKPT_PUSH(
                work->arena, &work->objects,
                (ckpt_old_object){file->key, {file->found_size, .version = file->version}});
    }
}

/*
 * The versions give the name, so that a second try makes no second copy, and another save gets
 * another name. It has no digits, which could be read as a step.
 */
static void choose_home(keeping *work)
{
    const char *prefix = work->endpoint->prefix;
    const char *save = work->name ? ckpt_arena_printf(work->arena, "%s%s", prefix, work->name)
                                  : ckpt_path_trim(work->arena, prefix);
    uint64_t crc = 0;
    CKPT_EACH (old, &work->objects) {
        const char *version = old->object.version;
        crc = ckpt_crc64_update(crc, ckpt_bytes_of(old->key));
        crc = ckpt_crc64_update(crc, version ? ckpt_bytes_of(version) : CKPT_LITERAL(""));
    }
    char tag[TAG_SIZE + 1] = {0};
    for (size_t i = 0; i < TAG_SIZE; i++, crc /= 26)
        tag[i] = (char)('a' + crc % 26);
    work->above = ckpt_path_beside(work->arena, save, "");
    work->home =
        ckpt_arena_printf(work->arena, "%s" CKPT_OUTPUT_SUFFIX "-replaced-%s/", work->above, tag);
}

static void in_parallel(void *context, size_t count, void (*step)(void *, size_t), void *argument)
{
    ckpt_endpoint_in_parallel(context, count, step, argument);
}

static void copy_object(void *context, size_t index)
{
    const keeping *work = context;
    ckpt_endpoint *endpoint = work->endpoint;
    ckpt_service *service = endpoint->service;
    const ckpt_old_object *old = &work->objects.items[index];
    if (endpoint->is_down)
        return;
    ckpt_arena arena;
    ckpt_arena_init(&arena, endpoint->request.options.heap, CKPT_UNKNOWN);
    const char *key = ckpt_arena_printf(&arena, "%s%s", work->home, old->key + strlen(work->above));
    ckpt_copy_request request = {old->key, key, old->object, in_parallel, endpoint};
    ckpt_failure failure = {0};
    ckpt_object copy;
    bool is_kept = service->copy(service, &arena, &request, &failure) &&
                   service->stat(service, &arena, key, &copy, &failure) &&
                   (copy.size == old->object.size ||
                    ckpt_failure_set(&failure, EPROTO, "its copy has another size"));
    if (!is_kept) {
        endpoint->is_down = true;
        fail(endpoint, "kept, so nothing was replaced", old->key, &failure);
    }
    ckpt_arena_release(&arena);
}

ckpt_old_objects ckpt_keep_old_save(ckpt_endpoint *endpoint)
{
    ckpt_transfer *transfer = endpoint->transfer;
    keeping work = {endpoint, &transfer->arena, transfer->manifest.name};
    if (!ckpt_transfer_count(transfer, CKPT_OUTCOME_DIFFERENT, NULL))
        return work.objects;
    find_matched(&work);
    /* The top of a bucket holds more than one save, and would hold the copy. */
    if ((work.name || endpoint->prefix[0]) && !find_surplus(&work, endpoint->prefix, 0))
        return work.objects;
    choose_home(&work);
    if (!ckpt_transfer_goes_on(transfer))
        return work.objects;
    ckpt_endpoint_each(endpoint, work.objects.count, copy_object, &work);
    ckpt_report *report = transfer->report;
    if (ckpt_endpoint_fail_for_files(endpoint))
        (void)CKPT_PUSH(&report->arena, &report->notices,
                        ckpt_arena_printf(&report->arena,
                                          "the save that was at %s is kept in the bucket as %s",
                                          endpoint->shown, work.home));
    return work.objects;
}

static void remove_object(void *context, size_t index)
{
    const keeping *work = context;
    ckpt_service *service = work->endpoint->service;
    const ckpt_old_object *old = &work->objects.items[index];
    ckpt_arena arena;
    ckpt_arena_init(&arena, work->endpoint->request.options.heap, CKPT_UNKNOWN);
    ckpt_failure failure = {0};
    if (old->is_surplus &&
        !service->remove(service, &arena, old->key, old->object.version, &failure))
        fail(work->endpoint, "removed", old->key, &failure);
    ckpt_arena_release(&arena);
}

/* This ends the commit: a later push would find nothing that differs, and so remove nothing. */
void ckpt_remove_surplus(ckpt_endpoint *endpoint, ckpt_old_objects kept)
{
    endpoint->is_committing = true;
    ckpt_endpoint_each(endpoint, kept.count, remove_object, &(keeping){endpoint, .objects = kept});
    endpoint->is_committing = false;
}
