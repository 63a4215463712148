#include "tables/arrow_messages.h"

#include "tables/arrow_body.h"

enum { WORD_SIZE = 4, LAST_TENSOR_KIND = 5 };

typedef enum { AT_PREFIX, AT_HEADER, IN_BUFFERS, IN_BODY, AFTER_END, STOPPED } phase;

typedef struct {
    ckpt_job *job;
    ckpt_entry *file;
    const ckpt_arrow_run *run;
    bool skims;
    ckpt_inflow flow;
    phase phase;
    const ckpt_arrow_schema *schema;
    bool has_continuations; /* as every message has since Arrow 0.15 */
    uint64_t counts[CKPT_ARROW_BATCH + 1], row_count;
    size_t next_block;

    ckpt_arrow_block message; /* the current one, or the end mark */
    ckpt_arrow_batch batch;
    ckpt_arrow_body body;

    uint8_t surplus_start; /* the first byte after the end mark */
    bool has_surplus_data;
} message_reader;

static const char *message_name(const message_reader *self)
{
    const ckpt_arrow_block *message = &self->message;
    if (!self->schema)
        return "schema";
    return ckpt_arena_printf(self->flow.arena, "%s %" PRIu32,
                             message->kind == CKPT_ARROW_DICTIONARY ? "dictionary" : "batch",
                             message->number);
}

/* Returns false, as a step that cannot go on. */
static bool stop_at(message_reader *self, const ckpt_fault *fault, const char *item)
{
    self->phase = STOPPED;
    ckpt_finding *finding = ckpt_flag_fault(self->job, self->file, fault, item);
    if (self->run->remedy)
        ckpt_advise(self->job, finding, "%s", self->run->remedy);
    return false;
}

static bool refuse(message_reader *self, const char *reason)
{
    return stop_at(self, &(ckpt_fault){CKPT_FAULT_MALFORMED, self->message.offset, reason},
                   message_name(self));
}

static bool cut(message_reader *self, const char *reason)
{
    return stop_at(self, &(ckpt_fault){CKPT_FAULT_CUT, self->file->stat.size, reason},
                   message_name(self));
}

/* NULL in a stream. */
static const ckpt_arrow_block *listed_block(const message_reader *self)
{
    return self->run->blocks ? &self->run->blocks[self->next_block] : NULL;
}

/* Whether the message can go on to `size` bytes after `offset`. */
static bool has_room(message_reader *self, uint64_t offset, uint64_t size)
{
    const ckpt_arrow_block *block = listed_block(self);
    if (ckpt_fits(offset, size, block ? block->end : self->file->stat.size))
        return true;
    if (block || size > INT64_MAX)
        return refuse(self, "it does not have the size that is recorded for it");
    return cut(self, "its last message lacks its end");
}

static bool peek_word(message_reader *self, size_t index, uint32_t *word)
{
    ckpt_bytes bytes;
    if (!has_room(self, self->flow.offset, (index + 1) * WORD_SIZE) ||
        !ckpt_inflow_peek(&self->flow, (index + 1) * WORD_SIZE, &bytes))
        return false;
    *word = ckpt_load_u32le(bytes.data + index * WORD_SIZE);
    return true;
}

static bool read_prefix(message_reader *self)
{
    const ckpt_arrow_block *block = listed_block(self);
    if (block ? self->next_block == self->run->block_count ||
                    !ckpt_inflow_skip_to(&self->flow, block->offset)
              : self->flow.offset == self->file->stat.size)
        return false;
    self->message = block ? *block
                          : (ckpt_arrow_block){self->flow.offset,
                                               .number = (uint32_t)self->counts[CKPT_ARROW_BATCH]};
    uint32_t size;
    if (!peek_word(self, 0, &size))
        return false;
    bool is_continued = size == CKPT_ARROW_CONTINUATION;
    if (is_continued && !peek_word(self, 1, &size))
        return false;
    if (!self->schema)
        self->has_continuations = is_continued;
    /* Loaders take zeros for the old end mark, and drop the rest without a word. */
    if ((!block && is_continued != self->has_continuations) || size > INT32_MAX ||
        (size == 0 && (block || !self->schema)))
        return refuse(self, "no message begins here");
    ckpt_inflow_take(&self->flow, is_continued ? 2 * WORD_SIZE : WORD_SIZE);
    self->message.body_offset = self->flow.offset + size;
    self->phase = size ? AT_HEADER : AFTER_END;
    return has_room(self, self->flow.offset, size);
}

