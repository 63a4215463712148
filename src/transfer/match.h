/* Holds one object against the file that was checked. */
#ifndef CKPT_TRANSFER_MATCH_H
#define CKPT_TRANSFER_MATCH_H

#include "transfer/endpoint.h"

typedef enum {
    CKPT_MATCH_COPY,  /* of unknown history: it is read back unless a checksum tells */
    CKPT_MATCH_PROVE, /* the same, for an object that a push may skip or replace */
    CKPT_MATCH_SENT,  /* it was just uploaded, so it may stay unconfirmed */
} ckpt_match_kind;

/* Sets the outcome to identical, unconfirmed, missing, different, changed or failed. */
void ckpt_match(ckpt_endpoint *endpoint, ckpt_arena *arena, ckpt_transfer_file *file,
                ckpt_match_kind kind);

/* Whether the local file still has the bytes that were checked. `hasher` may be NULL. */
bool ckpt_read_again(ckpt_endpoint *endpoint, ckpt_transfer_file *file, ckpt_hasher *hasher);

#endif
