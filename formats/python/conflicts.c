#include "python/conflicts.h"

#include "common/outer_records.h"

enum { DEEPEST_PACKAGE = 32 };

static const ckpt_expectation *next_install(const ckpt_expectation *expected)
{
    return ckpt_judged_by(expected, ckpt_installed_judge);
}

static const ckpt_expectation *expectation_of(const ckpt_entry *file, const ckpt_install *install)
{
    const ckpt_expectation *expected = next_install(file->expected);
    while (expected && expected->context != install)
        expected = next_install(expected->next);
    return expected;
}

static const char *quoted_path(ckpt_job *job, const ckpt_entry *entry)
{
    return ckpt_shell_quote(ckpt_scratch(job), ckpt_path_of(job, entry));
}

/* The package in `site` that a module is code of. Careless wheels all ship some other folders. */
static const ckpt_entry *package_of(const ckpt_entry *file, const ckpt_entry *site)
{
    static const char *const strays[] = {"doc",     "docs",       "example", "examples",
                                         "scripts", "benchmarks", NULL};
    const ckpt_entry *top = file;
    for (; top->parent && top->parent != site; top = top->parent)
        if (ckpt_is_test_folder(top->parent))
            return NULL;
    return top != file && !ckpt_text_matches_any(top->name, strays) ? top : NULL;
}

/* For a file that two records list with different hashes. The size nearly always tells. */
static bool is_that_of(ckpt_job *job, const ckpt_expectation *own, const ckpt_expectation *other)
{
    uint64_t size = own->file->stat.size;
    if (size != own->size || size != other->size)
        return size == own->size;
    ckpt_bytes content;
    uint8_t hash[CKPT_HASH_MAX_SIZE];
    return size <= CKPT_MIB && ckpt_load(job, own->file, 0, size, &content) &&
           ckpt_hash(own->hash_kind, content, hash) &&
           memcmp(hash, own->hash, ckpt_hash_size(own->hash_kind)) == 0;
}

/* A module of the package that is this install's, where `other` has one of its own. */
static const ckpt_entry *module_kept(ckpt_job *job, const ckpt_install *install,
                                     const ckpt_install *other, const ckpt_entry *package)
{
    CKPT_EACH (file, &install->modules->files) {
        const ckpt_expectation *own = expectation_of(*file, install);
        const ckpt_expectation *rival = expectation_of(*file, other);
        if (own && rival && own->hash_kind == rival->hash_kind &&
            memcmp(own->hash, rival->hash, ckpt_hash_size(own->hash_kind)) != 0 &&
            package_of(*file, install->modules->site) == package && is_that_of(job, own, rival))
            return *file;
    }
    return NULL;
}

/*
 * One flavour that lies wholly over another imports, though not as the lower one. The parts of a
 * namespace package each bring an __init__.py, and any of those will do.
 */
void ckpt_conflict_check_overwritten(ckpt_job *job, const ckpt_expectation *own,
                                     const ckpt_install *winner)
{
    const ckpt_install *install = own->context;
    ckpt_entry *file = own->file;
    if (!install->modules || !winner->modules || !ckpt_names_module(file->name) ||
        ckpt_text_is(file->name, "__init__.py"))
        return;
    const ckpt_entry *package = package_of(file, install->modules->site);
    if (!package || atomic_exchange(&install->modules->is_reported, true))
        return;
    const ckpt_entry *kept = module_kept(job, install, winner, package);
    ckpt_finding *finding =
        kept ? ckpt_flag(job, CKPT_INCONSISTENT, ckpt_in(file),
                         "the package %s is a mixture: this file is from %s, and %s from %s",
                         package->name, winner->project, kept->name, install->project)
             : ckpt_lower(ckpt_flag(job, CKPT_INCONSISTENT, ckpt_in(file),
                                    "%s was installed over %s, so the package %s lacks what only "
                                    "the latter can do",
                                    winner->project, install->project, package->name),
                          CKPT_WARNING);
    ckpt_advise(job, finding, "to keep only %s: %s && %s", install->project,
                winner->modules->uninstall, install->modules->install);
}

/* Whether the interpreter of lib/python3.N would import it; `suffix` follows the module's name. */
static bool is_importable(ckpt_job *job, const char *suffix, const ckpt_entry *site)
{
    const char *library = ckpt_is_library_folder(site->parent) ? site->parent->name : "";
    const char *minor = ckpt_text_starts(library, "python3.") ? strchr(library, '.') + 1 : "*";
    return ckpt_text_is(suffix, "abi3.so") ||
           ckpt_text_matches(suffix,
                             ckpt_arena_printf(ckpt_scratch(job), "cpython-3%s-*.so", minor));
}

