/*
 * The bounds-checked route to untrusted bytes.
 *
 * A cursor is a small value: copy it to look ahead. It reads either memory or a window that is
 * refilled from a file, so that skipping costs no I/O. A failed read returns false, leaves the
 * cursor where it was and records why in the fault, which sub-cursors share.
 *
 * Bytes taken from a memory cursor last as long as that memory. Bytes taken through a window last
 * only until the next read by any cursor on that window.
 */
#ifndef CKPT_WIRE_CURSOR_H
#define CKPT_WIRE_CURSOR_H

#include "base/arena.h"
#include "base/fault.h"
#include "base/source.h"

typedef struct {
    ckpt_source source; /* which records its own failures */
    ckpt_arena *arena;  /* where the buffer grows */
    bool reads_little;  /* after a jump, because every byte costs */
    uint8_t *buffer;
    size_t capacity, filled;
    uint64_t start; /* of the buffer, in the source */
} ckpt_window;

typedef struct {
    uint64_t offset, end; /* absolute, as findings give them */
    ckpt_fault *fault;
    ckpt_window *window; /* NULL when reading `memory` */
    const uint8_t *memory;
    uint64_t origin; /* the offset of `memory` */
    bool nested;     /* running past `end` is then malformed input, not a cut */
} ckpt_cursor;

/* Over memory whose first byte stands at `origin` in its file. */
static inline ckpt_cursor ckpt_cursor_over(ckpt_bytes bytes, uint64_t origin, ckpt_fault *fault)
{
    return (ckpt_cursor){.offset = origin,
                         .end = origin + bytes.size,
                         .fault = fault,
                         .memory = bytes.data ? bytes.data : (const uint8_t *)"",
                         .origin = origin};
}

static inline uint64_t ckpt_cursor_left(const ckpt_cursor *cursor)
{
    return cursor->end - cursor->offset;
}

static inline bool ckpt_cursor_failed(const ckpt_cursor *cursor)
{
    return cursor->fault->kind != CKPT_FAULT_NONE;
}

/* These record a fault at the cursor and return false. `reason` is borrowed. */
static inline bool ckpt_cursor_fail(const ckpt_cursor *cursor, ckpt_fault_kind kind,
                                    const char *reason)
{
    return ckpt_fault_set(cursor->fault, kind, cursor->offset, reason);
}

static inline bool ckpt_cursor_malformed(const ckpt_cursor *cursor, const char *reason)
{
    return ckpt_cursor_fail(cursor, CKPT_FAULT_MALFORMED, reason);
}

static inline bool ckpt_cursor_overrun(const ckpt_cursor *cursor)
{
    return cursor->nested ? ckpt_cursor_malformed(cursor, "a field runs past the end of its record")
                          : ckpt_cursor_fail(cursor, CKPT_FAULT_CUT, NULL);
}

/* The slow half of ckpt_cursor_peek. */
const uint8_t *ckpt_cursor_refill(const ckpt_cursor *cursor, size_t size);

/* The next `size` bytes, without advancing; NULL on failure. */
static inline const uint8_t *ckpt_cursor_peek(const ckpt_cursor *cursor, uint64_t size)
{
    if (size > ckpt_cursor_left(cursor)) {
        ckpt_cursor_overrun(cursor);
        return NULL;
    }
    const ckpt_window *window = cursor->window;
    if (!window)
        return cursor->memory + (cursor->offset - cursor->origin);
    uint64_t inside = cursor->offset - window->start;
    if (inside < window->filled && size <= window->filled - inside)
        return window->buffer + inside;
    return ckpt_cursor_refill(cursor, size);
}

/* As many of the next bytes as are at hand, without advancing; none at the end or on failure. */
ckpt_bytes ckpt_cursor_available(const ckpt_cursor *cursor);

CKPT_MUST_USE static inline bool ckpt_cursor_skip(ckpt_cursor *cursor, uint64_t size)
{
    if (size > ckpt_cursor_left(cursor))
        return ckpt_cursor_overrun(cursor);
    cursor->offset += size;
    return true;
}

/* To an absolute offset, forwards or backwards. */
CKPT_MUST_USE bool ckpt_cursor_seek(ckpt_cursor *cursor, uint64_t offset);

CKPT_MUST_USE static inline bool ckpt_cursor_take(ckpt_cursor *cursor, uint64_t size,
                                                  ckpt_bytes *bytes)
{
    const uint8_t *at = ckpt_cursor_peek(cursor, size);
    if (!at)
        return false;
    *bytes = (ckpt_bytes){at, size};
    cursor->offset += size;
    return true;
}

/* Makes the next `size` bytes a cursor of their own, and skips them. */
CKPT_MUST_USE static inline bool ckpt_cursor_sub(ckpt_cursor *cursor, uint64_t size,
                                                 ckpt_cursor *inner)
{
    if (size > ckpt_cursor_left(cursor))
        return ckpt_cursor_overrun(cursor);
    *inner = *cursor;
    inner->end = cursor->offset + size;
    inner->nested = true;
    cursor->offset += size;
    return true;
}

/* Whether what is left could hold `count` items of at least `item_size`: ask before allocating. */
CKPT_MUST_USE static inline bool ckpt_cursor_holds(const ckpt_cursor *cursor, uint64_t count,
                                                   size_t item_size)
{
    return count <= ckpt_cursor_left(cursor) / item_size || ckpt_cursor_overrun(cursor);
}

/* Consumes `wanted`, or fails as malformed for `reason`; a proper prefix of it is a cut. */
CKPT_MUST_USE bool ckpt_cursor_expect(ckpt_cursor *cursor, ckpt_bytes wanted, const char *reason);

/* The bytes up to the next LF, which is consumed too, or up to the end. False if none are left. */
CKPT_MUST_USE bool ckpt_cursor_line(ckpt_cursor *cursor, ckpt_bytes *line);

/* Unsigned LEB128 of at most ten bytes. */
CKPT_MUST_USE bool ckpt_cursor_varint(ckpt_cursor *cursor, uint64_t *value);

/* An unsigned integer of `width` bytes, at most 8. */
CKPT_MUST_USE bool ckpt_cursor_uint_le(ckpt_cursor *cursor, size_t width, uint64_t *value);
CKPT_MUST_USE bool ckpt_cursor_uint_be(ckpt_cursor *cursor, size_t width, uint64_t *value);

/* Defines ckpt_cursor_u8, _u16le, _u32le, _u64le, _u16be, _u32be and _u64be. */
#define CKPT_CURSOR_READER(name, bits, load)                                                       \
    CKPT_MUST_USE static inline bool ckpt_cursor_##name(ckpt_cursor *cursor,                       \
                                                        uint##bits##_t *value)                     \
    {                                                                                              \
        const uint8_t *at = ckpt_cursor_peek(cursor, sizeof *value);                               \
        if (!at)                                                                                   \
            return false;                                                                          \
        *value = (load);                                                                           \
        cursor->offset += sizeof *value;                                                           \
        return true;                                                                               \
    }

CKPT_CURSOR_READER(u8, 8, *at)
CKPT_CURSOR_READER(u16le, 16, ckpt_load_u16le(at))
CKPT_CURSOR_READER(u32le, 32, ckpt_load_u32le(at))
CKPT_CURSOR_READER(u64le, 64, ckpt_load_u64le(at))
CKPT_CURSOR_READER(u16be, 16, ckpt_load_u16be(at))
CKPT_CURSOR_READER(u32be, 32, ckpt_load_u32be(at))
CKPT_CURSOR_READER(u64be, 64, ckpt_load_u64be(at))

#endif
