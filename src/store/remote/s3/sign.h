/* Signature Version 4. libcurl's own signer is not used: what it signs varies with its release. */
#ifndef CKPT_STORE_REMOTE_S3_SIGN_H
#define CKPT_STORE_REMOTE_S3_SIGN_H

#include "net/http.h"

typedef struct {
    const char *id; /* NULL for no credentials */
    const char *secret;
    const char *token; /* or NULL */
    int64_t expiry;    /* as ckpt_wall_clock; 0 if there is none */
} ckpt_s3_keys;

typedef struct {
    const char *host;         /* with its port */
    const char *path, *query; /* escaped as they are sent; the query's names in order */
    const char *region;
    int64_t time;
    const ckpt_bytes *payload; /* NULL to leave it to a checksum header, which is signed */
    bool is_express;           /* for a directory bucket */
} ckpt_s3_signing;

/* Signs all the attempt's headers, which have lower-case names. False if memory is short. */
CKPT_MUST_USE bool ckpt_s3_sign(ckpt_attempt *attempt, const ckpt_s3_keys *keys,
                                const ckpt_s3_signing *signing);

#endif
