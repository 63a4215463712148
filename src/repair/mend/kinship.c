/*
 * A copy of another save passes its own checksums too, and may share any tensor that is frozen. So
 * the result of a trial must keep all the payload that the target has left, and is proven only if
 * checksums that the target still had cover all the payload that it takes.
 */
#include "repair/mend/thrift.h"
#include "repair/mend/trial.h"

enum {
    MOST_ROTTEN = 4,     /* bytes: other contents and their CRC differ in more */
    LEAST_HOLE = 64,     /* a shorter run of zeros may be a value */
    LEAST_EVIDENCE = 16, /* bytes of payload that are not zero */
    MOST_LABELS = 64,    /* bytes beside whole tensors, such as the version that ends a zip */
    TRAILER_SIZE = 8,    /* of a compressed stream */
};

/* Of a file's metadata, when it is searched for a checksum. */
#define MOST_SEARCHED (4 * CKPT_MIB)

static const char other_save[] = "the copy is of another save";

typedef struct {
    ckpt_repair *repair;
    ckpt_arena scratch;
    uint64_t overwritten; /* bytes of payload for which the target had no checksum */
    bool is_resized, has_evidence, is_unproven;
    bool has_covered_tensors; /* the artifact has tensors, and a checksum for each */
} inquiry;

typedef struct {
    uint64_t count, enough;
} counter;

static bool count_chunk(void *context, ckpt_bytes bytes)
{
    counter *nonzero = context;
    for (size_t i = 0; i < bytes.size && nonzero->count < nonzero->enough; i++)
        nonzero->count += bytes.data[i] != 0;
    return nonzero->count < nonzero->enough;
}

/* Counts no further than it takes to settle any question here. */
static uint64_t count_nonzero(inquiry *work, const ckpt_patient *patient, ckpt_range range)
{
    const ckpt_supply *old = &patient->trial->before.supply;
    counter nonzero = {0, LEAST_EVIDENCE};
    range = ckpt_range_overlap(range, (ckpt_range){0, old->size});
    ckpt_repair_did(work->repair,
                    ckpt_supply_feed(old, range.offset, range.size, count_chunk, &nonzero),
                    patient->shown);
    return nonzero.count;
}

/* What the file had outside its checksummed ranges, where the checksums themselves are kept. */
static ckpt_bytes old_metadata(inquiry *work, const ckpt_patient *patient)
{
    const ckpt_supply *old = &patient->trial->before.supply;
    ckpt_ranges payload = {0};
    CKPT_EACH (proof, &patient->chart.passed)
        if (!proof->is_whole)
            (void)CKPT_PUSH(&work->scratch, &payload, proof->range);
    ckpt_ranges_tidy(&payload);
    ckpt_ranges gaps = ckpt_ranges_gaps(&work->scratch, &payload, (ckpt_range){0, old->size});
    size_t size = ckpt_min(ckpt_ranges_size(&gaps), MOST_SEARCHED);
    uint8_t *bytes = ckpt_arena_array(&work->scratch, size + 1, 1);
    size_t filled = 0;
    for (size_t i = gaps.count; bytes && i-- > 0 && filled < size;) {
        size_t count = ckpt_min(gaps.items[i].size, size - filled);
        ckpt_repair_did(work->repair, old->read(old, gaps.items[i].offset, bytes + filled, count),
                        patient->shown);
        filled += count;
    }
    return (ckpt_bytes){bytes, filled};
}

static bool overlaps(const ckpt_ranges *taken, ckpt_range range)
{
    size_t first = ckpt_ranges_find(taken, range.offset);
    return first < taken->count && ckpt_range_overlap(taken->items[first], range).size;
}

/* What is left of the checksums of a file on trial. */
typedef struct {
    const ckpt_patient *patient;
    const ckpt_ranges *taken;
    ckpt_bytes metadata;
    ckpt_map spoken_for; /* the CRCs of ranges that stay, which say nothing of an equal one */
} remains;

static remains find_remains(inquiry *work, const ckpt_patient *patient, const ckpt_ranges *taken)
{
    remains left = {patient, taken, old_metadata(work, patient)};
    CKPT_EACH (proof, &patient->chart.passed)
        if (proof->crc_kind && !overlaps(taken, proof->range))
            ckpt_map_put_number(&work->scratch, &left.spoken_for, proof->crc, NULL);
    return left;
}

static bool is_same_proof(const ckpt_proof *a, const ckpt_proof *b)
{
    return a->range.offset == b->range.offset && a->range.size == b->range.size &&
           a->crc == b->crc && a->hash_kind == b->hash_kind &&
           (!a->hash_kind || memcmp(a->hash, b->hash, ckpt_hash_size(a->hash_kind)) == 0);
}

