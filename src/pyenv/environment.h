/* Finds what a Python interpreter would import, from its layout, without starting it. */
#ifndef CKPT_PYENV_ENVIRONMENT_H
#define CKPT_PYENV_ENVIRONMENT_H

#include "engine/request.h"

typedef struct {
    const char *executable;
    const char *pycache_prefix; /* resolved, or NULL */
    ckpt_strings targets;       /* folders and files that exist; they may overlap */
} ckpt_environment;

/*
 * `python` is a path, a name on PATH, or "" for the usual one. Returns NULL, or a sentence that
 * says why there is no environment. The arena holds every string, and shows if memory ran short.
 */
const char *ckpt_environment_find(ckpt_arena *arena, const ckpt_store *store, const char *python,
                                  ckpt_environment *environment);

/* A listener's `aim`: adds the environments that the options name. */
void ckpt_environment_aim(void *context, ckpt_survey *survey);

#endif
