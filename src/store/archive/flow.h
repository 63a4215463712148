/*
 * Bytes that go by once, in pieces: a range of a file, a pipe, or what another flow unpacks to.
 * An implementation embeds a flow as its first member.
 */
#ifndef CKPT_STORE_ARCHIVE_FLOW_H
#define CKPT_STORE_ARCHIVE_FLOW_H

#include "base/source.h"
#include "digest/codec.h"

enum { CKPT_FLOW_HEAD_SIZE = 4096 };

typedef struct ckpt_flow ckpt_flow;
struct ckpt_flow {
    ckpt_bytes (*produce)(ckpt_flow *flow);
    ckpt_fault *fault; /* shared with the flows that it is made from, so the first cause stays */
    uint64_t position; /* bytes handed out */
    bool has_ended;
    ckpt_bytes head, rest; /* looked at, and not yet handed out */
    uint8_t head_buffer[CKPT_FLOW_HEAD_SIZE];
};

void ckpt_flow_init(ckpt_flow *flow, ckpt_bytes (*produce)(ckpt_flow *), ckpt_fault *fault);

/* The next piece, valid until the next call. Empty at the end and after a fault. */
ckpt_bytes ckpt_flow_next(ckpt_flow *flow);

/* Looks at the first bytes, before any is handed out. Valid as long as a piece is. */
ckpt_bytes ckpt_flow_head(ckpt_flow *flow);

void ckpt_flow_drain(ckpt_flow *flow);

/* A range of a source. A failed read is CKPT_FAULT_INTERRUPTED. */
typedef struct {
    ckpt_flow flow;
    const ckpt_source *source;
    uint64_t offset, end; /* of what is yet to be read */
    size_t read_size;
    uint8_t *buffer;
} ckpt_range_flow;

/* The range is empty until the first seek. False if memory is short. */
CKPT_MUST_USE bool ckpt_range_flow_init(ckpt_range_flow *range, ckpt_arena *arena,
                                        const ckpt_source *source, ckpt_fault *fault);

/* Starts again, with `offset` as the position. A pipe allows this once. */
void ckpt_range_flow_seek(ckpt_range_flow *range, uint64_t offset, uint64_t end);

/* What a flow unpacks to. Offsets of faults count the packed bytes. */
typedef struct {
    ckpt_flow flow;
    ckpt_flow *packed;
    ckpt_bytes input;
    ckpt_decoder *decoder;
} ckpt_decoded_flow;

/* The decoder is borrowed. */
void ckpt_decoded_flow_init(ckpt_decoded_flow *decoded, ckpt_flow *packed, ckpt_decoder *decoder);

#endif
