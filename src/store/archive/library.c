#include "store/archive/library.h"

#include <errno.h>

#include "base/text.h"

enum { TAR_BLOCK_SIZE = 512, ZEROS_SIZE = 16 * 1024 };

static size_t size_without_end_zeros(ckpt_bytes bytes)
{
    if (bytes.size && bytes.data[bytes.size - 1] == 0 && ckpt_bytes_all_zero(bytes))
        return 0;
    while (bytes.size && bytes.data[bytes.size - 1] == 0)
        bytes.size--;
    return bytes.size;
}

ckpt_bytes ckpt_library_take_input(ckpt_library *library)
{
    uint64_t start = library->input->position;
    ckpt_bytes piece = ckpt_flow_next(library->input);
    size_t size = size_without_end_zeros(piece);
    if (size)
        library->nonzero_end = start + size;
    return piece;
}

static la_ssize_t read_input(struct archive *handle, void *context, const void **buffer)
{
    (void)handle;
    ckpt_bytes piece = ckpt_library_take_input(context);
    *buffer = piece.data;
    return (la_ssize_t)piece.size;
}

/* The last block is left to be read, so that a cut shows, and so do zeros at a member's end. */
static la_int64_t skip_input(struct archive *handle, void *context, la_int64_t wanted)
{
    (void)handle;
    ckpt_range_flow *range = ((ckpt_library *)context)->range;
    uint64_t position = range->flow.position;
    uint64_t size = ckpt_min(wanted, range->end - position);
    if (size < 4 * TAR_BLOCK_SIZE)
        return 0;
    ckpt_range_flow_seek(range, position + size - TAR_BLOCK_SIZE, range->end);
    return (la_int64_t)(size - TAR_BLOCK_SIZE);
}

static la_int64_t seek_input(struct archive *handle, void *context, la_int64_t offset, int whence)
{
    (void)handle;
    ckpt_range_flow *range = ((ckpt_library *)context)->range;
    uint64_t size = range->source->size;
    uint64_t base = whence == SEEK_END ? size : whence == SEEK_CUR ? range->flow.position : 0;
    uint64_t position = base + (uint64_t)offset;
    if (position > INT64_MAX)
        return ARCHIVE_FATAL;
    ckpt_range_flow_seek(range, position, size);
    return (la_int64_t)position;
}

bool ckpt_library_init(ckpt_library *library, ckpt_arena *arena, ckpt_flow *input,
                       ckpt_fault *fault, uint64_t output_limit)
{
    *library = (ckpt_library){.handle = archive_read_new(),
                              .arena = arena,
                              .input = input,
                              .fault = fault,
                              .output_left = output_limit};
    return library->handle || ckpt_fault_set(fault, CKPT_FAULT_INTERRUPTED, 0, NULL);
}

/*
 * The library converts names to the thread's locale, and composes decomposed Unicode on the way.
 * Where the locale cannot hold a name, it passes a tar's on unchanged, and drops any other.
 */
void ckpt_library_set_names(ckpt_library *library, bool as_stored)
{
    library->locale = newlocale(LC_CTYPE_MASK, as_stored ? "C" : "C.UTF-8", (locale_t)0);
    if (library->locale)
        library->former_locale = uselocale(library->locale);
}

bool ckpt_library_open(ckpt_library *library)
{
    archive_read_set_callback_data(library->handle, library);
    archive_read_set_read_callback(library->handle, read_input);
    if (library->range) {
        archive_read_set_skip_callback(library->handle, skip_input);
        archive_read_set_seek_callback(library->handle, seek_input);
    }
    return archive_read_open1(library->handle) == ARCHIVE_OK || ckpt_library_fail(library);
}

void ckpt_library_release(ckpt_library *library)
{
    if (library->handle)
        archive_read_free(library->handle);
    if (library->locale) {
        uselocale(library->former_locale);
        freelocale(library->locale);
    }
    library->handle = NULL;
    library->locale = (locale_t)0;
}

