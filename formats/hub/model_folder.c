/*
 * A folder from save_pretrained, or a checkpoint-N of the transformers Trainer, up to version 5
 * (modeling_utils.py and trainer.py in https://github.com/huggingface/transformers).
 *
 * Both write in place. The Trainer's order is the model, the tokenizer, training_args.bin, the
 * optimizer, the scheduler, the random state and last trainer_state.json. The loss of an
 * optimizer's files goes unseen, since save_only_model leaves them out too.
 */
#include "hub/download.h"
#include "hub/model_config.h"
#include "hub/model_parts.h"

#define STATE_NAME "trainer_state.json"
#define ARGUMENTS_NAME "training_args.bin"
#define CHECKPOINT_PREFIX "checkpoint-"
#define STAGING_PREFIX "tmp-" /* transformers 4.36 to 4.39 renamed a finished save */

enum { MAX_DEPTH = 8, MAX_SIBLINGS_ASKED = 4 };

static const char *const training_names[] = {ARGUMENTS_NAME,
                                             "optimizer*.pt",
                                             "optimizer*.bin",
                                             "scheduler.pt",
                                             "scaler.pt",
                                             "rng_state*.pth",
                                             NULL};

static const char *const tokenizer_names[] = {"tokenizer.json", "tokenizer.model*",
                                              "spiece.model",   "sentencepiece*.model",
                                              "spm*.model",     "*.spm",
                                              "tiktoken.model", "*.tiktoken",
                                              "vocab.json",     "vocab.txt",
                                              "merges.txt",     NULL};

/* The number after `prefix`, if that is all the name has; otherwise CKPT_UNKNOWN. */
static uint64_t number_after(const char *name, const char *prefix)
{
    uint64_t number;
    return ckpt_text_starts(name, prefix) &&
                   ckpt_bytes_decimal(ckpt_bytes_of(name + strlen(prefix)), &number)
               ? number
               : CKPT_UNKNOWN;
}

static bool names_checkpoint(const char *name)
{
    return number_after(name, CHECKPOINT_PREFIX) != CKPT_UNKNOWN;
}

static bool names_staging(const char *name)
{
    return number_after(name, STAGING_PREFIX CHECKPOINT_PREFIX) != CKPT_UNKNOWN;
}

/* A number alone does not make a series of saves: llama-7b is no earlier llama-13b. */
static bool names_save(const char *name)
{
    static const char *const patterns[] = {"*checkpoint*[0-9]", "*ckpt*[0-9]", "*step*[0-9]",
                                           "*epoch*[0-9]",      "iter*[0-9]",  NULL};
    return ckpt_text_matches_any(name, patterns);
}

static bool names_model_data(const char *name)
{
    return ckpt_names_weights(name) || ckpt_names_shard_index(name);
}

/* What save_pretrained writes, for a model and its tokenizer. */
static bool names_model_file(const char *name)
{
    return names_model_data(name) || ckpt_names_model_config(name) ||
           ckpt_text_matches_any(name, tokenizer_names);
}

/* The safetensors writer fills ".tmpXXXXXX" and then renames it. */
static bool names_temporary(const char *name)
{
    return ckpt_text_matches(name, ".tmp??????");
}

static bool names_foreign_file(const char *name)
{
    return !names_model_file(name) && !names_temporary(name) && !ckpt_text_is(name, "README.md") &&
           !ckpt_text_ends(name, ".jinja");
}

/*
 * Other trainers write checkpoint-N too, so a save that stopped before training_args.bin is known
 * as the Trainer's only by an earlier one.
 */
static bool is_from_trainer(ckpt_job *job, ckpt_entry *folder)
{
    if (ckpt_child(job, folder, ARGUMENTS_NAME) || ckpt_child(job, folder, STATE_NAME))
        return true;
    if (!names_checkpoint(folder->name) || ckpt_folder_has(job, folder, names_foreign_file))
        return false;
    uint64_t step = number_after(folder->name, CHECKPOINT_PREFIX);
    size_t asked = 0;
    ckpt_entries siblings = ckpt_children_from(job, folder->parent, CHECKPOINT_PREFIX);
    CKPT_EACH (sibling, &siblings) {
        if (number_after((*sibling)->name, CHECKPOINT_PREFIX) >= step)
            continue;
        if (ckpt_child(job, *sibling, STATE_NAME))
            return true;
        if (++asked == MAX_SIBLINGS_ASKED)
            break;
    }
    return false;
}

/* What from_pretrained takes, in its order of preference. */
static ckpt_entry *loaded_weights(ckpt_job *job, ckpt_entry *folder)
{
    static const char *const names[] = {"model.safetensors",         "model.safetensors.index.json",
                                        "pytorch_model.bin",         "pytorch_model.bin.index.json",
                                        "adapter_model.safetensors", "adapter_model.bin"};
    ckpt_entry *file = NULL;
    for (size_t i = 0; !file && i < CKPT_COUNT(names); i++)
        file = ckpt_child(job, folder, names[i]);
    return file;
}

