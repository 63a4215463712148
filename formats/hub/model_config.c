/*
 * The JSON files that transformers, PEFT, diffusers and sentence-transformers read with Python's
 * json module, which accepts NaN and Infinity. Any of them stops the loader if it does not parse.
 *
 * Their keys differ with every model, so a changed value goes unseen.
 */
#include "hub/model_config.h"

#include "hub/model_parts.h"
#include "wire/json_pull.h"

/* A server's error in JSON parses too, and a real configuration may have a key named "message". */
enum { ERROR_BODY_MAX_MEMBERS = 3 };

/* Names that only these libraries use. */
static const char *const telling_names[] = {"generation_config.json",
                                            "tokenizer_config.json",
                                            "special_tokens_map.json",
                                            "adapter_config.json",
                                            "trainer_state.json",
                                            "preprocessor_config.json",
                                            "video_preprocessor_config.json",
                                            "sentence_bert_config.json",
                                            "config_sentence_transformers.json",
                                            NULL};

/* Names that any program may use. */
static const char *const common_names[] = {
    "config.json",      "added_tokens.json",     "chat_template.json", "processor_config.json",
    "model_index.json", "scheduler_config.json", "modules.json",       NULL};

static const struct {
    const char *key, *library;
} versions[] = {{"transformers_version", "transformers"},
                {"_diffusers_version", "diffusers"},
                {"peft_version", "PEFT"}};

bool ckpt_names_model_config(const char *name)
{
    return ckpt_text_ends(name, ".json") && (ckpt_text_matches_any(name, telling_names) ||
                                             ckpt_text_matches_any(name, common_names));
}

bool ckpt_has_keras_config(ckpt_job *job, ckpt_entry *folder)
{
    ckpt_entry *file = ckpt_child(job, folder, "config.json");
    return ckpt_is_file(file) && ckpt_bytes_contain(ckpt_head(job, file), "\"class_name\"") &&
           ckpt_json_member(ckpt_peek_json(job, file), "class_name");
}

static void read_member(ckpt_job *job, ckpt_json_reader *reader, const ckpt_json_token *key,
                        uint64_t *step)
{
    const char *library = NULL;
    for (size_t i = 0; i < CKPT_COUNT(versions); i++)
        if (ckpt_json_token_is(key, versions[i].key))
            library = versions[i].library;
    bool is_step = ckpt_json_token_is(key, "global_step");
    ckpt_json_token value;
    if (!ckpt_json_next(reader, &value))
        return;
    if (library && value.type == CKPT_JSON_STRING)
        ckpt_declare_writer(job, "%s %s", library,
                            ckpt_arena_text(ckpt_scratch(job), value.spelling));
    if (is_step && !ckpt_json_token_u64(&value, step))
        *step = CKPT_UNKNOWN;
    ckpt_json_skip(reader, &value);
}

/* Token by token, since trainer_state.json logs every step of a run. */
uint64_t ckpt_model_config_read(ckpt_job *job, ckpt_entry *file)
{
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_open(job, file, &fault);
    ckpt_json_reader reader = ckpt_json_begin(&cursor, CKPT_JSON_PYTHON);
    ckpt_json_token root = {0};
    uint64_t step = CKPT_UNKNOWN;
    size_t member_count = 0;
    if (ckpt_json_next(&reader, &root) && root.type == CKPT_JSON_OBJECT)
        for (ckpt_json_token key; ckpt_json_next(&reader, &key); member_count++)
            read_member(job, &reader, &key, &step);
    if (!ckpt_json_finish(&reader))
        ckpt_flag_fault(job, file, &fault, NULL);
    else if (root.type != CKPT_JSON_OBJECT && !ckpt_text_is(file->name, "modules.json"))
        ckpt_flag(job, CKPT_MALFORMED, ckpt_at(file, root.offset), "it holds no JSON object");
    else if (member_count <= ERROR_BODY_MAX_MEMBERS)
        ckpt_reject_placeholder(job, file);
    return step;
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_take(job, subject->entry, CKPT_ROLE_INDEX);
    if (ckpt_is_file(subject->entry))
        ckpt_model_config_read(job, subject->entry);
    if (ckpt_is_file(subject->entry) && ckpt_text_is(subject->entry->name, "model_index.json"))
        ckpt_pipeline_check(job, subject->entry);
}

static bool tells_of_model(const char *name)
{
    return ckpt_names_weights(name) || ckpt_names_shard_index(name) ||
           (ckpt_text_ends(name, ".json") && ckpt_text_matches_any(name, telling_names));
}

static bool names_its_library(ckpt_bytes head)
{
    for (size_t i = 0; i < CKPT_COUNT(versions); i++)
        if (ckpt_bytes_contain(head, versions[i].key))
            return true;
    return ckpt_bytes_contain(head, "\"architectures\"") &&
           ckpt_bytes_contain(head, "\"model_type\"");
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    bool is_config = ckpt_names_model_config(entry->name) &&
                     (ckpt_text_matches_any(entry->name, telling_names) ||
                      ckpt_folder_has(job, entry->parent, tells_of_model) ||
                      names_its_library(ckpt_head(job, entry)));
    return (ckpt_bid){is_config ? CKPT_BID_LIKELY : CKPT_BID_NONE};
}

const ckpt_format ckpt_format_model_config = {
    .name = "model-config",
    .title = "model configuration",
    .remedy = "download or copy the file again",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
};
