#include "digest/crc.h"

#include <isa-l/crc.h>

#include "digest/crc_fold.h"

static const struct {
    const char *name;
    uint32_t polynomial; /* reflected: bit 31 is x^0 */
} kinds[] = {
    [CKPT_CRC_NONE] = {"", 0},
    [CKPT_CRC32] = {"CRC-32", 0xedb88320},
    [CKPT_CRC32C] = {"CRC32C", 0x82f63b78},
};

const char *ckpt_crc_name(ckpt_crc_kind kind)
{
    return kinds[kind].name;
}

/*
 * ISA-L 2.30 multiplies wide vectors only with AVX-512, which Zen 3 and Intel's desktop processors
 * lack. For CRC32C it has an instruction that is as fast as folding.
 */
static bool folding_beats_library(ckpt_crc_kind kind, size_t size)
{
    return kind == CKPT_CRC32 && size >= CKPT_LEAST_WORTH_FOLDING &&
           !ckpt_isa_available(CKPT_ISA_AVX512) && ckpt_crc_fold_available(CKPT_ISA_AVX2);
}

uint32_t ckpt_crc_update(ckpt_crc_kind kind, uint32_t crc, ckpt_bytes bytes)
{
    if (folding_beats_library(kind, bytes.size)) {
        ckpt_bytes strides = ckpt_whole_strides(bytes);
        ckpt_crc_fold(CKPT_ISA_AVX2, kind, &crc, &(ckpt_sieve){0}, strides);
        bytes = ckpt_bytes_after(bytes, strides.size);
    }
    if (kind == CKPT_CRC32)
        return bytes.size ? crc32_gzip_refl(crc, bytes.data, bytes.size) : crc;
    /* This one takes an int for the size, and leaves both inversions to its caller. */
    for (; bytes.size; bytes = ckpt_bytes_after(bytes, CKPT_GIB))
        crc = ~crc32_iscsi((uint8_t *)bytes.data, (int)ckpt_min(bytes.size, CKPT_GIB), ~crc);
    return crc;
}

static uint32_t multiply(uint32_t a, uint32_t b, uint32_t polynomial)
{
    uint32_t product = 0;
    for (; a; a <<= 1) {
        product ^= b & -(a >> 31);
        b = b >> 1 ^ (polynomial & -(b & 1));
    }
    return product;
}

uint32_t ckpt_crc_shift(ckpt_crc_kind kind, uint32_t crc, uint64_t size)
{
    uint32_t polynomial = kinds[kind].polynomial;
    for (uint32_t power = UINT32_C(1) << 23; size; size >>= 1) { /* from x^8, squared each time */
        if (size & 1)
            crc = multiply(crc, power, polynomial);
        power = multiply(power, power, polynomial);
    }
    return crc;
}

uint32_t ckpt_crc_join(ckpt_crc_kind kind, const uint8_t *crcs, uint64_t count, uint64_t block_size)
{
    uint32_t factor = ckpt_crc_shift(kind, UINT32_C(1) << 31, block_size);
    uint32_t crc = 0;
    for (uint64_t i = 0; i < count; i++)
        crc =
            multiply(crc, factor, kinds[kind].polynomial) ^ ckpt_load_u32le(crcs + i * sizeof crc);
    return crc;
}

uint64_t ckpt_crc_find_flip(ckpt_crc_kind kind, uint32_t difference, uint64_t size)
{
    uint32_t polynomial = kinds[kind].polynomial;
    uint32_t effect = 1;
    for (uint64_t bit = 8 * size; bit-- > 0;) {
        effect = effect >> 1 ^ (polynomial & -(effect & 1));
        if (effect == difference)
            return bit;
    }
    return CKPT_UNKNOWN;
}
