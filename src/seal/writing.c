/*
 * Parity is named after its contents and goes first, so the old seal keeps its own until the new
 * seal has taken its place. The seal's unfinished file is the lock over all of that.
 */
#include <errno.h>

#include "engine/run.h"
#include "seal/parity.h"
#include "seal/sealing.h"
#include "store/local/spool.h"
#include "store/probe.h"

enum { PARITY_MODE = 0644 };

/* Fails the sealing if writing that file gave an error. */
static bool goes_on_after(ckpt_sealing *sealing, const char *name, int error)
{
    if (error == EBUSY)
        ckpt_sealing_fail(sealing, "another process is writing %s",
                          ckpt_sealing_shown(sealing, name));
    else if (error)
        ckpt_sealing_fail(sealing, "cannot write %s: %s", ckpt_sealing_shown(sealing, name),
                          error == CKPT_TOO_OPEN ? CKPT_TOO_OPEN_TEXT
                                                 : ckpt_errno_text(error).text);
    return ckpt_sealing_goes_on(sealing);
}

static bool begin(ckpt_sealing *sealing, ckpt_output *output, const char *name,
                  const ckpt_access *access)
{
    const char *path = ckpt_sealing_path(sealing, name);
    return ckpt_sealing_goes_on(sealing) &&
           goes_on_after(sealing, name, ckpt_output_open(output, sealing->how->disk, path, access));
}

/* For a file that may be there already, and is then to stay as private as it is. */
static bool begin_renewal(ckpt_sealing *sealing, ckpt_output *output, const char *name)
{
    ckpt_access access;
    int error = ckpt_access_of(sealing->how->disk, ckpt_sealing_path(sealing, name), &access);
    return (error == ENOENT || goes_on_after(sealing, name, error)) &&
           begin(sealing, output, name, error ? NULL : &access);
}

/* Writes the last bytes. The output is finished either way. */
static bool commit(ckpt_sealing *sealing, ckpt_output *output, const char *name, ckpt_bytes bytes)
{
    if (ckpt_sealing_goes_on(sealing) &&
        goes_on_after(sealing, name, ckpt_disk_write(output->disk, output->descriptor, 0, bytes))) {
        int error = ckpt_output_commit(output);
        if (error && output->is_in_place)
            ckpt_sealing_fail(sealing, "%s was written, but may not survive a crash: %s",
                              ckpt_sealing_shown(sealing, name), ckpt_errno_text(error).text);
        goes_on_after(sealing, name, error);
    }
    ckpt_output_abort(output);
    return ckpt_sealing_goes_on(sealing);
}

static void note_output(ckpt_sealing *sealing, const char *name)
{
    (void)CKPT_PUSH(&sealing->arena, &sealing->outputs, ckpt_sealing_shown(sealing, name));
}

typedef struct {
    ckpt_output output;
    int spool; /* takes the blocks in the output's stead, or is CKPT_NO_DESCRIPTOR */
    ckpt_run *run;
    uint8_t *block_crcs;
    _Atomic int write_error;
} parity_writer;

static int write_block(void *context, const ckpt_sealed_file *parity, uint64_t block,
                       ckpt_bytes bytes)
{
    parity_writer *writer = context;
    ckpt_store_le(writer->block_crcs + block * sizeof(uint32_t), ckpt_crc32c(0, bytes),
                  sizeof(uint32_t));
    uint64_t offset = block * parity->seal->block_size;
    int error = writer->spool == CKPT_NO_DESCRIPTOR
                    ? ckpt_disk_write(writer->output.disk, writer->output.descriptor, offset, bytes)
                    : ckpt_disk_write(NULL, writer->spool, offset, bytes);
    if (error)
        writer->write_error = error;
    return error;
}

static int count_read(void *context, size_t size)
{
    ckpt_run *run = ((parity_writer *)context)->run;
    run->shared.bytes_read += size;
    return ckpt_run_goes_on(run) ? 0 : ECANCELED;
}

