/* When a push may move a pointer, the small file that names a run's newest save. */
#ifndef CKPT_TRANSFER_POINTER_H
#define CKPT_TRANSFER_POINTER_H

#include "transfer/endpoint.h"
#include "transfer/saves.h"

/* The save that this text names, as a pointer of the file's kind; NULL if it names none. */
const char *ckpt_pointer_name(ckpt_arena *arena, const ckpt_transfer_file *file, ckpt_bytes text);

/* A step for a pointer that differs: leaves it behind if the bucket's names a later save. */
void ckpt_pointer_keep_later(ckpt_endpoint *endpoint, ckpt_arena *arena, ckpt_transfer_file *file);

/* After some save has failed: whether that may be the one that it names. */
bool ckpt_pointer_would_dangle(ckpt_endpoint *endpoint, const ckpt_push_saves *saves,
                               ckpt_transfer_file *file);

#endif
