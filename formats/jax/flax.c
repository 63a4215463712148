/*
 * Flax's MessagePack files, as flax/serialization.py writes them in every release so far.
 *
 * The file is one value, usually nested maps. An array is an extension that holds [shape, type
 * name, bytes], and one above 1 GiB is a map of such pieces. There is no magic and no checksum, so
 * every cut shows, but changed bytes within an array do not.
 */
#include "formats.h"
#include "jax/signs.h"
#include "jax/state.h"

#define DEFAULT_PREFIX "checkpoint_"
#define TEMPORARY_STEP "tmp"

/* What precedes the step in "checkpoint_20", "ema_0.5" or "ema_tmp"; all of any other name. */
static ckpt_bytes prefix_of(const char *name)
{
    ckpt_bytes prefix = ckpt_bytes_of(name);
    if (ckpt_text_ends(name, TEMPORARY_STEP))
        return ckpt_bytes_first(prefix, prefix.size - strlen(TEMPORARY_STEP));
    if (ckpt_text_matches(name, "*[0-9]"))
        while (prefix.size && strchr("0123456789.", name[prefix.size - 1]))
            prefix.size--;
    return prefix;
}

static bool has_step(const char *name)
{
    return prefix_of(name).size < strlen(name);
}

static bool has_sound_sibling(ckpt_job *job, ckpt_entry *file, ckpt_bytes prefix)
{
    enum { MOST_ASKED = 4 };
    ckpt_entries siblings =
        ckpt_children_from(job, file->parent, ckpt_arena_text(ckpt_scratch(job), prefix));
    for (size_t i = 0; i < siblings.count && i < MOST_ASKED; i++) {
        ckpt_entry *sibling = siblings.items[i];
        if (sibling != file && ckpt_is_file(sibling) &&
            ckpt_bytes_equal(prefix_of(sibling->name), prefix) &&
            ckpt_state_shows_array(ckpt_head(job, sibling)))
            return true;
    }
    return false;
}

/*
 * Many files have a number in their name, so it takes two of three signs: Flax's default prefix,
 * first bytes that damage may leave, and a sound save with the same prefix.
 */
static bool is_lost_save(ckpt_job *job, ckpt_entry *file, ckpt_bytes head)
{
    ckpt_bytes prefix = prefix_of(file->name);
    int signs = ckpt_bytes_is(prefix, DEFAULT_PREFIX) + ckpt_state_may_be_damaged(head);
    return signs == 2 || (signs == 1 && prefix.size && has_sound_sibling(job, file, prefix));
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    static const char *const other_names[] = {"*.bin", "*.ckpt", "*.flax", "*.params", NULL};
    const char *name = entry->name;
    bool is_named = ckpt_text_ends(name, ".msgpack");
    if (!is_named && !has_step(name) && strchr(name, '.') &&
        !ckpt_text_matches_any(name, other_names) && !ckpt_is_marked(entry, CKPT_MARK_TARGET))
        return (ckpt_bid){CKPT_BID_NONE};
    ckpt_bytes head = ckpt_head(job, entry);
    if (ckpt_state_shows_array(head))
        return (ckpt_bid){CKPT_BID_MAGIC};
    is_named = is_named || (has_step(name) && is_lost_save(job, entry, head));
    return (ckpt_bid){is_named ? CKPT_BID_NAME : CKPT_BID_NONE};
}

/* Arrays that span hosts lie in a folder beside the file, where the zarr format checks them. */
static void require_multiprocess_arrays(ckpt_job *job, ckpt_entry *file, ckpt_state *state)
{
    CKPT_EACH (link, &state->links) {
        if (!link->is_multiprocess)
            continue;
        const char *path =
            ckpt_arena_printf(ckpt_scratch(job), "%s_gda/%s/.zarray", file->name, link->path);
        if (!ckpt_child(job, file->parent, path))
            ckpt_flag(job, CKPT_MISSING, ckpt_item(ckpt_absent(file->parent, path), link->path),
                      "it does not exist, though the checkpoint keeps this array there");
    }
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *file = subject->entry;
    bool is_export = ckpt_text_matches(file->name, "*flax_model*.msgpack");
    bool is_save = has_step(file->name);
    const char *save_name = NULL;
    if (ckpt_text_ends(file->name, TEMPORARY_STEP)) {
        ckpt_flag(job, CKPT_UNFINISHED, ckpt_in(file),
                  "it still has the name that Flax uses until a save is complete");
        /* Its step is not recorded; any number puts it in its series. */
        ckpt_bytes prefix = prefix_of(file->name);
        save_name = ckpt_arena_printf(ckpt_scratch(job), "%.*s0", (int)prefix.size, file->name);
    }
    ckpt_state state = ckpt_state_describe(job, file, is_export || is_save);
    require_multiprocess_arrays(job, file, &state);
    if (is_save || (state.is_flax && !is_export && ckpt_text_matches(file->name, "*[0-9].msgpack")))
        ckpt_declare_save(job, save_name);
    if (state.is_whole && !state.is_flax)
        ckpt_declare_title(job, "MessagePack file");
}

const ckpt_format ckpt_format_flax = {
    .name = "flax",
    .title = "Flax checkpoint",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
};
