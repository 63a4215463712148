/*
 * An open remote file. A hash or an archive is read by one thread in order, and one connection is
 * far slower than that, so the pieces that come next are fetched meanwhile by threads of their own.
 */
#include <errno.h>

#include "store/remote/snapshot.h"

#define PIECE (4 * CKPT_MIB)
#define LARGE_READ CKPT_MIB

/* Beside the one piece that each file is being read from. */
enum { MOST_AHEAD_IN_A_FILE = 7, MOST_AHEAD_IN_A_STORE = 12 };

/* A scan that is cut in the middle of a value reads on to its end, which is not worth a request. */
enum { OVERHANG = 256 };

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
    uint64_t expected_end;
    piece *pieces; /* which follow one another */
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
    free(file);
}

void ckpt_remote_expect(const ckpt_store *store, ckpt_handle handle, uint64_t end)
{
    (void)store;
    stream *file = handle.pointer;
    pthread_mutex_lock(&file->lock);
    file->expected_end = ckpt_min(end, file->node->object.size);
    pthread_mutex_unlock(&file->lock);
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
    if (file->expected_end)
        return ckpt_max(file->expected_end, file->run_end);
    if (size >= LARGE_READ || run < LARGE_READ)
        return file->run_end;
    return file->run_end + ckpt_min(run / 2, file->node->object.size - file->run_end);
}

static void read_ahead(stream *file, uint64_t horizon)
{
    uint64_t most = ckpt_min(MOST_AHEAD_IN_A_FILE, 2 * ((file->run_end - file->run_start) / PIECE));
    bool is_sure = horizon == file->expected_end || horizon == file->node->object.size;
    piece *last = file->pieces;
    for (uint64_t count = 0; last && count < most; count++, last = last->next) {
        uint64_t end = last->offset + last->size;
        if (last->next || end >= horizon || (!is_sure && horizon - end < PIECE))
            continue;
        bool has_room = file->remote->pieces_ahead++ < MOST_AHEAD_IN_A_STORE;
        piece *part = has_room ? new_piece(file, end, horizon) : NULL;
        if (!part || pthread_create(&part->thread, NULL, fill, part) != 0) {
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
    if (offset != file->run_end)
        file->run_start = offset;
    file->run_end = offset + size;
    uint64_t horizon = horizon_of(file, size);
    while (*filled < size) {
        uint64_t position = offset + *filled;
        while (file->pieces && position - file->pieces->offset >= file->pieces->size)
            drop_first(file);
        if (!file->pieces && horizon > file->run_end &&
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

int ckpt_remote_read(const ckpt_store *store, ckpt_handle handle, uint64_t offset, void *buffer,
                     size_t size, size_t *arrived)
{
    (void)store;
    stream *file = handle.pointer;
    uint64_t total = file->node->object.size;
    size = ckpt_min(size, total - ckpt_min(offset, total));
    size_t filled = 0;
    pthread_mutex_lock(&file->lock);
    int error =
        size && !file->is_direct ? read_from_pieces(file, offset, buffer, size, &filled) : 0;
    pthread_mutex_unlock(&file->lock);
    if (!error && filled < size)
        error = (file->is_direct || size >= LARGE_READ ? ckpt_remote_fetch
                                                       : ckpt_remote_fetch_small)(
            file->remote, file->node, offset + filled, (uint8_t *)buffer + filled, size - filled);
    *arrived = error ? 0 : size;
    return error;
}
