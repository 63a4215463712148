#include "saves/saves.h"

ckpt_request ckpt_structure_request(ckpt_request request)
{
    ckpt_options *quick = &request.options;
    quick->flags[CKPT_FLAG_QUICK] = true;
    quick->flags[CKPT_FLAG_LISTINGS] = false;
    quick->numbers[CKPT_NUMBER_SETTLE_MS] = 0;
    quick->rules[CKPT_RULE_REQUIRE].count = quick->rules[CKPT_RULE_PYTHON].count = 0;
    quick->rules[CKPT_RULE_KEY].count = 0;
    request.manifest = NULL;
    request.receipts = NULL;
    request.is_side_look = true;
    request.may_stop_early = false;
    request.filter = (ckpt_scan_filter){0};
    return request;
}

void ckpt_saves_release(ckpt_saves *saves)
{
    CKPT_EACH (report, &saves->opened)
        ckpt_report_free(*report);
    ckpt_arena_release(&saves->arena);
}

void ckpt_saves_free(ckpt_saves *saves)
{
    if (!saves)
        return;
    ckpt_report_free(saves->structure);
    ckpt_saves_release(saves);
    free(saves);
}

/* Opening more saves, like checking one, changes nothing that the caller has seen. */
const char *ckpt_saves_path(const ckpt_saves *saves, size_t index)
{
    const ckpt_save *save = ckpt_saves_at((ckpt_saves *)saves, index);
    return save ? save->load_path : NULL;
}

const char *ckpt_saves_doubt(const ckpt_saves *saves)
{
    return saves->error_text;
}

static ckpt_error complain_of_closed_saves(const ckpt_saves *saves, ckpt_report *report)
{
    (void)CKPT_PUSH(&report->arena, &report->complaints,
                    ckpt_arena_printf(&report->arena, "the earlier saves of %s could not be read",
                                      saves->groups.folder));
    return saves->failure;
}

static ckpt_error compare_with_baseline(ckpt_saves *saves, ckpt_save *save, ckpt_report *report)
{
    ckpt_save seen = *save;
    ckpt_save_take(&report->arena, &seen, report, ckpt_slice_of(report, NULL));
    size_t index = (size_t)(save - saves->list.items);
    ckpt_error error = ckpt_find_baseline(saves, save, &seen);
    /* A spoiled save cannot stand for the closed ones behind it. */
    while (!error && saves->has_spoiled && saves->lines.count) {
        saves->has_spoiled = false;
        if (ckpt_saves_reach(saves, index + 1) && !saves->is_stuck)
            error = ckpt_find_baseline(saves, &saves->list.items[index], &seen);
    }
    if (!error && saves->is_stuck)
        return complain_of_closed_saves(saves, report);
    return error ? error : ckpt_flag_shrinkage(saves, &saves->list.items[index], &seen, report);
}

static const char *why_uncommitted(const ckpt_save *save, const ckpt_report *report)
{
    if (report->misses_target || ckpt_report_count(report, CKPT_DAMAGED) ||
        ckpt_report_count(report, CKPT_UNCHECKED))
        return NULL;
    if (save->is_temporary)
        return "it still has a temporary name";
    return save->has_weights ? NULL : "it holds no weights";
}

/* A stand-in for the save as a whole, where its artifacts have nothing to say or there are none. */
static void flag_save(const ckpt_saves *saves, const ckpt_save *save, ckpt_report *report,
                      ckpt_code code, const char *message)
{
    ckpt_artifact whole = ckpt_artifact_make(save->path, "unknown", "save");
    ckpt_finding finding = ckpt_finding_make(code, NULL, message);
    whole.step = save->step.number;
    ckpt_report_add(report, &saves->request.options, whole, &finding, 1);
    report->complaints.count = 0;
    ckpt_report_sort(report);
}

