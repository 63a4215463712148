#include "store/archive/walk.h"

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

static const struct {
    ckpt_bytes magic;
    ckpt_codec codec;
} compressions[] = {
    {MAGIC("\x1f\x8b"), CKPT_CODEC_GZIP},        {MAGIC("\x28\xb5\x2f\xfd"), CKPT_CODEC_ZSTD},
    {MAGIC("\xfd\x37zXZ\0"), CKPT_CODEC_XZ},     {MAGIC("BZh"), CKPT_CODEC_BZIP2},
    {MAGIC("\x04\x22\x4d\x18"), CKPT_CODEC_LZ4}, {MAGIC("\x02\x21\x4c\x18"), CKPT_CODEC_LZ4},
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

/* zstd and lz4 have the same skippable frames: a magic, a size, and that many bytes. */
static ckpt_bytes after_skippable_frames(ckpt_bytes head)
{
    enum { HEADER_SIZE = 8, SKIPPABLE_MAGIC = 0x184d2a50 };
    while (head.size >= HEADER_SIZE && (ckpt_load_u32le(head.data) & ~15U) == SKIPPABLE_MAGIC)
        head = ckpt_bytes_after(head, HEADER_SIZE + (uint64_t)ckpt_load_u32le(head.data + 4));
    return head;
}

/* It has no magic: the usual properties, a round size of dictionary, a size or none, and a zero. */
static bool is_lzma(ckpt_bytes head)
{
    enum { HEADER_SIZE = 13, USUAL_PROPERTIES = 0x5d, SIZE_OFFSET = 5, MOST_SIZE_BITS = 40 };
    if (head.size <= HEADER_SIZE || head.data[0] != USUAL_PROPERTIES || head.data[HEADER_SIZE])
        return false;
    uint32_t dictionary = ckpt_load_u32le(head.data + 1);
    uint64_t size = ckpt_load_u64le(head.data + SIZE_OFFSET);
    return dictionary && dictionary % 4096 == 0 &&
           (size == UINT64_MAX || !(size >> MOST_SIZE_BITS));
}

static ckpt_codec compression_of(ckpt_bytes head, bool expects_lz4)
{
    ckpt_bytes rest = after_skippable_frames(head);
    ckpt_codec codec = is_lzma(head) ? CKPT_CODEC_LZMA : CKPT_CODEC_NONE;
    if (ckpt_codec_is_zstd(head))
        codec = expects_lz4 ? CKPT_CODEC_LZ4 : CKPT_CODEC_ZSTD;
    for (size_t i = 0; i < CKPT_COUNT(compressions); i++)
        if (ckpt_bytes_starts(rest, compressions[i].magic))
            codec = compressions[i].codec;
    return codec && is_tar_header(head) ? CKPT_CODEC_NONE : codec;
}

ckpt_codec ckpt_compression_of(ckpt_bytes head)
{
    return compression_of(head, false);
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

/* The library stops at the first trailer, though archives may be joined and Linux reads on. */
static void check_cpio_end(ckpt_walk *walk, ckpt_library *library)
{
    uint64_t end = (uint64_t)archive_filter_bytes(library->handle, 0);
    while (library->nonzero_end <= end && ckpt_library_take_input(library).size)
        continue;
    if (library->nonzero_end > end)
        ckpt_fault_set(&walk->fault, CKPT_FAULT_UNSUPPORTED, end,
                       "more data follows the trailer of the archive, and was not checked");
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

/* The library only warns of these, as it does of a name that it cannot convert. */
static const char *damage_warned_of(struct archive *handle)
{
    const char *message = archive_error_string(handle);
    if (message && (strstr(message, "malformed pax") || strstr(message, "Invalid pax")))
        return "a member's pax header is garbled";
    if (message && strstr(message, "before finding valid header"))
        return "a member's header is damaged, so readers skip that member";
    return NULL;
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
        const char *damage = result == ARCHIVE_WARN ? damage_warned_of(library->handle) : NULL;
        if (damage)
            fail_header(walk, library, CKPT_FAULT_MALFORMED, damage);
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
    else if (walk->layout == CKPT_LAYOUT_CPIO)
        check_cpio_end(walk, library);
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
        ckpt_library_set_names(&library, walk->layout == CKPT_LAYOUT_TAR);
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
    /* What else a compression holds is a file in its own right, with a verdict of its own. */
    bool may_be_tar = walk->compression ? is_tar_header(head) || ckpt_bytes_all_zero(head)
                                        : !ckpt_compression_of(head);
    if (walk->layout == CKPT_LAYOUT_SINGLE && walk->expects_tar && may_be_tar)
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
    ckpt_decoder *decoder = ckpt_decoder_new(walk->arena, walk->compression, walk->limits);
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

static void walk_source(ckpt_walk *walk, ckpt_range_flow *range)
{
    ckpt_range_flow_seek(range, 0, walk->source->size);
    if (!walk->compression)
        walk->compression = compression_of(ckpt_flow_head(&range->flow), walk->expects_lz4);
    if (walk->compression)
        walk_decoded(walk, &range->flow);
    else
        walk_unpacked(walk, &range->flow, walk->source->size == CKPT_UNKNOWN ? NULL : range);
    walk->packed_size = range->flow.position;
}

void ckpt_walk_run(ckpt_walk *walk)
{
    ckpt_range_flow range;
    if (ckpt_range_flow_init(&range, walk->arena, walk->source, &walk->packing_fault))
        walk_source(walk, &range);
}
