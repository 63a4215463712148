/* What a repair needs to know of installed files, and of the caches of modules. */
#include "python/installed.h"
#include "python/module.h"
#include "python/triton.h"

static void note_record(const ckpt_expectation *expected, ckpt_record_note *note)
{
    if (ckpt_judged_by(expected, ckpt_installed_judge) != expected)
        return;
    note->is_written_later = ckpt_installed_is_written_later(expected);
    note->is_source_code = ckpt_text_ends(expected->file->name, ".py");
}

static void note_cache(ckpt_job *job, ckpt_entry *file, ckpt_arena *arena, ckpt_cache *cache)
{
    if (!ckpt_text_ends(file->name, ".pyc") && !ckpt_text_ends(file->name, ".pyo")) {
        ckpt_triton_note_cache(job, file, arena, cache);
        return;
    }
    ckpt_pyc_module module = ckpt_pyc_locate(job, file);
    ckpt_bytes head = ckpt_head(job, file);
    const ckpt_python_release *release =
        head.size >= 2 ? ckpt_python_release_of_magic(ckpt_load_u16le(head.data)) : NULL;
    char path[PATH_MAX];
    if (module.source && ckpt_entry_store_path(module.source, NULL, path) == 0)
        cache->source = ckpt_arena_string(arena, path);
    cache->compilers[0] = ckpt_arena_string(arena, ckpt_settings_of(job)->python);
    if (release)
        cache->compilers[1] = ckpt_arena_printf(
            arena, "%s%u.%u", release->is_pypy ? "pypy" : "python",
            release->version / CKPT_PYTHON(1, 0), release->version % CKPT_PYTHON(1, 0));
}

const ckpt_repair_hooks ckpt_python_repair_hooks = {note_record, note_cache};
