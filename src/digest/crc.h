/* CRCs and their algebra. All values are finished ones, and the CRC of no bytes is 0. */
#ifndef CKPT_DIGEST_CRC_H
#define CKPT_DIGEST_CRC_H

#include "base/bytes.h"

typedef enum { CKPT_CRC_NONE, CKPT_CRC32, CKPT_CRC32C } ckpt_crc_kind;

const char *ckpt_crc_name(ckpt_crc_kind kind);

/* The CRC of what `crc` covered followed by `bytes`. */
uint32_t ckpt_crc_update(ckpt_crc_kind kind, uint32_t crc, ckpt_bytes bytes);

static inline uint32_t ckpt_crc32c(uint32_t crc, ckpt_bytes bytes)
{
    return ckpt_crc_update(CKPT_CRC32C, crc, bytes);
}

/* crc(A followed by B) is shift(crc(A), size of B) ^ crc(B), so pieces add up in any order. */
uint32_t ckpt_crc_shift(ckpt_crc_kind kind, uint32_t crc, uint64_t size);

/* The CRC of `count` blocks of one size, from their own CRCs in four little-endian bytes each. */
uint32_t ckpt_crc_join(ckpt_crc_kind kind, const uint8_t *crcs, uint64_t count,
                       uint64_t block_size);

/*
 * The one bit of `size` bytes whose flip changes their CRC by `difference`, counted from the lowest
 * bit of the first byte; CKPT_UNKNOWN if there is none. Takes a step for each bit.
 */
uint64_t ckpt_crc_find_flip(ckpt_crc_kind kind, uint32_t difference, uint64_t size);

/* CRC64NVME, which S3 keeps of an object, with the same algebra. */
uint64_t ckpt_crc64_update(uint64_t crc, ckpt_bytes bytes);
uint64_t ckpt_crc64_shift(uint64_t crc, uint64_t size);

/* A shift is a multiplication by the power of its size. A negative size shifts back. */
uint64_t ckpt_crc64_multiply(uint64_t a, uint64_t b);
uint64_t ckpt_crc64_power(int64_t size);

/* What these come to on a processor without carry-less multiplication. */
uint64_t ckpt_crc64_multiply_portably(uint64_t a, uint64_t b);
uint64_t ckpt_crc64_update_portably(uint64_t crc, ckpt_bytes bytes);

/* The form in which TensorFlow and LevelDB store a CRC32C. */
#define CKPT_CRC_MASK_DELTA UINT32_C(0xa282ead8)

static inline uint32_t ckpt_crc_mask(uint32_t crc)
{
    return (crc >> 15 | crc << 17) + CKPT_CRC_MASK_DELTA;
}

static inline uint32_t ckpt_crc_unmask(uint32_t masked)
{
    uint32_t rotated = masked - CKPT_CRC_MASK_DELTA;
    return rotated << 15 | rotated >> 17;
}

#endif
