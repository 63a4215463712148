/*
 * What `ckptcheck seal` wrote: ckptcheck.seal for a folder, NAME.seal for a file or prefix. Version
 * 1 of ckptcheck-seal(5). It does not see files that were added since, and is no defence against
 * someone who can write a new seal.
 */
#include "seal/seal.h"

#include "common/outer_records.h"
#include "digest/sums.h"
#include "formats.h"
#include "reader/format.h"
#include "reader/job.h"
#include "reader/origin.h"
#include "seal/edit.h"

const ckpt_sealed_file *ckpt_sealed_by(const ckpt_expectation *expectation)
{
    return expectation->record->format == &ckpt_format_seal ? expectation->context : NULL;
}

static bool is_seal(ckpt_job *job, ckpt_entry *file)
{
    if (!ckpt_is_file(file) || !ckpt_text_ends(file->name, CKPT_SEAL_SUFFIX))
        return false;
    ckpt_bytes magic = CKPT_LITERAL(CKPT_SEAL_MAGIC);
    ckpt_bytes head = ckpt_bytes_first(ckpt_head(job, file), magic.size);
    if (ckpt_text_is(file->name, CKPT_SEAL_NAME) || (head.size && ckpt_bytes_starts(magic, head)) ||
        ckpt_bytes_ends(ckpt_tail(job, file), magic))
        return true;
    /* Other programs use the suffix too, but not for an empty or zeroed file beside its subject. */
    int stem_size = (int)(strlen(file->name) - strlen(CKPT_SEAL_SUFFIX));
    return ckpt_bytes_all_zero(ckpt_head(job, file)) &&
           ckpt_is_file(ckpt_childf(job, file->parent, "%.*s", stem_size, file->name));
}

static const char *quoted(ckpt_job *job, const char *path)
{
    return ckpt_shell_path(ckpt_scratch(job), path);
}

/* What was sealed, as a word of a command. */
static const char *quoted_target(ckpt_job *job, const ckpt_entry *own)
{
    if (ckpt_text_is(own->name, CKPT_SEAL_NAME))
        return quoted(job, ckpt_path_of(job, own->parent));
    ckpt_bytes path = ckpt_bytes_of(ckpt_path_of(job, own));
    return quoted(job,
                  ckpt_arena_text(ckpt_scratch(job),
                                  ckpt_bytes_first(path, path.size - strlen(CKPT_SEAL_SUFFIX))));
}

/* `option` is what lets `seal` accept the change; NULL if nothing would. */
static const char *remedy(ckpt_job *job, const ckpt_seal *seal, const char *option)
{
    if (!ckpt_is_local(seal->entry))
        return "restore it from another copy";
    /* A file that is lost cannot be named as a target, but its seal can. */
    const char *target = quoted_target(job, seal->entry);
    const char *mended = ckpt_text_is(seal->entry->name, CKPT_SEAL_NAME)
                             ? target
                             : quoted(job, ckpt_path_of(job, seal->entry));
    const char *repair = ckpt_arena_printf(ckpt_scratch(job), "ckptcheck repair %s%s", mended,
                                           seal->parity_percent ? "" : " --from COPY");
    return option ? ckpt_arena_printf(ckpt_scratch(job),
                                      "%s; if the change is meant: ckptcheck seal %s %s", repair,
                                      option, target)
                  : repair;
}

static void advise_sealing(ckpt_job *job, ckpt_finding *finding, const ckpt_seal *seal)
{
    if (ckpt_is_local(seal->entry))
        ckpt_advise(job, finding, "ckptcheck seal %s", quoted_target(job, seal->entry));
}

/* What seals a changed file as it is; NULL if its artifact would fail without the seal too. */
static const char *forcing(const ckpt_job *owner, const ckpt_entry *file)
{
    if (ckpt_error_count(owner, NULL))
        return NULL;
    CKPT_EACH (tensor, &owner->tensors)
        if ((*tensor)->bad_values)
            return NULL;
    const char *option = "--force";
    for (const ckpt_expectation *other = file->expected; other; other = other->next) {
        if (other->record->format == &ckpt_format_signature)
            option = "--force --key KEY";
        else if (!ckpt_sealed_by(other))
            return NULL;
    }
    return option;
}

static void flag_other_save(ckpt_job *owner, ckpt_entry *file, const ckpt_seal *seal)
{
    const char *option = forcing(owner, file);
    ckpt_finding *finding = ckpt_flag(owner, CKPT_MODIFIED, ckpt_in(file),
                                      "it is sound, but not the save that was sealed");
    if (option && ckpt_is_local(file))
        ckpt_advise(owner, finding, "if the change is meant: ckptcheck seal %s %s", option,
                    quoted_target(owner, seal->entry));
    ckpt_declare_proven(owner, file);
}

