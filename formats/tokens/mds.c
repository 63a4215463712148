/*
 * The datasets of MosaicML Streaming, version 2: streaming/base/format.
 *
 *     index.json               for each shard its count, and its sizes and hashes, packed and not
 *     shard.00000.mds[.CODEC]  see items.h; the description of the columns follows the offsets
 *
 * Hashes are optional, and without them changed values go unseen. JSON, CSV and TSV shards are two
 * files each, and are only held against their sizes and hashes.
 */
#include "formats.h"
#include "tokens/dataset.h"
#include "tokens/mds_content.h"

enum { VERSION = 2 };

static const struct {
    const char *name;
    ckpt_hash_kind kind;
} hash_names[] = {
    {"blake2b", CKPT_BLAKE2B},   {"blake2s", CKPT_BLAKE2S},   {"md5", CKPT_MD5},
    {"sha1", CKPT_SHA1},         {"sha224", CKPT_SHA224},     {"sha256", CKPT_SHA256},
    {"sha384", CKPT_SHA384},     {"sha512", CKPT_SHA512},     {"sha3_224", CKPT_SHA3_224},
    {"sha3_256", CKPT_SHA3_256}, {"sha3_384", CKPT_SHA3_384}, {"sha3_512", CKPT_SHA3_512},
    {"xxh32", CKPT_XXH32},       {"xxh64", CKPT_XXH64},       {"xxh3_64", CKPT_XXH3_64},
    {"xxh128", CKPT_XXH3_128},   {"xxh3_128", CKPT_XXH3_128},
};

/* A file as the index describes it. */
typedef struct {
    const char *path;
    uint64_t size;
    ckpt_mds_hashes hashes;
} file_info;

/* CKPT_CODEC_NONE if it is unknown. A level may follow the name. */
static ckpt_codec codec_named(const char *name)
{
    static const struct {
        const char *name;
        ckpt_codec codec;
    } codecs[] = {{"br", CKPT_CODEC_BROTLI},
                  {"bz2", CKPT_CODEC_BZIP2},
                  {"gz", CKPT_CODEC_GZIP},
                  {"snappy", CKPT_CODEC_SNAPPY_BLOCK},
                  {"zstd", CKPT_CODEC_ZSTD}};
    ckpt_bytes rest = ckpt_bytes_of(name ? name : ""), family = ckpt_bytes_split(&rest, ':');
    for (size_t i = 0; i < CKPT_COUNT(codecs); i++)
        if (ckpt_bytes_is(family, codecs[i].name))
            return codecs[i].codec;
    return CKPT_CODEC_NONE;
}

static bool is_shard_name(const char *name)
{
    return ckpt_text_starts(name, "shard.") &&
           (ckpt_text_matches(name, "shard.[0-9]*[0-9].mds") ||
            (ckpt_text_matches(name, "shard.[0-9]*[0-9].mds.*") &&
             codec_named(strrchr(name, '.') + 1)));
}

/* Keys are sorted, and the lists of very many columns may fill the head. */
static bool shows_index(ckpt_bytes head)
{
    return ckpt_bytes_contain(head, "\"shards\"") &&
           (ckpt_bytes_contain(head, "\"column_encodings\"") ||
            (ckpt_bytes_contain(head, "\"raw_data\"") && ckpt_bytes_contain(head, "\"basename\"")));
}

static bool begin(ckpt_dataset *dataset)
{
    const ckpt_json *stated = ckpt_json_member(dataset->settings, "version");
    uint64_t version = 0;
    if (!ckpt_json_u64(stated, &version))
        ckpt_flag(dataset->job, CKPT_MALFORMED, ckpt_in(dataset->index), "it has no version");
    else if (version != VERSION)
        ckpt_flag(dataset->job, CKPT_UNSUPPORTED, ckpt_at(dataset->index, stated->offset),
                  "the version is %" PRIu64 ", where 2 was expected", version);
    return version == VERSION;
}

static bool read_info(ckpt_arena *arena, const ckpt_json *entry, file_info *info)
{
    *info = (file_info){ckpt_json_string_at(entry, "basename")};
    const ckpt_json *hashes = ckpt_json_member(entry, "hashes");
    for (size_t i = 0; i < CKPT_COUNT(hash_names); i++) {
        const ckpt_json *digits = ckpt_json_member(hashes, hash_names[i].name);
        size_t size = ckpt_hash_size(hash_names[i].kind);
        uint8_t digest[CKPT_HASH_MAX_SIZE];
        if (!digits)
            continue;
        if (!ckpt_hex_decode(digits->text, digest, size))
            return false;
        ckpt_bytes copy = ckpt_arena_copy(arena, (ckpt_bytes){digest, size});
        if (!copy.size ||
            !CKPT_PUSH(arena, &info->hashes, (ckpt_mds_hash){hash_names[i].kind, copy.data}))
            return false;
    }
    return info->path && info->path[0] &&
           ckpt_json_u64(ckpt_json_member(entry, "bytes"), &info->size);
}

