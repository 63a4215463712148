#include "store/remote/s3/replies.h"

#include <errno.h>

#include "base/system.h"
#include "base/text.h"
#include "net/encoding.h"
#include "net/reply.h"
#include "net/url.h"

const char *ckpt_s3_parse_etag(ckpt_arena *arena, const char *text)
{
    ckpt_bytes tag = ckpt_bytes_of(text ? text : "");
    if (tag.size >= 2 && tag.data[0] == '"' && tag.data[tag.size - 1] == '"')
        tag = (ckpt_bytes){tag.data + 1, tag.size - 2};
    /* This also refuses a weak tag, W/"...", which no If-Match ever matches. */
    for (size_t i = 0; i < tag.size; i++)
        if (tag.data[i] <= ' ' || tag.data[i] > '~' || tag.data[i] == '"')
            return NULL;
    if (tag.size == 0 || tag.size + sizeof "\"\"" > CKPT_S3_ETAG_SIZE)
        return NULL;
    return ckpt_arena_printf(arena, "\"%.*s\"", (int)tag.size, (const char *)tag.data);
}

bool ckpt_s3_is_version(ckpt_arena *arena, const ckpt_reply *reply, const char *version,
                        ckpt_failure *failure)
{
    const char *etag = ckpt_s3_parse_etag(arena, ckpt_reply_header(reply, "etag"));
    if (arena->state)
        return ckpt_failure_no_memory(failure);
    return !etag || !version || ckpt_text_is(etag, version) ||
           ckpt_failure_set(failure, ESTALE, "the object has been replaced");
}

/* In whole seconds, since a listing may be more exact than a header about one object. */
static int64_t listed_time(const char *text)
{
    return ckpt_time_from_iso(text) / CKPT_SECOND * CKPT_SECOND;
}

/* Servers leave out the type or the count of parts, so the ETag may have to tell. */
static bool is_whole(const ckpt_reply *reply, ckpt_s3_algorithm algorithm, const char *value)
{
    const char *type = ckpt_reply_header(reply, "x-amz-checksum-type");
    const char *etag = ckpt_reply_header(reply, "etag");
    if (strchr(value, '-'))
        return false;
    if (type && type[0])
        return ckpt_text_is(type, "FULL_OBJECT");
    return algorithm == CKPT_S3_CRC64NVME || (etag && !strchr(etag, '-'));
}

bool ckpt_s3_parse_head(ckpt_arena *arena, const ckpt_reply *reply, ckpt_s3_head *head)
{
    *head = (ckpt_s3_head){0};
    if (!ckpt_reply_number(reply, "content-length", &head->object.size))
        return false;
    head->object.mtime = ckpt_time_from_http(ckpt_reply_header(reply, "last-modified"));
    head->object.version = ckpt_s3_parse_etag(arena, ckpt_reply_header(reply, "etag"));
    head->object.has_all_sums = true;
    for (ckpt_s3_algorithm algorithm = 0; algorithm < CKPT_S3_ALGORITHM_COUNT; algorithm++) {
        const char *value = ckpt_reply_header(reply, ckpt_s3_algorithms[algorithm].header);
        if (!value)
            continue;
        ckpt_bytes rest = ckpt_bytes_of(value), digits = ckpt_bytes_split(&rest, '-');
        ckpt_sums composite = {0};
        if (is_whole(reply, algorithm, value)) {
            (void)ckpt_s3_checksum_parse(algorithm, digits, &head->object.sums);
        } else if (ckpt_s3_algorithms[algorithm].crc &&
                   ckpt_s3_checksum_parse(algorithm, digits, &composite)) {
            head->is_composite = true;
            head->algorithm = algorithm;
            head->composite = (uint32_t)ckpt_s3_crc(algorithm, &composite);
        }
    }
    return true;
}

/* As in a form, where '+' is a space. */
static const char *unescape_key(ckpt_arena *arena, const char *key)
{
    ckpt_buffer text = {0};
    ckpt_buffer_append(arena, &text, ckpt_bytes_of(key));
    CKPT_EACH (byte, &text)
        *byte = *byte == '+' ? ' ' : *byte;
    return ckpt_url_unescape(arena, ckpt_buffer_bytes(&text));
}

