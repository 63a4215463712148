#ifndef CKPT_API_JSON_REPORT_H
#define CKPT_API_JSON_REPORT_H

#include "wire/json_lines.h"

/* The members that say what a tensor or a member is: name, type, shape and size. */
void ckpt_line_put_listing(ckpt_json_lines *out, json_object *into, const ckpt_listing *listing);

#endif
