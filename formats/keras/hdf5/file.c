#include "keras/hdf5/file.h"

#include "digest/guard.h"
#include "digest/lookup3.h"

enum { SIGNATURE_SIZE = 4, SMALLEST_SUPERBLOCK = 48 };

bool ckpt_h5_fail(ckpt_h5 *h5, ckpt_fault_kind kind, uint64_t offset, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *reason = ckpt_arena_vprintf(ckpt_scratch(h5->job), format, arguments);
    va_end(arguments);
    return ckpt_fault_set(&h5->fault, kind, offset, reason);
}

void ckpt_h5_settle(ckpt_h5 *h5, const char *item)
{
    ckpt_fault fault = h5->fault;
    h5->fault = (ckpt_fault){0};
    if (fault.kind == CKPT_FAULT_CUT) { /* the error is reported once, for the whole file */
        ckpt_lower(ckpt_flag(h5->job, CKPT_TRUNCATED, ckpt_item(ckpt_in(h5->entry), item),
                             "its structures pass the end of the file, so what it held is unknown"),
                   CKPT_NOTE);
        return;
    }
    ckpt_flag_fault(h5->job, h5->entry, &fault, item);
    h5->hides_payload |= fault.kind == CKPT_FAULT_UNSUPPORTED;
}

bool ckpt_h5_spend(ckpt_h5 *h5, uint64_t size)
{
    bool suffices = size < h5->allowance;
    h5->allowance = suffices ? h5->allowance - size : 0;
    return suffices || CKPT_H5_MALFORMED(h5, h5->object_offset,
                                         "its structures lead to the same bytes over and over");
}

bool ckpt_h5_contains(ckpt_h5 *h5, const char *name, uint64_t address, uint64_t size)
{
    if (address >= SMALLEST_SUPERBLOCK && ckpt_fits(address, size, h5->end - h5->base))
        return true;
    return CKPT_H5_MALFORMED(h5, h5->object_offset,
                             "%s of %" PRIu64 " bytes is said to be at address %" PRIu64
                             ", but the contents lie between the superblock and %" PRIu64,
                             name, size, address, h5->end - h5->base);
}

const uint8_t *ckpt_h5_peek(ckpt_h5 *h5, const ckpt_h5_structure *structure, uint64_t address,
                            uint64_t size)
{
    if (!ckpt_h5_contains(h5, structure->name, address, size) ||
        !ckpt_cursor_seek(&h5->source, h5->base + address))
        return NULL;
    const uint8_t *data = ckpt_cursor_peek(&h5->source, size);
    if (!data || !structure->signature || memcmp(data, structure->signature, SIGNATURE_SIZE) == 0)
        return data;
    CKPT_H5_MALFORMED(h5, h5->base + address, "expected %s (\"%s\"), found the bytes %s",
                      structure->name, structure->signature,
                      ckpt_hex_encode(h5->arena, (ckpt_bytes){data, SIGNATURE_SIZE}));
    return NULL;
}

bool ckpt_h5_verify(ckpt_h5 *h5, const char *name, uint64_t offset, ckpt_bytes bytes,
                    uint32_t stored)
{
    uint32_t computed = ckpt_lookup3(bytes);
    return ckpt_guard_passes(computed, stored) ||
           ckpt_h5_fail(h5, CKPT_FAULT_CHECKSUM, offset,
                        "%s has the checksum %08" PRIx32 ", but %08" PRIx32 " is stored", name,
                        computed, stored);
}

static bool is_intact(ckpt_h5 *h5, const ckpt_h5_structure *structure, uint64_t offset,
                      ckpt_bytes bytes)
{
    if (structure->has_checksum) {
        ckpt_bytes covered = ckpt_bytes_first(bytes, bytes.size - CKPT_H5_CHECKSUM_SIZE);
        if (!ckpt_h5_verify(h5, structure->name, offset, covered,
                            ckpt_load_u32le(bytes.data + covered.size)))
            return false;
    }
    if (!structure->signature || bytes.data[SIGNATURE_SIZE] == structure->version)
        return true;
    return ckpt_h5_fail(h5, structure->has_checksum ? CKPT_FAULT_UNSUPPORTED : CKPT_FAULT_MALFORMED,
                        offset, "expected %s of version %d, found version %d", structure->name,
                        structure->version, bytes.data[SIGNATURE_SIZE]);
}

uint8_t *ckpt_h5_load(ckpt_h5 *h5, const ckpt_h5_structure *structure, uint64_t address,
                      uint64_t size)
{
    const uint8_t *data = ckpt_h5_peek(h5, structure, address, size);
    if (!data || !ckpt_h5_spend(h5, size) ||
        !is_intact(h5, structure, h5->base + address, (ckpt_bytes){data, size}))
        return NULL;
    ckpt_h5_occupy(h5, address, size, NULL);
    uint8_t *copy = ckpt_arena_alloc(h5->arena, size + 1);
    return copy ? memcpy(copy, data, size) : NULL;
}

ckpt_cursor ckpt_h5_cursor(ckpt_h5 *h5, const uint8_t *data, uint64_t size, uint64_t address)
{
    ckpt_cursor cursor = ckpt_cursor_over((ckpt_bytes){data, size}, h5->base + address, &h5->fault);
    cursor.nested = true;
    return cursor;
}

void ckpt_h5_occupy(ckpt_h5 *h5, uint64_t address, uint64_t size, const char *dataset)
{
    ckpt_h5_region region = {h5->base + address, size, dataset};
    if (size)
        (void)CKPT_PUSH(ckpt_scratch(h5->job), &h5->regions, region);
}

static int by_offset(const void *left, const void *right)
{
    const ckpt_h5_region *a = left, *b = right;
    if (a->offset != b->offset)
        return ckpt_order(a->offset, b->offset);
    return strcmp(a->dataset ? a->dataset : "", b->dataset ? b->dataset : "");
}

static void flag_overlap(ckpt_h5 *h5, const ckpt_h5_region *data, const ckpt_h5_region *other)
{
    ckpt_flag(h5->job, CKPT_MALFORMED,
              ckpt_item(ckpt_over(h5->entry, data->offset, data->size), data->dataset),
              "its elements overlap %s at offset %" PRIu64,
              other->dataset ? other->dataset : "a structure of the file", other->offset);
}

void ckpt_h5_flag_overlaps(ckpt_h5 *h5)
{
    CKPT_SORT(&h5->regions, by_offset);
    for (size_t i = 1; i < h5->regions.count; i++) {
        const ckpt_h5_region *next = &h5->regions.items[i], *last = next - 1;
        if (next->offset - last->offset >= last->size)
            continue;
        if (next->dataset)
            flag_overlap(h5, next, last);
        else if (last->dataset)
            flag_overlap(h5, last, next);
    }
}
