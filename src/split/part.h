/*
 * What one part of a split check tells the merge.
 *
 * An artifact that fell to one part is reported as any other. Of one that was shared out, each part
 * reports a view: its verdict if all that it did not read is sound. With the view goes a share,
 * which lists where the scan found anything but what the artifact's checksums promise.
 */
#ifndef CKPT_SPLIT_PART_H
#define CKPT_SPLIT_PART_H

#include "engine/options.h"
#include "engine/report.h"
#include "engine/scan/blank.h"

enum { CKPT_PART_VERSION = 2 };

/* Of an extent that was cut, or did not turn out as promised. Keys are those of identity.h. */
typedef struct {
    uint64_t key;
    uint64_t difference; /* those of all parts add up to the stored CRC xor the real one */
    ckpt_slot_state state;
    bool is_unproven; /* its codec or consumer met no checksum */
    ckpt_bytes hash;  /* empty if it matched */
} ckpt_reading_result;

/* An extent whose CRC no part can judge alone. The part that has its first byte describes it. */
typedef struct {
    uint64_t key, offset, length;
    const char *file, *item;
    ckpt_crc_kind kind; /* none for the store's CRC of a whole file, which `item` then names */
    uint32_t stored;
} ckpt_cut;

typedef struct {
    uint64_t key, start, end;
} ckpt_zero_pages;

typedef struct {
    uint64_t slot; /* the index of the tensor's first */
    const char *file, *name;
    uint64_t element_count;
    bool is_quantised;
    ckpt_bad_values found;
    bool is_data;
    ckpt_dtype_id dtype;   /* these two are only of use with huge values */
    const char *huge_file; /* that the first of them lies in */
} ckpt_odd_tensor;

typedef struct {
    uint64_t slot; /* the index of the tensor's first */
    uint64_t size;
} ckpt_blank_bytes;

/* What a codec, a consumer or a failed read had to say. */
typedef struct {
    uint64_t entry_key;
    ckpt_finding finding;
} ckpt_scan_finding;

typedef struct {
    uint32_t member;
    uint64_t start, end;
} ckpt_member_range;

typedef struct ckpt_share {
    uint64_t key;              /* of the artifact */
    uint64_t digest;           /* of its files' state and its checksums */
    uint64_t size, total_size; /* of the payload that was assigned to this part, and to all */

    const char *title, *unit;
    uint64_t count, tensor_count; /* as described */
    uint64_t counted;             /* by this part's consumers */
    uint64_t own_size;            /* of a record's files that no other part knows to be its */
    uint64_t hashes_matched;
    bool is_downgraded;
    bool is_final;       /* the lists below do not explain the view, so no replay may replace it */
    bool has_open_zeros; /* a run of zeros may go on in another share */

    CKPT_LIST(ckpt_reading_result) results;
    CKPT_LIST(ckpt_cut) cuts;
    CKPT_LIST(ckpt_zero_pages) zeros;
    CKPT_LIST(ckpt_odd_tensor) tensors;
    CKPT_LIST(ckpt_scan_finding) findings;
    CKPT_LIST(ckpt_blank_bytes) blanks;
    ckpt_blank_totals totals;

    /* Only while the part runs. */
    CKPT_LIST(ckpt_member_range) ranges; /* to read, in order */
    bool is_home;                        /* it answers for the extents that take no reading */
} ckpt_share;

typedef CKPT_LIST(const ckpt_share *) ckpt_shares;

/* A file that an artifact took without a bid for it, unknown to the parts that did not parse it. */
typedef struct {
    uint64_t key;
    const char *path;
    bool is_adopted; /* with what records expect of it */
} ckpt_unclaimed_file;

typedef struct {
    const char *folder;    /* the target or its parent, as shown */
    const char *complaint; /* if this part met no artifact there */
} ckpt_part_target;

typedef struct {
    uint64_t index, count;
    const char *release; /* of the ckptcheck that made it; from its lines, not its payload */
    uint64_t state;      /* a digest of the artifacts' files and checksums */
    uint64_t assignment; /* and one of who got what */

    ckpt_options options;
    const char *directory; /* that relative targets start in; NULL if unknown */
    ckpt_strings spellings;
    CKPT_LIST(ckpt_part_target) targets;

    CKPT_LIST(ckpt_unclaimed_file) unclaimed;
    CKPT_LIST(uint64_t) unadopted; /* files assigned to this part that records were left to read */
    ckpt_report report;            /* whose arena is not used */
} ckpt_part;

typedef CKPT_LIST(ckpt_part) ckpt_parts;

/* payload.c */

/* Failure shows in the arena. */
ckpt_bytes ckpt_part_encode(ckpt_arena *arena, ckpt_part *part);

/* From untrusted bytes, which it copies from. False if they are invalid, or the arena fails. */
CKPT_MUST_USE bool ckpt_part_decode(ckpt_arena *arena, ckpt_bytes payload, uint64_t version,
                                    ckpt_part *part);

/* lines.c */

ckpt_error ckpt_part_write(const ckpt_report *report, ckpt_writer *write, void *context);

/*
 * Finds the parts of one check in untrusted texts, and touches nothing else. They are in order and
 * complete unless `report`, whose arena holds them, has gained a complaint.
 */
ckpt_parts ckpt_parts_read(ckpt_report *report, const ckpt_bytes *texts, size_t count);

/* combine.c */

/* One artifact from its views, without the target. */
ckpt_artifact ckpt_combine_views(ckpt_arena *arena, const ckpt_options *options,
                                 const ckpt_artifact *const *views, size_t count);

#endif
