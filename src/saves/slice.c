/* The part of a sorted report that lies at or below one path. */
#include "saves/saves.h"

/* Each item begins with its path. The index of the first that is not before `key`. */
static size_t lower_bound(const void *items, size_t count, size_t size, const char *key)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (strcmp(*(const char *const *)((const char *)items + middle * size), key) < 0)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

#define BOUND(list, key) lower_bound((list).items, (list).count, sizeof *(list).items, key)

static ckpt_slice between(const ckpt_report *report, const char *from, const char *to)
{
    ckpt_slice slice = {0};
    size_t first = BOUND(report->artifacts, from);
    if ((slice.artifacts.count = BOUND(report->artifacts, to) - first))
        slice.artifacts.items = report->artifacts.items + first;
    first = BOUND(report->unrecognised, from);
    if ((slice.unrecognised.count = BOUND(report->unrecognised, to) - first))
        slice.unrecognised.items = report->unrecognised.items + first;
    return slice;
}

ckpt_slice ckpt_slice_of(const ckpt_report *report, const char *folder)
{
    if (!folder || ckpt_text_is(folder, ".") || ckpt_text_ends(folder, "/"))
        return (ckpt_slice){{report->artifacts.items, report->artifacts.count},
                            report->unrecognised};
    char from[PATH_MAX + 1], to[PATH_MAX + 1];
    (void)snprintf(from, sizeof from, "%s/", folder);
    (void)snprintf(to, sizeof to, "%s%c", folder, '/' + 1);
    return between(report, from, to);
}

ckpt_artifact *ckpt_artifact_at(const ckpt_report *report, const char *path)
{
    size_t index = BOUND(report->artifacts, path);
    return index < report->artifacts.count &&
                   ckpt_text_is(report->artifacts.items[index].path, path)
               ? &report->artifacts.items[index]
               : NULL;
}
