/* One patient for each damaged file, however many links lead to it. */
#include <errno.h>

#include "repair/mend/plan.h"

enum { MOST_HOPS = 16 };

ckpt_patient *ckpt_patient_at(const ckpt_repair *repair, const char *path)
{
    const ckpt_map_value *found = ckpt_map_get(&repair->by_path, ckpt_bytes_of(path));
    return found ? found->pointer : NULL;
}

static void add_alias(ckpt_repair *repair, const char *path, ckpt_patient *patient)
{
    bool added = false;
    ckpt_map_value *slot =
        ckpt_map_put(&repair->arena, &repair->by_path, ckpt_bytes_of(path), &added);
    if (!slot || !added)
        return;
    slot->pointer = patient;
    (void)CKPT_PUSH(&repair->arena, &repair->aliases, (ckpt_alias){path, patient});
}

/* Where a path leads, even if its end does not exist or is a dead link. NULL if nowhere. */
static const char *destination_of(ckpt_repair *repair, const char *path, unsigned hops)
{
    const ckpt_store *store = repair->request.store;
    ckpt_arena *arena = &repair->arena;
    char text[PATH_MAX];
    int error = store->resolve(store, path, text);
    if (!error)
        return ckpt_arena_string(arena, text);
    const char *name = ckpt_path_name(path);
    if (error != ENOENT || hops > MOST_HOPS || !name[0] || ckpt_text_is(name, "..")) {
        ckpt_repair_did(repair, error == ENOENT || error == ELOOP || error == ENOTDIR ? 0 : error,
                        path);
        return NULL;
    }
    const char *parent = ckpt_arena_printf(arena, "%.*s", (int)(name - path), path);
    parent = destination_of(repair, ckpt_path_trim(arena, parent), hops);
    if (!parent)
        return NULL;
    path = ckpt_path_join(arena, parent, name);
    error = store->read_link(store, path, text);
    if (error)
        return ckpt_repair_did(repair, error == ENOENT ? 0 : error, path) ? path : NULL;
    return destination_of(repair, ckpt_path_join(arena, text[0] == '/' ? "" : parent, text),
                          hops + 1);
}

static ckpt_patient *new_patient(ckpt_repair *repair, const char *path, const char *real)
{
    const ckpt_store *store = repair->request.store;
    ckpt_stat stat = {0};
    int error = store->stat(store, real, &stat);
    if (!ckpt_repair_did(repair, error == ENOENT ? 0 : error, path) || stat.kind != CKPT_KIND_FILE)
        return NULL;
    ckpt_patient *patient = CKPT_NEW(&repair->arena, ckpt_patient);
    if (!patient || !CKPT_PUSH(&repair->arena, &repair->patients, patient))
        return NULL;
    *patient = (ckpt_patient){.path = path,
                              .real = real,
                              .stat = stat,
                              .mtime = stat.mtime,
                              .old = ckpt_file_supply_make(store, real, stat.size),
                              .is_absent = error == ENOENT,
                              .is_dismissed = repair->is_settled};
    patient->draft = ckpt_draft_make(&patient->old.supply);
    add_alias(repair, real, patient);
    return patient;
}

ckpt_patient *ckpt_patient_admit_path(ckpt_repair *repair, const char *path, const char *shown)
{
    const char *real = destination_of(repair, path, 0);
    ckpt_patient *patient = real ? ckpt_patient_at(repair, real) : NULL;
    if (real && !patient)
        patient = new_patient(repair, path, real);
    if (!patient)
        return NULL;
    add_alias(repair, path, patient);
    /* The same name whichever thread came first. */
    if (!patient->shown || strcmp(shown, patient->shown) < 0) {
        patient->shown = shown;
        patient->path = path;
    }
    return patient;
}

ckpt_patient *ckpt_patient_admit(ckpt_repair *repair, const ckpt_entry *entry, const char *absent)
{
    char path[PATH_MAX];
    bool is_possible = absent ? ckpt_is_folder(entry) && ckpt_path_stays_inside(absent)
                              : entry && !ckpt_is_folder(entry);
    if (!is_possible || ckpt_entry_store_path(entry, absent, path) != 0)
        return NULL;
    ckpt_patient *patient = ckpt_patient_at(repair, path);
    ckpt_arena *arena = &repair->arena;
    if (patient && patient->shown)
        return patient;
    return ckpt_patient_admit_path(repair, ckpt_arena_string(arena, path),
                                   absent ? ckpt_entry_path_in(arena, entry, absent)
                                          : ckpt_entry_path(arena, entry));
}
