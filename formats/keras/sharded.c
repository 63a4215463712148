/*
 * What save_weights(max_shard_size=...) writes: NAME_00000.weights.h5 and so on, and the map
 * NAME.weights.json, {"metadata": {"total_size": 30552.0}, "weight_map": {GROUP: SHARDS}}.
 * Its keys are groups, not tensors, and each has one shard or a list of them.
 *
 * The map is rewritten as each shard is closed, so a save that died between two shards looks
 * whole. Shards from two saves of one model cannot be told apart.
 */
#include "formats.h"
#include "keras/hdf5/superblock.h"
#include "keras/names.h"
#include "keras/parts.h"

typedef struct {
    ckpt_entry *file; /* NULL unless its datasets are known */
    ckpt_map groups;  /* those with datasets, by their path without the leading '/' */
} shard;

typedef struct {
    ckpt_job *job;
    ckpt_entry *map, *folder;
    ckpt_map shards; /* by name */
    uint64_t size;   /* of the datasets in them */
    bool is_size_known;
} shard_set;

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    if (!ckpt_text_ends(entry->name, "weights.json"))
        return (ckpt_bid){CKPT_BID_NONE};
    ckpt_bytes head = ckpt_head(job, entry);
    if (ckpt_bytes_contain(head, "\"weight_map\"") &&
        ckpt_bytes_contain(head, CKPT_KERAS_WEIGHTS_SUFFIX))
        return (ckpt_bid){CKPT_BID_MAGIC};
    const char *first = ckpt_keras_shard_name(ckpt_scratch(job), entry->name, 0);
    return (ckpt_bid){ckpt_child(job, entry->parent, first) ? CKPT_BID_LIKELY : CKPT_BID_NONE};
}

static void note_dataset(shard_set *set, shard *s, const ckpt_tensor *tensor)
{
    /* Keras counts a bool as one bit, and types that HDF5 lacks by their packed size. */
    if (tensor->dtype == CKPT_DTYPE(BOOL) || !tensor->dtype || !tensor->dtype->block_size)
        set->is_size_known = false;
    set->size += tensor->size;
    size_t name_at = (size_t)(ckpt_path_name(tensor->name) - tensor->name);
    ckpt_bytes group = ckpt_bytes_first(ckpt_bytes_of(tensor->name), name_at ? name_at - 1 : 0);
    ckpt_map_put(ckpt_scratch(set->job), &s->groups, group, NULL);
}

static const shard *shard_named(shard_set *set, const char *name)
{
    ckpt_job *job = set->job;
    ckpt_map_value *slot = ckpt_map_put(ckpt_scratch(job), &set->shards, ckpt_bytes_of(name), NULL);
    if (!slot || slot->pointer)
        return slot ? slot->pointer : NULL;
    shard *s = slot->pointer = CKPT_NEW(ckpt_scratch(job), shard);
    if (!s)
        return NULL;
    size_t first = ckpt_tensor_count(job);
    s->file = ckpt_keras_include(job, set->folder, name, &ckpt_format_hdf5);
    set->is_size_known = set->is_size_known && s->file;
    for (size_t i = first; i < ckpt_tensor_count(job); i++)
        note_dataset(set, s, ckpt_tensor_at(job, i));
    return s;
}

static void check_placement(shard_set *set, ckpt_bytes group, const ckpt_json *shard_name)
{
    const char *name = ckpt_json_string(shard_name), *item = (const char *)group.data;
    if (!name || !*name || strchr(name, '/')) {
        ckpt_flag(set->job, CKPT_MALFORMED, ckpt_item(ckpt_at(set->map, shard_name->offset), item),
                  "expected the name of a shard beside the map, or a list of such names");
        return;
    }
    const shard *s = shard_named(set, name);
    ckpt_bytes path = ckpt_bytes_after(group, ckpt_bytes_starts(group, CKPT_LITERAL("/")));
    if (s && s->file && !ckpt_map_get(&s->groups, path) &&
        !ckpt_map_get(&s->groups, ckpt_bytes_of(ckpt_arena_printf(ckpt_scratch(set->job), "%s/vars",
                                                                  (const char *)path.data))))
        ckpt_flag(set->job, CKPT_INCONSISTENT, ckpt_item(ckpt_in(s->file), item),
                  "%s puts variables of this group here, but the shard has none", set->map->name);
}

