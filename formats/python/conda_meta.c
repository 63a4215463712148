/*
 * A package that conda, mamba or micromamba installed: PREFIX/conda-meta/NAME-VERSION-BUILD.json.
 * The specification is PrefixRecord in conda/models/records.py.
 *
 *     "files": every path, relative to the prefix
 *     "paths_data": {"paths": [{"_path", "path_type", "sha256", "sha256_in_prefix",
 *                               "size_in_bytes"}]}
 *
 * The installer rewrites the prefix within some files, and only sha256_in_prefix is of the result.
 * A file without one is only looked for. The package's own RECORD dates from its build, so it is
 * set aside. Not seen: an edit that looks deliberate, as for dist-info.
 */
#include "common/outer_records.h"
#include "formats.h"
#include "python/installed.h"
#include "python/reinstall.h"

#define SITE "site-packages/"

typedef struct {
    ckpt_inventory inventory;
    ckpt_arena *arena; /* released after this package */
    const ckpt_json *files, *rows;
    const char *site; /* "lib/python3.12/site-packages/", if it has files there */
} package;

static bool is_record(const ckpt_entry *entry)
{
    return !ckpt_is_folder(entry) && entry->parent &&
           ckpt_text_is(entry->parent->name, "conda-meta") &&
           ckpt_text_matches(entry->name, "[!.-]*-*-*.json");
}

static ckpt_entry *records_around(ckpt_job *job, const ckpt_entry *library)
{
    return ckpt_child(job, library->parent->parent, "conda-meta");
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    bool fits = ckpt_is_wanted(entry) && is_record(entry);
    /* For a target that leaves conda-meta out, all packages act as one. */
    if (ckpt_is_of_concern(entry) && ckpt_is_library_folder(entry)) {
        const ckpt_entry *records = records_around(job, entry);
        fits = ckpt_is_folder(records) && !ckpt_is_wanted(records);
    }
    return (ckpt_bid){fits ? CKPT_BID_FINAL : CKPT_BID_NONE};
}

/* conda itself records a noarch package's files where the archive has them. */
static const char *path_of(const package *pkg, const ckpt_json *row)
{
    const char *path = pkg->rows ? ckpt_json_string_at(row, "_path") : ckpt_json_string(row);
    if (path && pkg->site && ckpt_text_starts(path, SITE))
        return ckpt_path_join(pkg->arena, pkg->site, path + strlen(SITE));
    if (path && ckpt_text_starts(path, "python-scripts/"))
        return ckpt_path_join(pkg->arena, "bin", strchr(path, '/') + 1);
    return path;
}

static const char *find_site(const package *pkg)
{
    CKPT_JSON_EACH (file, pkg->files) {
        const char *path = ckpt_json_string(file);
        const char *site = path && ckpt_text_starts(path, "lib") ? strstr(path, "/" SITE) : NULL;
        if (site)
            return ckpt_arena_printf(pkg->arena, "%.*s/" SITE, (int)(site - path), path);
    }
    return NULL;
}

/* The hash is none unless the row has one for the file as installed. */
static ckpt_record_row read_row(const char *path, const ckpt_json *json)
{
    ckpt_record_row row = {.path = path, .size = CKPT_UNKNOWN};
    const char *digits = ckpt_json_string_at(json, "sha256_in_prefix");
    if (digits && ckpt_hex_decode(ckpt_bytes_of(digits), row.hash, ckpt_hash_size(CKPT_SHA256)))
        row.hash_kind = CKPT_SHA256;
    /* The size is that before rewriting. */
    if (!digits || !ckpt_text_is(ckpt_json_string_at(json, "sha256"), digits) ||
        !ckpt_json_u64(ckpt_json_member(json, "size_in_bytes"), &row.size))
        row.size = CKPT_UNKNOWN;
    return row;
}

/* pip in a conda environment */

/* The name of the dist-info or egg-info directly in site-packages that `path` lies in. */
static bool info_name_of(const package *pkg, const char *path, ckpt_bytes *name,
                         ckpt_project *project)
{
    if (!path || !pkg->site || !ckpt_text_starts(path, pkg->site))
        return false;
    ckpt_bytes rest = ckpt_bytes_of(path + strlen(pkg->site));
    *name = ckpt_bytes_split(&rest, '/');
    return ckpt_project_of(*name, project);
}

