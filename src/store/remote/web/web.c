#include "store/remote/web/web.h"

#include <errno.h>

#include "base/pool.h"
#include "base/text.h"
#include "net/encoding.h"
#include "net/reply.h"
#include "net/url.h"

enum {
    STATS_AT_ONCE = 8,
    /* Each name on an index page costs a request, which a mere neighbour is not worth. */
    MOST_NEIGHBOURS = 256,
};

typedef struct {
    ckpt_service service;
    const char *origin; /* with the user and the password */
    const char *query;  /* with its '?'. It may be a signature, and is sent for every file. */
    const char *key, *spelled_key;
} web;

static const char *url_of(const web *self, ckpt_arena *arena, const char *key)
{
    /* A signature covers the path as it was spelled. */
    bool is_as_given = ckpt_text_is(key, self->key) && self->query[0];
    return ckpt_arena_printf(arena, "%s/%s%s", self->origin,
                             is_as_given ? self->spelled_key : ckpt_url_escape_path(arena, key),
                             self->query);
}

static bool is_page(const ckpt_reply *reply)
{
    const char *type = ckpt_reply_header(reply, "content-type");
    return type && ckpt_text_starts(type, "text/html");
}

/* What changes when the file does; NULL if the server does not say. */
static const char *version_in(const ckpt_reply *reply)
{
    const char *tag = ckpt_reply_header(reply, "etag");
    return tag ? tag : ckpt_reply_header(reply, "last-modified");
}

static bool size_in(const ckpt_reply *reply, uint64_t *size)
{
    uint64_t first = 0;
    uint64_t last = 0;
    *size = 0;
    if (reply->status == 416)
        return true;
    if (ckpt_reply_header(reply, "content-range"))
        return ckpt_reply_range(reply, &first, &last, size) && *size != CKPT_UNKNOWN;
    *size = reply->body.size;
    return reply->status == 200 &&
           (ckpt_reply_number(reply, "content-length", size) || !reply->has_more);
}

static bool ends_with_slash(const char *url)
{
    ckpt_url parts;
    return ckpt_url_split(url, &parts) && ckpt_bytes_ends(parts.path, CKPT_LITERAL("/"));
}

/* By a GET of one byte, since a signed URL is good for one method only. */
static bool stat_file(ckpt_service *service, ckpt_arena *arena, const char *key,
                      ckpt_object *object, ckpt_failure *failure)
{
    const web *self = (web *)service;
    uint8_t start[4096];
    ckpt_http_request request = {.url = url_of(self, arena, key),
                                 .buffer = start,
                                 .buffer_size = sizeof start,
                                 .range = "0-0",
                                 .follows_redirects = true};
    ckpt_reply reply;
    if (!ckpt_http_send(service->http, arena, &request, &reply, failure))
        return false;
    bool has_content = reply.status / 100 == 2 || reply.status == 416;
    if (ends_with_slash(reply.url) &&
        ckpt_text_starts(ckpt_url_shown(arena, reply.url), ckpt_url_shown(arena, request.url)))
        return ckpt_failure_set(failure, EISDIR, "it is a folder");
    if (!has_content)
        return ckpt_reply_fail(&reply, NULL, failure);
    /* Some servers answer any name with a page, and so does a proxy that wants a login. */
    if (is_page(&reply) && !ckpt_text_matches(key, "*.htm*"))
        return ckpt_failure_set(failure, EACCES, "the server sent a web page instead of a file");
    const char *encoding = ckpt_reply_header(&reply, "content-encoding");
    *object = (ckpt_object){
        .mtime = ckpt_time_from_http(ckpt_reply_header(&reply, "last-modified")),
        .version = reply.status == 416 ? NULL : version_in(&reply),
        .has_all_sums = true,
        .error_text = ckpt_is_packed_for_transport(encoding, key) ? CKPT_PACKED_ERROR : NULL,
    };
    return size_in(&reply, &object->size) ||
           ckpt_failure_set(failure, EPROTO, "the server does not tell the file's size");
}

/* Servers ignore If-Match or drop it at a redirect, so each reply's version is compared instead. */
static bool read_file(ckpt_service *service, ckpt_arena *arena, const char *key,
                      const ckpt_object *object, uint64_t offset, void *buffer, size_t size,
                      ckpt_failure *failure)
{
    ckpt_http_request request = {.url = url_of((web *)service, arena, key),
                                 .buffer = buffer,
                                 .buffer_size = size,
                                 .follows_redirects = true};
    ckpt_reply reply;
    bool read =
        ckpt_http_get_range(service->http, arena, &request, offset, object->size, &reply, failure);
    const char *version = reply.status / 100 == 2 ? version_in(&reply) : NULL;
    if (version && object->version && !ckpt_text_is(version, object->version))
        return ckpt_failure_set(failure, ESTALE, "it has been replaced");
    return read && (reply.status / 100 == 2 || ckpt_reply_fail(&reply, NULL, failure));
}

