/*
 * A wheel: https://packaging.python.org/en/latest/specifications/binary-distribution-format/
 *
 *     a zip with one NAME-VERSION.dist-info/ at its top, which holds METADATA, WHEEL and RECORD
 *
 * Each member is held against its CRC and against its row in RECORD, which pip never does. Members
 * are not looked into, since packages ship broken files for their tests. Signatures are not
 * checked.
 */
#include "common/zip_members.h"
#include "formats.h"
#include "python/rows.h"

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    if (!ckpt_text_ends(entry->name, ".whl"))
        return (ckpt_bid){CKPT_BID_NONE};
    return (ckpt_bid){ckpt_zip_has_magic(job, entry) ? CKPT_BID_FINAL : CKPT_BID_NAME};
}

static ckpt_place place_of(const ckpt_zip *zip, const ckpt_zip_member *member)
{
    return ckpt_item(ckpt_at(zip->file, member->header_offset), member->name);
}

/* The name of the dist-info folder; NULL, after a finding, unless there is exactly one. */
static const char *find_dist_info(ckpt_job *job, const ckpt_zip *zip)
{
    ckpt_bytes found = {0};
    CKPT_EACH (member, &zip->members) {
        ckpt_bytes rest = ckpt_bytes_of(member->name);
        ckpt_bytes top = ckpt_bytes_split(&rest, '/');
        if (!ckpt_bytes_ends(top, CKPT_LITERAL(".dist-info")))
            continue;
        if (found.size && !ckpt_bytes_equal(top, found)) {
            ckpt_flag(job, CKPT_MALFORMED, place_of(zip, member),
                      "lies in a second .dist-info folder, where pip demands one");
            return NULL;
        }
        found = top;
    }
    if (found.size)
        return ckpt_arena_text(ckpt_scratch(job), found);
    ckpt_flag(job, CKPT_MISSING, ckpt_in(zip->file), "has no .dist-info folder");
    return NULL;
}

static const ckpt_zip_member *require(ckpt_job *job, const ckpt_zip *zip, const char *info,
                                      const char *name)
{
    const char *path = ckpt_path_join(ckpt_scratch(job), info, name);
    const ckpt_zip_member *member = ckpt_zip_find(zip, path);
    if (!member)
        ckpt_flag(job, CKPT_MISSING, ckpt_item(ckpt_in(zip->file), path),
                  "every wheel needs this member");
    return member;
}

static void declare_generator(ckpt_job *job, const ckpt_zip *zip, const ckpt_zip_member *wheel)
{
    for (ckpt_bytes lines = ckpt_zip_head(job, zip, wheel, CKPT_HEAD_SIZE); lines.size;) {
        ckpt_bytes line = ckpt_bytes_split(&lines, '\n');
        if (ckpt_bytes_is(ckpt_bytes_split(&line, ':'), "Generator"))
            ckpt_declare_writer(job, "%s",
                                ckpt_arena_text(ckpt_scratch(job), ckpt_bytes_trim(line)));
    }
}

/* Some writers on Windows put backslashes in RECORD, though not in the zip. */
static const ckpt_zip_member *member_of(const ckpt_zip *zip, const char *path)
{
    const ckpt_zip_member *member = ckpt_zip_find(zip, path);
    if (member || !strchr(path, '\\'))
        return member;
    char name[PATH_MAX];
    (void)snprintf(name, sizeof name, "%s", path);
    for (char *slash = name; (slash = strchr(slash, '\\'));)
        *slash = '/';
    return ckpt_zip_find(zip, name);
}

static void describe_member(ckpt_job *job, ckpt_zip *zip, const ckpt_zip_member *member,
                            const ckpt_record_row *row)
{
    ckpt_extent extent = ckpt_zip_extent(zip, member);
    if (row->size != CKPT_UNKNOWN && row->size != member->size) {
        ckpt_flag(job, member->size < row->size ? CKPT_TRUNCATED : CKPT_INCONSISTENT,
                  place_of(zip, member), "has %s where RECORD says %s",
                  ckpt_count_text(member->size, "byte").text, ckpt_count_text(row->size, "").text);
    } else {
        extent.hash_kind = row->hash_kind;
        extent.hash = row->hash;
    }
    ckpt_add_extent(job, &extent);
}

static void flag_unlisted(ckpt_job *job, const ckpt_zip *zip, const bool *is_listed)
{
    static const char *const exempt[] = {"*/", "*.dist-info/RECORD", "*.dist-info/RECORD.jws",
                                         "*.dist-info/RECORD.p7s", NULL};
    CKPT_EACH (member, &zip->members)
        if (!is_listed[member - zip->members.items] && !ckpt_text_matches_any(member->name, exempt))
            ckpt_lower(ckpt_flag(job, CKPT_INCONSISTENT, place_of(zip, member),
                                 "is not in RECORD; pip installs it all the same"),
                       CKPT_WARNING);
}

static void describe_rows(ckpt_job *job, ckpt_zip *zip, const ckpt_zip_member *record)
{
    ckpt_entry *file = ckpt_zip_entry(job, zip, record);
    bool *is_listed = ckpt_arena_array(ckpt_scratch(job), zip->members.count, sizeof(bool));
    if (!file || !is_listed)
        return;
    ckpt_record_rows rows = ckpt_record_rows_open(job, file);
    for (ckpt_record_row row; ckpt_record_rows_next(&rows, &row) && !ckpt_interrupted(job);) {
        const ckpt_zip_member *member = member_of(zip, row.path);
        if (!member) {
            if (row.hash_kind && !ckpt_text_ends(row.path, "/"))
                ckpt_flag(job, CKPT_MISSING, ckpt_item(ckpt_in(zip->file), row.path),
                          "is in RECORD but not in the wheel");
            continue;
        }
        size_t index = (size_t)(member - zip->members.items);
        if (row.hash_kind && member != record && !is_listed[index])
            describe_member(job, zip, member, &row);
        is_listed[index] = true;
    }
    ckpt_record_rows_flag(job, file, &rows);
    if (!rows.fault.kind)
        flag_unlisted(job, zip, is_listed);
}

/* The wheels that seed a venv, which distributors patch without touching RECORD. */
static bool is_bundled(const ckpt_entry *file)
{
    const ckpt_entry *folder = file->parent;
    return ckpt_text_is(folder->name, "python-wheels") ||
           (ckpt_text_is(folder->name, "_bundled") &&
            ckpt_text_is(folder->parent->name, "ensurepip"));
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_zip zip;
    if (!ckpt_zip_open(job, subject->entry, CKPT_ZIP_MAY_SHIFT, &zip))
        return;
    ckpt_declare_count(job, zip.members.count);
    const char *info = find_dist_info(job, &zip);
    if (info) {
        require(job, &zip, info, "METADATA");
        declare_generator(job, &zip, require(job, &zip, info, "WHEEL"));
        const ckpt_zip_member *record = require(job, &zip, info, "RECORD");
        if (!is_bundled(subject->entry))
            describe_rows(job, &zip, record);
    }
    ckpt_zip_add_rest(job, &zip);
}

const ckpt_format ckpt_format_wheel = {
    .name = "wheel",
    .title = "Python wheel",
    .unit = "member",
    .remedy = "download or build the wheel again, with pip's --no-cache-dir",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
};
