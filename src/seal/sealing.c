/* The public face of sealing. */
#include "seal/sealing.h"
#include "store/probe.h"
#include "store/remote/remote.h"

ckpt_seal_options *ckpt_seal_options_new(void)
{
    return calloc(1, sizeof(ckpt_seal_options));
}

static void forget_key(ckpt_seal_options *options)
{
    if (options->key_password)
        explicit_bzero(options->key_password, strlen(options->key_password));
    free(options->key_password);
    free(options->key_path);
    options->key_path = options->key_password = NULL;
}

void ckpt_seal_options_free(ckpt_seal_options *options)
{
    if (options)
        forget_key(options);
    free(options);
}

ckpt_error ckpt_seal_options_set_flag(ckpt_seal_options *options, ckpt_seal_flag_id id, bool on)
{
    if ((size_t)id >= CKPT_COUNT(options->flags))
        return CKPT_ERROR_ARGUMENT;
    options->flags[id] = on;
    return CKPT_OK;
}

ckpt_error ckpt_seal_options_set_parity(ckpt_seal_options *options, unsigned percent)
{
    if (percent > CKPT_MOST_PARITY_PERCENT)
        return CKPT_ERROR_ARGUMENT;
    options->parity_percent = percent;
    return CKPT_OK;
}

ckpt_error ckpt_seal_options_set_key(ckpt_seal_options *options, const char *path,
                                     const char *password)
{
    forget_key(options);
    options->key_path = strdup(path);
    options->key_password = password ? strdup(password) : NULL;
    if (options->key_path && (options->key_password || !password))
        return CKPT_OK;
    forget_key(options);
    return CKPT_ERROR_MEMORY;
}

bool ckpt_sealing_fail(ckpt_sealing *sealing, const char *format, ...)
{
    if (sealing->failure)
        return false;
    va_list arguments;
    va_start(arguments, format);
    sealing->failure = ckpt_arena_vprintf(&sealing->arena, format, arguments);
    va_end(arguments);
    sealing->exit_status = 2;
    return false;
}

const char *ckpt_sealing_path(ckpt_sealing *sealing, const char *name)
{
    return ckpt_path_join(&sealing->arena, sealing->folder, name);
}

const char *ckpt_sealing_shown(ckpt_sealing *sealing, const char *name)
{
    const char *folder = sealing->model.folder;
    return ckpt_path_join(&sealing->arena, ckpt_text_is(folder, ".") ? "" : folder, name);
}

/* A folder holds its own seal, and that of a file or prefix lies beside it. */
static void name_outputs(ckpt_sealing *sealing)
{
    ckpt_arena *arena = &sealing->arena;
    ckpt_probe probe = {arena, sealing->request.store};
    const char *target = ckpt_path_trim(arena, sealing->target), *name = ckpt_path_name(target);
    bool is_folder = ckpt_probe_is(&probe, target, CKPT_KIND_FOLDER);
    const char *folder =
        is_folder ? target : ckpt_path_trim(arena, ckpt_probe_parent(&probe, target));
    sealing->model = (ckpt_model){folder, is_folder ? NULL : name};
    sealing->folder = ckpt_probe_resolve(&probe, folder);
    sealing->seal_name =
        is_folder ? CKPT_SEAL_NAME : ckpt_arena_printf(arena, "%s" CKPT_SEAL_SUFFIX, name);
    if (probe.failure)
        ckpt_sealing_fail(sealing, "%s", probe.failure);
    ckpt_sealing_recall(sealing);
    (void)CKPT_PUSH(arena, &sealing->replaced, sealing->seal_name);
    if (sealing->writes_sums)
        (void)CKPT_PUSH(arena, &sealing->replaced, CKPT_SUMS_NAME);
    if (sealing->key)
        (void)CKPT_PUSH(arena, &sealing->replaced, ckpt_signature_name(arena, &sealing->model));
}

