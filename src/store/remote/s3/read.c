/* Listing, an object's size and checksums, and its bytes. */
#include <errno.h>

#include "base/text.h"
#include "net/encoding.h"
#include "net/url.h"
#include "store/remote/s3/operations.h"

/* A bucket full of delete markers gives empty pages, but a broken server gives them for ever. */
enum { MAX_PAGES = 100000 };

/* For a page of 1,000 parts. */
#define ATTRIBUTES_SIZE (512 * CKPT_KIB)

typedef struct {
    ckpt_s3 *s3;
    const char *prefix;
    ckpt_object_visitor *visit;
    void *context;
    bool is_deep;
} listing;

/* Leaves the next page's token, or NULL. */
static bool list_page(const listing *list, ckpt_arena *arena, const char **token,
                      ckpt_failure *failure)
{
    const char *start =
        *token ? ckpt_arena_printf(arena, "continuation-token=%s&", ckpt_url_escape(arena, *token))
               : "";
    ckpt_s3_call call = {
        .method = "GET",
        .query = ckpt_arena_printf(arena, "%s%sencoding-type=url&list-type=2&prefix=%s", start,
                                   list->is_deep ? "" : "delimiter=%2F&",
                                   ckpt_url_escape(arena, list->prefix)),
        .result = "ListBucketResult",
    };
    ckpt_s3_page page;
    if (!ckpt_s3_send(list->s3, arena, &call, failure)) {
        list->s3->denies_listing |= ckpt_text_is(call.code, "AccessDenied");
        return false;
    }
    if (!ckpt_s3_parse_page(arena, call.document, list->prefix, list->is_deep, &page))
        return ckpt_s3_misunderstood(arena, "listing", failure);
    *token = NULL;
    CKPT_EACH (entry, &page.entries)
        if (!list->visit(list->context, entry->name, entry->is_folder ? NULL : &entry->object))
            return true;
    *token = page.next;
    return true;
}

static bool list_pages(listing list, ckpt_arena *arena, ckpt_failure *failure)
{
    const char *token = NULL, *landmark = NULL;
    for (size_t pages = 1;; pages++) {
        ckpt_arena scratch;
        ckpt_arena_init_child(&scratch, arena);
        bool is_listed = list_page(&list, &scratch, &token, failure);
        token = is_listed ? ckpt_arena_string(arena, token) : NULL;
        ckpt_arena_release(&scratch);
        if (!token)
            return is_listed;
        if (arena->state || ckpt_text_is(landmark, token) || pages == MAX_PAGES)
            return ckpt_s3_misunderstood(arena, "sequence of pages", failure);
        if ((pages & (pages - 1)) == 0) /* Brent's way to notice a circle */
            landmark = token;
    }
}

bool ckpt_s3_list(ckpt_service *service, ckpt_arena *arena, const char *prefix,
                  ckpt_object_visitor *visit, void *context, ckpt_failure *failure)
{
    return list_pages((listing){(ckpt_s3 *)service, prefix, visit, context}, arena, failure);
}

bool ckpt_s3_list_deep(ckpt_service *service, ckpt_arena *arena, const char *prefix,
                       ckpt_object_visitor *visit, void *context, ckpt_failure *failure)
{
    return list_pages((listing){(ckpt_s3 *)service, prefix, visit, context, true}, arena, failure);
}

static bool send_head(ckpt_s3 *s3, ckpt_arena *arena, const char *key, ckpt_s3_call *call,
                      ckpt_failure *failure)
{
    const ckpt_s3_call head = {"HEAD", key, .headers = {{"x-amz-checksum-mode", "ENABLED"}}};
    ckpt_failure first = {0}, second = {0};
    *call = head;
    if (ckpt_s3_send(s3, arena, call, &first))
        return true;

    /* A refused HEAD has no body to say why. A GET has, and may mend the cause on the way. */
    int status = call->reply.status;
    if (status / 100 == 3 || status == 400 || status == 403) {
        uint8_t byte;
        ckpt_s3_call probe = {"GET", key, .headers = {{"range", "bytes=0-0"}}, .buffer = &byte,
                              .buffer_size = 1};
        *call = head;
        if (ckpt_s3_send(s3, arena, &probe, &second) || probe.reply.status == 416)
            return ckpt_s3_send(s3, arena, call, failure);
        call->code = probe.code;
    }
    *failure = second.error ? second : first;
    return false;
}

static bool stop_at_once(void *context, const char *name, const ckpt_object *object)
{
    (void)context, (void)name, (void)object;
    return false;
}

static uint64_t digest_of(const char *key)
{
    return ckpt_crc64_update(0, ckpt_bytes_of(key));
}

