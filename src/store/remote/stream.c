/*
 * An open remote file. A hash or an archive is read by one thread in order, and one connection is
 * far slower than that, so the pieces that come next are fetched meanwhile by threads of their own.
 * Small ranges that were announced are fetched many at a time, into the ring of recent reads.
 */
#include <errno.h>

#include "store/remote/snapshot.h"

#define PIECE (4 * CKPT_MIB)
#define LARGE_READ CKPT_MIB
#define LARGEST_KEPT (256 * CKPT_KIB)

/* Beside the one piece that each file is being read from. */
enum { MOST_AHEAD_IN_A_FILE = 7, MOST_AHEAD_IN_A_STORE = 12 };

/* A scan that is cut in the middle of a value reads on to its end, which is not worth a request. */
enum { OVERHANG = 256 };

/* A batch of small ranges must fit into the ring, beside what other files keep there. */
enum { BATCH_RANGES = 512, BATCH_BYTES = 4 * 1024 * 1024 };

typedef struct {
    ckpt_range range;
    bool is_batched;
} announced;

typedef struct stream stream;

typedef struct piece {
    stream *file;
    uint64_t offset;
    size_t size;
    bool is_ahead, is_arriving;
    pthread_t thread;
    int error;
    struct piece *next;
    uint8_t data[];
} piece;

struct stream {
    ckpt_remote *remote;
    ckpt_remote_node *node;
    bool is_direct;
    pthread_mutex_t lock;
    uint64_t run_start, run_end; /* of the reads that have gone straight on */
    announced *plan;
    size_t plan_count;
    piece *pieces; /* in ascending order */
};

int ckpt_remote_open_file(const ckpt_store *store, const char *path, ckpt_read_mode mode,
                          ckpt_handle *handle)
{
    ckpt_remote_node *node;
    int error = ckpt_remote_find((ckpt_remote *)store, path, &node);
    if (error || node->is_folder)
        return error ? error : EISDIR;
    stream *file = handle->pointer = malloc(sizeof *file);
    if (!file)
        return ENOMEM;
    *file = (stream){(ckpt_remote *)store, node, mode == CKPT_READ_DIRECT};
    pthread_mutex_init(&file->lock, NULL);
    return 0;
}

static void *fill(void *context)
{
    piece *part = context;
    part->error = ckpt_remote_fetch(part->file->remote, part->file->node, part->offset, part->data,
                                    part->size);
    return NULL;
}

static int await(piece *part)
{
    if (part->is_arriving)
        pthread_join(part->thread, NULL);
    part->is_arriving = false;
    return part->error;
}

static void drop_first(stream *file)
{
    piece *first = file->pieces;
    await(first);
    file->remote->pieces_ahead -= first->is_ahead;
    file->pieces = first->next;
    free(first);
}

void ckpt_remote_close_file(const ckpt_store *store, ckpt_handle handle)
{
    (void)store;
    stream *file = handle.pointer;
    while (file->pieces)
        drop_first(file);
    pthread_mutex_destroy(&file->lock);
    free(file->plan);
    free(file);
}

void ckpt_remote_prefetch(const ckpt_store *store, ckpt_handle handle, const ckpt_range *ranges,
                          size_t count)
{
    (void)store;
    stream *file = handle.pointer;
    ckpt_range whole = {0, file->node->object.size};
    pthread_mutex_lock(&file->lock);
    free(file->plan);
    file->plan = count ? calloc(count, sizeof *file->plan) : NULL;
    file->plan_count = 0;
    for (size_t i = 0; file->plan && i < count; i++)
        if (ranges[i].size && ranges[i].offset < whole.size)
            file->plan[file->plan_count++].range = ckpt_range_overlap(ranges[i], whole);
    pthread_mutex_unlock(&file->lock);
}

