#include "inference/onnx_tensor.h"

#include "wire/protobuf.h"

enum {
    DIMS = 1,
    DATA_TYPE = 2,
    SEGMENT = 3,
    FLOAT_DATA = 4,
    INT32_DATA = 5,
    STRING_DATA = 6,
    INT64_DATA = 7,
    NAME = 8,
    RAW_DATA = 9,
    DOUBLE_DATA = 10,
    UINT64_DATA = 11,
    EXTERNAL_DATA = 13,
    DATA_LOCATION = 14,
};
enum { ENTRY_KEY = 1, ENTRY_VALUE = 2 };
enum { LOCATION_EXTERNAL = 1 };

static const ckpt_dtype packed_types[] = {
    {"uint4", 1, 2}, {"int4", 1, 2},        {"float4_e2m1", 1, 2}, {"uint2", 1, 4},
    {"int2", 1, 4},  {"float6_e2m3", 3, 4}, {"float6_e3m2", 3, 4},
};

typedef struct {
    const ckpt_dtype *dtype;
    uint32_t field; /* that holds the elements when they are not raw */
} element_type;

static const element_type element_types[] = {
    [1] = {CKPT_DTYPE(F32), FLOAT_DATA},        [2] = {CKPT_DTYPE(U8), INT32_DATA},
    [3] = {CKPT_DTYPE(I8), INT32_DATA},         [4] = {CKPT_DTYPE(U16), INT32_DATA},
    [5] = {CKPT_DTYPE(I16), INT32_DATA},        [6] = {CKPT_DTYPE(I32), INT32_DATA},
    [7] = {CKPT_DTYPE(I64), INT64_DATA},        [8] = {CKPT_DTYPE(STRING), STRING_DATA},
    [9] = {CKPT_DTYPE(BOOL), INT32_DATA},       [10] = {CKPT_DTYPE(F16), INT32_DATA},
    [11] = {CKPT_DTYPE(F64), DOUBLE_DATA},      [12] = {CKPT_DTYPE(U32), UINT64_DATA},
    [13] = {CKPT_DTYPE(U64), UINT64_DATA},      [14] = {CKPT_DTYPE(C64), FLOAT_DATA},
    [15] = {CKPT_DTYPE(C128), DOUBLE_DATA},     [16] = {CKPT_DTYPE(BF16), INT32_DATA},
    [17] = {CKPT_DTYPE(F8_E4M3FN), INT32_DATA}, [18] = {CKPT_DTYPE(F8_E4M3FNUZ), INT32_DATA},
    [19] = {CKPT_DTYPE(F8_E5M2), INT32_DATA},   [20] = {CKPT_DTYPE(F8_E5M2FNUZ), INT32_DATA},
    [21] = {&packed_types[0], INT32_DATA},      [22] = {&packed_types[1], INT32_DATA},
    [23] = {&packed_types[2], INT32_DATA},      [24] = {CKPT_DTYPE(F8_E8M0), INT32_DATA},
    [25] = {&packed_types[3], INT32_DATA},      [26] = {&packed_types[4], INT32_DATA},
    [27] = {&packed_types[5], INT32_DATA},      [28] = {&packed_types[6], INT32_DATA},
};

/* All the occurrences of one field that holds elements. */
typedef struct {
    uint64_t count;
    uint64_t offset, size; /* of the last, if it has a length */
    bool has_length;
} data_field;

typedef struct {
    ckpt_onnx_tensors *tensors;
    uint64_t offset;
    uint64_t type;
    data_field data[UINT64_DATA + 1];
    bool is_external, is_segment;
    ckpt_bytes location, data_offset, data_length; /* the last two are decimal text */
    ckpt_tensor tensor;
    uint64_t count; /* of elements */
} tensor_proto;

static ckpt_bytes copy_body(const tensor_proto *proto, const ckpt_proto_field *field)
{
    return ckpt_arena_copy(ckpt_scratch(proto->tensors->job), ckpt_proto_bytes(field));
}

