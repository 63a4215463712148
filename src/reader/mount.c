#include "reader/mount.h"

#include <errno.h>

#include "reader/detect.h"
#include "reader/remote.h"
#include "store/local/pipe.h"

bool ckpt_is_pipe(const ckpt_entry *file)
{
    return file->tree->store == &ckpt_pipe_store;
}

bool ckpt_may_mount(ckpt_job *job, ckpt_entry *file)
{
    uint64_t most = ckpt_settings_of(job)->max_depth;
    if (job->depth < most)
        return true;
    ckpt_flag(job, CKPT_LIMIT, ckpt_in(file),
              "archives nest more than %" PRIu64 " deep here; raise --max-depth", most);
    return false;
}

const ckpt_content *ckpt_member_content(const ckpt_entry *file)
{
    char path[PATH_MAX];
    if (!ckpt_is_file(file) || file->is_embedded || ckpt_entry_store_path(file, NULL, path) != 0)
        return NULL;
    return ckpt_archive_content(file->tree->store, path);
}

const void *ckpt_member_note(const ckpt_entry *file)
{
    const ckpt_content *content = ckpt_member_content(file);
    return content ? content->note : NULL;
}

void ckpt_mount(ckpt_job *job, ckpt_entry *file, const ckpt_store *store)
{
    job->shared->mount(job, file, store);
}

bool ckpt_wants_member(ckpt_job *job, const char *name, ckpt_bytes head)
{
    static const ckpt_store no_store;
    ckpt_tree nowhere = {.store = &no_store};
    ckpt_entry outer = {.name = "", .tree = &nowhere};
    ckpt_entry member = {.name = name,
                         .parent = &outer,
                         .stat = {.size = head.size},
                         .tree = &nowhere,
                         .is_embedded = true,
                         .unpacked = head.size ? head.data : (const uint8_t *)""};
    /* In a job of its own, so that nothing a bidder finds is held against the archive. */
    ckpt_job trial;
    ckpt_frame frame;
    ckpt_job_init(&trial, job->shared);
    ckpt_frame_enter(&trial, &frame);
    unsigned stages = ckpt_stages_for(&member) | CKPT_STAGE_BIT(CKPT_STAGE_RECORD);
    bool is_wanted =
        ckpt_detect_format(&trial, &member, job->shared->formats, stages).format != NULL;
    ckpt_frame_leave(&trial);
    ckpt_job_inherit_failure(job, trial.lasting.state);
    ckpt_job_release(&trial);
    return is_wanted;
}

static int read_uncounted(const ckpt_source *source, uint64_t offset, void *buffer, size_t *size)
{
    const ckpt_file_source *input = source->context;
    const ckpt_store *store = input->holder->tree->store;
    *size = offset < source->size ? ckpt_min(*size, source->size - offset) : 0;
    if (!input->holder->unpacked)
        return store->read(store, input->handle, input->origin + offset, buffer, *size, size);
    if (*size)
        memcpy(buffer, input->holder->unpacked + input->origin + offset, *size);
    return 0;
}

static int read_counted(const ckpt_source *source, uint64_t offset, void *buffer, size_t *size)
{
    ckpt_file_source *input = source->context;
    int error = read_uncounted(source, offset, buffer, size);
    ckpt_shared *shared = input->job->shared;
    shared->bytes_read += error ? 0 : *size;
    if (!error && !shared->goes_on(shared))
        error = ECANCELED;
    atomic_compare_exchange_strong(&input->error, &(int){0}, error);
    return error;
}

/* The ranges of an embedded file would have to be shifted, so it goes without. */
static void prefetch(const ckpt_source *source, const ckpt_range *ranges, size_t count)
{
    const ckpt_file_source *input = source->context;
    const ckpt_store *store = input->holder->tree->store;
    if (store->prefetch && !input->holder->unpacked && input->origin == 0)
        store->prefetch(store, input->handle, ranges, count);
}

bool ckpt_file_source_open(ckpt_job *job, ckpt_entry *file, ckpt_file_source *input)
{
    uint64_t size = ckpt_is_pipe(file) ? CKPT_UNKNOWN : file->stat.size;
    *input = (ckpt_file_source){.source = {read_counted, input, size, prefetch},
                                .uncounted = {read_uncounted, input, size, prefetch},
                                .job = job,
                                .file = file};
    if (!ckpt_may_download(job, file))
        return false;
    ckpt_entry *holder = input->holder = ckpt_holder(file, &input->origin);
    int error = holder->unpacked ? 0 : ckpt_entry_open(holder, CKPT_READ_CACHED, &input->handle);
    if (error)
        ckpt_job_fail(job, file, error);
    return !error;
}

void ckpt_file_source_close(ckpt_file_source *input)
{
    const ckpt_store *store = input->holder->tree->store;
    if (!input->holder->unpacked)
        store->close(store, input->handle);
    if (input->error)
        ckpt_job_fail(input->job, input->file, input->error);
}
