#include "engine/scan/use.h"

#include "engine/scan/pass.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static bool has_any(const char *name, const char *const *words)
{
    while (*words && !strcasestr(name, *words))
        words++;
    return *words != NULL;
}

bool ckpt_names_a_weight(const char *name)
{
    return ckpt_text_ends(name, "weight") || strstr(name, ".weight.") || strstr(name, "kernel");
}

static bool names_a_parameter(const char *name)
{
    return ckpt_names_a_weight(name) || ckpt_text_ends(name, ".bias") || strstr(name, "/bias");
}

bool ckpt_names_a_mask(const char *name)
{
    return strcasestr(name, "mask") && !names_a_parameter(name) &&
           !has_any(name, WORDS("token", "emb", "exp_avg"));
}

static bool names_state(const char *name)
{
    if (has_any(name, WORDS("optim", "opt_state", "exp_avg", "momentum", "adam", "accum", "grad")))
        return true;
    /* torch.optim files its state under each parameter's number. */
    if (ckpt_text_matches_any(name, WORDS("state.[0-9]*", "*.state.[0-9]*", "*[./][mn]u[./]*")))
        return true;
    return !ckpt_names_a_weight(name) &&
           has_any(name, WORDS("velocity", "cache", "buffer", "queue", "memory", "running",
                               "hidden_state", "carry"));
}

static ckpt_use use_by_name(const ckpt_tensor *tensor)
{
    const char *name = tensor->name;
    bool is_parameter = names_a_parameter(name) && tensor->rank > 0;
    if (tensor->is_data || (!is_parameter && ckpt_element_count(tensor) <= 1))
        return CKPT_USE_DATA;
    if (names_state(name))
        return CKPT_USE_STATE;
    if (ckpt_names_a_mask(name) ||
        (!is_parameter && has_any(name, WORDS("metric", "loss", "history"))))
        return CKPT_USE_DATA;
    bool starts_at_zero = has_any(name, WORDS("lora_b", "lora_up", "lora.up", "lora_embedding_a",
                                              "oft_r", "fourierft_spectrum"));
    return starts_at_zero ? CKPT_USE_ADAPTER : CKPT_USE_WEIGHT;
}

/* A column of a table may be called "weight" too, but it is no matrix and has no layer's name. */
static bool has_layers(const ckpt_job *job)
{
    CKPT_EACH (tensor_state, &job->tensors) {
        const char *name = (*tensor_state)->tensor.name;
        if (ckpt_text_matches_any(name, WORDS("*[0-9].weight", "*exp_avg*")) ||
            ((*tensor_state)->tensor.rank >= 2 &&
             (ckpt_names_a_weight(name) || has_any(name, WORDS("weights", "params/", "params.")))))
            return true;
    }
    return false;
}

static ckpt_holding holding_of(const ckpt_job *job, const ckpt_entry *entry)
{
    const ckpt_request *request = ckpt_run_of(job)->request;
    return request->holding_of && entry ? request->holding_of(entry) : CKPT_HOLDS_ANYTHING;
}

void ckpt_classify_tensors(ckpt_job *job)
{
    if (job->is_classified)
        return;
    job->is_classified = true;
    bool is_alone = job->format->may_hold_data;
    bool is_model = is_alone && (job->save_name || has_layers(job));
    CKPT_EACH (tensor_state, &job->tensors)
        (*tensor_state)->use = use_by_name(&(*tensor_state)->tensor);
    const ckpt_entry *named = NULL;
    ckpt_holding holding = CKPT_HOLDS_ANYTHING;
    CKPT_EACH (slot, &job->slots) {
        ckpt_tensor_state *tensor_state = ckpt_tensor_state_of(slot->extent.tensor);
        if (!ckpt_extent_has_values(&slot->extent))
            continue;
        tensor_state->scanned_size += slot->extent.size;
        const ckpt_entry *entry = is_alone ? job->subject.entry : ckpt_slot_file(job, slot);
        if (entry != named)
            holding = holding_of(job, named = entry);
        bool is_data = holding == CKPT_HOLDS_DATA || (is_alone && holding == CKPT_HOLDS_ANYTHING);
        if (tensor_state->may_be_data && is_data && !is_model)
            tensor_state->use = CKPT_USE_DATA;
        else if (holding == CKPT_HOLDS_STATE && tensor_state->use != CKPT_USE_DATA)
            tensor_state->use = CKPT_USE_STATE;
    }
}
