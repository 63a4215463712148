/* A broken cache is worth nothing, as long as what it was made from is sound. */
#include <errno.h>

#include "python/module.h"
#include "repair/mend/printed.h"

/*
 * Writes a cache to standard output, in any Python from 2.7 on. The source is compiled, not run.
 * The old header stays, since the importer has accepted it; an unchecked hash is taken anew.
 */
static const char compiler[] =
    "import sys\n"
    "if sys.path[0] == '': del sys.path[0]\n"
    "import marshal, warnings\n"
    "warnings.simplefilter('ignore')\n"
    "v = sys.version_info\n"
    "if v[0] > 2: from importlib.util import MAGIC_NUMBER as magic\n"
    "else: import imp; magic = imp.get_magic()\n"
    "text = open(sys.argv[1], 'rb' if v[0] > 2 else 'U').read()\n"
    "head = open(sys.argv[2], 'rb').read(16 if v >= (3, 7) else 12 if v[0] > 2 else 8)\n"
    "if head[:4] != magic: sys.exit(1)\n"
    "if v >= (3, 7) and head[4] & 1:\n"
    "    from importlib.util import source_hash\n"
    "    head = head[:8] + source_hash(text)\n"
    "code = compile(text, sys.argv[1], 'exec', 0, True)\n"
    "getattr(sys.stdout, 'buffer', sys.stdout).write(head + marshal.dumps(code))\n";

void ckpt_note_cache(ckpt_repair *repair, ckpt_job *job, ckpt_entry *file, ckpt_patient *patient)
{
    if (!ckpt_text_ends(file->name, ".pyc") && !ckpt_text_ends(file->name, ".pyo"))
        return;
    ckpt_frame frame;
    ckpt_frame_enter(job, &frame);
    ckpt_pyc_module module = ckpt_pyc_locate(job, file);
    ckpt_bytes head = ckpt_head(job, file);
    const ckpt_python_release *release =
        head.size >= 2 ? ckpt_python_release_of_magic(ckpt_load_u16le(head.data)) : NULL;
    char path[PATH_MAX];
    if (module.source && ckpt_entry_store_path(module.source, NULL, path) == 0)
        patient->cache.source = ckpt_arena_string(&repair->arena, path);
    if (release)
        patient->cache.interpreter = ckpt_arena_printf(
            &repair->arena, "%s%u.%u", release->is_pypy ? "pypy" : "python",
            release->version / CKPT_PYTHON(1, 0), release->version % CKPT_PYTHON(1, 0));
    if (!repair->python)
        repair->python = ckpt_arena_string(&repair->arena, ckpt_settings_of(job)->python);
    ckpt_frame_leave(job);
}

static bool lacks_nul(void *context, ckpt_bytes bytes)
{
    return *(bool *)context = memchr(bytes.data, 0, bytes.size) == NULL;
}

/* Where no record holds its hash, the one sure sign of damage is a NUL. */
static bool has_sound_source(ckpt_repair *repair, const ckpt_patient *patient)
{
    const ckpt_store *store = repair->request.store;
    const char *path = patient->cache.source;
    const ckpt_patient *source = ckpt_patient_at(repair, path);
    if (source && !source->is_dismissed)
        return true;
    if (source && (source->is_unmended || source->hold) && !source->first_chart.is_modified)
        return false;
    ckpt_stat stat;
    bool is_text = true;
    if (!ckpt_repair_did(repair, store->stat(store, path, &stat), path))
        return false;
    ckpt_file_supply file = ckpt_file_supply_make(store, path, stat.size);
    int error = ckpt_supply_feed(&file.supply, 0, stat.size, lacks_nul, &is_text);
    return ckpt_repair_did(repair, error == EACCES ? 0 : error, path) && !error && is_text;
}

/* The new cache; NULL if this is not the interpreter for it, or the source does not compile. */
static const ckpt_supply *compile(ckpt_repair *repair, const char *interpreter,
                                  const ckpt_patient *patient)
{
    const char *name = ckpt_path_name(patient->path);
    const char *flags = "-EsSB";
    if (strstr(name, ".opt-2."))
        flags = "-EsSBOO";
    else if (strstr(name, ".opt-1.") || ckpt_text_ends(name, ".pyo"))
        flags = "-EsSBO";
    const char *words[] = {interpreter,           flags,         "-c", compiler,
                           patient->cache.source, patient->real, NULL};
    ckpt_program_end end;
    const ckpt_supply *cache =
        interpreter ? ckpt_printed_by(repair, (ckpt_program){words}, INT64_MAX, &end) : NULL;
    return cache && cache->size ? cache : NULL;
}

static bool recompile(ckpt_repair *repair, ckpt_patient *patient)
{
    const ckpt_patient *source = ckpt_patient_at(repair, patient->cache.source);
    if (source && !source->is_dismissed) /* what is on disk is not yet what it will be */
        return false;
    const char *interpreter = repair->python;
    const ckpt_supply *cache = compile(repair, interpreter, patient);
    if (!cache)
        cache = compile(repair, interpreter = patient->cache.interpreter, patient);
    if (!cache)
        return false;
    ckpt_draft_patch(&repair->arena, &patient->draft, (ckpt_patch){{0, cache->size}, cache});
    patient->draft.supply.size = cache->size;
    patient->account = ckpt_arena_printf(&repair->arena, "compiled anew by %s", interpreter);
    patient->is_rewritten = true;
    return true;
}

static void remove_cache(ckpt_repair *repair, ckpt_patient *patient)
{
    patient->is_removed = true;
    patient->draft = ckpt_draft_make(&patient->old.supply);
    patient->account = repair->flags & CKPT_REPAIR_RECOMPILE
                           ? "a broken cache that could not be compiled now; Python writes it again"
                           : "a broken cache, which Python writes again";
}

void ckpt_mend_caches(ckpt_repair *repair)
{
    ckpt_patients compiled = {0};
    CKPT_EACH (each, &repair->patients) {
        ckpt_patient *patient = *each;
        if (!patient->cache.source || !patient->is_unmended || !ckpt_repair_goes_on(repair))
            continue;
        if (!has_sound_source(repair, patient)) {
            patient->error_text =
                "its source is damaged too, and it may hold all that is left of that";
            continue;
        }
        patient->is_dismissed = false;
        patient->hold = NULL;
        if (repair->flags & CKPT_REPAIR_RECOMPILE && recompile(repair, patient))
            (void)CKPT_PUSH(&repair->arena, &compiled, patient);
        else
            remove_cache(repair, patient);
    }
    if (compiled.count && ckpt_examine(repair, CKPT_EXAMINE_PATIENTS))
        CKPT_EACH (patient, &compiled)
            if ((*patient)->chart.has_own_fault)
                remove_cache(repair, *patient);
}
