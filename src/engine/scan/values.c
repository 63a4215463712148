/* Values that pass every checksum and still ruin a model. Healthy models must raise no warning. */
#include "engine/scan/blank.h"
#include "engine/scan/outliers.h"

uint64_t ckpt_element_count(const ckpt_tensor *tensor)
{
    uint64_t count;
    return ckpt_shape_count(tensor->shape, tensor->rank, &count) ? count : UINT64_MAX;
}

/* Infinity is the usual start of a best score or an observed range, and how a mask says "never". */
static bool is_infinite_on_purpose(const ckpt_tensor_state *tensor_state)
{
    static const char *const words[] = {"mask", "best", "kth_value", "min_val", "max_val"};
    enum { LEAST_MASKED_SHARE = 8 };
    const ckpt_bad_values *odd = tensor_state->bad_values;
    uint64_t count = ckpt_element_count(&tensor_state->tensor);
    const char *name = tensor_state->tensor.name;
    if (odd->nan_count || (ckpt_names_a_weight(name) && count > 1))
        return false;
    for (size_t i = 0; i < CKPT_COUNT(words); i++)
        if (strcasestr(name, words[i]))
            return true;
    bool looks_like_mask = odd->negative_inf_count == odd->inf_count && odd->inf_count < count &&
                           odd->inf_count >= count / LEAST_MASKED_SHARE;
    return count <= 1 || (looks_like_mask && odd->inf_count > 1);
}

static ckpt_finding *flag_count(ckpt_job *job, ckpt_code code, const ckpt_slot *slot,
                                uint64_t count, uint64_t first)
{
    const ckpt_tensor *tensor = slot->extent.tensor;
    bool quantised = tensor->dtype->block_items > 1;
    const char *where =
        first == CKPT_UNKNOWN
            ? ""
            : ckpt_arena_printf(&job->lasting, "; the first is at index %" PRIu64, first);
    return ckpt_flag(job, code, ckpt_item(ckpt_in(slot->extent.file), tensor->name),
                     "%s %s %s among %s%s",
                     ckpt_count_text(count, quantised ? "block scale" : "value").text,
                     count == 1 ? "is" : "are", code == CKPT_NAN ? "NaN" : "infinite",
                     ckpt_count_text(ckpt_element_count(tensor), "element").text, where);
}

void ckpt_flag_bad_values(ckpt_job *job, const ckpt_slot *slot,
                          const ckpt_tensor_state *tensor_state)
{
    const ckpt_bad_values *odd = tensor_state->bad_values;
    ckpt_severity severity = ckpt_severity_for(tensor_state);
    if (odd->nan_count)
        ckpt_lower(flag_count(job, CKPT_NAN, slot, odd->nan_count, odd->first_nan), severity);
    if (odd->inf_count)
        ckpt_lower(flag_count(job, CKPT_INF, slot, odd->inf_count, odd->first_inf),
                   is_infinite_on_purpose(tensor_state) ? CKPT_NOTE : severity);
}

/* ZeRO-3 and FSDP leave a parameter that lives on other ranks with the shape [0]. */
static bool is_ungathered(const ckpt_tensor *tensor)
{
    return tensor->rank == 1 && tensor->shape[0] == 0 && !tensor->is_placeholder &&
           ckpt_dtype_has_floats(tensor->dtype) && ckpt_text_ends(tensor->name, "weight");
}

static void flag_ungathered(ckpt_job *job)
{
    const char *first = NULL;
    uint64_t count = 0;
    CKPT_EACH (tensor_state, &job->tensors)
        if (is_ungathered(&(*tensor_state)->tensor) && count++ == 0)
            first = (*tensor_state)->tensor.name;
    if (count == 0)
        return;
    ckpt_finding *finding = ckpt_flag(
        job, CKPT_UNGATHERED, ckpt_item(ckpt_in(job->subject.entry), first),
        "%s %s no elements, as when a ZeRO-3 or FSDP model is saved without being gathered",
        ckpt_count_text(count, "weight").text, count == 1 ? "has" : "have");
    ckpt_advise(job, finding,
                "keep the rank files and consolidate them, or export a full state dict again");
}

void ckpt_flag_values(ckpt_job *job)
{
    if (ckpt_job_has_flag(job, CKPT_FLAG_NO_VALUES) || ckpt_interrupted(job))
        return;
    ckpt_map misshapen = {0};
    CKPT_EACH (finding, &job->findings)
        if ((*finding)->code == CKPT_MALFORMED && (*finding)->severity == CKPT_ERROR)
            ckpt_map_put_number(&job->lasting, &misshapen,
                                (uintptr_t)ckpt_stored_file((*finding)->entry), NULL);
    CKPT_EACH (slot, &job->slots) {
        ckpt_tensor_state *tensor_state = ckpt_tensor_state_of(slot->extent.tensor);
        if (!tensor_state || !tensor_state->bad_values || tensor_state->is_flagged)
            continue;
        tensor_state->is_flagged = true;
        ckpt_classify_tensors(job);
        /* The values of a damaged tensor, or of shifted bytes, are only a symptom. */
        bool is_in_doubt = !slot->is_covered &&
                           ckpt_map_get_number(&misshapen, (uintptr_t)ckpt_slot_file(job, slot));
        if (tensor_state->is_damaged || is_in_doubt)
            continue;
        ckpt_flag_bad_values(job, slot, tensor_state);
        ckpt_flag_outliers(job, job->slots.items[tensor_state->bad_values->huge.slot].extent.file,
                           tensor_state);
    }
    ckpt_flag_blank_model(job);
    flag_ungathered(job);
}
