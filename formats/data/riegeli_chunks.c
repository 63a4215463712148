#include "data/riegeli_chunks.h"

#include "digest/guard.h"
#include "digest/highway.h"
#include "wire/protobuf.h"

#define SIGNATURE_START CKPT_LITERAL("\x83\xaf\x70\xd1\x0d\x88\x4a\x3f")
#define POSTSCRIPT_MAGIC UINT64_C(0x71930e704fdae05e)

enum { BLOCK_SIZE = 65536, BLOCK_HEADER_SIZE = 24, USABLE_SIZE = BLOCK_SIZE - BLOCK_HEADER_SIZE };
enum { HASH_SIZE = 8, CHUNK_HEADER_SIZE = 40 };
enum { PREVIOUS_CHUNK = 8, NEXT_CHUNK = 16 };                /* offsets in a block header */
enum { DATA_SIZE = 8, DATA_HASH = 16, TYPE_AND_COUNT = 24 }; /* and in a chunk header */
enum { SIGNATURE = 's', PADDING = 'p' };
enum { POSTSCRIPT_RECORDS = 3, FOOTER_OFFSET_FIELD = 1, MAGIC_FIELD = 2 };

typedef struct {
    enum { IN_HEADER, IN_DATA, IN_PADDING } part;
    uint8_t header[CHUNK_HEADER_SIZE];
    size_t header_size;
    uint8_t type;
    uint64_t start, end, data_size, record_count;
} chunk;

typedef struct {
    uint64_t position;
    uint8_t block_header[BLOCK_HEADER_SIZE];
    chunk current;
    ckpt_buffer data;     /* of a chunk that arrives in several pieces */
    chunk previous;       /* the last one with records, which before a postscript is the footer */
    uint64_t chunk_count; /* of those with records */
    uint64_t closed_size; /* of the file, by its postscript */
    bool is_skimming;     /* the chunks before the last block were not seen */
} riegeli_state;

static bool is_array_record(const ckpt_reading *reading)
{
    return reading->outcome.recipe.grammar == &ckpt_array_record_grammar;
}

/* A flaw that belongs to no one record. Returns false, since nothing after it can be trusted. */
static bool refuse(ckpt_reading *reading, ckpt_code code, uint64_t offset, uint64_t length,
                   const char *message)
{
    ckpt_flaw *flaw = ckpt_reading_flaw(reading, code, offset, length, "%s", message);
    if (flaw)
        flaw->number = 0;
    return false;
}

static bool check_header(ckpt_reading *reading, ckpt_bytes header, uint64_t offset,
                         const char *owner)
{
    uint64_t hash = ckpt_riegeli_hash(ckpt_bytes_after(header, HASH_SIZE));
    return ckpt_guard_passes(hash, ckpt_load_u64le(header.data)) ||
           refuse(reading, CKPT_CHECKSUM, offset, header.size,
                  ckpt_arena_printf(reading->arena, "the header of a %s %s", owner,
                                    ckpt_bytes_all_zero(header) ? "is all zeros"
                                                                : "does not match its hash"));
}

static bool check_block_header(ckpt_reading *reading, const riegeli_state *state, uint64_t block)
{
    const uint8_t *header = state->block_header;
    const chunk *current = &state->current;
    if (!check_header(reading, (ckpt_bytes){header, BLOCK_HEADER_SIZE}, block, "block"))
        return false;
    bool fits = ckpt_load_u64le(header + PREVIOUS_CHUNK) == block - current->start &&
                (current->part == IN_HEADER ||
                 ckpt_load_u64le(header + NEXT_CHUNK) == current->end - block);
    return fits || refuse(reading, CKPT_MALFORMED, block, BLOCK_HEADER_SIZE,
                          "this block does not continue the one before it, so blocks of 64 KiB are "
                          "lost, repeated or from another file");
}

