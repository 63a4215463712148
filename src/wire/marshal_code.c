/* The fields of a code object in each version, and what the interpreter demands of them. */
#include "wire/marshal_walk.h"

enum {
    CO_VARARGS = 0x04,
    CO_VARKEYWORDS = 0x08,
    CO_FAST_LOCAL = 0x20,
    ZERO_RUN = 32, /* longer than the inline cache of any instruction */
};

/* clang-format off */
typedef enum {
    ARGCOUNT, POSONLY, KWONLY, NLOCALS, STACKSIZE, FLAGS, FIRSTLINENO, /* bare integers */
    BYTECODE, CONSTS, NAMES, VARNAMES, FREEVARS, CELLVARS, KINDS, FILENAME, NAME, QUALNAME,
    LINETABLE, EXCEPTIONTABLE,
    END
} field;

static const struct {
    unsigned since;
    uint8_t fields[END];
} layouts[] = {
    {CKPT_PYTHON(3, 11), {ARGCOUNT, POSONLY, KWONLY, STACKSIZE, FLAGS, BYTECODE, CONSTS, NAMES,
        VARNAMES, KINDS, FILENAME, NAME, QUALNAME, FIRSTLINENO, LINETABLE, EXCEPTIONTABLE, END}},
    {CKPT_PYTHON(3, 8), {ARGCOUNT, POSONLY, KWONLY, NLOCALS, STACKSIZE, FLAGS, BYTECODE, CONSTS,
        NAMES, VARNAMES, FREEVARS, CELLVARS, FILENAME, NAME, FIRSTLINENO, LINETABLE, END}},
    {CKPT_PYTHON(3, 0), {ARGCOUNT, KWONLY, NLOCALS, STACKSIZE, FLAGS, BYTECODE, CONSTS,
        NAMES, VARNAMES, FREEVARS, CELLVARS, FILENAME, NAME, FIRSTLINENO, LINETABLE, END}},
    {0, {ARGCOUNT, NLOCALS, STACKSIZE, FLAGS, BYTECODE, CONSTS,
        NAMES, VARNAMES, FREEVARS, CELLVARS, FILENAME, NAME, FIRSTLINENO, LINETABLE, END}},
};

static const uint32_t demands[END] = {
    [BYTECODE] = MARSHAL_BYTES, [KINDS] = MARSHAL_BYTES,
    [LINETABLE] = MARSHAL_BYTES, [EXCEPTIONTABLE] = MARSHAL_BYTES,
    [CONSTS] = MARSHAL_TUPLE,
    [NAMES] = MARSHAL_TUPLE | MARSHAL_NAMES, [VARNAMES] = MARSHAL_TUPLE | MARSHAL_NAMES,
    [FREEVARS] = MARSHAL_TUPLE | MARSHAL_NAMES, [CELLVARS] = MARSHAL_TUPLE | MARSHAL_NAMES,
    [FILENAME] = MARSHAL_NAME, [NAME] = MARSHAL_NAME, [QUALNAME] = MARSHAL_NAME,
};
/* clang-format on */

typedef struct {
    const uint8_t *start;
    int32_t numbers[BYTECODE];
    marshal_object bytecode, consts, varnames, kinds;
    uint32_t unmet; /* traits that some field lacks */
} code_object;

static const char bad_argument[] = "SystemError: bad argument to internal function";

static bool holds_nul(marshal_object text)
{
    bool is_new = (text.traits & (MARSHAL_NAME | MARSHAL_SHARED)) == MARSHAL_NAME;
    return is_new && memchr(text.data, 0, text.size);
}

static bool read_fields(marshal_walk *walk, code_object *code)
{
    size_t layout = 0;
    while (walk->version < layouts[layout].since)
        layout++;
    for (const uint8_t *next = layouts[layout].fields; *next != END; next++) {
        if (*next < BYTECODE) {
            if (!ckpt_marshal_i32(walk, &code->numbers[*next]))
                return false;
            continue;
        }
        marshal_object object = ckpt_marshal_object(walk);
        if (!object.traits)
            return false;
        code->unmet |= demands[*next] & ~object.traits;
        if (walk->is_pypy && (*next == FILENAME || *next == NAME) && holds_nul(object))
            code->unmet |= MARSHAL_NAME;
        if (*next == BYTECODE)
            code->bytecode = object;
        else if (*next == CONSTS)
            code->consts = object;
        else if (*next == VARNAMES)
            code->varnames = object;
        else if (*next == KINDS)
            code->kinds = object;
    }
    return true;
}

