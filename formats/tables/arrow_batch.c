/* A batch lists its arrays and their buffers in the preorder of the schema's fields. */
#include "tables/arrow_batch.h"

enum { MESSAGE_METADATA = 4, DICTIONARY_ID = 0, DICTIONARY_BATCH };
enum { BATCH_ROWS, BATCH_NODES, BATCH_BUFFERS, BATCH_COMPRESSION, BATCH_VARIADIC_COUNTS };
enum { NUMBER_SIZE = 8, PAIR_SIZE = 16 };

/* A vector that is consumed from the front. */
typedef struct {
    ckpt_flat_vector items;
    uint64_t next;
} queue;

typedef struct {
    ckpt_arena *arena;
    ckpt_arrow_batch *batch;
    ckpt_flat_table header;
    unsigned version;
    uint64_t body_size;
    queue nodes, buffers, variadic_counts;
} planner;

static bool refuse(const planner *self, const char *reason)
{
    ckpt_flat_malformed(&self->header, reason);
    return false;
}

static uint64_t front(const queue *from, size_t inside)
{
    return ckpt_flat_number_at(&from->items, from->next, inside, NUMBER_SIZE);
}

static bool has_next(const planner *self, const queue *from)
{
    return ckpt_flat_has(&from->items, from->next) ||
           refuse(self, "it has fewer arrays or buffers than the schema demands");
}

static bool add_buffer(planner *self, ckpt_arrow_buffer buffer, char role)
{
    if (!has_next(self, &self->buffers))
        return false;
    buffer.role = role;
    buffer.offset = front(&self->buffers, 0);
    buffer.size = front(&self->buffers, NUMBER_SIZE);
    self->buffers.next++;
    if (buffer.size && !ckpt_fits(buffer.offset, buffer.size, self->body_size))
        return refuse(self, "a buffer lies outside the batch's body");
    return CKPT_PUSH(self->arena, &self->batch->buffers, buffer);
}

static bool add_buffers(planner *self, ckpt_arrow_buffer buffer, char role)
{
    if (role == CKPT_ARROW_TAGS && self->version < 5 &&
        !add_buffer(self, buffer, CKPT_ARROW_VALIDITY))
        return false;
    if (role != CKPT_ARROW_VARIADIC)
        return add_buffer(self, buffer, role);
    bool sound = has_next(self, &self->variadic_counts);
    for (uint64_t left = front(&self->variadic_counts, 0); sound && left; left--)
        sound = add_buffer(self, buffer, role);
    self->variadic_counts.next++;
    return sound;
}

/* An array must have at least `least` values. */
static bool add_array(planner *self, const ckpt_arrow_field *field, uint64_t least)
{
    if (!has_next(self, &self->nodes))
        return false;
    ckpt_arrow_buffer buffer = {field, .count = front(&self->nodes, 0),
                                .null_count = front(&self->nodes, NUMBER_SIZE)};
    self->nodes.next++;
    buffer.child_count = field->child_count ? front(&self->nodes, 0) : CKPT_UNKNOWN;
    if (buffer.count < least || buffer.count > INT64_MAX ||
        (buffer.null_count > buffer.count && buffer.null_count != CKPT_UNKNOWN) ||
        !ckpt_multiply(buffer.count, field->stride, &least))
        return refuse(self, "the length of an array does not fit its rows or its nulls");
    bool sound = true;
    for (const char *role = field->layout; sound && *role; role++)
        sound = add_buffers(self, buffer, *role);
    for (size_t i = 0; sound && i < field->child_count; i++)
        sound = add_array(self, &field->children[i], least);
    return sound;
}

/* Arrow 0.17 names the codec in the message's metadata. */
static ckpt_codec codec_of(const planner *self, const ckpt_flat_table *message)
{
    ckpt_flat_table compression = ckpt_flat_child(&self->header, BATCH_COMPRESSION);
    ckpt_bytes name;
    if (ckpt_arrow_find_key(message, MESSAGE_METADATA, "ARROW:experimental_compression", &name) &&
        !compression.buffer && self->version < 5)
        return ckpt_bytes_is(name, "ZSTD") || ckpt_bytes_is(name, "zstd") ? CKPT_CODEC_ZSTD
                                                                          : CKPT_CODEC_LZ4;
    uint64_t codec = ckpt_flat_number(&compression, 0, 1, 0);
    if (codec > 1)
        refuse(self, "its compression is neither lz4 nor zstd");
    return !compression.buffer ? CKPT_CODEC_NONE : codec ? CKPT_CODEC_ZSTD : CKPT_CODEC_LZ4;
}

void ckpt_arrow_batch_read(ckpt_arena *arena, const ckpt_arrow_schema *schema,
                           const ckpt_flat_table *message, ckpt_arrow_batch *batch)
{
    planner self = {arena, batch, ckpt_flat_child(message, CKPT_ARROW_MESSAGE_HEADER),
                    ckpt_arrow_version(message),
                    ckpt_flat_number(message, CKPT_ARROW_MESSAGE_BODY_SIZE, NUMBER_SIZE, 0)};
    const ckpt_arrow_field *fields = schema->fields;
    size_t field_count = schema->field_count;
    bool is_dictionary =
        ckpt_flat_number(message, CKPT_ARROW_MESSAGE_KIND, 1, 0) == CKPT_ARROW_DICTIONARY;
    if (is_dictionary) {
        const ckpt_map_value *values = ckpt_map_get_number(
            &schema->dictionaries, ckpt_flat_number(&self.header, DICTIONARY_ID, NUMBER_SIZE, 0));
        if (!values)
            refuse(&self, "no column has this dictionary");
        fields = values ? values->pointer : NULL;
        field_count = values != NULL;
        self.header = ckpt_flat_child(&self.header, DICTIONARY_BATCH);
    }
    uint64_t row_count = ckpt_flat_number(&self.header, BATCH_ROWS, NUMBER_SIZE, 0);
    if (!self.header.buffer || row_count > INT64_MAX)
        ckpt_flat_malformed(message, "it has no valid header");
    self.nodes.items = ckpt_flat_items(&self.header, BATCH_NODES, PAIR_SIZE);
    self.buffers.items = ckpt_flat_items(&self.header, BATCH_BUFFERS, PAIR_SIZE);
    self.variadic_counts.items = ckpt_flat_items(&self.header, BATCH_VARIADIC_COUNTS, NUMBER_SIZE);
    batch->buffers.count = 0;
    batch->row_count = is_dictionary ? 0 : row_count;
    batch->codec = codec_of(&self, message);
    bool sound = true;
    for (size_t i = 0; sound && i < field_count; i++)
        sound = (front(&self.nodes, 0) <= row_count ||
                 refuse(&self, "a column is longer than its batch")) &&
                add_array(&self, &fields[i], row_count);
}
