#include "reader/rehearsal.h"

#include "reader/job.h"
#include "reader/remote.h"
#include "store/remote/remote.h"

enum {
    FREE_ROUNDS = 32,
    DEEP_ROUND = 3,    /* from here on the metadata is a tree, whose nodes lie near each other */
    MANY_MISSES = 4,   /* in one file */
    MARGIN = 64,       /* what ends one record is often wanted with the start of the next */
    SLACK = 32 * 1024, /* a round takes no longer for so many more bytes in all */
    LEAST_RUN = 4096,  /* reading that has gone straight on for so long will go further */
    RUN_FACTOR = 8,
    LEAST_NODE = 8 * 1024,
};

#define MOST_AHEAD (16 * CKPT_MIB)
#define LEAST_SPOOLED (32 * CKPT_MIB)
#define DENSE_SPACING (2 * CKPT_MIB)

void ckpt_rehearsal_begin(ckpt_job *trial, ckpt_rehearsal *rehearsal, ckpt_job *real)
{
    *rehearsal = (ckpt_rehearsal){real};
    ckpt_job_init(trial, real->shared);
    trial->survey = real->survey;
    trial->depth = real->depth;
    trial->format = real->format;
    trial->subject = real->subject;
    trial->is_outside = real->is_outside;
    trial->rehearsal = rehearsal;
}

static bool continues(const ckpt_wanted_range *run, const ckpt_entry *file, ckpt_range range)
{
    return run->file == file && range.offset - run->range.offset <= run->range.size;
}

void ckpt_rehearsal_hit(ckpt_job *trial, ckpt_entry *file, ckpt_range range)
{
    ckpt_wanted_range *run = &trial->rehearsal->run;
    if (continues(run, file, range))
        run->range.size = ckpt_max(run->range.size, ckpt_range_end(range) - run->range.offset);
    else
        *run = (ckpt_wanted_range){file, range};
}

static void extend(ckpt_wanted_range *miss, uint64_t size)
{
    miss->range.size += ckpt_min(size, miss->file->stat.size - ckpt_range_end(miss->range));
}

void ckpt_rehearsal_miss(ckpt_job *trial, ckpt_entry *file, ckpt_range range, ckpt_range rest)
{
    ckpt_rehearsal *rehearsal = trial->rehearsal;
    const ckpt_wanted_range *run = &rehearsal->run;
    uint64_t margin = ckpt_min(rest.offset, MARGIN);
    ckpt_wanted_range miss = {file, {rest.offset - margin, rest.size + margin}};
    if (run->file == file && run->range.size >= LEAST_RUN &&
        range.offset == ckpt_range_end(run->range))
        extend(&miss, ckpt_min(RUN_FACTOR * run->range.size, MOST_AHEAD));
    else if (rest.size >= LEAST_RUN) /* a cursor that reads on from there overshoots a little */
        extend(&miss, LEAST_RUN / 4);
    const ckpt_wanted_range *last =
        rehearsal->misses.count ? &rehearsal->misses.items[rehearsal->misses.count - 1] : NULL;
    /* Each bidder asks for the head anew. */
    if (!last || last->file != file || ckpt_range_overlap(last->range, rest).size < rest.size)
        (void)CKPT_PUSH(&trial->lasting, &rehearsal->misses, miss);
}

bool ckpt_rehearsal_defers_name(ckpt_job *trial, ckpt_entry *folder, const char *name)
{
    ckpt_rehearsal *rehearsal = trial->rehearsal;
    char path[PATH_MAX];
    if (ckpt_entry_store_path(folder, name, path) != 0 ||
        (rehearsal->asked_names && ckpt_map_get(rehearsal->asked_names, ckpt_bytes_of(path))) ||
        ckpt_entry_knows_child(folder, name))
        return false;
    (void)CKPT_PUSH(&trial->lasting, &rehearsal->missed_names,
                    (struct ckpt_missed_name){folder, ckpt_arena_string(&trial->lasting, name)});
    return true;
}

