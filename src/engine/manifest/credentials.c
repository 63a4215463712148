#include "engine/manifest/credentials.h"

#include "engine/options.h"

/* Those with a '/' match the end of a path, and the others a name. */
static const char *const credential_paths[] = {
    /* Environments, and passwords for any host. */
    "*.env", ".env.*", ".envrc", ".netrc", "_netrc", ".git-credentials", ".pgpass", ".pypirc",
    ".npmrc", ".vault-token", ".streamlit/secrets.toml", "gh/hosts.yml", ".gnupg/*",
    /* Key stores. */
    "*.p12", "*.pfx", "*.jks", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519",
    /* Clouds and clusters. */
    ".aws/credentials", ".aws/sso/cache/*", ".aws/cli/cache/*", ".s3cfg", ".boto", ".passwd-s3fs",
    "rclone.conf", ".rclone.conf", "application_default_credentials.json", "client_secret*.json",
    "credentials.json", "gcloud/credentials.db", "gcloud/access_tokens.db",
    "gcloud/legacy_credentials/*", ".azure/msal_token_cache.*", ".azure/accessTokens.json",
    ".docker/config.json", ".kube/config", "kubeconfig",
    /* Services for machine learning. */
    "huggingface/token", ".huggingface/token", "huggingface/stored_tokens", "kaggle.json",
    ".databrickscfg", ".modal.toml", ".comet.config", "clearml.conf", NULL};

/* These show which variables to set, and are meant to be shared. */
static const char *const templates[] = {"*example*",  "*sample", "sample.*",
                                        "*template*", "*.dist",  NULL};

bool ckpt_names_credentials(const char *path)
{
    const char *name = ckpt_path_name(path);
    for (const char *const *glob = credential_paths; *glob; glob++)
        if (strchr(*glob, '/') ? ckpt_path_matches(path, *glob) : ckpt_text_matches(name, *glob))
            return !ckpt_text_matches_any(name, templates);
    return false;
}

/* What the text of a key follows: PEM and OpenSSH, OpenPGP, SSH2, PuTTY, age. */
static const char *const key_openings[] = {"PRIVATE KEY-----", "PRIVATE KEY BLOCK-----",
                                           "PRIVATE KEY ----", "Private-Lines:", "AGE-SECRET-KEY-"};

/* Headers such as "DEK-Info:" may stand between the opening and the first line of base64. */
enum { LONGEST_HEADERS = 256, SHORTEST_LINE = 48 };

static bool is_base64(uint8_t byte)
{
    uint8_t letter = byte | 0x20;
    return (letter >= 'a' && letter <= 'z') || (byte >= '0' && byte <= '9') || byte == '+' ||
           byte == '/';
}

/* Without such a line, the file only speaks of keys, as a manual or a parser does. */
static bool begins_with_key_text(ckpt_bytes bytes)
{
    bytes = ckpt_bytes_first(bytes, LONGEST_HEADERS + SHORTEST_LINE);
    for (size_t i = 0, run = 0; i < bytes.size; i++)
        if ((run = is_base64(bytes.data[i]) ? run + 1 : 0) == SHORTEST_LINE)
            return true;
    return false;
}

static bool has_key_after(ckpt_bytes text, ckpt_bytes opening)
{
    for (size_t at; (at = ckpt_bytes_find(text, opening)) < text.size;)
        if (begins_with_key_text(text = ckpt_bytes_after(text, at + opening.size)))
            return true;
    return false;
}

/*
 * In DER, a private key is one SEQUENCE that opens with a version of one byte: PKCS #1, #8 and #12,
 * and SEC 1. Certificates and public keys open otherwise.
 */
static bool is_der_key(ckpt_bytes bytes)
{
    enum { SEQUENCE = 0x30, LONG_FORM = 0x80, SHORTEST_KEY = 48, LAST_VERSION = 3 };
    if (bytes.size < SHORTEST_KEY || bytes.data[0] != SEQUENCE || bytes.data[1] > LONG_FORM + 2)
        return false;
    size_t width = bytes.data[1] > LONG_FORM ? bytes.data[1] - LONG_FORM : 0;
    size_t size = width == 2 ? ckpt_load_u16be(bytes.data + 2) : bytes.data[1 + width];
    ckpt_bytes body = ckpt_bytes_after(bytes, 2 + width);
    return body.size == size && ckpt_bytes_starts(body, CKPT_LITERAL("\x02\x01")) &&
           body.data[2] <= LAST_VERSION;
}

bool ckpt_holds_private_key(uint8_t *content, size_t size)
{
    if (is_der_key((ckpt_bytes){content, size}))
        return true;
    /* Without its NULs, the UTF-16 that PowerShell writes reads as ASCII. */
    ckpt_bytes text = {content};
    for (size_t i = 0; i < size; i++)
        if (content[i])
            content[text.size++] = content[i];
    for (size_t i = 0; i < CKPT_COUNT(key_openings); i++)
        if (has_key_after(text, ckpt_bytes_of(key_openings[i])))
            return true;
    return false;
}