static bool read_entry(ckpt_arena *arena, const ckpt_xml *element, bool is_escaped,
                       const char *prefix, bool is_deep, ckpt_s3_entry *entry)
{
    const char *key = ckpt_xml_text(element, entry->is_folder ? "Prefix" : "Key");
    if (key && is_escaped)
        key = unescape_key(arena, key);
    if (!key || !ckpt_text_starts(key, prefix))
        return false;
    ckpt_bytes rest = ckpt_bytes_of(key + strlen(prefix));
    bool has_slash = !is_deep && ckpt_bytes_contain(rest, "/");
    entry->name = ckpt_arena_text(arena, ckpt_bytes_split(&rest, is_deep ? '\0' : '/'));
    if (rest.size) /* the server ignored the delimiter */
        return false;
    if (entry->is_folder && !has_slash && !entry->name[0]) /* it would be its own child */
        return false;
    entry->is_folder |= has_slash; /* some list a folder's marker as an object */
    entry->object.mtime = listed_time(ckpt_xml_text(element, "LastModified"));
    entry->object.version = ckpt_s3_parse_etag(arena, ckpt_xml_text(element, "ETag"));
    return entry->is_folder || ckpt_xml_number(element, "Size", &entry->object.size);
}

bool ckpt_s3_parse_page(ckpt_arena *arena, const ckpt_xml *root, const char *prefix, bool is_deep,
                        ckpt_s3_page *page)
{
    *page = (ckpt_s3_page){0};
    if (!ckpt_xml_is(root, "ListBucketResult"))
        return false;
    bool is_escaped = ckpt_text_is(ckpt_xml_text(root, "EncodingType"), "url");
    for (const ckpt_xml *element = root->children; element; element = element->next) {
        ckpt_s3_entry entry = {.is_folder = ckpt_xml_is(element, "CommonPrefixes")};
        if (!entry.is_folder && !ckpt_xml_is(element, "Contents"))
            continue;
        if (!read_entry(arena, element, is_escaped, prefix, is_deep, &entry))
            return false;
        /* Consoles store one for the folder itself. A folder without a name comes from "//". */
        bool is_marker = !entry.name[0] && !entry.is_folder && entry.object.size == 0;
        if (!is_marker && !CKPT_PUSH(arena, &page->entries, entry))
            return false;
    }
    const char *token = ckpt_xml_text(root, "NextContinuationToken");
    const char *is_truncated = ckpt_xml_text(root, "IsTruncated");
    if (token && token[0] && !ckpt_text_is(is_truncated, "false"))
        page->next = token;
    return arena->state == CKPT_ARENA_OK && (page->next || !ckpt_text_is(is_truncated, "true"));
}

bool ckpt_s3_parse_parts(ckpt_arena *arena, const ckpt_xml *element, ckpt_s3_algorithm algorithm,
                         uint64_t marker, ckpt_s3_parts *parts)
{
    *parts =
        (ckpt_s3_parts){.has_more = ckpt_text_is(ckpt_xml_text(element, "IsTruncated"), "true")};
    if (!element)
        return false;
    for (const ckpt_xml *child = element->children; child; child = child->next) {
        if (!ckpt_xml_is(child, "Part"))
            continue;
        ckpt_s3_part part = {
            .etag = ckpt_s3_parse_etag(arena, ckpt_xml_text(child, "ETag")),
            .crc = ckpt_xml_text(child, ckpt_s3_algorithms[algorithm].element),
        };
        if (!ckpt_xml_number(child, "PartNumber", &part.number) || part.number <= marker ||
            part.number > CKPT_S3_MAX_PARTS || !ckpt_xml_number(child, "Size", &part.size) ||
            !CKPT_PUSH(arena, &parts->parts, part))
            return false;
        marker = part.number;
    }
    return parts->parts.count || !parts->has_more;
}
