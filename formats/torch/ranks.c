#include "torch/ranks.h"

bool ckpt_ranks_match(const char *name, const char *pattern, uint64_t *numbers)
{
    for (; *pattern; pattern++) {
        size_t size = *pattern == '#' ? strspn(name, "0123456789") : 1;
        if (*pattern != '#'
                ? *name != *pattern
                : !ckpt_bytes_decimal((ckpt_bytes){(const uint8_t *)name, size}, numbers++))
            return false;
        name += size;
    }
    return *name == '\0';
}

uint64_t ckpt_ranks_number(const ckpt_pickle *object, const char *key, uint64_t fallback)
{
    uint64_t number;
    return ckpt_pickle_u64(ckpt_pickle_get(object, key), &number) ? number : fallback;
}

void ckpt_ranks_include_files(ckpt_job *job, ckpt_entry *folder, const char *ending)
{
    ckpt_entries children = ckpt_children(job, folder);
    CKPT_EACH (child, &children)
        if (ckpt_text_ends((*child)->name, ending) && !ckpt_is_folder(*child))
            ckpt_include(job, *child);
}

const char *ckpt_ranks_read_pointer(ckpt_job *job, ckpt_entry *file)
{
    ckpt_take(job, file, CKPT_ROLE_POINTER);
    ckpt_declare_count(job, 1);
    ckpt_bytes line = ckpt_bytes_trim(ckpt_head(job, file));
    bool is_line = true;
    for (size_t i = 0; i < line.size; i++)
        is_line &= line.data[i] >= ' ';
    if (line.size && is_line)
        return ckpt_arena_text(ckpt_scratch(job), line);
    ckpt_flag(job, line.size ? CKPT_MALFORMED : CKPT_TRUNCATED, ckpt_at(file, 0),
              "expected one line that names the newest save, found %s",
              line.size ? "other bytes" : "nothing");
    return NULL;
}

ckpt_finding *ckpt_ranks_flag_dangling(ckpt_job *job, ckpt_entry *pointer, const char *save)
{
    return ckpt_flag(job, CKPT_MISSING, ckpt_absent(pointer->parent, save),
                     "%s names it as the newest save, but there is no such folder", pointer->name);
}
