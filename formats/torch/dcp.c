/*
 * A torch.distributed.checkpoint folder: torch/distributed/checkpoint/filesystem.py.
 *
 *     __RANK_N.distcp   torch.save zips back to back, one for each chunk of a tensor or value
 *     .metadata         a pickle of every tensor's chunks and their ranges; renamed into place last
 *
 * A save without collectives has one __RANK.metadata for each rank instead. The metadata has no
 * checksum, and nothing ties it to the data: files of another step with the same layout pass.
 * Ranges that a transform has compressed are checked for length only.
 */
#include "formats.h"
#include "torch/torch.h"

#define METADATA ".metadata"

typedef struct {
    ckpt_entry *entry; /* NULL if it is absent */
    uint64_t end;      /* of its last range */
    uint64_t claimed;  /* by the ranges that lie within it */
    bool is_safetensors;
} data_file;

/* A tensor or a value, as one metadata file describes it. */
typedef struct {
    const char *name;
    const ckpt_pickle *chunks; /* NULL for a value */
    const ckpt_dtype *dtype;
    const ckpt_pickle *size;
} item;

typedef struct {
    ckpt_job *job;
    ckpt_arena *arena;
    ckpt_entry *folder, *metadata;
    ckpt_map files, tensors; /* by name */
    ckpt_map ranges;         /* of the current metadata file, by key_of; NULL once used */
    ckpt_map covered;        /* the bytes of each tensor's chunks, by the tensor's address */
} save;

bool ckpt_dcp_is_metadata(const ckpt_entry *file)
{
    return ckpt_text_is(file->name, METADATA) || ckpt_text_matches(file->name, "__[0-9]*" METADATA);
}

static bool is_data(const ckpt_entry *file)
{
    return ckpt_text_ends(file->name, ".distcp") && ckpt_text_starts(file->name, "__");
}

static bool shows_metadata(ckpt_job *job, ckpt_entry *file)
{
    enum { CLASS_REACH = 128 };
    return ckpt_is_file(file) &&
           ckpt_bytes_contain(ckpt_bytes_first(ckpt_head(job, file), CLASS_REACH),
                              "torch.distributed.checkpoint");
}

bool ckpt_dcp_is_folder(ckpt_job *job, ckpt_entry *folder)
{
    ckpt_entries files = ckpt_children_from(job, folder, "__");
    CKPT_EACH (file, &files)
        if (is_data(*file))
            return true;
    CKPT_EACH (file, &files)
        if (ckpt_dcp_is_metadata(*file) && shows_metadata(job, *file))
            return true;
    files = ckpt_children_from(job, folder, METADATA);
    return files.count && shows_metadata(job, files.items[0]);
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *folder)
{
    return (ckpt_bid){ckpt_dcp_is_folder(job, folder) ? CKPT_BID_LIKELY : CKPT_BID_NONE};
}

/* The objects here have a few attributes each; searching a huge shared one would go quadratic. */
static const ckpt_pickle *attribute(const ckpt_pickle *object, const char *name)
{
    enum { MOST_ITEMS = 128 };
    if (!object || object->type != CKPT_PICKLE_CALL || object->items.count || !object->state)
        return NULL;
    const ckpt_pickle *slots = ckpt_pickle_at(object->state, 1);
    return (slots ? slots : object->state)->items.count <= MOST_ITEMS
               ? ckpt_pickle_get(object, name)
               : NULL;
}

/* A chunk is known by its tensor's name and its offsets. */
static ckpt_bytes key_of(const save *s, const char *name, const ckpt_pickle *offsets)
{
    ckpt_pickle_shape shape;
    size_t rank = ckpt_pickle_shape_of(offsets, &shape) ? shape.rank : 0;
    size_t name_size = strlen(name) + 1, size = name_size + rank * sizeof *shape.sizes;
    uint8_t *key = ckpt_arena_alloc(s->arena, size);
    if (!key)
        return CKPT_LITERAL("");
    memcpy(key, name, name_size);
    memcpy(key + name_size, shape.sizes, size - name_size);
    return (ckpt_bytes){key, size};
}

static data_file *file_named(save *s, const char *path)
{
    ckpt_map_value *slot = ckpt_map_put(s->arena, &s->files, ckpt_bytes_of(path), NULL);
    if (!slot || slot->pointer)
        return slot ? slot->pointer : NULL;
    data_file *file = slot->pointer = CKPT_NEW(s->arena, data_file);
    if (file)
        file->entry = ckpt_require(s->job, s->folder, path, CKPT_ROLE_DATA);
    return file;
}