static bool has_valid_numbers(const marshal_walk *walk, const int32_t *numbers)
{
    if (numbers[ARGCOUNT] < 0 || numbers[KWONLY] < 0 || numbers[NLOCALS] < 0)
        return false;
    return walk->version < CKPT_PYTHON(3, 8) || walk->is_pypy ||
           (numbers[STACKSIZE] >= 0 && numbers[FLAGS] >= 0 && numbers[POSONLY] >= 0 &&
            numbers[POSONLY] <= numbers[ARGCOUNT]);
}

static bool arguments_fit(marshal_walk *walk, const code_object *code)
{
    const int32_t *numbers = code->numbers;
    int64_t unplaced = (int64_t)numbers[ARGCOUNT] + numbers[KWONLY] +
                       !!(numbers[FLAGS] & CO_VARARGS) + !!(numbers[FLAGS] & CO_VARKEYWORDS);
    if (walk->version < CKPT_PYTHON(3, 11))
        return walk->version < CKPT_PYTHON(3, 0) || unplaced <= code->varnames.size;
    /* Any number of code objects may share one long table, so the work on them is rationed. */
    for (uint32_t i = 0; i < code->kinds.size && unplaced && walk->effort; i++, walk->effort--)
        unplaced -= !!(code->kinds.data[i] & CO_FAST_LOCAL);
    return !unplaced || !walk->effort;
}

/* No opcode is 0, and the loader does not look: the interpreter dies when it gets there. */
static const uint8_t *find_zeros(marshal_object bytecode)
{
    if (bytecode.size == 0 || bytecode.data[0] == 0)
        return bytecode.data;
    for (size_t at = 0; at + ZERO_RUN <= bytecode.size; at += ZERO_RUN) {
        uint64_t seen = 0;
        for (size_t i = 0; i < ZERO_RUN; i += sizeof seen)
            seen |= ckpt_load_u64le(bytecode.data + at + i);
        if (!seen)
            return bytecode.data + at;
    }
    return NULL;
}

/* In the order of the interpreter's own tests, so that the exception is the same. */
static marshal_object validate(marshal_walk *walk, const code_object *code)
{
    bool has_kinds = walk->version >= CKPT_PYTHON(3, 11);
    bool is_odd = walk->version >= CKPT_PYTHON(3, 0) && code->bytecode.size % 2;
    if (!has_valid_numbers(walk, code->numbers))
        return ckpt_marshal_reject(walk, code->start, "a count in a code object is out of range",
                                   bad_argument);
    if (code->unmet & ~MARSHAL_NAMES)
        return ckpt_marshal_reject(walk, code->start, "a field of a code object has the wrong type",
                                   bad_argument);
    if (has_kinds && code->kinds.size != code->varnames.size)
        return ckpt_marshal_reject(walk, code->start, "variables and their kinds differ in number",
                                   bad_argument);
    if (has_kinds && is_odd)
        return ckpt_marshal_reject(walk, code->start, "bytecode ends within an instruction",
                                   "ValueError: code: co_code is malformed");
    if (code->unmet)
        return ckpt_marshal_reject(walk, code->start, "a name in a code object is no string",
                                   walk->version < CKPT_PYTHON(3, 9)
                                       ? NULL
                                       : "SystemError: non-string found in code slot");
    if (!arguments_fit(walk, code))
        return ckpt_marshal_reject(walk, code->start,
                                   "a function has more arguments than variables",
                                   has_kinds ? "ValueError: code: co_varnames is too small"
                                             : "ValueError: code: varnames is too small");
    const uint8_t *zeros =
        code->bytecode.traits & MARSHAL_SHARED ? NULL : find_zeros(code->bytecode);
    if (zeros)
        return ckpt_marshal_reject(walk, zeros, "zeros stand in place of instructions", NULL);

    if (is_odd)
        ckpt_marshal_remark(walk, code->start, "bytecode ends within an instruction");
    if (!has_kinds && (uint32_t)code->numbers[NLOCALS] != code->varnames.size)
        ckpt_marshal_remark(walk, code->start, "variables and their names differ in number");
    uint32_t hashable = code->consts.traits & MARSHAL_HASHABLE;
    return (marshal_object){MARSHAL_READ | MARSHAL_CODE | hashable};
}

marshal_object ckpt_marshal_code(marshal_walk *walk)
{
    code_object code = {.start = walk->at - 1};
    return read_fields(walk, &code) ? validate(walk, &code) : (marshal_object){0};
}
