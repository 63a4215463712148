#include "base/text.h"
#include "wire/marshal_walk.h"

enum {
    FLAG_REF = 0x80,
    MAX_DEPTH = 2000,
    DIGIT_LIMIT = 1 << 15,
    PLAIN = MARSHAL_READ | MARSHAL_HASHABLE,
    BYTES_PER_REFERENCE = 64, /* a first guess, which spares the table most of its growing */
};

#define BAD_DATA(why) "ValueError: bad marshal data (" why ")"

static const char no_object[] = "EOFError: EOF read where object expected";
static const char no_size[] = "EOFError: EOF read where not expected";
static const char too_short[] = "EOFError: marshal data too short";
static const marshal_object failed = {0};

static bool is_python2(const marshal_walk *walk)
{
    return walk->version < CKPT_PYTHON(3, 0);
}

static size_t left(const marshal_walk *walk)
{
    return (size_t)(walk->end - walk->at);
}

static marshal_object stop(marshal_walk *walk, ckpt_fault fault, const char *exception)
{
    walk->result.fault = fault;
    walk->result.exception = exception;
    return failed;
}

static marshal_object cut(marshal_walk *walk, const char *exception)
{
    ckpt_fault fault = {CKPT_FAULT_CUT, (uint64_t)(walk->at - walk->start)};
    return stop(walk, fault, is_python2(walk) ? no_object : exception);
}

marshal_object ckpt_marshal_reject(marshal_walk *walk, const uint8_t *at, const char *reason,
                                   const char *exception)
{
    ckpt_fault fault = {CKPT_FAULT_MALFORMED, (uint64_t)(at - walk->start), reason};
    return stop(walk, fault, exception);
}

void ckpt_marshal_remark(marshal_walk *walk, const uint8_t *at, const char *reason)
{
    ckpt_fault_set(&walk->result.oddity, CKPT_FAULT_MALFORMED, (uint64_t)(at - walk->start),
                   reason);
}

/* NULL if the input ends first. */
static inline const uint8_t *take(marshal_walk *walk, size_t size)
{
    if (size > left(walk)) {
        cut(walk, too_short);
        return NULL;
    }
    walk->at += size;
    return walk->at - size;
}

bool ckpt_marshal_lack_i32(marshal_walk *walk)
{
    return cut(walk, too_short).traits;
}

/* Python 2 reads the lost bytes of a size or an index as 0xFF, and then refuses the value. */
static marshal_object cut_number(marshal_walk *walk)
{
    if (is_python2(walk))
        walk->result.exception = BAD_DATA("out of range");
    return failed;
}

/* A length or a count, of one byte or of four. */
static inline bool read_size(marshal_walk *walk, bool is_short, uint32_t *size)
{
    if (is_short) {
        if (!left(walk))
            return cut(walk, walk->version >= CKPT_PYTHON(3, 11) ? no_size : no_object).traits;
        *size = *walk->at++;
        return true;
    }
    int32_t value;
    if (!ckpt_marshal_i32(walk, &value))
        return cut_number(walk).traits;
    *size = (uint32_t)value;
    return value >= 0 || ckpt_marshal_reject(walk, walk->at - sizeof value, "a size is negative",
                                             BAD_DATA("size out of range"))
                             .traits;
}

/* Numbers */

static marshal_object read_fixed(marshal_walk *walk, size_t size)
{
    return take(walk, size) ? (marshal_object){PLAIN} : failed;
}

static marshal_object read_long(marshal_walk *walk)
{
    int32_t signed_count;
    if (!ckpt_marshal_i32(walk, &signed_count))
        return failed;
    for (int64_t count = llabs(signed_count); count > 0; count--) {
        const uint8_t *digit = take(walk, sizeof(uint16_t));
        if (!digit)
            return cut_number(walk);
        if (ckpt_load_u16le(digit) >= DIGIT_LIMIT)
            return ckpt_marshal_reject(walk, digit, "a digit of an integer exceeds 15 bits",
                                       BAD_DATA("digit out of range in long"));
        if (count == 1 && ckpt_load_u16le(digit) == 0)
            return ckpt_marshal_reject(walk, digit, "an integer has a leading zero",
                                       BAD_DATA("unnormalized long data"));
    }
    return (marshal_object){PLAIN};
}

