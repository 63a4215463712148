#include "tokenizer/document.h"

#include "tokenizer/settings.h"

typedef struct {
    ckpt_job *job;
    ckpt_tokenizer_document *document;
    ckpt_json_reader reader;
    uint64_t model_offset; /* 0 until there is a model */
    bool has_token_map, has_token_list;
    ckpt_fault deferred; /* counts only if the file turns out whole, and no Keras object */
} document_parser;

static void refuse(document_parser *parser, uint64_t offset, const char *reason)
{
    ckpt_fault_set(&parser->document->fault, CKPT_FAULT_MALFORMED, offset, reason);
}

static bool next_is(document_parser *parser, ckpt_json_token *token, ckpt_json_type type)
{
    return ckpt_json_next(&parser->reader, token) && token->type == type;
}

/* A Unigram vocabulary: [[text, score], ...], in which the position is the id. */
static void read_scored_tokens(document_parser *parser)
{
    ckpt_arena *scratch = ckpt_scratch(parser->job);
    ckpt_vocabulary *vocabulary = &parser->document->vocabulary;
    ckpt_json_token pair, part;
    while (ckpt_json_next(&parser->reader, &pair)) {
        ckpt_token token = {.id = (uint32_t)vocabulary->tokens.count};
        bool is_sound = pair.type == CKPT_JSON_ARRAY && next_is(parser, &part, CKPT_JSON_STRING);
        if (is_sound)
            token.text = ckpt_json_token_text(&part, scratch);
        if (!is_sound || !next_is(parser, &part, CKPT_JSON_NUMBER) ||
            ckpt_json_next(&parser->reader, &part))
            refuse(parser, pair.offset, "an entry of the vocabulary is not a text with a score");
        else if (!CKPT_PUSH(scratch, &vocabulary->tokens, token))
            ckpt_cursor_fail(parser->reader.cursor, CKPT_FAULT_INTERRUPTED, NULL);
    }
}

static void read_vocabulary(document_parser *parser, const ckpt_json_token *value)
{
    parser->document->vocabulary.tokens.count = 0;
    parser->has_token_map = value->type == CKPT_JSON_OBJECT;
    parser->has_token_list = value->type == CKPT_JSON_ARRAY;
    if (parser->has_token_map)
        ckpt_vocabulary_read(parser->job, &parser->document->vocabulary, &parser->reader, true);
    else if (parser->has_token_list)
        read_scored_tokens(parser);
}

/* Merges may precede the vocabulary, so they are only counted here. */
static void count_merges(document_parser *parser, const ckpt_json_token *value)
{
    ckpt_tokenizer_document *document = parser->document;
    ckpt_json_token merge;
    document->merges_offset = value->offset;
    document->merge_count = 0;
    if (value->type != CKPT_JSON_ARRAY)
        refuse(parser, value->offset, "the merges are not an array");
    while (ckpt_json_next(&parser->reader, &merge)) {
        document->merge_count++;
        ckpt_json_skip(&parser->reader, &merge);
    }
}

static void read_model(document_parser *parser)
{
    ckpt_json_token key, value;
    while (ckpt_json_next(&parser->reader, &key)) {
        bool is_vocabulary = ckpt_json_token_is(&key, "vocab");
        bool is_merges = ckpt_json_token_is(&key, "merges");
        ckpt_model_setting setting = ckpt_model_setting_named(&key);
        if (!ckpt_json_next(&parser->reader, &value))
            return;
        if (is_vocabulary)
            read_vocabulary(parser, &value);
        else if (is_merges)
            count_merges(parser, &value);
        else if (setting < CKPT_SETTING_COUNT)
            parser->document->settings[setting] =
                ckpt_json_subtree(&parser->reader, &value, ckpt_scratch(parser->job));
        else
            ckpt_json_skip(&parser->reader, &value);
    }
}

