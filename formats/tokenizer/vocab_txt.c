/*
 * vocab.txt: huggingface/tokenizers, tokenizers/src/models/wordpiece/mod.rs. KerasHub calls it
 * vocabulary.txt.
 *
 * One token a line, whose id is the line's number. Nearly any text loads, so a cut shows only
 * against a WordPiece tokenizer.json or a config.json beside the file. The name is a generic one,
 * and means a tokenizer only among a tokenizer's files.
 */
#include "formats.h"
#include "tokenizer/document.h"
#include "tokenizer/lines.h"
#include "tokenizer/neighbours.h"

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    bool is_vocabulary =
        ckpt_text_is(entry->name, "vocab.txt")
            ? ckpt_is_among_tokenizer_files(job, entry)
            : ckpt_text_is(entry->name, "vocabulary.txt") && ckpt_is_preset_asset(job, entry);
    return (ckpt_bid){is_vocabulary ? CKPT_BID_NAME : CKPT_BID_NONE};
}

/* The size of the white space character that the text ends with, by Unicode's list; or 0. */
static size_t final_space_size(ckpt_bytes text)
{
    static const struct {
        const char *lead;
        uint8_t least, most; /* of the last byte */
    } spaces[] = {{"", '\t', '\r'},         {"", ' ', ' '},           {"\xc2", 0x85, 0x85},
                  {"\xc2", 0xa0, 0xa0},     {"\xe1\x9a", 0x80, 0x80}, {"\xe2\x80", 0x80, 0x8a},
                  {"\xe2\x80", 0xa8, 0xa9}, {"\xe2\x80", 0xaf, 0xaf}, {"\xe2\x81", 0x9f, 0x9f},
                  {"\xe3\x80", 0x80, 0x80}};
    for (size_t i = 0; text.size && i < CKPT_COUNT(spaces); i++) {
        uint8_t last = text.data[text.size - 1];
        if (last >= spaces[i].least && last <= spaces[i].most &&
            ckpt_bytes_ends(ckpt_bytes_first(text, text.size - 1), ckpt_bytes_of(spaces[i].lead)))
            return strlen(spaces[i].lead) + 1;
    }
    return 0;
}

static void mark_exactly(ckpt_vocabulary *vocabulary, ckpt_bytes text, uint64_t id)
{
    ckpt_token *token = ckpt_vocabulary_find(vocabulary, text);
    if (!token)
        return;
    token->is_listed = true;
    token->is_in_place |= token->id == id;
}

/* The Rust loader trims white space from the end of a line, and the Python one does not. */
static void mark_listed(ckpt_vocabulary *vocabulary, ckpt_bytes line, uint64_t id)
{
    ckpt_bytes trimmed = line;
    for (size_t size = 1; size; trimmed.size -= size)
        size = final_space_size(trimmed);
    mark_exactly(vocabulary, line, id);
    if (trimmed.size < line.size)
        mark_exactly(vocabulary, trimmed, id);
}

/* Where the ids have holes, the library itself writes the list without them. */
static void check_ids(ckpt_job *job, ckpt_entry *file, const ckpt_vocabulary *vocabulary)
{
    if (ckpt_vocabulary_base_size(vocabulary) > vocabulary->tokens.count)
        return;
    CKPT_EACH (token, &vocabulary->tokens)
        if (token->is_listed && !token->is_in_place && !token->is_added) {
            ckpt_lower(ckpt_flag(job, CKPT_INCONSISTENT, ckpt_in(file),
                                 "has %s in another line than %" PRIu64
                                 ", so its id is not the one in tokenizer.json",
                                 ckpt_token_quote(job, token->text), (uint64_t)token->id + 1),
                       CKPT_WARNING);
            return;
        }
}

