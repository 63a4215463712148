#include "transfer/commit.h"

#include "transfer/pointer.h"
#include "transfer/replace.h"
#include "transfer/send.h"

/* Small saves travel together, so that they keep the threads busy. */
#define BATCH_SIZE (256 * CKPT_MIB)
enum { BATCH_FILES = 256 };

/* The files of some saves, by what is done to them. */
typedef struct {
    ckpt_transfer_files direct, staged, rechecked, removed;
    uint64_t size;
} batch;

static size_t depth_of(const ckpt_transfer_file *file)
{
    size_t depth = 0;
    for (const char *at = file->local->name; file->local->role != CKPT_ROLE_DATA && *at; at++)
        depth += *at == '/';
    return depth;
}

/* By role; within one, what lies deeper comes first, since what lies above commits that too. */
static int compare_waves(const ckpt_transfer_file *a, const ckpt_transfer_file *b)
{
    return a->local->role != b->local->role ? ckpt_order(a->local->role, b->local->role)
                                            : ckpt_order(depth_of(b), depth_of(a));
}

static int compare_for_sending(const void *a, const void *b)
{
    const ckpt_transfer_file *first = *(ckpt_transfer_file *const *)a;
    const ckpt_transfer_file *second = *(ckpt_transfer_file *const *)b;
    int order = compare_waves(first, second);
    order = order ? order : ckpt_order(second->local->stat.size, first->local->stat.size);
    return order ? order : strcmp(first->local->name, second->local->name);
}

static int compare_for_removal(const void *a, const void *b)
{
    return compare_for_sending(b, a);
}

/* A wave begins only when the one before it has ended. */
static void run_waves(ckpt_endpoint *endpoint, ckpt_transfer_files files, ckpt_file_step *step)
{
    for (size_t first = 0, count = 1; first < files.count; first += count, count = 1) {
        ckpt_transfer_file **wave = files.items + first;
        while (first + count < files.count && compare_waves(wave[0], wave[count]) == 0)
            count++;
        ckpt_endpoint_visit(endpoint, wave, count, step);
    }
}

static void note_outcome(ckpt_transfer_file *file)
{
    if (file->outcome > CKPT_OUTCOME_UNCONFIRMED)
        file->save->has_failed = true;
}

static void advance(ckpt_endpoint *endpoint, ckpt_arena *arena, ckpt_transfer_file *file,
                    ckpt_file_step *step)
{
    if (!file->save->has_failed)
        step(endpoint, arena, file);
    note_outcome(file);
}

static void stage_file(ckpt_endpoint *endpoint, ckpt_arena *arena, ckpt_transfer_file *file)
{
    advance(endpoint, arena, file, ckpt_send_stage);
}

static void recheck_file(ckpt_endpoint *endpoint, ckpt_arena *arena, ckpt_transfer_file *file)
{
    advance(endpoint, arena, file, ckpt_send_recheck);
}

static void remove_file(ckpt_endpoint *endpoint, ckpt_arena *arena, ckpt_transfer_file *file)
{
    advance(endpoint, arena, file, ckpt_send_remove);
    if (!file->exists)
        file->save->is_half_written = true;
}

static void complete_file(ckpt_endpoint *endpoint, ckpt_arena *arena, ckpt_transfer_file *file)
{
    advance(endpoint, arena, file, ckpt_send);
}

/* The rest of the target may be many unrelated files, so one that fails holds up only indexes. */
static void send_file(ckpt_endpoint *endpoint, ckpt_arena *arena, ckpt_transfer_file *file)
{
    if (!file->save->has_failed || (!file->save->key[0] && file->local->role == CKPT_ROLE_DATA))
        ckpt_send(endpoint, arena, file);
    note_outcome(file);
}

static bool is_stopped(const ckpt_endpoint *endpoint)
{
    return endpoint->is_down || endpoint->run->error ||
           endpoint->transfer->arena.state != CKPT_ARENA_OK;
}