/* Whether pip or uv has written its name into a dist-info folder that conda had put there. */
static bool is_reinstalled(const package *pkg, ckpt_entry *info)
{
    ckpt_job *job = pkg->inventory.job;
    ckpt_entry *file = ckpt_child(job, info, "INSTALLER");
    ckpt_bytes name = ckpt_is_file(file) ? ckpt_bytes_trim(ckpt_head(job, file)) : (ckpt_bytes){0};
    if (!ckpt_bytes_is(name, "pip") && !ckpt_bytes_is(name, "uv"))
        return false;
    /* Some packages keep the name of the tool that built them, but then the sizes agree. */
    const char *wanted = ckpt_arena_printf(pkg->arena, "%s%s/INSTALLER", pkg->site, info->name);
    CKPT_JSON_EACH (row, pkg->rows) {
        uint64_t size;
        if (ckpt_text_is(path_of(pkg, row), wanted) &&
            ckpt_json_u64(ckpt_json_member(row, "size_in_bytes"), &size))
            return size != file->stat.size;
    }
    return file->stat.mtime > pkg->inventory.install->mtime;
}

static bool has_any_module(const package *pkg)
{
    CKPT_JSON_EACH (file, pkg->files) {
        const char *path = ckpt_json_string(file);
        if (path && ckpt_text_starts(path, pkg->site) && !ckpt_text_ends(path, ".pyc") &&
            ckpt_child(pkg->inventory.job, pkg->inventory.root, path))
            return true;
    }
    return false;
}

/* pip upgrades and uninstalls what conda installed, and leaves conda's record behind. */
static bool is_replaced(const package *pkg, ckpt_entry *site)
{
    ckpt_job *job = pkg->inventory.job;
    CKPT_JSON_EACH (file, pkg->files) {
        ckpt_bytes name;
        ckpt_project project;
        if (!info_name_of(pkg, ckpt_json_string(file), &name, &project))
            continue;
        ckpt_entry *info = ckpt_child(job, site, ckpt_arena_text(pkg->arena, name));
        if (info)
            return is_reinstalled(pkg, info);
        project.version.size = 0; /* so that the same version under another spelling counts too */
        return ckpt_project_rivals(job, site, &project).count || !has_any_module(pkg);
    }
    return false;
}

/* Rows */

static void downgrade_tests(const package *pkg, const ckpt_entry *file)
{
    for (ckpt_entry *above = file->parent; above != pkg->inventory.root; above = above->parent)
        if (ckpt_is_test_folder(above))
            ckpt_downgrade_errors(above);
}

static void set_record_aside(const package *pkg, ckpt_entry *site, const char *path)
{
    ckpt_bytes name;
    ckpt_project project;
    if (!ckpt_text_ends(path, ".dist-info/RECORD") || !info_name_of(pkg, path, &name, &project))
        return;
    ckpt_entry *info = ckpt_child(pkg->inventory.job, site, ckpt_arena_text(pkg->arena, name));
    if (info)
        ckpt_claim_exclusively(pkg->inventory.job, info);
}

static void describe_row(package *pkg, const char *path, const ckpt_json *json)
{
    const char *type = ckpt_json_string_at(json, "path_type");
    ckpt_record_row row = read_row(path, json);
    bool is_link = ckpt_text_is(type, "softlink");
    if (ckpt_text_is(type, "directory") || ckpt_text_is(type, "pyc_file"))
        return;
    if (row.hash_kind && !is_link) {
        ckpt_inventory_expect(&pkg->inventory, &row);
        return;
    }
    ckpt_entry *file = ckpt_inventory_require(&pkg->inventory, path);
    if (file && is_link && !ckpt_is_folder(file)) /* what it names has a row of its own */
        ckpt_claim_exclusively(pkg->inventory.job, file);
    else if (file)
        downgrade_tests(pkg, file);
}

