#include "base/map.h"

typedef struct ckpt_map_slot {
    const uint8_t *data; /* NULL for a number or an empty key */
    uint64_t size;       /* or the number */
    uint64_t hash;       /* 0 marks a free slot */
    ckpt_map_value value;
} slot;

static uint64_t mix(uint64_t a, uint64_t b)
{
    __uint128_t product = (__uint128_t)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static slot keyed(const ckpt_map *map, const uint8_t *data, uint64_t size)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = mix(map->seed ^ size, odd);
    for (uint64_t at = 0; data && at < size; at += 8) {
        uint64_t word = 0;
        if (size - at >= 8)
            word = ckpt_load_u64le(data + at);
        else
            for (uint64_t i = at; i < size; i++)
                word = word << 8 | data[i];
        hash = mix(hash ^ word, odd) + map->seed;
    }
    return (slot){.data = size ? data : NULL, .size = size, .hash = hash | UINT64_C(1) << 63};
}

static bool same_key(const slot *a, const slot *b)
{
    return a->hash == b->hash && a->size == b->size &&
           (!a->data || !b->data || memcmp(a->data, b->data, a->size) == 0);
}

/* The slot that holds the key, or the free one where it belongs. */
static slot *probe(const ckpt_map *map, const slot *key)
{
    size_t mask = map->capacity - 1;
    size_t at = key->hash & mask;
    while (map->slots[at].hash && !same_key(&map->slots[at], key))
        at = (at + 1) & mask;
    return &map->slots[at];
}

bool ckpt_map_reserve(ckpt_arena *arena, ckpt_map *map, size_t count)
{
    if (count < map->capacity / 4 * 3)
        return true;
    ckpt_map grown = {.count = map->count, .capacity = 16, .seed = map->seed};
    while (grown.capacity / 4 * 3 <= count && grown.capacity < SIZE_MAX / 2)
        grown.capacity *= 2;
    grown.slots = ckpt_arena_array(arena, grown.capacity, sizeof(slot));
    if (!grown.slots)
        return false;
    /* Addresses are random, so a file cannot be made whose keys all collide. */
    if (!map->slots)
        grown.seed = mix((uintptr_t)grown.slots, (uintptr_t)&grown | 1);
    for (size_t i = 0; map->slots && i < map->capacity; i++)
        if (map->slots[i].hash)
            *probe(&grown, &map->slots[i]) = map->slots[i];
    *map = grown;
    return true;
}

static ckpt_map_value *put(ckpt_arena *arena, ckpt_map *map, const uint8_t *data, uint64_t size,
                           bool *added)
{
    if (added)
        *added = false;
    if (!ckpt_map_reserve(arena, map, map->count + 1))
        return NULL;
    slot key = keyed(map, data, size);
    slot *found = probe(map, &key);
    if (!found->hash) {
        *found = key;
        map->count++;
        if (added)
            *added = true;
    }
    return &found->value;
}

static ckpt_map_value *get(const ckpt_map *map, const uint8_t *data, uint64_t size)
{
    if (map->count == 0)
        return NULL;
    slot key = keyed(map, data, size);
    slot *found = probe(map, &key);
    return found->hash ? &found->value : NULL;
}

ckpt_map_value *ckpt_map_put(ckpt_arena *arena, ckpt_map *map, ckpt_bytes key, bool *added)
{
    return put(arena, map, key.data, key.size, added);
}

ckpt_map_value *ckpt_map_put_number(ckpt_arena *arena, ckpt_map *map, uint64_t key, bool *added)
{
    return put(arena, map, NULL, key, added);
}

ckpt_map_value *ckpt_map_get(const ckpt_map *map, ckpt_bytes key)
{
    return get(map, key.data, key.size);
}

ckpt_map_value *ckpt_map_get_number(const ckpt_map *map, uint64_t key)
{
    return get(map, NULL, key);
}