static void judge(ckpt_job *owner, const ckpt_comparison *comparison)
{
    const ckpt_sealed_file *sealed = comparison->expected->context;
    const ckpt_seal *seal = sealed->seal;
    ckpt_entry *file = comparison->expected->file;
    if (comparison->matches || (!comparison->scanned && file->stat.size == sealed->size))
        return;
    if (sealed == &seal->parity) {
        ckpt_finding *finding = ckpt_flag(owner, CKPT_CHECKSUM, ckpt_in(file),
                                          "the parity is damaged, so less can be rebuilt from it");
        advise_sealing(owner, ckpt_lower(finding, CKPT_WARNING), seal);
    } else if ((sealed->flags & CKPT_SEALED_RENEWABLE) && !ckpt_error_count(owner, file) &&
               file->stat.mtime > seal->entry->stat.mtime) {
        ckpt_flag(owner, CKPT_STALE, ckpt_in(file), "it was written anew since it was sealed");
    } else if (ckpt_is_another_save(owner, comparison)) {
        flag_other_save(owner, file, seal);
    } else if (ckpt_is_edited(owner, comparison)) {
        advise_sealing(
            owner,
            ckpt_flag(owner, CKPT_MODIFIED, ckpt_in(file), "it was edited since it was sealed"),
            seal);
    } else {
        const char *option = forcing(owner, file);
        ckpt_flag_blocks(owner, comparison);
        ckpt_advise_all(owner, file, "%s", remedy(owner, seal, option));
    }
}

static ckpt_past_values values_of(const ckpt_sealed_file *sealed)
{
    /* Without this, "clean" may hide an outlier, and NaN may be a metric's. */
    if (!(sealed->flags & CKPT_SEALED_VALUES_GRADED))
        return CKPT_WAS_UNSCANNED;
    if (sealed->flags & CKPT_SEALED_NAN)
        return CKPT_HAD_NAN;
    return sealed->flags & CKPT_SEALED_VALUES_CLEAN ? CKPT_WAS_CLEAN : CKPT_HAD_BAD_VALUES;
}

static void expect(ckpt_job *job, ckpt_entry *file, const ckpt_sealed_file *sealed)
{
    /* A file that ends with its own CRC has the same one in every save. */
    bool is_blind = ckpt_crc_is_residue(CKPT_CRC32C, sealed->sums.crc32c);
    bool hashes = (ckpt_settings_of(job)->deep || is_blind) && (sealed->flags & CKPT_SEALED_SHA256);
    ckpt_expect(job,
                &(ckpt_expectation){.file = file,
                                    .hash_kind = hashes ? CKPT_SHA256 : CKPT_HASH_NONE,
                                    .hash = sealed->sums.hash,
                                    .crc_kind = CKPT_CRC32C,
                                    .crc = sealed->sums.crc32c,
                                    .size = sealed->size,
                                    .context = sealed,
                                    .block_size = sealed->seal->block_size,
                                    .block_crcs = sealed->block_crcs,
                                    .sums = sealed == &sealed->seal->parity ? NULL : &sealed->sums,
                                    .values = values_of(sealed)});
}

static void flag_absent(ckpt_job *job, const ckpt_sealed_file *sealed, bool has_others)
{
    const ckpt_seal *seal = sealed->seal;
    ckpt_place place = ckpt_absent(seal->entry->parent, sealed->path);
    if (sealed->flags & CKPT_SEALED_DISPENSABLE)
        ckpt_flag(job, CKPT_STALE, place, "it was sealed and is gone, but nothing needs it");
    else
        ckpt_advise(job,
                    ckpt_flag(job, CKPT_MISSING, place, "the seal lists it, with %s",
                              ckpt_size_text(sealed->size).text),
                    "%s", remedy(job, seal, has_others ? "--allow missing" : NULL));
}

static void expect_parity(ckpt_job *job, const ckpt_seal *seal)
{
    ckpt_entry *file = ckpt_child(job, seal->entry->parent, seal->parity.path);
    if (ckpt_is_file(file)) {
        ckpt_take(job, file, CKPT_ROLE_LITTER);
        expect(job, file, &seal->parity);
    } else {
        advise_sealing(job,
                       ckpt_flag(job, CKPT_STALE, ckpt_in(seal->entry),
                                 "its parity, %s, is not here", seal->parity.path),
                       seal);
    }
}