/* Whether the checksum that new bytes match is one that the target had before the trial. */
static bool was_known(const remains *left, const ckpt_proof *proof)
{
    uint64_t trailer = ckpt_min(proof->range.size, TRAILER_SIZE);
    if (proof->is_trailing &&
        overlaps(left->taken, (ckpt_range){ckpt_range_end(proof->range) - trailer, trailer}))
        return false;
    CKPT_EACH (old, &left->patient->trial->chart.failed)
        if (is_same_proof(old, proof) && (old->crc_kind || old->hash_kind || old->is_tensor))
            return true;
    uint8_t stored[sizeof proof->crc];
    ckpt_store_le(stored, proof->crc, sizeof stored);
    return proof->crc_kind && proof->crc && !ckpt_map_get_number(&left->spoken_for, proof->crc) &&
           ckpt_bytes_find(left->metadata, (ckpt_bytes){stored, sizeof stored}) <
               left->metadata.size;
}

/* Zeros in a long run, or up to the end, stand for bytes that were never written. */
static bool is_hole(inquiry *work, const ckpt_patient *patient, ckpt_range part)
{
    uint64_t size = ckpt_max(part.size, LEAST_HOLE);
    uint64_t end = ckpt_range_end(part);
    return count_nonzero(work, patient, (ckpt_range){part.offset, size}) == 0 ||
           (end >= size && count_nonzero(work, patient, (ckpt_range){end - size, size}) == 0);
}

static uint64_t count_overwritten(inquiry *work, const ckpt_patient *patient,
                                  const ckpt_ranges *taken, ckpt_range range)
{
    uint64_t old_size = patient->trial->before.supply.size;
    uint64_t count = 0;
    range = ckpt_range_overlap(range, (ckpt_range){0, old_size});
    for (size_t i = ckpt_ranges_find(taken, range.offset);
         i < taken->count && taken->items[i].offset < ckpt_range_end(range); i++) {
        ckpt_range part = ckpt_range_overlap(taken->items[i], range);
        count += is_hole(work, patient, part) ? 0 : part.size;
    }
    return count;
}

static void weigh_changes(inquiry *work, const remains *left)
{
    const ckpt_chart *chart = &left->patient->chart;
    CKPT_EACH (proof, &chart->passed) {
        uint64_t count = count_overwritten(work, left->patient, left->taken, proof->range);
        if (count && was_known(left, proof))
            work->has_evidence |= proof->is_tensor;
        else
            work->overwritten += count;
    }
    /* Its reader has matched the checksums itself. */
    if (chart->passed.count == 0 && chart->role == CKPT_ROLE_DATA)
        work->overwritten +=
            count_overwritten(work, left->patient, left->taken, (ckpt_range){0, CKPT_UNKNOWN});
}

static bool has_recorded_checksum(const ckpt_chart *chart)
{
    CKPT_EACH (proof, &chart->passed)
        if (proof->is_whole)
            return true;
    return chart->sealings.count;
}

/* What lies between the checksummed ranges only describes them, as a zip's directory does. */
static bool takes_only_known_ranges(inquiry *work, const remains *left)
{
    const ckpt_chart *chart = &left->patient->chart;
    ckpt_ranges tensors = {0};
    CKPT_EACH (tensor, &chart->tensors)
        (void)CKPT_PUSH(&work->scratch, &tensors, *tensor);
    ckpt_ranges_tidy(&tensors);
    uint64_t labels = 0;
    CKPT_EACH (proof, &chart->passed) {
        if (!overlaps(left->taken, proof->range) || was_known(left, proof))
            continue;
        labels += proof->range.size;
        if (!tensors.count || overlaps(&tensors, proof->range) || labels > MOST_LABELS)
            return false;
    }
    return true;
}

static bool is_proven(inquiry *work, const remains *left)
{
    const ckpt_patient *patient = left->patient;
    const ckpt_chart *chart = &patient->chart;
    if (has_recorded_checksum(chart))
        return true;
    /* The pointer's hash would have proven the right file without a trial. */
    if (!chart->is_covered || patient->pointee.hash)
        return false;
    /* An index from another save would have failed against the tensors. */
    if (chart->role == CKPT_ROLE_INDEX && !chart->tensors.count && work->has_covered_tensors)
        return true;
    if (chart->passed.count)
        return takes_only_known_ranges(work, left);
    /* Where its reader matches the checksums, a few rotten bytes cannot have taken one along. */
    uint64_t size = ckpt_ranges_size(left->taken);
    return size <= MOST_ROTTEN &&
           size == count_overwritten(work, patient, left->taken, (ckpt_range){0, CKPT_UNKNOWN});
}

static void seek_evidence(inquiry *work, const ckpt_patient *patient, const ckpt_ranges *taken)
{
    ckpt_range whole = {0, patient->trial->before.supply.size};
    ckpt_ranges payload = patient->chart.tensors;
    if (payload.count == 0 && patient->chart.role == CKPT_ROLE_DATA)
        payload = (ckpt_ranges){&whole, 1};
    uint64_t kept = 0;
    for (size_t i = 0; i < payload.count && kept < LEAST_EVIDENCE; i++) {
        ckpt_ranges parts = ckpt_ranges_gaps(&work->scratch, taken, payload.items[i]);
        CKPT_EACH (part, &parts)
            kept += kept < LEAST_EVIDENCE ? count_nonzero(work, patient, *part) : 0;
    }
    work->has_evidence |= kept >= LEAST_EVIDENCE;
}

