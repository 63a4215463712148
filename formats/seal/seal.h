/* A seal in memory, and its bytes as ckptcheck-seal(5) describes them. */
#ifndef FORMATS_SEAL_SEAL_H
#define FORMATS_SEAL_SEAL_H

#include "base/fault.h"
#include "reader/record.h"

#define CKPT_SEAL_NAME "ckptcheck.seal"
#define CKPT_SEAL_SUFFIX ".seal"
#define CKPT_SEAL_MAGIC "CKPTSEAL"
#define CKPT_PARITY_PATTERN "*.seal-????????.parity"

enum {
    CKPT_LEAST_BLOCK = 512,
    CKPT_MOST_BLOCK = 1024 * 1024,
    CKPT_MOST_PARITY_PERCENT = 100,
    CKPT_MOST_DATA_ROWS = 200,
    CKPT_MOST_PARITY_ROWS = 20,
};

typedef enum {
    CKPT_SEALED_SHA256 = 1 << 0,         /* the hash is set */
    CKPT_SEALED_VALUES_SCANNED = 1 << 1, /* its artifact was searched for NaN, Inf and zeros */
    CKPT_SEALED_VALUES_CLEAN = 1 << 2,   /* and had none */
    CKPT_SEALED_RENEWABLE = 1 << 3,      /* a cache, a pointer or litter: made to be rewritten */
    CKPT_SEALED_DISPENSABLE = 1 << 4,    /* a cache or litter: it may vanish */
    CKPT_SEALED_NAN = 1 << 5,            /* a tensor in this very file had NaN */
    CKPT_SEALED_VALUES_GRADED = 1 << 6, /* and for outliers and blank weights, telling data apart */
} ckpt_sealed_flag;

typedef struct {
    const char *path; /* below the seal's folder */
    uint64_t size;
    unsigned flags;
    ckpt_sums sums;            /* every CRC, and the SHA-256 if the flags say so */
    const uint8_t *block_crcs; /* the CRC32C of each block, in four little-endian bytes */
    uint64_t first_block;      /* among the blocks of all files in turn */
    const struct ckpt_seal *seal;
} ckpt_sealed_file;

typedef struct ckpt_seal {
    uint32_t block_size;     /* a file's last block may be shorter */
    ckpt_sealed_file *files; /* in strcmp order of their paths */
    size_t file_count;
    uint64_t block_count; /* of those files */

    uint32_t parity_percent; /* 0 if there is no parity */
    uint32_t group_blocks;   /* the least that a group has, unless it is the only one */
    ckpt_sealed_file parity; /* only its path, size, CRC32C and block CRCs are set */

    ckpt_entry *entry; /* its own file, if a check found it; the parent is the seal's folder */
} ckpt_seal;

static inline uint64_t ckpt_sealed_block_count(const ckpt_sealed_file *file)
{
    return file->size / file->seal->block_size + (file->size % file->seal->block_size != 0);
}

static inline size_t ckpt_sealed_block_size(const ckpt_sealed_file *file, uint64_t block)
{
    return ckpt_min(file->seal->block_size, file->size - block * file->seal->block_size);
}

static inline uint32_t ckpt_sealed_block_crc(const ckpt_sealed_file *file, uint64_t block)
{
    return ckpt_load_u32le(file->block_crcs + block * sizeof(uint32_t));
}

/* Whether `bytes` begin with that block as it was sealed. */
static inline bool ckpt_sealed_block_matches(const ckpt_sealed_file *file, uint64_t block,
                                             ckpt_bytes bytes)
{
    size_t size = ckpt_sealed_block_size(file, block);
    return bytes.size >= size &&
           ckpt_crc32c(0, ckpt_bytes_first(bytes, size)) == ckpt_sealed_block_crc(file, block);
}

/* Whether a seal or a signature may list it: no part of it is empty, "." or "..". */
bool ckpt_is_plain_path(ckpt_bytes path);

/* The seal borrows `bytes`. NULL after a fault, or if memory is short. */
ckpt_seal *ckpt_seal_parse(ckpt_arena *arena, ckpt_bytes bytes, ckpt_fault *fault);

/* Empty if memory is short. */
ckpt_bytes ckpt_seal_encode(ckpt_arena *arena, const ckpt_seal *seal);

/* Sets `block_count`, and each file's `first_block` and `seal`. */
void ckpt_seal_number_blocks(ckpt_seal *seal);

/* NULL if the seal has no such file. */
const ckpt_sealed_file *ckpt_seal_find(const ckpt_seal *seal, const char *path);

/*
 * Block B of a group, of the files or of the parity, is in row B / stripe_count of stripe
 * B % stripe_count. Any `data_rows` sound rows of a stripe give the others.
 */
typedef struct {
    uint64_t first_block, block_count, first_parity_block, stripe_count;
    unsigned data_rows, parity_rows;
} ckpt_parity_group;

/* Each group has `group_blocks`, and the last also what is left over. */
uint64_t ckpt_seal_group_count(const ckpt_seal *seal);
ckpt_parity_group ckpt_seal_group(const ckpt_seal *seal, uint64_t index);
uint64_t ckpt_seal_parity_size(const ckpt_seal *seal);

bool ckpt_names_parity(const char *name);

/* Whether it is the name of a parity file, an undo record or an unfinished output of ckptcheck. */
bool ckpt_names_sidecar(const char *name);

/* During a check. The results last until the survey ends. */

extern const ckpt_format ckpt_format_seal;

/* What a seal says of a file, if the expectation (see `ckpt_entry.expected`) is a seal's. */
const ckpt_sealed_file *ckpt_sealed_by(const ckpt_expectation *expectation);

#endif
