/* The keys of an OCDBT store; ocdbt.c describes the format. */
#ifndef CKPT_JAX_BTREE_H
#define CKPT_JAX_BTREE_H

#include "jax/keys.h"

#define CKPT_OCDBT_MANIFEST "manifest.ocdbt"
#define CKPT_OCDBT_HOST_PREFIX "ocdbt.process_"

/*
 * Walks the newest version from the manifest in `folder`, which must exist. Takes every file of
 * the store, as litter if that version does not use it.
 */
ckpt_keys ckpt_btree_read(ckpt_job *job, ckpt_entry *folder);

/* Takes the store's data folders, and those of each host, as far as they are not taken yet. */
void ckpt_btree_take_rest(ckpt_job *job, ckpt_entry *folder, ckpt_role role);

#endif
