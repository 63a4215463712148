/*
 * A distribution that pip, uv or a system packager installed: NAME-VERSION.dist-info.
 * https://packaging.python.org/en/latest/specifications/recording-installed-packages/
 *
 *     METADATA   name and version
 *     INSTALLER  who wrote RECORD, and so how far it can be trusted
 *     RECORD     a path, a hash and a size for each file, relative to the folder above
 *
 * Not seen: rows lost at a line end, files without a hash, changes outside site-packages,
 * and an edit of the same length or longer, which looks deliberate once the mtime has moved.
 */
#include "formats.h"
#include "python/conflicts.h"
#include "python/reinstall.h"

enum { PACKAGE_DEPTH = 3 };

typedef struct {
    ckpt_entry *info;
    ckpt_project project;
    const char *installer, *reinstall;
    ckpt_inventory inventory;
    bool hashes_metadata;
} distribution;

static bool is_dist_info(const ckpt_entry *entry, ckpt_project *project)
{
    return ckpt_is_folder(entry) && ckpt_text_ends(entry->name, ".dist-info") &&
           ckpt_project_of(ckpt_bytes_of(entry->name), project);
}

/* A package's private copy of another, or its test data. Nobody keeps such a RECORD true. */
static bool is_vendored(ckpt_job *job, const ckpt_entry *info)
{
    if (ckpt_is_site_folder(info->parent))
        return false;
    size_t depth = 0;
    for (ckpt_entry *above = info->parent->parent; above; above = above->parent)
        if (ckpt_is_site_folder(above) || ckpt_is_library_folder(above) ||
            (depth++ < PACKAGE_DEPTH && ckpt_child(job, above, "__init__.py")))
            return true;
    return false;
}

/* A user who names a RECORD means its distribution. */
static bool is_named_record(const ckpt_entry *entry)
{
    return entry && ckpt_is_marked(entry, CKPT_MARK_TARGET) &&
           ckpt_text_is(entry->name, "RECORD") &&
           !ckpt_is_marked(entry->parent, CKPT_MARK_WANTED | CKPT_MARK_EXCLUSIVE);
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    ckpt_project project;
    const ckpt_entry *info = is_named_record(entry) ? entry->parent : entry;
    /* For a target within site-packages, all its distributions act as one. */
    bool fits = ckpt_is_wanted(entry)
                    ? is_dist_info(info, &project) && !is_vendored(job, info)
                    : ckpt_is_site_folder(entry) && ckpt_is_marked(entry, CKPT_MARK_ABOVE);
    return (ckpt_bid){fits ? CKPT_BID_FINAL : CKPT_BID_NONE};
}

static const char *read_installer(ckpt_job *job, ckpt_entry *info)
{
    ckpt_entry *file = ckpt_child(job, info, "INSTALLER");
    ckpt_bytes text = ckpt_is_file(file) ? ckpt_head(job, file) : (ckpt_bytes){0};
    ckpt_bytes line = ckpt_bytes_trim(ckpt_bytes_split(&text, '\n'));
    return ckpt_arena_text(ckpt_scratch(job),
                           ckpt_bytes_first(ckpt_bytes_split(&line, ' '), NAME_MAX));
}

/* Whether `site` lies in a package that conda has unpacked into its cache. */
static bool is_in_conda_cache(ckpt_job *job, ckpt_entry *site)
{
    if (!ckpt_is_site_folder(site))
        return false;
    ckpt_entry *top = site->parent;
    return ckpt_child(job, ckpt_is_library_folder(top) ? top->parent->parent : top,
                      "info/paths.json");
}

static ckpt_trust trust_in(ckpt_job *job, const distribution *dist)
{
    static const char *const packagers[] = {"", "debian", "rpm", NULL};
    if (ckpt_text_is(dist->installer, "conda") || is_in_conda_cache(job, dist->info->parent))
        return CKPT_TRUST_FOREIGN;
    return ckpt_text_matches_any(dist->installer, packagers) ? CKPT_TRUST_LOOSE : CKPT_TRUST_STRICT;
}

static void flag_leftover(ckpt_job *job, ckpt_entry *stale, const ckpt_entry *in_force)
{
    ckpt_finding *finding =
        ckpt_flag(job, CKPT_LEFTOVER, ckpt_in(stale),
                  "two versions are installed, and the files are those of %s; Python may report "
                  "either version",
                  in_force->name);
    ckpt_advise(job, finding, "remove the older record: rm -r -- %s",
                ckpt_shell_quote(ckpt_scratch(job), ckpt_path_of(job, stale)));
}

