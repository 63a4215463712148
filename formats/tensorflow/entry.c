#include "tensorflow/entry.h"

#include "digest/crc.h"

enum { BUNDLE_VERSION = 1 };
enum { HEADER_SHARDS = 1, HEADER_ENDIANNESS, HEADER_VERSION };
enum { VERSION_MIN_CONSUMER = 2, VERSION_BAD_CONSUMERS };
enum { ENTRY_DTYPE = 1, ENTRY_SHAPE, ENTRY_SHARD, ENTRY_OFFSET, ENTRY_SIZE, ENTRY_CRC };
enum { SHAPE_DIM = 2, SHAPE_UNKNOWN_RANK, DIM_SIZE = 1 };

#define OWN_DTYPE(name, size) (&(const ckpt_dtype){name, size, 1})

static const ckpt_dtype *const dtypes[] = {
    [1] = CKPT_DTYPE(F32),
    [2] = CKPT_DTYPE(F64),
    [3] = CKPT_DTYPE(I32),
    [4] = CKPT_DTYPE(U8),
    [5] = CKPT_DTYPE(I16),
    [6] = CKPT_DTYPE(I8),
    [CKPT_TF_STRING] = CKPT_DTYPE(STRING),
    [8] = CKPT_DTYPE(C64),
    [9] = CKPT_DTYPE(I64),
    [10] = CKPT_DTYPE(BOOL),
    [11] = OWN_DTYPE("qint8", 1),
    [12] = OWN_DTYPE("quint8", 1),
    [13] = OWN_DTYPE("qint32", 4),
    [14] = CKPT_DTYPE(BF16),
    [15] = OWN_DTYPE("qint16", 2),
    [16] = OWN_DTYPE("quint16", 2),
    [17] = CKPT_DTYPE(U16),
    [18] = CKPT_DTYPE(C128),
    [19] = CKPT_DTYPE(F16),
    [CKPT_TF_VARIANT] = OWN_DTYPE("variant", 0),
    [22] = CKPT_DTYPE(U32),
    [23] = CKPT_DTYPE(U64),
    [24] = CKPT_DTYPE(F8_E5M2),
    [25] = CKPT_DTYPE(F8_E4M3FN),
    [26] = CKPT_DTYPE(F8_E4M3FNUZ),
    [27] = CKPT_DTYPE(F8_E4M3B11FNUZ),
    [28] = CKPT_DTYPE(F8_E5M2FNUZ),
    [29] = CKPT_DTYPE(I4),
    [30] = CKPT_DTYPE(U4),
    /* Whether these will be packed is not settled, so any size is accepted. */
    [31] = OWN_DTYPE("int2", 0),
    [32] = OWN_DTYPE("uint2", 0),
    [33] = OWN_DTYPE("float4_e2m1fn", 0),
};

const ckpt_dtype *ckpt_tf_dtype(uint64_t number)
{
    return number < CKPT_COUNT(dtypes) && dtypes[number] ? dtypes[number] : CKPT_DTYPE(OPAQUE);
}

static bool add_dimension(ckpt_cursor dim, ckpt_tf_shape *shape)
{
    uint64_t size = 0;
    for (ckpt_proto_field field; ckpt_proto_next(&dim, &field);)
        if (ckpt_proto_is(&field, DIM_SIZE, CKPT_PROTO_VARINT))
            size = field.value;
    if (size > INT64_MAX)
        return ckpt_cursor_malformed(&dim, "a dimension is negative");
    if (shape->rank == CKPT_TF_MAX_RANK)
        return ckpt_cursor_malformed(&dim, "the shape has more than 254 dimensions");
    shape->dims[shape->rank++] = size;
    return true;
}

bool ckpt_tf_parse_shape(ckpt_cursor message, ckpt_tf_shape *shape)
{
    shape->rank = 0;
    for (ckpt_proto_field field; ckpt_proto_next(&message, &field);) {
        if (ckpt_proto_is(&field, SHAPE_DIM, CKPT_PROTO_BYTES) && !add_dimension(field.body, shape))
            return false;
        if (ckpt_proto_is(&field, SHAPE_UNKNOWN_RANK, CKPT_PROTO_VARINT) && field.value)
            return ckpt_cursor_malformed(&message, "the shape has no rank");
    }
    if (!ckpt_shape_count(shape->dims, shape->rank, &shape->count))
        return ckpt_cursor_malformed(&message, "the shape has more elements than can be counted");
    return !ckpt_cursor_failed(&message);
}

