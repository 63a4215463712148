#include "reader/format.h"

int ckpt_compare_file_ranges(const void *left, const void *right)
{
    const ckpt_file_range *a = left, *b = right;
    return a->file != b->file ? ckpt_order((uintptr_t)a->file, (uintptr_t)b->file)
                              : ckpt_order(a->start, b->start);
}

/* The last range that shares a byte with a range, which is not empty. */
static const ckpt_file_range *overlap(const ckpt_file_ranges *all, const ckpt_entry *file,
                                      uint64_t offset, uint64_t size)
{
    const ckpt_file_range end = {file, offset + size};
    size_t low = 0;
    for (size_t high = all->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (ckpt_compare_file_ranges(&all->items[middle], &end) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    const ckpt_file_range *last = low ? &all->items[low - 1] : NULL;
    return last && last->file == file && last->end > offset ? last : NULL;
}

bool ckpt_salvage_is_proven(const ckpt_salvager *salvager, const ckpt_entry *file, uint64_t offset,
                            uint64_t size)
{
    if (size == 0)
        return true;
    if (!file || !ckpt_fits(offset, size, file->stat.size))
        return false;
    const ckpt_file_range *around = overlap(&salvager->proven, file, offset, size);
    return around && around->start <= offset && offset + size <= around->end;
}

const char *ckpt_salvage_flaw(const ckpt_salvager *salvager, const ckpt_entry *file,
                              uint64_t offset, uint64_t size)
{
    if (ckpt_salvage_is_proven(salvager, file, offset, size))
        return NULL;
    if (!file)
        return "its file is missing";
    if (!ckpt_fits(offset, size, file->stat.size))
        return offset < file->stat.size ? "the file ends within it" : "the file ends before it";
    const ckpt_file_range *suspect = overlap(&salvager->flawed, file, offset, size);
    return suspect ? suspect->reason : NULL;
}
