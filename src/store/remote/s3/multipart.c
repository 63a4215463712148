/*
 * Uploading in parts. The store checks each part against the CRC of the verified bytes, and the
 * object appears only once their sum is that of the whole.
 *
 * A ticket reads "s3-1 ALGORITHM TYPE UPLOAD-ID", where 1 is its version and the id is escaped.
 */
#include <errno.h>

#include "base/text.h"
#include "net/url.h"
#include "store/remote/s3/operations.h"

#define TICKET_VERSION "s3-1"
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
} ticket;

typedef struct {
    ckpt_s3 *s3;
    ckpt_arena *arena;
    const ckpt_parcel *parcel;
    ticket ticket;
    size_t count;
    char (*etags)[CKPT_S3_ETAG_SIZE]; /* "" for a part that is not stored */
    bool is_spent;                    /* only a new upload can succeed */

    atomic_bool has_failed;
    ckpt_mishap failure; /* of the first part to fail */
} upload;

typedef struct {
    const ckpt_body *whole;
    uint64_t start;
} slice;

/* Tickets */

static bool parse_ticket(ckpt_arena *arena, const char *text, ticket *parsed)
{
    ckpt_bytes rest = ckpt_bytes_of(text), version = ckpt_bytes_split(&rest, ' ');
    ckpt_bytes name = ckpt_bytes_split(&rest, ' '), type = ckpt_bytes_split(&rest, ' ');
    const char *id = ckpt_url_unescape(arena, rest);
    if (!ckpt_bytes_is(version, TICKET_VERSION) || !id[0])
        return false;
    for (ckpt_s3_algorithm algorithm = 0; algorithm <= CKPT_S3_CRC64NVME; algorithm++) {
        if (ckpt_bytes_is(name, ckpt_s3_algorithms[algorithm].name)) {
            *parsed =
                (ticket){algorithm, ckpt_bytes_is(type, COMPOSITE), ckpt_url_escape(arena, id)};
            return true;
        }
    }
    return false;
}

static const char *type_of(const ticket *t)
{
    return t->is_composite ? COMPOSITE : FULL_OBJECT;
}

static void keep_ticket(const upload *up)
{
    const ticket *t = &up->ticket;
    const char *text =
        t->id ? ckpt_arena_printf(up->arena, TICKET_VERSION " %s %s %s",
                                  ckpt_s3_algorithms[t->algorithm].name, type_of(t), t->id)
              : NULL;
    if (up->parcel->keep_ticket && (!text || text[0]))
        up->parcel->keep_ticket(up->parcel->context, text);
}

static bool abort_upload(ckpt_s3 *s3, ckpt_arena *arena, const char *key, const char *id,
                         ckpt_mishap *mishap)
{
    ckpt_s3_call call = {"DELETE", key, ckpt_arena_printf(arena, "uploadId=%s", id)};
    ckpt_mishap failure = {0};
    if (ckpt_s3_send(s3, arena, &call, &failure) || failure.error == ENOENT)
        return true;
    *mishap = failure;
    return false;
}

bool ckpt_s3_abort(ckpt_service *service, ckpt_arena *arena, const char *key, const char *text,
                   ckpt_mishap *mishap)
{
    ticket parsed;
    if (!parse_ticket(arena, text, &parsed))
        return ckpt_mishap_set(mishap, arena->state ? ENOMEM : EINVAL,
                               "the record of the upload is not one that this version wrote");
    return abort_upload((ckpt_s3 *)service, arena, key, parsed.id, mishap);
}

/* If the store cannot be told, the caller keeps the ticket and can abort it later. */
static void abandon(upload *up)
{
    bool is_gone =
        abort_upload(up->s3, up->arena, up->parcel->key, up->ticket.id, &(ckpt_mishap){0});
    up->ticket.id = NULL;
    memset(up->etags, 0, up->count * sizeof *up->etags);
    if (is_gone)
        keep_ticket(up);
}

/* Beginning */

static uint64_t size_of_part(const upload *up, size_t index)
{
    return ckpt_min(up->parcel->part_size,
                    ckpt_body_size(&up->parcel->body) - index * up->parcel->part_size);
}

static const char *crc_of_part(const upload *up, ckpt_arena *arena, size_t index)
{
    return ckpt_s3_crc_text(arena, up->ticket.algorithm, &up->parcel->parts[index]);
}

