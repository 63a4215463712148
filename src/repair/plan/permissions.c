/* Who may read what a repair writes: who could before, or else who can read its sources. */
#include <errno.h>

#include "repair/plan/plan.h"

enum { USUAL_MODE = 0644 };

typedef struct {
    ckpt_repair *repair;
    const char *folder; /* the nearest that exists above the file */
    ckpt_access access;
} choice;

static void narrow(choice *work, const char *source)
{
    int error = ckpt_access_narrow(NULL, &work->access, source, work->folder);
    ckpt_repair_ok(work->repair, error == ENOENT ? 0 : error, source);
}

static bool reads_from(const ckpt_damaged_file *damaged, const ckpt_source *source)
{
    CKPT_EACH (patch, &damaged->draft.patches)
        if (patch->source == source)
            return true;
    return false;
}

static void inherit_from_copy(choice *work, const char *path)
{
    ckpt_access copy;
    if (!ckpt_repair_ok(work->repair, ckpt_access_of(NULL, path, &copy), path))
        return;
    ckpt_access_detach(&copy);
    work->access.mode = ckpt_access_mode_under(&copy, work->access.group) & ACCESSPERMS;
    narrow(work, path);
    /* Not that of a closed folder around it, such as root's backups. */
    if (work->access.is_narrowed)
        work->access.owner = copy.owner;
}

static void narrow_to_sources(choice *work, const ckpt_damaged_file *damaged)
{
    CKPT_EACH (candidate, &damaged->search.candidates)
        if (candidate->path && candidate != damaged->search.chosen &&
            reads_from(damaged, candidate->source))
            narrow(work, candidate->path);
    CKPT_EACH (sealed, &damaged->diagnosis.seals) {
        const ckpt_seal *seal = sealed->file->seal;
        if (seal->parity_percent && reads_from(damaged, &work->repair->stash.source))
            narrow(work, ckpt_path_join(&work->repair->arena, sealed->folder, seal->parity.path));
    }
}

/* The files of one artifact were written alike, so one that is left tells how the lost one was. */
static void narrow_to_sibling(choice *work, const ckpt_artifact_state *artifact)
{
    CKPT_EACH (sibling, &artifact->outcome->data) {
        const ckpt_damaged_file *damaged = ckpt_damaged_at(work->repair, sibling->path);
        if (!damaged || !damaged->is_absent) {
            narrow(work, sibling->path);
            return;
        }
    }
}

/* What is made anew belongs to the owner of the folder around it, unless a source is private. */
static void choose_for_new_file(choice *work, const ckpt_damaged_file *damaged)
{
    const ckpt_mend_candidate *chosen = damaged->search.chosen;
    struct stat folder;
    if (!ckpt_repair_ok(work->repair, ckpt_disk_stat(NULL, work->folder, &folder), work->folder))
        return;
    mode_t stated = chosen ? chosen->mode & ACCESSPERMS : 0;
    work->access = (ckpt_access){folder.st_uid, folder.st_gid, stated ? stated : USUAL_MODE};
    if (chosen && chosen->path) {
        inherit_from_copy(work, chosen->path);
    } else {
        work->access.obeys_umask = !stated;
        if (damaged->diagnosis.any_record)
            narrow(work, damaged->diagnosis.any_record->source);
    }
    narrow_to_sources(work, damaged);
    if (damaged->diagnosis.artifact)
        narrow_to_sibling(work, damaged->diagnosis.artifact);
}

/* A cache tells all that its source says. */
static void narrow_to_module(choice *work, const char *source)
{
    ckpt_access old = work->access;
    narrow(work, source);
    if (work->access.mode == old.mode && work->access.group == old.group)
        work->access = old; /* with its attributes */
}

ckpt_access ckpt_access_for(ckpt_repair *repair, const ckpt_damaged_file *damaged,
                            const ckpt_change *change)
{
    choice work = {repair, ckpt_folder_above(repair, damaged->real, change->folder_count + 1)};
    if (damaged->is_absent && damaged->removal)
        return damaged->removal->access;
    if (damaged->is_absent)
        choose_for_new_file(&work, damaged);
    else if (ckpt_repair_ok(repair, ckpt_access_of(NULL, damaged->real, &work.access),
                            damaged->shown) &&
             damaged->from.cache.source && damaged->state != CKPT_STATE_REMOVED &&
             !damaged->diagnosis.any_record)
        narrow_to_module(&work, damaged->from.cache.source);
    return work.access;
}
