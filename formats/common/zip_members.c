#include "common/zip_members.h"

bool ckpt_zip_has_magic(ckpt_job *job, ckpt_entry *file)
{
    ckpt_bytes head = ckpt_head(job, file);
    return ckpt_bytes_starts(head, CKPT_LITERAL(CKPT_ZIP_MAGIC)) ||
           ckpt_bytes_starts(head, CKPT_LITERAL(CKPT_ZIP_EMPTY_MAGIC));
}

const char *ckpt_zip_first_name(ckpt_job *job, ckpt_entry *file)
{
    enum { NAME_SIZE_OFFSET = 26, NAME_OFFSET = 30 };
    ckpt_bytes head = ckpt_head(job, file);
    if (head.size < NAME_OFFSET || !ckpt_bytes_starts(head, CKPT_LITERAL(CKPT_ZIP_MAGIC)))
        return NULL;
    size_t size = ckpt_load_u16le(head.data + NAME_SIZE_OFFSET);
    ckpt_bytes name = ckpt_bytes_first(ckpt_bytes_after(head, NAME_OFFSET), size);
    return name.size == size ? ckpt_arena_text(ckpt_scratch(job), name) : NULL;
}

/* Follows local headers while they give sizes. Returns the member that is cut, if it gets there. */
static const char *follow_headers(ckpt_job *job, ckpt_entry *file, ckpt_strings *names)
{
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_open(job, file, &fault);
    ckpt_zip_member member;
    while (ckpt_zip_take_header(&cursor, ckpt_scratch(job), &member) &&
           CKPT_PUSH(ckpt_scratch(job), names, member.name) &&
           !(member.flags & CKPT_ZIP_HAS_DESCRIPTOR))
        if (!ckpt_cursor_skip(&cursor, member.packed_size))
            return member.name;
    return NULL;
}

ckpt_strings ckpt_zip_names(ckpt_job *job, ckpt_entry *file)
{
    ckpt_strings names = {0};
    if (!ckpt_zip_has_magic(job, file))
        return names;
    ckpt_fault fault = {0};
    ckpt_cursor archive = ckpt_open(job, file, &fault);
    ckpt_zip_directory directory;
    if (ckpt_zip_find_directory(&archive, &directory)) {
        ckpt_announce(job, file, directory.offset, directory.size);
        ckpt_cursor entries = ckpt_zip_entries(&archive, &directory);
        ckpt_zip_member member;
        while (ckpt_cursor_left(&entries) &&
               ckpt_zip_take_entry(&entries, ckpt_scratch(job), &member))
            if (!CKPT_PUSH(ckpt_scratch(job), &names, member.name))
                break;
    }
    if (fault.kind != CKPT_FAULT_NONE && fault.kind != CKPT_FAULT_INTERRUPTED)
        follow_headers(job, file, &names);
    return names;
}

ckpt_finding *ckpt_zip_flag_cut(ckpt_job *job, ckpt_entry *file)
{
    ckpt_bytes magic = CKPT_LITERAL(CKPT_ZIP_MAGIC);
    ckpt_bytes start = ckpt_bytes_first(ckpt_head(job, file), magic.size);
    if (!ckpt_bytes_starts(magic, start) && !ckpt_zip_has_magic(job, file))
        return ckpt_flag(job, CKPT_MALFORMED, ckpt_at(file, 0),
                         "expected a zip archive, but it neither starts nor ends as one");
    ckpt_strings names = {0};
    const char *cut = follow_headers(job, file, &names);
    return ckpt_flag(job, CKPT_TRUNCATED, ckpt_item(ckpt_at(file, file->stat.size), cut),
                     "ends after %s without the directory that closes a zip archive",
                     ckpt_size_text(file->stat.size).text);
}

