#include "net/authorities.h"

#include <curl/curl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <sys/stat.h>

#include "base/text.h"

/* One version of one file. Connections refer to it, so it lasts as long as the process. */
typedef struct bundle {
    struct bundle *next;
    struct stat stat;
    STACK_OF(X509_INFO) * items; /* NULL if it cannot be parsed */
} bundle;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bundle *bundles;

static bool is_same_version(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

static bundle *parse(const char *path, const struct stat *stat)
{
    bundle *made = malloc(sizeof *made);
    if (!made)
        return NULL;
    BIO *file = BIO_new_file(path, "r");
    *made = (bundle){bundles, *stat, file ? PEM_X509_INFO_read_bio(file, NULL, NULL, "") : NULL};
    BIO_free(file);
    ERR_clear_error();
    return bundles = made;
}

static const bundle *load(const char *path)
{
    struct stat now;
    if (stat(path, &now) != 0 || !S_ISREG(now.st_mode))
        return NULL;
    pthread_mutex_lock(&lock);
    const bundle *found = bundles;
    while (found && !is_same_version(&found->stat, &now))
        found = found->next;
    found = found ? found : parse(path, &now);
    pthread_mutex_unlock(&lock);
    return found && sk_X509_INFO_num(found->items) > 0 ? found : NULL;
}

static CURLcode add_certificates(CURL *easy, void *connection, void *context)
{
    (void)easy;
    const bundle *trusted = context;
    X509_STORE *store = SSL_CTX_get_cert_store(connection);
    for (int i = 0; i < sk_X509_INFO_num(trusted->items); i++) {
        X509 *certificate = sk_X509_INFO_value(trusted->items, i)->x509;
        if (certificate && !X509_STORE_add_cert(store, certificate))
            return CURLE_OUT_OF_MEMORY;
    }
    return CURLE_OK;
}

/* A system may have put another build of libcurl in the place of the one that was linked. */
static bool shares_our_openssl(void)
{
    const char *library = curl_version_info(CURLVERSION_NOW)->ssl_version;
    return library && ckpt_text_starts(library, "OpenSSL/3.");
}

/* libcurl gets a file that cannot be used as it is, and says what is wrong with it. */
bool ckpt_trust_bundle(void *easy, const char *url, const char *path)
{
    const bundle *trusted =
        ckpt_text_starts(url, "https:") && shares_our_openssl() ? load(path) : NULL;
    if (!trusted)
        return !curl_easy_setopt(easy, CURLOPT_CAINFO, path);
    return !curl_easy_setopt(easy, CURLOPT_CAINFO, NULL) &&
           !curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, add_certificates) &&
           !curl_easy_setopt(easy, CURLOPT_SSL_CTX_DATA, trusted);
}
