/* For records, which are also read in the folders above the targets. */
#ifndef CKPT_COMMON_OUTER_RECORDS_H
#define CKPT_COMMON_OUTER_RECORDS_H

#include "reader/format.h"

/* Whether the entry is wanted, or a folder with something wanted below it. NULL is neither. */
static inline bool ckpt_is_of_concern(const ckpt_entry *entry)
{
    return ckpt_is_marked(entry, CKPT_MARK_WANTED | CKPT_MARK_ABOVE);
}

/* Above a target, only a file's own folder has its files offered, so others bid for theirs. */
bool ckpt_has_unoffered(ckpt_job *job, ckpt_entry *folder, const char *name);

/* A record outside the targets may name a great many files in folders that are of no concern. */
bool ckpt_leads_elsewhere(ckpt_job *job, const ckpt_entry *record, const char *path);

#endif
