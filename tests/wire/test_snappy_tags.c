#include <snappy-c.h>

#include "base/list.h"
#include "formats/data/pack.h"
#include "wire/snappy_tags.h"

SUITE(snappy_tags);

static ckpt_bytes snappy_of(ckpt_bytes plain)
{
    size_t size = snappy_max_compressed_length(plain.size);
    char *block = ckpt_arena_alloc(test_arena(), size);
    cr_assert_eq(snappy_compress((const char *)plain.data, plain.size, block, &size), SNAPPY_OK);
    return (ckpt_bytes){(uint8_t *)block, size};
}

Test(snappy_tags, never_passes_what_the_library_refuses)
{
    ckpt_bytes words = noise(3000);
    ckpt_buffer plain = {0};
    while (plain.count < 30000)
        ckpt_buffer_append(test_arena(), &plain,
                           (ckpt_bytes){words.data + random_below(2600),
                                        random_below(random_below(20) ? 12 : 400)});
    ckpt_bytes block = snappy_of(ckpt_buffer_bytes(&plain));
    cr_assert(ckpt_snappy_is_sound_and_dense(block, plain.count));
    cr_assert_not(ckpt_snappy_is_sound_and_dense(block, plain.count + 1));
    size_t refused = 0;
    for (int turn = 0; turn < 3000; turn++) {
        uint8_t *byte = (uint8_t *)block.data + random_below(block.size), old = *byte;
        *byte ^= (uint8_t)(1 + random_below(255));
        ckpt_bytes tried = ckpt_bytes_first(block, block.size - (turn % 10 ? 0 : random_below(4)));
        bool is_valid =
            snappy_validate_compressed_buffer((const char *)tried.data, tried.size) == SNAPPY_OK;
        REQUIRE(is_valid || !ckpt_snappy_is_sound_and_dense(tried, plain.count), "turn %d", turn);
        refused += !is_valid;
        *byte = old;
    }
    cr_assert_gt(refused, 300);
}

Test(snappy_tags, leaves_long_literals_to_the_library)
{
    cr_assert_not(ckpt_snappy_is_sound_and_dense(snappy_of(noise(5000)), 5000));
}
