/* Lets a consumer see bytes in a row although they arrive in pieces. It copies only at seams. */
#ifndef CKPT_TABLES_INFLOW_H
#define CKPT_TABLES_INFLOW_H

#include "base/list.h"

typedef struct {
    ckpt_arena *arena;
    uint64_t offset;  /* of the next byte */
    ckpt_bytes input; /* the rest of the current piece */
    ckpt_buffer held; /* what precedes that, from `used` on */
    size_t used;
    size_t borrowed; /* how many of the last held bytes are from the current piece */
} ckpt_inflow;

/* Starts the next piece, once a peek or a take has found the last one exhausted. */
static inline void ckpt_inflow_give(ckpt_inflow *flow, ckpt_bytes piece)
{
    flow->input = piece;
    flow->borrowed = 0;
}

/*
 * At least `size` of the next bytes, valid until the next peek. False if they have not arrived yet,
 * or if the arena cannot hold them.
 */
CKPT_MUST_USE bool ckpt_inflow_peek(ckpt_inflow *flow, uint64_t size, ckpt_bytes *bytes);

/* Consumes up to `most` bytes, valid as long. After a peek, it takes all that were asked for. */
ckpt_bytes ckpt_inflow_take(ckpt_inflow *flow, uint64_t most);

/* Consumes what has arrived before `offset`, and says whether that is reached. */
bool ckpt_inflow_skip_to(ckpt_inflow *flow, uint64_t offset);

#endif
