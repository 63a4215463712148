#include "repair/mend/chart.h"

#include "engine/diagnosis/causes.h"
#include "python/installed.h"
#include "reader/blocks.h"

static bool is_of_a_record(const ckpt_slot *slot)
{
    return slot && (slot->expected || ckpt_span_of(slot));
}

static const uint8_t *copy_hash(ckpt_repair *repair, ckpt_hash_kind kind, const uint8_t *hash)
{
    ckpt_bytes bytes = {hash, ckpt_hash_size(kind)};
    return kind ? ckpt_arena_copy(&repair->arena, bytes).data : NULL;
}

static ckpt_bytes line_after(ckpt_bytes text, const char *start)
{
    text = ckpt_bytes_after(text, ckpt_bytes_find(text, ckpt_bytes_of(start)) + strlen(start));
    return ckpt_bytes_trim(ckpt_bytes_split(&text, '\n'));
}

/* A Git LFS pointer is a record of the file that it stands for. */
static void chart_pointer(ckpt_repair *repair, ckpt_bytes text, ckpt_patient *patient)
{
    uint8_t hash[CKPT_SHA256_SIZE];
    ckpt_proof proof = {.hash_kind = CKPT_SHA256, .is_plain = true, .is_whole = true};
    if (!ckpt_hex_decode(line_after(text, "\noid sha256:"), hash, sizeof hash) ||
        !ckpt_bytes_decimal(line_after(text, "\nsize "), &proof.range.size))
        return;
    proof.hash = copy_hash(repair, CKPT_SHA256, hash);
    patient->pointee = proof;
    (void)CKPT_PUSH(&repair->arena, &patient->chart.failed, proof);
}

/* A reader that compares a CRC itself tells only how the two differ. */
static void chart_own_crc(ckpt_repair *repair, const ckpt_finding *finding, ckpt_patient *patient)
{
    ckpt_proof proof = {{finding->offset, finding->length}, finding->crc_kind, .is_plain = true};
    if (finding->entry->is_embedded ||
        !ckpt_fits(finding->offset, finding->length, patient->draft.supply.size))
        return;
    proof.crc =
        finding->crc_difference ^ ckpt_crc_of_range(repair, &patient->draft.supply, proof.crc_kind,
                                                    proof.range, patient->shown);
    (void)CKPT_PUSH(&repair->arena, &patient->chart.failed, proof);
}

void ckpt_chart_finding(ckpt_repair *repair, const ckpt_finding *finding, ckpt_patient *patient)
{
    ckpt_chart *chart = &patient->chart;
    ckpt_job *job = finding->job;
    ckpt_entry *file = ckpt_stored_file(finding->entry);
    chart->is_faulty = true;
    chart->is_modified |= finding->code == CKPT_MODIFIED;
    chart->has_own_fault |= finding->code != CKPT_MODIFIED && !is_of_a_record(finding->slot);
    if (!ckpt_is_file(file))
        return;
    ckpt_frame frame;
    ckpt_frame_enter(job, &frame);
    if (finding->code == CKPT_PLACEHOLDER && file == finding->entry) {
        chart->is_placeholder = chart->has_own_fault = true;
        chart_pointer(repair, ckpt_head(job, file), patient);
    }
    if (ckpt_text_is(finding->cause, "doubled") && !chart->restart) {
        bool is_placed = finding->offset > 0 && finding->offset < file->stat.size;
        uint64_t restart = ckpt_find_restart(
            job, file, is_placed ? file->stat.size - finding->offset : CKPT_UNKNOWN);
        chart->restart = restart == CKPT_UNKNOWN ? 0 : restart;
    }
    ckpt_frame_leave(job);
    if (finding->crc_kind && !finding->slot)
        chart_own_crc(repair, finding, patient);
}

/* The survey's seal goes with the survey, so the repair keeps one of its own. */
static const ckpt_seal *lasting_seal(ckpt_repair *repair, const ckpt_seal *seal)
{
    char path[PATH_MAX];
    if (ckpt_entry_store_path(seal->entry, NULL, path) != 0)
        return NULL;
    ckpt_arena *arena = &repair->arena;
    ckpt_map_value *slot = ckpt_map_get(&repair->seals, ckpt_bytes_of(path));
    if (!slot)
        slot =
            ckpt_map_put(arena, &repair->seals, ckpt_arena_copy(arena, ckpt_bytes_of(path)), NULL);
    if (slot && !slot->pointer)
        slot->pointer = ckpt_seal_parse(arena, ckpt_seal_encode(arena, seal), &(ckpt_fault){0});
    return slot ? slot->pointer : NULL;
}

