/* Which project and version a folder of metadata stands for, and which of two is in force. */
#ifndef CKPT_PYTHON_PROJECT_H
#define CKPT_PYTHON_PROJECT_H

#include "reader/format.h"

typedef struct {
    ckpt_bytes name, version; /* the version may be empty */
} ckpt_project;

/* From NAME-VERSION.dist-info or NAME-VERSION-py3.11.egg-info; false for any other name. */
CKPT_MUST_USE bool ckpt_project_of(ckpt_bytes folder_name, ckpt_project *project);

/* The metadata in `site` of other versions of the project; only the first few of many. */
ckpt_entries ckpt_project_rivals(ckpt_job *job, ckpt_entry *site, const ckpt_project *project);

/* Of `info` and its rivals, the one that describes the files that are there. */
ckpt_entry *ckpt_project_in_force(ckpt_job *job, ckpt_entry *info, ckpt_entries rivals);

#endif
