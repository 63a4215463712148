#include "inference/gguf_header.h"

enum { U8, I8, U16, I16, U32, I32, F32, BOOL, STRING, ARRAY, U64, I64, F64, TYPE_COUNT };

/* The least that a value takes, which is all of it except for strings and arrays. */
static const uint8_t value_sizes[TYPE_COUNT] = {1, 1, 2, 2, 4, 4, 4, 1, 8, 12, 8, 8, 8};

enum { MAGIC_SIZE = 4, OLDEST_VERSION = 2, NEWEST_VERSION = 3, PLAUSIBLE_VERSION = 255 };
enum { DEFAULT_ALIGNMENT = 32, DEEPEST_ARRAY = 16 };
enum { LEAST_TENSOR_SIZE = 24 };

/* Above these a number is damage, and not the sign of a file that is cut. */
enum { LONGEST_NAME = 65535, LARGEST_COUNT = 1 << 30, LARGEST_TENSOR_TYPE = 65535 };

/*
 * Counts above these are past the limit, far above any model's. A count that is only garbled must
 * still show as damage, so the refusal waits until TRIAL_COUNT items have proved to be there.
 */
enum { MOST_ENTRIES = 1 << 21, MOST_STRINGS = 1 << 24, TRIAL_COUNT = 1 << 20 };

/* What llama.cpp takes. The gguf package and other loaders take more. */
enum { GGML_NAME_SIZE = 64, GGML_RANK = 4 };

typedef struct {
    ckpt_job *job;
    ckpt_entry *file;
    ckpt_gguf_header *header;
    ckpt_cursor cursor;
    ckpt_map keys;
    const char *item; /* the key or tensor being read */
    bool has_warned;
} header_parser;

static bool read_uint(header_parser *parser, size_t width, uint64_t *value)
{
    return parser->header->big_endian ? ckpt_cursor_uint_be(&parser->cursor, width, value)
                                      : ckpt_cursor_uint_le(&parser->cursor, width, value);
}

static bool refuse(header_parser *parser, uint64_t offset, const char *reason)
{
    return ckpt_fault_set(parser->cursor.fault, CKPT_FAULT_MALFORMED, offset, reason);
}

static bool read_bounded(header_parser *parser, size_t width, uint64_t most, const char *what,
                         uint64_t *value)
{
    uint64_t offset = parser->cursor.offset;
    return read_uint(parser, width, value) &&
           (*value <= most ||
            refuse(parser, offset,
                   ckpt_arena_printf(ckpt_scratch(parser->job),
                                     "%s is %" PRIu64 ", where at most %" PRIu64 " is possible",
                                     what, *value, most)));
}

static bool may_go_on(header_parser *parser, uint64_t done, uint64_t count, uint64_t most)
{
    return done < TRIAL_COUNT || count <= most ||
           ckpt_cursor_fail(&parser->cursor, CKPT_FAULT_LIMIT,
                            ckpt_arena_printf(ckpt_scratch(parser->job),
                                              "a list has %s, and the limit is %s",
                                              ckpt_count_text(count, "item").text,
                                              ckpt_count_text(most, "").text));
}

static void warn_once(header_parser *parser, const char *what)
{
    ckpt_place place = ckpt_item(ckpt_at(parser->file, parser->cursor.offset), parser->item);
    if (!parser->has_warned)
        ckpt_lower(ckpt_flag(parser->job, CKPT_MALFORMED, place,
                             "has %s, which llama.cpp refuses, though other loaders may not", what),
                   CKPT_WARNING);
    parser->has_warned = true;
}

static bool read_name(header_parser *parser, ckpt_bytes *name)
{
    uint64_t size;
    parser->item = NULL;
    if (!read_bounded(parser, 8, LONGEST_NAME, "the length of a name", &size) ||
        !ckpt_cursor_take(&parser->cursor, size, name))
        return false;
    *name = ckpt_arena_copy(ckpt_scratch(parser->job), *name);
    parser->item = size ? (const char *)name->data : NULL;
    return !ckpt_interrupted(parser->job);
}