static bool lists_this_version(ckpt_proto_field *consumers)
{
    uint64_t version = consumers->type == CKPT_PROTO_VARINT ? consumers->value : 0;
    while (version != BUNDLE_VERSION && ckpt_cursor_left(&consumers->body))
        if (!ckpt_cursor_varint(&consumers->body, &version))
            return false;
    return version == BUNDLE_VERSION;
}

static bool excludes_this_version(ckpt_cursor version)
{
    bool excludes = false;
    for (ckpt_proto_field field; ckpt_proto_next(&version, &field);) {
        if (ckpt_proto_is(&field, VERSION_MIN_CONSUMER, CKPT_PROTO_VARINT))
            excludes |= (int32_t)field.value > BUNDLE_VERSION;
        else if (field.number == VERSION_BAD_CONSUMERS)
            excludes |= lists_this_version(&field);
    }
    return excludes;
}

bool ckpt_tf_parse_header(ckpt_cursor message, ckpt_tf_header *header)
{
    *header = (ckpt_tf_header){0};
    for (ckpt_proto_field field; ckpt_proto_next(&message, &field);) {
        if (ckpt_proto_is(&field, HEADER_SHARDS, CKPT_PROTO_VARINT))
            header->shard_count = field.value;
        else if (ckpt_proto_is(&field, HEADER_ENDIANNESS, CKPT_PROTO_VARINT))
            header->big_endian = field.value == 1;
        else if (ckpt_proto_is(&field, HEADER_VERSION, CKPT_PROTO_BYTES))
            header->needs_newer_reader = excludes_this_version(field.body);
    }
    if (header->shard_count > INT32_MAX)
        return ckpt_cursor_malformed(&message, "the number of shards is negative");
    return !ckpt_cursor_failed(&message);
}

static const char *fault_of(const ckpt_tf_entry *entry)
{
    if (entry->dtype == 0)
        return "it has no element type";
    if (entry->is_sliced)
        return NULL;
    if (!ckpt_fits(entry->offset, entry->size, INT64_MAX))
        return "its offset or size is negative";
    uint64_t width = ckpt_tf_dtype(entry->dtype)->block_size, size;
    if (width && (!ckpt_multiply(entry->shape.count, width, &size) || size != entry->size))
        return "its size is not what its shape and type take";
    bool has_lengths = entry->dtype == CKPT_TF_STRING || entry->dtype == CKPT_TF_VARIANT;
    if (has_lengths && entry->size < entry->shape.count)
        return "its size is too small for the lengths of its elements";
    return NULL;
}

bool ckpt_tf_parse_entry(ckpt_cursor message, ckpt_tf_entry *entry)
{
    /* The dimensions are left alone: clearing them would cost more than all the parsing. */
    memset(entry, 0, offsetof(ckpt_tf_entry, shape.dims));
    entry->shape.count = 1;
    entry->crc = ckpt_crc_unmask(0);
    for (ckpt_proto_field field; ckpt_proto_next(&message, &field);) {
        if (ckpt_proto_is(&field, ENTRY_DTYPE, CKPT_PROTO_VARINT))
            entry->dtype = field.value;
        else if (ckpt_proto_is(&field, ENTRY_SHARD, CKPT_PROTO_VARINT))
            entry->shard = field.value;
        else if (ckpt_proto_is(&field, ENTRY_OFFSET, CKPT_PROTO_VARINT))
            entry->offset = field.value;
        else if (ckpt_proto_is(&field, ENTRY_SIZE, CKPT_PROTO_VARINT))
            entry->size = field.value;
        else if (ckpt_proto_is(&field, ENTRY_CRC, CKPT_PROTO_FIXED32))
            entry->crc = ckpt_crc_unmask((uint32_t)field.value);
        else if (ckpt_proto_is(&field, CKPT_TF_ENTRY_SLICES, CKPT_PROTO_BYTES))
            entry->is_sliced = true;
        else if (ckpt_proto_is(&field, ENTRY_SHAPE, CKPT_PROTO_BYTES) &&
                 !ckpt_tf_parse_shape(field.body, &entry->shape))
            return false;
    }
    const char *reason = fault_of(entry);
    return reason ? ckpt_cursor_malformed(&message, reason) : !ckpt_cursor_failed(&message);
}
