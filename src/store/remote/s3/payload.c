/*
 * Sending bytes so that the store tests them. Ceph and SeaweedFS ignore x-amz-checksum-* but test
 * Content-MD5. That costs a second read and a slow hash, so it goes along only until the store has
 * shown that it knows our CRC.
 */
#include <errno.h>
#include <openssl/evp.h>

#include "base/text.h"
#include "net/encoding.h"
#include "store/remote/s3/operations.h"

#define READ_SIZE (256 * CKPT_KIB)

/* The CRC, taken in the same read, shows that the hash is that of the verified bytes. */
static int hash_range(EVP_MD_CTX *hash, ckpt_arena *arena, const ckpt_put_request *put_request,
                      uint64_t start, uint64_t size, uint64_t verified)
{
    const ckpt_source *body = put_request->uncounted ? put_request->uncounted : &put_request->body;
    uint8_t *buffer = ckpt_arena_alloc(arena, ckpt_min(size, READ_SIZE) + 1);
    uint64_t crc = 0;
    int error = buffer ? 0 : ENOMEM;
    for (uint64_t at = 0; !error && at < size; at += READ_SIZE) {
        ckpt_bytes bytes = {buffer, ckpt_min(size - at, READ_SIZE)};
        error = ckpt_source_read(body, start + at, buffer, bytes.size);
        if (!error && !EVP_DigestUpdate(hash, bytes.data, bytes.size))
            error = ENOMEM;
        crc = error ? 0 : ckpt_crc64_update(crc, bytes);
    }
    return error || crc == verified ? error : EBADMSG;
}

static const char *md5_of(ckpt_arena *arena, const ckpt_put_request *put_request, uint64_t start,
                          uint64_t size, const ckpt_sums *sums, ckpt_failure *failure)
{
    /* It guards against accidents only, so a machine in FIPS mode may use it too. */
    EVP_MD *md5 = EVP_MD_fetch(NULL, "MD5", "-fips");
    EVP_MD_CTX *hash = EVP_MD_CTX_new();
    uint8_t digest[EVP_MAX_MD_SIZE];
    unsigned length = 0;
    int error = md5 && hash && EVP_DigestInit_ex(hash, md5, NULL)
                    ? hash_range(hash, arena, put_request, start, size, sums->crc64)
                    : ENOTSUP;
    if (!error && !EVP_DigestFinal_ex(hash, digest, &length))
        error = ENOMEM;
    EVP_MD_CTX_free(hash);
    EVP_MD_free(md5);
    if (!error)
        return ckpt_base64_encode(arena, (ckpt_bytes){digest, length});
    ckpt_failure_set(failure, error, "%s: %s",
                     error == ENOTSUP ? "OpenSSL has no MD5" : "the body could not be read",
                     error == EBADMSG ? "it is not what was verified"
                                      : ckpt_errno_text(error).text);
    return NULL;
}

static bool echoes_checksum(const ckpt_s3_call *call)
{
    for (size_t i = 0; i < CKPT_S3_MAX_HEADERS; i++) {
        const ckpt_header *sent = &call->headers[i];
        if (sent->value && ckpt_text_starts(sent->name, "x-amz-checksum-crc"))
            return ckpt_text_is(ckpt_reply_header(&call->reply, sent->name), sent->value);
    }
    return false;
}

bool ckpt_s3_send_payload(ckpt_s3 *s3, ckpt_arena *arena, const ckpt_put_request *put_request,
                          uint64_t start, const ckpt_sums *sums, ckpt_s3_call *call,
                          ckpt_failure *failure)
{
    ckpt_header *md5 = &call->headers[CKPT_S3_MD5_HEADER];
    if (!s3->tests_checksums && !md5->value) {
        *md5 = (ckpt_header){"content-md5",
                             md5_of(arena, put_request, start, call->body.size, sums, failure)};
        if (!md5->value)
            return false;
    }
    bool is_sent = ckpt_s3_send(s3, arena, call, failure);
    /* A store that takes only one checksum at a time has seen that there are two. */
    if (!is_sent && md5->value && ckpt_text_is(call->code, "InvalidRequest")) {
        md5->value = NULL;
        *failure = (ckpt_failure){0};
        is_sent = ckpt_s3_send(s3, arena, call, failure);
    }
    if (is_sent && echoes_checksum(call))
        s3->tests_checksums = true;
    return is_sent;
}
