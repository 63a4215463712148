/* The test's folder as a remote store that keeps checksums, and large files to put there. */
#ifndef TESTS_ENGINE_REMOTE_BUCKET_H
#define TESTS_ENGINE_REMOTE_BUCKET_H

#include "store/store.h"
#include "support/mock.h"

typedef enum { KEEPS_NOTHING, KEEPS_CRC32, KEEPS_CRC32C, KEEPS_CRC64, KEEPS_SHA256 } kept_sum;

typedef struct {
    ckpt_store store;
    kept_sum keeps;
    bool is_identity;
    uint64_t failing_after; /* so many bytes were read; 0 for never */
    bool fails_sums;
    _Atomic uint64_t bytes, reads;
} bucket;

/* From now on, `check` sees a bucket. Each call starts the counts anew. */
bucket *use_bucket(kept_sum keeps);
void use_disk(void);

/* The mock of S3, with ./bucket as s3://bucket. */
mock *start_s3(const char *settings);

/* The store keeps the checksum that the file has now, whatever happens to it later. */
void freeze_checksum(const char *path);

/* Checks a target, which must be sound with that status, and give that reason first. */
const ckpt_artifact *expect_reason(const char *target, ckpt_status status, const char *says);

/* The bundle "t" of tensorflow/builder.h, with that many tensors "w000"... of noise. */
void write_bundle(size_t count, size_t tensor_size);

/* A zip of stored members "m000"... of noise. Returns the offset of the last one's data. */
uint64_t write_zip(const char *path, size_t count, size_t member_size);

#endif
