/* One file of the artifact, and what its store recorded when it was uploaded. */
#ifndef CKPT_ENGINE_REMOTE_OBJECT_H
#define CKPT_ENGINE_REMOTE_OBJECT_H

#include "digest/sums.h"
#include "engine/remote/check.h"
#include "engine/remote/proof.h"
#include "engine/scan/embedded_crc.h"
#include "reader/blocks.h"

typedef struct {
    ckpt_entry *file; /* NULL for a member that is no file */
    struct {
        ckpt_slot *items;
        size_t count;
    } slots;
    ckpt_sums stored;
    ckpt_proof proof; /* exists only if it stands for all that this check would do with the file */
    bool wants_sums, has_tensors;
    bool is_read; /* in full, from the start or after a mismatch, unless that was deferred */

    ckpt_crc_kind own_kind; /* of the file's own checksums; the store's if it has both */
    uint64_t uncovered;     /* bytes that a fold would have to fetch */
    bool is_folding;
    ckpt_agreement fold;
    ckpt_embedded_crc embedded_crc; /* sought only where a record could be misled by it */

    const ckpt_expectation *matching_record;  /* agrees with the store */
    const ckpt_expectation *differing_record; /* does not */
    const char *matching_kind;

    _Atomic uint64_t crc64; /* of the bytes that were read, since a slot has no room for it */
    ckpt_agreement served;  /* those bytes, with the store's checksum */
} ckpt_stored_object;

typedef struct {
    ckpt_scanner scanner;
    ckpt_job *job;
    struct {
        ckpt_stored_object *items;
        size_t count;
    } objects; /* one for each member that the job had when it was described */
    const char *reason;
    ckpt_values values;
} ckpt_remote_check;

/* plan.c */

/* What a record and the store say of the file. `kind` gets the checksum's name, and may be NULL. */
ckpt_agreement ckpt_compare_record(const ckpt_stored_object *object,
                                   const ckpt_expectation *expected, const char **kind);

/* Unless the download is deferred, leaves none of the file's extents spared. */
void ckpt_read_object(ckpt_job *job, ckpt_stored_object *object);

/* verdict.c */

extern const ckpt_scanner ckpt_remote_check_scanner;

/* Gives each object its slots, which are sorted. */
void ckpt_remote_check_group_slots(ckpt_remote_check *work);

/* fold.c */

typedef CKPT_LIST(ckpt_extent) ckpt_extents;

/* If the file's own CRCs can be folded, adds to `wanted` the extents between them. */
void ckpt_fold_plan(ckpt_job *job, ckpt_stored_object *object, ckpt_extents *wanted);

/* After the scan. Incomparable if those extents could not be read. */
ckpt_agreement ckpt_fold_compare(const ckpt_stored_object *object);

/* served.c */

/* An extent that takes the store's kind of checksum of the whole file. */
ckpt_extent ckpt_served_extent(ckpt_stored_object *object);

/* After the scan. Incomparable if that extent was not read. */
ckpt_agreement ckpt_served_compare(const ckpt_stored_object *object);

/* reason.c: sets `reason` and `values`. */
void ckpt_remote_check_explain(ckpt_remote_check *work);

#endif
