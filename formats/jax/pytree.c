#include "jax/pytree.h"

#include "jax/array.h"
#include "jax/btree.h"
#include "jax/layout.h"
#include "jax/signs.h"
#include "jax/state.h"

#define METADATA_FILE "_METADATA"
#define SHARDING_FILE "_sharding"
#define STRINGS_FILE "_strings.json"
#define SHAPES_FOLDER "array_metadatas"
#define AGGREGATE_FILE "checkpoint"

typedef struct {
    ckpt_job *job;
    ckpt_entry *folder;
    ckpt_chunk_rule rule;
    bool is_v3;
    bool uses_ocdbt, is_open;
    ckpt_keys keys; /* of the OCDBT store, or of the array folder opened last */
    ckpt_entry *strings_file;
    ckpt_map strings; /* the names in it */
    bool strings_are_lost, aggregate_is_needed;
    ckpt_map leaves; /* the names dealt with */
    ckpt_map opened; /* the array folders, by the address of their entries */
} pytree;

static bool has_host_folders(ckpt_job *job, ckpt_entry *folder)
{
    return ckpt_children_from(job, folder, CKPT_OCDBT_HOST_PREFIX).count > 0;
}

static bool has_arrays(ckpt_job *job, ckpt_entry *folder)
{
    ckpt_entries children = ckpt_children(job, folder);
    CKPT_EACH (child, &children)
        if (ckpt_text_is((*child)->name, CKPT_OCDBT_MANIFEST) ||
            (ckpt_is_folder(*child) && (ckpt_child(job, *child, CKPT_ZARR2_METADATA) ||
                                        ckpt_child(job, *child, CKPT_ZARR3_METADATA))))
            return true;
    return false;
}

bool ckpt_pytree_has_signs(ckpt_job *job, ckpt_entry *folder)
{
    ckpt_entry *metadata = ckpt_child(job, folder, METADATA_FILE);
    return ckpt_is_file(ckpt_child(job, folder, SHARDING_FILE)) || has_host_folders(job, folder) ||
           (metadata && !ckpt_is_folder(metadata) &&
            (ckpt_bytes_contain(ckpt_head(job, metadata), "\"tree_metadata\"") ||
             has_arrays(job, folder)));
}

ckpt_entry *ckpt_pytree_aggregate(ckpt_job *job, ckpt_entry *folder)
{
    ckpt_entry *file = ckpt_child(job, folder, AGGREGATE_FILE);
    if (!ckpt_is_file(file))
        return NULL;
    ckpt_bytes head = ckpt_head(job, file);
    return ckpt_state_begins(head) || (ckpt_state_may_be_damaged(head) && has_arrays(job, folder))
               ? file
               : NULL;
}

/* The store is opened for the first array, since a tree of strings alone has no manifest. */
static ckpt_keys *keys_for(pytree *tree, const char *name)
{
    if (!tree->uses_ocdbt) {
        uintptr_t folder = (uintptr_t)ckpt_child(tree->job, tree->folder, name);
        ckpt_map_put_number(ckpt_scratch(tree->job), &tree->opened, folder, NULL);
        tree->keys = ckpt_keys_of_array(tree->job, tree->folder, name);
    } else if (!tree->is_open) {
        tree->keys = ckpt_btree_read(tree->job, tree->folder);
    }
    tree->is_open = true;
    return &tree->keys;
}

static bool is_new_leaf(pytree *tree, const char *name)
{
    bool is_new;
    return ckpt_map_put(ckpt_scratch(tree->job), &tree->leaves, ckpt_bytes_of(name), &is_new) &&
           is_new;
}

static const ckpt_tensor *describe_array(pytree *tree, const char *name)
{
    return ckpt_zarr_describe(tree->job, keys_for(tree, name),
                              &(ckpt_zarr_array){name, tree->rule, tree->is_v3});
}

static const ckpt_json *load_optional(ckpt_job *job, ckpt_entry *folder, const char *name,
                                      ckpt_role role)
{
    ckpt_entry *file = ckpt_child(job, folder, name) ? ckpt_require(job, folder, name, role) : NULL;
    return file ? ckpt_load_json(job, file) : NULL;
}

