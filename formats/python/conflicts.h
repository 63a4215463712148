/* Installs whose files all match some RECORD, and which still do not import. */
#ifndef CKPT_PYTHON_CONFLICTS_H
#define CKPT_PYTHON_CONFLICTS_H

#include "python/installed.h"

/* For a file that fails its record and matches that of `winner`. */
void ckpt_conflict_check_overwritten(ckpt_job *job, const ckpt_expectation *own,
                                     const ckpt_install *winner);

/* For any recorded file: an extension module beside a source is imported in its place. */
void ckpt_conflict_check_extension(ckpt_job *job, const ckpt_expectation *own);

/* For any row of a RECORD: the finder of an editable install comes after every folder. */
void ckpt_conflict_check_editable(const ckpt_inventory *inventory, const char *path);

#endif
