/* A hash table in an arena, keyed either by bytes or by numbers. It starts zeroed. */
#ifndef CKPT_BASE_MAP_H
#define CKPT_BASE_MAP_H

#include "base/arena.h"

typedef union {
    uint64_t number;
    void *pointer;
} ckpt_map_value;

/* It cannot be iterated: its order differs from run to run, and reports must not. */
typedef struct {
    struct ckpt_map_slot *slots;
    size_t count, capacity;
    uint64_t seed;
} ckpt_map;

/*
 * The value under `key`, zero if it is new, valid until the next put; NULL on failure.
 * The key's bytes are borrowed for the map's life. `added` may be NULL.
 */
ckpt_map_value *ckpt_map_put(ckpt_arena *arena, ckpt_map *map, ckpt_bytes key, bool *added);
ckpt_map_value *ckpt_map_put_number(ckpt_arena *arena, ckpt_map *map, uint64_t key, bool *added);

/* NULL if absent. */
ckpt_map_value *ckpt_map_get(const ckpt_map *map, ckpt_bytes key);
ckpt_map_value *ckpt_map_get_number(const ckpt_map *map, uint64_t key);

/* The pointer under `key`; NULL if absent. */
static inline void *ckpt_map_find(const ckpt_map *map, ckpt_bytes key)
{
    const ckpt_map_value *value = ckpt_map_get(map, key);
    return value ? value->pointer : NULL;
}

/* Makes room for `count` keys at once, which saves the memory of the smaller tables. */
bool ckpt_map_reserve(ckpt_arena *arena, ckpt_map *map, size_t count);

#endif