void ckpt_s3_note_written(ckpt_s3 *s3, const char *key)
{
    pthread_mutex_lock(&s3->service.lock);
    if (s3->denies_listing)
        ckpt_map_put_number(&s3->service.arena, &s3->written, digest_of(key), NULL);
    pthread_mutex_unlock(&s3->service.lock);
}

/*
 * Whoever may not list is denied an absent key too. A writer can take that for absence, because
 * the condition on its write still protects an object that is only unreadable.
 */
static bool may_be_absent(ckpt_s3 *s3, ckpt_arena *arena, const char *key)
{
    ckpt_failure failure = {0};
    if (!s3->denies_listing)
        (void)ckpt_s3_list(&s3->service, arena, ckpt_path_beside(arena, key, ""), stop_at_once,
                           NULL, &failure);
    pthread_mutex_lock(&s3->service.lock);
    bool is_written = ckpt_map_get_number(&s3->written, digest_of(key)) != NULL;
    pthread_mutex_unlock(&s3->service.lock);
    return s3->denies_listing && !is_written;
}

/*
 * These two add a composite's parts to `fold`. What the store will not tell is left out, and they
 * fail only if it cannot be asked.
 */

static bool fold_attributes(ckpt_s3 *s3, ckpt_arena *arena, const char *key, ckpt_s3_fold *fold,
                            ckpt_failure *failure)
{
    /* A store that does not know the query sends the object, of which this takes only so much. */
    void *buffer = ckpt_arena_alloc(arena, ATTRIBUTES_SIZE);
    if (!buffer)
        return ckpt_failure_no_memory(failure);
    for (ckpt_s3_parts page = {.has_more = true}; page.has_more;) {
        const char *marker = ckpt_arena_printf(arena, "%" PRIu64, fold->count);
        ckpt_s3_call call = {"GET",
                             key,
                             "attributes=",
                             {{"x-amz-object-attributes", "ObjectParts"},
                              {"x-amz-max-parts", "1000"},
                              {"x-amz-part-number-marker", fold->count ? marker : NULL}},
                             .buffer = buffer,
                             .buffer_size = ATTRIBUTES_SIZE};
        ckpt_failure attempt = {0};
        bool is_answered = ckpt_s3_send(s3, arena, &call, &attempt);
        if (!is_answered && !ckpt_s3_was_refused(&call)) {
            *failure = attempt;
            return false;
        }
        const ckpt_xml *root = is_answered ? ckpt_xml_parse(arena, call.reply.body) : NULL;
        if (!ckpt_xml_is(root, "GetObjectAttributesResponse") &&
            !ckpt_xml_is(root, "GetObjectAttributesOutput"))
            s3->lacks_attributes = true;
        if (!ckpt_s3_parse_parts(arena, ckpt_xml_child(root, "ObjectParts"), fold->algorithm,
                                 fold->count, &page))
            return true;
        CKPT_EACH (part, &page.parts)
            if (part->number != fold->count + 1 || !ckpt_s3_fold_part(fold, part->size, part->crc))
                return true;
    }
    return true;
}

static bool fold_heads(ckpt_s3 *s3, ckpt_arena *arena, const char *key, const ckpt_object *object,
                       ckpt_s3_fold *fold, ckpt_failure *failure)
{
    ckpt_failure attempt = {0};
    bool goes_on = true, is_refused = false;
    while (goes_on && fold->count < CKPT_S3_MAX_PARTS) {
        ckpt_arena scratch;
        ckpt_arena_init_child(&scratch, arena);
        ckpt_s3_call call = {"HEAD",
                             key,
                             ckpt_arena_printf(&scratch, "partNumber=%" PRIu64, fold->count + 1),
                             {{"x-amz-checksum-mode", "ENABLED"}, {"if-match", object->version}}};
        ckpt_s3_head part;
        const char *header = ckpt_s3_algorithms[fold->algorithm].header;
        goes_on =
            ckpt_s3_send(s3, &scratch, &call, &attempt) &&
            ckpt_s3_parse_head(&scratch, &call.reply, &part) &&
            ckpt_s3_fold_part(fold, part.object.size, ckpt_reply_header(&call.reply, header)) &&
            fold->size < object->size;
        is_refused = ckpt_s3_was_refused(&call) && call.reply.status != 412;
        ckpt_arena_release(&scratch);
    }
    if (attempt.error && !is_refused)
        *failure = attempt;
    return !attempt.error || is_refused;
}

