/* What a saved dataset and a cached one of the `datasets` library have in common. */
#ifndef CKPT_TABLES_DATASETS_FOLDER_H
#define CKPT_TABLES_DATASETS_FOLDER_H

#include "tables/arrow.h"

#define CKPT_DATASETS_INFO "dataset_info.json"
#define CKPT_DATASETS_STATE "state.json"

/* Requires a JSON object of the folder, and parses it. NULL after a finding. */
const ckpt_json *ckpt_datasets_load(ckpt_job *job, ckpt_entry *folder, const char *name,
                                    ckpt_role role);

/* What each shard must be like, by the parsed dataset_info.json, which may be NULL. */
ckpt_arrow_run ckpt_datasets_shard(const ckpt_json *info);

/* Adds what `map`, `filter` and the like have left beside the dataset's own files. */
void ckpt_datasets_add_results(ckpt_job *job, ckpt_entry *folder);

#endif
