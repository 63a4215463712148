/* What the user's settings and the Hub's replies say. */
#include <errno.h>

#include "base/text.h"
#include "net/encoding.h"
#include "net/reply.h"
#include "net/settings.h"
#include "net/url.h"
#include "store/remote/hub/hub.h"

static size_t name_size(const char *text)
{
    size_t size = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_.");
    return text[0] == '.' ? 0 : size;
}

/* Of all revisions with slashes, only these can be told from a path without escaping. */
static size_t revision_size(const char *text)
{
    static const char *const special[] = {"refs/pr/", "refs/convert/"};
    size_t size = 0;
    for (size_t i = 0; i < CKPT_COUNT(special); i++)
        size = ckpt_text_starts(text, special[i]) ? strlen(special[i]) : size;
    return size + strcspn(text + size, "/");
}

bool ckpt_hub_parse_url(ckpt_arena *arena, const char *url, ckpt_hub_address *address)
{
    static const char *const kinds[] = {"models", "datasets", "spaces", "kernels", "buckets"};
    if (!ckpt_text_starts(url, "hf://"))
        return false;
    const char *rest = url + strlen("hf://");
    *address = (ckpt_hub_address){.kind = kinds[0], .revision = "main"};
    size_t size = name_size(rest);
    for (size_t i = 0; i < CKPT_COUNT(kinds) && rest[size] == '/'; i++) {
        if (size == strlen(kinds[i]) && ckpt_text_starts(rest, kinds[i])) {
            address->kind = kinds[i];
            rest += size + 1;
            break;
        }
    }
    size = name_size(rest);
    if (size && rest[size] == '/' && rest[size + 1])
        size += 1 + name_size(rest + size + 1);
    if (size == 0 || rest[size - 1] == '/')
        return false;
    address->repository = ckpt_arena_printf(arena, "%.*s", (int)size, rest);
    rest += size;
    address->is_bucket = ckpt_text_is(address->kind, "buckets");
    if (address->is_bucket && !strchr(address->repository, '/'))
        return false;
    if (*rest == '@' && !address->is_bucket) {
        size = revision_size(++rest);
        address->revision = ckpt_url_unescape(arena, (ckpt_bytes){(const uint8_t *)rest, size});
        rest += size;
    }
    address->key = rest + (*rest == '/');
    return address->revision[0] && address->revision[0] != '.' && (!*rest || *rest == '/');
}

const char *ckpt_hub_home(ckpt_arena *arena, const char *name)
{
    const char *home = ckpt_variable("HF_HOME"), *cache = ckpt_variable("XDG_CACHE_HOME");
    home = home ? home : ckpt_path_join(arena, cache ? cache : "~/.cache", "huggingface");
    return ckpt_settings_path(arena, ckpt_path_join(arena, home, name));
}

static const char *token_path(ckpt_arena *arena)
{
    const char *path = ckpt_variable("HF_TOKEN_PATH");
    return path ? ckpt_settings_path(arena, path) : ckpt_hub_home(arena, "token");
}

