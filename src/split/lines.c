/*
 * A part's report as JSON Lines: its payload in base64, a slice to a line, and then a summary.
 *
 * Launchers pass on the output of many tasks line by line, but srun only up to 1,024 bytes. So each
 * line is shorter than that, and says where it belongs. The id is a hash of the payload, which
 * tells a retry that agrees from one that does not, and a whole report from a damaged one.
 */
#include <openssl/evp.h>

#include "split/part.h"
#include "wire/json_lines.h"

enum { SLICE_SIZE = 600, ID_SIZE = 12, LONGEST_LINE = 4096, MOST_COMPLAINTS = 8 };

static const char *id_of(ckpt_arena *arena, ckpt_bytes payload)
{
    uint8_t digest[CKPT_HASH_MAX_SIZE];
    if (ckpt_hash(CKPT_SHA256, payload, digest))
        return ckpt_hex_encode(arena, (ckpt_bytes){digest, ID_SIZE});
    arena->state = CKPT_ARENA_EXHAUSTED;
    return "";
}

static json_object *new_line(ckpt_json_lines *out, const char *type, const ckpt_report *report,
                             const char *id)
{
    json_object *line = ckpt_line_new(out, type);
    ckpt_line_put_number(out, line, "version", CKPT_PART_VERSION);
    ckpt_line_put_text(out, line, "release", CKPT_VERSION);
    ckpt_line_put_number(out, line, "part", report->part.index);
    ckpt_line_put_number(out, line, "parts", report->part.count);
    ckpt_line_put_text(out, line, "id", id);
    return line;
}

ckpt_error ckpt_part_write(const ckpt_report *report, ckpt_writer *write, void *context)
{
    ckpt_bytes payload = report->part.payload;
    ckpt_json_lines out = ckpt_json_lines_to(write, context);
    char id[2 * ID_SIZE + 1];
    (void)snprintf(id, sizeof id, "%s", id_of(&out.arena, payload));
    for (size_t offset = 0; offset < payload.size; offset += SLICE_SIZE) {
        ckpt_bytes slice = ckpt_bytes_first(ckpt_bytes_after(payload, offset), SLICE_SIZE);
        uint8_t data[SLICE_SIZE / 3 * 4 + 1];
        EVP_EncodeBlock(data, slice.data, (int)slice.size);
        json_object *line = new_line(&out, "part", report, id);
        ckpt_line_put_number(&out, line, "offset", offset);
        ckpt_line_put_text(&out, line, "data", (const char *)data);
        ckpt_line_write(&out, line);
    }
    json_object *line = new_line(&out, "summary", report, id);
    ckpt_line_put_number(&out, line, "bytes_read", report->bytes_read);
    ckpt_line_write(&out, line);
    return out.error;
}

typedef struct {
    uint64_t part, count;
    uint8_t id[ID_SIZE];
    uint64_t version;
    char release[32];
    uint64_t offset; /* CKPT_UNKNOWN for the summary */
    ckpt_bytes data;
    uint64_t bytes_read;
} slice;

typedef struct {
    ckpt_report *report;
    ckpt_arena arena;
    CKPT_LIST(slice) slices;
    bool has_foreign_line;
} collector;

#define COMPLAIN(self, ...)                                                                        \
    (void)((self)->report->complaints.count < MOST_COMPLAINTS &&                                   \
           CKPT_PUSH(&(self)->report->arena, &(self)->report->complaints,                          \
                     ckpt_arena_printf(&(self)->report->arena, __VA_ARGS__)))

static bool number_in(const ckpt_json *line, const char *key, uint64_t *number)
{
    return ckpt_json_u64(ckpt_json_member(line, key), number);
}

static const char *text_in(const ckpt_json *line, const char *key)
{
    const char *text = ckpt_json_string_at(line, key);
    return text ? text : "";
}

static bool read_content(collector *self, const ckpt_json *line, slice *found)
{
    if (ckpt_text_is(text_in(line, "type"), "summary"))
        return number_in(line, "bytes_read", &found->bytes_read);
    uint8_t data[SLICE_SIZE];
    size_t size = 0;
    if (!number_in(line, "offset", &found->offset) ||
        !ckpt_base64_decode(ckpt_bytes_of(text_in(line, "data")), data, sizeof data, &size))
        return false;
    found->data = ckpt_arena_copy(&self->arena, (ckpt_bytes){data, size});
    return true;
}

static void take_line(collector *self, const ckpt_json *line)
{
    slice found = {.offset = CKPT_UNKNOWN};
    if (!number_in(line, "version", &found.version) || !number_in(line, "part", &found.part))
        return;
    (void)snprintf(found.release, sizeof found.release, "%s", text_in(line, "release"));
    if (found.version == 0 || found.version > CKPT_PART_VERSION) {
        if (!self->has_foreign_line)
            COMPLAIN(self,
                     "part %" PRIu64 " is in version %" PRIu64
                     " of the format, which takes a later ckptcheck than " CKPT_VERSION,
                     found.part, found.version);
        self->has_foreign_line = true;
    } else if (number_in(line, "parts", &found.count) && found.part < found.count &&
               found.count <= CKPT_MOST_PARTS &&
               ckpt_hex_decode(ckpt_bytes_of(text_in(line, "id")), found.id, ID_SIZE) &&
               read_content(self, line, &found)) {
        (void)CKPT_PUSH(&self->arena, &self->slices, found);
    }
}

