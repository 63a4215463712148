/* Names of caches: https://peps.python.org/pep-3147/ and https://peps.python.org/pep-0488/ */
#include "python/module.h"

enum { SUFFIX_SIZE = sizeof ".pyc" - 1 };

/* Removes the last dot and what follows it, and returns the latter; nothing without a dot. */
static ckpt_bytes take_last_part(ckpt_bytes *name)
{
    const uint8_t *dot = memrchr(name->data, '.', name->size);
    if (!dot)
        return (ckpt_bytes){0};
    ckpt_bytes part = ckpt_bytes_after(*name, (size_t)(dot - name->data) + 1);
    name->size -= part.size + 1;
    return part;
}

/* NAME.cpython-312-pytest-9.1.1.pyc, or NAME.cpython-36-PYTEST.pyc before pytest 5. */
static bool is_pytest_cache(const char *name)
{
    const char *tag = strchr(name, '.');
    return strstr(tag, "-pytest-") || strstr(tag, "-PYTEST.");
}

static bool find_source(ckpt_job *job, ckpt_pyc_module *module, ckpt_entry *folder)
{
    char name[NAME_MAX + 1];
    size_t size = ckpt_min(module->stem.size, sizeof name - sizeof ".py");
    memcpy(name, module->stem.data, size);
    memcpy(name + size, ".py", sizeof ".py");
    ckpt_entry *source = ckpt_child(job, folder, name);
    if (!ckpt_is_file(source))
        return false;
    module->folder = folder;
    module->source = source;
    return true;
}

/*
 * Below PYTHONPYCACHEPREFIX, a cache's path repeats the absolute path of its source. Where the
 * prefix is not known, any folder above the file may be it.
 */
static ckpt_pyc_use find_mirrored_source(ckpt_job *job, ckpt_pyc_module *module, ckpt_entry *file)
{
    char path[PATH_MAX];
    if (ckpt_entry_store_path(file->parent, NULL, path) != 0)
        return CKPT_PYC_SOURCELESS;
    const char *prefix = ckpt_settings_of(job)->pycache_prefix;
    size_t size = prefix ? strlen(prefix) : 0;
    bool is_below = prefix && ckpt_text_starts(path, prefix) && (!path[size] || path[size] == '/');
    for (const char *rest = is_below ? path + size : strchr(path + 1, '/'); rest && *rest;) {
        if (find_source(job, module, ckpt_child(job, file->tree->root, rest + 1)))
            return CKPT_PYC_CACHE;
        rest = is_below ? NULL : strchr(rest + 1, '/');
    }
    return is_below ? CKPT_PYC_ORPHAN : CKPT_PYC_SOURCELESS;
}

ckpt_pyc_module ckpt_pyc_locate(ckpt_job *job, ckpt_entry *file)
{
    ckpt_bytes name = {(const uint8_t *)file->name, strlen(file->name) - SUFFIX_SIZE};
    ckpt_pyc_module module = {.stem = name, .folder = file->parent};
    bool in_pycache = ckpt_in_pycache(file);
    if (!in_pycache && find_source(job, &module, file->parent)) {
        module.use = CKPT_PYC_BESIDE;
        return module;
    }
    if (is_pytest_cache(file->name)) {
        module.use = CKPT_PYC_PYTEST;
        return module;
    }
    ckpt_bytes tag = take_last_part(&name);
    if (ckpt_bytes_starts(tag, CKPT_LITERAL("opt-")))
        tag = take_last_part(&name);
    module.tagged = ckpt_python_release_of_tag(tag);
    if (in_pycache || module.tagged)
        module.stem = name;
    if (in_pycache) {
        bool is_used = tag.size && find_source(job, &module, file->parent->parent);
        module.use = is_used ? CKPT_PYC_CACHE : CKPT_PYC_ORPHAN;
    } else {
        module.use = module.tagged ? find_mirrored_source(job, &module, file) : CKPT_PYC_SOURCELESS;
    }
    return module;
}

/* The folder on the search path. Packages may lack __init__.py, so a known name counts first. */
static const ckpt_entry *search_folder(ckpt_job *job, ckpt_entry *folder)
{
    static const char *const roots[] = {"*-packages", "python[23].[0-9]*", "pypy3.[0-9]*", NULL};
    for (const ckpt_entry *above = folder; above->parent; above = above->parent)
        if (ckpt_text_matches_any(above->name, roots))
            return above;
    while (folder->parent &&
           (ckpt_child(job, folder, "__init__.py") || ckpt_child(job, folder, "__init__.pyc")))
        folder = folder->parent;
    return folder;
}

const char *ckpt_pyc_module_name(ckpt_job *job, const ckpt_pyc_module *module)
{
    ckpt_arena *arena = ckpt_scratch(job);
    const char *stem = ckpt_arena_text(arena, module->stem);
    const char *name = ckpt_text_is(stem, "__init__") ? NULL : stem;
    const ckpt_entry *root = search_folder(job, module->folder);
    for (const ckpt_entry *folder = module->folder; folder != root; folder = folder->parent)
        name = name ? ckpt_arena_printf(arena, "%s.%s", folder->name, name) : folder->name;
    return name ? name : stem;
}
