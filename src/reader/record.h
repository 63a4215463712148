/*
 * Records hold hashes of other files: RECORD, the names in a Hub cache, SHA256SUMS.
 *
 * A record attaches what it expects to each file. The artifact that later takes the file adopts
 * the expectation, so the file is read once, a match makes that artifact `verified`, and a
 * mismatch is its finding. The record itself scans the files that nobody adopted. Of a record
 * that lies outside the targets, only the scans and findings that concern wanted entries remain.
 */
#ifndef CKPT_READER_RECORD_H
#define CKPT_READER_RECORD_H

#include "digest/sums.h"
#include "reader/extent.h"

/* What a record knows of the values of a file's tensors. */
typedef enum {
    CKPT_WAS_UNSCANNED,
    CKPT_HAD_BAD_VALUES,
    CKPT_WAS_CLEAN,
    CKPT_HAD_NAN
} ckpt_past_values;

typedef struct ckpt_expectation {
    ckpt_entry *file;
    ckpt_hash_kind hash_kind;
    const uint8_t *hash;
    ckpt_crc_kind crc_kind;
    uint32_t crc;
    uint64_t size;       /* as recorded, or CKPT_UNKNOWN */
    const void *context; /* for the judge: a constant, or in the record's lasting memory */

    /* If not 0, `size` bytes have a CRC of that kind for each block, in place of the one `crc`. */
    uint32_t block_size;       /* a power of two, up to 4 MiB */
    const uint8_t *block_crcs; /* four little-endian bytes each, in the record's lasting memory */

    /* If there are any, these are checked in place of the whole, and no judge is asked. */
    const ckpt_extent *pieces; /* in the record's lasting memory */
    size_t piece_count;
    bool is_redundant; /* it is skipped if another record has the same hash of the file */

    /* For a file that is not read, but held against its store's checksum. */
    const ckpt_sums *sums; /* all that the record has, in its lasting memory; may be NULL */
    ckpt_past_values values;

    /* Filled in by ckpt_expect. `file->expected` starts the chain of all that concern a file. */
    ckpt_job *record;
    const struct ckpt_expectation *next;
} ckpt_expectation;

/* Copies the expectation with its hash. It covers the whole of a regular file. */
void ckpt_expect(ckpt_job *record, const ckpt_expectation *expectation);

/* The record alone judges this file: no format sees it, and artifacts that need it are dropped. */
void ckpt_claim_exclusively(ckpt_job *record, ckpt_entry *file);

/* Damage to artifacts below this folder is only a note: it holds files broken on purpose. */
void ckpt_downgrade_errors(ckpt_entry *folder);

/* Whether the entry is a target or lies in one. A record may skip work on all else. */
static inline bool ckpt_is_wanted(const ckpt_entry *entry)
{
    return ckpt_is_marked(entry, CKPT_MARK_WANTED);
}

/*
 * What a judge is given for each expectation, after the owner's own findings are in. It flags on
 * the owner, may read files through it, and only reads what the record left in `context`.
 */
typedef struct {
    const ckpt_expectation *expected;
    bool scanned;        /* false with --quick, when only the size can be judged */
    bool matches;        /* false unless scanned */
    const uint8_t *hash; /* the file's own, if scanned */
    const struct ckpt_slot *slot;
} ckpt_comparison;

/* The usual verdict, for judges to fall back on: `truncated` or `checksum`, or NULL if none. */
ckpt_finding *ckpt_flag_mismatch(ckpt_job *owner, const ckpt_comparison *comparison);

/* The same for an expectation with blocks: a finding for each wrong range, naming its tensor. */
void ckpt_flag_blocks(ckpt_job *owner, const ckpt_comparison *comparison);

/* Whether the way in which it differs from its blocks is one that no writer causes. */
bool ckpt_looks_damaged(ckpt_job *owner, const ckpt_comparison *comparison);

/*
 * Whether a file that does not match its blocks is a complete other save: its own checksums cover
 * it and pass, or it is the sound index of such files.
 */
bool ckpt_is_another_save(ckpt_job *owner, const ckpt_comparison *comparison);

#endif
