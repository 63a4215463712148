#include "python/reinstall.h"

#include "net/url.h"
#include "python/installed.h"

static const char *path_word(ckpt_job *job, const ckpt_entry *entry)
{
    const char *path = ckpt_path_of(job, entry);
    /* As the first word of a command, "lr=0.1/bin/python" would set a variable. */
    bool is_assignment = path[strcspn(path, "=/")] == '=';
    return path[0] == '-' || is_assignment ? ckpt_path_join(ckpt_scratch(job), ".", path) : path;
}

static const char *quoted_path(ckpt_job *job, const ckpt_entry *entry)
{
    return ckpt_shell_quote(ckpt_scratch(job), path_word(job, entry));
}

/* PREFIX/lib/pythonX.Y, if that is where `site` lies. */
static ckpt_entry *library_of(ckpt_entry *site)
{
    return ckpt_is_site_folder(site) && ckpt_is_library_folder(site->parent) ? site->parent : NULL;
}

/* The one that would install into `site` unasked, if it is there. */
static ckpt_entry *own_interpreter(ckpt_job *job, ckpt_entry *site)
{
    ckpt_entry *library = library_of(site);
    if (!library)
        return NULL;
    ckpt_entry *prefix = library->parent->parent;
    ckpt_entry *exact = ckpt_childf(job, prefix, "bin/%s", library->name);
    return exact || !ckpt_child(job, prefix, "pyvenv.cfg") ? exact
                                                           : ckpt_child(job, prefix, "bin/python");
}

const char *ckpt_interpreter_of(ckpt_job *job, ckpt_entry *site)
{
    const ckpt_entry *own = own_interpreter(job, site);
    const char *given = ckpt_settings_of(job)->python;
    return own                ? path_word(job, own)
           : given            ? given
           : library_of(site) ? site->parent->name
                              : "python3";
}

static const char *interpreter(ckpt_job *job, ckpt_entry *site)
{
    return ckpt_shell_quote(ckpt_scratch(job), ckpt_interpreter_of(job, site));
}

/* The options that lead an installer to `site`, each with a space after it. */
static const char *destination(ckpt_job *job, ckpt_entry *site, bool is_uv)
{
    ckpt_arena *arena = ckpt_scratch(job);
    ckpt_entry *library = library_of(site);
    if (!ckpt_is_site_folder(site))
        return ckpt_arena_printf(arena, "--upgrade --target %s ", quoted_path(job, site));
    if (!library || !library->parent->parent || own_interpreter(job, site) ||
        ckpt_text_is(site->name, "dist-packages"))
        return "";
    ckpt_entry *prefix = library->parent->parent;
    if (!is_uv && ckpt_text_is(prefix->name, ".local"))
        return "--user ";
    return ckpt_arena_printf(arena, "--prefix %s ", quoted_path(job, prefix));
}

/* https://packaging.python.org/en/latest/specifications/direct-url-data-structure/ */
static const ckpt_json *direct_url(ckpt_job *job, ckpt_entry *info)
{
    ckpt_entry *file = ckpt_child(job, info, "direct_url.json");
    return ckpt_is_file(file) ? ckpt_peek_json(job, file) : NULL;
}

static const char *requirement(ckpt_job *job, ckpt_entry *info, const ckpt_project *project)
{
    ckpt_arena *arena = ckpt_scratch(job);
    const char *name = ckpt_arena_text(arena, project->name);
    const ckpt_json *origin = direct_url(job, info);
    const char *url = ckpt_json_string_at(origin, "url");
    if (!url || !ckpt_text_matches(url, "[a-z]*:*"))
        return ckpt_shell_quote(arena, ckpt_arena_printf(arena, "%s%s%s", name,
                                                         project->version.size ? "==" : "",
                                                         ckpt_arena_text(arena, project->version)));

    /* The address may hold a password or a signed query, which no report should. */
    if (ckpt_text_starts(url, "http"))
        url = ckpt_url_shown(arena, url);
    const ckpt_json *repository = ckpt_json_member(origin, "vcs_info");
    const char *vcs = ckpt_json_string_at(repository, "vcs");
    const char *commit = ckpt_json_string_at(repository, "commit_id");
    const char *folder = ckpt_json_string_at(origin, "subdirectory");
    if (vcs && commit)
        url = ckpt_arena_printf(arena, "%s+%s@%s", vcs, url, commit);
    if (folder)
        url = ckpt_arena_printf(arena, "%s#subdirectory=%s", url, folder);
    if (ckpt_json_is(ckpt_json_member(ckpt_json_member(origin, "dir_info"), "editable"),
                     CKPT_JSON_TRUE))
        return ckpt_arena_printf(arena, "-e %s", ckpt_shell_quote(arena, url));
    return ckpt_shell_quote(arena, ckpt_arena_printf(arena, "%s @ %s", name, url));
}

static bool is_debian_folder(const ckpt_entry *site)
{
    return ckpt_text_is(site->name, "dist-packages") && ckpt_text_is(site->parent->name, "python3");
}

bool ckpt_came_as_wheel(ckpt_job *job, ckpt_entry *info, const char *installer)
{
    static const char *const packagers[] = {"conda", "debian", "rpm", NULL};
    if (ckpt_text_matches_any(installer, packagers) ||
        (!installer[0] && is_debian_folder(info->parent)))
        return false;
    const char *url = ckpt_json_string_at(direct_url(job, info), "url");
    return !url || ckpt_text_matches(url, "*.whl*");
}

