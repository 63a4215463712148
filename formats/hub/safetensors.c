/*
 * safetensors, as read by https://github.com/huggingface/safetensors (src/tensor.rs) up to 0.8.
 *
 *     u64 N | N bytes of JSON: {NAME: {dtype, shape, data_offsets}, "__metadata__": {...}} | data
 *
 * The ranges tile the data exactly. There is no checksum, so changed weights go unseen, and so do
 * changed names and metadata.
 */
#include "common/model_names.h"
#include "formats.h"
#include "hooks.h"
#include "wire/json_pull.h"

enum { LENGTH_SIZE = 8, LOADER_HEADER_LIMIT = 100000000 };

static const ckpt_dtype float4 = {"float4_e2m1", 1, 2};
static const ckpt_dtype float6_e2m3 = {"float6_e2m3", 3, 4};
static const ckpt_dtype float6_e3m2 = {"float6_e3m2", 3, 4};

static const struct {
    const char *name;
    const ckpt_dtype *dtype;
} dtypes[] = {
    {"BF16", CKPT_DTYPE(BF16)},
    {"F32", CKPT_DTYPE(F32)},
    {"F16", CKPT_DTYPE(F16)},
    {"F64", CKPT_DTYPE(F64)},
    {"C64", CKPT_DTYPE(C64)},
    {"BOOL", CKPT_DTYPE(BOOL)},
    {"U8", CKPT_DTYPE(U8)},
    {"U16", CKPT_DTYPE(U16)},
    {"U32", CKPT_DTYPE(U32)},
    {"U64", CKPT_DTYPE(U64)},
    {"I8", CKPT_DTYPE(I8)},
    {"I16", CKPT_DTYPE(I16)},
    {"I32", CKPT_DTYPE(I32)},
    {"I64", CKPT_DTYPE(I64)},
    {"F8_E5M2", CKPT_DTYPE(F8_E5M2)},
    {"F8_E4M3", CKPT_DTYPE(F8_E4M3FN)},
    {"F8_E8M0", CKPT_DTYPE(F8_E8M0)},
    {"F8_E4M3FNUZ", CKPT_DTYPE(F8_E4M3FNUZ)},
    {"F8_E5M2FNUZ", CKPT_DTYPE(F8_E5M2FNUZ)},
    {"F4", &float4},
    {"F6_E2M3", &float6_e2m3},
    {"F6_E3M2", &float6_e3m2},
};

/* In the order that an entry spelled as an array has them. */
enum { FIELD_DTYPE, FIELD_SHAPE, FIELD_OFFSETS, FIELD_COUNT };
static const char *const field_names[FIELD_COUNT] = {"dtype", "shape", "data_offsets"};

typedef struct {
    ckpt_bytes name;
    uint64_t offset;         /* of the name, in the file */
    const ckpt_dtype *dtype; /* NULL for a type newer than the table */
    size_t first_dimension, rank;
    uint64_t begin, end;
} tensor_info;

typedef struct {
    ckpt_job *job;
    ckpt_entry *file;
    ckpt_arena *arena;
    ckpt_json_reader json;
    CKPT_LIST(tensor_info) tensors;
    CKPT_LIST(uint64_t) numbers; /* the dimensions of all shapes */
    ckpt_map positions;          /* of names in `tensors`, plus one */
    const char *current;         /* the tensor being read */
    bool has_metadata;
} header;

static bool refuse(header *h, const ckpt_json_token *token, const char *reason)
{
    return ckpt_fault_set(h->json.cursor->fault, CKPT_FAULT_MALFORMED, token->offset, reason);
}

static bool is_sound(const header *h)
{
    return !ckpt_cursor_failed(h->json.cursor);
}

static bool read_numbers(header *h, const ckpt_json_token *list)
{
    if (list->type != CKPT_JSON_ARRAY)
        return refuse(h, list, "a shape or a range is not a list");
    for (ckpt_json_token item; ckpt_json_next(&h->json, &item);) {
        uint64_t number;
        if (!ckpt_json_token_u64(&item, &number))
            return refuse(h, &item, "a dimension or an offset is not an unsigned integer");
        if (!CKPT_PUSH(h->arena, &h->numbers, number))
            return false;
    }
    return is_sound(h);
}