static void read_side_files(pytree *tree)
{
    ckpt_job *job = tree->job;
    load_optional(job, tree->folder, SHARDING_FILE, CKPT_ROLE_INDEX);
    ckpt_entry *shapes = ckpt_child(job, tree->folder, SHAPES_FOLDER);
    ckpt_entries hosts = ckpt_children_from(job, shapes, "process_");
    CKPT_EACH (host, &hosts)
        load_optional(job, shapes, (*host)->name, CKPT_ROLE_INDEX);

    const ckpt_json *strings = load_optional(job, tree->folder, STRINGS_FILE, CKPT_ROLE_DATA);
    tree->strings_file = ckpt_child(job, tree->folder, STRINGS_FILE);
    tree->strings_are_lost = tree->strings_file && !strings;
    if (strings)
        ckpt_declare_unproven(job, tree->strings_file);
    CKPT_JSON_EACH (string, strings)
        if (!ckpt_map_put(ckpt_scratch(job), &tree->strings, string->key, NULL))
            return;
}

static void require_string(pytree *tree, const char *name)
{
    if (tree->strings_are_lost || ckpt_map_get(&tree->strings, ckpt_bytes_of(name)))
        return;
    if (tree->strings_file) {
        ckpt_flag(tree->job, CKPT_MISSING, ckpt_item(ckpt_in(tree->strings_file), name),
                  "it lacks this string, which " METADATA_FILE " lists");
    } else {
        ckpt_require(tree->job, tree->folder, STRINGS_FILE, CKPT_ROLE_DATA);
        tree->strings_are_lost = true;
    }
}

/* Keys may hold dots and slashes themselves, so names are only ever joined, never split. */
static const char *leaf_name(ckpt_job *job, const ckpt_json *keys)
{
    ckpt_arena *arena = ckpt_scratch(job);
    ckpt_buffer name = {0};
    if (!ckpt_json_is(keys, CKPT_JSON_ARRAY))
        return NULL;
    CKPT_JSON_EACH (each, keys) {
        const ckpt_json *key = ckpt_json_member(each, "key");
        if (!ckpt_json_is(key, CKPT_JSON_STRING) && !ckpt_json_is(key, CKPT_JSON_NUMBER))
            return NULL;
        if ((each != keys->first && !CKPT_PUSH(arena, &name, '.')) ||
            !ckpt_buffer_append(arena, &name, key->text))
            return NULL;
    }
    return ckpt_arena_text(arena, ckpt_buffer_bytes(&name));
}

static void describe_leaf(pytree *tree, ckpt_entry *file, const ckpt_json *leaf)
{
    static const char *const array_types[] = {"jax.Array", "np.ndarray", "scalar", NULL};
    const char *name = leaf_name(tree->job, ckpt_json_member(leaf, "key_metadata"));
    const ckpt_json *value = ckpt_json_member(leaf, "value_metadata");
    const char *type = ckpt_json_string_at(value, "value_type");
    const ckpt_json *skip = ckpt_json_member(value, "skip_deserialize");
    if (!name || !type || !skip) {
        ckpt_flag(tree->job, CKPT_MALFORMED,
                  ckpt_item(ckpt_at(file, leaf->offset), (const char *)leaf->key.data),
                  "it lacks its keys, its \"value_type\" or \"skip_deserialize\"");
        return;
    }
    bool is_array = ckpt_text_matches_any(type, array_types);
    if (skip->type == CKPT_JSON_TRUE)
        tree->aggregate_is_needed |= is_array;
    else if (!is_new_leaf(tree, name))
        return;
    else if (ckpt_text_is(type, "string"))
        require_string(tree, name);
    else if (is_array)
        describe_array(tree, name);
}

static void describe_metadata(pytree *tree, ckpt_entry *file)
{
    const ckpt_json *root = file ? ckpt_load_json(tree->job, file) : NULL;
    const ckpt_json *leaves = ckpt_json_member(root, "tree_metadata");
    if (!ckpt_json_is(leaves, CKPT_JSON_OBJECT)) {
        if (root)
            ckpt_flag(tree->job, CKPT_MALFORMED, ckpt_in(file),
                      "it has no \"tree_metadata\" object");
        return;
    }
    tree->is_v3 = ckpt_json_is(ckpt_json_member(root, "use_zarr3"), CKPT_JSON_TRUE);
    tree->uses_ocdbt |= ckpt_json_is(ckpt_json_member(root, "use_ocdbt"), CKPT_JSON_TRUE);
    if (ckpt_json_is(ckpt_json_member(root, "store_array_data_equal_to_fill_value"),
                     CKPT_JSON_TRUE))
        tree->rule = CKPT_CHUNKS_ALL;
    CKPT_JSON_EACH (leaf, leaves)
        describe_leaf(tree, file, leaf);
}

