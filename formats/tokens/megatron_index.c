/*
 * Each offset must be the sum of the lengths before it, but all lengths come first and may take
 * gigabytes. So the sums are folded into one number for each group of sequences, and the offsets
 * are folded alike when they arrive. In all but a large index, a group is one sequence.
 */
#include "tokens/megatron_index.h"

enum { LENGTH_SIZE = CKPT_MEGATRON_LENGTH_SIZE, OFFSET_SIZE = CKPT_MEGATRON_OFFSET_SIZE };
enum { MOST_GROUPS = 1 << 18, SINGLE_SIZE = 4, DOUBLE_SIZE = 8 };

/* Odd, so that any one changed number changes the fold. */
#define FOLD_FACTOR UINT64_C(0x9e3779b97f4a7c15)

typedef struct {
    uint8_t word[OFFSET_SIZE]; /* one that spans pieces */
    size_t word_size;
    uint64_t word_count; /* so far, through all tables */
    unsigned group_bits;
    uint64_t *folds; /* of the sums, in tokens */
    uint64_t token_count, fold, boundary;
} table_state;

static uint64_t token_size_of(const ckpt_megatron_index *index, uint64_t size_if_single)
{
    if (index->token_size)
        return index->token_size;
    return index->tokens && index->tokens->stat.size == size_if_single ? SINGLE_SIZE : DOUBLE_SIZE;
}

static void check_tokens(ckpt_job *job, const ckpt_megatron_index *index, uint64_t needed)
{
    ckpt_entry *file = index->tokens;
    if (!file || file->stat.size == needed)
        return;
    uint64_t size = file->stat.size;
    ckpt_flag(
        job, size < needed ? CKPT_TRUNCATED : CKPT_INCONSISTENT,
        ckpt_over(file, ckpt_min(size, needed), size < needed ? needed - size : size - needed),
        "it has %s, but %s describes %s%s", ckpt_count_text(size, "byte").text, index->file->name,
        ckpt_count_text(needed, "").text,
        size < needed ? "" : ", so the two are from different runs");
}

static bool refuse(ckpt_stream *stream, uint64_t offset, const char *unit, uint64_t number,
                   const char *message)
{
    const ckpt_megatron_index *index = stream->extent->context;
    const char *item = ckpt_arena_printf(stream->arena, "%s %" PRIu64, unit, number);
    ckpt_flag(stream->job, CKPT_MALFORMED,
              ckpt_item(ckpt_at(index->file, index->start + offset), item), "%s", message);
    return false;
}

static bool take_length(ckpt_stream *stream, uint64_t number, uint32_t length)
{
    table_state *state = stream->state;
    uint64_t *fold = &state->folds[number >> state->group_bits];
    *fold = *fold * FOLD_FACTOR + state->token_count;
    state->token_count += length;
    return length <= INT32_MAX ||
           refuse(stream, number * LENGTH_SIZE, "sequence", number, "its length is negative");
}

static bool take_offset(ckpt_stream *stream, uint64_t number, uint64_t offset)
{
    const ckpt_megatron_index *index = stream->extent->context;
    table_state *state = stream->state;
    uint64_t group = number >> state->group_bits, first = group << state->group_bits;
    state->fold = (number == first ? 0 : state->fold * FOLD_FACTOR) + offset;
    if (number + 1 < index->sequence_count && (number + 1) >> state->group_bits == group)
        return true;
    uint64_t expected =
        state->folds[group] * token_size_of(index, state->token_count * SINGLE_SIZE);
    if (state->fold == expected)
        return true;
    const char *message =
        number == first ? ckpt_arena_printf(stream->arena,
                                            "its offset is %" PRId64
                                            ", where the lengths before it make %" PRIu64,
                                            (int64_t)offset, expected)
                        : ckpt_arena_printf(stream->arena,
                                            "from here to sequence %" PRIu64
                                            ", an offset is not the sum of the lengths before it",
                                            number);
    return refuse(stream, index->sequence_count * LENGTH_SIZE + first * OFFSET_SIZE, "sequence",
                  first, message);
}

