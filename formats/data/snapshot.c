/*
 * What tf.data's Dataset.save and Dataset.snapshot write: tensorflow/core/data/snapshot_utils.cc.
 *
 *     snapshot.metadata                        a SnapshotMetadataRecord, finalised last
 *     dataset_spec.pb                          from Dataset.save only, and optional to its loader
 *     RUN/NNNNNNNN.shard/NNNNNNNN.snapshot     a TFRecord for each tensor of each element
 *
 * Version 2 is covered: plain, gzip, or TensorFlow's own framing of snappy. Only Dataset.save
 * counts its elements, so only there does a lost shard or a cut between records show. Snapshots of
 * the tf.data service have metadata in text, and are left to the TFRecord reader.
 */
#include "data/records.h"
#include "data/sequence.h"
#include "formats.h"
#include "wire/protobuf.h"

#define METADATA_NAME "snapshot.metadata"
#define SPEC_NAME "dataset_spec.pb"

enum { GRAPH_HASH = 1, RUN_ID = 2, VERSION = 4, DTYPE = 5, ELEMENT_COUNT = 6, FINALIZED = 1000 };
enum { TFRECORD_VERSION = 2 };

typedef struct {
    ckpt_entry *file;
    const char *run_id;
    uint64_t version, dtype_count, element_count;
    bool is_cache, is_finalized;
} metadata;

static ckpt_bid bid(ckpt_job *job, ckpt_entry *folder)
{
    ckpt_entry *file = ckpt_child(job, folder, METADATA_NAME);
    if (!ckpt_is_file(file))
        return (ckpt_bid){ckpt_child(job, folder, SPEC_NAME) ? CKPT_BID_NAME : CKPT_BID_NONE};
    ckpt_bytes head = ckpt_head(job, file);
    if (ckpt_bytes_starts(head, CKPT_LITERAL("element_spec:")))
        return (ckpt_bid){CKPT_BID_NONE};
    bool has_own_start = head.size > 2 &&
                         (head.data[0] >> 3 == GRAPH_HASH || head.data[0] >> 3 == RUN_ID) &&
                         head.data[2] >= '0' && head.data[2] <= '9';
    return (ckpt_bid){has_own_start || ckpt_child(job, folder, SPEC_NAME) ? CKPT_BID_LIKELY
                                                                          : CKPT_BID_NONE};
}

static void read_field(ckpt_job *job, ckpt_proto_field *field, metadata *record)
{
    uint64_t dtype;
    if (ckpt_proto_is(field, GRAPH_HASH, CKPT_PROTO_BYTES))
        record->is_cache = true;
    else if (ckpt_proto_is(field, RUN_ID, CKPT_PROTO_BYTES))
        record->run_id = ckpt_arena_text(ckpt_scratch(job), ckpt_proto_bytes(field));
    else if (ckpt_proto_is(field, VERSION, CKPT_PROTO_VARINT))
        record->version = field->value;
    else if (ckpt_proto_is(field, ELEMENT_COUNT, CKPT_PROTO_VARINT))
        record->element_count = field->value;
    else if (ckpt_proto_is(field, FINALIZED, CKPT_PROTO_VARINT))
        record->is_finalized = field->value != 0;
    else if (ckpt_proto_is(field, DTYPE, CKPT_PROTO_BYTES))
        while (ckpt_cursor_left(&field->body) && ckpt_cursor_varint(&field->body, &dtype))
            record->dtype_count++;
}

/* With a NULL record, the message is only walked. */
static bool read_message(ckpt_job *job, ckpt_entry *file, metadata *record)
{
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_open(job, file, &fault);
    ckpt_proto_field field;
    while (ckpt_proto_next(&cursor, &field))
        if (record)
            read_field(job, &field, record);
    if (file->stat.size == 0)
        ckpt_cursor_overrun(&cursor);
    ckpt_flag_fault(job, file, &fault, NULL);
    return fault.kind == CKPT_FAULT_NONE;
}

static ckpt_entries find_shard_files(ckpt_job *job, ckpt_entry *run)
{
    ckpt_entries found = {0};
    ckpt_entries shards = ckpt_children(job, run);
    CKPT_EACH (shard, &shards) {
        ckpt_entries files = ckpt_children(job, *shard);
        CKPT_EACH (file, &files)
            if (ckpt_is_file(*file) && ckpt_text_matches((*file)->name, "[0-9]*.snapshot") &&
                !CKPT_PUSH(ckpt_scratch(job), &found, *file))
                return found;
    }
    return found;
}

static void describe_run(ckpt_job *job, ckpt_entry *folder, const metadata *record)
{
    ckpt_entries files = find_shard_files(job, ckpt_child(job, folder, record->run_id));
    if (files.count == 0 && record->element_count)
        ckpt_flag(job, CKPT_MISSING, ckpt_absent(folder, record->run_id),
                  "should hold %s, but no shard is there",
                  ckpt_count_text(record->element_count, "element").text);
    ckpt_quota *quota = CKPT_NEW(ckpt_lasting(job), ckpt_quota);
    if (!quota)
        return;
    quota->witness = record->file;
    quota->files_left = files.count;
    if (!ckpt_multiply(record->element_count, record->dtype_count, &quota->expected))
        quota->expected = UINT64_MAX;
    CKPT_EACH (file, &files) {
        ckpt_bytes head = ckpt_head(job, *file);
        ckpt_recipe recipe;
        if (!ckpt_records_recipe(ckpt_scratch(job), (*file)->name, head, &recipe))
            recipe.has_snappy_blocks =
                recipe.codec == CKPT_CODEC_NONE && ckpt_snappy_blocks_begin(head);
        ckpt_add_sequence(job, *file, &recipe, quota);
    }
}

static void describe_finalized(ckpt_job *job, ckpt_entry *folder, const metadata *record)
{
    if (!record->run_id)
        ckpt_flag(job, CKPT_MALFORMED, ckpt_in(record->file), "names no run");
    else if (record->version != TFRECORD_VERSION)
        ckpt_flag(job, CKPT_UNSUPPORTED, ckpt_in(record->file),
                  "is of version %" PRIu64 ", but only version 2 can be checked", record->version);
    else
        describe_run(job, folder, record);
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *folder = subject->entry;
    metadata record = {.file = ckpt_require(job, folder, METADATA_NAME, CKPT_ROLE_MARKER)};
    ckpt_entry *spec = ckpt_child(job, folder, SPEC_NAME);
    if (ckpt_is_file(spec)) {
        ckpt_take(job, spec, CKPT_ROLE_INDEX);
        read_message(job, spec, NULL);
    }
    if (record.file && read_message(job, record.file, &record)) {
        if (record.is_finalized)
            describe_finalized(job, folder, &record);
        else if (record.is_cache)
            ckpt_flag(job, CKPT_LEFTOVER, ckpt_in(record.file),
                      "was never finalised, so the next run computes the dataset again");
        else
            ckpt_flag(job, CKPT_UNFINISHED, ckpt_in(record.file),
                      "was never finalised, so elements may be lacking");
    }
    /* Each attempt writes a run of its own, and only the one that the metadata names is read. */
    ckpt_entries children = ckpt_children(job, folder);
    CKPT_EACH (child, &children)
        if (find_shard_files(job, *child).count)
            ckpt_take_tree(job, *child, CKPT_ROLE_LITTER);
}

const ckpt_format ckpt_format_tf_snapshot = {
    .name = "tf-snapshot",
    .title = "saved tf.data dataset",
    .unit = "record",
    .remedy = "save the dataset again",
    .stage = CKPT_STAGE_FOLDER,
    .bid = bid,
    .describe = describe,
};
