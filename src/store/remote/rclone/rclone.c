#include "store/remote/rclone/rclone.h"

#include <errno.h>
#include <stdatomic.h>

#include "base/system.h"
#include "base/text.h"
#include "net/encoding.h"
#include "store/remote/rclone/server.h"

typedef struct {
    ckpt_service service;
    ckpt_rclone_address address;
    ckpt_http_settings waiting;
    atomic_bool has_answered; /* the remote itself, so its settings are right */

    /* Under the service's lock. */
    ckpt_rclone_server server;
    ckpt_failure not_started;
} rclone;

typedef struct {
    rclone *self;
    ckpt_arena *arena;
    ckpt_header authorization;
} call;

static bool prepare(void *context, ckpt_attempt *attempt, ckpt_failure *failure)
{
    (void)attempt;
    return ckpt_rclone_is_running(&((call *)context)->self->server, failure);
}

static ckpt_reply_verdict judge(void *context, const ckpt_reply *reply, ckpt_reply_verdict usual)
{
    (void)usual;
    const call *work = context;
    ckpt_failure failure = {0};
    if (reply->status / 100 == 2)
        work->self->has_answered = true;
    else
        ckpt_rclone_fail(work->arena, reply, &failure);
    return failure.error == EBUSY && work->self->has_answered ? CKPT_REPLY_RETRY : CKPT_REPLY_FINAL;
}

/* The first call starts rclone. The call must stay where it is while the request is in use. */
static bool begin(call *work, const char *path, ckpt_http_request *request, ckpt_failure *failure)
{
    rclone *self = work->self;
    ckpt_arena *lasting = &self->service.arena;
    const char *remote = ckpt_arena_printf(work->arena, "%s%s", self->address.remote,
                                           self->address.top[0] == '/' ? "/" : "");
    if (work->arena->state != CKPT_ARENA_OK)
        return ckpt_failure_no_memory(failure);
    pthread_mutex_lock(&self->service.lock);
    bool is_ready = !self->not_started.error &&
                    (self->server.url || ckpt_rclone_start(&self->server, lasting, remote,
                                                           &self->waiting, &self->not_started));
    if (!is_ready)
        *failure = self->not_started;
    pthread_mutex_unlock(&self->service.lock);
    if (!is_ready)
        return false;
    work->authorization = (ckpt_header){"Authorization", self->server.authorization};
    *request =
        (ckpt_http_request){.url = ckpt_arena_printf(work->arena, "%s/%s", self->server.url, path),
                            .headers = {&work->authorization, 1},
                            .is_loopback = true,
                            .prepare = prepare,
                            .judge = judge,
                            .context = work};
    return true;
}

/* Returns the member of the answer that is named `result`; NULL with a failure. */
static const ckpt_json *ask(rclone *self, ckpt_arena *arena, const char *operation, const char *key,
                            const char *result, ckpt_failure *failure)
{
    const char *path = ckpt_arena_printf(
        arena, "operations/%s?fs=" CKPT_RCLONE_ALIAS "&remote=%s&opt=%s", operation,
        ckpt_url_escape(arena, key), ckpt_url_escape(arena, "{\"noMimeType\":true}"));
    call work = {self, arena};
    ckpt_http_request request;
    ckpt_reply reply;
    if (!begin(&work, path, &request, failure))
        return NULL;
    request.method = "POST";
    request.is_slow = request.is_long = true;
    if (!ckpt_http_send(self->service.http, arena, &request, &reply, failure))
        return NULL;
    const ckpt_json *found = reply.status == 200
                                 ? ckpt_json_member(ckpt_json_from_bytes(arena, reply.body), result)
                                 : NULL;
    if (!found)
        ckpt_rclone_fail(arena, &reply, failure);
    return found;
}

static bool misunderstood(ckpt_failure *failure)
{
    return ckpt_failure_set(failure, EPROTO, "rclone's description of a file is not understood");
}

static bool stat_file(ckpt_service *service, ckpt_arena *arena, const char *key,
                      ckpt_object *object, ckpt_failure *failure)
{
    const ckpt_json *found = ask((rclone *)service, arena, "stat", key, "item", failure);
    ckpt_rclone_item item;
    if (!found)
        return false;
    if (found->type == CKPT_JSON_NULL)
        return ckpt_failure_set(failure, ENOENT, "rclone finds no such file");
    if (!ckpt_rclone_parse_item(found, &item))
        return misunderstood(failure);
    *object = item.object;
    return !item.is_folder || ckpt_failure_set(failure, EISDIR, "it is a folder");
}

