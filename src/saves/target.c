/* Holds the saves in any targets against one another, after the check of their bytes. */
#include "saves/saves.h"
#include "store/remote/remote.h"

void ckpt_flag_unrecognised(const ckpt_options *options, ckpt_report *report)
{
    for (size_t i = 0; options->rules[CKPT_RULE_DENY].count && i < report->unrecognised.count;
         i++) {
        const char *path = report->unrecognised.items[i];
        ckpt_finding unknown = ckpt_finding_make(CKPT_UNRECOGNISED, path, "it has no known format");
        ckpt_artifact file = ckpt_artifact_make(path, "unrecognised", "file");
        file.is_incomplete = true;
        ckpt_options_grade(options, &unknown, path);
        if (unknown.is_denied)
            ckpt_report_add(report, options, file, &unknown, 1);
    }
    if (options->rules[CKPT_RULE_DENY].count)
        ckpt_report_sort(report);
}

static ckpt_error flag_shrunk_saves(ckpt_saves *saves, ckpt_report *report)
{
    CKPT_EACH (save, &saves->list)
        save->is_confirmed = !save->is_unopened;
    ckpt_error error = CKPT_OK;
    CKPT_EACH (save, &saves->list)
        if (!error && save->is_target && save->is_in_series && ckpt_save_seems_usable(save))
            error = ckpt_flag_shrinkage(saves, save, save, report);
    return error;
}

static void advise_resuming(ckpt_report *report, const ckpt_save *save, const ckpt_save *sound)
{
    bool verifies = ckpt_main_artifact(sound)->status == CKPT_VERIFIED;
    const char *next = NULL;
    CKPT_EACH (member, &save->members)
        CKPT_EACH (finding, &(*member)->findings) {
            if (!ckpt_finding_rules_out_use(finding) || finding->is_denied || finding->has_own_next)
                continue;
            if (!next)
                next =
                    ckpt_arena_printf(&report->arena, "resume from %s, which %s", sound->load_path,
                                      verifies ? "verifies" : "is well formed");
            finding->next = next;
        }
}

/* The save that `latest` prints, if any. */
static const ckpt_save *chosen_save(ckpt_saves *saves)
{
    for (size_t i = 0; i < saves->own_count; i++) {
        const ckpt_save *save = &saves->list.items[i];
        if (ckpt_save_seems_usable(save))
            return save;
        bool is_bad = save->is_temporary || !save->has_weights;
        CKPT_EACH (member, &save->members)
            is_bad |= ckpt_artifact_usability(*member) == CKPT_UNUSABLE ||
                      ckpt_artifact_usability(*member) == CKPT_IN_PROGRESS;
        if (!is_bad || ckpt_why_deliberate(saves, i))
            break;
    }
    return NULL;
}

/* Saves that are no one run's own go by the newest usable one of their series. */
static void advise(ckpt_saves *saves, ckpt_report *report)
{
    const ckpt_save *chosen = chosen_save(saves);
    ckpt_map newest = {0};
    for (size_t i = saves->own_count; i < saves->list.count; i++) {
        ckpt_save *save = &saves->list.items[i];
        ckpt_map_value *known =
            save->is_target && save->is_declared && ckpt_save_seems_usable(save)
                ? ckpt_map_put(&saves->arena, &newest, ckpt_bytes_of(save->series), NULL)
                : NULL;
        const ckpt_save *rival = known ? known->pointer : NULL;
        if (known && (!rival || ckpt_step_order(save->step, rival->step) > 0))
            known->pointer = save;
    }
    for (size_t i = 0; i < saves->list.count; i++) {
        const ckpt_save *save = &saves->list.items[i];
        const ckpt_map_value *known = ckpt_map_get(&newest, ckpt_bytes_of(save->series));
        const ckpt_save *sound = i < saves->own_count ? chosen : known ? known->pointer : NULL;
        if (sound && save->is_target && (save->is_in_series || save->is_declared))
            advise_resuming(report, save, sound);
    }
}

