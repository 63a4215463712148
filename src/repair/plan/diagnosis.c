/* Runs the ordinary check, and adds up what its manifest says of each damaged file. */
#include "engine/manifest/manifest.h"
#include "repair/plan/overlay.h"
#include "saves/saves.h"

static const ckpt_repair_hooks *const hooks[] = {&ckpt_seal_repair_hooks, &ckpt_python_repair_hooks,
                                                 NULL};

#define APPEND(repair, list, more)                                                                 \
    CKPT_EACH (item, more)                                                                         \
    (void)CKPT_PUSH(&(repair)->arena, list, *item)

static void add_seal(ckpt_repair *repair, const ckpt_expected *expected, ckpt_diagnosis *diagnosis)
{
    ckpt_seal_entry added = {ckpt_seal_find(expected->record->contents, expected->name),
                             expected->record->folder, expected->suspects};
    repair->has_seals = true;
    CKPT_EACH (known, &diagnosis->seals) {
        if (known->file == added.file) {
            APPEND(repair, &known->suspects, &expected->suspects);
            return;
        }
    }
    if (added.file)
        (void)CKPT_PUSH(&repair->arena, &diagnosis->seals, added);
}

static void add_record(ckpt_repair *repair, const ckpt_expected *expected,
                       ckpt_diagnosis *diagnosis)
{
    const ckpt_manifest_record *record = expected->record;
    diagnosis->any_record = diagnosis->any_record ? diagnosis->any_record : record;
    diagnosis->sized = expected->size == CKPT_UNKNOWN ? diagnosis->sized : expected;
    diagnosis->is_written_later |= expected->is_written_later;
    diagnosis->is_source_code |= expected->is_source_code;
    /* The other records are folders, whose judges tell for themselves what was modified. */
    if (record->path && (!diagnosis->record || record->mtime > diagnosis->record->mtime))
        diagnosis->record = record;
    if (record->contents)
        add_seal(repair, expected, diagnosis);
}

/* A pointer is a record of the file that it stands for. */
static void add_pointee(ckpt_repair *repair, ckpt_bytes head, ckpt_damaged_file *damaged)
{
    for (ckpt_origin_kind kind = 0; kind < CKPT_ORIGIN_COUNT; kind++) {
        const ckpt_provider *provider = ckpt_providers[kind];
        ckpt_range_sum sum;
        if (!provider->read_pointer || !provider->read_pointer(&repair->arena, head, &sum))
            continue;
        damaged->from.pointee = sum;
        damaged->from.pointee_kind = kind;
        (void)CKPT_PUSH(&repair->arena, &damaged->diagnosis.failed, sum);
    }
}

static void add_outcome(ckpt_repair *repair, const ckpt_file_outcome *outcome,
                        ckpt_damaged_file *damaged)
{
    ckpt_diagnosis *diagnosis = &damaged->diagnosis;
    const ckpt_source *draft = &damaged->draft.source;
    diagnosis->found |= outcome->found;
    diagnosis->restart = diagnosis->restart ? diagnosis->restart : outcome->restart;
    if (outcome->head.size)
        add_pointee(repair, outcome->head, damaged);
    CKPT_EACH (difference, &outcome->differences) {
        ckpt_range_sum sum = *difference;
        if (!ckpt_fits(sum.range.offset, sum.range.size, draft->size))
            continue;
        sum.crc ^= ckpt_crc_of_range(repair, draft, sum.crc_kind, sum.range, damaged->shown);
        (void)CKPT_PUSH(&repair->arena, &diagnosis->failed, sum);
    }
    APPEND(repair, &diagnosis->failed, &outcome->failed);
    APPEND(repair, &diagnosis->passed, &outcome->passed);
    APPEND(repair, &diagnosis->tensors, &outcome->tensors);
    CKPT_EACH (expected, &outcome->expected)
        add_record(repair, expected, diagnosis);
    damaged->from.is_installed |= outcome->is_exclusive;
    if (!damaged->from.origin.kind && outcome->is_member)
        damaged->from.origin = outcome->origin;
    if (!damaged->has_initial && outcome->cache.source)
        damaged->from.cache = outcome->cache;
}

