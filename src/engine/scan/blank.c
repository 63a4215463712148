#include "engine/scan/blank.h"

/* Quantised or packed weights, unlike tables of positions, are what a model then consists of. */
static bool hides_weights(const ckpt_tensor_state *tensor_state)
{
    const ckpt_tensor *tensor = &tensor_state->tensor;
    return !tensor->storage && tensor->dtype != CKPT_DTYPE(I64) &&
           tensor->dtype != CKPT_DTYPE(BOOL) && tensor->rank >= 2 &&
           ckpt_element_count(tensor) >= CKPT_LEAST_JUDGED;
}

static void add_tensor(ckpt_blank_total *total, const ckpt_tensor_state *tensor_state)
{
    if (tensor_state->scanned_size == 0) {
        total->size = hides_weights(tensor_state) ? CKPT_UNKNOWN : total->size;
        return;
    }
    if (!ckpt_add(total->size, tensor_state->scanned_size, &total->size))
        total->size = CKPT_UNKNOWN;
    total->blank_size += tensor_state->blank_size;
    /* A file of biases or of one small vector is no model. */
    bool is_judged = ckpt_element_count(&tensor_state->tensor) >= CKPT_LEAST_JUDGED &&
                     !ckpt_text_ends(tensor_state->tensor.name, "bias");
    if (!total->first && (is_judged || tensor_state->use == CKPT_USE_ADAPTER))
        total->first = tensor_state->tensor.name;
    total->count++;
}

ckpt_blank_totals ckpt_blank_totals_of(ckpt_job *job)
{
    ckpt_blank_totals totals = {0};
    ckpt_classify_tensors(job);
    CKPT_EACH (each, &job->tensors)
        if ((*each)->use <= CKPT_USE_ADAPTER)
            add_tensor((*each)->use == CKPT_USE_WEIGHT ? &totals.weights : &totals.adapter, *each);
    return totals;
}

static bool is_all_blank(const ckpt_blank_total *total)
{
    return total->first && total->blank_size == total->size;
}

void ckpt_flag_blank_totals(ckpt_job *job, const ckpt_blank_totals *totals)
{
    const ckpt_blank_total *weights = &totals->weights, *adapter = &totals->adapter;
    if (is_all_blank(weights) && adapter->blank_size == adapter->size)
        ckpt_advise(job,
                    ckpt_flag(job, CKPT_ZEROS, ckpt_in(NULL), "its weights are all zero, in %s",
                              ckpt_count_text(weights->count + adapter->count, "tensor").text),
                    "save or download it again");
    else if (is_all_blank(adapter))
        ckpt_advise(job,
                    ckpt_flag(job, CKPT_BLANK, ckpt_item(ckpt_in(NULL), adapter->first),
                              "is all zeros, like every such matrix of the adapter, which "
                              "therefore changes nothing"),
                    "if it was trained, see whether every step was skipped for overflow");
}

void ckpt_flag_blank_model(ckpt_job *job)
{
    bool has_blank = false;
    CKPT_EACH (tensor_state, &job->tensors)
        has_blank |= (*tensor_state)->blank_size > 0;
    if (!has_blank || ckpt_error_count(job, NULL))
        return;
    ckpt_blank_totals totals = ckpt_blank_totals_of(job);
    ckpt_flag_blank_totals(job, &totals);
}

bool ckpt_is_blank_matrix(ckpt_job *job, const ckpt_tensor_state *tensor_state)
{
    const ckpt_tensor *tensor = &tensor_state->tensor;
    if (!tensor_state->blank_size || tensor->rank < 2 ||
        ckpt_element_count(tensor) < CKPT_LEAST_JUDGED)
        return false;
    ckpt_classify_tensors(job);
    return tensor_state->use == CKPT_USE_WEIGHT &&
           tensor_state->blank_size == tensor_state->scanned_size;
}

ckpt_strings ckpt_blank_matrices(ckpt_job *job, ckpt_arena *arena)
{
    ckpt_strings names = {0};
    CKPT_EACH (each, &job->tensors)
        if (ckpt_is_blank_matrix(job, *each))
            (void)CKPT_PUSH(arena, &names, ckpt_arena_string(arena, (*each)->tensor.name));
    return names;
}
