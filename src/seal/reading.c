/* Runs the check, and makes the seal from its manifest. */
#include "engine/manifest/secrets.h"
#include "saves/saves.h"
#include "seal/sealing.h"
#include "store/probe.h"

#define USUAL_BLOCK (64 * CKPT_KIB)
#define USUAL_GROUP CKPT_GIB

enum {
    ENOUGH_BLOCKS = 2048,          /* for a burst to be spread over many stripes */
    MOST_BLOCKS = 4 * 1024 * 1024, /* so that the CRCs take little memory */
    PADDING_SHARE = 8,             /* parity counts a file's last block as a full one */
};

static uint32_t choose_block_size(uint64_t total, size_t count)
{
    uint64_t size = USUAL_BLOCK;
    while (size > CKPT_LEAST_BLOCK &&
           (total / size < ENOUGH_BLOCKS || count * size / 2 > total / PADDING_SHARE))
        size /= 2;
    while (size < CKPT_MOST_BLOCK && total / size > MOST_BLOCKS)
        size *= 2;
    return (uint32_t)size;
}

/* Other programs use the suffix too. */
static bool is_seal(ckpt_sealing *sealing, const ckpt_manifest_file *file)
{
    ckpt_probe probe = {&sealing->arena, sealing->request.store};
    return ckpt_text_ends(file->name, CKPT_SEAL_SUFFIX) &&
           (file->format == &ckpt_format_seal ||
            ckpt_bytes_is(ckpt_probe_read(&probe, file->source, strlen(CKPT_SEAL_MAGIC)),
                          CKPT_SEAL_MAGIC));
}

/* Sealing ckptcheck's own files would let one seal's renewal damage another. */
static bool is_to_be_sealed(void *context, const ckpt_manifest_file *file)
{
    ckpt_sealing *sealing = context;
    CKPT_EACH (name, &sealing->replaced)
        if (ckpt_text_is(*name, file->name))
            return false;
    return !file->is_companion && !ckpt_names_sidecar(ckpt_path_name(file->name)) &&
           !is_seal(sealing, file);
}

/* The old seal tells damage from a newer save, which a list of hashes or a signature cannot. */
static ckpt_strings records_to_ignore(const ckpt_sealing *sealing)
{
    const ckpt_strings *replaced = &sealing->replaced;
    if (sealing->how->flags[CKPT_SEAL_FORCE] || replaced->count == 0)
        return *replaced;
    return (ckpt_strings){replaced->items + 1, sealing->has_previous ? replaced->count - 1 : 0};
}

static unsigned flags_of(const ckpt_manifest_file *file)
{
    enum { SCANNED = CKPT_SEALED_VALUES_SCANNED | CKPT_SEALED_VALUES_GRADED };
    static const unsigned of_values[] = {[CKPT_HAD_BAD_VALUES] = SCANNED,
                                         [CKPT_WAS_CLEAN] = SCANNED | CKPT_SEALED_VALUES_CLEAN,
                                         [CKPT_HAD_NAN] = SCANNED | CKPT_SEALED_NAN};
    unsigned flags = of_values[file->values] | (file->digests.wants_hash ? CKPT_SEALED_SHA256 : 0);
    if (file->is_dispensable)
        return flags | CKPT_SEALED_RENEWABLE | CKPT_SEALED_DISPENSABLE;
    return flags | (file->role == CKPT_ROLE_POINTER ? CKPT_SEALED_RENEWABLE : 0);
}

static void add_file(ckpt_sealing *sealing, const ckpt_manifest_file *file)
{
    const ckpt_store *store = sealing->request.store;
    ckpt_stat now;
    int error = store->stat(store, file->source, &now);
    if (error || !ckpt_stat_is_same_file(&file->stat, &now) || !file->digests.is_complete)
        ckpt_sealing_fail(sealing, "%s was not sealed: %s: %s", sealing->target, file->path,
                          error ? ckpt_errno_text(error).text
                          : ckpt_stat_is_same_file(&file->stat, &now)
                              ? "it could not be read to its end"
                              : "it changed while it was read");
    ckpt_sealed_file *sealed = &sealing->seal.files[sealing->seal.file_count++];
    *sealed = (ckpt_sealed_file){file->name, file->stat.size, flags_of(file), file->digests.whole,
                                 .block_crcs = file->digests.block_crcs};
    sealing->size += file->stat.size;
}

static void gather(ckpt_sealing *sealing, const ckpt_manifest *manifest)
{
    ckpt_seal *seal = &sealing->seal;
    uint64_t group_size = sealing->how->group_size ? sealing->how->group_size : USUAL_GROUP;
    seal->files = ckpt_arena_array(&sealing->arena, manifest->files.count, sizeof *seal->files);
    for (size_t i = 0; seal->files && i < manifest->files.count; i++) {
        const ckpt_manifest_file *file = manifest->files.items[i];
        if (file->class == CKPT_FILE_SECRET)
            ckpt_map_put(&sealing->arena, &sealing->model.left_out, ckpt_bytes_of(file->name),
                         NULL);
        else if (file->digests.parts)
            add_file(sealing, file);
    }
    if (seal->file_count == 0)
        return;
    seal->block_size = manifest->block_size;
    seal->group_blocks = (uint32_t)(group_size / seal->block_size);
    seal->parity_percent = ckpt_sealing_parity_percent(sealing);
    ckpt_seal_number_blocks(seal);
}

static void judge_report(ckpt_sealing *sealing)
{
    bool has_trouble = sealing->report->complaints.count > 0;
    CKPT_EACH (artifact, &sealing->report->artifacts)
        has_trouble |= ckpt_artifact_counts(artifact) && !ckpt_artifact_is_usable(artifact);
    if (ckpt_report_usability(sealing->report) == CKPT_UNUSABLE) {
        sealing->failure = NULL;
        ckpt_sealing_fail(sealing, "%s was not sealed: it did not pass the check", sealing->target);
        sealing->exit_status = 1;
    } else if (has_trouble) {
        ckpt_sealing_fail(sealing, "%s was not sealed: it could not be checked", sealing->target);
    } else if (sealing->seal.file_count == 0) {
        ckpt_sealing_fail(sealing, "%s holds no file to seal", sealing->target);
    }
}

void ckpt_sealing_read(ckpt_sealing *sealing)
{
    ckpt_manifest manifest = {&sealing->arena,
                              is_to_be_sealed,
                              sealing,
                              .wants_sha256 = !sealing->how->flags[CKPT_SEAL_FAST],
                              .choose_block_size = choose_block_size,
                              .accepts_unrecognised = true,
                              .ignored = records_to_ignore(sealing)};
    ckpt_request request = sealing->request;
    request.manifest = &manifest;
    request.options.rules[CKPT_RULE_PYTHON].count = request.options.rules[CKPT_RULE_KEY].count = 0;
    sealing->error = ckpt_check_targets(&request, &sealing->target, 1, &sealing->report);
    if (sealing->error)
        return;
    ckpt_secrets_report(&manifest, sealing->report, &request.options, sealing->target,
                        "it is not sealed");
    gather(sealing, &manifest);
    judge_report(sealing);
}