/* As repr() spells them, which only old writers do. */
static marshal_object read_spelled_floats(marshal_walk *walk, unsigned count)
{
    static const char spelling[] = "0123456789+-.eEinfatyINFATY";
    while (count--) {
        uint32_t size = 0;
        const uint8_t *text = read_size(walk, true, &size) ? take(walk, size) : NULL;
        if (!text)
            return failed;
        size_t valid = 0;
        while (valid < size && text[valid] && strchr(spelling, text[valid]))
            valid++;
        if (valid == 0 || (valid < size && text[valid]))
            return ckpt_marshal_reject(walk, text, "a float is not spelled as a number",
                                       "ValueError: could not convert string to float");
    }
    return (marshal_object){PLAIN};
}

/* Strings */

static inline marshal_object read_bytes(marshal_walk *walk, bool is_short, uint32_t traits)
{
    uint32_t size = 0;
    const uint8_t *data = read_size(walk, is_short, &size) ? take(walk, size) : NULL;
    return data ? (marshal_object){PLAIN | traits, size, data} : failed;
}

/* Reads whole words, of which the last may begin before the text but not before the file. */
__attribute__((always_inline)) static inline bool is_ascii(const marshal_walk *walk,
                                                           marshal_object text)
{
    const uint8_t *end = text.data + text.size;
    uint64_t seen = 0;
    if (text.size && end - walk->start >= 8)
        seen = ckpt_load_u64le(end - 8) >> 8 * (8 - ckpt_min(text.size, 8));
    for (const uint8_t *at = text.data; end - at > 8; at += 8)
        seen |= ckpt_load_u64le(at);
    return !(seen & UINT64_C(0x8080808080808080));
}

static inline marshal_object read_ascii(marshal_walk *walk, bool is_short)
{
    marshal_object text = read_bytes(walk, is_short, MARSHAL_NAME);
    if (text.traits && !is_ascii(walk, text)) {
        static const char reason[] = "an ASCII string holds a byte above 127";
        if (walk->is_pypy)
            return ckpt_marshal_reject(walk, text.data, reason, NULL);
        ckpt_marshal_remark(walk, text.data, reason);
    }
    return text;
}

static marshal_object read_unicode(marshal_walk *walk)
{
    marshal_object text = read_bytes(walk, false, is_python2(walk) ? 0 : MARSHAL_NAME);
    size_t valid = ckpt_python_utf8_valid_size((ckpt_bytes){text.data, text.size});
    if (valid < text.size)
        return ckpt_marshal_reject(walk, text.data + valid, "a string is not UTF-8",
                                   "UnicodeDecodeError");
    return text;
}

/* References */

static inline bool share(marshal_walk *walk, marshal_object object)
{
    return CKPT_PUSH(walk->arena, &walk->shared, object) ||
           stop(walk, (ckpt_fault){CKPT_FAULT_INTERRUPTED}, NULL).traits;
}

static inline marshal_object read_reference(marshal_walk *walk)
{
    int32_t index;
    if (!ckpt_marshal_i32(walk, &index))
        return cut_number(walk);
    if ((uint32_t)index >= walk->shared.count || !walk->shared.items[index].traits)
        return ckpt_marshal_reject(walk, walk->at - sizeof index, "a reference names no object",
                                   is_python2(walk) ? BAD_DATA("string ref out of range")
                                                    : BAD_DATA("invalid reference"));
    marshal_object object = walk->shared.items[index];
    object.traits |= MARSHAL_SHARED;
    return object;
}

/* Containers */

static marshal_object read_any(marshal_walk *walk);

static marshal_object read_with_care(marshal_walk *walk)
{
    marshal_object object = read_any(walk);
    if (object.traits & MARSHAL_NULL)
        return ckpt_marshal_reject(walk, walk->at - 1, "the end of a dict stands for an object",
                                   "TypeError: NULL object in marshal data");
    return object;
}

/* The longest short string, with its type and size. */
enum { ROOM_FOR_SHORTCUT = UINT8_MAX + 2 };

/*
 * References, short names, None and bytes are nine objects in ten. Far from the end of the input,
 * sound ones are read here without a call; anything else is left to the careful route.
 */
