/*
 * An HDF5 file while it is read, and the one route to its structures.
 *
 * An address counts from the superblock, an offset from the start of the file. A function that
 * returns false has recorded why in `fault`, unless the job was interrupted.
 */
#ifndef CKPT_KERAS_HDF5_FILE_H
#define CKPT_KERAS_HDF5_FILE_H

#include "reader/format.h"

#define CKPT_H5_UNDEFINED UINT64_MAX

enum {
    CKPT_H5_ADDRESS_SIZE = 8, /* of lengths too */
    CKPT_H5_CHECKSUM_SIZE = 4,
    CKPT_H5_MAX_RANK = 32,
};

typedef struct {
    uint64_t offset, size;
    const char *dataset; /* whose elements these are; NULL for a structure */
} ckpt_h5_region;

typedef struct {
    ckpt_job *job;
    ckpt_entry *entry;
    ckpt_cursor source;
    ckpt_fault fault;
    uint64_t base, end; /* the offsets of the superblock, and of the end that it declares */
    uint64_t allowance; /* bytes yet to be parsed; only shared or looping structures use it up */

    ckpt_arena *arena;      /* released after each object */
    uint64_t object_offset; /* of that object's header */
    bool is_checksummed;    /* so is that header */

    ckpt_map collections; /* global heaps, by address */
    ckpt_map named_types; /* by address */
    CKPT_LIST(ckpt_h5_region) regions;
    bool is_keras;
    bool hides_payload; /* some of it has no extent */
} ckpt_h5;

typedef struct {
    const char *name;      /* with its article */
    const char *signature; /* four letters, followed in the file by `version`; or NULL */
    uint8_t version;
    bool has_checksum; /* in its last four bytes */
} ckpt_h5_structure;

/* These return false. */
bool ckpt_h5_fail(ckpt_h5 *h5, ckpt_fault_kind kind, uint64_t offset, const char *format, ...)
    CKPT_PRINTF(4, 5);
#define CKPT_H5_MALFORMED(h5, offset, ...)                                                         \
    ckpt_h5_fail(h5, CKPT_FAULT_MALFORMED, offset, __VA_ARGS__)
#define CKPT_H5_UNSUPPORTED(h5, offset, ...)                                                       \
    ckpt_h5_fail(h5, CKPT_FAULT_UNSUPPORTED, offset, __VA_ARGS__)

/* Turns the fault, if any, into a finding about `item`, and clears it so that the walk goes on. */
void ckpt_h5_settle(ckpt_h5 *h5, const char *item);

/* Counts `size` bytes of work against the allowance. */
CKPT_MUST_USE bool ckpt_h5_spend(ckpt_h5 *h5, uint64_t size);

/* Whether a range lies between the superblock and the declared end. `name` has its article. */
CKPT_MUST_USE bool ckpt_h5_contains(ckpt_h5 *h5, const char *name, uint64_t address, uint64_t size);

/* The first bytes of a structure, to learn its size. Valid until the next read; or NULL. */
const uint8_t *ckpt_h5_peek(ckpt_h5 *h5, const ckpt_h5_structure *structure, uint64_t address,
                            uint64_t size);

/* A whole structure in the object's arena, with its signature and checksum tested; or NULL. */
uint8_t *ckpt_h5_load(ckpt_h5 *h5, const ckpt_h5_structure *structure, uint64_t address,
                      uint64_t size);

/* Whether `bytes`, which stand at `offset`, have the checksum `stored`. */
CKPT_MUST_USE bool ckpt_h5_verify(ckpt_h5 *h5, const char *name, uint64_t offset, ckpt_bytes bytes,
                                  uint32_t stored);

/* A cursor over loaded bytes that stand at `address`. */
ckpt_cursor ckpt_h5_cursor(ckpt_h5 *h5, const uint8_t *data, uint64_t size, uint64_t address);

/* Notes where a dataset's elements lie, for ckpt_h5_flag_overlaps. */
void ckpt_h5_occupy(ckpt_h5 *h5, uint64_t address, uint64_t size, const char *dataset);

/* Old headers have no checksum, so a damaged address shows only by what it runs into. */
void ckpt_h5_flag_overlaps(ckpt_h5 *h5);

/* An unsigned little-endian integer of at most eight bytes. */
static inline uint64_t ckpt_h5_uint(const uint8_t *data, size_t width)
{
    uint64_t value = 0;
    for (size_t i = 0; i < width; i++)
        value |= (uint64_t)data[i] << 8 * i;
    return value;
}

/* Rounded down; 0 for 0. */
static inline unsigned ckpt_h5_log2(uint64_t value)
{
    return 63 - (unsigned)__builtin_clzll(value | 1);
}

static inline bool ckpt_h5_is_power_of_two(uint64_t value)
{
    return value && !(value & (value - 1));
}

/* The bytes in which the format stores numbers of up to `limit`. */
static inline size_t ckpt_h5_width(uint64_t limit)
{
    return ckpt_h5_log2(limit) / 8 + 1;
}

static inline uint64_t ckpt_h5_padded(uint64_t size)
{
    return (size + 7) / 8 * 8;
}

#endif
