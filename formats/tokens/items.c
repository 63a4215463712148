#include "tokens/items.h"

enum { WORD_SIZE = CKPT_ITEM_WORD_SIZE };

bool ckpt_gather(ckpt_arena *arena, ckpt_buffer *buffer, ckpt_bytes *input, uint64_t size)
{
    ckpt_bytes piece = ckpt_bytes_first(*input, size - ckpt_min(size, buffer->count));
    *input = ckpt_bytes_after(*input, piece.size);
    return (piece.size == 0 || ckpt_buffer_append(arena, buffer, piece)) && buffer->count >= size;
}

uint64_t ckpt_items_offset(const ckpt_items *items, uint64_t number)
{
    if (items->table.count < ckpt_item_table_size(items->layout->count))
        return CKPT_UNKNOWN;
    return items->base + ckpt_load_u32le(items->table.items + WORD_SIZE * (number + 1));
}

/* `number` counts from 0, as the loaders do, and may be CKPT_UNKNOWN. Returns false. */
static bool refuse(ckpt_stream *stream, const ckpt_items *items, ckpt_code code, uint64_t offset,
                   uint64_t number, const char *message)
{
    ckpt_place place = ckpt_at(stream->extent->file, items->is_unpacked ? CKPT_UNKNOWN : offset);
    if (number < items->layout->count)
        place.item = ckpt_arena_printf(stream->arena, "sample %" PRIu64, number);
    if (stream->arena->state == CKPT_ARENA_OK)
        ckpt_flag(stream->job, code, place, "%s", message);
    return false;
}

static bool check_count(ckpt_stream *stream, const ckpt_items *items)
{
    uint32_t count = ckpt_load_u32le(items->table.items);
    return count == items->layout->count ||
           refuse(stream, items, count ? CKPT_INCONSISTENT : CKPT_MALFORMED, 0, CKPT_UNKNOWN,
                  ckpt_arena_printf(stream->arena, "it counts %s, but index.json counts %s",
                                    ckpt_count_text(count, "sample").text,
                                    ckpt_count_text(items->layout->count, "").text));
}

static bool check_offsets(ckpt_stream *stream, const ckpt_items *items)
{
    uint64_t previous = items->table.count;
    for (uint64_t number = 0; number <= items->layout->count; number++) {
        uint64_t offset = ckpt_items_offset(items, number);
        bool is_fixed = number == 0 && !items->layout->has_preamble;
        if (offset < previous || (is_fixed && offset > previous))
            return refuse(stream, items, CKPT_MALFORMED, WORD_SIZE * (number + 1), number,
                          "the table of offsets is out of order here");
        previous = offset;
    }
    return true;
}

static bool take_table(ckpt_stream *stream, ckpt_items *items, ckpt_bytes *bytes)
{
    ckpt_buffer *table = &items->table;
    uint64_t size = ckpt_item_table_size(items->layout->count);
    if (table->count == size)
        return true;
    bool is_sound = true;
    if (table->count < WORD_SIZE && ckpt_gather(stream->arena, table, bytes, WORD_SIZE))
        is_sound = check_count(stream, items) && ckpt_arena_admits(stream->arena, size);
    if (is_sound && ckpt_gather(stream->arena, table, bytes, size))
        is_sound = check_offsets(stream, items);
    items->position = table->count;
    return is_sound && stream->arena->state == CKPT_ARENA_OK;
}

static bool has_whole_head(const ckpt_items *items)
{
    return items->head_size == WORD_SIZE * (items->is_zstd ? 1 : items->layout->size_count);
}

static void take_head_byte(ckpt_items *items, uint8_t byte)
{
    items->word = items->word >> 8 | (uint32_t)byte << 24;
    if (++items->head_size % WORD_SIZE == 0)
        items->sum += items->word;
    if (items->number == 0 && items->head_size == WORD_SIZE && items->layout->may_be_zstd)
        items->is_zstd = items->word == ckpt_load_u32le(CKPT_ZSTD_MAGIC.data);
}

static bool check_item(ckpt_stream *stream, const ckpt_items *items, uint64_t start, uint64_t size)
{
    bool fits = items->is_zstd ? items->word == ckpt_load_u32le(CKPT_ZSTD_MAGIC.data)
                               : items->head_size + items->sum + items->layout->fixed_size == size;
    if (fits && has_whole_head(items))
        return true;
    const char *message = items->is_zstd ? "it does not begin with a zstd frame"
                                         : "the sizes of its fields do not add up to its own";
    return refuse(stream, items, CKPT_MALFORMED, start, items->number,
                  items->head_size && !items->sum ? "it begins with zeros" : message);
}

/* Reads the head of each item and passes over the rest. */
static bool take_items(ckpt_stream *stream, ckpt_items *items, ckpt_bytes bytes)
{
    uint64_t origin = items->position;
    items->position += bytes.size;
    for (; items->number < items->layout->count; items->number++) {
        uint64_t start = ckpt_items_offset(items, items->number);
        uint64_t size = ckpt_items_offset(items, items->number + 1) - start;
        while (!has_whole_head(items) && items->head_size < size) {
            if (start + items->head_size >= items->position)
                return true;
            take_head_byte(items, bytes.data[start + items->head_size - origin]);
        }
        if (!check_item(stream, items, start, size))
            return false;
        items->head_size = items->sum = 0;
    }
    return true;
}

bool ckpt_items_feed(ckpt_stream *stream, ckpt_items *items, ckpt_bytes bytes)
{
    if (!take_table(stream, items, &bytes))
        return false;
    /* Equal offsets stand for rows that are kept in another form after them. */
    bool has_items = ckpt_items_offset(items, 0) != ckpt_items_offset(items, items->layout->count);
    return !has_items || !items->layout->has_sizes || take_items(stream, items, bytes);
}

void ckpt_items_finish(ckpt_stream *stream, const ckpt_items *items, uint64_t size)
{
    uint64_t end = ckpt_items_offset(items, items->layout->count);
    if (end == CKPT_UNKNOWN)
        refuse(stream, items, CKPT_TRUNCATED, size, CKPT_UNKNOWN,
               "it ends within its table of offsets");
    else if (end != size)
        refuse(stream, items, CKPT_MALFORMED, ckpt_min(end, size), CKPT_UNKNOWN,
               ckpt_arena_printf(stream->arena, "its samples end after %s, but it has %s",
                                 ckpt_count_text(end, "byte").text,
                                 ckpt_count_text(size, "").text));
}