/* Declared on first use, and once even if the metadata of several ranks names it. */
static const ckpt_tensor *tensor_of(save *s, const item *it)
{
    ckpt_pickle_shape shape;
    ckpt_map_value *slot = ckpt_map_put(s->arena, &s->tensors, ckpt_bytes_of(it->name), NULL);
    if (!slot || slot->pointer || !ckpt_pickle_shape_of(it->size, &shape))
        return slot ? slot->pointer : NULL;
    ckpt_tensor tensor = {it->name, it->dtype, shape.sizes, shape.rank};
    if (it->dtype && !ckpt_shape_size(it->dtype, shape.sizes, shape.rank, &tensor.size))
        tensor.size = 0;
    return slot->pointer = (void *)ckpt_add_tensor(s->job, &tensor);
}

/* Only a chunk of whole rows is a run of the flattened tensor. */
static uint64_t first_index_of(const ckpt_tensor *tensor, const ckpt_pickle *chunk)
{
    ckpt_pickle_shape offsets, sizes;
    if (!tensor || !ckpt_pickle_shape_of(attribute(chunk, "offsets"), &offsets) ||
        !ckpt_pickle_shape_of(attribute(chunk, "sizes"), &sizes) || offsets.rank != tensor->rank ||
        sizes.rank != tensor->rank)
        return CKPT_UNKNOWN;
    uint64_t index = tensor->rank ? offsets.sizes[0] : 0;
    for (size_t i = 1; i < tensor->rank; i++) {
        if (sizes.sizes[i] != tensor->shape[i])
            return CKPT_UNKNOWN;
        index *= tensor->shape[i];
    }
    return index;
}

static uint64_t size_of_chunk(const item *it, const ckpt_pickle *chunk)
{
    ckpt_pickle_shape shape;
    uint64_t size;
    return it->dtype && ckpt_pickle_shape_of(attribute(chunk, "sizes"), &shape) &&
                   ckpt_shape_size(it->dtype, shape.sizes, shape.rank, &size)
               ? size
               : CKPT_UNKNOWN;
}

/* In that mode all of a file's tensors claim the offset at which one safetensors image starts. */
static void include_safetensors(const save *s, data_file *file, uint64_t offset)
{
    if (file->is_safetensors)
        return;
    file->is_safetensors = true;
    uint64_t size = file->entry->stat.size - ckpt_min(offset, file->entry->stat.size);
    file->end = offset + size;
    ckpt_entry *image = ckpt_embed(s->job, file->entry, offset, size, NULL);
    if (image)
        ckpt_include_as(s->job, image, &ckpt_format_safetensors);
}

static void count_chunk(save *s, const ckpt_tensor *tensor, uint64_t size)
{
    ckpt_map_value *covered =
        tensor ? ckpt_map_put_number(s->arena, &s->covered, (uintptr_t)tensor, NULL) : NULL;
    if (covered && !ckpt_add(covered->number, size, &covered->number))
        covered->number = CKPT_UNKNOWN;
}

static void describe_range(save *s, const item *it, const ckpt_pickle *chunk,
                           const ckpt_pickle *info)
{
    const char *path = ckpt_pickle_string(attribute(info, "relative_path"));
    ckpt_dcp_range range = {.chunk_size = size_of_chunk(it, chunk)};
    ckpt_extent *extent = &range.extent;
    if (!path || !ckpt_pickle_u64(attribute(info, "offset"), &extent->offset) ||
        !ckpt_pickle_u64(attribute(info, "length"), &extent->size)) {
        ckpt_flag(s->job, CKPT_MALFORMED, ckpt_item(ckpt_in(s->metadata), it->name),
                  "expected a file, an offset and a length for it");
        return;
    }
    data_file *file = file_named(s, path);
    range.is_transformed = ckpt_pickle_count(attribute(info, "transform_descriptors")) > 0;
    if (file && file->entry && extent->size == range.chunk_size && !range.is_transformed) {
        include_safetensors(s, file, extent->offset);
        return;
    }
    extent->tensor = chunk ? tensor_of(s, it) : NULL;
    extent->item = extent->tensor ? NULL : it->name;
    extent->first_index = first_index_of(extent->tensor, chunk);
    count_chunk(s, extent->tensor, range.chunk_size);
    ckpt_pickle_shape origin;
    if (extent->tensor && ckpt_pickle_shape_of(attribute(chunk, "offsets"), &origin) &&
        origin.rank == extent->tensor->rank)
        range.origin = origin.sizes;
    if (!file || !(extent->file = file->entry))
        return;
    file->end = ckpt_max(file->end, extent->offset + extent->size);
    file->claimed +=
        ckpt_fits(extent->offset, extent->size, file->entry->stat.size) ? extent->size : 0;
    if (file->claimed <= file->entry->stat.size)
        ckpt_dcp_describe_range(s->job, &range);
    else
        ckpt_flag(s->job, CKPT_MALFORMED, ckpt_item(ckpt_in(s->metadata), it->name),
                  "the ranges in %s overlap", path);
}