static bool read_entries(ckpt_job *job, const ckpt_cursor *archive,
                         const ckpt_zip_directory *directory, ckpt_zip *zip)
{
    ckpt_arena *arena = ckpt_scratch(job);
    ckpt_announce(job, zip->file, directory->offset, directory->size);
    ckpt_cursor entries = ckpt_zip_entries(archive, directory);
    while (ckpt_cursor_left(&entries)) {
        ckpt_zip_member member;
        if (!ckpt_zip_take_entry(&entries, arena, &member) ||
            !CKPT_PUSH(arena, &zip->members, member))
            return false;
    }
    /* Writers without zip64 let the count wrap around, or stop it at the largest. */
    uint64_t count = zip->members.count;
    if (count != directory->count && (uint16_t)count != directory->count &&
        ckpt_min(count, UINT16_MAX) != directory->count)
        return ckpt_cursor_malformed(&entries, "the zip's end record miscounts its directory");
    CKPT_EACH (member, &zip->members) {
        ckpt_map_value *slot =
            ckpt_map_put(arena, &zip->by_name, ckpt_bytes_of(member->name), NULL);
        if (!slot)
            return false;
        slot->pointer = member;
    }
    zip->has_extent = ckpt_arena_array(arena, count + 1, sizeof(bool));
    return zip->has_extent != NULL;
}

static bool starts_archive(ckpt_job *job, ckpt_entry *file, uint64_t offset)
{
    char magic[sizeof CKPT_ZIP_MAGIC - 1];
    return ckpt_fits(offset, sizeof magic, file->stat.size) &&
           ckpt_read(job, file, offset, magic, sizeof magic) &&
           memcmp(magic, CKPT_ZIP_MAGIC, sizeof magic) == 0;
}

/* Flags a directory that is not where the end record says. True if the loader copes. */
static bool accept_shift(ckpt_job *job, ckpt_entry *file, const ckpt_zip_directory *directory,
                         unsigned options)
{
    uint64_t shift = directory->offset - directory->stated_offset;
    if (directory->offset < directory->stated_offset || !starts_archive(job, file, shift)) {
        ckpt_flag(job, CKPT_MALFORMED, ckpt_at(file, directory->offset),
                  "the end record expects the zip directory at offset %" PRIu64
                  ", but it would start at %" PRIu64 ": bytes were %s",
                  directory->stated_offset, directory->offset,
                  directory->offset < directory->stated_offset ? "lost" : "inserted");
        return false;
    }
    bool copes = options & CKPT_ZIP_MAY_SHIFT;
    ckpt_flag(job, copes ? CKPT_TRAILING : CKPT_MALFORMED, ckpt_over(file, 0, shift),
              "the zip archive starts after a surplus of %s, as when a download restarts in "
              "append mode",
              ckpt_size_text(shift).text);
    return copes;
}

static int by_position(const void *left, const void *right)
{
    const ckpt_zip_member *a = *(ckpt_zip_member *const *)left;
    const ckpt_zip_member *b = *(ckpt_zip_member *const *)right;
    int order = ckpt_order(a->header_offset, b->header_offset);
    return order ? order : (a > b) - (a < b);
}

static void flag_unsupported(ckpt_job *job, ckpt_entry *file, const ckpt_zip_member *member)
{
    ckpt_place place =
        ckpt_item(ckpt_over(file, member->data_offset, member->packed_size), member->name);
    if (member->flags & CKPT_ZIP_ENCRYPTED)
        ckpt_flag(job, CKPT_UNSUPPORTED, place, "is encrypted, and was not checked");
    else
        ckpt_flag(job, CKPT_UNSUPPORTED, place,
                  "is compressed with zip method %u, and was not checked", member->method);
    ckpt_declare_unproven(job, file);
}

/* Each member must end before the next begins, so no byte is unpacked twice. */
static void locate_members(ckpt_job *job, const ckpt_cursor *archive, uint64_t limit, ckpt_zip *zip)
{
    CKPT_LIST(ckpt_zip_member *) order = {0};
    CKPT_EACH (member, &zip->members)
        if (!CKPT_PUSH(ckpt_scratch(job), &order, member))
            return;
    CKPT_SORT(&order, by_position);
    for (size_t i = 0; i < order.count && !ckpt_interrupted(job); i++) {
        ckpt_zip_member *member = order.items[i];
        uint64_t next = i + 1 < order.count ? order.items[i + 1]->header_offset : limit;
        *archive->fault = (ckpt_fault){0};
        if (!ckpt_zip_locate(archive, ckpt_scratch(job), ckpt_min(next, limit), member))
            ckpt_flag_fault(job, zip->file, archive->fault, member->name);
        else if (!ckpt_zip_is_readable(member))
            flag_unsupported(job, zip->file, member);
    }
}

