#include "python/installed.h"
#include "common/outer_records.h"
#include "python/elf.h"
#include "python/source.h"

/*
 * What images drop to save space, and a pattern for --allow that passes it. Whoever deletes test/
 * deletes tests/ too, so that pattern takes in both.
 */
static const struct {
    const char *path, *allowed;
} slimmings[] = {
    {"*/tests/*", "*/tests/*"},         {"*/test/*", "*/test[s/]*"},
    {"*/idle_test/*", "*/idle_test/*"}, {"*.a", "*.a"},
    {"*.js.map", "*.js.map"},
};

bool ckpt_is_library_folder(const ckpt_entry *folder)
{
    static const char *const names[] = {"python[23].[0-9]*", "pypy[23].[0-9]*", NULL};
    return ckpt_is_folder(folder) && folder->parent &&
           ckpt_text_starts(folder->parent->name, "lib") &&
           ckpt_text_matches_any(folder->name, names);
}

bool ckpt_is_test_folder(const ckpt_entry *folder)
{
    static const char *const names[] = {"test",     "tests",     "idle_test",
                                        "testdata", "test_data", NULL};
    return ckpt_is_folder(folder) && ckpt_text_matches_any(folder->name, names);
}

static const char *slimming_of(ckpt_job *job, const char *path)
{
    const char *rooted = ckpt_arena_printf(ckpt_scratch(job), "/%s", path);
    for (size_t i = 0; i < CKPT_COUNT(slimmings); i++)
        if (ckpt_text_matches(rooted, slimmings[i].path))
            return slimmings[i].allowed;
    return NULL;
}

/* Returns the finding if it is an error, which calls for a next step. */
static ckpt_finding *flag_missing(const ckpt_inventory *inventory, const char *path)
{
    const ckpt_install *install = inventory->install;
    ckpt_finding *finding =
        ckpt_flag(inventory->job, CKPT_MISSING, ckpt_absent(inventory->root, path),
                  "%s lists this file, but it is not there", install->project);
    if (install->trust == CKPT_TRUST_STRICT || ckpt_names_module(path))
        return finding;
    ckpt_lower(finding, CKPT_NOTE); /* a system packager has dropped it */
    return NULL;
}

static void note_absence(ckpt_inventory *inventory, const char *path)
{
    ckpt_job *job = inventory->job;
    if (inventory->install->trust > CKPT_TRUST_LOOSE)
        return;
    if (slimming_of(job, path))
        CKPT_PUSH(ckpt_scratch(job), &inventory->slimmed,
                  ckpt_arena_string(ckpt_scratch(job), path));
    else
        ckpt_advise(job, flag_missing(inventory, path), "%s", inventory->install->reinstall);
}

static bool may_hold_wanted(const ckpt_inventory *inventory, const ckpt_entry *folder)
{
    return inventory->is_target || ckpt_is_of_concern(folder);
}

static void enter_folder(ckpt_inventory *inventory, ckpt_bytes path)
{
    if (inventory->folder && ckpt_bytes_equal(path, inventory->folder_path))
        return;
    ckpt_arena *arena = ckpt_scratch(inventory->job);
    inventory->folder_path = ckpt_arena_copy(arena, path);
    inventory->folder = inventory->root;
    inventory->has_folder = true;
    while (path.size && inventory->has_folder && may_hold_wanted(inventory, inventory->folder)) {
        const char *name = ckpt_arena_text(arena, ckpt_bytes_split(&path, '/'));
        ckpt_entry *child = ckpt_child(inventory->job, inventory->folder, name[0] ? name : ".");
        inventory->has_folder = ckpt_is_folder(child);
        if (inventory->has_folder)
            inventory->folder = child;
    }
}

static bool is_wanted(const ckpt_inventory *inventory, const ckpt_entry *entry)
{
    return ckpt_is_wanted(entry) ||
           (inventory->is_target && !ckpt_is_marked(entry, CKPT_MARK_EXCLUDED));
}

/* Python rewrites its caches at will, so those are judged as bytecode and never by a record. */
static bool is_cache(const ckpt_inventory *inventory, const char *name)
{
    if (!ckpt_text_ends(name, ".pyc") && !ckpt_text_ends(name, ".pyo"))
        return false;
    return ckpt_bytes_ends(inventory->folder_path, CKPT_LITERAL("__pycache__/")) ||
           !inventory->has_folder ||
           ckpt_childf(inventory->job, inventory->folder, "%.*s", (int)strlen(name) - 1, name);
}

