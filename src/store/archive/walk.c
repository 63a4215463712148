#include "store/archive/walk.h"

#include <locale.h>

#include "base/list.h"
#include "store/archive/library.h"

enum {
    BLOCK_SIZE = 512,
    MARKER_SIZE = 2 * BLOCK_SIZE,
    USUAL_RECORD_SIZE = 20 * BLOCK_SIZE,
    LARGEST_RECORD_SIZE = 8192 * BLOCK_SIZE,
    CHECKSUM_OFFSET = 148,
    CHECKSUM_SIZE = 8,
    MAGIC_OFFSET = 257,
};

#define MAGIC(text)                                                                                \
    {                                                                                              \
        (const uint8_t *)(text), sizeof(text) - 1                                                  \
    }

static const ckpt_compression compressions[] = {
    {"gzip", MAGIC("\x1f\x8b"), CKPT_CODEC_GZIP},
    {"zstd", MAGIC("\x28\xb5\x2f\xfd"), CKPT_CODEC_ZSTD},
    {"zstd", MAGIC("\x50\x2a\x4d\x18"), CKPT_CODEC_ZSTD},
    {"xz", MAGIC("\xfd\x37zXZ\0"), .filter = ARCHIVE_FILTER_XZ},
    {"bzip2", MAGIC("BZh"), .filter = ARCHIVE_FILTER_BZIP2},
    {"lz4", MAGIC("\x04\x22\x4d\x18"), .filter = ARCHIVE_FILTER_LZ4},
};

/* The magic is not enough, since a member's name could begin with it. */
static bool is_tar_header(ckpt_bytes head)
{
    if (head.size < BLOCK_SIZE)
        return false;
    char field[CHECKSUM_SIZE + 1] = "";
    memcpy(field, head.data + CHECKSUM_OFFSET, CHECKSUM_SIZE);
    unsigned long sum = CHECKSUM_SIZE * ' ';
    for (size_t i = 0; i < BLOCK_SIZE; i++)
        sum += i - CHECKSUM_OFFSET < CHECKSUM_SIZE ? 0 : head.data[i];
    return strtoul(field, NULL, 8) == sum;
}

const ckpt_compression *ckpt_compression_of(ckpt_bytes head)
{
    for (size_t i = 0; i < CKPT_COUNT(compressions); i++)
        if (ckpt_bytes_starts(head, compressions[i].magic))
            return is_tar_header(head) ? NULL : &compressions[i];
    return NULL;
}

ckpt_layout ckpt_layout_of(ckpt_bytes head)
{
    ckpt_bytes magic = ckpt_bytes_after(head, MAGIC_OFFSET);
    if (ckpt_bytes_starts(head, CKPT_LITERAL("7z\xbc\xaf\x27\x1c")))
        return CKPT_LAYOUT_7Z;
    if (ckpt_bytes_starts(head, CKPT_LITERAL("PK\3\4")))
        return CKPT_LAYOUT_ZIP;
    if (ckpt_bytes_starts(magic, CKPT_LITERAL("ustar\0"
                                              "00")) ||
        ckpt_bytes_starts(magic, CKPT_LITERAL("ustar  \0")))
        return CKPT_LAYOUT_TAR;
    bool is_cpio = ckpt_bytes_starts(head, CKPT_LITERAL("070701")) ||
                   ckpt_bytes_starts(head, CKPT_LITERAL("070702")) ||
                   ckpt_bytes_starts(head, CKPT_LITERAL("070707"));
    return is_cpio ? CKPT_LAYOUT_CPIO : CKPT_LAYOUT_SINGLE;
}

/* Whether some size of record, the usual one or a power of two, would leave this much padding. */
static bool is_padded_plausibly(const ckpt_walk *walk)
{
    uint64_t padding = walk->size - walk->members_end - MARKER_SIZE;
    uint64_t record_size = ckpt_min(walk->size & -walk->size, LARGEST_RECORD_SIZE);
    return padding <= USUAL_RECORD_SIZE || (walk->members_end && padding < record_size);
}