/* Skips a launcher's labels and messages, and what a task that was killed left of a line. */
static void read_text(collector *self, ckpt_bytes text)
{
    const ckpt_bytes opening = CKPT_LITERAL("{");
    while ((text = ckpt_bytes_after(text, ckpt_bytes_find(text, opening))).size) {
        size_t size = 1;
        while (size < text.size && text.data[size] != '{' && text.data[size - 1] != '}')
            size++;
        ckpt_arena scratch;
        ckpt_arena_init_child(&scratch, &self->arena);
        ckpt_fault fault = {0};
        ckpt_cursor cursor =
            ckpt_cursor_over(ckpt_bytes_first(text, ckpt_min(size, LONGEST_LINE)), 0, &fault);
        take_line(self, ckpt_json_parse(&cursor, &scratch, CKPT_JSON_STRICT));
        ckpt_arena_release(&scratch);
        text = ckpt_bytes_after(text, size);
    }
}

static int compare_reports(const slice *first, const slice *second)
{
    int order = ckpt_order(first->part, second->part);
    return order ? order : memcmp(first->id, second->id, ID_SIZE);
}

static int compare_slices(const void *a, const void *b)
{
    const slice *first = a;
    const slice *second = b;
    int order = compare_reports(first, second);
    order = order ? order : ckpt_order(first->offset, second->offset);
    return order ? order : ckpt_order(first->bytes_read, second->bytes_read);
}

/* `slices` are all that the texts have of one part. */
static void assemble(collector *self, const slice *slices, size_t count, ckpt_parts *parts)
{
    ckpt_arena *arena = &self->report->arena;
    const slice *last = &slices[count - 1];
    if (compare_reports(slices, last) != 0) {
        COMPLAIN(self, "part %" PRIu64 " is there twice, with different content", last->part);
        return;
    }
    ckpt_buffer payload = {0};
    for (const slice *each = slices; each <= last; each++)
        if (each->offset == payload.count)
            ckpt_buffer_append(&self->arena, &payload, each->data);
    ckpt_part part;
    if (last->offset != CKPT_UNKNOWN ||
        !ckpt_text_is(id_of(&self->arena, ckpt_buffer_bytes(&payload)),
                      ckpt_hex_encode(&self->arena, (ckpt_bytes){last->id, ID_SIZE}))) {
        COMPLAIN(self, "the report of part %" PRIu64 " is cut short or damaged", last->part);
    } else if (!ckpt_part_decode(arena, ckpt_buffer_bytes(&payload), last->version, &part) ||
               part.index != last->part || part.count != last->count) {
        COMPLAIN(self, "the report of part %" PRIu64 " is not valid", last->part);
    } else {
        part.release = ckpt_arena_string(arena, last->release);
        part.report.bytes_read = last->bytes_read;
        (void)CKPT_PUSH(arena, parts, part);
    }
}

static void complain_of_absence(collector *self, uint64_t first, uint64_t end)
{
    uint64_t count = self->slices.items->count;
    if (first + 1 == end)
        COMPLAIN(self, "part %" PRIu64 " of %" PRIu64 " is absent", first, count);
    else if (first < end)
        COMPLAIN(self, "parts %" PRIu64 " to %" PRIu64 " of %" PRIu64 " are absent", first, end - 1,
                 count);
}

static ckpt_parts assemble_all(collector *self)
{
    ckpt_parts parts = {0};
    CKPT_SORT(&self->slices, compare_slices);
    const slice *slices = self->slices.items;
    CKPT_EACH (each, &self->slices)
        if (each->count != slices->count) {
            COMPLAIN(self,
                     "the reports are of different checks: one in %" PRIu64
                     " parts, and one in %" PRIu64,
                     slices->count, each->count);
            return parts;
        }
    uint64_t next = 0;
    for (size_t first = 0, count = 1; first < self->slices.count; first += count, count = 1) {
        while (first + count < self->slices.count &&
               slices[first + count].part == slices[first].part)
            count++;
        complain_of_absence(self, next, slices[first].part);
        assemble(self, slices + first, count, &parts);
        next = slices[first].part + 1;
    }
    complain_of_absence(self, next, slices->count);
    return parts;
}

ckpt_parts ckpt_parts_read(ckpt_report *report, const ckpt_bytes *texts, size_t count)
{
    collector self = {report};
    ckpt_arena_init_child(&self.arena, &report->arena);
    for (size_t i = 0; i < count; i++) {
        size_t before = self.slices.count;
        read_text(&self, texts[i]);
        if (self.slices.count == before && !self.has_foreign_line)
            COMPLAIN(&self, "input %zu of %zu has no whole line from ckptcheck --part", i + 1,
                     count);
    }
    ckpt_parts parts = self.slices.count ? assemble_all(&self) : (ckpt_parts){0};
    ckpt_arena_release(&self.arena);
    return parts;
}
