#include "common/model_names.h"

#include "common/shards.h"

bool ckpt_may_be_any_model(const ckpt_entry *entry)
{
    static const char *const extensions[] = {
        ".safetensors", ".safetensor", ".sft",   ".st",      ".bin",   ".pt",  ".pth",  ".ptl",
        ".pt2",         ".tar",        ".ckpt",  ".pkl",     ".npy",   ".npz", ".gguf", ".onnx",
        ".h5",          ".hdf5",       ".keras", ".msgpack", ".model", ".zip", ".nemo", ".tgz",
    };
    const char *dot = strrchr(entry->name, '.');
    for (size_t i = 0; dot && i < CKPT_COUNT(extensions); i++)
        if (ckpt_text_is(dot, extensions[i]))
            return true;
    return !dot || strstr(entry->name, ".tar.") || ckpt_is_marked(entry, CKPT_MARK_TARGET);
}

bool ckpt_names_weights(const char *name)
{
    /* Between stem and suffix stand a variant such as ".fp16" and a shard's number. */
    static const char *const stems[] = {
        "model",    "pytorch_model", "diffusion_pytorch_model", "adapter_model", "consolidated",
        "tf_model", "flax_model",    "open_clip_model"};
    static const char *const patterns[] = {"*.safetensors",
                                           "*pytorch_model*.bin",
                                           "adapter_model*.bin",
                                           "tf_model*.h5",
                                           "flax_model*.msgpack",
                                           "consolidated*.pth",
                                           NULL};
    ckpt_bytes stem = ckpt_bytes_first(ckpt_bytes_of(name), strcspn(name, ".-"));
    for (size_t i = 0; i < CKPT_COUNT(stems); i++) {
        if (!ckpt_bytes_is(stem, stems[i]))
            continue;
        /* "model-500.safetensors" is one save of a series, and stands for itself. */
        ckpt_shard_name shard;
        return (name[stem.size] == '.' || ckpt_shard_name_parse(name, &shard)) &&
               ckpt_text_matches_any(name, patterns);
    }
    return false;
}

bool ckpt_names_shard_index(const char *name)
{
    static const char *const patterns[] = {
        "*.safetensors.*index*.json", "*pytorch_model*.bin.*index*.json",
        "tf_model*.h5.*index*.json", "flax_model*.msgpack.*index*.json", NULL};
    return ckpt_text_ends(name, ".json") && strstr(name, ".index.") &&
           !ckpt_text_starts(name, "._") && ckpt_text_matches_any(name, patterns);
}
