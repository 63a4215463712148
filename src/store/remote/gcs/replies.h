/* What Google's replies mean. None of this needs a network. Results are in the arena. */
#ifndef CKPT_STORE_REMOTE_GCS_REPLIES_H
#define CKPT_STORE_REMOTE_GCS_REPLIES_H

#include "store/remote/service.h"

/* Each of these is false for a body that is something else, an error included. */

CKPT_MUST_USE bool ckpt_gcs_parse_object(ckpt_arena *arena, ckpt_bytes body, ckpt_object *object);

typedef struct {
    const char *name; /* below the prefix, without a slash unless the listing is deep */
    bool is_folder;
    ckpt_object object;
} ckpt_gcs_entry;

typedef struct {
    CKPT_LIST(ckpt_gcs_entry) entries;
    const char *next; /* the token of the next page; NULL on the last */
} ckpt_gcs_page;

CKPT_MUST_USE bool ckpt_gcs_parse_page(ckpt_arena *arena, ckpt_bytes body, const char *prefix,
                                       bool is_deep, ckpt_gcs_page *page);

typedef struct {
    const char *text;
    uint64_t seconds; /* that it lasts */
} ckpt_gcs_token;

CKPT_MUST_USE bool ckpt_gcs_parse_token(ckpt_arena *arena, ckpt_bytes body, ckpt_gcs_token *token);

typedef struct {
    const char *token; /* for the next request; NULL once the copy is done */
    uint64_t copied;
} ckpt_gcs_rewrite;

CKPT_MUST_USE bool ckpt_gcs_parse_rewrite(ckpt_arena *arena, ckpt_bytes body,
                                          ckpt_gcs_rewrite *rewrite);

/* How many bytes an upload has, by the Range header of a 308, which may be NULL. */
CKPT_MUST_USE bool ckpt_gcs_parse_progress(const char *range, uint64_t *committed);

/* What an error of the API or of a token server says; NULL if nothing that is short. */
const char *ckpt_gcs_parse_error(ckpt_arena *arena, ckpt_bytes body);

#endif
