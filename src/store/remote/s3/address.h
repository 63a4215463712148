/* Where the requests for a bucket go. */
#ifndef CKPT_STORE_REMOTE_S3_ADDRESS_H
#define CKPT_STORE_REMOTE_S3_ADDRESS_H

#include "store/remote/s3/profile.h"

typedef struct {
    const char *bucket;
    const char *scheme;
    const char *host; /* with any port; NULL for AWS, where it follows from the region */
    const char *base; /* the endpoint's own path, without a slash at its end */
    bool has_bucket_in_host;
    const char *zone; /* of a directory bucket; otherwise NULL */
} ckpt_s3_address;

CKPT_MUST_USE bool ckpt_s3_address_find(ckpt_arena *arena, const ckpt_aws_profile *profile,
                                        const char *bucket, ckpt_s3_address *address,
                                        ckpt_failure *failure);

const char *ckpt_s3_host(ckpt_arena *arena, const ckpt_s3_address *address, const char *region);

/* Escaped. `key` is NULL for the bucket itself. */
const char *ckpt_s3_path(ckpt_arena *arena, const ckpt_s3_address *address, const char *key);

#endif
