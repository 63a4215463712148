/*
 * One range of a .distcp file: a whole torch.save zip of one chunk or one value, whose offsets
 * count from the start of the range. A save may have a million, so each is read in memory that is
 * given back at once, and none becomes an entry.
 */
#include <errno.h>

#include "torch/contents.h"
#include "torch/torch.h"

typedef struct {
    ckpt_job *job;
    const ckpt_dcp_range *range;
    ckpt_arena arena;
    const ckpt_torch_view *chunk; /* only if boxes are wanted */
} reader;

static int read_within(const ckpt_source *source, uint64_t offset, void *buffer, size_t *size)
{
    const reader *r = source->context;
    const ckpt_extent *whole = &r->range->extent;
    return ckpt_read(r->job, whole->file, whole->offset + offset, buffer, *size) ? 0 : EIO;
}

/* A chunk keeps the strides that it had in memory, which only its own pickle tells. */
static void read_chunk(reader *r, ckpt_cursor archive, const ckpt_zip_member *member)
{
    ckpt_fault fault = {0};
    ckpt_cursor pickle;
    ckpt_torch_contents contents = {&r->arena};
    archive.fault = &fault;
    if (ckpt_cursor_seek(&archive, member->data_offset) &&
        ckpt_cursor_sub(&archive, member->size, &pickle) &&
        ckpt_torch_read_contents(r->job, &pickle, &contents) && contents.views.count == 1 &&
        contents.views.items->tensor.rank == r->range->extent.tensor->rank)
        r->chunk = contents.views.items;
}

static void add_member(const reader *r, const ckpt_zip_member *member)
{
    ckpt_extent extent = r->range->extent;
    extent.offset += member->data_offset;
    extent.size = member->packed_size;
    extent.crc = member->crc;
    extent.crc_kind = ckpt_torch_crc_kind(member);
    extent.is_opaque =
        member->size != r->range->chunk_size || !ckpt_text_ends(member->name, "/data/0");
    ckpt_add_extent(r->job, &extent);
    if (r->chunk && ckpt_text_ends(member->name, "/data/0"))
        ckpt_add_box(r->job, &extent,
                     &(ckpt_box){r->range->origin, r->chunk->tensor.shape, r->chunk->strides,
                                 r->chunk->offset});
}

/* The writer leaves its members stored and in order, so each must end before the next begins. */
static bool add_members(reader *r, const ckpt_cursor *archive)
{
    ckpt_zip_directory directory;
    if (!ckpt_zip_find_directory(archive, &directory))
        return false;
    if (directory.offset != directory.stated_offset)
        return ckpt_cursor_malformed(archive, "the zip in its range has shifted offsets");
    CKPT_LIST(ckpt_zip_member) members = {0};
    ckpt_cursor entries = ckpt_zip_entries(archive, &directory);
    for (ckpt_zip_member member; ckpt_cursor_left(&entries);)
        if (!ckpt_zip_take_entry(&entries, &r->arena, &member) ||
            !CKPT_PUSH(&r->arena, &members, member))
            return false;
    if (members.count == 0 || members.count != directory.count)
        return ckpt_cursor_malformed(&entries, "the zip's end record miscounts its directory");
    for (size_t i = 0; i < members.count; i++) {
        uint64_t next = i + 1 < members.count ? members.items[i + 1].header_offset : UINT64_MAX;
        if (!ckpt_zip_locate(archive, &r->arena, ckpt_min(next, directory.offset),
                             &members.items[i]))
            return false;
        if (ckpt_wants_boxes(r->job) && r->range->origin &&
            ckpt_text_ends(members.items[i].name, "/data.pkl"))
            read_chunk(r, *archive, &members.items[i]);
        add_member(r, &members.items[i]);
    }
    return true;
}

/* A transform's output, or a value that a planner serialised in a way of its own. */
static bool is_foreign(const ckpt_dcp_range *range, const ckpt_cursor *archive)
{
    enum { END_SIZE = 22 };
    ckpt_bytes head = ckpt_bytes_first(ckpt_cursor_available(archive), 2 * END_SIZE);
    if (ckpt_bytes_starts(head, CKPT_LITERAL(CKPT_ZIP_MAGIC)))
        return false;
    if (range->is_transformed || ckpt_torch_has_legacy_magic(head))
        return true;
    if (range->extent.tensor || archive->end < END_SIZE)
        return !range->extent.tensor;
    if (ckpt_bytes_all_zero(head))
        return false;
    ckpt_cursor end = *archive;
    end.offset = end.end - END_SIZE;
    ckpt_bytes record;
    return ckpt_cursor_take(&end, END_SIZE, &record) &&
           !ckpt_bytes_starts(record, CKPT_LITERAL(CKPT_ZIP_EMPTY_MAGIC));
}

static void flag_range(ckpt_job *job, const ckpt_extent *whole, const ckpt_fault *fault)
{
    const char *item = whole->tensor ? whole->tensor->name : whole->item;
    ckpt_flag(job, CKPT_MALFORMED,
              ckpt_item(ckpt_over(whole->file, whole->offset, whole->size), item), "%s",
              fault->reason ? fault->reason : "expected its range to end with a zip directory");
}

void ckpt_dcp_describe_range(ckpt_job *job, const ckpt_dcp_range *range)
{
    ckpt_extent whole = range->extent;
    whole.is_opaque = true;
    if (!ckpt_fits(whole.offset, whole.size, whole.file->stat.size)) {
        ckpt_add_extent(job, &whole);
        return;
    }
    reader r = {job, range};
    ckpt_arena_init_child(&r.arena, ckpt_scratch(job));
    ckpt_fault fault = {0};
    ckpt_window window = {{read_within, &r, whole.size}, &r.arena};
    ckpt_cursor archive = {.end = whole.size, .fault = &fault, .window = &window};
    if (is_foreign(range, &archive))
        ckpt_add_extent(job, &whole);
    else if (!add_members(&r, &archive))
        flag_range(job, &whole, &fault);
    ckpt_arena_release(&r.arena);
}
