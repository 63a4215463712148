#include "store/archive/flow.h"

/* After a jump little is read, since only a header may be wanted; reading on doubles it. */
enum { LEAST_READ = 8 * 1024, MOST_READ = 256 * 1024 };

void ckpt_flow_init(ckpt_flow *flow, ckpt_bytes (*produce)(ckpt_flow *), ckpt_fault *fault)
{
    flow->produce = produce;
    flow->fault = fault;
    flow->position = 0;
    flow->has_ended = false;
    flow->head = flow->rest = (ckpt_bytes){0};
}

static ckpt_bytes produce(ckpt_flow *flow)
{
    ckpt_bytes piece = flow->has_ended ? (ckpt_bytes){0} : flow->produce(flow);
    flow->has_ended = piece.size == 0;
    return piece;
}

ckpt_bytes ckpt_flow_next(ckpt_flow *flow)
{
    ckpt_bytes *queued = flow->head.size ? &flow->head : &flow->rest;
    ckpt_bytes piece = queued->size ? *queued : produce(flow);
    queued->size = 0;
    flow->position += piece.size;
    return piece;
}

ckpt_bytes ckpt_flow_head(ckpt_flow *flow)
{
    while (flow->head.size < CKPT_FLOW_HEAD_SIZE && !flow->has_ended) {
        ckpt_bytes piece = produce(flow);
        if (flow->head.size == 0 && piece.size >= CKPT_FLOW_HEAD_SIZE) {
            flow->head = piece;
        } else if (piece.size) {
            size_t size = ckpt_min(piece.size, CKPT_FLOW_HEAD_SIZE - flow->head.size);
            memcpy(flow->head_buffer + flow->head.size, piece.data, size);
            flow->head = (ckpt_bytes){flow->head_buffer, flow->head.size + size};
            flow->rest = ckpt_bytes_after(piece, size);
        }
    }
    return ckpt_bytes_first(flow->head, CKPT_FLOW_HEAD_SIZE);
}

void ckpt_flow_drain(ckpt_flow *flow)
{
    while (ckpt_flow_next(flow).size)
        continue;
}

static ckpt_bytes read_range(ckpt_flow *flow)
{
    ckpt_range_flow *range = (ckpt_range_flow *)flow;
    const ckpt_source *source = range->source;
    size_t size = ckpt_min(range->read_size, range->end - range->offset);
    if (size && source->read(source, range->offset, range->buffer, &size)) {
        ckpt_fault_set(flow->fault, CKPT_FAULT_INTERRUPTED, range->offset, NULL);
        return (ckpt_bytes){0};
    }
    range->offset += size;
    range->read_size = ckpt_min(2 * range->read_size, MOST_READ);
    return (ckpt_bytes){range->buffer, size};
}

bool ckpt_range_flow_init(ckpt_range_flow *range, ckpt_arena *arena, const ckpt_source *source,
                          ckpt_fault *fault)
{
    range->flow.fault = fault;
    range->source = source;
    range->buffer = ckpt_arena_alloc(arena, MOST_READ);
    ckpt_range_flow_seek(range, 0, 0);
    return range->buffer != NULL;
}

void ckpt_range_flow_seek(ckpt_range_flow *range, uint64_t offset, uint64_t end)
{
    ckpt_flow_init(&range->flow, read_range, range->flow.fault);
    range->flow.position = range->offset = offset;
    range->end = ckpt_max(offset, end);
    range->read_size = LEAST_READ;
}

static ckpt_bytes decode(ckpt_flow *flow)
{
    ckpt_decoded_flow *decoded = (ckpt_decoded_flow *)flow;
    const ckpt_fault *fault = &ckpt_decoder_state(decoded->decoder)->fault;
    for (;;) {
        ckpt_bytes output = ckpt_decoder_pull(decoded->decoder, &decoded->input);
        if (output.size)
            return output;
        if (fault->kind != CKPT_FAULT_NONE)
            break;
        decoded->input = ckpt_flow_next(decoded->packed);
        if (decoded->input.size == 0)
            break;
    }
    if (!ckpt_decoder_finish(decoded->decoder))
        ckpt_fault_set(flow->fault, fault->kind, fault->offset, fault->reason);
    return (ckpt_bytes){0};
}

void ckpt_decoded_flow_init(ckpt_decoded_flow *decoded, ckpt_flow *packed, ckpt_decoder *decoder)
{
    ckpt_flow_init(&decoded->flow, decode, packed->fault);
    decoded->packed = packed;
    decoded->input = (ckpt_bytes){0};
    decoded->decoder = decoder;
}
