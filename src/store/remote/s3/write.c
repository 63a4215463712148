/* Storing an object with one request, and removing one. */
#include <errno.h>

#include "base/text.h"
#include "digest/sums.h"
#include "store/remote/s3/operations.h"

ckpt_s3_algorithm ckpt_s3_preferred(const ckpt_put_request *put_request)
{
    bool is_crc32 = put_request->preferred == CKPT_CRC32;
    ckpt_sums own = put_request->sums;
    own.has_crc32 = is_crc32;
    own.has_crc32c = !is_crc32;
    own.has_crc64 = false;
    own.hash_kind = CKPT_HASH_NONE;
    bool tells = ckpt_sums_identify(&own, &own, put_request->embedded, NULL) == CKPT_SUMS_AGREE;
    return is_crc32 == tells ? CKPT_S3_CRC32 : CKPT_S3_CRC32C;
}

ckpt_header ckpt_s3_proof_header(const ckpt_s3 *s3, ckpt_arena *arena,
                                 const ckpt_put_request *put_request)
{
    ckpt_proof_subject subject = {s3->address.bucket, put_request->key, put_request->body.size};
    return (ckpt_header){CKPT_S3_PROOF_HEADER,
                         ckpt_proof_format(arena, put_request->proof, &subject)};
}

bool ckpt_s3_has_arrived(ckpt_s3 *s3, ckpt_arena *arena, const ckpt_put_request *put_request,
                         const ckpt_s3_call *call, ckpt_failure *failure)
{
    if (ckpt_text_is(call->code, "NoSuchKey")) /* what it was to replace is gone */
        failure->error = ESTALE;
    if (failure->error != ESTALE && !ckpt_text_is(call->code, "NoSuchUpload"))
        return false;
    ckpt_object object;
    ckpt_failure attempt = {0};
    if (!ckpt_s3_stat(&s3->service, arena, put_request->key, &object, &attempt)) {
        if (attempt.error != ENOENT && attempt.error != EACCES)
            *failure = attempt;
        return false;
    }
    bool has_arrived = object.size == put_request->body.size &&
                       ckpt_sums_identify(&object.sums, &put_request->sums, put_request->embedded,
                                          NULL) == CKPT_SUMS_AGREE;
    bool is_the_old = put_request->replaces && ckpt_text_is(object.version, put_request->replaces);
    if (has_arrived)
        *failure = (ckpt_failure){0};
    else if (!is_the_old && failure->error != ESTALE)
        ckpt_failure_set(failure, ESTALE, "the object has been written meanwhile");
    return has_arrived;
}

static bool put_whole(ckpt_s3 *s3, ckpt_arena *arena, const ckpt_put_request *put_request,
                      ckpt_failure *failure)
{
    const ckpt_s3_algorithm algorithms[] = {ckpt_s3_preferred(put_request), CKPT_S3_CRC64NVME};
    ckpt_s3_call call;
    for (size_t i = 0; i < CKPT_COUNT(algorithms); i++) {
        ckpt_header checksum = {ckpt_s3_algorithms[algorithms[i]].header,
                                ckpt_s3_crc_text(arena, algorithms[i], &put_request->sums)};
        ckpt_header proof = ckpt_s3_proof_header(s3, arena, put_request);
        call = (ckpt_s3_call){"PUT", put_request->key, .headers = {CKPT_S3_BINARY, checksum, proof},
                              .body = put_request->body, .has_checksum = true};
        *failure = (ckpt_failure){0};
        if (ckpt_s3_send_commit(s3, arena, put_request, &call, failure))
            return true;
        if (call.reply.status != 501)
            break;
    }
    return ckpt_s3_has_arrived(s3, arena, put_request, &call, failure);
}

bool ckpt_s3_put(ckpt_service *service, ckpt_arena *arena, const ckpt_put_request *put_request,
                 ckpt_failure *failure)
{
    ckpt_s3 *s3 = (ckpt_s3 *)service;
    if (!put_request->key[0]) /* the request would make a bucket */
        return ckpt_failure_set(failure, EINVAL, "an object needs a name");
    if (put_request->staged.data ||
        (put_request->part_size && put_request->body.size > put_request->part_size))
        return ckpt_s3_put_in_parts(s3, arena, put_request, failure);
    /* That upload was staged, or the file has shrunk since it began. */
    if (put_request->resume_token && ckpt_s3_abort(service, arena, put_request->key,
                                                   put_request->resume_token, &(ckpt_failure){0}))
        put_request->keep_resume_token(put_request->context, NULL);
    return put_whole(s3, arena, put_request, failure);
}

static bool delete_version(ckpt_s3 *s3, ckpt_arena *arena, const char *key, const char *version,
                           ckpt_failure *failure)
{
    /* Many stores ignore or refuse a condition on DELETE, so it is tested just before as well. */
    ckpt_s3_call call = {"HEAD", key, .headers = {{"if-match", version}}};
    if (version && !(ckpt_s3_send(s3, arena, &call, failure) &&
                     ckpt_s3_is_version(arena, &call.reply, version, failure)))
        return false;
    call = (ckpt_s3_call){"DELETE", key, .headers = {{"if-match", version}}};
    if (ckpt_s3_send(s3, arena, &call, failure))
        return true;
    bool lacks_conditions = version && call.reply.status == 501;
    call = (ckpt_s3_call){"DELETE", key};
    return lacks_conditions && ckpt_s3_send(s3, arena, &call, failure);
}

bool ckpt_s3_remove(ckpt_service *service, ckpt_arena *arena, const char *key, const char *version,
                    ckpt_failure *failure)
{
    if (!key[0]) /* the request would remove the bucket */
        return ckpt_failure_set(failure, EINVAL, "an object needs a name");
    ckpt_failure attempt = {0};
    if (delete_version((ckpt_s3 *)service, arena, key, version, &attempt) ||
        attempt.error == ENOENT)
        return true;
    *failure = attempt;
    return false;
}
