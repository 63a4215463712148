/*
 * The part of a manifest that tells how the check of each damaged file went, and of each file that
 * the request's filter selects. All of it is in the manifest's arena.
 */
#ifndef CKPT_ENGINE_MANIFEST_OUTCOMES_H
#define CKPT_ENGINE_MANIFEST_OUTCOMES_H

#include "base/source.h"
#include "reader/format.h"

/* A stored checksum over a range of a file. */
typedef struct {
    ckpt_range range;
    ckpt_crc_kind crc_kind;
    uint32_t crc;
    ckpt_hash_kind hash_kind;
    const uint8_t *hash;
    bool is_plain; /* over the bytes as they are stored, with no codec between */
    bool is_whole; /* a record's, of the whole file; the range's size may be CKPT_UNKNOWN */
    bool is_tensor;
    bool is_trailing; /* a codec keeps it, at the end of the range */
} ckpt_range_sum;

typedef CKPT_LIST(ckpt_range_sum) ckpt_range_sums;

/* A file or a folder that holds checksums of other files. */
typedef struct {
    const char *source, *folder; /* as the store spells them */
    const char *path;            /* as reports show it; NULL for a folder */
    int64_t mtime;
    const void *contents; /* see ckpt_repair_hooks; may be NULL */
} ckpt_manifest_record;

/* What one record expects of a file. */
typedef struct {
    const ckpt_manifest_record *record;
    const char *name; /* in the record's contents, if it has any */
    uint64_t size;    /* or CKPT_UNKNOWN */
    bool is_written_later, is_source_code;
    ckpt_ranges suspects; /* if it has a CRC for each block: where these may be wrong */
} ckpt_expected;

/* What the checks of a file have found. The accounts of several artifacts can be added up. */
typedef enum {
    CKPT_FOUND_FAULT = 1 << 0,     /* an error that no rule allows, or bytes that are other ones */
    CKPT_FOUND_OWN_FAULT = 1 << 1, /* its format objects to it, and not just a record */
    CKPT_FOUND_MODIFIED = 1 << 2,
    CKPT_FOUND_PLACEHOLDER = 1 << 3,
    CKPT_FOUND_OWN_SUMS = 1 << 4, /* some checksum within it has matched */
    CKPT_FOUND_COVERED = 1 << 5,  /* checksums have matched all of its payload */
} ckpt_found;

/* One artifact's account of one file, which may be absent. */
typedef struct {
    const char *source, *path;
    unsigned found; /* ckpt_found */
    ckpt_role role;
    bool is_member;    /* of the artifact, and not as litter */
    bool is_exclusive; /* see ckpt_claim_exclusively */
    uint64_t restart;  /* of a doubled download, or 0 */
    ckpt_bytes head;   /* of a placeholder */
    ckpt_range_sums failed, passed;
    ckpt_range_sums differences; /* that its reader found: `crc` is the stored XOR the actual */
    ckpt_ranges tensors;
    CKPT_LIST(ckpt_expected) expected;
    ckpt_origin origin;
    ckpt_cache cache;
} ckpt_file_outcome;

/* A data file of an artifact, damaged or not. */
typedef struct {
    const char *path; /* in the store */
    uint64_t size;
    bool is_covered, has_tensors;
    ckpt_crc_kind embedded_crc; /* as for ckpt_sums_identify */
} ckpt_sibling;

typedef struct {
    CKPT_LIST(ckpt_file_outcome *) files;
    CKPT_LIST(ckpt_sibling) data;
    bool is_record, is_faulty;
    bool has_proof; /* some checksum has matched */

    /* If its check could not finish: where and why. Its files then have only their names. */
    const char *trouble_path, *trouble;
    bool is_changing;
} ckpt_artifact_outcome;

/* The asker sets the first members and zeroes the rest. */
typedef struct {
    const ckpt_repair_hooks *const *hooks; /* ends with NULL; may be NULL */
    bool wants_origins, wants_embedded_crcs;
    ckpt_map records; /* by source; those of an earlier check into the same arena may be given */

    CKPT_LIST(ckpt_artifact_outcome) artifacts; /* that have such files, or trouble */
    bool has_findings;                          /* even one that the report leaves out */
    ckpt_map damaged_inodes; /* so that later artifacts tell of those files too */
} ckpt_outcomes;

#endif
