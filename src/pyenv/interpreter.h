/* Which Python a command would start and where that is installed, told from the layout alone. */
#ifndef CKPT_PYENV_INTERPRETER_H
#define CKPT_PYENV_INTERPRETER_H

#include "store/probe.h"

typedef struct {
    const char *executable; /* absolute; the last link is kept, since it selects a venv */
    const char *prefix;     /* of the installation; NULL if a venv has lost its base */
    const char *venv;       /* or NULL */
    const char *library;    /* the name of its folder under lib: "python3.11", "pypy3.9" */
    bool is_isolated;       /* a venv that sees neither the system's packages nor the user's */
} ckpt_interpreter;

/* Returns NULL, or a sentence that says why there is none. `python` as in pyenv/environment.h. */
const char *ckpt_interpreter_find(ckpt_probe *probe, const char *python,
                                  ckpt_interpreter *interpreter);

#endif