bool ckpt_zip_open(ckpt_job *job, ckpt_entry *file, unsigned options, ckpt_zip *zip)
{
    *zip = (ckpt_zip){.file = file};
    ckpt_fault fault = {0};
    ckpt_cursor archive = ckpt_open(job, file, &fault);
    ckpt_zip_directory directory;
    if (!ckpt_zip_find_directory(&archive, &directory)) {
        zip->is_cut = fault.kind == CKPT_FAULT_CUT;
        if (!zip->is_cut)
            ckpt_flag_fault(job, file, &fault, NULL);
        else if (!(options & CKPT_ZIP_OWN_CUT))
            ckpt_zip_flag_cut(job, file);
        return false;
    }
    uint64_t shift = directory.offset - directory.stated_offset;
    if (shift && !accept_shift(job, file, &directory, options))
        return false;
    if (!read_entries(job, &archive, &directory, zip)) {
        ckpt_flag_fault(job, file, &fault, NULL);
        *zip = (ckpt_zip){.file = file};
        return false;
    }
    CKPT_EACH (member, &zip->members)
        member->header_offset += shift;
    locate_members(job, &archive, directory.offset, zip);
    uint64_t surplus = file->stat.size - ckpt_min(directory.end, file->stat.size);
    if (surplus)
        ckpt_flag(job, CKPT_TRAILING, ckpt_over(file, directory.end, surplus),
                  "has a surplus of %s after the end of the zip archive",
                  ckpt_size_text(surplus).text);
    return !ckpt_interrupted(job);
}

const ckpt_zip_member *ckpt_zip_find(const ckpt_zip *zip, const char *name)
{
    return ckpt_map_find(&zip->by_name, ckpt_bytes_of(name));
}

/* Some writers call an empty member deflated, and store no stream for it. */
static bool is_deflated(const ckpt_zip_member *member)
{
    return member->method == CKPT_ZIP_DEFLATED && (member->packed_size || member->size);
}

ckpt_extent ckpt_zip_extent(ckpt_zip *zip, const ckpt_zip_member *member)
{
    if (!ckpt_zip_is_readable(member))
        return (ckpt_extent){0};
    zip->has_extent[member - zip->members.items] = true;
    return (ckpt_extent){.file = zip->file,
                         .offset = member->data_offset,
                         .size = member->packed_size,
                         .item = member->name,
                         .crc = member->crc,
                         .crc_kind = CKPT_CRC32,
                         .codec = is_deflated(member) ? CKPT_CODEC_DEFLATE : CKPT_CODEC_NONE,
                         .decoded_size = member->size};
}

void ckpt_zip_add_rest(ckpt_job *job, ckpt_zip *zip)
{
    for (size_t i = 0; i < zip->members.count; i++)
        if (!zip->has_extent[i]) {
            ckpt_extent extent = ckpt_zip_extent(zip, &zip->members.items[i]);
            ckpt_add_extent(job, &extent);
        }
}

ckpt_entry *ckpt_zip_entry(ckpt_job *job, const ckpt_zip *zip, const ckpt_zip_member *member)
{
    if (!ckpt_zip_is_readable(member))
        return NULL;
    if (is_deflated(member))
        return ckpt_unpack(job, zip->file, member->data_offset, member->packed_size,
                           CKPT_CODEC_DEFLATE, member->size, member->name);
    return ckpt_embed(job, zip->file, member->data_offset, member->size, member->name);
}

ckpt_bytes ckpt_zip_head(ckpt_job *job, const ckpt_zip *zip, const ckpt_zip_member *member,
                         size_t size)
{
    ckpt_bytes head = {0};
    if (!ckpt_zip_is_readable(member))
        return head;
    size = ckpt_min(size, member->size);
    if (is_deflated(member))
        return ckpt_unpack_head(job, zip->file, member->data_offset, CKPT_CODEC_DEFLATE, size);
    return ckpt_load(job, zip->file, member->data_offset, size, &head) ? head : (ckpt_bytes){0};
}
