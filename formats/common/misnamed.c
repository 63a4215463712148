#include "common/misnamed.h"

bool ckpt_may_be_any_model(const ckpt_entry *entry)
{
    static const char *const extensions[] = {
        ".safetensors", ".safetensor", ".sft", ".st",   ".bin",   ".pt",      ".pth",
        ".ptl",         ".pt2",        ".tar", ".ckpt", ".pkl",   ".npy",     ".npz",
        ".gguf",        ".onnx",       ".h5",  ".hdf5", ".keras", ".msgpack", ".model",
    };
    const char *dot = strrchr(entry->name, '.');
    for (size_t i = 0; dot && i < CKPT_COUNT(extensions); i++)
        if (ckpt_text_is(dot, extensions[i]))
            return true;
    return !dot || ckpt_is_marked(entry, CKPT_MARK_TARGET);
}
