/*
 * A file that appears whole or not at all. It is written as PATH.ckptcheck-tmp, which stays locked:
 * a second writer gets EBUSY, and the remains of a killed one are replaced.
 */
#ifndef CKPT_STORE_LOCAL_OUTPUT_H
#define CKPT_STORE_LOCAL_OUTPUT_H

#include <errno.h>

#include "store/local/access.h"

#define CKPT_OUTPUT_SUFFIX ".ckptcheck-tmp"

/* Why a file is not made on a mount that gives every file one mode. */
#define CKPT_TOO_OPEN EMEDIUMTYPE
#define CKPT_TOO_OPEN_TEXT "this file system would let people read it who cannot read its source"

typedef struct {
    const ckpt_disk *disk;
    int descriptor;
    ckpt_access access;
    bool is_open, is_synced;
    bool is_in_place; /* after a failed commit: it has been renamed, but may not be durable */
    char path[PATH_MAX], temporary[PATH_MAX];
} ckpt_output;

/*
 * The file is its owner's alone until the commit gives it `access`; with NULL it is like any new
 * file. A link at `path` is replaced, not followed. `path` may be changed until the commit.
 * CKPT_TOO_OPEN if `access` is narrowed, and the file system does not keep to that.
 */
int ckpt_output_open(ckpt_output *output, const ckpt_disk *disk, const char *path,
                     const ckpt_access *access);

/* Writes all of an open file into an output that is still empty, in order. */
int ckpt_output_copy(ckpt_output *output, int descriptor);

/* Does the slow part of a commit ahead of it. Nothing may be written afterwards. */
int ckpt_output_finish(ckpt_output *output);

/* Syncs, renames, and syncs the folder. The output is finished either way. */
int ckpt_output_commit(ckpt_output *output);

/* The same, but EEXIST if the name is taken. */
int ckpt_output_commit_new(ckpt_output *output);

/* Harmless on an output that is zeroed, has failed or is finished. */
void ckpt_output_abort(ckpt_output *output);

/* Durably changes bytes within a file: in place, or where that cannot be, by replacing the file. */
int ckpt_output_patch(const ckpt_disk *disk, const char *path, uint64_t offset, ckpt_bytes bytes);

#endif
