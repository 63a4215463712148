#include "wire/cursor.h"

/* A jump reads little, since payload may follow; reading straight on doubles the amount. */
enum { LEAST_READ = 4 * 1024, LITTLE_READ = 512, MOST_READ_AHEAD = 256 * 1024 };

static size_t read_ahead(const ckpt_window *window, uint64_t offset)
{
    bool straight_on = offset >= window->start && offset - window->start <= window->filled;
    if (window->reads_little && !straight_on)
        return LITTLE_READ;
    return straight_on ? ckpt_max(LEAST_READ, ckpt_min(2 * window->filled, MOST_READ_AHEAD))
                       : LEAST_READ;
}

static bool make_room(ckpt_window *window, size_t size)
{
    if (size <= window->capacity)
        return true;
    if (size > MOST_READ_AHEAD && !ckpt_arena_admits(window->arena, size))
        return false;
    uint8_t *grown = ckpt_arena_grow(window->arena, window->buffer, window->capacity, size);
    if (grown) {
        window->buffer = grown;
        window->capacity = size;
    }
    return grown != NULL;
}

static bool fill(ckpt_window *window, uint64_t offset, size_t size)
{
    size_t wanted =
        ckpt_min(ckpt_max(size, read_ahead(window, offset)), window->source.size - offset);
    if (!make_room(window, wanted))
        return false;
    uint64_t inside = offset - window->start;
    size_t kept = inside < window->filled ? window->filled - inside : 0;
    if (kept)
        memmove(window->buffer, window->buffer + inside, kept);
    window->start = offset;
    window->filled = kept;
    if (ckpt_source_read(&window->source, offset + kept, window->buffer + kept, wanted - kept))
        return false;
    window->filled = wanted;
    return true;
}

const uint8_t *ckpt_cursor_refill(const ckpt_cursor *cursor, size_t size)
{
    if (size == 0)
        return (const uint8_t *)"";
    if (fill(cursor->window, cursor->offset, size))
        return cursor->window->buffer;
    ckpt_cursor_fail(cursor, CKPT_FAULT_INTERRUPTED, NULL);
    return NULL;
}

ckpt_bytes ckpt_cursor_available(const ckpt_cursor *cursor)
{
    uint64_t size = ckpt_cursor_left(cursor);
    const uint8_t *at = size ? ckpt_cursor_peek(cursor, 1) : NULL;
    if (!at)
        return CKPT_LITERAL("");
    if (cursor->window)
        size = ckpt_min(size, cursor->window->start + cursor->window->filled - cursor->offset);
    return (ckpt_bytes){at, size};
}

bool ckpt_cursor_seek(ckpt_cursor *cursor, uint64_t offset)
{
    if (offset < cursor->origin)
        return ckpt_cursor_malformed(cursor, "an offset points before its record");
    if (offset > cursor->end)
        return ckpt_cursor_overrun(cursor);
    cursor->offset = offset;
    return true;
}

bool ckpt_cursor_expect(ckpt_cursor *cursor, ckpt_bytes wanted, const char *reason)
{
    ckpt_bytes found = {.size = ckpt_min(wanted.size, ckpt_cursor_left(cursor))};
    found.data = ckpt_cursor_peek(cursor, found.size);
    if (!found.data)
        return false;
    if (!ckpt_bytes_starts(wanted, found))
        return ckpt_cursor_malformed(cursor, reason);
    return ckpt_cursor_skip(cursor, wanted.size);
}

bool ckpt_cursor_line(ckpt_cursor *cursor, ckpt_bytes *line)
{
    uint64_t left = ckpt_cursor_left(cursor);
    for (ckpt_bytes seen = ckpt_cursor_available(cursor); seen.size && seen.data;) {
        const uint8_t *end = memchr(seen.data, '\n', seen.size);
        if (end || seen.size == left) {
            *line = (ckpt_bytes){seen.data, end ? (size_t)(end - seen.data) : seen.size};
            cursor->offset += line->size + (end != NULL);
            return true;
        }
        seen.size = ckpt_min(left, 2 * seen.size);
        seen.data = ckpt_cursor_peek(cursor, seen.size);
    }
    return false;
}

bool ckpt_cursor_varint(ckpt_cursor *cursor, uint64_t *value)
{
    enum { LONGEST = 10 };
    size_t size = ckpt_min(LONGEST, ckpt_cursor_left(cursor));
    const uint8_t *at = ckpt_cursor_peek(cursor, size);
    if (!at)
        return false;
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++) {
        number |= (uint64_t)(at[i] & 0x7f) << 7 * i;
        if (at[i] < 0x80) {
            *value = number;
            cursor->offset += i + 1;
            return true;
        }
    }
    return size < LONGEST ? ckpt_cursor_overrun(cursor)
                          : ckpt_cursor_malformed(cursor, "a varint is longer than ten bytes");
}

bool ckpt_cursor_uint_le(ckpt_cursor *cursor, size_t width, uint64_t *value)
{
    ckpt_bytes bytes;
    if (!ckpt_cursor_take(cursor, width, &bytes))
        return false;
    *value = 0;
    for (size_t i = 0; i < width; i++)
        *value |= (uint64_t)bytes.data[i] << 8 * i;
    return true;
}

bool ckpt_cursor_uint_be(ckpt_cursor *cursor, size_t width, uint64_t *value)
{
    if (!ckpt_cursor_uint_le(cursor, width, value))
        return false;
    *value = width ? __builtin_bswap64(*value) >> (64 - 8 * width) : 0;
    return true;
}
