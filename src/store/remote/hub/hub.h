/*
 * A repository on the Hugging Face Hub, hf://[datasets/|spaces/|kernels/]ORG/REPO[@REVISION]/PATH,
 * or a bucket there, hf://buckets/ORG/NAME/PATH, which has neither commits nor hashes of content.
 */
#ifndef CKPT_STORE_REMOTE_HUB_HUB_H
#define CKPT_STORE_REMOTE_HUB_HUB_H

#include "store/remote/service.h"

extern const ckpt_service_kind ckpt_hub_kind;

/* The rest need no network. */

typedef struct {
    const char *kind; /* "models", "datasets", "spaces", "kernels" or "buckets" */
    bool is_bucket;
    const char *repository, *revision;
    const char *key; /* within the URL */
} ckpt_hub_address;

CKPT_MUST_USE bool ckpt_hub_parse_url(ckpt_arena *arena, const char *url,
                                      ckpt_hub_address *address);

/* A path below HF_HOME, wherever that is. */
const char *ckpt_hub_home(ckpt_arena *arena, const char *name);

/* NULL if there is none, or if it is not to be sent. */
const char *ckpt_hub_token(ckpt_arena *arena);

/* One page of a tree. `*goes_on` becomes false if `visit` asks to stop. */
CKPT_MUST_USE bool ckpt_hub_parse_tree(ckpt_arena *arena, ckpt_bytes page, const char *prefix,
                                       bool is_bucket, ckpt_object_visitor *visit, void *context,
                                       bool *goes_on, ckpt_failure *failure);

/* The URL of the next page, or NULL. */
const char *ckpt_hub_next_page(ckpt_arena *arena, const ckpt_reply *reply);

/* From the Hub's own answer to a HEAD of a file, which may be a redirect. */
CKPT_MUST_USE bool ckpt_hub_parse_file(ckpt_arena *arena, const ckpt_reply *reply, bool is_bucket,
                                       ckpt_object *object, ckpt_failure *failure);

#endif