static bool read_type(header_parser *parser, uint64_t *type)
{
    return read_bounded(parser, 4, TYPE_COUNT - 1, "the type of a value", type);
}

static bool skip_values(header_parser *parser, uint64_t type, uint64_t count, unsigned depth)
{
    if (type != STRING && type != ARRAY)
        return ckpt_cursor_skip(&parser->cursor, count * value_sizes[type]);
    if (type == ARRAY && depth == DEEPEST_ARRAY)
        return ckpt_cursor_fail(&parser->cursor, CKPT_FAULT_LIMIT,
                                "arrays are nested more than 16 levels deep");
    if (type == ARRAY && depth > 0)
        warn_once(parser, "an array of arrays");
    for (uint64_t i = 0; i < count; i++) {
        uint64_t item_type = U8, size;
        if (!may_go_on(parser, i, count, MOST_STRINGS) ||
            (type == ARRAY && !read_type(parser, &item_type)) ||
            !read_bounded(parser, 8, LARGEST_COUNT, "the length of a value", &size) ||
            !skip_values(parser, item_type, size, depth + 1))
            return false;
    }
    return true;
}

static bool read_alignment(header_parser *parser, uint64_t type)
{
    uint64_t offset = parser->cursor.offset;
    uint64_t *alignment = &parser->header->alignment;
    if (type != U32)
        return refuse(parser, offset, "the alignment is not a u32");
    return read_uint(parser, 4, alignment) &&
           (__builtin_popcountll(*alignment) == 1 ||
            refuse(parser, offset, "the alignment is not a power of two"));
}

static uint64_t *split_value_named(ckpt_gguf_header *header, ckpt_bytes key)
{
    if (ckpt_bytes_is(key, "split.no"))
        return &header->split_number;
    if (ckpt_bytes_is(key, "split.count"))
        return &header->split_count;
    return ckpt_bytes_is(key, "split.tensors.count") ? &header->split_tensor_count : NULL;
}

static bool read_key(header_parser *parser)
{
    uint64_t offset = parser->cursor.offset, type;
    ckpt_bytes key;
    bool is_new;
    if (!read_name(parser, &key) ||
        !ckpt_map_put(ckpt_scratch(parser->job), &parser->keys, key, &is_new))
        return false;
    if (key.size == 0 || !is_new)
        return refuse(parser, offset, is_new ? "a key is empty" : "the key stands twice");
    if (!read_type(parser, &type))
        return false;
    if (ckpt_bytes_is(key, "general.alignment"))
        return read_alignment(parser, type);
    uint64_t *split_value = split_value_named(parser->header, key);
    if (split_value && (type <= I32 || type == U64 || type == I64))
        return read_uint(parser, value_sizes[type], split_value);
    return skip_values(parser, type, 1, 0);
}

static bool read_tensor(header_parser *parser)
{
    ckpt_gguf_tensor tensor = {.entry_offset = parser->cursor.offset};
    uint64_t rank, type;
    if (!read_name(parser, &tensor.name) ||
        !read_bounded(parser, 4, CKPT_GGUF_MAX_RANK, "the rank", &rank))
        return false;
    if (tensor.name.size >= GGML_NAME_SIZE)
        warn_once(parser, "a name of 64 bytes or more");
    if (rank > GGML_RANK)
        warn_once(parser, "more than four dimensions");
    for (uint64_t i = rank; i > 0; i--)
        if (!read_bounded(parser, 8, INT64_MAX, "a dimension", &tensor.shape[i - 1]))
            return false;
    if (!read_bounded(parser, 4, LARGEST_TENSOR_TYPE, "the type", &type) ||
        !read_bounded(parser, 8, INT64_MAX, "the offset", &tensor.offset))
        return false;
    tensor.rank = (uint32_t)rank;
    tensor.type = (uint32_t)type;
    return CKPT_PUSH(ckpt_scratch(parser->job), &parser->header->tensors, tensor);
}

