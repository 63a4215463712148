/* What an earlier sealing left, which sealing again keeps. */
#include "check/survey.h"
#include "repair/seal/sealing.h"

static ckpt_bytes read_whole(ckpt_arena *arena, ckpt_job *job, ckpt_entry *file)
{
    bool fits = ckpt_is_file(file) && ckpt_arena_admits(ckpt_lasting(job), file->stat.size);
    uint8_t *bytes = fits ? ckpt_arena_alloc(arena, file->stat.size) : NULL;
    if (!bytes || !ckpt_read(job, file, 0, bytes, file->stat.size))
        return (ckpt_bytes){0};
    return (ckpt_bytes){bytes, file->stat.size};
}

static bool is_signed(ckpt_job *job, ckpt_entry *folder, ckpt_bytes sums)
{
    static const char *const endings[] = {"asc", "sig",    "sign",    "gpg",      "pgp",
                                          "p7s", "bundle", "minisig", "sigstore", "sigstore.json"};
    for (size_t i = 0; i < CKPT_COUNT(endings); i++)
        if (ckpt_childf(job, folder, CKPT_SUMS_NAME ".%s", endings[i]))
            return true;
    /* By gpg --clearsign, or by signify -e. */
    return ckpt_bytes_contain(sums, "-----BEGIN PGP SIGN") ||
           ckpt_bytes_starts(sums, CKPT_LITERAL("untrusted comment:"));
}

/* A list that lay there before the seal is one of its files. */
static bool came_with_seal(ckpt_arena *arena, const ckpt_seal *seal, ckpt_bytes sums)
{
    return seal && !ckpt_seal_find(seal, CKPT_SUMS_NAME) &&
           ckpt_bytes_contain(
               sums, ckpt_hex_encode(arena, (ckpt_bytes){seal->files->sha256, CKPT_SHA256_SIZE}));
}

static void decide_on_sums(ckpt_sealing *sealing, ckpt_job *job, ckpt_entry *folder)
{
    const bool *flags = sealing->how->flags;
    if (!flags[CKPT_SEAL_SUMS] && (flags[CKPT_SEAL_FAST] || !sealing->previous))
        return;
    ckpt_entry *list = ckpt_child(job, folder, CKPT_SUMS_NAME);
    ckpt_bytes sums = read_whole(&sealing->arena, job, list);
    sealing->writes_sums =
        flags[CKPT_SEAL_SUMS] || came_with_seal(&sealing->arena, sealing->previous, sums);
    if (!list || !sealing->writes_sums || !is_signed(job, folder, sums))
        return;
    sealing->writes_sums = false;
    ckpt_run_say(ckpt_run_of(job), &ckpt_run_of(job)->report->notices,
                 "%s is signed, so it stays as it is; remove it and its signature for a new one",
                 ckpt_path_of(job, list));
}

void ckpt_sealing_recall(ckpt_sealing *sealing, ckpt_job *job, ckpt_entry *folder)
{
    ckpt_entry *old = ckpt_child(job, folder, sealing->seal_name);
    ckpt_fault fault = {0};
    if (ckpt_is_file(old))
        sealing->previous =
            ckpt_seal_parse(&sealing->arena, read_whole(&sealing->arena, job, old), &fault);
    if (fault.kind == CKPT_FAULT_UNSUPPORTED && !sealing->how->flags[CKPT_SEAL_FORCE])
        ckpt_sealing_fail(sealing, "%s is of a newer ckptcheck; --force replaces it",
                          ckpt_path_of(job, old));
    ckpt_entries named = ckpt_children_from(job, folder, sealing->seal_name);
    CKPT_EACH (file, &named)
        if (ckpt_text_matches((*file)->name + strlen(sealing->seal_name), "-????????.parity"))
            sealing->previous_parity_size = (*file)->stat.size;
    decide_on_sums(sealing, job, folder);
}

unsigned ckpt_sealing_parity_percent(const ckpt_sealing *sealing)
{
    if (sealing->size == 0 || sealing->how->flags[CKPT_SEAL_NO_PARITY])
        return 0;
    if (sealing->how->parity_percent)
        return sealing->how->parity_percent;
    if (sealing->previous)
        return sealing->previous->parity_percent;
    /* The seal is damaged or lost, and only the size of its parity tells. */
    double share = 100.0 * (double)sealing->previous_parity_size / (double)sealing->size;
    return share > CKPT_MOST_PARITY_PERCENT ? CKPT_MOST_PARITY_PERCENT
                                            : (unsigned)share + (share > 0 && share < 1);
}

static bool is_as_before(const ckpt_sealed_file *file, const ckpt_seal *other)
{
    const ckpt_sealed_file *same = ckpt_seal_find(other, file->path);
    return ckpt_text_ends(file->path, CKPT_SIGNATURE_SUFFIX) ||
           (same && same->size == file->size && same->crc64nvme == file->crc64nvme);
}

void ckpt_sealing_mention_signature(ckpt_sealing *sealing)
{
    const ckpt_seal *old = sealing->previous, *new = &sealing->seal;
    const char *name = ckpt_signature_name(&sealing->arena, &sealing->model);
    const char *path = ckpt_path_join(&sealing->arena, sealing->model.folder, name);
    bool is_same = true;
    for (size_t i = 0; old && i < old->file_count; i++)
        is_same &= is_as_before(&old->files[i], new);
    for (size_t i = 0; old && i < new->file_count; i++)
        is_same &= is_as_before(&new->files[i], old);
    ckpt_report *report = sealing->report;
    if (!is_same && !sealing->key && ckpt_disk_stat(NULL, path, &(struct stat){0}) == 0)
        (void)CKPT_PUSH(
            &report->arena, &report->notices,
            ckpt_arena_printf(&report->arena,
                              "%s was kept, but it is of other files; --key signs these", path));
}
