/*
 * GGUF, versions 2 and 3, in either byte order: ggml-org/ggml, docs/gguf.md, and src/gguf.cpp.
 *
 * Keys, a table of tensors, then the tensors one after another, each padded to the alignment.
 * Bytes past that end mean that the weights have shifted, which llama.cpp does not notice. A model
 * may be split into STEM-00001-of-00003.gguf and so on, each a GGUF of its own.
 *
 * There is no checksum, so changed weights and changed values of keys go unseen.
 */
#include "common/model_names.h"
#include "common/shards.h"
#include "formats.h"
#include "inference/gguf_header.h"
#include "inference/gguf_types.h"

/* The files of one model, as far as they have been read. */
typedef struct {
    ckpt_job *job;
    ckpt_map holders; /* the file of each tensor, by its name */
    uint64_t tensor_count, recorded_tensor_count;
    bool has_unread; /* a file's header is damaged */
    bool is_split;   /* by some file's own word */
    bool is_single;  /* likewise */
} model_files;

/* The tensors of one file, as far as they have been placed. Offsets count from `start`. */
typedef struct {
    ckpt_job *job;
    ckpt_entry *file;
    const ckpt_gguf_header *header;
    uint64_t start, end;
    bool is_end_known; /* false after a tensor of unknown type, which may go on past `end` */
    bool has_flagged_type;
} data_layout;

/* llama.cpp looks for other splits under this one spelling, counted from 1. */
static bool parse_split_name(const char *name, ckpt_shard_name *split)
{
    return ckpt_text_matches(name, "*-????\?-of-?????.gguf") &&
           ckpt_shard_name_parse(name, split) && ckpt_text_is(split->suffix, ".gguf") &&
           split->index >= 1;
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    const char *name = entry->name;
    bool is_promised = ckpt_text_ends(name, ".gguf") || ckpt_text_ends(name, ".GGUF");
    if (!is_promised && !ckpt_may_be_any_model(entry))
        return (ckpt_bid){CKPT_BID_NONE};
    ckpt_shard_name split;
    const char *first =
        parse_split_name(name, &split) ? ckpt_shard_name_with(job, &split, 1) : NULL;
    if (ckpt_gguf_is_magic(ckpt_head(job, entry)))
        return (ckpt_bid){CKPT_BID_MAGIC, first};
    return (ckpt_bid){is_promised ? CKPT_BID_NAME : CKPT_BID_NONE, first};
}

static uint64_t padded(const data_layout *layout, uint64_t size)
{
    uint64_t alignment = layout->header->alignment;
    return (size + alignment - 1) / alignment * alignment;
}

static ckpt_place place_of(ckpt_entry *file, const ckpt_gguf_tensor *tensor)
{
    return ckpt_item(ckpt_at(file, tensor->entry_offset), (const char *)tensor->name.data);
}

/* Blocks do not span rows. */
static bool size_as(const ckpt_dtype *dtype, const ckpt_gguf_tensor *tensor, uint64_t *size)
{
    uint64_t row_count = tensor->rank ? tensor->shape[tensor->rank - 1] : 1;
    return row_count % dtype->block_items == 0 &&
           ckpt_shape_size(dtype, tensor->shape, tensor->rank, size) &&
           ckpt_fits(tensor->offset, *size, INT64_MAX);
}

/* The bytes up to the next tensor, or to the end of the file. */
static uint64_t room_for(const data_layout *layout, const ckpt_gguf_tensor *tensor)
{
    const ckpt_gguf_header *header = layout->header;
    uint64_t data_size = layout->file->stat.size - ckpt_min(layout->start, layout->file->stat.size);
    bool is_last = tensor + 1 == header->tensors.items + header->tensors.count;
    uint64_t end = is_last ? data_size : tensor[1].offset;
    return end - ckpt_min(tensor->offset, end);
}

static const ckpt_dtype *dtype_of(const data_layout *layout, const ckpt_gguf_tensor *tensor)
{
    const ckpt_dtype *usual = ckpt_ggml_type(tensor->type);
    const ckpt_dtype *other = ckpt_ggml_python_type(tensor->type);
    uint64_t room = room_for(layout, tensor), usual_size, other_size;
    bool fits_only_other = other && size_as(usual, tensor, &usual_size) &&
                           size_as(other, tensor, &other_size) &&
                           room > padded(layout, usual_size) && room == padded(layout, other_size);
    return fits_only_other ? other : usual;
}

