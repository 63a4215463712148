/*
 * vocab.json with merges.txt: huggingface/tokenizers, tokenizers/src/models/bpe/model.rs.
 *
 * A {token: id} object, and a line for each merge in the order learned. A list of merges that is
 * cut at the end of a line loads and tokenizes wrongly; it is told by the tokens that no merge
 * makes any more. A vocab.json without merges, as CTC and Marian models have, is checked as JSON.
 *
 * There is no checksum. Where ids do not follow the merges and no tokenizer.json is at hand, a cut
 * is only suspected.
 */
#include "formats.h"
#include "tokenizer/document.h"
#include "tokenizer/lines.h"
#include "tokenizer/neighbours.h"

/* From this many tokens without their merge on, chance no longer explains them. */
enum { SURELY_CUT = 8 };

typedef struct {
    const char *vocabulary, *merges;
} file_names;

typedef struct {
    ckpt_job *job;
    ckpt_entry *vocabulary_file, *merges_file;
    bool is_loose;  /* the loader takes any text for merges */
    bool is_preset; /* KerasHub trims lines, and holds no merge against the vocabulary */
    ckpt_vocabulary vocabulary;
    ckpt_merges merges;
} file_pair;

/* Whether the entry is one of `known`, perhaps after a prefix, as in gpt2-vocab.json. */
static bool name_like(ckpt_job *job, const ckpt_entry *entry, file_names known, file_names *names)
{
    const char *name = entry->name;
    const char *ending = ckpt_text_ends(name, known.merges) ? known.merges : known.vocabulary;
    if (!ckpt_text_ends(name, ending))
        return false;
    int size = (int)(strlen(name) - strlen(ending));
    names->vocabulary =
        ckpt_arena_printf(ckpt_scratch(job), "%.*s%s", size, name, known.vocabulary);
    names->merges = ckpt_arena_printf(ckpt_scratch(job), "%.*s%s", size, name, known.merges);
    return size == 0 || name[size - 1] == '-';
}

/* The names of both files, given either; false for any other name. */
static bool name_files(ckpt_job *job, const ckpt_entry *entry, file_names *names)
{
    return (name_like(job, entry, (file_names){"vocabulary.json", "merges.txt"}, names) &&
            ckpt_is_preset_asset(job, entry)) ||
           name_like(job, entry, (file_names){"vocab.json", "merges.txt"}, names) ||
           name_like(job, entry, (file_names){"encoder.json", "vocab.bpe"}, names);
}

/* Whether the loader needs both files, so that one alone is a loss. */
static bool needs_both(ckpt_job *job, const ckpt_entry *file)
{
    return ckpt_is_preset_asset(job, file) ||
           (ckpt_tokenizer_sibling(job, file, "tokenizer_config.json") &&
            !ckpt_is_superseded(job, file) && ckpt_merges_use_of(job, file) == CKPT_MERGES_CHECKED);
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    file_names names;
    if (!name_files(job, entry, &names))
        return (ckpt_bid){CKPT_BID_NONE};
    bool is_merges = ckpt_text_is(entry->name, names.merges);
    bool is_wanted =
        ckpt_tokenizer_sibling(job, entry, is_merges ? names.vocabulary : names.merges);
    if (!is_wanted && ckpt_text_is(entry->name, "vocab.json"))
        is_wanted = ckpt_is_among_tokenizer_files(job, entry);
    else if (!is_wanted && ckpt_text_is(names.merges, "merges.txt"))
        is_wanted = needs_both(job, entry);
    return (ckpt_bid){is_wanted ? CKPT_BID_NAME : CKPT_BID_NONE, names.vocabulary};
}

/* Without merges the ids may be anything, such as a map for each language. */
static bool read_vocabulary(file_pair *pair)
{
    bool is_for_merges = pair->merges_file && !pair->is_loose;
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_open(pair->job, pair->vocabulary_file, &fault);
    ckpt_json_reader reader = ckpt_json_begin(
        &cursor, is_for_merges && !pair->is_preset ? CKPT_JSON_STRICT : CKPT_JSON_PYTHON);
    ckpt_json_token root;
    if (ckpt_json_next(&reader, &root) && root.type != CKPT_JSON_OBJECT && is_for_merges)
        ckpt_fault_set(&fault, CKPT_FAULT_MALFORMED, root.offset,
                       "the JSON is not an object of tokens and their ids");
    else if (is_for_merges)
        ckpt_vocabulary_read(pair->job, &pair->vocabulary, &reader, false);
    if (!ckpt_json_finish(&reader)) {
        ckpt_flag_fault(pair->job, pair->vocabulary_file, &fault, NULL);
        return false;
    }
    if (pair->vocabulary.tokens.count <= 1 &&
        ckpt_reject_placeholder(pair->job, pair->vocabulary_file))
        return false;
    return is_for_merges && ckpt_vocabulary_index(pair->job, &pair->vocabulary);
}

