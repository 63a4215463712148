/*
 * What a push found when it checked a file, kept in the object's metadata so that a later check
 * need not download it. ckptcheck-remote(7) describes the text.
 *
 * Copies and rewrites can keep metadata, so the text names the key and the bytes that it is about.
 */
#ifndef CKPT_STORE_REMOTE_PROOF_H
#define CKPT_STORE_REMOTE_PROOF_H

#include "digest/sums.h"

/* The name of the metadata. */
#define CKPT_PROOF_NAME "ckptcheck"

enum { CKPT_PROOF_EXCEPTIONS = 8 };

typedef struct {
    bool exists;
    uint32_t codes;  /* 1 << code, for each kind of bad value that was sought and not found */
    uint64_t layout; /* a digest of the extents that the file's reader described */
    ckpt_sums sums;  /* the CRCs that tell the file from others, and a hash that a record matched */
    ckpt_range exceptions[CKPT_PROOF_EXCEPTIONS]; /* `codes` does not hold for these bytes */
} ckpt_proof;

/* The object that a proof is about. */
typedef struct {
    const char *bucket, *key;
    uint64_t size;
    const ckpt_sums *sums; /* that the store keeps */
    const char *version;   /* may be NULL */
} ckpt_proof_subject;

/* NULL if the proof does not exist. With a version, it holds for that and needs no checksum. */
const char *ckpt_proof_format(ckpt_arena *arena, const ckpt_proof *proof,
                              const ckpt_proof_subject *subject);

/* It exists only if the text, which may be NULL, is understood in full and is about `subject`. */
ckpt_proof ckpt_proof_parse(const char *text, const ckpt_proof_subject *subject);

#endif
