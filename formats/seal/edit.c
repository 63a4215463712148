#include "seal/edit.h"

#include "common/model_names.h"
#include "reader/job.h"

#define DIGITS "0123456789"

bool ckpt_names_editable(const char *name)
{
    static const char *const patterns[] = {"*config*.json",  "*params*.json",
                                           "*args*.json",    "*token*.json",
                                           "*vocab*.json",   "*vocab*.txt",
                                           "merges.txt",     "*template*",
                                           "*.tiktoken",     "tokenizer*.model",
                                           "*piece*.model",  "*.yaml",
                                           "*.yml",          "*.toml",
                                           "*.cfg",          "*.ini",
                                           "*.gin",          "*.py",
                                           "*.md",           "README*",
                                           "LICENSE*",       "NOTICE*",
                                           ".gitattributes", NULL};
    return !ckpt_names_shard_index(name) && ckpt_text_matches_any(name, patterns);
}

static bool is_json(ckpt_job *job, ckpt_bytes text)
{
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_cursor_over(text, 0, &fault);
    return ckpt_json_parse(&cursor, ckpt_scratch(job), CKPT_JSON_PYTHON) && !fault.kind;
}

static bool grew_by_line_ends(ckpt_bytes text, uint64_t sealed_size)
{
    size_t count = 0;
    for (size_t i = 1; i < text.size; i++)
        count += text.data[i - 1] == '\r' && text.data[i] == '\n';
    return count && text.size - count == sealed_size;
}

/* Another kind of record, such as an install's, takes a change without a later write for damage. */
static bool is_damage_to_others(const ckpt_expectation *sealed)
{
    const ckpt_entry *file = sealed->file;
    for (const ckpt_expectation *other = file->expected; other; other = other->next)
        if (!ckpt_sealed_by(other))
            return file->stat.mtime <= ckpt_sealed_by(sealed)->seal->entry->stat.mtime;
    return false;
}

bool ckpt_is_edited(ckpt_job *owner, const ckpt_comparison *comparison)
{
    ckpt_entry *file = comparison->expected->file;
    uint64_t size = file->stat.size, sealed_size = comparison->expected->size;
    if (!ckpt_names_editable(file->name) || ckpt_error_count(owner, file) ||
        is_damage_to_others(comparison->expected) || ckpt_looks_damaged(owner, comparison))
        return false;
    /* Rot keeps the size, and in a binary file nothing else would show it. */
    if (ckpt_text_ends(file->name, ".model"))
        return size > sealed_size && owner != comparison->expected->record;
    ckpt_bytes text;
    if (size > ckpt_settings_of(owner)->max_memory / 8 || !ckpt_load(owner, file, 0, size, &text) ||
        ckpt_utf8_valid_size(text) < size || memchr(text.data, '\0', size) ||
        grew_by_line_ends(text, sealed_size))
        return false;
    if (ckpt_text_ends(file->name, ".json"))
        return is_json(owner, text);
    /* A list that is cut between two lines still loads, as another vocabulary. */
    bool is_list = ckpt_text_ends(file->name, ".txt") || ckpt_text_ends(file->name, ".tiktoken");
    return size >= sealed_size || (!is_list && text.data[size - 1] == '\n');
}

static bool names_step(const char *name)
{
    static const char *const words[] = {"step", "epoch", "iter", "checkpoint", "ckpt"};
    for (size_t i = 0; i < CKPT_COUNT(words); i++)
        if (strcasestr(name, words[i]))
            return true;
    return name[strspn(name, DIGITS)] == '\0';
}

/* Whether `other` is `name` with other numbers, and perhaps an ending. */
static bool is_of_series(const char *name, const char *other)
{
    bool differs = false;
    while (*name) {
        size_t own = strspn(name, DIGITS), theirs = strspn(other, DIGITS);
        if (own ? !theirs : *name != *other)
            return false;
        differs |= own != theirs || strncmp(name, other, own) != 0;
        name += own ? own : 1;
        other += own ? theirs : 1;
    }
    return differs && (*other == '\0' || *other == '.');
}

/* Whether it is or holds anything but seals and what goes with them. */
static bool has_content(ckpt_job *job, ckpt_entry *entry)
{
    ckpt_entries entries =
        ckpt_is_folder(entry) ? ckpt_children(job, entry) : (ckpt_entries){&entry, 1};
    CKPT_EACH (each, &entries) {
        const char *name = (*each)->name;
        if (!ckpt_text_ends(name, CKPT_SEAL_SUFFIX) && !ckpt_text_ends(name, ".sig") &&
            !ckpt_names_sidecar(name))
            return true;
    }
    return false;
}

bool ckpt_seal_is_superseded(ckpt_job *job, const ckpt_entry *seal)
{
    bool is_of_folder = ckpt_text_is(seal->name, CKPT_SEAL_NAME);
    const ckpt_entry *beside = is_of_folder ? seal->parent : seal;
    ckpt_bytes stem = ckpt_bytes_of(beside->name);
    stem.size -= is_of_folder ? 0 : strlen(CKPT_SEAL_SUFFIX);
    const char *name = ckpt_arena_text(ckpt_scratch(job), stem);
    if (!names_step(name))
        return false;
    /* A score does not grow as a step does, so there the time tells. */
    bool has_score = ckpt_text_matches(name, "*[0-9].[0-9]*");
    const char *start =
        ckpt_arena_text(ckpt_scratch(job), ckpt_bytes_first(stem, strcspn(name, DIGITS)));
    ckpt_entries others = ckpt_children_from(job, beside->parent, start);
    CKPT_EACH (other, &others)
        if (is_of_series(name, (*other)->name) &&
            (has_score ? (*other)->stat.mtime >= seal->stat.mtime
                       : strverscmp((*other)->name, name) > 0) &&
            has_content(job, *other))
            return true;
    return false;
}