static ckpt_error check_stand_in(const ckpt_saves *saves, ckpt_report **report)
{
    ckpt_report *made = ckpt_report_new(saves->request.options.heap);
    ckpt_error error = made ? complain_of_closed_saves(saves, made) : CKPT_ERROR_MEMORY;
    if (error)
        ckpt_report_free(made);
    *report = error ? NULL : made;
    return error;
}

ckpt_error ckpt_save_check(ckpt_saves *saves, ckpt_save *save, ckpt_manifest *manifest,
                           ckpt_report **report)
{
    *report = NULL;
    if (save == &saves->stand_in || saves->failure)
        return check_stand_in(saves, report);
    ckpt_request request = saves->request;
    request.manifest = manifest;
    save->is_target = true;
    ckpt_report *made;
    ckpt_error error = saves->read_save ? saves->read_save(saves->context, save, &made)
                                        : ckpt_save_run(saves, request, save, &made);
    if (error)
        return error;
    made->save = ckpt_arena_string(&made->arena, save->load_path);
    ckpt_flag_unrecognised(&request.options, made);
    const char *uncommitted = why_uncommitted(save, made);
    if (made->has_absent_target)
        flag_save(saves, save, made, CKPT_ROTATED, "it was deleted before it could be checked");
    else if (uncommitted)
        flag_save(saves, save, made, CKPT_UNFINISHED, uncommitted);
    else if (ckpt_report_usability(made) == CKPT_USABLE)
        error = compare_with_baseline(saves, save, made);
    error = made->arena.state == CKPT_ARENA_OK ? error : CKPT_ERROR_MEMORY;
    if (error)
        ckpt_report_free(made);
    else
        *report = made;
    return error;
}

/* A file that names the newest save may be all that is left of it, and misleads the loader. */
static void mention_faulty_pointers(const ckpt_report *structure, ckpt_report *report)
{
    CKPT_EACH (artifact, &structure->artifacts) {
        const ckpt_finding *fault = artifact->findings.items;
        if (!artifact->has_pointer || artifact->status != CKPT_DAMAGED)
            continue;
        const char *subject = fault->item ? fault->item : fault->file;
        (void)CKPT_PUSH(&report->arena, &report->notices,
                        ckpt_arena_printf(&report->arena, "%s is damaged: %s%s%s", artifact->path,
                                          subject ? subject : "", subject ? ": " : "",
                                          fault->message));
    }
}

ckpt_error ckpt_saves_check(const ckpt_saves *saves, size_t index, ckpt_report **report)
{
    *report = NULL;
    ckpt_save *save = ckpt_saves_at((ckpt_saves *)saves, index);
    if (!save)
        return CKPT_ERROR_ARGUMENT;
    ckpt_error error = ckpt_save_check((ckpt_saves *)saves, save, NULL, report);
    if (!error && index == 0)
        mention_faulty_pointers(saves->structure, *report);
    return error;
}

ckpt_error ckpt_saves_choose(const ckpt_saves *saves, ckpt_watcher *watcher, void *context,
                             ckpt_usability *outcome)
{
    *outcome = CKPT_UNDECIDED;
    for (size_t i = 0; ckpt_saves_path(saves, i); i++) {
        ckpt_report *report;
        ckpt_error error = ckpt_saves_check(saves, i, &report);
        if (error)
            return error;
        ckpt_usability usability = ckpt_report_usability(report);
        const char *doubt = ckpt_why_deliberate((ckpt_saves *)saves, i);
        if (doubt) {
            usability = CKPT_UNDECIDED;
            ((ckpt_saves *)saves)->error_text = doubt;
        }
        bool goes_on = watcher(context, ckpt_saves_path(saves, i), report);
        ckpt_report_free(report);
        if (!goes_on)
            return CKPT_ERROR_CANCELLED;
        if (usability != CKPT_IN_PROGRESS)
            *outcome = usability;
        /* Falling back past a save that may be good would throw its training away. */
        if (usability == CKPT_USABLE || usability == CKPT_UNDECIDED)
            break;
    }
    return CKPT_OK;
}
