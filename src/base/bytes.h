/* A borrowed run of bytes, and integers assembled from bytes. */
#ifndef CKPT_BASE_BYTES_H
#define CKPT_BASE_BYTES_H

#include "base/common.h"

typedef struct {
    const uint8_t *data; /* may be NULL when `size` is 0 */
    size_t size;
} ckpt_bytes;

/* A string literal, which may hold NULs. */
#define CKPT_LITERAL(text) ((ckpt_bytes){(const uint8_t *)(text), sizeof(text) - 1})

static inline ckpt_bytes ckpt_bytes_of(const char *text)
{
    return (ckpt_bytes){(const uint8_t *)text, strlen(text)};
}

/* The first `size` bytes, or all if there are fewer. */
static inline ckpt_bytes ckpt_bytes_first(ckpt_bytes bytes, size_t size)
{
    return (ckpt_bytes){bytes.data, ckpt_min(size, bytes.size)};
}

/* What follows the first `size` bytes; empty if nothing does. */
static inline ckpt_bytes ckpt_bytes_after(ckpt_bytes bytes, size_t size)
{
    return size < bytes.size ? (ckpt_bytes){bytes.data + size, bytes.size - size}
                             : (ckpt_bytes){bytes.data, 0};
}

static inline bool ckpt_bytes_equal(ckpt_bytes a, ckpt_bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool ckpt_bytes_is(ckpt_bytes bytes, const char *text)
{
    return ckpt_bytes_equal(bytes, ckpt_bytes_of(text));
}

static inline bool ckpt_bytes_starts(ckpt_bytes bytes, ckpt_bytes prefix)
{
    return ckpt_bytes_equal(ckpt_bytes_first(bytes, prefix.size), prefix);
}

static inline bool ckpt_bytes_ends(ckpt_bytes bytes, ckpt_bytes suffix)
{
    return bytes.size >= suffix.size &&
           ckpt_bytes_equal(ckpt_bytes_after(bytes, bytes.size - suffix.size), suffix);
}

/* As memcmp, with a prefix before what it begins. */
int ckpt_bytes_compare(ckpt_bytes a, ckpt_bytes b);

/* The position of the first `needle`, or `bytes.size` if there is none. */
size_t ckpt_bytes_find(ckpt_bytes bytes, ckpt_bytes needle);

static inline bool ckpt_bytes_contain(ckpt_bytes bytes, const char *text)
{
    return ckpt_bytes_find(bytes, ckpt_bytes_of(text)) < bytes.size;
}

/* True for no bytes as well. */
bool ckpt_bytes_all_zero(ckpt_bytes bytes);

/* Without ASCII white space at either end. */
ckpt_bytes ckpt_bytes_trim(ckpt_bytes bytes);

/* Returns what precedes the first `separator` (or all), and leaves what follows it in `rest`. */
ckpt_bytes ckpt_bytes_split(ckpt_bytes *rest, uint8_t separator);

/* Appends to the `size` bytes in `tail`, and drops the oldest so that at most `capacity` stay. */
void ckpt_bytes_keep_last(uint8_t *tail, size_t capacity, size_t *size, ckpt_bytes piece);

/* Decimal digits only, at least one, without overflow. */
CKPT_MUST_USE bool ckpt_bytes_decimal(ckpt_bytes digits, uint64_t *value);

static inline uint16_t ckpt_load_u16le(const uint8_t *p)
{
    return (uint16_t)(p[0] | p[1] << 8);
}

static inline uint32_t ckpt_load_u32le(const uint8_t *p)
{
    return (uint32_t)p[0] | (uint32_t)p[1] << 8 | (uint32_t)p[2] << 16 | (uint32_t)p[3] << 24;
}

static inline uint64_t ckpt_load_u64le(const uint8_t *p)
{
    return ckpt_load_u32le(p) | (uint64_t)ckpt_load_u32le(p + 4) << 32;
}

static inline uint16_t ckpt_load_u16be(const uint8_t *p)
{
    return __builtin_bswap16(ckpt_load_u16le(p));
}

static inline uint32_t ckpt_load_u32be(const uint8_t *p)
{
    return __builtin_bswap32(ckpt_load_u32le(p));
}

static inline uint64_t ckpt_load_u64be(const uint8_t *p)
{
    return __builtin_bswap64(ckpt_load_u64le(p));
}

/* Writes the low `width` bytes of `value`. */
static inline void ckpt_store_le(uint8_t *p, uint64_t value, size_t width)
{
    for (size_t i = 0; i < width; i++)
        p[i] = (uint8_t)(value >> 8 * i);
}

#endif
