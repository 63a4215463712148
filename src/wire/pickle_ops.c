#include "wire/pickle_ops.h"

#include "base/text.h"

typedef enum {
    NOTHING,
    CONSTANT, /* the number is `width` */
    UNSIGNED,
    SIGNED,
    COUNTED,      /* a length of `width` bytes, then that many */
    COUNTED_LONG, /* the same, holding a number in two's complement */
    LINE,
    QUOTED_LINE,
    DECIMAL_LINE,
    TWO_LINES,
} operand_kind;

typedef struct {
    uint8_t action, pops, operand, width;
} opcode;

static const opcode opcodes[UINT8_MAX + 1] = {
    [0x80] = {CKPT_OP_PROTO, 0, UNSIGNED, 1},
    [0x95] = {CKPT_OP_FRAME, 0, UNSIGNED, 8},
    ['.'] = {CKPT_OP_STOP, 1},
    ['('] = {CKPT_OP_MARK},
    ['0'] = {CKPT_OP_POP},
    ['1'] = {CKPT_OP_DROP, CKPT_OP_TO_MARK},
    [0x98] = {CKPT_OP_DROP}, /* READONLY_BUFFER */
    ['2'] = {CKPT_OP_DUP},

    ['p'] = {CKPT_OP_PUT, 0, DECIMAL_LINE},
    ['q'] = {CKPT_OP_PUT, 0, UNSIGNED, 1},
    ['r'] = {CKPT_OP_PUT, 0, UNSIGNED, 4},
    [0x94] = {CKPT_OP_MEMOIZE},
    ['g'] = {CKPT_OP_GET, 0, DECIMAL_LINE},
    ['h'] = {CKPT_OP_GET, 0, UNSIGNED, 1},
    ['j'] = {CKPT_OP_GET, 0, UNSIGNED, 4},

    ['F'] = {CKPT_OP_OTHER, 0, LINE},
    ['G'] = {CKPT_OP_OTHER, 0, UNSIGNED, 8},
    ['P'] = {CKPT_OP_OTHER, 0, LINE},         /* PERSID */
    [0x82] = {CKPT_OP_OTHER, 0, UNSIGNED, 1}, /* EXT1, EXT2, EXT4 */
    [0x83] = {CKPT_OP_OTHER, 0, UNSIGNED, 2},
    [0x84] = {CKPT_OP_OTHER, 0, UNSIGNED, 4},
    [0x97] = {CKPT_OP_OTHER}, /* NEXT_BUFFER */
    ['N'] = {CKPT_OP_NONE},

    [0x88] = {CKPT_OP_NUMBER, 0, CONSTANT, 1},
    [0x89] = {CKPT_OP_NUMBER, 0, CONSTANT, 0},
    ['K'] = {CKPT_OP_NUMBER, 0, UNSIGNED, 1},
    ['M'] = {CKPT_OP_NUMBER, 0, UNSIGNED, 2},
    ['J'] = {CKPT_OP_NUMBER, 0, SIGNED, 4},
    [0x8a] = {CKPT_OP_NUMBER, 0, COUNTED_LONG, 1},
    [0x8b] = {CKPT_OP_NUMBER, 0, COUNTED_LONG, 4},
    ['I'] = {CKPT_OP_NUMBER, 0, DECIMAL_LINE},
    ['L'] = {CKPT_OP_NUMBER, 0, DECIMAL_LINE},

    [0x8c] = {CKPT_OP_STRING, 0, COUNTED, 1},
    ['X'] = {CKPT_OP_STRING, 0, COUNTED, 4},
    [0x8d] = {CKPT_OP_STRING, 0, COUNTED, 8},
    ['V'] = {CKPT_OP_STRING, 0, LINE},
    ['S'] = {CKPT_OP_STRING, 0, QUOTED_LINE},
    ['U'] = {CKPT_OP_OLD_STRING, 0, COUNTED, 1},
    ['T'] = {CKPT_OP_OLD_STRING, 0, COUNTED, 4},
    ['C'] = {CKPT_OP_BYTES, 0, COUNTED, 1},
    ['B'] = {CKPT_OP_BYTES, 0, COUNTED, 4},
    [0x8e] = {CKPT_OP_BYTES, 0, COUNTED, 8},
    [0x96] = {CKPT_OP_BYTES, 0, COUNTED, 8},
    ['c'] = {CKPT_OP_GLOBAL, 0, TWO_LINES},
    [0x93] = {CKPT_OP_STACK_GLOBAL, 2},

    [')'] = {CKPT_OP_TUPLE},
    [0x85] = {CKPT_OP_TUPLE, 1},
    [0x86] = {CKPT_OP_TUPLE, 2},
    [0x87] = {CKPT_OP_TUPLE, 3},
    ['t'] = {CKPT_OP_TUPLE, CKPT_OP_TO_MARK},
    [']'] = {CKPT_OP_LIST},
    [0x8f] = {CKPT_OP_LIST},
    ['l'] = {CKPT_OP_LIST, CKPT_OP_TO_MARK},
    [0x91] = {CKPT_OP_LIST, CKPT_OP_TO_MARK},
    ['}'] = {CKPT_OP_DICT},
    ['d'] = {CKPT_OP_DICT, CKPT_OP_TO_MARK},
    ['a'] = {CKPT_OP_APPEND, 1},
    ['e'] = {CKPT_OP_APPEND, CKPT_OP_TO_MARK},
    [0x90] = {CKPT_OP_APPEND, CKPT_OP_TO_MARK},
    ['s'] = {CKPT_OP_SET_ITEMS, 2},
    ['u'] = {CKPT_OP_SET_ITEMS, CKPT_OP_TO_MARK},

    ['R'] = {CKPT_OP_CALL, 2},
    [0x81] = {CKPT_OP_CALL, 2},
    [0x92] = {CKPT_OP_CALL, 3},
    ['o'] = {CKPT_OP_INSTANCE, CKPT_OP_TO_MARK},
    ['i'] = {CKPT_OP_INSTANCE, CKPT_OP_TO_MARK, TWO_LINES},
    ['b'] = {CKPT_OP_BUILD, 1},
    ['Q'] = {CKPT_OP_PERSISTENT, 1},
};

