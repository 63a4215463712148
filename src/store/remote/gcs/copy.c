/*
 * Copying an object within its bucket. A large one takes several requests, each with the token
 * of the one before: https://cloud.google.com/storage/docs/json_api/v1/objects/rewrite
 */
#include <errno.h>

#include "base/text.h"
#include "net/url.h"
#include "store/remote/gcs/bucket.h"

enum { MOST_STALLS = 8 };

static bool parse_rewrite(ckpt_gcs_call *call, ckpt_bytes body)
{
    return ckpt_gcs_parse_rewrite(call->arena, body, call->result);
}

bool ckpt_gcs_copy(ckpt_service *service, ckpt_arena *arena, const ckpt_copy_request *request,
                   ckpt_failure *failure)
{
    ckpt_gcs *gcs = (ckpt_gcs *)service;
    const char *version = request->object.version;
    const char *url = ckpt_arena_printf(arena, "%s/rewriteTo/b/%s/o/%s?prettyPrint=false%s%s",
                                        ckpt_gcs_object_url(gcs, arena, request->from, ""),
                                        gcs->name, ckpt_url_escape(arena, request->to),
                                        version ? "&ifSourceGenerationMatch=" : "",
                                        version ? ckpt_url_escape(arena, version) : "");
    ckpt_gcs_rewrite state = {0};
    uint64_t copied = 0;
    for (unsigned stalls = 0; stalls < MOST_STALLS;) {
        ckpt_gcs_call call;
        ckpt_gcs_call_init(&call, gcs, arena, "POST",
                           state.token ? ckpt_arena_printf(arena, "%s&rewriteToken=%s", url,
                                                           ckpt_url_escape(arena, state.token))
                                       : url);
        call.request.is_slow = true;
        call.parse = parse_rewrite;
        call.result = &state;
        if (!ckpt_gcs_send(&call, failure) || !ckpt_gcs_succeeded(&call, failure))
            return false;
        if (!state.token)
            return true;
        bool has_advanced = state.copied > copied && state.copied <= request->object.size;
        copied = has_advanced ? state.copied : copied;
        stalls = has_advanced ? 0 : stalls + 1;
    }
    return ckpt_failure_set(failure, EPROTO, "the server's copy makes no progress");
}
