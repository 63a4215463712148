/* The saves in any target. `shrunk` shows only beside a predecessor, which may lie outside it. */
#include "engine/manifest/manifest.h"
#include "saves/saves.h"
#include "store/probe.h"

/* A target can be anything, and numbered shards or stages are not saves of one model. */
static bool names_save(const char *path)
{
    return ckpt_name_is_step_folder(ckpt_path_name(path));
}

static bool holds_saves(const ckpt_manifest *manifest, const ckpt_report *report)
{
    CKPT_EACH (folder, &manifest->folders)
        if (names_save(ckpt_path_trim(manifest->arena, *folder)))
            return true;
    CKPT_EACH (artifact, &report->artifacts)
        if (artifact->save.series && names_save(artifact->path))
            return true;
    return false;
}

static void copy_shrunk(ckpt_report *report, const ckpt_options *options, const ckpt_artifact *from)
{
    CKPT_EACH (finding, &from->findings)
        for (size_t i = 0; finding->code == CKPT_SHRUNK && i < report->artifacts.count; i++)
            if (ckpt_text_is(report->artifacts.items[i].path, from->path))
                ckpt_artifact_amend(report, &report->artifacts.items[i], options, *finding);
}

ckpt_error ckpt_flag_shrunk_saves(ckpt_request request, const char *target,
                                  const ckpt_manifest *manifest, ckpt_report *report)
{
    target = ckpt_path_trim(manifest->arena, target);
    bool is_run = !names_save(target);
    if (is_run && (manifest->name || !holds_saves(manifest, report)))
        return CKPT_OK;
    const char *folder =
        is_run ? target : ckpt_probe_parent(&(ckpt_probe){manifest->arena}, target);
    request.options.flags[CKPT_FLAG_QUICK] = true;
    request.options.rules[CKPT_RULE_KEY].count = request.options.rules[CKPT_RULE_REQUIRE].count = 0;
    ckpt_saves *saves;
    ckpt_error error = ckpt_saves_gather(request, folder, &saves);
    for (size_t i = 0; !error && i < saves->own_count; i++) {
        const ckpt_save *save = &saves->list.items[i];
        ckpt_report *own = NULL;
        if (is_run ? names_save(save->path) : ckpt_text_is(save->path, target))
            error = ckpt_save_check(saves, save, NULL, &own);
        for (size_t j = 0; own && j < own->artifacts.count; j++)
            copy_shrunk(report, &request.options, &own->artifacts.items[j]);
        ckpt_report_free(own);
    }
    ckpt_saves_free(saves);
    return error;
}
