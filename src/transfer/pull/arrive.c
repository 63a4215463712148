/* A source that is usable may still not be so in the folder, among the files that lie there. */
#include "saves/saves.h"
#include "transfer/pull/pull.h"

static bool is_pulled(const ckpt_pull_work *pull, const ckpt_manifest_file *file)
{
    return ckpt_map_find(&pull->import.by_path, ckpt_bytes_of(file->source)) != NULL;
}

/* Structure alone does not show that a seal is of another save. */
static bool meets_other_record(const ckpt_pull_work *pull, const ckpt_manifest *planned)
{
    bool has_record = false, has_new = false;
    CKPT_EACH (file, &planned->files)
        has_record |= (*file)->format && (*file)->format->stage == CKPT_STAGE_RECORD &&
                      (*file)->role == CKPT_ROLE_INDEX && !is_pulled(pull, *file);
    CKPT_EACH (file, &pull->import.files)
        has_new |= ckpt_import_is_placed(*file);
    return has_record && has_new;
}

/* A temporary name is the user's own choice, and pointers were judged with the source. */
static bool judge(ckpt_pull_work *pull, const ckpt_manifest *planned, const ckpt_report *report)
{
    ckpt_map seen = {0};
    CKPT_EACH (file, &planned->files) {
        const char *path = (*file)->artifact;
        bool is_new = false;
        if (path && is_pulled(pull, *file) && (*file)->role != CKPT_ROLE_POINTER)
            ckpt_map_put(pull->arena, &seen, ckpt_bytes_of(path), &is_new);
        const ckpt_artifact *artifact = is_new ? ckpt_artifact_at(report, path) : NULL;
        const ckpt_finding *cause = artifact ? ckpt_why_unusable(artifact) : NULL;
        if (cause && cause->code != CKPT_UNFINISHED)
            return ckpt_transfer_fail(pull->transfer, CKPT_EXIT_REFUSED,
                                      "nothing was pulled: with what %s holds or would lack, it is "
                                      "not usable: %s: %s: %s",
                                      pull->folder, ckpt_code_name(cause->code),
                                      cause->file ? cause->file : path, cause->message);
    }
    return true;
}

static bool check_folder(ckpt_pull_work *pull, ckpt_manifest *planned, bool is_quick)
{
    ckpt_request request = ckpt_structure_request(pull->transfer->request);
    *planned = (ckpt_manifest){pull->arena, .folder = pull->import.root,
                               .passed_over = pull->is_latest ? &pull->passed_over : NULL};
    request.options.flags[CKPT_FLAG_QUICK] = is_quick;
    request.manifest = planned;
    ckpt_report *report = ckpt_import_check(&pull->import, request, true);
    bool is_usable = report && judge(pull, planned, report);
    ckpt_report_free(report);
    return is_usable;
}

static bool replaces_a_save(const ckpt_pull_work *pull)
{
    CKPT_EACH (file, &pull->import.files)
        if ((*file)->state == CKPT_IMPORT_DISPLACES && pull->is_forced)
            return true;
    return false;
}

static void note_outcome(ckpt_import_file *file)
{
    ckpt_transfer_file *listed = file->listed;
    if (ckpt_import_is_placed(file))
        listed->outcome =
            ckpt_pulled(file)->is_mended ? CKPT_OUTCOME_MENDED : CKPT_OUTCOME_DOWNLOADED;
    else if (listed->outcome == CKPT_OUTCOME_PENDING)
        listed->outcome = CKPT_OUTCOME_IDENTICAL;
}

bool ckpt_pull_arrive(ckpt_pull_work *pull)
{
    ckpt_import *import = &pull->import;
    ckpt_manifest planned;
    if (!ckpt_import_visit(import, ckpt_pull_weigh) || !ckpt_pull_has_no_conflict(pull) ||
        (replaces_a_save(pull) && !ckpt_import_find_surplus(import)) ||
        !check_folder(pull, &planned, true) ||
        (meets_other_record(pull, &planned) && !check_folder(pull, &planned, false)) ||
        !ckpt_pull_add_pointers(pull, &planned) ||
        !(pull->is_forced || ckpt_pull_keep_later_pointers(pull)) || !ckpt_import_place(import))
        return false;
    CKPT_EACH (file, &import->files)
        note_outcome(*file);
    return true;
}
