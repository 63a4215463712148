/* The wheel that a file was installed from, through pip, so that the user's index settings hold. */
#include <errno.h>

#include "repair/sources/download.h"

/* As `-m pip`, but without the current folder on the path, which may be any download's. */
static const char launcher[] = "import sys\n"
                               "if sys.path[0] == '': del sys.path[0]\n"
                               "import runpy\n"
                               "runpy.run_module('pip', run_name='__main__', alter_sys=True)\n";

/* An sdist would be built, which runs its code. The cache may be where the damage came from. */
static const char *const download_words[] = {
    "download", "--no-deps", "--only-binary=:all:", "--no-input", "--no-cache-dir",
    "--quiet",  NULL};

static const char *const variables[] = {
    "PYTHONDONTWRITEBYTECODE=1", "PIP_DISABLE_PIP_VERSION_CHECK=1", "PIP_REQUIRE_HASHES=0", NULL};

typedef struct {
    ckpt_arena *arena;
    ckpt_strings words;
} command;

static void add(command *line, const char *const *words)
{
    for (; *words; words++)
        (void)CKPT_PUSH(line->arena, &line->words, *words);
}

static void add_option(command *line, const char *option, ckpt_bytes value)
{
    (void)CKPT_PUSH(
        line->arena, &line->words,
        ckpt_arena_printf(line->arena, "--%s=%s", option, ckpt_arena_text(line->arena, value)));
}

static ckpt_program_end run(command *line)
{
    if (!CKPT_PUSH(line->arena, &line->words, NULL) || line->arena->state != CKPT_ARENA_OK)
        return (ckpt_program_end){ENOMEM};
    return ckpt_program_run(line->arena, &(ckpt_program){line->words.items, variables});
}

/* "cp311-abi3-manylinux_2_17_x86_64.manylinux2014_x86_64" */
static void add_tag(command *line, const char *tag)
{
    ckpt_bytes platforms = ckpt_bytes_of(tag);
    ckpt_bytes python = ckpt_bytes_split(&platforms, '-');
    ckpt_bytes abi = ckpt_bytes_split(&platforms, '-');
    add_option(line, "implementation", ckpt_bytes_first(python, 2));
    if (python.size > strlen("py3")) {
        add_option(line, "python-version", ckpt_bytes_after(python, 2));
        add(line, (const char *[]){"--ignore-requires-python", NULL});
    }
    add_option(line, "abi", abi);
    while (platforms.size)
        add_option(line, "platform", ckpt_bytes_split(&platforms, '.'));
}

/* With `pip_python`, that interpreter's pip runs in the origin's, whose settings it then has. */
static ckpt_program_end run_pip_download(ckpt_arena *arena, const ckpt_origin *origin,
                                         const char *pip_python, const char *tag,
                                         const char *folder)
{
    command line = {arena};
    add(&line, (const char *[]){pip_python ? pip_python : origin->python, "-c", launcher, NULL});
    if (pip_python)
        add_option(&line, "python", ckpt_bytes_of(origin->python));
    add(&line, download_words);
    add_option(&line, "dest", ckpt_bytes_of(folder));
    if (tag)
        add_tag(&line, tag);
    /* In brackets, no version can make it look like the name of an archive. */
    const char *requirement = ckpt_arena_printf(arena, "%s (==%s)", origin->name, origin->version);
    add(&line, (const char *[]){"--", requirement, NULL});
    return run(&line);
}

/* uv's environments have no pip, and it may be pip that is damaged. */
static bool lacks_pip(ckpt_program_end end)
{
    return !end.error && end.status != 0 && !strstr(end.error_output, "ERROR: No matching");
}

static void fetch_wheel(ckpt_repair *repair, const ckpt_origin *origin, const char *tag,
                        ckpt_download *download)
{
    ckpt_arena *arena = &repair->arena;
    const char *folder = ckpt_download_folder(repair);
    download->is_tried = true;
    if (!folder)
        return;
    ckpt_program_end end = run_pip_download(arena, origin, NULL, tag, folder);
    if (lacks_pip(end)) {
        ckpt_program_end second = run_pip_download(arena, origin, "python3", tag, folder);
        end = second.error || lacks_pip(second) ? end : second;
    }
    if (ckpt_program_succeeded(end))
        download->copy = (ckpt_copy){&ckpt_local_store, folder, folder, {.kind = CKPT_KIND_FOLDER}};
    else
        download->error_text = ckpt_program_failure(arena, "pip download", end, "ERROR:");
}

static const char *search_wheel(ckpt_repair *repair, ckpt_damaged_file *damaged, const char *tag)
{
    const ckpt_origin *origin = &damaged->from.origin;
    if (!ckpt_is_plain_word(origin->name, "._-") || !ckpt_is_plain_word(origin->version, "._+!"))
        return "its record has no name and version that an index could have";
    ckpt_download *download = ckpt_download_of(
        repair, ckpt_arena_printf(&repair->arena, "pip %s %s %s %s", origin->name, origin->version,
                                  tag ? tag : "", origin->python));
    if (download && !download->is_tried)
        fetch_wheel(repair, origin, tag, download);
    if (!download || !download->copy.store)
        return download ? download->error_text : NULL;
    ckpt_search_wheels(repair, &download->copy, damaged);
    return "the index's wheel has no file of its name and size; reinstall the package";
}

static const char *fetch_preferred_wheel(ckpt_repair *repair, ckpt_damaged_file *damaged)
{
    return search_wheel(repair, damaged, NULL);
}

/* Not the first try, since some projects publish a wheel under other tags than it holds. */
static const char *fetch_tagged_wheel(ckpt_repair *repair, ckpt_damaged_file *damaged)
{
    const char *tag = damaged->from.origin.tag;
    bool is_specific = ckpt_is_plain_word(tag, "._-") && ckpt_text_matches(tag, "?*-?*-?*") &&
                       !ckpt_text_ends(tag, "-any");
    return is_specific ? search_wheel(repair, damaged, tag) : NULL;
}

const ckpt_provider ckpt_pip_provider = {
    .fetch = {fetch_preferred_wheel, fetch_tagged_wheel},
    .keeps_first_failure = true,
    .search_packages = ckpt_search_wheels,
    .advice =
        "it takes its wheel, or another copy: add --download, or name their folder with --from",
};