static bool check_offset(const data_layout *layout, const ckpt_gguf_tensor *tensor)
{
    uint64_t expected = padded(layout, layout->end);
    if (!layout->is_end_known)
        expected = ckpt_max(expected, padded(layout, tensor->offset));
    if (tensor->offset == expected)
        return true;
    ckpt_flag(layout->job, CKPT_MALFORMED, place_of(layout->file, tensor),
              "its data is at offset %" PRIu64 ", where %" PRIu64 " was expected%s", tensor->offset,
              expected, tensor->offset < layout->end ? ", so it overlaps another tensor" : "");
    return false;
}

static bool place_tensor(data_layout *layout, const ckpt_gguf_tensor *entry)
{
    ckpt_tensor tensor = {.name = (const char *)entry->name.data,
                          .dtype = dtype_of(layout, entry),
                          .shape = entry->shape,
                          .rank = entry->rank,
                          .big_endian = layout->header->big_endian};
    if (!check_offset(layout, entry))
        return false;
    if (!tensor.dtype) {
        uint64_t count;
        bool is_empty = ckpt_shape_count(entry->shape, entry->rank, &count) && count == 0;
        tensor.size = ckpt_max(room_for(layout, entry), !is_empty);
        if (!layout->has_flagged_type)
            ckpt_flag(layout->job, CKPT_UNSUPPORTED, place_of(layout->file, entry),
                      "has the unknown type %" PRIu32
                      ", so neither its size nor its values are checked",
                      entry->type);
        layout->has_flagged_type = true;
    } else if (!size_as(tensor.dtype, entry, &tensor.size)) {
        ckpt_flag(layout->job, CKPT_MALFORMED, place_of(layout->file, entry),
                  "its shape is too large, or its rows are not whole blocks of %s",
                  tensor.dtype->name);
        return false;
    }
    layout->is_end_known = tensor.dtype != NULL;
    layout->end = entry->offset + (tensor.dtype ? tensor.size : tensor.size > 0);
    /* Writers disagree on the byte order of the scales in a big-endian file. */
    bool is_opaque = !tensor.dtype || (tensor.big_endian && tensor.dtype->block_items > 1);
    ckpt_extent extent = {.file = tensor.size ? layout->file : NULL,
                          .offset = layout->start + entry->offset,
                          .size = tensor.size,
                          .tensor = ckpt_add_tensor(layout->job, &tensor),
                          .is_opaque = is_opaque};
    ckpt_add_extent(layout->job, &extent);
    return true;
}

/* Loaders need the last tensor, and writers pad it, so any length between the two is whole. */
static void check_length(const data_layout *layout)
{
    uint64_t size = layout->file->stat.size;
    uint64_t end = layout->start + padded(layout, layout->end);
    if (layout->is_end_known && size > end)
        ckpt_flag(layout->job, CKPT_MALFORMED, ckpt_over(layout->file, end, size - end),
                  "is %s longer than its tensors need; it may load, but on shifted weights",
                  ckpt_size_text(size - end).text);
}

static bool check_unique(model_files *model, ckpt_entry *file, const ckpt_gguf_tensor *tensor)
{
    ckpt_map_value *slot =
        ckpt_map_put(ckpt_scratch(model->job), &model->holders, tensor->name, NULL);
    if (!slot)
        return false;
    const ckpt_entry *holder = slot->pointer;
    slot->pointer = file;
    if (holder == file)
        ckpt_flag(model->job, CKPT_MALFORMED, place_of(file, tensor), "the name stands twice");
    else if (holder)
        ckpt_flag(model->job, CKPT_INCONSISTENT, place_of(file, tensor), "is in %s as well",
                  holder->name);
    return holder != file;
}

static bool is_split(const ckpt_gguf_header *header)
{
    return header->split_count != CKPT_UNKNOWN && header->split_count > 1;
}

static bool describe_file(model_files *model, ckpt_entry *file, ckpt_gguf_header *header)
{
    if (!ckpt_gguf_header_read(model->job, file, header)) {
        model->has_unread = true;
        return false;
    }
    data_layout layout = {model->job, file, header, .is_end_known = true};
    layout.start = padded(&layout, header->end);
    model->tensor_count += header->tensors.count;
    model->is_split |= is_split(header);
    model->is_single |= !is_split(header);
    if (!is_split(header))
        model->holders = (ckpt_map){0};
    CKPT_EACH (tensor, &header->tensors)
        if (!check_unique(model, file, tensor) || !place_tensor(&layout, tensor))
            return true;
    check_length(&layout);
    return true;
}

