/*
 * tokenizer.json, version 1.0: huggingface/tokenizers, tokenizers/src/tokenizer/serialization.rs
 * and the serialization.rs of each model.
 *
 * One JSON object with a BPE, Unigram, WordPiece or WordLevel model, added tokens, and components
 * around the model. Every cut breaks the syntax. There is no checksum: a changed score goes unseen,
 * as does a changed token that no merge uses. Components are checked only as JSON.
 */
#include "formats.h"
#include "tokenizer/neighbours.h"
#include "tokenizer/settings.h"

/* The library writes these two keys first. */
static bool looks_like_tokenizer(ckpt_bytes head)
{
    static const char *const opening[] = {"version", "1.0", "truncation"};
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_cursor_over(head, 0, &fault);
    ckpt_json_reader reader = ckpt_json_begin(&cursor, CKPT_JSON_STRICT);
    ckpt_json_token token;
    bool matches = ckpt_json_next(&reader, &token) && token.type == CKPT_JSON_OBJECT;
    for (size_t i = 0; matches && i < CKPT_COUNT(opening); i++)
        matches = ckpt_json_next(&reader, &token) && ckpt_json_token_is(&token, opening[i]);
    return matches;
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    bool is_candidate = (ckpt_text_ends(entry->name, ".json") && strstr(entry->name, "tokenizer") &&
                         !strstr(entry->name, "config")) ||
                        ckpt_may_be_tokenizer_model(entry);
    if (!is_candidate)
        return (ckpt_bid){CKPT_BID_NONE};
    if (looks_like_tokenizer(ckpt_head(job, entry)))
        return (ckpt_bid){CKPT_BID_MAGIC};
    return (ckpt_bid){ckpt_text_is(entry->name, "tokenizer.json") ? CKPT_BID_NAME : CKPT_BID_NONE};
}

typedef struct {
    ckpt_job *job;
    ckpt_json_reader reader;
    ckpt_merges merges;
    ckpt_buffer text; /* of the current merge */
} merge_pass;

/* Appends the unescaped text of a string. */
static bool append_string(merge_pass *pass, const ckpt_json_token *token)
{
    size_t start = pass->text.count;
    if (token->type != CKPT_JSON_STRING ||
        !ckpt_buffer_append(ckpt_scratch(pass->job), &pass->text, token->spelling))
        return false;
    if (token->has_escapes)
        pass->text.count = start + ckpt_json_unescape(token, pass->text.items + start);
    return true;
}

static bool read_pair(merge_pass *pass, ckpt_bytes *left, ckpt_bytes *right)
{
    ckpt_json_token half;
    if (!ckpt_json_next(&pass->reader, &half) || !append_string(pass, &half))
        return false;
    size_t left_size = pass->text.count;
    if (!ckpt_json_next(&pass->reader, &half) || !append_string(pass, &half))
        return false;
    *left = ckpt_bytes_first(ckpt_buffer_bytes(&pass->text), left_size);
    *right = ckpt_bytes_after(ckpt_buffer_bytes(&pass->text), left_size);
    return !ckpt_json_next(&pass->reader, &half);
}

/* Returns what is wrong with the form of the merge, or NULL. */
static const char *read_merge(merge_pass *pass, const ckpt_json_token *merge)
{
    ckpt_bytes left, right;
    pass->text.count = 0;
    if (merge->type == CKPT_JSON_ARRAY) {
        if (!read_pair(pass, &left, &right))
            return "a merge is not a pair of strings";
    } else if (!append_string(pass, merge)) {
        return "a merge is neither a string nor a pair";
    } else if (ckpt_merge_is_header(ckpt_buffer_bytes(&pass->text))) {
        return NULL;
    } else if (!ckpt_merge_split(ckpt_buffer_bytes(&pass->text), &left, &right)) {
        return "a merge is not two tokens with one space between them";
    }
    if (right.size < pass->merges.prefix_size)
        return "the second token of a merge is shorter than the continuing_subword_prefix";
    ckpt_merges_add(pass->job, &pass->merges, left, right, merge->offset);
    return NULL;
}

static void read_merges(merge_pass *pass)
{
    ckpt_json_token merge;
    if (!ckpt_json_next(&pass->reader, &merge))
        return;
    for (ckpt_json_type form = CKPT_JSON_NULL; ckpt_json_next(&pass->reader, &merge);) {
        const char *reason = form != CKPT_JSON_NULL && merge.type != form
                                 ? "the merges are not all strings or all pairs"
                                 : read_merge(pass, &merge);
        if (reason)
            ckpt_fault_set(pass->reader.cursor->fault, CKPT_FAULT_MALFORMED, merge.offset, reason);
        form = merge.type;
    }
}

