/*
 * The size of a trie as a u32, the trie's u32 units (a darts-clone double array), then a pool of
 * NUL-terminated replacements. Loaders check little more than this frame, and take a damaged
 * inside for other rules.
 */
#include "tokenizer/charsmap.h"

#include "base/text.h"

enum { UNIT_SIZE = 4, TRIE_BLOCK_SIZE = 1024 };

/* Unused units are given labels, so the trainer never writes more than a few zeros in a row. */
enum { ZERO_RUN_SIZE = 64 };

#define LEAF_BIT UINT32_C(0x80000000)

static bool fail_at(const ckpt_cursor *cursor, uint64_t offset, const char *reason)
{
    return ckpt_fault_set(cursor->fault, CKPT_FAULT_MALFORMED, offset, reason);
}

static bool check_zeros(const ckpt_cursor *cursor, ckpt_bytes map, uint64_t origin)
{
    static const uint8_t zeros[ZERO_RUN_SIZE];
    size_t at = ckpt_bytes_find(map, (ckpt_bytes){zeros, sizeof zeros});
    return at == map.size ||
           fail_at(
               cursor, origin + at,
               "the normalisation rules hold a run of zeros, which silently changes the tokens");
}

/* A leaf holds the start of a replacement. Other units have children at index XOR step. */
static bool leads_somewhere(ckpt_bytes trie, size_t index, ckpt_bytes pool)
{
    enum { HAS_LEAF_BIT = 1 << 8, LONG_STEP_BIT = 1 << 9, STEP_SHIFT = 10, LONG_STEP_SHIFT = 8 };
    uint32_t unit = ckpt_load_u32le(trie.data + index * UNIT_SIZE);
    if (unit & LEAF_BIT) {
        uint32_t start = unit & ~LEAF_BIT;
        return start < pool.size && (start == 0 || pool.data[start - 1] == 0);
    }
    size_t step = (size_t)(unit >> STEP_SHIFT) << (unit & LONG_STEP_BIT ? LONG_STEP_SHIFT : 0);
    size_t child = index ^ step;
    return child < trie.size / UNIT_SIZE &&
           (!(unit & HAS_LEAF_BIT) || (ckpt_load_u32le(trie.data + child * UNIT_SIZE) & LEAF_BIT));
}

static void check_units(const ckpt_cursor *cursor, ckpt_bytes trie, ckpt_bytes pool,
                        uint64_t origin)
{
    size_t count = trie.size / UNIT_SIZE;
    for (size_t i = 0; i < count; i++) {
        if (!leads_somewhere(trie, i, pool)) {
            fail_at(cursor, origin + i * UNIT_SIZE, "a normalisation rule leads nowhere");
            return;
        }
    }
}

void ckpt_charsmap_check(ckpt_cursor *cursor)
{
    uint64_t origin = cursor->offset;
    ckpt_bytes map;
    if (!ckpt_cursor_take(cursor, ckpt_cursor_left(cursor), &map) || map.size == 0 ||
        !check_zeros(cursor, map, origin))
        return;
    ckpt_bytes body = ckpt_bytes_after(map, UNIT_SIZE);
    uint32_t trie_size = body.size ? ckpt_load_u32le(map.data) : 0;
    if (trie_size == 0 || trie_size >= body.size || trie_size % TRIE_BLOCK_SIZE != 0) {
        fail_at(cursor, origin, "the size of the normalisation trie is impossible");
        return;
    }
    ckpt_bytes pool = ckpt_bytes_after(body, trie_size);
    size_t valid = ckpt_utf8_valid_size(pool);
    if (pool.data[pool.size - 1] != 0)
        fail_at(cursor, cursor->offset - 1, "the last normalisation rule is not terminated");
    else if (valid < pool.size)
        fail_at(cursor, cursor->offset - pool.size + valid, "a normalisation rule is not UTF-8");
    else
        check_units(cursor, ckpt_bytes_first(body, trie_size), pool, origin + UNIT_SIZE);
}
