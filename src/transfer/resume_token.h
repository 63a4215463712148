/*
 * What lets a later run resume an upload in parts, and tells it from anybody else's. A resume token
 * can be a credential, so it lies in a private file below $XDG_STATE_HOME, named after the object:
 *
 *     ckptcheck-upload 1
 *     SIZE PART_SIZE CRC64NVME VERSION_TO_REPLACE
 *     THE SERVICE'S RESUME TOKEN
 *
 * The file is locked while its upload runs. Where it cannot be kept, uploads merely start afresh.
 */
#ifndef CKPT_TRANSFER_RESUME_TOKEN_H
#define CKPT_TRANSFER_RESUME_TOKEN_H

#include "transfer/transfer.h"

typedef struct {
    ckpt_arena *arena;
    const char *path; /* NULL if none can be kept */
    int descriptor;
    const char *subject; /* the second line, for the present bytes */
    const char *text;    /* NULL if there is no upload */
    bool is_stale;       /* its upload was of other bytes */
} ckpt_resume_token;

void ckpt_resume_token_open(ckpt_resume_token *resume_token, ckpt_arena *arena,
                            const ckpt_transfer *transfer, const ckpt_transfer_file *file);
void ckpt_resume_token_close(ckpt_resume_token *resume_token);

/* Sets `text` and `is_stale`, unless the file is cut or garbled. False for a later release's. */
CKPT_MUST_USE bool ckpt_resume_token_parse(ckpt_resume_token *resume_token, ckpt_bytes stored);

/* NULL deletes it. */
void ckpt_resume_token_keep(ckpt_resume_token *resume_token, const char *text);

#endif