static void check_merges(ckpt_job *job, ckpt_entry *file, ckpt_tokenizer_document *document)
{
    const ckpt_json *prefix = document->settings[CKPT_SETTING_PREFIX];
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_open(job, file, &fault);
    merge_pass pass = {job,
                       ckpt_json_begin(&cursor, CKPT_JSON_STRICT),
                       {&document->vocabulary, prefix ? prefix->text.size : 0}};
    if (ckpt_cursor_seek(&cursor, document->merges_offset))
        read_merges(&pass);
    ckpt_flag_fault(job, file, &fault, NULL);
    if (pass.merges.stray_count)
        ckpt_flag(job, CKPT_MALFORMED, ckpt_at(file, pass.merges.stray_offset),
                  "the vocabulary lacks tokens for %s, first %s",
                  ckpt_count_text(pass.merges.stray_count, "merge").text, pass.merges.stray_token);
    if (pass.merges.repeat_count)
        ckpt_flag(job, CKPT_REMARK, ckpt_in(file), "repeats %s",
                  ckpt_count_text(pass.merges.repeat_count, "merge").text);
}

/* Byte-level BPE often names a token for unknown text that it can never meet. */
static void check_unknown_token(ckpt_job *job, ckpt_entry *file,
                                const ckpt_tokenizer_document *document)
{
    const ckpt_json *token = document->settings[CKPT_SETTING_UNK_TOKEN];
    if (document->kind == CKPT_MODEL_UNIGRAM || !ckpt_json_is(token, CKPT_JSON_STRING) ||
        ckpt_vocabulary_find(&document->vocabulary, token->text))
        return;
    ckpt_lower(ckpt_flag(job, CKPT_INCONSISTENT, ckpt_at(file, token->offset),
                         "the unk_token %s is not in the vocabulary, so unknown text fails",
                         ckpt_token_quote(job, token->text)),
               document->kind == CKPT_MODEL_BPE ? CKPT_NOTE : CKPT_WARNING);
}

/* Gives out ids as the loader does, and returns one more than the highest. */
static uint64_t check_added_ids(ckpt_job *job, ckpt_entry *file,
                                const ckpt_tokenizer_document *document)
{
    const ckpt_vocabulary *vocabulary = &document->vocabulary;
    uint64_t next_id =
        document->kind == CKPT_MODEL_UNIGRAM ? vocabulary->tokens.count : vocabulary->by_text.count;
    ckpt_map seen = {0};
    bool has_warned = false;
    CKPT_EACH (token, &document->added) {
        bool is_new;
        ckpt_map_put(ckpt_scratch(job), &seen, token->content, &is_new);
        if (!is_new || token->content.size == 0)
            continue;
        const ckpt_token *known = ckpt_vocabulary_find(vocabulary, token->content);
        uint64_t id = known ? known->id : next_id;
        next_id = ckpt_max(next_id, id + 1);
        if (id != token->id && !has_warned)
            ckpt_lower(ckpt_flag(job, CKPT_INCONSISTENT, ckpt_in(file),
                                 "the added token %s states the id %" PRIu64
                                 ", but the loader gives it %" PRIu64,
                                 ckpt_token_quote(job, token->content), token->id, id),
                       CKPT_WARNING);
        has_warned |= id != token->id;
    }
    return next_id;
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *file = subject->entry;
    ckpt_tokenizer_document document;
    if (!ckpt_tokenizer_document_read(job, file, &document)) {
        if (document.is_from_keras)
            ckpt_disown(job);
        else
            ckpt_flag_fault(job, file, &document.fault, NULL);
        return;
    }
    if (document.kind == CKPT_MODEL_OTHER) {
        const ckpt_json *type = document.settings[CKPT_SETTING_TYPE];
        ckpt_flag(job, CKPT_UNSUPPORTED, ckpt_at(file, type->offset),
                  "the model is of the unknown type %s", ckpt_token_quote(job, type->text));
        return;
    }
    ckpt_declare_title(job, "%s tokenizer", ckpt_model_kind_name(document.kind));
    if (document.kind == CKPT_MODEL_BPE)
        check_merges(job, file, &document);
    ckpt_vocabulary_check_ids(job, file, &document.vocabulary);
    check_unknown_token(job, file, &document);
    uint64_t full_size = check_added_ids(job, file, &document);
    ckpt_declare_count(job, full_size);
    if (ckpt_text_is(file->name, "tokenizer.json"))
        ckpt_check_rows(job, file, ckpt_vocabulary_base_size(&document.vocabulary), full_size);
}

const ckpt_format ckpt_format_tokenizer_json = {
    .name = "tokenizer-json",
    .title = "Hugging Face tokenizer",
    .unit = "token",
    .remedy = CKPT_TOKENIZER_REMEDY,
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
};
