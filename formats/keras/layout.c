/*
 * Keras 3 gives each layer a group "vars" of numbered datasets, and lists them nowhere. The legacy
 * layout lists its layers in the attribute "layer_names", and each layer its "weight_names", before
 * it writes them: a save that raised leaves a sound HDF5 file that breaks those promises. A whole
 * legacy model has the same below "model_weights", and its architecture in "model_config".
 */
#include "keras/layout.h"

#include "keras/names.h"

typedef CKPT_LIST(ckpt_bytes) names;

static const ckpt_h5_object *child_of(const ckpt_h5_object *group, const char *name)
{
    return ckpt_map_find(&group->children, ckpt_bytes_of(name));
}

static bool has_keras_version(const ckpt_h5_object *group)
{
    return ckpt_h5_attribute_of(group, "keras_version") != NULL;
}

static bool is_legacy(const ckpt_h5_object *root)
{
    return has_keras_version(root) || ckpt_h5_attribute_of(root, "layer_names") ||
           child_of(root, "model_weights");
}

bool ckpt_keras_wrote(const ckpt_entry *file, const ckpt_h5_object *root)
{
    return ckpt_text_ends(file->name, CKPT_KERAS_WEIGHTS_SUFFIX) || is_legacy(root) ||
           (child_of(root, "vars") &&
            (child_of(root, "layers") || child_of(root, "_layer_checkpoint_dependencies")));
}

void ckpt_keras_declare(ckpt_job *job, const ckpt_h5_object *root)
{
    ckpt_declare_title(job, "Keras %s in HDF5",
                       ckpt_h5_attribute_of(root, "model_config") ? "model" : "weights");
    ckpt_bytes version = ckpt_h5_text_of(root, "keras_version");
    if (version.size)
        ckpt_declare_writer(job, "Keras %s", ckpt_arena_text(ckpt_scratch(job), version));
}

/* A list that would overfill a header is split over NAME0, NAME1 and so on. */
static names list_in(ckpt_h5 *h5, const ckpt_h5_object *group, const char *name)
{
    names all = {0};
    const ckpt_h5_attribute *whole = ckpt_h5_attribute_of(group, name);
    for (size_t i = 0; !whole || i == 0; i++) {
        const ckpt_h5_attribute *part =
            whole ? whole
                  : ckpt_h5_attribute_of(group, ckpt_arena_printf(h5->arena, "%s%zu", name, i));
        if (!part)
            break;
        for (size_t j = 0; j < part->strings.count; j++) {
            ckpt_bytes string = part->strings.items[j];
            if (!ckpt_h5_spend(h5, string.size + 1) || !CKPT_PUSH(h5->arena, &all, string))
                return all;
        }
    }
    return all;
}

typedef struct {
    ckpt_h5 *h5;
    const ckpt_h5_object *root;
} legacy_file;

static const ckpt_h5_object *find(legacy_file file, const ckpt_h5_object *group, ckpt_bytes path)
{
    return ckpt_h5_resolve(ckpt_bytes_starts(path, CKPT_LITERAL("/")) ? file.root : group, path);
}

static void flag_absent(ckpt_h5 *h5, const ckpt_h5_object *group, ckpt_bytes name,
                        const char *promise)
{
    const char *path = ckpt_path_join(h5->arena, group->path, ckpt_arena_text(h5->arena, name));
    ckpt_flag(h5->job, CKPT_MISSING, ckpt_item(ckpt_in(h5->entry), path),
              "the attribute %s calls for it, but the file does not hold it", promise);
}

static void check_weights(legacy_file file, const ckpt_h5_object *layer)
{
    if (!layer || !layer->is_known)
        return;
    names weights = list_in(file.h5, layer, "weight_names");
    CKPT_EACH (name, &weights)
        if (!find(file, layer, *name))
            flag_absent(file.h5, layer, *name, "weight_names");
}

static void check_layers(legacy_file file, const ckpt_h5_object *group)
{
    names layers = list_in(file.h5, group, "layer_names");
    /* Other programs have attributes of this name too, and early Keras wrote no version. */
    bool is_binding = has_keras_version(group) || has_keras_version(file.root);
    CKPT_EACH (name, &layers) {
        const ckpt_h5_object *layer = find(file, group, *name);
        is_binding = is_binding || (layer && ckpt_h5_attribute_of(layer, "weight_names"));
        if (!layer && is_binding)
            flag_absent(file.h5, group, *name, "layer_names");
        check_weights(file, layer);
    }
    check_weights(file, child_of(group, "top_level_model_weights"));
}

static void check_json(ckpt_h5 *h5, const ckpt_h5_object *root, const char *name)
{
    ckpt_bytes text = ckpt_h5_text_of(root, name);
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_cursor_over(text, 0, &fault);
    if (text.size && !ckpt_json_parse(&cursor, h5->arena, CKPT_JSON_PYTHON) &&
        (fault.kind == CKPT_FAULT_CUT || fault.kind == CKPT_FAULT_MALFORMED))
        ckpt_flag(h5->job, CKPT_MALFORMED, ckpt_item(ckpt_in(h5->entry), name),
                  "the attribute is not JSON: %s at its byte %" PRIu64,
                  fault.reason ? fault.reason : "it ends too early", fault.offset);
}

static void check_legacy(ckpt_h5 *h5, const ckpt_h5_object *root)
{
    legacy_file file = {h5, root};
    const ckpt_h5_object *weights = child_of(root, "model_weights");
    bool has_own_layers = ckpt_h5_attribute_of(root, "layer_names") != NULL;
    check_layers(file, weights && !has_own_layers ? weights : root);
    check_weights(file, child_of(root, "optimizer_weights"));
    if (!has_keras_version(root))
        return;
    if (!weights && !has_own_layers && ckpt_h5_attribute_of(root, "model_config"))
        flag_absent(h5, root, CKPT_LITERAL("model_weights"), "model_config");
    check_json(h5, root, "model_config");
    check_json(h5, root, "training_config");
}

/*
 * A name like a shard's may also count epochs. But every whole file has the model's own "vars",
 * which of a set of shards only the first has.
 */
static void check_shard_has_map(ckpt_h5 *h5, const ckpt_h5_object *root)
{
    ckpt_keras_shard shard;
    if (!ckpt_keras_parse_shard(h5->entry->name, &shard) || shard.number == 0 ||
        child_of(root, "vars") || ckpt_is_included(h5->job))
        return;
    const char *stem = ckpt_arena_text(h5->arena, shard.stem);
    ckpt_entry *folder = h5->entry->parent;
    const char *map = ckpt_arena_printf(h5->arena, "%s" CKPT_KERAS_MAP_SUFFIX, stem);
    if (!ckpt_child(h5->job, folder, map) && !ckpt_childf(h5->job, folder, "%s.json", stem))
        ckpt_flag(h5->job, CKPT_MISSING, ckpt_absent(folder, map),
                  "%s is a shard, which cannot be loaded without this map", h5->entry->name);
}

void ckpt_keras_check_layout(ckpt_h5 *h5, const ckpt_h5_object *root)
{
    if (!root->is_known)
        return;
    if (is_legacy(root))
        check_legacy(h5, root);
    else
        check_shard_has_map(h5, root);
    ckpt_h5_settle(h5, NULL);
}
