/* Follows CPython's Modules/getpath.py and Lib/site.py, and pyenv's choice of a version. */
#include "pyenv/interpreter.h"

#include <strings.h>

#include "base/text.h"
#include "net/settings.h"

/* Folders between the executable's and the prefix, as in libexec/python/bin. */
enum { PREFIX_DISTANCE = 3 };

static const char *const usual_names[] = {"python3", "python", "pypy3", NULL};

/* The folder is resolved but not the name. A broken link counts: its venv is still there. */
static const char *executable_in(ckpt_probe *probe, const char *folder, const char *const *names)
{
    folder = ckpt_probe_resolve(probe, folder);
    for (; folder && *names; names++) {
        const char *path = ckpt_probe_join(probe, folder, *names);
        if (ckpt_probe_exists(probe, path) && !ckpt_probe_is(probe, path, CKPT_KIND_FOLDER))
            return path;
    }
    return NULL;
}

/* pyenv */

static ckpt_bytes pyenv_selection(ckpt_probe *probe, const char *root)
{
    const char *chosen = ckpt_variable("PYENV_VERSION");
    if (chosen)
        return ckpt_bytes_of(chosen);
    for (const char *folder = ckpt_probe_resolve(probe, "."); folder && folder[0] == '/';) {
        const char *file = ckpt_probe_join(probe, folder, ".python-version");
        if (ckpt_probe_is(probe, file, CKPT_KIND_FILE))
            return ckpt_probe_read(probe, file, CKPT_SETTINGS_SIZE);
        folder = folder[1] ? ckpt_probe_parent(probe, folder) : NULL;
    }
    return ckpt_probe_read(probe, ckpt_probe_join(probe, root, "version"), CKPT_SETTINGS_SIZE);
}

/* "3.11" stands for the newest 3.11 that is installed. */
static const char *pyenv_installation(ckpt_probe *probe, const char *versions, const char *wanted)
{
    const char *best = NULL;
    ckpt_strings names = ckpt_probe_list(probe, versions);
    CKPT_EACH (name, &names) {
        if (strcmp(*name, wanted) == 0)
            return ckpt_probe_join(probe, versions, wanted);
        bool fits = ckpt_text_starts(*name, wanted) && (*name)[strlen(wanted)] == '.';
        if (fits && (!best || strverscmp(*name, best) > 0))
            best = *name;
    }
    return best ? ckpt_probe_join(probe, versions, best) : NULL;
}

/* What a pyenv shim starts, or NULL if it leaves that to the system. Other paths stay. */
static const char *behind_shim(ckpt_probe *probe, const char *path)
{
    const char *folder = ckpt_probe_parent(probe, path);
    if (!folder || !ckpt_text_is(ckpt_path_name(folder), "shims"))
        return path;
    const char *root = ckpt_probe_parent(probe, folder);
    const char *versions = ckpt_probe_join(probe, root, "versions");
    if (!ckpt_probe_is(probe, versions, CKPT_KIND_FOLDER))
        return path;
    const char *names[] = {ckpt_path_name(path), NULL};
    for (ckpt_bytes lines = pyenv_selection(probe, root); lines.size;) {
        for (ckpt_bytes line = ckpt_bytes_split(&lines, '\n'); line.size;) {
            ckpt_bytes word = ckpt_bytes_trim(ckpt_bytes_split(&line, ':'));
            const char *prefix =
                pyenv_installation(probe, versions, ckpt_arena_text(probe->arena, word));
            const char *found = executable_in(probe, ckpt_probe_join(probe, prefix, "bin"), names);
            if (found)
                return found;
        }
    }
    return NULL;
}

/* The executable */

static const char *search_path(ckpt_probe *probe, const char *const *names)
{
    const char *path = ckpt_variable("PATH");
    for (ckpt_bytes rest = ckpt_bytes_of(path ? path : "/usr/bin:/bin"); rest.size;) {
        const char *folder = ckpt_arena_text(probe->arena, ckpt_bytes_split(&rest, ':'));
        const char *found = behind_shim(probe, executable_in(probe, folder, names));
        if (found)
            return found;
    }
    return NULL;
}

static const char *find_executable(ckpt_probe *probe, const char *python)
{
    const char *names[] = {ckpt_path_name(python), NULL};
    if (!python[0])
        return search_path(probe, usual_names);
    const char *found = strchr(python, '/') ? NULL : search_path(probe, names);
    if (!found) /* users also name an environment by its folder */
        found = executable_in(probe, ckpt_probe_join(probe, python, "bin"), usual_names);
    if (found || !strchr(python, '/'))
        return found;
    const char *given = executable_in(probe, ckpt_probe_parent(probe, python), names);
    found = behind_shim(probe, given);
    return given && !found ? search_path(probe, names) : found;
}

/* The installation */

static const char *setting(ckpt_probe *probe, ckpt_bytes lines, const char *key)
{
    while (lines.size) {
        ckpt_bytes line = ckpt_bytes_split(&lines, '\n');
        if (ckpt_bytes_is(ckpt_bytes_trim(ckpt_bytes_split(&line, '=')), key))
            return ckpt_arena_text(probe->arena, ckpt_bytes_trim(line));
    }
    return NULL;
}