/* Keeps the stored parts that are those of the verified bytes. The others are sent over. */
static bool resume(upload *up, ckpt_mishap *mishap)
{
    uint64_t marker = 0;
    for (ckpt_s3_parts page = {.has_more = true}; page.has_more;) {
        const char *query = ckpt_arena_printf(
            up->arena, "part-number-marker=%" PRIu64 "&uploadId=%s", marker, up->ticket.id);
        ckpt_s3_call call = {"GET", up->parcel->key, query, .result = "ListPartsResult"};
        if (!ckpt_s3_send(up->s3, up->arena, &call, mishap)) {
            up->is_spent = ckpt_s3_was_refused(&call);
            return false;
        }
        if (!ckpt_s3_parse_parts(up->arena, call.document, up->ticket.algorithm, marker, &page))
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
static bool is_as_asked(const ticket *t, const ckpt_reply *reply)
{
    const char *type = ckpt_reply_header(reply, "x-amz-checksum-type");
    if (t->is_composite)
        return true;
    return type ? ckpt_text_is(type, FULL_OBJECT) : t->algorithm == CKPT_S3_CRC64NVME;
}

static bool begin(upload *up, ckpt_mishap *mishap)
{
    for (size_t i = up->s3->first_scheme; i < CKPT_COUNT(schemes); i++) {
        ticket *t = &up->ticket;
        *t = (ticket){schemes[i].is_crc64 ? CKPT_S3_CRC64NVME : ckpt_s3_preferred(up->parcel),
                      schemes[i].is_composite};
        ckpt_s3_call call = {"POST",
                             up->parcel->key,
                             "uploads=",
                             {CKPT_S3_BINARY,
                              {"x-amz-checksum-algorithm", ckpt_s3_algorithms[t->algorithm].name},
                              {"x-amz-checksum-type", t->is_composite ? NULL : FULL_OBJECT}},
                             .result = "InitiateMultipartUploadResult"};
        *mishap = (ckpt_mishap){0};
        if (!ckpt_s3_send(up->s3, up->arena, &call, mishap)) {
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
            keep_ticket(up);
            return true;
        }
        (void)abort_upload(up->s3, up->arena, up->parcel->key, t->id, &(ckpt_mishap){0});
    }
    return !mishap->error && ckpt_s3_misunderstood(up->arena, "answer to a new upload", mishap);
}

/* The parts */

static int read_slice(void *context, uint64_t offset, void *buffer, size_t size)
{
    const slice *part = context;
    return ckpt_body_read(part->whole, part->start + offset, buffer, size);
}

static void send_part(void *context, size_t index)
{
    upload *up = context;
    if (up->etags[index][0] || up->has_failed)
        return;
    ckpt_arena arena;
    ckpt_arena_init(&arena, up->arena->heap, PART_BUDGET);
    slice part = {&up->parcel->body, index * up->parcel->part_size};
    ckpt_s3_call call = {
        .method = "PUT",
        .key = up->parcel->key,
        .query = ckpt_arena_printf(&arena, "partNumber=%zu&uploadId=%s", index + 1, up->ticket.id),
        .headers = {{ckpt_s3_algorithms[up->ticket.algorithm].header,
                     crc_of_part(up, &arena, index)}},
        .body = {.read = read_slice, .context = &part, .size = size_of_part(up, index)},
        .has_checksum = true,
    };
    ckpt_mishap failure = {0};
    if (ckpt_s3_send_payload(up->s3, &arena, up->parcel, part.start, &up->parcel->parts[index],
                             &call, &failure)) {
        const char *etag = ckpt_s3_parse_etag(&arena, ckpt_reply_header(&call.reply, "etag"));
        if (etag && etag[0])
            (void)snprintf(up->etags[index], sizeof *up->etags, "%s", etag);
        else
            ckpt_s3_misunderstood(&arena, "receipt for a part", &failure);
    }
    if (failure.error && !atomic_exchange(&up->has_failed, true)) {
        up->failure = failure;
        up->is_spent = ckpt_text_is(call.code, "NoSuchUpload");
    }
    ckpt_arena_release(&arena);
}

static bool send_parts(upload *up, ckpt_mishap *mishap)
{
    up->has_failed = false;
    up->parcel->in_parallel(up->parcel->context, up->count, send_part, up);
    if (up->has_failed)
        *mishap = up->failure;
    return !up->has_failed;
}

/* The end */

static ckpt_bytes list_of_parts(const upload *up)
{
    ckpt_arena *arena = up->arena;
    const char *element = ckpt_s3_algorithms[up->ticket.algorithm].element;
    ckpt_buffer text = {0};
    ckpt_buffer_append(
        arena, &text,
        CKPT_LITERAL(
            "<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">"));
    for (size_t i = 0; i < up->count; i++) {
        const char *part = ckpt_arena_printf(
            arena, "<Part><PartNumber>%zu</PartNumber><ETag>%s</ETag><%s>%s</%s></Part>", i + 1,
            ckpt_xml_escape(arena, up->etags[i]), element, crc_of_part(up, arena, i), element);
        ckpt_buffer_append(arena, &text, ckpt_bytes_of(part));
    }
    ckpt_buffer_append(arena, &text, CKPT_LITERAL("</CompleteMultipartUpload>"));
    return ckpt_buffer_bytes(&text);
}

static bool complete(upload *up, ckpt_mishap *mishap)
{
    ckpt_arena *arena = up->arena;
    const ckpt_parcel *parcel = up->parcel;
    const ticket *t = &up->ticket;
    ckpt_bytes list = list_of_parts(up);
    ckpt_s3_call call = {"POST",
                         parcel->key,
                         ckpt_arena_printf(arena, "uploadId=%s", t->id),
                         {{"content-type", "application/xml"}},
                         .body = {list},
                         .is_slow = true,
                         .result = "CompleteMultipartUploadResult"};
    if (!t->is_composite) {
        call.headers[1] = (ckpt_header){ckpt_s3_algorithms[t->algorithm].header,
                                        ckpt_s3_crc_text(arena, t->algorithm, &parcel->sums)};
        call.headers[2] = (ckpt_header){"x-amz-checksum-type", FULL_OBJECT};
        call.headers[3] =
            (ckpt_header){"x-amz-mp-object-size",
                          ckpt_arena_printf(arena, "%" PRIu64, ckpt_body_size(&parcel->body))};
    }
    if (ckpt_s3_send_commit(up->s3, arena, parcel, &call, mishap)) {
        up->ticket.id = NULL;
        keep_ticket(up);
        return true;
    }
    if (ckpt_s3_has_arrived(up->s3, arena, parcel, &call, mishap)) {
        abandon(up); /* in case those same bytes came from somebody else */
        return true;
    }
    static const char *const spent[] = {"NoSuchUpload", "InvalidPart", NULL};
    bool has_raced = ckpt_text_is(call.code, "ConditionalRequestConflict");
    up->is_spent =
        has_raced || (mishap->error != ESTALE && ckpt_text_matches_any(call.code, spent));
    return false;
}

static bool prepare(upload *up, ckpt_mishap *mishap)
{
    const ckpt_parcel *parcel = up->parcel;
    up->count = (ckpt_body_size(&parcel->body) - 1) / parcel->part_size + 1;
    if (up->count > CKPT_S3_MAX_PARTS)
        return ckpt_mishap_set(mishap, EFBIG, "S3 takes at most 10,000 parts");
    up->etags = ckpt_arena_array(up->arena, up->count, sizeof *up->etags);
    if (!up->etags)
        return ckpt_mishap_no_memory(mishap);
    if (parcel->ticket)
        (void)parse_ticket(up->arena, parcel->ticket, &up->ticket);
    return true;
}

static bool send_all(upload *up, bool completes, ckpt_mishap *mishap)
{
    for (unsigned start = 0; start < MAX_STARTS; start++) {
        up->is_spent = false;
        *mishap = (ckpt_mishap){0};
        if ((up->ticket.id ? resume(up, mishap) : begin(up, mishap)) && send_parts(up, mishap) &&
            (!completes || complete(up, mishap)))
            return true;
        /* After any other failure the parts stay, for a later run to resume. */
        if (up->ticket.id && (up->is_spent || mishap->error == EBADMSG || mishap->error == ESTALE))
            abandon(up);
        if (!up->is_spent)
            break;
    }
    return false;
}

/* What is staged is known by its parts' ETags, one a line. */
bool ckpt_s3_stage(ckpt_service *service, ckpt_arena *arena, const ckpt_parcel *parcel,
                   ckpt_bytes *staged, ckpt_mishap *mishap)
{
    upload up = {(ckpt_s3 *)service, arena, parcel};
    if (!prepare(&up, mishap) || !send_all(&up, false, mishap))
        return false;
    ckpt_buffer lines = {0};
    for (size_t i = 0; i < up.count; i++) {
        ckpt_buffer_append(arena, &lines, ckpt_bytes_of(up.etags[i]));
        ckpt_buffer_append(arena, &lines, CKPT_LITERAL("\n"));
    }
    *staged = ckpt_buffer_bytes(&lines);
    return !arena->state || ckpt_mishap_no_memory(mishap);
}

bool ckpt_s3_put_in_parts(ckpt_s3 *s3, ckpt_arena *arena, const ckpt_parcel *parcel,
                          ckpt_mishap *mishap)
{
    upload up = {s3, arena, parcel};
    if (!prepare(&up, mishap))
        return false;
    if (!parcel->staged.data)
        return send_all(&up, true, mishap);
    ckpt_bytes lines = parcel->staged;
    for (size_t i = 0; i < up.count; i++)
        (void)snprintf(up.etags[i], sizeof *up.etags, "%s",
                       ckpt_arena_text(arena, ckpt_bytes_split(&lines, '\n')));
    return up.ticket.id ? complete(&up, mishap) : ckpt_mishap_no_memory(mishap);
}
