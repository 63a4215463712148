/* How services spell bytes, numbers and times. ckpt_base64_decode is in base/text.h. */
#ifndef CKPT_NET_ENCODING_H
#define CKPT_NET_ENCODING_H

#include "wire/json.h"

/* The standard alphabet, padded; and the URL-safe one, unpadded. "" on failure. */
const char *ckpt_base64_encode(ckpt_arena *arena, ckpt_bytes bytes);
const char *ckpt_base64_encode_url(ckpt_arena *arena, ckpt_bytes bytes);

/* A CRC of `width` bytes as buckets have it: big-endian, in base64. `text` may be NULL. */
const char *ckpt_crc_to_base64(ckpt_arena *arena, uint64_t crc, size_t width);
CKPT_MUST_USE bool ckpt_crc_from_base64(const char *text, size_t width, uint64_t *crc);

/* A reply's body, or a file of credentials. NULL unless it is JSON. */
const ckpt_json *ckpt_json_from_bytes(ckpt_arena *arena, ckpt_bytes bytes);

/* The string under `key`. NULL if there is none, or if it holds a NUL. */
const char *ckpt_json_text(const ckpt_json *object, const char *key);

/* The count under `key`, spelled as a number or as a string of digits. */
CKPT_MUST_USE bool ckpt_json_count(const ckpt_json *object, const char *key, uint64_t *count);

/* In nanoseconds since 1970, from RFC 3339 and from an HTTP date. 0 for NULL or anything else. */
int64_t ckpt_time_from_iso(const char *text);
int64_t ckpt_time_from_http(const char *text);

/*
 * Whether a file that comes with this Content-Encoding, which may be NULL, is unpacked by some
 * downloaders and not by others. All keep one packed whose name says that it is.
 */
bool ckpt_is_packed_for_transport(const char *encoding, const char *name);

/* Whether the text, which may be NULL, is one word of printable ASCII, fit for a header. */
bool ckpt_is_word(const char *text);

/* A server's words, or NULL if they repeat a secret. The words and any secret may be NULL. */
const char *ckpt_unless_secret(const char *words, const char *const *secrets, size_t count);

#endif
