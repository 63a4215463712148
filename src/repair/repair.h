/*
 * A repair is planned without writing. Each damaged file has a draft of its mended bytes, and the
 * ordinary check runs over a store that shows the drafts in place of the files. So a repair knows
 * no format, and only writes what has already passed.
 */
#ifndef CKPT_REPAIR_REPAIR_H
#define CKPT_REPAIR_REPAIR_H

#include "ckptcheck.h"
#include "engine/request.h"
#include "repair/plan/draft.h"
#include "store/local/output.h"

typedef struct ckpt_damaged_file ckpt_damaged_file;
typedef CKPT_LIST(ckpt_damaged_file *) ckpt_damaged_files;

typedef struct {
    const char *path;
    ckpt_damaged_file *damaged;
} ckpt_alias;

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

    /* plan/ */
    ckpt_damaged_files files;
    CKPT_LIST(ckpt_alias) aliases; /* every path that leads to one of them */
    ckpt_map by_path;
    ckpt_map known_records; /* see ckpt_outcomes */
    ckpt_report *report;
    CKPT_LIST(ckpt_repair_step) steps;
    bool has_seals, has_holds;
    bool is_settled; /* a file that is found damaged from now on stays as it is */

    /* sources/ */
    ckpt_stash stash;
    struct ckpt_fetch_cache *fetch_cache;
    CKPT_LIST(struct ckpt_copy) copies;
    ckpt_map downloads;
    ckpt_strings download_folders;

    /* apply/ */
    CKPT_LIST(struct ckpt_undo *) records; /* of earlier repairs, the oldest first */
    struct ckpt_undo *own_record;
    const char *undo_record;
    bool is_applied;

    const char *trouble;
    char trouble_text[2 * PATH_MAX]; /* so that telling of it takes no memory */
    ckpt_error error;
};

/* As ckpt_repair_plan. */
ckpt_error ckpt_repair_begin(ckpt_request request, const char *target, const char *const *copies,
                             size_t copy_count, unsigned flags, ckpt_repair **repair);

/* common.c */

/* Stops the repair with a sentence, and returns false. The first one stays. */
bool ckpt_repair_fail(ckpt_repair *repair, const char *format, ...) CKPT_PRINTF(2, 3);

/* Whether `error`, an errno value, is 0. Otherwise it stops the repair. */
bool ckpt_repair_ok(ckpt_repair *repair, int error, const char *path);

bool ckpt_repair_lock(ckpt_repair *repair, const char *folder, int *descriptor);

/* The path without its last `levels` names. */
const char *ckpt_folder_above(ckpt_repair *repair, const char *path, uint32_t levels);

/* The CRC of as much of a range as the source has. */
uint32_t ckpt_crc_of_range(ckpt_repair *repair, const ckpt_source *source, ckpt_crc_kind kind,
                           ckpt_range range, const char *shown);

static inline bool ckpt_repair_goes_on(const ckpt_repair *repair)
{
    return !repair->trouble && !repair->error && repair->arena.state == CKPT_ARENA_OK;
}

#endif
