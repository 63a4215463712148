#include "repair/seal/digest.h"

typedef struct {
    uint64_t size, crc64nvme;
    uint32_t crc32;
} piece;

static ckpt_file_digest *digest_of(const ckpt_stream *stream)
{
    return (ckpt_file_digest *)stream->extent->context;
}

static bool feed_crcs(ckpt_stream *stream, ckpt_bytes bytes)
{
    ckpt_file_digest *digest = digest_of(stream);
    piece *so_far = stream->state;
    uint64_t block_size = digest->sealed.seal->block_size;
    so_far->size += bytes.size;
    so_far->crc32 = ckpt_crc_update(CKPT_CRC32, so_far->crc32, bytes);
    so_far->crc64nvme = ckpt_crc64_update(so_far->crc64nvme, bytes);
    for (uint64_t at = stream->position; bytes.size;) {
        uint64_t block = at / block_size;
        size_t left = ckpt_sealed_block_size(&digest->sealed, block) - at % block_size;
        ckpt_bytes part = ckpt_bytes_first(bytes, left);
        digest->block_crcs[block] ^=
            ckpt_crc_shift(CKPT_CRC32C, ckpt_crc32c(0, part), left - part.size);
        bytes = ckpt_bytes_after(bytes, part.size);
        at += part.size;
    }
    return true;
}

static void end_crcs(ckpt_stream *stream)
{
    ckpt_file_digest *digest = digest_of(stream);
    const piece *whole = stream->state;
    uint64_t after = digest->sealed.size - stream->position;
    digest->crc32 ^= ckpt_crc_shift(CKPT_CRC32, whole->crc32, after);
    digest->crc64nvme ^= ckpt_crc64_shift(whole->crc64nvme, after);
    digest->bytes_seen += whole->size;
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
    ckpt_file_digest *digest = digest_of(stream);
    uint8_t hash[CKPT_HASH_MAX_SIZE];
    digest->is_hashed = feed_hash(stream, CKPT_LITERAL("")) && /* for an empty file */
                        ckpt_hasher_finish(*(ckpt_hasher **)stream->state, hash);
    if (digest->is_hashed)
        memcpy(digest->sealed.sha256, hash, CKPT_SHA256_SIZE);
}

static void release_hash(ckpt_stream *stream)
{
    ckpt_hasher_free(*(ckpt_hasher **)stream->state);
}

void ckpt_file_digest_begin(ckpt_file_digest *digest, ckpt_job *job, ckpt_arena *arena)
{
    static const ckpt_consumer crcs = {sizeof(piece), feed_crcs, end_crcs, .takes_pieces = true,
                                       .is_onlooker = true};
    static const ckpt_consumer hash = {sizeof(ckpt_hasher *), feed_hash, end_hash, release_hash,
                                       .is_onlooker = true};
    digest->reader = job;
    digest->block_crcs = ckpt_arena_array(arena, ckpt_sealed_block_count(&digest->sealed),
                                          sizeof *digest->block_crcs);
    if (!digest->block_crcs)
        return;
    ckpt_extent whole = {digest->entry, 0, digest->sealed.size, .consumer = &crcs,
                         .context = digest};
    ckpt_add_extent(job, &whole);
    whole.consumer = &hash;
    if (digest->sealed.flags & CKPT_SEALED_SHA256)
        ckpt_add_extent(job, &whole);
}

bool ckpt_file_digest_finish(ckpt_file_digest *digest)
{
    ckpt_sealed_file *sealed = &digest->sealed;
    if (!digest->block_crcs || digest->bytes_seen != sealed->size ||
        ((sealed->flags & CKPT_SEALED_SHA256) && !digest->is_hashed))
        return false;
    uint8_t *stored = (uint8_t *)digest->block_crcs;
    for (uint64_t i = 0; i < ckpt_sealed_block_count(sealed); i++)
        ckpt_store_le(stored + i * sizeof(uint32_t), digest->block_crcs[i], sizeof(uint32_t));
    sealed->block_crcs = stored;
    sealed->crc32 = digest->crc32;
    sealed->crc64nvme = digest->crc64nvme;
    uint64_t block_size = sealed->seal->block_size;
    uint64_t full = sealed->size / block_size, rest = sealed->size % block_size;
    sealed->crc32c = ckpt_crc_join(CKPT_CRC32C, stored, full, block_size);
    if (rest)
        sealed->crc32c =
            ckpt_crc_shift(CKPT_CRC32C, sealed->crc32c, rest) ^ ckpt_sealed_block_crc(sealed, full);
    return true;
}