/* fastBPE, which XLM and BioGPT use, writes a count after each merge. */
static bool has_counts(ckpt_bytes head)
{
    ckpt_bytes line = ckpt_bytes_split(&head, '\n');
    if (ckpt_merge_is_header(line))
        line = ckpt_bytes_split(&head, '\n');
    uint64_t count;
    ckpt_bytes_split(&line, ' ');
    ckpt_bytes_split(&line, ' ');
    return ckpt_bytes_decimal(ckpt_bytes_trim(line), &count);
}

/* The files do not record a continuing-subword prefix, but the first merge shows the usual one. */
static void guess_prefix(file_pair *pair, ckpt_bytes left, ckpt_bytes right)
{
    ckpt_bytes prefix = CKPT_LITERAL("##");
    ckpt_merges trial = {&pair->vocabulary};
    if (ckpt_bytes_starts(right, prefix) && !ckpt_merges_add(pair->job, &trial, left, right, 0))
        pair->merges.prefix_size = prefix.size;
}

/* Returns what is wrong with the line, or NULL. */
static const char *add_line(file_pair *pair, const ckpt_line *line, bool has_tokens)
{
    ckpt_bytes left, right;
    if (line->number == 1 && !pair->is_loose && !pair->is_preset &&
        ckpt_bytes_starts(line->text, CKPT_LITERAL("\xef\xbb\xbf#")))
        return "begins with a byte order mark (BOM), which the loader takes for a token";
    if (!ckpt_merge_split(line->text, &left, &right)) {
        bool is_lenient = pair->is_loose || pair->is_preset;
        if (is_lenient && !(line->is_open && left.size == line->text.size))
            return NULL;
        return line->text.size ? "is not two tokens with one space between them" : "is blank";
    }
    if (!has_tokens)
        return NULL;
    if (pair->merges.count == 0)
        guess_prefix(pair, left, right);
    bool is_known = ckpt_merges_add(pair->job, &pair->merges, left, right, line->offset);
    return !is_known && line->is_open && pair->merges.stray_count == 1 ? "is no whole merge" : NULL;
}

/* Stops at the first bad line. */
static bool read_merges(file_pair *pair, bool has_tokens)
{
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_open(pair->job, pair->merges_file, &fault);
    ckpt_line line = {.ends_at_cr = ckpt_lines_end_in_cr(ckpt_head(pair->job, pair->merges_file))};
    if (line.ends_at_cr && !pair->is_loose && !pair->is_preset) {
        ckpt_lines_flag_cr(pair->job, pair->merges_file);
        return false;
    }
    while (ckpt_line_next(&cursor, &line)) {
        uint64_t stray_count = pair->merges.stray_count;
        bool is_header = ckpt_merge_is_header(line.text);
        const char *reason = is_header ? NULL : add_line(pair, &line, has_tokens);
        /* A NUL can be a token, but only one that the vocabulary has. */
        bool is_in_vocabulary = has_tokens && !is_header && !reason && !pair->is_preset &&
                                stray_count == pair->merges.stray_count;
        if (!is_in_vocabulary && !ckpt_line_lacks_zeros(&cursor, &line))
            break;
        if (reason) {
            ckpt_line_flag(pair->job, pair->merges_file, &line, line.is_open, reason);
            return false;
        }
    }
    ckpt_flag_fault(pair->job, pair->merges_file, &fault, NULL);
    return fault.kind == CKPT_FAULT_NONE;
}

static void flag_strays(const file_pair *pair)
{
    const ckpt_merges *merges = &pair->merges;
    ckpt_finding *finding =
        ckpt_flag(pair->job, CKPT_INCONSISTENT, ckpt_at(pair->merges_file, merges->stray_offset),
                  "%s lacks tokens for %s, first %s; the files may be of different runs",
                  pair->vocabulary_file->name, ckpt_count_text(merges->stray_count, "merge").text,
                  merges->stray_token);
    if (pair->is_preset)
        ckpt_lower(finding, CKPT_WARNING);
}

