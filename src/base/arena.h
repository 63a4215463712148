/*
 * Memory that is freed in one go, within a budget.
 *
 * Failure is sticky: it shows in `state`, here and in every parent. Code that gets NULL only has
 * to stop; the arena's owner looks at the state once and discards whatever was concluded.
 * An arena belongs to one thread at a time.
 */
#ifndef CKPT_BASE_ARENA_H
#define CKPT_BASE_ARENA_H

#include <stdarg.h>

#include "base/bytes.h"

/* Stands before malloc, so that tests can make any allocation fail. NULL never refuses. */
typedef struct {
    bool (*refuses)(void *context);
    void *context;
} ckpt_heap;

typedef enum { CKPT_ARENA_OK, CKPT_ARENA_OVER_BUDGET, CKPT_ARENA_EXHAUSTED } ckpt_arena_state;

typedef struct ckpt_arena {
    const ckpt_heap *heap;
    struct ckpt_arena *parent;
    struct ckpt_arena_block *blocks;
    uint8_t *next; /* the unused end of the newest shared block */
    size_t left;
    uint64_t used, budget;
    ckpt_arena_state state;
} ckpt_arena;

void ckpt_arena_init(ckpt_arena *arena, const ckpt_heap *heap, uint64_t budget);

/* An arena that can be released before `parent`, whose budget and state it shares. */
void ckpt_arena_init_child(ckpt_arena *arena, ckpt_arena *parent);

/* Frees everything. The arena is then empty and can be used again; its state stays. */
void ckpt_arena_release(ckpt_arena *arena);

/* The most that one piece of a file's metadata may fill: a quarter of the budget. */
static inline uint64_t ckpt_arena_largest_piece(const ckpt_arena *arena)
{
    return arena->budget / 4;
}

/* Fails the arena, as being over budget, if a piece of `size` bytes is larger than that. */
CKPT_MUST_USE bool ckpt_arena_admits(ckpt_arena *arena, uint64_t size);

/* Zeroed and aligned for any scalar; NULL on failure. */
CKPT_MUST_USE void *ckpt_arena_array(ckpt_arena *arena, uint64_t count, size_t item_size);
#define CKPT_NEW(arena, type) ((type *)ckpt_arena_array(arena, 1, sizeof(type)))

/* Not zeroed; NULL on failure. */
CKPT_MUST_USE void *ckpt_arena_alloc(ckpt_arena *arena, uint64_t size);

/* As realloc. `block` is NULL or came from this arena with exactly `size` bytes. */
CKPT_MUST_USE void *ckpt_arena_grow(ckpt_arena *arena, void *block, size_t size, uint64_t new_size);

/* The copy is followed by a NUL. Empty on failure. */
ckpt_bytes ckpt_arena_copy(ckpt_arena *arena, ckpt_bytes bytes);

/* These give a C string, "" on failure and never NULL. A NUL within `bytes` becomes '?'. */
const char *ckpt_arena_text(ckpt_arena *arena, ckpt_bytes bytes);
const char *ckpt_arena_printf(ckpt_arena *arena, const char *format, ...) CKPT_PRINTF(2, 3);
const char *ckpt_arena_vprintf(ckpt_arena *arena, const char *format, va_list arguments)
    CKPT_PRINTF(2, 0);

/* The strings of a list that ends with NULL, one after another. */
const char *ckpt_arena_join(ckpt_arena *arena, const char *const *parts);

/* A copy of a C string, "" on failure; NULL for NULL. */
const char *ckpt_arena_string(ckpt_arena *arena, const char *text);

#endif
