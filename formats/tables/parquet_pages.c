/* An extent holds many small chunks, so that a chunk costs no more memory than its own record. */
#include "tables/parquet_pages.h"

#include "digest/guard.h"
#include "tables/footer.h"
#include "tables/inflow.h"
#include "tables/parquet_unpack.h"
#include "tables/parquet_values.h"
#include "wire/snappy_tags.h"
#include "wire/thrift.h"

#define BIT CKPT_THRIFT_BIT

enum { DATA_PAGE, INDEX_PAGE, DICTIONARY_PAGE, DATA_PAGE_V2 };

/* The ids of PageHeader, and of the header for each type of page within it. */
enum { PAGE_TYPE = 1, PAGE_UNPACKED_SIZE, PAGE_SIZE, PAGE_CRC, PAGE_FIRST_DETAIL };
enum { COUNT = 1, ENCODING, V1_DEFINITION_ENCODING, V1_REPETITION_ENCODING };
enum { V2_ENCODING = 4, V2_DEFINITIONS_SIZE, V2_REPETITIONS_SIZE, V2_IS_COMPRESSED };

enum {
    USUAL_HEADER = 256,
    LARGEST_HEADER = 16 << 20,    /* as in Arrow's reader */
    LARGEST_INSPECTED = 32 << 20, /* a larger page is only decompressed, which needs no room */
    LARGE_PAGE = 64 << 10,
    LONG_STRING = 128,
    LARGEST_GAP = 64 << 10,
    MOST_FINDINGS = 4, /* in one extent */
};

typedef struct {
    const ckpt_parquet_column *columns;
    const ckpt_parquet_chunk *chunks;
    size_t count;
} chunk_run;

typedef struct {
    uint64_t offset, body_offset, end;
    ckpt_thrift_struct fields;
    ckpt_thrift_struct detail; /* the header of its type */
    int detail_id;
    uint32_t crc; /* of the body so far */
} page_header;

typedef struct {
    ckpt_stream *stream;
    ckpt_inflow flow;
    ckpt_parquet_unpacker unpacker;
    size_t next, finding_count;
    bool is_unproven;

    const ckpt_parquet_chunk *chunk; /* NULL between chunks */
    ckpt_parquet_tally tally;
    uint64_t value_count;
    bool has_uncounted_rows;

    size_t header_room; /* 0 once the page's header is read */
    page_header page;
} page_reader;

const char *ckpt_parquet_chunk_name(ckpt_arena *arena, const ckpt_parquet_column *columns,
                                    const ckpt_parquet_chunk *chunk)
{
    return ckpt_arena_printf(arena, "column %s of row group %" PRIu32, columns[chunk->column].name,
                             chunk->group);
}

static ckpt_place place_of_finding(page_reader *self, uint64_t offset, uint64_t end)
{
    const ckpt_extent *extent = self->stream->extent;
    const chunk_run *run = extent->context;
    self->finding_count++;
    self->is_unproven = self->has_uncounted_rows = true;
    return ckpt_item(ckpt_over(extent->file, offset, end - offset),
                     ckpt_parquet_chunk_name(self->stream->arena, run->columns, self->chunk));
}

static void flag_page(page_reader *self, ckpt_code code, const char *reason)
{
    ckpt_flag(self->stream->job, code, place_of_finding(self, self->page.offset, self->page.end),
              "%s", reason);
}

/* After this nothing says where the next page begins. */
static void abandon_chunk(page_reader *self, const char *reason)
{
    self->page.end = self->chunk->offset + self->chunk->size;
    flag_page(self, CKPT_MALFORMED, reason);
    self->chunk = NULL;
}

static bool read_detail(void *context, ckpt_cursor *cursor, int id)
{
    page_header *page = context;
    if (id < PAGE_FIRST_DETAIL || id > PAGE_FIRST_DETAIL + DATA_PAGE_V2)
        return false;
    page->detail_id = id;
    ckpt_thrift_read(cursor, &page->detail, (ckpt_thrift_visitor){0});
    return true;
}

static bool holds_values(const page_header *page)
{
    int64_t type = page->fields.values[PAGE_TYPE];
    return type == DATA_PAGE || type == DICTIONARY_PAGE || type == DATA_PAGE_V2;
}

static uint64_t levels_size(const page_header *page)
{
    const int64_t *detail = page->detail.values;
    return page->fields.values[PAGE_TYPE] == DATA_PAGE_V2
               ? (uint64_t)detail[V2_DEFINITIONS_SIZE] + (uint64_t)detail[V2_REPETITIONS_SIZE]
               : 0;
}