static bool will_take_commits(ckpt_endpoint *endpoint, const batch *work)
{
    CKPT_EACH (file, &work->staged)
        if (!endpoint->takes_commits && !is_stopped(endpoint) && !(*file)->save->has_failed)
            endpoint->takes_commits = ckpt_replace_try(endpoint, *file);
    return endpoint->takes_commits;
}

static void replace(ckpt_endpoint *endpoint, batch *work)
{
    ckpt_endpoint_visit(endpoint, work->staged.items, work->staged.count, stage_file);
    if (will_take_commits(endpoint, work))
        ckpt_endpoint_visit(endpoint, work->rechecked.items, work->rechecked.count, recheck_file);
    endpoint->is_committing = !is_stopped(endpoint);
    if (endpoint->is_committing) {
        run_waves(endpoint, work->removed, remove_file);
        run_waves(endpoint, work->staged, complete_file);
    }
    endpoint->is_committing = false;
    /* The uploads of a half-written save stay open, for a rerun to complete. */
    CKPT_EACH (file, &work->staged)
        if ((*file)->staged_upload && !(*file)->save->is_half_written)
            (*file)->doomed_upload = (*file)->staged_upload;
}

static void add_save(ckpt_arena *arena, batch *work, const ckpt_push_save *save)
{
    CKPT_EACH (file, &save->files) {
        if (save->is_staged)
            (void)CKPT_PUSH(arena, &work->rechecked, *file);
        if ((*file)->is_removed_first)
            (void)CKPT_PUSH(arena, &work->removed, *file);
        ckpt_transfer_files *list = save->is_staged ? &work->staged : &work->direct;
        if ((*file)->outcome == CKPT_OUTCOME_PENDING && CKPT_PUSH(arena, list, *file))
            work->size += (*file)->local->stat.size;
    }
}

static void send_batch(ckpt_endpoint *endpoint, batch *work)
{
    CKPT_SORT(&work->direct, compare_for_sending);
    CKPT_SORT(&work->staged, compare_for_sending);
    CKPT_SORT(&work->removed, compare_for_removal);
    if (!is_stopped(endpoint))
        run_waves(endpoint, work->direct, send_file);
    if (!is_stopped(endpoint))
        replace(endpoint, work);
    *work = (batch){0};
}

static bool has_any_failed(const ckpt_push_saves *saves)
{
    CKPT_EACH (save, &saves->list)
        if ((*save)->has_failed)
            return true;
    return false;
}

static void send_pointers(ckpt_endpoint *endpoint, ckpt_push_saves *saves)
{
    bool has_failed = has_any_failed(saves);
    ckpt_transfer_files sound = {0};
    CKPT_EACH (file, &saves->pointers)
        if ((*file)->outcome == CKPT_OUTCOME_PENDING &&
            !(has_failed && ckpt_pointer_would_dangle(endpoint, saves, *file)))
            (void)CKPT_PUSH(&endpoint->transfer->arena, &sound, *file);
    CKPT_SORT(&sound, compare_for_sending);
    if (!is_stopped(endpoint))
        run_waves(endpoint, sound, ckpt_send);
}

void ckpt_commit_saves(ckpt_endpoint *endpoint, ckpt_push_saves *saves)
{
    batch work = {0};
    CKPT_EACH (each, &saves->list) {
        ckpt_push_save *save = *each;
        /* A seal among the rest covers the saves, so it waits for them all. */
        if (!save->key[0]) {
            send_batch(endpoint, &work);
            save->has_failed = save->has_record && has_any_failed(saves);
        }
        add_save(&endpoint->transfer->arena, &work, save);
        if (each == saves->list.items || work.size >= BATCH_SIZE ||
            work.direct.count + work.staged.count >= BATCH_FILES)
            send_batch(endpoint, &work);
    }
    send_batch(endpoint, &work);
    send_pointers(endpoint, saves);
}