/* Its errno values do not tell these apart, and its messages are not translated. */
static ckpt_fault_kind kind_of(const ckpt_library *library, const char *message)
{
    static const struct {
        const char *word;
        ckpt_fault_kind kind;
    } words[] = {
        {"CRC", CKPT_FAULT_CHECKSUM},
        {"check sum", CKPT_FAULT_CHECKSUM},
        {"checksum", CKPT_FAULT_CHECKSUM},
        {"encrypted", CKPT_FAULT_UNSUPPORTED},
        {"unsupported", CKPT_FAULT_UNSUPPORTED},
        {"not supported", CKPT_FAULT_UNSUPPORTED},
        {"truncated", CKPT_FAULT_CUT},
        {"no progress", CKPT_FAULT_CUT},
    };
    if (archive_errno(library->handle) == ENOMEM)
        return CKPT_FAULT_INTERRUPTED;
    for (size_t i = 0; i < CKPT_COUNT(words); i++)
        if (strcasestr(message, words[i].word))
            return words[i].kind;
    return !message[0] && library->input->has_ended ? CKPT_FAULT_CUT : CKPT_FAULT_MALFORMED;
}

bool ckpt_library_fail(ckpt_library *library)
{
    const char *message = archive_error_string(library->handle);
    ckpt_fault_kind kind = kind_of(library, message ? message : "");
    if (kind == CKPT_FAULT_CUT)
        return ckpt_fault_set(library->fault, kind, library->input->position, NULL);
    la_int64_t offset = archive_filter_bytes(library->handle, -1);
    ckpt_bytes said = ckpt_bytes_trim(ckpt_bytes_of(message ? message : "no reason is given"));
    return ckpt_fault_set(library->fault, kind, offset < 0 ? 0 : (uint64_t)offset,
                          ckpt_arena_printf(library->arena, "it does not unpack: %.*s",
                                            (int)said.size, (const char *)said.data));
}

static void read_block(ckpt_library *library)
{
    const void *data = NULL;
    size_t size = 0;
    la_int64_t offset = 0;
    int result = archive_read_data_block(library->handle, &data, &size, &offset);
    library->is_exhausted = result != ARCHIVE_OK;
    library->block = (ckpt_bytes){data, result == ARCHIVE_OK ? size : 0};
    library->block_offset = library->given;
    if (result == ARCHIVE_OK && offset > 0)
        library->block_offset = ckpt_max(library->given, ckpt_min(offset, library->size));
    else if (result == ARCHIVE_EOF && library->size != CKPT_UNKNOWN)
        library->block_offset = ckpt_max(library->given, library->size);
    else if (result != ARCHIVE_OK && result != ARCHIVE_EOF)
        ckpt_library_fail(library);
}

static ckpt_bytes produce(ckpt_flow *flow)
{
    static const uint8_t zeros[ZEROS_SIZE];
    ckpt_library *library = (ckpt_library *)flow;
    while (library->given >= library->block_offset && !library->block.size &&
           !library->is_exhausted)
        read_block(library);
    ckpt_bytes piece = library->block;
    if (library->given < library->block_offset)
        piece = (ckpt_bytes){zeros, ckpt_min(ZEROS_SIZE, library->block_offset - library->given)};
    else
        library->block.size = 0;
    /* The holes of a sparse member may be of any size. */
    if (ckpt_max(piece.size,
                 library->block_offset - ckpt_min(library->given, library->block_offset)) >
        library->output_left) {
        ckpt_fault_set(library->fault, CKPT_FAULT_LIMIT, library->input->position,
                       "it unpacks to more than the limit; raise --max-unpacked");
        return (ckpt_bytes){0};
    }
    library->output_left -= piece.size;
    library->given += piece.size;
    return piece;
}

void ckpt_library_begin_entry(ckpt_library *library, uint64_t size)
{
    ckpt_flow_init(&library->data, produce, library->fault);
    library->size = size;
    library->given = library->block_offset = library->block.size = 0;
    library->is_exhausted = false;
}
