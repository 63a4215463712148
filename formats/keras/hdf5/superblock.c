#include "keras/hdf5/superblock.h"

#include "digest/guard.h"
#include "digest/lookup3.h"
#include "keras/hdf5/file.h"

enum {
    SMALLEST_USER_BLOCK = 512,
    NEWEST_VERSION = 3,
    OPEN_FOR_WRITING = 1 << 0,
    OPEN_TO_READERS = 1 << 2, /* single writer, multiple readers */
};

typedef struct {
    uint8_t version, address_size, length_size;
    uint32_t flags;
    uint64_t base, end, driver;
} fields;

uint64_t ckpt_h5_find_superblock(ckpt_job *job, ckpt_entry *file)
{
    if (ckpt_bytes_starts(ckpt_head(job, file), CKPT_H5_SIGNATURE))
        return 0;
    uint8_t found[8];
    for (uint64_t at = SMALLEST_USER_BLOCK; at && ckpt_fits(at, sizeof found, file->stat.size);
         at *= 2) {
        if (!ckpt_read(job, file, at, found, sizeof found))
            break;
        if (ckpt_bytes_equal((ckpt_bytes){found, sizeof found}, CKPT_H5_SIGNATURE))
            return at;
    }
    return CKPT_UNKNOWN;
}

/* The signature was made to show what a transfer as text does to a file. */
static const char *why_no_signature(ckpt_bytes head)
{
    enum { CONVERTED_SIZE = 6 };
    ckpt_bytes start = ckpt_bytes_first(head, CONVERTED_SIZE);
    if (!ckpt_bytes_contain(start, "HDF"))
        return "there is no HDF5 signature, at the start or after a user block";
    if (start.data[0] >= 0xc2)
        return "the HDF5 signature was decoded as text and written back as UTF-8";
    return "the HDF5 signature is altered, as by a transfer that converts line endings";
}

static bool read_sizes(ckpt_cursor *cursor, fields *stored)
{
    if (!ckpt_cursor_u8(cursor, &stored->address_size) ||
        !ckpt_cursor_u8(cursor, &stored->length_size))
        return false;
    uint8_t smaller = (uint8_t)ckpt_min(stored->address_size, stored->length_size);
    uint8_t larger = (uint8_t)ckpt_max(stored->address_size, stored->length_size);
    if (!ckpt_h5_is_power_of_two(smaller) || !ckpt_h5_is_power_of_two(larger) || smaller < 2 ||
        larger > 32)
        return ckpt_cursor_malformed(cursor, "addresses and lengths must have 2, 4, 8, 16 or 32 "
                                             "bytes, but the superblock gives another size");
    return larger <= CKPT_H5_ADDRESS_SIZE ||
           ckpt_cursor_fail(cursor, CKPT_FAULT_UNSUPPORTED, "addresses have more than 8 bytes");
}

static bool read_address(ckpt_cursor *cursor, const fields *stored, uint64_t *address)
{
    if (!ckpt_cursor_uint_le(cursor, stored->address_size, address))
        return false;
    if (*address == CKPT_H5_UNDEFINED >> (64 - 8 * stored->address_size))
        *address = CKPT_H5_UNDEFINED;
    return true;
}

/* Versions 0 and 1. */
static bool read_old(ckpt_cursor *cursor, fields *stored, ckpt_h5_superblock *superblock)
{
    enum { ENTRY_TAIL_SIZE = 24 };
    uint16_t leaf_k, node_k;
    if (!ckpt_cursor_skip(cursor, 4) || !read_sizes(cursor, stored) ||
        !ckpt_cursor_skip(cursor, 1) || !ckpt_cursor_u16le(cursor, &leaf_k) ||
        !ckpt_cursor_u16le(cursor, &node_k))
        return false;
    if (!leaf_k || !node_k)
        return ckpt_cursor_malformed(cursor, "the superblock gives B-tree nodes no room");
    return ckpt_cursor_u32le(cursor, &stored->flags) &&
           ckpt_cursor_skip(cursor, stored->version ? 4 : 0) &&
           read_address(cursor, stored, &stored->base) &&
           ckpt_cursor_skip(cursor, stored->address_size) &&
           read_address(cursor, stored, &stored->end) &&
           read_address(cursor, stored, &stored->driver) &&
           ckpt_cursor_skip(cursor, stored->length_size) &&
           read_address(cursor, stored, &superblock->root) &&
           ckpt_cursor_skip(cursor, ENTRY_TAIL_SIZE);
}

