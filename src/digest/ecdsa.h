/* ECDSA on P-256, P-384 and P-521, each with the SHA-2 hash of its size. Signatures are DER. */
#ifndef CKPT_DIGEST_ECDSA_H
#define CKPT_DIGEST_ECDSA_H

#include "base/arena.h"

/* Any number of threads may use one at once. */
typedef struct ckpt_key ckpt_key;

/*
 * These read a PEM file. On failure they give NULL, and in `error_text` a sentence that names the
 * file. `password` may be NULL; none is ever asked for.
 */
ckpt_key *ckpt_key_read_public(ckpt_arena *arena, const char *path, const char **error_text);
ckpt_key *ckpt_key_read_private(ckpt_arena *arena, const char *path, const char *password,
                                const char **error_text);
void ckpt_key_free(ckpt_key *key);

/* The SHA-256, in hex, of the public key as freshly written PEM text. */
const char *ckpt_key_fingerprint(const ckpt_key *key);

/* Empty on failure. */
ckpt_bytes ckpt_key_sign(const ckpt_key *key, ckpt_arena *arena, ckpt_bytes message);

CKPT_MUST_USE bool ckpt_key_verifies(const ckpt_key *key, ckpt_bytes message, ckpt_bytes signature);

#endif
