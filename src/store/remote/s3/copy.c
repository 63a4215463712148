/* Copying an object within its bucket: a small one by one request, and a large one in parts. */
#include <errno.h>

#include "base/text.h"
#include "net/url.h"
#include "store/remote/s3/operations.h"

#define USUAL_PART (64 * CKPT_MIB)
#define PART_BUDGET (64 * CKPT_MIB)

typedef struct {
    ckpt_s3 *s3;
    ckpt_arena *arena;
    const ckpt_copy_request *request;
    const char *source, *upload_id; /* both escaped */
    uint64_t part_size;
    size_t count;
    char (*etags)[CKPT_S3_ETAG_SIZE];

    atomic_bool has_failed;
    ckpt_failure failure; /* of the first part to fail */
} copying;

static ckpt_s3_call copy_call(const copying *work, const char *result)
{
    return (ckpt_s3_call){
        "PUT", work->request->to,
        .headers = {{"x-amz-copy-source", work->source},
                    {"x-amz-copy-source-if-match", work->request->object.version}},
        .is_slow = true, .result = result};
}

static void copy_part(void *context, size_t index)
{
    copying *work = context;
    if (work->has_failed)
        return;
    ckpt_arena arena;
    ckpt_arena_init(&arena, work->arena->heap, PART_BUDGET);
    uint64_t first = index * work->part_size;
    uint64_t last = ckpt_min(first + work->part_size, work->request->object.size) - 1;
    ckpt_s3_call call = copy_call(work, "CopyPartResult");
    call.query =
        ckpt_arena_printf(&arena, "partNumber=%zu&uploadId=%s", index + 1, work->upload_id);
    call.headers[2] =
        (ckpt_header){"x-amz-copy-source-range",
                      ckpt_arena_printf(&arena, "bytes=%" PRIu64 "-%" PRIu64, first, last)};
    ckpt_failure failure = {0};
    if (ckpt_s3_send(work->s3, &arena, &call, &failure)) {
        const char *etag = ckpt_s3_parse_etag(&arena, ckpt_xml_text(call.document, "ETag"));
        if (etag && etag[0])
            (void)snprintf(work->etags[index], sizeof *work->etags, "%s", etag);
        else
            ckpt_s3_misunderstood(&arena, "receipt for a part", &failure);
    }
    if (failure.error && !atomic_exchange(&work->has_failed, true))
        work->failure = failure;
    ckpt_arena_release(&arena);
}

static bool complete(copying *work, ckpt_failure *failure)
{
    ckpt_arena *arena = work->arena;
    ckpt_buffer list = {0};
    ckpt_buffer_append(arena, &list, CKPT_LITERAL(CKPT_S3_PARTS_START));
    for (size_t i = 0; i < work->count; i++) {
        const char *part =
            ckpt_arena_printf(arena, "<Part><PartNumber>%zu</PartNumber><ETag>%s</ETag></Part>",
                              i + 1, ckpt_xml_escape(arena, work->etags[i]));
        ckpt_buffer_append(arena, &list, ckpt_bytes_of(part));
    }
    ckpt_buffer_append(arena, &list, CKPT_LITERAL(CKPT_S3_PARTS_END));
    ckpt_s3_call call = {"POST",
                         work->request->to,
                         ckpt_arena_printf(arena, "uploadId=%s", work->upload_id),
                         {{"content-type", "application/xml"}},
                         .body = ckpt_source_of(ckpt_buffer_bytes(&list)),
                         .is_slow = true,
                         .result = "CompleteMultipartUploadResult"};
    return ckpt_s3_send(work->s3, arena, &call, failure);
}

static bool copy_in_parts(copying *work, ckpt_failure *failure)
{
    const ckpt_copy_request *request = work->request;
    work->part_size = ckpt_max(USUAL_PART, request->object.size / CKPT_S3_MAX_PARTS + 1);
    work->count = (request->object.size - 1) / work->part_size + 1;
    work->etags = ckpt_arena_array(work->arena, work->count, sizeof *work->etags);
    if (!work->etags)
        return ckpt_failure_no_memory(failure);
    ckpt_s3_call call = {"POST",
                         request->to,
                         "uploads=",
                         {CKPT_S3_BINARY},
                         .result = "InitiateMultipartUploadResult"};
    if (!ckpt_s3_send(work->s3, work->arena, &call, failure))
        return false;
    const char *id = ckpt_xml_text(call.document, "UploadId");
    if (!id || !id[0])
        return ckpt_s3_misunderstood(work->arena, "answer to a new upload", failure);
    work->upload_id = ckpt_url_escape(work->arena, id);
    request->in_parallel(request->context, work->count, copy_part, work);
    *failure = work->failure;
    if (!work->has_failed && complete(work, failure))
        return true;
    (void)ckpt_s3_abort_upload(work->s3, work->arena, request->to, work->upload_id,
                               &(ckpt_failure){0});
    return false;
}

bool ckpt_s3_copy(ckpt_service *service, ckpt_arena *arena, const ckpt_copy_request *request,
                  ckpt_failure *failure)
{
    ckpt_s3 *s3 = (ckpt_s3 *)service;
    copying work = {s3, arena, request,
                    ckpt_arena_printf(arena, "/%s/%s", s3->address.bucket,
                                      ckpt_url_escape_path(arena, request->from))};
    if (request->object.size > USUAL_PART)
        return copy_in_parts(&work, failure);
    ckpt_s3_call call = copy_call(&work, "CopyObjectResult");
    return ckpt_s3_send(s3, arena, &call, failure);
}