static ckpt_finding *describe_rows(package *pkg, ckpt_entry *record, ckpt_entry *site)
{
    ckpt_job *job = pkg->inventory.job;
    const ckpt_json *faulty = NULL;
    CKPT_JSON_EACH (row, pkg->rows ? pkg->rows : pkg->files) {
        const char *path = path_of(pkg, row);
        const char *digits = ckpt_json_string_at(row, "sha256_in_prefix");
        if (!faulty && (!path || (digits && digits[0] && !read_row(path, row).hash_kind)))
            faulty = row;
        if (!path || ckpt_interrupted(job))
            continue;
        set_record_aside(pkg, site, path);
        describe_row(pkg, path, row);
    }
    ckpt_inventory_finish(&pkg->inventory);
    return faulty ? ckpt_flag(job, CKPT_MALFORMED, ckpt_at(record, faulty->offset),
                              "a row lacks its path, or its hash is not 64 hex digits")
                  : NULL;
}

static const ckpt_install *install_of(ckpt_job *job, ckpt_entry *record, const ckpt_json *json)
{
    ckpt_arena *lasting = ckpt_lasting(job);
    ckpt_install *install = CKPT_NEW(lasting, ckpt_install);
    if (install)
        *install = (ckpt_install){
            .trust = CKPT_TRUST_STRICT,
            .mtime = record->stat.mtime,
            .project = ckpt_arena_printf(
                lasting, "%.*s", (int)(strlen(record->name) - strlen(".json")), record->name),
            .reinstall = ckpt_arena_string(
                lasting, ckpt_reinstall_conda(job, record, ckpt_json_string_at(json, "channel")))};
    return install;
}

static ckpt_finding *describe_contents(package *pkg, ckpt_entry *record, const ckpt_json *json)
{
    ckpt_job *job = pkg->inventory.job;
    const ckpt_json *rows = ckpt_json_member(ckpt_json_member(json, "paths_data"), "paths");
    pkg->rows = ckpt_json_is(rows, CKPT_JSON_ARRAY) && rows->count ? rows : NULL;
    pkg->files = ckpt_json_member(json, "files");
    if (!ckpt_json_string_at(json, "name"))
        return ckpt_flag(job, CKPT_MALFORMED, ckpt_in(record), "names no package");
    pkg->site = find_site(pkg);
    ckpt_entry *site = pkg->site ? ckpt_child(job, pkg->inventory.root, pkg->site) : NULL;
    if (site && is_replaced(pkg, site)) {
        ckpt_flag(job, CKPT_STALE, ckpt_in(record),
                  "pip has since replaced or removed this package");
        return NULL;
    }
    ckpt_finding *finding = describe_rows(pkg, record, site);
    if (site && pkg->inventory.count)
        ckpt_advise_pip_check(job, site, "conda");
    return finding;
}

/* Returns how many files it has hashes of. */
static uint64_t describe_package(ckpt_job *job, ckpt_entry *record)
{
    ckpt_arena arena;
    ckpt_arena_init_child(&arena, ckpt_scratch(job));
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_open(job, record, &fault);
    const ckpt_json *json = ckpt_json_parse(&cursor, &arena, CKPT_JSON_PYTHON);
    package pkg = {.arena = &arena,
                   .inventory = {.job = job,
                                 .install = install_of(job, record, json),
                                 .root = record->parent->parent,
                                 .is_target = ckpt_is_marked(record, CKPT_MARK_TARGET)}};
    if (pkg.inventory.install) {
        ckpt_finding *finding = json ? describe_contents(&pkg, record, json)
                                     : ckpt_flag_fault(job, record, &fault, NULL);
        ckpt_advise(job, finding, "%s", pkg.inventory.install->reinstall);
    }
    ckpt_arena_release(&arena);
    return pkg.inventory.count;
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    uint64_t count = 0;
    if (is_record(subject->entry)) {
        count = describe_package(job, subject->entry);
        ckpt_take(job, subject->entry, count ? CKPT_ROLE_INDEX : CKPT_ROLE_DATA);
    } else {
        ckpt_entries records = ckpt_children(job, records_around(job, subject->entry));
        CKPT_EACH (record, &records)
            if (is_record(*record) && !ckpt_is_wanted(*record))
                count += describe_package(job, *record);
        ckpt_declare_title(job, "installed conda packages");
    }
    ckpt_declare_count(job, count);
}

const ckpt_format ckpt_format_conda_meta = {
    .name = "conda-meta",
    .title = "conda package",
    .unit = "file",
    .stage = CKPT_STAGE_RECORD,
    .bid = bid,
    .describe = describe,
    .judge = ckpt_installed_judge,
};
