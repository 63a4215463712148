#include "data/tfds_info.h"

#include "common/shards.h"

#define USUAL_TEMPLATE "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"

enum { LEAST_DIGITS = 5 };

typedef struct {
    const char *template, *dataset, *split, *file_format;
    uint64_t shard_count;
} naming;

bool ckpt_tfds_is_info(const ckpt_json *info)
{
    const ckpt_json *splits = ckpt_json_member(info, "splits");
    return ckpt_json_is(splits, CKPT_JSON_ARRAY) && ckpt_json_member(splits->first, "shardLengths");
}

/* Writes the path into `path`. False if the template is unknown to the loader too, or too long. */
static bool expand(const naming *names, uint64_t index, char path[PATH_MAX])
{
    char number[32], total[32], both[80];
    int width = snprintf(total, sizeof total, "%0*" PRIu64, LEAST_DIGITS, names->shard_count);
    (void)snprintf(number, sizeof number, "%0*" PRIu64, width, index);
    (void)snprintf(both, sizeof both, "%s-of-%s", number, total);
    const char *const variables[][2] = {
        {"{DATASET}", names->dataset}, {"{SPLIT}", names->split},
        {"{SHARD_X_OF_Y}", both},      {"{SHARD_INDEX}", number},
        {"{NUM_SHARDS}", total},       {"{FILEFORMAT}", names->file_format},
    };
    size_t size = 0;
    for (const char *rest = names->template; *rest;) {
        ckpt_bytes piece = {(const uint8_t *)rest, strcspn(rest, "{")};
        size_t taken = piece.size;
        for (size_t i = 0; !taken && i < CKPT_COUNT(variables); i++)
            if (ckpt_text_starts(rest, variables[i][0]) && variables[i][1]) {
                piece = ckpt_bytes_of(variables[i][1]);
                taken = strlen(variables[i][0]);
            }
        if (piece.size == 0 || piece.size >= PATH_MAX - size)
            return false;
        memcpy(path + size, piece.data, piece.size);
        size += piece.size;
        rest += taken;
    }
    path[size] = '\0';
    return true;
}

static bool list_split(ckpt_arena *arena, const ckpt_json *split, naming names,
                       ckpt_tfds_shards *shards, ckpt_fault *fault)
{
    const ckpt_json *lengths = ckpt_json_member(split, "shardLengths");
    const char *template = ckpt_json_string_at(split, "filepathTemplate");
    names.template = template && template[0] ? template : USUAL_TEMPLATE;
    names.split = ckpt_json_string_at(split, "name");
    names.shard_count = lengths ? lengths->count : 0;
    uint64_t index = 0;
    CKPT_JSON_EACH (length, lengths) {
        char path[PATH_MAX];
        ckpt_tfds_shard shard;
        /* Protobuf's JSON writes 64-bit numbers as strings, and reads them either way. */
        if (!ckpt_bytes_decimal(length->text, &shard.record_count))
            return ckpt_fault_set(fault, CKPT_FAULT_MALFORMED, length->offset,
                                  "the length of a shard is not a number");
        if (!expand(&names, index++, path))
            return ckpt_fault_set(fault, CKPT_FAULT_MALFORMED, split->offset,
                                  "the names and the filepathTemplate of a split make no path");
        shard.path = ckpt_arena_string(arena, path);
        if (!CKPT_PUSH(arena, shards, shard))
            return false;
    }
    return true;
}

ckpt_tfds_shards ckpt_tfds_list_shards(ckpt_arena *arena, const ckpt_json *info,
                                       const char *file_format, ckpt_fault *fault)
{
    ckpt_tfds_shards shards = {0};
    naming names = {.dataset = ckpt_json_string_at(info, "name"), .file_format = file_format};
    CKPT_JSON_EACH (split, ckpt_json_member(info, "splits"))
        if (!list_split(arena, split, names, &shards, fault))
            break;
    return shards;
}

ckpt_map ckpt_tfds_counts_beside(ckpt_job *job, ckpt_entry *file, const char *file_format)
{
    ckpt_arena *arena = ckpt_scratch(job);
    ckpt_map counts = {0};
    if (!file_format || !ckpt_shard_set_name(job, file))
        return counts;
    const ckpt_json *info = ckpt_peek_json(job, ckpt_child(job, file->parent, CKPT_TFDS_INFO));
    ckpt_tfds_shards shards = ckpt_tfds_list_shards(arena, info, file_format, &(ckpt_fault){0});
    CKPT_EACH (shard, &shards) {
        ckpt_map_value *count = ckpt_map_put(arena, &counts, ckpt_bytes_of(shard->path), NULL);
        if (count)
            count->number = shard->record_count;
    }
    return counts;
}