static void check_against_document(ckpt_job *job, ckpt_entry *file,
                                   const ckpt_vocabulary *vocabulary, uint64_t line_count)
{
    const ckpt_token *first = NULL;
    uint64_t absent_count = 0;
    CKPT_EACH (token, &vocabulary->tokens) {
        const ckpt_token *kept =
            vocabulary->repeated ? ckpt_vocabulary_find(vocabulary, token->text) : token;
        if (!kept->is_listed && !kept->is_added && absent_count++ == 0)
            first = token;
    }
    if (!first) {
        check_ids(job, file, vocabulary);
        return;
    }
    ckpt_finding *finding = ckpt_flag(
        job, CKPT_INCONSISTENT, ckpt_in(file), "has %s and lacks %s of tokenizer.json, first %s",
        ckpt_count_text(line_count, "line").text, ckpt_count_text(absent_count, "token").text,
        ckpt_token_quote(job, first->text));
    /* A few may have been renamed on purpose, as the [unused] tokens are meant to be. */
    if (line_count >= ckpt_vocabulary_base_size(vocabulary) && absent_count <= line_count / 10)
        ckpt_lower(finding, CKPT_WARNING);
}

/* PhoBERT and BERTweet keep a fairseq dictionary, which leaves the special tokens out. */
static bool has_counts(ckpt_bytes head)
{
    return ckpt_bytes_contain(ckpt_bytes_trim(ckpt_bytes_split(&head, '\n')), " ");
}

static void check_against_config(ckpt_job *job, ckpt_entry *file, uint64_t line_count)
{
    ckpt_vocabulary none = {0};
    uint64_t rows = ckpt_configured_rows(job, file);
    if (rows == CKPT_UNKNOWN || rows == line_count)
        return;
    if (line_count > rows)
        ckpt_check_rows(job, file, line_count, line_count);
    else if (!has_counts(ckpt_head(job, file)) &&
             line_count + ckpt_mark_configured_tokens(job, file, &none) < rows)
        ckpt_lower(ckpt_flag(job, CKPT_INCONSISTENT, ckpt_in(file),
                             "has %s, but config.json gives a vocab_size of %" PRIu64
                             ": it is cut, unless the model has spare rows",
                             ckpt_count_text(line_count, "line").text, rows),
                   CKPT_WARNING);
}

/* Both load without a word. */
static void check_beginning(ckpt_job *job, ckpt_entry *file, bool has_twin)
{
    ckpt_bytes head = ckpt_head(job, file);
    const char *oddity = NULL;
    if (ckpt_bytes_starts(head, CKPT_UTF8_BOM))
        oddity = "a byte order mark (BOM), which loaders take for a part of the first token";
    else if (!has_twin && head.size && (head.data[0] == '\n' || head.data[0] == '\r'))
        oddity = "a blank line, which takes the id 0 and moves every token up by one";
    if (oddity)
        ckpt_lower(ckpt_flag(job, CKPT_MALFORMED, ckpt_at(file, 0), "begins with %s", oddity),
                   CKPT_WARNING);
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *file = subject->entry;
    if (ckpt_reject_placeholder(job, file))
        return;
    ckpt_line line = {.ends_at_cr = ckpt_lines_end_in_cr(ckpt_head(job, file))};
    if (line.ends_at_cr && !has_counts(ckpt_head(job, file)) && !ckpt_is_preset_asset(job, file)) {
        ckpt_lines_flag_cr(job, file);
        return;
    }
    ckpt_tokenizer_document document;
    ckpt_entry *twin = ckpt_tokenizer_sibling(job, file, "tokenizer.json");
    bool has_twin =
        ckpt_tokenizer_document_read(job, twin, &document) && document.kind == CKPT_MODEL_WORDPIECE;
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_open(job, file, &fault);
    while (ckpt_line_next(&cursor, &line) && ckpt_line_lacks_zeros(&cursor, &line))
        if (has_twin)
            mark_listed(&document.vocabulary, line.text, line.number - 1);
    if (line.number == 0)
        ckpt_cursor_overrun(&cursor);
    if (fault.kind != CKPT_FAULT_NONE) {
        ckpt_flag_fault(job, file, &fault, NULL);
        return;
    }
    ckpt_declare_count(job, line.number);
    check_beginning(job, file, has_twin);
    if (has_twin)
        check_against_document(job, file, &document.vocabulary, line.number);
    else if (!twin)
        check_against_config(job, file, line.number);
}

const ckpt_format ckpt_format_vocab_txt = {
    .name = "vocab-txt",
    .title = "token list",
    .unit = "token",
    .remedy = CKPT_TOKENIZER_REMEDY,
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
};
