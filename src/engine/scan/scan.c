/* The only code that reads payload: each byte once, into a buffer that all its passes share. */
#include "engine/scan/payload_reader.h"
#include "engine/scan/plan.h"
#include "engine/scan/shared_hash.h"
#include "reader/remote.h"

/* Reading over a gap this small is cheaper than another call. */
enum { SMALL_GAP = 16 * 1024, SMALL_SPARED_GAP = 512 };

/* For fewer bytes, one loop for a CRC and values is no faster than two. */
enum { LEAST_SHARED = 8 * 1024 };

/* What the tasks of one file share. */
typedef struct {
    pthread_mutex_t lock;
    ckpt_arena arena;
    ckpt_ranges uncached;
    bool is_known;
} scanned_file;

typedef struct {
    ckpt_job *job;
    ckpt_plan plan;
    ckpt_zero_runs *zeros;
    scanned_file *files; /* one for each member; NULL if the store has no page cache */
} scan;

/* One task in progress. */
typedef struct {
    const scan *whole;
    const ckpt_task *task;
    ckpt_arena arena;
    ckpt_payload_reader reader;
    ckpt_slot **next, **last; /* the slots that have not begun */
    ckpt_pass *active, *spare;
    ckpt_pass *host; /* served last, so that scans of values can take its CRC on their way */
} sweep;

static ckpt_pass *begin_pass(sweep *work, ckpt_slot *slot, uint64_t position)
{
    ckpt_pass *pass = work->spare ? work->spare : ckpt_arena_alloc(&work->arena, sizeof *pass);
    if (!pass)
        return NULL;
    work->spare = work->spare ? pass->next : NULL;
    ckpt_pass_begin(pass, work->whole->job, slot, position, &work->arena, work->whole->zeros);
    return pass;
}

static void end_pass(sweep *work, ckpt_pass *pass, bool was_read)
{
    ckpt_pass_end(pass, was_read);
    pass->next = work->spare;
    work->spare = pass;
}

static uint64_t next_offset(const ckpt_pass *pass)
{
    return pass->slot->offset + pass->position;
}

/* What the pass has yet to see of the bytes at `offset`, up to `end`. */
static ckpt_bytes share_of(const ckpt_pass *pass, uint64_t offset, ckpt_bytes bytes, uint64_t end)
{
    return ckpt_bytes_after(ckpt_bytes_first(bytes, end - offset), next_offset(pass) - offset);
}

/* Gives a pass its share of the bytes at `offset`, then ends it or keeps it active. */
static void serve(sweep *work, ckpt_pass *pass, uint64_t offset, ckpt_bytes bytes)
{
    ckpt_pass *host = work->host;
    ckpt_bytes share = share_of(pass, offset, bytes, ckpt_slot_end(pass->slot));
    if (host && share.size >= LEAST_SHARED && next_offset(host) <= next_offset(pass) &&
        ckpt_pass_only_scans(pass)) {
        ckpt_pass_feed(host, share_of(host, offset, bytes, next_offset(pass)));
        ckpt_pass_feed_both(pass, host, share);
    } else {
        ckpt_pass_feed(pass, share);
    }
    if (!pass->is_stopped && pass->position < pass->slot->size) {
        pass->next = work->active;
        work->active = pass;
    } else {
        end_pass(work, pass, true);
    }
}

/* Takes from the list a pass that wants only the CRC of all bytes up to `end`, or gives NULL. */
static ckpt_pass *take_host(ckpt_pass **list, uint64_t end)
{
    while (*list && !(ckpt_pass_only_sums(*list) && ckpt_slot_end((*list)->slot) >= end))
        list = &(*list)->next;
    ckpt_pass *host = *list;
    if (host)
        *list = host->next;
    return host;
}

static uint64_t small_gap(const sweep *work)
{
    const ckpt_job *job = work->whole->job;
    bool is_spared = ckpt_spares_payload(job, work->task->file) &&
                     !job->members.items[work->last[-1]->member].is_downloaded;
    return is_spared ? SMALL_SPARED_GAP : SMALL_GAP;
}

/* How far a read from `offset` is of use. */
static uint64_t useful_end(const sweep *work, uint64_t offset, uint64_t limit)
{
    uint64_t reach = offset, gap = small_gap(work);
    for (const ckpt_pass *pass = work->active; pass; pass = pass->next)
        reach = ckpt_max(reach, ckpt_slot_end(pass->slot));
    for (ckpt_slot **slot = work->next; slot < work->last && reach < limit; slot++) {
        if ((*slot)->offset >= ckpt_min(limit, reach + gap))
            break;
        reach = ckpt_max(reach, ckpt_slot_end(*slot));
    }
    return ckpt_min(reach, limit);
}