static void check_tensors(ckpt_job *job, ckpt_entry *folder, ckpt_shard_tensors tensors)
{
    ckpt_entry *file = loaded_weights(job, folder);
    if (!file || !tensors.is_complete)
        return;
    /* Shards may have been excluded, or not fetched. */
    const ckpt_json *map = ckpt_names_shard_index(file->name)
                               ? ckpt_json_member(ckpt_peek_json(job, file), "weight_map")
                               : NULL;
    if (ckpt_text_starts(file->name, "adapter_"))
        ckpt_adapter_check(job, file, tensors);
    else if (!map || map->count <= tensors.end - tensors.first)
        ckpt_model_check_shapes(job, folder, tensors);
}

/* Fills in `tensors` if `file` is the `wanted` one. */
static void include(ckpt_job *job, ckpt_entry *file, const ckpt_entry *wanted,
                    ckpt_shard_tensors *tensors)
{
    size_t first = ckpt_tensor_count(job);
    size_t error_count = file == wanted ? ckpt_error_count(job, NULL) : 0;
    const ckpt_format *format = ckpt_include(job, file);
    size_t end = ckpt_tensor_count(job);
    if (format && file == wanted)
        *tensors = (ckpt_shard_tensors){first, end,
                                        ckpt_error_count(job, NULL) == error_count &&
                                            (end > first || format == &ckpt_format_safetensors ||
                                             format == &ckpt_format_torch)};
}

/* Indexes come first, so that they find their shards unclaimed. */
static void include_files(ckpt_job *job, ckpt_entry *folder, bool takes_all)
{
    ckpt_entries children = ckpt_children(job, folder);
    const ckpt_entry *loaded = loaded_weights(job, folder);
    ckpt_shard_tensors tensors = {0};
    CKPT_EACH (child, &children)
        if (ckpt_names_shard_index((*child)->name))
            include(job, *child, loaded, &tensors);
    CKPT_EACH (child, &children) {
        const char *name = (*child)->name;
        if (ckpt_is_folder(*child))
            continue;
        if (names_temporary(name)) {
            ckpt_take(job, *child, CKPT_ROLE_LITTER);
            ckpt_finding *finding =
                ckpt_flag(job, CKPT_LEFTOVER, ckpt_in(*child),
                          "a save of weights stopped here, or is still running");
            ckpt_advise(job, finding, "once no save is running: rm -- %s",
                        ckpt_shell_quote(ckpt_scratch(job), ckpt_path_of(job, *child)));
        } else if (takes_all || names_model_file(name) ||
                   ckpt_text_matches_any(name, training_names)) {
            include(job, *child, loaded, &tensors);
            ckpt_hub_advise_dangling(job, *child);
        }
    }
    check_tensors(job, folder, tensors);
}

/* DeepSpeed, FSDP and named adapters keep their share of a save in folders. */
static void include_folders(ckpt_job *job, ckpt_entry *folder, unsigned depth)
{
    ckpt_entries children = ckpt_children(job, folder);
    CKPT_EACH (child, &children) {
        if (!ckpt_is_folder(*child) || (*child)->stat.is_link || (*child)->name[0] == '.' ||
            ckpt_is_marked(*child, CKPT_MARK_EXCLUDED) || depth == MAX_DEPTH)
            continue;
        ckpt_include(job, *child);
        include_files(job, *child, true);
        include_folders(job, *child, depth + 1);
    }
}

bool ckpt_may_hold_weights(ckpt_job *job, ckpt_entry *folder)
{
    static const char *const patterns[] = {
        "*.safetensors*", "*.bin",  "*.pt",     "*.pt[2hl]",  "*.ckpt*", "*.msgpack", "*.h5",
        "*.gguf*",        "*.npz",  "*.distcp", "*.pdparams", "*.onnx*", "*.ort",     "*.keras",
        "*.tflite",       "*.pb",   "*.pkl",    "*.engine",   "*.plan",  "*.mlmodel", "*.flashpack",
        "*.zip",          "*.tar*", "*.part*",  NULL};
    static const char *const other_folders[] = {".*", "optimizer*", "runs", "logs", "wandb", NULL};
    ckpt_entries children = ckpt_children(job, folder);
    CKPT_EACH (child, &children) {
        const char *name = (*child)->name;
        if (ckpt_is_folder(*child)
                ? !ckpt_text_matches_any(name, other_folders)
                : names_model_data(name) || (ckpt_text_matches_any(name, patterns) &&
                                             !ckpt_text_matches_any(name, training_names)))
            return true;
    }
    return loaded_weights(job, folder) != NULL; /* a web server may list nothing */
}

static void flag_lost_weights(ckpt_job *job, ckpt_entry *folder)
{
    bool is_adapter = ckpt_child(job, folder, "adapter_config.json") != NULL;
    ckpt_flag(job, CKPT_MISSING,
              ckpt_absent(folder, is_adapter ? "adapter_model.safetensors" : "model.safetensors"),
              "the save was finished, but has no weights of any kind");
}