static void flag_extension(ckpt_job *job, ckpt_entry *extension, const ckpt_expectation *source)
{
    const ckpt_install *install = source->context, *stale = NULL;
    for (const ckpt_expectation *listed = next_install(extension->expected); listed;
         listed = next_install(listed->next)) {
        stale = listed->context;
        if (stale->trust != CKPT_TRUST_SUPERSEDED)
            return;
    }
    /* One that no record lists may have been compiled from this very source. */
    ckpt_finding *finding = ckpt_flag(
        job, stale ? CKPT_INCONSISTENT : CKPT_LEFTOVER, ckpt_in(extension),
        "this extension of %s is imported in place of %s of %s",
        stale ? stale->project : "no installed distribution", source->file->name, install->project);
    ckpt_advise(job, finding, "%srm -- %s",
                stale ? "" : "unless you compiled it: ", quoted_path(job, extension));
}

void ckpt_conflict_check_extension(ckpt_job *job, const ckpt_expectation *own)
{
    const ckpt_install *install = own->context;
    const char *name = own->file->name;
    if (!install->modules || !ckpt_text_ends(name, ".py") || !ckpt_is_wanted(own->file->parent))
        return;
    size_t stem_size = strlen(name) - strlen("py");
    const char *stem = ckpt_arena_printf(ckpt_scratch(job), "%.*s", (int)stem_size, name);
    ckpt_entries siblings = ckpt_children_from(job, own->file->parent, stem);
    CKPT_EACH (sibling, &siblings)
        if (ckpt_is_file(*sibling) && ckpt_is_wanted(*sibling) &&
            ckpt_text_ends((*sibling)->name, ".so") &&
            is_importable(job, (*sibling)->name + stem_size, install->modules->site))
            flag_extension(job, *sibling, own);
}

static bool holds_only_caches(ckpt_job *job, ckpt_entry *folder, unsigned depth)
{
    if (!ckpt_is_folder(folder) || folder->stat.is_link || depth == DEEPEST_PACKAGE)
        return false;
    ckpt_entries children = ckpt_children(job, folder);
    CKPT_EACH (child, &children)
        if (!ckpt_text_is((*child)->name, "__pycache__") &&
            !holds_only_caches(job, *child, depth + 1))
            return false;
    return true;
}

/* What follows the brace on the line that sets a dictionary, as setuptools writes it. */
static ckpt_bytes dictionary_of(ckpt_bytes source, const char *name)
{
    while (source.size) {
        ckpt_bytes line = ckpt_bytes_split(&source, '\n');
        if (ckpt_bytes_starts(ckpt_bytes_split(&line, '{'), ckpt_bytes_of(name)))
            return line;
    }
    return source;
}

void ckpt_conflict_check_editable(const ckpt_inventory *inventory, const char *path)
{
    ckpt_job *job = inventory->job;
    if (!ckpt_text_starts(path, "__editable___") || !ckpt_text_ends(path, "_finder.py") ||
        !inventory->install->modules)
        return;
    ckpt_entry *finder = ckpt_child(job, inventory->root, path);
    ckpt_bytes source;
    if (!ckpt_is_file(finder) || !ckpt_load(job, finder, 0, finder->stat.size, &source))
        return;
    ckpt_bytes namespaces = dictionary_of(source, "NAMESPACES");
    for (ckpt_bytes rest = dictionary_of(source, "MAPPING"); rest.size;) {
        ckpt_bytes_split(&rest, '\'');
        const char *name = ckpt_arena_text(ckpt_scratch(job), ckpt_bytes_split(&rest, '\''));
        if (!ckpt_bytes_starts(rest, CKPT_LITERAL(":")) || !name[0] || strpbrk(name, "./"))
            continue;
        ckpt_entry *folder = ckpt_child(job, inventory->root, name);
        if (!ckpt_is_wanted(folder) || !holds_only_caches(job, folder, 0) ||
            ckpt_bytes_contain(namespaces, ckpt_arena_printf(ckpt_scratch(job), "'%s':", name)))
            continue;
        ckpt_advise(job,
                    ckpt_flag(job, CKPT_INCONSISTENT, ckpt_in(folder),
                              "this folder holds no module, yet Python imports it in place of the "
                              "editable install of %s",
                              inventory->install->project),
                    "rm -r -- %s", quoted_path(job, folder));
    }
}
