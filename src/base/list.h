/* Growing arrays in an arena. They start zeroed, and always grow in the same arena. */
#ifndef CKPT_BASE_LIST_H
#define CKPT_BASE_LIST_H

#include "base/arena.h"

#define CKPT_LIST(type)                                                                            \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

/* Appends a value; false on failure. Earlier items may move. `list` is evaluated repeatedly. */
#define CKPT_PUSH(arena, list, ...)                                                                \
    ((((list)->items && (list)->count < (list)->capacity) ||                                       \
      ckpt_list_grow(arena, &(list)->items, &(list)->capacity,                                     \
                     sizeof(__typeof__(*(list)->items))))                                          \
         ? ((list)->items[(list)->count] = (__VA_ARGS__), (list)->count++, true)                   \
         : false)

/* Declares `item`, a pointer to each item in turn. */
#define CKPT_EACH(item, list)                                                                      \
    for (__typeof__(*(list)->items) *(item) = (list)->items;                                       \
         (item) && (item) < (list)->items + (list)->count; (item)++)

#define CKPT_SORT(list, compare)                                                                   \
    ((list)->count > 1                                                                             \
         ? qsort((list)->items, (list)->count, sizeof(__typeof__(*(list)->items)), compare)        \
         : (void)0)

/* For CKPT_PUSH. `items` is the address of the list's pointer. */
bool ckpt_list_grow(ckpt_arena *arena, void *items, size_t *capacity, size_t item_size);

typedef CKPT_LIST(const char *) ckpt_strings;

/* In strcmp order. */
void ckpt_strings_sort(ckpt_strings *strings);

/* Bytes under construction. Set `count` to drop the end. */
typedef CKPT_LIST(uint8_t) ckpt_buffer;

bool ckpt_buffer_append(ckpt_arena *arena, ckpt_buffer *buffer, ckpt_bytes bytes);

static inline ckpt_bytes ckpt_buffer_bytes(const ckpt_buffer *buffer)
{
    return (ckpt_bytes){buffer->items, buffer->count};
}

#endif