/* The index of the first announced range that ends after `offset`, or their count. */
static size_t plan_index(const stream *file, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = file->plan_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (ckpt_range_end(file->plan[middle].range) > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* NULL if the byte at `offset` was not announced. */
static announced *announced_at(const stream *file, uint64_t offset)
{
    size_t i = plan_index(file, offset);
    return i < file->plan_count && file->plan[i].range.offset <= offset ? &file->plan[i] : NULL;
}

typedef struct {
    const stream *file;
    ckpt_range ranges[BATCH_RANGES];
} batch;

static void fetch_one(void *context, size_t index)
{
    const batch *work = context;
    ckpt_range range = work->ranges[index];
    void *unused = malloc(range.size);
    if (unused)
        (void)ckpt_remote_fetch_small(work->file->remote, work->file->node, range.offset, unused,
                                      range.size);
    free(unused);
}

/* Fetches the small ranges from `first` on, each of them once. */
static void fetch_batch(stream *file, announced *first)
{
    batch work = {file};
    size_t count = 0, bytes = 0;
    for (announced *each = first; each < file->plan + file->plan_count && !each->is_batched &&
                                  count < BATCH_RANGES && bytes < BATCH_BYTES;
         each++) {
        each->is_batched = each->range.size < LARGE_READ;
        if (each->is_batched) {
            work.ranges[count++] = each->range;
            bytes += each->range.size;
        }
    }
    ckpt_overlap(count, fetch_one, &work);
}

static piece *new_piece(stream *file, uint64_t offset, uint64_t horizon)
{
    size_t size = ckpt_min(PIECE, horizon - offset);
    if (size >= LARGE_READ)
        size += ckpt_min(OVERHANG, file->node->object.size - offset - size);
    piece *part = malloc(sizeof *part + size);
    if (part)
        *part = (piece){file, offset, size};
    return part;
}

/* How far reading will go on. Without a word on that, a guess wastes a third at the most. */
static uint64_t horizon_of(const stream *file, size_t size)
{
    uint64_t run = file->run_end - file->run_start;
    const announced *known = announced_at(file, file->run_end - size);
    if (known)
        return ckpt_max(ckpt_range_end(known->range), file->run_end);
    if (file->plan_count || size >= LARGE_READ || run < LARGE_READ)
        return file->run_end;
    return file->run_end + ckpt_min(run / 2, file->node->object.size - file->run_end);
}

/* What is worth a piece from `offset` on: the rest of this run, or the next large range. */
static ckpt_range next_stretch(const stream *file, uint64_t offset, uint64_t horizon)
{
    bool is_sure = file->plan_count || horizon == file->node->object.size;
    if (offset < horizon && (is_sure || horizon - offset >= PIECE))
        return (ckpt_range){offset, horizon - offset};
    size_t first = plan_index(file, offset);
    for (size_t i = first; i < ckpt_min(file->plan_count, first + BATCH_RANGES); i++)
        if (file->plan[i].range.size >= LARGE_READ)
            return ckpt_range_overlap(file->plan[i].range, (ckpt_range){offset, ~offset});
    return (ckpt_range){0};
}

static void read_ahead(stream *file, uint64_t horizon)
{
    uint64_t earned = 2 * ((file->run_end - file->run_start) / PIECE);
    uint64_t most = ckpt_min(MOST_AHEAD_IN_A_FILE, file->plan_count > 1 ? CKPT_UNKNOWN : earned);
    piece *last = file->pieces;
    for (uint64_t count = 0; last && count < most; count++, last = last->next) {
        if (last->next)
            continue;
        ckpt_range next = next_stretch(file, last->offset + last->size, horizon);
        if (next.size == 0)
            return;
        bool has_room = file->remote->pieces_ahead++ < MOST_AHEAD_IN_A_STORE;
        piece *part = has_room ? new_piece(file, next.offset, ckpt_range_end(next)) : NULL;
        if (!part || !ckpt_thread_start(&part->thread, fill, part)) {
            file->remote->pieces_ahead--;
            free(part);
            return;
        }
        part->is_ahead = part->is_arriving = true;
        last->next = part;
    }
}

/* Gives what it can from pieces, and leaves the rest, which is not worth one, to the caller. */
static int read_from_pieces(stream *file, uint64_t offset, uint8_t *buffer, size_t size,
                            size_t *filled)
{
    const piece *current = file->pieces;
    if (offset != file->run_end && !(current && offset - current->offset < 2 * PIECE))
        file->run_start = offset;
    file->run_end = offset + size;
    announced *known = file->plan_count > 1 ? announced_at(file, offset) : NULL;
    if (known && known->range.size < LARGE_READ) {
        if (!known->is_batched)
            fetch_batch(file, known);
        return 0;
    }
    uint64_t horizon = horizon_of(file, size);
    while (*filled < size) {
        uint64_t position = offset + *filled;
        while (file->pieces && position - file->pieces->offset >= file->pieces->size)
            drop_first(file);
        if (!file->pieces && (horizon > file->run_end || known) &&
            (file->pieces = new_piece(file, position, horizon)))
            fill(file->pieces);
        piece *part = file->pieces;
        if (!part)
            return 0;
        read_ahead(file, horizon);
        if (await(part))
            return part->error;
        size_t count = ckpt_min(size - *filled, part->offset + part->size - position);
        memcpy(buffer + *filled, part->data + (position - part->offset), count);
        *filled += count;
    }
    return 0;
}

bool ckpt_remote_is_at_hand(const ckpt_store *store, ckpt_handle handle, ckpt_range range)
{
    (void)store;
    const stream *file = handle.pointer;
    return ckpt_remote_recalls(file->remote, file->node, range);
}

/* Whether it is small, and another handle will want the rest after this read of `size` bytes. */
static bool is_worth_keeping(stream *file, size_t size)
{
    uint64_t total = file->node->object.size;
    pthread_mutex_lock(&file->lock);
    bool is_announced = file->plan_count == 1 && file->plan->range.size == total;
    pthread_mutex_unlock(&file->lock);
    return total <= CKPT_SMALL_OBJECT || (is_announced && total <= LARGEST_KEPT && size < total);
}

static int read_cached(stream *file, uint64_t offset, uint8_t *buffer, size_t size)
{
    ckpt_remote_node *node = file->node;
    bool is_small = is_worth_keeping(file, size);
    int error = is_small ? ckpt_remote_keep(file->remote, node) : 0;
    size_t filled = 0;
    if (node->kept) {
        memcpy(buffer, node->kept + offset, size);
        return 0;
    }
    if (!is_small) {
        pthread_mutex_lock(&file->lock);
        error = read_from_pieces(file, offset, buffer, size, &filled);
        pthread_mutex_unlock(&file->lock);
    }
    if (error || filled == size)
        return error;
    bool is_payload = size >= LARGE_READ || (size == node->object.size && !is_small);
    return (is_payload ? ckpt_remote_fetch : ckpt_remote_fetch_small)(
        file->remote, node, offset + filled, buffer + filled, size - filled);
}

int ckpt_remote_read(const ckpt_store *store, ckpt_handle handle, uint64_t offset, void *buffer,
                     size_t size, size_t *arrived)
{
    (void)store;
    stream *file = handle.pointer;
    uint64_t total = file->node->object.size;
    size = ckpt_min(size, total - ckpt_min(offset, total));
    int error = 0;
    if (size)
        error = file->is_direct ? ckpt_remote_fetch(file->remote, file->node, offset, buffer, size)
                                : read_cached(file, offset, buffer, size);
    *arrived = error ? 0 : size;
    return error;
}
