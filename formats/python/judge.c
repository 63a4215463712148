/* Tells damage from the edits that packagers and administrators make to installed files. */
#include "common/outer_records.h"
#include "python/conflicts.h"
#include "python/elf.h"
#include "python/installed.h"
#include "python/source.h"

/* A file written this soon after its record is still the installer's work. */
#define INSTALL_TIME (60 * CKPT_SECOND)

/* Distributions overwrite one another's files, so any one of their hashes will do. */
static const ckpt_expectation *satisfied_rival(const ckpt_comparison *comparison)
{
    const ckpt_expectation *own = comparison->expected;
    uint64_t size = own->file->stat.size;
    for (const ckpt_expectation *rival = own->file->expected; rival; rival = rival->next) {
        if (rival == own || !rival->hash)
            continue;
        if (comparison->scanned && rival->hash_kind == own->hash_kind) {
            if (memcmp(rival->hash, comparison->hash, ckpt_hash_size(own->hash_kind)) == 0)
                return rival;
        } else if (rival->size == size &&
                   (own->size != size || rival->hash_kind < own->hash_kind)) {
            return rival; /* the rival's own judge compares that hash */
        }
    }
    return NULL;
}

bool ckpt_installed_is_written_later(const ckpt_expectation *expected)
{
    const ckpt_install *install = expected->context;
    return expected->file->stat.mtime - INSTALL_TIME > install->mtime;
}

static bool ends_a_line(ckpt_job *job, ckpt_entry *file)
{
    return ckpt_bytes_ends(ckpt_tail(job, file), CKPT_LITERAL("\n"));
}

static bool is_shorter(const ckpt_expectation *expected)
{
    return expected->size != CKPT_UNKNOWN && expected->file->stat.size < expected->size;
}

static bool is_longer(const ckpt_expectation *expected)
{
    return expected->size != CKPT_UNKNOWN && expected->file->stat.size > expected->size;
}

static ckpt_finding *flag_shorter(ckpt_job *job, const ckpt_expectation *expected)
{
    const ckpt_install *install = expected->context;
    uint64_t size = expected->file->stat.size;
    return ckpt_flag(job, CKPT_TRUNCATED, ckpt_over(expected->file, size, expected->size - size),
                     "has %s of the %s that %s installed", ckpt_count_text(size, "").text,
                     ckpt_count_text(expected->size, "byte").text, install->project);
}

/*
 * Distributors patch the libraries inside the pip wheel that seeds every venv, and leave its RECORD
 * as it was. Those files differ from the moment that they are installed.
 */
static bool is_vendored_by_pip(const ckpt_entry *file)
{
    for (const ckpt_entry *above = file->parent; above->parent; above = above->parent)
        if (ckpt_text_is(above->name, "_vendor") && ckpt_text_is(above->parent->name, "pip"))
            return true;
    return false;
}

/* An edit leaves a source that Python can read to its end. */
static ckpt_finding *flag_broken_source(ckpt_job *job, const ckpt_expectation *expected)
{
    const ckpt_install *install = expected->context;
    ckpt_entry *file = expected->file;
    ckpt_bytes source;
    if (!ckpt_load(job, file, 0, file->stat.size, &source))
        return NULL;
    uint64_t binary = ckpt_source_first_binary(source);
    if (binary != CKPT_UNKNOWN && source.data[binary] == 0)
        return ckpt_flag(job, CKPT_CHECKSUM, ckpt_at(file, binary),
                         "holds NUL bytes, which no source of %s did", install->project);
    if (binary == CKPT_UNKNOWN && !ckpt_source_breaks_off(source))
        return NULL;
    if (is_shorter(expected))
        return flag_shorter(job, expected);
    return ckpt_flag(job, CKPT_CHECKSUM, ckpt_at(file, binary),
                     "differs from what %s installed, and %s", install->project,
                     binary == CKPT_UNKNOWN ? "ends in the middle of a statement" : "is not text");
}

