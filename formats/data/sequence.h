/* Dataset files as parts of an artifact: each is read in the scan, and its flaws are flagged. */
#ifndef CKPT_DATA_SEQUENCE_H
#define CKPT_DATA_SEQUENCE_H

#include "data/reading.h"

/* How many records some files must hold together. It lives in lasting memory. */
typedef struct {
    ckpt_entry *witness; /* the file that says so */
    uint64_t expected;
    _Atomic uint64_t found;
    _Atomic size_t files_left; /* that have not yet been read without a flaw */
} ckpt_quota;

/* Takes the file as data and has it checked. `quota` may be NULL. */
void ckpt_add_sequence(ckpt_job *job, ckpt_entry *file, const ckpt_recipe *recipe,
                       ckpt_quota *quota);

/* The same for a shard in which TensorFlow Datasets has counted that many records. */
void ckpt_add_counted_sequence(ckpt_job *job, ckpt_entry *file, const ckpt_recipe *recipe,
                               uint64_t count);

/* Gives the recipe for one file. It is asked once for each, and so may flag. */
typedef ckpt_recipe ckpt_recipe_maker(ckpt_job *job, ckpt_entry *file);

typedef struct {
    ckpt_entry *file; /* NULL if there is none */
    ckpt_codec codec;
} ckpt_packed_shard;

/* Describes a file, or the set of shards that it belongs to. Returns the first compressed one. */
ckpt_packed_shard ckpt_describe_sequences(ckpt_job *job, ckpt_entry *file,
                                          ckpt_recipe_maker *recipe_of);

/* Shards of any content are named alike, so a damaged one is known by what the others show. */
bool ckpt_has_telling_neighbour(ckpt_job *job, ckpt_entry *file,
                                bool (*shows_format)(ckpt_job *job, ckpt_entry *file));

#endif
