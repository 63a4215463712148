/* What the parts of the GCS service share. */
#ifndef CKPT_STORE_REMOTE_GCS_BUCKET_H
#define CKPT_STORE_REMOTE_GCS_BUCKET_H

#include "store/remote/gcs/credentials.h"
#include "store/remote/gcs/replies.h"

typedef struct {
    ckpt_service service;
    const char *endpoint; /* without a slash at its end */
    const char *name;
    ckpt_gcs_credentials credentials;
    bool writes;

    /* Under the service's lock. */
    char *token;         /* from malloc; NULL until one is needed, and after it was refused */
    int64_t renewal;     /* on the wall clock, which goes on while the machine sleeps */
    ckpt_failure denial; /* why there will be no token */
} ckpt_gcs;

/* token.c */

/* `*token` is a copy in the arena, or NULL where requests go without. */
CKPT_MUST_USE bool ckpt_gcs_token_for(ckpt_gcs *gcs, ckpt_arena *arena, const char **token,
                                      ckpt_failure *failure);

/* After the service has refused `token`: whether there may be a better one. */
bool ckpt_gcs_drop_token(ckpt_gcs *gcs, const char *token);

/* call.c */

/* One request to the API, with its credentials. */
typedef struct ckpt_gcs_call {
    ckpt_gcs *gcs;
    ckpt_arena *arena;
    ckpt_http_request request;
    ckpt_reply reply;

    /* If set, a 2xx reply for which this is false is retried, and in the end a failure. */
    bool (*parse)(struct ckpt_gcs_call *call, ckpt_bytes body);
    void *result;

    const char *token;
    bool has_renewed, is_parsed;
} ckpt_gcs_call;

/* The call must stay where it is from then on. */
void ckpt_gcs_call_init(ckpt_gcs_call *call, ckpt_gcs *gcs, ckpt_arena *arena, const char *method,
                        const char *url);

/* True for a reply of any status. */
CKPT_MUST_USE bool ckpt_gcs_send(ckpt_gcs_call *call, ckpt_failure *failure);

/* Whether the reply is a 2xx, and parsed if it should be; otherwise the failure says why not. */
bool ckpt_gcs_succeeded(ckpt_gcs_call *call, ckpt_failure *failure);

/* `query` is empty or begins with '?'. */
const char *ckpt_gcs_object_url(const ckpt_gcs *gcs, ckpt_arena *arena, const char *key,
                                const char *query);

/* upload.c: the service's `put`, `stage` and `abort`. */

bool ckpt_gcs_put(ckpt_service *service, ckpt_arena *arena, const ckpt_put_request *put_request,
                  ckpt_failure *failure);
bool ckpt_gcs_stage(ckpt_service *service, ckpt_arena *arena, const ckpt_put_request *put_request,
                    ckpt_bytes *staged, ckpt_failure *failure);
bool ckpt_gcs_abort(ckpt_service *service, ckpt_arena *arena, const char *key,
                    const char *resume_token, ckpt_failure *failure);

/* copy.c: its `copy`. */
bool ckpt_gcs_copy(ckpt_service *service, ckpt_arena *arena, const ckpt_copy_request *request,
                   ckpt_failure *failure);

#endif