/* Big-endian files have the same magic, and are told by their version. */
static uint32_t version_in(const uint8_t *bytes, bool *big_endian)
{
    *big_endian = ckpt_load_u16le(bytes) == 0;
    return *big_endian ? ckpt_load_u32be(bytes) : ckpt_load_u32le(bytes);
}

bool ckpt_gguf_is_magic(ckpt_bytes head)
{
    bool big_endian;
    if (head.size < MAGIC_SIZE + 4 || !ckpt_bytes_starts(head, CKPT_LITERAL("GGUF")))
        return false;
    uint32_t version = version_in(head.data + MAGIC_SIZE, &big_endian);
    return version > 0 && version <= PLAUSIBLE_VERSION;
}

static bool is_forerunner(ckpt_bytes head)
{
    static const char *const magics[] = {"lmgg", "fmgg", "tjgg", "algg"};
    for (size_t i = 0; i < CKPT_COUNT(magics); i++)
        if (ckpt_bytes_starts(head, ckpt_bytes_of(magics[i])))
            return true;
    return false;
}

static bool read_version(header_parser *parser)
{
    ckpt_cursor *cursor = &parser->cursor;
    ckpt_bytes bytes;
    if (is_forerunner(ckpt_head(parser->job, parser->file)))
        return ckpt_cursor_fail(cursor, CKPT_FAULT_UNSUPPORTED,
                                "this is a GGML file from before GGUF, which llama.cpp refuses");
    if (!ckpt_cursor_expect(cursor, CKPT_LITERAL("GGUF"),
                            "the file does not begin with \"GGUF\"") ||
        !ckpt_cursor_take(cursor, 4, &bytes))
        return false;
    uint32_t version = version_in(bytes.data, &parser->header->big_endian);
    if (version >= OLDEST_VERSION && version <= NEWEST_VERSION)
        return true;
    bool is_plausible = version > 0 && version <= PLAUSIBLE_VERSION;
    return ckpt_fault_set(
        cursor->fault, is_plausible ? CKPT_FAULT_UNSUPPORTED : CKPT_FAULT_MALFORMED, MAGIC_SIZE,
        ckpt_arena_printf(ckpt_scratch(parser->job),
                          "the version is %" PRIu32 ", where 2 or 3 was expected", version));
}

static bool read_header(header_parser *parser)
{
    uint64_t tensor_count, key_count;
    if (!read_version(parser) ||
        !read_bounded(parser, 8, LARGEST_COUNT, "the count of tensors", &tensor_count) ||
        !read_bounded(parser, 8, LARGEST_COUNT, "the count of keys", &key_count))
        return false;
    for (uint64_t i = 0; i < key_count; i++)
        if (!may_go_on(parser, i, key_count, MOST_ENTRIES) || !read_key(parser))
            return false;
    parser->item = NULL;
    if (!ckpt_cursor_holds(&parser->cursor, tensor_count, LEAST_TENSOR_SIZE))
        return false;
    for (uint64_t i = 0; i < tensor_count; i++)
        if (!may_go_on(parser, i, tensor_count, MOST_ENTRIES) || !read_tensor(parser))
            return false;
    return true;
}

bool ckpt_gguf_header_read(ckpt_job *job, ckpt_entry *file, ckpt_gguf_header *header)
{
    *header = (ckpt_gguf_header){.alignment = DEFAULT_ALIGNMENT,
                                 .split_number = CKPT_UNKNOWN,
                                 .split_count = CKPT_UNKNOWN,
                                 .split_tensor_count = CKPT_UNKNOWN};
    ckpt_fault fault = {0};
    header_parser parser = {job, file, header, ckpt_open(job, file, &fault)};
    bool is_sound = read_header(&parser);
    header->end = parser.cursor.offset;
    ckpt_flag_fault(job, file, &fault, parser.item);
    return is_sound;
}
