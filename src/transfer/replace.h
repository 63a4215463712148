/* What it takes to replace a save in a bucket, which can change only one object at a time. */
#ifndef CKPT_TRANSFER_REPLACE_H
#define CKPT_TRANSFER_REPLACE_H

#include "transfer/endpoint.h"
#include "transfer/saves.h"

/* Decides whether the save is staged and which objects go first; what differs becomes pending. */
void ckpt_replace_plan(ckpt_arena *arena, ckpt_push_save *save);

/*
 * Creates, replaces and removes a tiny object beside the file's, by the requests that a commit
 * takes. A store that accepts the parts of an upload may still refuse those. False after marking
 * the file as failed.
 */
bool ckpt_replace_try(ckpt_endpoint *endpoint, ckpt_transfer_file *file);

/* Begins and aborts a tiny upload below the destination, which takes the right to write there. */
bool ckpt_replace_try_access(ckpt_endpoint *endpoint, ckpt_failure *failure);

#endif
