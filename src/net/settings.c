#include "net/settings.h"

#include <errno.h>

#include "base/list.h"

#define MOST_BYTES (4 * CKPT_MIB)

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
