/*
 * Whatever rclone can reach: rclone:REMOTE:PATH. An `rclone rcd` of our own lists, stats and serves
 * ranges, over HTTP on loopback. It gives no checksums, and a file is pinned by its size and time.
 */
#ifndef CKPT_STORE_REMOTE_RCLONE_RCLONE_H
#define CKPT_STORE_REMOTE_RCLONE_RCLONE_H

#include "net/url.h"
#include "store/remote/service.h"
#include "wire/json.h"

/* Its `stat` gives EISDIR for a folder. */
extern const ckpt_service_kind ckpt_rclone_kind;

/* The rest need no rclone. */

/* address.c */

typedef struct {
    const char *remote; /* from after "rclone:" up to and with the colon before the path */
    const char *shown;  /* the same without the options that may be secret */
    const char *top;    /* what stands between that and the key: "", "/" or "." */
    const char *key;    /* within the URL */
} ckpt_rclone_address;

CKPT_MUST_USE bool ckpt_rclone_parse_url(ckpt_arena *arena, const char *url,
                                         ckpt_rclone_address *address);

const char *ckpt_rclone_shown(ckpt_arena *arena, const char *url);

/* `shown` with the secrets of `given`, if both are of one remote; otherwise `shown` itself. */
const char *ckpt_rclone_with_secrets(ckpt_arena *arena, const char *shown, const char *given);

/* replies.c */

/* The port that rclone's log says it listens on; 0 if it does not say so yet. */
unsigned ckpt_rclone_port_in(ckpt_bytes log);

typedef struct {
    const char *name;
    bool is_folder;
    ckpt_object object;
} ckpt_rclone_item;

/* An element of a listing, or what a stat found. */
CKPT_MUST_USE bool ckpt_rclone_parse_item(const ckpt_json *json, ckpt_rclone_item *item);

/* What a reply that is no success amounts to. EBUSY for an error that may pass. Returns false. */
bool ckpt_rclone_fail(ckpt_arena *arena, const ckpt_reply *reply, ckpt_failure *failure);

#endif