__attribute__((always_inline)) static inline marshal_object read_object(marshal_walk *walk)
{
    const uint8_t *at = walk->at;
    if (at >= walk->shortcuts_end || walk->depth >= MAX_DEPTH)
        return read_with_care(walk);
    uint8_t type = at[0] & (uint8_t)~FLAG_REF;
    uint32_t number = ckpt_load_u32le(at + 1);
    if (type == 'r' && number < walk->shared.count && walk->shared.items[number].traits) {
        marshal_object object = walk->shared.items[number];
        walk->at = at + 1 + sizeof number;
        return (marshal_object){object.traits | MARSHAL_SHARED, object.size, object.data};
    }
    if (type == 'N') {
        walk->at = at + 1;
        return (marshal_object){PLAIN};
    }
    marshal_object text = {PLAIN | MARSHAL_NAME, at[1], at + 2};
    if (type == 's' && number <= ckpt_min(left(walk) - 1 - sizeof number, INT32_MAX))
        text = (marshal_object){PLAIN | MARSHAL_BYTES, number, at + 1 + sizeof number};
    else if ((type | 0x20) != 'z' || !is_ascii(walk, text))
        return read_with_care(walk);
    if (walk->shared.count == walk->shared.capacity)
        return read_with_care(walk);
    walk->shared.items[walk->shared.count] = text;
    walk->shared.count += at[0] / FLAG_REF;
    walk->at = text.data + text.size;
    return text;
}

marshal_object ckpt_marshal_object(marshal_walk *walk)
{
    return read_object(walk);
}

static marshal_object unhashable(marshal_walk *walk)
{
    return ckpt_marshal_reject(walk, walk->at - 1, "a set member or a key is mutable",
                               "TypeError: unhashable type");
}

/* Gives the traits that all of them have. */
static inline uint32_t read_items(marshal_walk *walk, uint32_t count)
{
    uint32_t traits = PLAIN | MARSHAL_NAME;
    while (count-- && traits)
        traits &= read_object(walk).traits;
    return traits;
}

static marshal_object read_tuple(marshal_walk *walk, bool is_short)
{
    uint32_t count = 0;
    uint32_t traits = read_size(walk, is_short, &count) ? read_items(walk, count) : 0;
    uint32_t kind = MARSHAL_TUPLE | (traits & MARSHAL_NAME ? MARSHAL_NAMES : 0);
    return traits ? (marshal_object){(traits & PLAIN) | kind, count} : failed;
}

static marshal_object read_collection(marshal_walk *walk, uint8_t type)
{
    uint32_t count = 0;
    if (!read_size(walk, false, &count))
        return failed;
    while (count--) {
        uint32_t traits = read_items(walk, 1);
        if (!traits)
            return failed;
        if (type != '[' && !(traits & MARSHAL_HASHABLE))
            return unhashable(walk);
    }
    return (marshal_object){type == '>' ? PLAIN : MARSHAL_READ};
}

static marshal_object read_dict(marshal_walk *walk, uint32_t traits)
{
    for (;;) {
        marshal_object key = read_any(walk);
        marshal_object value = key.traits && !(key.traits & MARSHAL_NULL) ? read_any(walk) : key;
        if (!value.traits)
            return failed;
        if (value.traits & MARSHAL_NULL)
            return (marshal_object){traits};
        if (!(key.traits & MARSHAL_HASHABLE))
            return unhashable(walk);
        traits &= value.traits;
    }
}

/* Objects */

/* The types that not every version has. */
static bool is_known(const marshal_walk *walk, uint8_t type)
{
    switch (type) {
    case 'R':
        return is_python2(walk);
    case 'r':
    case 'a':
    case 'A':
    case 'z':
    case 'Z':
    case ')':
        return !is_python2(walk);
    case ':':
        return walk->version >= CKPT_PYTHON(3, 14);
    case '}':
        return walk->version >= CKPT_PYTHON(3, 15);
    default:
        return true;
    }
}

