/* Storing an object with one request, and removing one. */
#include <errno.h>

#include "base/text.h"
#include "store/compare_sums.h"
#include "store/remote/s3/operations.h"

bool ckpt_s3_has_arrived(ckpt_s3 *s3, ckpt_arena *arena, const ckpt_parcel *parcel,
                         const ckpt_s3_call *call, ckpt_mishap *mishap)
{
    if (ckpt_text_is(call->code, "NoSuchKey")) /* what it was to replace is gone */
        mishap->error = ESTALE;
    if (mishap->error != ESTALE && !ckpt_text_is(call->code, "NoSuchUpload"))
        return false;
    ckpt_object object;
    ckpt_mishap failure = {0};
    if (!ckpt_s3_stat(&s3->service, arena, parcel->key, &object, &failure)) {
        if (failure.error != ENOENT && failure.error != EACCES)
            *mishap = failure;
        return false;
    }
    bool has_arrived =
        object.size == ckpt_body_size(&parcel->body) &&
        ckpt_sums_identify(&object.sums, &parcel->sums, parcel->embedded, NULL) == CKPT_SUMS_AGREE;
    bool is_the_old = parcel->replaces && ckpt_text_is(object.version, parcel->replaces);
    if (has_arrived)
        *mishap = (ckpt_mishap){0};
    else if (!is_the_old && mishap->error != ESTALE)
        ckpt_mishap_set(mishap, ESTALE, "the object has been written meanwhile");
    return has_arrived;
}

static bool put_whole(ckpt_s3 *s3, ckpt_arena *arena, const ckpt_parcel *parcel,
                      ckpt_mishap *mishap)
{
    const ckpt_s3_algorithm algorithms[] = {ckpt_s3_preferred(parcel), CKPT_S3_CRC64NVME};
    ckpt_s3_call call;
    for (size_t i = 0; i < CKPT_COUNT(algorithms); i++) {
        ckpt_header checksum = {ckpt_s3_algorithms[algorithms[i]].header,
                                ckpt_s3_crc_text(arena, algorithms[i], &parcel->sums)};
        call = (ckpt_s3_call){"PUT", parcel->key, .headers = {CKPT_S3_BINARY, checksum},
                              .body = parcel->body, .has_checksum = true};
        *mishap = (ckpt_mishap){0};
        if (ckpt_s3_send_commit(s3, arena, parcel, &call, mishap))
            return true;
        if (call.reply.status != 501)
            break;
    }
    return ckpt_s3_has_arrived(s3, arena, parcel, &call, mishap);
}

bool ckpt_s3_put(ckpt_service *service, ckpt_arena *arena, const ckpt_parcel *parcel,
                 ckpt_mishap *mishap)
{
    ckpt_s3 *s3 = (ckpt_s3 *)service;
    if (!parcel->key[0]) /* the request would make a bucket */
        return ckpt_mishap_set(mishap, EINVAL, "an object needs a name");
    if (parcel->staged.data ||
        (parcel->part_size && ckpt_body_size(&parcel->body) > parcel->part_size))
        return ckpt_s3_put_in_parts(s3, arena, parcel, mishap);
    /* That upload was staged, or the file has shrunk since it began. */
    if (parcel->ticket &&
        ckpt_s3_abort(service, arena, parcel->key, parcel->ticket, &(ckpt_mishap){0}))
        parcel->keep_ticket(parcel->context, NULL);
    return put_whole(s3, arena, parcel, mishap);
}

static bool delete_version(ckpt_s3 *s3, ckpt_arena *arena, const char *key, const char *version,
                           ckpt_mishap *mishap)
{
    /* Many stores ignore or refuse a condition on DELETE, so it is tested just before as well. */
    ckpt_s3_call call = {"HEAD", key, .headers = {{"if-match", version}}};
    if (version && !(ckpt_s3_send(s3, arena, &call, mishap) &&
                     ckpt_s3_is_version(arena, &call.reply, version, mishap)))
        return false;
    call = (ckpt_s3_call){"DELETE", key, .headers = {{"if-match", version}}};
    if (ckpt_s3_send(s3, arena, &call, mishap))
        return true;
    bool lacks_conditions = version && call.reply.status == 501;
    call = (ckpt_s3_call){"DELETE", key};
    return lacks_conditions && ckpt_s3_send(s3, arena, &call, mishap);
}

bool ckpt_s3_remove(ckpt_service *service, ckpt_arena *arena, const char *key, const char *version,
                    ckpt_mishap *mishap)
{
    if (!key[0]) /* the request would remove the bucket */
        return ckpt_mishap_set(mishap, EINVAL, "an object needs a name");
    ckpt_mishap failure = {0};
    if (delete_version((ckpt_s3 *)service, arena, key, version, &failure) ||
        failure.error == ENOENT)
        return true;
    *mishap = failure;
    return false;
}
