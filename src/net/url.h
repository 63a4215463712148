/* URLs: taking them apart, escaping, and showing them without their secrets. */
#ifndef CKPT_NET_URL_H
#define CKPT_NET_URL_H

#include "base/arena.h"

/* The one kind of target that is a URL without "://". */
#define CKPT_RCLONE_START "rclone:"

/* Borrowed from the URL, as written. A fragment is left out. */
typedef struct {
    ckpt_bytes scheme, userinfo;
    ckpt_bytes host; /* with its port, as in a Host header */
    ckpt_bytes path; /* empty, or from its leading '/' on */
    ckpt_bytes query;
} ckpt_url;

/* False unless it begins with SCHEME://. */
CKPT_MUST_USE bool ckpt_url_split(const char *url, ckpt_url *parts);

/* Whether it is http:// or https://, and libcurl can parse it. */
bool ckpt_url_is_http(const char *url);

/* Scheme, host and port agree, as libcurl reads them. False if either cannot be parsed. */
bool ckpt_url_same_origin(const char *url, const char *other);

/* As with other text in an arena, the rest give "" on failure. */

/* All but A-Za-z0-9-._~ becomes %XX, in upper case. The second keeps '/' too. */
const char *ckpt_url_escape(ckpt_arena *arena, const char *text);
const char *ckpt_url_escape_path(ckpt_arena *arena, const char *path);

/* Undoes %XX, except for %00. A '+' stays. */
const char *ckpt_url_unescape(ckpt_arena *arena, ckpt_bytes text);

/* Where a Location or a link leads from `base`. */
const char *ckpt_url_resolve(ckpt_arena *arena, const char *base, const char *reference);

/* Without user, password, query and fragment. */
const char *ckpt_url_shown(ckpt_arena *arena, const char *url);

#endif
