#include "wire/json_lines.h"

#include "base/text.h"

ckpt_json_lines ckpt_json_lines_to(ckpt_writer *write, void *context)
{
    ckpt_json_lines out = {write, context};
    ckpt_arena_init(&out.arena, NULL, CKPT_UNKNOWN);
    return out;
}

void ckpt_line_put(ckpt_json_lines *out, json_object *into, const char *key, json_object *value)
{
    const unsigned flags = JSON_C_OBJECT_ADD_KEY_IS_NEW | JSON_C_OBJECT_KEY_IS_CONSTANT;
    if (into && value &&
        (key ? json_object_object_add_ex(into, key, value, flags)
             : json_object_array_add(into, value)) == 0)
        return;
    json_object_put(value);
    out->error = CKPT_ERROR_MEMORY;
}

/* Each byte that is not UTF-8 becomes U+FFFD. */
static const char *valid_utf8(ckpt_json_lines *out, const char *text)
{
    ckpt_bytes rest = ckpt_bytes_of(text);
    if (ckpt_utf8_valid_size(rest) == rest.size)
        return text;
    ckpt_buffer valid = {0};
    while (rest.size) {
        size_t size = ckpt_utf8_valid_size(rest);
        ckpt_buffer_append(&out->arena, &valid,
                           size ? ckpt_bytes_first(rest, size) : CKPT_LITERAL("\xef\xbf\xbd"));
        rest = ckpt_bytes_after(rest, ckpt_max(size, 1));
    }
    return ckpt_arena_text(&out->arena, ckpt_buffer_bytes(&valid));
}

void ckpt_line_put_text(ckpt_json_lines *out, json_object *into, const char *key, const char *text)
{
    if (text)
        ckpt_line_put(out, into, key, json_object_new_string(valid_utf8(out, text)));
}

void ckpt_line_put_number(ckpt_json_lines *out, json_object *into, const char *key, uint64_t number)
{
    if (number != CKPT_UNKNOWN)
        ckpt_line_put(out, into, key, json_object_new_uint64(number));
}

void ckpt_line_put_count(ckpt_json_lines *out, json_object *into, const char *key, uint64_t count)
{
    ckpt_line_put_number(out, into, key, count ? count : CKPT_UNKNOWN);
}

void ckpt_line_put_if(ckpt_json_lines *out, json_object *into, const char *key, bool holds)
{
    if (holds)
        ckpt_line_put(out, into, key, json_object_new_boolean(true));
}

void ckpt_line_put_texts(ckpt_json_lines *out, json_object *into, const char *key,
                         const ckpt_strings *texts)
{
    if (texts->count == 0)
        return;
    json_object *array = json_object_new_array();
    CKPT_EACH (text, texts)
        ckpt_line_put_text(out, array, NULL, *text);
    ckpt_line_put(out, into, key, array);
}

json_object *ckpt_line_new(ckpt_json_lines *out, const char *type)
{
    json_object *line = json_object_new_object();
    ckpt_line_put_text(out, line, "type", type);
    return line;
}

void ckpt_line_write(ckpt_json_lines *out, json_object *line)
{
    const int flags = JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE;
    size_t size = 0;
    const char *text = out->error ? NULL : json_object_to_json_string_length(line, flags, &size);
    if (!out->error && (!text || out->arena.state != CKPT_ARENA_OK))
        out->error = CKPT_ERROR_MEMORY;
    if (!out->error && !(out->write(out->context, text, size) && out->write(out->context, "\n", 1)))
        out->error = CKPT_ERROR_OUTPUT;
    json_object_put(line);
    ckpt_arena_release(&out->arena);
}
