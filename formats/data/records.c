#include "data/records.h"
#include "digest/guard.h"

enum { LENGTH_SIZE = 8, CRC_SIZE = 4, HEADER_SIZE = LENGTH_SIZE + CRC_SIZE };

typedef enum { HEADER, PAYLOAD, FOOTER } part;

typedef struct {
    part part;
    uint8_t field[HEADER_SIZE]; /* a header or a footer that spans pieces */
    size_t field_size;
    uint64_t start; /* of the current record */
    uint64_t length, left;
    uint32_t crc;
} record_state;

static bool is_header(const uint8_t *header)
{
    return ckpt_crc_mask(ckpt_crc32c(0, (ckpt_bytes){header, LENGTH_SIZE})) ==
           ckpt_load_u32le(header + LENGTH_SIZE);
}

/* The next `size` bytes, in place if they arrive together; NULL until they all have. */
static const uint8_t *gather(record_state *state, ckpt_bytes *input, size_t size)
{
    ckpt_bytes piece = ckpt_bytes_first(*input, size - state->field_size);
    *input = ckpt_bytes_after(*input, piece.size);
    if (piece.size == size || !piece.data)
        return piece.data;
    memcpy(state->field + state->field_size, piece.data, piece.size);
    state->field_size = (state->field_size + piece.size) % size;
    return state->field_size == 0 ? state->field : NULL;
}

static void note_crcs(ckpt_flaw *flaw, uint64_t length, uint32_t crc, uint32_t stored)
{
    if (!flaw)
        return;
    flaw->length = length;
    flaw->crc = crc;
    flaw->stored_crc = stored;
}

static void refuse_header(ckpt_reading *reading, const record_state *state, const uint8_t *header)
{
    bool is_zero = ckpt_bytes_all_zero((ckpt_bytes){header, HEADER_SIZE});
    ckpt_flaw *flaw = ckpt_reading_flaw(reading, CKPT_CHECKSUM, state->start, HEADER_SIZE,
                                        "%s, so nothing from here on can be read",
                                        is_zero ? "has zeros for a header"
                                                : "its length does not match its CRC32C");
    uint32_t crc = ckpt_crc32c(0, (ckpt_bytes){header, LENGTH_SIZE});
    uint32_t stored = ckpt_crc_unmask(ckpt_load_u32le(header + LENGTH_SIZE));
    /* Anything further off is probably no header at all, and two CRCs would say nothing. */
    if (ckpt_crc_find_flip(CKPT_CRC32C, crc ^ stored, LENGTH_SIZE) != CKPT_UNKNOWN)
        note_crcs(flaw, LENGTH_SIZE, crc, stored);
}

static bool begin_record(ckpt_reading *reading, record_state *state, const uint8_t *header)
{
    if (!is_header(header)) {
        refuse_header(reading, state, header);
        return false;
    }
    state->length = state->left = ckpt_load_u64le(header);
    state->crc = 0;
    state->part = PAYLOAD;
    return true;
}

static void leave_record(ckpt_reading *reading, record_state *state)
{
    state->start += HEADER_SIZE + state->length + CRC_SIZE;
    state->part = HEADER;
    reading->outcome.count = reading->number++;
}

static void check_payload(ckpt_reading *reading, const record_state *state, const uint8_t *footer)
{
    uint32_t stored = ckpt_crc_unmask(ckpt_load_u32le(footer));
    if (ckpt_guard_passes(state->crc, stored))
        return;
    uint64_t length = HEADER_SIZE + state->length;
    note_crcs(ckpt_reading_flaw(reading, CKPT_CHECKSUM, state->start, length,
                                "its %s have the CRC32C %08" PRIx32 ", but %08" PRIx32 " is stored",
                                ckpt_size_text(state->length).text, state->crc, stored),
              length, state->crc, stored);
}

static bool feed(ckpt_reading *reading, ckpt_bytes input)
{
    record_state *state = reading->state;
    while (input.size) {
        const uint8_t *field;
        if (state->part == HEADER) {
            field = gather(state, &input, HEADER_SIZE);
            if (field && !begin_record(reading, state, field))
                return false;
        } else if (state->part == PAYLOAD) {
            ckpt_bytes piece = ckpt_bytes_first(input, state->left);
            input = ckpt_bytes_after(input, piece.size);
            state->crc = ckpt_crc32c(state->crc, piece);
            state->left -= piece.size;
            state->part = state->left ? PAYLOAD : FOOTER;
        } else {
            field = gather(state, &input, CRC_SIZE);
            if (field) {
                check_payload(reading, state, field);
                leave_record(reading, state);
            }
        }
    }
    return true;
}

static void end(ckpt_reading *reading)
{
    const record_state *state = reading->state;
    uint64_t arrived = reading->position - state->start;
    if (arrived == 0)
        return;
    bool is_log = reading->outcome.recipe.is_log;
    const char *hint = is_log ? "; its writer may still be running, or was killed" : "";
    const char *expected = "its header";
    if (state->part != HEADER)
        expected = ckpt_arena_printf(reading->arena, "a record whose payload has %s",
                                     ckpt_size_text(state->length).text);
    ckpt_flaw *flaw = ckpt_reading_flaw(reading, CKPT_TRUNCATED, state->start, arrived,
                                        "the data ends %s into %s%s", ckpt_size_text(arrived).text,
                                        expected, hint);
    if (flaw)
        flaw->is_warning = is_log;
}

static void skim(ckpt_reading *reading, ckpt_cursor *plain)
{
    record_state *state = reading->state;
    ckpt_bytes header;
    reading->position = plain->end;
    while (ckpt_cursor_take(plain, HEADER_SIZE, &header)) {
        if (!begin_record(reading, state, header.data))
            return;
        if (!ckpt_cursor_skip(plain, state->length) || !ckpt_cursor_skip(plain, CRC_SIZE))
            break;
        leave_record(reading, state);
    }
    end(reading);
}

const ckpt_grammar ckpt_record_grammar = {
    .unit = "record",
    .tfds_format = "tfrecord",
    .has_checksums = true,
    .state_size = sizeof(record_state),
    .feed = feed,
    .end = end,
    .skim = skim,
};

bool ckpt_records_begin(ckpt_bytes bytes)
{
    return bytes.size >= HEADER_SIZE && is_header(bytes.data);
}

bool ckpt_records_recipe(ckpt_arena *arena, const char *name, ckpt_bytes head, ckpt_recipe *recipe)
{
    *recipe = (ckpt_recipe){.grammar = &ckpt_record_grammar, .is_log = ckpt_is_event_name(name)};
    /* This comes first, since some lengths look like the start of a compressed stream. */
    if (ckpt_records_begin(head))
        return true;
    recipe->codec = ckpt_codec_is_zlib(head) ? CKPT_CODEC_ZLIB : ckpt_codec_shown(head);
    if (recipe->codec == CKPT_CODEC_NONE) {
        recipe->codec = ckpt_codec_named(name);
        return false;
    }
    uint8_t header[HEADER_SIZE];
    size_t size = ckpt_codec_peek(arena, recipe->codec, head, header, sizeof header);
    return ckpt_records_begin((ckpt_bytes){header, size});
}

bool ckpt_is_event_name(const char *name)
{
    return strstr(name, ".tfevents.") != NULL;
}
