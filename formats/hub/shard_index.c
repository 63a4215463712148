/*
 * A model in shards with its index, as transformers, diffusers and accelerate write it
 * (https://huggingface.co/docs/transformers/models#sharded-checkpoints).
 *
 *     {"metadata": {"total_size": N}, "weight_map": {TENSOR: FILE}}
 *
 * Loaders take only the list of files from it, and leave a tensor that is in none of them at its
 * random start. None reads total_size, which writers count in different ways. Shards of two saves
 * that were split alike cannot be told apart.
 */
#include "hub/download.h"
#include "hub/parts.h"
#include "hub/weights.h"

typedef struct {
    const char *path;
    ckpt_entry *file; /* NULL if it is not there */
    bool is_complete;
    uint64_t mapped_count, lost_count, moved_count;
    const char *first_lost, *first_moved;
} shard;

typedef struct {
    ckpt_job *job;
    ckpt_arena *arena;
    ckpt_entry *index;
    const ckpt_json *weight_map;
    CKPT_LIST(shard) shards;
    ckpt_map positions; /* of paths in `shards` */
    ckpt_map owners;    /* tensor to the first shard that has it */
} model;

static bool list_shards(model *m)
{
    CKPT_JSON_EACH (entry, m->weight_map) {
        const char *path = ckpt_json_string(entry);
        if (!path || !path[0] || strlen(path) != entry->text.size ||
            !ckpt_path_stays_inside(path)) {
            ckpt_place place = ckpt_at(m->index, entry->offset);
            ckpt_flag(m->job, CKPT_MALFORMED, ckpt_item(place, (const char *)entry->key.data),
                      "weight_map should give it a file within the index's folder");
            return false;
        }
        bool added;
        ckpt_map_value *position = ckpt_map_put(m->arena, &m->positions, entry->text, &added);
        if (!position)
            return false;
        if (added) {
            position->number = m->shards.count;
            shard next = {path, ckpt_child(m->job, m->index->parent, path)};
            if (!CKPT_PUSH(m->arena, &m->shards, next))
                return false;
        }
        m->shards.items[position->number].mapped_count++;
    }
    return m->shards.count > 0;
}

/* The numbered files that are named like the index's shards. */
static ckpt_shard_family family_of(const model *m)
{
    ckpt_shard_name name;
    if (!ckpt_shard_name_parse(m->shards.items->path, &name))
        return (ckpt_shard_family){0};
    return ckpt_shard_family_of(m->job, m->index->parent, &name);
}

static void advise_new_index(const model *m, ckpt_finding *finding, const ckpt_shard_split *set)
{
    const char *command = set ? ckpt_shard_index_command(m->job, m->index->name, set) : NULL;
    if (ckpt_hub_is_download(m->job, m->index->parent))
        ckpt_advise(m->job, finding,
                    "if it was published so, downloading again will not help: ask the publisher "
                    "for a new index, or take another revision");
    else if (command)
        ckpt_advise(m->job, finding, "write an index for the shards that are here: %s", command);
    else
        ckpt_advise(m->job, finding, "get the index that was saved with these shards");
}

static bool is_substitute(const char *name)
{
    ckpt_shard_name numbered;
    return ckpt_text_ends(name, ".gguf") || ckpt_text_ends(name, ".onnx") ||
           ckpt_text_is(name, "onnx") ||
           (ckpt_names_weights(name) && !ckpt_text_starts(name, "adapter_model") &&
            (!ckpt_shard_name_parse(name, &numbered) || numbered.index == 1));
}

/* Whether the absence of every shard has a better explanation than their loss. */
static bool explain_no_shards(model *m)
{
    ckpt_shard_family family = family_of(m);
    for (size_t start = 0; start < family.count;) {
        ckpt_shard_split set = ckpt_shard_split_at(&family, start);
        start += set.count;
        if (set.absent_count)
            continue;
        ckpt_finding *finding = ckpt_flag(
            m->job, CKPT_INCONSISTENT, ckpt_in(m->index),
            "the index is stale: %s and all else that it names are absent, and the complete set "
            "that begins with %s is here instead",
            m->shards.items->path, set.items->file->name);
        advise_new_index(m, finding, &set);
        CKPT_EACH (member, &set)
            ckpt_shard_include(m->job, member->file);
        return true;
    }
    /* A later save in one file leaves the index behind, and so does a download of one format. */
    if (family.count || !ckpt_folder_has(m->job, m->index->parent, is_substitute))
        return false;
    ckpt_flag(m->job, CKPT_STALE, ckpt_in(m->index),
              "none of its shards is here, but the folder has the weights in another form");
    return true;
}

