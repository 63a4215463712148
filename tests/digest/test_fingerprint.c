#include "digest/crc.h"
#include "digest/fingerprint.h"
#include "support/support.h"

SUITE(fingerprint);

static uint64_t random_word(void)
{
    return random_below(UINT32_MAX) << 32 | random_below(UINT32_MAX);
}

static uint64_t of_row(ckpt_bytes bytes)
{
    return ckpt_fingerprint(&(ckpt_layout){.run_size = bytes.size}, 0, bytes);
}

static uint64_t in_pieces(const ckpt_layout *layout, ckpt_bytes bytes)
{
    uint64_t sum = 0;
    for (size_t at = 0, size; at < bytes.size; at += size) {
        size = 1 + random_below(300);
        sum ^= ckpt_fingerprint(layout, at, ckpt_bytes_first(ckpt_bytes_after(bytes, at), size));
    }
    return sum;
}

Test(fingerprint, products_agree_on_every_processor_and_shifts_can_be_undone)
{
    for (int i = 0; i < 1000; i++) {
        uint64_t a = random_word(), b = random_word();
        int64_t size = (int64_t)(b >> 1 >> random_below(63));
        REQUIRE(ckpt_crc64_multiply(a, b) == ckpt_crc64_multiply_portably(a, b), "round %d", i);
        REQUIRE(ckpt_crc64_multiply(ckpt_crc64_shift(a, size), ckpt_crc64_power(-size)) == a,
                "round %d", i);
    }
}

/* A matrix of runs, stored by columns, with filling after each run, each column and the last. */
Test(fingerprint, is_the_same_however_the_bytes_are_stored)
{
    for (int round = 0; round < 200; round++) {
        uint64_t rows = 1 + random_below(9), columns = 1 + random_below(9);
        uint64_t run = 1 + random_below(round % 2 ? 8 : 200), cell = run + random_below(3);
        uint64_t column = rows * cell + random_below(5), size = columns * column + random_below(9);
        uint8_t *stored = ckpt_arena_alloc(test_arena(), size);
        uint8_t *plain = ckpt_arena_alloc(test_arena(), rows * columns * run);
        for (uint64_t i = 0; i < size; i++)
            stored[i] = (uint8_t)random_below(256);
        for (uint64_t i = 0; i < rows * columns; i++)
            memcpy(plain + i * run, stored + i % columns * column + i / columns * cell, run);
        ckpt_axis axes[] = {{columns, column, run}, {rows, cell, columns * run}};
        ckpt_bytes matrix = {plain, rows * columns * run};
        uint64_t sum = in_pieces(&(ckpt_layout){0, run, axes, 2}, (ckpt_bytes){stored, size});
        REQUIRE(sum == of_row(matrix), "round %d", round);
        plain[random_below(matrix.size)] ^= (uint8_t)(1 << random_below(8));
        REQUIRE(sum != of_row(matrix), "round %d", round);
    }
}

Test(fingerprint, depends_on_the_order_of_the_bytes)
{
    ckpt_axis backwards = {4, 1, UINT64_MAX};
    cr_assert_neq(of_row(CKPT_LITERAL("abcd")), of_row(CKPT_LITERAL("dcba")));
    cr_assert_eq(of_row(CKPT_LITERAL("abcd")),
                 ckpt_fingerprint(&(ckpt_layout){3, 1, &backwards, 1}, 0, CKPT_LITERAL("dcba")));
}
