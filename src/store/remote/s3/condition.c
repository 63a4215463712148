/*
 * Writing an object only in place of the version that was seen. Ceph wants the ETag without its
 * quotes, and ignores a condition when it completes an upload; other stores answer any with 501.
 */
#include <errno.h>

#include "base/text.h"
#include "store/remote/s3/operations.h"

typedef enum { QUOTED, BARE, OMITTED } spelling;

static ckpt_header condition_of(ckpt_arena *arena, const ckpt_put_request *put_request,
                                spelling form)
{
    const char *etag = put_request->replaces;
    if (form == OMITTED)
        return (ckpt_header){0};
    if (!etag)
        return (ckpt_header){"if-none-match", "*"};
    if (form == BARE && etag[0] == '"')
        etag = ckpt_arena_printf(arena, "%.*s", (int)strcspn(etag + 1, "\""), etag + 1);
    return (ckpt_header){"if-match", etag};
}

/* Tests the condition here. ESTALE if it does not hold. */
static bool holds(ckpt_s3 *s3, ckpt_arena *arena, const ckpt_put_request *put_request,
                  ckpt_failure *failure)
{
    ckpt_s3_call head = {"HEAD", put_request->key};
    ckpt_failure attempt = {0};
    bool exists = ckpt_s3_send(s3, arena, &head, &attempt);
    if (!exists && attempt.error != ENOENT) {
        *failure = attempt;
        return false;
    }
    if (exists && put_request->replaces)
        return ckpt_s3_is_version(arena, &head.reply, put_request->replaces, failure);
    return (!exists && !put_request->replaces) ||
           ckpt_failure_set(failure, ESTALE, "the object has been written or removed meanwhile");
}

static bool send_as(ckpt_s3 *s3, ckpt_arena *arena, const ckpt_put_request *put_request,
                    spelling form, ckpt_s3_call *call, ckpt_failure *failure)
{
    call->headers[CKPT_S3_CONDITION_HEADER] = condition_of(arena, put_request, form);
    *failure = (ckpt_failure){0};
    return call->has_checksum
               ? ckpt_s3_send_payload(s3, arena, put_request, 0, &put_request->sums, call, failure)
               : ckpt_s3_send(s3, arena, call, failure);
}

bool ckpt_s3_send_commit(ckpt_s3 *s3, ckpt_arena *arena, const ckpt_put_request *put_request,
                         ckpt_s3_call *call, ckpt_failure *failure)
{
    atomic_bool *is_lacking =
        put_request->replaces ? &s3->lacks_if_match : &s3->lacks_if_none_match;
    spelling form = *is_lacking ? OMITTED : s3->wants_bare_etags ? BARE : QUOTED;
    /* The stores that ignore conditions there are of an age that ignores checksums too. */
    bool may_be_ignored = !call->has_checksum && !s3->tests_checksums;
    if ((form == OMITTED || may_be_ignored) && !holds(s3, arena, put_request, failure))
        return false;
    if (send_as(s3, arena, put_request, form, call, failure)) {
        ckpt_s3_note_written(s3, put_request->key);
        return true;
    }
    bool is_unknown = call->reply.status == 501 && form != OMITTED;
    bool may_be_misread = call->reply.status == 412 && form == QUOTED && put_request->replaces;
    if (!(is_unknown || may_be_misread) || !holds(s3, arena, put_request, failure) ||
        !send_as(s3, arena, put_request, is_unknown ? OMITTED : BARE, call, failure))
        return false;
    *(is_unknown ? is_lacking : &s3->wants_bare_etags) = true;
    return true;
}
