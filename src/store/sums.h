/* The checksums of one whole file, as far as they are known. */
#ifndef CKPT_STORE_SUMS_H
#define CKPT_STORE_SUMS_H

#include "digest/crc.h"
#include "digest/hash.h"

typedef struct {
    bool has_crc32, has_crc32c, has_crc64;
    uint32_t crc32, crc32c;
    uint64_t crc64; /* CRC64NVME */
    ckpt_hash_kind hash_kind;
    uint8_t hash[CKPT_SHA256_SIZE];
    bool is_identity; /* the hash names the content, as at the Hub, and is no mere receipt */
} ckpt_sums;

#endif
