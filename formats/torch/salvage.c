/*
 * A torch zip whose members are all there gets a new directory. The members stay where they are,
 * so their storages stay aligned for mmap.
 */
#include "hooks.h"
#include "torch/torch.h"

#define DESCRIPTOR_MAGIC CKPT_LITERAL("PK\7\10")

enum { ZIP64_VERSION = 45, ZIP64_FIELD = 1, ZIP64_END_SIZE = 44, LONGEST_DESCRIPTOR = 24 };

typedef struct {
    ckpt_salvager *salvager;
    ckpt_entry *file;
    ckpt_arena *arena;
    ckpt_cursor cursor;
    CKPT_LIST(ckpt_zip_member) members;
    uint64_t end; /* of the last whole member */
    ckpt_buffer directory;
} rebuilding;

/* Takes the descriptor at the cursor if it counts the bytes since the member's data began. */
static bool take_descriptor(ckpt_cursor *cursor, ckpt_zip_member *member)
{
    enum { NARROW_SIZE_AT = 12, WIDE_SIZE_AT = 16 };
    ckpt_fault fault = {0};
    ckpt_cursor trial = *cursor;
    trial.fault = &fault;
    member->size = member->packed_size = cursor->offset - member->data_offset;
    if (member->method != CKPT_ZIP_STORED) {
        const uint8_t *bytes = ckpt_cursor_peek(&trial, LONGEST_DESCRIPTOR);
        if (!bytes)
            return false;
        uint32_t narrow = ckpt_load_u32le(bytes + NARROW_SIZE_AT);
        bool is_wide = narrow == 0 && !ckpt_bytes_starts((ckpt_bytes){bytes + WIDE_SIZE_AT, 4},
                                                         CKPT_LITERAL(CKPT_ZIP_MAGIC));
        member->size = is_wide ? ckpt_load_u64le(bytes + WIDE_SIZE_AT) : narrow;
    }
    if (!ckpt_zip_take_descriptor(&trial, member))
        return false;
    cursor->offset = trial.offset;
    return true;
}

/* Nothing but its descriptor shows where a member ends. Gives the CRC of the bytes before it. */
static bool take_streamed(ckpt_cursor *cursor, ckpt_zip_member *member, uint32_t *crc)
{
    while (ckpt_cursor_peek(cursor, DESCRIPTOR_MAGIC.size)) {
        ckpt_bytes piece = ckpt_cursor_available(cursor);
        size_t size = ckpt_bytes_find(piece, DESCRIPTOR_MAGIC);
        if (size == 0 && take_descriptor(cursor, member))
            return true;
        if (size == piece.size)
            size -= DESCRIPTOR_MAGIC.size - 1;
        ckpt_bytes passed;
        if (!ckpt_cursor_take(cursor, ckpt_max(size, 1), &passed))
            return false;
        *crc = ckpt_crc_update(CKPT_CRC32, *crc, passed);
    }
    return false;
}

static void refuse(const rebuilding *work, const char *member, const char *flaw)
{
    ckpt_salvage_refuse(
        work->salvager,
        ckpt_arena_printf(work->arena, "more than its directory is gone: %s: %s", member, flaw));
}

/* The CRCs that this passes over are left to the check of the new file. */
static bool take_body(rebuilding *work, ckpt_zip_member *member)
{
    if (!(member->flags & CKPT_ZIP_HAS_DESCRIPTOR))
        return ckpt_cursor_skip(&work->cursor, member->packed_size);
    uint32_t crc = 0;
    if (!take_streamed(&work->cursor, member, &crc))
        return false;
    const char *flaw = NULL;
    if (ckpt_torch_crc_kind(member) == CKPT_CRC_NONE)
        flaw =
            ckpt_salvage_flaw(work->salvager, work->file, member->data_offset, member->packed_size);
    else if (member->method == CKPT_ZIP_STORED && crc != member->crc)
        flaw = "it does not match its checksum";
    if (flaw)
        refuse(work, member->name, flaw);
    return true;
}

