#include "wire/zip.h"

#define ENTRY_MAGIC "PK\1\2"
#define END_MAGIC CKPT_ZIP_EMPTY_MAGIC
#define END64_MAGIC "PK\6\6"
#define LOCATOR_MAGIC "PK\6\7"
#define DESCRIPTOR_MAGIC "PK\7\10"

enum {
    MAGIC_SIZE = 4,
    HEADER_SIZE = 30,
    ENTRY_SIZE = 46,
    END_SIZE = 22,
    END64_SIZE = 56,
    LOCATOR_SIZE = 20,
    /* Loaders search whole blocks, and so reach a little beyond the longest comment. */
    END_SEARCH_SIZE = UINT16_MAX + END_SIZE + 4096,
    ZIP64_FIELD = 1,
    MADE_BY_UNIX = 3,
    NEWEST_VERSION = 63,
    /* Encrypted, patched, strongly encrypted, masked: loaders refuse a member with any of these. */
    REFUSED_FLAGS = CKPT_ZIP_ENCRYPTED | 1 << 5 | 1 << 6 | 1 << 13,
};

/* `size` bytes at `offset` if they begin with `magic`. Their absence is no fault. */
static const uint8_t *record_at(const ckpt_cursor *archive, uint64_t offset, const char *magic,
                                size_t size)
{
    if (!ckpt_fits(offset, size, archive->end))
        return NULL;
    ckpt_cursor cursor = *archive;
    cursor.offset = offset;
    const uint8_t *record = ckpt_cursor_peek(&cursor, size);
    return record && memcmp(record, magic, MAGIC_SIZE) == 0 ? record : NULL;
}

/* Reads the end record at `offset` with its zip64 records. False if no directory precedes them. */
static bool read_end(const ckpt_cursor *archive, uint64_t offset, ckpt_zip_directory *directory)
{
    const uint8_t *end = record_at(archive, offset, END_MAGIC, END_SIZE);
    if (!end)
        return false;
    *directory = (ckpt_zip_directory){.count = ckpt_load_u16le(end + 10),
                                      .size = ckpt_load_u32le(end + 12),
                                      .stated_offset = ckpt_load_u32le(end + 16),
                                      .end = offset + END_SIZE + ckpt_load_u16le(end + 20)};
    if (offset >= END64_SIZE + LOCATOR_SIZE &&
        record_at(archive, offset - LOCATOR_SIZE, LOCATOR_MAGIC, LOCATOR_SIZE)) {
        offset -= END64_SIZE + LOCATOR_SIZE;
        if (!(end = record_at(archive, offset, END64_MAGIC, END64_SIZE)))
            return false;
        directory->count = ckpt_load_u64le(end + 32);
        directory->size = ckpt_load_u64le(end + 40);
        directory->stated_offset = ckpt_load_u64le(end + 48);
    }
    directory->offset = offset - directory->size;
    return directory->size <= offset;
}

/* An archive written twice over ends with a record that describes the first copy. */
static bool read_first_copy(const ckpt_cursor *archive, ckpt_zip_directory *directory)
{
    if (directory->stated_offset >= directory->offset)
        return false;
    uint64_t offset = directory->stated_offset + directory->size;
    if (record_at(archive, offset, END64_MAGIC, END64_SIZE))
        offset += END64_SIZE + LOCATOR_SIZE;
    ckpt_zip_directory first;
    if (!read_end(archive, offset, &first) || first.offset != first.stated_offset)
        return false;
    *directory = first;
    return true;
}

/* The last end magic in [lowest, *offset), a block at a time from the back. */
static bool previous_end_magic(const ckpt_cursor *archive, uint64_t lowest, uint64_t *offset)
{
    enum { BLOCK_SIZE = 4096 - END_SIZE };
    while (*offset > lowest) {
        size_t size = ckpt_min(*offset - lowest, BLOCK_SIZE);
        ckpt_cursor cursor = *archive;
        cursor.offset = *offset -= size;
        const uint8_t *block = ckpt_cursor_peek(&cursor, size + END_SIZE - 1);
        if (!block)
            return false;
        while (size--)
            if (memcmp(block + size, END_MAGIC, MAGIC_SIZE) == 0) {
                *offset += size;
                return true;
            }
    }
    return false;
}

/* The fields that lead nowhere in an archive of one file, but that loaders test all the same. */
static bool check_zip64_records(const ckpt_cursor *archive, const ckpt_zip_directory *directory)
{
    uint64_t offset = directory->offset + directory->size;
    const uint8_t *end = record_at(archive, offset, END64_MAGIC, END64_SIZE + LOCATOR_SIZE);
    if (!end)
        return !ckpt_cursor_failed(archive);
    const uint8_t *locator = end + END64_SIZE;
    bool is_consistent =
        ckpt_load_u64le(end + 4) == END64_SIZE - 12 && ckpt_load_u64le(end + 16) == 0 &&
        ckpt_load_u64le(end + 24) == directory->count &&
        ckpt_load_u64le(locator + 8) == directory->stated_offset + directory->size &&
        ckpt_load_u32le(locator + 16) == 1;
    return is_consistent || ckpt_fault_set(archive->fault, CKPT_FAULT_MALFORMED, offset,
                                           "the zip64 end records contradict each other");
}

