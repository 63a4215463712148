#include "keras/hdf5/elements.h"

enum {
    INTEGER,
    FLOAT,
    TIME,
    STRING,
    BIT_FIELD,
    UNTYPED,
    COMPOUND,
    REFERENCE,
    ENUMERATION,
    VARIABLE,
    ARRAY,
    COMPLEX,
};

enum { NEWEST_TYPE = 5, IS_BIG_ENDIAN = 1 << 0, IS_SIGNED = 1 << 3, IS_VAX_ORDER = 1 << 6 };

/* How every datatype begins. */
typedef struct {
    unsigned class, version;
    uint32_t bits, size;
} type_prefix;

static bool read_prefix(ckpt_cursor *cursor, type_prefix *prefix)
{
    uint32_t word;
    if (!ckpt_cursor_u32le(cursor, &word) || !ckpt_cursor_u32le(cursor, &prefix->size))
        return false;
    prefix->class = word & 0xf;
    prefix->version = word >> 4 & 0xf;
    prefix->bits = word >> 8;
    return true;
}

static bool has_two_members(const type_prefix *prefix)
{
    return (uint16_t)prefix->bits == 2;
}

static const ckpt_dtype *float_named_by(const type_prefix *prefix, const uint8_t *properties)
{
    static const struct {
        ckpt_dtype_id id;
        uint8_t exponent_bits, mantissa_bits;
    } floats[] = {{CKPT_F16, 5, 10}, {CKPT_BF16, 8, 7}, {CKPT_F32, 8, 23}, {CKPT_F64, 11, 52}};
    for (size_t i = 0; i < CKPT_COUNT(floats) && !(prefix->bits & IS_VAX_ORDER); i++) {
        const uint8_t places[] = {floats[i].mantissa_bits, floats[i].exponent_bits, 0,
                                  floats[i].mantissa_bits};
        if (ckpt_dtypes[floats[i].id].block_size == prefix->size &&
            memcmp(properties + 4, places, sizeof places) == 0)
            return &ckpt_dtypes[floats[i].id];
    }
    return NULL;
}

/* The properties of an integer or a float. `dtype` stays NULL for an unusual one. */
static bool read_number(ckpt_cursor *cursor, const type_prefix *prefix, ckpt_h5_type *type)
{
    ckpt_cursor start = *cursor;
    ckpt_bytes properties;
    if (!ckpt_cursor_take(cursor, prefix->class == FLOAT ? 12 : 4, &properties))
        return false;
    uint64_t first_bit = ckpt_load_u16le(properties.data);
    uint64_t precision = ckpt_load_u16le(properties.data + 2);
    if (!precision || first_bit + precision > UINT64_C(8) * prefix->size)
        return ckpt_cursor_malformed(&start, "the bits of a number do not fit its size");
    type->big_endian = (prefix->bits & IS_BIG_ENDIAN) != 0;
    type->dtype = prefix->class == FLOAT
                      ? float_named_by(prefix, properties.data)
                      : ckpt_dtype_of_kind(prefix->bits & IS_SIGNED ? 'i' : 'u', prefix->size);
    return true;
}

static bool read_inner_number(ckpt_cursor *cursor, unsigned class, ckpt_h5_type *type)
{
    type_prefix prefix;
    return read_prefix(cursor, &prefix) && prefix.class == class &&
           read_number(cursor, &prefix, type) && type->dtype;
}

/* One half of a complex number as h5py stores it: a float member with a name of one letter. */
static bool read_part(ckpt_cursor *cursor, const type_prefix *compound, ckpt_bytes name,
                      ckpt_h5_type *part)
{
    size_t padding_and_place = compound->version == 1 ? 38 : compound->version == 2 ? 10 : 1;
    return ckpt_cursor_expect(cursor, name, NULL) && ckpt_cursor_skip(cursor, padding_and_place) &&
           read_inner_number(cursor, FLOAT, part);
}

static void name_enumeration(ckpt_cursor *cursor, const type_prefix *prefix, ckpt_h5_type *type)
{
    ckpt_h5_type base;
    if (!read_inner_number(cursor, INTEGER, &base) || base.dtype->block_size != prefix->size)
        return;
    bool is_bool = has_two_members(prefix) && prefix->size == 1 &&
                   ckpt_cursor_expect(cursor, CKPT_LITERAL("FALSE\0"), NULL);
    type->dtype = is_bool ? CKPT_DTYPE(BOOL) : base.dtype;
    type->big_endian = base.big_endian;
}

static void name_complex(ckpt_cursor *cursor, const type_prefix *prefix, ckpt_h5_type *type)
{
    ckpt_h5_type real, imaginary;
    bool is_complex = prefix->class == COMPLEX
                          ? read_inner_number(cursor, FLOAT, &real)
                          : has_two_members(prefix) &&
                                read_part(cursor, prefix, CKPT_LITERAL("r\0"), &real) &&
                                read_part(cursor, prefix, CKPT_LITERAL("i\0"), &imaginary) &&
                                real.dtype == imaginary.dtype;
    if (!is_complex || prefix->size != 2 * real.dtype->block_size)
        return;
    type->dtype = ckpt_dtype_of_kind('c', prefix->size);
    type->big_endian = real.big_endian;
}

/* Recognises the enumerations and compounds that NumPy has a name for. Others are no fault. */
static void name_composite(ckpt_cursor cursor, const type_prefix *prefix, ckpt_h5_type *type)
{
    ckpt_fault ignored = {0};
    cursor.fault = &ignored;
    if (prefix->class == ENUMERATION)
        name_enumeration(&cursor, prefix, type);
    else if (prefix->class == COMPOUND || prefix->class == COMPLEX)
        name_complex(&cursor, prefix, type);
}

