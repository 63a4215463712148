#include "store/remote/s3/encryption.h"

#include <errno.h>

#include "base/text.h"
#include "digest/hash.h"
#include "net/encoding.h"
#include "net/settings.h"

#define KEY_FILE "CKPTCHECK_S3_SSE_C_KEY_FILE"
#define SSE "server-side-encryption"

enum { CUSTOMER_KEY_SIZE = 32 };

static bool load_customer_key(ckpt_arena *arena, const char *path, ckpt_s3_encryption *encryption,
                              ckpt_failure *failure)
{
    ckpt_bytes key;
    uint8_t md5[CKPT_HASH_MAX_SIZE];
    int error = ckpt_settings_read(arena, path, &key);
    if (error || key.size != CUSTOMER_KEY_SIZE)
        return ckpt_failure_set(failure, EINVAL, KEY_FILE " must name a file of 32 bytes%s%s",
                                error ? ": " : "", error ? ckpt_errno_text(error).text : "");
    if (!ckpt_hash(CKPT_MD5, key, md5))
        return ckpt_failure_no_memory(failure);
    encryption->customer_key = ckpt_base64_encode(arena, key);
    encryption->customer_md5 =
        ckpt_base64_encode(arena, (ckpt_bytes){md5, ckpt_hash_size(CKPT_MD5)});
    return true;
}

bool ckpt_s3_encryption_load(ckpt_arena *arena, const ckpt_s3_address *address,
                             ckpt_s3_encryption *encryption, ckpt_failure *failure)
{
    static const char *const algorithms[] = {"AES256", "aws:kms", "aws:kms:dsse", NULL};
    const char *algorithm = ckpt_arena_string(arena, ckpt_variable("CKPTCHECK_S3_SSE"));
    const char *key_id = ckpt_arena_string(arena, ckpt_variable("CKPTCHECK_S3_SSE_KMS_KEY_ID"));
    const char *path = ckpt_variable(KEY_FILE);
    *encryption = (ckpt_s3_encryption){!algorithm && key_id ? "aws:kms" : algorithm, key_id};
    if (algorithm && !ckpt_text_matches_any(algorithm, algorithms))
        return ckpt_failure_set(failure, EINVAL,
                                "CKPTCHECK_S3_SSE must be AES256, aws:kms or aws:kms:dsse");
    if ((key_id && ckpt_text_is(algorithm, "AES256")) || (path && encryption->algorithm))
        return ckpt_failure_set(failure, EINVAL,
                                "the CKPTCHECK_S3_SSE variables name two kinds of encryption");
    if (path && !ckpt_text_is(address->scheme, "https"))
        return ckpt_failure_set(failure, EINVAL, "the key in " KEY_FILE " goes only over https://");
    return !path || load_customer_key(arena, path, encryption, failure);
}

ckpt_s3_encryption ckpt_s3_encryption_parse(const ckpt_xml *configuration)
{
    const ckpt_xml *usual =
        ckpt_xml_child(ckpt_xml_child(configuration, "Rule"), "ApplyServerSideEncryptionByDefault");
    const char *algorithm = ckpt_xml_text(usual, "SSEAlgorithm");
    const char *key_id = ckpt_xml_text(usual, "KMSMasterKeyID");
    if (!ckpt_is_word(algorithm))
        return (ckpt_s3_encryption){"AES256"};
    return (ckpt_s3_encryption){algorithm, ckpt_is_word(key_id) ? key_id : NULL};
}

void ckpt_s3_encryption_add_headers(const ckpt_s3_encryption *encryption, ckpt_attempt *attempt,
                                    bool begins_object, bool copies)
{
    const char *key = encryption->customer_key, *md5 = encryption->customer_md5;
    const ckpt_header headers[] = {
        {"x-amz-" SSE, begins_object ? encryption->algorithm : NULL},
        {"x-amz-" SSE "-aws-kms-key-id", begins_object ? encryption->key_id : NULL},
        {"x-amz-" SSE "-customer-algorithm", key ? "AES256" : NULL},
        {"x-amz-" SSE "-customer-key", key},
        {"x-amz-" SSE "-customer-key-md5", md5},
        {"x-amz-copy-source-" SSE "-customer-algorithm", copies && key ? "AES256" : NULL},
        {"x-amz-copy-source-" SSE "-customer-key", copies ? key : NULL},
        {"x-amz-copy-source-" SSE "-customer-key-md5", copies ? md5 : NULL},
    };
    for (size_t i = 0; i < CKPT_COUNT(headers); i++)
        if (headers[i].value)
            (void)CKPT_PUSH(attempt->arena, &attempt->headers, headers[i]);
}