static int64_t encoding_of(const page_header *page)
{
    return page->detail
        .values[page->fields.values[PAGE_TYPE] == DATA_PAGE_V2 ? V2_ENCODING : ENCODING];
}

static bool is_valid(const page_header *page)
{
    const int64_t *fields = page->fields.values, *detail = page->detail.values;
    if (!ckpt_thrift_has(&page->fields,
                         BIT(PAGE_TYPE) | BIT(PAGE_UNPACKED_SIZE) | BIT(PAGE_SIZE)) ||
        (uint64_t)(fields[PAGE_UNPACKED_SIZE] | fields[PAGE_SIZE]) > INT32_MAX)
        return false;
    return !holds_values(page) ||
           (page->detail_id == PAGE_FIRST_DETAIL + fields[PAGE_TYPE] &&
            ckpt_thrift_has(&page->detail, BIT(COUNT) | BIT(ENCODING)) &&
            (uint64_t)(detail[COUNT] | detail[V2_DEFINITIONS_SIZE] | detail[V2_REPETITIONS_SIZE]) <=
                INT32_MAX &&
            levels_size(page) <= ckpt_min(fields[PAGE_UNPACKED_SIZE], fields[PAGE_SIZE]));
}

/* A header does not say how long it is, so it gets more room until it parses. */
static bool read_header(page_reader *self)
{
    page_header *page = &self->page;
    uint64_t left = self->chunk->offset + self->chunk->size - self->flow.offset;
    uint64_t room = ckpt_min(left, self->header_room);
    ckpt_bytes bytes;
    if (!ckpt_inflow_peek(&self->flow, room, &bytes))
        return false;
    *page = (page_header){self->flow.offset};
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_cursor_over(ckpt_bytes_first(bytes, room), page->offset, &fault);
    ckpt_thrift_read(&cursor, &page->fields, (ckpt_thrift_visitor){read_detail, NULL, page});
    if (fault.kind == CKPT_FAULT_CUT && room < ckpt_min(left, LARGEST_HEADER)) {
        self->header_room *= 4;
        return true;
    }
    page->body_offset = cursor.offset;
    page->end = cursor.offset + page->fields.values[PAGE_SIZE];
    self->header_room = 0;
    if (fault.kind != CKPT_FAULT_NONE || !is_valid(page))
        abandon_chunk(self, "the header of a page is invalid");
    else if (page->end - page->offset > left)
        abandon_chunk(self, "a page runs past the end of its column chunk");
    else
        ckpt_inflow_take(&self->flow, page->body_offset - page->offset);
    return true;
}

static unsigned codec_of_page(const page_reader *self)
{
    const page_header *page = &self->page;
    bool is_plain = !self->chunk->is_always_compressed &&
                    page->fields.values[PAGE_TYPE] == DATA_PAGE_V2 &&
                    ckpt_thrift_has(&page->detail, BIT(V2_IS_COMPRESSED)) &&
                    !page->detail.values[V2_IS_COMPRESSED];
    return is_plain ? CKPT_PARQUET_UNCOMPRESSED : self->chunk->codec;
}

/* Of the first writers' pages, those whose levels are bit-packed without runs are let be. */
static bool has_usual_levels(const page_reader *self)
{
    const ckpt_parquet_column *column = self->tally.column;
    const int64_t *detail = self->page.detail.values;
    return self->page.fields.values[PAGE_TYPE] != DATA_PAGE ||
           ((!column->max_definition || detail[V1_DEFINITION_ENCODING] == CKPT_PARQUET_RLE) &&
            (!column->max_repetition || detail[V1_REPETITION_ENCODING] == CKPT_PARQUET_RLE));
}

static void inspect(page_reader *self, ckpt_bytes levels, ckpt_bytes values)
{
    const int64_t *detail = self->page.detail.values;
    int64_t type = self->page.fields.values[PAGE_TYPE];
    size_t repetitions_size = detail[V2_REPETITIONS_SIZE];
    ckpt_parquet_page page = {detail[COUNT], encoding_of(&self->page),
                              ckpt_bytes_first(levels, repetitions_size),
                              ckpt_bytes_after(levels, repetitions_size), values};
    if ((uint64_t)page.encoding > CKPT_PARQUET_LAST_ENCODING) {
        flag_page(self, CKPT_UNSUPPORTED, "a page has an encoding that is not known here");
        return;
    }
    const char *reason = NULL;
    if (type == DICTIONARY_PAGE)
        reason = ckpt_parquet_check_dictionary(self->tally.column, &page);
    else if (type == DATA_PAGE && page.count)
        reason = ckpt_parquet_split_levels(self->tally.column, &page);
    if (type != DICTIONARY_PAGE && !reason)
        reason = ckpt_parquet_check_page(&self->tally, &page);
    if (reason)
        flag_page(self, CKPT_MALFORMED, reason);
}

