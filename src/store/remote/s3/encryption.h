/* Server-side encryption: what the user asks for, what a bucket has, and the headers for either. */
#ifndef CKPT_STORE_REMOTE_S3_ENCRYPTION_H
#define CKPT_STORE_REMOTE_S3_ENCRYPTION_H

#include "net/xml.h"
#include "store/remote/s3/address.h"

/* Any member may be NULL. */
typedef struct {
    const char *algorithm, *key_id;
    const char *customer_key, *customer_md5; /* in base64 */
} ckpt_s3_encryption;

/* From the environment. */
CKPT_MUST_USE bool ckpt_s3_encryption_load(ckpt_arena *arena, const ckpt_s3_address *address,
                                           ckpt_s3_encryption *encryption, ckpt_failure *failure);

/* From the reply to GetBucketEncryption, which may be NULL. By default it is S3's own keys. */
ckpt_s3_encryption ckpt_s3_encryption_parse(const ckpt_xml *configuration);

/* For a request about an object. S3 refuses most of them unless the request begins one. */
void ckpt_s3_encryption_add_headers(const ckpt_s3_encryption *encryption, ckpt_attempt *attempt,
                                    bool begins_object, bool copies);

#endif
