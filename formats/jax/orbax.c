/*
 * Orbax saves, from the first releases to 0.12, with either API: https://orbax.readthedocs.io/
 *
 * A save is one folder. _CHECKPOINT_METADATA records the commit and names the items, each of them
 * a subfolder; without items, the folder itself holds one tree. A tree's _METADATA (once the Flax
 * state `checkpoint`) lists zarr arrays, which lie in an OCDBT store or in a folder each.
 *
 * Orbax stores no checksum of a chunk, so changed weights show only if they no longer decode.
 */
#include "formats.h"
#include "jax/pytree.h"

#define STEP_METADATA "_CHECKPOINT_METADATA"
#define COMMIT_MARKER "commit_success.txt"
#define V1_MARKER "orbax.checkpoint"
#define DELETION_RECORD "_CHECKPOINT_DELETION"
#define TEMPORARY_MARK ".orbax-checkpoint-tmp"
#define PARTIAL_MARK ".partial_save"

enum { DEEPEST_ITEM = 8 };

typedef enum { ITEM_UNKNOWN, ITEM_TREE, ITEM_JSON, ITEM_OTHER } item_kind;

/* The name that a folder has once it is committed. */
static ckpt_bytes final_name(const ckpt_entry *folder)
{
    ckpt_bytes name = ckpt_bytes_of(folder->name);
    name.size = ckpt_bytes_find(name, CKPT_LITERAL(TEMPORARY_MARK));
    if (ckpt_bytes_ends(name, CKPT_LITERAL(PARTIAL_MARK)))
        name.size -= strlen(PARTIAL_MARK);
    return name;
}

static bool is_temporary(const ckpt_entry *folder)
{
    return final_name(folder).size < strlen(folder->name);
}

static bool holds_tree(ckpt_job *job, ckpt_entry *folder)
{
    return ckpt_pytree_has_signs(job, folder) || ckpt_pytree_aggregate(job, folder);
}

static bool is_step_name(const char *name)
{
    static const char *const prefixes[] = {"", "step_", "checkpoint_", "ckpt_"};
    uint64_t step;
    for (size_t i = 0; i < CKPT_COUNT(prefixes); i++)
        if (ckpt_text_starts(name, prefixes[i]) &&
            ckpt_bytes_decimal(ckpt_bytes_of(name + strlen(prefixes[i])), &step))
            return true;
    return false;
}

/* A step without _CHECKPOINT_METADATA. A run with a number for a name holds saves, not items. */
static bool is_bare_step(ckpt_job *job, ckpt_entry *folder)
{
    if (!is_step_name(folder->name) && !ckpt_child(job, folder, COMMIT_MARKER))
        return false;
    bool has_item = false;
    ckpt_entries children = ckpt_children(job, folder);
    CKPT_EACH (child, &children) {
        if (!ckpt_is_folder(*child))
            continue;
        if (ckpt_text_matches((*child)->name, "*[0-9]") || ckpt_child(job, *child, STEP_METADATA))
            return false;
        has_item = has_item || holds_tree(job, *child);
    }
    return has_item;
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    if (is_temporary(entry) || ckpt_child(job, entry, STEP_METADATA) ||
        ckpt_pytree_has_signs(job, entry))
        return (ckpt_bid){CKPT_BID_MAGIC};
    ckpt_entry *marker = ckpt_child(job, entry, V1_MARKER);
    bool is_likely = (ckpt_is_file(marker) && marker->stat.size == 0) ||
                     ckpt_pytree_aggregate(job, entry) || is_bare_step(job, entry);
    return (ckpt_bid){is_likely ? CKPT_BID_LIKELY : CKPT_BID_NONE};
}

static item_kind kind_of(const char *handler)
{
    static const char *const trees[] = {"orbax.*.StandardCheckpointHandler",
                                        "orbax.*PyTreeCheckpointHandler", "orbax.*.PyTreeHandler",
                                        "orbax.*.ArrayCheckpointHandler", NULL};
    static const char *const documents[] = {"orbax.*.JsonCheckpointHandler", "orbax.*.JsonHandler",
                                            NULL};
    if (!handler)
        return ITEM_UNKNOWN;
    if (ckpt_text_matches_any(handler, trees))
        return ITEM_TREE;
    return ckpt_text_matches_any(handler, documents) ? ITEM_JSON : ITEM_OTHER;
}

static bool is_bookkeeping(const char *name)
{
    static const char *const names[] = {".*", STEP_METADATA, COMMIT_MARKER, V1_MARKER, NULL};
    return ckpt_text_matches_any(name, names);
}

static void describe_document(ckpt_job *job, ckpt_entry *folder, const char *name)
{
    ckpt_entry *file = ckpt_require(job, folder, name, CKPT_ROLE_DATA);
    if (file && ckpt_load_json(job, file))
        ckpt_declare_unproven(job, file);
}