static bool add_linked_names(web *self, ckpt_arena *arena, const char *prefix, ckpt_strings *names,
                             ckpt_failure *failure)
{
    ckpt_http_request request = {.url = url_of(self, arena, prefix), .follows_redirects = true};
    ckpt_reply reply;
    if (!ckpt_http_send(self->service.http, arena, &request, &reply, failure))
        return false;
    if (reply.status == 200)
        ckpt_web_linked_names(arena, reply.body, ckpt_arena_printf(arena, "/%s", prefix), names);
    return reply.status == 200 ||
           ckpt_reply_fail(&reply,
                           reply.status / 100 == 4
                               ? "it does not list this folder, so name a file or a prefix in it"
                               : NULL,
                           failure);
}

typedef struct {
    const char *name, *key;
    ckpt_object object;
    char version[256];
    ckpt_failure failure;
} guess;

typedef struct {
    web *self;
    guess *guesses;
} guessing;

static void try_guess(void *context, size_t index)
{
    const guessing *work = context;
    guess *one = &work->guesses[index];
    ckpt_arena arena;
    ckpt_arena_init(&arena, work->self->service.arena.heap, CKPT_UNKNOWN);
    if (ckpt_text_ends(one->key, "/")) {
        one->failure.error = EISDIR;
    } else if (stat_file(&work->self->service, &arena, one->key, &one->object, &one->failure)) {
        const char *version = one->object.version;
        bool fits = version && strlen(version) < sizeof one->version;
        one->object.version = fits ? memcpy(one->version, version, strlen(version) + 1) : NULL;
    }
    if (arena.state != CKPT_ARENA_OK)
        ckpt_failure_no_memory(&one->failure);
    ckpt_arena_release(&arena);
}

static bool visit_those_there(web *self, ckpt_arena *arena, const char *prefix, ckpt_strings names,
                              bool may_skip, ckpt_object_visitor *visit, void *context,
                              ckpt_failure *failure)
{
    guessing work = {self, ckpt_arena_array(arena, names.count, sizeof(guess))};
    for (size_t i = 0; work.guesses && i < names.count; i++)
        work.guesses[i] = (guess){ckpt_path_trim(arena, names.items[i]),
                                  ckpt_arena_printf(arena, "%s%s", prefix, names.items[i])};
    ckpt_pool *pool = CKPT_NEW(arena, ckpt_pool);
    if (!work.guesses || !pool || arena->state != CKPT_ARENA_OK)
        return ckpt_failure_no_memory(failure);
    ckpt_pool_init(pool, STATS_AT_ONCE);
    ckpt_pool_run(pool, 1, names.count, try_guess, &work);
    ckpt_pool_release(pool);
    for (const guess *one = work.guesses; one < work.guesses + names.count; one++) {
        int error = one->failure.error;
        if (error == ENOENT || (error == EACCES && may_skip))
            continue;
        if (error && error != EISDIR)
            return ckpt_failure_set(failure, error, "%s: %s", one->name, one->failure.text);
        if (!visit(context, one->name, error ? NULL : &one->object))
            break;
    }
    return true;
}

/* A folder above the target is listed only as far as that is cheap, and may hold anything. */
static bool list(ckpt_service *service, ckpt_arena *arena, const char *prefix,
                 ckpt_object_visitor *visit, void *context, ckpt_failure *failure)
{
    web *self = (web *)service;
    const char *name = ckpt_text_starts(self->key, prefix) ? self->key + strlen(prefix) : "";
    bool is_above = name[0] != '\0';
    if (strchr(name, '/'))
        return true;
    ckpt_strings names = {0};
    ckpt_failure unlisted = {0};
    if (!add_linked_names(self, arena, prefix, &names, is_above ? &unlisted : failure) && !is_above)
        return false;
    if (is_above && names.count > MOST_NEIGHBOURS)
        names.count = 0;
    if (is_above)
        ckpt_web_related_names(arena, name, &names);
    return visit_those_there(self, arena, prefix, names, is_above, visit, context, failure);
}

static bool configure(ckpt_service *service, const char *url, ckpt_service_settings *settings,
                      const char **key, ckpt_failure *failure)
{
    (void)settings;
    web *self = (web *)service;
    ckpt_arena *arena = &service->arena;
    ckpt_url parts;
    if (!ckpt_url_split(url, &parts) || parts.host.size == 0)
        return ckpt_failure_set(failure, EINVAL, "the URL names no host");
    self->origin =
        ckpt_arena_printf(arena, "%.*s", (int)((const char *)parts.path.data - url), url);
    self->query = parts.query.size
                      ? ckpt_arena_printf(arena, "?%s", ckpt_arena_text(arena, parts.query))
                      : "";
    self->spelled_key = ckpt_arena_text(arena, ckpt_bytes_after(parts.path, 1));
    *key = self->key = ckpt_url_unescape(arena, ckpt_bytes_after(parts.path, 1));
    return true;
}

const ckpt_service_kind ckpt_web_kind = {
    .size = sizeof(web),
    .operations = {.lists_partly = true, .list = list, .stat = stat_file, .read = read_file},
    .configure = configure,
};
