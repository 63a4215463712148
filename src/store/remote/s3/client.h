/* One bucket, and one request to it: addressed, signed, mended and retried. */
#ifndef CKPT_STORE_REMOTE_S3_CLIENT_H
#define CKPT_STORE_REMOTE_S3_CLIENT_H

#include <stdatomic.h>

#include "base/map.h"
#include "store/remote/s3/encryption.h"
#include "store/remote/s3/keyring.h"
#include "store/remote/s3/replies.h"

typedef struct {
    ckpt_service service;
    ckpt_s3_address address;
    ckpt_s3_keyring keyring;
    ckpt_s3_encryption encryption; /* under the service's lock */
    bool writes;
    bool pays; /* for its requests, to a bucket whose owner does not */

    /* What has been learnt about the store. */
    char region[CKPT_AWS_REGION_SIZE]; /* under the service's lock */
    _Atomic int64_t skew;              /* its clock less ours */
    atomic_bool lacks_attributes;
    atomic_size_t first_scheme;   /* the earlier ways to upload in parts are refused */
    atomic_bool tests_checksums;  /* it has answered an x-amz-checksum header */
    atomic_bool wants_bare_etags; /* in the If-Match of a write */
    atomic_bool lacks_if_match, lacks_if_none_match; /* on writes */
    atomic_bool denies_listing;
    ckpt_map written; /* where it does: digests of written keys, under the service's lock */
} ckpt_s3;

enum { CKPT_S3_MAX_HEADERS = 6 };

typedef struct {
    const char *method;
    const char *key;   /* NULL for the bucket */
    const char *query; /* NULL, or escaped, with its names in order and an '=' after each */
    ckpt_header headers[CKPT_S3_MAX_HEADERS]; /* one without a value is left out */
    ckpt_source body;
    bool has_checksum;  /* a header covers the body, which is then not hashed */
    bool is_slow;       /* as in ckpt_http_request */
    const char *result; /* the root element without which a 200 is no success, or NULL */

    /* As in ckpt_http_request. With an `object`, the buffer gets the range at `offset`. */
    void *buffer;
    size_t buffer_size;
    const ckpt_object *object;
    uint64_t offset;

    /* What came back, also after a failure; the status is 0 if nothing did. */
    ckpt_reply reply;
    const ckpt_xml *document;
    const char *code; /* of the error, or ""; NULL until the call is sent */
} ckpt_s3_call;

/* True only for success. EBADMSG is a refused checksum, and ESTALE a failed condition. */
CKPT_MUST_USE bool ckpt_s3_send(ckpt_s3 *s3, ckpt_arena *arena, ckpt_s3_call *call,
                                ckpt_failure *failure);

/* Whether a failed call was understood and turned down, so that another way may be tried. */
bool ckpt_s3_was_refused(const ckpt_s3_call *call);

/* For a reply that cannot be used. `what` names it. Returns false. */
bool ckpt_s3_misunderstood(ckpt_arena *arena, const char *what, ckpt_failure *failure);

#endif
