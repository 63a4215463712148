/*
 * A torch zip without its directory. Local headers give no sizes, but data.pkl comes first and
 * gives those of the storages, so the members can be followed up to the break.
 */
#include "torch/torch.h"

typedef struct {
    ckpt_job *job;
    ckpt_entry *file;
    ckpt_cursor cursor;
    ckpt_torch_contents contents;
    const char *storage_prefix;
} follower;

/* Takes the member's data and descriptor if it has that size. Nothing else shows its end. */
static bool take_body(follower *f, ckpt_zip_member *member, uint64_t size)
{
    ckpt_fault fault = {0};
    ckpt_cursor cursor = f->cursor;
    cursor.fault = &fault;
    cursor.offset = member->data_offset;
    member->size = member->packed_size = size;
    if (!ckpt_cursor_skip(&cursor, size) ||
        (member->flags & CKPT_ZIP_HAS_DESCRIPTOR && !ckpt_zip_take_descriptor(&cursor, member)))
        return false;
    f->cursor.offset = cursor.offset;
    return true;
}

static ckpt_extent extent_of(const follower *f, const ckpt_zip_member *member)
{
    return (ckpt_extent){.file = f->file,
                         .offset = member->data_offset,
                         .size = member->size,
                         .item = member->name,
                         .crc = member->crc,
                         .crc_kind = ckpt_torch_crc_kind(member)};
}

static bool take_object(follower *f)
{
    ckpt_zip_member member;
    if (!ckpt_zip_take_header(&f->cursor, f->contents.arena, &member) ||
        !ckpt_text_ends(member.name, "/data.pkl") || member.method != CKPT_ZIP_STORED ||
        !ckpt_torch_read_contents(f->job, &f->cursor, &f->contents))
        return false;
    f->storage_prefix = ckpt_arena_printf(f->contents.arena, "%sdata/",
                                          ckpt_torch_root_of(f->contents.arena, member.name));
    if (take_body(f, &member, f->cursor.offset - member.data_offset)) {
        ckpt_extent extent = extent_of(f, &member);
        ckpt_add_extent(f->job, &extent);
    }
    return true;
}

static bool take_member(follower *f)
{
    enum { LONGEST_SETTING = 64 }; /* of "byteorder", "version" and the like */
    ckpt_zip_member member;
    if (!ckpt_zip_take_header(&f->cursor, f->contents.arena, &member) ||
        member.method != CKPT_ZIP_STORED)
        return false;
    ckpt_torch_storage *storage =
        ckpt_text_starts(member.name, f->storage_prefix)
            ? ckpt_torch_storage_of(&f->contents, member.name + strlen(f->storage_prefix))
            : NULL;
    if (storage) {
        if (!take_body(f, &member, storage->size))
            return false;
        storage->extent = extent_of(f, &member);
        return true;
    }
    if (!(member.flags & CKPT_ZIP_HAS_DESCRIPTOR))
        return take_body(f, &member, member.packed_size);
    for (uint64_t size = 0; size <= LONGEST_SETTING; size++)
        if (take_body(f, &member, size)) {
            f->contents.big_endian |= size == strlen("big") && strstr(member.name, "/byteorder");
            return true;
        }
    return false;
}

static void flag_break(const follower *f)
{
    const char *first = NULL;
    uint64_t lost = 0, least_size = f->cursor.offset;
    CKPT_EACH (view, &f->contents.views)
        if (!view->storage->extent.file && lost++ == 0)
            first = view->storage->name;
    CKPT_EACH (storage, &f->contents.storages)
        if (!(*storage)->extent.file && !ckpt_add(least_size, (*storage)->size, &least_size))
            least_size = UINT64_MAX;
    uint64_t size = f->file->stat.size;
    ckpt_place place = ckpt_over(f->file, f->cursor.offset, size - f->cursor.offset);
    if (!lost)
        ckpt_flag(f->job, CKPT_TRUNCATED, place,
                  "every tensor is there, but not the directory that closes a zip archive");
    else if (least_size > size)
        ckpt_flag(f->job, CKPT_TRUNCATED, ckpt_item(place, first),
                  "the file has %s of at least %s; %s lost, from this one on",
                  ckpt_size_text(size).text, ckpt_size_text(least_size).text,
                  ckpt_count_text(lost, "tensor").text);
    else
        ckpt_flag(f->job, CKPT_TRUNCATED, ckpt_item(place, first),
                  "the zip has no directory, and its members break off; %s lost, from this one on",
                  ckpt_count_text(lost, "tensor").text);
}

static void flag_foreign(ckpt_job *job, ckpt_entry *file)
{
    ckpt_bytes head = ckpt_head(job, file);
    if (ckpt_bytes_starts(CKPT_LITERAL("\x80\2"), head))
        ckpt_flag(job, CKPT_TRUNCATED, ckpt_at(file, head.size),
                  "has %s, too few for any PyTorch file", ckpt_size_text(head.size).text);
    else if (ckpt_bytes_starts(CKPT_LITERAL(CKPT_ZIP_MAGIC), ckpt_bytes_first(head, 4)))
        ckpt_zip_flag_cut(job, file);
    else
        ckpt_flag(job, CKPT_MALFORMED, ckpt_at(file, 0),
                  "expected a zip or a pickle as torch.save writes, found the bytes %s",
                  ckpt_hex_encode(ckpt_scratch(job), ckpt_bytes_first(head, 8)));
}

void ckpt_torch_describe_cut(ckpt_job *job, ckpt_entry *file)
{
    ckpt_fault fault = {0};
    follower f = {job, file, ckpt_open(job, file, &fault), {ckpt_scratch(job)}};
    if (take_object(&f)) {
        while (take_member(&f))
            ;
        flag_break(&f);
        ckpt_torch_declare_tensors(job, file, &f.contents);
    } else {
        flag_foreign(job, file);
    }
    ckpt_torch_declare_save(job, f.contents.root);
}