/*
 * Unpacked, a page of long strings would show hardly more than its tags do: the few bytes of their
 * lengths. That takes three times as long, and is left to --deep.
 */
static bool passes_by_its_tags(const page_reader *self, ckpt_bytes packed, uint64_t size)
{
    return codec_of_page(self) == CKPT_PARQUET_SNAPPY &&
           self->tally.column->type == CKPT_PARQUET_BYTE_ARRAY &&
           encoding_of(&self->page) == CKPT_PARQUET_PLAIN &&
           size / LONG_STRING > (uint64_t)self->page.detail.values[COUNT] && size > LARGE_PAGE &&
           !ckpt_settings_of(self->stream->job)->deep &&
           ckpt_snappy_is_sound_and_dense(packed, size);
}

/* Returns whether the codec's own checksum has covered the page. */
static bool unpack_and_inspect(page_reader *self, ckpt_bytes body)
{
    static const ckpt_code codes[] = {[CKPT_FAULT_CUT] = CKPT_MALFORMED,
                                      [CKPT_FAULT_MALFORMED] = CKPT_MALFORMED,
                                      [CKPT_FAULT_CHECKSUM] = CKPT_CHECKSUM,
                                      [CKPT_FAULT_UNSUPPORTED] = CKPT_MALFORMED,
                                      [CKPT_FAULT_LIMIT] = CKPT_LIMIT};
    ckpt_bytes levels = ckpt_bytes_first(body, levels_size(&self->page));
    uint64_t size = self->page.fields.values[PAGE_UNPACKED_SIZE] - levels.size;
    if (passes_by_its_tags(self, ckpt_bytes_after(body, levels.size), size)) {
        self->has_uncounted_rows = true;
        return false;
    }
    bool inspects = size <= LARGEST_INSPECTED && has_usual_levels(self);
    ckpt_bytes values;
    ckpt_decoding got =
        ckpt_parquet_unpack(&self->unpacker, codec_of_page(self),
                            ckpt_bytes_after(body, levels.size), size, inspects ? &values : NULL);
    if (got.fault.kind == CKPT_FAULT_INTERRUPTED)
        return false;
    if (got.fault.kind != CKPT_FAULT_NONE)
        flag_page(self, codes[got.fault.kind], got.fault.reason);
    else if (inspects)
        inspect(self, levels, values);
    self->has_uncounted_rows |= !inspects;
    return got.checksummed && levels.size == 0;
}

static void conclude_page(page_reader *self, const ckpt_bytes *body)
{
    const page_header *page = &self->page;
    int64_t type = page->fields.values[PAGE_TYPE];
    bool is_proven = ckpt_thrift_has(&page->fields, BIT(PAGE_CRC));
    uint32_t stored = (uint32_t)page->fields.values[PAGE_CRC];
    if (is_proven && !ckpt_guard_passes(page->crc, stored))
        ckpt_flag_crc(self->stream->job, place_of_finding(self, page->body_offset, page->end),
                      CKPT_CRC32, page->crc, stored);
    else if (body)
        is_proven |= unpack_and_inspect(self, *body);
    self->is_unproven |= !is_proven;
    self->has_uncounted_rows |= !body;
    self->header_room = USUAL_HEADER;
    if (type == DICTIONARY_PAGE)
        self->tally.dictionary_size = page->detail.values[COUNT];
    else if (holds_values(page))
        self->value_count += page->detail.values[COUNT];
}

static bool read_body(page_reader *self)
{
    page_header *page = &self->page;
    uint64_t size = page->end - page->body_offset;
    unsigned codec = codec_of_page(self);
    bool is_wanted = holds_values(page) && ckpt_parquet_unpacks(codec) &&
                     (codec != CKPT_PARQUET_UNCOMPRESSED || size <= LARGEST_INSPECTED);
    ckpt_bytes bytes = {0};
    if (is_wanted && !ckpt_inflow_peek(&self->flow, size, &bytes))
        return false;
    while (self->flow.offset < page->end) {
        bytes = ckpt_inflow_take(&self->flow, page->end - self->flow.offset);
        if (bytes.size == 0)
            return false;
        if (ckpt_thrift_has(&page->fields, BIT(PAGE_CRC)))
            page->crc = ckpt_crc_update(CKPT_CRC32, page->crc, bytes);
    }
    bytes = ckpt_bytes_first(bytes, size);
    conclude_page(self, is_wanted ? &bytes : NULL);
    return true;
}

