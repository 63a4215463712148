/*
 * A file that appears whole or not at all. It is written as PATH.ckptcheck-tmp, which stays locked:
 * a second writer gets EBUSY, and the remains of a killed one are replaced.
 */
#ifndef CKPT_STORE_OUTPUT_H
#define CKPT_STORE_OUTPUT_H

#include "store/disk.h"

#define CKPT_OUTPUT_SUFFIX ".ckptcheck-tmp"

typedef struct {
    const ckpt_disk *disk;
    int descriptor;
    bool is_open;
    bool is_in_place; /* after a failed commit: it has been renamed, but may not be durable */
    char path[PATH_MAX], temporary[PATH_MAX];
} ckpt_output;

/*
 * The file gets the owner, where that is permitted, and the mode of `model`; for NULL, those of any
 * new file. A link at `path` is replaced, not followed. `path` may be changed until the commit.
 */
int ckpt_output_begin(ckpt_output *output, const ckpt_disk *disk, const char *path,
                      const struct stat *model);

/* Syncs, renames, and syncs the folder. The output is finished either way. */
int ckpt_output_commit(ckpt_output *output);

/* Harmless on an output that is zeroed, has failed or is finished. */
void ckpt_output_abort(ckpt_output *output);

#endif