static bool read_dtype_name(header *h, const ckpt_json_token *token, tensor_info *info)
{
    for (size_t i = 0; i < CKPT_COUNT(dtypes); i++)
        if (ckpt_json_token_is(token, dtypes[i].name)) {
            info->dtype = dtypes[i].dtype;
            return true;
        }
    ckpt_bytes name = {0};
    if (token->type == CKPT_JSON_STRING)
        name = ckpt_json_token_text(token, h->arena);
    if (name.size == 0 ||
        strspn((const char *)name.data, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != name.size)
        return refuse(h, token, "the dtype is not the name of a type");
    ckpt_flag(h->job, CKPT_UNSUPPORTED, ckpt_item(ckpt_at(h->file, token->offset), h->current),
              "the type %s is unknown here, so neither its size nor its values are checked",
              (const char *)name.data);
    return true;
}

/* serde takes {"F32": null} for "F32". */
static bool read_dtype(header *h, const ckpt_json_token *value, tensor_info *info)
{
    if (value->type != CKPT_JSON_OBJECT)
        return read_dtype_name(h, value, info);
    ckpt_json_token token;
    if (ckpt_json_next(&h->json, &token) && read_dtype_name(h, &token, info) &&
        ckpt_json_next(&h->json, &token) && token.type == CKPT_JSON_NULL &&
        !ckpt_json_next(&h->json, &token))
        return is_sound(h);
    return refuse(h, value, "the dtype is not the name of a type");
}

static bool read_field(header *h, size_t field, const ckpt_json_token *value, tensor_info *info)
{
    if (field == FIELD_DTYPE)
        return read_dtype(h, value, info);
    size_t first = h->numbers.count;
    if (!read_numbers(h, value))
        return false;
    if (field == FIELD_SHAPE) {
        info->first_dimension = first;
        info->rank = h->numbers.count - first;
        return true;
    }
    if (h->numbers.count - first != 2)
        return refuse(h, value, "data_offsets does not hold two numbers");
    info->begin = h->numbers.items[first];
    info->end = h->numbers.items[first + 1];
    h->numbers.count = first;
    return true;
}

static size_t field_named(const ckpt_json_token *key)
{
    size_t field = 0;
    while (field < FIELD_COUNT && !ckpt_json_token_is(key, field_names[field]))
        field++;
    return field;
}

static bool read_info(header *h, const ckpt_json_token *entry, tensor_info *info)
{
    bool is_object = entry->type == CKPT_JSON_OBJECT;
    if (!is_object && entry->type != CKPT_JSON_ARRAY)
        return refuse(h, entry, "the entry is not an object");
    unsigned seen = 0;
    ckpt_json_token token;
    for (size_t position = 0; ckpt_json_next(&h->json, &token); position++) {
        size_t field = is_object ? field_named(&token) : position;
        if (is_object && !ckpt_json_next(&h->json, &token))
            return false;
        if (is_object && field == FIELD_COUNT) {
            ckpt_json_skip(&h->json, &token);
            continue;
        }
        if (field == FIELD_COUNT || seen & 1U << field)
            return refuse(h, &token, "the entry has more than one dtype, shape and data_offsets");
        if (!read_field(h, field, &token, info))
            return false;
        seen |= 1U << field;
    }
    if (seen != (1U << FIELD_COUNT) - 1)
        return refuse(h, entry, "the entry lacks its dtype, shape or data_offsets");
    return is_sound(h);
}

static bool read_tensor(header *h, const ckpt_json_token *key)
{
    tensor_info info = {.name = ckpt_json_token_text(key, h->arena), .offset = key->offset};
    h->current = (const char *)info.name.data;
    ckpt_json_token entry;
    if (!h->current || !ckpt_json_next(&h->json, &entry) || !read_info(h, &entry, &info))
        return false;
    h->current = NULL;
    ckpt_map_value *position = ckpt_map_put(h->arena, &h->positions, info.name, NULL);
    if (!position)
        return false;
    if (position->number) { /* the last entry of a name counts */
        h->tensors.items[position->number - 1] = info;
        return true;
    }
    position->number = h->tensors.count + 1;
    return CKPT_PUSH(h->arena, &h->tensors, info);
}

static bool read_metadata(header *h, const ckpt_json_token *key)
{
    if (h->has_metadata)
        return refuse(h, key, "__metadata__ occurs twice");
    h->has_metadata = true;
    ckpt_json_token token;
    if (!ckpt_json_next(&h->json, &token))
        return false;
    if (token.type == CKPT_JSON_NULL)
        return true;
    if (token.type != CKPT_JSON_OBJECT)
        return refuse(h, &token, "__metadata__ is not an object");
    while (ckpt_json_next(&h->json, &token))
        if (token.type != CKPT_JSON_STRING)
            return refuse(h, &token, "a value in __metadata__ is not a string");
    return is_sound(h);
}

static bool read_header(header *h)
{
    ckpt_json_token token;
    if (!ckpt_json_next(&h->json, &token))
        return false;
    if (token.type != CKPT_JSON_OBJECT)
        return refuse(h, &token, "the header is not a JSON object");
    while (ckpt_json_next(&h->json, &token))
        if (!(ckpt_json_token_is(&token, "__metadata__") ? read_metadata : read_tensor)(h, &token))
            return false;
    return ckpt_json_finish(&h->json);
}

/* Empty tensors share their offset with a neighbour, hence the second key. */
static int by_range(const void *left, const void *right)
{
    const tensor_info *a = left, *b = right;
    if (a->begin != b->begin)
        return ckpt_order(a->begin, b->begin);
    return a->end != b->end ? ckpt_order(a->end, b->end) : ckpt_order(a->offset, b->offset);
}

/* The loader multiplies from the left, so a later 0 does not forgive an overflow. */
static bool size_of(const ckpt_tensor *tensor, uint64_t *size)
{
    uint64_t count = 1;
    for (size_t i = 0; i < tensor->rank; i++)
        if (!ckpt_multiply(count, tensor->shape[i], &count))
            return false;
    return ckpt_shape_size(tensor->dtype, tensor->shape, tensor->rank, size);
}

/* Whether the range follows the one before it and suits the shape. */
static bool check_range(header *h, const tensor_info *info, const ckpt_tensor *tensor,
                        uint64_t previous_end)
{
    ckpt_place place = ckpt_item(ckpt_at(h->file, info->offset), tensor->name);
    uint64_t size = tensor->size;
    if (info->end < info->begin || info->end > INT64_MAX)
        ckpt_flag(h->job, CKPT_MALFORMED, place,
                  "data_offsets %" PRIu64 " and %" PRIu64 " are not a range", info->begin,
                  info->end);
    else if (tensor->dtype && !size_of(tensor, &size))
        ckpt_flag(h->job, CKPT_MALFORMED, place,
                  "its shape overflows, or does not fill whole bytes of %s", tensor->dtype->name);
    else if (size != tensor->size)
        ckpt_flag(h->job, CKPT_MALFORMED, place, "its type and shape take %s, but its range has %s",
                  ckpt_count_text(size, "byte").text, ckpt_count_text(tensor->size, "byte").text);
    else if (previous_end != CKPT_UNKNOWN && info->begin != previous_end)
        ckpt_flag(h->job, CKPT_MALFORMED, place,
                  "its range begins at %" PRIu64 " of the data instead of %" PRIu64 ", which %s",
                  info->begin, previous_end,
                  info->begin < previous_end ? "overlaps another tensor" : "leaves a gap");
    else
        return true;
    return false;
}

static void describe_tensors(header *h, uint64_t data_offset)
{
    CKPT_SORT(&h->tensors, by_range);
    uint64_t end = 0;
    bool all_fit = true;
    CKPT_EACH (info, &h->tensors) {
        ckpt_tensor tensor = {.name = (const char *)info->name.data,
                              .dtype = info->dtype,
                              .shape = info->rank ? h->numbers.items + info->first_dimension : NULL,
                              .rank = (uint32_t)info->rank,
                              .size = info->end - ckpt_min(info->begin, info->end)};
        bool fits = check_range(h, info, &tensor, end);
        const ckpt_tensor *added = ckpt_add_tensor(h->job, &tensor);
        if (fits)
            ckpt_add_extent(h->job, &(ckpt_extent){.file = h->file,
                                                   .offset = data_offset + info->begin,
                                                   .size = tensor.size,
                                                   .tensor = added});
        end = fits ? info->end : CKPT_UNKNOWN; /* one wrong number is one finding */
        all_fit = all_fit && fits;
    }
    uint64_t data_size = h->file->stat.size - data_offset;
    if (all_fit && data_size > end)
        ckpt_flag(h->job, CKPT_MALFORMED, ckpt_over(h->file, data_offset + end, data_size - end),
                  "the file goes on for %s after its last tensor",
                  ckpt_size_text(data_size - end).text);
}

/* Whether a JSON object follows a length below 4 GiB, which no text does. */
static bool begins_like_header(ckpt_bytes head)
{
    ckpt_bytes json = ckpt_bytes_trim(ckpt_bytes_after(head, LENGTH_SIZE));
    return ckpt_bytes_starts(json, CKPT_LITERAL("{")) && ckpt_load_u32le(head.data + 4) == 0 &&
           ckpt_load_u32le(head.data) >= 2;
}

static void flag_long_header(ckpt_job *job, ckpt_entry *file, uint64_t size, bool is_cut)
{
    uint64_t room = file->stat.size - LENGTH_SIZE;
    if (is_cut && size <= UINT32_MAX)
        ckpt_flag(job, CKPT_TRUNCATED, ckpt_at(file, file->stat.size),
                  "the file ends after %s of a header of %s; every tensor is lost",
                  ckpt_size_text(room).text, ckpt_size_text(size).text);
    else
        ckpt_flag(job, CKPT_MALFORMED, ckpt_over(file, 0, LENGTH_SIZE),
                  "the first 8 bytes announce a header of %s in a file of %s",
                  ckpt_size_text(size).text, ckpt_size_text(file->stat.size).text);
}

static void flag_unloadable(ckpt_job *job, ckpt_entry *file, uint64_t size)
{
    ckpt_finding *finding =
        ckpt_flag(job, CKPT_MALFORMED, ckpt_over(file, LENGTH_SIZE, size),
                  "the header is whole, but its %s are more than the 100,000,000 that the "
                  "safetensors library loads",
                  ckpt_count_text(size, "byte").text);
    ckpt_advise(job, finding,
                "split the tensors over several files, or save less metadata; another copy of "
                "this file will fail in the same way");
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *file = subject->entry;
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_open(job, file, &fault);
    uint64_t size;
    if (!ckpt_cursor_u64le(&cursor, &size)) {
        ckpt_flag_fault(job, file, &fault, NULL);
        return;
    }
    bool is_there = size <= ckpt_cursor_left(&cursor);
    if (is_there)
        cursor.end = LENGTH_SIZE + size;
    header h = {.job = job, .file = file, .arena = ckpt_scratch(job)};
    h.json = ckpt_json_begin(&cursor, CKPT_JSON_STRICT);
    bool is_read = read_header(&h);
    if (!is_there) {
        flag_long_header(job, file, size, fault.kind == CKPT_FAULT_CUT || is_read);
    } else if (fault.kind == CKPT_FAULT_CUT) {
        ckpt_flag(job, CKPT_MALFORMED, ckpt_over(file, 0, LENGTH_SIZE),
                  "the first 8 bytes announce a header of %s, which is no whole JSON object",
                  ckpt_size_text(size).text);
    } else if (!is_read) {
        ckpt_flag_fault(job, file, &fault, h.current);
    } else {
        describe_tensors(&h, LENGTH_SIZE + size);
        if (size > LOADER_HEADER_LIMIT)
            flag_unloadable(job, file, size);
    }
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    bool is_promised = ckpt_text_ends(entry->name, ".safetensors");
    if (!ckpt_may_be_any_model(entry))
        return (ckpt_bid){CKPT_BID_NONE};
    ckpt_bytes head = ckpt_head(job, entry);
    if (begins_like_header(head) && (is_promised || ckpt_bytes_contain(head, "\"data_offsets\"") ||
                                     ckpt_bytes_contain(head, "\"__metadata__\"")))
        return (ckpt_bid){CKPT_BID_MAGIC};
    return (ckpt_bid){is_promised ? CKPT_BID_NAME : CKPT_BID_NONE};
}

const ckpt_format ckpt_format_safetensors = {
    .name = "safetensors",
    .title = "safetensors file",
    .remedy = "download, copy or save the file again",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
    .salvage = ckpt_salvage_safetensors,
};
