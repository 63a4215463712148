/*
 * A repair is planned without writing. Each damaged file is a patient with a draft of its mended
 * bytes, and the ordinary check examines the target through a store that shows the drafts in place
 * of the files. So a repair knows no format, and only writes what has already passed.
 */
#ifndef CKPT_REPAIR_PLAN_H
#define CKPT_REPAIR_PLAN_H

#include "ckptcheck.h"
#include "engine/request.h"
#include "reader/origin.h"
#include "repair/mend/draft.h"
#include "seal/seal.h"
#include "store/local/output.h"

/* A stored checksum over a range of a file. */
typedef struct {
    ckpt_range range;
    ckpt_crc_kind crc_kind;
    uint32_t crc;
    ckpt_hash_kind hash_kind;
    const uint8_t *hash;
    bool is_plain; /* over the bytes as they are stored, so that it can be taken here */
    bool is_whole; /* a record's, of the whole file; the range's size may be CKPT_UNKNOWN */
    bool is_tensor;
    bool is_trailing; /* a codec keeps it, at the end of the range */
} ckpt_proof;

typedef CKPT_LIST(ckpt_proof) ckpt_proofs;

typedef struct {
    const char *path;
    uint64_t size;
    bool is_covered, has_tensors;
    ckpt_crc_kind embedded_crc; /* as for ckpt_sums_identify */
} ckpt_sibling;

/* The artifact that a patient belongs to. */
typedef struct {
    CKPT_LIST(ckpt_sibling) data; /* its data files */
    bool is_faulty, has_proof;

    bool is_held, is_judged, is_unproven;
    const char *error_text;
} ckpt_ward;

/* A seal's account of a file, and where the file's blocks may be wrong. */
typedef struct {
    const ckpt_sealed_file *file;
    const char *folder; /* the seal's */
    ckpt_ranges suspects;
} ckpt_seal_entry;

/* What one examination says of a patient. */
typedef struct {
    ckpt_ward *ward; /* NULL if only records know the file */
    ckpt_role role;
    ckpt_proofs failed, passed;
    ckpt_ranges tensors;
    CKPT_LIST(ckpt_seal_entry) sealings;
    uint64_t restart;       /* of a doubled download, or 0 */
    uint64_t recorded_size; /* if `is_sized` */
    const char *record;     /* the path of a file that records its checksums, or NULL */
    int64_t record_mtime;
    const char *record_path; /* in the store, of any record, which may be a folder; or NULL */
    bool is_written_later;   /* than its package was installed */
    bool has_own_checksums, is_sized, is_recorded, is_covered;
    bool is_faulty, is_modified, is_placeholder;
    bool has_own_fault; /* its format objects to it, and not just a record */
} ckpt_chart;

/* Another copy of the target. Any store can hold one. */
typedef struct {
    const ckpt_store *store;
    const char *root, *shown;
    ckpt_stat stat;
    bool is_indexed;
    ckpt_map wheels; /* see wheels.c */
} ckpt_copy;

/* A file that may hold what a patient lacks. */
typedef struct {
    const ckpt_supply *supply;
    const char *origin;
    const ckpt_copy *copy; /* NULL for a member of a wheel */
    size_t stripped;       /* how much of the patient's path the copy's root stands for */
    int64_t mtime;
    const char *path;             /* in the local store, or NULL */
    uint32_t mode;                /* or 0 */
    const ckpt_file_supply *file; /* in the copy's store, or NULL */
} ckpt_offer;

/* What the cache of a module needs. */
typedef struct {
    const char *source;      /* NULL if the file is no cache */
    const char *interpreter; /* the usual name of the one that wrote it, or NULL */
} ckpt_cache;

typedef struct ckpt_patient {
    const char *path;     /* in the store, as it was first seen */
    const char *real;     /* free of links: this is what gets written */
    const char *shown;    /* as reports spell it */
    ckpt_stat stat;       /* zero if it is absent */
    int64_t mtime;        /* that it is to have */
    ckpt_file_supply old; /* its bytes as they are */
    ckpt_draft draft;
    ckpt_chart chart, first_chart;
    ckpt_cache cache;
    CKPT_LIST(ckpt_offer) offers;
    const ckpt_offer *model;           /* whose mode a new file takes */
    const struct ckpt_change *removal; /* that is being undone, or NULL */

    ckpt_origin origin;
    ckpt_proof pointee; /* what it says of the real file, if it is a Git LFS pointer */
    unsigned download_tries;
    const char *download_failure;

    bool is_absent, is_installed, has_first_chart;
    bool is_shown, has_offers, has_tried_inverting;
    bool is_proven; /* the draft's changes are, though the file may need more */
    bool
        is_unproven; /* a copy would make it whole, with bytes that no checksum of its own covers */
    bool is_unmended, is_removed;
    bool is_rewritten;                     /* its bytes move, so it cannot be mended in place */
    bool is_dismissed;                     /* it stays as it is */
    const struct ckpt_change *interrupted; /* by an earlier repair that was stopped */
    const char *account;                   /* for the plan, if the patches do not tell */
    const char *hold;                      /* why changing it takes --force */
    const char *error_text;                /* why the last source was of no use */
    struct ckpt_trial *trial;
} ckpt_patient;