/* Versions 2 and 3. */
static bool read_new(ckpt_cursor *cursor, fields *stored, ckpt_h5_superblock *superblock)
{
    uint8_t flags;
    uint32_t checksum;
    ckpt_bytes covered;
    if (!read_sizes(cursor, stored) || !ckpt_cursor_u8(cursor, &flags) ||
        !read_address(cursor, stored, &stored->base) ||
        !read_address(cursor, stored, &superblock->extension) ||
        !read_address(cursor, stored, &stored->end) ||
        !read_address(cursor, stored, &superblock->root))
        return false;
    stored->flags = flags;
    uint64_t size = cursor->offset - superblock->offset;
    if (!ckpt_cursor_u32le(cursor, &checksum) || !ckpt_cursor_seek(cursor, superblock->offset) ||
        !ckpt_cursor_take(cursor, size, &covered))
        return false;
    return ckpt_guard_passes(ckpt_lookup3(covered), checksum) ||
           ckpt_fault_set(cursor->fault, CKPT_FAULT_CHECKSUM, superblock->offset,
                          "the superblock does not match its checksum");
}

static bool interpret(ckpt_cursor *cursor, const fields *stored, ckpt_h5_superblock *superblock)
{
    /* HDF5 1.6 left both low bits set in every file. */
    superblock->is_open = stored->version < NEWEST_VERSION
                              ? stored->flags == OPEN_FOR_WRITING
                              : (stored->flags & (OPEN_FOR_WRITING | OPEN_TO_READERS)) != 0;
    superblock->is_locked = stored->version == NEWEST_VERSION && superblock->is_open &&
                            !(stored->flags & OPEN_TO_READERS);

    if (stored->driver != CKPT_H5_UNDEFINED) {
        if (stored->driver == 0 || stored->driver >= cursor->end)
            return ckpt_cursor_malformed(cursor, "the driver block lies outside the contents");
        superblock->has_parts = true;
        return ckpt_cursor_fail(cursor, CKPT_FAULT_UNSUPPORTED,
                                "it is one part of an HDF5 file that is spread over several");
    }
    /* The stored end counts the user block that was there when the file was written. */
    uint64_t end;
    if (stored->end <= stored->base ||
        !ckpt_add(stored->end - stored->base, superblock->offset, &end) || end > INT64_MAX)
        return ckpt_fault_set(cursor->fault, CKPT_FAULT_MALFORMED, superblock->offset,
                              "the superblock gives no possible end of the file");
    superblock->end = end;
    return (stored->address_size == CKPT_H5_ADDRESS_SIZE &&
            stored->length_size == CKPT_H5_ADDRESS_SIZE) ||
           ckpt_cursor_fail(cursor, CKPT_FAULT_UNSUPPORTED,
                            "addresses or lengths have fewer than 8 bytes");
}

bool ckpt_h5_read_superblock(ckpt_job *job, ckpt_entry *file, ckpt_fault *fault,
                             ckpt_h5_superblock *superblock)
{
    uint64_t found = ckpt_h5_find_superblock(job, file);
    *superblock = (ckpt_h5_superblock){.offset = found == CKPT_UNKNOWN ? 0 : found,
                                       .extension = CKPT_H5_UNDEFINED};
    ckpt_cursor cursor = ckpt_open(job, file, fault);
    fields stored = {.driver = CKPT_H5_UNDEFINED};
    if (!ckpt_cursor_seek(&cursor, superblock->offset) ||
        !ckpt_cursor_expect(&cursor, CKPT_H5_SIGNATURE, why_no_signature(ckpt_head(job, file))) ||
        !ckpt_cursor_u8(&cursor, &stored.version))
        return false;
    if (stored.version > NEWEST_VERSION)
        return ckpt_cursor_fail(&cursor, CKPT_FAULT_UNSUPPORTED,
                                "the superblock has a version above 3");
    return (stored.version < 2 ? read_old : read_new)(&cursor, &stored, superblock) &&
           interpret(&cursor, &stored, superblock);
}
