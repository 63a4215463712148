#include "engine/manifest/digests.h"

/* Small parts keep threads busy and lose little to a failure; large ones save requests. */
#define LEAST_PART (8 * CKPT_MIB)
#define AMPLE_PART (64 * CKPT_MIB)

enum { ENOUGH_PARTS = 64, MOST_PARTS = 10000 };

/* Bytes of one part that came in a row. Which CRC a store will want is not known yet. */
typedef struct {
    uint64_t size;
    ckpt_sums sums;
} piece;

static uint64_t block_count(const ckpt_digests *digests)
{
    return digests->block_size ? (digests->size + digests->block_size - 1) / digests->block_size
                               : 0;
}

static bool begin(ckpt_digests *digests, ckpt_arena *arena)
{
    uint64_t size = digests->size, part = LEAST_PART;
    while (size / part >= (part < AMPLE_PART ? 2 * ENOUGH_PARTS : MOST_PARTS))
        part *= 2;
    digests->part_size = part;
    digests->part_count = size ? (size - 1) / part + 1 : 1;
    digests->block_crcs = ckpt_arena_array(arena, block_count(digests), sizeof(uint32_t));
    if (digests->block_crcs)
        digests->parts = ckpt_arena_array(arena, digests->part_count, sizeof *digests->parts);
    return digests->parts != NULL;
}

static void add_to_blocks(ckpt_digests *digests, uint64_t at, ckpt_bytes bytes)
{
    while (bytes.size) {
        uint64_t block = at / digests->block_size;
        uint64_t left = ckpt_min((block + 1) * digests->block_size, digests->size) - at;
        ckpt_bytes some = ckpt_bytes_first(bytes, left);
        uint32_t share = ckpt_crc_shift(CKPT_CRC32C, ckpt_crc32c(0, some), left - some.size);
        __atomic_fetch_xor((uint32_t *)digests->block_crcs + block, htole32(share),
                           __ATOMIC_RELAXED);
        bytes = ckpt_bytes_after(bytes, some.size);
        at += some.size;
    }
}

static void end_piece(ckpt_digests *digests, piece *so_far, uint64_t end)
{
    if (so_far->size == 0)
        return;
    uint64_t part = (end - 1) / digests->part_size;
    ckpt_sums_join(&digests->parts[part], &so_far->sums, ckpt_part_end(digests, part) - end);
    digests->bytes_seen += so_far->size;
    *so_far = (piece){0};
}

static void absorb(ckpt_digests *digests, piece *so_far, uint64_t at, ckpt_bytes bytes)
{
    while (bytes.size) {
        uint64_t end = ckpt_part_end(digests, at / digests->part_size);
        ckpt_bytes some = ckpt_bytes_first(bytes, end - at);
        so_far->sums.has_crc32 = so_far->sums.has_crc64 = true;
        so_far->sums.has_crc32c = !digests->block_size;
        ckpt_sums_update_crcs(&so_far->sums, some);
        if (digests->block_size)
            add_to_blocks(digests, at, some);
        so_far->size += some.size;
        bytes = ckpt_bytes_after(bytes, some.size);
        at += some.size;
        if (at == end)
            end_piece(digests, so_far, at);
    }
}

static ckpt_digests *digests_of(const ckpt_stream *stream)
{
    return (ckpt_digests *)stream->extent->context;
}

static bool feed_crcs(ckpt_stream *stream, ckpt_bytes bytes)
{
    absorb(digests_of(stream), stream->state, stream->position, bytes);
    return true;
}

static void end_crcs(ckpt_stream *stream)
{
    end_piece(digests_of(stream), stream->state, stream->position);
}

static void set_hash(ckpt_digests *digests, const uint8_t *hash)
{
    digests->whole.hash_kind = CKPT_SHA256;
    memcpy(digests->whole.hash, hash, CKPT_SHA256_SIZE);
}

static bool feed_hash(ckpt_stream *stream, ckpt_bytes bytes)
{
    ckpt_hasher **hasher = stream->state;
    if (!*hasher)
        *hasher = ckpt_hasher_new(CKPT_SHA256, stream->extent->size);
    return *hasher && ckpt_hasher_update(*hasher, bytes);
}

static void end_hash(ckpt_stream *stream)
{
    uint8_t hash[CKPT_HASH_MAX_SIZE];
    if (ckpt_hasher_finish(*(ckpt_hasher **)stream->state, hash))
        set_hash(digests_of(stream), hash);
}

static void release_hash(ckpt_stream *stream)
{
    ckpt_hasher_free(*(ckpt_hasher **)stream->state);
}

void ckpt_digests_take(ckpt_digests *digests, ckpt_bytes bytes, ckpt_arena *arena)
{
    uint8_t hash[CKPT_HASH_MAX_SIZE];
    if (begin(digests, arena))
        absorb(digests, &(piece){0}, 0, bytes);
    if (digests->wants_hash && ckpt_hash(CKPT_SHA256, bytes, hash))
        set_hash(digests, hash);
}

void ckpt_digests_follow(ckpt_digests *digests, ckpt_job *job, ckpt_entry *file, ckpt_arena *arena)
{
    static const ckpt_consumer crcs = {sizeof(piece), feed_crcs, end_crcs, .takes_pieces = true,
                                       .is_passive = true};
    static const ckpt_consumer hash = {sizeof(ckpt_hasher *), feed_hash, end_hash, release_hash,
                                       .is_passive = true};
    ckpt_extent whole = {file, 0, digests->size, .consumer = &crcs, .context = digests};
    if (digests->size == 0) {
        ckpt_digests_take(digests, CKPT_LITERAL(""), arena);
    } else if (begin(digests, arena)) {
        ckpt_add_extent(job, &whole);
        whole.consumer = &hash;
        if (digests->wants_hash)
            ckpt_add_extent(job, &whole);
    }
}

static uint32_t join_blocks(const ckpt_digests *digests)
{
    uint64_t full = digests->size / digests->block_size, rest = digests->size % digests->block_size;
    uint32_t crc = ckpt_crc_join(CKPT_CRC32C, digests->block_crcs, full, digests->block_size);
    return rest ? ckpt_crc_shift(CKPT_CRC32C, crc, rest) ^
                      ckpt_load_u32le(digests->block_crcs + full * sizeof crc)
                : crc;
}

void ckpt_digests_finish(ckpt_digests *digests)
{
    ckpt_sums *whole = &digests->whole;
    digests->is_complete = digests->parts && digests->bytes_seen == digests->size &&
                           (whole->hash_kind || !digests->wants_hash);
    if (!digests->is_complete)
        return;
    whole->has_crc32 = whole->has_crc32c = whole->has_crc64 = true;
    for (uint64_t i = 0; i < digests->part_count; i++) {
        ckpt_sums *part = &digests->parts[i];
        part->has_crc32 = part->has_crc64 = true;
        part->has_crc32c = !digests->block_size;
        ckpt_sums_join(whole, part, digests->size - ckpt_part_end(digests, i));
    }
    if (digests->block_size)
        whole->crc32c = join_blocks(digests);
}
