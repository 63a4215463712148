/* The steps of a plan, and writing one. */
#ifndef CKPT_REPAIR_APPLY_CHANGE_H
#define CKPT_REPAIR_APPLY_CHANGE_H

#include "repair/plan/file.h"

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
    const ckpt_source *record; /* that it was read from, or NULL */
} ckpt_change;

struct ckpt_repair_step {
    ckpt_action action;
    const char *file, *message;
    const ckpt_damaged_file *damaged; /* NULL unless there is a change */
    ckpt_change change;
};

/* commit.c */

bool ckpt_commit_step(ckpt_repair *repair, const ckpt_repair_step *step);

/* A file that is gone already is no trouble. */
bool ckpt_remove_file(ckpt_repair *repair, const char *path);

/* Whether the file is as it was when the step was planned; otherwise that is the trouble. */
bool ckpt_step_is_current(ckpt_repair *repair, const ckpt_repair_step *step);

#endif
