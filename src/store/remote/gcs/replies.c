/* https://cloud.google.com/storage/docs/json_api/v1/objects */
#include "store/remote/gcs/replies.h"

#include <strings.h>

#include "base/text.h"
#include "net/encoding.h"

enum { LONGEST_ERROR = 1024, USUAL_LIFE = 3600 };

static const ckpt_json *answer_in(ckpt_arena *arena, ckpt_bytes body)
{
    const ckpt_json *answer = ckpt_json_from_bytes(arena, body);
    return ckpt_json_is(answer, CKPT_JSON_OBJECT) && !ckpt_json_member(answer, "error") ? answer
                                                                                        : NULL;
}

/* The bucket itself undoes gzip, whatever the name, and then ignores ranges. */
static bool is_packed(const ckpt_json *item)
{
    const char *encoding = ckpt_json_text(item, "contentEncoding");
    const char *name = ckpt_json_text(item, "name");
    return (encoding && strcasecmp(encoding, "gzip") == 0) ||
           ckpt_is_packed_for_transport(encoding, name ? name : "");
}

static void take_proof(const ckpt_json *item, ckpt_object *object)
{
    ckpt_proof_subject subject = {ckpt_json_text(item, "bucket"), ckpt_json_text(item, "name"),
                                  object->size, &object->sums, object->version};
    const char *text = ckpt_json_text(ckpt_json_member(item, "metadata"), CKPT_PROOF_NAME);
    if (subject.bucket && subject.key)
        object->proof = ckpt_proof_parse(text, &subject);
}

static bool take_object(ckpt_arena *arena, const ckpt_json *item, ckpt_object *object)
{
    *object = (ckpt_object){.mtime = ckpt_time_from_iso(ckpt_json_text(item, "updated")),
                            .has_all_sums = true};
    if (!ckpt_json_count(item, "size", &object->size) || object->size > INT64_MAX)
        return false;
    uint64_t number;
    if (ckpt_json_count(item, "generation", &number))
        object->version = ckpt_arena_printf(arena, "%" PRIu64, number);
    if (is_packed(item))
        object->error_text = CKPT_PACKED_ERROR;
    if (!object->error_text &&
        ckpt_crc_from_base64(ckpt_json_text(item, "crc32c"), sizeof(uint32_t), &number)) {
        object->sums.has_crc32c = true;
        object->sums.crc32c = (uint32_t)number;
    }
    take_proof(item, object);
    return arena->state == CKPT_ARENA_OK;
}

bool ckpt_gcs_parse_object(ckpt_arena *arena, ckpt_bytes body, ckpt_object *object)
{
    return take_object(arena, answer_in(arena, body), object);
}

/* `item` is NULL for one of the prefixes. */
static bool add_entry(ckpt_arena *arena, const char *prefix, ckpt_bytes key, const ckpt_json *item,
                      bool is_deep, ckpt_gcs_page *page)
{
    if (!key.size || memchr(key.data, 0, key.size) ||
        !ckpt_bytes_starts(key, ckpt_bytes_of(prefix)))
        return false;
    ckpt_bytes rest = ckpt_bytes_after(key, strlen(prefix));
    ckpt_gcs_entry entry = {.is_folder = !item || (!is_deep && ckpt_bytes_contain(rest, "/"))};
    entry.name = ckpt_arena_text(arena, is_deep ? rest : ckpt_bytes_split(&rest, '/'));
    if (!entry.name[0] && !entry.is_folder) /* the marker that consoles store for the folder */
        return true;
    return (entry.is_folder || take_object(arena, item, &entry.object)) &&
           CKPT_PUSH(arena, &page->entries, entry);
}

static ckpt_bytes text_of(const ckpt_json *value)
{
    return ckpt_json_is(value, CKPT_JSON_STRING) ? value->text : (ckpt_bytes){0};
}

static bool is_absent_or(const ckpt_json *value, ckpt_json_type type)
{
    return !value || value->type == type || value->type == CKPT_JSON_NULL;
}

bool ckpt_gcs_parse_page(ckpt_arena *arena, ckpt_bytes body, const char *prefix, bool is_deep,
                         ckpt_gcs_page *page)
{
    const ckpt_json *answer = answer_in(arena, body);
    const ckpt_json *items = ckpt_json_member(answer, "items");
    const ckpt_json *folders = ckpt_json_member(answer, "prefixes");
    const ckpt_json *next = ckpt_json_member(answer, "nextPageToken");
    *page = (ckpt_gcs_page){.next = text_of(next).size ? ckpt_json_string(next) : NULL};
    if (!answer || !is_absent_or(items, CKPT_JSON_ARRAY) ||
        !is_absent_or(folders, CKPT_JSON_ARRAY) || !is_absent_or(next, CKPT_JSON_STRING))
        return false;
    CKPT_JSON_EACH (item, items)
        if (!add_entry(arena, prefix, text_of(ckpt_json_member(item, "name")), item, is_deep, page))
            return false;
    CKPT_JSON_EACH (folder, folders)
        if (!add_entry(arena, prefix, text_of(folder), NULL, is_deep, page))
            return false;
    return arena->state == CKPT_ARENA_OK;
}

bool ckpt_gcs_parse_token(ckpt_arena *arena, ckpt_bytes body, ckpt_gcs_token *token)
{
    const ckpt_json *answer = answer_in(arena, body);
    token->text = ckpt_json_text(answer, "access_token");
    if (!ckpt_json_count(answer, "expires_in", &token->seconds) || token->seconds > INT32_MAX)
        token->seconds = USUAL_LIFE;
    return ckpt_is_word(token->text);
}

bool ckpt_gcs_parse_rewrite(ckpt_arena *arena, ckpt_bytes body, ckpt_gcs_rewrite *rewrite)
{
    const ckpt_json *answer = answer_in(arena, body);
    bool is_done = ckpt_json_is(ckpt_json_member(answer, "resource"), CKPT_JSON_OBJECT);
    rewrite->token = is_done ? NULL : ckpt_json_text(answer, "rewriteToken");
    return is_done ||
           (rewrite->token && ckpt_json_count(answer, "totalBytesRewritten", &rewrite->copied));
}

bool ckpt_gcs_parse_progress(const char *range, uint64_t *committed)
{
    static const char start[] = "bytes=0-";
    uint64_t last;
    *committed = 0;
    return !range || (ckpt_text_starts(range, start) &&
                      ckpt_bytes_decimal(ckpt_bytes_of(range + strlen(start)), &last) &&
                      ckpt_add(last, 1, committed));
}

const char *ckpt_gcs_parse_error(ckpt_arena *arena, ckpt_bytes body)
{
    const ckpt_json *answer = ckpt_json_from_bytes(arena, body);
    const char *code = ckpt_json_text(answer, "error");
    const char *description = ckpt_json_text(answer, "error_description");
    const char *text = ckpt_json_text(ckpt_json_member(answer, "error"), "message");
    if (code)
        text = description ? ckpt_arena_printf(arena, "%s (%s)", code, description) : code;
    /* Downloads and uploads fail in plain text. */
    if (!answer && !ckpt_bytes_contain(body, "<") && body.size <= LONGEST_ERROR)
        text = ckpt_arena_text(arena, ckpt_bytes_trim(body));
    return text && text[0] && strlen(text) <= LONGEST_ERROR ? text : NULL;
}
