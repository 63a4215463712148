/*
 * Uploading in parts. The store checks each part against the CRC of the verified bytes, and the
 * object appears only once their sum is that of the whole.
 *
 * A resume token reads "s3-1 ALGORITHM TYPE UPLOAD-ID", with 1 as its version and the id escaped.
 */
#include <errno.h>

#include "base/text.h"
#include "net/url.h"
#include "store/remote/s3/operations.h"

#define RESUME_TOKEN_VERSION "s3-1"
#define FULL_OBJECT "FULL_OBJECT"
#define COMPOSITE "COMPOSITE"
#define PART_BUDGET (64 * CKPT_MIB)

/* Of starts from nothing, when the store has dropped the upload or it has lost a race. */
enum { MAX_STARTS = 3 };

/*
 * Best first. The file's own kind of CRC lets it be checked in place later. R2 keeps only
 * CRC64NVME of a whole object, and stores from before 2025 only composites.
 */
static const struct {
    bool is_crc64, is_composite;
} schemes[] = {{false, false}, {.is_crc64 = true}, {.is_composite = true}};

typedef struct {
    ckpt_s3_algorithm algorithm;
    bool is_composite;
    const char *id; /* escaped; NULL while there is no upload */
} resume_token;

typedef struct {
    ckpt_s3 *s3;
    ckpt_arena *arena;
    const ckpt_put_request *put_request;
    resume_token resume_token;
    size_t count;
    char (*etags)[CKPT_S3_ETAG_SIZE]; /* "" for a part that is not stored */
    bool is_spent;                    /* only a new upload can succeed */

    atomic_bool has_failed;
    ckpt_failure attempt; /* of the first part to fail */
} upload;

/* Resume tokens */

static bool parse_resume_token(ckpt_arena *arena, const char *text, resume_token *parsed)
{
    ckpt_bytes rest = ckpt_bytes_of(text), version = ckpt_bytes_split(&rest, ' ');
    ckpt_bytes name = ckpt_bytes_split(&rest, ' '), type = ckpt_bytes_split(&rest, ' ');
    const char *id = ckpt_url_unescape(arena, rest);
    if (!ckpt_bytes_is(version, RESUME_TOKEN_VERSION) || !id[0])
        return false;
    for (ckpt_s3_algorithm algorithm = 0; algorithm <= CKPT_S3_CRC64NVME; algorithm++) {
        if (ckpt_bytes_is(name, ckpt_s3_algorithms[algorithm].name)) {
            *parsed = (resume_token){algorithm, ckpt_bytes_is(type, COMPOSITE),
                                     ckpt_url_escape(arena, id)};
            return true;
        }
    }
    return false;
}

static const char *type_of(const resume_token *t)
{
    return t->is_composite ? COMPOSITE : FULL_OBJECT;
}

static void keep_resume_token(const upload *up)
{
    const resume_token *t = &up->resume_token;
    const char *text =
        t->id ? ckpt_arena_printf(up->arena, RESUME_TOKEN_VERSION " %s %s %s",
                                  ckpt_s3_algorithms[t->algorithm].name, type_of(t), t->id)
              : NULL;
    if (up->put_request->keep_resume_token && (!text || text[0]))
        up->put_request->keep_resume_token(up->put_request->context, text);
}

bool ckpt_s3_abort_upload(ckpt_s3 *s3, ckpt_arena *arena, const char *key, const char *id,
                          ckpt_failure *failure)
{
    ckpt_s3_call call = {"DELETE", key, ckpt_arena_printf(arena, "uploadId=%s", id)};
    ckpt_failure attempt = {0};
    if (ckpt_s3_send(s3, arena, &call, &attempt) || attempt.error == ENOENT)
        return true;
    *failure = attempt;
    return false;
}