/* `chunk` is NULL for a value. */
static void describe_chunk(save *s, const item *it, const ckpt_pickle *chunk)
{
    ckpt_map_value *slot =
        ckpt_map_get(&s->ranges, key_of(s, it->name, attribute(chunk, "offsets")));
    if (!slot && size_of_chunk(it, chunk) != 0)
        ckpt_flag(s->job, CKPT_INCONSISTENT, ckpt_item(ckpt_in(s->metadata), it->name),
                  "the metadata lists a chunk of it, but no range of a file that holds the chunk");
    if (!slot || !slot->pointer)
        return;
    const ckpt_pickle *info = slot->pointer;
    slot->pointer = NULL;
    describe_range(s, it, chunk, info);
}

static void describe_item(save *s, const char *name, const ckpt_pickle *metadata)
{
    const ckpt_pickle *properties = attribute(metadata, "properties");
    const ckpt_pickle *dtype =
        ckpt_pickle_is(properties, CKPT_PICKLE_CALL) ? ckpt_pickle_at(properties->state, 0) : NULL;
    item it = {name, attribute(metadata, "chunks"), ckpt_torch_dtype(dtype),
               attribute(metadata, "size")};
    if (!it.chunks)
        describe_chunk(s, &it, NULL);
    for (size_t i = 0; i < ckpt_pickle_count(it.chunks) && !ckpt_interrupted(s->job); i++)
        describe_chunk(s, &it, ckpt_pickle_at(it.chunks, i));
}

static bool index_ranges(save *s, const ckpt_pickle *storage_data)
{
    s->ranges = (ckpt_map){0};
    for (size_t i = 0; i + 1 < storage_data->items.count; i += 2) {
        const ckpt_pickle *index = storage_data->items.items[i];
        const char *name = ckpt_pickle_string(attribute(index, "fqn"));
        ckpt_bytes key = key_of(s, name ? name : "", attribute(index, "offset"));
        ckpt_map_value *slot = ckpt_map_put(s->arena, &s->ranges, key, NULL);
        if (!slot)
            return false;
        slot->pointer = storage_data->items.items[i + 1];
    }
    return true;
}

static const ckpt_pickle *describe_metadata(save *s, ckpt_entry *file)
{
    s->metadata = file;
    ckpt_take(s->job, file, CKPT_ROLE_MARKER);
    ckpt_announce(s->job, file, 0, file->stat.size);
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_open(s->job, file, &fault);
    ckpt_unpickling unpickling = {.budget = CKPT_UNKNOWN};
    if (!ckpt_pickle_parse(&cursor, s->arena, &unpickling)) {
        ckpt_flag_fault(s->job, file, &fault, NULL);
        return NULL;
    }
    const ckpt_pickle *items = attribute(unpickling.root, "state_dict_metadata");
    const ckpt_pickle *storage_data = attribute(unpickling.root, "storage_data");
    if (!items || !items->is_keyed || !storage_data || !storage_data->is_keyed) {
        ckpt_flag(s->job, CKPT_MALFORMED, ckpt_in(file),
                  "expected an object with state_dict_metadata and storage_data");
        return NULL;
    }
    if (!index_ranges(s, storage_data))
        return NULL;
    for (size_t i = 0; i + 1 < items->items.count; i += 2) {
        const char *name = ckpt_pickle_string(items->items.items[i]);
        if (name)
            describe_item(s, name, items->items.items[i + 1]);
    }
    return items;
}