static void read_dims(tensor_proto *proto, ckpt_proto_field *field)
{
    ckpt_arena *scratch = ckpt_scratch(proto->tensors->job);
    uint64_t dimension = field->value;
    bool has_more = field->type == CKPT_PROTO_VARINT;
    while (has_more ||
           (ckpt_cursor_left(&field->body) && ckpt_cursor_varint(&field->body, &dimension))) {
        if (!CKPT_PUSH(scratch, &proto->tensors->shape, dimension))
            return;
        has_more = false;
    }
}

static void read_external_entry(tensor_proto *proto, ckpt_cursor *message)
{
    ckpt_bytes key = {0}, value = CKPT_LITERAL("");
    ckpt_proto_field field;
    while (ckpt_proto_next(message, &field)) {
        if (ckpt_proto_is(&field, ENTRY_KEY, CKPT_PROTO_BYTES))
            key = copy_body(proto, &field);
        else if (ckpt_proto_is(&field, ENTRY_VALUE, CKPT_PROTO_BYTES))
            value = copy_body(proto, &field);
    }
    if (ckpt_bytes_is(key, "location"))
        proto->location = value;
    else if (ckpt_bytes_is(key, "offset"))
        proto->data_offset = value;
    else if (ckpt_bytes_is(key, "length"))
        proto->data_length = value;
}

static void read_fields(tensor_proto *proto, ckpt_cursor *message)
{
    ckpt_proto_field field;
    while (ckpt_proto_next(message, &field)) {
        bool has_length = field.type == CKPT_PROTO_BYTES;
        if (field.number == DIMS) {
            read_dims(proto, &field);
        } else if (ckpt_proto_is(&field, DATA_TYPE, CKPT_PROTO_VARINT)) {
            proto->type = field.value;
        } else if (field.number == SEGMENT) {
            proto->is_segment = true;
        } else if (field.number == NAME) {
            ckpt_bytes name = copy_body(proto, &field);
            proto->tensor.name = name.size ? (const char *)name.data : proto->tensor.name;
        } else if (field.number <= UINT64_DATA) {
            data_field *data = &proto->data[field.number];
            *data = (data_field){data->count + 1, field.body.offset, ckpt_cursor_left(&field.body),
                                 has_length};
        } else if (field.number == EXTERNAL_DATA) {
            read_external_entry(proto, &field.body);
        } else if (ckpt_proto_is(&field, DATA_LOCATION, CKPT_PROTO_VARINT)) {
            proto->is_external = field.value == LOCATION_EXTERNAL;
        }
    }
}

static ckpt_place place_of(const tensor_proto *proto)
{
    return ckpt_item(ckpt_at(proto->tensors->file, proto->offset), proto->tensor.name);
}

static bool refuse(const tensor_proto *proto, const char *reason)
{
    ckpt_flag(proto->tensors->job, CKPT_MALFORMED, place_of(proto), "%s", reason);
    return false;
}

static void flag_amount(ckpt_job *job, ckpt_place place, const char *unit, uint64_t found,
                        uint64_t needed)
{
    ckpt_flag(job, CKPT_MALFORMED, place, "has %s, where its shape and type need %" PRIu64,
              ckpt_count_text(found, unit).text, needed);
}

static void flag_unsupported(const tensor_proto *proto)
{
    ckpt_job *job = proto->tensors->job;
    if (proto->is_segment)
        ckpt_flag(job, CKPT_UNSUPPORTED, place_of(proto),
                  "is stored in segments, which are not checked");
    else
        ckpt_flag(job, CKPT_UNSUPPORTED, place_of(proto),
                  "has the unknown type %" PRIu64
                  ", so neither its size nor its values are checked",
                  proto->type);
}

