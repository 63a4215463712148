/* Where a file came from, as its records tell, so that a repair can fetch it again. */
#ifndef CKPT_READER_ORIGIN_H
#define CKPT_READER_ORIGIN_H

#include "reader/record.h"

typedef enum {
    CKPT_ORIGIN_NONE,
    CKPT_ORIGIN_HUB,
    CKPT_ORIGIN_LFS,
    CKPT_ORIGIN_WHEEL,
    CKPT_ORIGIN_COUNT,
} ckpt_origin_kind;

/* Its strings are text from files, or NULL. Whoever uses one checks its form. */
typedef struct {
    ckpt_origin_kind kind;
    const char *error_text; /* why it cannot be fetched, and what to do instead */

    /* Hub: a cache's name for the repository, "models--ORG--NAME". Wheel: the project. */
    const char *name;
    const char *version; /* a commit, or a release */

    const char *path;  /* Hub: within the repository */
    const char *guess; /* Hub: ORG/NAME as the files themselves have it, if there is no name */

    const char *python; /* wheel: the interpreter that it was installed for */
    const char *tag;    /* wheel: "cp311-abi3-manylinux_2_28_x86_64" */
} ckpt_origin;

/* What a cache was made from, and by what. */
typedef struct {
    const char *source;       /* in the store; NULL if the file is no cache */
    const char *compilers[2]; /* the programs that may make it again, the likelier first, or NULL */
    bool is_kernel;           /* made from nothing that lies here: `source` is then its folder */
    const char *index;        /* the name of a file there that lists it, or NULL */
} ckpt_cache;

/* What an expectation does not say by itself. */
typedef struct {
    const ckpt_entry *holder; /* the file or folder that holds the record */
    bool is_written_later;    /* the file, long after it was installed */
    bool is_source_code;      /* which people edit */

    /* Where a repair needs the whole record: a lasting copy of that, and the file's name in it. */
    const void *(*copy)(ckpt_arena *arena, const ckpt_expectation *expected);
    const char *name;
} ckpt_record_note;

/* What a family of formats tells a repair. Each hook leaves alone what is not the family's. */
typedef struct {
    void (*note_record)(const ckpt_expectation *expected, ckpt_record_note *note);
    /* May be NULL. */
    void (*note_cache)(ckpt_job *job, ckpt_entry *file, ckpt_arena *arena, ckpt_cache *cache);
} ckpt_repair_hooks;

extern const ckpt_repair_hooks ckpt_seal_repair_hooks, ckpt_python_repair_hooks;

/* Asks each format in turn. The strings are copied into `arena`. */
ckpt_origin ckpt_trace_origin(ckpt_job *job, ckpt_entry *file, ckpt_arena *arena);

/* For a trace: the first of the chain that comes from a record with that judge, or NULL. */
const ckpt_expectation *ckpt_judged_by(const ckpt_expectation *expected,
                                       void (*judge)(ckpt_job *, const ckpt_comparison *));

/* Whether `repair` and `seal` can reach it, which they cannot in an archive or behind a URL. */
static inline bool ckpt_is_local(const ckpt_entry *entry)
{
    return entry->tree->store->space && !entry->tree->store->is_remote;
}

/* A command that repairs `target` or else runs `step`; just `step` where no repair can reach. */
const char *ckpt_download_step(ckpt_job *job, ckpt_entry *target, const char *step);

#endif
