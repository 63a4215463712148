/*
 * The first commit that the Hub names serves for all later requests. The Hub counts requests, so
 * each file is resolved once, and its signed URL is used until that expires.
 */
#include "store/remote/hub/hub.h"

#include <errno.h>

#include "base/map.h"
#include "base/text.h"
#include "net/encoding.h"
#include "net/reply.h"
#include "net/settings.h"
#include "net/url.h"

enum { MOST_HOPS = 10, MOST_PAGES = 100000, COMMIT_DIGITS = 40 };

typedef struct {
    ckpt_service service;
    const char *endpoint, *authorization;
    ckpt_hub_address address;

    /* Under the service's lock. */
    const char *commit;
    ckpt_map downloads; /* by version and key: the URL of the bytes */
} hub;

static const char *revision_of(hub *self, ckpt_arena *arena)
{
    pthread_mutex_lock(&self->service.lock);
    const char *revision = self->commit ? self->commit : self->address.revision;
    pthread_mutex_unlock(&self->service.lock);
    return ckpt_url_escape(arena, revision);
}

static void pin_commit(hub *self, const ckpt_reply *reply)
{
    const char *commit = ckpt_reply_header(reply, "x-repo-commit");
    uint8_t id[COMMIT_DIGITS / 2];
    pthread_mutex_lock(&self->service.lock);
    if (!self->commit && commit && ckpt_hex_decode(ckpt_bytes_of(commit), id, sizeof id))
        self->commit = ckpt_arena_string(&self->service.arena, commit);
    pthread_mutex_unlock(&self->service.lock);
}

static ckpt_http_request request_for(const hub *self, ckpt_arena *arena, const char *url)
{
    ckpt_http_request request = {.url = url, .follows_redirects = true};
    (void)CKPT_PUSH(arena, &request.headers, (ckpt_header){"Accept-Encoding", "identity"});
    if (self->authorization && ckpt_url_same_origin(url, self->endpoint))
        (void)CKPT_PUSH(arena, &request.headers,
                        (ckpt_header){"Authorization", self->authorization});
    return request;
}

/* NULL if there are none, or if they repeat the token. */
static const char *words_of(const hub *self, ckpt_arena *arena, const ckpt_reply *reply)
{
    const char *words = ckpt_reply_header(reply, "x-error-message");
    words = words ? words : ckpt_json_text(ckpt_json_from_bytes(arena, reply->body), "error");
    const char *token = self->authorization ? strchr(self->authorization, ' ') + 1 : NULL;
    return ckpt_unless_secret(words, &token, 1);
}

static bool refuse(const hub *self, ckpt_arena *arena, const ckpt_reply *reply,
                   ckpt_failure *failure)
{
    const char *code = ckpt_reply_header(reply, "x-error-code");
    const char *detail = words_of(self, arena, reply);
    if (ckpt_text_is(code, "GatedRepo"))
        detail = "the repository is gated: accept its terms, and set HF_TOKEN";
    /* A token that has expired fails even where none is needed. */
    else if (reply->status == 401 && self->authorization && detail &&
             (!code || strcasestr(detail, "credentials") || strcasestr(detail, "token")))
        detail = ckpt_arena_printf(arena, "%.200s; renew HF_TOKEN, or run hf auth login", detail);
    else if (reply->status == 401 || ckpt_text_is(code, "RepoNotFound"))
        detail = self->authorization
                     ? "there is no such repository, or the token does not open it"
                     : "there is no such repository, or it is private: set HF_TOKEN";
    else if (ckpt_text_is(code, "RevisionNotFound"))
        detail = ckpt_arena_printf(arena, "there is no revision %s", self->address.revision);
    return ckpt_reply_fail(reply, detail, failure);
}

static const char *tree_url(hub *self, ckpt_arena *arena, const char *prefix)
{
    const char *tree = ckpt_arena_printf(arena, "%s/api/%s/%s/tree", self->endpoint,
                                         self->address.kind, self->address.repository);
    const char *slash = prefix[0] ? "/" : "";
    if (self->address.is_bucket)
        return ckpt_arena_printf(arena, "%s%s%s?recursive=false", tree, slash,
                                 ckpt_url_escape(arena, prefix));
    return ckpt_arena_printf(arena, "%s/%s%s%s", tree, revision_of(self, arena), slash,
                             ckpt_url_escape_path(arena, ckpt_path_trim(arena, prefix)));
}

