/* The folder of one tree of arrays: an item of an Orbax save, or a whole save without items. */
#ifndef CKPT_JAX_PYTREE_H
#define CKPT_JAX_PYTREE_H

#include "jax/common.h"

/* Whether the folder has any of the files that only Orbax writes for a tree. */
bool ckpt_pytree_has_signs(ckpt_job *job, ckpt_entry *folder);

/* The file `checkpoint`, in which T5X and early Orbax keep a tree, if it seems to be that. */
ckpt_entry *ckpt_pytree_aggregate(ckpt_job *job, ckpt_entry *folder);

void ckpt_pytree_describe(ckpt_job *job, ckpt_entry *folder);

/* Describes `checkpoint`, which must exist, and the array folders that it names. */
void ckpt_pytree_describe_aggregate(ckpt_job *job, ckpt_entry *folder);

#endif
