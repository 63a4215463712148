#include "store/remote/gcs/gcs.h"

#include <errno.h>

#include "base/map.h"
#include "base/text.h"
#include "ckptcheck.h"
#include "net/settings.h"
#include "net/url.h"
#include "store/remote/gcs/bucket.h"

typedef struct {
    const char *prefix;
    ckpt_object_visitor *visit;
    void *context;
    bool is_deep;
    ckpt_gcs_page page;
} listing;

static bool parse_page(ckpt_gcs_call *call, ckpt_bytes body)
{
    listing *list = call->result;
    return ckpt_gcs_parse_page(call->arena, body, list->prefix, list->is_deep, &list->page);
}

/* Leaves the token of the next page in the listing, unless the visitor has had enough. */
static bool visit_page(ckpt_gcs *gcs, ckpt_arena *arena, listing *list, const char *token,
                       ckpt_failure *failure)
{
    const char *url = ckpt_arena_printf(
        arena, "%s/storage/v1/b/%s/o?prefix=%s%s&prettyPrint=false&fields=%s%s%s", gcs->endpoint,
        gcs->name, ckpt_url_escape(arena, list->prefix), list->is_deep ? "" : "&delimiter=%2F",
        ckpt_url_escape(arena, "nextPageToken,prefixes,items(bucket,name,size,generation,updated,"
                               "crc32c,contentEncoding,metadata)"),
        token ? "&pageToken=" : "", token ? ckpt_url_escape(arena, token) : "");
    ckpt_gcs_call call;
    ckpt_gcs_call_init(&call, gcs, arena, "GET", url);
    call.parse = parse_page;
    call.result = list;
    if (!ckpt_gcs_send(&call, failure) || !ckpt_gcs_succeeded(&call, failure))
        return false;
    CKPT_EACH (entry, &list->page.entries) {
        if (!list->visit(list->context, entry->name, entry->is_folder ? NULL : &entry->object)) {
            list->page.next = NULL;
            break;
        }
    }
    return true;
}

static bool list_pages(ckpt_service *service, ckpt_arena *arena, listing list,
                       ckpt_failure *failure)
{
    ckpt_map tokens = {0};
    for (const char *token = NULL;;) {
        ckpt_arena scratch;
        ckpt_arena_init_child(&scratch, arena);
        bool is_visited = visit_page((ckpt_gcs *)service, &scratch, &list, token, failure);
        token = is_visited ? ckpt_arena_string(arena, list.page.next) : NULL;
        ckpt_arena_release(&scratch);
        if (!token)
            return is_visited;
        bool is_new = false;
        if (!ckpt_map_put(arena, &tokens, ckpt_bytes_of(token), &is_new) || !token[0])
            return ckpt_failure_no_memory(failure);
        if (!is_new)
            return ckpt_failure_set(failure, EPROTO, "the server's listing goes round in a circle");
    }
}

static bool gcs_list(ckpt_service *service, ckpt_arena *arena, const char *prefix,
                     ckpt_object_visitor *visit, void *context, ckpt_failure *failure)
{
    return list_pages(service, arena, (listing){prefix, visit, context}, failure);
}

static bool gcs_list_deep(ckpt_service *service, ckpt_arena *arena, const char *prefix,
                          ckpt_object_visitor *visit, void *context, ckpt_failure *failure)
{
    return list_pages(service, arena, (listing){prefix, visit, context, true}, failure);
}

static bool parse_object(ckpt_gcs_call *call, ckpt_bytes body)
{
    return ckpt_gcs_parse_object(call->arena, body, call->result);
}

static bool gcs_stat(ckpt_service *service, ckpt_arena *arena, const char *key, ckpt_object *object,
                     ckpt_failure *failure)
{
    ckpt_gcs *gcs = (ckpt_gcs *)service;
    /* No object has such a name, and the address would be that of something else. */
    if (!key[0] || ckpt_text_is(key, ".") || ckpt_text_is(key, ".."))
        return ckpt_failure_set(failure, ENOENT, "there is no such object");
    ckpt_gcs_call call;
    ckpt_gcs_call_init(&call, gcs, arena, "GET", ckpt_gcs_object_url(gcs, arena, key, ""));
    call.parse = parse_object;
    call.result = object;
    return ckpt_gcs_send(&call, failure) && ckpt_gcs_succeeded(&call, failure);
}

