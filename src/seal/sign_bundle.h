/* Writes the three layers of a signature: statement, envelope and bundle. */
#ifndef CKPT_SEAL_SIGN_BUNDLE_H
#define CKPT_SEAL_SIGN_BUNDLE_H

#include "seal/sign.h"

typedef struct {
    const char *subject;
    CKPT_LIST(ckpt_hashed_file) resources;
    ckpt_strings ignored;
    bool has_links;
} ckpt_signed_files;

/* All names are valid UTF-8. Empty if memory is short. */
ckpt_bytes ckpt_write_bundle(ckpt_arena *arena, const ckpt_key *key,
                             const ckpt_signed_files *manifest);

#endif
