#include "keras/hdf5/header.h"

enum {
    OLD_PREFIX_SIZE = 16,
    OLD_MESSAGE_PREFIX_SIZE = 8,
    SIGNATURE_SIZE = 4,
    MESSAGE_IS_SHARED = 1 << 1,
};

/* The flags of a version 2 header. */
enum { CHUNK_SIZE_BITS = 3, TRACKS_ORDER = 1 << 2, HAS_THRESHOLDS = 1 << 4, HAS_TIMES = 1 << 5 };

static const ckpt_h5_structure old_header = {"an object header"};
static const ckpt_h5_structure new_header = {"an object header", "OHDR", 2, true};
static const ckpt_h5_structure old_continuation = {"a header continuation"};
static const ckpt_h5_structure new_continuation = {"a header continuation", .has_checksum = true};

typedef struct {
    ckpt_h5 *h5;
    ckpt_h5_header *header;
    size_t prefix_size; /* of each message */
    uint64_t promised_count, found_count;
    uint64_t blank_offset; /* of the first run of zeros where messages should be, or 0 */
    ckpt_map continuations;
} reader;

static bool read_messages(reader *r, ckpt_cursor chunk)
{
    size_t type_size = r->header->is_checksummed ? 1 : 2;
    bool follows_blank = false;
    while (ckpt_cursor_left(&chunk) >= r->prefix_size) {
        uint64_t offset = chunk.offset;
        ckpt_bytes prefix;
        if (!ckpt_cursor_take(&chunk, r->prefix_size, &prefix))
            return false;
        ckpt_h5_message message = {
            .type = (uint16_t)ckpt_h5_uint(prefix.data, type_size),
            .is_shared = (prefix.data[type_size + 2] & MESSAGE_IS_SHARED) != 0,
        };
        uint16_t size = ckpt_load_u16le(prefix.data + type_size);
        if (!r->header->is_checksummed && size != ckpt_h5_padded(size))
            return CKPT_H5_MALFORMED(r->h5, offset,
                                     "a header message has %d bytes, not a multiple of 8", size);
        if (!ckpt_cursor_sub(&chunk, size, &message.body))
            return false;
        r->found_count++;
        bool is_blank = ckpt_bytes_all_zero(prefix);
        if (is_blank && follows_blank && !r->blank_offset)
            r->blank_offset = offset - r->prefix_size;
        follows_blank = is_blank;
        if (message.type != CKPT_H5_NIL && !CKPT_PUSH(r->h5->arena, r->header, message))
            return false;
    }
    return true;
}

static bool read_chunk(reader *r, const ckpt_h5_structure *structure, uint64_t address,
                       uint64_t prefix_size, uint64_t messages_size)
{
    if (!ckpt_h5_contains(r->h5, structure->name, address, messages_size))
        return false;
    uint64_t checksum_size = structure->has_checksum ? CKPT_H5_CHECKSUM_SIZE : 0;
    const uint8_t *chunk =
        ckpt_h5_load(r->h5, structure, address, prefix_size + messages_size + checksum_size);
    return chunk && read_messages(r, ckpt_h5_cursor(r->h5, chunk + prefix_size, messages_size,
                                                    address + prefix_size));
}

