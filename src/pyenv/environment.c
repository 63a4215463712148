#include "pyenv/environment.h"

#include "base/text.h"
#include "engine/survey.h"
#include "net/settings.h"
#include "pyenv/interpreter.h"

typedef struct {
    ckpt_probe probe;
    ckpt_interpreter python;
    ckpt_strings *targets;
} search;

/* Fedora and SUSE keep compiled code in lib64. */
static const char *const libs[] = {"lib", "lib64"};

static const char *below(search *found, const char *folder, const char *name)
{
    return ckpt_probe_join(&found->probe, folder, name);
}

static bool holds(search *found, const char *folder, const char *name)
{
    return ckpt_probe_exists(&found->probe, below(found, folder, name));
}

static const char *library_of(search *found, const char *prefix, const char *lib)
{
    return below(found, below(found, prefix, lib), found->python.library);
}

/* Returns the resolved path if it is a new target. */
static const char *add(search *found, const char *path)
{
    path = ckpt_probe_resolve(&found->probe, path);
    if (!path || ckpt_text_is(path, "/"))
        return NULL;
    CKPT_EACH (target, found->targets)
        if (ckpt_text_is(*target, path))
            return NULL;
    return CKPT_PUSH(found->probe.arena, found->targets, path) ? path : NULL;
}

/* A project's folder on the search path also holds its data and its runs, which nothing imports. */
static void add_search_folder(search *found, const char *folder)
{
    static const char *const code[] = {"__pycache__", "*.pyc", "*.so", "*.dist-info", NULL};
    folder = ckpt_probe_resolve(&found->probe, folder);
    if (!holds(found, folder, "pyproject.toml") && !holds(found, folder, "setup.py")) {
        add(found, folder);
        return;
    }
    ckpt_strings names = ckpt_probe_list(&found->probe, folder);
    CKPT_EACH (name, &names) {
        const char *path = below(found, folder, *name);
        if (ckpt_text_matches_any(*name, code) || holds(found, path, "__init__.py") ||
            holds(found, path, "__pycache__"))
            add(found, path);
    }
}

/* Each line of a .pth file is a comment, code, or one more folder of the search path. */
static void add_path_file(search *found, const char *site, const char *name)
{
    for (ckpt_bytes rest =
             ckpt_probe_read(&found->probe, below(found, site, name), CKPT_SETTINGS_SIZE);
         rest.size;) {
        ckpt_bytes line = ckpt_bytes_trim(ckpt_bytes_split(&rest, '\n'));
        const char *path = ckpt_arena_text(found->probe.arena, line);
        if (path[0] && path[0] != '#' && !ckpt_text_matches(path, "import[ \t]*"))
            add_search_folder(found, path[0] == '/' ? path : below(found, site, path));
    }
}

static void add_site(search *found, const char *folder, const char *name)
{
    const char *site = add(found, below(found, folder, name));
    ckpt_strings names = ckpt_probe_list(&found->probe, site);
    CKPT_EACH (file, &names)
        if (ckpt_text_matches(*file, "[!.]*.pth"))
            add_path_file(found, site, *file);
}

/* Piece by piece where the site-packages within it is not on the search path. */
static void add_standard_library(search *found, const char *library)
{
    if (!found->python.is_isolated || !holds(found, library, "site-packages")) {
        add(found, library);
        return;
    }
    ckpt_strings names = ckpt_probe_list(&found->probe, library);
    CKPT_EACH (name, &names)
        if (!ckpt_text_is(*name, "site-packages"))
            add(found, below(found, library, *name));
}

/* lib/python311.zip, which comes before the folder on the search path. */
static const char *zipped_library(search *found, const char *lib)
{
    ckpt_bytes minor = ckpt_bytes_of(found->python.library);
    ckpt_bytes major = ckpt_bytes_split(&minor, '.');
    const char *name = ckpt_arena_printf(found->probe.arena, "%s/%.*s%.*s.zip", lib,
                                         (int)major.size, major.data, (int)minor.size, minor.data);
    return below(found, found->python.prefix, name);
}

