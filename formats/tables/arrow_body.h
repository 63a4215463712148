/* The pass over the body of one Arrow batch, which checks its buffers against the header. */
#ifndef CKPT_TABLES_ARROW_BODY_H
#define CKPT_TABLES_ARROW_BODY_H

#include "tables/arrow_batch.h"
#include "tables/inflow.h"

/* Start it anew for each batch, with the first group of members. */
typedef struct {
    ckpt_inflow *flow;
    const ckpt_arrow_batch *batch;
    uint64_t start; /* of the body, in the flow */
    bool is_big_endian;
    ckpt_codec_limits limits;

    ckpt_fault fault;
    const ckpt_arrow_buffer *buffer; /* the current one, or the one at fault */
    size_t next;
    bool is_open;
    ckpt_arena arena; /* for the current buffer */
    ckpt_decoder *decoder;
    ckpt_inflow plain;
    uint64_t plain_size, useful_size;
    uint64_t set_count;                 /* of a bitmap */
    uint64_t first_offset, last_offset; /* of the latest offsets */
} ckpt_arrow_body;

/* True once every buffer has gone by. Otherwise it needs more bytes, or has a fault. */
bool ckpt_arrow_body_read(ckpt_arrow_body *body);

/* Needed only for a body that was left unfinished. */
void ckpt_arrow_body_release(ckpt_arrow_body *body);

#endif