static void add_text(ckpt_pickle_op *op, ckpt_bytes bytes)
{
    op->has_text = op->has_text && bytes.size <= sizeof op->text - op->text_size;
    if (op->has_text) {
        memcpy(op->text + op->text_size, bytes.data, bytes.size);
        op->text_size += bytes.size;
    } else {
        op->text_size = 0; /* or what is left would depend on where a read happened to end */
    }
}

/* A line may hold a whole array, so it is never asked for in one piece. */
static bool take_line(ckpt_cursor *cursor, ckpt_pickle_op *op)
{
    for (;;) {
        ckpt_bytes bytes = ckpt_cursor_available(cursor);
        if (bytes.size == 0)
            return ckpt_cursor_overrun(cursor);
        const uint8_t *end = memchr(bytes.data, '\n', bytes.size);
        bytes.size = end ? (size_t)(end - bytes.data) : bytes.size;
        add_text(op, bytes);
        op->size += bytes.size;
        cursor->offset += bytes.size + (end != NULL);
        if (end)
            return true;
    }
}

static bool take_two_lines(ckpt_cursor *cursor, ckpt_pickle_op *op)
{
    if (!take_line(cursor, op))
        return false;
    if (op->text_size && op->text[op->text_size - 1] == '\r')
        return ckpt_cursor_malformed(cursor, "a line of the pickle ends in CR LF");
    add_text(op, CKPT_LITERAL("."));
    return take_line(cursor, op);
}

static bool take_quoted_line(ckpt_cursor *cursor, ckpt_pickle_op *op)
{
    if (!take_line(cursor, op) || !op->has_text)
        return !ckpt_cursor_failed(cursor);
    size_t size = op->text_size;
    if (size < 2 || op->text[0] != op->text[size - 1] ||
        (op->text[0] != '\'' && op->text[0] != '"'))
        return ckpt_cursor_malformed(cursor, "expected a quoted string in the pickle");
    op->text_size -= 2;
    memmove(op->text, op->text + 1, op->text_size);
    return true;
}

