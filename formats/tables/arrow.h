/* For the formats that keep their rows in Arrow streams. */
#ifndef CKPT_TABLES_ARROW_H
#define CKPT_TABLES_ARROW_H

#include "tables/arrow_messages.h"

/* Takes and describes a stream, by the first group of members in `run`. NULL is ignored. */
void ckpt_arrow_add_stream(ckpt_job *job, ckpt_entry *file, const ckpt_arrow_run *run);

#endif
