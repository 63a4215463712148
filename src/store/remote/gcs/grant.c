/* RFC 6749, section 6, for a user; RFC 7523 for a service account. */
#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/system.h"
#include "net/encoding.h"
#include "net/url.h"
#include "store/remote/gcs/credentials.h"

enum { ASSERTION_LIFE = 3600 };

/* Empty unless `pem` is an RSA key without a password. */
static ckpt_bytes sign(ckpt_arena *arena, const char *pem, ckpt_bytes message)
{
    char no_password[] = ""; /* or OpenSSL would ask at the terminal */
    BIO *input = BIO_new_mem_buf(pem, -1);
    EVP_PKEY *key = input ? PEM_read_bio_PrivateKey(input, NULL, NULL, no_password) : NULL;
    EVP_MD_CTX *signer = key && EVP_PKEY_is_a(key, "RSA") ? EVP_MD_CTX_new() : NULL;
    size_t size = signer ? (size_t)EVP_PKEY_get_size(key) : 0;
    uint8_t *signature = size ? ckpt_arena_alloc(arena, size) : NULL;
    bool is_signed = signature && EVP_DigestSignInit(signer, NULL, EVP_sha256(), NULL, key) == 1 &&
                     EVP_DigestSign(signer, signature, &size, message.data, message.size) == 1;
    EVP_MD_CTX_free(signer);
    EVP_PKEY_free(key);
    BIO_free(input);
    ERR_clear_error();
    return (ckpt_bytes){signature, is_signed ? size : 0};
}

static bool needs_no_escape(const char *text)
{
    for (const char *at = text; at && *at; at++)
        if (*at < ' ' || *at > '~' || *at == '"' || *at == '\\')
            return false;
    return text != NULL;
}

static const char *assertion(ckpt_arena *arena, const ckpt_gcs_credentials *account, bool writes)
{
    if (!needs_no_escape(account->client))
        return NULL;
    int64_t now = ckpt_wall_clock() / CKPT_SECOND;
    const char *key_id = needs_no_escape(account->key_id)
                             ? ckpt_arena_printf(arena, ",\"kid\":\"%s\"", account->key_id)
                             : "";
    const char *header = ckpt_arena_printf(arena, "{\"alg\":\"RS256\",\"typ\":\"JWT\"%s}", key_id);
    const char *claims = ckpt_arena_printf(
        arena,
        "{\"iss\":\"%s\",\"scope\":\"https://www.googleapis.com/auth/devstorage.read_%s\","
        "\"aud\":\"https://oauth2.googleapis.com/token\",\"iat\":%" PRId64 ",\"exp\":%" PRId64 "}",
        account->client, writes ? "write" : "only", now, now + ASSERTION_LIFE);
    const char *message =
        ckpt_arena_printf(arena, "%s.%s", ckpt_base64_encode_url(arena, ckpt_bytes_of(header)),
                          ckpt_base64_encode_url(arena, ckpt_bytes_of(claims)));
    ckpt_bytes signature = sign(arena, account->secret, ckpt_bytes_of(message));
    return signature.size ? ckpt_arena_printf(arena, "%s.%s", message,
                                              ckpt_base64_encode_url(arena, signature))
                          : NULL;
}

const char *ckpt_gcs_grant(ckpt_arena *arena, const ckpt_gcs_credentials *credentials, bool writes,
                           ckpt_failure *failure)
{
    if (credentials->identity == CKPT_GCS_USER)
        return ckpt_arena_printf(
            arena, "grant_type=refresh_token&client_id=%s&client_secret=%s&refresh_token=%s",
            ckpt_url_escape(arena, credentials->client),
            ckpt_url_escape(arena, credentials->client_secret),
            ckpt_url_escape(arena, credentials->secret));
    const char *token = assertion(arena, credentials, writes);
    if (token)
        return ckpt_arena_printf(
            arena, "grant_type=%s&assertion=%s",
            ckpt_url_escape(arena, "urn:ietf:params:oauth:grant-type:jwt-bearer"), token);
    if (arena->state != CKPT_ARENA_OK)
        ckpt_failure_no_memory(failure);
    else
        ckpt_failure_set(failure, EACCES,
                         "the Google credentials in %s cannot be used: private_key is no RSA key, "
                         "or client_email no address",
                         credentials->source);
    return NULL;
}
