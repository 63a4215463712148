/*
 * The datasets of litdata 0.2: litdata/streaming/writer.py and framed_zstd.py.
 *
 *     index.json            the size and the count of each chunk, and how items are encoded
 *     chunk-R-N.bin         see items.h. Each item may be a zstd frame, and an Arrow file, its u32
 *                           size and "LDARW01\0" may follow the items or stand for them.
 *     chunk-R-N.bin         or "LDFZ01\0\0", a prefix, the offsets, a table, zstd frames of items
 *     chunk-R-N.zstd.bin    a plain chunk in one zstd frame
 *
 * There is no checksum, so changed values go unseen. Of encrypted chunks only the size is known.
 */
#include "formats.h"
#include "reader/remote.h"
#include "tokens/dataset.h"
#include "tokens/litdata_chunk.h"
#include "wire/zstd_frames.h"

/* What the configuration says of all chunks. */
typedef struct {
    ckpt_item_layout layout;
    const char *compression; /* as it stands in the name of a packed chunk; may be NULL */
    bool is_encrypted;       /* as a whole */
    bool has_tokens;         /* bare ones, so only the offsets are worth reading */
    bool may_have_arrow;
} encoding;

static bool is_chunk_name(const char *name)
{
    return ckpt_text_starts(name, "chunk-") && ckpt_text_matches(name, "chunk-[0-9]*-[0-9]*.bin");
}

static bool shows_index(ckpt_bytes head)
{
    return ckpt_bytes_contain(head, "\"chunks\"") && ckpt_bytes_contain(head, "\"chunk_bytes\"") &&
           ckpt_bytes_contain(head, "\"chunk_size\"") && ckpt_bytes_contain(head, "\"dim\"");
}

static bool shows_plain_chunk(ckpt_bytes head)
{
    return head.size >= 2 * CKPT_ITEM_WORD_SIZE &&
           ckpt_load_u32le(head.data + CKPT_ITEM_WORD_SIZE) ==
               ckpt_item_table_size(ckpt_load_u32le(head.data));
}

static bool shows_chunk(ckpt_job *job, ckpt_entry *file)
{
    ckpt_codec codec = strstr(file->name, ".zstd") ? CKPT_CODEC_ZSTD : CKPT_CODEC_NONE;
    ckpt_bytes head = ckpt_unpack_head(job, file, 0, codec, 2 * CKPT_ITEM_WORD_SIZE);
    return shows_plain_chunk(head) || ckpt_bytes_starts(head, CKPT_LITDATA_FRAMED_MAGIC);
}

/* By default the loader keeps what it has fetched below ~/.lightning/chunks or /cache/chunks. */
static bool lies_in_cache(const ckpt_entry *folder)
{
    for (; folder->parent && folder->parent->parent; folder = folder->parent) {
        const ckpt_entry *outer = folder->parent;
        if (ckpt_text_is(folder->name, "chunks") &&
            (ckpt_text_is(outer->name, ".lightning") ||
             (ckpt_text_is(outer->name, "cache") && !outer->parent->parent)))
            return true;
    }
    return false;
}

static bool has_parquet_files(ckpt_job *job, ckpt_entry *folder)
{
    ckpt_entries children = ckpt_children(job, folder);
    CKPT_EACH (child, &children)
        if (ckpt_text_ends((*child)->name, ".parquet"))
            return true;
    return false;
}

static encoding encoding_of(const ckpt_json *config)
{
    const ckpt_json *fields = ckpt_json_member(config, "data_format");
    const ckpt_json *encryption = ckpt_json_member(config, "encryption");
    const char *loader = ckpt_json_string_at(config, "item_loader");
    const char *first_field = ckpt_json_string(ckpt_json_first(fields));
    /* Before the index named its loader, a lone tensor stood for tokens. */
    if (!loader && first_field)
        loader =
            fields->count == 1 && strstr(first_field, "tensor") ? "TokensLoader" : "PyTreeLoader";
    bool is_open = !ckpt_json_is(encryption, CKPT_JSON_OBJECT);
    return (encoding){
        .layout = {.has_sizes = first_field && is_open && ckpt_text_is(loader, "PyTreeLoader"),
                   .size_count = first_field ? fields->count : 0,
                   .may_be_zstd = true},
        .compression = ckpt_json_string_at(config, "compression"),
        .is_encrypted =
            !is_open && !ckpt_text_is(ckpt_json_string_at(encryption, "level"), "sample"),
        .has_tokens = ckpt_text_is(loader, "TokensLoader"),
        .may_have_arrow = ckpt_json_is(ckpt_json_member(config, "types"), CKPT_JSON_OBJECT),
    };
}