bool ckpt_zip_find_directory(const ckpt_cursor *archive, ckpt_zip_directory *directory)
{
    uint64_t lowest = archive->end - ckpt_min(archive->end, END_SEARCH_SIZE);
    uint64_t offset = archive->end - ckpt_min(archive->end, END_SIZE - 1);
    uint64_t last = CKPT_UNKNOWN; /* a record that ends the file but misses its directory */
    while (previous_end_magic(archive, lowest, &offset)) {
        bool fits = read_end(archive, offset, directory);
        if (ckpt_cursor_failed(archive))
            return false;
        if (directory->end > archive->end)
            continue;
        if (fits &&
            (directory->offset == directory->stated_offset || read_first_copy(archive, directory)))
            return check_zip64_records(archive, directory);
        /* Any other record belongs to an archive that is stored within this one. */
        if (directory->end == archive->end && last == CKPT_UNKNOWN)
            last = offset;
    }
    if (last == CKPT_UNKNOWN)
        return ckpt_fault_set(archive->fault, CKPT_FAULT_CUT, archive->end, NULL);
    if (!read_end(archive, last, directory))
        return ckpt_fault_set(archive->fault, CKPT_FAULT_MALFORMED, last,
                              "the zip's end record leads to no directory");
    return !ckpt_cursor_failed(archive);
}

ckpt_cursor ckpt_zip_entries(const ckpt_cursor *archive, const ckpt_zip_directory *directory)
{
    ckpt_cursor entries = *archive;
    entries.offset = directory->offset;
    entries.end = directory->offset + directory->size;
    entries.nested = true;
    return entries;
}

/* Replaces each saturated value by the next number in the zip64 extra field, if there is one. */
static void widen(ckpt_bytes extra, uint64_t *const *values, size_t count)
{
    while (extra.size >= 4 && ckpt_load_u16le(extra.data) != ZIP64_FIELD)
        extra = ckpt_bytes_after(extra, 4 + (size_t)ckpt_load_u16le(extra.data + 2));
    if (extra.size < 4)
        return;
    extra = ckpt_bytes_first(ckpt_bytes_after(extra, 4), ckpt_load_u16le(extra.data + 2));
    for (size_t i = 0; i < count && extra.size >= 8; i++)
        if (*values[i] == UINT32_MAX) {
            *values[i] = ckpt_load_u64le(extra.data);
            extra = ckpt_bytes_after(extra, 8);
        }
}

/* `fields` are the 26 bytes, from "version needed" on, that entries and local headers share. */
static ckpt_zip_member member_of(const uint8_t *fields, uint64_t header_offset)
{
    return (ckpt_zip_member){.flags = ckpt_load_u16le(fields + 2),
                             .method = ckpt_load_u16le(fields + 4),
                             .crc = ckpt_load_u32le(fields + 10),
                             .packed_size = ckpt_load_u32le(fields + 14),
                             .size = ckpt_load_u32le(fields + 18),
                             .header_offset = header_offset,
                             .data_offset = CKPT_UNKNOWN};
}

static bool take_name_and_extra(ckpt_cursor *cursor, ckpt_arena *arena, const uint8_t *fields,
                                ckpt_zip_member *member)
{
    size_t name_size = ckpt_load_u16le(fields + 22);
    ckpt_bytes bytes;
    if (!ckpt_cursor_take(cursor, name_size + ckpt_load_u16le(fields + 24), &bytes))
        return false;
    member->name = ckpt_arena_text(arena, ckpt_bytes_first(bytes, name_size));
    uint64_t *const values[] = {&member->size, &member->packed_size, &member->header_offset};
    widen(ckpt_bytes_after(bytes, name_size), values, CKPT_COUNT(values));
    return arena->state == CKPT_ARENA_OK || ckpt_cursor_fail(cursor, CKPT_FAULT_INTERRUPTED, NULL);
}

bool ckpt_zip_take_entry(ckpt_cursor *entries, ckpt_arena *arena, ckpt_zip_member *member)
{
    ckpt_bytes rest;
    if (!ckpt_cursor_expect(entries, CKPT_LITERAL(ENTRY_MAGIC),
                            "expected an entry of the zip directory") ||
        !ckpt_cursor_take(entries, ENTRY_SIZE - MAGIC_SIZE, &rest))
        return false;
    /* Some writers number the only disk 1, and some saturate the field for zip64. */
    uint16_t disk = ckpt_load_u16le(rest.data + 30);
    if (rest.data[2] > NEWEST_VERSION || (disk > 1 && disk != UINT16_MAX))
        return ckpt_fault_set(
            entries->fault, CKPT_FAULT_MALFORMED, entries->offset - ENTRY_SIZE,
            "an entry of the zip directory needs another disk or an unknown version");
    *member = member_of(rest.data + 2, ckpt_load_u32le(rest.data + 38));
    if (rest.data[1] == MADE_BY_UNIX)
        member->mode = ckpt_load_u16le(rest.data + 36);
    size_t comment_size = ckpt_load_u16le(rest.data + 28);
    return take_name_and_extra(entries, arena, rest.data + 2, member) &&
           ckpt_cursor_skip(entries, comment_size);
}