bool ckpt_s3_abort(ckpt_service *service, ckpt_arena *arena, const char *key, const char *text,
                   ckpt_failure *failure)
{
    resume_token parsed;
    if (!parse_resume_token(arena, text, &parsed))
        return ckpt_failure_set(failure, arena->state ? ENOMEM : EINVAL,
                                "the record of the upload is not one that this version wrote");
    return ckpt_s3_abort_upload((ckpt_s3 *)service, arena, key, parsed.id, failure);
}

/* If the store cannot be told, the caller keeps the resume token and can abort it later. */
static void abandon(upload *up)
{
    bool is_gone = ckpt_s3_abort_upload(up->s3, up->arena, up->put_request->key,
                                        up->resume_token.id, &(ckpt_failure){0});
    up->resume_token.id = NULL;
    memset(up->etags, 0, up->count * sizeof *up->etags);
    if (is_gone)
        keep_resume_token(up);
}

/* Beginning */

static uint64_t size_of_part(const upload *up, size_t index)
{
    return ckpt_min(up->put_request->part_size,
                    up->put_request->body.size - index * up->put_request->part_size);
}

static const char *crc_of_part(const upload *up, ckpt_arena *arena, size_t index)
{
    return ckpt_s3_crc_text(arena, up->resume_token.algorithm, &up->put_request->parts[index]);
}

/* Keeps the stored parts that are those of the verified bytes. The others are sent over. */
static bool resume(upload *up, ckpt_failure *failure)
{
    uint64_t marker = 0;
    for (ckpt_s3_parts page = {.has_more = true}; page.has_more;) {
        const char *query = ckpt_arena_printf(
            up->arena, "part-number-marker=%" PRIu64 "&uploadId=%s", marker, up->resume_token.id);
        ckpt_s3_call call = {"GET", up->put_request->key, query, .result = "ListPartsResult"};
        if (!ckpt_s3_send(up->s3, up->arena, &call, failure)) {
            up->is_spent = ckpt_s3_was_refused(&call);
            return false;
        }
        if (!ckpt_s3_parse_parts(up->arena, call.document, up->resume_token.algorithm, marker,
                                 &page))
            return true;
        CKPT_EACH (part, &page.parts) {
            size_t index = part->number - 1;
            if (index < up->count && part->etag && part->size == size_of_part(up, index) &&
                ckpt_text_is(part->crc, crc_of_part(up, up->arena, index)))
                (void)snprintf(up->etags[index], sizeof *up->etags, "%s", part->etag);
            marker = part->number;
        }
    }
    return true;
}

/* A store that does not know the type makes a composite, and says so only by not echoing it. */
static bool is_as_asked(const resume_token *t, const ckpt_reply *reply)
{
    const char *type = ckpt_reply_header(reply, "x-amz-checksum-type");
    if (t->is_composite)
        return true;
    return type ? ckpt_text_is(type, FULL_OBJECT) : t->algorithm == CKPT_S3_CRC64NVME;
}

static bool begin(upload *up, ckpt_failure *failure)
{
    for (size_t i = up->s3->first_scheme; i < CKPT_COUNT(schemes); i++) {
        resume_token *t = &up->resume_token;
        *t = (resume_token){schemes[i].is_crc64 ? CKPT_S3_CRC64NVME
                                                : ckpt_s3_preferred(up->put_request),
                            schemes[i].is_composite};
        ckpt_s3_call call = {"POST",
                             up->put_request->key,
                             "uploads=",
                             {CKPT_S3_BINARY,
                              {"x-amz-checksum-algorithm", ckpt_s3_algorithms[t->algorithm].name},
                              {"x-amz-checksum-type", t->is_composite ? NULL : FULL_OBJECT},
                              ckpt_s3_proof_header(up->s3, up->arena, up->put_request)},
                             .result = "InitiateMultipartUploadResult"};
        *failure = (ckpt_failure){0};
        if (!ckpt_s3_send(up->s3, up->arena, &call, failure)) {
            if (ckpt_s3_was_refused(&call) &&
                (call.reply.status == 400 || call.reply.status == 501))
                continue;
            return false;
        }
        const char *id = ckpt_xml_text(call.document, "UploadId");
        if (!id || !id[0])
            break;
        t->id = ckpt_url_escape(up->arena, id);
        if (is_as_asked(t, &call.reply)) {
            up->s3->first_scheme = i;
            keep_resume_token(up);
            return true;
        }
        (void)ckpt_s3_abort_upload(up->s3, up->arena, up->put_request->key, t->id,
                                   &(ckpt_failure){0});
    }
    return !failure->error && ckpt_s3_misunderstood(up->arena, "answer to a new upload", failure);
}

