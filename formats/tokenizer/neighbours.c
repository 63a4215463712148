#include "tokenizer/neighbours.h"

bool ckpt_may_be_tokenizer_model(const ckpt_entry *entry)
{
    const char *name = entry->name;
    const char *version = strstr(name, ".model.v");
    return ckpt_text_ends(name, ".model") || ckpt_text_ends(name, ".spm") ||
           ckpt_text_ends(name, ".tiktoken") || ckpt_text_is(name, "vocab.txt") ||
           (version && !strchr(version + strlen(".model.v"), '.')) ||
           ckpt_is_marked(entry, CKPT_MARK_TARGET);
}

ckpt_entry *ckpt_tokenizer_sibling(ckpt_job *job, const ckpt_entry *file, const char *name)
{
    ckpt_entry *sibling = ckpt_is_folder(file->parent) ? ckpt_child(job, file->parent, name) : NULL;
    return ckpt_is_file(sibling) ? sibling : NULL;
}

bool ckpt_is_among_tokenizer_files(ckpt_job *job, const ckpt_entry *file)
{
    return ckpt_tokenizer_sibling(job, file, "tokenizer_config.json") ||
           ckpt_tokenizer_sibling(job, file, "tokenizer.json") ||
           ckpt_tokenizer_sibling(job, file, "merges.txt");
}

bool ckpt_is_preset_asset(ckpt_job *job, const ckpt_entry *file)
{
    const ckpt_entry *folder = file->parent;
    return folder && folder->parent && ckpt_text_is(folder->parent->name, "assets") &&
           ckpt_childf(job, folder->parent->parent, "%s.json", folder->name) &&
           !ckpt_tokenizer_sibling(job, file, "vocab.json");
}

static const ckpt_json *peek(ckpt_job *job, const ckpt_entry *file, const char *name)
{
    ckpt_entry *sibling = ckpt_tokenizer_sibling(job, file, name);
    return sibling ? ckpt_peek_json(job, sibling) : NULL;
}

ckpt_merges_use ckpt_merges_use_of(ckpt_job *job, const ckpt_entry *file)
{
    static const struct {
        const char *class_name, *model_type;
        ckpt_merges_use use;
    } classes[] = {
        {"BartTokenizer", "bart", CKPT_MERGES_CHECKED},
        {"BlenderbotTokenizer", "blenderbot", CKPT_MERGES_CHECKED},
        {"CLIPTokenizer", "clip", CKPT_MERGES_CHECKED},
        {"CodeGenTokenizer", "codegen", CKPT_MERGES_CHECKED},
        {"DebertaTokenizer", "deberta", CKPT_MERGES_CHECKED},
        {"GPT2Tokenizer", "gpt2", CKPT_MERGES_CHECKED},
        {"GPTNeoXTokenizer", "gpt_neox", CKPT_MERGES_CHECKED},
        {"LEDTokenizer", "led", CKPT_MERGES_CHECKED},
        {"LongformerTokenizer", "longformer", CKPT_MERGES_CHECKED},
        {"OpenAIGPTTokenizer", "openai-gpt", CKPT_MERGES_CHECKED},
        {"Qwen2Tokenizer", "qwen2", CKPT_MERGES_CHECKED},
        {"RobertaTokenizer", "roberta", CKPT_MERGES_CHECKED},
        {"WhisperTokenizer", "whisper", CKPT_MERGES_CHECKED},
        {"BioGptTokenizer", "biogpt", CKPT_MERGES_LOOSE},
        {"BlenderbotSmallTokenizer", "blenderbot-small", CKPT_MERGES_LOOSE},
        {"ClvpTokenizer", "clvp", CKPT_MERGES_LOOSE},
        {"CTRLTokenizer", "ctrl", CKPT_MERGES_LOOSE},
        {"FlaubertTokenizer", "flaubert", CKPT_MERGES_LOOSE},
        {"Speech2Text2Tokenizer", "speech_to_text_2", CKPT_MERGES_LOOSE},
        {"XLMTokenizer", "xlm", CKPT_MERGES_LOOSE},
    };
    const char *name =
        ckpt_json_string_at(peek(job, file, "tokenizer_config.json"), "tokenizer_class");
    const ckpt_json *config = name ? NULL : peek(job, file, "config.json");
    if (!name)
        name = ckpt_json_string_at(config, "tokenizer_class");
    const char *model_type = ckpt_json_string_at(config, "model_type");
    for (size_t i = 0; i < CKPT_COUNT(classes); i++)
        if (name ? ckpt_text_starts(name, classes[i].class_name)
                 : ckpt_text_is(model_type, classes[i].model_type))
            return classes[i].use;
    return CKPT_MERGES_UNKNOWN;
}

