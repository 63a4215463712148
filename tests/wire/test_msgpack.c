#include "support/support.h"
#include "wire/msgpack.h"

SUITE(msgpack);

static ckpt_fault fault;

static ckpt_cursor over(ckpt_bytes bytes)
{
    fault = (ckpt_fault){0};
    return ckpt_cursor_over(bytes, 0, &fault);
}

Test(msgpack, every_form_of_head_is_read_and_every_cut_of_it_is_a_cut)
{
    const struct {
        ckpt_bytes bytes;
        ckpt_msgpack_type type;
        uint64_t value;
    } heads[] = {
        {CKPT_LITERAL("\x7f"), CKPT_MSGPACK_UINT, 127},
        {CKPT_LITERAL("\x8f"), CKPT_MSGPACK_MAP, 15},
        {CKPT_LITERAL("\x92"), CKPT_MSGPACK_ARRAY, 2},
        {CKPT_LITERAL("\xbf"), CKPT_MSGPACK_STRING, 31},
        {CKPT_LITERAL("\xc0"), CKPT_MSGPACK_NIL, 0},
        {CKPT_LITERAL("\xc3"), CKPT_MSGPACK_BOOL, 1},
        {CKPT_LITERAL("\xc5\x01\x02"), CKPT_MSGPACK_BINARY, 0x102},
        {CKPT_LITERAL("\xc9\0\1\0\0\1"), CKPT_MSGPACK_EXTENSION, 0x10000},
        {CKPT_LITERAL("\xca\x3f\x80\0\0"), CKPT_MSGPACK_FLOAT, 0x3f800000},
        {CKPT_LITERAL("\xcf\xff\0\0\0\0\0\0\1"), CKPT_MSGPACK_UINT, 0xff00000000000001},
        {CKPT_LITERAL("\xd1\x01\0"), CKPT_MSGPACK_UINT, 256},
        {CKPT_LITERAL("\xd1\xff\0"), CKPT_MSGPACK_NEGATIVE, 0xff00},
        {CKPT_LITERAL("\xd8\x01"), CKPT_MSGPACK_EXTENSION, 16},
        {CKPT_LITERAL("\xd9\x20"), CKPT_MSGPACK_STRING, 32},
        {CKPT_LITERAL("\xdc\x01\0"), CKPT_MSGPACK_ARRAY, 256},
        {CKPT_LITERAL("\xdf\0\0\0\x10"), CKPT_MSGPACK_MAP, 16},
        {CKPT_LITERAL("\xff"), CKPT_MSGPACK_NEGATIVE, 0xff},
    };
    for (size_t i = 0; i < CKPT_COUNT(heads); i++) {
        ckpt_msgpack_head head;
        ckpt_cursor cursor = over(heads[i].bytes);
        cr_assert(ckpt_msgpack_next(&cursor, &head), "head %zu", i);
        cr_assert(head.type == heads[i].type && head.value == heads[i].value, "head %zu", i);
        cr_assert_eq(ckpt_cursor_left(&cursor), 0);
        for (size_t size = 0; size < heads[i].bytes.size; size++) {
            cursor = over(ckpt_bytes_first(heads[i].bytes, size));
            cr_assert_not(ckpt_msgpack_next(&cursor, &head));
            cr_assert(fault.kind == CKPT_FAULT_CUT && cursor.offset == 0);
        }
    }
}

Test(msgpack, the_unused_byte_is_malformed)
{
    ckpt_cursor cursor = over(CKPT_LITERAL("\x92\x01\xc1"));
    cr_assert_not(ckpt_msgpack_skip(&cursor));
    cr_assert(fault.kind == CKPT_FAULT_MALFORMED && fault.offset == 2);
}

Test(msgpack, a_count_beyond_the_input_is_a_cut)
{
    ckpt_cursor cursor = over(CKPT_LITERAL("\xdf\xff\xff\xff\xff\1\2"));
    cr_assert_not(ckpt_msgpack_skip(&cursor));
    cr_assert_eq(fault.kind, CKPT_FAULT_CUT);
}

Test(msgpack, find_looks_only_at_the_keys_of_the_map_itself)
{
    ckpt_cursor map = over(CKPT_LITERAL("\x83\xa1x\x81\xa1k\1\7\xa1k\xa1k\x2a")), item = map;
    uint64_t value;
    cr_assert(ckpt_msgpack_find(&item, "k"));
    cr_assert(ckpt_msgpack_expect(&item, CKPT_MSGPACK_UINT, &value, "no number") && value == 42);
    cr_assert_not(ckpt_msgpack_find(&map, "z"));
    cr_assert(fault.kind == CKPT_FAULT_NONE && map.offset == 0);
}