static bool gcs_read(ckpt_service *service, ckpt_arena *arena, const char *key,
                     const ckpt_object *object, uint64_t offset, void *buffer, size_t size,
                     ckpt_failure *failure)
{
    ckpt_gcs *gcs = (ckpt_gcs *)service;
    if (size == 0)
        return true;
    const char *version = object->version;
    const char *query = ckpt_arena_printf(arena, "?alt=media%s%s", version ? "&generation=" : "",
                                          version ? ckpt_url_escape(arena, version) : "");
    ckpt_gcs_call call;
    ckpt_gcs_call_init(&call, gcs, arena, "GET", ckpt_gcs_object_url(gcs, arena, key, query));
    call.request.buffer = buffer;
    call.request.buffer_size = size;
    call.request.follows_redirects = true;
    bool is_answered = ckpt_http_get_range(service->http, arena, &call.request, offset,
                                           object->size, &call.reply, failure);
    /* Metadata can change without a new generation. */
    if (ckpt_text_is(ckpt_reply_header(&call.reply, "x-goog-stored-content-encoding"), "gzip"))
        return ckpt_failure_set(failure, ENOTSUP, CKPT_PACKED_ERROR);
    if (!is_answered)
        return false;
    const char *served = ckpt_reply_header(&call.reply, "x-goog-generation");
    if (version && (call.reply.status == 404 || (served && !ckpt_text_is(served, version))))
        return ckpt_failure_set(failure, ESTALE, "the object has been replaced or removed");
    return ckpt_gcs_succeeded(&call, failure);
}

/* An object that is gone is no failure: the reply to an earlier attempt may have been lost. */
static bool gcs_remove(ckpt_service *service, ckpt_arena *arena, const char *key,
                       const char *version, ckpt_failure *failure)
{
    ckpt_gcs *gcs = (ckpt_gcs *)service;
    const char *query =
        version ? ckpt_arena_printf(arena, "?ifGenerationMatch=%s", ckpt_url_escape(arena, version))
                : "";
    ckpt_gcs_call call;
    ckpt_gcs_call_init(&call, gcs, arena, "DELETE", ckpt_gcs_object_url(gcs, arena, key, query));
    return ckpt_gcs_send(&call, failure) &&
           (call.reply.status == 404 || ckpt_gcs_succeeded(&call, failure));
}

static void gcs_release(ckpt_service *service)
{
    free(((ckpt_gcs *)service)->token);
}

/* The emulator's variable may lack a scheme, and gcloud's ends with the API's path. */
static const char *endpoint_from(ckpt_arena *arena, const char *setting, const char *scheme)
{
    static const char api[] = "/storage/v1";
    const char *url = ckpt_path_trim(
        arena, ckpt_arena_printf(arena, "%s%s", ckpt_is_url(setting) ? "" : scheme, setting));
    size_t size = strlen(url) - (ckpt_text_ends(url, api) ? strlen(api) : 0);
    return ckpt_arena_text(arena, ckpt_bytes_first(ckpt_bytes_of(url), size));
}

static bool find_endpoint_and_credentials(ckpt_gcs *gcs, bool may_ask_instance,
                                          ckpt_failure *failure)
{
    ckpt_arena *arena = &gcs->service.arena;
    const char *emulator = ckpt_variable("STORAGE_EMULATOR_HOST");
    const char *variable =
        emulator ? "STORAGE_EMULATOR_HOST" : "CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE";
    const char *setting = ckpt_variable(variable);
    gcs->endpoint = endpoint_from(arena, setting ? setting : "storage.googleapis.com",
                                  emulator ? "http://" : "https://");
    if (!ckpt_url_is_http(gcs->endpoint))
        return ckpt_failure_set(failure, EINVAL, "%s is no HTTP address", variable);
    gcs->credentials.source = "none are sent while STORAGE_EMULATOR_HOST is set";
    return emulator ||
           ckpt_gcs_find_credentials(arena, may_ask_instance, &gcs->credentials, failure);
}

static bool configure(ckpt_service *service, const char *url, ckpt_service_settings *settings,
                      const char **key, ckpt_failure *failure)
{
    ckpt_gcs *gcs = (ckpt_gcs *)service;
    const char *name = strstr(url, "://") + strlen("://");
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789._-");
    if (size == 0 || name[0] == '.' || (name[size] && name[size] != '/'))
        return ckpt_failure_set(failure, EINVAL,
                                "that is not the name of a bucket: write gs://BUCKET/PATH");
    *key = name + size + (name[size] == '/');
    gcs->name = ckpt_arena_printf(&service->arena, "%.*s", (int)size, name);
    gcs->writes = settings->writes;
    return find_endpoint_and_credentials(gcs, settings->may_ask_instance, failure);
}

const ckpt_service_kind ckpt_gcs_kind = {
    .size = sizeof(ckpt_gcs),
    .operations = {.list = gcs_list,
                   .list_deep = gcs_list_deep,
                   .stat = gcs_stat,
                   .read = gcs_read,
                   .release = gcs_release,
                   .put = ckpt_gcs_put,
                   .stage = ckpt_gcs_stage,
                   .abort = ckpt_gcs_abort,
                   .remove = gcs_remove,
                   .copy = ckpt_gcs_copy},
    .configure = configure,
};
