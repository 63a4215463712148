/* The actions that hand a case's first file to one parser of src/wire or one decoder. */
#include "base/text.h"
#include "digest/codec.h"
#include "digest/crc.h"
#include "fuzz/actions.h"
#include "wire/json_pull.h"
#include "wire/marshal.h"
#include "wire/msgpack.h"
#include "wire/pickle.h"
#include "wire/protobuf.h"
#include "wire/zip.h"
#include "wire/zstd_frames.h"

/* Returns a digest of what it read. */
typedef uint32_t parser(ckpt_cursor *cursor, ckpt_arena *arena);

/* Where the input is cut in two. It moves with every change of the bytes. */
static size_t seam_of(ckpt_bytes bytes)
{
    return ckpt_crc32c(0, bytes) % (bytes.size + 1);
}

static int read_bytes(const ckpt_source *source, uint64_t offset, void *buffer, size_t *size)
{
    FUZZ_REQUIRE(ckpt_fits(offset, *size, source->size));
    memcpy(buffer, (const uint8_t *)source->context + offset, *size);
    return 0;
}

/* The outcome must be the same from memory as through a window that runs out at the seam. */
static ckpt_fault parse_both_ways(const fuzz_run *run, parser *parse)
{
    ckpt_bytes bytes = run->bytes;
    ckpt_fault direct = {0};
    ckpt_fault windowed = {0};
    ckpt_cursor cursor = ckpt_cursor_over(bytes, 0, &direct);
    uint32_t digest = parse(&cursor, run->arena);
    size_t seam = seam_of(bytes);
    ckpt_window window = {{read_bytes, (void *)bytes.data, bytes.size},
                          run->arena,
                          .capacity = seam,
                          .filled = seam,
                          .buffer = ckpt_arena_alloc(run->arena, seam)};
    FUZZ_REQUIRE(window.buffer && !ckpt_source_read(&window.source, 0, window.buffer, seam));
    cursor = (ckpt_cursor){.end = bytes.size, .fault = &windowed, .window = &window};
    FUZZ_REQUIRE(parse(&cursor, run->arena) == digest);
    FUZZ_REQUIRE(direct.kind == windowed.kind && direct.offset == windowed.offset);
    return direct;
}

static uint32_t digest_json(uint32_t digest, const ckpt_json *value)
{
    digest = value ? ckpt_crc32c(ckpt_crc32c(digest + value->type, value->key), value->text) : 0;
    CKPT_JSON_EACH (child, value)
        digest = digest_json(digest, child);
    return digest;
}

static uint32_t parse_strict_json(ckpt_cursor *cursor, ckpt_arena *arena)
{
    return digest_json(0, ckpt_json_parse(cursor, arena, CKPT_JSON_STRICT));
}

static uint32_t parse_python_json(ckpt_cursor *cursor, ckpt_arena *arena)
{
    return digest_json(0, ckpt_json_parse(cursor, arena, CKPT_JSON_PYTHON));
}

static void json(const fuzz_run *run)
{
    parser *const parsers[] = {
        [CKPT_JSON_STRICT] = parse_strict_json, [CKPT_JSON_PYTHON] = parse_python_json};
    for (ckpt_json_dialect dialect = 0; dialect < CKPT_COUNT(parsers); dialect++) {
        ckpt_fault_kind kind = parse_both_ways(run, parsers[dialect]).kind;
        ckpt_fault quick = {0};
        FUZZ_REQUIRE(ckpt_json_validate(run->bytes, 0, dialect, &quick) == !quick.kind);
        FUZZ_REQUIRE(quick.kind == kind || kind == CKPT_FAULT_LIMIT);
    }
}

static uint32_t parse_protobuf(ckpt_cursor *cursor, ckpt_arena *arena)
{
    (void)arena;
    uint32_t digest = 0;
    for (ckpt_proto_field field; ckpt_proto_next(cursor, &field);)
        digest =
            ckpt_crc32c(digest + field.number + (uint32_t)field.value, ckpt_proto_bytes(&field));
    return digest;
}

static uint32_t parse_msgpack(ckpt_cursor *cursor, ckpt_arena *arena)
{
    (void)arena;
    ckpt_cursor map = *cursor;
    return ckpt_msgpack_skip(cursor) && ckpt_msgpack_find(&map, "params") ? (uint32_t)map.offset
                                                                          : 0;
}

static bool digest_path(void *context, ckpt_pickle *node, ckpt_bytes path)
{
    uint32_t *digest = context;
    *digest = ckpt_crc32c(*digest + node->type, path);
    return true;
}

