/*
 * A `checkpoint` file that names a given save.
 *
 * A CheckpointManager deletes the older saves that the file lists with a time. So those stay listed
 * just as they were, and none is added: one that the file lacks may have been kept on purpose.
 */
#include "hooks.h"
#include "tensorflow/names.h"
#include "tensorflow/state_text.h"
#include "tensorflow/table.h"
#include "tensorflow/textproto.h"

typedef struct {
    ckpt_job *job;
    ckpt_entry *folder;
    ckpt_tf_state state; /* empty if the file is lost or garbled */
    ckpt_strings times;  /* one for each kept path, or none */
    const char *preserved;
    ckpt_buffer paths_text, times_text;
} rewriting;

static void read_old(rewriting *work, ckpt_entry *file)
{
    ckpt_arena *arena = ckpt_scratch(work->job);
    ckpt_fault fault = {0};
    ckpt_textproto parser = {.cursor = ckpt_open(work->job, file, &fault)};
    ckpt_tf_state state = ckpt_tf_parse_state(arena, parser.cursor);
    if (fault.kind != CKPT_FAULT_NONE)
        return;
    work->state = state;
    for (ckpt_textproto_field field; ckpt_textproto_next(&parser, &field);) {
        if (ckpt_text_is(field.name, CKPT_TF_TIME_FIELD))
            (void)CKPT_PUSH(arena, &work->times, ckpt_arena_text(arena, field.value));
        else if (ckpt_text_is(field.name, CKPT_TF_PRESERVED_FIELD))
            work->preserved = ckpt_arena_text(arena, field.value);
    }
    if (work->times.count != state.kept.count)
        work->times.count = 0;
}

static void add_line(ckpt_arena *arena, ckpt_buffer *text, const char *field, const char *value)
{
    ckpt_buffer_append(arena, text,
                       ckpt_bytes_of(ckpt_arena_printf(arena, "%s: %s\n", field, value)));
}

static const char *quoted(ckpt_arena *arena, const char *path)
{
    ckpt_buffer text = {0};
    for (const uint8_t *at = (const uint8_t *)path; *at; at++) {
        bool is_plain = *at >= ' ' && *at <= '~' && *at != '"' && *at != '\\';
        ckpt_buffer_append(arena, &text,
                           is_plain ? (ckpt_bytes){at, 1}
                                    : ckpt_bytes_of(ckpt_arena_printf(arena, "\\%03o", *at)));
    }
    return ckpt_arena_printf(arena, "\"%s\"", ckpt_arena_text(arena, ckpt_buffer_bytes(&text)));
}

static void list_save(rewriting *work, const char *name, const char *time)
{
    ckpt_arena *arena = ckpt_scratch(work->job);
    add_line(arena, &work->paths_text, CKPT_TF_KEPT_FIELD, quoted(arena, name));
    if (work->times.count)
        add_line(arena, &work->times_text, CKPT_TF_TIME_FIELD, time);
}

static bool is_worth_listing(const rewriting *work, const char *name, ckpt_strings passed_over)
{
    ckpt_bytes prefix = ckpt_tf_without_pattern(name);
    CKPT_EACH (bad, &passed_over)
        if (ckpt_text_is(name, *bad))
            return false;
    return ckpt_tf_sibling(work->job, work->folder, prefix, ".index") ||
           ckpt_tf_sibling(work->job, work->folder, prefix, "") ||
           ckpt_tf_siblings(work->job, work->folder, prefix, "-00000-of-").count;
}

/* The newest save comes last. Paths become relative, so that a copied folder names its own. */
static ckpt_bytes rewrite(rewriting *work, const char *newest, int64_t mtime,
                          ckpt_strings passed_over)
{
    ckpt_arena *arena = ckpt_scratch(work->job);
    const char *newest_time = ckpt_arena_printf(arena, "%" PRId64, mtime / CKPT_SECOND);
    add_line(arena, &work->paths_text, CKPT_TF_NEWEST_FIELD, quoted(arena, newest));
    for (size_t i = 0; i < work->state.kept.count; i++) {
        const char *name = ckpt_tf_last_component(work->state.kept.items[i]);
        const char *time = work->times.count ? work->times.items[i] : NULL;
        if (ckpt_text_is(name, newest))
            newest_time = time;
        else if (is_worth_listing(work, name, passed_over))
            list_save(work, name, time);
    }
    list_save(work, newest, newest_time);
    if (work->preserved)
        add_line(arena, &work->times_text, CKPT_TF_PRESERVED_FIELD, work->preserved);
    ckpt_buffer_append(arena, &work->paths_text, ckpt_buffer_bytes(&work->times_text));
    return ckpt_buffer_bytes(&work->paths_text);
}

static bool leads_to(const rewriting *work, const char *name)
{
    char absolute[PATH_MAX];
    return ckpt_text_is(work->state.newest, name) ||
           (ckpt_entry_store_path(work->folder, name, absolute) == 0 &&
            ckpt_text_is(work->state.newest, absolute));
}

void ckpt_repoint_tensorflow(ckpt_job *job, const ckpt_subject *subject, ckpt_repointing *pointer)
{
    const char *prefix = subject->name ? subject->name : subject->entry->name;
    ckpt_entry *file = ckpt_child(job, subject->folder, CKPT_TF_STATE_NAME);
    /* A save that is named by its folder, or just like the file, leaves no room for one. */
    if (ckpt_text_is(prefix, ".") || (ckpt_is_file(file) && ckpt_tf_has_footer(job, file)) ||
        ckpt_utf8_valid_size(ckpt_bytes_of(prefix)) < strlen(prefix))
        return;
    rewriting work = {job, subject->folder};
    if (ckpt_is_file(file))
        read_old(&work, file);
    const char *name = pointer->save;
    ckpt_pointer_text text = {CKPT_TF_STATE_NAME};
    if (!leads_to(&work, name))
        text.contents = rewrite(&work, name, subject->entry->stat.mtime, pointer->passed_over);
    (void)CKPT_PUSH(ckpt_scratch(job), &pointer->files, text);
}

const char *ckpt_read_pointer_tensorflow(ckpt_arena *arena, ckpt_bytes text)
{
    ckpt_fault fault = {0};
    const char *path = ckpt_tf_parse_state(arena, ckpt_cursor_over(text, 0, &fault)).newest;
    return path ? ckpt_arena_text(arena, ckpt_tf_without_pattern(ckpt_tf_last_component(path)))
                : NULL;
}