/* Leaves the size 0 for strings and for what is unsupported. */
static bool measure(tensor_proto *proto)
{
    ckpt_tensor *tensor = &proto->tensor;
    if (proto->type == 0)
        return refuse(proto, "has no data type");
    for (uint32_t i = 0; i < tensor->rank; i++)
        if (tensor->shape[i] > INT64_MAX)
            return refuse(proto, "has a negative dimension");
    if (!ckpt_shape_count(tensor->shape, tensor->rank, &proto->count))
        return refuse(proto, "its shape is too large");
    tensor->is_placeholder = proto->count == 0; /* as for an operator's unused inputs */
    if (proto->type >= CKPT_COUNT(element_types) || proto->is_segment) {
        flag_unsupported(proto);
        return true;
    }
    const ckpt_dtype *dtype = tensor->dtype = element_types[proto->type].dtype;
    if (!ckpt_multiply(proto->count / dtype->block_items, dtype->block_size, &tensor->size))
        return refuse(proto, "its shape is too large");
    /* The last elements of a packed type are padded to a whole byte, not to a whole block. */
    uint64_t rest = proto->count % dtype->block_items * dtype->block_size;
    tensor->size += (rest + dtype->block_items - 1) / dtype->block_items;
    return true;
}

/* Graphs hold their bounds and the fill of their masks, often infinite, as tiny tensors. */
static bool is_tiny(const tensor_proto *proto)
{
    enum { LARGEST_CONSTANT = 4 };
    return proto->count <= LARGEST_CONSTANT;
}

static ckpt_extent extent_of(const tensor_proto *proto, ckpt_entry *file, uint64_t offset,
                             uint64_t size)
{
    const ckpt_tensor *tensor = &proto->tensor;
    return (ckpt_extent){.file = size ? file : NULL,
                         .offset = offset,
                         .size = size,
                         .tensor = ckpt_add_tensor(proto->tensors->job, tensor),
                         .is_opaque = size != tensor->size || is_tiny(proto)};
}

static void add_bytes(const tensor_proto *proto, ckpt_entry *file, uint64_t offset, uint64_t size)
{
    ckpt_job *job = proto->tensors->job;
    const ckpt_dtype *dtype = proto->tensor.dtype;
    if (dtype && dtype->block_size && size != proto->tensor.size)
        flag_amount(job, place_of(proto), "byte", size, proto->tensor.size);
    ckpt_extent extent = extent_of(proto, file, offset, size);
    bool ends_in_block = dtype && dtype->block_size && size % dtype->block_size;
    extent.is_opaque |= ends_in_block;
    ckpt_add_extent(job, &extent);
    if (extent.is_opaque)
        ckpt_add_box(job, &extent, &(ckpt_box){.is_encoded = ends_in_block});
}

static ckpt_entry *data_file_of(const tensor_proto *proto)
{
    ckpt_onnx_tensors *tensors = proto->tensors;
    ckpt_arena *scratch = ckpt_scratch(tensors->job);
    bool is_new;
    ckpt_map_value *slot = ckpt_map_put(scratch, &tensors->data_files, proto->location, &is_new);
    if (!slot || !is_new)
        return slot ? slot->pointer : NULL;
    const char *path = ckpt_arena_text(scratch, proto->location);
    if (ckpt_path_stays_inside(path))
        slot->pointer = ckpt_require(tensors->job, tensors->file->parent, path, CKPT_ROLE_DATA);
    else
        refuse(proto, ckpt_arena_printf(scratch,
                                        "its data is in \"%s\", outside the model's folder", path));
    return slot->pointer;
}

static bool read_decimal(ckpt_bytes text, uint64_t *number)
{
    return !text.data ||
           (ckpt_bytes_decimal(ckpt_bytes_trim(text), number) && *number <= INT64_MAX);
}

/* The optional checksum is left alone: no loader reads it, so nothing keeps it true. */
static void add_external(const tensor_proto *proto)
{
    uint64_t offset = 0, size = 0;
    if (proto->location.size == 0)
        refuse(proto, "its data is external, but has no location");
    else if (!read_decimal(proto->data_offset, &offset) || !read_decimal(proto->data_length, &size))
        refuse(proto, "the offset or the length of its external data is not a whole number");
    else
        add_bytes(proto, data_file_of(proto), offset, size ? size : proto->tensor.size);
}

