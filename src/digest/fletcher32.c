#include "digest/fletcher32.h"

enum {
    MODULUS = 65535,
    LANES = 16,
    ROUNDS = 256, /* the most after which a lane's sum of sums surely fits 32 bits */
    BLOCK_SIZE = 2 * LANES * ROUNDS,
};

/* Ones' complement: only a sum of nothing but zeros gives 0. */
static uint64_t fold(uint64_t sum)
{
    return sum ? (sum - 1) % MODULUS + 1 : 0;
}

/* Sums every sixteenth word apart, which compilers turn into vector instructions. */
static void add_rounds(ckpt_fletcher32 *state, const uint8_t *data, size_t rounds)
{
    uint32_t words[LANES] = {0}, sums[LANES] = {0};
    for (size_t round = 0; round < rounds; round++) {
        uint8_t row[2 * LANES];
        memcpy(row, data + round * sizeof row, sizeof row);
        for (size_t lane = 0; lane < LANES; lane++) {
            words[lane] += (uint32_t)row[2 * lane] << 8 | row[2 * lane + 1];
            sums[lane] += words[lane];
        }
    }
    state->sums += state->words * rounds * LANES;
    for (size_t lane = 0; lane < LANES; lane++) {
        state->words += words[lane];
        state->sums += (uint64_t)LANES * sums[lane] - (uint64_t)lane * words[lane];
    }
    state->words = fold(state->words);
    state->sums = fold(state->sums);
}

static void add_byte(ckpt_fletcher32 *state, uint64_t byte)
{
    state->words += state->is_odd ? byte : byte << 8;
    state->sums += state->is_odd ? byte : state->words;
    state->is_odd = !state->is_odd;
}

void ckpt_fletcher32_update(ckpt_fletcher32 *state, ckpt_bytes bytes)
{
    while (bytes.size) {
        size_t rounds = state->is_odd ? 0 : ckpt_min(bytes.size, BLOCK_SIZE) / 2 / LANES;
        if (rounds)
            add_rounds(state, bytes.data, rounds);
        else
            add_byte(state, bytes.data[0]);
        bytes = ckpt_bytes_after(bytes, rounds ? rounds * 2 * LANES : 1);
    }
    state->words = fold(state->words);
    state->sums = fold(state->sums);
}

uint32_t ckpt_fletcher32_value(const ckpt_fletcher32 *state)
{
    return (uint32_t)(state->sums << 16 | state->words);
}
