#include "keras/hdf5/dataset.h"

#include "keras/hdf5/object.h"

enum { COMPACT, CONTIGUOUS, CHUNKED, VIRTUAL };
enum { OLDEST_READ_LAYOUT = 3, NEWEST_LAYOUT = 5 };

/* HDF5 has no bfloat16, so Keras stores it untyped, and says so in all but its older layouts. */
static const ckpt_dtype *dtype_of(const ckpt_h5_dataset *dataset, const ckpt_h5_object *object)
{
    if (!dataset->type.is_untyped)
        return dataset->type.dtype;
    const ckpt_dtype *named = ckpt_dtype_named(ckpt_h5_text_of(object, "dtype"));
    if (!named && dataset->h5->is_keras)
        named = CKPT_DTYPE(BF16);
    return named && named->block_size == dataset->type.size ? named : dataset->type.dtype;
}

static bool declare(ckpt_h5_dataset *dataset, const ckpt_h5_object *object)
{
    static const uint64_t no_elements[] = {0};
    ckpt_h5 *h5 = dataset->h5;
    bool is_null = !dataset->space.rank && !dataset->space.count;
    ckpt_tensor tensor = {
        .name = object->path,
        .dtype = dtype_of(dataset, object),
        .shape = is_null ? no_elements : dataset->space.shape,
        .rank = is_null ? 1 : dataset->space.rank,
        .big_endian = dataset->type.big_endian,
        .is_placeholder = true, /* no writer of HDF5 leaves weights ungathered */
    };
    if (!ckpt_multiply(dataset->space.count, dataset->type.size, &tensor.size))
        return CKPT_H5_MALFORMED(h5, h5->object_offset, "its shape needs 2^64 bytes or more");
    h5->hides_payload |= dataset->type.is_indirect;
    dataset->tensor = ckpt_add_tensor(h5->job, &tensor);
    return dataset->tensor != NULL;
}

bool ckpt_h5_add_elements(const ckpt_h5_dataset *dataset, uint64_t address, ckpt_extent *extent)
{
    ckpt_h5 *h5 = dataset->h5;
    if (!ckpt_h5_contains(h5, "a run of elements", address, extent->size))
        return false;
    ckpt_h5_occupy(h5, address, extent->size, dataset->tensor->name);
    extent->file = h5->entry;
    extent->offset = h5->base + address;
    extent->tensor = dataset->tensor;
    ckpt_add_extent(h5->job, extent);
    return true;
}

static bool has_size(const ckpt_h5_dataset *dataset, const ckpt_cursor *layout, uint64_t size)
{
    return size == dataset->tensor->size || CKPT_H5_MALFORMED(dataset->h5, layout->offset,
                                                              "its type and shape need %" PRIu64
                                                              " bytes, but %" PRIu64 " are stored",
                                                              dataset->tensor->size, size);
}

/* Texts and records of a fixed size are compared as they are stored. */
static void box_whole(const ckpt_h5_dataset *dataset, const ckpt_extent *extent)
{
    if (!dataset->type.is_indirect)
        ckpt_add_box(dataset->h5->job, extent, &(ckpt_box){0});
}

static bool read_compact(const ckpt_h5_dataset *dataset, ckpt_cursor layout)
{
    uint16_t size;
    if (!ckpt_cursor_u16le(&layout, &size) || !has_size(dataset, &layout, size) ||
        !ckpt_cursor_holds(&layout, size, 1))
        return false;
    ckpt_extent extent = {dataset->h5->entry, layout.offset, size, dataset->tensor};
    ckpt_add_extent(dataset->h5->job, &extent);
    box_whole(dataset, &extent);
    return true;
}

static bool read_contiguous(const ckpt_h5_dataset *dataset, const ckpt_cursor *layout)
{
    ckpt_cursor cursor = *layout;
    uint64_t address, size;
    if (!ckpt_cursor_u64le(&cursor, &address) || !ckpt_cursor_u64le(&cursor, &size))
        return false;
    if (address == CKPT_H5_UNDEFINED) /* empty, or never written: it reads as its fill value */
        return true;
    ckpt_extent extent = {.size = size};
    if (!has_size(dataset, layout, size) ||
        (size && !ckpt_h5_add_elements(dataset, address, &extent)))
        return false;
    box_whole(dataset, &extent);
    return true;
}

static bool read_layout(ckpt_h5_dataset *dataset, const ckpt_h5_header *header,
                        const ckpt_cursor *body)
{
    ckpt_h5 *h5 = dataset->h5;
    ckpt_cursor layout = *body;
    uint8_t version, class;
    if (!ckpt_h5_read_version(h5, &layout, "a layout", NEWEST_LAYOUT, &version) ||
        !ckpt_cursor_u8(&layout, &class))
        return false;
    if (version < OLDEST_READ_LAYOUT)
        return CKPT_H5_UNSUPPORTED(h5, body->offset, "a layout of version %d is not read", version);
    if ((class == VIRTUAL && version > OLDEST_READ_LAYOUT) ||
        ckpt_h5_find_message(header, CKPT_H5_EXTERNAL_FILES))
        return CKPT_H5_UNSUPPORTED(h5, body->offset,
                                   "its elements lie in other datasets or files, which are not "
                                   "followed");
    const ckpt_h5_message *filters = ckpt_h5_find_message(header, CKPT_H5_FILTERS);
    switch (class) {
    case COMPACT:
        return read_compact(dataset, layout);
    case CONTIGUOUS:
        return read_contiguous(dataset, &layout);
    case CHUNKED:
        return (!filters || ckpt_h5_read_filters(dataset, filters)) &&
               ckpt_h5_read_chunks(dataset, layout, version);
    default:
        return CKPT_H5_MALFORMED(h5, body->offset, "its layout has the unknown class %d", class);
    }
}

bool ckpt_h5_read_dataset(ckpt_h5 *h5, const ckpt_h5_header *header, const ckpt_h5_object *object)
{
    const ckpt_h5_message *type = ckpt_h5_find_message(header, CKPT_H5_DATATYPE);
    const ckpt_h5_message *space = ckpt_h5_find_message(header, CKPT_H5_DATASPACE);
    const ckpt_h5_message *layout = ckpt_h5_find_message(header, CKPT_H5_LAYOUT);
    if (!type || !space || !layout)
        return CKPT_H5_MALFORMED(h5, h5->object_offset, "the dataset's header lacks its %s",
                                 !type    ? "type"
                                 : !space ? "shape"
                                          : "layout");
    ckpt_h5_dataset dataset = {h5};
    return ckpt_h5_read_type(h5, type, &dataset.type) &&
           ckpt_h5_read_space(h5, space, &dataset.space) && declare(&dataset, object) &&
           read_layout(&dataset, header, &layout->body);
}
