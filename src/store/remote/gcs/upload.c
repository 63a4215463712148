/*
 * Resumable uploads (https://cloud.google.com/storage/docs/performing-resumable-uploads). The CRC
 * is declared at the start, so the bucket refuses other bytes however the upload is finished.
 *
 * A resume token is "gcs1,SIZE,CRC,GENERATION,BUCKET/KEY URI".
 * It is a secret, since the URI lets anyone write the object.
 *
 * The last byte completes an upload, and all chunks before the last are multiples of 256 KiB. So a
 * staged upload keeps its tail, of up to that size, in memory.
 */
#include <errno.h>

#include "base/text.h"
#include "digest/sums.h"
#include "net/encoding.h"
#include "net/url.h"
#include "store/remote/gcs/bucket.h"

#define RESUME_TOKEN_VERSION "gcs1,"
#define ANY_GENERATION "any"
#define QUANTUM (256 * CKPT_KIB)
#define USUAL_CHUNK (16 * CKPT_MIB)

enum { MOST_SESSIONS = 3, RESUME_INCOMPLETE = 308, CANCELLED = 499 };

typedef enum {
    GOES_ON,
    STORED,
    STAGED,
    UNSURE,   /* the bucket must be asked how much it has */
    LOST,     /* the session is no more */
    REFUSED,  /* for good */
    POSTPONED /* the session stays for a later run */
} outcome;

typedef struct {
    ckpt_gcs *gcs;
    ckpt_arena *arena;
    const ckpt_put_request *put_request;
    ckpt_failure *failure;
    uint64_t size, chunk_size;
    uint64_t end; /* of what is to be sent: less than `size` for staging */
    const char *uri;
    bool has_resume_token;

    uint64_t committed;
    int read_error;
    ckpt_object stored;
} upload;

static bool is_upload_uri(const ckpt_gcs *gcs, const char *uri)
{
    return ckpt_is_word(uri) && ckpt_url_same_origin(gcs->endpoint, uri) &&
           strstr(uri, "upload_id=");
}

static const char *uri_in(const ckpt_gcs *gcs, const char *resume_token)
{
    const char *space =
        ckpt_text_starts(resume_token, RESUME_TOKEN_VERSION) ? strchr(resume_token, ' ') : NULL;
    return space && is_upload_uri(gcs, space + 1) ? space + 1 : NULL;
}

static const char *generation_of(const upload *work)
{
    /* A condition is fixed at the start, and none holds both before a removal and after it. */
    if (work->put_request->is_removed_first)
        return ANY_GENERATION;
    return work->put_request->replaces ? ckpt_url_escape(work->arena, work->put_request->replaces)
                                       : "0";
}

static const char *resume_token_for(const upload *work, const char *uri)
{
    return ckpt_arena_printf(
        work->arena, RESUME_TOKEN_VERSION "%" PRIu64 ",%08" PRIx32 ",%s,%s/%s %s", work->size,
        work->put_request->sums.crc32c, generation_of(work), work->gcs->name,
        ckpt_url_escape(work->arena, work->put_request->key), uri);
}

static void keep_resume_token(upload *work, const char *resume_token)
{
    if (work->put_request->keep_resume_token && (resume_token || work->has_resume_token))
        work->put_request->keep_resume_token(work->put_request->context, resume_token);
    work->has_resume_token = resume_token != NULL;
}

static bool cancel(ckpt_gcs *gcs, ckpt_arena *arena, const char *uri, ckpt_failure *failure)
{
    ckpt_gcs_call call;
    ckpt_gcs_call_init(&call, gcs, arena, "DELETE", uri);
    if (!ckpt_gcs_send(&call, failure))
        return false;
    int status = call.reply.status;
    return status == CANCELLED || status == 404 || status == 410 ||
           ckpt_gcs_succeeded(&call, failure);
}

bool ckpt_gcs_abort(ckpt_service *service, ckpt_arena *arena, const char *key,
                    const char *resume_token, ckpt_failure *failure)
{
    (void)key;
    const char *uri = uri_in((ckpt_gcs *)service, resume_token);
    return !uri || cancel((ckpt_gcs *)service, arena, uri, failure);
}

/* A member of an object's JSON, or "". No character of a proof needs escaping. */
static const char *proof_member(const upload *work, const char *before, const char *version)
{
    ckpt_proof_subject subject = {work->gcs->name, work->put_request->key, work->size,
                                  .version = version};
    const char *proof = ckpt_proof_format(work->arena, work->put_request->proof, &subject);
    return proof ? ckpt_arena_printf(work->arena, "%s\"metadata\":{\"" CKPT_PROOF_NAME "\":\"%s\"}",
                                     before, proof)
                 : "";
}

