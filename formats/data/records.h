/* The grammar of TFRecord files, and how to tell one. */
#ifndef CKPT_DATA_RECORDS_H
#define CKPT_DATA_RECORDS_H

#include "data/reading.h"

extern const ckpt_grammar ckpt_record_grammar;

/* Whether the bytes begin with a length and its CRC. */
bool ckpt_records_begin(ckpt_bytes bytes);

/*
 * Whether `head` begins with a record, plain or compressed. The recipe is filled in either way,
 * with the compression that the head or else the name suggests.
 */
bool ckpt_records_recipe(ckpt_arena *arena, const char *name, ckpt_bytes head, ckpt_recipe *recipe);

bool ckpt_is_event_name(const char *name);

#endif
