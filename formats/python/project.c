#include "python/project.h"

#include "python/rows.h"

enum { MAX_RIVALS = 8, LOWER_CASE = 0x20 };

static bool is_letter(uint8_t letter)
{
    return (letter | LOWER_CASE) >= 'a' && (letter | LOWER_CASE) <= 'z';
}

static bool is_alphanumeric(uint8_t letter)
{
    return is_letter(letter) || (letter >= '0' && letter <= '9');
}

bool ckpt_project_of(ckpt_bytes folder_name, ckpt_project *project)
{
    bool is_wheel = ckpt_bytes_ends(folder_name, CKPT_LITERAL(".dist-info"));
    if (!is_wheel && !ckpt_bytes_ends(folder_name, CKPT_LITERAL(".egg-info")))
        return false;
    folder_name.size -= strlen(is_wheel ? ".dist-info" : ".egg-info");
    project->name = ckpt_bytes_split(&folder_name, '-');
    /* Some writers leave the dashes of a name, but a version begins with a digit. */
    while (folder_name.size && is_letter(folder_name.data[0]))
        project->name.size += 1 + ckpt_bytes_split(&folder_name, '-').size;
    project->version = ckpt_bytes_split(&folder_name, '-');
    /* pip gives a first letter of ~ to what it is removing. */
    return project->name.size && is_alphanumeric(project->name.data[0]);
}

/* The next letter in lower case, with a run of punctuation as one dash; 0 at the end. */
static uint8_t take_normalised(ckpt_bytes *text)
{
    size_t run = 0;
    while (run < text->size && !is_alphanumeric(text->data[run]))
        run++;
    uint8_t letter = run ? '-' : text->size ? text->data[0] | LOWER_CASE : 0;
    *text = ckpt_bytes_after(*text, ckpt_max(run, 1));
    return letter;
}

static bool is_same(ckpt_bytes a, ckpt_bytes b)
{
    while (a.size || b.size)
        if (take_normalised(&a) != take_normalised(&b))
            return false;
    return true;
}

ckpt_entries ckpt_project_rivals(ckpt_job *job, ckpt_entry *site, const ckpt_project *project)
{
    ckpt_entries rivals = {0};
    char initial[] = {(char)project->name.data[0], 0};
    for (int cases = is_letter(initial[0]) ? 2 : 1; cases--; initial[0] ^= LOWER_CASE) {
        ckpt_entries entries = ckpt_children_from(job, site, initial);
        CKPT_EACH (entry, &entries) {
            ckpt_project other;
            if (rivals.count < MAX_RIVALS &&
                ckpt_project_of(ckpt_bytes_of((*entry)->name), &other) &&
                is_same(other.name, project->name) && other.version.size &&
                !is_same(other.version, project->version))
                CKPT_PUSH(ckpt_scratch(job), &rivals, *entry);
        }
    }
    return rivals;
}

/* How many hashed files are absent or of another size. Without a RECORD, it ranks last. */
static uint64_t disagreements(ckpt_job *job, ckpt_entry *info)
{
    ckpt_entry *record = ckpt_child(job, info, "RECORD");
    if (!ckpt_is_file(record))
        return UINT64_MAX;
    uint64_t count = 0;
    ckpt_record_rows rows = ckpt_record_rows_open(job, record);
    for (ckpt_record_row row; ckpt_record_rows_next(&rows, &row);) {
        if (!row.hash_kind || !ckpt_path_stays_inside(row.path))
            continue;
        const ckpt_entry *file = ckpt_child(job, info->parent, row.path);
        count += !file || (row.size != CKPT_UNKNOWN && file->stat.size != row.size);
    }
    return count;
}

static bool is_newer(const ckpt_entry *a, const ckpt_entry *b)
{
    return a->stat.mtime != b->stat.mtime ? a->stat.mtime > b->stat.mtime
                                          : strverscmp(a->name, b->name) > 0;
}

/* Copies and image builds reset mtimes, so those only settle a tie. */
ckpt_entry *ckpt_project_in_force(ckpt_job *job, ckpt_entry *info, ckpt_entries rivals)
{
    uint64_t fewest = rivals.count ? disagreements(job, info) : 0;
    CKPT_EACH (rival, &rivals) {
        uint64_t count = disagreements(job, *rival);
        if (count < fewest || (count == fewest && is_newer(*rival, info))) {
            info = *rival;
            fewest = count;
        }
    }
    return info;
}