static bool is_superseded(ckpt_job *job, const distribution *dist)
{
    ckpt_entries rivals = ckpt_project_rivals(job, dist->info->parent, &dist->project);
    const ckpt_entry *in_force = ckpt_project_in_force(job, dist->info, rivals);
    if (in_force != dist->info) {
        flag_leftover(job, dist->info, in_force);
        return true;
    }
    CKPT_EACH (rival, &rivals) /* those that no artifact of their own speaks for */
        if (ckpt_text_ends((*rival)->name, ".egg-info") ||
            ckpt_is_marked(*rival, CKPT_MARK_EXCLUSIVE))
            flag_leftover(job, *rival, in_force);
    return false;
}

/* A last row without a line end is whole if it can have lost no digits and no rows after it. */
static bool looks_cut(const distribution *dist, const ckpt_record_row *row, bool lists_itself)
{
    const ckpt_entry *file = ckpt_child(dist->inventory.job, dist->info->parent, row->path);
    return !lists_itself || (row->hash_kind && ckpt_is_file(file) && file->stat.size > row->size);
}

static void read_record(ckpt_job *job, distribution *dist, ckpt_entry *record)
{
    const char *own_path = ckpt_path_join(ckpt_scratch(job), dist->info->name, "RECORD");
    const char *metadata_path = ckpt_path_join(ckpt_scratch(job), dist->info->name, "METADATA");
    bool lists_itself = false;
    ckpt_record_rows rows = ckpt_record_rows_open(job, record);
    for (ckpt_record_row row; ckpt_record_rows_next(&rows, &row) && !ckpt_interrupted(job);) {
        bool is_itself = ckpt_text_is(row.path, own_path);
        lists_itself |= is_itself;
        if (rows.is_unterminated && looks_cut(dist, &row, lists_itself)) {
            ckpt_fault_set(&rows.fault, CKPT_FAULT_CUT, rows.row_offset,
                           "the file ends within a row");
        } else if (row.hash_kind && !is_itself) {
            dist->hashes_metadata |= ckpt_text_is(row.path, metadata_path);
            ckpt_inventory_expect(&dist->inventory, &row);
            ckpt_conflict_check_editable(&dist->inventory, row.path);
        }
    }
    const ckpt_install *install = dist->inventory.install;
    if (install->trust == CKPT_TRUST_SUPERSEDED)
        return;
    ckpt_advise(job, ckpt_record_rows_flag(job, record, &rows), "%s", dist->reinstall);
    if (rows.unsupported.kind)
        ckpt_declare_unproven(job, record);
    if (!lists_itself && !rows.fault.kind && install->trust == CKPT_TRUST_STRICT)
        ckpt_lower(ckpt_flag(job, CKPT_TRUNCATED, ckpt_at(record, record->stat.size),
                             "does not list itself, so it may have lost its last rows"),
                   CKPT_WARNING);
}

static bool has_field(ckpt_bytes lines, const char *pattern, ckpt_arena *arena)
{
    while (lines.size)
        if (ckpt_text_matches(ckpt_arena_text(arena, ckpt_bytes_split(&lines, '\n')), pattern))
            return true;
    return false;
}

/* Where no hash covers it, METADATA must at least give what importlib.metadata is asked for. */
static ckpt_finding *check_metadata(ckpt_job *job, const distribution *dist)
{
    ckpt_entry *file = ckpt_child(job, dist->info, "METADATA");
    bool is_trusted = dist->hashes_metadata && dist->inventory.install->trust <= CKPT_TRUST_LOOSE;
    if (!ckpt_is_file(file)) {
        if (is_trusted && dist->inventory.install->trust == CKPT_TRUST_STRICT)
            return NULL; /* its row has said so */
        return ckpt_flag(job, CKPT_MISSING, ckpt_absent(dist->info, "METADATA"),
                         "every distribution needs this file, which holds its version");
    }
    ckpt_bytes text;
    if (is_trusted || !ckpt_load(job, file, 0, file->stat.size, &text))
        return NULL;
    if (has_field(text, "[Nn]ame:*", ckpt_scratch(job)) &&
        has_field(text, "[Vv]ersion:*", ckpt_scratch(job)))
        return NULL;
    return ckpt_flag(job, text.size ? CKPT_MALFORMED : CKPT_TRUNCATED, ckpt_in(file),
                     "lacks the field Name or Version");
}

