/*
 * https://numpy.org/doc/stable/reference/generated/numpy.lib.format.html
 *
 *     magic, major, minor, length (u16 in version 1, then u32), a Python dict literal
 */
#include "common/numpy_array.h"

enum { MAGIC_SIZE = 6, NEWEST_VERSION = 3, MAX_NESTING = 64, MAX_HEADER_SIZE = 16 << 20 };

typedef struct {
    ckpt_bytes rest;
    ckpt_npy_header *header;
    bool has_unknown_type;
} literal;

static bool accept(literal *l, const char *token)
{
    l->rest = ckpt_bytes_trim(l->rest);
    if (!ckpt_bytes_starts(l->rest, ckpt_bytes_of(token)))
        return false;
    l->rest = ckpt_bytes_after(l->rest, strlen(token));
    return true;
}

/* Escapes are stepped over and left as they are. */
static bool take_string(literal *l, ckpt_bytes *text)
{
    (void)(accept(l, "u") || accept(l, "b"));
    uint8_t quote = accept(l, "'") ? '\'' : accept(l, "\"") ? '"' : 0;
    for (size_t i = 0; quote && i < l->rest.size; i += 1 + (l->rest.data[i] == '\\'))
        if (l->rest.data[i] == quote) {
            *text = ckpt_bytes_first(l->rest, i);
            l->rest = ckpt_bytes_after(l->rest, i + 1);
            return true;
        }
    return false;
}

static size_t count_digits(ckpt_bytes text)
{
    size_t size = 0;
    while (size < text.size && text.data[size] >= '0' && text.data[size] <= '9')
        size++;
    return size;
}

static bool take_number(literal *l, uint64_t *number)
{
    l->rest = ckpt_bytes_trim(l->rest);
    ckpt_bytes digits = ckpt_bytes_first(l->rest, count_digits(l->rest));
    l->rest = ckpt_bytes_after(l->rest, digits.size);
    accept(l, "L");
    return ckpt_bytes_decimal(digits, number);
}

static bool take_shape(literal *l, uint64_t shape[CKPT_NPY_MAX_RANK], uint32_t *rank)
{
    *rank = 0;
    if (!accept(l, "("))
        return false;
    while (!accept(l, ")")) {
        if (*rank == CKPT_NPY_MAX_RANK || !take_number(l, &shape[(*rank)++]))
            return false;
        if (!accept(l, ","))
            return accept(l, ")");
    }
    return true;
}

bool ckpt_npy_parse_type(ckpt_bytes descr, ckpt_npy_header *header)
{
    static const struct {
        char kind;
        uint8_t unit_size;
        const char *name;
    } kinds[] = {{'b', 1, "bool"},   {'i', 1, "int"},        {'u', 1, "uint"},
                 {'f', 1, "float"},  {'c', 1, "complex"},    {'S', 1, "bytes"},
                 {'a', 1, "bytes"},  {'U', 4, "str"},        {'V', 1, "void"},
                 {'O', 0, "object"}, {'M', 1, "datetime64"}, {'m', 1, "timedelta64"}};
    header->big_endian = ckpt_bytes_starts(descr, CKPT_LITERAL(">"));
    descr = ckpt_bytes_after(descr, descr.size && descr.data[0] && strchr("<>|=", descr.data[0]));
    ckpt_bytes digits = ckpt_bytes_after(descr, 1);
    digits.size = count_digits(digits);
    for (size_t i = 0; descr.size && i < CKPT_COUNT(kinds); i++) {
        uint64_t count = 0;
        if (kinds[i].kind != (char)descr.data[0])
            continue;
        if (kinds[i].unit_size && (!ckpt_bytes_decimal(digits, &count) || count > INT32_MAX / 4))
            return false;
        const ckpt_dtype *known = ckpt_dtype_of_kind(kinds[i].kind, count);
        header->dtype =
            known ? *known : (ckpt_dtype){kinds[i].name, (uint32_t)count * kinds[i].unit_size, 1};
        header->has_objects |= kinds[i].unit_size == 0;
        return true;
    }
    return false;
}

static bool take_type(literal *l, unsigned depth, uint64_t *size);

/* (name, type) or (name, type, shape), where the name may be (title, name). */
static bool take_field(literal *l, unsigned depth, uint64_t *size)
{
    ckpt_bytes name;
    if (!accept(l, "(") || !(accept(l, "(") ? take_string(l, &name) && accept(l, ",") &&
                                                  take_string(l, &name) && accept(l, ")")
                                            : take_string(l, &name)))
        return false;
    if (!accept(l, ",") || !take_type(l, depth, size))
        return false;
    accept(l, ",");
    if (accept(l, ")"))
        return true;
    uint64_t shape[CKPT_NPY_MAX_RANK], count;
    uint32_t rank;
    return take_shape(l, shape, &rank) && ckpt_shape_count(shape, rank, &count) &&
           ckpt_multiply(*size, count, size) && accept(l, ")");
}

/* A string, a list of fields, or (type, shape) for an array of arrays. */
static bool take_type(literal *l, unsigned depth, uint64_t *size)
{
    *size = 0;
    if (depth == MAX_NESTING)
        return false;
    if (accept(l, "(")) {
        uint64_t shape[CKPT_NPY_MAX_RANK], count;
        uint32_t rank;
        return take_type(l, depth + 1, size) && accept(l, ",") && take_shape(l, shape, &rank) &&
               ckpt_shape_count(shape, rank, &count) && ckpt_multiply(*size, count, size) &&
               accept(l, ")");
    }
    if (!accept(l, "[")) {
        ckpt_bytes descr;
        if (!take_string(l, &descr))
            return false;
        l->has_unknown_type |= !ckpt_npy_parse_type(descr, l->header);
        *size = l->header->dtype.block_size;
        return true;
    }
    while (!accept(l, "]")) {
        uint64_t field_size;
        if (!take_field(l, depth + 1, &field_size) || !ckpt_add(*size, field_size, size))
            return false;
        accept(l, ",");
    }
    l->header->dtype = (ckpt_dtype){"record", (uint32_t)*size, 1};
    return true;
}

