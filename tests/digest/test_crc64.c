#include "digest/crc.h"
#include "support/support.h"

SUITE(crc64);

enum { SIZE = 3000 };

static ckpt_bytes noise(void)
{
    uint8_t *bytes = ckpt_arena_alloc(test_arena(), SIZE);
    for (size_t i = 0; i < SIZE; i++)
        bytes[i] = (uint8_t)random_below(256);
    return (ckpt_bytes){bytes, SIZE};
}

Test(crc64, gives_the_published_check_value)
{
    cr_assert_eq(ckpt_crc64_update(0, CKPT_LITERAL("123456789")), 0xae8b14860a799888);
    cr_assert_eq(ckpt_crc64_update(0, CKPT_LITERAL("")), 0);
}

Test(crc64, every_length_agrees_with_going_byte_by_byte)
{
    ckpt_bytes all = noise();
    uint64_t start = ckpt_crc64_update(0, ckpt_bytes_first(all, 1)), slow = start;
    for (size_t size = 1; size < SIZE; size++) {
        ckpt_bytes bytes = {all.data + 1, size};
        slow = ckpt_crc64_update(slow, (ckpt_bytes){all.data + size, 1});
        REQUIRE(ckpt_crc64_update(start, bytes) == slow, "%zu bytes", size);
        REQUIRE(ckpt_crc64_update_portably(start, bytes) == slow, "%zu bytes, portably", size);
    }
}

Test(crc64, pieces_add_up)
{
    ckpt_bytes all = noise();
    for (size_t cut = 0; cut <= SIZE; cut += 125) {
        uint64_t first = ckpt_crc64_update(0, ckpt_bytes_first(all, cut));
        uint64_t second = ckpt_crc64_update(0, ckpt_bytes_after(all, cut));
        cr_assert_eq(ckpt_crc64_shift(first, SIZE - cut) ^ second, ckpt_crc64_update(0, all));
    }
}