static bool begin(ckpt_dataset *dataset)
{
    ckpt_job *job = dataset->job;
    const ckpt_json *config = ckpt_json_member(dataset->settings, "config");
    encoding *chunks = dataset->context = CKPT_NEW(ckpt_scratch(job), encoding);
    if (!ckpt_json_is(config, CKPT_JSON_OBJECT)) {
        ckpt_flag(job, CKPT_MALFORMED, ckpt_in(dataset->index), "it has no config");
        return false;
    }
    if (!chunks)
        return false;
    *chunks = encoding_of(config);
    dataset->is_cache = lies_in_cache(dataset->folder);
    dataset->has_foreign_shards =
        ckpt_text_is(ckpt_json_string_at(config, "item_loader"), "ParquetLoader");
    /* An index of Parquet files may be kept apart from them. */
    if (dataset->has_foreign_shards && !has_parquet_files(job, dataset->folder)) {
        ckpt_disown(job);
        return false;
    }
    if (chunks->is_encrypted)
        ckpt_flag(job, CKPT_REMARK, ckpt_in(dataset->index),
                  "the chunks are encrypted, so only their sizes are checked");
    if (dataset->is_cache)
        ckpt_flag(job, CKPT_REMARK, ckpt_in(dataset->folder),
                  "this is the loader's cache, so chunks may be absent");
    return true;
}

static void add_chunk(ckpt_job *job, ckpt_extent extent, const ckpt_litdata_chunk *chunk)
{
    ckpt_litdata_chunk *copy = CKPT_NEW(ckpt_lasting(job), ckpt_litdata_chunk);
    if (!copy)
        return;
    *copy = *chunk;
    extent.consumer = &ckpt_litdata_consumer;
    extent.context = copy;
    ckpt_add_extent(job, &extent);
}

static void include_arrow(ckpt_dataset *dataset, ckpt_entry *file, uint32_t count)
{
    ckpt_job *job = dataset->job;
    uint64_t size = ckpt_litdata_arrow_size(ckpt_tail(job, file));
    uint64_t end = file->stat.size - CKPT_LITDATA_TRAILER_SIZE;
    if (size == CKPT_UNKNOWN || size > end)
        return;
    /* The scan counts its rows. */
    if (ckpt_include_as(job, ckpt_embed(job, file, end - size, size, NULL), &ckpt_format_arrow))
        dataset->sample_count -= count;
}

static void describe_plain(ckpt_dataset *dataset, ckpt_entry *file, const ckpt_litdata_chunk *chunk)
{
    const encoding *chunks = dataset->context;
    uint64_t size = file->stat.size;
    if (!ckpt_litdata_has_size(chunk, size)) {
        ckpt_dataset_check_size(dataset, file, chunk->recorded_size);
        return;
    }
    if (dataset->has_foreign_shards || chunks->is_encrypted)
        return;
    if (chunks->has_tokens) {
        size = ckpt_min(size, ckpt_item_table_size(chunk->layout.count));
        ckpt_declare_unproven(dataset->job, file);
    }
    add_chunk(dataset->job, (ckpt_extent){.file = file, .size = size}, chunk);
    if (chunks->may_have_arrow && !ckpt_settings_of(dataset->job)->quick)
        include_arrow(dataset, file, chunk->layout.count);
}