/* The parts */

static void send_part(void *context, size_t index)
{
    upload *up = context;
    if (up->etags[index][0] || up->has_failed)
        return;
    ckpt_arena arena;
    ckpt_arena_init(&arena, up->arena->heap, PART_BUDGET);
    ckpt_subsource part = {&up->put_request->body,
                           {index * up->put_request->part_size, size_of_part(up, index)}};
    ckpt_s3_call call = {
        .method = "PUT",
        .key = up->put_request->key,
        .query =
            ckpt_arena_printf(&arena, "partNumber=%zu&uploadId=%s", index + 1, up->resume_token.id),
        .headers = {{ckpt_s3_algorithms[up->resume_token.algorithm].header,
                     crc_of_part(up, &arena, index)}},
        .body = ckpt_source_of_part(&part),
        .has_checksum = true,
    };
    ckpt_failure attempt = {0};
    if (ckpt_s3_send_payload(up->s3, &arena, up->put_request, part.range.offset,
                             &up->put_request->parts[index], &call, &attempt)) {
        const char *etag = ckpt_s3_parse_etag(&arena, ckpt_reply_header(&call.reply, "etag"));
        if (etag && etag[0])
            (void)snprintf(up->etags[index], sizeof *up->etags, "%s", etag);
        else
            ckpt_s3_misunderstood(&arena, "receipt for a part", &attempt);
    }
    if (attempt.error && !atomic_exchange(&up->has_failed, true)) {
        up->attempt = attempt;
        up->is_spent = ckpt_text_is(call.code, "NoSuchUpload");
    }
    ckpt_arena_release(&arena);
}

static bool send_parts(upload *up, ckpt_failure *failure)
{
    up->has_failed = false;
    up->put_request->in_parallel(up->put_request->context, up->count, send_part, up);
    if (up->has_failed)
        *failure = up->attempt;
    return !up->has_failed;
}

/* The end */

static ckpt_bytes list_of_parts(const upload *up)
{
    ckpt_arena *arena = up->arena;
    const char *element = ckpt_s3_algorithms[up->resume_token.algorithm].element;
    ckpt_buffer text = {0};
    ckpt_buffer_append(arena, &text, CKPT_LITERAL(CKPT_S3_PARTS_START));
    for (size_t i = 0; i < up->count; i++) {
        const char *part = ckpt_arena_printf(
            arena, "<Part><PartNumber>%zu</PartNumber><ETag>%s</ETag><%s>%s</%s></Part>", i + 1,
            ckpt_xml_escape(arena, up->etags[i]), element, crc_of_part(up, arena, i), element);
        ckpt_buffer_append(arena, &text, ckpt_bytes_of(part));
    }
    ckpt_buffer_append(arena, &text, CKPT_LITERAL(CKPT_S3_PARTS_END));
    return ckpt_buffer_bytes(&text);
}

