/* Makes an OpenSSF model signature from hashes that are already known. */
#ifndef CKPT_SEAL_SIGN_H
#define CKPT_SEAL_SIGN_H

#include "digest/ecdsa.h"
#include "engine/request.h"
#include "seal/signature_layout.h"

typedef struct {
    const char *path; /* below the model's folder */
    uint8_t sha256[CKPT_SHA256_SIZE];
} ckpt_hashed_file;

typedef struct {
    const char *folder; /* as reports show it */
    const char *name;   /* of the file or prefix in that folder; NULL for all of the folder */
    CKPT_LIST(ckpt_hashed_file) files;
    ckpt_map left_out; /* the paths of secrets */
} ckpt_model;

/* What the signature is called in the model's folder. */
const char *ckpt_signature_name(ckpt_arena *arena, const ckpt_model *model);

/*
 * The signature's bytes, in `arena`; otherwise nothing, and a sentence in `error_text`. The folder
 * is listed, but no file is read. Sidecars, secrets and what the options exclude are recorded as
 * left out, and any other file of a whole folder must be among `files`.
 */
ckpt_bytes ckpt_sign(ckpt_arena *arena, const ckpt_request *request, const ckpt_key *key,
                     const ckpt_model *model, const char **error_text);

#endif