bool ckpt_zip_take_header(ckpt_cursor *cursor, ckpt_arena *arena, ckpt_zip_member *member)
{
    uint64_t offset = cursor->offset;
    ckpt_bytes rest;
    if (!ckpt_cursor_expect(cursor, CKPT_LITERAL(CKPT_ZIP_MAGIC),
                            "expected the local header of a zip member") ||
        !ckpt_cursor_take(cursor, HEADER_SIZE - MAGIC_SIZE, &rest))
        return false;
    *member = member_of(rest.data, 0);
    if (!take_name_and_extra(cursor, arena, rest.data, member))
        return false;
    member->header_offset = offset;
    member->data_offset = cursor->offset;
    return true;
}

/* The size of the descriptor that `bytes` begins with, if it has the member's sizes; or 0. */
static size_t match_descriptor(ckpt_bytes bytes, const ckpt_zip_member *member)
{
    /* Writers disagree on when sizes take eight bytes, so both widths are tried. */
    if (bytes.size >= 20 && ckpt_load_u64le(bytes.data + 4) == member->packed_size &&
        ckpt_load_u64le(bytes.data + 12) == member->size)
        return 20;
    if (bytes.size >= 12 && ckpt_load_u32le(bytes.data + 4) == (uint32_t)member->packed_size &&
        ckpt_load_u32le(bytes.data + 8) == (uint32_t)member->size)
        return 12;
    return 0;
}

bool ckpt_zip_take_descriptor(ckpt_cursor *cursor, ckpt_zip_member *member)
{
    enum { LONGEST = MAGIC_SIZE + 20 };
    ckpt_bytes bytes = {.size = ckpt_min(LONGEST, ckpt_cursor_left(cursor))};
    if (!(bytes.data = ckpt_cursor_peek(cursor, bytes.size)))
        return false;
    size_t start = ckpt_bytes_starts(bytes, CKPT_LITERAL(DESCRIPTOR_MAGIC)) ? MAGIC_SIZE : 0;
    size_t size = match_descriptor(ckpt_bytes_after(bytes, start), member);
    if (!size && bytes.size < LONGEST && !cursor->nested)
        return ckpt_cursor_overrun(cursor);
    if (!size)
        return ckpt_cursor_malformed(cursor, "expected a data descriptor with the member's sizes");
    member->crc = ckpt_load_u32le(bytes.data + start);
    return ckpt_cursor_skip(cursor, start + size);
}

static const char *disagreement(const ckpt_zip_member *local, const ckpt_zip_member *member)
{
    if (strcmp(local->name, member->name) != 0)
        return "the local header and the zip directory give different names";
    if (local->method != member->method || (local->flags ^ member->flags) & REFUSED_FLAGS)
        return "the local header and the zip directory give different methods";
    if (local->size != member->size || local->packed_size != member->packed_size)
        return "the local header and the zip directory give different sizes";
    if (local->crc != member->crc)
        return "the member and the zip directory record different CRCs";
    return NULL;
}

bool ckpt_zip_locate(const ckpt_cursor *archive, ckpt_arena *arena, uint64_t limit,
                     ckpt_zip_member *member)
{
    static const char overlaps[] = "the member overlaps what follows it in the zip";
    uint64_t offset = member->header_offset;
    if (!ckpt_fits(offset, HEADER_SIZE, limit))
        return ckpt_fault_set(archive->fault, CKPT_FAULT_MALFORMED, ckpt_min(offset, limit),
                              overlaps);
    ckpt_cursor cursor =
        ckpt_zip_entries(archive, &(ckpt_zip_directory){.offset = offset, .size = limit - offset});
    /* A page at each header would add up, since every part of a split check reads them all. */
    if (cursor.window)
        cursor.window->reads_little = true;
    ckpt_zip_member local;
    if (!ckpt_zip_take_header(&cursor, arena, &local))
        return false;
    if (member->packed_size > ckpt_cursor_left(&cursor))
        return ckpt_fault_set(archive->fault, CKPT_FAULT_MALFORMED, offset, overlaps);
    if (member->method == CKPT_ZIP_STORED && !(member->flags & CKPT_ZIP_ENCRYPTED) &&
        member->packed_size != member->size)
        return ckpt_fault_set(archive->fault, CKPT_FAULT_MALFORMED, offset,
                              "the zip directory gives a stored member two different sizes");
    member->data_offset = local.data_offset;
    if (local.flags & CKPT_ZIP_HAS_DESCRIPTOR) {
        local.size = member->size;
        local.packed_size = member->packed_size;
        cursor.offset += member->packed_size;
        if (!ckpt_zip_take_descriptor(&cursor, &local))
            return false;
    }
    const char *reason = disagreement(&local, member);
    return !reason || ckpt_fault_set(archive->fault, CKPT_FAULT_MALFORMED, offset, reason);
}