/* A mismatch that no deliberate edit explains, or NULL. */
static ckpt_finding *flag_damage(ckpt_job *job, const ckpt_expectation *expected, uint64_t elf_end)
{
    const ckpt_install *install = expected->context;
    ckpt_entry *file = expected->file;
    bool is_source = ckpt_text_ends(file->name, ".py");
    ckpt_finding *broken = is_source ? flag_broken_source(job, expected) : NULL;
    if (broken)
        return broken;

    bool is_strict = install->trust == CKPT_TRUST_STRICT;
    bool is_later = ckpt_installed_is_written_later(expected);
    bool is_untouched = is_strict && !is_later;
    bool is_edited = is_source && is_later && ends_a_line(job, file);
    /* strip leaves nothing after the last thing that the headers name. */
    bool is_stripped = elf_end && (elf_end == file->stat.size || !is_untouched);
    if (is_shorter(expected) && !is_stripped && !is_edited)
        return flag_shorter(job, expected);
    if (elf_end && (is_shorter(expected) || is_longer(expected)))
        return NULL;
    /* Images that reset all mtimes add their own authorities to certifi's bundle. */
    if (is_longer(expected) && ckpt_text_ends(file->name, ".pem"))
        return NULL;
    if (is_untouched && !is_vendored_by_pip(file))
        return ckpt_flag(job, CKPT_CHECKSUM, ckpt_in(file),
                         "differs from what %s installed, though its time shows no later write",
                         install->project);
    if (!elf_end && ckpt_text_ends(file->name, ".so") && ckpt_bytes_all_zero(ckpt_head(job, file)))
        return ckpt_flag(job, CKPT_CHECKSUM, ckpt_at(file, 0),
                         "zeros stand in place of its ELF header");
    return NULL;
}

static ckpt_finding *flag_difference(ckpt_job *job, const ckpt_expectation *expected)
{
    const ckpt_install *install = expected->context;
    ckpt_entry *file = expected->file;
    uint64_t elf_end = ckpt_elf_end(job, file);
    if (elf_end > file->stat.size)
        return is_shorter(expected) && install->trust == CKPT_TRUST_STRICT
                   ? flag_shorter(job, expected)
                   : ckpt_elf_flag_cut(job, file, elf_end);
    if (install->trust == CKPT_TRUST_FOREIGN) {
        bool is_cut = ckpt_text_ends(file->name, ".py")
                          ? !ends_a_line(job, file)
                          : ckpt_text_ends(file->name, ".so") && file->stat.size < sizeof(uint32_t);
        return is_cut && is_shorter(expected) ? flag_shorter(job, expected) : NULL;
    }
    ckpt_finding *damage = flag_damage(job, expected, elf_end);
    if (damage)
        return damage;
    ckpt_finding *edit =
        ckpt_flag(job, CKPT_MODIFIED, ckpt_in(file), "%s since %s was built",
                  elf_end && is_shorter(expected) ? "has been stripped" : "has been changed",
                  install->project);
    bool is_distributed = install->trust == CKPT_TRUST_LOOSE || is_vendored_by_pip(file);
    if (is_distributed && !ckpt_installed_is_written_later(expected))
        ckpt_lower(edit, CKPT_NOTE);
    return NULL;
}

void ckpt_installed_judge(ckpt_job *owner, const ckpt_comparison *comparison)
{
    const ckpt_expectation *expected = comparison->expected;
    const ckpt_install *install = expected->context;
    bool differs =
        comparison->scanned ? !comparison->matches : is_shorter(expected) || is_longer(expected);
    ckpt_conflict_check_extension(owner, expected);
    if (!differs || install->trust == CKPT_TRUST_SUPERSEDED)
        return;
    const ckpt_expectation *rival = satisfied_rival(comparison);
    if (!rival)
        ckpt_advise(owner, flag_difference(owner, expected), "%s", install->reinstall);
    else if (ckpt_judged_by(rival, ckpt_installed_judge) == rival)
        ckpt_conflict_check_overwritten(owner, expected, rival->context);
}