/* The library takes the end of the input for the end of a tar, and so it does any zero block. */
static void check_tar_end(ckpt_walk *walk, ckpt_library *library, uint64_t data_end)
{
    walk->members_end = (uint64_t)archive_read_header_position(library->handle);
    while (library->nonzero_end <= walk->members_end && ckpt_library_take_input(library).size)
        continue;
    walk->size = library->input->position;
    uint64_t zeros = walk->size - walk->members_end;
    if (library->nonzero_end > walk->members_end)
        ckpt_fault_set(&walk->fault, CKPT_FAULT_MALFORMED, walk->members_end,
                       "zeros stand where a header belongs, and readers stop there silently "
                       "although more data follows");
    else if (zeros == BLOCK_SIZE && walk->members_end)
        walk->has_short_marker = true;
    else if (zeros < MARKER_SIZE)
        ckpt_fault_set(&walk->fault, CKPT_FAULT_CUT, walk->size,
                       "the two zero blocks that end a tar are absent, so members may be lost");
    else if (!is_padded_plausibly(walk) && library->nonzero_end < ckpt_max(data_end, 1))
        ckpt_fault_set(&walk->fault, CKPT_FAULT_MALFORMED, library->nonzero_end,
                       "from here on it holds only zeros, far more than any padding");
    else
        walk->has_odd_padding = !is_padded_plausibly(walk);
}

static ckpt_packed member_of(struct archive_entry *entry)
{
    static const int64_t latest = INT64_MAX / CKPT_SECOND - 1;
    int64_t seconds = archive_entry_mtime(entry);
    const char *path = archive_entry_pathname(entry);
    ckpt_packed member = {
        .path = path ? path : "?",
        .link = archive_entry_symlink(entry),
        .kind = CKPT_PACKED_SPECIAL,
        .size =
            archive_entry_size_is_set(entry) ? (uint64_t)archive_entry_size(entry) : CKPT_UNKNOWN,
        .mtime = seconds > 0 && seconds < latest ? seconds * CKPT_SECOND : 0,
        .offset = CKPT_UNKNOWN,
        .is_sparse = archive_entry_sparse_count(entry) > 0,
    };
    if (archive_entry_hardlink(entry)) {
        member.kind = CKPT_PACKED_HARD_LINK;
        member.link = archive_entry_hardlink(entry);
    } else if (archive_entry_filetype(entry) == AE_IFREG) {
        member.kind = CKPT_PACKED_FILE;
    } else if (archive_entry_filetype(entry) == AE_IFDIR) {
        member.kind = CKPT_PACKED_FOLDER;
    } else if (archive_entry_filetype(entry) == AE_IFLNK) {
        member.kind = CKPT_PACKED_SYMLINK;
    }
    return member;
}

/* Returns whether to go on. */
static bool visit_entry(ckpt_walk *walk, ckpt_library *library, const ckpt_packed *member)
{
    bool had_fault = walk->fault.kind != CKPT_FAULT_NONE;
    ckpt_library_begin_entry(library, member->size);
    walk->was_stopped = !walk->visit(walk->context, member);
    if (walk->was_stopped)
        return false;
    /* Where members have checksums, these are compared only as the bytes are read. */
    bool has_checksum = walk->layout == CKPT_LAYOUT_7Z || walk->layout == CKPT_LAYOUT_ZIP;
    if (has_checksum)
        ckpt_flow_drain(&library->data);
    else if (archive_read_data_skip(library->handle) != ARCHIVE_OK)
        ckpt_library_fail(library);
    if (had_fault || walk->fault.kind == CKPT_FAULT_NONE)
        return true;
    walk->faulty_member = walk->last_member;
    return false;
}

static void fail_header(ckpt_walk *walk, ckpt_library *library, ckpt_fault_kind kind,
                        const char *reason)
{
    ckpt_fault_set(&walk->fault, kind, (uint64_t)archive_read_header_position(library->handle),
                   reason);
}

/* The library only warns of this, as it does of a name that it cannot convert. */
static bool has_lost_attributes(struct archive *handle)
{
    const char *message = archive_error_string(handle);
    return message && (strstr(message, "malformed pax") || strstr(message, "Invalid pax"));
}

/* Names go by in their millions, so one buffer holds each in turn. NULL on failure. */
static const char *remember(ckpt_arena *arena, ckpt_buffer *buffer, const char *text)
{
    buffer->count = 0;
    ckpt_bytes terminated = {(const uint8_t *)text, strlen(text) + 1};
    return ckpt_buffer_append(arena, buffer, terminated) ? (const char *)buffer->items : NULL;
}

