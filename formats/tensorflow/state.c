/*
 * The `checkpoint` file, by which tf.train.latest_checkpoint finds the newest save of a folder
 * (tensorflow/python/checkpoint/checkpoint_management.py). It is a protobuf in text:
 *
 *     model_checkpoint_path: "ckpt-2"
 *     all_model_checkpoint_paths: "ckpt-1"
 *     all_model_checkpoint_paths: "ckpt-2"
 *
 * It has no checksum, so a cut at the end of a line or inside a timestamp cannot be seen.
 */
#include "formats.h"
#include "hooks.h"
#include "tensorflow/names.h"
#include "tensorflow/state_text.h"

static bool has_saves(ckpt_job *job, ckpt_entry *folder)
{
    ckpt_entries children = ckpt_children(job, folder);
    CKPT_EACH (child, &children) {
        ckpt_tf_member_kind kind = ckpt_tf_member_of(job, *child).kind;
        if (kind == CKPT_TF_DATA ||
            (kind == CKPT_TF_INDEX && ckpt_format_tf_bundle.bid(job, *child).score) ||
            (kind == CKPT_TF_META && ckpt_format_tf_meta.bid(job, *child).score))
            return true;
    }
    return false;
}

/* T5X and Orbax give this name to a msgpack map, and may keep a bundle for tf.data beside it. */
static bool is_msgpack_map(ckpt_bytes head)
{
    return head.size && (head.data[0] >> 4 == 0x8 || head.data[0] == 0xde || head.data[0] == 0xdf);
}

static bool begins_like_state(ckpt_bytes head)
{
    while (head.size) {
        ckpt_bytes line = ckpt_bytes_trim(ckpt_bytes_split(&head, '\n'));
        if (line.size && line.data[0] != '#')
            return ckpt_bytes_starts(line, CKPT_LITERAL("model_checkpoint")) ||
                   ckpt_bytes_starts(line, CKPT_LITERAL("all_model_checkpoint"));
    }
    return false;
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    ckpt_bytes name = ckpt_bytes_of(entry->name);
    bool is_temporary = ckpt_tf_strip_tmp(&name);
    if (!ckpt_bytes_is(name, CKPT_TF_STATE_NAME)) {
        /* A Saver can be given another name, but so can a backup that no loader will read. */
        bool is_asked_for = ckpt_is_marked(entry, CKPT_MARK_TARGET);
        return (ckpt_bid){is_asked_for && begins_like_state(ckpt_head(job, entry)) ? CKPT_BID_MAGIC
                                                                                   : CKPT_BID_NONE};
    }
    ckpt_bytes head = ckpt_head(job, entry);
    if (is_temporary) {
        /* Beside the file that it was to replace, it belongs to whoever has that. */
        ckpt_entry *final = ckpt_child(job, entry->parent, CKPT_TF_STATE_NAME);
        head = ckpt_is_file(final) ? ckpt_head(job, final) : head;
    }
    if (begins_like_state(head))
        return (ckpt_bid){CKPT_BID_MAGIC, CKPT_TF_STATE_NAME};
    bool is_promised =
        !is_msgpack_map(head) &&
        (ckpt_bytes_contain(head, "\nall_model_checkpoint") || has_saves(job, entry->parent));
    return (ckpt_bid){is_promised ? CKPT_BID_NAME : CKPT_BID_NONE, CKPT_TF_STATE_NAME};
}

/* As the loader has it: a bundle's index, or anything of that name or pattern. */
static bool save_exists(ckpt_job *job, ckpt_entry *folder, const char *path)
{
    if (ckpt_is_file(ckpt_childf(job, folder, "%s.index", path)))
        return true;
    if (strcmp(path, "") == 0 || strcmp(path, ".") == 0)
        return ckpt_is_file(ckpt_child(job, folder, ".index"));
    ckpt_bytes prefix = ckpt_tf_without_pattern(path);
    if (prefix.size == strlen(path))
        return ckpt_child(job, folder, path) != NULL;
    const char *pattern = ckpt_path_name(path);
    if (pattern != path) {
        ckpt_bytes parent = {prefix.data, (size_t)(pattern - path - 1)};
        folder = ckpt_child(job, folder, ckpt_arena_text(ckpt_scratch(job), parent));
    }
    ckpt_entries shards = ckpt_tf_siblings(job, folder, ckpt_tf_without_pattern(pattern), "-");
    CKPT_EACH (shard, &shards)
        if (ckpt_text_ends((*shard)->name, strrchr(pattern, '?') + 1))
            return true;
    return false;
}

/* Whether the path is the absolute one of something in `folder`. */
static bool is_own_path(const ckpt_entry *folder, const char *path)
{
    char own[PATH_MAX];
    return ckpt_entry_store_path(folder, ckpt_tf_last_component(path), own) == 0 &&
           ckpt_text_is(path, own);
}