ckpt_entry *ckpt_inventory_require(ckpt_inventory *inventory, const char *path)
{
    const char *name = ckpt_path_name(path);
    if (!name[0] || !ckpt_path_stays_inside(path))
        return NULL;
    enter_folder(inventory, (ckpt_bytes){(const uint8_t *)path, (size_t)(name - path)});
    if (!may_hold_wanted(inventory, inventory->folder) || is_cache(inventory, name))
        return NULL;
    ckpt_entry *entry =
        inventory->has_folder ? ckpt_child(inventory->job, inventory->folder, name) : NULL;
    if (!is_wanted(inventory, entry ? entry : inventory->folder))
        return NULL;
    if (!entry)
        note_absence(inventory, path);
    return entry;
}

/* What a row such as ../../../bin/tool names, if that is the environment's own bin. */
static ckpt_entry *script_of(const ckpt_inventory *inventory, const char *path)
{
    const ckpt_entry *site = inventory->root;
    const char *name = ckpt_path_below("../../../bin", path);
    if (!name || !ckpt_is_site_folder(site) || !ckpt_is_library_folder(site->parent) ||
        inventory->install->trust > CKPT_TRUST_LOOSE)
        return NULL;
    ckpt_entry *script = ckpt_childf(inventory->job, site->parent->parent->parent, "bin/%s", name);
    bool is_of_concern = ckpt_is_wanted(site) ? !ckpt_is_marked(script, CKPT_MARK_EXCLUDED)
                                              : is_wanted(inventory, script);
    return ckpt_is_file(script) && is_of_concern ? script : NULL;
}

static bool is_cut_script(ckpt_bytes text)
{
    ckpt_bytes first_line = ckpt_bytes_split(&text, '\n');
    return !text.size || (ckpt_bytes_contain(first_line, "python") && ckpt_source_breaks_off(text));
}

/*
 * A script's hash proves nothing, since its first line is rewritten when an environment moves, and
 * images leave scripts out. But a shell runs an empty one with success.
 */
static void check_script(const ckpt_inventory *inventory, ckpt_entry *script,
                         uint64_t recorded_size)
{
    ckpt_job *job = inventory->job;
    const char *project = inventory->install->project;
    ckpt_bytes head = ckpt_head(job, script);
    uint64_t size = script->stat.size;
    bool is_cut = ckpt_bytes_starts(head, CKPT_LITERAL("#!"))
                      ? size <= CKPT_HEAD_SIZE && is_cut_script(head)
                      : size == 0 || ckpt_elf_end(job, script) > size;
    ckpt_finding *finding = NULL;
    if (is_cut && size < recorded_size)
        finding = ckpt_flag(job, CKPT_TRUNCATED, ckpt_at(script, size), "this program of %s is %s",
                            project, size ? "cut short" : "empty");
    else if (size && ckpt_bytes_all_zero(head))
        finding = ckpt_flag(job, CKPT_CHECKSUM, ckpt_at(script, 0),
                            "zeros stand in place of this program of %s", project);
    ckpt_advise(job, finding, "%s", inventory->install->reinstall);
}

void ckpt_inventory_expect(ckpt_inventory *inventory, const ckpt_record_row *row)
{
    ckpt_entry *script = script_of(inventory, row->path);
    if (script)
        check_script(inventory, script, row->size);
    ckpt_entry *file = ckpt_inventory_require(inventory, row->path);
    if (!ckpt_is_file(file)) {
        if (file)
            note_absence(inventory, row->path);
        return;
    }
    ckpt_take(inventory->job, file, CKPT_ROLE_DATA);
    ckpt_claim_exclusively(inventory->job, file);
    ckpt_expect(inventory->job, &(ckpt_expectation){.file = file,
                                                    .hash_kind = row->hash_kind,
                                                    .hash = row->hash,
                                                    .size = row->size,
                                                    .context = inventory->install});
    ckpt_modules *modules = inventory->install->modules;
    if (modules && ckpt_names_module(file->name))
        CKPT_PUSH(ckpt_lasting(inventory->job), &modules->files, file);
    inventory->count++;
}

void ckpt_inventory_finish(ckpt_inventory *inventory)
{
    ckpt_job *job = inventory->job;
    /* These come last, so that a flood of them cannot crowd out a module. */
    CKPT_EACH (path, &inventory->slimmed)
        ckpt_advise(job, flag_missing(inventory, *path),
                    "if that is on purpose, pass --allow 'missing:%s'; otherwise %s",
                    slimming_of(job, *path), inventory->install->reinstall);
}
