/* What DeepSpeed and Megatron share: files named by rank, and a pointer to the newest save. */
#ifndef CKPT_TORCH_RANKS_H
#define CKPT_TORCH_RANKS_H

#include "torch/torch.h"

#define CKPT_MEGATRON_TRACKER "latest_checkpointed_iteration.txt"

/* A world size from a file is not trusted: the search for absent ranks stops after so many. */
enum { CKPT_MOST_ABSENT_RANKS = 1000 };

/* Matches a name against a pattern in which each '#' is a number, and stores those in order. */
bool ckpt_ranks_match(const char *name, const char *pattern, uint64_t *numbers);

/* The number under `key`, or `fallback`. */
uint64_t ckpt_ranks_number(const ckpt_pickle *object, const char *key, uint64_t fallback);

/* Includes the files directly in the folder that have that ending, if a format claims them. */
void ckpt_ranks_include_files(ckpt_job *job, ckpt_entry *folder, const char *ending);

/* Takes a pointer file and returns its one line. NULL after a finding. */
const char *ckpt_ranks_read_pointer(ckpt_job *job, ckpt_entry *file);

/* Flags the save that a pointer names and that does not exist. */
ckpt_finding *ckpt_ranks_flag_dangling(ckpt_job *job, ckpt_entry *pointer, const char *save);

/* deepspeed.c */
bool ckpt_deepspeed_is_save(ckpt_job *job, ckpt_entry *folder);

#endif
