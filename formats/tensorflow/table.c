#include "tensorflow/table.h"

#include "digest/guard.h"
#include <snappy-c.h>

enum { FOOTER_SIZE = CKPT_TF_FOOTER_SIZE, HANDLES_SIZE = 40, TRAILER_SIZE = 5, RESTART_SIZE = 4 };

ckpt_bytes ckpt_tf_first_value(ckpt_job *job, ckpt_entry *file)
{
    ckpt_fault fault = {0};
    ckpt_cursor head = ckpt_cursor_over(ckpt_head(job, file), 0, &fault);
    uint64_t size;
    if (!ckpt_cursor_expect(&head, CKPT_LITERAL("\0\0"), NULL) || !ckpt_cursor_varint(&head, &size))
        return CKPT_LITERAL("");
    return ckpt_bytes_first(ckpt_cursor_available(&head), size);
}

/* Rows */

static void read_restart(ckpt_tf_rows *rows)
{
    uint32_t offset;
    bool found = ckpt_cursor_left(&rows->restarts) && ckpt_cursor_u32le(&rows->restarts, &offset);
    rows->next_restart = found ? offset : CKPT_UNKNOWN;
}

static bool split_contents(ckpt_tf_rows *rows, ckpt_cursor contents)
{
    uint64_t size = ckpt_cursor_left(&contents);
    ckpt_cursor last = contents;
    uint32_t count;
    if (size < RESTART_SIZE)
        return ckpt_cursor_malformed(&contents, "it is too short to count its restart points");
    if (!ckpt_cursor_skip(&last, size - RESTART_SIZE) || !ckpt_cursor_u32le(&last, &count))
        return false;
    uint64_t restarts_size = (uint64_t)count * RESTART_SIZE;
    if (count == 0 || restarts_size > size - RESTART_SIZE)
        return ckpt_cursor_malformed(&contents, "its count of restart points does not fit it");
    return ckpt_cursor_sub(&contents, size - RESTART_SIZE - restarts_size, &rows->rest) &&
           ckpt_cursor_sub(&contents, restarts_size, &rows->restarts);
}

void ckpt_tf_rows_enter(ckpt_tf_rows *rows, ckpt_cursor contents, const ckpt_tf_table *table,
                        const ckpt_tf_block *block)
{
    rows->start = contents.offset;
    rows->rest = contents;
    rows->limit = table ? &block->limit : NULL;
    rows->key.count = 0;
    rows->has_key = table && block != table->blocks.items;
    if (rows->has_key && !ckpt_buffer_append(rows->arena, &rows->key, block[-1].limit))
        ckpt_cursor_fail(&contents, CKPT_FAULT_INTERRUPTED, NULL);
    if (!split_contents(rows, contents))
        return;
    read_restart(rows);
    if (rows->next_restart != 0)
        ckpt_cursor_malformed(&contents, "its first row is no restart point");
}

static bool read_key(ckpt_tf_rows *rows, uint64_t shared_size, uint64_t suffix_size)
{
    ckpt_bytes suffix;
    if (shared_size > rows->key.count)
        return ckpt_cursor_malformed(&rows->rest, "a key shares more than the previous key has");
    if (!ckpt_cursor_take(&rows->rest, suffix_size, &suffix))
        return false;
    ckpt_bytes replaced = ckpt_bytes_after(ckpt_buffer_bytes(&rows->key), shared_size);
    if (rows->has_key && ckpt_bytes_compare(suffix, replaced) <= 0)
        return ckpt_cursor_malformed(&rows->rest, "its keys do not ascend");
    rows->has_key = true;
    rows->key.count = shared_size;
    return ckpt_buffer_append(rows->arena, &rows->key, suffix) ||
           ckpt_cursor_fail(&rows->rest, CKPT_FAULT_INTERRUPTED, NULL);
}

/* The loader finds a key by the limits and the restart points, so wrong ones hide rows. */
static void leave_block(const ckpt_tf_rows *rows)
{
    if (rows->rest.offset == rows->start)
        return;
    if (rows->next_restart != CKPT_UNKNOWN)
        ckpt_cursor_malformed(&rows->rest, "a restart point is not the start of a row");
    if (rows->limit && ckpt_bytes_compare(ckpt_buffer_bytes(&rows->key), *rows->limit) > 0)
        ckpt_cursor_malformed(&rows->rest, "a key is above the limit that the index gives it");
}

bool ckpt_tf_rows_next(ckpt_tf_rows *rows)
{
    ckpt_cursor *rest = &rows->rest;
    if (ckpt_cursor_failed(rest))
        return false;
    if (ckpt_cursor_left(rest) == 0) {
        leave_block(rows);
        return false;
    }
    bool restarts = rest->offset - rows->start == rows->next_restart;
    if (restarts)
        read_restart(rows);
    uint64_t shared_size, suffix_size, value_size;
    if (!ckpt_cursor_varint(rest, &shared_size) || !ckpt_cursor_varint(rest, &suffix_size) ||
        !ckpt_cursor_varint(rest, &value_size))
        return false;
    if (restarts && shared_size)
        return ckpt_cursor_malformed(rest, "a restart point does not spell its key in full");
    return read_key(rows, shared_size, suffix_size) &&
           ckpt_cursor_sub(rest, value_size, &rows->value);
}

