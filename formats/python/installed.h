/* Installed files against what their installer recorded, for RECORD and conda-meta alike. */
#ifndef CKPT_PYTHON_INSTALLED_H
#define CKPT_PYTHON_INSTALLED_H

#include "python/rows.h"

/* How well a record describes the files as they were installed. */
typedef enum {
    CKPT_TRUST_STRICT,     /* its writer put the files there */
    CKPT_TRUST_LOOSE,      /* a system packager has stripped, patched and dropped files since */
    CKPT_TRUST_FOREIGN,    /* it describes the machine that a conda package was built on */
    CKPT_TRUST_SUPERSEDED, /* another version was installed over it */
} ckpt_trust;

/* What it takes to find and settle a conflict with another distribution. */
typedef struct {
    ckpt_entry *site;
    ckpt_entries files;
    const char *install, *uninstall; /* commands */
    _Atomic bool is_reported;        /* that another has overwritten some of them */
} ckpt_modules;

static inline bool ckpt_names_module(const char *name)
{
    return ckpt_text_ends(name, ".py") || ckpt_text_ends(name, ".so");
}

/* What a judge needs, in lasting memory. */
typedef struct {
    ckpt_trust trust;
    int64_t mtime;          /* of the record, which is written last */
    const char *project;    /* "numpy 2.1.0" */
    const char *reinstall;  /* the next step after damage */
    ckpt_entry *wheel_info; /* its dist-info, if it came as a wheel that an index may have */
    ckpt_modules *modules;  /* NULL unless it is a dist-info with CKPT_TRUST_STRICT */
} ckpt_install;

/* One record on its way through its rows. */
typedef struct {
    ckpt_job *job;
    const ckpt_install *install;
    ckpt_entry *root; /* what its paths are relative to */
    bool is_target;   /* all its files are wanted, wherever they lie */
    uint64_t count;

    ckpt_bytes folder_path; /* of the last row, since the next is nearly always beside it */
    ckpt_entry *folder;     /* the deepest part of that path that exists */
    bool has_folder;        /* all of it exists */
    ckpt_strings slimmed;   /* absent files of the kinds that are deleted to save space */
} ckpt_inventory;

/* Takes a file, claims it exclusively and has it hashed; or flags that it is absent. */
void ckpt_inventory_expect(ckpt_inventory *inventory, const ckpt_record_row *row);

/* For a row without a hash. Returns what is there, if it is wanted. */
ckpt_entry *ckpt_inventory_require(ckpt_inventory *inventory, const char *path);

void ckpt_inventory_finish(ckpt_inventory *inventory);

void ckpt_installed_judge(ckpt_job *owner, const ckpt_comparison *comparison);

/* For an expectation of that judge: whether the mtime shows a write after the installer's. */
bool ckpt_installed_is_written_later(const ckpt_expectation *expected);

ckpt_origin ckpt_installed_trace(ckpt_job *job, ckpt_entry *file);

/* site-packages or dist-packages. */
static inline bool ckpt_is_site_folder(const ckpt_entry *folder)
{
    return ckpt_is_folder(folder) && (ckpt_text_is(folder->name, "site-packages") ||
                                      ckpt_text_is(folder->name, "dist-packages"));
}

/* lib/python3.12 and the like. */
bool ckpt_is_library_folder(const ckpt_entry *folder);

/* Tests hold files that are broken on purpose. */
bool ckpt_is_test_folder(const ckpt_entry *folder);

#endif