static bool has_tensors(ckpt_slice slice)
{
    CKPT_EACH (artifact, &slice.artifacts)
        if (artifact->has_tensors)
            return true;
    return false;
}

/* Sets `is_run` if the folder holds saves of other steps than its own name's. */
static ckpt_error judge_folder(ckpt_request request, const char *folder, ckpt_report *report,
                               bool *is_run)
{
    if (!has_tensors(ckpt_slice_of(report, folder)))
        return CKPT_OK;
    ckpt_saves saves = {request, report};
    ckpt_arena_init(&saves.arena, request.options.heap, CKPT_UNKNOWN);
    ckpt_gather_saves(&saves, folder);
    uint64_t step = ckpt_step_in_name(ckpt_path_name(folder)).number;
    CKPT_EACH (save, &saves.list) {
        *is_run |= save->is_in_series && save->step.number != step;
        save->is_target = true;
    }
    ckpt_error error = flag_shrunk_saves(&saves, report);
    ckpt_judge_remains(&saves.arena, report, &request.options, folder);
    advise(&saves, report);
    error = saves.arena.state == CKPT_ARENA_OK ? error : CKPT_ERROR_MEMORY;
    ckpt_saves_release(&saves);
    return error;
}

static void add_named(ckpt_saves *named, ckpt_report *report, const char *path)
{
    ckpt_save save = ckpt_named_save(&named->arena, path);
    ckpt_artifact *itself = ckpt_artifact_at(report, path);
    ckpt_save_take(&named->arena, &save, report, ckpt_slice_of(report, path));
    if (itself) {
        (void)CKPT_PUSH(&named->arena, &save.members, itself);
        save.is_in_series |= ckpt_records_its_step(itself);
        save.is_declared = itself->save.series != NULL;
    }
    save.is_target = true;
    if (save.members.count && (save.is_in_series || save.is_declared))
        (void)CKPT_PUSH(&named->arena, &named->list, save);
}

ckpt_error ckpt_judge_targets(ckpt_request request, const char *directory,
                              const char *const *targets, size_t count, ckpt_report *report)
{
    ckpt_flag_unrecognised(&request.options, report);
    ckpt_saves named = {request, .directory = directory};
    ckpt_arena *arena = &named.arena;
    ckpt_arena_init(arena, request.options.heap, CKPT_UNKNOWN);
    ckpt_map seen = {0};
    ckpt_error error = CKPT_OK;
    for (size_t i = 0; !error && i < count; i++) {
        const char *target = ckpt_path_trim(arena, ckpt_target_shown(arena, targets[i]));
        bool is_new = false, is_run = false;
        ckpt_map_put(arena, &seen, ckpt_bytes_of(target), &is_new);
        error = is_new ? judge_folder(request, target, report, &is_run) : CKPT_OK;
        if (is_new && !is_run)
            add_named(&named, report, target);
    }
    CKPT_EACH (artifact, &report->artifacts)
        if (artifact->is_target && !artifact->is_folder && artifact->has_tensors &&
            !ckpt_map_get(&seen, ckpt_bytes_of(artifact->path)))
            add_named(&named, report, artifact->path);
    ckpt_add_earlier_saves(&named);
    error = error ? error : flag_shrunk_saves(&named, report);
    advise(&named, report);
    bool has_memory = arena->state == CKPT_ARENA_OK && report->arena.state == CKPT_ARENA_OK;
    ckpt_saves_release(&named);
    return error || has_memory ? error : CKPT_ERROR_MEMORY;
}

ckpt_error ckpt_check_targets(const ckpt_request *request, const char *const *targets, size_t count,
                              ckpt_report **report)
{
    ckpt_error error = ckpt_request_run(request, targets, count, report);
    if (!error && !(*report)->is_partial &&
        (error = ckpt_judge_targets(*request, NULL, targets, count, *report))) {
        ckpt_report_free(*report);
        *report = NULL;
    }
    return error;
}
