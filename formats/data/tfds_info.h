/* What the dataset_info.json of TensorFlow Datasets says about the shards. */
#ifndef CKPT_DATA_TFDS_INFO_H
#define CKPT_DATA_TFDS_INFO_H

#include "reader/format.h"

#define CKPT_TFDS_INFO "dataset_info.json"

typedef struct {
    const char *path; /* from the folder of the info */
    uint64_t record_count;
} ckpt_tfds_shard;

typedef CKPT_LIST(ckpt_tfds_shard) ckpt_tfds_shards;

/* The `datasets` package gives its own file that name too, and has an object for the splits. */
bool ckpt_tfds_is_info(const ckpt_json *info);

/* The shards of all splits, as they are named in that file format. Fewer after a fault. */
ckpt_tfds_shards ckpt_tfds_list_shards(ckpt_arena *arena, const ckpt_json *info,
                                       const char *file_format, ckpt_fault *fault);

/* The records of each shard, by its name, as the info beside `file` counts them. May be empty. */
ckpt_map ckpt_tfds_counts_beside(ckpt_job *job, ckpt_entry *file, const char *file_format);

#endif
