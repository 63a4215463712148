#include "base/list.h"
#include "support/support.h"
#include "wire/marshal.h"

SUITE(marshal);

#define ZERO "\0\0\0\0"
#define ONE "\1\0\0\0"
#define NO_BYTES "s" ZERO
#define NO_NAMES "(" ZERO
#define BYTECODE "s\2\0\0\0S\0"
#define NAME "u" ONE "f"

/* The layout of 3.11 and later, from argcount to the exception table. */
#define HEAD "c" ZERO ZERO ZERO ZERO ZERO
#define TAIL NAME NAME NAME ONE NO_BYTES NO_BYTES

static ckpt_marshal_result walk(ckpt_bytes bytes, unsigned minor)
{
    return ckpt_marshal_walk_code(test_arena(), bytes, 0,
                                  (ckpt_marshal_dialect){CKPT_PYTHON(3, minor)});
}

static ckpt_marshal_result walk_constant(ckpt_bytes constant, unsigned minor)
{
    ckpt_buffer code = {0};
    ckpt_buffer_append(test_arena(), &code, CKPT_LITERAL(HEAD BYTECODE ")\1"));
    ckpt_buffer_append(test_arena(), &code, constant);
    ckpt_buffer_append(test_arena(), &code, CKPT_LITERAL(NO_NAMES NO_NAMES NO_BYTES TAIL));
    return walk(ckpt_buffer_bytes(&code), minor);
}

static void expect_raises(ckpt_marshal_result result, const char *exception)
{
    cr_assert_eq(result.fault.kind, CKPT_FAULT_MALFORMED, "no %s", exception);
    cr_assert(strstr(result.exception, exception), "%s, not %s", result.exception, exception);
}

#define EXPECT_LOADS(constant) cr_assert_not(walk_constant(CKPT_LITERAL(constant), 15).fault.kind)
#define EXPECT_RAISES(constant, text) expect_raises(walk_constant(CKPT_LITERAL(constant), 15), text)

Test(marshal, loads_what_only_other_writers_emit)
{
    EXPECT_LOADS("[\2\0\0\0S<" ONE "N");
    EXPECT_LOADS("{" NAME "T0");
    EXPECT_LOADS("x\0031.5\4-inf");
    EXPECT_LOADS("I" ONE ONE);
}

Test(marshal, new_types_are_unknown_to_older_versions)
{
    EXPECT_LOADS(":NNN");
    EXPECT_LOADS("}NT0");
    expect_raises(walk_constant(CKPT_LITERAL(":NNN"), 13), "unknown type code");
    expect_raises(walk_constant(CKPT_LITERAL("}NT0"), 14), "unknown type code");
}

Test(marshal, digits_have_fifteen_bits_and_no_leading_zero)
{
    EXPECT_LOADS("l\xfe\xff\xff\xff\0\0\xff\x7f");
    EXPECT_RAISES("l" ONE "\0\x80", "digit out of range");
    EXPECT_RAISES("l" ONE "\0\0", "unnormalized");
}

Test(marshal, strings_may_hold_surrogates_but_no_overlong_forms)
{
    EXPECT_LOADS("u\7\0\0\0\xed\xa0\x80\0\xed\xb0\x80");
    EXPECT_RAISES("u\2\0\0\0\xc0\x80", "UnicodeDecodeError");
    EXPECT_RAISES("u\xff\xff\xff\xff", "out of range");
    EXPECT_RAISES("f\1?", "float");
}

Test(marshal, a_high_byte_in_ascii_is_odd_wherever_it_stands)
{
    for (size_t size = 1; size < 20; size++)
        for (size_t at = 0; at <= size; at++) {
            uint8_t text[24] = {'z', (uint8_t)size};
            text[2 + at] = 0x80;
            ckpt_marshal_result result = walk_constant((ckpt_bytes){text, 2 + size}, 12);
            cr_assert_not(result.fault.kind);
            cr_assert_eq(result.oddity.kind != CKPT_FAULT_NONE, at < size);
        }
}