static void ask_name(void *context, size_t index)
{
    const ckpt_rehearsal *rehearsal = context;
    const struct ckpt_missed_name *missed = &rehearsal->missed_names.items[index];
    ckpt_shared *shared = rehearsal->real->shared;
    if (shared->goes_on(shared))
        (void)ckpt_entry_child(missed->folder, missed->name, &(ckpt_entry *){NULL});
}

static void ask_names(ckpt_rehearsal *rehearsal, ckpt_arena *arena)
{
    ckpt_overlap(rehearsal->missed_names.count, ask_name, rehearsal);
    char path[PATH_MAX];
    CKPT_EACH (missed, &rehearsal->missed_names)
        if (ckpt_entry_store_path(missed->folder, missed->name, path) == 0)
            ckpt_map_put(arena, rehearsal->asked_names, ckpt_arena_copy(arena, ckpt_bytes_of(path)),
                         NULL);
}

bool ckpt_expects_to_read(const ckpt_job *job, const ckpt_entry *file)
{
    const ckpt_shared *shared = job->shared;
    return shared->reads_payload && ckpt_is_wanted(file) &&
           shared->downloads != CKPT_DOWNLOADS_COUNTED &&
           shared->download_size < CKPT_DOWNLOAD_LIMIT &&
           !(ckpt_spares_payload(job, file) && file->expected);
}

/* It takes a request, which the scan would make later. */
static bool may_be_spared(const ckpt_job *job, const ckpt_entry *file)
{
    const ckpt_store *store = file->tree->store;
    char path[PATH_MAX];
    ckpt_object object;
    if (!ckpt_spares_payload(job, file))
        return false;
    if (!ckpt_remote_service(store) || ckpt_entry_store_path(file, NULL, path) != 0 ||
        ckpt_remote_object(store, path, true, &object, NULL) != 0)
        return true;
    /* A zip's own CRCs may add up to the store's, which is enough where there are no values. */
    return object.proof.exists || (object.sums.has_crc32 && job->format->may_hold_data &&
                                   file->stat.size > CKPT_SMALL_FILE);
}

static bool is_at_hand(const ckpt_job *job, const ckpt_entry *file)
{
    const ckpt_store *store = file->tree->store;
    ckpt_handle handle;
    if (ckpt_is_prefetched_whole(job, file))
        return true;
    if (!store->is_at_hand || ckpt_entry_open(file, CKPT_READ_CACHED, &handle) != 0)
        return false;
    bool is_kept = store->is_at_hand(store, handle, (ckpt_range){0, file->stat.size});
    store->close(store, handle);
    return is_kept;
}

void ckpt_prefetch_whole_files(ckpt_job *job, ckpt_entry *const *files, size_t count)
{
    ckpt_arena arena;
    ckpt_arena_init(&arena, job->shared->heap, CKPT_UNKNOWN);
    ckpt_wanted_ranges wanted = {0};
    const ckpt_entry *largest = NULL;
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t size = files[i]->stat.size;
        if (size == 0 || !ckpt_expects_to_read(job, files[i]) ||
            !ckpt_prefetch_has_room(job, total + size) || is_at_hand(job, files[i]) ||
            !CKPT_PUSH(&arena, &wanted, (ckpt_wanted_range){files[i], {0, size}}))
            continue;
        total += size;
        largest = largest && largest->stat.size > size ? largest : files[i];
    }
    /* They were uploaded together, so the largest tells for all whether the scan will read them. */
    if (largest && (total <= CKPT_WHOLE_AT_ONCE || !may_be_spared(job, largest)) &&
        ckpt_prefetch_has_room(job, total))
        (void)ckpt_prefetch(job, wanted.items, wanted.count);
    ckpt_arena_release(&arena);
}

