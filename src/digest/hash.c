#include "digest/hash.h"

#include <openssl/evp.h>

static const struct {
    const char *name;
    size_t size;
    const EVP_MD *(*method)(void);
} kinds[] = {
    [CKPT_HASH_NONE] = {"", 0, EVP_md_null},          [CKPT_SHA1] = {"SHA-1", 20, EVP_sha1},
    [CKPT_GIT_SHA1] = {"git SHA-1", 20, EVP_sha1},    [CKPT_SHA256] = {"SHA-256", 32, EVP_sha256},
    [CKPT_SHA384] = {"SHA-384", 48, EVP_sha384},      [CKPT_SHA512] = {"SHA-512", 64, EVP_sha512},
    [CKPT_BLAKE2B] = {"BLAKE2b", 64, EVP_blake2b512},
};

const char *ckpt_hash_name(ckpt_hash_kind kind)
{
    return kinds[kind].name;
}

size_t ckpt_hash_size(ckpt_hash_kind kind)
{
    return kinds[kind].size;
}

ckpt_hasher *ckpt_hasher_new(ckpt_hash_kind kind, uint64_t size)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool ready = context && EVP_DigestInit_ex(context, kinds[kind].method(), NULL);
    if (ready && kind == CKPT_GIT_SHA1) {
        char header[32];
        int length = snprintf(header, sizeof header, "blob %" PRIu64, size);
        ready = EVP_DigestUpdate(context, header, (size_t)length + 1);
    }
    if (ready)
        return (ckpt_hasher *)context;
    EVP_MD_CTX_free(context);
    return NULL;
}

bool ckpt_hasher_update(ckpt_hasher *hasher, ckpt_bytes bytes)
{
    return EVP_DigestUpdate((EVP_MD_CTX *)hasher, bytes.data, bytes.size);
}

bool ckpt_hasher_finish(ckpt_hasher *hasher, uint8_t digest[CKPT_HASH_MAX_SIZE])
{
    return EVP_DigestFinal_ex((EVP_MD_CTX *)hasher, digest, NULL);
}

void ckpt_hasher_free(ckpt_hasher *hasher)
{
    EVP_MD_CTX_free((EVP_MD_CTX *)hasher);
}

bool ckpt_hash(ckpt_hash_kind kind, ckpt_bytes bytes, uint8_t digest[CKPT_HASH_MAX_SIZE])
{
    ckpt_hasher *hasher = ckpt_hasher_new(kind, bytes.size);
    bool is_done =
        hasher && ckpt_hasher_update(hasher, bytes) && ckpt_hasher_finish(hasher, digest);
    ckpt_hasher_free(hasher);
    return is_done;
}
