/*
 * tiktoken rank files: openai/tiktoken, tiktoken/load.py. Llama 3 and 4 call theirs
 * tokenizer.model.
 *
 * Each line is a token's bytes in base64, a space and its rank. Ranks may skip a value, and a token
 * may be empty. A cut at the end of a line goes unseen once all 256 single bytes have come, and so
 * does a changed token.
 */
#include "formats.h"
#include "tokenizer/lines.h"
#include "tokenizer/neighbours.h"

enum { BYTE_COUNT = 256, BASE64_GROUP = 4 };

typedef struct {
    ckpt_job *job;
    ckpt_entry *file;
    ckpt_map tokens, ranks;
    uint64_t rank_end;   /* one more than the highest rank */
    uint64_t byte_count; /* tokens of a single byte */
    bool is_unordered;
} rank_table;

static bool is_space(uint8_t byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static bool is_base64(uint8_t byte)
{
    return (byte >= 'A' && byte <= 'Z') || (byte >= 'a' && byte <= 'z') ||
           (byte >= '0' && byte <= '9') || byte == '+' || byte == '/';
}

static bool split_line(ckpt_bytes line, ckpt_bytes *digits, uint64_t *rank)
{
    line = ckpt_bytes_trim(line);
    size_t size = 0;
    while (size < line.size && !is_space(line.data[size]))
        size++;
    *digits = ckpt_bytes_first(line, size);
    return ckpt_bytes_decimal(ckpt_bytes_trim(ckpt_bytes_after(line, size)), rank) &&
           *rank <= UINT32_MAX;
}

/* As Python does it: foreign characters are dropped, and the first whole padding ends the text. */
static bool decode_token(ckpt_bytes digits, uint8_t *out, ckpt_bytes *token)
{
    size_t count = 0, pad_count = 0;
    bool is_padded = false;
    for (size_t i = 0; i < digits.size && !is_padded; i++) {
        if (is_base64(digits.data[i])) {
            out[count++] = digits.data[i];
            pad_count = 0;
        } else if (digits.data[i] == '=' && count % BASE64_GROUP >= 2) {
            is_padded = count % BASE64_GROUP + ++pad_count == BASE64_GROUP;
        }
    }
    token->data = out;
    return (is_padded || count % BASE64_GROUP == 0) &&
           ckpt_base64_decode((ckpt_bytes){out, count}, out, count, &token->size);
}

/* Word counts have the same columns, so some token must show the padding of a single byte. */
static bool looks_like_ranks(ckpt_bytes head)
{
    enum { LINES_TRIED = 8 };
    bool has_padding = false;
    uint8_t line_end = ckpt_lines_end_in_cr(head) ? '\r' : '\n';
    for (int count = 0; count < LINES_TRIED && head.size;) {
        ckpt_bytes line = ckpt_bytes_trim(ckpt_bytes_split(&head, line_end));
        ckpt_bytes digits, token;
        uint8_t decoded[CKPT_HEAD_SIZE];
        uint64_t rank;
        if (line.size == 0)
            continue;
        if (!split_line(line, &digits, &rank) || !decode_token(digits, decoded, &token))
            return has_padding && head.size == 0;
        has_padding |= token.size == 1 && ckpt_bytes_ends(digits, CKPT_LITERAL("=="));
        count++;
    }
    return has_padding;
}

static bool is_promised(const char *name)
{
    return ckpt_text_ends(name, ".tiktoken") || ckpt_text_is(name, "tiktoken.model");
}

/* The files in tiktoken's own cache have no extension. */
static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    if (strchr(entry->name, '.') && !ckpt_may_be_tokenizer_model(entry))
        return (ckpt_bid){CKPT_BID_NONE};
    if (looks_like_ranks(ckpt_head(job, entry)))
        return (ckpt_bid){CKPT_BID_LIKELY};
    return (ckpt_bid){is_promised(entry->name) ? CKPT_BID_NAME : CKPT_BID_NONE};
}

/* Returns what is wrong with the line, or NULL. */
static const char *add_line(rank_table *ranking, ckpt_bytes line, bool is_open)
{
    ckpt_arena *scratch = ckpt_scratch(ranking->job);
    ckpt_bytes digits, token;
    uint64_t rank;
    if (memchr(line.data, 0, line.size))
        return "holds zero bytes";
    if (!split_line(line, &digits, &rank))
        return "is not a token in base64, a space and a rank";
    uint8_t *decoded = ckpt_arena_alloc(scratch, digits.size);
    if (!decoded || !decode_token(digits, decoded, &token))
        return "has a token that is not whole base64";
    bool is_new_token, is_new_rank;
    ckpt_map_put(scratch, &ranking->tokens, token, &is_new_token);
    ckpt_map_put_number(scratch, &ranking->ranks, rank, &is_new_rank);
    if (!is_new_token)
        return "repeats an earlier token";
    if (!is_new_rank)
        return "repeats an earlier rank";
    if (is_open && rank < ranking->rank_end && !ranking->is_unordered)
        return "has a rank that lacks its last digits";
    ranking->is_unordered |= rank < ranking->rank_end;
    ranking->rank_end = ckpt_max(ranking->rank_end, rank + 1);
    ranking->byte_count += token.size == 1;
    return NULL;
}

/* Stops at the first bad line. */
static bool read_lines(rank_table *ranking)
{
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_open(ranking->job, ranking->file, &fault);
    for (ckpt_line line = {.ends_at_cr = true}; ckpt_line_next_bytes(&cursor, &line);) {
        const char *reason = line.text.size ? add_line(ranking, line.text, line.is_open) : NULL;
        if (reason) {
            ckpt_line_flag(ranking->job, ranking->file, &line,
                           line.is_open && ranking->tokens.count > 0, reason);
            return false;
        }
    }
    ckpt_flag_fault(ranking->job, ranking->file, &fault, NULL);
    return fault.kind == CKPT_FAULT_NONE;
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *file = subject->entry;
    rank_table ranking = {.job = job, .file = file};
    if (!read_lines(&ranking))
        return;
    ckpt_declare_count(job, ranking.tokens.count);
    if (ranking.byte_count < BYTE_COUNT)
        ckpt_flag(job, ranking.byte_count == ranking.tokens.count ? CKPT_TRUNCATED : CKPT_MALFORMED,
                  ckpt_in(file), "ranks only %" PRIu64 " of the 256 single bytes",
                  ranking.byte_count);
    if (!ckpt_text_ends(file->name, ".model"))
        return;
    ckpt_declare_advice(job,
                        "load it with tiktoken: despite its name it is no SentencePiece model");
    bool is_loaded = is_promised(file->name) || ckpt_text_is(file->name, "tokenizer.model");
    if (is_loaded && !ckpt_is_superseded(job, file))
        ckpt_check_rows(job, file, ranking.rank_end, ranking.rank_end);
}

const ckpt_format ckpt_format_tiktoken = {
    .name = "tiktoken",
    .title = "tiktoken rank file",
    .unit = "token",
    .remedy = CKPT_TOKENIZER_REMEDY,
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
};