static bool read_first_chunk(reader *r, uint64_t address)
{
    const uint8_t *prefix = ckpt_h5_peek(r->h5, &old_header, address, OLD_PREFIX_SIZE);
    if (!prefix)
        return false;
    if (prefix[0] == 1) {
        r->prefix_size = OLD_MESSAGE_PREFIX_SIZE;
        r->promised_count = ckpt_load_u16le(prefix + 2);
        return read_chunk(r, &old_header, address, OLD_PREFIX_SIZE, ckpt_load_u32le(prefix + 8));
    }
    if (memcmp(prefix, new_header.signature, SIGNATURE_SIZE) != 0)
        return CKPT_H5_MALFORMED(r->h5, r->h5->base + address,
                                 "expected an object header, found the bytes %s",
                                 ckpt_hex_encode(r->h5->arena, (ckpt_bytes){prefix, 4}));
    uint8_t flags = prefix[5];
    size_t width = (size_t)1 << (flags & CHUNK_SIZE_BITS);
    size_t size_at = 6 + (flags & HAS_TIMES ? 16 : 0) + (flags & HAS_THRESHOLDS ? 4 : 0);
    r->header->is_checksummed = true;
    r->prefix_size = flags & TRACKS_ORDER ? 6 : 4;
    prefix = ckpt_h5_peek(r->h5, &new_header, address, size_at + width);
    return prefix && read_chunk(r, &new_header, address, size_at + width,
                                ckpt_h5_uint(prefix + size_at, width));
}

static bool read_continuation(reader *r, ckpt_cursor body)
{
    enum { FRAME_SIZE = SIGNATURE_SIZE + CKPT_H5_CHECKSUM_SIZE };
    uint64_t offset = body.offset, address, size;
    bool is_new;
    if (!ckpt_cursor_u64le(&body, &address) || !ckpt_cursor_u64le(&body, &size) ||
        !ckpt_map_put_number(r->h5->arena, &r->continuations, address, &is_new))
        return false;
    if (!is_new)
        return CKPT_H5_MALFORMED(r->h5, offset, "an object header continues in a circle");
    if (size < FRAME_SIZE)
        return CKPT_H5_MALFORMED(r->h5, offset, "a header continuation has no room for a message");
    return r->header->is_checksummed
               ? read_chunk(r, &new_continuation, address, SIGNATURE_SIZE, size - FRAME_SIZE)
               : read_chunk(r, &old_continuation, address, 0, size);
}

bool ckpt_h5_read_header(ckpt_h5 *h5, uint64_t address, ckpt_h5_header *header)
{
    *header = (ckpt_h5_header){0};
    reader r = {.h5 = h5, .header = header};
    if (!read_first_chunk(&r, address))
        return false;
    for (size_t i = 0; i < header->count; i++)
        if (header->items[i].type == CKPT_H5_CONTINUATION &&
            !read_continuation(&r, header->items[i].body))
            return false;
    /* Zeros parse as filler. The count alone proves nothing, since old libraries miscounted. */
    if (!header->is_checksummed && r.blank_offset && r.found_count != r.promised_count)
        return CKPT_H5_MALFORMED(h5, r.blank_offset,
                                 "an object header has zeros where its messages should be");
    return true;
}

const ckpt_h5_message *ckpt_h5_find_message(const ckpt_h5_header *header, ckpt_h5_message_type type)
{
    for (size_t i = 0; i < header->count; i++)
        if (header->items[i].type == type)
            return &header->items[i];
    return NULL;
}

bool ckpt_h5_knows_version(ckpt_h5 *h5, const ckpt_cursor *body, const char *name, unsigned version,
                           unsigned newest)
{
    if (version >= 1 && version <= newest)
        return true;
    /* Without a checksum to confirm it, only the very next version is likelier than damage. */
    bool is_future = version && (h5->is_checksummed || version == newest + 1);
    return ckpt_h5_fail(h5, is_future ? CKPT_FAULT_UNSUPPORTED : CKPT_FAULT_MALFORMED, body->offset,
                        "expected %s of version 1 to %u, found version %u", name, newest, version);
}

bool ckpt_h5_read_version(ckpt_h5 *h5, ckpt_cursor *body, const char *name, unsigned newest,
                          uint8_t *version)
{
    ckpt_cursor start = *body;
    return ckpt_cursor_u8(body, version) &&
           ckpt_h5_knows_version(h5, &start, name, *version, newest);
}

bool ckpt_h5_skip_shared(ckpt_h5 *h5, const ckpt_cursor *body)
{
    return CKPT_H5_UNSUPPORTED(h5, body->offset, "the table of shared messages is not read");
}
