/* Writing JSON Lines. The first failure stays in `error`, and nothing is written after it. */
#ifndef CKPT_WIRE_JSON_LINES_H
#define CKPT_WIRE_JSON_LINES_H

#include <json.h>

#include "base/list.h"
#include "ckptcheck.h"

typedef struct {
    ckpt_writer *write;
    void *context;
    ckpt_arena arena; /* released after each line */
    ckpt_error error;
} ckpt_json_lines;

ckpt_json_lines ckpt_json_lines_to(ckpt_writer *write, void *context);

json_object *ckpt_line_new(ckpt_json_lines *out, const char *type);

/* Frees the line too. */
void ckpt_line_write(ckpt_json_lines *out, json_object *line);

/* Takes `value` over. A NULL key appends to an array. */
void ckpt_line_put(ckpt_json_lines *out, json_object *into, const char *key, json_object *value);

/* These leave out NULL, CKPT_UNKNOWN, 0, false and an empty list, in that order. */
void ckpt_line_put_text(ckpt_json_lines *out, json_object *into, const char *key, const char *text);
void ckpt_line_put_number(ckpt_json_lines *out, json_object *into, const char *key,
                          uint64_t number);
void ckpt_line_put_count(ckpt_json_lines *out, json_object *into, const char *key, uint64_t count);
void ckpt_line_put_if(ckpt_json_lines *out, json_object *into, const char *key, bool holds);
void ckpt_line_put_texts(ckpt_json_lines *out, json_object *into, const char *key,
                         const ckpt_strings *texts);

#endif