static ckpt_modules *new_modules(ckpt_job *job, const distribution *dist)
{
    ckpt_arena *lasting = ckpt_lasting(job);
    ckpt_modules *modules = CKPT_NEW(lasting, ckpt_modules);
    if (!modules)
        return NULL;
    modules->site = dist->info->parent;
    modules->install = ckpt_arena_string(lasting, dist->reinstall);
    modules->uninstall = ckpt_arena_string(
        lasting, ckpt_uninstall_distribution(job, modules->site, &dist->project, dist->installer));
    return modules;
}

/* Returns how many files it has hashes of. */
static uint64_t describe_distribution(ckpt_job *job, ckpt_entry *info, bool is_artifact)
{
    distribution dist = {.info = info, .installer = ""};
    ckpt_arena *lasting = ckpt_lasting(job);
    ckpt_install *install = CKPT_NEW(lasting, ckpt_install);
    if (!install || !is_dist_info(info, &dist.project))
        return 0;
    dist.installer = read_installer(job, info);
    ckpt_entry *record = ckpt_child(job, info, "RECORD");
    if (!is_artifact && is_named_record(record))
        return 0;
    ckpt_bytes name = dist.project.name;
    ckpt_bytes version = dist.project.version;
    dist.reinstall = ckpt_reinstall_distribution(job, info, &dist.project, dist.installer);
    bool is_wheel = ckpt_came_as_wheel(job, info, dist.installer);
    *install = (ckpt_install){
        .trust = is_superseded(job, &dist) ? CKPT_TRUST_SUPERSEDED : trust_in(job, &dist),
        .mtime = record ? record->stat.mtime : 0,
        .project = ckpt_arena_printf(lasting, "%.*s %.*s", (int)name.size, name.data,
                                     (int)version.size, version.data),
        .reinstall = ckpt_arena_string(
            lasting,
            is_wheel ? ckpt_download_step(job, info->parent, dist.reinstall) : dist.reinstall),
        .wheel_info = is_wheel ? info : NULL};
    if (install->trust == CKPT_TRUST_STRICT)
        install->modules = new_modules(job, &dist);
    dist.inventory = (ckpt_inventory){.job = job,
                                      .install = install,
                                      .root = info->parent,
                                      .is_target = ckpt_is_marked(info, CKPT_MARK_TARGET) ||
                                                   is_named_record(record)};
    if (ckpt_is_file(record)) /* system packagers delete it, so that pip cannot uninstall */
        read_record(job, &dist, record);
    if (install->trust != CKPT_TRUST_SUPERSEDED && is_artifact)
        ckpt_advise(job, check_metadata(job, &dist), "%s", dist.reinstall);
    ckpt_inventory_finish(&dist.inventory);
    if (dist.inventory.count)
        ckpt_advise_pip_check(job, info->parent, dist.installer);
    if (!is_artifact)
        return dist.inventory.count;

    ckpt_declare_title(job, "Python distribution %s", install->project);
    if (dist.installer[0])
        ckpt_declare_writer(job, "%s", dist.installer);
    ckpt_take_tree(job, info, dist.inventory.count ? CKPT_ROLE_INDEX : CKPT_ROLE_DATA);
    return dist.inventory.count;
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    if (!ckpt_is_site_folder(subject->entry)) {
        ckpt_entry *info = ckpt_is_folder(subject->entry) ? subject->entry : subject->folder;
        ckpt_declare_count(job, describe_distribution(job, info, true));
        return;
    }
    uint64_t count = 0;
    ckpt_entries entries = ckpt_children(job, subject->entry);
    CKPT_EACH (entry, &entries)
        if (!ckpt_is_marked(*entry, CKPT_MARK_WANTED | CKPT_MARK_EXCLUSIVE))
            count += describe_distribution(job, *entry, false);
    ckpt_declare_title(job, "installed Python distributions");
    ckpt_declare_count(job, count);
}

const ckpt_format ckpt_format_dist_info = {
    .name = "dist-info",
    .title = "Python distribution",
    .unit = "file",
    .stage = CKPT_STAGE_RECORD,
    .bid = bid,
    .describe = describe,
    .judge = ckpt_installed_judge,
    .trace = ckpt_installed_trace,
};
