/* The saves among a push's files. Each is committed by itself, and fails by itself. */
#ifndef CKPT_TRANSFER_SAVES_H
#define CKPT_TRANSFER_SAVES_H

#include "saves/names.h"
#include "transfer/transfer.h"

typedef CKPT_LIST(ckpt_transfer_file *) ckpt_transfer_files;

typedef struct ckpt_push_save {
    const char *key; /* "" for the rest: the files that belong to no save below the target */
    ckpt_save_step step;
    int64_t mtime;
    ckpt_transfer_files files; /* without pointers, and without those that stay behind */
    bool has_record;           /* such as a seal */

    bool is_staged;              /* it replaces another, and takes more than one write */
    atomic_bool is_half_written; /* the old one has begun to go */
    atomic_bool has_failed;
} ckpt_push_save;

typedef struct {
    CKPT_LIST(ckpt_push_save *) list; /* the newest first, and the rest last */
    ckpt_transfer_files pointers;
    ckpt_map by_key;
} ckpt_push_saves;

/* Also sets each file's `save`. They are incomplete if the transfer's arena has failed. */
ckpt_push_saves ckpt_push_saves_of(ckpt_transfer *transfer);

/* The save that `name`, below the transfer's folder, is or lies in; NULL if there is none. */
ckpt_push_save *ckpt_push_save_named(const ckpt_push_saves *saves, ckpt_arena *arena,
                                     const char *name);

#endif
