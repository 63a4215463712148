/* The upload of one file. These are steps for ckpt_endpoint_visit. */
#ifndef CKPT_TRANSFER_SEND_H
#define CKPT_TRANSFER_SEND_H

#include "transfer/endpoint.h"

/* Sends it, or completes its staged upload, in place of the version that was seen; confirms it. */
void ckpt_send(ckpt_endpoint *endpoint, ckpt_arena *arena, ckpt_transfer_file *file);

/* Sends its bytes as an upload that stays open, so that the object stays as it is. */
void ckpt_send_stage(ckpt_endpoint *endpoint, ckpt_arena *arena, ckpt_transfer_file *file);

/* Marks it as different unless the object is still the version that was seen. */
void ckpt_send_recheck(ckpt_endpoint *endpoint, ckpt_arena *arena, ckpt_transfer_file *file);

/* Removes the object, if it is still the version that was seen. */
void ckpt_send_remove(ckpt_endpoint *endpoint, ckpt_arena *arena, ckpt_transfer_file *file);

/* Aborts this user's unfinished upload of the file, if nothing will resume it. */
void ckpt_send_tidy(ckpt_endpoint *endpoint, ckpt_arena *arena, ckpt_transfer_file *file);

#endif
