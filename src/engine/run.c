#include "engine/run.h"

#include "engine/archive_search.h"
#include "registry.h"

#define PROGRESS_INTERVAL (100 * CKPT_MILLISECOND)

static bool is_chosen(const ckpt_options *options, const ckpt_format *format)
{
    CKPT_EACH (name, &options->rules[CKPT_RULE_ONLY])
        if (ckpt_text_is(*name, format->name))
            return true;
    return false;
}

static const ckpt_format *const *chosen_formats(ckpt_arena *arena, const ckpt_options *options)
{
    size_t most = options->rules[CKPT_RULE_ONLY].count;
    if (most == 0)
        return ckpt_registry;
    const ckpt_format **chosen = ckpt_arena_array(arena, most + 2, sizeof(ckpt_format *));
    size_t count = 0;
    for (size_t i = 0; chosen && ckpt_registry[i]; i++)
        if (is_chosen(options, ckpt_registry[i]))
            chosen[count++] = ckpt_registry[i];
    if (chosen)
        chosen[count] = &ckpt_archive_search;
    return chosen;
}

static void start_pool(ckpt_pool *pool, const ckpt_options *options)
{
    /* A direct read has no read-ahead, so only other threads' reads keep the device busy. */
    enum { LEAST_DIRECT_THREADS = 4, MOST_WAITING_THREADS = 64 };
    /* A job's own files, that of its scan, and room for what the host program has open. */
    enum { FILES_A_THREAD = 2 * (CKPT_OPEN_FILES + 2) };
    uint64_t room = ckpt_open_file_limit() / FILES_A_THREAD;
    uint64_t asked = options->numbers[CKPT_NUMBER_THREADS];
    size_t least = options->flags[CKPT_FLAG_DIRECT] ? LEAST_DIRECT_THREADS : 1;
    ckpt_pool_init(pool, ckpt_min(asked ? asked : ckpt_max(least, ckpt_cpu_count()), room));
    /* Under these two every read waits, however large, and each direct one has a big buffer. */
    if (!asked && !options->numbers[CKPT_NUMBER_MAX_RATE] && !options->flags[CKPT_FLAG_DIRECT])
        ckpt_pool_let_grow(pool, ckpt_min(MOST_WAITING_THREADS, room));
}

static bool reads_payload(const ckpt_request *request)
{
    const bool *flags = request->options.flags;
    return !flags[CKPT_FLAG_QUICK] && !flags[CKPT_FLAG_DIRECT] &&
           (!flags[CKPT_FLAG_NO_VALUES] || flags[CKPT_FLAG_DEEP]) && !request->scheduler &&
           !request->receipts && !request->filter.selects && !request->filter.tensors;
}

static bool goes_on(ckpt_shared *shared)
{
    return ckpt_run_goes_on((ckpt_run *)shared);
}

ckpt_run *ckpt_run_new(const ckpt_request *request)
{
    const ckpt_options *options = &request->options;
    ckpt_report *report = ckpt_report_new(options->heap);
    ckpt_run *run = report ? calloc(1, sizeof *run) : NULL;
    if (run) {
        run->formats = chosen_formats(&report->arena, options);
        run->required_seen =
            ckpt_arena_array(&report->arena, options->rules[CKPT_RULE_REQUIRE].count, sizeof(bool));
    }
    if (!run || !run->formats || !run->required_seen) {
        ckpt_report_free(report);
        free(run);
        return NULL;
    }
    run->request = request;
    run->options = options;
    run->shared.formats = ckpt_registry;
    run->shared.goes_on = goes_on;
    run->shared.settings = ckpt_options_settings(options);
    run->shared.heap = options->heap;
    run->shared.wants_boxes = request->wants_prints;
    run->shared.reads_payload = reads_payload(request);
    run->report = report;
    run->started = ckpt_steady_clock();
    run->next_progress = run->started + PROGRESS_INTERVAL;
    start_pool(&run->pool, options);
    ckpt_semaphore_init(&run->remote_jobs, 32 * CKPT_HEAVIEST);
    ckpt_semaphore_init(&run->remote_tasks, 16 * CKPT_HEAVIEST);
    pthread_mutex_init(&run->lock, NULL);
    return run;
}

void ckpt_run_demand(ckpt_run *run, const ckpt_format *record)
{
    size_t count = 0;
    run->auditor = record;
    for (; run->formats[count]; count++)
        if (run->formats[count] == record)
            return;
    const ckpt_format **formats =
        ckpt_arena_array(&run->report->arena, count + 2, sizeof(ckpt_format *));
    if (!formats)
        return;
    formats[0] = record;
    memcpy(formats + 1, run->formats, count * sizeof(ckpt_format *));
    run->formats = formats;
}

ckpt_error ckpt_run_finish(ckpt_run *run, ckpt_report **report)
{
    if (run->error == CKPT_ERROR_CANCELLED && run->request->may_stop_early) {
        run->error = CKPT_OK;
        run->report->is_partial = true;
        ckpt_run_say(run, &run->report->complaints, "stopped before everything was checked");
    }
    if (run->report->arena.state != CKPT_ARENA_OK)
        ckpt_run_stop(run, CKPT_ERROR_MEMORY);
    ckpt_error error = run->error;
    run->report->bytes_read = run->shared.bytes_read;
    *report = error ? NULL : run->report;
    if (error)
        ckpt_report_free(run->report);
    ckpt_pool_release(&run->pool);
    ckpt_semaphore_release(&run->remote_tasks);
    ckpt_semaphore_release(&run->remote_jobs);
    pthread_mutex_destroy(&run->lock);
    free(run);
    return error;
}

void ckpt_run_stop(ckpt_run *run, ckpt_error error)
{
    ckpt_error none = CKPT_OK;
    atomic_compare_exchange_strong(&run->error, &none, error);
}

static void report_progress(ckpt_run *run)
{
    const ckpt_options *options = run->options;
    int64_t due = run->next_progress;
    if (!options->progress || ckpt_steady_clock() < due ||
        !atomic_compare_exchange_strong(&run->next_progress, &due, INT64_MAX))
        return;
    uint64_t done = run->shared.bytes_read;
    if (options->phase_observer)
        options->phase_observer(options->phase_context, run->phase);
    if (!options->progress(options->progress_context, done, ckpt_max(done, run->bytes_total)))
        ckpt_run_stop(run, CKPT_ERROR_CANCELLED);
    run->next_progress = ckpt_steady_clock() + PROGRESS_INTERVAL;
}

/* How long the run must wait until what it has read is within the rate. */
static double time_ahead(const ckpt_run *run)
{
    uint64_t rate = run->options->numbers[CKPT_NUMBER_MAX_RATE];
    if (rate == 0)
        return 0;
    double earned = (double)run->shared.bytes_read / (double)rate * CKPT_SECOND;
    return earned - (double)(ckpt_steady_clock() - run->started);
}

bool ckpt_run_goes_on(ckpt_run *run)
{
    report_progress(run);
    for (double ahead; !run->error && (ahead = time_ahead(run)) >= 1; report_progress(run))
        ckpt_sleep(ahead < PROGRESS_INTERVAL ? (int64_t)ahead : PROGRESS_INTERVAL);
    return !run->error;
}

void ckpt_run_say(ckpt_run *run, ckpt_strings *list, const char *format, ...)
{
    char sentence[2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&run->lock);
    if (list->count == 0 || !ckpt_text_is(list->items[list->count - 1], sentence))
        (void)CKPT_PUSH(&run->report->arena, list,
                        ckpt_arena_string(&run->report->arena, sentence));
    pthread_mutex_unlock(&run->lock);
}
