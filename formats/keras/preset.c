/*
 * A preset of KerasHub or its forerunners, as keras_hub/src/utils/preset_utils.py writes it.
 *
 * A backbone is config.json, metadata.json and weights, whole or sharded. A tokenizer is a small
 * JSON file, unlike Hugging Face's of the same name, with its vocabulary in assets/ under that
 * file's stem. Either may stand alone. Nothing has a checksum, and nothing says whether a task
 * had weights of its own.
 */
#include "formats.h"
#include "keras/names.h"
#include "keras/parts.h"

#define TOKENIZER "tokenizer.json"
#define TASK_WEIGHTS "task.weights.h5"

typedef struct {
    ckpt_job *job;
    ckpt_entry *folder;
    bool is_cached;      /* a snapshot in a Hub cache, which holds only what was asked for */
    ckpt_map tokenizers; /* by the stem of their JSON file */
} preset;

/* The class alone knows its files, but each kind of tokenizer has a setting that others lack. */
static const struct {
    const char *setting, *name;
    const ckpt_format *format;
} vocabularies[] = {
    {"proto", "vocabulary.spm", &ckpt_format_sentencepiece},
    {"suffix_indicator", "vocabulary.txt", &ckpt_format_vocab_txt},
    {"add_prefix_space", "vocabulary.json", &ckpt_format_bpe_files},
    {"add_prefix_space", "merges.txt", &ckpt_format_bpe_files},
};

static bool is_from_library(const char *module)
{
    static const char *const modules[] = {"keras_hub.*", "keras_nlp.*", "keras_cv.*", NULL};
    return module && ckpt_text_matches_any(module, modules);
}

static bool is_marked_as_preset(ckpt_job *job, ckpt_entry *folder, const char *name)
{
    static const char *const marks[] = {"\"module\": \"keras_hub.", "\"module\": \"keras_nlp.",
                                        "\"keras_hub>", "\"keras_nlp>", "\"keras_cv>"};
    /* A whole model of these classes that was saved as a folder has its JSON on one line. */
    if (!ckpt_keras_mentions(job, folder, name, "\n") && ckpt_text_is(name, CKPT_KERAS_CONFIG))
        return false;
    for (size_t i = 0; i < CKPT_COUNT(marks); i++)
        if (ckpt_keras_mentions(job, folder, name, marks[i]))
            return true;
    return false;
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *folder)
{
    static const char *const names[] = {CKPT_KERAS_CONFIG, TOKENIZER, "preprocessor.json",
                                        "task.json"};
    bool is_preset = ckpt_keras_mentions(job, folder, CKPT_KERAS_METADATA, "\"keras_version\"") &&
                     ckpt_keras_mentions(job, folder, CKPT_KERAS_METADATA, "\"parameter_count\"") &&
                     ckpt_keras_mentions(job, folder, CKPT_KERAS_METADATA, "\"date_saved\"");
    for (size_t i = 0; !is_preset && i < CKPT_COUNT(names); i++)
        is_preset = is_marked_as_preset(job, folder, names[i]);
    if (!is_preset && ckpt_child(job, folder, TOKENIZER)) /* which may be too damaged to tell */
        for (size_t i = 0; !is_preset && i < CKPT_COUNT(vocabularies); i++)
            is_preset = ckpt_childf(job, folder, "assets/tokenizer/%s", vocabularies[i].name) &&
                        !ckpt_keras_is_foreign(job, ckpt_child(job, folder, TOKENIZER));
    if (!is_preset || ckpt_keras_is_foreign(job, ckpt_child(job, folder, CKPT_KERAS_CONFIG)))
        return (ckpt_bid){CKPT_BID_NONE};
    return (ckpt_bid){CKPT_BID_FINAL};
}

static void flag_absent(const preset *p, const char *path, const char *need)
{
    ckpt_finding *finding =
        ckpt_flag(p->job, CKPT_MISSING, ckpt_absent(p->folder, path), "%s", need);
    if (p->is_cached)
        ckpt_lower(finding, CKPT_NOTE);
}

static bool keeps_assets(const ckpt_json *config)
{
    static const char *const settings[] = {"proto", "vocabulary", "merges"};
    for (size_t i = 0; i < CKPT_COUNT(settings); i++)
        if (ckpt_json_is(ckpt_json_member(config, settings[i]), CKPT_JSON_NULL))
            return true;
    return ckpt_json_member(config, "add_prefix_space") != NULL;
}

static void describe_vocabulary(preset *p, const ckpt_json *tokenizer)
{
    ckpt_job *job = p->job;
    ckpt_arena *scratch = ckpt_scratch(job);
    const ckpt_json *config = ckpt_json_member(tokenizer, "config");
    const char *file_name = ckpt_json_string_at(config, "config_file");
    ckpt_bytes rest = ckpt_bytes_of(file_name ? file_name : TOKENIZER);
    ckpt_bytes stem = ckpt_bytes_split(&rest, '.');
    bool is_new;
    if (!ckpt_map_put(scratch, &p->tokenizers, stem, &is_new) || !is_new || !keeps_assets(config))
        return;

    const char *assets = ckpt_path_join(scratch, CKPT_KERAS_ASSETS, ckpt_arena_text(scratch, stem));
    /* A class of the user's may name its files as it likes. */
    bool names_are_known = is_from_library(ckpt_json_string_at(tokenizer, "module"));
    bool has_names = false;
    for (size_t i = 0; i < CKPT_COUNT(vocabularies); i++) {
        const char *path = ckpt_path_join(scratch, assets, vocabularies[i].name);
        bool is_needed = names_are_known && ckpt_json_member(config, vocabularies[i].setting);
        has_names |= is_needed;
        if (ckpt_child(job, p->folder, path))
            ckpt_keras_include(job, p->folder, path, vocabularies[i].format);
        else if (is_needed)
            flag_absent(p, path, "the tokenizer keeps its vocabulary in this file");
    }
    if (!has_names && !ckpt_children(job, ckpt_child(job, p->folder, assets)).count)
        flag_absent(p, assets, "the tokenizer keeps its vocabulary in files of this folder");
}

