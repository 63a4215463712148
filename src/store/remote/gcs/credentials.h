/* Which Google credentials the environment has, and the form that trades them for a token. */
#ifndef CKPT_STORE_REMOTE_GCS_CREDENTIALS_H
#define CKPT_STORE_REMOTE_GCS_CREDENTIALS_H

#include "net/http.h"

typedef enum {
    CKPT_GCS_ANONYMOUS,
    CKPT_GCS_READY_TOKEN,
    CKPT_GCS_SERVICE_ACCOUNT,
    CKPT_GCS_USER,
    CKPT_GCS_INSTANCE,
} ckpt_gcs_identity;

typedef struct {
    ckpt_gcs_identity identity;
    const char *source;    /* the variable or file, for messages */
    const char *token_url; /* NULL for the first two identities */
    const char *secret;    /* the ready token, the private key, or the refresh token */
    const char *client;    /* an address, or an id */
    const char *client_secret, *key_id, *quota_project;
} ckpt_gcs_credentials;

/* Reads variables and files only. */
CKPT_MUST_USE bool ckpt_gcs_find_credentials(ckpt_arena *arena, bool may_ask_instance,
                                             ckpt_gcs_credentials *credentials,
                                             ckpt_failure *failure);

CKPT_MUST_USE bool ckpt_gcs_parse_credentials(ckpt_arena *arena, ckpt_bytes text,
                                              const char *source, ckpt_gcs_credentials *credentials,
                                              ckpt_failure *failure);

/* What to post to the token URL of a service account or a user. NULL with a failure. */
const char *ckpt_gcs_grant(ckpt_arena *arena, const ckpt_gcs_credentials *credentials, bool writes,
                           ckpt_failure *failure);

#endif
