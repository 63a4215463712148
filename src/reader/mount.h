/* For formats that hold whole folders: the check of one store within another. */
#ifndef CKPT_READER_MOUNT_H
#define CKPT_READER_MOUNT_H

#include "reader/input.h"
#include "store/archive/archive.h"
#include "store/archive/flow.h"

/* False, after a `limit` finding, if the file lies too deep among archives to be opened. */
CKPT_MUST_USE bool ckpt_may_mount(ckpt_job *job, ckpt_entry *file);

/* Checks all of the store before it returns. Its artifacts are reported as "FILE!/path". */
void ckpt_mount(ckpt_job *job, ckpt_entry *file, const ckpt_store *store);

/* Whether a format would bid for a lone file of this name that begins so. */
bool ckpt_wants_member(ckpt_job *job, const char *name, ckpt_bytes head);

/* NULL unless the file lies in a mounted archive. */
const ckpt_content *ckpt_member_content(const ckpt_entry *file);

/* What the format that mounted a file noted as it went by; NULL for any other file. */
const void *ckpt_member_note(const ckpt_entry *file);

/* Standard input appears as an empty file. Only a file source gives its bytes, and only once. */
bool ckpt_is_pipe(const ckpt_entry *file);

/* A file's bytes. The job's thread walks through `source`; once it is mounted, any may read. */
typedef struct {
    ckpt_source source;    /* counts towards progress, and fails once the check is cancelled */
    ckpt_source uncounted; /* for a store, whose readers do their own counting */
    _Atomic int error;     /* of the first read through `source` that failed */
    ckpt_job *job;
    ckpt_entry *file, *holder;
    uint64_t origin; /* in the holder */
    ckpt_handle handle;

    /* How the one thread that reads `source` goes through a file in a slow store. */
    bool is_slow;
    atomic_bool is_streaming;
    uint64_t read_end, hop_end, stride;
    unsigned short_hops; /* in a row */
} ckpt_file_source;

/* Only if it returns true must it be closed, which records `error`. It may not move until then. */
CKPT_MUST_USE bool ckpt_file_source_open(ckpt_job *job, ckpt_entry *file, ckpt_file_source *input);
void ckpt_file_source_close(ckpt_file_source *input);

#endif