/* The hashes are added whatever the size, since they prove the copy that repairs a cut. */
static bool add_stored(const ckpt_dataset *dataset, ckpt_entry *file, const file_info *info)
{
    CKPT_EACH (hash, &info->hashes)
        ckpt_add_extent(dataset->job, &(ckpt_extent){.file = file,
                                                     .size = info->size,
                                                     .hash = hash->digest,
                                                     .hash_kind = hash->kind});
    return ckpt_dataset_check_size(dataset, file, info->size);
}

static void add_content(ckpt_job *job, ckpt_entry *file, ckpt_codec codec, ckpt_mds_content content)
{
    ckpt_mds_content *copy = CKPT_NEW(ckpt_lasting(job), ckpt_mds_content);
    if (!copy)
        return;
    *copy = content;
    copy->is_packed = codec != CKPT_CODEC_NONE;
    copy->is_snappy = codec == CKPT_CODEC_SNAPPY_BLOCK;
    ckpt_add_extent(job, &(ckpt_extent){.file = file,
                                        .size = file->stat.size,
                                        .codec = copy->is_snappy ? CKPT_CODEC_NONE : codec,
                                        .decoded_size = content.size,
                                        .consumer = &ckpt_mds_consumer,
                                        .context = copy});
}

/* One file of a shard, under the keys of its plain and its packed form. */
static bool describe_file(ckpt_dataset *dataset, const ckpt_json *shard, const char *raw_key,
                          const char *zip_key, ckpt_mds_content content)
{
    ckpt_job *job = dataset->job;
    const ckpt_json *zip_entry = ckpt_json_member(shard, zip_key);
    bool is_packed = ckpt_json_is(zip_entry, CKPT_JSON_OBJECT);
    file_info raw, zip = {0};
    if (!read_info(is_packed ? ckpt_lasting(job) : dataset->arena, ckpt_json_member(shard, raw_key),
                   &raw) ||
        (is_packed && !read_info(dataset->arena, zip_entry, &zip)))
        return false;
    content.size = raw.size;
    ckpt_shard_files files = ckpt_dataset_find(dataset, zip.path, raw.path);
    if (files.plain && add_stored(dataset, files.plain, &raw) && content.has_items)
        add_content(job, files.plain, CKPT_CODEC_NONE, content);
    if (!files.packed || !add_stored(dataset, files.packed, &zip))
        return true;
    ckpt_codec codec = codec_named(ckpt_json_string_at(shard, "compression"));
    content.hashes = raw.hashes;
    if (codec)
        add_content(job, files.packed, codec, content);
    else
        ckpt_flag(job, CKPT_UNSUPPORTED, ckpt_in(files.packed), "its compression is unknown");
    return true;
}

/* A column without a fixed size has one at the start of each sample. */
static ckpt_item_layout layout_of(const ckpt_json *shard, uint32_t count)
{
    const ckpt_json *sizes = ckpt_json_member(shard, "column_sizes");
    ckpt_item_layout layout = {count, .has_sizes = ckpt_json_first(sizes), .has_preamble = true};
    CKPT_JSON_EACH (column, sizes) {
        uint64_t size;
        if (ckpt_json_u64(column, &size) && size)
            layout.fixed_size += size;
        else
            layout.size_count++;
    }
    return layout;
}

static bool describe_shard(ckpt_dataset *dataset, const ckpt_json *shard)
{
    uint64_t count;
    if (!ckpt_json_u64(ckpt_json_member(shard, "samples"), &count) || count > UINT32_MAX)
        return false;
    dataset->sample_count += count;
    ckpt_mds_content data = {.has_items = ckpt_text_is(ckpt_json_string_at(shard, "format"), "mds"),
                             .layout = layout_of(shard, (uint32_t)count)};
    return describe_file(dataset, shard, "raw_data", "zip_data", data) &&
           (!ckpt_json_is(ckpt_json_member(shard, "raw_meta"), CKPT_JSON_OBJECT) ||
            describe_file(dataset, shard, "raw_meta", "zip_meta", (ckpt_mds_content){0}));
}

static const ckpt_dataset_kind kind = {
    .list_key = "shards",
    .shard_prefix = "shard.",
    .is_shard_name = is_shard_name,
    .shows_index = shows_index,
    .begin = begin,
    .describe_shard = describe_shard,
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

const ckpt_format ckpt_format_mds = {
    .name = "mds",
    .title = "MosaicML dataset",
    .unit = "sample",
    .remedy = CKPT_DATASET_REMEDY,
    .stage = CKPT_STAGE_FOLDER,
    .bid = bid_folder,
    .describe = describe,
};

const ckpt_format ckpt_format_mds_file = {
    .name = "mds-file",
    .title = "MosaicML data",
    .unit = "sample",
    .remedy = CKPT_DATASET_REMEDY,
    .stage = CKPT_STAGE_FILE,
    .bid = bid_file,
    .describe = describe,
};