static void list_hashes(ckpt_sealing *sealing)
{
    for (size_t i = 0; !sealing->how->flags[CKPT_SEAL_FAST] && i < sealing->seal.file_count; i++) {
        ckpt_bytes hash = {sealing->seal.files[i].sums.hash, CKPT_SHA256_SIZE};
        (void)CKPT_PUSH(&sealing->arena, &sealing->hashes, ckpt_hex_encode(&sealing->arena, hash));
    }
}

static void carry_out(ckpt_sealing *sealing)
{
    const ckpt_seal_options *how = sealing->how;
    const char *error_text = "";
    if (ckpt_is_url(sealing->target) || ckpt_text_is(sealing->target, "-"))
        ckpt_sealing_fail(sealing, "only local files can be sealed, which %s is not",
                          ckpt_target_shown(&sealing->arena, sealing->target));
    else if (how->key_path &&
             !(sealing->key = ckpt_key_read_private(&sealing->arena, how->key_path,
                                                    how->key_password, &error_text)))
        ckpt_sealing_fail(sealing, "%s", error_text);
    else
        name_outputs(sealing);
    if (ckpt_sealing_goes_on(sealing))
        ckpt_sealing_read(sealing);
    if (ckpt_sealing_goes_on(sealing))
        list_hashes(sealing);
    if (ckpt_sealing_goes_on(sealing))
        ckpt_sealing_write(sealing);
    if (ckpt_sealing_goes_on(sealing))
        ckpt_sealing_mention_kept(sealing);
    ckpt_key_free(sealing->key);
    if (!sealing->report && !sealing->error)
        sealing->report = ckpt_report_new(sealing->request.options.heap);
    if (!sealing->error && (!sealing->report || sealing->arena.state != CKPT_ARENA_OK))
        sealing->error = CKPT_ERROR_MEMORY;
}

ckpt_error ckpt_seal_target(ckpt_request request, const ckpt_seal_options *seal_options,
                            const char *target, ckpt_sealing **sealing)
{
    const ckpt_options *options = &request.options;
    const ckpt_seal_options *how = seal_options ? seal_options : &(ckpt_seal_options){0};
    *sealing = NULL;
    if (options->flags[CKPT_FLAG_QUICK] ||
        (how->flags[CKPT_SEAL_NO_PARITY] && how->parity_percent) ||
        (how->flags[CKPT_SEAL_FAST] && (how->flags[CKPT_SEAL_SUMS] || how->key_path)))
        return CKPT_ERROR_ARGUMENT;
    ckpt_sealing *work = malloc(sizeof *work);
    if (!work)
        return CKPT_ERROR_MEMORY;
    *work = (ckpt_sealing){.request = request, .how = how, .target = target};
    ckpt_arena_init(&work->arena, options->heap, CKPT_UNKNOWN);
    carry_out(work);
    ckpt_error error = work->error;
    if (error)
        ckpt_sealing_free(work);
    else
        *sealing = work;
    return error;
}

void ckpt_sealing_free(ckpt_sealing *sealing)
{
    if (!sealing)
        return;
    ckpt_report_free(sealing->report);
    ckpt_arena_release(&sealing->arena);
    free(sealing);
}

int ckpt_sealing_exit_status(const ckpt_sealing *sealing)
{
    return sealing->exit_status;
}

const char *ckpt_sealing_failure(const ckpt_sealing *sealing)
{
    return sealing->failure;
}

const ckpt_report *ckpt_sealing_report(const ckpt_sealing *sealing)
{
    return sealing->report;
}

const char *ckpt_sealing_output(const ckpt_sealing *sealing, size_t index)
{
    return index < sealing->outputs.count ? sealing->outputs.items[index] : NULL;
}

const char *ckpt_sealing_file(const ckpt_sealing *sealing, size_t index)
{
    bool exists = sealing->outputs.count && index < sealing->seal.file_count;
    return exists ? sealing->seal.files[index].path : NULL;
}

const char *ckpt_sealing_sha256(const ckpt_sealing *sealing, size_t index)
{
    bool exists = sealing->outputs.count && index < sealing->hashes.count;
    return exists ? sealing->hashes.items[index] : NULL;
}

uint64_t ckpt_sealing_size(const ckpt_sealing *sealing)
{
    return sealing->outputs.count ? sealing->size : 0;
}