static bool begin(upload *work)
{
    ckpt_arena *arena = work->arena;
    ckpt_gcs *gcs = work->gcs;
    bool is_conditional = !work->put_request->is_removed_first;
    const char *url = ckpt_arena_printf(
        arena, "%s/upload/storage/v1/b/%s/o?uploadType=resumable&name=%s%s%s", gcs->endpoint,
        gcs->name, ckpt_url_escape(arena, work->put_request->key),
        is_conditional ? "&ifGenerationMatch=" : "", is_conditional ? generation_of(work) : "");
    ckpt_header headers[] = {
        {"Content-Type", "application/json; charset=UTF-8"},
        {"X-Upload-Content-Type", "application/octet-stream"},
        {"X-Upload-Content-Length", ckpt_arena_printf(arena, "%" PRIu64, work->size)}};
    ckpt_gcs_call call;
    ckpt_gcs_call_init(&call, gcs, arena, "POST", url);
    call.request.headers = (ckpt_headers){headers, CKPT_COUNT(headers)};
    call.request.body = ckpt_source_of(ckpt_bytes_of(ckpt_arena_printf(
        arena, "{\"crc32c\":\"%s\"%s}",
        ckpt_crc_to_base64(arena, work->put_request->sums.crc32c, sizeof(uint32_t)),
        proof_member(work, ",", NULL))));
    if (!ckpt_gcs_send(&call, work->failure) || !ckpt_gcs_succeeded(&call, work->failure))
        return false;
    work->uri = ckpt_reply_header(&call.reply, "location");
    work->committed = 0;
    if (!is_upload_uri(gcs, work->uri))
        return ckpt_failure_set(work->failure, EPROTO,
                                "the server gave no address of its own to upload to");
    if (work->size > work->chunk_size || work->end < work->size)
        keep_resume_token(work, resume_token_for(work, work->uri));
    return true;
}

static uint64_t tail_offset(uint64_t size)
{
    return (size - 1) / QUANTUM * QUANTUM;
}

static int read_chunk(const ckpt_source *source, uint64_t offset, void *buffer, size_t *size)
{
    upload *work = source->context;
    ckpt_source body = work->put_request->body;
    uint64_t start = 0;
    if (work->put_request->staged.data) {
        body = ckpt_source_of(work->put_request->staged);
        start = tail_offset(work->size);
    }
    offset += work->committed;
    work->read_error =
        offset < start ? EIO : ckpt_source_read(&body, offset - start, buffer, *size);
    return work->read_error;
}

static outcome outcome_of(upload *work, ckpt_gcs_call *call)
{
    int status = call->reply.status;
    if (status == RESUME_INCOMPLETE) {
        if (ckpt_gcs_parse_progress(ckpt_reply_header(&call->reply, "range"), &work->committed) &&
            work->committed <= work->size)
            return GOES_ON;
        ckpt_failure_set(work->failure, EPROTO, "the server claims bytes that it was never sent");
        return REFUSED;
    }
    if (ckpt_gcs_succeeded(call, work->failure))
        return STORED;
    if (status / 100 == 2 || status == 408 || status == 429 || status >= 500)
        return UNSURE;
    if (status == 404 || status == 410 || status == CANCELLED)
        return LOST;
    if (status == 400 && (strcasestr(work->failure->text, "crc32c") ||
                          work->size - work->committed <= work->chunk_size))
        work->failure->error = EBADMSG;
    return status == 401 || work->failure->error == ENOMEM ? POSTPONED : REFUSED;
}

static bool parse_stored(ckpt_gcs_call *call, ckpt_bytes body)
{
    upload *work = call->result;
    return ckpt_gcs_parse_object(call->arena, body, &work->stored);
}

