/* `shrunk` shows only beside a save's predecessor, which may lie outside the target. */
#include "saves/saves.h"
#include "transfer/transfer.h"

/* A target can be anything, and numbered shards or stages are not saves of one model. */
static bool names_save(const char *path)
{
    const char *name = ckpt_path_name(path);
    return ckpt_step_in_name(name).kind > CKPT_STEP_VAGUE &&
           (ckpt_name_says_save(name) || ckpt_name_is_step_folder(name));
}

static bool holds_saves(ckpt_transfer *transfer)
{
    CKPT_EACH (folder, &transfer->manifest.folders)
        if (names_save(ckpt_path_trim(&transfer->arena, *folder)))
            return true;
    CKPT_EACH (artifact, &transfer->report->artifacts)
        if (artifact->save.series && names_save(artifact->path))
            return true;
    return false;
}

/* The folder of the run, if the target is one or is a save; otherwise NULL. */
static const char *run_folder(ckpt_transfer *transfer, const char *target, bool *is_target)
{
    *is_target = !names_save(target);
    if (*is_target)
        return !transfer->manifest.name && holds_saves(transfer) ? target : NULL;
    ckpt_bytes above = {(const uint8_t *)target, (size_t)(ckpt_path_name(target) - target)};
    return above.size ? ckpt_arena_text(&transfer->arena, above) : ".";
}

static void copy_shrinkage(ckpt_transfer *transfer, const ckpt_artifact *from)
{
    ckpt_report *report = transfer->report;
    CKPT_EACH (finding, &from->findings) {
        if (finding->code != CKPT_SHRUNK)
            continue;
        CKPT_EACH (artifact, &report->artifacts)
            if (ckpt_text_is(artifact->path, from->path))
                ckpt_artifact_amend(report, artifact, &transfer->request.options, *finding);
    }
}

static ckpt_error weigh(ckpt_transfer *transfer, const ckpt_saves *saves, const ckpt_save *save)
{
    ckpt_report *report;
    ckpt_error error = ckpt_save_check(saves, save, NULL, &report);
    if (error)
        return error;
    CKPT_EACH (artifact, &report->artifacts)
        copy_shrinkage(transfer, artifact);
    ckpt_report_free(report);
    return CKPT_OK;
}

void ckpt_gate_weigh_saves(ckpt_transfer *transfer)
{
    bool takes_all;
    const char *target = ckpt_path_trim(&transfer->arena, transfer->target);
    const char *folder = run_folder(transfer, target, &takes_all);
    if (!folder)
        return;
    ckpt_request quick = transfer->request;
    quick.options.flags[CKPT_FLAG_QUICK] = true;
    quick.options.rules[CKPT_RULE_KEY].count = quick.options.rules[CKPT_RULE_REQUIRE].count = 0;
    ckpt_saves *saves;
    ckpt_error error = ckpt_saves_gather(quick, folder, &saves);
    for (size_t i = 0; !error && i < saves->own_count; i++) {
        const ckpt_save *save = &saves->list.items[i];
        if (takes_all ? names_save(save->path) : ckpt_text_is(save->path, target))
            error = weigh(transfer, saves, save);
    }
    ckpt_saves_free(saves);
    transfer->error = error;
}
