/* Keeping the save that a push is about to replace, by a copy within the store. */
#ifndef CKPT_TRANSFER_KEEP_H
#define CKPT_TRANSFER_KEEP_H

#include "transfer/endpoint.h"

typedef struct {
    const char *key;
    ckpt_object object;
    bool is_surplus; /* the new save has no file of that name */
} ckpt_old_object;

typedef CKPT_LIST(ckpt_old_object) ckpt_old_objects;

/*
 * Once the files are matched: if any differs, copies every object of the old save to a leftover's
 * name, and returns those. Any failure fails the transfer.
 */
ckpt_old_objects ckpt_keep_old_save(ckpt_endpoint *endpoint);

/* Once the new save is there: a shard or a seal of the old one must not be taken for its own. */
void ckpt_remove_surplus(ckpt_endpoint *endpoint, ckpt_old_objects kept);

#endif
