/* The commands that put a distribution back, in scratch memory and safe to paste. */
#ifndef CKPT_PYTHON_REINSTALL_H
#define CKPT_PYTHON_REINSTALL_H

#include "python/project.h"

/* For a dist-info folder. `installer` is the first word of its INSTALLER, or "". */
const char *ckpt_reinstall_distribution(ckpt_job *job, ckpt_entry *info,
                                        const ckpt_project *project, const char *installer);

const char *ckpt_uninstall_distribution(ckpt_job *job, ckpt_entry *site,
                                        const ckpt_project *project, const char *installer);

/* Whether neither a system packager installed it, nor pip from sources. */
bool ckpt_came_as_wheel(ckpt_job *job, ckpt_entry *info, const char *installer);

/* The interpreter that installs into `site`: a path, or a name to look for on PATH. Not quoted. */
const char *ckpt_interpreter_of(ckpt_job *job, ckpt_entry *site);

/* For NAME-VERSION-BUILD.json in conda-meta. `channel` may be NULL. */
const char *ckpt_reinstall_conda(ckpt_job *job, ckpt_entry *record, const char *channel);

/* Declares what to try when every file in `site`, which may be NULL, is whole. */
void ckpt_advise_pip_check(ckpt_job *job, ckpt_entry *site, const char *installer);

#endif