/* clang-format off */
static inline marshal_object read_payload(marshal_walk *walk, uint8_t type)
{
    uint32_t bytes = is_python2(walk) ? MARSHAL_BYTES | MARSHAL_NAME : MARSHAL_BYTES;
    switch (is_known(walk, type) ? type : '?') {
    case '0': return (marshal_object){MARSHAL_READ | MARSHAL_NULL};
    case 'N': case 'T': case 'F': case '.': case 'S': return (marshal_object){PLAIN};
    case 'i': return read_fixed(walk, sizeof(int32_t));
    case 'I': case 'g': return read_fixed(walk, sizeof(double));
    case 'y': return read_fixed(walk, 2 * sizeof(double));
    case 'f': return read_spelled_floats(walk, 1);
    case 'x': return read_spelled_floats(walk, 2);
    case 'l': return read_long(walk);
    case 's': return read_bytes(walk, false, bytes);
    case 't': return is_python2(walk) ? read_bytes(walk, false, bytes) : read_unicode(walk);
    case 'u': return read_unicode(walk);
    case 'a': case 'A': return read_ascii(walk, false);
    case 'z': case 'Z': return read_ascii(walk, true);
    case 'r': case 'R': return read_reference(walk);
    case '(': return read_tuple(walk, false);
    case ')': return read_tuple(walk, true);
    case '[': case '<': case '>': return read_collection(walk, type);
    case '{': return read_dict(walk, MARSHAL_READ);
    case '}': return read_dict(walk, PLAIN);
    case ':': return (marshal_object){read_items(walk, 3) & PLAIN};
    case 'c': return ckpt_marshal_code(walk);
    default:
        return ckpt_marshal_reject(walk, walk->at - 1, "a byte is no type of object",
                                   BAD_DATA("unknown type code"));
    }
}

/* What a reference to an object gives while that is still being read; false if it never can. */
static inline bool has_slot(uint8_t type, uint32_t *traits)
{
    switch (type) {
    case '0': case 'N': case 'T': case 'F': case '.': case 'S': case 'r': return false;
    case '(': case ')': *traits = PLAIN | MARSHAL_TUPLE; return true;
    case '[': case '<': case '{': *traits = MARSHAL_READ; return true;
    default: *traits = 0; return true;
    }
}
/* clang-format on */

static marshal_object read_any(marshal_walk *walk)
{
    if (!left(walk))
        return cut(walk, no_object);
    if (walk->depth >= MAX_DEPTH)
        return ckpt_marshal_reject(walk, walk->at, "objects are nested more than 2,000 deep",
                                   "ValueError: recursion limit exceeded");
    uint8_t code = *walk->at++;
    uint8_t type = is_python2(walk) ? code : (uint8_t)(code & ~FLAG_REF);

    /* Python 2 shares interned strings only. An object takes its index before its children do. */
    marshal_object object = {0};
    size_t slot = walk->shared.count;
    bool is_shared =
        (is_python2(walk) ? type == 't' : type != code) && has_slot(type, &object.traits);
    if (is_shared && !share(walk, object))
        return failed;

    walk->depth++;
    object = type == ')' && !is_python2(walk) ? read_tuple(walk, true) : read_payload(walk, type);
    walk->depth--;
    if (is_shared)
        walk->shared.items[slot] = object;
    return object;
}

ckpt_marshal_result ckpt_marshal_walk_code(ckpt_arena *arena, ckpt_bytes file, size_t offset,
                                           ckpt_marshal_dialect dialect)
{
    marshal_walk walk = {.start = file.data,
                         .at = file.data + offset,
                         .end = file.data + file.size,
                         .version = dialect.version,
                         .is_pypy = dialect.is_pypy,
                         .effort = 4 * (uint64_t)file.size,
                         .arena = arena};
    bool has_room = !is_python2(&walk) && file.size > ROOM_FOR_SHORTCUT;
    walk.shortcuts_end = has_room ? walk.end - ROOM_FOR_SHORTCUT : walk.start;
    size_t slots = ckpt_min(file.size, CKPT_MIB) / BYTES_PER_REFERENCE + 1;
    walk.shared.items = ckpt_arena_alloc(arena, slots * sizeof(marshal_object));
    walk.shared.capacity = slots;
    if (!walk.shared.items)
        return (ckpt_marshal_result){.fault.kind = CKPT_FAULT_INTERRUPTED};

    marshal_object top = read_with_care(&walk);
    if (top.traits && !(top.traits & MARSHAL_CODE))
        ckpt_marshal_reject(&walk, file.data + offset, "the first object is not code",
                            "ImportError: Non-code object");
    walk.result.end = (uint64_t)(walk.at - walk.start);
    return walk.result;
}
