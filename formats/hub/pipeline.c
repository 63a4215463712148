/*
 * The model_index.json of a diffusers pipeline: "NAME": ["LIBRARY", "CLASS"] for each component,
 * which lies in the folder NAME, or [null, null] for one that it does without.
 */
#include "common/hub_folders.h"
#include "hub/model_parts.h"

static const char *class_of(const ckpt_json *component)
{
    bool is_listed = ckpt_json_is(component, CKPT_JSON_ARRAY) && component->count == 2 &&
                     component->key.size && component->key.data[0] != '_' &&
                     ckpt_json_string(component->first);
    return is_listed ? ckpt_json_string(component->first->next) : NULL;
}

static bool has_weights(ckpt_job *job, ckpt_entry *folder)
{
    return ckpt_folder_has(job, folder, ckpt_names_weights);
}

static void check_component(ckpt_job *job, ckpt_entry *pipeline, const ckpt_json *component)
{
    static const char *const weightless[] = {"*Tokenizer*", "*Processor*", "*Extractor*",
                                             "*Scheduler*", NULL};
    const char *name = (const char *)component->key.data, *class = class_of(component);
    ckpt_entry *folder = ckpt_child(job, pipeline, name);
    if (ckpt_is_marked(folder, CKPT_MARK_EXCLUDED))
        return;
    if (ckpt_children(job, folder).count == 0) {
        ckpt_flag(job, CKPT_MISSING, ckpt_absent(pipeline, name),
                  "model_index.json lists this component, a %s", class);
        return;
    }
    const ckpt_json *config = ckpt_model_json(job, folder, "config.json");
    if (ckpt_text_matches_any(class, weightless))
        return;
    if (has_weights(job, folder) && !ckpt_child(job, folder, "config.json"))
        ckpt_flag(job, CKPT_MISSING, ckpt_absent(folder, "config.json"),
                  "the %s that model_index.json lists has weights and no configuration", class);
    else if (config && !ckpt_may_hold_weights(job, folder))
        ckpt_flag(job, CKPT_MISSING,
                  ckpt_absent(folder, ckpt_json_member(config, "_diffusers_version")
                                          ? "diffusion_pytorch_model.safetensors"
                                          : "model.safetensors"),
                  "the %s that model_index.json lists has no weights of any kind", class);
}

void ckpt_pipeline_check(ckpt_job *job, ckpt_entry *index)
{
    ckpt_entry *pipeline = index->parent;
    const ckpt_json *root = ckpt_peek_json(job, index);
    /* The library fetches only the components that its caller does not supply. */
    if (!ckpt_json_member(root, "_class_name") || !ckpt_is_wanted(pipeline) ||
        ckpt_hub_is_download(job, pipeline))
        return;
    /* Without any weights it is a copy of the configurations, as from_single_file takes them. */
    bool has_any = false;
    CKPT_JSON_EACH (component, root)
        has_any |= class_of(component) &&
                   has_weights(job, ckpt_child(job, pipeline, (const char *)component->key.data));
    CKPT_JSON_EACH (component, root)
        if (has_any && class_of(component))
            check_component(job, pipeline, component);
}
