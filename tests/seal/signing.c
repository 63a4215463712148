#include "seal/signing.h"

#include "api/request.h"

#include <openssl/pem.h>

void make_keys(const char *name, const char *curve, const char *password)
{
    EVP_PKEY *pair = ckpt_text_is(curve, "ED25519") ? EVP_PKEY_Q_keygen(NULL, NULL, curve)
                                                    : EVP_PKEY_Q_keygen(NULL, NULL, "EC", curve);
    BIO *secret = BIO_new_file(text_of("%s.key", name), "w");
    BIO *known = BIO_new_file(text_of("%s.pub", name), "w");
    REQUIRE(pair && secret && known && PEM_write_bio_PUBKEY(known, pair) &&
                PEM_write_bio_PrivateKey(secret, pair, password ? EVP_aes_128_cbc() : NULL, NULL, 0,
                                         NULL, (void *)password),
            "cannot make a key on %s", curve);
    BIO_free(known);
    BIO_free(secret);
    EVP_PKEY_free(pair);
}

void trust_new_key(void)
{
    make_keys("me", "P-256", NULL);
    REQUIRE(ckpt_options_add_rule(test_options(), CKPT_RULE_KEY, "me.pub") == CKPT_OK, "no rule");
}

static ckpt_key *own_key(void)
{
    const char *error_text = NULL;
    ckpt_key *key = ckpt_key_read_private(test_arena(), "me.key", NULL, &error_text);
    REQUIRE(key, "%s", error_text);
    return key;
}

const char *sha256_of(ckpt_bytes bytes)
{
    uint8_t digest[CKPT_HASH_MAX_SIZE];
    REQUIRE(ckpt_hash(CKPT_SHA256, bytes, digest), "cannot hash");
    return ckpt_hex_encode(test_arena(), (ckpt_bytes){digest, CKPT_SHA256_SIZE});
}

const char *try_signing(const char *folder, const char *name, const char *paths)
{
    ckpt_model model = {folder, name};
    for (ckpt_bytes rest = ckpt_bytes_of(paths); rest.size;) {
        ckpt_hashed_file file = {ckpt_arena_text(test_arena(), ckpt_bytes_split(&rest, ' '))};
        const char *digits = sha256_of(read_file(text_of("%s/%s", folder, file.path)));
        REQUIRE(ckpt_hex_decode(ckpt_bytes_of(digits), file.sha256, sizeof file.sha256) &&
                    CKPT_PUSH(test_arena(), &model.files, file),
                "cannot list %s", file.path);
    }
    const char *error_text = NULL;
    ckpt_key *key = own_key();
    ckpt_request request = ckpt_request_of(test_options());
    ckpt_bytes bundle = ckpt_sign(test_arena(), &request, key, &model, &error_text);
    ckpt_key_free(key);
    if (bundle.size)
        write_file(text_of("%s/%s", folder, ckpt_signature_name(test_arena(), &model)), bundle);
    return error_text;
}

void sign_files(const char *folder, const char *name, const char *paths)
{
    const char *error_text = try_signing(folder, name, paths);
    REQUIRE(!error_text, "%s", error_text);
}

static const char *base64_of(ckpt_bytes bytes)
{
    uint8_t *text = ckpt_arena_alloc(test_arena(), 2 * bytes.size + 4);
    REQUIRE(text && EVP_EncodeBlock(text, bytes.data, (int)bytes.size) > 0, "cannot encode");
    return (const char *)text;
}

void sign_payload(const char *path, const char *payload)
{
    const char *message =
        text_of("DSSEv1 28 application/vnd.in-toto+json %zu %s", strlen(payload), payload);
    ckpt_key *key = own_key();
    ckpt_bytes signature = ckpt_key_sign(key, test_arena(), ckpt_bytes_of(message));
    ckpt_key_free(key);
    write_text(path, text_of("{\"mediaType\":\"" CKPT_BUNDLE_TYPE "\",\"dsseEnvelope\":{"
                             "\"payloadType\":\"" CKPT_PAYLOAD_TYPE "\",\"payload\":\"%s\","
                             "\"signatures\":[{\"sig\":\"%s\",\"keyid\":null}]}}",
                             base64_of(ckpt_bytes_of(payload)), base64_of(signature)));
}
