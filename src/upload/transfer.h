/*
 * A local target on its way to a destination.
 *
 *     inventory.c  follows the check, and learns each file's role and CRCs from that one read
 *     gate.c       decides whether the files may go
 *     push.c       sends them, or compare.c holds them against what another uploader sent
 */
#ifndef CKPT_UPLOAD_TRANSFER_H
#define CKPT_UPLOAD_TRANSFER_H

#include "check/embedded_crc.h"
#include "check/survey.h"
#include "upload/fingerprint.h"

enum { CKPT_EXIT_REFUSED = 1, CKPT_EXIT_TROUBLE = 2, CKPT_OUTCOME_COUNT = CKPT_OUTCOME_FAILED + 1 };

struct ckpt_transfer_file {
    const char *path;   /* as reports show it */
    const char *name;   /* below the transfer's folder */
    const char *source; /* as the store spells it */
    ckpt_stat stat;
    int64_t ctime;

    const char *artifact; /* its path; NULL for an unrecognised file */
    ckpt_role role;       /* data, index, marker or pointer */
    bool is_needed;       /* some loader reads it */
    bool is_listed;       /* a record misses it if it stays behind */
    ckpt_crc_kind own_crc;
    ckpt_embedded_crc embedded_crc;
    ckpt_fingerprint print;
    ckpt_bytes held; /* a pointer as it was checked, since the trainer soon rewrites it */
    const ckpt_format *pointer_format; /* which can read it, if it is a pointer */

    const char *destination, *key;
    ckpt_transfer_outcome outcome;
    const char *message;

    /* Of the object at the destination, when it was last looked at. */
    bool exists;
    const char *version;
    uint64_t found_size;
    int64_t found_mtime;
    uint64_t wrong_part;       /* the first, if it was read; otherwise CKPT_UNKNOWN */
    const char *doomed_upload; /* the ticket of one that nothing will resume */

    /* Of a push. */
    struct ckpt_push_save *save;
    bool is_removed_first;     /* the old object goes before any new one of its save appears */
    ckpt_bytes staged;         /* from the service, for an upload that is open and has its bytes */
    const char *staged_upload; /* its ticket */
};

/* A file without which a loader takes a save in a GCS bucket to be unfinished. */
typedef struct {
    const char *artifact, *path;
} ckpt_absent_marker;

/* Only a push can leave a file behind; behind a gate, another program chooses the files. */
typedef enum { CKPT_PURPOSE_PUSH, CKPT_PURPOSE_GATE, CKPT_PURPOSE_COMPARE } ckpt_purpose;

struct ckpt_transfer {
    ckpt_purpose purpose;
    ckpt_options options; /* a shallow copy, without an observer */
    ckpt_arena arena;
    pthread_mutex_t lock; /* over the arena, the failure and all that the check fills in */
    ckpt_report *report;
    ckpt_error error;
    int exit_status;
    const char *failure;

    const char *target;
    const char *url, *destination; /* the second is without secrets; both may be NULL */
    const char *folder;            /* as shown; files are named from there */
    const char *name;              /* of a target that is a file or a prefix; otherwise NULL */
    CKPT_LIST(ckpt_transfer_file *) files;
    ckpt_strings folders; /* the names of those that were walked: "", "sub/" */
    ckpt_map by_name;
    CKPT_LIST(ckpt_absent_marker) absent_markers;
    const ckpt_artifact *copy;
    const char *excluded_payload; /* a file that an artifact cannot do without */
    const char *obstacle; /* why nothing may go although the report passes; see withheld.h */
};

/* transfer.c */

void ckpt_transfer_init(ckpt_transfer *transfer, const ckpt_options *options);

/* Sets the destination: a URL, a path or NULL. */
void ckpt_transfer_aim(ckpt_transfer *transfer, const char *url);

/* Leaves the report alone. */
void ckpt_transfer_release(ckpt_transfer *transfer);

/* Does `work` on a new transfer, and hands that over as the public functions do. */
ckpt_error ckpt_transfer_run(const ckpt_options *options, const char *target,
                             const char *destination, void (*work)(ckpt_transfer *, unsigned flags),
                             unsigned flags, ckpt_transfer **transfer);

/* The error so far, that of its arenas included. */
ckpt_error ckpt_transfer_error(const ckpt_transfer *transfer);

static inline bool ckpt_transfer_goes_on(const ckpt_transfer *transfer)
{
    return !transfer->failure && !ckpt_transfer_error(transfer);
}

/* The first failure stays. Returns false. */
bool ckpt_transfer_fail(ckpt_transfer *transfer, int exit_status, const char *format, ...)
    CKPT_PRINTF(3, 4);

/* Sets a file's outcome, with a clause that explains it. From any thread. */
void ckpt_transfer_note(ckpt_transfer *transfer, ckpt_transfer_file *file,
                        ckpt_transfer_outcome outcome, const char *format, ...) CKPT_PRINTF(4, 5);

/* How many files have the outcome. `first` may be NULL. */
size_t ckpt_transfer_count(const ckpt_transfer *transfer, ckpt_transfer_outcome outcome,
                           const ckpt_transfer_file **first);

/* inventory.c */

/* Its context is the transfer. It lets quick checks pass by. */
ckpt_observer ckpt_inventory_observer(ckpt_transfer *transfer);

/* NULL for an entry that is not below the transfer's folder. */
const char *ckpt_inventory_name(const ckpt_transfer *transfer, ckpt_arena *arena,
                                const ckpt_entry *entry);

/* NULL if it is not in the inventory. */
ckpt_transfer_file *ckpt_inventory_find(ckpt_transfer *transfer, const ckpt_entry *entry);

/* `reason` is a constant. */
void ckpt_inventory_leave(ckpt_transfer_file *file, const char *reason);

/* Finds or adds a file, with the lock held. NULL if it lies outside, or on failure. */
ckpt_transfer_file *ckpt_inventory_add(ckpt_transfer *transfer, const ckpt_entry *entry);

/* Keeps a pointer in memory, with the lock held: `text`, or if that is empty the file's bytes. */
void ckpt_inventory_hold(ckpt_transfer *transfer, ckpt_transfer_file *file, ckpt_job *job,
                         ckpt_entry *entry, ckpt_bytes text);

void ckpt_inventory_sort(ckpt_transfer *transfer);

/* Once the report is there: leaves abandoned saves behind, and completes the CRCs. */
void ckpt_inventory_close(ckpt_transfer *transfer);

/* Checks the target and closes the inventory. False if there is no report to go by. */
bool ckpt_inventory_take(ckpt_transfer *transfer);

/* gate.c */

/* Fails the transfer unless its report passes the gate. */
bool ckpt_gate_judge(ckpt_transfer *transfer);

/* Takes the inventory first. */
bool ckpt_gate_pass(ckpt_transfer *transfer);

/* shrunk.c */

/* Adds `shrunk` where a watch of the run would. */
void ckpt_gate_weigh_saves(ckpt_transfer *transfer);

#endif