static void parse_header(message_reader *self, const ckpt_flat_table *root)
{
    uint8_t kind = (uint8_t)ckpt_flat_number(root, CKPT_ARROW_MESSAGE_KIND, 1, 0);
    const ckpt_arrow_block *block = listed_block(self);
    ckpt_arrow_version(root);
    self->batch.buffers.count = self->batch.row_count = 0;
    if (!self->schema && kind > CKPT_ARROW_BATCH && kind <= LAST_TENSOR_KIND) {
        ckpt_cursor_fail(&root->buffer->cursor, CKPT_FAULT_UNSUPPORTED,
                         "it holds tensors, not a table");
    } else if (!self->schema && kind == CKPT_ARROW_SCHEMA) {
        ckpt_flat_table header = ckpt_flat_child(root, CKPT_ARROW_MESSAGE_HEADER);
        self->schema = ckpt_arrow_schema_read(self->flow.arena, &header);
        if (!header.buffer)
            ckpt_flat_malformed(root, "it has no valid header");
    } else if (self->schema &&
               (block ? kind == block->kind
                      : kind == CKPT_ARROW_DICTIONARY || kind == CKPT_ARROW_BATCH)) {
        self->message.kind = kind;
        self->message.number = block ? block->number : (uint32_t)self->counts[kind]++;
        ckpt_arrow_batch_read(self->flow.arena, self->schema, root, &self->batch);
    } else {
        ckpt_flat_malformed(root, "a message of another kind stands in its place");
    }
}

static bool read_header(message_reader *self)
{
    ckpt_arrow_block *message = &self->message;
    uint64_t offset = self->flow.offset, size = message->body_offset - offset;
    ckpt_bytes bytes;
    if (!ckpt_inflow_peek(&self->flow, size, &bytes))
        return false;
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_cursor_over(ckpt_inflow_take(&self->flow, size), offset, &fault);
    cursor.nested = true;
    ckpt_flatbuffer buffer;
    ckpt_flat_table root = ckpt_flat_root(&buffer, cursor);
    parse_header(self, &root);
    uint64_t body_size = ckpt_flat_number(&root, CKPT_ARROW_MESSAGE_BODY_SIZE, sizeof body_size, 0);
    if (self->flow.arena->state != CKPT_ARENA_OK)
        return false;
    if (fault.kind != CKPT_FAULT_NONE)
        return stop_at(self, &fault, message_name(self));
    const ckpt_arrow_block *block = listed_block(self);
    if (block && block->body_offset != message->body_offset)
        return refuse(self, "it does not have the size that is recorded for it");
    message->end = message->body_offset + body_size;
    self->row_count += self->batch.row_count;
    self->body = (ckpt_arrow_body){&self->flow, &self->batch, message->body_offset,
                                   self->schema->is_big_endian, ckpt_settings_of(self->job)->codec};
    self->phase = self->skims ? IN_BODY : IN_BUFFERS;
    return has_room(self, message->body_offset, body_size);
}

static bool read_buffers(message_reader *self)
{
    if (ckpt_arrow_body_read(&self->body)) {
        self->phase = IN_BODY;
        return true;
    }
    return self->body.fault.kind &&
           stop_at(self, &self->body.fault,
                   ckpt_arena_printf(self->flow.arena, "column %s of %s",
                                     self->body.buffer->field->name, message_name(self)));
}

static bool leave_body(message_reader *self)
{
    if (!ckpt_inflow_skip_to(&self->flow, self->message.end)) {
        if (!self->skims)
            return false;
        self->flow.offset = self->message.end;
    }
    self->next_block++;
    self->phase = AT_PREFIX;
    return true;
}

static bool read_surplus(message_reader *self)
{
    bool is_first = self->flow.offset == self->message.body_offset;
    ckpt_bytes bytes = ckpt_inflow_take(&self->flow, UINT64_MAX);
    if (is_first && bytes.size)
        self->surplus_start = bytes.data[0];
    self->has_surplus_data = self->has_surplus_data || !ckpt_bytes_all_zero(bytes);
    return bytes.size > 0;
}

static bool advance(message_reader *self, ckpt_bytes bytes)
{
    static bool (*const steps[])(message_reader *) = {
        [AT_PREFIX] = read_prefix, [AT_HEADER] = read_header,  [IN_BUFFERS] = read_buffers,
        [IN_BODY] = leave_body,    [AFTER_END] = read_surplus,
    };
    ckpt_inflow_give(&self->flow, bytes);
    while (self->phase != STOPPED && steps[self->phase](self))
        continue;
    return self->phase != STOPPED && self->flow.arena->state == CKPT_ARENA_OK;
}