/* The handler writes one file, whose name the user may choose. */
static void describe_json_item(ckpt_job *job, ckpt_entry *folder)
{
    static const char *const usual[] = {"metadata", "metrics", "data.json", NULL};
    ckpt_entry *chosen = NULL;
    ckpt_entries children = ckpt_children(job, folder);
    CKPT_EACH (child, &children)
        if (!is_bookkeeping((*child)->name) && !ckpt_is_folder(*child) &&
            (!chosen || ckpt_text_matches_any((*child)->name, usual)))
            chosen = *child;
    describe_document(job, folder, chosen ? chosen->name : usual[0]);
}

/* For saves that do not record their handlers. */
static bool looks_like_json_item(ckpt_job *job, ckpt_entry *folder)
{
    ckpt_entry *file = ckpt_child(job, folder, "metadata");
    file = file ? file : ckpt_child(job, folder, "metrics");
    if (!ckpt_is_file(file))
        return false;
    ckpt_bytes head = ckpt_head(job, file);
    return ckpt_bytes_all_zero(head) || head.data[0] == '{' || head.data[0] == '[';
}

static void describe_item(ckpt_job *job, ckpt_entry *folder, item_kind kind, size_t depth);

/* What a custom handler wrote belongs to the save, and other formats may know it. */
static void describe_foreign_item(ckpt_job *job, ckpt_entry *folder, size_t depth)
{
    ckpt_entries children = ckpt_children(job, folder);
    CKPT_EACH (each, &children) {
        ckpt_entry *child = *each;
        if (ckpt_is_folder(child) && !child->stat.is_link && depth < DEEPEST_ITEM)
            describe_item(job, child, ITEM_OTHER, depth + 1);
        else if (ckpt_is_file(child) && !is_bookkeeping(child->name))
            ckpt_include(job, child);
    }
    ckpt_take_tree(job, folder, CKPT_ROLE_DATA);
}

static void take_file(ckpt_job *job, ckpt_entry *folder, const char *name, ckpt_role role)
{
    ckpt_entry *file = ckpt_child(job, folder, name);
    if (ckpt_is_file(file))
        ckpt_take(job, file, role);
}

static void describe_item(ckpt_job *job, ckpt_entry *folder, item_kind kind, size_t depth)
{
    take_file(job, folder, COMMIT_MARKER, CKPT_ROLE_MARKER);
    take_file(job, folder, STEP_METADATA, CKPT_ROLE_INDEX);
    if (kind == ITEM_TREE || holds_tree(job, folder))
        ckpt_pytree_describe(job, folder);
    else if (kind == ITEM_JSON || (kind == ITEM_UNKNOWN && looks_like_json_item(job, folder)))
        describe_json_item(job, folder);
    else if (depth == 0 || is_temporary(folder) || ckpt_child(job, folder, STEP_METADATA) ||
             !ckpt_include(job, folder))
        describe_foreign_item(job, folder, depth);
    if (depth > 0)
        ckpt_take(job, folder, CKPT_ROLE_INDEX);
}

/* No loader restores these: a record for Google's own tools, and scores that rank the saves. */
static ckpt_severity severity_of_loss(const char *name, const char *handler)
{
    if (ckpt_text_is(name, "descriptor") &&
        (!handler || ckpt_text_matches(handler, "orbax.*Descriptor*Handler") ||
         ckpt_text_matches(handler, "orbax.*.Proto*Handler")))
        return CKPT_NOTE;
    return ckpt_text_is(name, "metrics") && kind_of(handler) == ITEM_JSON ? CKPT_WARNING
                                                                          : CKPT_ERROR;
}

/* Each item is written under a temporary name of its own, and renamed before the save is. */
static ckpt_entry *find_item(ckpt_job *job, ckpt_entry *step, const char *name, const char *handler)
{
    ckpt_entry *item = ckpt_child(job, step, name);
    if (ckpt_is_folder(item) && item != step)
        return item;
    ckpt_entries drafts = ckpt_children_from(
        job, step, ckpt_arena_printf(ckpt_scratch(job), "%s" TEMPORARY_MARK, name));
    if (drafts.count && ckpt_is_folder(drafts.items[0]))
        return drafts.items[0];
    ckpt_severity severity = severity_of_loss(name, handler);
    ckpt_lower(ckpt_flag(job, CKPT_MISSING, ckpt_absent(step, name),
                         "it does not exist, though " STEP_METADATA " lists this item%s",
                         severity == CKPT_ERROR ? "" : "; the save loads without it"),
               severity);
    return NULL;
}