static void encode_parity(ckpt_sealing *sealing, parity_writer *writer, const char *name)
{
    const ckpt_request *request = &sealing->request;
    writer->run = ckpt_run_new(request);
    if (!writer->run) {
        sealing->error = CKPT_ERROR_MEMORY;
        return;
    }
    writer->run->phase = CKPT_PHASE_PARITY;
    writer->run->bytes_total = sealing->size;
    int error = ckpt_parity_encode(&(ckpt_parity_work){
        &sealing->seal, request->store, sealing->folder, request->options.heap, &writer->run->pool,
        .deliver = write_block, .count_read = count_read, .context = writer});
    ckpt_report *unused;
    sealing->error = ckpt_run_finish(writer->run, &unused);
    ckpt_report_free(unused);
    if (writer->write_error != ESPIPE && goes_on_after(sealing, name, writer->write_error) && error)
        ckpt_sealing_fail(sealing, "%s was not sealed: %s", sealing->target,
                          error == ESTALE ? "it changed while its parity was computed"
                                          : ckpt_errno_text(error).text);
}

/* Blocks come out of order, and a mount of a bucket may take a file only from start to end. */
static void encode_through_spool(ckpt_sealing *sealing, parity_writer *writer, const char *name,
                                 const ckpt_access *access)
{
    ckpt_output_abort(&writer->output);
    writer->write_error = 0;
    writer->spool = ckpt_open_unnamed(ckpt_spool_folder());
    if (writer->spool < 0)
        ckpt_sealing_fail(sealing, "%s: %s", ckpt_spool_folder(), ckpt_errno_text(errno).text);
    else
        encode_parity(sealing, writer, name);
    if (goes_on_after(sealing, name, writer->write_error) &&
        begin(sealing, &writer->output, name, access))
        goes_on_after(sealing, name, ckpt_output_copy(&writer->output, writer->spool));
    (void)ckpt_disk_close(NULL, &writer->spool);
}

static bool narrow(ckpt_sealing *sealing, ckpt_access *access, const char *name)
{
    int error = ckpt_access_narrow(sealing->how->disk, access, ckpt_sealing_path(sealing, name),
                                   sealing->folder);
    return !error || ckpt_sealing_fail(sealing, "%s: %s", ckpt_sealing_shown(sealing, name),
                                       ckpt_errno_text(error).text);
}

/* Parity gives away what it protects, so nobody may read it who cannot read every file. */
static bool find_parity_access(ckpt_sealing *sealing, ckpt_strings old_parity, ckpt_access *access)
{
    *access = ckpt_access_make(PARITY_MODE);
    for (size_t i = 0; i < sealing->seal.file_count; i++)
        if (!narrow(sealing, access, sealing->seal.files[i].path))
            return false;
    CKPT_EACH (name, &old_parity)
        if (ckpt_names_parity(*name) && !narrow(sealing, access, *name))
            return false;
    return true;
}

static const char *parity_name(ckpt_sealing *sealing, uint32_t crc)
{
    return ckpt_arena_printf(&sealing->arena, "%s-%08" PRIx32 ".parity", sealing->seal_name, crc);
}

/* Returns whether a file of that name is in place, even if the sealing has failed. */
static bool write_parity(ckpt_sealing *sealing, ckpt_strings old_parity)
{
    ckpt_seal *seal = &sealing->seal;
    ckpt_sealed_file *parity = &seal->parity;
    parity->size = ckpt_seal_parity_size(seal);
    uint64_t count = ckpt_sealed_block_count(parity);
    parity_writer writer = {.spool = CKPT_NO_DESCRIPTOR,
                            .block_crcs =
                                ckpt_arena_array(&sealing->arena, count, sizeof(uint32_t))};
    const char *unfinished = parity_name(sealing, 0);
    ckpt_access access;
    if (!find_parity_access(sealing, old_parity, &access) ||
        !begin(sealing, &writer.output, unfinished, &access))
        return false;
    encode_parity(sealing, &writer, unfinished);
    if (writer.write_error == ESPIPE && ckpt_sealing_goes_on(sealing))
        encode_through_spool(sealing, &writer, unfinished, &access);
    parity->block_crcs = writer.block_crcs;
    parity->sums.crc32c = ckpt_crc_join(CKPT_CRC32C, writer.block_crcs, count, seal->block_size);
    parity->path = parity_name(sealing, parity->sums.crc32c);
    (void)snprintf(writer.output.path, PATH_MAX, "%s", ckpt_sealing_path(sealing, parity->path));
    commit(sealing, &writer.output, parity->path, (ckpt_bytes){0});
    return writer.output.is_in_place;
}

