/* What all stages of a repair use. */
#include <errno.h>

#include "repair/repair.h"
#include "store/local/output.h"

bool ckpt_repair_fail(ckpt_repair *repair, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!repair->trouble) {
        (void)vsnprintf(repair->trouble_text, sizeof repair->trouble_text, format, arguments);
        repair->trouble = repair->trouble_text;
    }
    va_end(arguments);
    return false;
}

bool ckpt_repair_ok(ckpt_repair *repair, int error, const char *path)
{
    if (error == ESTALE)
        return ckpt_repair_fail(repair, "%s: a file changed while it was read", path);
    if (error == CKPT_TOO_OPEN)
        return ckpt_repair_fail(repair, "%s: " CKPT_TOO_OPEN_TEXT, path);
    return !error || ckpt_repair_fail(repair, "%s: %s", path, ckpt_errno_text(error).text);
}

bool ckpt_repair_lock(ckpt_repair *repair, const char *folder, int *descriptor)
{
    int error = ckpt_disk_lock(repair->disk, folder, descriptor);
    if (error == EBUSY)
        return ckpt_repair_fail(repair, "another ckptcheck is changing %s", folder);
    return ckpt_repair_ok(repair, error, folder);
}

const char *ckpt_folder_above(ckpt_repair *repair, const char *path, uint32_t levels)
{
    size_t size = strlen(path);
    for (; levels && size; levels--)
        while (size && path[--size] != '/')
            continue;
    return ckpt_arena_printf(&repair->arena, "%.*s", size ? (int)size : 1, path);
}

uint32_t ckpt_crc_of_range(ckpt_repair *repair, const ckpt_source *source, ckpt_crc_kind kind,
                           ckpt_range range, const char *shown)
{
    ckpt_sums sums = ckpt_sums_make(kind, 0, CKPT_HASH_NONE, NULL);
    range = ckpt_range_overlap(range, (ckpt_range){0, source->size});
    ckpt_repair_ok(repair, ckpt_sums_take(&sums, source, range), shown);
    return kind == CKPT_CRC32 ? sums.crc32 : sums.crc32c;
}