static bool are_same(inquiry *work, const ckpt_supply *ours, const ckpt_file_supply *theirs,
                     ckpt_crc_kind embedded)
{
    ckpt_agreement agreement = ckpt_compare_with_store(work->repair, ours, theirs, embedded);
    if (agreement != CKPT_SUMS_INCOMPARABLE || ours->size != theirs->supply.size)
        return agreement == CKPT_SUMS_AGREE;
    ckpt_ranges runs = {0};
    int error = ckpt_find_differences(&work->scratch, ours, &theirs->supply,
                                      (ckpt_range){0, ours->size}, &runs);
    return ckpt_store_did(work->repair, theirs->store, error, theirs->path) && runs.count == 0;
}

static const char *doubt_patient(inquiry *work, const ckpt_patient *patient)
{
    const ckpt_trial *trial = patient->trial;
    uint64_t size = patient->draft.supply.size;
    if (!patient->chart.is_covered &&
        !are_same(work, &patient->draft.supply, trial->offer->file, CKPT_CRC_NONE))
        return "the copy differs in what is left, and no checksum could prove either right; "
               "--salvage can write a completed copy elsewhere";
    ckpt_draft layer = ckpt_draft_make(&trial->before.supply);
    ckpt_choices_apply(&work->scratch, &trial->choices, trial->set, &layer);
    ckpt_ranges taken = ckpt_draft_changes(&work->scratch, &layer);
    remains left = find_remains(work, patient, &taken);
    work->is_unproven = work->is_unproven || !is_proven(work, &left);
    if (patient->first_chart.is_placeholder)
        return NULL;
    /* A stream of records is whole wherever it ends. */
    if (size < trial->before.supply.size && patient->chart.tensors.count == 0 &&
        patient->chart.role == CKPT_ROLE_DATA)
        return "the copy is shorter, so taking it would lose data";
    work->is_resized |= size != trial->before.supply.size;
    weigh_changes(work, &left);
    seek_evidence(work, patient, &taken);
    return NULL;
}

static bool is_damaged(inquiry *work, const ckpt_file_supply *file)
{
    ckpt_request plain = {.store = file->store};
    ckpt_options_init(&plain.options);
    plain.options.heap = work->repair->request.options.heap;
    ckpt_report *report;
    ckpt_error error = ckpt_request_run(&plain, &file->path, 1, &report);
    bool has_damage = !error && ckpt_report_count(report, CKPT_DAMAGED);
    ckpt_report_free(report);
    return has_damage;
}

/* The artifact's other tensors are the same in a copy of it, unless they are damaged there. */
static const char *doubt_sibling(inquiry *work, const ckpt_offer *offer,
                                 const ckpt_sibling *sibling)
{
    ckpt_repair *repair = work->repair;
    const ckpt_patient *patient = ckpt_patient_at(repair, sibling->path);
    ckpt_file_supply theirs;
    if (!sibling->has_tensors || (patient && patient->trial) ||
        !ckpt_find_counterpart(repair, offer, sibling->path, &theirs))
        return NULL;
    ckpt_file_supply stored =
        ckpt_file_supply_make(repair->request.store, sibling->path, sibling->size);
    const ckpt_supply *ours = patient ? &patient->draft.supply : &stored.supply;
    bool is_same = are_same(work, ours, &theirs, sibling->embedded_crc);
    work->has_evidence |= is_same;
    return is_same || is_damaged(work, &theirs) ? NULL : other_save;
}

static bool are_all_indexes(const ckpt_patients *patients)
{
    CKPT_EACH (each, patients)
        if ((*each)->chart.role != CKPT_ROLE_INDEX || (*each)->chart.tensors.count)
            return false;
    return true;
}

static bool has_covered_tensors(const ckpt_ward *ward)
{
    bool has_tensors = false;
    CKPT_EACH (sibling, &ward->data) {
        if (sibling->has_tensors && !sibling->is_covered)
            return false;
        has_tensors |= sibling->has_tensors;
    }
    return has_tensors;
}

const char *ckpt_doubt_kinship(ckpt_repair *repair, ckpt_ward *ward, const ckpt_patients *patients)
{
    inquiry work = {repair, .has_covered_tensors = has_covered_tensors(ward)};
    ckpt_arena_init_child(&work.scratch, &repair->arena);
    const char *doubt = NULL;
    CKPT_EACH (patient, patients)
        doubt = doubt ? doubt : doubt_patient(&work, *patient);
    if (!doubt && work.overwritten > (work.is_resized ? 0 : MOST_ROTTEN))
        doubt = "the copy differs in payload whose checksum is lost, so it may be of another save";
    bool is_tied = work.has_covered_tensors && are_all_indexes(patients);
    CKPT_EACH (sibling, &ward->data)
        if (!doubt && !is_tied && patients->count)
            doubt = doubt_sibling(&work, patients->items[0]->trial->offer, sibling);
    ward->is_unproven = work.is_unproven || !(is_tied || (work.has_evidence && ward->has_proof));
    ckpt_arena_release(&work.scratch);
    return doubt;
}