/* A task holds its preprocessor, and that its tokenizers. The parser has bounded the depth. */
static void find_tokenizers(preset *p, const ckpt_json *object)
{
    const char *class_name = ckpt_json_string_at(object, "class_name");
    const ckpt_json *config = ckpt_json_member(object, "config");
    if (class_name && (ckpt_text_ends(class_name, "Tokenizer") ||
                       (ckpt_json_member(config, "config_file") && keeps_assets(config))))
        describe_vocabulary(p, object);
    CKPT_JSON_EACH (setting, config)
        if (ckpt_keras_is_object(setting))
            find_tokenizers(p, setting);
}

static void describe_objects(preset *p)
{
    static const char *const names[] = {"task.json", "*tokenizer.json", "*preprocessor.json",
                                        "*_converter.json", NULL};
    ckpt_job *job = p->job;
    ckpt_entries children = ckpt_children(job, p->folder);
    CKPT_EACH (child, &children) {
        const char *name = (*child)->name;
        if (!ckpt_text_ends(name, ".json") || ckpt_text_is(name, CKPT_KERAS_CONFIG) || *name == '.')
            continue;
        if ((ckpt_text_matches_any(name, names) || is_marked_as_preset(job, p->folder, name)) &&
            !ckpt_keras_is_foreign(job, *child))
            find_tokenizers(p, ckpt_keras_load_object(
                                   job, ckpt_require(job, p->folder, name, CKPT_ROLE_INDEX)));
    }
    if (!p->tokenizers.count && !ckpt_child(job, p->folder, TOKENIZER) &&
        ckpt_children(job, ckpt_child(job, p->folder, "assets/tokenizer")).count)
        flag_absent(p, TOKENIZER, "the vocabulary in assets/tokenizer is of no use without it");
}

static void describe_backbone(const preset *p)
{
    ckpt_job *job = p->job;
    bool has_config = ckpt_child(job, p->folder, CKPT_KERAS_CONFIG) != NULL;
    bool has_metadata = ckpt_child(job, p->folder, CKPT_KERAS_METADATA) != NULL;
    if (has_metadata)
        ckpt_keras_read_metadata(
            job, ckpt_require(job, p->folder, CKPT_KERAS_METADATA, CKPT_ROLE_INDEX));
    if (has_config ||
        ckpt_keras_mentions(job, p->folder, CKPT_KERAS_METADATA, "\"parameter_count\""))
        ckpt_keras_load_object(job,
                               ckpt_require(job, p->folder, CKPT_KERAS_CONFIG, CKPT_ROLE_INDEX));
    if (has_config)
        ckpt_declare_save(job, NULL);

    if (ckpt_child(job, p->folder, CKPT_KERAS_WEIGHTS))
        ckpt_keras_include(job, p->folder, CKPT_KERAS_WEIGHTS, &ckpt_format_hdf5);
    else if (ckpt_child(job, p->folder, CKPT_KERAS_MAP))
        ckpt_keras_include(job, p->folder, CKPT_KERAS_MAP, &ckpt_format_keras_sharded);
    else if (has_config && has_metadata)
        flag_absent(
            p, CKPT_KERAS_WEIGHTS,
            "the backbone needs its weights, in this file or in the shards of " CKPT_KERAS_MAP);
    else if (has_config) /* a download for a tokenizer fetches neither metadata nor weights */
        ckpt_lower(ckpt_flag(job, CKPT_MISSING, ckpt_absent(p->folder, CKPT_KERAS_WEIGHTS),
                             "the backbone can be built, but has no weights to load"),
                   p->is_cached ? CKPT_NOTE : CKPT_WARNING);
    if (ckpt_child(job, p->folder, TASK_WEIGHTS))
        ckpt_keras_include(job, p->folder, TASK_WEIGHTS, &ckpt_format_hdf5);
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    preset p = {job, subject->entry};
    ckpt_entry *config = ckpt_child(job, p.folder, CKPT_KERAS_CONFIG);
    const char *link = config ? ckpt_link_text(job, config) : NULL;
    p.is_cached = link && ckpt_text_starts(link, "../../blobs/");
    describe_backbone(&p);
    describe_objects(&p);
    ckpt_entry *assets = ckpt_child(job, p.folder, CKPT_KERAS_ASSETS);
    if (ckpt_is_folder(assets))
        ckpt_take_tree(job, assets, CKPT_ROLE_INDEX);
}

const ckpt_format ckpt_format_keras_preset = {
    .name = "keras-preset",
    .title = "KerasHub preset",
    .stage = CKPT_STAGE_FOLDER,
    .bid = bid,
    .describe = describe,
};