/* Blocks */

ckpt_place ckpt_tf_block_place(const ckpt_tf_table *table, const ckpt_tf_block *block)
{
    return ckpt_over(table->file, block->offset, block->size + TRAILER_SIZE);
}

static bool refuse_block(const ckpt_tf_table *table, const ckpt_tf_block *block, const char *reason)
{
    ckpt_flag(table->job, CKPT_MALFORMED, ckpt_tf_block_place(table, block),
              "a table block is invalid: %s", reason);
    return false;
}

void ckpt_tf_block_flag(const ckpt_tf_table *table, const ckpt_tf_block *block,
                        const ckpt_fault *fault)
{
    if (fault->kind != CKPT_FAULT_NONE && fault->kind != CKPT_FAULT_INTERRUPTED)
        refuse_block(table, block, fault->reason ? fault->reason : "a row runs past its end");
}

static ckpt_tf_trailer trailer_at(const uint8_t *bytes)
{
    return (ckpt_tf_trailer){bytes[0], ckpt_crc_unmask(ckpt_load_u32le(bytes + 1))};
}

bool ckpt_tf_block_trailer(ckpt_tf_table *table, const ckpt_tf_block *block,
                           ckpt_tf_trailer *trailer)
{
    uint8_t bytes[TRAILER_SIZE];
    if (!ckpt_read(table->job, table->file, block->offset + block->size, bytes, sizeof bytes))
        return false;
    *trailer = trailer_at(bytes);
    return true;
}

static bool resize(ckpt_job *job, ckpt_buffer *buffer, uint64_t size)
{
    if (!buffer->items || size > buffer->capacity) {
        if (!ckpt_arena_admits(ckpt_scratch(job), size))
            return false;
        uint8_t *grown = ckpt_arena_grow(ckpt_scratch(job), buffer->items, buffer->capacity, size);
        if (!grown)
            return false;
        buffer->items = grown;
        buffer->capacity = size;
    }
    buffer->count = size;
    return true;
}

static bool unpack(ckpt_tf_table *table, const ckpt_tf_block *block, ckpt_bytes *contents)
{
    const char *packed = (const char *)contents->data;
    size_t size;
    /* Validating first keeps an invented length from sizing the buffer. */
    if (snappy_validate_compressed_buffer(packed, contents->size) != SNAPPY_OK ||
        snappy_uncompressed_length(packed, contents->size, &size) != SNAPPY_OK)
        return refuse_block(table, block, "its snappy stream does not decode");
    if (!resize(table->job, &table->unpacked, size))
        return false;
    if (snappy_uncompress(packed, contents->size, (char *)table->unpacked.items, &size) !=
        SNAPPY_OK)
        return refuse_block(table, block, "its snappy stream does not decode");
    *contents = ckpt_buffer_bytes(&table->unpacked);
    return true;
}

bool ckpt_tf_block_load(ckpt_tf_table *table, const ckpt_tf_block *block, ckpt_bytes *contents)
{
    ckpt_buffer *stored = &table->stored;
    if (!resize(table->job, stored, block->size + TRAILER_SIZE) ||
        !ckpt_read(table->job, table->file, block->offset, stored->items, stored->count))
        return false;
    ckpt_tf_trailer trailer = trailer_at(stored->items + block->size);
    uint32_t crc = ckpt_crc32c(0, (ckpt_bytes){stored->items, block->size + 1});
    if (!ckpt_guard_passes(crc, trailer.crc)) {
        ckpt_place covered = ckpt_over(table->file, block->offset, block->size + 1);
        ckpt_flag_crc(table->job, ckpt_item(covered, "table block"), CKPT_CRC32C, crc, trailer.crc);
        return false;
    }
    *contents = (ckpt_bytes){stored->items, block->size};
    if (trailer.compression == CKPT_TF_SNAPPY)
        return unpack(table, block, contents);
    return trailer.compression == CKPT_TF_PLAIN ||
           refuse_block(table, block, "its compression is neither none nor snappy");
}

/* The footer and the index block */

typedef struct {
    ckpt_tf_block metaindex, index;
    uint64_t offset;
    bool is_padded_with_zeros;
} footer;

static uint64_t end_of(const ckpt_tf_block *block)
{
    return block->offset + block->size + TRAILER_SIZE;
}

static bool read_handle(ckpt_cursor *cursor, uint64_t file_size, ckpt_tf_block *block)
{
    if (!ckpt_cursor_varint(cursor, &block->offset) || !ckpt_cursor_varint(cursor, &block->size))
        return false;
    return (file_size >= TRAILER_SIZE &&
            ckpt_fits(block->offset, block->size, file_size - TRAILER_SIZE)) ||
           ckpt_cursor_malformed(cursor, "it names a block outside the file");
}

