/* Finds what stands for a damaged file in other copies of the target. */
#include <errno.h>

#include "repair/mend/remote_copy.h"
#include "store/remote/remote.h"

bool ckpt_has_prefix(ckpt_probe *probe, const char *folder, const char *prefix)
{
    ckpt_strings names = ckpt_probe_list(probe, folder);
    CKPT_EACH (name, &names)
        if (ckpt_text_starts(*name, prefix) && (*name)[strlen(prefix)] == '.')
            return true;
    return false;
}

bool ckpt_add_copy(ckpt_repair *repair, const char *spelling)
{
    if (ckpt_is_url(spelling))
        return ckpt_add_remote_copy(repair, spelling);
    ckpt_probe probe = {&repair->arena, repair->request.store};
    ckpt_copy copy = {probe.store, ckpt_probe_resolve(&probe, spelling),
                      ckpt_path_trim(probe.arena, spelling)};
    if (!copy.root) { /* a checkpoint's prefix stands for its folder */
        const char *name = ckpt_path_name(copy.shown);
        const char *folder =
            ckpt_arena_printf(probe.arena, "%.*s.", (int)(name - copy.shown), copy.shown);
        if (name[0] && ckpt_has_prefix(&probe, folder, name))
            copy.root = ckpt_probe_resolve(&probe, folder);
    }
    if (probe.failure)
        return ckpt_repair_refuse(repair, "%s", probe.failure);
    int error = copy.root ? copy.store->stat(copy.store, copy.root, &copy.stat) : ENOENT;
    return ckpt_repair_did(repair, error, spelling) &&
           CKPT_PUSH(&repair->arena, &repair->copies, copy);
}

static bool find_file(ckpt_repair *repair, const ckpt_copy *copy, const char *below,
                      ckpt_file_supply *file, ckpt_stat *stat)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s%s", copy->root, below) >= (int)sizeof path)
        return false;
    int error = copy->store->stat(copy->store, path, stat);
    if (error == ENOENT || error == ENOTDIR || !ckpt_store_did(repair, copy->store, error, path) ||
        stat->kind != CKPT_KIND_FILE)
        return false;
    *file = ckpt_file_supply_make(copy->store, ckpt_arena_string(&repair->arena, path), stat->size);
    return true;
}

bool ckpt_find_counterpart(ckpt_repair *repair, const ckpt_offer *offer, const char *path,
                           ckpt_file_supply *counterpart)
{
    ckpt_stat stat;
    return offer->stripped < strlen(path) && path[offer->stripped] == '/' &&
           find_file(repair, offer->copy, path + offer->stripped, counterpart, &stat);
}

static bool offer_file(ckpt_repair *repair, const ckpt_copy *copy, ckpt_patient *patient,
                       size_t stripped)
{
    ckpt_arena *arena = &repair->arena;
    ckpt_file_supply found;
    ckpt_stat stat;
    if (!find_file(repair, copy, patient->path + stripped, &found, &stat))
        return false;
    if (stat.inode && stat.inode == patient->stat.inode && stat.device == patient->stat.device)
        return false;
    ckpt_file_supply *file = CKPT_NEW(arena, ckpt_file_supply);
    if (!file)
        return false;
    *file = found;
    ckpt_offer offer = {&file->supply, ckpt_arena_printf(arena, "from %s", copy->shown),
                        copy,          stripped,
                        stat.mtime,    copy->store == repair->request.store ? file->path : NULL};
    offer.file = file;
    if (copy->store->is_remote)
        offer.supply = ckpt_fetch_once(repair, file);
    return offer.supply && CKPT_PUSH(arena, &patient->offers, offer);
}

/* The copy may stand for the target's own folder, for one above it, or for one within it. */
static void offer_from_folder(ckpt_repair *repair, const ckpt_copy *copy, ckpt_patient *patient)
{
    const char *path = patient->path;
    size_t size = strlen(path);
    size_t own = ckpt_min(strlen(repair->home), size);
    for (size_t at = own + 1; at-- > 0;)
        if (path[at] == '/' && offer_file(repair, copy, patient, at))
            return;
    for (size_t at = own + 1; at < size; at++)
        if (path[at] == '/' && offer_file(repair, copy, patient, at))
            return;
}

void ckpt_gather_offers(ckpt_repair *repair, ckpt_patient *patient)
{
    if (patient->has_offers)
        return;
    patient->has_offers = true;
    CKPT_EACH (copy, &repair->copies) {
        if (copy->stat.kind == CKPT_KIND_FOLDER)
            offer_from_folder(repair, copy, patient);
        else if (ckpt_text_is(repair->target_path, patient->path) ||
                 ckpt_text_is(ckpt_path_name(copy->shown), ckpt_path_name(patient->path)))
            offer_file(repair, copy, patient, strlen(patient->path));
        if (patient->is_installed)
            ckpt_offer_wheels(repair, copy, patient);
    }
}
