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
    job->has_mount = true;
    job->shared->mount(job, file, store);
    job->has_mount = false;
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

static int read_holder(const ckpt_file_source *input, uint64_t offset, void *buffer, size_t *size)
{
    const ckpt_store *store = input->holder->tree->store;
    uint64_t total = input->source.size;
    *size = offset < total ? ckpt_min(*size, total - offset) : 0;
    ckpt_range range = {input->origin + offset, *size};
    if (input->holder->unpacked && *size)
        memcpy(buffer, input->holder->unpacked + range.offset, *size);
    if (input->holder->unpacked ||
        (*size && ckpt_prefetched_read(input->job, input->holder, range, buffer) == *size))
        return 0;
    return store->read(store, input->handle, range.offset, buffer, *size, size);
}

static void set_streaming(ckpt_file_source *input, bool is_streaming, uint64_t offset)
{
    const ckpt_store *store = input->holder->tree->store;
    if (store->prefetch && input->is_streaming != is_streaming &&
        atomic_exchange(&input->is_streaming, is_streaming) != is_streaming)
        store->prefetch(store, input->handle,
                        &(ckpt_range){input->origin + offset, input->source.size - offset},
                        is_streaming);
}

/* The members of a tar are often of one size, and their headers then as far apart. */
static void prefetch_headers(ckpt_file_source *input, uint64_t offset, size_t size)
{
    enum { AT_ONCE = 128 };
    ckpt_wanted_range headers[AT_ONCE];
    size_t count = 0;
    for (; count < AT_ONCE && offset < input->source.size; offset += input->stride)
        headers[count++] = (ckpt_wanted_range){
            input->holder, {input->origin + offset, ckpt_min(size, input->source.size - offset)}};
    if (count &&
        ckpt_prefetched_read(input->job, input->holder, headers->range, NULL) < headers->range.size)
        (void)ckpt_prefetch(input->job, headers, count);
}

/* A walk learns of each header from the one before. Short hops cost less if nothing is skipped. */
static void foresee_walk(ckpt_file_source *input, uint64_t offset, size_t size)
{
    enum { SHORT_HOP = 128 * 1024, LONGEST_HOP = 2 * 1024 * 1024, HOPS_TO_STREAM = 3 };
    uint64_t gap = offset - input->read_end, stride = offset - input->hop_end;
    input->read_end = offset + size;
    if (gap == 0 || offset >= input->source.size)
        return;
    bool can_stream = input->holder->tree->store->prefetch != NULL;
    bool is_regular =
        (gap > SHORT_HOP || !can_stream) && stride == input->stride && stride < input->source.size;
    input->short_hops = gap <= LONGEST_HOP && !is_regular ? input->short_hops + 1 : 0;
    set_streaming(input, input->short_hops >= HOPS_TO_STREAM, offset);
    if (is_regular)
        prefetch_headers(input, offset, size);
    input->hop_end = offset;
    input->stride = stride;
}

/* What is inside will be read too, so an archive that fits into memory comes once and whole. */
static void note_slowness(ckpt_file_source *input)
{
    ckpt_job *job = input->job;
    const ckpt_store *store = input->holder->tree->store;
    ckpt_wanted_range whole = {input->holder, {input->origin, input->source.size}};
    input->is_slow = true;
    if ((store->is_remote || job->shared->reads_payload) &&
        ckpt_prefetch_has_room(job, whole.range.size))
        (void)ckpt_prefetch(job, &whole, 1);
}

static int read_walking(ckpt_file_source *input, uint64_t offset, void *buffer, size_t *size)
{
    ckpt_pace *pace = &input->job->pace;
    bool can_jump = !input->holder->unpacked && input->source.size != CKPT_UNKNOWN;
    if (!input->is_slow && can_jump && !input->holder->tree->store->is_at_hand &&
        ckpt_pace_is_slow(pace))
        note_slowness(input);
    if (input->is_slow)
        foresee_walk(input, offset, *size);
    int64_t start = ckpt_steady_clock();
    int error = read_holder(input, offset, buffer, size);
    ckpt_pace_note(pace, start);
    return error;
}

static int read_uncounted(const ckpt_source *source, uint64_t offset, void *buffer, size_t *size)
{
    set_streaming(source->context, false, 0);
    return read_holder(source->context, offset, buffer, size);
}

static int read_counted(const ckpt_source *source, uint64_t offset, void *buffer, size_t *size)
{
    ckpt_file_source *input = source->context;
    int error = input->job->has_mount ? read_holder(input, offset, buffer, size)
                                      : read_walking(input, offset, buffer, size);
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
    /* Only the proof of a push makes an archive proven before it is opened. */
    const ckpt_member *member = ckpt_job_member(job, file);
    bool is_spared = member && member->declared_proven && job->format->names_archive &&
                     ckpt_spares_payload(job, file);
    if (job->rehearsal || is_spared || !ckpt_may_download(job, file))
        return false;
    ckpt_entry *holder = input->holder = ckpt_holder(file, &input->origin);
    int error = holder->unpacked ? 0 : ckpt_entry_open(holder, CKPT_READ_CACHED, &input->handle);
    if (error)
        ckpt_job_fail(job, file, error);
    const ckpt_store *store = holder->tree->store;
    if (!error && !holder->unpacked && store->is_at_hand &&
        !store->is_at_hand(store, input->handle, (ckpt_range){input->origin, size}))
        note_slowness(input);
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