/* A token is spelled as a string, or as an object with its content. */
static bool mark_token(ckpt_vocabulary *vocabulary, const ckpt_json *token)
{
    if (ckpt_json_is(token, CKPT_JSON_OBJECT))
        token = ckpt_json_member(token, "content");
    if (!ckpt_json_is(token, CKPT_JSON_STRING))
        return false;
    ckpt_vocabulary_mark_added(vocabulary, token->text);
    return true;
}

static uint64_t mark_settings(ckpt_vocabulary *vocabulary, const ckpt_json *settings)
{
    uint64_t count = 0;
    CKPT_JSON_EACH (setting, settings) {
        const char *key = (const char *)setting->key.data;
        if (ckpt_text_ends(key, "_token"))
            mark_token(vocabulary, setting);
        else if (ckpt_text_ends(key, "_tokens") || ckpt_text_is(key, "added_tokens_decoder"))
            CKPT_JSON_EACH (token, setting)
                count += mark_token(vocabulary, token);
    }
    return count;
}

uint64_t ckpt_mark_configured_tokens(ckpt_job *job, const ckpt_entry *file,
                                     ckpt_vocabulary *vocabulary)
{
    uint64_t count = mark_settings(vocabulary, peek(job, file, "tokenizer_config.json")) +
                     mark_settings(vocabulary, peek(job, file, "special_tokens_map.json"));
    const ckpt_json *added = peek(job, file, "added_tokens.json");
    CKPT_JSON_EACH (token, added)
        ckpt_vocabulary_mark_added(vocabulary, token->key);
    return count + (added ? added->count : 0);
}

uint64_t ckpt_configured_rows(ckpt_job *job, const ckpt_entry *file)
{
    /* In other models `vocab_size` may count audio codes, image patches or one side only. */
    static const char *const plain_text_models[] = {
        "albert",    "bart",    "bert",    "bloom",       "distilbert", "electra",
        "falcon",    "gemma",   "gemma2",  "gpt2",        "gpt_neo",    "gpt_neox",
        "gptj",      "llama",   "mistral", "mixtral",     "mpnet",      "mt5",
        "opt",       "phi",     "phi3",    "qwen2",       "qwen2_moe",  "qwen3",
        "qwen3_moe", "roberta", "t5",      "xlm-roberta", NULL};
    const ckpt_json *config = peek(job, file, "config.json");
    const ckpt_json *text_config = ckpt_json_member(config, "text_config");
    if (ckpt_json_is(text_config, CKPT_JSON_OBJECT))
        config = text_config;
    const char *model_type = ckpt_json_string_at(config, "model_type");
    uint64_t rows;
    if (!model_type || !ckpt_text_matches_any(model_type, plain_text_models) ||
        ckpt_json_member(config, "text_vocab_size") ||
        !ckpt_json_u64(ckpt_json_member(config, "vocab_size"), &rows) || rows == 0)
        return CKPT_UNKNOWN;
    return rows;
}

void ckpt_check_rows(ckpt_job *job, ckpt_entry *file, uint64_t base_size, uint64_t full_size)
{
    uint64_t rows = ckpt_configured_rows(job, file);
    if (base_size > rows) {
        ckpt_finding *finding =
            ckpt_flag(job, CKPT_INCONSISTENT, ckpt_in(file),
                      "has %s, but config.json gives the model a vocab_size of %" PRIu64
                      "; text that uses a higher id raises IndexError",
                      ckpt_count_text(base_size, "token").text, rows);
        ckpt_advise(job, finding, "take %s and config.json from the same model", file->name);
        if (base_size - rows <= rows / 10)
            ckpt_lower(finding, CKPT_WARNING);
    } else if (full_size > rows) {
        ckpt_flag(job, CKPT_REMARK, ckpt_in(file),
                  "added tokens reach the id %" PRIu64 ", past the vocab_size of %" PRIu64
                  " in config.json",
                  full_size - 1, rows);
    }
}
