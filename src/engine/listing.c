#include "engine/listing.h"

#include "engine/conclude.h"
#include "reader/mount.h"

typedef struct {
    ckpt_job *job;
    ckpt_arena *arena;
    ckpt_artifact *artifact;
    ckpt_map blamed;    /* the items that errors name */
    bool has_items;     /* so its files need no rows */
    bool is_past_break; /* an error has named a tensor that has no place in the file */
} lister;

static ckpt_status status_of(const lister *list, bool damaged, bool unread, bool covered)
{
    if (damaged)
        return CKPT_DAMAGED;
    if (unread || ckpt_interrupted(list->job))
        return CKPT_UNCHECKED;
    return covered && !ckpt_settings_of(list->job)->quick ? CKPT_VERIFIED : CKPT_WELLFORMED;
}

/* Chunks that are padded, left out or stored twice would give figures that are not the tensor's. */
static const ckpt_value_stats *stats_of(const lister *list, const ckpt_tensor_state *own)
{
    const ckpt_tensor *tensor = &own->tensor, *storage = tensor->storage;
    bool is_alias = !own->stats && storage && storage->dtype == tensor->dtype;
    const ckpt_value_stats *stats = is_alias ? ckpt_tensor_state_of(storage)->stats : own->stats;
    if (!stats || stats->count != ckpt_element_count(tensor))
        return NULL;
    ckpt_value_stats *copy = CKPT_NEW(list->arena, ckpt_value_stats);
    if (copy)
        *copy = *stats;
    return copy;
}

static void add_print(const lister *list, const ckpt_tensor *tensor, ckpt_listing *listing)
{
    const ckpt_entry *file;
    listing->print = ckpt_print_of(tensor, &file);
    listing->file = file ? ckpt_entry_path(list->arena, file) : list->artifact->path;
}

static void list_tensor(lister *list, const ckpt_tensor_state *own)
{
    const ckpt_tensor *tensor = &own->tensor;
    const ckpt_tensor_state *tensor_state =
        tensor->storage ? ckpt_tensor_state_of(tensor->storage) : own;
    bool damaged =
        tensor_state->is_damaged || ckpt_map_get(&list->blamed, ckpt_bytes_of(tensor->name));
    if (!tensor_state->has_extents && tensor->size) {
        list->is_past_break |= damaged;
        damaged = list->is_past_break;
    }
    /* Without extents, nothing ties a tensor to the part of the artifact that is sound. */
    bool unread =
        tensor_state->is_unread || list->artifact->status == CKPT_UNCHECKED ||
        (!tensor_state->has_extents && tensor->size && list->artifact->status == CKPT_DAMAGED);
    bool covered = tensor_state->has_extents ? !tensor_state->is_uncovered && list->job->has_proof
                                             : list->artifact->status == CKPT_VERIFIED;
    uint64_t *shape = ckpt_arena_array(list->arena, tensor->rank, sizeof *shape);
    if (shape)
        memcpy(shape, tensor->shape, tensor->rank * sizeof *shape);
    ckpt_listing listing = {
        .name = ckpt_arena_string(list->arena, tensor->name),
        .type = ckpt_arena_string(list->arena, tensor->dtype ? tensor->dtype->name : "unknown"),
        .shape = shape,
        .rank = tensor->rank,
        .size = tensor->size,
        .nan_count = own->bad_values ? own->bad_values->nan_count : 0,
        .inf_count = own->bad_values ? own->bad_values->inf_count : 0,
        .status = status_of(list, damaged, unread, covered),
        .stats = stats_of(list, own),
    };
    if (ckpt_wants_boxes(list->job))
        add_print(list, tensor, &listing);
    (void)CKPT_PUSH(list->arena, &list->artifact->listings, listing);
}

/* An archive's member, which may have one extent for its CRC and another for a record's hash. */
static void list_member(lister *list, ckpt_arena *scratch, ckpt_map *listed, const ckpt_slot *slot)
{
    const ckpt_extent *extent = &slot->extent;
    bool is_new = false;
    if (extent->item)
        ckpt_map_put(scratch, listed, ckpt_bytes_of(extent->item), &is_new);
    if (!is_new)
        return;
    bool damaged = slot->state == CKPT_SLOT_DAMAGED ||
                   ckpt_map_get(&list->blamed, ckpt_bytes_of(extent->item));
    bool is_packed = extent->codec != CKPT_CODEC_NONE && extent->decoded_size != CKPT_UNKNOWN;
    ckpt_listing listing = {
        .name = ckpt_arena_string(list->arena, extent->item),
        .size = is_packed ? extent->decoded_size : extent->size,
        .status = status_of(list, damaged, slot->state == CKPT_SLOT_UNREAD, slot->is_covered)};
    (void)CKPT_PUSH(list->arena, &list->artifact->listings, listing);
}

static const char *name_below(ckpt_arena *arena, const ckpt_entry *folder, const ckpt_entry *entry)
{
    if (entry->parent == folder)
        return ckpt_arena_string(arena, entry->name);
    const char *above = entry->parent ? name_below(arena, folder, entry->parent) : NULL;
    return above ? ckpt_path_join(arena, above, entry->name) : NULL;
}

static void list_file(lister *list, const ckpt_member *member)
{
    const ckpt_subject *subject = &list->job->subject;
    const ckpt_entry *home = ckpt_is_folder(subject->entry) ? subject->entry : subject->folder;
    const char *name = name_below(list->arena, home, member->entry);
    const char *path = ckpt_entry_path(list->arena, member->entry);
    if (list->has_items || ckpt_is_pipe(member->entry))
        return;
    bool damaged = ckpt_error_count(list->job, member->entry) > 0;
    bool unread = list->artifact->status == CKPT_UNCHECKED;
    ckpt_listing listing = {
        .name = name ? name : path,
        .size = member->entry->stat.size,
        .status = status_of(list, damaged, unread, member->is_covered && list->job->has_proof)};
    (void)CKPT_PUSH(list->arena, &list->artifact->listings, listing);
}

void ckpt_list_contents(ckpt_job *job, ckpt_arena *arena, ckpt_artifact *artifact)
{
    lister list = {job, arena, artifact};
    ckpt_arena scratch;
    ckpt_arena_init_child(&scratch, arena);
    CKPT_EACH (finding, &job->findings)
        if ((*finding)->severity == CKPT_ERROR && (*finding)->item)
            ckpt_map_put(&scratch, &list.blamed, ckpt_bytes_of((*finding)->item), NULL);
    CKPT_EACH (tensor_state, &job->tensors)
        list_tensor(&list, *tensor_state);
    ckpt_map listed = {0};
    for (size_t i = 0; !job->tensors.count && job->members.count == 1 && i < job->slots.count; i++)
        list_member(&list, &scratch, &listed, &job->slots.items[i]);
    list.has_items = artifact->listings.count > 0;
    CKPT_EACH (member, &job->members)
        if (ckpt_is_file(member->entry) && member->role != CKPT_ROLE_LITTER)
            list_file(&list, member);
    ckpt_arena_release(&scratch);
}