typedef CKPT_LIST(ckpt_patient *) ckpt_patients;

typedef struct {
    const char *path;
    ckpt_patient *patient;
} ckpt_alias;

#define CKPT_CHUNK_SIZE CKPT_MIB

/* A range that changes. The CRCs are of as much of it as the file has, before and after. */
typedef struct {
    ckpt_range range;
    uint32_t old_crc, new_crc;
    uint64_t kept_at;     /* where an undo record has the old bytes */
    uint64_t new_kept_at; /* and the new ones, or 0 */
} ckpt_chunk;

/* A change to one file, as an undo record tells it. */
typedef struct ckpt_change {
    ckpt_action action;
    const char *path; /* free of links */
    uint64_t old_size, new_size;
    int64_t old_mtime, new_mtime;
    ckpt_access access;    /* that the file gets, or had if it is removed */
    uint32_t folder_count; /* of those above it that are made for it */
    bool is_replaced;      /* by a rename */
    CKPT_LIST(ckpt_chunk) chunks;
    uint64_t rest_crc; /* the CRC-64 of all that lies outside the chunks */
    bool has_rest_crc;
    const ckpt_supply *record; /* that it was read from, or NULL */
} ckpt_change;

struct ckpt_repair_step {
    ckpt_action action;
    const char *file, *message;
    const ckpt_patient *patient; /* NULL unless there is a change */
    ckpt_change change;
};

struct ckpt_repair {
    ckpt_request request;
    unsigned flags;
    const char *target;      /* as the user spelled it, or NULL */
    const char *home;        /* the folder that holds the undo records */
    const char *shown_home;  /* the same as the user spelled it; empty for "." */
    const char *stem;        /* of their names */
    const char *target_path; /* in the store, unless the target is a folder */
    int home_lock;
    const ckpt_disk *disk; /* tests replace it */

    ckpt_arena arena;
    pthread_mutex_t lock; /* over all of this during an examination */
    ckpt_stash stash;
    struct ckpt_fetching *fetching; /* what has come from remote copies */
    CKPT_LIST(ckpt_copy) copies;
    ckpt_patients patients;
    CKPT_LIST(ckpt_alias) aliases; /* every path that leads to a patient */
    ckpt_map by_path;
    ckpt_map seals;     /* by their paths */
    const char *python; /* that --python stands for, or NULL */
    ckpt_map hauls;     /* see repair/download */
    ckpt_strings download_folders;

    CKPT_LIST(struct ckpt_undo *) records; /* of earlier repairs, the oldest first */
    struct ckpt_undo *own_record;
    ckpt_report *report;
    CKPT_LIST(ckpt_repair_step) steps;
    const char *trouble, *undo_record;
    char trouble_text[2 * PATH_MAX]; /* so that telling of it takes no memory */
    ckpt_error error;
    bool is_settled; /* a patient that turns up from now on stays as it is */
    bool has_holds, is_applied;
};

/* repair.c */

/* As ckpt_repair_plan. */
ckpt_error ckpt_repair_begin(ckpt_request request, const char *target, const char *const *copies,
                             size_t copy_count, unsigned flags, ckpt_repair **repair);

/* The first trouble stays. These return false. */
bool ckpt_repair_refuse(ckpt_repair *repair, const char *format, ...) CKPT_PRINTF(2, 3);

/* Whether `error`, an errno value, is 0. Otherwise it becomes the trouble. */
bool ckpt_repair_did(ckpt_repair *repair, int error, const char *path);

bool ckpt_repair_lock(ckpt_repair *repair, const char *folder, int *descriptor);

static inline bool ckpt_repair_goes_on(const ckpt_repair *repair)
{
    return !repair->trouble && !repair->error && repair->arena.state == CKPT_ARENA_OK;
}

/* patients.c */

ckpt_patient *ckpt_patient_at(const ckpt_repair *repair, const char *path);

/* The patient for a file, or for `absent` below a folder. NULL if no file could stand there. */
ckpt_patient *ckpt_patient_admit(ckpt_repair *repair, const ckpt_entry *entry, const char *absent);