static void describe_step_item(ckpt_job *job, ckpt_entry *item, item_kind kind, bool is_committed)
{
    if (is_committed && is_temporary(item))
        ckpt_flag(job, CKPT_UNFINISHED, ckpt_in(item), "it is an item that was never committed");
    describe_item(job, item, kind, 1);
}

/* The item whose deletion was begun and not ended, or NULL. The other items still load. */
static const char *take_item_being_deleted(ckpt_job *job, ckpt_entry *step)
{
    ckpt_entry *record = ckpt_child(job, step, DELETION_RECORD);
    if (!ckpt_is_file(record))
        return NULL;
    ckpt_take(job, record, CKPT_ROLE_INDEX);
    const char *name = ckpt_json_string_at(ckpt_load_json(job, record), "checkpointable_name");
    if (name) {
        ckpt_flag(job, CKPT_LEFTOVER, ckpt_item(ckpt_in(record), name),
                  "the deletion of this item was begun, so Orbax no longer loads it");
        ckpt_take_tree(job, ckpt_child(job, step, name), CKPT_ROLE_LITTER);
    }
    return name;
}

static void describe_listed_items(ckpt_job *job, ckpt_entry *step, const ckpt_json *handlers,
                                  bool is_committed)
{
    const char *deleted = take_item_being_deleted(job, step);
    ckpt_map seen = {0};
    CKPT_JSON_EACH (handler, handlers) {
        const char *name = (const char *)handler->key.data;
        ckpt_entry *item = ckpt_text_is(deleted, name)
                               ? NULL
                               : find_item(job, step, name, ckpt_json_string(handler));
        bool is_new;
        if (item && ckpt_map_put_number(ckpt_scratch(job), &seen, (uintptr_t)item, &is_new) &&
            is_new)
            describe_step_item(job, item, kind_of(ckpt_json_string(handler)), is_committed);
    }
}

static void describe_contents(ckpt_job *job, ckpt_entry *step, const ckpt_json *handlers,
                              bool is_committed)
{
    if (ckpt_json_is(handlers, CKPT_JSON_OBJECT)) {
        describe_listed_items(job, step, handlers, is_committed);
    } else if (ckpt_json_string(handlers) || holds_tree(job, step) ||
               looks_like_json_item(job, step)) {
        describe_item(job, step, kind_of(ckpt_json_string(handlers)), 0);
    } else {
        ckpt_entries children = ckpt_children(job, step);
        CKPT_EACH (child, &children)
            if (ckpt_is_folder(*child))
                describe_step_item(job, *child, ITEM_UNKNOWN, is_committed);
    }
}

/* Local saves before 0.12.3 have no marker, so its absence alone proves nothing. */
static bool check_commit(ckpt_job *job, ckpt_entry *step, const ckpt_json *metadata)
{
    if (is_temporary(step))
        ckpt_flag(job, CKPT_UNFINISHED, ckpt_in(step),
                  "it still has the name that Orbax uses until a save is committed");
    else if (ckpt_json_is(ckpt_json_member(metadata, "commit_timestamp_nsecs"), CKPT_JSON_NULL) &&
             !ckpt_child(job, step, COMMIT_MARKER))
        ckpt_flag(job, CKPT_UNFINISHED, ckpt_in(step),
                  "it was never committed: " STEP_METADATA
                  " has no commit time, and there is no " COMMIT_MARKER);
    else
        return true;
    return false;
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *step = subject->entry;
    /* The v1 loader refuses a save that has its marker without the metadata. */
    bool needs_metadata = ckpt_child(job, step, STEP_METADATA) ||
                          (ckpt_child(job, step, V1_MARKER) && !is_temporary(step));
    ckpt_entry *file =
        needs_metadata ? ckpt_require(job, step, STEP_METADATA, CKPT_ROLE_INDEX) : NULL;
    const ckpt_json *metadata = file ? ckpt_load_json(job, file) : NULL;
    ckpt_declare_save(job, ckpt_arena_text(ckpt_scratch(job), final_name(step)));
    bool is_committed = check_commit(job, step, metadata);
    take_file(job, step, V1_MARKER, CKPT_ROLE_INDEX);
    take_file(job, step, COMMIT_MARKER, CKPT_ROLE_MARKER);
    ckpt_declare_gcs_marker(job, step, COMMIT_MARKER);
    describe_contents(job, step, ckpt_json_member(metadata, "item_handlers"), is_committed);
    if (!is_committed)
        ckpt_take_tree(job, step, CKPT_ROLE_DATA);
}

const ckpt_format ckpt_format_orbax = {
    .name = "orbax",
    .title = "Orbax checkpoint",
    .stage = CKPT_STAGE_FOLDER,
    .bid = bid,
    .describe = describe,
};