static bool take_boundary(ckpt_stream *stream, uint64_t number, uint64_t boundary)
{
    const ckpt_megatron_index *index = stream->extent->context;
    table_state *state = stream->state;
    uint64_t count = index->sequence_count;
    bool is_last = number > 0 && number + 1 == index->boundary_count;
    bool fits = boundary >= state->boundary && boundary <= (number ? count : 0) &&
                (!is_last || boundary == count);
    state->boundary = boundary;
    return fits ||
           refuse(stream, count * (LENGTH_SIZE + OFFSET_SIZE) + number * OFFSET_SIZE, "boundary",
                  number,
                  ckpt_arena_printf(stream->arena,
                                    "it is %" PRId64 ", but the boundaries of documents must rise "
                                    "from 0 to %" PRIu64,
                                    (int64_t)boundary, count));
}

static bool begin(ckpt_stream *stream, uint64_t count)
{
    table_state *state = stream->state;
    while (count >> state->group_bits >= MOST_GROUPS)
        state->group_bits++;
    state->folds = ckpt_arena_array(stream->arena, (count >> state->group_bits) + 1, OFFSET_SIZE);
    return state->folds != NULL;
}

static bool feed(ckpt_stream *stream, ckpt_bytes bytes)
{
    uint64_t count = ((const ckpt_megatron_index *)stream->extent->context)->sequence_count;
    table_state *state = stream->state;
    bool is_sound = state->folds || begin(stream, count);
    while (is_sound && bytes.size) {
        size_t width = state->word_count < count ? LENGTH_SIZE : OFFSET_SIZE;
        ckpt_bytes word = ckpt_bytes_first(bytes, width - state->word_size);
        bytes = ckpt_bytes_after(bytes, word.size);
        if (word.size < width) {
            memcpy(state->word + state->word_size, word.data, word.size);
            state->word_size = (state->word_size + word.size) % width;
            if (state->word_size)
                break;
            word.data = state->word;
        }
        uint64_t number = state->word_count++;
        if (number < count)
            is_sound = take_length(stream, number, ckpt_load_u32le(word.data));
        else if (number < 2 * count)
            is_sound = take_offset(stream, number - count, ckpt_load_u64le(word.data));
        else
            is_sound = take_boundary(stream, number - 2 * count, ckpt_load_u64le(word.data));
    }
    return is_sound;
}

static void end(ckpt_stream *stream)
{
    const ckpt_megatron_index *index = stream->extent->context;
    uint64_t count = ((const table_state *)stream->state)->token_count;
    check_tokens(stream->job, index, count * token_size_of(index, count * SINGLE_SIZE));
}

static const ckpt_consumer consumer = {.state_size = sizeof(table_state), .feed = feed, .end = end};

/* Takes the last sequence's word for where the tokens end. */
static void check_ends(ckpt_job *job, const ckpt_megatron_index *index)
{
    uint8_t length[LENGTH_SIZE] = {0}, offset[OFFSET_SIZE] = {0};
    uint64_t count = index->sequence_count, offsets = index->start + count * LENGTH_SIZE;
    if (count &&
        (!ckpt_read(job, index->file, offsets - LENGTH_SIZE, length, sizeof length) ||
         !ckpt_read(job, index->file, offsets + (count - 1) * OFFSET_SIZE, offset, sizeof offset)))
        return;
    uint64_t start = ckpt_load_u64le(offset), token_count = ckpt_load_u32le(length);
    check_tokens(job, index,
                 start + token_count * token_size_of(index, start + token_count * SINGLE_SIZE));
}

void ckpt_megatron_check_tables(ckpt_job *job, const ckpt_megatron_index *index)
{
    if (ckpt_settings_of(job)->quick) {
        check_ends(job, index);
        return;
    }
    ckpt_megatron_index *copy = CKPT_NEW(ckpt_lasting(job), ckpt_megatron_index);
    if (!copy)
        return;
    *copy = *index;
    ckpt_add_extent(job, &(ckpt_extent){.file = index->file,
                                        .offset = index->start,
                                        .size = index->end - index->start,
                                        .consumer = &consumer,
                                        .context = copy});
}
