/* A save that has just been written, judged with its predecessor and its old seal. */
#include "api/request.h"
#include "saves/saves.h"
#include "seal/old_seal.h"
#include "seal/sealing.h"

/* The seal stays on disk until the new save is proven, so a second check must not see it. */
static ckpt_error check_in_place(ckpt_request request, const char *path, ckpt_old_seal *old,
                                 ckpt_seal_fate *fate, ckpt_report **report)
{
    ckpt_manifest sealed = {&old->arena}, unsealed = {&old->arena};
    ckpt_request first = request;
    first.manifest = &sealed;
    /* Waiting for a writer would not end a difference from the seal. */
    first.options.numbers[CKPT_NUMBER_SETTLE_MS] = 0;
    ckpt_error error = ckpt_saves_check_one(first, old->subject, path, NULL, report);
    if (error)
        return error;
    ckpt_usability usability = ckpt_report_usability(*report);
    *fate = ckpt_old_seal_fate(old, *report, &sealed);
    if (*fate != CKPT_SEAL_STANDS) {
        CKPT_EACH (file, &old->files)
            (void)CKPT_PUSH(&old->arena, &unsealed.ignored, ckpt_path_name(file->path));
        if (old->has_sums) /* It may be a link to a file of another name. */
            (void)CKPT_PUSH(&old->arena, &unsealed.ignored, CKPT_SUMS_NAME);
        request.manifest = &unsealed;
    }
    bool is_sound = old->arena.state == CKPT_ARENA_OK;
    if (is_sound && !request.manifest && (usability == CKPT_USABLE || usability == CKPT_UNUSABLE))
        return CKPT_OK;
    ckpt_report_free(*report);
    *report = NULL;
    return is_sound ? ckpt_saves_check_one(request, path, path, NULL, report) : CKPT_ERROR_MEMORY;
}

ckpt_error ckpt_check_save_as(const ckpt_options *options, const char *path, const char *final_path,
                              ckpt_seal_fate *fate, ckpt_report **report)
{
    ckpt_request request = ckpt_request_of(options);
    ckpt_old_seal *old = NULL;
    *report = NULL;
    *fate = CKPT_SEAL_STANDS;
    ckpt_error error =
        ckpt_text_is(path, final_path) ? ckpt_old_seal_open(&request, path, &old) : CKPT_OK;
    if (!error)
        error = old && old->seal ? check_in_place(request, path, old, fate, report)
                                 : ckpt_saves_check_one(request, path, final_path, NULL, report);
    if (error || ckpt_report_usability(*report) != CKPT_USABLE)
        *fate = CKPT_SEAL_STANDS;
    ckpt_old_seal_free(old);
    return error;
}

const char *ckpt_report_fuller_save(const ckpt_report *report)
{
    return report->fuller_save;
}

bool ckpt_name_supersedes(const char *name, const char *older)
{
    ckpt_arena arena;
    ckpt_arena_init(&arena, NULL, CKPT_UNKNOWN);
    int order;
    bool is_later = ckpt_step_in_name(name).kind > CKPT_STEP_VAGUE &&
                    ckpt_text_is(ckpt_series_key(&arena, name), ckpt_series_key(&arena, older)) &&
                    ckpt_name_order(&arena, name, older, &order) && order > 0 &&
                    arena.state == CKPT_ARENA_OK;
    ckpt_arena_release(&arena);
    return is_later || ckpt_text_is(name, older);
}

ckpt_error ckpt_old_seal_find(const ckpt_options *options, const char *path, ckpt_old_seal **old)
{
    ckpt_request request = ckpt_request_of(options);
    return ckpt_old_seal_open(&request, path, old);
}

const char *ckpt_old_seal_file(const ckpt_old_seal *old, size_t index)
{
    return index < old->files.count ? old->files.items[index].path : NULL;
}

const char *ckpt_old_seal_remainder(const ckpt_old_seal *old, size_t index)
{
    return index < old->files.count ? old->files.items[index].remainder : NULL;
}

unsigned ckpt_old_seal_parity(const ckpt_old_seal *old)
{
    return old->seal ? old->seal->parity_percent : 0;
}

bool ckpt_old_seal_has_sums(const ckpt_old_seal *old)
{
    return old->has_sums;
}
