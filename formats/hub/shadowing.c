/*
 * Saving in shards deletes earlier shards but not an earlier single file, which transformers then
 * prefers. Some models are published in both forms, so the files' times alone prove little.
 */
#include "common/hub_folders.h"
#include "hub/model_parts.h"

enum { LENGTH_SIZE = 8, SAMPLE_SIZE = 1024, SAMPLE_COUNT = 8 };

/* Copying a folder spreads its mtimes too. */
#define COPYING_TIME (60 * CKPT_SECOND)

typedef struct {
    ckpt_entry *file;
    const ckpt_json *header;
    uint64_t data_offset;
} weights;

static weights open_weights(ckpt_job *job, ckpt_entry *file)
{
    ckpt_bytes head = ckpt_head(job, file);
    uint64_t size = head.size >= LENGTH_SIZE ? ckpt_load_u64le(head.data) : UINT64_MAX;
    ckpt_entry *header = ckpt_fits(LENGTH_SIZE, size, file->stat.size)
                             ? ckpt_embed(job, file, LENGTH_SIZE, size, NULL)
                             : NULL;
    return (weights){file, header ? ckpt_peek_json(job, header) : NULL, LENGTH_SIZE + size};
}

/* The first bytes of a tensor; none if they cannot be had. */
static ckpt_bytes sample(ckpt_job *job, const weights *from, const ckpt_json *tensor)
{
    const ckpt_json *offsets = ckpt_json_first(ckpt_json_member(tensor, "data_offsets"));
    uint64_t start, end;
    ckpt_bytes bytes;
    bool is_read = ckpt_json_u64(offsets, &start) && ckpt_json_u64(offsets->next, &end) &&
                   start <= end && ckpt_fits(from->data_offset, end, from->file->stat.size) &&
                   ckpt_load(job, from->file, from->data_offset + start,
                             ckpt_min(end - start, SAMPLE_SIZE), &bytes);
    return is_read ? bytes : (ckpt_bytes){0};
}

typedef enum { NOT_COMPARABLE, SAME_VALUES, OTHER_VALUES } likeness;

static likeness compare(ckpt_job *job, ckpt_entry *single_file, ckpt_entry *shard_file)
{
    weights single = open_weights(job, single_file), shard = open_weights(job, shard_file);
    likeness found = NOT_COMPARABLE;
    size_t position = 0;
    CKPT_JSON_EACH (tensor, shard.header) {
        const char *dtype = ckpt_json_string_at(tensor, "dtype");
        if (!dtype || position++ % (shard.header->count / SAMPLE_COUNT + 1))
            continue;
        const ckpt_json *twin = ckpt_json_member(single.header, (const char *)tensor->key.data);
        if (!ckpt_text_is(ckpt_json_string_at(twin, "dtype"), dtype))
            continue;
        if (!ckpt_bytes_equal(sample(job, &single, twin), sample(job, &shard, tensor)))
            return OTHER_VALUES;
        found = SAME_VALUES;
    }
    return found;
}

void ckpt_model_check_shadowing(ckpt_job *job, ckpt_entry *folder)
{
    ckpt_entry *single = ckpt_child(job, folder, "model.safetensors");
    const ckpt_entry *index = ckpt_child(job, folder, "model.safetensors.index.json");
    ckpt_entries shards = ckpt_children_from(job, folder, "model-0");
    if (!ckpt_is_file(single) || !index || single->stat.mtime >= index->stat.mtime ||
        !shards.count || !ckpt_is_file(shards.items[shards.count - 1]) ||
        ckpt_hub_is_download(job, folder))
        return;
    likeness found = compare(job, single, shards.items[0]);
    /* The first layers are often frozen. */
    if (found == SAME_VALUES &&
        compare(job, single, shards.items[shards.count - 1]) == OTHER_VALUES)
        found = OTHER_VALUES;
    if (found != OTHER_VALUES && single->stat.mtime >= index->stat.mtime - COPYING_TIME)
        return;
    const char *path = ckpt_shell_quote(ckpt_scratch(job), ckpt_path_of(job, single));
    ckpt_advise(
        job,
        ckpt_flag(job, found == SAME_VALUES ? CKPT_LEFTOVER : CKPT_INCONSISTENT, ckpt_in(single),
                  "it is older than the shards beside it, yet transformers loads it instead"),
        "if the shards are the model: mv -- %s %s.old", path, path);
}