static bool read_and_serve(sweep *work, uint64_t offset, uint64_t end)
{
    ckpt_bytes bytes;
    if (!ckpt_payload_reader_read(&work->reader, offset, end - offset, &bytes))
        return false;
    ckpt_pass *waiting = work->active;
    work->active = NULL;
    work->host = take_host(&waiting, end);
    while (waiting) {
        ckpt_pass *pass = waiting;
        waiting = pass->next;
        serve(work, pass, offset, bytes);
    }
    for (; work->next < work->last && (*work->next)->offset < end; work->next++) {
        ckpt_slot *slot = *work->next;
        ckpt_pass *pass = begin_pass(work, slot, offset - ckpt_min(offset, slot->offset));
        if (!pass)
            break;
        serve(work, pass, offset, bytes);
    }
    ckpt_pass *host = work->host;
    work->host = NULL;
    if (host)
        serve(work, host, offset, bytes);
    return work->next == work->last || (*work->next)->offset >= end;
}

/* Tells the store of all that the task will read from it. */
static void announce(sweep *work)
{
    const ckpt_task *task = work->task;
    ckpt_range whole = {task->start, task->end - task->start};
    uint64_t gap = small_gap(work);
    ckpt_ranges ranges = {0};
    for (ckpt_slot **slot = work->next; slot < work->last;) {
        uint64_t start = (*slot)->offset, end = start;
        for (; slot < work->last && (*slot)->offset < end + gap; slot++)
            end = ckpt_max(end, ckpt_slot_end(*slot));
        ckpt_range range = ckpt_range_overlap((ckpt_range){start, end - start}, whole);
        if (ckpt_prefetched_read(work->whole->job, task->file, range, NULL) < range.size)
            (void)CKPT_PUSH(&work->arena, &ranges, range);
    }
    ckpt_payload_reader_prefetch(&work->reader, ranges.items, ranges.count);
}

/* The first task of a file looks, since the kernel's read-ahead would mislead the others. */
static void spare_page_cache(sweep *work)
{
    ckpt_job *job = work->whole->job;
    if (!work->whole->files || work->task->file->stat.size < CKPT_SMALL_FILE)
        return;
    scanned_file *file = &work->whole->files[work->last[-1]->member];
    pthread_mutex_lock(&file->lock);
    if (!file->is_known)
        file->uncached = ckpt_payload_reader_find_uncached(&work->reader, &file->arena);
    file->is_known = true;
    work->reader.uncached = file->uncached;
    pthread_mutex_unlock(&file->lock);
    ckpt_job_inherit_failure(job, file->arena.state);
}

static bool read_range(sweep *work)
{
    const ckpt_task *task = work->task;
    if (task->file->tree->store->prefetch)
        announce(work);
    spare_page_cache(work);
    for (uint64_t offset = task->start; work->active || work->next < work->last;) {
        if (!work->active)
            offset = ckpt_max(offset, (*work->next)->offset);
        if (offset == task->end)
            break;
        uint64_t end = useful_end(
            work, offset, ckpt_min(ckpt_payload_reader_limit(&work->reader, offset), task->end));
        if (!read_and_serve(work, offset, end))
            return false;
        offset = end;
    }
    /* An element that the cut between two tasks divides belongs to the first. */
    for (ckpt_pass *pass = work->active; pass; pass = pass->next) {
        ckpt_bytes rest = {.size = ckpt_pass_overhang(pass)};
        if (rest.size && !ckpt_payload_reader_read(&work->reader, task->end, rest.size, &rest))
            return false;
        if (rest.size)
            ckpt_value_scan_feed(&pass->values, rest);
    }
    return true;
}

static void sweep_file(sweep *work)
{
    ckpt_job *job = work->whole->job;
    ckpt_run *run = ckpt_run_of(job);
    ckpt_entry *file = work->task->file;
    bool direct = ckpt_job_has_flag(job, CKPT_FLAG_DIRECT);
    bool read = ckpt_payload_reader_open(&work->reader, job, file,
                                         direct ? CKPT_READ_DIRECT : CKPT_READ_CACHED, &work->arena,
                                         file->stat.size) &&
                read_range(work);
    ckpt_payload_reader_close(&work->reader);
    while (work->active) {
        ckpt_pass *pass = work->active;
        work->active = pass->next;
        end_pass(work, pass, read);
    }
    if (!read && !run->error && work->arena.state == CKPT_ARENA_OK)
        ckpt_job_fail(job, file, work->reader.error);
    if (direct && work->reader.mode != CKPT_READ_DIRECT)
        ckpt_run_say(run, &run->report->notices,
                     "--direct: some files could only be read through the page cache");
}

