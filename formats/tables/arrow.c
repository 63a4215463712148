/*
 * Arrow's IPC streams and files, which Feather 2 is too, in metadata versions 4 and 5:
 * https://arrow.apache.org/docs/format/Columnar.html#serialization-and-interprocess-communication-ipc
 *
 *     stream  (FF FF FF FF, i32 size, flatbuffer, body)...  FF FF FF FF 00 00 00 00
 *     file    "ARROW1\0\0"  stream  footer  i32 size of the footer  "ARROW1"
 *
 * Streams before Arrow 0.15 have no FFs. Loaders read a file by its footer alone, and polars relies
 * on that, so this does too. There is no checksum, so changed values cannot be seen. The end mark
 * is optional: a stream that is cut between two batches passes, unless `datasets` wrote it.
 */
#include "tables/arrow.h"

#include "common/shards.h"
#include "formats.h"
#include "reader/remote.h"
#include "tables/arrow_batch.h"
#include "tables/footer.h"

#define MAGIC "ARROW1"
#define FEATHER_1_MAGIC "FEA1"

enum { FOOTER_SCHEMA = 1, FOOTER_DICTIONARIES, FOOTER_BATCHES };
enum { BLOCK_SIZE = 24, BLOCK_HEADER_SIZE = 8, BLOCK_BODY_SIZE = 16, PREFIX_SIZE = 8 };
enum { LARGEST_GAP = 64 << 10 };

typedef CKPT_LIST(ckpt_arrow_block) block_list;

static void read_blocks(ckpt_job *job, const ckpt_flat_table *root, uint8_t kind,
                        block_list *blocks)
{
    ckpt_flat_vector items = ckpt_flat_items(
        root, kind == CKPT_ARROW_BATCH ? FOOTER_BATCHES : FOOTER_DICTIONARIES, BLOCK_SIZE);
    for (uint64_t i = 0; ckpt_flat_has(&items, i); i++) {
        ckpt_arrow_block block = {ckpt_flat_number_at(&items, i, 0, sizeof(uint64_t)),
                                  .number = (uint32_t)i, .kind = kind};
        uint64_t header_size = ckpt_flat_number_at(&items, i, BLOCK_HEADER_SIZE, sizeof(uint32_t));
        uint64_t body_size = ckpt_flat_number_at(&items, i, BLOCK_BODY_SIZE, sizeof(uint64_t));
        if (header_size < PREFIX_SIZE || !ckpt_add(block.offset, header_size, &block.body_offset) ||
            !ckpt_add(block.body_offset, body_size, &block.end) || block.end > root->buffer->start)
            ckpt_flat_malformed(root, "it places a batch outside the file's data, so bytes before "
                                      "it are lost or it is damaged");
        else if (!CKPT_PUSH(ckpt_lasting(job), blocks, block))
            return;
    }
}

static int compare_blocks(const void *a, const void *b)
{
    return ckpt_order(((const ckpt_arrow_block *)a)->offset, ((const ckpt_arrow_block *)b)->offset);
}

static void add_runs(ckpt_job *job, ckpt_entry *file, const ckpt_arrow_schema *schema,
                     const block_list *blocks)
{
    for (size_t first = 0, next; first < blocks->count; first = next) {
        const ckpt_arrow_block *all = blocks->items;
        for (next = first + 1; next < blocks->count &&
                               all[next].offset - all[next - 1].end <= LARGEST_GAP &&
                               all[next].offset - all[first].offset < CKPT_TABLE_EXTENT_SIZE;)
            next++;
        ckpt_arrow_add_run(job, file,
                           &(ckpt_arrow_run){.schema = schema,
                                             .blocks = all + first,
                                             .block_count = next - first});
    }
}

static void read_footer(ckpt_job *job, const ckpt_table_footer *footer)
{
    ckpt_fault fault = {0};
    ckpt_flatbuffer buffer;
    ckpt_flat_table root = ckpt_flat_root(&buffer, ckpt_table_footer_cursor(footer, &fault));
    ckpt_flat_table table = ckpt_flat_child(&root, FOOTER_SCHEMA);
    if (!table.buffer)
        ckpt_flat_malformed(&root, "it has no schema");
    const ckpt_arrow_schema *schema = ckpt_arrow_schema_read(ckpt_lasting(job), &table);
    block_list blocks = {0};
    read_blocks(job, &root, CKPT_ARROW_DICTIONARY, &blocks);
    read_blocks(job, &root, CKPT_ARROW_BATCH, &blocks);
    CKPT_SORT(&blocks, compare_blocks);
    uint64_t data_end = 0;
    CKPT_EACH (block, &blocks) {
        if (block->offset < data_end)
            ckpt_flat_malformed(&root, "it places two batches over each other");
        data_end = block->end;
    }
    if (fault.kind != CKPT_FAULT_NONE)
        ckpt_flag_fault(job, footer->file, &fault, "footer");
    else if (schema && !ckpt_table_flag_restart(job, footer, data_end, data_end + PREFIX_SIZE))
        add_runs(job, footer->file, schema, &blocks);
}