static void add_system_sites(search *found)
{
    const char *prefix = found->python.prefix;
    const char *local = below(found, prefix, "local");
    bool is_debian = holds(found, prefix, "lib/python3/dist-packages");
    for (size_t i = 0; i < CKPT_COUNT(libs); i++) {
        add_site(found, library_of(found, prefix, libs[i]), "site-packages");
        add_site(found, library_of(found, prefix, libs[i]), "dist-packages");
        add_site(found, library_of(found, local, libs[i]),
                 is_debian ? "dist-packages" : "site-packages");
    }
    if (ckpt_text_matches(found->python.library, "*3.*"))
        add_site(found, prefix, "lib/python3/dist-packages");

    /* conda keeps libraries, headers and data outside site-packages, and links to them. */
    static const char *const conda_folders[] = {"conda-meta", "bin", "lib", "include", "share"};
    for (size_t i = 0; i < CKPT_COUNT(conda_folders) && holds(found, prefix, "conda-meta"); i++)
        add(found, below(found, prefix, conda_folders[i]));
}

static const char *variable_or(search *found, const char *name, const char *folder,
                               const char *fallback)
{
    const char *value = ckpt_variable(name);
    return value ? value : below(found, folder, fallback);
}

static void add_user_folders(search *found)
{
    const char *home = ckpt_variable("HOME");
    if (!found->python.is_isolated && !ckpt_variable("PYTHONNOUSERSITE")) {
        const char *base = variable_or(found, "PYTHONUSERBASE", home, ".local");
        add_site(found, library_of(found, base, "lib"), "site-packages");
    }
    const char *path = ckpt_variable("PYTHONPATH");
    for (ckpt_bytes rest = ckpt_bytes_of(path ? path : ""); rest.size;) {
        ckpt_bytes folder = ckpt_bytes_split(&rest, ':');
        if (folder.size)
            add_search_folder(found, ckpt_arena_text(found->probe.arena, folder));
    }

    /* transformers copies a model's own code there, and imports it. */
    const char *cache = variable_or(found, "XDG_CACHE_HOME", home, ".cache");
    const char *hub = variable_or(found, "HF_HOME", cache, "huggingface");
    add(found, variable_or(found, "HF_MODULES_CACHE", hub, "modules"));
}

static const char *add_pycache_prefix(search *found)
{
    static const char *const too_old[] = {"*2.7", "*3.[0-7]", NULL};
    const char *prefix = ckpt_variable("PYTHONPYCACHEPREFIX");
    if (ckpt_text_matches_any(found->python.library, too_old))
        return NULL;
    add(found, prefix);
    return ckpt_probe_resolve(&found->probe, prefix);
}

const char *ckpt_environment_find(ckpt_arena *arena, const ckpt_store *store, const char *python,
                                  ckpt_environment *environment)
{
    *environment = (ckpt_environment){0};
    search found = {.probe = {.arena = arena, .store = store}, .targets = &environment->targets};
    const char *reason = ckpt_interpreter_find(&found.probe, python, &found.python);
    if (reason)
        return found.probe.failure ? found.probe.failure : reason;

    environment->executable = found.python.executable;
    add(&found, below(&found, found.python.venv, "pyvenv.cfg"));
    for (size_t i = 0; i < CKPT_COUNT(libs); i++) {
        add_site(&found, library_of(&found, found.python.venv, libs[i]), "site-packages");
        add_standard_library(&found, library_of(&found, found.python.prefix, libs[i]));
        add(&found, zipped_library(&found, libs[i]));
    }
    if (!found.python.is_isolated)
        add_system_sites(&found);
    add_user_folders(&found);
    environment->pycache_prefix = add_pycache_prefix(&found);
    return found.probe.failure;
}

void ckpt_environment_aim(void *context, ckpt_survey *survey)
{
    (void)context;
    ckpt_run *run = survey->run;
    CKPT_EACH (python, &run->options->rules[CKPT_RULE_PYTHON]) {
        ckpt_environment found = {0};
        const char *error_text =
            ckpt_environment_find(&survey->arena, survey->tree.store, *python, &found);
        if (error_text) {
            ckpt_run_say(run, &run->report->complaints, "%s", error_text);
            continue;
        }
        run->shared.settings.python = found.executable;
        run->shared.settings.pycache_prefix = found.pycache_prefix;
        CKPT_EACH (target, &found.targets)
            ckpt_survey_add_target(survey, *target, false);
    }
}
