/*
 * A pull. The source is checked as `check` would, under its own names, but each file's bytes come
 * from its local copy: the one that is being downloaded, or the one that is there already.
 *
 *     pull.c      the whole, and the choice of the newest usable save
 *     source.c    lists and checks the source
 *     confirm.c   holds the copies that were checked against the source
 *     mend.c      what to fetch for a local file that differs, and whether it may be replaced
 *     arrive.c    from a usable source to a usable folder
 *     pointers.c  the files that name a run's newest save
 *
 * Functions that return false have failed the transfer or seen the source change.
 */
#ifndef CKPT_TRANSFER_PULL_PULL_H
#define CKPT_TRANSFER_PULL_PULL_H

#include "transfer/import/import.h"

/* What a pull knows of a file beyond its import, as that one's `extra`. */
typedef struct {
    struct ckpt_pull_work *pull;
    ckpt_sums sums;    /* of the copy that was checked last */
    bool is_confirmed; /* that copy has the source's bytes */
    bool has_crc;      /* of the source, from a receipt or from reading it */
    uint64_t crc64;
    const char *wrong_sum; /* the store's checksum that the bytes which it serves do not have */

    /* Of the old local file. */
    bool has_receipt, is_untouched; /* nobody has written to it since it was pulled */
    bool is_faulty, is_spoiled;     /* a check finds it damaged, or finds bad values in it */
    bool is_pointer, is_mended;
    ckpt_ranges hints; /* where that check suspects the damage */
} ckpt_pulled_file;

typedef struct ckpt_pull_work {
    ckpt_transfer *transfer;
    ckpt_arena *arena; /* the transfer's */
    bool is_forced;
    ckpt_endpoint endpoint;
    ckpt_import import;
    bool is_importing; /* that is open */

    ckpt_store *remote; /* owned; NULL for a local source */
    const ckpt_store *store;
    const char *path, *shown; /* of the source: as the store takes it, and as reports show it */
    bool is_folder;
    const char *home_path, *home; /* the same for the folder that files are named from */
    const char *folder;           /* the local one that stands for it, as the user spelled it */

    ckpt_strings targets;     /* as reports show them: the source, or what one save in it has */
    ckpt_strings passed_over; /* the names of newer saves */
    bool is_latest;
    bool is_staged; /* the targets were downloaded, and not just looked at */
    bool insists;   /* on downloading a save that seemed to be unfinished */
} ckpt_pull_work;

static inline ckpt_pulled_file *ckpt_pulled(const ckpt_import_file *file)
{
    return file->extra;
}

/* The work of ckpt_pull, for ckpt_transfer_run. */
void ckpt_pull_source(ckpt_transfer *transfer, unsigned flags);

/* source.c */

bool ckpt_pull_open_source(ckpt_pull_work *pull);

/* What follows the source's folder in a target; "" for that folder itself. */
const char *ckpt_pull_name_of(const ckpt_pull_work *pull, const char *path);

/* NULL on failure. */
ckpt_import_file *ckpt_pull_add(ckpt_pull_work *pull, const ckpt_manifest_file *source);

/*
 * Stages the targets, and returns the report of their check; NULL after failing the transfer. With
 * `looks_first`, nothing is downloaded if their structure is not usable or `is_wanted` is false.
 */
ckpt_report *ckpt_pull_download(ckpt_pull_work *pull, bool looks_first, bool is_wanted);

/* confirm.c */

/* A step, after the survey. */
void ckpt_pull_read_receipt(ckpt_import_file *file);

/* A step, after a check. A copy that is not confirmed becomes different, or is wanted anew. */
void ckpt_pull_confirm(ckpt_import_file *file);

/* The import's `label`. */
void ckpt_pull_write_receipt(const ckpt_import_file *file, int descriptor);

/* mend.c */

/* Has the files that differ fetched, in part if that may do, unless they are plainly conflicts. */
bool ckpt_pull_plan_mending(ckpt_pull_work *pull);

/* A step, once the right bytes are staged: what becomes of the old file. */
void ckpt_pull_weigh(ckpt_import_file *file);

/* Fails the transfer if some file has the outcome `different`. */
bool ckpt_pull_has_no_conflict(ckpt_pull_work *pull);

/* arrive.c: for a source that is usable. */
bool ckpt_pull_arrive(ckpt_pull_work *pull);

/* pointers.c */

/* Adds those that are to name the save, from a manifest of the local folder as it will be. */
bool ckpt_pull_add_pointers(ckpt_pull_work *pull, const ckpt_manifest *planned);

/* Leaves those that name a later save, if the local folder has that one. */
bool ckpt_pull_keep_later_pointers(ckpt_pull_work *pull);

#endif