/* The caches are bypassed: uv links installed files to its cache, which then shares the damage. */
const char *ckpt_reinstall_distribution(ckpt_job *job, ckpt_entry *info,
                                        const ckpt_project *project, const char *installer)
{
    ckpt_arena *arena = ckpt_scratch(job);
    ckpt_entry *site = info->parent;
    char path[PATH_MAX];
    bool is_rpm = ckpt_text_is(installer, "rpm");
    bool is_debian = ckpt_text_is(installer, "debian") || (!installer[0] && is_debian_folder(site));
    if ((is_rpm || is_debian) && ckpt_entry_store_path(info, NULL, path) == 0)
        return ckpt_arena_printf(arena, "%s %s%s)\"",
                                 is_rpm ? "dnf reinstall \"$(rpm -qf"
                                        : "apt-get install --reinstall \"$(dpkg-query -S",
                                 ckpt_shell_quote(arena, path), is_rpm ? "" : " | cut -d: -f1");
    if (ckpt_text_is(installer, "conda"))
        return ckpt_arena_printf(arena, "conda install --force-reinstall --no-deps %s",
                                 requirement(job, NULL, project));
    if (ckpt_text_is(installer, "uv"))
        return ckpt_arena_printf(
            arena, "uv pip install --python %s --reinstall --no-deps --no-cache %s%s",
            interpreter(job, site), destination(job, site, true), requirement(job, info, project));
    return ckpt_arena_printf(
        arena, "%s -m pip install --force-reinstall --no-deps --no-cache-dir %s%s",
        interpreter(job, site), destination(job, site, false), requirement(job, info, project));
}

const char *ckpt_uninstall_distribution(ckpt_job *job, ckpt_entry *site,
                                        const ckpt_project *project, const char *installer)
{
    ckpt_arena *arena = ckpt_scratch(job);
    const char *name = ckpt_shell_quote(arena, ckpt_arena_text(arena, project->name));
    if (ckpt_text_is(installer, "uv"))
        return ckpt_arena_printf(arena, "uv pip uninstall --python %s %s", interpreter(job, site),
                                 name);
    return ckpt_arena_printf(arena, "%s -m pip uninstall -y %s", interpreter(job, site), name);
}

/* The history begins with the command that made the environment. */
static const char *conda_tool(ckpt_job *job, ckpt_entry *meta)
{
    ckpt_entry *history = ckpt_child(job, meta, "history");
    ckpt_bytes lines = ckpt_is_file(history) ? ckpt_head(job, history) : (ckpt_bytes){0};
    while (lines.size) {
        ckpt_bytes line = ckpt_bytes_split(&lines, '\n');
        if (!ckpt_bytes_starts(line, CKPT_LITERAL("# cmd: ")))
            continue;
        line = ckpt_bytes_after(line, strlen("# cmd: "));
        ckpt_bytes program = ckpt_bytes_split(&line, ' ');
        if (ckpt_bytes_ends(program, CKPT_LITERAL("micromamba")))
            return "micromamba";
        return ckpt_bytes_ends(program, CKPT_LITERAL("mamba")) ? "mamba" : "conda";
    }
    return "conda";
}

const char *ckpt_reinstall_conda(ckpt_job *job, ckpt_entry *record, const char *channel)
{
    ckpt_arena *arena = ckpt_scratch(job);
    char prefix[PATH_MAX]; /* absolute, since a bare name would be that of an environment */
    if (ckpt_entry_store_path(record->parent->parent, NULL, prefix) != 0)
        return "reinstall the package";
    char spec[NAME_MAX + 1];
    (void)snprintf(spec, sizeof spec, "%.*s", (int)(strlen(record->name) - strlen(".json")),
                   record->name);
    for (int i = 0; i < 2 && strchr(spec, '-'); i++)
        *strrchr(spec, '-') = '=';
    /* A private channel's address may hold a password or a token, which no report should. */
    bool has_channel = channel && ckpt_text_matches(channel, "[a-zA-Z0-9]*") &&
                       !strchr(channel, '@') && !strstr(channel, "/t/");
    return ckpt_arena_printf(arena, "%s install --prefix %s --force-reinstall --no-deps %s%s%s%s",
                             conda_tool(job, record->parent), ckpt_shell_quote(arena, prefix),
                             has_channel ? "-c " : "",
                             has_channel ? ckpt_shell_quote(arena, channel) : "",
                             has_channel ? " " : "", ckpt_shell_quote(arena, spec));
}

void ckpt_advise_pip_check(ckpt_job *job, ckpt_entry *site, const char *installer)
{
    const char *given = ckpt_settings_of(job)->python;
    const char *python =
        given ? ckpt_shell_quote(ckpt_scratch(job), given) : interpreter(job, site);
    bool is_uv = ckpt_text_is(installer, "uv"); /* its environments have no pip */
    ckpt_declare_advice(job, "if an import still fails, look for a version mismatch: %s%s%s",
                        is_uv ? "uv pip check --python " : "", python,
                        is_uv ? "" : " -m pip check");
}
