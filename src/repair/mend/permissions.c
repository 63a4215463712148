/* Who may read what a repair writes: those who could before, or else those who can read its
 * sources. */
#include <errno.h>

#include "repair/mend/plan.h"

enum { USUAL_MODE = 0644 };

typedef struct {
    ckpt_repair *repair;
    const char *folder; /* the nearest that exists above the file */
    ckpt_access access;
} choice;

static void narrow(choice *work, const char *source)
{
    int error = ckpt_access_narrow(NULL, &work->access, source, work->folder);
    ckpt_repair_did(work->repair, error == ENOENT ? 0 : error, source);
}

static bool draws_on(const ckpt_patient *patient, const ckpt_supply *supply)
{
    CKPT_EACH (patch, &patient->draft.patches)
        if (patch->supply == supply)
            return true;
    return false;
}

static void take_after_copy(choice *work, const char *path)
{
    ckpt_access copy;
    if (!ckpt_repair_did(work->repair, ckpt_access_of(NULL, path, &copy), path))
        return;
    ckpt_access_detach(&copy);
    work->access.mode = ckpt_access_mode_under(&copy, work->access.group) & ACCESSPERMS;
    narrow(work, path);
    /* Not that of a closed folder around it, such as root's backups. */
    if (work->access.is_narrowed)
        work->access.owner = copy.owner;
}

static void narrow_to_sources(choice *work, const ckpt_patient *patient)
{
    CKPT_EACH (offer, &patient->offers)
        if (offer->path && offer != patient->model && draws_on(patient, offer->supply))
            narrow(work, offer->path);
    CKPT_EACH (sealing, &patient->chart.sealings) {
        const ckpt_seal *seal = sealing->file->seal;
        if (seal->parity_percent && draws_on(patient, &work->repair->stash.supply))
            narrow(work, ckpt_path_join(&work->repair->arena, sealing->folder, seal->parity.path));
    }
}

/* The files of one artifact were written alike, so one that is left tells how the lost one was. */
static void narrow_to_sibling(choice *work, const ckpt_ward *ward)
{
    CKPT_EACH (sibling, &ward->data) {
        const ckpt_patient *patient = ckpt_patient_at(work->repair, sibling->path);
        if (!patient || !patient->is_absent) {
            narrow(work, sibling->path);
            return;
        }
    }
}

/* What is made anew belongs to the owner of the folder around it, unless a source is private. */
static void choose_for_new_file(choice *work, const ckpt_patient *patient)
{
    const ckpt_offer *model = patient->model;
    struct stat folder;
    if (!ckpt_repair_did(work->repair, ckpt_disk_stat(NULL, work->folder, &folder), work->folder))
        return;
    mode_t stated = model ? model->mode & ACCESSPERMS : 0;
    work->access = (ckpt_access){folder.st_uid, folder.st_gid, stated ? stated : USUAL_MODE};
    if (model && model->path) {
        take_after_copy(work, model->path);
    } else {
        work->access.obeys_umask = !stated;
        if (patient->chart.record_path)
            narrow(work, patient->chart.record_path);
    }
    narrow_to_sources(work, patient);
    if (patient->chart.ward)
        narrow_to_sibling(work, patient->chart.ward);
}

/* A cache tells all that its source says. */
static void narrow_to_module(choice *work, const char *source)
{
    ckpt_access old = work->access;
    narrow(work, source);
    if (work->access.mode == old.mode && work->access.group == old.group)
        work->access = old; /* with its attributes */
}

ckpt_access ckpt_access_for(ckpt_repair *repair, const ckpt_patient *patient,
                            const ckpt_change *change)
{
    choice work = {repair, ckpt_folder_above(repair, patient->real, change->folder_count + 1)};
    if (patient->is_absent && patient->removal)
        return patient->removal->access;
    if (patient->is_absent)
        choose_for_new_file(&work, patient);
    else if (ckpt_repair_did(repair, ckpt_access_of(NULL, patient->real, &work.access),
                             patient->shown) &&
             patient->cache.source && !patient->is_removed && !patient->chart.is_recorded)
        narrow_to_module(&work, patient->cache.source);
    return work.access;
}
