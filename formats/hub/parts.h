/* Files that were cut into pieces for an upload. */
#ifndef CKPT_HUB_PARTS_H
#define CKPT_HUB_PARTS_H

#include "formats.h"

/* The next step that makes `name` in `folder` from its parts; NULL unless all are there. */
const char *ckpt_parts_join_step(ckpt_job *job, ckpt_entry *folder, const char *name);

#endif
