/* What the name of a file or folder says about its place in a TensorFlow save. */
#ifndef CKPT_TENSORFLOW_NAMES_H
#define CKPT_TENSORFLOW_NAMES_H

#include "reader/format.h"

typedef struct {
    uint64_t number, count; /* both 0 if the name has none */
} ckpt_tf_numbering;

/* These take an ending off `name`, and say whether it had one. */

bool ckpt_tf_strip(ckpt_bytes *name, const char *ending);

/* "-00001-of-00004" */
bool ckpt_tf_strip_numbering(ckpt_bytes *name, ckpt_tf_numbering *numbering);

/* ".tempstate123", which TensorFlow's C++ adds to a file until it is whole. */
bool ckpt_tf_strip_tempstate(ckpt_bytes *name);

/* ".tmp" and a UUID, which its Python adds likewise. */
bool ckpt_tf_strip_tmp(ckpt_bytes *name);

/* "_temp", perhaps with a UUID: the folder of parts that await their merge. */
bool ckpt_tf_strip_temp_folder(ckpt_bytes *name);

typedef enum {
    CKPT_TF_STRANGER,
    CKPT_TF_INDEX,
    CKPT_TF_DATA,
    CKPT_TF_META,
    CKPT_TF_LOCK,
} ckpt_tf_member_kind;

typedef struct {
    ckpt_tf_member_kind kind;
    ckpt_bytes prefix;       /* of the finished bundle; borrowed from the name */
    ckpt_tf_numbering shard; /* of data */
    bool is_temporary;       /* a finished save would have renamed or removed it */
} ckpt_tf_member;

/* What a file would be to a bundle. */
ckpt_tf_member ckpt_tf_member_of(ckpt_job *job, ckpt_entry *entry);

/* The entry named `prefix` and `ending` in `folder`, or NULL. */
ckpt_entry *ckpt_tf_sibling(ckpt_job *job, ckpt_entry *folder, ckpt_bytes prefix,
                            const char *ending);

/* The entries whose names begin so. */
ckpt_entries ckpt_tf_siblings(ckpt_job *job, ckpt_entry *folder, ckpt_bytes prefix,
                              const char *ending);

/* A bid for the save with that prefix. One whose prefix is "run/" is named by its folder. */
ckpt_bid ckpt_tf_bid(ckpt_job *job, ckpt_score score, ckpt_bytes prefix);

/* Whether it is a folder that holds the parts of an unmerged save. */
bool ckpt_tf_is_temp_folder(ckpt_job *job, ckpt_entry *entry);

/* Takes a file or folder that no loader reads, and warns of it. */
void ckpt_tf_take_leftover(ckpt_job *job, ckpt_entry *entry, const char *why);

#endif
