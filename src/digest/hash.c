#include "digest/hash.h"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <xxhash.h>

static const struct {
    const char *name;
    size_t size;
    const EVP_MD *(*method)(void); /* NULL for libxxhash's */
} kinds[] = {
    [CKPT_HASH_NONE] = {"", 0, EVP_md_null},
    [CKPT_SHA1] = {"SHA-1", 20, EVP_sha1},
    [CKPT_GIT_SHA1] = {"git SHA-1", 20, EVP_sha1},
    [CKPT_SHA256] = {"SHA-256", 32, EVP_sha256},
    [CKPT_SHA384] = {"SHA-384", 48, EVP_sha384},
    [CKPT_SHA512] = {"SHA-512", 64, EVP_sha512},
    [CKPT_BLAKE2B] = {"BLAKE2b", 64, EVP_blake2b512},
    [CKPT_BLAKE2S] = {"BLAKE2s", 32, EVP_blake2s256},
    [CKPT_MD5] = {"MD5", 16, EVP_md5},
    [CKPT_SHA224] = {"SHA-224", 28, EVP_sha224},
    [CKPT_SHA3_224] = {"SHA3-224", 28, EVP_sha3_224},
    [CKPT_SHA3_256] = {"SHA3-256", 32, EVP_sha3_256},
    [CKPT_SHA3_384] = {"SHA3-384", 48, EVP_sha3_384},
    [CKPT_SHA3_512] = {"SHA3-512", 64, EVP_sha3_512},
    [CKPT_XXH32] = {"XXH32", 4},
    [CKPT_XXH64] = {"XXH64", 8},
    [CKPT_XXH3_64] = {"XXH3-64", 8},
    [CKPT_XXH3_128] = {"XXH3-128", 16},
};

/* One of its states is in use. */
struct ckpt_hasher {
    ckpt_hash_kind kind;
    EVP_MD_CTX *evp;
    XXH32_state_t *xxh32;
    XXH64_state_t *xxh64;
    XXH3_state_t *xxh3; /* the two widths differ only in how they finish */
};

const char *ckpt_hash_name(ckpt_hash_kind kind)
{
    return kinds[kind].name;
}

size_t ckpt_hash_size(ckpt_hash_kind kind)
{
    return kinds[kind].size;
}

bool ckpt_hash_is_withheld(ckpt_hash_kind kind)
{
    if (!kind || !kinds[kind].method)
        return false;
    /* The host program may use OpenSSL too, and must not find our error in its queue. */
    ERR_set_mark();
    EVP_MD *method = EVP_MD_fetch(NULL, EVP_MD_get0_name(kinds[kind].method()), NULL);
    ERR_pop_to_mark();
    EVP_MD_free(method);
    return !method;
}

static bool start(ckpt_hasher *hasher)
{
    switch (hasher->kind) {
    case CKPT_XXH32:
        hasher->xxh32 = XXH32_createState();
        return hasher->xxh32 && XXH32_reset(hasher->xxh32, 0) == XXH_OK;
    case CKPT_XXH64:
        hasher->xxh64 = XXH64_createState();
        return hasher->xxh64 && XXH64_reset(hasher->xxh64, 0) == XXH_OK;
    case CKPT_XXH3_64:
    case CKPT_XXH3_128:
        hasher->xxh3 = XXH3_createState();
        return hasher->xxh3 && XXH3_64bits_reset(hasher->xxh3) == XXH_OK;
    default:
        hasher->evp = EVP_MD_CTX_new();
        return hasher->evp && EVP_DigestInit_ex(hasher->evp, kinds[hasher->kind].method(), NULL);
    }
}

ckpt_hasher *ckpt_hasher_new(ckpt_hash_kind kind, uint64_t size)
{
    ckpt_hasher *hasher = malloc(sizeof *hasher);
    if (!hasher)
        return NULL;
    *hasher = (ckpt_hasher){kind};
    bool ready = start(hasher);
    if (ready && kind == CKPT_GIT_SHA1) {
        char header[32];
        int length = snprintf(header, sizeof header, "blob %" PRIu64, size);
        ready = EVP_DigestUpdate(hasher->evp, header, (size_t)length + 1);
    }
    if (ready)
        return hasher;
    ckpt_hasher_free(hasher);
    return NULL;
}

bool ckpt_hasher_update(ckpt_hasher *hasher, ckpt_bytes bytes)
{
    if (hasher->xxh32)
        return XXH32_update(hasher->xxh32, bytes.data, bytes.size) == XXH_OK;
    if (hasher->xxh64)
        return XXH64_update(hasher->xxh64, bytes.data, bytes.size) == XXH_OK;
    if (hasher->xxh3)
        return XXH3_64bits_update(hasher->xxh3, bytes.data, bytes.size) == XXH_OK;
    return EVP_DigestUpdate(hasher->evp, bytes.data, bytes.size);
}

bool ckpt_hasher_finish(ckpt_hasher *hasher, uint8_t digest[CKPT_HASH_MAX_SIZE])
{
    switch (hasher->kind) {
    case CKPT_XXH32:
        XXH32_canonicalFromHash((XXH32_canonical_t *)digest, XXH32_digest(hasher->xxh32));
        return true;
    case CKPT_XXH64:
        XXH64_canonicalFromHash((XXH64_canonical_t *)digest, XXH64_digest(hasher->xxh64));
        return true;
    case CKPT_XXH3_64:
        XXH64_canonicalFromHash((XXH64_canonical_t *)digest, XXH3_64bits_digest(hasher->xxh3));
        return true;
    case CKPT_XXH3_128:
        XXH128_canonicalFromHash((XXH128_canonical_t *)digest, XXH3_128bits_digest(hasher->xxh3));
        return true;
    default:
        return EVP_DigestFinal_ex(hasher->evp, digest, NULL);
    }
}

void ckpt_hasher_free(ckpt_hasher *hasher)
{
    if (!hasher)
        return;
    EVP_MD_CTX_free(hasher->evp);
    XXH32_freeState(hasher->xxh32);
    XXH64_freeState(hasher->xxh64);
    XXH3_freeState(hasher->xxh3);
    free(hasher);
}

bool ckpt_hash(ckpt_hash_kind kind, ckpt_bytes bytes, uint8_t digest[CKPT_HASH_MAX_SIZE])
{
    ckpt_hasher *hasher = ckpt_hasher_new(kind, bytes.size);
    bool is_done =
        hasher && ckpt_hasher_update(hasher, bytes) && ckpt_hasher_finish(hasher, digest);
    ckpt_hasher_free(hasher);
    return is_done;
}
