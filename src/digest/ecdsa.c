#include "digest/ecdsa.h"

#include <errno.h>
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/text.h"
#include "digest/hash.h"

/* Far more than a key with a preamble takes. */
enum { MOST_PEM_SIZE = 32 * 1024 };

struct ckpt_key {
    EVP_PKEY *pair;
    const EVP_MD *hash;
    char fingerprint[2 * CKPT_SHA256_SIZE + 1];
};

static const EVP_MD *hash_for(const EVP_PKEY *pair)
{
    static const struct {
        const char *name;
        const EVP_MD *(*hash)(void);
    } curves[] = {{"prime256v1", EVP_sha256}, {"secp384r1", EVP_sha384}, {"secp521r1", EVP_sha512}};
    char name[64];
    if (!EVP_PKEY_is_a(pair, "EC") || !EVP_PKEY_get_group_name(pair, name, sizeof name, NULL))
        return NULL;
    for (size_t i = 0; i < CKPT_COUNT(curves); i++)
        if (ckpt_text_is(name, curves[i].name))
            return curves[i].hash();
    return NULL;
}

/* One key has several spellings, and the fingerprint is of the plainest. */
static bool take_fingerprint(ckpt_key *key, ckpt_arena *arena)
{
    BIO *memory = BIO_new(BIO_s_mem());
    char *text = NULL;
    bool is_written =
        memory &&
        EVP_PKEY_set_utf8_string_param(key->pair, OSSL_PKEY_PARAM_EC_POINT_CONVERSION_FORMAT,
                                       OSSL_PKEY_EC_POINT_CONVERSION_FORMAT_UNCOMPRESSED) &&
        EVP_PKEY_set_utf8_string_param(key->pair, OSSL_PKEY_PARAM_EC_ENCODING,
                                       OSSL_PKEY_EC_ENCODING_GROUP) &&
        PEM_write_bio_PUBKEY(memory, key->pair);
    size_t size = is_written ? (size_t)BIO_get_mem_data(memory, &text) : 0;
    uint8_t digest[CKPT_HASH_MAX_SIZE];
    if (size && ckpt_hash(CKPT_SHA256, (ckpt_bytes){(const uint8_t *)text, size}, digest))
        (void)snprintf(key->fingerprint, sizeof key->fingerprint, "%s",
                       ckpt_hex_encode(arena, (ckpt_bytes){digest, CKPT_SHA256_SIZE}));
    BIO_free(memory);
    return key->fingerprint[0] != '\0';
}

/* Stands in for OpenSSL's own, which would prompt at the terminal. */
static int give_password(char *buffer, int size, int is_writing, void *password)
{
    (void)is_writing;
    int length = password ? snprintf(buffer, (size_t)size, "%s", (const char *)password) : -1;
    return length < size ? length : -1;
}

typedef struct {
    const char *path, *password;
    bool is_private;
} request;

static const char *why_no_key(ckpt_bytes text, const request *wanted)
{
    bool has_private = ckpt_bytes_contain(text, "PRIVATE KEY-----");
    if (!wanted->is_private)
        return has_private ? "it is a private key; `openssl pkey -pubout` gives the public one"
                           : "it holds no public key in PEM form";
    if (has_private && ckpt_bytes_contain(text, "ENCRYPTED"))
        return wanted->password ? "the password does not open this key"
                                : "the key is encrypted, and no password was given";
    return "it holds no private key in PEM form";
}

/* Returns why not, or NULL. */
static const char *decode(ckpt_key *key, ckpt_arena *arena, ckpt_bytes text, const request *wanted)
{
    BIO *source = BIO_new_mem_buf(text.data, (int)text.size);
    if (source && wanted->is_private)
        key->pair = PEM_read_bio_PrivateKey(source, NULL, give_password, (void *)wanted->password);
    else if (source)
        key->pair = PEM_read_bio_PUBKEY(source, NULL, give_password, NULL);
    BIO_free(source);
    if (!key->pair)
        return why_no_key(text, wanted);
    key->hash = hash_for(key->pair);
    if (!key->hash)
        return "model signatures need an elliptic-curve key on P-256, P-384 or P-521";
    return take_fingerprint(key, arena) ? NULL : "there is not enough memory to read the key";
}

static int read_text(const char *path, uint8_t text[MOST_PEM_SIZE], size_t *size)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return errno;
    (void)setvbuf(file, NULL, _IONBF, 0); /* leaves no copy of a secret behind */
    *size = fread(text, 1, MOST_PEM_SIZE, file);
    int error = ferror(file) ? errno : 0;
    (void)fclose(file);
    return error;
}

static ckpt_key *read_key(ckpt_arena *arena, const request *wanted, const char **error_text)
{
    uint8_t text[MOST_PEM_SIZE];
    size_t size = 0;
    ckpt_key *key = calloc(1, sizeof *key);
    int error = key ? read_text(wanted->path, text, &size) : ENOMEM;
    ckpt_phrase failure = ckpt_errno_text(error);
    ERR_set_mark();
    const char *reason =
        error ? failure.text : decode(key, arena, (ckpt_bytes){text, size}, wanted);
    ERR_pop_to_mark();
    OPENSSL_cleanse(text, size);
    if (!reason)
        return key;
    *error_text = ckpt_arena_printf(arena, "%s: %s", wanted->path, reason);
    ckpt_key_free(key);
    return NULL;
}

ckpt_key *ckpt_key_read_public(ckpt_arena *arena, const char *path, const char **error_text)
{
    return read_key(arena, &(request){path}, error_text);
}

ckpt_key *ckpt_key_read_private(ckpt_arena *arena, const char *path, const char *password,
                                const char **error_text)
{
    return read_key(arena, &(request){path, password, true}, error_text);
}

void ckpt_key_free(ckpt_key *key)
{
    if (key)
        EVP_PKEY_free(key->pair);
    free(key);
}

const char *ckpt_key_fingerprint(const ckpt_key *key)
{
    return key->fingerprint;
}

ckpt_bytes ckpt_key_sign(const ckpt_key *key, ckpt_arena *arena, ckpt_bytes message)
{
    size_t size = (size_t)EVP_PKEY_get_size(key->pair);
    uint8_t *signature = ckpt_arena_alloc(arena, size);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool is_signed = signature && context &&
                     EVP_DigestSignInit(context, NULL, key->hash, NULL, key->pair) == 1 &&
                     EVP_DigestSign(context, signature, &size, message.data, message.size) == 1;
    EVP_MD_CTX_free(context);
    return (ckpt_bytes){signature, is_signed ? size : 0};
}

bool ckpt_key_verifies(const ckpt_key *key, ckpt_bytes message, ckpt_bytes signature)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    ERR_set_mark();
    bool verifies =
        context && EVP_DigestVerifyInit(context, NULL, key->hash, NULL, key->pair) == 1 &&
        EVP_DigestVerify(context, signature.data, signature.size, message.data, message.size) == 1;
    ERR_pop_to_mark();
    EVP_MD_CTX_free(context);
    return verifies;
}