static void walk_entries(ckpt_walk *walk, ckpt_library *library)
{
    bool is_tar = walk->layout == CKPT_LAYOUT_TAR;
    ckpt_buffer name = {0};
    uint64_t data_end = 0;
    struct archive_entry *entry;
    for (int result; (result = archive_read_next_header(library->handle, &entry)) != ARCHIVE_EOF;) {
        if (result == ARCHIVE_RETRY && is_tar) {
            fail_header(walk, library, CKPT_FAULT_CHECKSUM,
                        "a member's header does not match its checksum");
            continue;
        }
        if (result < ARCHIVE_WARN || result == ARCHIVE_RETRY) {
            ckpt_library_fail(library);
            return;
        }
        if (result == ARCHIVE_WARN && is_tar && has_lost_attributes(library->handle))
            fail_header(walk, library, CKPT_FAULT_MALFORMED, "a member's pax header is garbled");
        ckpt_packed member = member_of(entry);
        uint64_t offset = (uint64_t)archive_filter_bytes(library->handle, 0);
        if (is_tar && library->range && !member.is_sparse)
            member.offset = offset;
        data_end = member.size && !member.is_sparse ? offset + member.size : 0;
        member.data = &library->data;
        if (walk->fault.kind == CKPT_FAULT_NONE)
            walk->last_member = remember(walk->arena, &name, member.path);
        if (!visit_entry(walk, library, &member))
            return;
    }
    if (is_tar)
        check_tar_end(walk, library, data_end);
}

/* Its directory comes last, and the library takes its absence for another kind of damage. */
static bool is_cut_7z(ckpt_bytes head, uint64_t size)
{
    enum { START_HEADER_SIZE = 32, DIRECTORY_OFFSET = 12, DIRECTORY_SIZE = 20 };
    return head.size < START_HEADER_SIZE ||
           !ckpt_fits(ckpt_load_u64le(head.data + DIRECTORY_OFFSET),
                      ckpt_load_u64le(head.data + DIRECTORY_SIZE), size - START_HEADER_SIZE);
}

/* A tar is forced, since the library would not know one whose first header is damaged. */
static void choose_format(struct archive *handle, ckpt_layout layout)
{
    if (layout == CKPT_LAYOUT_TAR)
        archive_read_set_format(handle, ARCHIVE_FORMAT_TAR);
    else if (layout == CKPT_LAYOUT_CPIO)
        archive_read_support_format_cpio(handle);
    else if (layout == CKPT_LAYOUT_7Z)
        archive_read_support_format_7zip(handle);
    else
        archive_read_support_format_zip_seekable(handle);
}

static void walk_container(ckpt_walk *walk, ckpt_flow *flow, ckpt_range_flow *range)
{
    if (walk->layout == CKPT_LAYOUT_7Z && is_cut_7z(ckpt_flow_head(flow), walk->source->size)) {
        ckpt_fault_set(&walk->fault, CKPT_FAULT_CUT, walk->source->size,
                       "the directory that ends a 7z archive is absent");
        return;
    }
    ckpt_library library;
    if (ckpt_library_init(&library, walk->arena, flow, &walk->fault, walk->limits.output)) {
        library.range = range;
        choose_format(library.handle, walk->layout);
        if (ckpt_library_open(&library))
            walk_entries(walk, &library);
    }
    ckpt_library_release(&library);
    walk->is_checksummed = walk->layout == CKPT_LAYOUT_7Z || walk->layout == CKPT_LAYOUT_ZIP;
}

/* `range` is the flow again if it allows jumps. Without them, 7z and zip count as one member. */
static void walk_unpacked(ckpt_walk *walk, ckpt_flow *flow, ckpt_range_flow *range)
{
    ckpt_bytes head = ckpt_flow_head(flow);
    walk->layout = ckpt_layout_of(head);
    if (walk->layout == CKPT_LAYOUT_SINGLE && walk->expects_tar && !ckpt_compression_of(head))
        walk->layout = CKPT_LAYOUT_TAR;
    if (!range && (walk->layout == CKPT_LAYOUT_7Z || walk->layout == CKPT_LAYOUT_ZIP))
        walk->layout = CKPT_LAYOUT_SINGLE;
    if (walk->layout == CKPT_LAYOUT_SINGLE)
        walk->was_stopped = !walk->visit(walk->context, &(ckpt_packed){.path = walk->single_name,
                                                                       .size = CKPT_UNKNOWN,
                                                                       .offset = CKPT_UNKNOWN,
                                                                       .data = flow});
    else
        walk_container(walk, flow, range);
    if (!range && !walk->was_stopped && walk->fault.kind != CKPT_FAULT_LIMIT)
        ckpt_flow_drain(flow);
}

