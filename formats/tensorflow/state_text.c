#include "tensorflow/state_text.h"

#include "tensorflow/textproto.h"

static bool is_number(ckpt_bytes word)
{
    size_t at = 0;
    while (at < word.size && strchr("0123456789+-.eEf", word.data[at]))
        at++;
    return at == word.size || ckpt_bytes_contain(word, "inf") || ckpt_bytes_contain(word, "nan");
}

/* Returns what is wrong with the field, or NULL. */
static const char *read_field(ckpt_arena *arena, const ckpt_textproto_field *field,
                              ckpt_tf_state *state)
{
    if (ckpt_text_is(field->name, CKPT_TF_TIME_FIELD) ||
        ckpt_text_is(field->name, CKPT_TF_PRESERVED_FIELD)) {
        bool is_time = field->kind == CKPT_TEXTPROTO_WORD && is_number(field->value);
        return is_time ? NULL : "a timestamp is not a number";
    }
    bool is_newest = ckpt_text_is(field->name, CKPT_TF_NEWEST_FIELD);
    if (!is_newest && !ckpt_text_is(field->name, CKPT_TF_KEPT_FIELD))
        return "a field is not one of a checkpoint state's";
    if (field->kind != CKPT_TEXTPROTO_STRING)
        return "a path is not in quotes";
    if (ckpt_utf8_valid_size(field->value) < field->value.size)
        return "a path is not UTF-8";
    const char *path = ckpt_arena_text(arena, field->value);
    if (is_newest) {
        state->newest = *path ? path : NULL;
        state->newest_offset = field->offset;
    } else {
        CKPT_PUSH(arena, &state->kept, path);
    }
    return NULL;
}

ckpt_tf_state ckpt_tf_parse_state(ckpt_arena *arena, ckpt_cursor text)
{
    ckpt_tf_state state = {0};
    ckpt_textproto parser = {.cursor = text};
    for (ckpt_textproto_field field; ckpt_textproto_next(&parser, &field);) {
        const char *reason = read_field(arena, &field, &state);
        if (reason)
            ckpt_fault_set(text.fault, CKPT_FAULT_MALFORMED, field.offset, reason);
    }
    return state;
}

const char *ckpt_tf_last_component(const char *path)
{
    const char *name = ckpt_path_name(path), *backslash = strrchr(name, '\\');
    return backslash ? backslash + 1 : name;
}

ckpt_bytes ckpt_tf_without_pattern(const char *path)
{
    ckpt_bytes prefix = ckpt_bytes_of(path);
    return ckpt_bytes_first(prefix, ckpt_bytes_find(prefix, CKPT_LITERAL("-????\?-of-")));
}

static bool stands_for(const char *path, ckpt_bytes prefix)
{
    return path && ckpt_bytes_equal(ckpt_tf_without_pattern(ckpt_tf_last_component(path)), prefix);
}

ckpt_tf_listing ckpt_tf_listing_of(ckpt_job *job, ckpt_entry *folder, ckpt_bytes prefix)
{
    ckpt_entry *file = ckpt_child(job, folder, CKPT_TF_STATE_NAME);
    ckpt_bytes start;
    if (!ckpt_is_file(file) ||
        !ckpt_load(job, file, 0, ckpt_min(file->stat.size, CKPT_HEAD_SIZE), &start))
        return CKPT_TF_UNLISTED;
    ckpt_fault fault = {0};
    ckpt_tf_state state =
        ckpt_tf_parse_state(ckpt_scratch(job), ckpt_cursor_over(start, 0, &fault));
    if (stands_for(state.newest, prefix))
        return CKPT_TF_NEWEST;
    CKPT_EACH (path, &state.kept)
        if (stands_for(*path, prefix))
            return CKPT_TF_KEPT;
    return CKPT_TF_UNLISTED;
}