static uint32_t parse_pickle(ckpt_cursor *cursor, ckpt_arena *arena)
{
    /* Some cases are to run out of it. */
    ckpt_unpickling result = {.budget = cursor->end % 2 ? CKPT_MIB : 4 * CKPT_KIB};
    uint32_t digest = 0;
    if (ckpt_pickle_parse(cursor, arena, &result))
        ckpt_pickle_walk(result.root, arena, (const char *[]){NULL}, digest_path, &digest);
    return digest;
}

static uint32_t parse_zip(ckpt_cursor *cursor, ckpt_arena *arena)
{
    ckpt_zip_directory directory;
    if (!ckpt_zip_find_directory(cursor, &directory))
        return 0;
    uint32_t digest = 0;
    ckpt_cursor entries = ckpt_zip_entries(cursor, &directory);
    ckpt_zip_member member;
    while (ckpt_cursor_left(&entries) && ckpt_zip_take_entry(&entries, arena, &member) &&
           ckpt_zip_locate(cursor, arena, directory.offset, &member))
        digest = ckpt_crc32c(digest + (uint32_t)member.data_offset, ckpt_bytes_of(member.name));
    return digest;
}

static uint32_t parse_zstd_frames(ckpt_cursor *cursor, ckpt_arena *arena)
{
    (void)arena;
    return ckpt_zstd_skip_frames(cursor);
}

static void protobuf(const fuzz_run *run)
{
    parse_both_ways(run, parse_protobuf);
}

static void msgpack(const fuzz_run *run)
{
    parse_both_ways(run, parse_msgpack);
}

static void pickle(const fuzz_run *run)
{
    parse_both_ways(run, parse_pickle);
}

static void zip(const fuzz_run *run)
{
    parse_both_ways(run, parse_zip);
}

static void marshal(const fuzz_run *run)
{
    enum { PYC_HEADER_SIZE = 16, OLDEST = 7, NEWEST = 14 };
    for (unsigned minor = OLDEST; minor <= NEWEST && run->bytes.size >= PYC_HEADER_SIZE; minor++) {
        ckpt_marshal_dialect dialect = {CKPT_PYTHON(3, minor),
                                        .is_pypy = run->bytes.data[4] & 0x80};
        ckpt_marshal_result result =
            ckpt_marshal_walk_code(run->arena, run->bytes, PYC_HEADER_SIZE, dialect);
        FUZZ_REQUIRE(result.fault.kind || result.end <= run->bytes.size);
    }
}

static bool digest_output(void *context, ckpt_bytes bytes)
{
    uint32_t *digest = context;
    *digest = ckpt_crc32c(*digest, bytes);
    return true;
}

/* A digest of the output, or 0 after a fault. */
static uint32_t decode(const fuzz_run *run, ckpt_codec codec, size_t seam)
{
    const uint64_t *numbers = run->options->numbers;
    ckpt_codec_limits limits = {numbers[CKPT_NUMBER_MAX_UNPACKED], numbers[CKPT_NUMBER_MAX_WINDOW]};
    ckpt_decoder *decoder = ckpt_decoder_new(run->arena, codec, limits);
    uint32_t digest = 1;
    FUZZ_REQUIRE(decoder);
    bool is_sound =
        ckpt_decoder_feed(decoder, ckpt_bytes_first(run->bytes, seam), digest_output, &digest) &&
        ckpt_decoder_feed(decoder, ckpt_bytes_after(run->bytes, seam), digest_output, &digest) &&
        ckpt_decoder_finish(decoder);
    ckpt_decoder_free(decoder);
    return is_sound ? digest : 0;
}

static void stream(const fuzz_run *run)
{
    ckpt_codec codec = ckpt_codec_is_gzip(run->bytes)   ? CKPT_CODEC_GZIP
                       : ckpt_codec_is_zstd(run->bytes) ? CKPT_CODEC_ZSTD
                       : ckpt_codec_is_zlib(run->bytes) ? CKPT_CODEC_ZLIB
                                                        : CKPT_CODEC_DEFLATE;
    uint32_t whole = decode(run, codec, run->bytes.size);
    uint32_t pieced = decode(run, codec, seam_of(run->bytes));
    /* libzstd tests a frame's window only when the frame comes in pieces. */
    FUZZ_REQUIRE(whole == pieced || (codec == CKPT_CODEC_ZSTD && !(whole && pieced)));
    if (codec == CKPT_CODEC_ZSTD)
        parse_both_ways(run, parse_zstd_frames);
}

const fuzz_action fuzz_parsers[] = {
    {"json", json}, {"protobuf", protobuf}, {"msgpack", msgpack}, {"pickle", pickle},
    {"zip", zip},   {"marshal", marshal},   {"stream", stream},   {NULL},
};
