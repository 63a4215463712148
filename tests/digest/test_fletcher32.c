#include "digest/fletcher32.h"
#include "support/support.h"

SUITE(fletcher32);

static uint32_t by_definition(ckpt_bytes bytes)
{
    uint64_t words = 0, sums = 0;
    for (size_t i = 0; i < bytes.size; i += 2) {
        words += (uint64_t)bytes.data[i] << 8 | (i + 1 < bytes.size ? bytes.data[i + 1] : 0);
        sums += words;
    }
    return words ? (uint32_t)(((sums - 1) % 65535 + 1) << 16 | ((words - 1) % 65535 + 1)) : 0;
}

static uint32_t in_pieces(ckpt_bytes bytes, size_t piece_size)
{
    ckpt_fletcher32 state = {0};
    for (; bytes.size; bytes = ckpt_bytes_after(bytes, piece_size))
        ckpt_fletcher32_update(&state, ckpt_bytes_first(bytes, piece_size));
    return ckpt_fletcher32_value(&state);
}

Test(fletcher32, does_not_depend_on_how_the_bytes_are_cut)
{
    static uint8_t data[40001];
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (uint8_t)random_below(256);
    ckpt_bytes bytes = {data, sizeof data};
    for (size_t piece_size = 1; piece_size < 2 * sizeof data; piece_size = 2 * piece_size + 1)
        cr_assert_eq(in_pieces(bytes, piece_size), by_definition(bytes));
}

Test(fletcher32, keeps_a_multiple_of_the_modulus_apart_from_zero)
{
    static uint8_t data[40000];
    cr_assert_eq(in_pieces((ckpt_bytes){data, sizeof data}, sizeof data), 0);
    memset(data, 0xff, sizeof data);
    cr_assert_eq(in_pieces((ckpt_bytes){data, sizeof data}, sizeof data), 0xffffffff);
}