static bool complete(upload *up, ckpt_failure *failure)
{
    ckpt_arena *arena = up->arena;
    const ckpt_put_request *put_request = up->put_request;
    const resume_token *t = &up->resume_token;
    ckpt_bytes list = list_of_parts(up);
    ckpt_s3_call call = {"POST",
                         put_request->key,
                         ckpt_arena_printf(arena, "uploadId=%s", t->id),
                         {{"content-type", "application/xml"}},
                         .body = ckpt_source_of(list),
                         .is_slow = true,
                         .result = "CompleteMultipartUploadResult"};
    if (!t->is_composite) {
        call.headers[1] = (ckpt_header){ckpt_s3_algorithms[t->algorithm].header,
                                        ckpt_s3_crc_text(arena, t->algorithm, &put_request->sums)};
        call.headers[2] = (ckpt_header){"x-amz-checksum-type", FULL_OBJECT};
        call.headers[3] = (ckpt_header){
            "x-amz-mp-object-size", ckpt_arena_printf(arena, "%" PRIu64, put_request->body.size)};
    }
    if (ckpt_s3_send_commit(up->s3, arena, put_request, &call, failure)) {
        up->resume_token.id = NULL;
        keep_resume_token(up);
        return true;
    }
    if (ckpt_s3_has_arrived(up->s3, arena, put_request, &call, failure)) {
        abandon(up); /* in case those same bytes came from somebody else */
        return true;
    }
    bool is_lost =
        ckpt_text_is(call.code, "NoSuchUpload") || ckpt_text_is(call.code, "InvalidPart");
    bool has_raced = ckpt_text_is(call.code, "ConditionalRequestConflict");
    up->is_spent = has_raced || (failure->error != ESTALE && is_lost);
    return false;
}

static bool prepare(upload *up, ckpt_failure *failure)
{
    const ckpt_put_request *put_request = up->put_request;
    up->count = (put_request->body.size - 1) / put_request->part_size + 1;
    if (up->count > CKPT_S3_MAX_PARTS)
        return ckpt_failure_set(failure, EFBIG, "S3 takes at most 10,000 parts");
    up->etags = ckpt_arena_array(up->arena, up->count, sizeof *up->etags);
    if (!up->etags)
        return ckpt_failure_no_memory(failure);
    if (put_request->resume_token)
        (void)parse_resume_token(up->arena, put_request->resume_token, &up->resume_token);
    return true;
}

static bool send_all(upload *up, bool completes, ckpt_failure *failure)
{
    for (unsigned start = 0; start < MAX_STARTS; start++) {
        up->is_spent = false;
        *failure = (ckpt_failure){0};
        if ((up->resume_token.id ? resume(up, failure) : begin(up, failure)) &&
            send_parts(up, failure) && (!completes || complete(up, failure)))
            return true;
        /* After any other failure the parts stay, for a later run to resume. */
        if (up->resume_token.id &&
            (up->is_spent || failure->error == EBADMSG || failure->error == ESTALE))
            abandon(up);
        if (!up->is_spent)
            break;
    }
    return false;
}

/* What is staged is known by its parts' ETags, one a line. */
bool ckpt_s3_stage(ckpt_service *service, ckpt_arena *arena, const ckpt_put_request *put_request,
                   ckpt_bytes *staged, ckpt_failure *failure)
{
    upload up = {(ckpt_s3 *)service, arena, put_request};
    if (!prepare(&up, failure) || !send_all(&up, false, failure))
        return false;
    ckpt_buffer lines = {0};
    for (size_t i = 0; i < up.count; i++) {
        ckpt_buffer_append(arena, &lines, ckpt_bytes_of(up.etags[i]));
        ckpt_buffer_append(arena, &lines, CKPT_LITERAL("\n"));
    }
    *staged = ckpt_buffer_bytes(&lines);
    return !arena->state || ckpt_failure_no_memory(failure);
}

bool ckpt_s3_put_in_parts(ckpt_s3 *s3, ckpt_arena *arena, const ckpt_put_request *put_request,
                          ckpt_failure *failure)
{
    upload up = {s3, arena, put_request};
    if (!prepare(&up, failure))
        return false;
    if (!put_request->staged.data)
        return send_all(&up, true, failure);
    ckpt_bytes lines = put_request->staged;
    for (size_t i = 0; i < up.count; i++)
        (void)snprintf(up.etags[i], sizeof *up.etags, "%s",
                       ckpt_arena_text(arena, ckpt_bytes_split(&lines, '\n')));
    return up.resume_token.id ? complete(&up, failure) : ckpt_failure_no_memory(failure);
}
