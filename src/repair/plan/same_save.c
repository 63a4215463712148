/*
 * A copy of another save passes its own checksums too, and may share any tensor that is frozen. So
 * the result of a trial must keep all the payload that the target has left, and is proven only if
 * checksums that the target still had cover all the payload that it takes.
 */

#include "repair/plan/trial.h"

enum {
    MOST_BIT_ROT = 4,    /* bytes: other contents and their CRC differ in more */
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
} comparison;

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
static uint64_t count_nonzero(comparison *work, const ckpt_damaged_file *damaged, ckpt_range range)
{
    const ckpt_source *old = &damaged->search.trial->before.source;
    counter nonzero = {0, LEAST_EVIDENCE};
    range = ckpt_range_overlap(range, (ckpt_range){0, old->size});
    ckpt_repair_ok(work->repair,
                   ckpt_source_feed(old, range.offset, range.size, count_chunk, &nonzero),
                   damaged->shown);
    return nonzero.count;
}

/* What the file had outside its checksummed ranges, where the checksums themselves are kept. */
static ckpt_bytes old_metadata(comparison *work, const ckpt_damaged_file *damaged)
{
    const ckpt_source *old = &damaged->search.trial->before.source;
    ckpt_ranges payload = {0};
    CKPT_EACH (sum, &damaged->diagnosis.passed)
        if (!sum->is_whole)
            (void)CKPT_PUSH(&work->scratch, &payload, sum->range);
    ckpt_ranges_merge(&payload);
    ckpt_ranges gaps = ckpt_ranges_gaps(&work->scratch, &payload, (ckpt_range){0, old->size});
    size_t size = ckpt_min(ckpt_ranges_size(&gaps), MOST_SEARCHED);
    uint8_t *bytes = ckpt_arena_array(&work->scratch, size + 1, 1);
    size_t filled = 0;
    for (size_t i = gaps.count; bytes && i-- > 0 && filled < size;) {
        size_t count = ckpt_min(gaps.items[i].size, size - filled);
        ckpt_repair_ok(work->repair,
                       ckpt_source_read(old, gaps.items[i].offset, bytes + filled, count),
                       damaged->shown);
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
    const ckpt_damaged_file *damaged;
    const ckpt_ranges *taken;
    ckpt_bytes metadata;
    ckpt_map kept_crcs; /* the CRCs of ranges that stay, which say nothing of an equal one */
} surviving;

static surviving find_surviving(comparison *work, const ckpt_damaged_file *damaged,
                                const ckpt_ranges *taken)
{
    surviving left = {damaged, taken, old_metadata(work, damaged)};
    CKPT_EACH (sum, &damaged->diagnosis.passed)
        if (sum->crc_kind && !overlaps(taken, sum->range))
            ckpt_map_put_number(&work->scratch, &left.kept_crcs, sum->crc, NULL);
    return left;
}

static bool is_same_sum(const ckpt_range_sum *a, const ckpt_range_sum *b)
{
    return a->range.offset == b->range.offset && a->range.size == b->range.size &&
           a->crc == b->crc && a->hash_kind == b->hash_kind &&
           (!a->hash_kind || memcmp(a->hash, b->hash, ckpt_hash_size(a->hash_kind)) == 0);
}

/* Whether the checksum that new bytes match is one that the target had before the trial. */
static bool was_known(const surviving *left, const ckpt_range_sum *sum)
{
    uint64_t trailer = ckpt_min(sum->range.size, TRAILER_SIZE);
    if (sum->is_trailing &&
        overlaps(left->taken, (ckpt_range){ckpt_range_end(sum->range) - trailer, trailer}))
        return false;
    CKPT_EACH (old, &left->damaged->search.trial->diagnosis.failed)
        if (is_same_sum(old, sum) && (old->crc_kind || old->hash_kind || old->is_tensor))
            return true;
    uint8_t stored[sizeof sum->crc];
    ckpt_store_le(stored, sum->crc, sizeof stored);
    return sum->crc_kind && sum->crc && !ckpt_map_get_number(&left->kept_crcs, sum->crc) &&
           ckpt_bytes_find(left->metadata, (ckpt_bytes){stored, sizeof stored}) <
               left->metadata.size;
}

/* Zeros in a long run, or up to the end, stand for bytes that were never written. */
static bool is_hole(comparison *work, const ckpt_damaged_file *damaged, ckpt_range part)
{
    uint64_t size = ckpt_max(part.size, LEAST_HOLE);
    uint64_t end = ckpt_range_end(part);
    return count_nonzero(work, damaged, (ckpt_range){part.offset, size}) == 0 ||
           (end >= size && count_nonzero(work, damaged, (ckpt_range){end - size, size}) == 0);
}

static uint64_t count_overwritten(comparison *work, const ckpt_damaged_file *damaged,
                                  const ckpt_ranges *taken, ckpt_range range)
{
    uint64_t old_size = damaged->search.trial->before.source.size;
    uint64_t count = 0;
    range = ckpt_range_overlap(range, (ckpt_range){0, old_size});
    for (size_t i = ckpt_ranges_find(taken, range.offset);
         i < taken->count && taken->items[i].offset < ckpt_range_end(range); i++) {
        ckpt_range part = ckpt_range_overlap(taken->items[i], range);
        count += is_hole(work, damaged, part) ? 0 : part.size;
    }
    return count;
}

static void count_changes(comparison *work, const surviving *left)
{
    const ckpt_diagnosis *diagnosis = &left->damaged->diagnosis;
    CKPT_EACH (sum, &diagnosis->passed) {
        uint64_t count = count_overwritten(work, left->damaged, left->taken, sum->range);
        if (count && was_known(left, sum))
            work->has_evidence |= sum->is_tensor;
        else
            work->overwritten += count;
    }
    /* Its reader has matched the checksums itself. */
    if (diagnosis->passed.count == 0 && diagnosis->role == CKPT_ROLE_DATA)
        work->overwritten +=
            count_overwritten(work, left->damaged, left->taken, (ckpt_range){0, CKPT_UNKNOWN});
}

static bool has_recorded_checksum(const ckpt_diagnosis *diagnosis)
{
    CKPT_EACH (sum, &diagnosis->passed)
        if (sum->is_whole)
            return true;
    return diagnosis->seals.count;
}

/* What lies between the checksummed ranges only describes them, as a zip's directory does. */
static bool takes_only_known_ranges(comparison *work, const surviving *left)
{
    const ckpt_diagnosis *diagnosis = &left->damaged->diagnosis;
    ckpt_ranges tensors = {0};
    CKPT_EACH (tensor, &diagnosis->tensors)
        (void)CKPT_PUSH(&work->scratch, &tensors, *tensor);
    ckpt_ranges_merge(&tensors);
    uint64_t labels = 0;
    CKPT_EACH (sum, &diagnosis->passed) {
        if (!overlaps(left->taken, sum->range) || was_known(left, sum))
            continue;
        labels += sum->range.size;
        if (!tensors.count || overlaps(&tensors, sum->range) || labels > MOST_LABELS)
            return false;
    }
    return true;
}

static bool is_proven(comparison *work, const surviving *left)
{
    const ckpt_damaged_file *damaged = left->damaged;
    const ckpt_diagnosis *diagnosis = &damaged->diagnosis;
    if (has_recorded_checksum(diagnosis))
        return true;
    /* The pointer's hash would have proven the right file without a trial. */
    if (!(diagnosis->found & CKPT_FOUND_COVERED) || damaged->from.pointee.hash)
        return false;
    /* An index from another save would have failed against the tensors. */
    if (diagnosis->role == CKPT_ROLE_INDEX && !diagnosis->tensors.count &&
        work->has_covered_tensors)
        return true;
    if (diagnosis->passed.count)
        return takes_only_known_ranges(work, left);
    /* Where its reader matches the checksums, a few rotten bytes cannot have taken one along. */
    uint64_t size = ckpt_ranges_size(left->taken);
    return size <= MOST_BIT_ROT &&
           size == count_overwritten(work, damaged, left->taken, (ckpt_range){0, CKPT_UNKNOWN});
}

static void find_kept_payload(comparison *work, const ckpt_damaged_file *damaged,
                              const ckpt_ranges *taken)
{
    ckpt_range whole = {0, damaged->search.trial->before.source.size};
    ckpt_ranges payload = damaged->diagnosis.tensors;
    if (payload.count == 0 && damaged->diagnosis.role == CKPT_ROLE_DATA)
        payload = (ckpt_ranges){&whole, 1};
    uint64_t kept = 0;
    for (size_t i = 0; i < payload.count && kept < LEAST_EVIDENCE; i++) {
        ckpt_ranges parts = ckpt_ranges_gaps(&work->scratch, taken, payload.items[i]);
        CKPT_EACH (part, &parts)
            kept += kept < LEAST_EVIDENCE ? count_nonzero(work, damaged, *part) : 0;
    }
    work->has_evidence |= kept >= LEAST_EVIDENCE;
}

static bool are_same(comparison *work, const ckpt_source *ours, const ckpt_file_source *theirs,
                     ckpt_crc_kind embedded)
{
    ckpt_agreement agreement = ckpt_compare_with_store(work->repair, ours, theirs, embedded);
    if (agreement != CKPT_SUMS_INCOMPARABLE || ours->size != theirs->source.size)
        return agreement == CKPT_SUMS_AGREE;
    ckpt_ranges runs = {0};
    int error = ckpt_find_differences(&work->scratch, ours, &theirs->source,
                                      (ckpt_range){0, ours->size}, &runs);
    return ckpt_repair_store_ok(work->repair, theirs->store, error, theirs->path) &&
           runs.count == 0;
}

static const char *compare_file(comparison *work, const ckpt_damaged_file *damaged)
{
    const ckpt_trial *trial = damaged->search.trial;
    uint64_t size = damaged->draft.source.size;
    if (!(damaged->diagnosis.found & CKPT_FOUND_COVERED) &&
        !are_same(work, &damaged->draft.source, trial->candidate->file, CKPT_CRC_NONE))
        return "the copy differs in what is left, and no checksum could prove either right; "
               "--salvage can write a completed copy elsewhere";
    ckpt_draft layer = ckpt_draft_make(&trial->before.source);
    ckpt_choices_apply(&work->scratch, &trial->choices, trial->set, &layer);
    ckpt_ranges taken = ckpt_draft_changes(&work->scratch, &layer);
    surviving left = find_surviving(work, damaged, &taken);
    work->is_unproven = work->is_unproven || !is_proven(work, &left);
    if (damaged->initial.found & CKPT_FOUND_PLACEHOLDER)
        return NULL;
    /* A stream of records is whole wherever it ends. */
    if (size < trial->before.source.size && damaged->diagnosis.tensors.count == 0 &&
        damaged->diagnosis.role == CKPT_ROLE_DATA)
        return "the copy is shorter, so taking it would lose data";
    work->is_resized |= size != trial->before.source.size;
    count_changes(work, &left);
    find_kept_payload(work, damaged, &taken);
    return NULL;
}

static bool is_damaged(comparison *work, const ckpt_file_source *file)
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
static const char *compare_sibling(comparison *work, const ckpt_mend_candidate *candidate,
                                   const ckpt_sibling *sibling)
{
    ckpt_repair *repair = work->repair;
    const ckpt_damaged_file *damaged = ckpt_damaged_at(repair, sibling->path);
    bool is_comparable = sibling->has_tensors && !(damaged && damaged->search.trial);
    const ckpt_file_source *theirs =
        is_comparable ? ckpt_find_counterpart(repair, candidate, sibling->path) : NULL;
    if (!theirs)
        return NULL;
    ckpt_file_source stored =
        ckpt_file_source_make(repair->request.store, sibling->path, sibling->size);
    const ckpt_source *ours = damaged ? &damaged->draft.source : &stored.source;
    bool is_same = are_same(work, ours, theirs, sibling->embedded_crc);
    work->has_evidence |= is_same;
    return is_same || is_damaged(work, theirs) ? NULL : other_save;
}

static bool are_all_indexes(const ckpt_damaged_files *files)
{
    CKPT_EACH (each, files)
        if ((*each)->diagnosis.role != CKPT_ROLE_INDEX || (*each)->diagnosis.tensors.count)
            return false;
    return true;
}

static bool has_covered_tensors(const ckpt_artifact_state *artifact)
{
    bool has_tensors = false;
    CKPT_EACH (sibling, &artifact->outcome->data) {
        if (sibling->has_tensors && !sibling->is_covered)
            return false;
        has_tensors |= sibling->has_tensors;
    }
    return has_tensors;
}

const char *ckpt_why_not_same_save(ckpt_repair *repair, ckpt_artifact_state *artifact,
                                   const ckpt_damaged_files *files)
{
    comparison work = {repair, .has_covered_tensors = has_covered_tensors(artifact)};
    ckpt_arena_init_child(&work.scratch, &repair->arena);
    const char *objection = NULL;
    CKPT_EACH (damaged, files)
        objection = objection ? objection : compare_file(&work, *damaged);
    if (!objection && work.overwritten > (work.is_resized ? 0 : MOST_BIT_ROT))
        objection =
            "the copy differs in payload whose checksum is lost, so it may be of another save";
    bool is_tied = work.has_covered_tensors && are_all_indexes(files);
    CKPT_EACH (sibling, &artifact->outcome->data)
        if (!objection && !is_tied && files->count)
            objection = compare_sibling(&work, files->items[0]->search.trial->candidate, sibling);
    artifact->is_unproven =
        work.is_unproven || !(is_tied || (work.has_evidence && artifact->outcome->has_proof));
    ckpt_arena_release(&work.scratch);
    return objection;
}
