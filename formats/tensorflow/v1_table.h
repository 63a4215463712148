/* Reads one table of a V1 checkpoint into tensors and extents. */
#ifndef CKPT_TENSORFLOW_V1_TABLE_H
#define CKPT_TENSORFLOW_V1_TABLE_H

#include "reader/format.h"

/* `tensors` holds those of earlier shards by name, in scratch memory, and gains this file's. */
void ckpt_tf_read_v1_table(ckpt_job *job, ckpt_entry *file, ckpt_map *tensors);

#endif
