#include "net/settings.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/list.h"
#include "base/text.h"

#define MOST_BYTES (4 * CKPT_MIB)

const char *ckpt_variable(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}

bool ckpt_variable_is_on(const char *name)
{
    static const char *const words[] = {"1", "on", "yes", "true"};
    const char *value = ckpt_variable(name);
    for (size_t i = 0; value && i < CKPT_COUNT(words); i++)
        if (strcasecmp(value, words[i]) == 0)
            return true;
    return false;
}

int64_t ckpt_variable_number(const char *name, uint64_t least, int64_t usual)
{
    const char *text = ckpt_variable(name);
    uint64_t value = 0;
    bool is_valid = text && ckpt_bytes_decimal(ckpt_bytes_of(text), &value) && value >= least;
    return is_valid ? (int64_t)ckpt_min(value, INT32_MAX) : usual;
}

const char *ckpt_settings_path(ckpt_arena *arena, const char *path)
{
    const char *home = ckpt_variable("HOME");
    if (!ckpt_text_starts(path, "~/"))
        return path;
    return home ? ckpt_path_join(arena, home, path + 2) : "";
}

bool ckpt_settings_exist(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISDIR(status.st_mode);
}

int ckpt_settings_read(ckpt_arena *arena, const char *path, ckpt_bytes *content)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return errno;
    ckpt_buffer text = {0};
    int error = 0;
    while (!error && !feof(file)) {
        uint8_t block[4096];
        ckpt_bytes piece = {block, fread(block, 1, sizeof block, file)};
        if (ferror(file))
            error = errno;
        else if (text.count + piece.size > MOST_BYTES)
            error = EFBIG;
        else if (!ckpt_buffer_append(arena, &text, piece))
            error = ENOMEM;
    }
    (void)fclose(file);
    *content = ckpt_buffer_bytes(&text);
    return error;
}