static void flag_absent(const model *m, const shard *absent)
{
    ckpt_entry *folder = m->index->parent;
    ckpt_finding *finding =
        ckpt_flag(m->job, CKPT_MISSING, ckpt_absent(folder, absent->path), "%s expects %s in it",
                  m->index->name, ckpt_count_text(absent->mapped_count, "tensor").text);
    const char *step = ckpt_parts_join_step(m->job, folder, absent->path);
    if (step)
        ckpt_advise(m->job, finding, "%s", step);
    else
        ckpt_hub_advise_fetch(m->job, finding, folder, absent->path);
}

static void include_shards(model *m)
{
    CKPT_EACH (next, &m->shards) {
        if (!next->file) {
            flag_absent(m, next);
        } else if (ckpt_is_file(next->file)) {
            ckpt_shard_tensors tensors = ckpt_shard_include(m->job, next->file);
            ckpt_shard_register(m->job, &m->owners, next->file, tensors);
            next->is_complete = tensors.is_complete;
        } else {
            ckpt_require(m->job, m->index->parent, next->path, CKPT_ROLE_DATA);
            ckpt_hub_advise_dangling(m->job, next->file);
        }
    }
}

/* A TensorFlow shard drops the model's name from the front of a weight's. */
static const ckpt_entry *owner_of(const model *m, ckpt_bytes name)
{
    const ckpt_map_value *owner = ckpt_map_get(&m->owners, name);
    if (!owner && ckpt_bytes_contain(name, "/")) {
        ckpt_bytes_split(&name, '/');
        owner = ckpt_map_get(&m->owners, name);
    }
    return owner ? owner->pointer : NULL;
}

/* Converters keep these in the index and drop them from the shards, and loaders do without. */
static bool is_dispensable(const char *name, bool is_tied)
{
    static const char *const derived[] = {"*.inv_freq",      "*.position_ids",   "*._extra_state",
                                          "*.weight_format", "*_packed_params*", NULL};
    static const char *const tied[] = {"*lm_head.weight", "*coder.embed_tokens.weight", NULL};
    return ckpt_text_matches_any(name, derived) || (is_tied && ckpt_text_matches_any(name, tied));
}

static bool ties_embeddings(const model *m)
{
    ckpt_entry *file = ckpt_child(m->job, m->index->parent, "config.json");
    const ckpt_json *config = ckpt_is_file(file) ? ckpt_peek_json(m->job, file) : NULL;
    const ckpt_json *text = ckpt_json_member(config, "text_config");
    return config &&
           !ckpt_json_is(ckpt_json_member(config, "tie_word_embeddings"), CKPT_JSON_FALSE) &&
           !ckpt_json_is(ckpt_json_member(text, "tie_word_embeddings"), CKPT_JSON_FALSE);
}

/* Returns how many of the mapped tensors are in some shard. */
static uint64_t find_tensors(model *m)
{
    bool is_tied = ties_embeddings(m);
    uint64_t found_count = 0;
    CKPT_JSON_EACH (entry, m->weight_map) {
        const char *name = (const char *)entry->key.data;
        shard *home = &m->shards.items[ckpt_map_get(&m->positions, entry->text)->number];
        const ckpt_entry *owner = owner_of(m, ckpt_bytes_of(name));
        found_count += owner != NULL;
        if (!home->is_complete || owner == home->file)
            continue;
        if (owner && home->moved_count++ == 0)
            home->first_moved = name;
        if (!owner && !is_dispensable(name, is_tied) && home->lost_count++ == 0)
            home->first_lost = name;
    }
    return found_count;
}