/* Returns the member that is absent or of the wrong type, or NULL. */
static const char *take_added_token(document_parser *parser, const ckpt_json *object)
{
    static const char *const flags[] = {"single_word", "lstrip", "rstrip", "normalized", "special"};
    ckpt_arena *scratch = ckpt_scratch(parser->job);
    const ckpt_json *content = ckpt_json_member(object, "content");
    ckpt_added_token token;
    if (!ckpt_json_u64(ckpt_json_member(object, "id"), &token.id) || token.id > UINT32_MAX)
        return "id";
    if (!ckpt_json_is(content, CKPT_JSON_STRING))
        return "content";
    for (size_t i = 0; i < CKPT_COUNT(flags); i++) {
        const ckpt_json *flag = ckpt_json_member(object, flags[i]);
        if (!ckpt_json_is(flag, CKPT_JSON_TRUE) && !ckpt_json_is(flag, CKPT_JSON_FALSE))
            return flags[i];
    }
    token.content = ckpt_arena_copy(scratch, content->text);
    if (!CKPT_PUSH(scratch, &parser->document->added, token))
        ckpt_cursor_fail(parser->reader.cursor, CKPT_FAULT_INTERRUPTED, NULL);
    return NULL;
}

static void read_added_tokens(document_parser *parser)
{
    ckpt_arena *scratch = ckpt_scratch(parser->job);
    ckpt_arena passing;
    ckpt_arena_init_child(&passing, scratch);
    ckpt_json_token token;
    while (ckpt_json_next(&parser->reader, &token)) {
        const ckpt_json *object = ckpt_json_subtree(&parser->reader, &token, &passing);
        const char *member = object ? take_added_token(parser, object) : NULL;
        if (member)
            refuse(parser, token.offset,
                   ckpt_arena_printf(scratch, "an added token has no valid \"%s\"", member));
        ckpt_arena_release(&passing);
    }
}

typedef enum { FOREIGN, VERSION, ADDED_TOKENS, MODEL, COMPONENT, KERAS_CLASS } member_kind;

typedef struct {
    const char *key;
    member_kind kind;
    ckpt_json_type type;
} member_rule;

static const member_rule *member_named(const ckpt_json_token *key)
{
    static const member_rule members[] = {
        {"version", VERSION, CKPT_JSON_STRING},
        {"added_tokens", ADDED_TOKENS, CKPT_JSON_ARRAY},
        {"model", MODEL, CKPT_JSON_OBJECT},
        {"truncation", COMPONENT, CKPT_JSON_OBJECT},
        {"padding", COMPONENT, CKPT_JSON_OBJECT},
        {"normalizer", COMPONENT, CKPT_JSON_OBJECT},
        {"pre_tokenizer", COMPONENT, CKPT_JSON_OBJECT},
        {"post_processor", COMPONENT, CKPT_JSON_OBJECT},
        {"decoder", COMPONENT, CKPT_JSON_OBJECT},
        {"class_name", KERAS_CLASS, CKPT_JSON_STRING},
    };
    for (size_t i = 0; i < CKPT_COUNT(members); i++)
        if (ckpt_json_token_is(key, members[i].key))
            return &members[i];
    return NULL;
}

/* New kinds of components keep coming, so their insides are not judged. */
static void read_member(document_parser *parser, const member_rule *member,
                        const ckpt_json_token *value)
{
    member_kind kind = member->kind;
    if (value->type != member->type && !(kind == COMPONENT && value->type == CKPT_JSON_NULL)) {
        ckpt_fault_set(&parser->deferred, CKPT_FAULT_MALFORMED, value->offset,
                       ckpt_arena_printf(ckpt_scratch(parser->job),
                                         "the value of \"%s\" has the wrong type", member->key));
        kind = FOREIGN;
    }
    parser->document->is_from_keras |= kind == KERAS_CLASS;
    if (kind == VERSION && !ckpt_json_token_is(value, "1.0")) {
        ckpt_fault_set(&parser->document->fault, CKPT_FAULT_UNSUPPORTED, value->offset,
                       "the version is not \"1.0\", the only one that is known");
    } else if (kind == ADDED_TOKENS) {
        read_added_tokens(parser);
    } else if (kind == MODEL) {
        parser->model_offset = value->offset;
        read_model(parser);
    } else {
        ckpt_json_skip(&parser->reader, value);
    }
}