static void flag_leftover(ckpt_job *job, const ckpt_seal *seal)
{
    const ckpt_entry *parity =
        seal->parity_percent ? ckpt_child(job, seal->entry->parent, seal->parity.path) : NULL;
    ckpt_finding *finding = ckpt_flag(job, CKPT_LEFTOVER, ckpt_in(seal->entry),
                                      "its save is gone, and a newer one lies beside it");
    ckpt_advise(job, finding, "if it was deleted on purpose: rm -- %s%s%s",
                quoted(job, ckpt_path_of(job, seal->entry)), parity ? " " : "",
                parity ? quoted(job, ckpt_path_of(job, parity)) : "");
}

static void expect_files(ckpt_job *job, const ckpt_seal *seal)
{
    CKPT_LIST(const ckpt_sealed_file *) absent = {0};
    bool has_any = false;
    for (const ckpt_sealed_file *sealed = seal->files; sealed < seal->files + seal->file_count;
         sealed++) {
        bool is_elsewhere = ckpt_leads_elsewhere(job, seal->entry, sealed->path);
        ckpt_entry *file = is_elsewhere ? NULL : ckpt_child(job, seal->entry->parent, sealed->path);
        if (ckpt_is_file(file))
            expect(job, file, sealed);
        else if (!is_elsewhere)
            (void)CKPT_PUSH(ckpt_scratch(job), &absent, sealed);
        has_any |= is_elsewhere || ckpt_is_file(file);
    }
    if (!has_any && ckpt_seal_is_superseded(job, seal->entry)) {
        flag_leftover(job, seal);
        return;
    }
    ckpt_declare_proven(job, seal->entry);
    CKPT_EACH (sealed, &absent)
        flag_absent(job, *sealed, has_any);
    if (seal->parity_percent)
        expect_parity(job, seal);
}

/* Whether a seal outside the targets is for one of them, as far as its name tells. */
static bool is_for_a_target(ckpt_job *job, const ckpt_entry *own)
{
    ckpt_bytes name = ckpt_bytes_of(own->name);
    name.size -= strlen(CKPT_SEAL_SUFFIX);
    ckpt_entries named =
        ckpt_children_from(job, own->parent, ckpt_arena_text(ckpt_scratch(job), name));
    CKPT_EACH (file, &named)
        if (ckpt_is_wanted(*file) && (!(*file)->name[name.size] || (*file)->name[name.size] == '.'))
            return true;
    return ckpt_text_is(own->name, CKPT_SEAL_NAME);
}

static void flag_broken(ckpt_job *job, ckpt_entry *own, const ckpt_fault *fault)
{
    ckpt_finding *finding = ckpt_flag_fault(job, own, fault, NULL);
    if (fault->kind != CKPT_FAULT_UNSUPPORTED && ckpt_is_local(own))
        ckpt_advise(job, finding,
                    "restore the seal, or if you trust the files: ckptcheck seal --force %s",
                    quoted_target(job, own));
    /* The targets may be sound, but their user must learn that the seal is of no use. */
    if (!ckpt_is_wanted(own) && is_for_a_target(job, own)) {
        ckpt_lower(finding, CKPT_WARNING);
        ckpt_mark_entry(own, CKPT_MARK_WANTED);
    }
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *own = subject->entry;
    if (ckpt_is_folder(own))
        own = ckpt_child(job, own, CKPT_SEAL_NAME);
    if (!is_seal(job, own)) {
        ckpt_disown(job);
        return;
    }
    ckpt_take(job, own, CKPT_ROLE_INDEX);
    if (!ckpt_arena_admits(ckpt_lasting(job), own->stat.size))
        return;
    uint8_t *bytes = ckpt_arena_alloc(ckpt_lasting(job), own->stat.size);
    if (!bytes || !ckpt_read(job, own, 0, bytes, own->stat.size))
        return;
    ckpt_fault fault = {0};
    ckpt_seal *seal =
        ckpt_seal_parse(ckpt_lasting(job), (ckpt_bytes){bytes, own->stat.size}, &fault);
    if (!seal) {
        flag_broken(job, own, &fault);
        return;
    }
    seal->entry = own;
    ckpt_declare_count(job, seal->file_count);
    expect_files(job, seal);
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    bool is_named = ckpt_is_file(entry) ? ckpt_text_ends(entry->name, CKPT_SEAL_SUFFIX)
                                        : ckpt_has_unoffered(job, entry, CKPT_SEAL_NAME);
    return (ckpt_bid){is_named ? CKPT_BID_FINAL : CKPT_BID_NONE};
}

const ckpt_format ckpt_format_seal = {
    .name = "seal",
    .title = "seal",
    .unit = "file",
    .stage = CKPT_STAGE_RECORD,
    .bid = bid,
    .describe = describe,
    .judge = judge,
    .lists_blindly = true,
};