static void flag_unfinished(const save *s, const char *metadata_name)
{
    ckpt_finding *finding =
        ckpt_flag(s->job, CKPT_UNFINISHED, ckpt_absent(s->folder, metadata_name),
                  "the save has data files but not the metadata that commits them");
    if (ckpt_text_is(metadata_name, METADATA) && !ckpt_child(s->job, s->folder, METADATA ".tmp"))
        ckpt_advise(s->job, finding,
                    "if the folder was copied with *, which skips " METADATA
                    ", copy that too; otherwise resume from an earlier save");
}

/* `is_known` says that the metadata was read, and so tells which files belong to the save. */
static void account_for_data(save *s, ckpt_entry *file, bool is_known, bool is_per_rank)
{
    const ckpt_map_value *slot = ckpt_map_get(&s->files, ckpt_bytes_of(file->name));
    const data_file *used = slot ? slot->pointer : NULL;
    uint64_t size = file->stat.size;
    if (used && used->end < size && ckpt_error_count(s->job, NULL) == 0)
        ckpt_flag(s->job, CKPT_TRAILING, ckpt_over(file, used->end, size - used->end),
                  "has a surplus of %s after its last range",
                  ckpt_size_text(size - used->end).text);
    if (used)
        return;
    /* With more writer threads than items, some files stay empty and unnamed. */
    ckpt_take(s->job, file, is_known ? CKPT_ROLE_LITTER : CKPT_ROLE_DATA);
    if (!is_known || size == 0)
        return;
    const char *rank = file->name + strlen("__");
    const char *own = ckpt_arena_printf(s->arena, "__%.*s" METADATA, (int)strcspn(rank, "_"), rank);
    if (is_per_rank && !ckpt_child(s->job, s->folder, own))
        flag_unfinished(s, own);
    else
        ckpt_flag(s->job, CKPT_STALE, ckpt_in(file),
                  "the metadata does not name it: it is left from an earlier save to this folder");
}

/*
 * Metadata for each rank does not record how many ranks there were, so a lost one shows only in the
 * tensors. That is no error, since each node may have saved to a disk of its own.
 */
static void flag_absent_ranks(const save *s, size_t first_tensor)
{
    for (size_t i = first_tensor; i < ckpt_tensor_count(s->job); i++) {
        const ckpt_tensor *tensor = ckpt_tensor_at(s->job, i);
        const ckpt_map_value *covered = ckpt_map_get_number(&s->covered, (uintptr_t)tensor);
        if (!covered || covered->number >= tensor->size)
            continue;
        ckpt_finding *finding =
            ckpt_flag(s->job, CKPT_MISSING, ckpt_item(ckpt_in(s->folder), tensor->name),
                      "the ranks that are here hold only %s of its %s",
                      ckpt_size_text(covered->number).text, ckpt_size_text(tensor->size).text);
        ckpt_advise(s->job, ckpt_lower(finding, CKPT_WARNING),
                    "unless each node keeps its own files, copy those of the other ranks");
        return;
    }
}

const ckpt_pickle *ckpt_dcp_describe(ckpt_job *job, ckpt_entry *folder)
{
    save s = {job, ckpt_scratch(job), folder};
    ckpt_declare_save(job, NULL);
    ckpt_entries children = ckpt_children(job, folder);
    ckpt_entry *global = ckpt_child(job, folder, METADATA);
    const ckpt_pickle *items = NULL;
    bool is_known = true;
    size_t first_tensor = ckpt_tensor_count(job);
    CKPT_EACH (file, &children)
        if (global ? *file == global : ckpt_dcp_is_metadata(*file))
            is_known &= (items = describe_metadata(&s, *file)) != NULL;
    if (!s.metadata)
        flag_unfinished(&s, METADATA);
    CKPT_EACH (file, &children) {
        if (is_data(*file))
            account_for_data(&s, *file, is_known && s.metadata, !global);
        if (!ckpt_text_ends((*file)->name, METADATA ".tmp"))
            continue;
        ckpt_take(job, *file, CKPT_ROLE_LITTER);
        if (global)
            ckpt_flag(job, CKPT_LEFTOVER, ckpt_in(*file),
                      "a later save to this folder was not committed, and may have replaced data");
    }
    if (!global && ckpt_error_count(job, NULL) == 0)
        flag_absent_ranks(&s, first_tensor);
    return items;
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_dcp_describe(job, subject->entry);
}

const ckpt_format ckpt_format_torch_dcp = {
    .name = "torch-dcp",
    .title = "PyTorch distributed checkpoint",
    .stage = CKPT_STAGE_FOLDER,
    .bid = bid,
    .describe = describe,
};
