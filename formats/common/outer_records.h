/* For records, which are also read in the folders above the targets. */
#ifndef CKPT_COMMON_OUTER_RECORDS_H
#define CKPT_COMMON_OUTER_RECORDS_H

#include "reader/format.h"

/* Whether the entry is wanted, or a folder with something wanted below it. NULL is neither. */
static inline bool ckpt_is_of_concern(const ckpt_entry *entry)
{
    return ckpt_is_marked(entry, CKPT_MARK_WANTED | CKPT_MARK_ABOVE);
}

/*
 * Whether `folder` lies above a target and holds the record `name`, which no format has been asked
 * about. The files of such a folder get no bids, so the record's format bids for the folder.
 */
bool ckpt_has_unoffered(ckpt_job *job, ckpt_entry *folder, const char *name);

/* Whether `path`, in a record outside the targets, leads into a folder of no concern. */
bool ckpt_leads_elsewhere(ckpt_job *job, const ckpt_entry *record, const char *path);

#endif