/* The version is written when the zip is closed, and only a serial number may follow it. */
static bool take_members(rebuilding *work)
{
    bool is_closed = false;
    ckpt_zip_member member;
    while (ckpt_zip_take_header(&work->cursor, work->arena, &member)) {
        if (!take_body(work, &member)) {
            if (is_closed)
                ckpt_salvage_lose(work->salvager, member.name, "its end is missing");
            else
                refuse(work, member.name, "its end is missing");
            break;
        }
        if (!CKPT_PUSH(work->arena, &work->members, member))
            return false;
        is_closed |= ckpt_text_ends(member.name, "/version");
        work->end = work->cursor.offset;
    }
    if (!is_closed)
        ckpt_salvage_refuse(work->salvager,
                            "it is not a zip whose members all come before the damage");
    return is_closed;
}

static void add_text(rebuilding *work, const char *text)
{
    ckpt_buffer_append(work->arena, &work->directory, ckpt_bytes_of(text));
}

static void add_number(rebuilding *work, uint64_t value, size_t width)
{
    uint8_t bytes[sizeof value];
    ckpt_store_le(bytes, value, width);
    ckpt_buffer_append(work->arena, &work->directory, (ckpt_bytes){bytes, width});
}

static void add_entry(rebuilding *work, const ckpt_zip_member *member)
{
    const uint64_t values[] = {member->size, member->packed_size, member->header_offset};
    size_t wide_size = 0;
    for (size_t i = 0; i < CKPT_COUNT(values); i++)
        wide_size += values[i] >= UINT32_MAX ? sizeof *values : 0;
    add_text(work, "PK\1\2");
    add_number(work, 0, 2); /* made by */
    add_number(work, wide_size ? ZIP64_VERSION : 0, 2);
    add_number(work, member->flags, 2);
    add_number(work, member->method, 2);
    add_number(work, 0, 4); /* time and date, which torch leaves out */
    add_number(work, member->crc, 4);
    add_number(work, ckpt_min(member->packed_size, UINT32_MAX), 4);
    add_number(work, ckpt_min(member->size, UINT32_MAX), 4);
    add_number(work, strlen(member->name), 2);
    add_number(work, wide_size ? wide_size + 4 : 0, 2);
    add_number(work, 0, 4); /* the comment's size, and the disk */
    add_number(work, 0, 6); /* attributes */
    add_number(work, ckpt_min(member->header_offset, UINT32_MAX), 4);
    add_text(work, member->name);
    if (wide_size == 0)
        return;
    add_number(work, ZIP64_FIELD, 2);
    add_number(work, wide_size, 2);
    for (size_t i = 0; i < CKPT_COUNT(values); i++)
        if (values[i] >= UINT32_MAX)
            add_number(work, values[i], 8);
}

/* With the zip64 records whatever the size, as torch writes it. */
static void add_end(rebuilding *work)
{
    enum { MADE_BY = 0x031e };
    uint64_t count = work->members.count, size = work->directory.count;
    add_text(work, "PK\6\6");
    add_number(work, ZIP64_END_SIZE, 8);
    add_number(work, MADE_BY, 2);
    add_number(work, ZIP64_VERSION, 2);
    add_number(work, 0, 8); /* disks */
    add_number(work, count, 8);
    add_number(work, count, 8);
    add_number(work, size, 8);
    add_number(work, work->end, 8);

    add_text(work, "PK\6\7");
    add_number(work, 0, 4);
    add_number(work, work->end + size, 8);
    add_number(work, 1, 4); /* the number of disks */

    add_text(work, CKPT_ZIP_EMPTY_MAGIC);
    add_number(work, 0, 4);
    add_number(work, ckpt_min(count, UINT16_MAX), 2);
    add_number(work, ckpt_min(count, UINT16_MAX), 2);
    add_number(work, ckpt_min(size, UINT32_MAX), 4);
    add_number(work, ckpt_min(work->end, UINT32_MAX), 4);
    add_number(work, 0, 2); /* the comment's size */
}

void ckpt_salvage_torch(ckpt_job *job, const ckpt_subject *subject, ckpt_salvager *salvager)
{
    ckpt_fault fault = {0};
    rebuilding work = {salvager, subject->entry, ckpt_scratch(job),
                       ckpt_open(job, subject->entry, &fault)};
    if (!take_members(&work))
        return;
    CKPT_EACH (member, &work.members)
        add_entry(&work, member);
    add_end(&work);
    ckpt_salvage_keep(salvager, CKPT_UNKNOWN);
    ckpt_salvage_begin(salvager, "", CKPT_CODEC_NONE);
    ckpt_salvage_copy(salvager, work.file, 0, work.end);
    ckpt_salvage_put(salvager, ckpt_buffer_bytes(&work.directory));
}
