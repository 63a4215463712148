#include "tokenizer/settings.h"

/* What a setting may be: a bit for each JSON type, and one for leaving it out. */
enum {
    NIL = 1 << CKPT_JSON_NULL,
    FLAG = 1 << CKPT_JSON_FALSE | 1 << CKPT_JSON_TRUE,
    NUMBER = 1 << CKPT_JSON_NUMBER,
    TEXT = 1 << CKPT_JSON_STRING,
    ABSENT = 1 << (CKPT_JSON_OBJECT + 1),
    OPTIONAL = NIL | ABSENT,
};

/* A model ignores the settings for which it has no entry. */
static const struct {
    const char *key;
    unsigned allowed[CKPT_MODEL_OTHER + 1]; /* for BPE, Unigram, WordPiece, WordLevel and others */
} rules[CKPT_SETTING_COUNT] = {
    [CKPT_SETTING_TYPE] = {"type", {[CKPT_MODEL_OTHER] = TEXT}},
    [CKPT_SETTING_DROPOUT] = {"dropout", {NUMBER | OPTIONAL}},
    [CKPT_SETTING_UNK_TOKEN] = {"unk_token", {TEXT | OPTIONAL, 0, TEXT, TEXT}},
    [CKPT_SETTING_UNK_ID] = {"unk_id", {0, NUMBER | OPTIONAL}},
    [CKPT_SETTING_PREFIX] = {"continuing_subword_prefix", {TEXT | OPTIONAL, 0, TEXT}},
    [CKPT_SETTING_SUFFIX] = {"end_of_word_suffix", {TEXT | OPTIONAL}},
    [CKPT_SETTING_WORD_LIMIT] = {"max_input_chars_per_word", {0, 0, NUMBER}},
    [CKPT_SETTING_FUSE_UNK] = {"fuse_unk", {FLAG | OPTIONAL}},
    [CKPT_SETTING_BYTE_FALLBACK] = {"byte_fallback", {FLAG | OPTIONAL, FLAG | ABSENT}},
    [CKPT_SETTING_IGNORE_MERGES] = {"ignore_merges", {FLAG | OPTIONAL}},
};

static const char *const kind_names[] = {
    [CKPT_MODEL_BPE] = "BPE",
    [CKPT_MODEL_UNIGRAM] = "Unigram",
    [CKPT_MODEL_WORDPIECE] = "WordPiece",
    [CKPT_MODEL_WORDLEVEL] = "WordLevel",
    [CKPT_MODEL_OTHER] = "unknown",
};

ckpt_model_setting ckpt_model_setting_named(const ckpt_json_token *key)
{
    ckpt_model_setting setting = 0;
    while (setting < CKPT_SETTING_COUNT && !ckpt_json_token_is(key, rules[setting].key))
        setting++;
    return setting;
}

ckpt_model_kind ckpt_model_kind_named(const char *name)
{
    ckpt_model_kind kind = 0;
    while (kind < CKPT_MODEL_OTHER && !ckpt_text_is(name, kind_names[kind]))
        kind++;
    return kind;
}

const char *ckpt_model_kind_name(ckpt_model_kind kind)
{
    return kind_names[kind];
}

/* Whether a number lies from 0 to 1, by its spelling, since strtod follows the locale. */
static bool is_probability(const ckpt_json *number)
{
    const char *text = (const char *)number->text.data;
    size_t size = strcspn(text, "eE"), point = strcspn(text, ".eE"), first = strspn(text, "-0.");
    if (first == size)
        return true;
    long exponent = text[size] ? strtol(text + size + 1, NULL, 10) : 0;
    long place = first < point ? (long)(point - first - 1) : -(long)(first - point);
    bool is_power_of_ten = text[first] == '1' && first + 1 + strspn(text + first + 1, "0.") == size;
    return text[0] != '-' && (exponent < -place || (exponent == -place && is_power_of_ten));
}

/* Returns what is wrong with a value of the right type, or NULL. */
static const char *why_out_of_range(const ckpt_tokenizer_document *document,
                                    ckpt_model_setting setting)
{
    const ckpt_json *value = document->settings[setting];
    uint64_t number;
    if (!ckpt_json_is(value, CKPT_JSON_NUMBER))
        return NULL;
    if (setting == CKPT_SETTING_DROPOUT)
        return is_probability(value) ? NULL : "is not between 0 and 1";
    if (!ckpt_json_u64(value, &number))
        return "is not a whole number from 0 up";
    if (setting == CKPT_SETTING_UNK_ID && number >= document->vocabulary.tokens.count)
        return "lies past the end of the vocabulary";
    return NULL;
}

void ckpt_model_check_settings(ckpt_job *job, ckpt_tokenizer_document *document,
                               uint64_t model_offset)
{
    for (ckpt_model_setting setting = 0; setting < CKPT_SETTING_COUNT; setting++) {
        const ckpt_json *value = document->settings[setting];
        unsigned allowed = rules[setting].allowed[document->kind];
        if (!allowed)
            continue;
        const char *reason = value ? "has the wrong type" : "is absent";
        if (allowed & (value ? 1U << value->type : ABSENT))
            reason = why_out_of_range(document, setting);
        if (reason)
            ckpt_fault_set(&document->fault, CKPT_FAULT_MALFORMED,
                           value ? value->offset : model_offset,
                           ckpt_arena_printf(ckpt_scratch(job), "the model's \"%s\" %s",
                                             rules[setting].key, reason));
    }
}