static bool parse_footer(ckpt_bytes tail, uint64_t file_size, footer *out)
{
    if (tail.size < FOOTER_SIZE)
        return false;
    ckpt_fault fault = {0};
    ckpt_bytes handles = {tail.data + tail.size - FOOTER_SIZE, HANDLES_SIZE};
    ckpt_cursor cursor = ckpt_cursor_over(handles, 0, &fault);
    out->offset = file_size - FOOTER_SIZE;
    if (!read_handle(&cursor, out->offset, &out->metaindex) ||
        !read_handle(&cursor, out->offset, &out->index))
        return false;
    /* A number that ends in a zero byte has run into the padding. */
    out->is_padded_with_zeros = handles.data[cursor.offset - 1] != 0 &&
                                ckpt_bytes_all_zero(ckpt_bytes_after(handles, cursor.offset));
    return end_of(&out->metaindex) == out->index.offset;
}

static void flag_lost_footer(ckpt_job *job, ckpt_entry *file)
{
    uint64_t size = file->stat.size;
    bool begins_well = ckpt_tf_first_value(job, file).size > 0;
    ckpt_bytes tail = ckpt_tail(job, file);
    size_t magic = ckpt_bytes_find(tail, CKPT_TF_TABLE_MAGIC);
    footer found;
    if (size >= FOOTER_SIZE && magic < tail.size) {
        uint64_t surplus = tail.size - magic - CKPT_TF_TABLE_MAGIC.size;
        ckpt_flag(job, CKPT_MALFORMED, ckpt_over(file, size - surplus, surplus),
                  "it has %s after the table's footer", ckpt_count_text(surplus, "byte").text);
    } else if (parse_footer(tail, size, &found) && end_of(&found.index) == found.offset) {
        ckpt_flag(job, CKPT_MALFORMED,
                  ckpt_over(file, size - CKPT_TF_TABLE_MAGIC.size, CKPT_TF_TABLE_MAGIC.size),
                  "the table's footer has a wrong magic number");
    } else if (begins_well || size < FOOTER_SIZE) {
        ckpt_flag(job, CKPT_TRUNCATED, ckpt_at(file, size),
                  "it ends after %s, without the footer that closes a table",
                  ckpt_size_text(size).text);
    } else {
        ckpt_flag(
            job, CKPT_MALFORMED, ckpt_in(file),
            "it lacks the footer that closes a table: it is cut short, or no TensorFlow file");
    }
}

static bool read_footer(ckpt_job *job, ckpt_entry *file, footer *out)
{
    if (!ckpt_tf_has_footer(job, file)) {
        flag_lost_footer(job, file);
        return false;
    }
    ckpt_place place = ckpt_over(file, file->stat.size - FOOTER_SIZE, FOOTER_SIZE);
    if (!parse_footer(ckpt_tail(job, file), file->stat.size, out)) {
        ckpt_flag(job, CKPT_MALFORMED, place, "the table's footer names blocks that are not there");
        return false;
    }
    if (!out->is_padded_with_zeros)
        ckpt_flag(job, CKPT_MALFORMED, place, "the table's footer is not padded with zeros");
    uint64_t size = end_of(&out->index) + FOOTER_SIZE;
    if (size != file->stat.size)
        ckpt_flag(job, CKPT_MALFORMED, ckpt_over(file, size, file->stat.size - size),
                  "it has %" PRIu64 " bytes, but its footer describes a table of %" PRIu64,
                  file->stat.size, size);
    return true;
}

static bool list_blocks(ckpt_tf_table *table, const footer *ends)
{
    ckpt_bytes contents;
    if (!ckpt_tf_block_load(table, &ends->index, &contents))
        return false;
    ckpt_fault fault = {0};
    ckpt_tf_rows rows = {.arena = ckpt_scratch(table->job)};
    ckpt_tf_rows_enter(&rows, ckpt_cursor_over(contents, 0, &fault), NULL, NULL);
    uint64_t end = 0;
    ckpt_tf_block block;
    while (ckpt_tf_rows_next(&rows) && read_handle(&rows.value, ends->offset, &block)) {
        if (block.offset != end)
            return refuse_block(table, &ends->index, "the blocks that it lists do not adjoin");
        end = end_of(&block);
        block.limit = ckpt_arena_copy(rows.arena, ckpt_buffer_bytes(&rows.key));
        if (ckpt_interrupted(table->job) || !CKPT_PUSH(rows.arena, &table->blocks, block))
            return false;
    }
    if (end != ends->metaindex.offset)
        ckpt_cursor_malformed(&rows.rest, "the blocks that it lists do not fill the table");
    ckpt_tf_block_flag(table, &ends->index, &fault);
    return fault.kind == CKPT_FAULT_NONE;
}

bool ckpt_tf_table_open(ckpt_job *job, ckpt_entry *file, ckpt_tf_table *table)
{
    *table = (ckpt_tf_table){.job = job, .file = file};
    footer ends;
    if (!read_footer(job, file, &ends))
        return false;
    /* Nothing depends on the metaindex block, so its damage hides no data. */
    ckpt_bytes unused;
    if (!ckpt_tf_block_load(table, &ends.metaindex, &unused) && ckpt_interrupted(job))
        return false;
    return list_blocks(table, &ends);
}
