#include "upload/fingerprint.h"

/* Small parts keep threads busy and lose little to a failure; large ones save requests. */
#define LEAST_PART (8 * CKPT_MIB)
#define AMPLE_PART (64 * CKPT_MIB)

enum { ENOUGH_PARTS = 64, MOST_PARTS = 10000 };

/* Bytes of one part that came in a row. Which CRC a store will want is not known yet. */
typedef struct {
    uint64_t size;
    ckpt_sums sums;
} piece;

static bool begin(ckpt_fingerprint *print, uint64_t size, ckpt_arena *arena)
{
    uint64_t part = LEAST_PART;
    while (size / part >= (part < AMPLE_PART ? 2 * ENOUGH_PARTS : MOST_PARTS))
        part *= 2;
    print->size = size;
    print->part_size = part;
    print->part_count = size ? (size - 1) / part + 1 : 1;
    print->parts = ckpt_arena_array(arena, print->part_count, sizeof *print->parts);
    return print->parts != NULL;
}

/* Adds the CRCs of bytes that `after` more follow. Threads may do so at once, in any order. */
static void add_share(ckpt_sums *sums, const ckpt_sums *share, uint64_t after)
{
    __atomic_fetch_xor(&sums->crc32, ckpt_crc_shift(CKPT_CRC32, share->crc32, after),
                       __ATOMIC_RELAXED);
    __atomic_fetch_xor(&sums->crc32c, ckpt_crc_shift(CKPT_CRC32C, share->crc32c, after),
                       __ATOMIC_RELAXED);
    __atomic_fetch_xor(&sums->crc64, ckpt_crc64_shift(share->crc64, after), __ATOMIC_RELAXED);
}

static void end_piece(ckpt_fingerprint *print, piece *so_far, uint64_t end)
{
    if (so_far->size == 0)
        return;
    uint64_t part = (end - 1) / print->part_size;
    add_share(&print->parts[part], &so_far->sums, ckpt_part_end(print, part) - end);
    print->bytes_seen += so_far->size;
    *so_far = (piece){0};
}

static void absorb(ckpt_fingerprint *print, piece *so_far, uint64_t at, ckpt_bytes bytes)
{
    while (bytes.size) {
        uint64_t end = ckpt_part_end(print, at / print->part_size);
        ckpt_bytes some = ckpt_bytes_first(bytes, end - at);
        so_far->sums.crc32 = ckpt_crc_update(CKPT_CRC32, so_far->sums.crc32, some);
        so_far->sums.crc32c = ckpt_crc32c(so_far->sums.crc32c, some);
        so_far->sums.crc64 = ckpt_crc64_update(so_far->sums.crc64, some);
        so_far->size += some.size;
        bytes = ckpt_bytes_after(bytes, some.size);
        at += some.size;
        if (at == end)
            end_piece(print, so_far, at);
    }
}

static bool feed(ckpt_stream *stream, ckpt_bytes bytes)
{
    absorb((ckpt_fingerprint *)stream->extent->context, stream->state, stream->position, bytes);
    return true;
}

static void end(ckpt_stream *stream)
{
    end_piece((ckpt_fingerprint *)stream->extent->context, stream->state, stream->position);
}

void ckpt_fingerprint_follow(ckpt_fingerprint *print, ckpt_job *job, ckpt_entry *file,
                             ckpt_arena *arena)
{
    static const ckpt_consumer crcs = {sizeof(piece), feed, end, .takes_pieces = true,
                                       .is_onlooker = true};
    if (begin(print, file->stat.size, arena) && print->size)
        ckpt_add_extent(job,
                        &(ckpt_extent){file, 0, print->size, .consumer = &crcs, .context = print});
}

void ckpt_fingerprint_take(ckpt_fingerprint *print, ckpt_bytes bytes, ckpt_arena *arena)
{
    if (begin(print, bytes.size, arena))
        absorb(print, &(piece){0}, 0, bytes);
}

bool ckpt_fingerprint_finish(ckpt_fingerprint *print)
{
    if (!print->parts || print->bytes_seen != print->size)
        return false;
    print->whole = (ckpt_sums){.has_crc32 = true, .has_crc32c = true, .has_crc64 = true};
    for (uint64_t i = 0; i < print->part_count; i++) {
        ckpt_sums *part = &print->parts[i];
        part->has_crc32 = part->has_crc32c = part->has_crc64 = true;
        add_share(&print->whole, part, print->size - ckpt_part_end(print, i));
    }
    return true;
}