/* No bytes ask how much the bucket has, and finish the upload if that is all. */
static outcome send_chunk(upload *work, uint64_t size)
{
    ckpt_arena scratch;
    ckpt_arena_init_child(&scratch, work->arena);
    const char *range = size ? ckpt_arena_printf(&scratch, "%" PRIu64 "-%" PRIu64, work->committed,
                                                 work->committed + size - 1)
                             : "*";
    ckpt_header header = {"Content-Range",
                          ckpt_arena_printf(&scratch, "bytes %s/%" PRIu64, range, work->size)};
    ckpt_gcs_call call;
    ckpt_gcs_call_init(&call, work->gcs, &scratch, "PUT", work->uri);
    call.request.headers = (ckpt_headers){&header, 1};
    call.request.body = (ckpt_source){read_chunk, work, size};
    call.request.is_sent_once = size > 0;
    call.parse = parse_stored;
    call.result = work;
    outcome result = UNSURE;
    if (ckpt_gcs_send(&call, work->failure))
        result = outcome_of(work, &call);
    else if (work->read_error || work->failure->error == ECANCELED)
        result = POSTPONED;
    work->stored.version =
        result == STORED ? ckpt_arena_string(work->arena, work->stored.version) : NULL;
    ckpt_arena_release(&scratch);
    return result == UNSURE && size == 0 ? POSTPONED : result; /* it has had its retries */
}

static outcome send_all(upload *work, bool is_resumed)
{
    outcome result = is_resumed ? send_chunk(work, 0) : GOES_ON;
    uint64_t furthest = work->committed;
    for (ckpt_retries retries = {0}; result == GOES_ON;) {
        if (work->end < work->size && work->committed >= work->end)
            return STAGED;
        result = send_chunk(work, ckpt_min(work->end - work->committed, work->chunk_size));
        if (result == GOES_ON && work->committed <= furthest)
            ckpt_failure_set(work->failure, EIO, "the server keeps none of what it is sent");
        bool has_failed = result == UNSURE || (result == GOES_ON && work->committed <= furthest);
        if (has_failed && !ckpt_http_back_off(work->gcs->service.http, work->uri, &retries))
            return POSTPONED;
        if (result == UNSURE)
            result = send_chunk(work, 0);
        retries = work->committed > furthest ? (ckpt_retries){0} : retries;
        furthest = ckpt_max(furthest, work->committed);
    }
    return result;
}

/* The upload may have gone through in an attempt, or a run, whose last reply was lost. */
static bool is_there_already(upload *work)
{
    ckpt_service *service = &work->gcs->service;
    ckpt_object object;
    return service->stat(service, work->arena, work->put_request->key, &object,
                         &(ckpt_failure){0}) &&
           object.size == work->size &&
           ckpt_sums_identify(&object.sums, &work->put_request->sums, work->put_request->embedded,
                              NULL) == CKPT_SUMS_AGREE;
}

/*
 * Where the CRC32C cannot tell this file from another save's, the proof has to name the generation,
 * which is known only now. A user who may not update objects does without.
 */
static void tie_proof_to_generation(upload *work)
{
    const ckpt_proof *proof = work->put_request->proof;
    const char *version = work->stored.version;
    if (!proof || !proof->exists || !version ||
        ckpt_sums_identify(&proof->sums, &work->stored.sums, CKPT_CRC_NONE, NULL) !=
            CKPT_SUMS_INCOMPARABLE)
        return;
    ckpt_arena *arena = work->arena;
    const char *query = ckpt_arena_printf(arena, "?ifGenerationMatch=%s", version);
    ckpt_header type = {"Content-Type", "application/json; charset=UTF-8"};
    ckpt_gcs_call call;
    ckpt_gcs_call_init(&call, work->gcs, arena, "PATCH",
                       ckpt_gcs_object_url(work->gcs, arena, work->put_request->key, query));
    call.request.headers = (ckpt_headers){&type, 1};
    call.request.body = ckpt_source_of(
        ckpt_bytes_of(ckpt_arena_printf(arena, "{%s}", proof_member(work, "", version))));
    ckpt_failure ignored;
    if (ckpt_gcs_send(&call, &ignored))
        (void)ckpt_gcs_succeeded(&call, &ignored);
}

/* An imitation of GCS may store what it should have refused. */
static bool accept_stored(upload *work)
{
    ckpt_service *service = &work->gcs->service;
    const ckpt_object *stored = &work->stored;
    if (stored->size == work->size &&
        ckpt_sums_compare(&stored->sums, &work->put_request->sums, NULL) != CKPT_SUMS_DIFFER) {
        tie_proof_to_generation(work);
        return true;
    }
    bool is_removed =
        stored->version && service->remove(service, work->arena, work->put_request->key,
                                           stored->version, work->failure);
    return ckpt_failure_set(work->failure, EBADMSG,
                            "the bucket stored other bytes than were verified, which %s",
                            is_removed ? "have been removed again" : "could not be removed");
}