static bool take_decimal_line(ckpt_cursor *cursor, ckpt_pickle_op *op)
{
    if (!take_line(cursor, op))
        return false;
    ckpt_bytes digits = ckpt_bytes_trim((ckpt_bytes){op->text, op->text_size});
    bool is_negative = ckpt_bytes_starts(digits, CKPT_LITERAL("-"));
    digits = ckpt_bytes_after(digits, is_negative);
    digits.size -= ckpt_bytes_ends(digits, CKPT_LITERAL("L"));
    uint64_t value;
    if (op->has_text && ckpt_bytes_decimal(digits, &value) && value <= INT64_MAX) {
        op->number = is_negative ? -(int64_t)value : (int64_t)value;
        return true;
    }
    bool is_huge = !op->has_text || ckpt_bytes_decimal(ckpt_bytes_first(digits, 18), &value);
    if (!is_huge || op->action != CKPT_OP_NUMBER)
        return ckpt_cursor_malformed(cursor, "expected a number in the pickle");
    op->action = CKPT_OP_OTHER;
    return true;
}

static bool take_number(ckpt_cursor *cursor, uint64_t width, bool is_signed, ckpt_pickle_op *op)
{
    uint64_t value;
    if (width > sizeof value) {
        op->action = CKPT_OP_OTHER;
        return ckpt_cursor_skip(cursor, width);
    }
    if (!ckpt_cursor_uint_le(cursor, width, &value))
        return false;
    if (is_signed && width && width < sizeof value && value >> (8 * width - 1))
        value |= UINT64_MAX << 8 * width;
    op->number = (int64_t)value;
    return true;
}

static bool take_counted(ckpt_cursor *cursor, size_t width, ckpt_pickle_op *op)
{
    if (!ckpt_cursor_uint_le(cursor, width, &op->size))
        return false;
    op->offset = cursor->offset;
    op->has_text = op->action != CKPT_OP_BYTES && op->size <= sizeof op->text;
    if (!op->has_text)
        return ckpt_cursor_skip(cursor, op->size);
    ckpt_bytes text;
    if (!ckpt_cursor_take(cursor, op->size, &text))
        return false;
    if (op->action == CKPT_OP_STRING && ckpt_python_utf8_valid_size(text) < text.size)
        return ckpt_fault_set(cursor->fault, CKPT_FAULT_MALFORMED, op->offset,
                              "a string in the pickle is not UTF-8");
    add_text(op, text);
    return true;
}

static bool take_operand(ckpt_cursor *cursor, const opcode *code, ckpt_pickle_op *op)
{
    uint64_t size;
    switch ((operand_kind)code->operand) {
    case NOTHING:
    case CONSTANT:
        op->number = code->width;
        return true;
    case UNSIGNED:
    case SIGNED:
        return take_number(cursor, code->width, code->operand == SIGNED, op);
    case COUNTED:
        return take_counted(cursor, code->width, op);
    case COUNTED_LONG:
        return ckpt_cursor_uint_le(cursor, code->width, &size) &&
               take_number(cursor, size, true, op);
    case LINE:
        return take_line(cursor, op);
    case QUOTED_LINE:
        return take_quoted_line(cursor, op);
    case DECIMAL_LINE:
        return take_decimal_line(cursor, op);
    case TWO_LINES:
        return take_two_lines(cursor, op);
    }
    return false;
}

bool ckpt_pickle_take_op(ckpt_cursor *cursor, ckpt_pickle_op *op)
{
    const uint8_t *byte = ckpt_cursor_peek(cursor, 1);
    if (!byte)
        return false;
    const opcode *code = &opcodes[*byte];
    if (code->action == CKPT_OP_UNKNOWN)
        return ckpt_cursor_malformed(cursor, "expected a pickle opcode");
    op->action = code->action;
    op->pops = code->pops;
    op->offset = ++cursor->offset;
    op->size = op->text_size = 0;
    op->has_text = code->operand >= LINE;
    return take_operand(cursor, code, op);
}
