/* What an earlier sealing left, which sealing again keeps. */
#include <errno.h>

#include "seal/sealing.h"
#include "store/probe.h"

/* Empty if there is none. One that cannot be read fails the sealing, since it would be lost. */
static ckpt_bytes read_whole(ckpt_sealing *sealing, const char *name)
{
    ckpt_probe probe = {&sealing->arena, sealing->request.store};
    const char *path = ckpt_sealing_path(sealing, name);
    ckpt_stat stat = {0};
    int error = probe.store->stat(probe.store, path, &stat);
    uint64_t most = sealing->request.options.numbers[CKPT_NUMBER_MAX_MEMORY] / 4;
    ckpt_bytes bytes = stat.size <= most ? ckpt_probe_read(&probe, path, most) : (ckpt_bytes){0};
    if ((error && error != ENOENT) || bytes.size < stat.size)
        ckpt_sealing_fail(sealing, "%s cannot be read", ckpt_sealing_shown(sealing, name));
    return bytes;
}

ckpt_bytes ckpt_sealing_read_sums(ckpt_sealing *sealing)
{
    return read_whole(sealing, CKPT_SUMS_NAME);
}

static bool is_signed(ckpt_strings names, ckpt_bytes sums)
{
    static const char *const endings[] = {".asc", ".sig",    ".sign",    ".gpg",       ".pgp",
                                          ".p7s", ".bundle", ".minisig", ".sigstore*", NULL};
    CKPT_EACH (name, &names)
        if (ckpt_text_starts(*name, CKPT_SUMS_NAME) &&
            ckpt_text_matches_any(*name + strlen(CKPT_SUMS_NAME), endings))
            return true;
    /* By gpg --clearsign, or by signify -e. */
    return ckpt_bytes_contain(sums, "-----BEGIN PGP SIGN") ||
           ckpt_bytes_starts(sums, CKPT_LITERAL("untrusted comment:"));
}

/* A list that lay there before is one of the seal's files, or spells its lines in its own way. */
static bool came_with_seal(ckpt_arena *arena, const ckpt_seal *seal, ckpt_bytes sums)
{
    if (!seal || !sums.size || ckpt_seal_find(seal, CKPT_SUMS_NAME))
        return false;
    ckpt_bytes lines = ckpt_seal_sums(arena, seal, (ckpt_bytes){0});
    ckpt_bytes first = ckpt_bytes_first(lines, ckpt_bytes_find(lines, CKPT_LITERAL("\n")) + 1);
    return ckpt_bytes_find(sums, first) < sums.size;
}

static void decide_on_sums(ckpt_sealing *sealing, ckpt_strings names)
{
    const bool *flags = sealing->how->flags;
    if (!flags[CKPT_SEAL_SUMS] && (flags[CKPT_SEAL_FAST] || !sealing->previous))
        return;
    ckpt_bytes sums = ckpt_sealing_read_sums(sealing);
    bool is_due = flags[CKPT_SEAL_SUMS] || came_with_seal(&sealing->arena, sealing->previous, sums);
    sealing->keeps_signed_sums = is_due && sums.size && is_signed(names, sums);
    sealing->writes_sums = is_due && !sealing->keeps_signed_sums;
    /* A file or prefix keeps the lines of its neighbours, which UTF-16 would not survive. */
    if (sealing->writes_sums && sealing->model.name && sums.size && memchr(sums.data, 0, sums.size))
        ckpt_sealing_fail(sealing, "%s is not plain text, so no line can be added; move it away",
                          ckpt_sealing_shown(sealing, CKPT_SUMS_NAME));
}

void ckpt_sealing_recall(ckpt_sealing *sealing)
{
    ckpt_probe probe = {&sealing->arena, sealing->request.store};
    ckpt_strings names = ckpt_probe_list(&probe, sealing->folder);
    CKPT_EACH (name, &names) {
        ckpt_stat stat;
        if (!ckpt_text_starts(*name, sealing->seal_name))
            continue;
        sealing->has_previous |= ckpt_text_is(*name, sealing->seal_name);
        if (ckpt_text_matches(*name + strlen(sealing->seal_name), "-????????.parity") &&
            probe.store->stat(probe.store, ckpt_sealing_path(sealing, *name), &stat) == 0)
            sealing->previous_parity_size = stat.size;
    }
    if (probe.failure)
        ckpt_sealing_fail(sealing, "%s", probe.failure);
    ckpt_fault fault = {0};
    if (sealing->has_previous)
        sealing->previous =
            ckpt_seal_parse(&sealing->arena, read_whole(sealing, sealing->seal_name), &fault);
    if (fault.kind == CKPT_FAULT_UNSUPPORTED && !sealing->how->flags[CKPT_SEAL_FORCE])
        ckpt_sealing_fail(sealing, "%s is of a newer ckptcheck; --force replaces it",
                          ckpt_sealing_shown(sealing, sealing->seal_name));
    decide_on_sums(sealing, names);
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
           (same && same->size == file->size && same->sums.crc64 == file->sums.crc64);
}

static void mention(ckpt_sealing *sealing, const char *name, const char *predicate)
{
    ckpt_report *report = sealing->report;
    (void)CKPT_PUSH(
        &report->arena, &report->notices,
        ckpt_arena_printf(&report->arena, "%s %s", ckpt_sealing_shown(sealing, name), predicate));
}

void ckpt_sealing_mention_kept(ckpt_sealing *sealing)
{
    const ckpt_seal *old = sealing->previous, *new = &sealing->seal;
    const char *name = ckpt_signature_name(&sealing->arena, &sealing->model);
    bool is_same = true;
    for (size_t i = 0; old && i < old->file_count; i++)
        is_same &= is_as_before(&old->files[i], new);
    for (size_t i = 0; old && i < new->file_count; i++)
        is_same &= is_as_before(&new->files[i], old);
    if (!is_same && !sealing->key &&
        ckpt_disk_stat(NULL, ckpt_sealing_path(sealing, name), &(struct stat){0}) == 0)
        mention(sealing, name, "was kept, but it is of other files; --key signs these");
    if (sealing->keeps_signed_sums)
        mention(sealing, CKPT_SUMS_NAME,
                "is signed, so it stays as it is; remove it and its signature for a new one");
}