/* A chunk takes a byte for each record at least, and ends neither in nor after a block header. */
static uint64_t end_of(const chunk *current)
{
    uint64_t size = CHUNK_HEADER_SIZE + current->data_size;
    uint64_t blocks = (size + (current->start + USABLE_SIZE - 1) % BLOCK_SIZE) / USABLE_SIZE;
    uint64_t least = current->start + current->record_count;
    if (least % BLOCK_SIZE && least % BLOCK_SIZE <= BLOCK_HEADER_SIZE)
        least += BLOCK_HEADER_SIZE + 1 - least % BLOCK_SIZE;
    return ckpt_max(current->start + size + blocks * BLOCK_HEADER_SIZE, least);
}

static bool begin_chunk(ckpt_reading *reading, chunk *current)
{
    const uint8_t *header = current->header;
    uint64_t largest = ckpt_arena_largest_piece(reading->arena);
    if (!check_header(reading, (ckpt_bytes){header, CHUNK_HEADER_SIZE}, current->start, "chunk"))
        return false;
    current->data_size = ckpt_load_u64le(header + DATA_SIZE);
    current->type = header[TYPE_AND_COUNT];
    current->record_count = ckpt_load_u64le(header + TYPE_AND_COUNT) >> 8;
    if (current->start == 0 && current->type != SIGNATURE)
        return refuse(reading, CKPT_MALFORMED, 0, CHUNK_HEADER_SIZE,
                      "the file does not begin with Riegeli's signature");
    if (current->data_size > largest)
        return refuse(reading, CKPT_LIMIT, current->start, CHUNK_HEADER_SIZE,
                      ckpt_arena_printf(reading->arena,
                                        "a chunk has %s, and the limit is %s, a quarter of "
                                        "--max-memory",
                                        ckpt_size_text(current->data_size).text,
                                        ckpt_size_text(largest).text));
    current->end = end_of(current);
    current->part = IN_DATA;
    return true;
}

/* The postscript opens a block, uncompressed, and holds one small message three times. */
static bool read_postscript(const chunk *current, ckpt_bytes data, uint64_t *footer_offset)
{
    enum { RECORDS_OFFSET = 2 + POSTSCRIPT_RECORDS };
    if (current->start % BLOCK_SIZE || current->record_count != POSTSCRIPT_RECORDS ||
        data.size < RECORDS_OFFSET || data.data[0] != 0 || data.data[1] != POSTSCRIPT_RECORDS)
        return false;
    ckpt_fault fault = {0};
    ckpt_bytes first = ckpt_bytes_first(ckpt_bytes_after(data, RECORDS_OFFSET), data.data[2]);
    ckpt_cursor message = ckpt_cursor_over(first, 0, &fault);
    bool has_magic = false;
    for (ckpt_proto_field field; ckpt_proto_next(&message, &field);)
        if (ckpt_proto_is(&field, FOOTER_OFFSET_FIELD, CKPT_PROTO_VARINT))
            *footer_offset = field.value;
        else if (ckpt_proto_is(&field, MAGIC_FIELD, CKPT_PROTO_VARINT))
            has_magic = field.value == POSTSCRIPT_MAGIC;
    return has_magic;
}

/* The footer has a record about the file, and one for each chunk before it. */
static bool close_file(ckpt_reading *reading, riegeli_state *state, uint64_t footer_offset)
{
    const chunk *footer = &state->previous;
    reading->outcome.is_closed = true;
    state->closed_size = state->current.start + BLOCK_SIZE;
    if (state->is_skimming)
        return true;
    if (footer->start != footer_offset || footer->record_count != state->chunk_count)
        return refuse(reading, CKPT_INCONSISTENT, state->current.start, CKPT_UNKNOWN,
                      "the postscript and the footer describe other chunks than those before them, "
                      "so blocks are lost or repeated, or two files were joined");
    reading->outcome.count -= footer->record_count;
    return true;
}

