/* S3's kinds of checksum, and how they travel: as base64 of the big-endian value. */
#ifndef CKPT_STORE_REMOTE_S3_CHECKSUM_H
#define CKPT_STORE_REMOTE_S3_CHECKSUM_H

#include "base/arena.h"
#include "digest/sums.h"

typedef enum {
    CKPT_S3_CRC32,
    CKPT_S3_CRC32C,
    CKPT_S3_CRC64NVME,
    CKPT_S3_SHA1,
    CKPT_S3_SHA256,
    CKPT_S3_ALGORITHM_COUNT
} ckpt_s3_algorithm;

typedef struct {
    const char *name, *header, *element;
    size_t size;
    ckpt_crc_kind crc; /* for the two whose composites can be undone */
    ckpt_hash_kind hash;
} ckpt_s3_algorithm_info;

extern const ckpt_s3_algorithm_info ckpt_s3_algorithms[CKPT_S3_ALGORITHM_COUNT];

/* Adds a value to `sums`. False if `text` is not one of that algorithm. */
bool ckpt_s3_checksum_parse(ckpt_s3_algorithm algorithm, ckpt_bytes text, ckpt_sums *sums);

/* One of the CRCs in `sums`. */
uint64_t ckpt_s3_crc(ckpt_s3_algorithm algorithm, const ckpt_sums *sums);
const char *ckpt_s3_crc_text(ckpt_arena *arena, ckpt_s3_algorithm algorithm, const ckpt_sums *sums);

/* A composite is the CRC of the parts' CRCs. It starts zeroed, but for its algorithm. */
typedef struct {
    ckpt_s3_algorithm algorithm;
    uint64_t count, size;
    uint32_t composite; /* of the parts so far */
    uint32_t whole;     /* of their bytes */
} ckpt_s3_fold;

/* Adds the next part. False if `crc` is NULL or no CRC, or the sizes overflow. */
CKPT_MUST_USE bool ckpt_s3_fold_part(ckpt_s3_fold *fold, uint64_t size, const char *crc);

/* Adds the whole's CRC to `sums`, but only if the parts are those of the object described. */
bool ckpt_s3_fold_finish(const ckpt_s3_fold *fold, uint64_t size, uint32_t composite,
                         ckpt_sums *sums);

#endif