Test(marshal, a_reference_names_what_is_finished_or_a_list)
{
    EXPECT_LOADS("\xdb" ONE "r" ZERO);
    EXPECT_RAISES("\xbe" ONE "r" ZERO, "invalid reference");
    EXPECT_RAISES(")\2\xcer" ZERO, "invalid reference"); /* None takes no index */
    EXPECT_RAISES("r\xff\xff\xff\xff", "invalid reference");
}

Test(marshal, containers_refuse_what_python_refuses)
{
    EXPECT_RAISES("0", "NULL object");
    EXPECT_RAISES(">" ONE ")\1[" ZERO, "unhashable");
    EXPECT_RAISES("{[" ZERO "N0", "unhashable");
}

Test(marshal, two_thousand_levels_load_and_no_more)
{
    ckpt_buffer nest = {0};
    for (int level = 3; level <= 2000; level++) /* below the code and its constants */
        ckpt_buffer_append(test_arena(), &nest, CKPT_LITERAL(")\1"));
    ckpt_buffer_append(test_arena(), &nest, CKPT_LITERAL("N"));
    ckpt_bytes deep = ckpt_buffer_bytes(&nest);
    cr_assert_not(walk_constant(ckpt_bytes_after(deep, 2), 12).fault.kind);
    expect_raises(walk_constant(deep, 12), "recursion limit");
}

Test(marshal, fields_may_be_references)
{
    ckpt_bytes code = CKPT_LITERAL(HEAD BYTECODE "\xa9\0r" ZERO "r" ZERO NO_BYTES TAIL);
    cr_assert_not(walk(code, 11).fault.kind);
    cr_assert_eq(walk(code, 11).end, code.size);
}

Test(marshal, code_objects_are_validated)
{
#define EXPECT_INVALID(code, text) expect_raises(walk(CKPT_LITERAL(code), 11), text)
    EXPECT_INVALID(NAME, "Non-code object");
    EXPECT_INVALID(HEAD BYTECODE "N" NO_NAMES NO_NAMES NO_BYTES TAIL, "bad argument");
    EXPECT_INVALID(HEAD BYTECODE NO_NAMES ")\1N" NO_NAMES NO_BYTES TAIL, "non-string");
    EXPECT_INVALID(HEAD BYTECODE NO_NAMES NO_NAMES ")\1" NAME NO_BYTES TAIL, "bad argument");
    EXPECT_INVALID(HEAD "s" ONE "S" NO_NAMES NO_NAMES NO_NAMES NO_BYTES TAIL, "co_code");
    EXPECT_INVALID("c" ZERO ONE ZERO ZERO ZERO BYTECODE NO_NAMES NO_NAMES NO_NAMES NO_BYTES TAIL,
                   "bad argument");
    /* The one variable is a cell, so it cannot be the argument. */
    EXPECT_INVALID("c" ONE ZERO ZERO ZERO ZERO BYTECODE NO_NAMES NO_NAMES ")\1" NAME "s" ONE
                   "\x40" TAIL,
                   "co_varnames is too small");
}

Test(marshal, a_cut_raises_by_where_it_falls)
{
    cr_assert_str_eq(walk(CKPT_LITERAL(HEAD), 11).exception,
                     "EOFError: EOF read where object expected");
    cr_assert_str_eq(walk(CKPT_LITERAL(HEAD "s\xff\xff\xff\x7f"), 11).exception,
                     "EOFError: marshal data too short");
    cr_assert_str_eq(walk(CKPT_LITERAL(HEAD BYTECODE ")"), 11).exception,
                     "EOFError: EOF read where not expected");
    ckpt_marshal_result old = ckpt_marshal_walk_code(test_arena(), CKPT_LITERAL("s\1"), 0,
                                                     (ckpt_marshal_dialect){CKPT_PYTHON(2, 7)});
    cr_assert(old.fault.kind == CKPT_FAULT_CUT && strstr(old.exception, "ValueError"));
}