static bool take_dict(literal *l, uint64_t *item_size)
{
    bool has_type = false, has_order = false, has_shape = false;
    if (!accept(l, "{"))
        return false;
    while (!accept(l, "}")) {
        ckpt_bytes key;
        if (!take_string(l, &key) || !accept(l, ":"))
            return false;
        bool is_valid = false;
        if (ckpt_bytes_is(key, "descr"))
            is_valid = has_type = take_type(l, 0, item_size);
        else if (ckpt_bytes_is(key, "fortran_order"))
            is_valid = has_order =
                (l->header->is_fortran = accept(l, "True")) || accept(l, "False");
        else if (ckpt_bytes_is(key, "shape"))
            is_valid = has_shape = take_shape(l, l->header->shape, &l->header->rank);
        if (!is_valid)
            return false;
        accept(l, ",");
    }
    return has_type && has_order && has_shape && l->rest.size == 0;
}

static bool parse_dict(ckpt_bytes text, const ckpt_cursor *at, ckpt_npy_header *header)
{
    literal l = {text, header};
    uint64_t item_size = 0, count;
    if (ckpt_bytes_ends(text, CKPT_LITERAL("\r")))
        return ckpt_fault_set(at->fault, CKPT_FAULT_MALFORMED, at->offset + text.size - 1,
                              "the header ends in CR instead of LF, so every value is shifted");
    if (!take_dict(&l, &item_size))
        return ckpt_cursor_malformed(at, "expected a header with descr, fortran_order and shape");
    if (l.has_unknown_type)
        return ckpt_cursor_fail(at, CKPT_FAULT_UNSUPPORTED, "the array's type is not known");
    if (!ckpt_shape_count(header->shape, header->rank, &count) ||
        !ckpt_multiply(count, item_size, &header->data_size) || header->data_size > INT64_MAX)
        return ckpt_cursor_malformed(at, "the array's shape is larger than any file");
    if (header->has_objects)
        header->dtype.block_size = 0;
    return true;
}

uint64_t ckpt_npy_header_size(ckpt_bytes preamble)
{
    if (preamble.size < CKPT_NPY_PREAMBLE_SIZE ||
        !ckpt_bytes_starts(preamble, CKPT_LITERAL(CKPT_NPY_MAGIC)))
        return 0;
    const uint8_t *length = preamble.data + MAGIC_SIZE + 2;
    return preamble.data[MAGIC_SIZE] == 1
               ? MAGIC_SIZE + 4 + (uint64_t)ckpt_load_u16le(length)
               : MAGIC_SIZE + 6 + ckpt_min(ckpt_load_u32le(length), MAX_HEADER_SIZE);
}

bool ckpt_npy_take_header(ckpt_cursor *cursor, ckpt_npy_header *header)
{
    *header = (ckpt_npy_header){0};
    uint64_t start = cursor->offset, size;
    uint8_t major, minor;
    if (!ckpt_cursor_expect(cursor, CKPT_LITERAL(CKPT_NPY_MAGIC),
                            "expected the magic of a NumPy array") ||
        !ckpt_cursor_u8(cursor, &major) || !ckpt_cursor_u8(cursor, &minor))
        return false;
    if (major == 0 || major > NEWEST_VERSION || minor != 0)
        return ckpt_fault_set(cursor->fault, major ? CKPT_FAULT_UNSUPPORTED : CKPT_FAULT_MALFORMED,
                              start + MAGIC_SIZE, "expected a format version from 1.0 to 3.0");
    if (!ckpt_cursor_uint_le(cursor, major == 1 ? 2 : 4, &size))
        return false;
    if (size > MAX_HEADER_SIZE)
        return ckpt_cursor_malformed(cursor, "the header claims more than 16 MiB");
    ckpt_cursor at = *cursor;
    ckpt_bytes text;
    header->header_size = cursor->offset - start + size;
    return ckpt_cursor_take(cursor, size, &text) && parse_dict(text, &at, header);
}

void ckpt_npy_add_extent(ckpt_job *job, const ckpt_npy_header *header, ckpt_extent extent)
{
    /* Positions in Fortran order are not the indexes that people expect. */
    extent.first_index = header->is_fortran && header->rank > 1 ? CKPT_UNKNOWN : 0;
    ckpt_add_extent(job, &extent);
    ckpt_add_box(job, &extent,
                 &(ckpt_box){.is_fortran = header->is_fortran, .is_encoded = extent.is_opaque});
}

const ckpt_tensor *ckpt_npy_add_tensor(ckpt_job *job, const ckpt_npy_header *header,
                                       const char *name)
{
    const ckpt_dtype *dtype = ckpt_dtype_named(ckpt_bytes_of(header->dtype.name));
    if (!dtype) {
        ckpt_dtype *own = CKPT_NEW(ckpt_lasting(job), ckpt_dtype);
        if (own)
            *own = header->dtype;
        dtype = own;
    }
    return ckpt_add_tensor(job, &(ckpt_tensor){.name = name,
                                               .dtype = dtype,
                                               .shape = header->shape,
                                               .rank = header->rank,
                                               .big_endian = header->big_endian,
                                               .size = header->data_size,
                                               .is_data = header->is_data});
}