static void flag_data(ckpt_reading *reading, const chunk *current)
{
    uint64_t size = current->end - current->start;
    if (current->record_count) {
        ckpt_reading_flaw(reading, CKPT_CHECKSUM, current->start, size,
                          "the chunk of %s that begins with it does not match its hash",
                          ckpt_count_text(current->record_count, "record").text);
        return;
    }
    /* ArrayRecord's reader goes to the chunks that the footer lists, and Riegeli's through all. */
    bool is_unread = current->type == PADDING && is_array_record(reading);
    ckpt_flaw *flaw = ckpt_reading_flaw(
        reading, CKPT_CHECKSUM, current->start, size, "%s does not match its hash",
        is_unread ? "padding that no loader reads" : "a chunk without records");
    if (flaw) {
        flaw->number = 0;
        flaw->is_warning = is_unread;
    }
}

static bool check_data(ckpt_reading *reading, riegeli_state *state, ckpt_bytes data)
{
    chunk *current = &state->current;
    uint64_t footer_offset = CKPT_UNKNOWN;
    current->part = IN_PADDING;
    if (!ckpt_guard_passes(ckpt_riegeli_hash(data), ckpt_load_u64le(current->header + DATA_HASH))) {
        flag_data(reading, current);
        /* It may have been the postscript, whose absence would then be no news. */
        if (current->start % BLOCK_SIZE == 0 && current->record_count == POSTSCRIPT_RECORDS)
            return false;
    } else if (read_postscript(current, data, &footer_offset)) {
        return close_file(reading, state, footer_offset);
    }
    if (current->record_count) {
        state->previous = *current;
        state->chunk_count++;
        reading->outcome.count += current->record_count;
        reading->number = reading->outcome.count + 1;
    }
    return true;
}

/* Takes from `piece`, which holds no block header, what belongs to one part of the chunk. */
static bool take_part(ckpt_reading *reading, riegeli_state *state, ckpt_bytes *piece)
{
    chunk *current = &state->current;
    if (current->part == IN_PADDING) {
        *piece = ckpt_bytes_first(*piece, current->end - state->position);
        return true;
    }
    if (current->part == IN_HEADER) {
        *piece = ckpt_bytes_first(*piece, CHUNK_HEADER_SIZE - current->header_size);
        memcpy(current->header + current->header_size, piece->data, piece->size);
        current->header_size += piece->size;
        state->data.count = 0;
        return current->header_size < CHUNK_HEADER_SIZE ||
               (begin_chunk(reading, current) &&
                (current->data_size || check_data(reading, state, CKPT_LITERAL(""))));
    }
    *piece = ckpt_bytes_first(*piece, current->data_size - state->data.count);
    if (piece->size == current->data_size)
        return check_data(reading, state, *piece);
    return ckpt_buffer_append(reading->arena, &state->data, *piece) &&
           (state->data.count < current->data_size ||
            check_data(reading, state, ckpt_buffer_bytes(&state->data)));
}

static bool feed(ckpt_reading *reading, ckpt_bytes input)
{
    riegeli_state *state = reading->state;
    while (input.size) {
        size_t inside = state->position % BLOCK_SIZE;
        ckpt_bytes piece = ckpt_bytes_first(input, BLOCK_SIZE - inside);
        if (inside < BLOCK_HEADER_SIZE) {
            piece = ckpt_bytes_first(piece, BLOCK_HEADER_SIZE - inside);
            memcpy(state->block_header + inside, piece.data, piece.size);
            if (inside + piece.size == BLOCK_HEADER_SIZE &&
                !check_block_header(reading, state, state->position - inside))
                return false;
        } else if (!take_part(reading, state, &piece)) {
            return false;
        }
        input = ckpt_bytes_after(input, piece.size);
        state->position += piece.size;
        if (state->current.part == IN_PADDING && state->position == state->current.end)
            state->current = (chunk){.start = state->position};
    }
    return true;
}

