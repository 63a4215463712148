/* Shares work out by bytes. Each part does the same sums, so they agree without a word. */
#ifndef CKPT_SPLIT_ASSIGN_H
#define CKPT_SPLIT_ASSIGN_H

#include "base/list.h"

/* A range of one of an artifact's files, or some other work that weighs as much. */
typedef struct {
    uint64_t start, end;
    size_t artifact;
    uint32_t member;
    uint32_t part;     /* the outcome */
    bool is_divisible; /* at page boundaries */
} ckpt_piece;

typedef CKPT_LIST(ckpt_piece) ckpt_pieces;

/*
 * Gives every piece, or each of its cuttings, to one of `count` parts so that their `loads`, which
 * it adds to, come out even. Neighbours stay together where they can. Failure shows in the arena.
 */
ckpt_pieces ckpt_assign(ckpt_arena *arena, ckpt_pieces pieces, uint64_t *loads, size_t count);

#endif
