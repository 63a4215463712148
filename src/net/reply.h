/* What a reply's headers mean. None of this needs a network. */
#ifndef CKPT_NET_REPLY_H
#define CKPT_NET_REPLY_H

#include "net/http.h"

/* Sets status and headers from the lines up to the first empty one, and returns what follows. */
ckpt_bytes ckpt_reply_parse_head(ckpt_arena *arena, ckpt_bytes text, ckpt_reply *reply);

/* False unless the header is there and holds only digits. */
CKPT_MUST_USE bool ckpt_reply_number(const ckpt_reply *reply, const char *name, uint64_t *number);

/* From Content-Range. A total of '*' is CKPT_UNKNOWN. */
CKPT_MUST_USE bool ckpt_reply_range(const ckpt_reply *reply, uint64_t *first, uint64_t *last,
                                    uint64_t *total);

/* Whether a 2xx reply holds that range of an object of `total` bytes; see ckpt_http_get_range. */
bool ckpt_reply_is_range(const ckpt_reply *reply, uint64_t offset, uint64_t size, uint64_t total,
                         ckpt_failure *failure);

/* The nanoseconds that RateLimit or Retry-After asks for; 0 if neither does. */
int64_t ckpt_reply_wait(const ckpt_reply *reply);

bool ckpt_reply_is_redirect(const ckpt_reply *reply);

/* Where a redirect leads. NULL if that is not HTTP, or is http:// after https://. */
const char *ckpt_reply_location(ckpt_arena *arena, const ckpt_reply *reply, ckpt_failure *failure);

#endif