/* The same for a path in the store. The strings are borrowed. */
ckpt_patient *ckpt_patient_admit_path(ckpt_repair *repair, const char *path, const char *shown);

/* An absent file is shown as an empty one, which may pass without being right. */
static inline bool ckpt_patient_is_well(const ckpt_patient *patient)
{
    return !patient->chart.is_faulty && (!patient->is_absent || patient->is_proven);
}

/* Whether its bytes are still to be mended. */
static inline bool ckpt_patient_is_waiting(const ckpt_patient *patient)
{
    return !ckpt_patient_is_well(patient) &&
           (!patient->cache.source || patient->chart.is_recorded) &&
           (!patient->hold || patient->interrupted);
}

/* examine.c */

typedef enum {
    CKPT_EXAMINE_FILES,    /* the target as it is; this makes the repair's report */
    CKPT_EXAMINE_PATIENTS, /* the drafts, and no more payload than they bear on */
    CKPT_EXAMINE_WARDS,    /* the drafts, and all of their artifacts */
} ckpt_examination;

/* Renews each chart, and admits what else turns out to be damaged. False after trouble. */
bool ckpt_examine(ckpt_repair *repair, ckpt_examination kind);

/* The remedies, the cheapest first. Those that return a bool say whether a draft has changed. */

void ckpt_note_cache(ckpt_repair *repair, ckpt_job *job, ckpt_entry *file, ckpt_patient *patient);
void ckpt_mend_caches(ckpt_repair *repair);

/* Undoes converted line endings and doubled downloads, and leaves the charts up to date. */
void ckpt_mend_by_inverting(ckpt_repair *repair);

/* Mends the blocks of sealed files: from parity, and what is left from the offers. */
bool ckpt_mend_blocks(ckpt_repair *repair);

/* Makes the pointers of a run name its newest save that is usable once it is mended. */
void ckpt_mend_pointers(ckpt_repair *repair);

/* Takes ranges from the offers where a checksum that the target still has proves them. */
bool ckpt_mend_by_proofs(ckpt_repair *repair, ckpt_patient *patient);

/* The same for one range, which is known to fail. */
bool ckpt_mend_range(ckpt_repair *repair, ckpt_patient *patient, const ckpt_proof *proof);

/* Takes from the copies what only a check of the result can prove, and renews the charts. */
void ckpt_mend_by_trial(ckpt_repair *repair);

/* copies.c */

bool ckpt_add_copy(ckpt_repair *repair, const char *spelling);
void ckpt_gather_offers(ckpt_repair *repair, ckpt_patient *patient);

/* What stands for `path` in an offer's copy. False if nothing does. */
bool ckpt_find_counterpart(ckpt_repair *repair, const ckpt_offer *offer, const char *path,
                           ckpt_file_supply *counterpart);

/* wheels.c: adds the members of the copy's wheels that have a patient's name and recorded size. */
void ckpt_offer_wheels(ckpt_repair *repair, ckpt_copy *copy, ckpt_patient *patient);

/* hold.c: these set `hold` where a file may be a newer save, by its chart and by its draft. */

void ckpt_hold_newer_saves(ckpt_repair *repair);
void ckpt_review_hold(ckpt_repair *repair, ckpt_patient *patient);

/* outsiders.c: holds and dismisses the settled patients to which a link leads out of the folder. */

void ckpt_hold_outsiders(ckpt_repair *repair);

/* permissions.c: of the file that a change writes, or removes. */

ckpt_access ckpt_access_for(ckpt_repair *repair, const ckpt_patient *patient,
                            const ckpt_change *change);

/* steps.c */

/* Lists each draft that is proven as a change, and says why each other patient stays as it is. */
void ckpt_list_steps(ckpt_repair *repair);

/* The tidy runs in which a draft has other bytes than the file, or more. */
ckpt_ranges ckpt_differences_of(ckpt_repair *repair, const ckpt_patient *patient);

/* The CRC of as much of a range as the supply has. */
uint32_t ckpt_crc_of_range(ckpt_repair *repair, const ckpt_supply *supply, ckpt_crc_kind kind,
                           ckpt_range range, const char *shown);

/* commit.c */

bool ckpt_commit_step(ckpt_repair *repair, const ckpt_repair_step *step);

/* A file that is gone already is no trouble. */
bool ckpt_remove_file(ckpt_repair *repair, const char *path);

/* The path without its last `levels` names. */
const char *ckpt_folder_above(ckpt_repair *repair, const char *path, uint32_t levels);

/* Whether the file is as it was when the step was planned; otherwise that is the trouble. */
bool ckpt_step_is_current(ckpt_repair *repair, const ckpt_repair_step *step);

#endif
