/* Copies that a URL names. */
#ifndef CKPT_REPAIR_REMOTE_COPY_H
#define CKPT_REPAIR_REMOTE_COPY_H

#include "repair/mend/fetching.h"
#include "store/probe.h"

/* As ckpt_add_copy. */
bool ckpt_add_remote_copy(ckpt_repair *repair, const char *url);

/* copies.c: whether the folder has files of a checkpoint with that prefix. */
bool ckpt_has_prefix(ckpt_probe *probe, const char *folder, const char *prefix);

#endif