/* Like loaders, it stops once it has the chunk's values, whatever bytes are left. */
static void conclude_chunk(page_reader *self)
{
    const ckpt_parquet_chunk *chunk = self->chunk;
    bool has_values = self->value_count == chunk->value_count;
    if (!has_values || (!self->has_uncounted_rows && self->tally.row_count != chunk->row_count))
        ckpt_flag(self->stream->job, CKPT_MALFORMED,
                  place_of_finding(self, chunk->offset, chunk->offset + chunk->size),
                  "its pages hold %s, but the footer says %s",
                  has_values ? ckpt_count_text(self->tally.row_count, "row").text
                             : ckpt_count_text(self->value_count, "value").text,
                  ckpt_count_text(has_values ? chunk->row_count : chunk->value_count, "").text);
    self->chunk = NULL;
}

static bool begin_chunk(page_reader *self)
{
    const chunk_run *run = self->stream->extent->context;
    if (self->next == run->count) {
        ckpt_inflow_skip_to(&self->flow, UINT64_MAX);
        return false;
    }
    if (!ckpt_inflow_skip_to(&self->flow, run->chunks[self->next].offset))
        return false;
    self->chunk = &run->chunks[self->next++];
    self->tally = (ckpt_parquet_tally){&run->columns[self->chunk->column], CKPT_UNKNOWN};
    self->value_count = 0;
    self->has_uncounted_rows = false;
    self->header_room = USUAL_HEADER;
    return true;
}

/* False when it needs more bytes. */
static bool step(page_reader *self)
{
    const ckpt_parquet_chunk *chunk = self->chunk;
    if (!chunk)
        return begin_chunk(self);
    if (self->header_room == 0)
        return read_body(self);
    if (self->value_count < chunk->value_count && self->flow.offset < chunk->offset + chunk->size)
        return read_header(self);
    conclude_chunk(self);
    return true;
}

static bool feed(ckpt_stream *stream, ckpt_bytes bytes)
{
    page_reader *self = stream->state;
    if (!self->stream) {
        self->stream = stream;
        self->flow = (ckpt_inflow){stream->arena, stream->extent->offset};
        self->unpacker.arena = stream->arena;
        self->unpacker.limit = ckpt_settings_of(stream->job)->codec.output;
    }
    ckpt_inflow_give(&self->flow, bytes);
    bool goes_on = true;
    while (goes_on && step(self))
        goes_on = self->finding_count < MOST_FINDINGS && stream->arena->state == CKPT_ARENA_OK;
    return goes_on && stream->arena->state == CKPT_ARENA_OK;
}

static void end(ckpt_stream *stream)
{
    stream->proven = !((const page_reader *)stream->state)->is_unproven;
}

static const ckpt_consumer consumer = {sizeof(page_reader), feed, end};

void ckpt_parquet_add_pages(ckpt_job *job, ckpt_entry *file, const ckpt_parquet_column *columns,
                            const ckpt_parquet_chunk *chunks, size_t count)
{
    /* A table without rows has nothing that a checksum could cover. */
    if (count == 0) {
        ckpt_add_extent(job, &(ckpt_extent){.file = file});
        return;
    }
    ckpt_parquet_chunk *kept = ckpt_arena_array(ckpt_lasting(job), count, sizeof *kept);
    if (!kept)
        return;
    memcpy(kept, chunks, count * sizeof *kept);
    for (size_t first = 0, next; first < count; first = next) {
        uint64_t start = kept[first].offset, reach = start;
        for (next = first; next < count && kept[next].offset - reach <= LARGEST_GAP &&
                           reach - start < CKPT_TABLE_EXTENT_SIZE;
             next++)
            reach = kept[next].offset + kept[next].size;
        chunk_run *run = CKPT_NEW(ckpt_lasting(job), chunk_run);
        if (!run)
            return;
        *run = (chunk_run){columns, kept + first, next - first};
        ckpt_add_extent(
            job, &(ckpt_extent){file, start, reach - start, .consumer = &consumer, .context = run});
    }
}
