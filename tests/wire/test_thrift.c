#include "formats/data/pack.h"
#include "wire/thrift.h"

SUITE(thrift);

static ckpt_fault_kind read_all(ckpt_bytes bytes, ckpt_thrift_struct *fields)
{
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_cursor_over(bytes, 0, &fault);
    if (ckpt_thrift_read(&cursor, fields, (ckpt_thrift_visitor){0}))
        cr_assert_eq(ckpt_cursor_left(&cursor), 0);
    return fault.kind;
}

Test(thrift, keeps_numbers_and_skips_every_other_type)
{
    ckpt_bytes bytes = CKPT_LITERAL("\x15\x03"          /* 1: -2 */
                                    "\x11"              /* 2: true */
                                    "\x13\x07"          /* a byte */
                                    "\x17ghijklmn"      /* a double */
                                    "\x19\x21\x01\x02"  /* two booleans */
                                    "\x1b\x01\x8c\1k\0" /* a map from bytes to structs */
                                    "\x06\xc8\x01\x02"  /* 100: 1 */
                                    "\x06\x0e\x80\x01\0" /* 7: 64 */);
    ckpt_thrift_struct fields;
    cr_assert_eq(read_all(bytes, &fields), CKPT_FAULT_NONE);
    cr_assert(fields.values[1] == -2 && fields.values[2] == 1 && fields.values[7] == 64);
    cr_assert_eq(fields.present, 0xfe);
    for (size_t size = 0; size < bytes.size; size++)
        cr_assert_eq(read_all(ckpt_bytes_first(bytes, size), &fields), CKPT_FAULT_CUT);
}

Test(thrift, bounds_depth_and_counts)
{
    ckpt_thrift_struct fields;
    cr_assert_eq(read_all(repeated(CKPT_LITERAL("\x1c"), 100000), &fields), CKPT_FAULT_MALFORMED);
    cr_assert_eq(read_all(repeated(CKPT_LITERAL("\x19"), 100000), &fields), CKPT_FAULT_MALFORMED);
    cr_assert_eq(read_all(CKPT_LITERAL("\x19\xf1\xff\xff\xff\xff\xff\x7f"), &fields),
                 CKPT_FAULT_CUT);
}