static bool read_own_type(ckpt_h5 *h5, const ckpt_cursor *body, ckpt_h5_type *type)
{
    enum { VARIABLE_KIND = 0xf, VARIABLE_STRING = 1 };
    ckpt_cursor cursor = *body;
    type_prefix prefix;
    if (!read_prefix(&cursor, &prefix) ||
        !ckpt_h5_knows_version(h5, body, "a datatype", prefix.version, NEWEST_TYPE))
        return false;
    if (!prefix.size || prefix.class > COMPLEX)
        return CKPT_H5_MALFORMED(h5, body->offset,
                                 "a datatype has the impossible class %u and size %" PRIu32,
                                 prefix.class, prefix.size);
    *type = (ckpt_h5_type){.size = prefix.size,
                           .is_untyped = prefix.class == UNTYPED,
                           .is_indirect = prefix.class == VARIABLE};
    if (prefix.class == STRING ||
        (prefix.class == VARIABLE && (prefix.bits & VARIABLE_KIND) == VARIABLE_STRING))
        type->dtype = CKPT_DTYPE(STRING);
    else if (prefix.class > FLOAT)
        name_composite(cursor, &prefix, type);
    else if (!read_number(&cursor, &prefix, type))
        return false;
    if (!type->dtype)
        type->dtype = CKPT_DTYPE(OPAQUE);
    return true;
}

static bool read_named_type(ckpt_h5 *h5, uint64_t address, ckpt_h5_type *type)
{
    ckpt_arena *scratch = ckpt_scratch(h5->job);
    ckpt_map_value *slot = ckpt_map_put_number(scratch, &h5->named_types, address, NULL);
    if (!slot)
        return false;
    if (slot->pointer) {
        *type = *(const ckpt_h5_type *)slot->pointer;
        return true;
    }
    ckpt_h5_header header;
    if (!ckpt_h5_read_header(h5, address, &header))
        return false;
    const ckpt_h5_message *message = ckpt_h5_find_message(&header, CKPT_H5_DATATYPE);
    if (!message)
        return CKPT_H5_MALFORMED(h5, h5->base + address, "a named type has no datatype");
    ckpt_h5_type *kept = CKPT_NEW(scratch, ckpt_h5_type);
    if (!kept || !read_own_type(h5, &message->body, kept))
        return false;
    slot->pointer = kept;
    *type = *kept;
    return true;
}

bool ckpt_h5_read_type(ckpt_h5 *h5, const ckpt_h5_message *message, ckpt_h5_type *type)
{
    enum { IN_SHARED_TABLE = 1, FIRST_VERSION_PADDING = 14 };
    if (!message->is_shared)
        return read_own_type(h5, &message->body, type);
    ckpt_cursor body = message->body;
    uint8_t version, place;
    uint64_t address;
    if (!ckpt_h5_read_version(h5, &body, "a shared datatype", 3, &version) ||
        !ckpt_cursor_u8(&body, &place))
        return false;
    if (version == 3 && place == IN_SHARED_TABLE)
        return ckpt_h5_skip_shared(h5, &message->body);
    return ckpt_cursor_skip(&body, version == 1 ? FIRST_VERSION_PADDING : 0) &&
           ckpt_cursor_u64le(&body, &address) && read_named_type(h5, address, type);
}

static bool read_dimensions(ckpt_cursor *body, uint32_t rank, uint64_t *dimensions)
{
    for (uint32_t i = 0; i < rank; i++)
        if (!ckpt_cursor_u64le(body, &dimensions[i]))
            return false;
    return true;
}

bool ckpt_h5_read_space(ckpt_h5 *h5, const ckpt_h5_message *message, ckpt_h5_space *space)
{
    enum { HAS_LIMITS = 1 << 0, NULL_SPACE = 2 };
    ckpt_cursor body = message->body;
    uint8_t version, rank, flags, kind;
    if (message->is_shared)
        return ckpt_h5_skip_shared(h5, &body);
    if (!ckpt_h5_read_version(h5, &body, "a dataspace", 2, &version) ||
        !ckpt_cursor_u8(&body, &rank) || !ckpt_cursor_u8(&body, &flags) ||
        !ckpt_cursor_u8(&body, &kind) || !ckpt_cursor_skip(&body, version == 1 ? 4 : 0))
        return false;
    if (rank > CKPT_H5_MAX_RANK)
        return CKPT_H5_MALFORMED(h5, message->body.offset,
                                 "a shape has %d dimensions, of 32 at most", rank);
    *space = (ckpt_h5_space){.rank = rank};
    if (!read_dimensions(&body, rank, space->shape))
        return false;
    memcpy(space->limits, space->shape, sizeof space->limits);
    if (flags & HAS_LIMITS && !read_dimensions(&body, rank, space->limits))
        return false;
    for (uint32_t i = 0; i < rank; i++)
        if (space->shape[i] > space->limits[i])
            return CKPT_H5_MALFORMED(h5, message->body.offset,
                                     "a dimension of %" PRIu64 " exceeds its limit of %" PRIu64,
                                     space->shape[i], space->limits[i]);
    return (version == 2 && kind == NULL_SPACE) ||
           ckpt_shape_count(space->shape, rank, &space->count) ||
           CKPT_H5_MALFORMED(h5, message->body.offset, "a shape has 2^64 elements or more");
}