/* Marks the added tokens of a tokenizer.json beside the pair, and returns its count of merges. */
static uint64_t consult_document(file_pair *pair)
{
    ckpt_tokenizer_document document;
    ckpt_entry *file = ckpt_tokenizer_sibling(pair->job, pair->merges_file, "tokenizer.json");
    if (!ckpt_tokenizer_document_read(pair->job, file, &document))
        return CKPT_UNKNOWN;
    CKPT_EACH (token, &document.added)
        ckpt_vocabulary_mark_added(&pair->vocabulary, token->content);
    bool is_same = document.kind == CKPT_MODEL_BPE &&
                   ckpt_vocabulary_base_size(&document.vocabulary) <= pair->vocabulary.tokens.count;
    return is_same ? document.merge_count : CKPT_UNKNOWN;
}

static void check_for_lost_merges(file_pair *pair)
{
    const ckpt_merges *merges = &pair->merges;
    if (ckpt_merges_count_unmade(merges) == 0)
        return;
    uint64_t full_count = consult_document(pair);
    uint64_t unmade = ckpt_merges_count_unmade(merges);
    bool is_known = full_count != CKPT_UNKNOWN;
    if (is_known ? full_count <= merges->count || unmade == 0
                 : unmade < (merges->is_unordered ? SURELY_CUT : 1))
        return;
    ckpt_finding *finding = ckpt_flag(
        pair->job, CKPT_TRUNCATED, ckpt_at(pair->merges_file, pair->merges_file->stat.size),
        "ends after %s, with none for %s of %s; it loads, but it tokenizes wrongly",
        ckpt_count_text(merges->count, "merge").text, ckpt_count_text(unmade, "token").text,
        pair->vocabulary_file->name);
    if (!is_known && (merges->is_unordered || unmade < SURELY_CUT))
        ckpt_lower(finding, CKPT_WARNING);
}

static void check_together(file_pair *pair)
{
    ckpt_job *job = pair->job;
    ckpt_entry *file = pair->vocabulary_file;
    ckpt_mark_configured_tokens(job, file, &pair->vocabulary);
    if (pair->merges.stray_count)
        flag_strays(pair);
    else
        check_for_lost_merges(pair);
    ckpt_vocabulary_check_ids(job, file, &pair->vocabulary);
    if (ckpt_text_is(file->name, "vocab.json") && !ckpt_is_superseded(job, file))
        ckpt_check_rows(job, file, ckpt_vocabulary_base_size(&pair->vocabulary),
                        pair->vocabulary.tokens.count);
}

/* A link that leads nowhere is a loss, even of a file that may be absent. */
static ckpt_entry *take(ckpt_job *job, const ckpt_subject *subject, const char *name)
{
    if (!ckpt_child(job, subject->folder, name) && !needs_both(job, subject->entry))
        return NULL;
    return ckpt_require(job, subject->folder, name, CKPT_ROLE_DATA);
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    file_names names;
    if (!name_files(job, subject->entry, &names)) {
        ckpt_disown(job);
        return;
    }
    file_pair pair = {.job = job,
                      .vocabulary_file = take(job, subject, names.vocabulary),
                      .merges_file = take(job, subject, names.merges),
                      .is_preset = ckpt_is_preset_asset(job, subject->entry),
                      .merges.vocabulary = &pair.vocabulary};
    if (pair.merges_file)
        pair.is_loose = has_counts(ckpt_head(job, pair.merges_file)) ||
                        ckpt_merges_use_of(job, pair.merges_file) == CKPT_MERGES_LOOSE;
    else
        ckpt_declare_title(job, "vocabulary");
    bool has_tokens = pair.vocabulary_file && read_vocabulary(&pair);
    if (has_tokens)
        ckpt_declare_count(job, pair.vocabulary.tokens.count);
    if (pair.merges_file && !ckpt_reject_placeholder(job, pair.merges_file) &&
        read_merges(&pair, has_tokens) && has_tokens)
        check_together(&pair);
}

const ckpt_format ckpt_format_bpe_files = {
    .name = "bpe-files",
    .title = "BPE vocabulary and merges",
    .unit = "token",
    .remedy = CKPT_TOKENIZER_REMEDY,
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
};
