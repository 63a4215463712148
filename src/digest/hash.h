/* The hashes that records of files use. */
#ifndef CKPT_DIGEST_HASH_H
#define CKPT_DIGEST_HASH_H

#include "base/bytes.h"

typedef enum {
    CKPT_HASH_NONE,
    CKPT_SHA1,
    CKPT_GIT_SHA1, /* of "blob SIZE", a NUL and the bytes */
    CKPT_SHA256,
    CKPT_SHA384,
    CKPT_SHA512,
    CKPT_BLAKE2B, /* of 512 bits */
    CKPT_BLAKE2S, /* of 256 bits */
    CKPT_MD5,
    CKPT_SHA224,
    CKPT_SHA3_224,
    CKPT_SHA3_256,
    CKPT_SHA3_384,
    CKPT_SHA3_512,
    /* These show accidents only. Their digests are big-endian, as xxhsum prints them. */
    CKPT_XXH32,
    CKPT_XXH64,
    CKPT_XXH3_64,
    CKPT_XXH3_128,
} ckpt_hash_kind;

enum { CKPT_SHA256_SIZE = 32, CKPT_HASH_MAX_SIZE = 64 };

const char *ckpt_hash_name(ckpt_hash_kind kind);
size_t ckpt_hash_size(ckpt_hash_kind kind);

/* Whether OpenSSL refuses to compute it on this machine, as it does with some in FIPS mode. */
bool ckpt_hash_is_withheld(ckpt_hash_kind kind);

/* False if memory is short. */
CKPT_MUST_USE bool ckpt_hash(ckpt_hash_kind kind, ckpt_bytes bytes,
                             uint8_t digest[CKPT_HASH_MAX_SIZE]);

typedef struct ckpt_hasher ckpt_hasher;

/* For input of `size` bytes. NULL if memory is short. */
ckpt_hasher *ckpt_hasher_new(ckpt_hash_kind kind, uint64_t size);
CKPT_MUST_USE bool ckpt_hasher_update(ckpt_hasher *hasher, ckpt_bytes bytes);
CKPT_MUST_USE bool ckpt_hasher_finish(ckpt_hasher *hasher, uint8_t digest[CKPT_HASH_MAX_SIZE]);
void ckpt_hasher_free(ckpt_hasher *hasher);

#endif