static void describe_packed(ckpt_dataset *dataset, ckpt_entry *file,
                            const ckpt_litdata_chunk *chunk)
{
    ckpt_job *job = dataset->job;
    const encoding *chunks = dataset->context;
    ckpt_extent extent = {file, 0, file->stat.size, .codec = CKPT_CODEC_ZSTD,
                          .decoded_size =
                              chunks->is_encrypted ? chunk->recorded_size : CKPT_UNKNOWN};
    if (!ckpt_text_starts(chunks->compression, "zstd")) {
        ckpt_flag(job, CKPT_UNSUPPORTED, ckpt_in(file), "its compression is unknown");
    } else if (ckpt_settings_of(job)->quick && ckpt_may_download(job, file)) {
        /* No size of the packed file is recorded, but its blocks give theirs. */
        ckpt_fault fault = {0};
        ckpt_cursor cursor = ckpt_open(job, file, &fault);
        if (!ckpt_cursor_peek(&cursor, 1) || !ckpt_zstd_skip_frames(&cursor))
            ckpt_flag_fault(job, file, &fault, NULL);
    } else if (chunks->is_encrypted) {
        ckpt_add_extent(job, &extent);
    } else {
        add_chunk(job, extent, chunk);
    }
}

/* The name that the loader gives a packed chunk after unpacking it; NULL if it is not packed. */
static const char *unpacked_path(ckpt_arena *arena, const char *path, const char *compression)
{
    const char *infix = compression ? ckpt_arena_printf(arena, ".%s.", compression) : NULL;
    const char *at = infix && infix[0] ? strstr(ckpt_path_name(path), infix) : NULL;
    return at ? ckpt_arena_printf(arena, "%.*s.%s", (int)(at - path), path, at + strlen(infix))
              : NULL;
}

static bool describe_chunk(ckpt_dataset *dataset, const ckpt_json *entry)
{
    const encoding *chunks = dataset->context;
    const char *path = ckpt_json_string_at(entry, "filename");
    ckpt_litdata_chunk chunk = {chunks->layout};
    uint64_t count;
    if (!path || !path[0] || !ckpt_json_u64(ckpt_json_member(entry, "chunk_size"), &count) ||
        !ckpt_json_u64(ckpt_json_member(entry, "chunk_bytes"), &chunk.recorded_size) ||
        count > UINT32_MAX || chunk.recorded_size > INT64_MAX)
        return false;
    chunk.layout.count = (uint32_t)count;
    dataset->sample_count += count;
    const char *unpacked = unpacked_path(dataset->arena, path, chunks->compression);
    ckpt_shard_files files =
        ckpt_dataset_find(dataset, unpacked ? path : NULL, unpacked ? unpacked : path);
    if (files.plain)
        describe_plain(dataset, files.plain, &chunk);
    if (files.packed)
        describe_packed(dataset, files.packed, &chunk);
    return true;
}

static const ckpt_dataset_kind kind = {
    .list_key = "chunks",
    .shard_prefix = "chunk-",
    .is_shard_name = is_chunk_name,
    .shows_index = shows_index,
    .shows_shard = shows_chunk,
    .begin = begin,
    .describe_shard = describe_chunk,
};

static ckpt_bid bid_folder(ckpt_job *job, ckpt_entry *folder)
{
    return ckpt_dataset_bid_folder(job, folder, &kind);
}

static ckpt_bid bid_file(ckpt_job *job, ckpt_entry *file)
{
    return ckpt_dataset_bid_file(job, file, &kind);
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_dataset_describe(job, subject, &kind);
}

const ckpt_format ckpt_format_litdata = {
    .name = "litdata",
    .title = "litdata dataset",
    .unit = "sample",
    .remedy = CKPT_DATASET_REMEDY,
    .stage = CKPT_STAGE_FOLDER,
    .bid = bid_folder,
    .describe = describe,
};

const ckpt_format ckpt_format_litdata_file = {
    .name = "litdata-file",
    .title = "litdata data",
    .unit = "sample",
    .remedy = CKPT_DATASET_REMEDY,
    .stage = CKPT_STAGE_FILE,
    .bid = bid_file,
    .describe = describe,
};
