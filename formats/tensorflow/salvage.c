/*
 * A bundle of one shard with the tensors that match their CRCs. A partitioned variable stays
 * partitioned, and is kept only with all of its slices, since the loader reads no part of one.
 */
#include "hooks.h"
#include "tensorflow/names.h"
#include "tensorflow/salvage_graph.h"
#include "tensorflow/salvage_writer.h"
#include "tensorflow/slice.h"
#include "tensorflow/table.h"

enum { HEADER_SHARDS = 1, HEADER_ENDIANNESS };
enum { ENTRY_SHARD = 3, ENTRY_OFFSET, ENTRY_SIZE, ENTRY_CRC };

typedef struct {
    ckpt_bytes key, value;
    const char *variable; /* that this is a slice of, or NULL */
    const char *flaw;
    ckpt_entry *shard;
    uint64_t offset, size;
    uint32_t crc;
    ckpt_bytes replacement; /* for its stored bytes */
    bool is_sliced, is_kept;
} row;

typedef struct {
    ckpt_job *job;
    ckpt_salvager *salvager;
    ckpt_arena *arena;
    ckpt_entry *folder;
    ckpt_bytes prefix;
    ckpt_tf_header header;
    CKPT_LIST(row) rows;   /* in order of their keys */
    uint64_t *lost_before; /* for each row and the end, how many earlier rows are not kept */
    bool has_loss;
} bundle;

static void lose(bundle *work, const char *item, const char *reason)
{
    ckpt_salvage_lose(work->salvager, item, reason);
    work->has_loss = true;
}

static ckpt_entry *shard_of(const bundle *work, uint64_t number)
{
    char ending[64];
    (void)snprintf(ending, sizeof ending, ".data-%05" PRIu64 "-of-%05" PRIu64, number,
                   work->header.shard_count);
    ckpt_entry *shard = ckpt_tf_sibling(work->job, work->folder, work->prefix, ending);
    return ckpt_is_file(shard) ? shard : NULL;
}

static void place(const bundle *work, row *found, const ckpt_tf_entry *entry)
{
    found->shard = shard_of(work, entry->shard);
    found->offset = entry->offset;
    found->size = entry->size;
    found->crc = entry->crc;
    if (found->size == 0 ||
        ckpt_salvage_is_proven(work->salvager, found->shard, found->offset, found->size))
        return;
    found->flaw = ckpt_salvage_flaw(work->salvager, found->shard, found->offset, found->size);
    found->flaw = found->flaw ? found->flaw : "it could not be verified";
}

static void add_row(bundle *work, ckpt_bytes key, ckpt_bytes value)
{
    row found = {ckpt_arena_copy(work->arena, key), ckpt_arena_copy(work->arena, value),
                 ckpt_tf_sliced_name(work->arena, key)};
    ckpt_fault fault = {0};
    ckpt_tf_entry entry;
    if (!ckpt_tf_parse_entry(ckpt_cursor_over(value, 0, &fault), &entry))
        found.flaw = "its entry is invalid";
    else if (entry.is_sliced)
        found.is_sliced = true;
    else
        place(work, &found, &entry);
    (void)CKPT_PUSH(work->arena, &work->rows, found);
}

static void read_block(bundle *work, ckpt_tf_table *table, const ckpt_tf_block *block)
{
    ckpt_bytes contents;
    ckpt_fault fault = {0};
    bool is_loaded = ckpt_tf_block_load(table, block, &contents);
    ckpt_tf_rows rows = {.arena = work->arena};
    if (is_loaded)
        ckpt_tf_rows_enter(&rows, ckpt_cursor_over(contents, 0, &fault), table, block);
    while (is_loaded && !ckpt_interrupted(work->job) && ckpt_tf_rows_next(&rows)) {
        if (rows.key.count)
            add_row(work, ckpt_buffer_bytes(&rows.key), ckpt_cursor_available(&rows.value));
        else if (!ckpt_tf_parse_header(rows.value, &work->header))
            break;
    }
    if (is_loaded && fault.kind == CKPT_FAULT_NONE)
        return;
    ckpt_bytes after = block == table->blocks.items ? CKPT_LITERAL("") : block[-1].limit;
    lose(work,
         ckpt_arena_printf(work->arena, "the tensors from \"%s\" to \"%s\"",
                           ckpt_arena_text(work->arena, after),
                           ckpt_arena_text(work->arena, block->limit)),
         "the block of the index that lists them is damaged");
}