static bool undo_composite(ckpt_s3 *s3, ckpt_arena *arena, const char *key, ckpt_s3_head *head,
                           ckpt_failure *failure)
{
    ckpt_object *object = &head->object;
    ckpt_s3_fold fold = {head->algorithm};
    ckpt_arena scratch;
    ckpt_arena_init_child(&scratch, arena);
    bool is_asked = s3->lacks_attributes || fold_attributes(s3, &scratch, key, &fold, failure);
    ckpt_arena_release(&scratch);
    if (!is_asked || ckpt_s3_fold_finish(&fold, object->size, head->composite, &object->sums))
        return is_asked;
    fold = (ckpt_s3_fold){head->algorithm};
    if (!fold_heads(s3, arena, key, object, &fold, failure))
        return false;
    (void)ckpt_s3_fold_finish(&fold, object->size, head->composite, &object->sums);
    return true;
}

/* A listing does not tell this, so it shows only once the object is asked for. */
static bool is_packed(const ckpt_s3_call *call)
{
    return ckpt_is_packed_for_transport(ckpt_reply_header(&call->reply, "content-encoding"),
                                        call->key);
}

static void take_proof(const ckpt_s3 *s3, const ckpt_s3_call *call, ckpt_object *object)
{
    object->proof = ckpt_proof_parse(
        ckpt_reply_header(&call->reply, CKPT_S3_PROOF_HEADER),
        &(ckpt_proof_subject){s3->address.bucket, call->key, object->size, &object->sums});
}

bool ckpt_s3_stat(ckpt_service *service, ckpt_arena *arena, const char *key, ckpt_object *object,
                  ckpt_failure *failure)
{
    ckpt_s3 *s3 = (ckpt_s3 *)service;
    if (!key[0]) /* the request would be about the bucket */
        return ckpt_failure_set(failure, ENOENT, "no object has an empty name");
    ckpt_s3_call call;
    ckpt_s3_head head;
    if (!send_head(s3, arena, key, &call, failure)) {
        if (s3->writes && ckpt_text_is(call.code, "AccessDenied") && may_be_absent(s3, arena, key))
            failure->error = ENOENT;
        return false;
    }
    bool is_understood = ckpt_s3_parse_head(arena, &call.reply, &head);
    if (is_understood && head.is_composite && !undo_composite(s3, arena, key, &head, failure))
        return false;
    *object = head.object;
    take_proof(s3, &call, object);
    object->error_text = is_packed(&call) ? CKPT_PACKED_ERROR : NULL;
    return (is_understood && !arena->state) ||
           ckpt_s3_misunderstood(arena, "description of the object", failure);
}

bool ckpt_s3_read(ckpt_service *service, ckpt_arena *arena, const char *key,
                  const ckpt_object *object, uint64_t offset, void *buffer, size_t size,
                  ckpt_failure *failure)
{
    if (size == 0)
        return true;
    ckpt_s3_call call = {"GET",
                         key,
                         .headers = {{"if-match", object->version}},
                         .buffer = buffer,
                         .buffer_size = size,
                         .object = object,
                         .offset = offset};
    return ckpt_s3_send((ckpt_s3 *)service, arena, &call, failure) &&
           ckpt_s3_is_version(arena, &call.reply, object->version, failure) &&
           (!is_packed(&call) || ckpt_failure_set(failure, ENOTSUP, CKPT_PACKED_ERROR));
}

/* Only a GET without a range brings the checksum. */
bool ckpt_s3_read_whole(ckpt_service *service, ckpt_arena *arena, const char *key,
                        ckpt_object *object, void *buffer, ckpt_failure *failure)
{
    ckpt_s3 *s3 = (ckpt_s3 *)service;
    ckpt_s3_call call = {
        "GET", key, .headers = {{"if-match", object->version}, {"x-amz-checksum-mode", "ENABLED"}},
        .buffer = buffer, .buffer_size = object->size};
    if (!ckpt_s3_send(s3, arena, &call, failure) ||
        !ckpt_s3_is_version(arena, &call.reply, object->version, failure))
        return false;
    if (is_packed(&call))
        return ckpt_failure_set(failure, ENOTSUP, CKPT_PACKED_ERROR);
    bool is_whole = call.reply.status == 200 && !ckpt_reply_header(&call.reply, "content-range");
    bool has_size = !call.reply.has_more && call.reply.body.size == object->size;
    if (is_whole && !has_size && !object->version)
        return ckpt_failure_set(failure, ESTALE, "the object's size has changed");
    if (!is_whole || !has_size)
        return ckpt_failure_set(failure, EPROTO,
                                "the server sent other bytes than those asked for");
    ckpt_s3_head head;
    if (ckpt_s3_parse_head(arena, &call.reply, &head) && !head.is_composite) {
        object->sums = head.object.sums;
        object->has_all_sums = true;
        take_proof(s3, &call, object);
    }
    return true;
}
