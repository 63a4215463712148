/* What the files of this folder share. */
#ifndef CKPT_RECEIPTS_RECEIPT_H
#define CKPT_RECEIPTS_RECEIPT_H

#include "engine/conclude.h"
#include "engine/scheduler.h"
#include "receipts/receipts.h"
#include "store/local/ledger.h"

typedef struct {
    const char *path;
    uint64_t size;
} ckpt_unknown_member;

typedef struct {
    uint64_t fingerprint;
    int64_t read_time; /* when the read began */
    const char *path;  /* of the artifact, as it was shown */
    /* The artifact as the check left it, then those within it; none for a file of no artifact. */
    CKPT_LIST(ckpt_artifact) artifacts;
    CKPT_LIST(ckpt_unknown_member) unrecognised; /* within it */
    CKPT_LIST(ckpt_digests *) digests;           /* for a push: of each member, or NULL */
} ckpt_receipt;

/* A receipt that waits for its files to arrive. */
typedef struct {
    ckpt_ledger_key key;
    ckpt_receipt receipt;
    ckpt_manifest_files files;
} ckpt_pending_receipt;

/* An artifact whose receipt is too old, and whose turn comes after all that have none. */
typedef struct {
    ckpt_claim claim;
    int64_t read_time;
} ckpt_due_claim;

typedef struct {
    ckpt_scheduler scheduler;
    ckpt_ledger *ledger;
    uint64_t scope;
    int64_t longest_age;
    bool needs_confirmation;
    _Atomic int error; /* why a receipt could not be kept */

    pthread_mutex_t lock;
    CKPT_LIST(ckpt_due_claim) due; /* in the survey's arena, and under its lock */
    ckpt_arena arena;              /* for the rest */
    CKPT_LIST(ckpt_pending_receipt) pending;
    ckpt_map spared, distrusted; /* files, by their paths */
} ckpt_receipts;

/* fingerprint.c */

typedef struct {
    uint64_t hash;
    int64_t settled; /* from when on a write to any of the files would show; INT64_MAX for never */
} ckpt_evidence;

/* Of the options that bear on what a check finds, and of the destination, which may be NULL. */
uint64_t ckpt_scope_of(const ckpt_options *options, const char *destination);

ckpt_evidence ckpt_evidence_of_job(const ckpt_job *job);     /* described and prepared */
ckpt_evidence ckpt_evidence_of_archive(ckpt_job *job);       /* before it is described */
ckpt_evidence ckpt_evidence_of_file(const ckpt_entry *file); /* of no artifact */

/* Where the receipt of a job's artifact, or of a file, is kept. The folder is NULL for nowhere. */
ckpt_ledger_key ckpt_key_of_job(ckpt_arena *arena, const ckpt_job *job, uint64_t scope);
ckpt_ledger_key ckpt_key_of_file(ckpt_arena *arena, const ckpt_entry *file, uint64_t scope);

/* receipt.c */

/* Empty on failure. */
ckpt_bytes ckpt_receipt_encode(ckpt_arena *arena, ckpt_receipt *receipt);
CKPT_MUST_USE bool ckpt_receipt_decode(ckpt_arena *arena, ckpt_bytes bytes, ckpt_receipt *receipt);

/* How much a report held when a job began. */
typedef struct {
    size_t artifact_count, unrecognised_count;
} ckpt_report_mark;

ckpt_report_mark ckpt_mark_report(ckpt_run *run);

/* Copies what the job has published since. False unless all of that deserves a receipt. */
bool ckpt_receipt_take(ckpt_receipt *receipt, ckpt_arena *arena, const ckpt_job *job,
                       ckpt_report_mark since, bool is_archive);

/* Publishes a job that is prepared, with the receipt in place of a scan. */
void ckpt_receipt_replay(const ckpt_receipt *receipt, ckpt_job *job);

/* Gives digests what a read would have. `arena` is the manifest's. */
void ckpt_digests_restore(ckpt_digests *digests, const ckpt_digests *kept, ckpt_arena *arena);

/* schedule.c: the scheduler's `check`. */
void ckpt_receipts_check(ckpt_scheduler *scheduler, ckpt_survey *survey, ckpt_claims claims,
                         ckpt_stage stage);

/* receipts.c; these may be called from any thread. */

/* False unless there is one with that fingerprint, which is not from the future. */
bool ckpt_receipts_find(ckpt_receipts *self, ckpt_arena *arena, const ckpt_ledger_key *key,
                        uint64_t fingerprint, ckpt_receipt *receipt);

/* At once, or if it needs confirmation, when `files` have arrived. It copies all but digests. */
void ckpt_receipts_keep(ckpt_receipts *self, const ckpt_ledger_key *key, ckpt_receipt *receipt,
                        ckpt_manifest_files files);

/* Notes that the files are spared their read, unless one of them is distrusted. */
bool ckpt_receipts_spare(ckpt_receipts *self, ckpt_strings paths);

#endif
