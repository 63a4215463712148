/*
 * The indexed datasets of Megatron, NeMo, GPT-NeoX and fairseq, version 1:
 * megatron/core/datasets/indexed_dataset.py.
 *
 *     PREFIX.idx    "MMIDIDX\0\0", u64 version, u8 type, u64 N, u64 D, N i32 lengths in tokens,
 *                   N i64 offsets in bytes, D i64 boundaries of documents, perhaps N modes
 *     PREFIX.bin    the tokens
 *
 * fairseq has neither D nor the boundaries. There is no checksum, so changed tokens go unseen, and
 * nothing announces the modes, so the loss of all of them does too.
 */
#include "formats.h"
#include "tokens/megatron_index.h"

#define MAGIC CKPT_LITERAL("MMIDIDX\0\0")
#define MAGIC_AND_VERSION CKPT_LITERAL("MMIDIDX\0\0\1\0\0\0\0\0\0\0")

enum { SUFFIX_SIZE = 4, BOUNDARY_SIZE = 8 };
enum { SEQUENCE_SIZE = CKPT_MEGATRON_LENGTH_SIZE + CKPT_MEGATRON_OFFSET_SIZE };

/* With one byte changed it is still no other file's beginning. */
static bool shows_index(ckpt_bytes head)
{
    ckpt_bytes start = MAGIC_AND_VERSION;
    size_t same_count = 0;
    for (size_t i = 0; i < ckpt_min(head.size, start.size); i++)
        same_count += head.data[i] == start.data[i];
    return ckpt_bytes_starts(head, MAGIC) || same_count + 1 >= start.size;
}

/* As preprocess_data.py names its output for the usual keys. */
static bool is_usual_prefix(const char *prefix)
{
    return ckpt_text_ends(prefix, "_text_document") || ckpt_text_ends(prefix, "_text_sentence") ||
           ckpt_text_ends(prefix, "_content_document");
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    bool is_index = ckpt_text_ends(entry->name, ".idx");
    if (!is_index && !ckpt_text_ends(entry->name, ".bin"))
        return (ckpt_bid){CKPT_BID_NONE};
    const char *prefix = ckpt_arena_printf(ckpt_scratch(job), "%.*s",
                                           (int)strlen(entry->name) - SUFFIX_SIZE, entry->name);
    ckpt_entry *index = is_index ? entry : ckpt_childf(job, entry->parent, "%s.idx", prefix);
    ckpt_bytes head = ckpt_is_file(index) ? ckpt_head(job, index) : CKPT_LITERAL("");
    if (prefix[0] && shows_index(head))
        return (ckpt_bid){CKPT_BID_FINAL, prefix};
    /* The retrieval index and the one that is not mapped go by the same names. */
    bool is_other_kind = ckpt_bytes_starts(head, CKPT_LITERAL("MMIDRET")) ||
                         ckpt_bytes_starts(head, CKPT_LITERAL("TNTIDX"));
    return (ckpt_bid){is_usual_prefix(prefix) && !is_other_kind ? CKPT_BID_NAME : CKPT_BID_NONE,
                      prefix};
}

static bool read_type(ckpt_cursor *cursor, ckpt_megatron_index *index)
{
    /* The last two are fairseq's. */
    static const uint8_t token_sizes[] = {[1] = 1, 1, 2, 4, 8, 0, 0, 2, 4, 8};
    uint8_t type;
    if (!ckpt_cursor_u8(cursor, &type))
        return false;
    if (type == 0 || type >= CKPT_COUNT(token_sizes))
        return ckpt_fault_set(cursor->fault, CKPT_FAULT_MALFORMED, cursor->offset - 1,
                              "the type of the tokens is unknown");
    index->token_size = token_sizes[type];
    return true;
}

static bool read_header(ckpt_cursor *cursor, ckpt_megatron_index *index)
{
    if (!ckpt_cursor_expect(cursor, MAGIC, "the file does not begin with \"MMIDIDX\"") ||
        !ckpt_cursor_expect(cursor, ckpt_bytes_after(MAGIC_AND_VERSION, MAGIC.size),
                            "the version is not 1") ||
        !read_type(cursor, index) || !ckpt_cursor_u64le(cursor, &index->sequence_count) ||
        !ckpt_cursor_holds(cursor, index->sequence_count, SEQUENCE_SIZE))
        return false;
    index->has_boundaries = ckpt_cursor_left(cursor) != index->sequence_count * SEQUENCE_SIZE;
    if (index->has_boundaries && !ckpt_cursor_u64le(cursor, &index->boundary_count))
        return false;
    index->start = cursor->offset;
    if (!ckpt_cursor_skip(cursor, index->sequence_count * SEQUENCE_SIZE) ||
        !ckpt_cursor_holds(cursor, index->boundary_count, BOUNDARY_SIZE))
        return false;
    index->end = cursor->offset + index->boundary_count * BOUNDARY_SIZE;
    return true;
}

/* Only the modes may follow the tables. */
static void check_rest(ckpt_job *job, const ckpt_megatron_index *index)
{
    uint64_t size = index->file->stat.size - index->end;
    ckpt_place rest = ckpt_over(index->file, index->end, size);
    if (size && size != index->sequence_count)
        ckpt_flag(job, size < index->sequence_count ? CKPT_TRUNCATED : CKPT_MALFORMED, rest,
                  "%s follow the tables, where only one for each of the %s may",
                  ckpt_count_text(size, "byte").text,
                  ckpt_count_text(index->sequence_count, "sequence").text);
    else if (index->has_boundaries && index->boundary_count <= 1 && index->sequence_count)
        ckpt_lower(ckpt_flag(job, CKPT_MALFORMED, ckpt_in(index->file),
                             "it marks no documents, which megatron-core refuses, though older "
                             "loaders do not"),
                   CKPT_WARNING);
}

static ckpt_entry *require(ckpt_job *job, const ckpt_subject *subject, const char *suffix,
                           ckpt_role role)
{
    const char *name = ckpt_arena_printf(ckpt_scratch(job), "%s%s", subject->name, suffix);
    return ckpt_require(job, subject->folder, name, role);
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_megatron_index index = {0};
    index.tokens = require(job, subject, ".bin", CKPT_ROLE_DATA);
    index.file = require(job, subject, ".idx", CKPT_ROLE_INDEX);
    if (!index.file)
        return;
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_open(job, index.file, &fault);
    if (read_header(&cursor, &index)) {
        ckpt_declare_count(job, index.sequence_count);
        check_rest(job, &index);
        ckpt_megatron_check_tables(job, &index);
    }
    ckpt_flag_fault(job, index.file, &fault, NULL);
}

const ckpt_format ckpt_format_megatron_tokens = {
    .name = "megatron-tokens",
    .title = "Megatron indexed dataset",
    .unit = "sequence",
    .remedy = "copy the .bin and the .idx again, both from one run, or preprocess the data again",
    .stage = CKPT_STAGE_INDEX,
    .bid = bid,
    .describe = describe,
};