/* Of earlier seals of this name, finished or not. */
static ckpt_strings list_old_parity(ckpt_sealing *sealing)
{
    ckpt_probe probe = {&sealing->arena, sealing->request.store};
    ckpt_strings names = ckpt_probe_list(&probe, sealing->folder), found = {0};
    if (probe.failure)
        ckpt_sealing_fail(sealing, "%s", probe.failure);
    CKPT_EACH (name, &names) {
        if (!ckpt_text_starts(*name, sealing->seal_name))
            continue;
        const char *rest = *name + strlen(sealing->seal_name);
        if (ckpt_text_matches(rest, "-????????.parity") ||
            ckpt_text_is(rest, "-00000000.parity" CKPT_OUTPUT_SUFFIX))
            (void)CKPT_PUSH(&sealing->arena, &found, *name);
    }
    return found;
}

static void remove_file(ckpt_sealing *sealing, const char *name)
{
    const char *path = ckpt_sealing_path(sealing, name);
    int error = sealing->arena.state ? 0 : ckpt_disk_unlink(sealing->how->disk, path);
    if (error && error != ENOENT)
        ckpt_sealing_fail(sealing, "cannot remove %s: %s", ckpt_sealing_shown(sealing, name),
                          ckpt_errno_text(error).text);
}

static void write_seal(ckpt_sealing *sealing)
{
    ckpt_output output = {0};
    ckpt_seal *seal = &sealing->seal;
    if (!begin_renewal(sealing, &output, sealing->seal_name)) {
        ckpt_output_abort(&output);
        return;
    }
    ckpt_strings old = list_old_parity(sealing);
    bool has_new_parity = seal->parity_percent && write_parity(sealing, old);
    CKPT_EACH (name, &old)
        has_new_parity &= !ckpt_text_is(seal->parity.path, *name);
    commit(sealing, &output, sealing->seal_name,
           ckpt_sealing_goes_on(sealing) ? ckpt_seal_encode(&sealing->arena, seal)
                                         : (ckpt_bytes){0});
    if (has_new_parity && !output.is_in_place)
        remove_file(sealing, seal->parity.path);
    if (output.is_in_place)
        note_output(sealing, sealing->seal_name);
    if (output.is_in_place && seal->parity_percent)
        note_output(sealing, seal->parity.path);
    CKPT_EACH (name, &old)
        if (ckpt_sealing_goes_on(sealing) && !ckpt_text_is(seal->parity.path, *name))
            remove_file(sealing, *name);
}

static void write_sums(ckpt_sealing *sealing)
{
    ckpt_output output = {0};
    if (!begin_renewal(sealing, &output, CKPT_SUMS_NAME))
        return;
    /* A file or prefix shares the list with its neighbours. */
    ckpt_bytes old = sealing->model.name ? ckpt_sealing_read_sums(sealing) : (ckpt_bytes){0};
    if (commit(sealing, &output, CKPT_SUMS_NAME,
               ckpt_seal_sums(&sealing->arena, &sealing->seal, old)))
        note_output(sealing, CKPT_SUMS_NAME);
}

static ckpt_bytes sign(ckpt_sealing *sealing)
{
    for (size_t i = sealing->model.files.count; i < sealing->seal.file_count; i++) {
        ckpt_hashed_file file = {sealing->seal.files[i].path};
        memcpy(file.sha256, sealing->seal.files[i].sums.hash, sizeof file.sha256);
        if (!CKPT_PUSH(&sealing->arena, &sealing->model.files, file))
            return (ckpt_bytes){0};
    }
    const char *error_text = "";
    ckpt_bytes bundle =
        ckpt_sign(&sealing->arena, &sealing->request, sealing->key, &sealing->model, &error_text);
    if (bundle.size == 0)
        ckpt_sealing_fail(sealing, "%s", error_text);
    return bundle;
}

static void write_signature(ckpt_sealing *sealing, ckpt_bytes bundle)
{
    ckpt_output output = {0};
    const char *name = ckpt_signature_name(&sealing->arena, &sealing->model);
    if (begin_renewal(sealing, &output, name) && commit(sealing, &output, name, bundle))
        note_output(sealing, name);
}

void ckpt_sealing_write(ckpt_sealing *sealing)
{
    /*
     * A trial, so that a refusal comes before anything is written. The real signature comes last,
     * since it names the new parity as left out.
     */
    if (sealing->key)
        sign(sealing);
    write_seal(sealing);
    if (sealing->writes_sums)
        write_sums(sealing);
    if (sealing->key && ckpt_sealing_goes_on(sealing))
        write_signature(sealing, sign(sealing));
}
