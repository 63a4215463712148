#include "base/list.h"
#include "support/support.h"
#include "wire/flatbuffer.h"

SUITE(flatbuffer);

static void put(ckpt_buffer *out, uint64_t word)
{
    uint8_t bytes[4];
    ckpt_store_le(bytes, word, sizeof bytes);
    ckpt_buffer_append(test_arena(), out, (ckpt_bytes){bytes, sizeof bytes});
}

/* Four tables, of which each lists the next one `width` times. */
static ckpt_fault_kind verify_shared(uint32_t width, size_t lost)
{
    static const ckpt_flat_field third[] = {{CKPT_FLAT_TABLES}, {0}};
    static const ckpt_flat_field second[] = {{CKPT_FLAT_TABLES, .type = third}, {0}};
    static const ckpt_flat_field first[] = {{CKPT_FLAT_TABLES, .type = second}, {0}};
    ckpt_buffer out = {0};
    put(&out, 12);
    put(&out, 6 | 8 << 16);
    put(&out, 4);
    for (int level = 0; level < 4; level++) {
        put(&out, out.count - 4);
        put(&out, 4);
        put(&out, level < 3 ? width : 0);
        for (uint64_t i = 0; level < 3 && i < width; i++)
            put(&out, 4 * (width - i));
    }
    out.count -= lost;
    ckpt_fault fault = {0};
    ckpt_flatbuffer buffer;
    ckpt_flat_table root =
        ckpt_flat_root(&buffer, ckpt_cursor_over(ckpt_buffer_bytes(&out), 0, &fault));
    ckpt_flat_verify(&root, first);
    return fault.kind;
}

Test(flatbuffer, shared_tables_cannot_make_a_walk_longer_than_linear)
{
    cr_assert_eq(verify_shared(2, 0), CKPT_FAULT_NONE);
    cr_assert_eq(verify_shared(2, 5), CKPT_FAULT_CUT);
    cr_assert_eq(verify_shared(10000, 0), CKPT_FAULT_LIMIT);
}
