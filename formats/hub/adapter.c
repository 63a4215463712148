/*
 * A PEFT adapter (utils/save_and_load.py in https://github.com/huggingface/peft). The loader skips
 * keys that name no module, with at most a warning, and the model then answers as its base does.
 * Keys without "base_model.model." are those of other routes, which load them.
 */
#include "hub/model_parts.h"

static const struct {
    const char *pattern, *reason;
} ignored_keys[] = {
    {"*_orig_mod.*", "torch.compile put _orig_mod into it"},
    {"*_fsdp_wrapped_module.*", "FSDP put _fsdp_wrapped_module into it"},
    {"*_checkpoint_wrapped_module.*", "activation checkpointing put its wrapper into it"},
    {"module.base_model.*", "DistributedDataParallel put module before it"},
};

void ckpt_adapter_check(ckpt_job *job, ckpt_entry *file, ckpt_shard_tensors tensors)
{
    static const char step[] = "save it again with save_pretrained of the PeftModel itself, "
                               "unwrapped and without a state_dict";
    if (!ckpt_json_string_at(ckpt_model_json(job, file->parent, "adapter_config.json"),
                             "peft_type"))
        return;
    if (tensors.first == tensors.end)
        ckpt_advise(job,
                    ckpt_flag(job, CKPT_MISSING, ckpt_in(file),
                              "it holds no tensors, so the adapter loads and changes nothing"),
                    step);
    for (size_t i = tensors.first; i < tensors.end; i++) {
        const char *name = ckpt_tensor_at(job, i)->name;
        for (size_t k = 0; k < CKPT_COUNT(ignored_keys); k++) {
            if (!ckpt_text_matches(name, ignored_keys[k].pattern))
                continue;
            ckpt_advise(job,
                        ckpt_flag(job, CKPT_INCONSISTENT, ckpt_item(ckpt_in(file), name),
                                  "PEFT ignores a key like this one: %s", ignored_keys[k].reason),
                        "take that part out of the keys, or %s", step);
            return;
        }
    }
}
