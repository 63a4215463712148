#include "data/webdataset.h"

#include <strings.h>

#include "base/text.h"

enum { FIELDS_SIZE_MAX = 16 * 1024 };

static bool has_extension_in(const char *name, const char *const *extensions)
{
    const char *dot = strrchr(name, '.');
    for (; dot && *extensions; extensions++)
        if (strcasecmp(dot + 1, *extensions) == 0)
            return true;
    return false;
}

bool ckpt_is_inert_name(const char *path)
{
    static const char *const extensions[] = {
        "jpg", "jpeg", "png", "cls",  "webp", "gif", "bmp", "tif",  "tiff",
        "ppm", "pgm",  "svg", "flac", "wav",  "mp3", "ogg", "opus", "m4a",
        "mp4", "mkv",  "avi", "mov",  "webm", "pdf", "csv", "tsv",  NULL,
    };
    const char *name = ckpt_path_name(path);
    /* macOS packs each file's attributes as a member of the same name with this prefix. */
    return ckpt_text_starts(name, "._") || has_extension_in(name, extensions);
}

/* The files of a checkpoint can share numbered names too. */
static bool could_be_field(const char *name, const char *dot)
{
    static const char *const of_models[] = {"index", "meta", "safetensors", "h5",     "keras",
                                            "ckpt",  "onnx", "gguf",        "distcp", NULL};
    return dot && dot > name && !strstr(dot, "-of-") && !has_extension_in(name, of_models) &&
           strcspn(name, "0123456789") < (size_t)(dot - name);
}

void ckpt_samples_add(ckpt_samples *samples, ckpt_arena *arena, const char *path)
{
    const char *name = ckpt_path_name(path);
    const char *dot = strchr(name, '.');
    if (samples->is_refuted || ckpt_text_starts(name, "._") || ckpt_text_starts(path, "__"))
        return;
    if (!could_be_field(name, dot) || samples->fields.count > FIELDS_SIZE_MAX) {
        samples->is_refuted = true;
        return;
    }
    ckpt_bytes key = {(const uint8_t *)path, dot - path};
    if (!ckpt_bytes_equal(key, ckpt_buffer_bytes(&samples->key))) {
        samples->sample_count++;
        samples->key.count = samples->fields.count = 0;
        ckpt_buffer_append(arena, &samples->key, key);
    }
    ckpt_bytes field = {(const uint8_t *)dot, strlen(dot) + 1};
    for (ckpt_bytes rest = ckpt_buffer_bytes(&samples->fields); rest.size && !samples->repeated;)
        if (ckpt_bytes_is(ckpt_bytes_split(&rest, '\0'), dot))
            samples->repeated = ckpt_arena_string(arena, path);
    ckpt_buffer_append(arena, &samples->fields, field);
}
