#include "base/list.h"

bool ckpt_list_grow(ckpt_arena *arena, void *items, size_t *capacity, size_t item_size)
{
    void *block;
    memcpy(&block, items, sizeof block);
    if (!ckpt_arena_admits(arena, (uint64_t)(*capacity + 1) * item_size))
        return false;
    size_t wanted =
        ckpt_min(*capacity + *capacity / 2 + 4, ckpt_arena_largest_piece(arena) / item_size);
    block = ckpt_arena_grow(arena, block, *capacity * item_size, (uint64_t)wanted * item_size);
    if (!block)
        return false;
    memcpy(items, &block, sizeof block);
    *capacity = wanted;
    return true;
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void ckpt_strings_sort(ckpt_strings *strings)
{
    CKPT_SORT(strings, compare_strings);
}

bool ckpt_buffer_append(ckpt_arena *arena, ckpt_buffer *buffer, ckpt_bytes bytes)
{
    if (bytes.size > buffer->capacity - buffer->count) {
        size_t wanted = ckpt_max(buffer->count + bytes.size, buffer->capacity * 3 / 2 + 64);
        uint8_t *grown = ckpt_arena_grow(arena, buffer->items, buffer->capacity, wanted);
        if (!grown)
            return false;
        buffer->items = grown;
        buffer->capacity = wanted;
    }
    if (bytes.size)
        memcpy(buffer->items + buffer->count, bytes.data, bytes.size);
    buffer->count += bytes.size;
    return true;
}