static uint64_t hash_columns(const ckpt_arrow_schema *schema)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < schema->field_count; i++)
        sum += ckpt_arrow_hash_name(schema->fields[i].name);
    return sum;
}

static void conclude_stream(message_reader *self)
{
    const ckpt_arrow_run *run = self->run;
    uint64_t size = self->file->stat.size, end = self->message.body_offset;
    bool has_end_mark = self->phase == AFTER_END;
    self->message.kind = CKPT_ARROW_BATCH;
    self->message.number = (uint32_t)self->counts[CKPT_ARROW_BATCH];
    if (!has_end_mark && (!self->schema || run->needs_end_mark || self->schema->is_from_datasets))
        cut(self, "it lacks the end mark that its writer adds, and loaders give fewer rows without "
                  "a word");
    else if (has_end_mark && self->has_surplus_data && self->surplus_start == 0)
        refuse(self, "zeros pass for the end mark here, so loaders drop the data after them");
    else if (run->columns && hash_columns(self->schema) != run->columns)
        ckpt_flag(self->job, CKPT_INCONSISTENT, ckpt_in(self->file),
                  "it has other columns than the features in %s", run->witness);
    else if (run->row_count && self->row_count != run->row_count)
        ckpt_flag(self->job, CKPT_INCONSISTENT, ckpt_in(self->file),
                  "it holds %s, but %s records %s", ckpt_count_text(self->row_count, "row").text,
                  run->witness, ckpt_count_text(run->row_count, "").text);
    else if (!has_end_mark)
        ckpt_flag(self->job, CKPT_REMARK, ckpt_at(self->file, size),
                  "it has no end mark, which is legal, but so its last batches may be lost");
    else if (end < size)
        ckpt_flag(self->job, CKPT_TRAILING, ckpt_over(self->file, end, size - end),
                  "%s follow its end mark, where loaders stop", ckpt_size_text(size - end).text);
}

static bool feed(ckpt_stream *stream, ckpt_bytes bytes)
{
    message_reader *self = stream->state;
    const ckpt_extent *extent = stream->extent;
    if (!self->job) {
        const ckpt_arrow_run *run = extent->context;
        *self = (message_reader){stream->job, extent->file, run,
                                 .flow = {stream->arena, extent->offset}, .schema = run->schema};
    }
    bool goes_on = advance(self, bytes);
    stream->count = self->run->is_uncounted ? 0 : self->row_count;
    /* What follows the last block's message is padding. */
    if (goes_on && self->run->blocks && self->next_block == self->run->block_count)
        ckpt_inflow_skip_to(&self->flow, UINT64_MAX);
    return goes_on;
}

static void end(ckpt_stream *stream)
{
    message_reader *self = stream->state;
    if (!self->run->blocks)
        conclude_stream(self);
}

static void release(ckpt_stream *stream)
{
    ckpt_arrow_body_release(&((message_reader *)stream->state)->body);
}

static const ckpt_consumer consumer = {sizeof(message_reader), feed, end, release};

void ckpt_arrow_add_run(ckpt_job *job, ckpt_entry *file, const ckpt_arrow_run *run)
{
    ckpt_arrow_run *kept = CKPT_NEW(ckpt_lasting(job), ckpt_arrow_run);
    if (!kept)
        return;
    *kept = *run;
    uint64_t start = run->blocks ? run->blocks[0].offset : 0;
    uint64_t stop = run->blocks ? run->blocks[run->block_count - 1].end : file->stat.size;
    ckpt_add_extent(
        job, &(ckpt_extent){file, start, stop - start, .consumer = &consumer, .context = kept});
}

void ckpt_arrow_skim(ckpt_job *job, ckpt_entry *file, const ckpt_arrow_run *run)
{
    uint8_t piece[4096];
    ckpt_arena arena;
    ckpt_arena_init_child(&arena, ckpt_scratch(job));
    message_reader self = {job, file, run, .skims = true, .flow = {&arena}};
    bool goes_on = true;
    for (uint64_t offset = 0; goes_on && offset < file->stat.size && !self.has_surplus_data;) {
        size_t size = ckpt_min(sizeof piece, file->stat.size - offset);
        goes_on =
            ckpt_read(job, file, offset, piece, size) && advance(&self, (ckpt_bytes){piece, size});
        offset = ckpt_max(offset + size, self.flow.offset);
    }
    if (goes_on)
        conclude_stream(&self);
    ckpt_arena_release(&arena);
}
