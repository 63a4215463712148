#include "reader/job.h"
#include "reader/remote.h"
#include "store/local/disk.h"
#include "store/local/spool.h"

/* For all the jobs of a check. Each may have its least beyond that, so that none starves. */
#define MOST_HELD (96 * CKPT_MIB)
#define MOST_HELD_WHOLE (64 * CKPT_MIB)
#define LEAST_HELD CKPT_MIB

#define MOST_UPCOMING_AT_ONCE (8 * CKPT_MIB)

/* One connection is slower than several, and a request costs more than a small gap. */
#define LARGEST_BLOCK (2 * CKPT_MIB)
#define SMALL_GAP (8 * CKPT_KIB)

/* Of temporary space, for the whole process. */
#define MOST_SPOOLED CKPT_GIB
#define SPOOLED_PIECE (4 * CKPT_MIB)

static _Atomic uint64_t spooled_size;

/* What a block costs beside its bytes; it also keeps their number in bounds. */
enum { OVERHEAD = 512 };

typedef struct ckpt_prefetched_block {
    ckpt_entry *file;
    ckpt_range range;
    uint8_t *data;
    ckpt_spool *spool; /* has all of the file, in place of `data` */
} block;

static void free_block(const block *held)
{
    if (held->spool) {
        ckpt_spool_release(held->spool);
        spooled_size -= held->range.size;
    }
    free(held->spool);
    free(held->data);
}

static int compare_blocks(const void *a, const void *b)
{
    const block *first = a, *second = b;
    int order = ckpt_order((uintptr_t)first->file, (uintptr_t)second->file);
    order = order ? order : ckpt_order(first->range.offset, second->range.offset);
    return order ? order : ckpt_order(second->range.size, first->range.size);
}

