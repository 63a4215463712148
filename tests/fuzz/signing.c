#include "fuzz/signing.h"

#include <openssl/pem.h>
#include <sys/mman.h>

#include "seal/signature_layout.h"

static EVP_PKEY *pair;
static char path[64];

const char *fuzz_public_key(void)
{
    if (pair)
        return path;
    pair = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
    int descriptor = memfd_create("key", MFD_CLOEXEC);
    BIO *file = BIO_new_fd(descriptor, BIO_NOCLOSE);
    FUZZ_REQUIRE(pair && file && PEM_write_bio_PUBKEY(file, pair));
    BIO_free(file);
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    return path;
}

static const char *base64_of(ckpt_arena *arena, ckpt_bytes bytes)
{
    uint8_t *text = ckpt_arena_alloc(arena, 2 * bytes.size + 4);
    FUZZ_REQUIRE(text && EVP_EncodeBlock(text, bytes.data, (int)bytes.size) >= 0);
    return (const char *)text;
}

ckpt_bytes fuzz_sign(ckpt_arena *arena, ckpt_bytes statement)
{
    fuzz_public_key();
    ckpt_bytes message = ckpt_signed_message(arena, statement);
    uint8_t signature[80];
    size_t size = sizeof signature;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    FUZZ_REQUIRE(context && EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, pair) == 1 &&
                 EVP_DigestSign(context, signature, &size, message.data, message.size) == 1);
    EVP_MD_CTX_free(context);
    return ckpt_bytes_of(ckpt_arena_printf(
        arena,
        "{\"mediaType\":\"" CKPT_BUNDLE_TYPE
        "\",\"dsseEnvelope\":{\"payloadType\":\"" CKPT_PAYLOAD_TYPE
        "\",\"payload\":\"%s\",\"signatures\":[{\"sig\":\"%s\"}]}}",
        base64_of(arena, statement), base64_of(arena, (ckpt_bytes){signature, size})));
}