static void flag_shard(const model *m, const shard *faulty)
{
    if (faulty->lost_count) {
        ckpt_finding *finding = ckpt_flag(
            m->job, CKPT_INCONSISTENT, ckpt_item(ckpt_in(faulty->file), faulty->first_lost),
            "it lacks %s of the %" PRIu64 " that %s maps to it; transformers would leave such "
            "weights random",
            ckpt_count_text(faulty->lost_count, "tensor").text, faulty->mapped_count,
            m->index->name);
        if (!ckpt_hub_is_download(m->job, m->index->parent))
            ckpt_advise(m->job, finding, "copy the index and every shard again, all from one save");
    } else if (faulty->moved_count) {
        ckpt_flag(m->job, CKPT_REMARK, ckpt_item(ckpt_in(faulty->file), faulty->first_moved),
                  "another shard has %s that %s maps to this one",
                  ckpt_count_text(faulty->moved_count, "tensor").text, m->index->name);
    }
}

static void compare_with_shards(model *m)
{
    uint64_t found_count = find_tensors(m);
    bool are_all_complete = true;
    CKPT_EACH (next, &m->shards)
        are_all_complete = are_all_complete && next->is_complete;
    if (found_count || !are_all_complete) {
        CKPT_EACH (next, &m->shards)
            flag_shard(m, next);
        return;
    }
    ckpt_finding *finding =
        ckpt_flag(m->job, CKPT_INCONSISTENT, ckpt_in(m->index),
                  "the index is stale: its shards are whole, but hold none of the %s that it names",
                  ckpt_count_text(m->weight_map->count, "tensor").text);
    ckpt_shard_family family = family_of(m);
    ckpt_shard_split set = family.count ? ckpt_shard_split_at(&family, 0) : (ckpt_shard_split){0};
    advise_new_index(m, finding, set.count && set.count == family.count ? &set : NULL);
}

/* vLLM, MLX and converters read every shard in the folder, whatever the index says. */
static void check_unindexed(model *m)
{
    ckpt_shard_family family = family_of(m);
    CKPT_EACH (member, &family)
        if (!ckpt_map_get(&m->positions, ckpt_bytes_of(member->file->name)))
            ckpt_shard_flag_repeats(m->job, &m->owners, member->file,
                                    ckpt_shard_include(m->job, member->file));
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    model m = {.job = job, .arena = ckpt_scratch(job), .index = subject->entry};
    bool is_promised = ckpt_names_shard_index(m.index->name);
    const ckpt_json *root = (is_promised ? ckpt_load_json : ckpt_peek_json)(job, m.index);
    m.weight_map = ckpt_json_member(root, "weight_map");
    if (!is_promised && root && !ckpt_json_string(ckpt_json_first(m.weight_map))) {
        ckpt_disown(job);
        return;
    }
    ckpt_take(job, m.index, CKPT_ROLE_INDEX);
    if (!root && !is_promised)
        ckpt_load_json(job, m.index);
    else if (root && (!ckpt_json_is(m.weight_map, CKPT_JSON_OBJECT) || !m.weight_map->count))
        ckpt_flag(job, CKPT_MALFORMED, ckpt_in(m.index), "it has no weight_map with tensors in it");
    if (!ckpt_json_is(m.weight_map, CKPT_JSON_OBJECT) || !list_shards(&m))
        return;
    bool has_any = false;
    CKPT_EACH (next, &m.shards)
        has_any = has_any || next->file;
    if (!has_any && explain_no_shards(&m))
        return;
    include_shards(&m);
    compare_with_shards(&m);
    check_unindexed(&m);
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    if (!ckpt_text_ends(entry->name, ".json") || !strstr(entry->name, "index"))
        return (ckpt_bid){CKPT_BID_NONE};
    if (ckpt_bytes_contain(ckpt_head(job, entry), "\"weight_map\""))
        return (ckpt_bid){CKPT_BID_MAGIC};
    return (ckpt_bid){ckpt_names_shard_index(entry->name) ? CKPT_BID_NAME : CKPT_BID_NONE};
}

const ckpt_format ckpt_format_shard_index = {
    .name = "shard-index",
    .title = "sharded model",
    .remedy = "download or copy the faulty files again, from the same save as the others",
    .stage = CKPT_STAGE_INDEX,
    .bid = bid,
    .describe = describe,
};