static void end(ckpt_reading *reading)
{
    const riegeli_state *state = reading->state;
    uint64_t size = state->position, start = state->current.start;
    /* With the least that is lost, a cut is not blamed on the zeros of the padding before it. */
    uint64_t lost = ckpt_max(state->current.end, size + 1) - size;
    if (size == 0)
        refuse(reading, CKPT_TRUNCATED, 0, CKPT_UNKNOWN, "the file is empty");
    else if (state->closed_size && size > state->closed_size)
        refuse(reading, CKPT_MALFORMED, state->closed_size, size - state->closed_size,
               "bytes follow the block of the postscript, which the loader seeks at the end");
    else if (size != start || size < state->closed_size)
        refuse(reading, CKPT_TRUNCATED, size, lost,
               ckpt_arena_printf(reading->arena, "the file ends within the chunk at byte %" PRIu64,
                                 start));
    else if (is_array_record(reading) && !state->closed_size)
        refuse(reading, CKPT_TRUNCATED, size, BLOCK_SIZE,
               "the file ends without a postscript: it is cut, or its writer was never closed");
}

/* The header of the last block says where a chunk begins, and the rest is read from there. */
static void skim(ckpt_reading *reading, ckpt_cursor *plain)
{
    riegeli_state *state = reading->state;
    uint64_t block = (plain->end - ckpt_min(plain->end, BLOCK_HEADER_SIZE)) / BLOCK_SIZE;
    block *= BLOCK_SIZE;
    state->position = state->current.start = block;
    state->is_skimming = true;
    ckpt_bytes bytes;
    bool is_going = ckpt_cursor_seek(plain, block);
    if (is_going && block && ckpt_cursor_take(plain, BLOCK_HEADER_SIZE, &bytes)) {
        uint64_t previous = ckpt_load_u64le(bytes.data + PREVIOUS_CHUNK);
        uint64_t next = ckpt_load_u64le(bytes.data + NEXT_CHUNK);
        is_going = check_header(reading, bytes, block, "block");
        if (previous && next > plain->end - block) {
            state->current.start = block - ckpt_min(previous, block);
            state->current.end = block + next;
            state->position = plain->end;
        } else if (previous) {
            state->position = state->current.start = block + next;
        }
    }
    is_going = is_going && ckpt_cursor_seek(plain, state->position);
    while (is_going && ckpt_cursor_left(plain)) {
        bytes = ckpt_cursor_available(plain);
        is_going = bytes.size && feed(reading, bytes) && ckpt_cursor_skip(plain, bytes.size);
    }
    if (is_going)
        end(reading);
    reading->outcome.count = CKPT_UNKNOWN;
}

const ckpt_grammar ckpt_riegeli_grammar = {
    .unit = "record",
    .tfds_format = "riegeli",
    .has_checksums = true,
    .state_size = sizeof(riegeli_state),
    .feed = feed,
    .end = end,
    .skim = skim,
};

const ckpt_grammar ckpt_array_record_grammar = {
    .unit = "record",
    .tfds_format = "array_record",
    .has_checksums = true,
    .state_size = sizeof(riegeli_state),
    .feed = feed,
    .end = end,
    .skim = skim,
};

bool ckpt_is_array_record_name(const char *name)
{
    static const char *const patterns[] = {"*.array_record", "*.array_record-[0-9]*[0-9]",
                                           "*.arrayrecord", "*.arrayrecord-[0-9]*[0-9]", NULL};
    return strstr(name, ".array") && ckpt_text_matches_any(name, patterns);
}

bool ckpt_riegeli_recipe(const char *name, ckpt_bytes head, ckpt_recipe *recipe)
{
    bool is_array = ckpt_is_array_record_name(name);
    *recipe = (ckpt_recipe){is_array ? &ckpt_array_record_grammar : &ckpt_riegeli_grammar};
    return ckpt_bytes_starts(head, SIGNATURE_START);
}