static void sweep_memory(sweep *work)
{
    for (ckpt_pass *pass; work->next < work->last && (pass = begin_pass(work, *work->next, 0));) {
        const ckpt_slot *slot = *work->next++;
        ckpt_pass_feed(pass, (ckpt_bytes){slot->memory, slot->extent.size});
        end_pass(work, pass, true);
    }
}

static void run_task(void *context, size_t index)
{
    const scan *whole = context;
    const ckpt_task *task = &whole->plan.tasks.items[index];
    ckpt_slot **slots = whole->plan.slots.items + task->first;
    sweep work = {whole, task, .next = slots, .last = slots + task->count};
    ckpt_arena_init(&work.arena, whole->job->shared->heap,
                    ckpt_settings_of(whole->job)->max_memory);
    ckpt_run *run = ckpt_run_of(whole->job);
    uint64_t weight =
        task->file && task->file->tree->is_distant
            ? ckpt_min(ckpt_min(task->end, task->file->stat.size) - task->start, CKPT_HEAVIEST)
            : 0;
    if (weight)
        ckpt_semaphore_take(&run->remote_tasks, weight);
    if (!run->error)
        (task->file ? sweep_file : sweep_memory)(&work);
    if (weight)
        ckpt_semaphore_give(&run->remote_tasks, weight);
    for (; work.next < work.last; work.next++)
        (*work.next)->state = CKPT_SLOT_UNREAD;
    ckpt_job_inherit_failure(whole->job, work.arena.state);
    ckpt_arena_release(&work.arena);
}

static void run_tasks(scan *whole, ckpt_arena *arena)
{
    ckpt_job *job = whole->job;
    size_t count = job->survey->tree.store->find_uncached ? job->members.count : 0;
    whole->files = count ? ckpt_arena_array(arena, count, sizeof *whole->files) : NULL;
    for (size_t i = 0; whole->files && i < count; i++) {
        pthread_mutex_init(&whole->files[i].lock, NULL);
        ckpt_arena_init(&whole->files[i].arena, job->shared->heap, CKPT_UNKNOWN);
    }
    if (!ckpt_interrupted(job))
        ckpt_job_loop(job, whole->plan.tasks.count, run_task, whole);
    for (size_t i = 0; whole->files && i < count; i++) {
        ckpt_arena_release(&whole->files[i].arena);
        pthread_mutex_destroy(&whole->files[i].lock);
    }
}

static int compare_texts(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "");
}

static int compare_findings(const void *a, const void *b)
{
    const ckpt_finding *first = *(ckpt_finding *const *)a;
    const ckpt_finding *second = *(ckpt_finding *const *)b;
    int order = compare_texts(first->file, second->file);
    order = order ? order : ckpt_order(first->offset, second->offset);
    order = order ? order : compare_texts(first->item, second->item);
    return order ? order : strcmp(first->message, second->message);
}

/* Threads flag in any order, and each task of an unreadable file says the same. */
void ckpt_tidy_findings(ckpt_job *job, size_t first)
{
    if (job->findings.count - first < 2)
        return;
    ckpt_finding **found = job->findings.items;
    qsort(found + first, job->findings.count - first, sizeof(ckpt_finding *), compare_findings);
    size_t kept = first + 1;
    for (size_t i = kept; i < job->findings.count; i++)
        if (found[i]->severity == CKPT_ERROR || compare_findings(&found[kept - 1], &found[i]) != 0)
            found[kept++] = found[i];
    job->findings.count = kept;
}

void ckpt_scan(ckpt_job *job, ckpt_zero_runs *zeros, ckpt_plan_filter *filter, const void *context)
{
    if (job->slots.count == 0)
        return;
    ckpt_job_close_files(job);
    size_t findings_before = job->findings.count;
    ckpt_arena arena;
    ckpt_arena_init_child(&arena, &job->lasting);
    ckpt_hash_shares shares = ckpt_share_hashes(job, &arena);
    scan whole = {job, ckpt_plan_scan(job, &arena), zeros};
    if (filter)
        whole.plan = filter(context, whole.plan, &arena);
    job->is_scanning = true;
    run_tasks(&whole, &arena);
    ckpt_settle_hashes(job, shares);
    job->is_scanning = false;
    ckpt_tidy_findings(job, findings_before);
    ckpt_arena_release(&arena);
}
