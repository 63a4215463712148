#include "tables/inflow.h"

static ckpt_bytes at_hand(const ckpt_inflow *flow)
{
    return flow->held.count ? ckpt_bytes_after(ckpt_buffer_bytes(&flow->held), flow->used)
                            : flow->input;
}

bool ckpt_inflow_peek(ckpt_inflow *flow, uint64_t size, ckpt_bytes *bytes)
{
    *bytes = at_hand(flow);
    if (bytes->size >= size)
        return true;
    if (!ckpt_arena_admits(flow->arena, size))
        return false;
    if (flow->used) {
        memmove(flow->held.items, bytes->data, bytes->size);
        flow->held.count = bytes->size;
        flow->used = 0;
    }
    ckpt_bytes more = ckpt_bytes_first(flow->input, size - flow->held.count);
    if (more.size == 0 || !ckpt_buffer_append(flow->arena, &flow->held, more))
        return false;
    flow->input = (ckpt_bytes){more.data + more.size, flow->input.size - more.size};
    flow->borrowed += more.size;
    *bytes = at_hand(flow);
    return bytes->size >= size;
}

ckpt_bytes ckpt_inflow_take(ckpt_inflow *flow, uint64_t most)
{
    ckpt_bytes taken = ckpt_bytes_first(at_hand(flow), most);
    flow->offset += taken.size;
    if (flow->held.count == 0) {
        flow->input = ckpt_bytes_after(flow->input, taken.size);
        return taken;
    }
    flow->used += taken.size;
    /* Once the seam is passed, the rest is read from the piece itself again. */
    size_t left = flow->held.count - flow->used;
    if (left <= flow->borrowed) {
        if (left)
            flow->input = (ckpt_bytes){flow->input.data - left, flow->input.size + left};
        flow->held.count = flow->used = flow->borrowed = 0;
    }
    return taken;
}

bool ckpt_inflow_skip_to(ckpt_inflow *flow, uint64_t offset)
{
    while (flow->offset < offset)
        if (ckpt_inflow_take(flow, offset - flow->offset).size == 0)
            return false;
    return true;
}