static bool list(ckpt_service *service, ckpt_arena *arena, const char *prefix,
                 ckpt_object_visitor *visit, void *context, ckpt_failure *failure)
{
    hub *self = (hub *)service;
    const char *url = tree_url(self, arena, prefix);
    bool listed = true;
    bool goes_on = true;
    for (unsigned pages = 0; listed && goes_on && url; pages++) {
        ckpt_arena page;
        ckpt_arena_init_child(&page, arena);
        ckpt_http_request request = request_for(self, &page, url);
        ckpt_reply reply = {0};
        listed = ckpt_http_send(service->http, &page, &request, &reply, failure) &&
                 (reply.status == 200 || refuse(self, &page, &reply, failure)) &&
                 ckpt_hub_parse_tree(&page, reply.body, prefix, self->address.is_bucket, visit,
                                     context, &goes_on, failure);
        if (listed)
            pin_commit(self, &reply);
        const char *next = listed ? ckpt_hub_next_page(arena, &reply) : NULL;
        if (next && (pages == MOST_PAGES || ckpt_text_is(next, url)))
            listed = ckpt_failure_set(failure, EPROTO, "the Hub's list of files never ends");
        else if (next && ckpt_text_starts(url, "https:") && !ckpt_text_starts(next, "https:"))
            listed = ckpt_failure_set(failure, EPROTO, "the Hub's list of files leaves https://");
        url = next;
        ckpt_arena_release(&page);
    }
    return listed;
}

static const char *file_url(hub *self, ckpt_arena *arena, const char *key)
{
    if (self->address.is_bucket)
        return ckpt_arena_printf(arena, "%s/buckets/%s/resolve/%s", self->endpoint,
                                 self->address.repository, ckpt_url_escape(arena, key));
    bool is_model = ckpt_text_is(self->address.kind, "models");
    return ckpt_arena_printf(arena, "%s%s%s/%s/resolve/%s/%s", self->endpoint, is_model ? "" : "/",
                             is_model ? "" : self->address.kind, self->address.repository,
                             revision_of(self, arena), ckpt_url_escape_path(arena, key));
}

/* The facts are in the last reply that is the Hub's own: a download server's ETag is no hash. */
static bool resolve(hub *self, ckpt_arena *arena, const char *key, ckpt_object *object,
                    const char **download, ckpt_failure *failure)
{
    const char *url = file_url(self, arena, key);
    for (unsigned hops = 0; hops < MOST_HOPS; hops++) {
        ckpt_http_request request = request_for(self, arena, url);
        request.method = "HEAD";
        request.follows_redirects = false;
        ckpt_reply reply;
        if (!ckpt_http_send(self->service.http, arena, &request, &reply, failure))
            return false;
        bool redirects = ckpt_reply_is_redirect(&reply);
        if (!redirects && reply.status != 200)
            return refuse(self, arena, &reply, failure);
        if (redirects && !(url = ckpt_reply_location(arena, &reply, failure)))
            return false;
        if (redirects && !ckpt_reply_header(&reply, "x-linked-size"))
            continue;
        if (!ckpt_hub_parse_file(arena, &reply, self->address.is_bucket, object, failure))
            return false;
        pin_commit(self, &reply);
        bool is_pinned = redirects || self->address.is_bucket ||
                         strstr(url, ckpt_reply_header(&reply, "x-repo-commit"));
        *download = is_pinned ? url : file_url(self, arena, key);
        return true;
    }
    return ckpt_failure_set(failure, EPROTO, "the Hub redirects more than %d times", MOST_HOPS);
}

static bool stat_file(ckpt_service *service, ckpt_arena *arena, const char *key,
                      ckpt_object *object, ckpt_failure *failure)
{
    const char *download;
    return resolve((hub *)service, arena, key, object, &download, failure);
}

