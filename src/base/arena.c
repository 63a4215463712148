#include "base/arena.h"

#ifdef __SANITIZE_ADDRESS__
#define CKPT_ASAN 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define CKPT_ASAN 1
#endif
#endif

#ifdef CKPT_ASAN
#include <sanitizer/asan_interface.h>
enum { RED_ZONE = 16 };
#else
#define ASAN_POISON_MEMORY_REGION(at, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(at, size) ((void)0)
enum { RED_ZONE = 0 };
#endif

/* From OWN_BLOCK bytes on, an allocation has a block to itself and can grow in place. */
enum { ALIGNMENT = 8, SHARED_BLOCK = 16 * 1024, OWN_BLOCK = 4 * 1024 };

typedef struct ckpt_arena_block {
    struct ckpt_arena_block *next, **link; /* `link` is the pointer that points here */
} block;

void ckpt_arena_init(ckpt_arena *arena, const ckpt_heap *heap, uint64_t budget)
{
    *arena = (ckpt_arena){.heap = heap, .budget = ckpt_min(budget, SIZE_MAX / 2)};
}

void ckpt_arena_init_child(ckpt_arena *arena, ckpt_arena *parent)
{
    *arena = (ckpt_arena){.heap = parent->heap, .parent = parent, .budget = parent->budget};
}

void ckpt_arena_release(ckpt_arena *arena)
{
    while (arena->blocks) {
        block *first = arena->blocks;
        arena->blocks = first->next;
        free(first);
    }
    for (ckpt_arena *parent = arena->parent; parent; parent = parent->parent)
        parent->used -= arena->used;
    arena->next = NULL;
    arena->left = 0;
    arena->used = 0;
}

static void *fail(ckpt_arena *arena, ckpt_arena_state state)
{
    for (; arena; arena = arena->parent)
        if (arena->state == CKPT_ARENA_OK)
            arena->state = state;
    return NULL;
}

static bool within_budget(const ckpt_arena *arena, uint64_t more)
{
    while (arena->parent)
        arena = arena->parent;
    return ckpt_fits(arena->used, more, arena->budget);
}

bool ckpt_arena_admits(ckpt_arena *arena, uint64_t size)
{
    return size <= ckpt_arena_largest_piece(arena) || fail(arena, CKPT_ARENA_OVER_BUDGET);
}

/* Makes a block, or enlarges `old`, and returns its data. */
static void *resize_block(ckpt_arena *arena, block *old, size_t old_size, uint64_t size)
{
    if (!within_budget(arena, size - old_size))
        return fail(arena, CKPT_ARENA_OVER_BUDGET);
    bool refused = arena->heap && arena->heap->refuses(arena->heap->context);
    block *made = refused ? NULL : realloc(old, sizeof(block) + size);
    if (!made)
        return fail(arena, CKPT_ARENA_EXHAUSTED);
    if (old_size == 0)
        *made = (block){arena->blocks, &arena->blocks};
    *made->link = made;
    if (made->next)
        made->next->link = &made->next;
    for (ckpt_arena *payer = arena; payer; payer = payer->parent)
        payer->used += size - old_size;
    return made + 1;
}

void *ckpt_arena_alloc(ckpt_arena *arena, uint64_t size)
{
    if (size >= OWN_BLOCK)
        return resize_block(arena, NULL, 0, size);
    size_t padded = (size + RED_ZONE + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    if (padded >= arena->left) {
        uint8_t *fresh = resize_block(arena, NULL, 0, SHARED_BLOCK);
        if (!fresh)
            return NULL;
        ASAN_POISON_MEMORY_REGION(fresh, SHARED_BLOCK);
        arena->next = fresh;
        arena->left = SHARED_BLOCK;
    }
    uint8_t *at = arena->next;
    arena->next += padded;
    arena->left -= padded;
    ASAN_UNPOISON_MEMORY_REGION(at, size);
    return at;
}

void *ckpt_arena_array(ckpt_arena *arena, uint64_t count, size_t item_size)
{
    uint64_t size;
    if (!ckpt_multiply(count, item_size, &size))
        return fail(arena, CKPT_ARENA_OVER_BUDGET);
    void *items = ckpt_arena_alloc(arena, size);
    return items ? memset(items, 0, size) : NULL;
}

void *ckpt_arena_grow(ckpt_arena *arena, void *old, size_t size, uint64_t new_size)
{
    if (old && new_size <= size)
        return old;
    if (old && size >= OWN_BLOCK)
        return resize_block(arena, (block *)old - 1, size, new_size);
    void *grown = ckpt_arena_alloc(arena, new_size);
    return grown && old ? memcpy(grown, old, size) : grown;
}

static char *terminated_copy(ckpt_arena *arena, ckpt_bytes bytes)
{
    char *copy = ckpt_arena_alloc(arena, (uint64_t)bytes.size + 1);
    if (!copy)
        return NULL;
    if (bytes.size)
        memcpy(copy, bytes.data, bytes.size);
    copy[bytes.size] = '\0';
    return copy;
}

ckpt_bytes ckpt_arena_copy(ckpt_arena *arena, ckpt_bytes bytes)
{
    const char *copy = terminated_copy(arena, bytes);
    return copy ? (ckpt_bytes){(const uint8_t *)copy, bytes.size} : CKPT_LITERAL("");
}

const char *ckpt_arena_text(ckpt_arena *arena, ckpt_bytes bytes)
{
    char *copy = terminated_copy(arena, bytes);
    if (!copy)
        return "";
    for (size_t at = strlen(copy); at < bytes.size; at += strlen(copy + at))
        copy[at] = '?';
    return copy;
}

const char *ckpt_arena_string(ckpt_arena *arena, const char *text)
{
    return text ? (const char *)ckpt_arena_copy(arena, ckpt_bytes_of(text)).data : NULL;
}

const char *ckpt_arena_join(ckpt_arena *arena, const char *const *parts)
{
    size_t size = 1;
    for (const char *const *part = parts; *part; part++)
        size += strlen(*part);
    char *text = ckpt_arena_alloc(arena, size);
    if (!text)
        return "";
    text[0] = '\0';
    for (char *end = text; *parts; parts++)
        end = stpcpy(end, *parts);
    return text;
}

const char *ckpt_arena_vprintf(ckpt_arena *arena, const char *format, va_list arguments)
{
    char usual[256];
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(usual, sizeof usual, format, arguments);
    char *text = length < 0 ? NULL : ckpt_arena_alloc(arena, (size_t)length + 1);
    if (text && (size_t)length < sizeof usual)
        memcpy(text, usual, (size_t)length + 1);
    else if (text)
        (void)vsnprintf(text, (size_t)length + 1, format, again);
    va_end(again);
    return text ? text : "";
}

const char *ckpt_arena_printf(ckpt_arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = ckpt_arena_vprintf(arena, format, arguments);
    va_end(arguments);
    return text;
}
