/* Works out what a repair would write, without writing. */
#ifndef CKPT_REPAIR_PLAN_PLAN_H
#define CKPT_REPAIR_PLAN_PLAN_H

#include "repair/apply/change.h"
#include "repair/sources/sources.h"

/* Checks the target, and leaves each damaged file with its final state and draft. */
void ckpt_plan_mending(ckpt_repair *repair);

/* Lists each draft that is to be written, and says why each other file stays as it is. */
void ckpt_list_steps(ckpt_repair *repair);

typedef enum {
    CKPT_CHECK_TARGET,    /* the target as it is; this makes the repair's report */
    CKPT_CHECK_DRAFTS,    /* the drafts, and no more payload than they bear on */
    CKPT_CHECK_ARTIFACTS, /* the drafts, and all of their artifacts */
} ckpt_check_scope;

/* Renews each diagnosis, and adds what else turns out to be damaged. False after trouble. */
bool ckpt_repair_check(ckpt_repair *repair, ckpt_check_scope scope);

/* The remedies. Those that return a bool say whether a draft has changed. */

/* Removes broken caches, or makes them again. */
void ckpt_mend_caches(ckpt_repair *repair);

/* Undoes converted line endings and doubled downloads, and leaves the diagnoses up to date. */
void ckpt_mend_by_inverting(ckpt_repair *repair);

/* Mends the blocks of sealed files: from parity, and what is left from the candidates. */
bool ckpt_mend_blocks(ckpt_repair *repair);

/* Makes the pointers of a run name its newest save that is usable once it is mended. */
void ckpt_mend_pointers(ckpt_repair *repair);

/* Takes ranges from the candidates where a checksum that the target still has proves them. */
bool ckpt_mend_by_checksums(ckpt_repair *repair, ckpt_damaged_file *damaged);

/* The same for one range, which is known to fail. */
bool ckpt_mend_range(ckpt_repair *repair, ckpt_damaged_file *damaged, const ckpt_range_sum *sum);

/* Takes from the copies what only a check of the result can prove, and renews the diagnoses. */
void ckpt_mend_by_trial(ckpt_repair *repair);

/* These set `hold` where a file may be a newer save, by its diagnosis and by its draft. */
void ckpt_hold_newer_saves(ckpt_repair *repair);
void ckpt_review_hold(ckpt_repair *repair, ckpt_damaged_file *damaged);

/* Holds the settled files to which a link leads out of the folder. */
void ckpt_hold_link_escapes(ckpt_repair *repair);

/* Who may read the file that a change writes, or removes. */
ckpt_access ckpt_access_for(ckpt_repair *repair, const ckpt_damaged_file *damaged,
                            const ckpt_change *change);

#endif