const char *ckpt_hub_token(ckpt_arena *arena)
{
    if (ckpt_variable_is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN"))
        return NULL;
    const char *given = ckpt_variable("HF_TOKEN");
    given = given ? given : ckpt_variable("HUGGING_FACE_HUB_TOKEN");
    ckpt_bytes token = ckpt_bytes_of(given ? given : "");
    if (!given && ckpt_settings_read(arena, token_path(arena), &token) != 0)
        return NULL;
    token = ckpt_bytes_trim(token);
    return token.size ? ckpt_arena_text(arena, token) : NULL;
}

/* Only its length tells what a hash is. A gated repository may mask it. */
static ckpt_object object_of(ckpt_arena *arena, uint64_t size, ckpt_bytes digits)
{
    static const ckpt_hash_kind kinds[] = {CKPT_SHA256, CKPT_GIT_SHA1};
    ckpt_object object = {.size = size, .has_all_sums = true};
    for (size_t i = 0; i < CKPT_COUNT(kinds); i++) {
        ckpt_bytes hash = {object.sums.hash, ckpt_hash_size(kinds[i])};
        if (!ckpt_hex_decode(digits, object.sums.hash, hash.size))
            continue;
        object.sums.hash_kind = kinds[i];
        object.sums.is_identity = true;
        object.version = ckpt_hex_encode(arena, hash);
    }
    return object;
}

bool ckpt_hub_parse_tree(ckpt_arena *arena, ckpt_bytes page, const char *prefix, bool is_bucket,
                         ckpt_object_visitor *visit, void *context, bool *goes_on,
                         ckpt_failure *failure)
{
    const ckpt_json *entries = ckpt_json_from_bytes(arena, page);
    if (!ckpt_json_is(entries, CKPT_JSON_ARRAY))
        return ckpt_failure_set(failure, EPROTO, "the Hub's reply is no list of files");
    for (const ckpt_json *entry = entries->first; entry && *goes_on; entry = entry->next) {
        const char *path = ckpt_json_text(entry, "path");
        bool is_file = ckpt_text_is(ckpt_json_text(entry, "type"), "file");
        const ckpt_json *lfs = ckpt_json_member(entry, "lfs");
        const ckpt_json *content = ckpt_json_is(lfs, CKPT_JSON_OBJECT) ? lfs : entry;
        uint64_t size = 0;
        /* A bucket matches the prefix as text, and may list the folder itself. */
        if (is_bucket && path && (!ckpt_text_starts(path, prefix) || ckpt_text_is(path, prefix)))
            continue;
        if (!path || !ckpt_text_starts(path, prefix) ||
            (is_file && !ckpt_json_count(content, "size", &size)))
            return ckpt_failure_set(failure, EPROTO, "the Hub's list of files has a faulty entry");
        const char *oid = ckpt_json_text(content, "oid");
        ckpt_object object = object_of(arena, size, ckpt_bytes_of(oid ? oid : ""));
        if (is_bucket)
            object = (ckpt_object){size, ckpt_time_from_iso(ckpt_json_text(entry, "uploadedAt")),
                                   ckpt_json_text(entry, "xetHash"), .has_all_sums = true};
        /* A mirror may list all that lies below. */
        ckpt_bytes below = ckpt_bytes_of(path + strlen(prefix));
        const char *name = ckpt_arena_text(arena, ckpt_bytes_split(&below, '/'));
        *goes_on = visit(context, name, is_file && below.size == 0 ? &object : NULL);
    }
    return true;
}

const char *ckpt_hub_next_page(ckpt_arena *arena, const ckpt_reply *reply)
{
    CKPT_EACH (header, &reply->headers) {
        ckpt_bytes rest = ckpt_bytes_of(strcasecmp(header->name, "link") == 0 ? header->value : "");
        for (ckpt_bytes_split(&rest, '<'); rest.size;) {
            ckpt_bytes link = ckpt_bytes_split(&rest, '>');
            ckpt_bytes about = ckpt_bytes_split(&rest, '<');
            if (ckpt_bytes_contain(about, "rel=\"next\"") || ckpt_bytes_contain(about, "rel=next"))
                return ckpt_url_resolve(arena, reply->url, ckpt_arena_text(arena, link));
        }
    }
    return NULL;
}

bool ckpt_hub_parse_file(ckpt_arena *arena, const ckpt_reply *reply, bool is_bucket,
                         ckpt_object *object, ckpt_failure *failure)
{
    uint64_t size = 0;
    bool has_size = ckpt_reply_number(reply, "x-linked-size", &size) ||
                    (reply->status == 200 && ckpt_reply_number(reply, "content-length", &size));
    const char *tag = ckpt_reply_header(reply, "x-linked-etag");
    tag = tag ? tag : ckpt_reply_header(reply, "etag");
    tag = is_bucket ? ckpt_reply_header(reply, "x-xet-hash") : tag;
    if (!has_size || !tag || (!is_bucket && !ckpt_reply_header(reply, "x-repo-commit")))
        return ckpt_failure_set(failure, EPROTO, "the reply is not the Hub's; see HF_ENDPOINT");
    if (is_bucket) { /* that hash has 64 digits, but is no SHA-256 */
        *object = (ckpt_object){size, .version = tag, .has_all_sums = true};
        return true;
    }
    tag += strspn(tag, "W/\"");
    *object = object_of(arena, size, ckpt_bytes_first(ckpt_bytes_of(tag), strcspn(tag, "\"")));
    return true;
}