/* Small files, and those with much metadata, are better fetched whole. */
static ckpt_entries files_to_fetch_whole(ckpt_job *trial, unsigned round)
{
    ckpt_map counts = {0};
    ckpt_entries files = {0};
    CKPT_EACH (miss, &trial->rehearsal->misses) {
        bool is_small = miss->file->stat.size <= CKPT_SMALL_FILE;
        ckpt_map_value *count =
            ckpt_map_put_number(&trial->lasting, &counts, (uintptr_t)miss->file, NULL);
        if (count && ++count->number == (is_small || round >= DEEP_ROUND ? 1 : MANY_MISSES))
            (void)CKPT_PUSH(&trial->lasting, &files, miss->file);
    }
    return files;
}

/*
 * A server reads a megabyte to send a header. Where they are that close, fetching them costs as
 * much as the whole file, which the scan would then fetch again.
 */
static void spool_dense_files(ckpt_job *trial)
{
    ckpt_job *job = trial->rehearsal->real;
    ckpt_map counts = {0};
    CKPT_EACH (miss, &trial->rehearsal->misses) {
        ckpt_entry *file = miss->file;
        ckpt_map_value *count =
            file->tree->store->is_remote && file->stat.size >= LEAST_SPOOLED
                ? ckpt_map_put_number(&trial->lasting, &counts, (uintptr_t)file, NULL)
                : NULL;
        if (count && ++count->number == file->stat.size / DENSE_SPACING &&
            ckpt_expects_to_read(job, file) && !is_at_hand(job, file) && !may_be_spared(job, file))
            ckpt_prefetch_to_spool(job, file);
    }
}

/* Returns whether all arrived. What there is no memory for is fetched as the reader gets to it. */
static bool prefetch_misses(ckpt_job *trial, unsigned round)
{
    ckpt_job *job = trial->rehearsal->real;
    ckpt_wanted_ranges *misses = &trial->rehearsal->misses;
    ckpt_entries files = files_to_fetch_whole(trial, round);
    ckpt_prefetch_whole_files(job, files.items, files.count);
    spool_dense_files(trial);
    size_t kept = 0;
    CKPT_EACH (miss, misses)
        if (ckpt_prefetched_read(job, miss->file, miss->range, NULL) < miss->range.size)
            misses->items[kept++] = *miss;
    for (size_t i = 0; i < kept; i++)
        extend(&misses->items[i], ckpt_max(SLACK / kept, round >= DEEP_ROUND ? LEAST_NODE : 0));
    size_t fetched = ckpt_prefetch(job, misses->items, kept);
    for (size_t i = fetched; i < kept; i++)
        (void)CKPT_PUSH(&job->lasting, &job->prefetched.upcoming, misses->items[i]);
    return fetched == kept;
}

void ckpt_rehearse(ckpt_job *job)
{
    ckpt_arena arena;
    ckpt_arena_init(&arena, job->shared->heap, CKPT_UNKNOWN);
    ckpt_map asked_names = {0};
    int64_t gain = 0; /* of the time spent fetching over that spent describing again */
    for (unsigned round = 0; job->may_rehearse; round++) {
        int64_t start = ckpt_steady_clock();
        ckpt_job trial;
        ckpt_rehearsal rehearsal;
        ckpt_frame frame;
        ckpt_rehearsal_begin(&trial, &rehearsal, job);
        rehearsal.asked_names = &asked_names;
        ckpt_frame_enter(&trial, &frame);
        frame.format = job->format;
        frame.entry = job->subject.entry;
        job->format->describe(&trial, &job->subject);
        ckpt_frame_leave(&trial);
        ckpt_job_close_files(&trial);
        int64_t described = ckpt_steady_clock();
        ask_names(&rehearsal, &arena);
        job->may_rehearse =
            rehearsal.misses.count + rehearsal.missed_names.count && prefetch_misses(&trial, round);
        gain += ckpt_steady_clock() - described - (described - start);
        /* A chain of offsets takes a round for each link, and must not cost quadratic time. */
        job->may_rehearse &= round < FREE_ROUNDS || gain > 0;
        ckpt_job_release(&trial);
    }
    ckpt_arena_release(&arena);
}