static void describe_link(pytree *tree, ckpt_entry *file, const ckpt_state_link *link)
{
    ckpt_job *job = tree->job;
    if (!is_new_leaf(tree, link->path) || ckpt_map_get(&tree->strings, ckpt_bytes_of(link->path)))
        return;
    const ckpt_tensor *tensor = describe_array(tree, link->path);
    if (!tensor || !link->shape)
        return;
    bool agrees = tensor->rank == link->rank;
    for (uint32_t i = 0; agrees && i < link->rank; i++)
        agrees = tensor->shape[i] == link->shape[i];
    if (!agrees)
        ckpt_flag(job, CKPT_INCONSISTENT, ckpt_item(ckpt_in(file), link->path),
                  "it gives the shape %s, but the array has %s",
                  ckpt_jax_shape_text(job, link->shape, link->rank),
                  ckpt_jax_shape_text(job, tensor->shape, tensor->rank));
}

static void describe_aggregate(pytree *tree)
{
    ckpt_entry *file = ckpt_require(tree->job, tree->folder, AGGREGATE_FILE, CKPT_ROLE_DATA);
    if (!file)
        return;
    ckpt_state state = ckpt_state_describe(tree->job, file, true);
    CKPT_EACH (link, &state.links)
        describe_link(tree, file, link);
}

static void describe_other_folders(pytree *tree)
{
    ckpt_entries children = ckpt_children(tree->job, tree->folder);
    CKPT_EACH (child, &children)
        if (ckpt_is_folder(*child) && !ckpt_map_get_number(&tree->opened, (uintptr_t)*child))
            ckpt_zarr_describe_rest(tree->job, keys_for(tree, (*child)->name));
}

/* Arrays that no index named: it is damaged, or they are of a type with a handler of its own. */
static void describe_rest(pytree *tree)
{
    ckpt_job *job = tree->job;
    if (!tree->uses_ocdbt)
        describe_other_folders(tree);
    else if (tree->is_open || ckpt_child(job, tree->folder, CKPT_OCDBT_MANIFEST))
        ckpt_zarr_describe_rest(job, keys_for(tree, ""));
    else
        ckpt_btree_take_rest(job, tree->folder, CKPT_ROLE_DATA);
}

void ckpt_pytree_describe(ckpt_job *job, ckpt_entry *folder)
{
    pytree tree = {job, folder, CKPT_CHUNKS_UNLESS_FILL};
    tree.uses_ocdbt = ckpt_child(job, folder, CKPT_OCDBT_MANIFEST) || has_host_folders(job, folder);
    read_side_files(&tree);
    ckpt_entry *aggregate = ckpt_child(job, folder, AGGREGATE_FILE);
    bool has_aggregate = aggregate && !ckpt_is_folder(aggregate);
    if (ckpt_child(job, folder, METADATA_FILE)) {
        describe_metadata(&tree, ckpt_require(job, folder, METADATA_FILE, CKPT_ROLE_INDEX));
    } else if (!has_aggregate) {
        /* Early releases saved a lone array under this name, with nothing to list it. */
        if (ckpt_zarr_exists(job, keys_for(&tree, AGGREGATE_FILE), AGGREGATE_FILE))
            describe_array(&tree, AGGREGATE_FILE);
        else
            ckpt_require(job, folder, METADATA_FILE, CKPT_ROLE_INDEX);
    }
    if (has_aggregate || tree.aggregate_is_needed)
        describe_aggregate(&tree);
    describe_rest(&tree);
}

void ckpt_pytree_describe_aggregate(ckpt_job *job, ckpt_entry *folder)
{
    pytree tree = {job, folder, CKPT_CHUNKS_UNLESS_FILL};
    describe_aggregate(&tree);
    describe_rest(&tree);
}
