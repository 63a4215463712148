#include "digest/fingerprint.h"

#include "digest/crc.h"

/* A layout has one gap between runs for each axis, and nearly all are of the innermost few. */
enum { KEPT_GAPS = 8 };

typedef struct {
    uint64_t crc, offset; /* the bare register, as it stands at that offset of the tensor */
    uint64_t gaps[KEPT_GAPS], powers[KEPT_GAPS];
    size_t gap_count;
} cursor;

static uint64_t power_of(cursor *at, uint64_t gap)
{
    for (size_t i = 0; i < ckpt_min(at->gap_count, KEPT_GAPS); i++)
        if (at->gaps[i] == gap)
            return at->powers[i];
    size_t slot = at->gap_count++ % KEPT_GAPS;
    at->gaps[slot] = gap;
    return at->powers[slot] = ckpt_crc64_power((int64_t)gap);
}

static void add_run(cursor *at, uint64_t offset, ckpt_bytes run)
{
    if (at->crc)
        at->crc = ckpt_crc64_multiply(at->crc, power_of(at, offset - at->offset));
    at->offset = offset;
    if (run.size > sizeof at->crc) {
        at->crc = ~ckpt_crc64_update(~at->crc, run);
        at->offset += run.size;
        return;
    }
    /* It fits into the register, and the next gap moves it along. */
    for (size_t i = 0; i < run.size; i++)
        at->crc ^= (uint64_t)run.data[i] << 8 * i;
}

/* Finds a stored byte in the tensor, or says that it is filling. `*size` bytes are like it. */
static bool locate(const ckpt_layout *layout, uint64_t position, uint64_t *offset, uint64_t *size)
{
    uint64_t room = UINT64_MAX;
    *offset = layout->base;
    for (size_t i = 0; i < layout->rank; i++) {
        const ckpt_axis *axis = &layout->axes[i];
        uint64_t index = position / axis->stored_stride;
        if (index >= axis->count) {
            *size = room;
            return false;
        }
        position %= axis->stored_stride;
        room = ckpt_min(room, axis->stored_stride - position);
        *offset += index * axis->stride;
    }
    *offset += position;
    *size = position < layout->run_size ? layout->run_size - position : room;
    return position < layout->run_size;
}

uint64_t ckpt_fingerprint(const ckpt_layout *layout, uint64_t position, ckpt_bytes bytes)
{
    cursor at = {0};
    while (bytes.size) {
        uint64_t offset, size;
        if (locate(layout, position, &offset, &size))
            add_run(&at, offset, ckpt_bytes_first(bytes, size));
        position += size;
        bytes = ckpt_bytes_after(bytes, size);
    }
    return ckpt_crc64_multiply(at.crc, ckpt_crc64_power((int64_t)-at.offset));
}

uint64_t ckpt_fingerprint_repeat(uint64_t sum, uint64_t count, uint64_t stride)
{
    uint64_t all = 0, step = ckpt_crc64_power((int64_t)-stride);
    for (; count; count >>= 1) {
        if (count & 1)
            all = sum ^ ckpt_crc64_multiply(all, step);
        sum ^= ckpt_crc64_multiply(sum, step);
        step = ckpt_crc64_multiply(step, step);
    }
    return all;
}
