#include "digest/sums.h"

#include <errno.h>

#define READ_SIZE (256 * CKPT_KIB)

ckpt_sums ckpt_sums_make(ckpt_crc_kind crc_kind, uint32_t crc, ckpt_hash_kind hash_kind,
                         const uint8_t *hash)
{
    ckpt_sums sums = {crc_kind == CKPT_CRC32, crc_kind == CKPT_CRC32C, .hash_kind = hash_kind};
    *(sums.has_crc32 ? &sums.crc32 : &sums.crc32c) = crc;
    if (hash_kind && hash)
        memcpy(sums.hash, hash, ckpt_hash_size(hash_kind));
    return sums;
}

void ckpt_sums_update_crcs(ckpt_sums *sums, ckpt_bytes bytes)
{
    if (sums->has_crc32)
        sums->crc32 = ckpt_crc_update(CKPT_CRC32, sums->crc32, bytes);
    if (sums->has_crc32c)
        sums->crc32c = ckpt_crc32c(sums->crc32c, bytes);
    if (sums->has_crc64)
        sums->crc64 = ckpt_crc64_update(sums->crc64, bytes);
}

void ckpt_sums_join(ckpt_sums *whole, const ckpt_sums *piece, uint64_t after)
{
    __atomic_fetch_xor(&whole->crc32, ckpt_crc_shift(CKPT_CRC32, piece->crc32, after),
                       __ATOMIC_RELAXED);
    __atomic_fetch_xor(&whole->crc32c, ckpt_crc_shift(CKPT_CRC32C, piece->crc32c, after),
                       __ATOMIC_RELAXED);
    __atomic_fetch_xor(&whole->crc64, ckpt_crc64_shift(piece->crc64, after), __ATOMIC_RELAXED);
}

int ckpt_sums_take(ckpt_sums *sums, const ckpt_source *source, ckpt_range range)
{
    sums->crc64 = sums->crc32 = sums->crc32c = 0;
    uint8_t *buffer = malloc(ckpt_min(range.size, READ_SIZE) + 1);
    ckpt_hasher *hasher = sums->hash_kind ? ckpt_hasher_new(sums->hash_kind, range.size) : NULL;
    int error = buffer && (hasher || !sums->hash_kind) ? 0 : ENOMEM;
    ckpt_source_prefetch(source, &range, 1);
    for (uint64_t at = 0; !error && at < range.size; at += READ_SIZE) {
        ckpt_bytes bytes = {buffer, ckpt_min(range.size - at, READ_SIZE)};
        if ((error = ckpt_source_read(source, range.offset + at, buffer, bytes.size)))
            break;
        ckpt_sums_update_crcs(sums, bytes);
        error = !hasher || ckpt_hasher_update(hasher, bytes) ? 0 : ENOMEM;
    }
    if (!error && hasher && !ckpt_hasher_finish(hasher, sums->hash))
        error = ENOMEM;
    ckpt_hasher_free(hasher);
    free(buffer);
    return error;
}

ckpt_agreement ckpt_sums_compare(const ckpt_sums *a, const ckpt_sums *b, const char **name)
{
    bool share_hash = a->hash_kind && a->hash_kind == b->hash_kind;
    const struct {
        bool is_shared, is_equal;
        const char *name;
    } kinds[] = {
        {a->has_crc32 && b->has_crc32, a->crc32 == b->crc32, ckpt_crc_name(CKPT_CRC32)},
        {a->has_crc32c && b->has_crc32c, a->crc32c == b->crc32c, ckpt_crc_name(CKPT_CRC32C)},
        {a->has_crc64 && b->has_crc64, a->crc64 == b->crc64, "CRC64NVME"},
        {share_hash, share_hash && memcmp(a->hash, b->hash, ckpt_hash_size(a->hash_kind)) == 0,
         share_hash ? ckpt_hash_name(a->hash_kind) : NULL},
    };
    ckpt_agreement agreement = CKPT_SUMS_INCOMPARABLE;
    const char *decisive = NULL;
    for (size_t i = 0; i < CKPT_COUNT(kinds) && agreement != CKPT_SUMS_DIFFER; i++) {
        if (!kinds[i].is_shared)
            continue;
        agreement = kinds[i].is_equal ? CKPT_SUMS_AGREE : CKPT_SUMS_DIFFER;
        decisive = kinds[i].name;
    }
    if (name)
        *name = decisive;
    return agreement;
}

bool ckpt_crc_is_residue(ckpt_crc_kind kind, uint32_t crc)
{
    /* The shortest example: nothing, and its CRC. */
    return crc == ckpt_crc_update(kind, 0, CKPT_LITERAL("\0\0\0\0"));
}

ckpt_agreement ckpt_sums_identify(const ckpt_sums *a, const ckpt_sums *b, ckpt_crc_kind embedded,
                                  const char **name)
{
    ckpt_agreement agreement = ckpt_sums_compare(a, b, name);
    if (agreement != CKPT_SUMS_AGREE)
        return agreement;
    ckpt_sums telling = *a;
    telling.has_crc32 &= embedded != CKPT_CRC32 && !ckpt_crc_is_residue(CKPT_CRC32, a->crc32);
    telling.has_crc32c &= embedded != CKPT_CRC32C && !ckpt_crc_is_residue(CKPT_CRC32C, a->crc32c);
    return ckpt_sums_compare(&telling, b, name);
}

ckpt_sums ckpt_sums_handiest(const ckpt_sums *sums)
{
    ckpt_sums one = *sums;
    one.has_crc32c &= !sums->has_crc64;
    one.has_crc32 &= !sums->has_crc64 && !sums->has_crc32c;
    if (sums->has_crc64 || sums->has_crc32c || sums->has_crc32)
        one.hash_kind = CKPT_HASH_NONE;
    return one;
}

const char *ckpt_sums_name(const ckpt_sums *sums)
{
    ckpt_sums one = ckpt_sums_handiest(sums);
    const char *name;
    ckpt_sums_compare(&one, &one, &name);
    return name;
}

bool ckpt_sums_crc(const ckpt_sums *sums, ckpt_crc_kind kind, uint32_t *crc)
{
    *crc = kind == CKPT_CRC32 ? sums->crc32 : sums->crc32c;
    return kind == CKPT_CRC32 ? sums->has_crc32 : kind == CKPT_CRC32C && sums->has_crc32c;
}