static void read_members(document_parser *parser)
{
    ckpt_json_token key, value;
    while (ckpt_json_next(&parser->reader, &key)) {
        const member_rule *member = member_named(&key);
        if (!member && parser->deferred.kind == CKPT_FAULT_NONE)
            ckpt_fault_set(&parser->deferred, CKPT_FAULT_MALFORMED, key.offset,
                           ckpt_arena_printf(ckpt_scratch(parser->job),
                                             "a tokenizer has no member %s",
                                             ckpt_token_quote(parser->job, key.spelling)));
        if (!ckpt_json_next(&parser->reader, &value))
            return;
        if (member)
            read_member(parser, member, &value);
        else
            ckpt_json_skip(&parser->reader, &value);
    }
}

static void read_root(document_parser *parser)
{
    ckpt_json_token root;
    if (!ckpt_json_next(&parser->reader, &root))
        return;
    if (root.type == CKPT_JSON_OBJECT)
        read_members(parser);
    else if (root.type == CKPT_JSON_STRING) /* Keras's to_json(), passed through json.dump */
        parser->document->is_from_keras = ckpt_bytes_contain(root.spelling, "class_name");
}

/* Old files name no type, and are told by their members. */
static ckpt_model_kind kind_of(const document_parser *parser)
{
    const ckpt_tokenizer_document *document = parser->document;
    const ckpt_json *type = document->settings[CKPT_SETTING_TYPE];
    if (type)
        return ckpt_model_kind_named(ckpt_json_string(type));
    if (document->merges_offset)
        return CKPT_MODEL_BPE;
    if (parser->has_token_list)
        return CKPT_MODEL_UNIGRAM;
    return document->settings[CKPT_SETTING_WORD_LIMIT] ? CKPT_MODEL_WORDPIECE
                                                       : CKPT_MODEL_WORDLEVEL;
}

static void check_model(document_parser *parser)
{
    ckpt_tokenizer_document *document = parser->document;
    document->kind = kind_of(parser);
    if (document->kind != CKPT_MODEL_OTHER &&
        !(document->kind == CKPT_MODEL_UNIGRAM ? parser->has_token_list : parser->has_token_map))
        refuse(parser, parser->model_offset, "the model has no vocabulary of the kind it needs");
    if (document->kind == CKPT_MODEL_BPE && !document->merges_offset)
        refuse(parser, parser->model_offset, "the BPE model has no merges");
    ckpt_model_check_settings(parser->job, document, parser->model_offset);
}

bool ckpt_tokenizer_document_read(ckpt_job *job, ckpt_entry *file,
                                  ckpt_tokenizer_document *document)
{
    *document = (ckpt_tokenizer_document){.kind = CKPT_MODEL_OTHER};
    if (!file)
        return false;
    ckpt_cursor cursor = ckpt_open(job, file, &document->fault);
    document_parser parser = {job, document, ckpt_json_begin(&cursor, CKPT_JSON_STRICT)};
    read_root(&parser);
    bool is_whole = ckpt_json_finish(&parser.reader);
    document->is_from_keras &= is_whole && !parser.model_offset;
    if (!is_whole)
        return false;
    document->fault = parser.deferred;
    if (!parser.model_offset)
        refuse(&parser, 0, "the JSON is no tokenizer, since it has no \"model\"");
    check_model(&parser);
    if (ckpt_cursor_failed(&cursor) || !ckpt_vocabulary_index(job, &document->vocabulary))
        return false;
    CKPT_EACH (token, &document->added)
        ckpt_vocabulary_mark_added(&document->vocabulary, token->content);
    return true;
}
