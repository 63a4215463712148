/* What a reader says about an artifact as a whole: its files, its parts, and facts about it. */
#ifndef CKPT_READER_ARTIFACT_H
#define CKPT_READER_ARTIFACT_H

#include "reader/input.h"

/* The order is the one in which a writer commits. */
typedef enum {
    CKPT_ROLE_DATA,    /* payload: `verified` needs a checksum over all of it */
    CKPT_ROLE_INDEX,   /* metadata that describes the payload */
    CKPT_ROLE_MARKER,  /* its presence commits the save */
    CKPT_ROLE_POINTER, /* names the newest save */
    CKPT_ROLE_CACHE,   /* rebuilt on demand */
    CKPT_ROLE_LITTER,  /* no loader reads it, and it may vanish or change */
} ckpt_role;

/* Adds a file to the artifact, or changes its role. NULL is ignored. */
void ckpt_take(ckpt_job *job, ckpt_entry *file, ckpt_role role);

/* Adds everything below a folder that the artifact does not have yet, and the folders too. */
void ckpt_take_tree(ckpt_job *job, ckpt_entry *folder, ckpt_role role);

/* Finds and takes a file that must exist. Otherwise NULL, after `missing` or `malformed`. */
ckpt_entry *ckpt_require(ckpt_job *job, ckpt_entry *folder, const char *path, ckpt_role role);

/*
 * Lets the formats bid for a file or folder, and has the winner describe it as a part of this
 * artifact. Returns the winner; NULL if there is none, if the artifact has the entry already, or
 * if the user excluded it.
 */
const ckpt_format *ckpt_include(ckpt_job *job, ckpt_entry *entry);

/* The same for an entry that ought to be `format`, which gets it unless its content says no. */
const ckpt_format *ckpt_include_as(ckpt_job *job, ckpt_entry *entry, const ckpt_format *format);

/* Whether the current description runs within another artifact's. */
bool ckpt_is_included(const ckpt_job *job);

/* On a closer look this is no such artifact: it counts as unrecognised. Say so before all else. */
void ckpt_disown(ckpt_job *job);

/* The reader has itself matched all of this file against stored checksums. */
void ckpt_declare_proven(ckpt_job *job, ckpt_entry *file);

/* Some payload has neither a checksum nor an extent, so only a record can make it `verified`. */
void ckpt_declare_unproven(ckpt_job *job, ckpt_entry *file);

/* The producer, as in "TensorFlow 2.19.1". The first one declared stays, a part's too. */
void ckpt_declare_writer(ckpt_job *job, const char *format, ...) CKPT_PRINTF(2, 3);

/* On GCS, which cannot rename a folder, the loader takes the save as unfinished without this. */
void ckpt_declare_gcs_marker(ckpt_job *job, ckpt_entry *folder, const char *name);

/* Of the declarations below, those that an included part makes are ignored. */

/* A more exact title than the format's, such as "TorchScript archive". */
void ckpt_declare_title(ckpt_job *job, const char *format, ...) CKPT_PRINTF(2, 3);

/* How many of the format's unit there are. Without it, the tensors are counted. */
void ckpt_declare_count(ckpt_job *job, uint64_t count);

/*
 * This is a save that training can resume from, and `name` is what it is called once committed
 * ("ckpt-7" for "ckpt-7_temp"); NULL for the artifact's own name. Saves of one folder whose names
 * differ only in numbers are a series. From that the engine decides whether `unfinished` is only a
 * `leftover`, and which save to resume from: readers need not look at other saves.
 */
void ckpt_declare_save(ckpt_job *job, const char *name);

typedef enum {
    CKPT_SAVE_UNSTATED,
    CKPT_SAVE_WHOLE_FILE,   /* its loader takes this one file, whatever folder it lies in */
    CKPT_SAVE_WEIGHTS_ONLY, /* the same, but it lacks the state that resuming needs */
} ckpt_save_kind;

void ckpt_declare_save_kind(ckpt_job *job, ckpt_save_kind kind);

/* What its loader wants after the artifact's path, such as a pattern for the shards. */
void ckpt_declare_load_suffix(ckpt_job *job, const char *suffix);

/* The training step, where the files record one. Otherwise it is taken from the save's name. */
void ckpt_declare_step(ckpt_job *job, uint64_t step);

/* What to try next if the whole check finds nothing wrong; shown once. */
void ckpt_declare_advice(ckpt_job *job, const char *format, ...) CKPT_PRINTF(2, 3);

#endif