/* LOST if there is nothing to resume. */
static outcome resume(upload *work)
{
    const char *resume_token = work->put_request->resume_token;
    work->has_resume_token = resume_token != NULL;
    work->uri = resume_token ? uri_in(work->gcs, resume_token) : NULL;
    if (!work->uri)
        return LOST;
    outcome result = ckpt_text_is(resume_token, resume_token_for(work, work->uri))
                         ? send_all(work, true)
                         : REFUSED;
    /* What an earlier run sent may be at fault, so a refusal is not yet the last word. */
    if (result == REFUSED)
        cancel(work->gcs, work->arena, work->uri, &(ckpt_failure){0});
    return result == REFUSED ? LOST : result;
}

static upload upload_of(ckpt_service *service, ckpt_arena *arena,
                        const ckpt_put_request *put_request, ckpt_failure *failure)
{
    uint64_t size = put_request->body.size;
    uint64_t chunk_size = put_request->part_size
                              ? ckpt_max(put_request->part_size / QUANTUM, 1) * QUANTUM
                              : USUAL_CHUNK;
    return (upload){(ckpt_gcs *)service, arena,      put_request, failure, size,
                    chunk_size,          .end = size};
}

static bool conclude(upload *work, outcome result)
{
    if (result == STAGED || (result == POSTPONED && work->has_resume_token))
        return result == STAGED;
    if (result == REFUSED || (result == POSTPONED && work->read_error))
        cancel(work->gcs, work->arena, work->uri, &(ckpt_failure){0});
    keep_resume_token(work, NULL);
    if (result == LOST)
        work->failure->error = EIO;
    if (result == STORED)
        return accept_stored(work);
    return result == REFUSED && work->failure->error == ESTALE && is_there_already(work);
}

static bool send_body(upload *work)
{
    if (!work->put_request->sums.has_crc32c)
        return ckpt_failure_set(work->failure, EINVAL, "an upload to GCS takes a CRC32C");
    outcome result = resume(work);
    for (int sessions = 0; result == LOST && sessions < MOST_SESSIONS; sessions++) {
        keep_resume_token(work, NULL);
        if (!begin(work))
            return work->failure->error == ESTALE && is_there_already(work);
        result = send_all(work, false);
    }
    return conclude(work, result);
}

bool ckpt_gcs_stage(ckpt_service *service, ckpt_arena *arena, const ckpt_put_request *put_request,
                    ckpt_bytes *staged, ckpt_failure *failure)
{
    upload work = upload_of(service, arena, put_request, failure);
    work.end = tail_offset(work.size);
    uint8_t *tail = ckpt_arena_alloc(arena, work.size - work.end);
    if (!tail)
        return ckpt_failure_no_memory(failure);
    *staged = (ckpt_bytes){tail, work.size - work.end};
    int error = ckpt_source_read(&put_request->body, work.end, tail, staged->size);
    if (error)
        return ckpt_failure_set(failure, error, "%s", ckpt_errno_text(error).text);
    return send_body(&work) && (work.has_resume_token ||
                                ckpt_failure_set(failure, ESTALE, "it has been written meanwhile"));
}

/* In place of the condition that the upload lacks. */
static bool is_still_absent(upload *work)
{
    ckpt_service *service = &work->gcs->service;
    if (service->stat(service, work->arena, work->put_request->key, &(ckpt_object){0},
                      work->failure))
        return ckpt_failure_set(work->failure, ESTALE, "the object has been written meanwhile");
    return work->failure->error == ENOENT;
}

bool ckpt_gcs_put(ckpt_service *service, ckpt_arena *arena, const ckpt_put_request *put_request,
                  ckpt_failure *failure)
{
    upload work = upload_of(service, arena, put_request, failure);
    if (!put_request->staged.data)
        return send_body(&work);
    /* All of a small object is at hand, so it can go anew, and with a condition. */
    ckpt_put_request anew = *put_request;
    anew.is_removed_first = false;
    if (put_request->is_removed_first && tail_offset(work.size) == 0) {
        work.put_request = &anew;
        return send_body(&work);
    }
    work.uri = put_request->resume_token ? uri_in(work.gcs, put_request->resume_token) : NULL;
    work.has_resume_token = true;
    work.committed = tail_offset(work.size);
    if (!work.uri)
        return ckpt_failure_no_memory(failure);
    return (!put_request->is_removed_first || is_still_absent(&work)) &&
           conclude(&work, send_all(&work, false));
}