static void describe_split(model_files *model, ckpt_entry *file, const ckpt_shard_name *name)
{
    ckpt_gguf_header header;
    if (!describe_file(model, file, &header) || !is_split(&header))
        return;
    if (header.split_number + 1 != name->index || header.split_count != name->total)
        ckpt_flag(model->job, CKPT_INCONSISTENT, ckpt_in(file),
                  "its keys make it split %" PRIu64 " of %" PRIu64 ", and its name %" PRIu64
                  " of %" PRIu64,
                  header.split_number + 1, header.split_count, name->index, name->total);
    if (model->recorded_tensor_count == CKPT_UNKNOWN)
        model->recorded_tensor_count = header.split_tensor_count;
    else if (header.split_tensor_count != CKPT_UNKNOWN &&
             header.split_tensor_count != model->recorded_tensor_count)
        ckpt_flag(model->job, CKPT_INCONSISTENT, ckpt_in(file),
                  "belongs to a model of %s, and an earlier split to one of %" PRIu64,
                  ckpt_count_text(header.split_tensor_count, "tensor").text,
                  model->recorded_tensor_count);
}

/* Goes by the folder's listing, since a name can promise 99,999 files. */
static ckpt_entries present_splits(ckpt_job *job, ckpt_entry *any)
{
    ckpt_entries set = ckpt_shard_set(job, any, SIZE_MAX), present = {0};
    ckpt_shard_name split;
    CKPT_EACH (file, &set)
        if (parse_split_name((*file)->name, &split))
            CKPT_PUSH(ckpt_scratch(job), &present, *file);
    return present;
}

static void require_absent(ckpt_job *job, const ckpt_subject *subject, const ckpt_shard_name *split,
                           uint64_t first, uint64_t end)
{
    enum { MOST_NAMED = 16 };
    if (end - first > MOST_NAMED)
        ckpt_flag(job, CKPT_MISSING,
                  ckpt_absent(subject->folder, ckpt_shard_name_with(job, split, first)),
                  "is absent, and so are the next %s",
                  ckpt_count_text(end - first - 1, "split").text);
    else
        for (uint64_t number = first; number < end; number++)
            ckpt_require(job, subject->folder, ckpt_shard_name_with(job, split, number),
                         CKPT_ROLE_DATA);
}

static void describe_splits(model_files *model, const ckpt_subject *subject, ckpt_shard_name split)
{
    ckpt_job *job = model->job;
    ckpt_entries present = present_splits(job, subject->entry);
    CKPT_EACH (file, &present) {
        ckpt_take(job, *file, CKPT_ROLE_DATA);
        if (parse_split_name((*file)->name, &split))
            describe_split(model, *file, &split);
    }
    if (model->is_single && !model->is_split) /* merged, under the name of a split */
        return;
    uint64_t next = 1;
    CKPT_EACH (file, &present) {
        if (parse_split_name((*file)->name, &split))
            require_absent(job, subject, &split, next, split.index);
        next = split.index + 1;
    }
    require_absent(job, subject, &split, next, split.total + 1);
    if (!present.items || present.count < split.total || model->has_unread)
        return;
    if (model->is_single)
        ckpt_flag(job, CKPT_INCONSISTENT, ckpt_in(present.items[0]),
                  "some of the splits are whole models, by their keys");
    else if (model->recorded_tensor_count != CKPT_UNKNOWN &&
             model->recorded_tensor_count != model->tensor_count)
        ckpt_flag(job, CKPT_INCONSISTENT, ckpt_in(present.items[0]),
                  "the splits hold %s, where split.tensors.count is %" PRIu64,
                  ckpt_count_text(model->tensor_count, "tensor").text,
                  model->recorded_tensor_count);
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *file = subject->entry;
    model_files model = {.job = job, .recorded_tensor_count = CKPT_UNKNOWN};
    ckpt_shard_name split;
    ckpt_gguf_header header;
    if (ckpt_is_folder(subject->folder) && parse_split_name(file->name, &split)) {
        describe_splits(&model, subject, split);
    } else if (describe_file(&model, file, &header) && is_split(&header)) {
        /* A store that names files by their hashes holds splits rightly under other names. */
        ckpt_lower(ckpt_flag(job, CKPT_MISSING, ckpt_in(file),
                             "is split %" PRIu64 " of %" PRIu64
                             ", but only a name like STEM-00001-of-00003.gguf leads to the others",
                             header.split_number + 1, header.split_count),
                   strchr(file->name, '.') ? CKPT_WARNING : CKPT_NOTE);
    }
}

const ckpt_format ckpt_format_gguf = {
    .name = "gguf",
    .title = "GGUF model",
    .remedy = "fetch the file again, or convert the model again",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
};