/* NULL with a failure. */
static const char *download_url(hub *self, ckpt_arena *arena, const char *key,
                                const ckpt_object *wanted, bool is_expired, ckpt_failure *failure)
{
    ckpt_bytes name = ckpt_bytes_of(
        ckpt_arena_printf(arena, "%s/%s", wanted->version ? wanted->version : "", key));
    pthread_mutex_lock(&self->service.lock);
    const ckpt_map_value *known = ckpt_map_get(&self->downloads, name);
    const char *url = known && !is_expired ? known->pointer : NULL;
    pthread_mutex_unlock(&self->service.lock);
    ckpt_object now = {0};
    if (url || !resolve(self, arena, key, &now, &url, failure))
        return url;
    if (now.size != wanted->size ||
        (now.version && wanted->version && !ckpt_text_is(now.version, wanted->version))) {
        ckpt_failure_set(failure, ESTALE, "%s",
                         self->address.is_bucket ? "it has been replaced"
                                                 : "a new commit has replaced it");
        return NULL;
    }
    pthread_mutex_lock(&self->service.lock);
    name = ckpt_arena_copy(&self->service.arena, name);
    const char *kept = ckpt_arena_string(&self->service.arena, url);
    ckpt_map_value *value = self->service.arena.state == CKPT_ARENA_OK
                                ? ckpt_map_put(&self->service.arena, &self->downloads, name, NULL)
                                : NULL;
    if (value)
        value->pointer = (void *)kept;
    pthread_mutex_unlock(&self->service.lock);
    return url;
}

static bool read_file(ckpt_service *service, ckpt_arena *arena, const char *key,
                      const ckpt_object *object, uint64_t offset, void *buffer, size_t size,
                      ckpt_failure *failure)
{
    hub *self = (hub *)service;
    for (bool is_expired = false;; is_expired = true) {
        const char *url = download_url(self, arena, key, object, is_expired, failure);
        if (!url)
            return false;
        ckpt_http_request request = request_for(self, arena, url);
        request.buffer = buffer;
        request.buffer_size = size;
        ckpt_reply reply;
        if (!ckpt_http_get_range(service->http, arena, &request, offset, object->size, &reply,
                                 failure))
            return false;
        const char *served = ckpt_reply_header(&reply, "x-xet-hash");
        if (self->address.is_bucket && served && object->version &&
            !ckpt_text_is(served, object->version))
            return ckpt_failure_set(failure, ESTALE, "it has been replaced");
        if (reply.status / 100 == 2)
            return true;
        if (is_expired || (reply.status != 403 && reply.status != 401))
            return refuse(self, arena, &reply, failure);
    }
}

static bool configure(ckpt_service *service, const char *url, ckpt_service_settings *settings,
                      const char **key, ckpt_failure *failure)
{
    (void)settings;
    static const char *const offline[] = {"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"};
    hub *self = (hub *)service;
    ckpt_arena *arena = &service->arena;
    const char *endpoint = ckpt_variable("HF_ENDPOINT");
    const char *token = ckpt_hub_token(arena);
    self->endpoint = ckpt_path_trim(arena, endpoint ? endpoint : "https://huggingface.co");
    self->authorization = token ? ckpt_arena_printf(arena, "Bearer %s", token) : NULL;
    if (!ckpt_hub_parse_url(arena, url, &self->address))
        return ckpt_failure_set(
            failure, EINVAL,
            "expected hf://[datasets/|spaces/|kernels/]ORG/REPO[@REVISION]/PATH "
            "or hf://buckets/ORG/NAME/PATH");
    *key = self->address.key;
    for (size_t i = 0; i < CKPT_COUNT(offline); i++)
        if (ckpt_variable_is_on(offline[i]))
            return ckpt_failure_set(failure, ENETDOWN, "%s forbids asking the Hub", offline[i]);
    return ckpt_url_is_http(self->endpoint) ||
           ckpt_failure_set(failure, EINVAL, "HF_ENDPOINT is not an http:// or https:// URL");
}

const ckpt_service_kind ckpt_hub_kind = {
    .size = sizeof(hub),
    .operations = {.list = list, .stat = stat_file, .read = read_file},
    .configure = configure,
};