/* Whether a folder that could not be listed counts as empty, as a prefix in a bucket would. */
static bool is_no_folder(rclone *self, ckpt_arena *arena, const char *prefix, ckpt_failure *failure)
{
    if (failure->error != EIO || !prefix[0])
        return failure->error == ENOENT;
    ckpt_failure other = {0};
    return stat_file(&self->service, arena, ckpt_path_trim(arena, prefix), &(ckpt_object){0},
                     &other) ||
           other.error == ENOENT;
}

static bool list(ckpt_service *service, ckpt_arena *arena, const char *prefix,
                 ckpt_object_visitor *visit, void *context, ckpt_failure *failure)
{
    rclone *self = (rclone *)service;
    ckpt_failure unlisted = {0};
    const ckpt_json *items =
        ask(self, arena, "list", ckpt_path_trim(arena, prefix), "list", &unlisted);
    if (!items && is_no_folder(self, arena, prefix, &unlisted))
        return true;
    if (!items) {
        /* A key that opens one container may not list them, and backends say so in many ways. */
        bool is_above = ckpt_text_starts(self->address.key, prefix) &&
                        self->address.key[strlen(prefix)] && unlisted.error == EIO;
        return ckpt_failure_set(failure, is_above ? EACCES : unlisted.error, "%s", unlisted.text);
    }
    if (items->type != CKPT_JSON_ARRAY)
        return misunderstood(failure);
    CKPT_JSON_EACH (each, items) {
        ckpt_rclone_item item;
        if (!ckpt_rclone_parse_item(each, &item))
            return misunderstood(failure);
        /* Asked to list a file, some backends give the file itself. */
        const char *path = ckpt_json_text(each, "Path");
        bool is_inside = path && ckpt_text_starts(path, prefix) && path[strlen(prefix)];
        if (is_inside && !visit(context, item.name, item.is_folder ? NULL : &item.object))
            break;
    }
    return true;
}

static bool read_file(ckpt_service *service, ckpt_arena *arena, const char *key,
                      const ckpt_object *object, uint64_t offset, void *buffer, size_t size,
                      ckpt_failure *failure)
{
    const char *path = ckpt_arena_printf(arena, "%%5B" CKPT_RCLONE_ALIAS "%%5D/%s",
                                         ckpt_url_escape_path(arena, key));
    call work = {(rclone *)service, arena};
    ckpt_http_request request;
    ckpt_reply reply;
    if (size == 0)
        return true;
    if (!begin(&work, path, &request, failure))
        return false;
    request.buffer = buffer;
    request.buffer_size = size;
    if (!ckpt_http_get_range(service->http, arena, &request, offset, object->size, &reply, failure))
        return false;
    if (reply.status / 100 != 2)
        return ckpt_rclone_fail(arena, &reply, failure);
    int64_t mtime = ckpt_time_from_http(ckpt_reply_header(&reply, "last-modified"));
    return !mtime || !object->mtime || mtime == object->mtime ||
           ckpt_failure_set(failure, ESTALE, "it has been replaced");
}

static const char *key_of(const ckpt_service *service, const char *url)
{
    ckpt_arena arena;
    ckpt_arena_init(&arena, service->arena.heap, CKPT_UNKNOWN);
    const ckpt_rclone_address *ours = &((const rclone *)service)->address;
    ckpt_rclone_address theirs;
    bool is_here = ckpt_rclone_parse_url(&arena, url, &theirs) &&
                   ckpt_text_is(theirs.remote, ours->remote) && ckpt_text_is(theirs.top, ours->top);
    ckpt_arena_release(&arena);
    return is_here ? theirs.key : NULL;
}

static void release(ckpt_service *service)
{
    ckpt_rclone_stop(&((rclone *)service)->server);
}

static bool configure(ckpt_service *service, const char *url, ckpt_service_settings *settings,
                      const char **key, ckpt_failure *failure)
{
    rclone *self = (rclone *)service;
    ckpt_rclone_address *address = &self->address;
    self->waiting = settings->http;
    if (!ckpt_rclone_parse_url(&service->arena, url, address))
        return ckpt_failure_set(failure, EINVAL, "expected rclone:REMOTE:PATH");
    *key = address->key;
    address->key = ckpt_arena_string(&service->arena, address->key);
    service->root =
        ckpt_arena_printf(&service->arena, CKPT_RCLONE_START "%s%s", address->shown, address->top);
    return true;
}

const ckpt_service_kind ckpt_rclone_kind = {
    .size = sizeof(rclone),
    .operations =
        {.list = list, .stat = stat_file, .read = read_file, .key_of = key_of, .release = release},
    .configure = configure,
};
