#include "keras/hdf5/heap.h"

enum { PREFIX_SIZE = 16, FREE_SPACE = 0 }; /* a collection and its objects have like prefixes */

static const ckpt_h5_structure structure = {"a heap of strings", "GCOL", 1};

typedef struct {
    ckpt_map objects; /* ckpt_bytes, by index */
    bool is_sound;
} collection;

static bool read_objects(ckpt_h5 *h5, ckpt_cursor cursor, collection *heap)
{
    ckpt_arena *scratch = ckpt_scratch(h5->job);
    while (ckpt_cursor_left(&cursor) >= PREFIX_SIZE) {
        ckpt_bytes prefix, content;
        if (!ckpt_cursor_take(&cursor, PREFIX_SIZE, &prefix))
            return false;
        uint16_t index = ckpt_load_u16le(prefix.data);
        uint64_t size = ckpt_load_u64le(prefix.data + 8);
        if (index == FREE_SPACE) /* always last, and it counts its own prefix */
            return size >= PREFIX_SIZE ||
                   CKPT_H5_MALFORMED(h5, cursor.offset - PREFIX_SIZE,
                                     "a heap of strings has an entry without a size");
        if (!ckpt_cursor_take(&cursor, size, &content) ||
            !ckpt_cursor_skip(&cursor,
                              ckpt_min(ckpt_h5_padded(size) - size, ckpt_cursor_left(&cursor))))
            return false;
        ckpt_bytes *kept = CKPT_NEW(scratch, ckpt_bytes);
        ckpt_map_value *slot = ckpt_map_put_number(scratch, &heap->objects, index, NULL);
        if (!kept || !slot)
            return false;
        *kept = ckpt_arena_copy(scratch, content);
        slot->pointer = kept;
    }
    return true;
}

static bool read_collection(ckpt_h5 *h5, uint64_t address, collection *heap)
{
    const uint8_t *data = ckpt_h5_peek(h5, &structure, address, PREFIX_SIZE);
    if (!data)
        return false;
    uint64_t size = ckpt_max(ckpt_load_u64le(data + 8), PREFIX_SIZE);
    data = ckpt_h5_load(h5, &structure, address, size);
    return data && read_objects(h5,
                                ckpt_h5_cursor(h5, data + PREFIX_SIZE, size - PREFIX_SIZE,
                                               address + PREFIX_SIZE),
                                heap);
}

static const collection *collection_at(ckpt_h5 *h5, uint64_t address)
{
    ckpt_arena *scratch = ckpt_scratch(h5->job);
    ckpt_map_value *slot = ckpt_map_put_number(scratch, &h5->collections, address, NULL);
    if (!slot || slot->pointer)
        return slot ? slot->pointer : NULL;
    collection *heap = slot->pointer = CKPT_NEW(scratch, collection);
    if (!heap || !read_collection(h5, address, heap))
        return NULL;
    heap->is_sound = true;
    return heap;
}

bool ckpt_h5_read_string(ckpt_h5 *h5, ckpt_cursor *reference, ckpt_bytes *string)
{
    uint64_t offset = reference->offset, address;
    uint32_t size, index;
    *string = CKPT_LITERAL("");
    if (!ckpt_cursor_u32le(reference, &size) || !ckpt_cursor_u64le(reference, &address) ||
        !ckpt_cursor_u32le(reference, &index))
        return false;
    if (size == 0)
        return true;
    const collection *heap = collection_at(h5, address);
    if (!heap || !heap->is_sound)
        return heap != NULL;
    const ckpt_map_value *slot = ckpt_map_get_number(&heap->objects, index);
    const ckpt_bytes *object = slot ? slot->pointer : NULL;
    if (!object || object->size < size)
        return CKPT_H5_MALFORMED(h5, offset,
                                 "an attribute needs string %" PRIu32
                                 " of the heap at offset %" PRIu64 ", with %" PRIu32
                                 " bytes, which is not there",
                                 index, h5->base + address, size);
    *string = ckpt_bytes_first(*object, size);
    return true;
}