/* A colon marks a URL or a drive. */
static bool leads_elsewhere(const ckpt_entry *folder, const char *path)
{
    return (!ckpt_path_stays_inside(path) || strchr(path, ':')) && !is_own_path(folder, path);
}

static void flag_absent_newest(ckpt_job *job, ckpt_entry *file, const ckpt_tf_state *state)
{
    ckpt_place place = ckpt_item(ckpt_at(file, state->newest_offset), state->newest);
    if (leads_elsewhere(file->parent, state->newest) && !has_saves(job, file->parent)) {
        ckpt_flag(job, CKPT_UNSUPPORTED, place,
                  "the newest save is said to be in another folder, which is not followed");
        return;
    }
    ckpt_finding *finding = ckpt_flag(
        job, CKPT_MISSING, place,
        "the newest save is absent, so latest_checkpoint gives None and training starts afresh");
    for (size_t i = state->kept.count; i--;) {
        const char *name = ckpt_tf_last_component(state->kept.items[i]);
        if (save_exists(job, file->parent, name)) {
            ckpt_advise(job, finding, "restore it, or set " CKPT_TF_NEWEST_FIELD " to \"%s\"",
                        name);
            return;
        }
    }
}

/* A copied folder still names the place it came from, so its saves are sought beside the file. */
static void check_paths(ckpt_job *job, ckpt_entry *file, const ckpt_tf_state *state)
{
    ckpt_entry *folder = file->parent;
    const char *name = ckpt_tf_last_component(state->newest);
    if (!save_exists(job, folder, state->newest)) {
        if (!save_exists(job, folder, name)) {
            flag_absent_newest(job, file, state);
        } else if (!is_own_path(folder, state->newest)) {
            ckpt_place place = ckpt_item(ckpt_at(file, state->newest_offset), state->newest);
            ckpt_finding *finding =
                ckpt_flag(job, CKPT_STALE, place,
                          "latest_checkpoint will follow this path, not the save that lies here");
            ckpt_advise(job, finding, "set " CKPT_TF_NEWEST_FIELD " to \"%s\"", name);
        }
    }
    CKPT_EACH (path, &state->kept)
        if (strcmp(*path, state->newest) != 0 && !save_exists(job, folder, *path) &&
            !save_exists(job, folder, ckpt_tf_last_component(*path)))
            ckpt_flag(job, CKPT_STALE, ckpt_item(ckpt_in(file), *path),
                      "this older save is still listed, but gone");
    if (ckpt_is_marked(file, CKPT_MARK_TARGET))
        ckpt_declare_advice(job, "this file only names the save; check and load the prefix %s",
                            ckpt_entry_path_in(ckpt_scratch(job), folder, name));
}

static void read_state(ckpt_job *job, ckpt_entry *file)
{
    ckpt_fault fault = {0};
    ckpt_tf_state state = ckpt_tf_parse_state(ckpt_scratch(job), ckpt_open(job, file, &fault));
    ckpt_declare_count(job, ckpt_max(state.kept.count, state.newest != NULL));
    if (fault.kind != CKPT_FAULT_NONE)
        ckpt_flag_fault(job, file, &fault, NULL);
    else if (file->stat.size == 0)
        ckpt_flag(job, CKPT_TRUNCATED, ckpt_at(file, 0),
                  "it is empty, and should name the newest save");
    else if (!state.newest)
        ckpt_flag(job, CKPT_MALFORMED, ckpt_in(file), "it has no " CKPT_TF_NEWEST_FIELD);
    else
        check_paths(job, file, &state);
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_bytes name = ckpt_bytes_of(subject->name ? subject->name : subject->entry->name);
    ckpt_entry *file = ckpt_tf_sibling(job, subject->folder, name, "");
    ckpt_entries others = ckpt_tf_siblings(job, subject->folder, name, ".tmp");
    CKPT_EACH (other, &others) {
        ckpt_bytes rest = ckpt_bytes_of((*other)->name);
        if (ckpt_tf_strip_tmp(&rest) && ckpt_bytes_equal(rest, name))
            ckpt_tf_take_leftover(job, *other,
                                  "it is left from an interrupted update of the state");
    }
    if (!file || ckpt_is_folder(file))
        return;
    ckpt_take(job, file, CKPT_ROLE_POINTER);
    read_state(job, file);

    /* "checkpoint" is a popular prefix too, and whoever names it means the bundle. */
    if (ckpt_is_marked(file, CKPT_MARK_TARGET) && !ckpt_is_wanted(subject->folder))
        ckpt_include(job, ckpt_tf_sibling(job, subject->folder, name, ".index"));
}

const ckpt_format ckpt_format_tf_state = {
    .name = "tf-state",
    .title = "TensorFlow checkpoint state",
    .unit = "save",
    .remedy = "write the file anew, as the one line " CKPT_TF_NEWEST_FIELD
              ": \"PREFIX\", with the prefix of the newest sound save",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
    .read_pointer = ckpt_read_pointer_tensorflow,
};
