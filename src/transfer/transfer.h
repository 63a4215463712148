/*
 * A target on its way to a destination.
 *
 *     inventory.c  takes the files from the check's manifest
 *     gate.c       decides whether the files may go
 *     push.c       sends them, or compare.c holds them against what another uploader sent
 *     pull/        brings them the other way
 */
#ifndef CKPT_TRANSFER_TRANSFER_H
#define CKPT_TRANSFER_TRANSFER_H

#include "engine/manifest/manifest.h"
#include "engine/run.h"
#include "saves/verdict.h"
#include "store/local/disk.h"

enum { CKPT_EXIT_REFUSED = 1, CKPT_EXIT_TROUBLE = 2, CKPT_OUTCOME_COUNT = CKPT_OUTCOME_MENDED + 1 };

struct ckpt_transfer_file {
    const ckpt_manifest_file *local;
    const char *destination, *key;
    ckpt_transfer_outcome outcome;
    const char *message;

    /* Of the object at the destination, when it was last looked at. */
    bool exists;
    const char *version;
    uint64_t found_size;
    int64_t found_mtime;
    uint64_t wrong_part;       /* the first, if it was read; otherwise CKPT_UNKNOWN */
    const char *doomed_upload; /* the resume token of one that nothing will resume */

    /* Of a push. */
    struct ckpt_push_save *save;
    bool is_removed_first;     /* the old object goes before any new one of its save appears */
    ckpt_bytes staged;         /* from the service, for an upload that is open and has its bytes */
    const char *staged_upload; /* its resume token */
};

/* Only a push can leave a file behind; behind a gate, another program chooses the files. */
typedef enum {
    CKPT_PURPOSE_PUSH,
    CKPT_PURPOSE_GATE,
    CKPT_PURPOSE_COMPARE,
    CKPT_PURPOSE_PULL,
} ckpt_purpose;

struct ckpt_transfer {
    ckpt_purpose purpose;
    ckpt_request request;
    ckpt_arena arena;
    pthread_mutex_t lock; /* over the arena and the failure */
    ckpt_report *report;
    ckpt_error error;
    int exit_status;
    const char *failure;

    const char *source, *target;   /* the second is without secrets */
    const char *url, *destination; /* the second is without secrets; both may be NULL */
    ckpt_manifest manifest;
    CKPT_LIST(ckpt_transfer_file *) files; /* in order of their paths */
    const ckpt_artifact *copy;
    const char *obstacle;  /* why nothing may go although the report passes; see withheld.h */
    const ckpt_disk *disk; /* tests make its calls fail */
    bool is_dry;

    /* Of a pull. */
    const char *path;                     /* that a loader takes, once it is there */
    CKPT_LIST(ckpt_report *) passed_over; /* owned */
};

/* transfer.c */

void ckpt_transfer_init(ckpt_transfer *transfer, ckpt_request request, ckpt_purpose purpose);

/* Sets the destination: a URL, a path or NULL. */
void ckpt_transfer_aim(ckpt_transfer *transfer, const char *url);

/* Leaves the report alone. */
void ckpt_transfer_release(ckpt_transfer *transfer);

/* Does `work` on a new transfer, and hands that over as the public functions do. */
ckpt_error ckpt_transfer_run(ckpt_request request, ckpt_purpose purpose, const char *target,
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

/* The empty manifest for its check. */
ckpt_manifest *ckpt_inventory_open(ckpt_transfer *transfer);

/* Once the report is there: takes the manifest's files, and leaves some behind. */
void ckpt_inventory_close(ckpt_transfer *transfer);

/* NULL on failure. Sort the files afterwards. */
ckpt_transfer_file *ckpt_inventory_add(ckpt_transfer *transfer, const ckpt_manifest_file *local);
void ckpt_inventory_sort(ckpt_transfer *transfer);

/* NULL for NULL, and for a file that is excluded. */
ckpt_transfer_file *ckpt_inventory_find(const ckpt_transfer *transfer,
                                        const ckpt_manifest_file *local);

/* Checks the target and closes the inventory. False if there is no report to go by. */
bool ckpt_inventory_take(ckpt_transfer *transfer);

/* gate.c */

/* Fails the transfer unless its report passes the gate. */
bool ckpt_gate_judge(ckpt_transfer *transfer);

/* Takes the inventory first. */
bool ckpt_gate_pass(ckpt_transfer *transfer);

/* The work of ckpt_gate, for ckpt_transfer_run. */
void ckpt_gate_open(ckpt_transfer *transfer, unsigned flags);

#endif