static bool read_index(bundle *work)
{
    ckpt_entry *index = ckpt_tf_sibling(work->job, work->folder, work->prefix, ".index");
    ckpt_tf_table table;
    if (!ckpt_is_file(index) || !ckpt_tf_table_open(work->job, index, &table))
        return false;
    /* Should the header's block be lost, the names of the shards tell how many there are. */
    ckpt_entries shards = ckpt_tf_siblings(work->job, work->folder, work->prefix, ".data-");
    if (shards.count)
        work->header.shard_count = ckpt_tf_member_of(work->job, shards.items[0]).shard.count;
    CKPT_EACH (block, &table.blocks)
        read_block(work, &table, block);
    return work->rows.count > 0;
}

/* How many keys, cut to `width` bytes, are below `key`; or with `or_equal`, not above it. */
static size_t rank_of(const bundle *work, ckpt_bytes key, size_t width, bool or_equal)
{
    size_t low = 0;
    for (size_t high = work->rows.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = ckpt_bytes_compare(ckpt_bytes_first(work->rows.items[middle].key, width), key);
        if (order < 0 || (or_equal && order == 0))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static row *row_of(const bundle *work, ckpt_bytes key)
{
    size_t at = rank_of(work, key, SIZE_MAX, false);
    bool is_there = at < work->rows.count && ckpt_bytes_equal(work->rows.items[at].key, key);
    return is_there ? &work->rows.items[at] : NULL;
}

/* Returns the flaw of the first slice that has one. With `keeps`, marks those before it. */
static const char *visit_slices(const bundle *work, const row *variable, bool keeps)
{
    ckpt_fault fault = {0};
    ckpt_cursor message = ckpt_cursor_over(variable->value, 0, &fault);
    ckpt_tf_entry entry;
    if (!ckpt_tf_parse_entry(message, &entry))
        return "its entry is invalid";
    ckpt_tensor tensor = {.shape = entry.shape.dims, .rank = entry.shape.rank};
    ckpt_buffer key = {0};
    for (ckpt_proto_field field; ckpt_proto_next(&message, &field);) {
        ckpt_tf_slice slice;
        if (!ckpt_proto_is(&field, CKPT_TF_ENTRY_SLICES, CKPT_PROTO_BYTES))
            continue;
        if (!ckpt_tf_parse_slice(field.body, &tensor, &slice) ||
            !ckpt_tf_slice_key(work->arena, variable->key, &slice, &key))
            return "its entry is invalid";
        row *stored = row_of(work, ckpt_buffer_bytes(&key));
        if (!stored || stored->flaw)
            return ckpt_arena_printf(work->arena, "its slice %s: %s",
                                     ckpt_tf_slice_text(work->arena, &slice),
                                     stored ? stored->flaw : "it has no entry");
        stored->is_kept |= keeps;
    }
    return NULL;
}

static void choose(bundle *work)
{
    const char *last_orphan = NULL;
    CKPT_EACH (each, &work->rows) {
        if (each->variable) {
            if (!row_of(work, ckpt_bytes_of(each->variable)) &&
                !ckpt_text_is(last_orphan, each->variable))
                lose(work, last_orphan = each->variable, "the entry that lists its slices is lost");
            continue;
        }
        const char *flaw = each->is_sliced ? visit_slices(work, each, false) : each->flaw;
        each->is_kept = !flaw;
        if (flaw)
            lose(work, ckpt_arena_text(work->arena, each->key), flaw);
        else if (each->is_sliced)
            visit_slices(work, each, true);
        ckpt_salvage_keep(work->salvager, each->is_kept);
    }
}

static bool has_whole(const void *context, ckpt_bytes prefix)
{
    const bundle *work = context;
    const row *exact = row_of(work, prefix);
    if (exact)
        return exact->is_kept;
    size_t first = rank_of(work, prefix, prefix.size, false);
    size_t end = rank_of(work, prefix, prefix.size, true);
    return first < end && work->lost_before[first] == work->lost_before[end];
}

static void prune_graph(bundle *work)
{
    row *graph = row_of(work, CKPT_LITERAL(CKPT_TF_OBJECT_GRAPH_KEY));
    ckpt_bytes stored;
    work->lost_before = ckpt_arena_array(work->arena, work->rows.count + 1, sizeof(uint64_t));
    if (!graph || !graph->is_kept || !graph->size || !work->lost_before ||
        work->header.big_endian ||
        !ckpt_load(work->job, graph->shard, graph->offset, graph->size, &stored))
        return;
    for (size_t i = 0; i < work->rows.count; i++)
        work->lost_before[i + 1] = work->lost_before[i] + !work->rows.items[i].is_kept;
    graph->replacement = ckpt_tf_prune_graph(work->arena, stored,
                                             &(ckpt_tf_survivors){has_whole, work}, &graph->crc);
    graph->size = graph->replacement.size ? graph->replacement.size : graph->size;
}

static void put_data(const bundle *work)
{
    ckpt_salvage_begin(work->salvager, ".data-00000-of-00001", CKPT_CODEC_NONE);
    CKPT_EACH (each, &work->rows) {
        if (each->replacement.size)
            ckpt_salvage_put(work->salvager, each->replacement);
        else if (each->is_kept && each->size)
            ckpt_salvage_copy(work->salvager, each->shard, each->offset, each->size);
    }
}

static void draft_entry(ckpt_tf_draft *value, const row *kept, uint64_t offset)
{
    ckpt_fault fault = {0};
    ckpt_cursor message = ckpt_cursor_over(kept->value, 0, &fault);
    value->buffer.count = 0;
    for (ckpt_proto_field field; ckpt_proto_next(&message, &field);)
        if (field.number < ENTRY_SHARD || field.number > ENTRY_CRC)
            ckpt_tf_add_passed(value, &message, &field);
    if (kept->is_sliced)
        return;
    ckpt_tf_add_field(value, ENTRY_OFFSET, CKPT_PROTO_VARINT, offset);
    ckpt_tf_add_field(value, ENTRY_SIZE, CKPT_PROTO_VARINT, kept->size);
    ckpt_tf_add_field(value, ENTRY_CRC, CKPT_PROTO_FIXED32, ckpt_crc_mask(kept->crc));
}

static void put_index(const bundle *work)
{
    ckpt_salvage_begin(work->salvager, ".index", CKPT_CODEC_NONE);
    ckpt_tf_table_writer table = ckpt_tf_table_begin(work->arena, work->salvager);
    ckpt_tf_draft value = {work->arena};
    ckpt_tf_add_field(&value, HEADER_SHARDS, CKPT_PROTO_VARINT, 1);
    if (work->header.big_endian)
        ckpt_tf_add_field(&value, HEADER_ENDIANNESS, CKPT_PROTO_VARINT, 1);
    ckpt_tf_add_bytes(&value, CKPT_TF_VERSION_FIELD);
    ckpt_tf_table_add(&table, CKPT_LITERAL(""), ckpt_tf_draft_bytes(&value));
    uint64_t offset = 0;
    CKPT_EACH (each, &work->rows) {
        if (!each->is_kept)
            continue;
        draft_entry(&value, each, offset);
        ckpt_tf_table_add(&table, each->key, ckpt_tf_draft_bytes(&value));
        offset += each->size;
    }
    ckpt_tf_table_finish(&table);
}

void ckpt_salvage_bundle(ckpt_job *job, const ckpt_subject *subject, ckpt_salvager *salvager)
{
    bundle work = {job, salvager, ckpt_scratch(job), subject->folder,
                   ckpt_tf_member_of(job, subject->entry).prefix};
    if (!read_index(&work) || ckpt_interrupted(job)) {
        ckpt_salvage_refuse(salvager, "its index is lost, and nothing else places the tensors");
        return;
    }
    /* The keys of a cache are numbers padded with spaces, and its reader expects them all. */
    if (ckpt_bytes_starts(work.rows.items[0].key, CKPT_LITERAL(" "))) {
        ckpt_salvage_refuse(salvager, "a tf.data cache is of no use with gaps; fill it anew");
        return;
    }
    choose(&work);
    if (work.has_loss)
        prune_graph(&work);
    put_data(&work);
    put_index(&work);
}