static void walk_decoded(ckpt_walk *walk, ckpt_flow *packed)
{
    ckpt_decoder *decoder = ckpt_decoder_new(walk->arena, walk->compression->codec, walk->limits);
    if (!decoder)
        return;
    ckpt_decoded_flow decoded;
    ckpt_decoded_flow_init(&decoded, packed, decoder);
    walk_unpacked(walk, &decoded.flow, NULL);
    const ckpt_decoding *decoding = ckpt_decoder_state(decoder);
    walk->is_checksummed = decoding->checksummed;
    walk->surplus_size = decoding->surplus_size;
    walk->surplus_is_padding = decoding->surplus_is_padding;
    ckpt_decoder_free(decoder);
}

/* Where the library lacks a decompressor it would start a program, and it warns of that here. */
static bool choose_filter(struct archive *handle, int filter)
{
    int result = filter == ARCHIVE_FILTER_XZ    ? archive_read_support_filter_xz(handle)
                 : filter == ARCHIVE_FILTER_LZ4 ? archive_read_support_filter_lz4(handle)
                                                : archive_read_support_filter_bzip2(handle);
    return result == ARCHIVE_OK && archive_read_support_format_raw(handle) == ARCHIVE_OK &&
           archive_read_support_format_empty(handle) == ARCHIVE_OK;
}

static bool declares_checksum(int filter, ckpt_bytes head)
{
    enum { XZ_CHECK_OFFSET = 7, LZ4_FLAGS_OFFSET = 4, LZ4_CHECKSUM_FLAGS = 0x14 };
    if (head.size <= XZ_CHECK_OFFSET)
        return false;
    if (filter == ARCHIVE_FILTER_XZ)
        return head.data[XZ_CHECK_OFFSET] != 0;
    return filter != ARCHIVE_FILTER_LZ4 || head.data[LZ4_FLAGS_OFFSET] & LZ4_CHECKSUM_FLAGS;
}

static void read_filtered(ckpt_walk *walk, ckpt_library *library)
{
    ckpt_bytes head = ckpt_flow_head(library->input);
    bool has_checksum = declares_checksum(walk->compression->filter, head);
    bool is_tiny = head.size < 16;
    struct archive_entry *entry;
    if (!choose_filter(library->handle, walk->compression->filter)) {
        ckpt_fault_set(library->fault, CKPT_FAULT_UNSUPPORTED, 0,
                       "libarchive was built without this compression");
    } else if (!ckpt_library_open(library)) {
        return;
    } else if (archive_filter_code(library->handle, 0) != walk->compression->filter) {
        ckpt_fault_set(library->fault, is_tiny ? CKPT_FAULT_CUT : CKPT_FAULT_MALFORMED, 0,
                       "the header of its compression is not whole");
    } else {
        int result = archive_read_next_header(library->handle, &entry);
        if (result != ARCHIVE_OK && result != ARCHIVE_EOF)
            ckpt_library_fail(library);
        ckpt_library_begin_entry(library, CKPT_UNKNOWN);
        library->is_exhausted = result != ARCHIVE_OK;
        walk_unpacked(walk, &library->data, NULL);
        walk->is_checksummed = has_checksum;
    }
}

static void walk_source(ckpt_walk *walk, ckpt_range_flow *range)
{
    ckpt_range_flow_seek(range, 0, walk->source->size);
    walk->compression = ckpt_compression_of(ckpt_flow_head(&range->flow));
    if (!walk->compression) {
        walk_unpacked(walk, &range->flow, walk->source->size == CKPT_UNKNOWN ? NULL : range);
    } else if (walk->compression->codec != CKPT_CODEC_NONE) {
        walk_decoded(walk, &range->flow);
    } else {
        ckpt_library library;
        if (ckpt_library_init(&library, walk->arena, &range->flow, &walk->packing_fault,
                              walk->limits.output))
            read_filtered(walk, &library);
        ckpt_library_release(&library);
    }
    walk->packed_size = range->flow.position;
}

void ckpt_walk_run(ckpt_walk *walk)
{
    /* The library converts names to the thread's locale, and fails on those that it cannot hold. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t former = utf8 ? uselocale(utf8) : (locale_t)0;
    ckpt_range_flow range;
    if (ckpt_range_flow_init(&range, walk->arena, walk->source, &walk->packing_fault))
        walk_source(walk, &range);
    if (utf8) {
        uselocale(former);
        freelocale(utf8);
    }
}