/* No block lies within another, so the last one that starts in time reaches furthest. */
static const block *block_at(const ckpt_prefetched *held, const ckpt_entry *file, uint64_t offset)
{
    const block wanted = {(ckpt_entry *)file, {offset}};
    size_t low = 0;
    for (size_t high = held->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_blocks(&held->blocks[middle], &wanted) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    const block *found = low ? &held->blocks[low - 1] : NULL;
    return found && found->file == file && offset < ckpt_range_end(found->range) ? found : NULL;
}

uint64_t ckpt_prefetched_read(const ckpt_job *job, const ckpt_entry *file, ckpt_range range,
                              void *buffer)
{
    uint64_t filled = 0;
    for (const block *found; filled < range.size &&
                             (found = block_at(&job->prefetched, file, range.offset + filled));) {
        uint64_t inside = range.offset + filled - found->range.offset;
        uint64_t size = ckpt_min(range.size - filled, found->range.size - inside);
        if (buffer && !found->spool)
            memcpy((uint8_t *)buffer + filled, found->data + inside, size);
        else if (buffer && ckpt_spool_read(found->spool, inside, (uint8_t *)buffer + filled, size))
            break;
        filled += size;
    }
    return filled;
}

static void set_size(ckpt_job *job, uint64_t size)
{
    job->shared->prefetched_size += size - job->prefetched.size;
    job->prefetched.size = size;
}

bool ckpt_prefetch_has_room(const ckpt_job *job, uint64_t size)
{
    return ckpt_fits(job->shared->prefetched_size, size, MOST_HELD_WHOLE);
}

static bool reserve(ckpt_job *job, uint64_t size)
{
    if (size > MOST_HELD)
        return false;
    uint64_t before = job->prefetched.size;
    set_size(job, before + size + OVERHEAD);
    bool fits = job->shared->prefetched_size <= MOST_HELD || job->prefetched.size <= LEAST_HELD;
    if (!fits)
        set_size(job, before);
    return fits;
}

typedef struct {
    ckpt_job *job;
    CKPT_LIST(block) blocks;
    atomic_bool has_failed;
} batch;

static void plan_blocks(batch *work, ckpt_arena *arena, const ckpt_wanted_range *ranges,
                        size_t count)
{
    CKPT_LIST(block) sorted = {0};
    for (size_t i = 0; i < count; i++)
        (void)CKPT_PUSH(arena, &sorted, (block){ranges[i].file, ranges[i].range});
    CKPT_SORT(&sorted, compare_blocks);
    for (size_t i = 0; i < sorted.count;) {
        ckpt_entry *file = sorted.items[i].file;
        uint64_t start = sorted.items[i].range.offset, end = start;
        for (; i < sorted.count && sorted.items[i].file == file &&
               sorted.items[i].range.offset <= end + SMALL_GAP;
             i++)
            end = ckpt_max(end, ckpt_range_end(sorted.items[i].range));
        for (; start < end; start += LARGEST_BLOCK) {
            block next = {file, {start, ckpt_min(LARGEST_BLOCK, end - start)}};
            if (ckpt_prefetched_read(work->job, file, next.range, NULL) < next.range.size)
                (void)CKPT_PUSH(arena, &work->blocks, next);
        }
    }
}

static bool read_block(const block *wanted)
{
    const ckpt_store *store = wanted->file->tree->store;
    ckpt_handle handle;
    if (ckpt_entry_open(wanted->file, CKPT_READ_CACHED, &handle) != 0)
        return false;
    size_t arrived = 0;
    int error = store->read(store, handle, wanted->range.offset, wanted->data, wanted->range.size,
                            &arrived);
    store->close(store, handle);
    return !error && arrived == wanted->range.size;
}

/* After one failure nothing more is asked, since the store may be down. */
static void fetch_block(void *context, size_t index)
{
    batch *work = context;
    block *wanted = &work->blocks.items[index];
    ckpt_shared *shared = work->job->shared;
    if (!work->has_failed && shared->goes_on(shared) &&
        (wanted->data = malloc(wanted->range.size)) && read_block(wanted))
        return;
    work->has_failed = true;
    free(wanted->data);
    wanted->data = NULL;
}

/* Takes over what has arrived, and drops the blocks that lie within others. */
static void adopt_blocks(batch *work)
{
    ckpt_prefetched *held = &work->job->prefetched;
    block *all = realloc(held->blocks, (held->count + work->blocks.count + 1) * sizeof *all);
    held->blocks = all ? all : held->blocks;
    work->has_failed |= !all;
    CKPT_EACH (fresh, &work->blocks) {
        if (all && (fresh->data || fresh->spool))
            all[held->count++] = *fresh;
        else
            free_block(fresh);
    }
    if (!all)
        return;
    qsort(all, held->count, sizeof *all, compare_blocks);
    size_t kept = 0;
    uint64_t size = 0;
    for (size_t i = 0; i < held->count; i++) {
        if (kept && all[kept - 1].file == all[i].file &&
            ckpt_range_end(all[i].range) <= ckpt_range_end(all[kept - 1].range)) {
            free_block(&all[i]);
        } else {
            size += (all[i].spool ? 0 : all[i].range.size) + OVERHEAD;
            all[kept++] = all[i];
        }
    }
    held->count = kept;
    set_size(work->job, size);
}

/* With the gap that may be read along with it. */
static uint64_t cost_of(const ckpt_wanted_range *range)
{
    return ckpt_min(range->range.size + SMALL_GAP, range->file->stat.size);
}

size_t ckpt_prefetch(ckpt_job *job, const ckpt_wanted_range *ranges, size_t count)
{
    size_t admitted = 0;
    while (admitted < count && reserve(job, cost_of(&ranges[admitted])))
        admitted++;
    if (admitted == 0)
        return 0;
    ckpt_arena arena;
    ckpt_arena_init(&arena, job->shared->heap, CKPT_UNKNOWN);
    batch work = {job};
    plan_blocks(&work, &arena, ranges, admitted);
    ckpt_overlap(work.blocks.count, fetch_block, &work);
    adopt_blocks(&work);
    bool has_failed = work.has_failed || arena.state != CKPT_ARENA_OK;
    ckpt_arena_release(&arena);
    return has_failed ? 0 : admitted;
}

typedef struct {
    ckpt_job *job;
    ckpt_entry *file;
    const ckpt_spool *spool;
    _Atomic uint64_t next; /* the offset of the first piece that no connection has taken */
    atomic_bool has_failed;
} download;

static void fetch_pieces(void *context, size_t connection)
{
    (void)connection;
    download *work = context;
    ckpt_shared *shared = work->job->shared;
    uint64_t size = work->file->stat.size;
    block piece = {work->file, .data = malloc(SPOOLED_PIECE)};
    while (!work->has_failed &&
           (piece.range.offset = atomic_fetch_add(&work->next, SPOOLED_PIECE)) < size) {
        piece.range.size = ckpt_min(SPOOLED_PIECE, size - piece.range.offset);
        if (!piece.data || !shared->goes_on(shared) || !read_block(&piece) ||
            ckpt_disk_write(NULL, work->spool->descriptor, piece.range.offset,
                            (ckpt_bytes){piece.data, piece.range.size}) != 0)
            work->has_failed = true;
    }
    free(piece.data);
}

/* Over as many connections as there is memory for. */
static bool fill_spool(ckpt_job *job, ckpt_entry *file, ckpt_spool *spool)
{
    enum { MOST_CONNECTIONS = 16 };
    if (ckpt_spool_append(spool, CKPT_LITERAL("\0")) != 0) /* which makes its file */
        return false;
    uint64_t held_before = job->prefetched.size;
    size_t count = 0;
    while (count < MOST_CONNECTIONS && reserve(job, SPOOLED_PIECE))
        count++;
    download work = {job, file, spool};
    ckpt_overlap(count, fetch_pieces, &work);
    set_size(job, held_before);
    return count && !work.has_failed;
}

void ckpt_prefetch_to_spool(ckpt_job *job, ckpt_entry *file)
{
    uint64_t size = file->stat.size, room = ckpt_spool_free_space();
    ckpt_spool spool = ckpt_spool_make(ckpt_min(job->shared->settings.max_spool, MOST_SPOOLED));
    block whole = {file, {0, size}};
    /* Others need temporary space more than a check does, which can do without. */
    if (size > spool.limit || room == CKPT_UNKNOWN || size > room / 8 ||
        !(whole.spool = malloc(sizeof spool)))
        return;
    *whole.spool = spool;
    if (atomic_fetch_add(&spooled_size, size) + size <= MOST_SPOOLED &&
        fill_spool(job, file, whole.spool))
        adopt_blocks(&(batch){job, {&whole, 1}});
    else
        free_block(&whole);
}

void ckpt_prefetched_release(ckpt_job *job)
{
    ckpt_prefetched *held = &job->prefetched;
    for (size_t i = 0; held->blocks && i < held->count; i++)
        free_block(&held->blocks[i]);
    free(held->blocks);
    held->blocks = NULL;
    held->count = 0;
    if (held->size)
        set_size(job, 0);
}

void ckpt_prefetch_upcoming(ckpt_job *job, const ckpt_entry *file, uint64_t offset)
{
    /* A reader may leave some out, but looking further would make each miss cost the whole list. */
    enum { MOST_SKIPPED = 4096 };
    ckpt_prefetched *held = &job->prefetched;
    const ckpt_wanted_range *all = held->upcoming.items;
    size_t first = held->next, limit = ckpt_min(held->upcoming.count, first + MOST_SKIPPED);
    while (first < limit &&
           (all[first].file != file || offset - all[first].range.offset >= all[first].range.size))
        first++;
    if (first >= limit)
        return;
    size_t count = 0;
    uint64_t size = 0;
    for (; first + count < held->upcoming.count && size < MOST_UPCOMING_AT_ONCE; count++)
        size += cost_of(&all[first + count]);
    size_t fetched = ckpt_prefetch(job, all + first, count);
    if (fetched == 0) {
        ckpt_prefetched_release(job);
        fetched = ckpt_prefetch(job, all + first, count);
    }
    held->next = first + (fetched ? fetched : count);
}