static void add_file(ckpt_job *job, ckpt_entry *file)
{
    ckpt_arena arena;
    ckpt_arena_init_child(&arena, ckpt_scratch(job));
    ckpt_table_footer footer = {file, MAGIC};
    ckpt_take(job, file, CKPT_ROLE_DATA);
    ckpt_declare_unproven(job, file);
    if (ckpt_table_footer_load(job, &arena, &footer))
        read_footer(job, &footer);
    ckpt_arena_release(&arena);
}

/* What can be told of a large remote stream without a round trip for each batch. */
static void check_end_mark(ckpt_job *job, ckpt_entry *file)
{
    uint8_t last[sizeof(uint32_t)];
    if (ckpt_read(job, file, file->stat.size - sizeof last, last, sizeof last) &&
        ckpt_load_u32le(last))
        ckpt_flag_fault(job, file,
                        &(ckpt_fault){CKPT_FAULT_CUT, file->stat.size,
                                      "it lacks the end mark that its writer adds"},
                        NULL);
}

void ckpt_arrow_add_stream(ckpt_job *job, ckpt_entry *file, const ckpt_arrow_run *run)
{
    if (!file || ckpt_is_marked(file, CKPT_MARK_EXCLUDED) || ckpt_interrupted(job))
        return;
    ckpt_take(job, file, CKPT_ROLE_DATA);
    if (file->stat.size == 0 || (ckpt_settings_of(job)->quick && ckpt_may_download(job, file)))
        ckpt_arrow_skim(job, file, run);
    else if (!ckpt_settings_of(job)->quick)
        ckpt_arrow_add_run(job, file, run);
    else if (run->needs_end_mark)
        check_end_mark(job, file);
}

/* A stream has no magic, but its first message is a schema, and that has no body. */
static bool begins_stream(ckpt_bytes head, size_t prefix_size)
{
    if (head.size <= prefix_size)
        return false;
    uint32_t size = ckpt_load_u32le(head.data + prefix_size - sizeof size);
    ckpt_fault fault = {0};
    ckpt_flatbuffer buffer;
    ckpt_flat_table root = ckpt_flat_root(
        &buffer,
        ckpt_cursor_over(ckpt_bytes_first(ckpt_bytes_after(head, prefix_size), size), 0, &fault));
    ckpt_arrow_version(&root);
    return size % sizeof size == 0 && size <= INT32_MAX &&
           ckpt_flat_number(&root, CKPT_ARROW_MESSAGE_KIND, 1, 0) == CKPT_ARROW_SCHEMA &&
           ckpt_flat_number(&root, CKPT_ARROW_MESSAGE_BODY_SIZE, sizeof(uint64_t), 0) == 0 &&
           ckpt_flat_child(&root, CKPT_ARROW_MESSAGE_HEADER).buffer && !fault.kind;
}

static bool is_continued(ckpt_bytes head)
{
    return head.size >= sizeof(uint32_t) && ckpt_load_u32le(head.data) == CKPT_ARROW_CONTINUATION;
}

/* The magic is final, since other formats of shards would read the neighbours of each. */
static ckpt_score score_of(ckpt_bytes head, const char *name)
{
    if (ckpt_bytes_starts(head, CKPT_LITERAL(MAGIC "\0\0")) ||
        (is_continued(head) && begins_stream(head, PREFIX_SIZE)))
        return CKPT_BID_FINAL;
    if (begins_stream(head, sizeof(uint32_t)))
        return CKPT_BID_LIKELY;
    bool is_named = ckpt_text_ends(name, ".arrow") || ckpt_text_ends(name, ".arrows") ||
                    ckpt_text_ends(name, ".feather");
    return is_named ? CKPT_BID_NAME : CKPT_BID_NONE;
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    ckpt_score score = score_of(ckpt_head(job, entry), entry->name);
    return (ckpt_bid){score, score ? ckpt_shard_set_name(job, entry) : NULL};
}

static void add_either(ckpt_job *job, ckpt_entry *file)
{
    uint8_t start[sizeof(uint32_t)];
    ckpt_bytes head = {start, ckpt_min(file->stat.size, sizeof start)};
    if (!ckpt_read(job, file, 0, start, head.size))
        return;
    if (ckpt_bytes_is(head, FEATHER_1_MAGIC)) {
        ckpt_take(job, file, CKPT_ROLE_DATA);
        if (ckpt_table_footer_load(job, ckpt_scratch(job),
                                   &(ckpt_table_footer){file, FEATHER_1_MAGIC}))
            ckpt_flag(job, CKPT_UNSUPPORTED, ckpt_in(file), "it is in version 1 of Feather");
    } else if (head.size && ckpt_bytes_starts(CKPT_LITERAL(MAGIC), head)) {
        add_file(job, file);
    } else if (is_continued(head) || head.size < sizeof start ||
               begins_stream(ckpt_head(job, file), sizeof start)) {
        ckpt_arrow_add_stream(job, file, &(ckpt_arrow_run){0});
    } else {
        ckpt_take(job, file, CKPT_ROLE_DATA);
        ckpt_flag(job, CKPT_MALFORMED, ckpt_at(file, 0),
                  "it begins as no Arrow file or stream does");
    }
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entries files = ckpt_shards_to_check(job, subject->entry);
    CKPT_EACH (file, &files)
        add_either(job, *file);
}

const ckpt_format ckpt_format_arrow = {
    .name = "arrow",
    .title = "Arrow table",
    .unit = "row",
    .remedy = "fetch or write the damaged file again",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
};