static ckpt_seal_entry *sealing_of(ckpt_repair *repair, const ckpt_expectation *expected,
                                   ckpt_chart *chart)
{
    const ckpt_sealed_file *sealed = ckpt_sealed_by(expected);
    const ckpt_seal *seal = sealed ? lasting_seal(repair, sealed->seal) : NULL;
    ckpt_seal_entry sealing = {seal ? ckpt_seal_find(seal, sealed->path) : NULL};
    CKPT_EACH (known, &chart->sealings)
        if (known->file == sealing.file)
            return known;
    char folder[PATH_MAX];
    if (!sealing.file || ckpt_entry_store_path(sealed->seal->entry->parent, NULL, folder) != 0)
        return NULL;
    sealing.folder = ckpt_arena_string(&repair->arena, folder);
    if (!CKPT_PUSH(&repair->arena, &chart->sealings, sealing))
        return NULL;
    return &chart->sealings.items[chart->sealings.count - 1];
}

static void chart_blocks(ckpt_repair *repair, const ckpt_slot *slot,
                         const ckpt_expectation *expected, ckpt_chart *chart)
{
    ckpt_seal_entry *sealing = sealing_of(repair, expected, chart);
    uint64_t size = expected->file->stat.size;
    ckpt_range suspect = {slot->offset, slot->is_proven ? 0 : slot->size};
    if (slot->expected) { /* no span covers what was cut off */
        suspect.offset = size - size % expected->block_size;
        suspect.size = size < expected->size ? expected->size - suspect.offset : 0;
    }
    if (sealing && suspect.size)
        (void)CKPT_PUSH(&repair->arena, &sealing->suspects, suspect);
}

static void chart_record(ckpt_repair *repair, const ckpt_expectation *expected, ckpt_chart *chart)
{
    const ckpt_sealed_file *sealed = ckpt_sealed_by(expected);
    const ckpt_entry *record = sealed ? sealed->seal->entry : expected->record->subject.entry;
    chart->is_recorded = true;
    chart->is_written_later |= ckpt_judged_by(expected, ckpt_installed_judge) == expected &&
                               ckpt_installed_is_written_later(expected);
    char path[PATH_MAX];
    if (!chart->record_path && ckpt_entry_store_path(record, NULL, path) == 0)
        chart->record_path = ckpt_arena_string(&repair->arena, path);
    if (expected->size != CKPT_UNKNOWN) {
        chart->is_sized = true;
        chart->recorded_size = expected->size;
    }
    /* The other records are folders, whose judges tell for themselves what was modified. */
    if (ckpt_is_file(record) && (!chart->record || record->stat.mtime > chart->record_mtime)) {
        chart->record = ckpt_entry_path(&repair->arena, record);
        chart->record_mtime = record->stat.mtime;
    }
}

static void chart_extent(ckpt_repair *repair, const ckpt_slot *slot, ckpt_chart *chart)
{
    const ckpt_extent *extent = &slot->extent;
    ckpt_proof proof = {{extent->offset, extent->size},
                        extent->crc_kind,
                        extent->crc,
                        extent->hash_kind,
                        .is_plain = (extent->crc_kind || extent->hash_kind) && !extent->codec,
                        .is_whole = slot->expected != NULL,
                        .is_tensor = extent->tensor != NULL,
                        .is_trailing = extent->codec && !extent->crc_kind && !extent->hash_kind};
    if (ckpt_holder(extent->file, &proof.range.offset)->unpacked ||
        !ckpt_fits(proof.range.offset, proof.range.size, INT64_MAX))
        return;
    if (slot->expected)
        proof.range.size = slot->expected->size;
    if (proof.is_tensor)
        (void)CKPT_PUSH(&repair->arena, &chart->tensors, proof.range);
    if (!proof.is_plain && !extent->codec && !extent->consumer)
        return;
    chart->has_own_checksums |= !slot->expected && slot->is_proven;
    proof.hash = copy_hash(repair, extent->hash_kind, extent->hash);
    ckpt_proofs *proofs = slot->is_proven ? &chart->passed : &chart->failed;
    (void)CKPT_PUSH(&repair->arena, proofs, proof);
}

void ckpt_chart_slot(ckpt_repair *repair, const ckpt_slot *slot, ckpt_patient *patient)
{
    const ckpt_expectation *expected = slot->expected ? slot->expected : ckpt_span_of(slot);
    if (slot->expected)
        chart_record(repair, expected, &patient->chart);
    if (expected && expected->block_size)
        chart_blocks(repair, slot, expected, &patient->chart);
    else
        chart_extent(repair, slot, &patient->chart);
}
