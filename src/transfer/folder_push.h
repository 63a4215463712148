/* The end of a push that sends nothing to a bucket: one to a folder, or a dry run. */
#ifndef CKPT_TRANSFER_FOLDER_PUSH_H
#define CKPT_TRANSFER_FOLDER_PUSH_H

#include "transfer/endpoint.h"

/* These follow the match, if no file that differs stands in the way. `flags` are ckpt_push_flag. */

void ckpt_push_to_folder(ckpt_endpoint *endpoint, unsigned flags);

/* Says of each file what would be done with it. */
void ckpt_push_rehearse(ckpt_endpoint *endpoint, unsigned flags);

/* As far as that can be told without writing. */
bool ckpt_folder_takes_pushes(ckpt_endpoint *endpoint, const char *folder, ckpt_failure *failure);

#endif
