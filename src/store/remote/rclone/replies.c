/* https://rclone.org/rc/ */
#include <errno.h>

#include "base/system.h"
#include "base/text.h"
#include "net/encoding.h"
#include "store/remote/rclone/rclone.h"

/* Releases differ in what stands between the two. */
unsigned ckpt_rclone_port_in(ckpt_bytes log)
{
    const ckpt_bytes marks[] = {CKPT_LITERAL("Serving remote control on"),
                                CKPT_LITERAL("http://127.0.0.1:")};
    for (size_t i = 0; i < CKPT_COUNT(marks); i++)
        log = ckpt_bytes_after(log, ckpt_bytes_find(log, marks[i]) + marks[i].size);
    size_t end = ckpt_bytes_find(log, CKPT_LITERAL("/"));
    uint64_t port;
    return end < log.size && ckpt_bytes_decimal(ckpt_bytes_first(log, end), &port) &&
                   port <= UINT16_MAX
               ? (unsigned)port
               : 0;
}

/* In whole seconds, since some backends are more exact in a listing than about one file. */
bool ckpt_rclone_parse_item(const ckpt_json *json, ckpt_rclone_item *item)
{
    *item = (ckpt_rclone_item){ckpt_json_text(json, "Name"),
                               ckpt_json_is(ckpt_json_member(json, "IsDir"), CKPT_JSON_TRUE)};
    ckpt_object *object = &item->object;
    object->mtime = ckpt_time_from_iso(ckpt_json_text(json, "ModTime")) / CKPT_SECOND * CKPT_SECOND;
    object->has_all_sums = true;
    if (!ckpt_json_count(json, "Size", &object->size) || object->size > INT64_MAX)
        *object =
            (ckpt_object){.has_all_sums = true, .error_text = "rclone does not know its size"};
    return item->name != NULL;
}

/* Every error of a backend comes with the status 500, so only its words tell the kinds apart. */
static int error_named_in(const char *words)
{
    static const struct {
        const char *part;
        int error;
    } kinds[] = {
        {"denied", EACCES},          {"forbidden", EACCES},      {"unauthorized", EACCES},
        {"authenticat", EACCES},     {"authorization", EACCES},  {"connection refused", EBUSY},
        {"connection reset", EBUSY}, {"connection lost", EBUSY}, {"broken pipe", EBUSY},
        {"timeout", EBUSY},          {"timed out", EBUSY},       {": EOF", EBUSY},
        {"unexpected EOF", EBUSY},   {"unavailable", EBUSY},     {"too many requests", EBUSY},
        {"bad gateway", EBUSY},      {"ServerBusy", EBUSY},      {"SlowDown", EBUSY},
    };
    for (size_t i = 0; i < CKPT_COUNT(kinds); i++)
        if (strcasestr(words, kinds[i].part))
            return kinds[i].error;
    return EIO;
}

bool ckpt_rclone_fail(ckpt_arena *arena, const ckpt_reply *reply, ckpt_failure *failure)
{
    const char *words = ckpt_json_text(ckpt_json_from_bytes(arena, reply->body), "error");
    if (arena->state != CKPT_ARENA_OK)
        return ckpt_failure_no_memory(failure);
    /* A bare 404 is its answer for a file that it found and could not open. */
    if (!words)
        return ckpt_failure_set(failure, EIO, "rclone could not %s (HTTP %d)",
                                reply->status == 404 ? "open it" : "be understood", reply->status);
    return ckpt_failure_set(failure, reply->status == 404 ? ENOENT : error_named_in(words),
                            "rclone: %.400s", words);
}
