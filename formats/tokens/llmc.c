/*
 * The token files of llm.c and its descendants: karpathy/llm.c, dev/data/data_common.py.
 *
 *     256 i32: magic, version, count, zeros; then the tokens, or the examples of an evaluation
 *
 * There is no checksum, so changed tokens go unseen. nanoGPT's own files have no header at all, and
 * are not recognised.
 */
#include "common/model_names.h"
#include "formats.h"

enum { HEADER_SIZE = 1024, VERSION_OFFSET = 4, COUNT_OFFSET = 8, NEIGHBOURS_ASKED = 4 };
enum { EXAMPLE_START = 0xffff, EXAMPLE_HEADER_SIZE = 6 };

typedef struct {
    uint32_t magic, version;
    uint64_t token_size; /* 0 for examples */
} file_kind;

static const file_kind kinds[] = {{20240520, 1, 2}, {20240801, 7, 4}, {20240522, 1, 0}};

static const file_kind *kind_of(ckpt_bytes head)
{
    for (size_t i = 0; head.size >= VERSION_OFFSET && i < CKPT_COUNT(kinds); i++)
        if (ckpt_load_u32le(head.data) == kinds[i].magic)
            return &kinds[i];
    return NULL;
}

/* Loaders take every file like fineweb_train_000123.bin, so one without a header is damaged. */
static bool has_telling_neighbour(ckpt_job *job, ckpt_entry *file)
{
    const char *number = strrchr(file->name, '_');
    if (!number || !ckpt_text_matches(number, "_[0-9][0-9][0-9][0-9][0-9][0-9].bin"))
        return false;
    ckpt_entries set = ckpt_children_from(
        job, file->parent,
        ckpt_arena_printf(ckpt_scratch(job), "%.*s0", (int)(number + 1 - file->name), file->name));
    for (size_t i = 0; i < ckpt_min(set.count, NEIGHBOURS_ASKED); i++)
        if (ckpt_is_file(set.items[i]) && kind_of(ckpt_head(job, set.items[i])))
            return true;
    return false;
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    if (!ckpt_may_be_any_model(entry))
        return (ckpt_bid){CKPT_BID_NONE};
    /* The magic is a date, with which any table of numbers may begin. */
    ckpt_bytes head = ckpt_head(job, entry);
    ckpt_bytes unused = ckpt_bytes_after(ckpt_bytes_first(head, HEADER_SIZE), HEADER_SIZE / 4);
    const file_kind *kind = kind_of(head);
    bool has_version = kind && head.size >= COUNT_OFFSET &&
                       ckpt_load_u32le(head.data + VERSION_OFFSET) == kind->version;
    if (kind && (has_version || unused.size) && ckpt_bytes_all_zero(unused))
        return (ckpt_bid){CKPT_BID_MAGIC};
    return (ckpt_bid){has_telling_neighbour(job, entry) ? CKPT_BID_NAME : CKPT_BID_NONE};
}

/* Each example begins with a mark, its size in bytes and its number. */
static bool skip_examples(ckpt_cursor *cursor, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        const uint8_t *header = ckpt_cursor_peek(cursor, EXAMPLE_HEADER_SIZE);
        if (!header)
            return false;
        uint16_t size = ckpt_load_u16le(header + 2);
        if (ckpt_load_u16le(header) != EXAMPLE_START || size <= EXAMPLE_HEADER_SIZE ||
            ckpt_load_u16le(header + 4) != i)
            return ckpt_cursor_malformed(cursor,
                                         "the next example should begin here, and does not");
        if (!ckpt_cursor_skip(cursor, size))
            return false;
    }
    return true;
}

static void describe_tokens(ckpt_job *job, ckpt_entry *file, uint64_t size, uint32_t count)
{
    ckpt_declare_count(job, count);
    ckpt_add_extent(job, &(ckpt_extent){.file = file, .offset = HEADER_SIZE, .size = size});
    if (file->stat.size > HEADER_SIZE + size)
        ckpt_flag(job, CKPT_INCONSISTENT, ckpt_at(file, HEADER_SIZE + size),
                  "it has %s more than the %s that its header counts",
                  ckpt_size_text(file->stat.size - HEADER_SIZE - size).text,
                  ckpt_count_text(count, "token").text);
}

static void describe_examples(ckpt_job *job, ckpt_entry *file, ckpt_cursor *cursor, uint32_t count)
{
    ckpt_declare_title(job, "llm.c evaluation file of %s", ckpt_count_text(count, "example").text);
    if (skip_examples(cursor, count) && ckpt_cursor_left(cursor))
        ckpt_flag(job, CKPT_INCONSISTENT, ckpt_at(file, cursor->offset),
                  "%s follow the examples that its header counts",
                  ckpt_size_text(ckpt_cursor_left(cursor)).text);
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *file = subject->entry;
    ckpt_bytes head = ckpt_head(job, file);
    const file_kind *kind = kind_of(head);
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_open(job, file, &fault);
    if (!kind && head.size >= VERSION_OFFSET) {
        ckpt_cursor_malformed(&cursor, "it lacks the header that the other shards have");
    } else if (ckpt_cursor_skip(&cursor, HEADER_SIZE) && kind) {
        uint32_t version = ckpt_load_u32le(head.data + VERSION_OFFSET);
        uint32_t count = ckpt_load_u32le(head.data + COUNT_OFFSET);
        if (version != kind->version)
            ckpt_flag(job, CKPT_UNSUPPORTED, ckpt_at(file, VERSION_OFFSET),
                      "the version is %" PRIu32 ", where %" PRIu32 " was expected", version,
                      kind->version);
        else if (kind->token_size)
            describe_tokens(job, file, count * kind->token_size, count);
        else
            describe_examples(job, file, &cursor, count);
    }
    ckpt_flag_fault(job, file, &fault, NULL);
}

const ckpt_format ckpt_format_llmc_tokens = {
    .name = "llmc-tokens",
    .title = "llm.c token file",
    .unit = "token",
    .remedy = "fetch the file again, or tokenise its text again",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
};
