#include "reader/job.h"

#include <errno.h>

#include "store/remote/remote.h"

void ckpt_job_init(ckpt_job *job, ckpt_shared *shared)
{
    *job = (ckpt_job){.shared = shared, .count = CKPT_UNKNOWN, .step = CKPT_UNKNOWN};
    ckpt_arena_init(&job->lasting, shared->heap, shared->settings.max_memory);
    pthread_mutex_init(&job->lock, NULL);
}

void ckpt_job_close_files(ckpt_job *job)
{
    for (struct ckpt_open_file *open = job->open; open < job->open + CKPT_OPEN_FILES; open++) {
        if (open->file)
            open->file->tree->store->close(open->file->tree->store, open->handle);
        open->file = NULL;
    }
}

void ckpt_job_release(ckpt_job *job)
{
    ckpt_job_close_files(job);
    ckpt_prefetched_release(job);
    pthread_mutex_destroy(&job->lock);
    ckpt_arena_release(&job->lasting);
}

void ckpt_frame_enter(ckpt_job *job, ckpt_frame *frame)
{
    *frame = (ckpt_frame){.outer = job->frame};
    ckpt_arena_init_child(&frame->scratch, &job->lasting);
    job->frame = frame;
}

void ckpt_frame_leave(ckpt_job *job)
{
    ckpt_arena_release(&job->frame->scratch);
    job->frame = job->frame->outer;
}

const ckpt_settings *ckpt_settings_of(const ckpt_job *job)
{
    return &job->shared->settings;
}

ckpt_arena *ckpt_scratch(ckpt_job *job)
{
    return job->frame ? &job->frame->scratch : &job->lasting;
}

ckpt_arena *ckpt_lasting(ckpt_job *job)
{
    return &job->lasting;
}

bool ckpt_interrupted(const ckpt_job *job)
{
    return job->was_interrupted || job->lasting.state != CKPT_ARENA_OK;
}

static ckpt_failure failure_at(ckpt_entry *entry, int error)
{
    const ckpt_entry *file = ckpt_stored_file(entry);
    char path[PATH_MAX];
    bool has_path = ckpt_entry_store_path(file, NULL, path) == 0;
    return ckpt_store_failure(file->tree->store, has_path ? path : "", error);
}

void ckpt_job_fail(ckpt_job *job, ckpt_entry *entry, int error)
{
    /* Somebody else's private record above a target is none of the user's business. */
    bool concerns_user = !(job->is_outside && error == EACCES && !ckpt_is_wanted(entry));
    if (error == 0)
        ckpt_flag(job, CKPT_CHANGING, ckpt_in(entry), "it became shorter while it was read");
    else if (error == ESTALE && entry && entry->tree->store->is_remote)
        ckpt_flag(job, CKPT_CHANGING, ckpt_in(entry), "it was replaced while it was read");
    else if (concerns_user)
        ckpt_flag(job, CKPT_UNREADABLE, ckpt_in(entry), "it cannot be read: %s",
                  entry ? failure_at(entry, error).text : ckpt_errno_text(error).text);
    /* In the scan a failure spoils only its own extents; the rest is described already. */
    if (!job->is_scanning)
        job->was_interrupted = true;
}

void ckpt_job_inherit_failure(ckpt_job *job, ckpt_arena_state state)
{
    if (state == CKPT_ARENA_OK)
        return;
    pthread_mutex_lock(&job->lock);
    if (job->lasting.state == CKPT_ARENA_OK)
        job->lasting.state = state;
    pthread_mutex_unlock(&job->lock);
}

/* Most artifacts have a file or two, for which a table would cost more than it saves. */
enum { FEW_MEMBERS = 8 };

ckpt_member *ckpt_job_member(const ckpt_job *job, const ckpt_entry *entry)
{
    for (size_t i = 0; i < ckpt_min(job->members.count, FEW_MEMBERS); i++)
        if (job->members.items[i].entry == entry)
            return &job->members.items[i];
    const ckpt_map_value *index = ckpt_map_get_number(&job->member_index, (uintptr_t)entry);
    return index ? &job->members.items[index->number] : NULL;
}

ckpt_member *ckpt_job_admit(ckpt_job *job, ckpt_entry *entry)
{
    ckpt_member *known = ckpt_job_member(job, entry);
    size_t index = job->members.count;
    if (known || !CKPT_PUSH(&job->lasting, &job->members, (ckpt_member){entry, CKPT_ROLE_DATA}))
        return known;
    if (index >= FEW_MEMBERS) {
        ckpt_map_value *value =
            ckpt_map_put_number(&job->lasting, &job->member_index, (uintptr_t)entry, NULL);
        if (value)
            value->number = index;
    }
    return &job->members.items[index];
}