static void check_total_size(const shard_set *set, const ckpt_json *document)
{
    const ckpt_json *total = ckpt_json_member(ckpt_json_member(document, "metadata"), "total_size");
    if (!set->is_size_known || !ckpt_json_is(total, CKPT_JSON_NUMBER))
        return;
    ckpt_bytes fraction = total->text, whole = ckpt_bytes_split(&fraction, '.');
    uint64_t size;
    if ((fraction.size && !ckpt_bytes_is(fraction, "0")) || !ckpt_bytes_decimal(whole, &size) ||
        size == set->size)
        return;
    ckpt_lower(ckpt_flag(set->job, CKPT_INCONSISTENT, ckpt_at(set->map, total->offset),
                         "total_size is %" PRIu64 ", but the variables in the shards have %" PRIu64
                         " bytes",
                         size, set->size),
               CKPT_WARNING);
}

/* Whether a save of this map died while writing the shard. An older one is another save's. */
static bool was_being_written(const shard_set *set, ckpt_entry *file)
{
    if (file->stat.mtime < set->map->stat.mtime - CKPT_SECOND)
        return false;
    ckpt_fault ignored = {0};
    ckpt_h5_superblock superblock;
    return file->stat.size == 0 ||
           (ckpt_h5_read_superblock(set->job, file, &ignored, &superblock) && superblock.is_open);
}

static void check_unmapped_shards(const shard_set *set)
{
    ckpt_job *job = set->job;
    for (uint64_t number = set->shards.count;; number++) {
        const char *name = ckpt_keras_shard_name(ckpt_scratch(job), set->map->name, number);
        ckpt_entry *file = ckpt_child(job, set->folder, name);
        if (!ckpt_is_file(file) || ckpt_map_get(&set->shards, ckpt_bytes_of(name)))
            return;
        ckpt_take(job, file, CKPT_ROLE_LITTER);
        if (number == set->shards.count && was_being_written(set, file))
            ckpt_flag(job, CKPT_UNFINISHED, ckpt_in(file),
                      "the save stopped in this shard, so %s lists only the earlier ones",
                      set->map->name);
        else
            ckpt_flag(job, CKPT_LEFTOVER, ckpt_in(file),
                      "%s does not name this shard: it is from an earlier, larger save, or else "
                      "this save stopped here and the map is incomplete",
                      set->map->name);
    }
}

/* Without a map, the shards are still worth checking, and are no saves of their own. */
static void include_numbered_shards(shard_set *set)
{
    for (uint64_t number = 0;; number++) {
        const char *name = ckpt_keras_shard_name(ckpt_scratch(set->job), set->map->name, number);
        if (!ckpt_child(set->job, set->folder, name) || !shard_named(set, name))
            return;
    }
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    shard_set set = {job, subject->entry, subject->folder, .is_size_known = true};
    ckpt_take(job, set.map, CKPT_ROLE_INDEX);
    ckpt_declare_save(job, NULL);
    const ckpt_json *document = ckpt_load_json(job, set.map);
    const ckpt_json *groups = ckpt_json_member(document, "weight_map");
    if (!ckpt_json_is(groups, CKPT_JSON_OBJECT)) {
        if (document)
            ckpt_flag(job, CKPT_MALFORMED, ckpt_in(set.map), "it has no object \"weight_map\"");
        include_numbered_shards(&set);
        return;
    }
    /* Keras derives this name from the map's, and opens it whatever the map says. */
    shard_named(&set, ckpt_keras_shard_name(ckpt_scratch(job), set.map->name, 0));
    CKPT_JSON_EACH (group, groups) {
        if (!ckpt_json_is(group, CKPT_JSON_ARRAY)) {
            check_placement(&set, group->key, group);
            continue;
        }
        CKPT_JSON_EACH (name, group)
            check_placement(&set, group->key, name);
    }
    if (!ckpt_error_count(job, NULL))
        check_total_size(&set, document);
    check_unmapped_shards(&set);
}

const ckpt_format ckpt_format_keras_sharded = {
    .name = "keras-sharded",
    .title = "sharded Keras weights",
    .stage = CKPT_STAGE_INDEX,
    .bid = bid,
    .describe = describe,
};
