#include "common/outer_records.h"

bool ckpt_has_unoffered(ckpt_job *job, ckpt_entry *folder, const char *name)
{
    if (ckpt_is_marked(folder, CKPT_MARK_WANTED | CKPT_MARK_SEARCHED) ||
        !ckpt_is_marked(folder, CKPT_MARK_ABOVE))
        return false;
    ckpt_entry *record = ckpt_child(job, folder, name);
    return ckpt_is_file(record) && !ckpt_is_marked(record, CKPT_MARK_TAKEN);
}

bool ckpt_leads_elsewhere(ckpt_job *job, const ckpt_entry *record, const char *path)
{
    while (ckpt_text_starts(path, "./"))
        path += strlen("./");
    const char *slash = strchr(path, '/');
    if (!slash || ckpt_is_wanted(record))
        return false;
    const ckpt_entry *folder = ckpt_childf(job, record->parent, "%.*s", (int)(slash - path), path);
    return ckpt_is_folder(folder) && !ckpt_is_of_concern(folder);
}