static bool count_varints(ckpt_stream *stream, ckpt_bytes bytes)
{
    uint64_t count = 0;
    for (size_t i = 0; i < bytes.size; i++)
        count += bytes.data[i] < 0x80;
    *(uint64_t *)stream->state += count;
    return true;
}

static void judge_varints(ckpt_stream *stream)
{
    const ckpt_extent *extent = stream->extent;
    uint64_t found = *(const uint64_t *)stream->state;
    const ckpt_tensor *tensor = extent->tensor;
    /* Packed elements share an integer only where they share a byte. */
    uint64_t needed = tensor->size;
    if (tensor->dtype->block_size > 1 && !ckpt_shape_count(tensor->shape, tensor->rank, &needed))
        return;
    ckpt_place place = ckpt_over(extent->file, extent->offset, extent->size);
    if (found != needed)
        flag_amount(stream->job, ckpt_item(place, tensor->name), "value", found, needed);
}

static const ckpt_consumer varint_counter = {sizeof(uint64_t), count_varints, judge_varints};

/* ONNX Runtime refuses such a tensor unless nothing uses it, as may be so for a tiny one. */
static void flag_no_data(const tensor_proto *proto)
{
    ckpt_finding *finding =
        ckpt_flag(proto->tensors->job, CKPT_MALFORMED, place_of(proto), "has no data for its %s",
                  ckpt_count_text(proto->count, "element").text);
    if (is_tiny(proto))
        ckpt_lower(finding, CKPT_WARNING);
}

/* Packed floats lie as raw ones do. Other fields may be spelled in pieces, which are let be. */
static void add_typed(const tensor_proto *proto, uint32_t number)
{
    ckpt_job *job = proto->tensors->job;
    const data_field *data = &proto->data[number];
    bool is_packed = number != STRING_DATA && data->count == 1 && data->has_length;
    if (is_packed && (number == FLOAT_DATA || number == DOUBLE_DATA)) {
        add_bytes(proto, proto->tensors->file, data->offset, data->size);
        return;
    }
    ckpt_extent extent = extent_of(proto, proto->tensors->file, data->offset, data->size);
    extent.is_opaque = true;
    extent.consumer = is_packed ? &varint_counter : NULL;
    if (extent.tensor)
        ckpt_add_extent(job, &extent);
    if (data->count == 1 && data->has_length)
        ckpt_add_box(job, &extent, &(ckpt_box){.is_encoded = true});
    if (data->count == 0 && proto->count > 0)
        flag_no_data(proto);
    else if (number == STRING_DATA && data->count != proto->count)
        flag_amount(job, place_of(proto), "string", data->count, proto->count);
}

void ckpt_onnx_tensor_read(ckpt_onnx_tensors *tensors, ckpt_cursor *message, ckpt_bytes owner)
{
    tensor_proto proto = {.tensors = tensors, .offset = message->offset};
    proto.tensor.name = ckpt_arena_text(ckpt_scratch(tensors->job), owner);
    proto.tensor.is_data = tensors->are_data;
    tensors->shape.count = 0;
    read_fields(&proto, message);
    proto.tensor.shape = tensors->shape.items;
    proto.tensor.rank = (uint32_t)tensors->shape.count;
    if (ckpt_cursor_failed(message) || !measure(&proto))
        return;
    const data_field *raw = &proto.data[RAW_DATA];
    uint32_t typed = proto.tensor.dtype ? element_types[proto.type].field : RAW_DATA;
    if (proto.is_external)
        add_external(&proto);
    else if (typed == RAW_DATA || raw->size > 0)
        add_bytes(&proto, tensors->file, raw->offset, raw->size);
    else
        add_typed(&proto, typed);
}
