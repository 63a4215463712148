/* What a .pyc file is to the importer, told from its name and its place. */
#ifndef CKPT_PYTHON_MODULE_H
#define CKPT_PYTHON_MODULE_H

#include "python/release.h"
#include "reader/format.h"

typedef enum {
    CKPT_PYC_CACHE,      /* in __pycache__ or below PYTHONPYCACHEPREFIX */
    CKPT_PYC_BESIDE,     /* next to its source: a cache to Python 2, and nothing to Python 3 */
    CKPT_PYC_SOURCELESS, /* the module itself */
    CKPT_PYC_ORPHAN,     /* a cache that no import looks for */
    CKPT_PYC_PYTEST,     /* pytest's own cache, which it writes again on any fault */
} ckpt_pyc_use;

typedef struct {
    ckpt_pyc_use use;
    ckpt_bytes stem;                   /* the name of the source, without ".py" */
    const ckpt_python_release *tagged; /* what the name says; NULL if it says nothing known */
    ckpt_entry *folder;                /* of the module */
    ckpt_entry *source;                /* of a cache */
} ckpt_pyc_module;

static inline bool ckpt_in_pycache(const ckpt_entry *file)
{
    return ckpt_text_is(file->parent->name, "__pycache__");
}

/* `file` is named *.pyc or *.pyo. */
ckpt_pyc_module ckpt_pyc_locate(ckpt_job *job, ckpt_entry *file);

/* The dotted name that `import` takes, in scratch memory. */
const char *ckpt_pyc_module_name(ckpt_job *job, const ckpt_pyc_module *module);

#endif