/* What could not be read of the real files is the report's to tell. */
static void note_trouble(ckpt_repair *repair, const ckpt_artifact_outcome *outcome,
                         ckpt_check_scope scope)
{
    if (outcome->is_changing)
        ckpt_repair_fail(repair, "%s is still being written", outcome->trouble_path);
    CKPT_EACH (file, &outcome->files)
        if (scope != CKPT_CHECK_TARGET && ckpt_damaged_at(repair, (*file)->source))
            ckpt_repair_fail(repair, "%s: %s", outcome->trouble_path, outcome->trouble);
}

static void add_artifact(ckpt_repair *repair, const ckpt_artifact_outcome *outcome)
{
    ckpt_artifact_state *artifact = CKPT_NEW(&repair->arena, ckpt_artifact_state);
    if (!artifact)
        return;
    artifact->outcome = outcome;
    /* Those with faults come first, so they are added before another path leads to them. */
    CKPT_EACH (each, &outcome->files) {
        const ckpt_file_outcome *file = *each;
        bool has_fault = file->found & CKPT_FOUND_FAULT;
        ckpt_damaged_file *damaged = ckpt_damaged_at(repair, file->source);
        if (!damaged && has_fault)
            damaged = ckpt_damaged_add(repair, file->source, file->path);
        if (!damaged)
            continue;
        add_outcome(repair, file, damaged);
        if (!outcome->is_record && (has_fault || file->is_member))
            damaged->diagnosis.artifact = artifact;
        if (!outcome->is_record && file->is_member)
            damaged->diagnosis.role = file->role;
    }
}

static bool is_damaged(const void *repair, const char *source)
{
    return ckpt_damaged_at(repair, source) != NULL;
}

static void run_check(ckpt_repair *repair, ckpt_check_scope scope, ckpt_outcomes *outcomes)
{
    ckpt_arena scratch;
    ckpt_arena_init(&scratch, repair->request.options.heap, CKPT_UNKNOWN);
    ckpt_overlay overlay;
    ckpt_request request = repair->request;
    request.manifest = &(ckpt_manifest){&repair->arena, .outcomes = outcomes};
    if (scope != CKPT_CHECK_TARGET) {
        ckpt_overlay_init(&overlay, &scratch, repair);
        request.store = &overlay.store;
        request.filter = (ckpt_scan_filter){is_damaged, repair, scope == CKPT_CHECK_ARTIFACTS};
        request.options.flags[CKPT_FLAG_NO_VALUES] = true;
        request.options.flags[CKPT_FLAG_DIRECT] = request.options.flags[CKPT_FLAG_LISTINGS] = false;
    }
    ckpt_report *report = NULL;
    if (scratch.state != CKPT_ARENA_OK)
        repair->error = CKPT_ERROR_MEMORY;
    if (ckpt_repair_goes_on(repair))
        repair->error = (scope == CKPT_CHECK_TARGET ? ckpt_check_targets : ckpt_request_run)(
            &request, &repair->target, repair->target != NULL, &report);
    if (scope == CKPT_CHECK_TARGET)
        repair->report = report;
    else
        ckpt_report_free(report);
    ckpt_arena_release(&scratch);
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(ckpt_damaged_file *const *)a)->shown, (*(ckpt_damaged_file *const *)b)->shown);
}

bool ckpt_repair_check(ckpt_repair *repair, ckpt_check_scope scope)
{
    ckpt_outcomes outcomes = {hooks, .wants_origins = repair->flags & CKPT_REPAIR_DOWNLOAD,
                              .wants_embedded_crcs = repair->fetch_cache != NULL,
                              .records = repair->known_records};
    run_check(repair, scope, &outcomes);
    repair->known_records = outcomes.records;
    CKPT_EACH (damaged, &repair->files)
        (*damaged)->diagnosis = (ckpt_diagnosis){0};
    CKPT_EACH (outcome, &outcomes.artifacts) {
        if (outcome->trouble)
            note_trouble(repair, outcome, scope);
        else if (ckpt_repair_goes_on(repair))
            add_artifact(repair, outcome);
    }
    if (!ckpt_repair_goes_on(repair))
        return false;
    CKPT_SORT(&repair->files, by_name);
    ckpt_hold_newer_saves(repair);
    return true;
}