/* The folder under lib that best fits `program`, an executable's name; NULL if none can. */
static const char *library_in(ckpt_probe *probe, const char *prefix, const char *program)
{
    static const char *const libs[] = {"lib", "lib64"};
    static const char *const versioned[] = {"python[23].[0-9]*", "pypy[23].[0-9]*", NULL};
    bool is_exact = ckpt_text_matches_any(program, versioned);
    const char *best = NULL;
    int best_rank = 0;
    for (size_t i = 0; i < CKPT_COUNT(libs); i++) {
        ckpt_strings names = ckpt_probe_list(probe, ckpt_probe_join(probe, prefix, libs[i]));
        CKPT_EACH (name, &names) {
            if (!ckpt_text_matches_any(*name, versioned))
                continue;
            /* python3.6m and python3.11d use the plain folder; python3.13t has its own. */
            bool is_same =
                ckpt_text_starts(program, *name) && !strpbrk(program + strlen(*name), "0123456789");
            int rank = is_same ? 3 : is_exact ? 0 : ckpt_text_starts(*name, program) ? 2 : 1;
            if (rank > best_rank || (rank && rank == best_rank && strverscmp(*name, best) > 0)) {
                best = *name;
                best_rank = rank;
            }
        }
    }
    return best;
}

static void find_prefix(ckpt_probe *probe, const char *folder, const char *program,
                        ckpt_interpreter *interpreter)
{
    const char *home = ckpt_variable("PYTHONHOME");
    if (home) {
        ckpt_bytes rest = ckpt_bytes_of(home);
        folder = ckpt_arena_text(probe->arena, ckpt_bytes_split(&rest, ':'));
    }
    folder = ckpt_probe_resolve(probe, folder);
    for (int distance = 0; folder && distance <= (home ? 0 : PREFIX_DISTANCE); distance++) {
        const char *library = library_in(probe, folder, program);
        if (library) {
            interpreter->prefix = folder;
            interpreter->library = interpreter->library ? interpreter->library : library;
            return;
        }
        folder = ckpt_probe_parent(probe, folder);
        if (distance && ckpt_text_is(folder, "/")) /* /lib belongs to another Python */
            return;
    }
}

static const char *find_venv(ckpt_probe *probe, const char *executable)
{
    const char *bin = ckpt_probe_parent(probe, executable);
    const char *places[] = {bin, ckpt_probe_parent(probe, bin)};
    for (size_t i = 0; i < CKPT_COUNT(places); i++) {
        const char *path = ckpt_probe_join(probe, places[i], "pyvenv.cfg");
        if (ckpt_probe_is(probe, path, CKPT_KIND_FILE))
            return path;
    }
    return NULL;
}

static void read_venv(ckpt_probe *probe, const char *config, const char *real,
                      ckpt_interpreter *interpreter)
{
    ckpt_bytes settings = ckpt_probe_read(probe, config, CKPT_SETTINGS_SIZE);
    const char *shares = setting(probe, settings, "include-system-site-packages");
    interpreter->is_isolated = shares && strcasecmp(shares, "true") != 0;
    interpreter->venv = ckpt_probe_parent(probe, ckpt_probe_parent(probe, interpreter->executable));
    const char *program = ckpt_path_name(real ? real : interpreter->executable);
    interpreter->library = library_in(probe, interpreter->venv, program);
    if (interpreter->library)
        program = interpreter->library;
    else /* the base was upgraded under the venv */
        interpreter->library = library_in(probe, interpreter->venv, "");

    /* `home` may be a folder of links, such as ~/.local/bin, so the real executable comes first. */
    if (real && !ckpt_text_starts(real, ckpt_arena_printf(probe->arena, "%s/", interpreter->venv)))
        find_prefix(probe, ckpt_probe_parent(probe, real), program, interpreter);
    if (!interpreter->prefix)
        find_prefix(probe, setting(probe, settings, "home"), program, interpreter);
}

/* A script that starts some Python elsewhere, as version managers install. */
static bool is_wrapper(ckpt_probe *probe, const char *real, const ckpt_interpreter *interpreter)
{
    if (!ckpt_bytes_starts(ckpt_probe_read(probe, real, CKPT_SETTINGS_SIZE), CKPT_LITERAL("#!")))
        return false;
    return !interpreter->prefix ||
           !ckpt_probe_exists(probe, ckpt_arena_printf(probe->arena, "%s/lib/%s/os.py",
                                                       interpreter->prefix, interpreter->library));
}

const char *ckpt_interpreter_find(ckpt_probe *probe, const char *python,
                                  ckpt_interpreter *interpreter)
{
    const char *executable = find_executable(probe, python);
    *interpreter = (ckpt_interpreter){.executable = executable};
    if (!executable && !python[0])
        return "there is no python3 or python on PATH; name one with --python=EXE";
    if (!executable)
        return ckpt_arena_printf(probe->arena, "%s: there is no such interpreter", python);

    bool is_whole = ckpt_probe_is(probe, executable, CKPT_KIND_FILE);
    const char *real = is_whole ? ckpt_probe_resolve(probe, executable) : NULL;
    const char *config = find_venv(probe, executable);
    const char *program = real ? real : executable;
    if (config)
        read_venv(probe, config, real, interpreter);
    else
        find_prefix(probe, ckpt_probe_parent(probe, program), ckpt_path_name(program), interpreter);
    if (!config && is_wrapper(probe, real, interpreter))
        return ckpt_arena_printf(
            probe->arena, "%s is a script; name the interpreter that it starts with --python=EXE",
            executable);
    if (interpreter->library)
        return NULL;
    return ckpt_arena_printf(probe->arena, "%s has no Python library folder beside it", executable);
}
