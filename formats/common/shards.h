/* Sets of files named like "train-00002-of-00004.tfrecord". */
#ifndef CKPT_COMMON_SHARDS_H
#define CKPT_COMMON_SHARDS_H

#include "reader/format.h"

/* Its parts are borrowed from the name. */
typedef struct {
    ckpt_bytes prefix;  /* "train-" */
    const char *rest;   /* "-of-00004.tfrecord" */
    const char *suffix; /* ".tfrecord" */
    uint64_t index, total;
    int width; /* of the index */
} ckpt_shard_name;

CKPT_MUST_USE bool ckpt_shard_name_parse(const char *name, ckpt_shard_name *shard);

/* The name of another shard of the same set, in scratch memory. */
const char *ckpt_shard_name_with(ckpt_job *job, const ckpt_shard_name *shard, uint64_t index);

/* The name of a file's set, with `*` for the index; NULL if it is no shard. For bids. */
const char *ckpt_shard_set_name(ckpt_job *job, const ckpt_entry *file);

/* The first `most` files of the set that `file` belongs to, by name; just `file` if it is none. */
ckpt_entries ckpt_shard_set(ckpt_job *job, ckpt_entry *file, size_t most);

/* What a folder has with the prefix and the suffix of `like` and any total, other than folders. */
ckpt_entries ckpt_shards_like(ckpt_job *job, ckpt_entry *folder, const ckpt_shard_name *like);

/* Flags the shards that a whole set lacks, unless the user asked for just one file. */
void ckpt_shard_set_flag_missing(ckpt_job *job, ckpt_entries set);

/*
 * The files of the set of `file` that the user wants checked, after flagging those that it lacks.
 * Just `file` if it is no shard, or is a part of another artifact.
 */
ckpt_entries ckpt_shards_to_check(ckpt_job *job, ckpt_entry *file);

#endif
