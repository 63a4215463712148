/* What the readers of the Hugging Face libraries' sharded weights share. */
#ifndef CKPT_HUB_WEIGHTS_H
#define CKPT_HUB_WEIGHTS_H

#include "common/model_names.h"
#include "common/shards.h"
#include "formats.h"

typedef struct {
    ckpt_entry *file;
    ckpt_shard_name name;
} ckpt_numbered_shard;

typedef CKPT_LIST(ckpt_numbered_shard) ckpt_shard_family;

/* The files of a folder with the stem and the suffix of `like`, by count and then by number. */
ckpt_shard_family ckpt_shard_family_of(ckpt_job *job, ckpt_entry *folder,
                                       const ckpt_shard_name *like);

/* The shards of a family that have one count. */
typedef struct {
    const ckpt_numbered_shard *items;
    size_t count;
    uint64_t first_number; /* 1, or 0 where the writer counts from there */
    uint64_t absent_count;
} ckpt_shard_split;

/* The set that begins at `start`, which is below the family's count. */
ckpt_shard_split ckpt_shard_split_at(const ckpt_shard_family *family, size_t start);

/* The tensors that a shard added to the job, from `first` to before `end`. */
typedef struct {
    size_t first, end;
    bool is_complete; /* its reader got through, so a name that is not among them is not in it */
} ckpt_shard_tensors;

/* Includes a shard in the format that its name promises. */
ckpt_shard_tensors ckpt_shard_include(ckpt_job *job, ckpt_entry *file);

/* Adds the tensors' names to a map in scratch memory that leads from a name to its first file. */
void ckpt_shard_register(ckpt_job *job, ckpt_map *owners, ckpt_entry *file,
                         ckpt_shard_tensors tensors);

/* Flags a shard that nothing asks for, if it has tensors which `owners` has too. */
void ckpt_shard_flag_repeats(ckpt_job *job, const ckpt_map *owners, ckpt_entry *file,
                             ckpt_shard_tensors tensors);

/* A command that writes `index` for a set of safetensors shards; NULL for other shards. */
const char *ckpt_shard_index_command(ckpt_job *job, const char *index, const ckpt_shard_split *set);

/* Whether any child of the folder has a name that passes the test. */
bool ckpt_folder_has(ckpt_job *job, ckpt_entry *folder, bool (*names)(const char *name));

#endif
