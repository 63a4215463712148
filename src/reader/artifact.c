/* An artifact's files, and the facts that readers declare. */
#include <errno.h>

#include "reader/job.h"

void ckpt_take(ckpt_job *job, ckpt_entry *file, ckpt_role role)
{
    ckpt_member *member = file && !file->is_embedded ? ckpt_job_admit(job, file) : NULL;
    if (member) {
        member->role = role;
        member->is_incidental = false;
    }
}

static bool has_link_between(const ckpt_entry *folder, const ckpt_entry *entry)
{
    while (entry != folder && (entry = entry->parent) != folder)
        if (entry->stat.is_link)
            return true;
    return false;
}

void ckpt_take_tree(ckpt_job *job, ckpt_entry *folder, ckpt_role role)
{
    ckpt_entries pending = {0};
    if (!folder || !CKPT_PUSH(ckpt_scratch(job), &pending, folder))
        return;
    while (pending.count) {
        ckpt_entry *entry = pending.items[--pending.count];
        ckpt_member *member =
            entry->is_embedded || ckpt_job_member(job, entry) ? NULL : ckpt_job_admit(job, entry);
        if (member) {
            member->role = role;
            member->is_incidental = has_link_between(folder, entry);
        }
        /* The walk has decided which links to follow; any other could be a loop. */
        if (entry != folder && entry->stat.is_link && !ckpt_is_wanted(entry))
            continue;
        ckpt_entries children = ckpt_children(job, entry);
        for (size_t i = children.count; i-- > 0;)
            if (!CKPT_PUSH(ckpt_scratch(job), &pending, children.items[i]))
                return;
    }
}

void ckpt_flag_not_a_file(ckpt_job *job, ckpt_entry *entry)
{
    const char *target = entry->stat.kind == CKPT_KIND_DANGLING ? ckpt_link_text(job, entry) : NULL;
    if (entry->stat.kind == CKPT_KIND_DENIED)
        ckpt_job_fail(job, entry, EACCES);
    else if (target)
        ckpt_flag(job, CKPT_MISSING, ckpt_in(entry), "it is a link to %s, which leads nowhere",
                  target);
    else
        ckpt_flag(job, CKPT_MISSING, ckpt_in(entry), "it is not a regular file");
}

ckpt_entry *ckpt_require(ckpt_job *job, ckpt_entry *folder, const char *path, ckpt_role role)
{
    if (!path[0] || !ckpt_path_stays_inside(path)) {
        ckpt_flag(job, CKPT_MALFORMED, ckpt_item(ckpt_in(NULL), path),
                  "this file name does not stay inside the artifact's folder");
        return NULL;
    }
    ckpt_entry *file = ckpt_child(job, folder, path);
    if (!file)
        ckpt_flag(job, CKPT_MISSING, ckpt_absent(folder, path), "the file is missing");
    else if (!ckpt_is_file(file))
        ckpt_flag_not_a_file(job, file);
    if (!ckpt_is_folder(file))
        ckpt_take(job, file, role);
    return ckpt_is_file(file) ? file : NULL;
}

void ckpt_disown(ckpt_job *job)
{
    job->is_disowned = true;
}

void ckpt_declare_proven(ckpt_job *job, ckpt_entry *file)
{
    ckpt_member *member = file && !file->is_embedded ? ckpt_job_admit(job, file) : NULL;
    if (member)
        member->declared_proven = member->is_covered = job->has_proof = true;
}

void ckpt_declare_unproven(ckpt_job *job, ckpt_entry *file)
{
    /* An extent without a checksum says it best: one around it may still cover it. */
    if (file && file->is_embedded) {
        ckpt_add_extent(job, &(ckpt_extent){.file = file, .size = file->stat.size});
        return;
    }
    ckpt_member *member = file ? ckpt_job_admit(job, file) : NULL;
    if (member)
        member->declared_unproven = true;
}

bool ckpt_is_included(const ckpt_job *job)
{
    return job->include_depth > 0;
}

void ckpt_declare_writer(ckpt_job *job, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!job->writer)
        job->writer = ckpt_arena_vprintf(&job->lasting, format, arguments);
    va_end(arguments);
}

void ckpt_declare_gcs_marker(ckpt_job *job, ckpt_entry *folder, const char *name)
{
    if (!job->absent_marker && !ckpt_child(job, folder, name))
        job->absent_marker = ckpt_entry_path_in(&job->lasting, folder, name);
}

void ckpt_declare_title(ckpt_job *job, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!ckpt_is_included(job))
        job->title = ckpt_arena_vprintf(&job->lasting, format, arguments);
    va_end(arguments);
}

void ckpt_declare_advice(ckpt_job *job, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!ckpt_is_included(job))
        job->advice = ckpt_arena_vprintf(&job->lasting, format, arguments);
    va_end(arguments);
}

void ckpt_declare_count(ckpt_job *job, uint64_t count)
{
    if (!ckpt_is_included(job))
        job->count = count;
}

void ckpt_declare_save(ckpt_job *job, const char *name)
{
    const ckpt_subject *subject = &job->subject;
    if (!name)
        name = ckpt_text_is(subject->name, ".") ? subject->folder->name : subject->name;
    if (!ckpt_is_included(job))
        job->save_name = ckpt_arena_string(&job->lasting, name);
}

void ckpt_declare_save_kind(ckpt_job *job, ckpt_save_kind kind)
{
    if (!ckpt_is_included(job))
        job->save_kind = kind;
}

void ckpt_declare_load_suffix(ckpt_job *job, const char *suffix)
{
    if (!ckpt_is_included(job))
        job->load_suffix = ckpt_arena_string(&job->lasting, suffix);
}

void ckpt_declare_step(ckpt_job *job, uint64_t step)
{
    if (!ckpt_is_included(job))
        job->step = step;
}