static void check_trainer_save(ckpt_job *job, ckpt_entry *folder, bool has_state)
{
    if (names_staging(folder->name))
        ckpt_flag(job, CKPT_UNFINISHED, ckpt_in(folder),
                  "the Trainer never gave this save its final name");
    else if (!has_state)
        ckpt_flag(job, CKPT_UNFINISHED, ckpt_absent(folder, STATE_NAME),
                  "the Trainer writes this file last, so the save stopped early and training "
                  "cannot resume from it");
    else if (!ckpt_may_hold_weights(job, folder))
        flag_lost_weights(job, folder);
}

static void check_config_is_there(ckpt_job *job, ckpt_entry *folder)
{
    if (ckpt_child(job, folder, "config.json") || ckpt_child(job, folder, "adapter_config.json") ||
        !ckpt_child(job, folder, "generation_config.json") || ckpt_hub_is_download(job, folder))
        return;
    ckpt_finding *finding =
        ckpt_flag(job, CKPT_MISSING, ckpt_absent(folder, "config.json"),
                  "it is saved together with generation_config.json, and from_pretrained needs it");
    /* Mistral's own layout has params.json in its place. */
    if (!loaded_weights(job, folder) || ckpt_child(job, folder, "params.json"))
        ckpt_lower(finding, CKPT_WARNING);
}

/* Someone may fetch only a configuration, but these files are written after the weights. */
static bool has_lost_weights(ckpt_job *job, ckpt_entry *folder)
{
    bool is_adapter = ckpt_child(job, folder, "adapter_config.json") != NULL;
    if (!is_adapter && !ckpt_child(job, folder, "config.json"))
        return false;
    ckpt_entry *card = is_adapter ? ckpt_child(job, folder, "README.md") : NULL;
    bool was_saved =
        ckpt_child(job, folder, ARGUMENTS_NAME) || ckpt_child(job, folder, STATE_NAME) ||
        (ckpt_is_file(card) && ckpt_bytes_contain(ckpt_head(job, card), "library_name: peft"));
    return was_saved && !ckpt_may_hold_weights(job, folder) && !ckpt_hub_is_download(job, folder);
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *folder = subject->entry;
    const char *name = folder->name;
    /* A run's output folder has a model too, but the saves within it stand for themselves. */
    bool is_save = names_save(name) && !ckpt_folder_has(job, folder, names_checkpoint);
    bool is_checkpoint =
        is_save && (names_checkpoint(name) || names_staging(name)) && is_from_trainer(job, folder);
    ckpt_entry *state = ckpt_child(job, folder, STATE_NAME);
    bool can_resume = state && ckpt_child(job, folder, "scheduler.pt");
    if (is_save || can_resume)
        ckpt_declare_save(job, names_staging(name) ? name + strlen(STAGING_PREFIX) : NULL);
    if (is_checkpoint || can_resume)
        ckpt_declare_title(job, "Trainer checkpoint");
    if (ckpt_is_file(state) && !ckpt_is_marked(state, CKPT_MARK_EXCLUDED)) {
        ckpt_take(job, state, CKPT_ROLE_MARKER);
        uint64_t step = ckpt_model_config_read(job, state);
        if (step != CKPT_UNKNOWN)
            ckpt_declare_step(job, step);
    }
    /* First, so that the writer is the library and not the format of the weights. */
    ckpt_entry *config = ckpt_child(job, folder, "config.json");
    if (config)
        ckpt_include(job, config);
    include_files(job, folder, is_save);
    if (is_save || (can_resume && !ckpt_folder_has(job, folder, names_checkpoint)))
        include_folders(job, folder, 0);
    if (is_checkpoint && !ckpt_hub_is_download(job, folder))
        check_trainer_save(job, folder, state != NULL);
    else if (has_lost_weights(job, folder))
        flag_lost_weights(job, folder);
    ckpt_model_check_shadowing(job, folder);
    check_config_is_there(job, folder);
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    if ((names_checkpoint(entry->name) || names_staging(entry->name)) &&
        is_from_trainer(job, entry))
        return (ckpt_bid){CKPT_BID_FINAL};
    bool has_config =
        ckpt_child(job, entry, "config.json") || ckpt_child(job, entry, "adapter_config.json") ||
        ckpt_child(job, entry, "generation_config.json") || ckpt_child(job, entry, STATE_NAME);
    bool is_model =
        has_config &&
        (ckpt_folder_has(job, entry, names_model_data) || has_lost_weights(job, entry)) &&
        !ckpt_has_keras_config(job, entry);
    return (ckpt_bid){is_model ? CKPT_BID_MAGIC : CKPT_BID_NONE};
}

const ckpt_format ckpt_format_model_folder = {
    .name = "model-folder",
    .title = "model folder",
    .remedy = "download, copy or save the faulty files again",
    .stage = CKPT_STAGE_FOLDER,
    .bid = bid,
    .describe = describe,
};
