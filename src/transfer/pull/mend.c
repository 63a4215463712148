/*
 * A local file that differs from the source's is damaged, and then mended, or it is a conflict. It
 * is damaged if a check says so, if it has changed although nobody wrote to it, or if it has
 * nothing of its own: it is only cut short, has holes, or has one bit of its weights flipped.
 */
#include <errno.h>

#include "repair/plan/draft.h"
#include "saves/saves.h"
#include "transfer/pull/pull.h"

/* Less than this may be a placeholder, and is no save of its own. */
#define LEAST_SAVE (64 * CKPT_KIB)

enum { PAGE = 4096 };

/* What an old file has that the source's lacks. Pages of zeros count for nothing. */
typedef struct {
    uint64_t bytes, bits;
    bool has_holes;
} excess;

static void compare_page(ckpt_bytes old, const uint8_t *right, excess *sum)
{
    if (memcmp(old.data, right, old.size) == 0)
        return;
    bool is_hole = ckpt_bytes_all_zero(old);
    sum->has_holes |= is_hole;
    for (size_t i = 0; !is_hole && i < old.size; i++) {
        sum->bytes += old.data[i] != right[i];
        sum->bits += (uint64_t)__builtin_popcount(old.data[i] ^ right[i]);
    }
}

/* Over a range that starts at a page. It stops once it has found `enough` bytes. */
static excess find_excess(ckpt_import_file *file, const ckpt_source *right, ckpt_range range,
                          uint64_t enough)
{
    uint64_t size = file->old.source.size, beyond = size - ckpt_min(size, right->size);
    excess sum = {beyond, beyond * CHAR_BIT};
    range = ckpt_range_overlap(range, (ckpt_range){0, size - beyond});
    uint8_t *buffer = malloc((size_t)2 * CKPT_FEED_SIZE);
    int error = buffer ? 0 : ENOMEM;
    for (uint64_t done = 0; !error && done < range.size && sum.bytes < enough;
         done += CKPT_FEED_SIZE) {
        ckpt_bytes old = {buffer, ckpt_min(CKPT_FEED_SIZE, range.size - done)};
        error = ckpt_source_read(right, range.offset + done, buffer + CKPT_FEED_SIZE, old.size);
        if (!error && (error = ckpt_source_read(&file->old.source, range.offset + done, buffer,
                                                old.size)) == EIO) {
            sum.has_holes = true;
            error = 0;
            continue;
        }
        for (size_t at = 0; !error && at < old.size; at += PAGE)
            compare_page(ckpt_bytes_first(ckpt_bytes_after(old, at), PAGE),
                         buffer + CKPT_FEED_SIZE + at, &sum);
    }
    free(buffer);
    ckpt_import_disk_ok(file, error);
    return sum;
}

static bool awaits_plan(const ckpt_import_file *file)
{
    return file && file->state == CKPT_IMPORT_DIFFERENT && !file->is_staged;
}

static bool selects(const void *import, const char *source)
{
    return awaits_plan(
        ckpt_map_find(&((const ckpt_import *)import)->by_path, ckpt_bytes_of(source)));
}

static void learn(ckpt_pull_work *pull, const ckpt_file_outcome *outcome)
{
    ckpt_import_file *file = ckpt_map_find(&pull->import.by_path, ckpt_bytes_of(outcome->source));
    if (!awaits_plan(file))
        return;
    ckpt_pulled_file *own = ckpt_pulled(file);
    own->is_pointer |= outcome->role == CKPT_ROLE_POINTER;
    own->is_faulty |= outcome->found & CKPT_FOUND_FAULT && !(outcome->found & CKPT_FOUND_MODIFIED);
    CKPT_EACH (sum, &outcome->failed)
        if (!sum->is_whole)
            (void)CKPT_PUSH(pull->arena, &own->hints, sum->range);
    /* A seal knows only spans, which are coarser than the file's own checksums. */
    ckpt_ranges *spans = own->hints.count ? &file->suspects : &own->hints;
    CKPT_EACH (expected, &outcome->expected)
        CKPT_EACH (range, &expected->suspects)
            (void)CKPT_PUSH(pull->arena, spans, *range);
    if (own->hints.count || !own->is_faulty || outcome->passed.count == 0)
        return;
    ckpt_ranges proven = {0};
    CKPT_EACH (sum, &outcome->passed)
        (void)CKPT_PUSH(pull->arena, &proven, sum->range);
    ckpt_ranges_merge(&proven);
    own->hints = ckpt_ranges_gaps(pull->arena, &proven, (ckpt_range){0, file->origin.size});
}

/* The local files are judged by themselves, and not by the index or the seal of the source. */
static bool diagnose(ckpt_pull_work *pull)
{
    ckpt_import *import = &pull->import;
    ckpt_outcomes outcomes = {0};
    ckpt_request request = ckpt_structure_request(pull->transfer->request);
    request.options.flags[CKPT_FLAG_QUICK] = false;
    request.manifest = &(ckpt_manifest){pull->arena, .outcomes = &outcomes};
    request.filter = (ckpt_scan_filter){selects, import};
    ckpt_report *report = ckpt_import_check(import, request, false);
    if (!report)
        return false;
    CKPT_EACH (artifact, &outcomes.artifacts)
        CKPT_EACH (outcome, &artifact->files)
            learn(pull, *outcome);
    CKPT_EACH (artifact, &report->artifacts)
        CKPT_EACH (finding, &artifact->findings) {
            ckpt_import_file *file =
                finding->file ? ckpt_map_find(&import->by_path, ckpt_bytes_of(finding->file))
                              : NULL;
            if (awaits_plan(file) && ckpt_code_spoils(finding->code) &&
                ckpt_finding_rules_out_use(finding))
                ckpt_pulled(file)->is_spoiled = true;
        }
    ckpt_report_free(report);
    return true;
}

/* The check's hints are exact, and stand for any span that is known to be wrong around them. */
static void choose_suspects(ckpt_pull_work *pull, ckpt_import_file *file)
{
    ckpt_ranges hints = ckpt_pulled(file)->hints, chosen = {0};
    ckpt_range whole = {0, file->origin.size};
    ckpt_ranges_merge(&hints);
    CKPT_EACH (hint, &hints)
        (void)CKPT_PUSH(pull->arena, &chosen, ckpt_range_overlap(*hint, whole));
    CKPT_EACH (span, &file->suspects) {
        size_t i = ckpt_ranges_find(&hints, span->offset);
        if (i == hints.count || ckpt_range_overlap(hints.items[i], *span).size == 0)
            (void)CKPT_PUSH(pull->arena, &chosen, ckpt_range_overlap(*span, whole));
    }
    if (file->found.size < whole.size)
        (void)CKPT_PUSH(pull->arena, &chosen,
                        (ckpt_range){file->found.size, whole.size - file->found.size});
    ckpt_ranges_merge(&chosen);
    file->suspects = chosen;
}

static void flag_conflict(ckpt_import_file *file)
{
    ckpt_transfer *transfer = file->import->transfer;
    if (file->obstacle)
        ckpt_transfer_note(transfer, file->listed, CKPT_OUTCOME_DIFFERENT, CKPT_OBSTACLE_TEXT,
                           file->obstacle);
    else
        ckpt_transfer_note(transfer, file->listed, CKPT_OUTCOME_DIFFERENT,
                           "it shows no damage, but differs from %s", file->source->path);
}

/* One look at the source tells most conflicts, and spares their download. */
static bool is_plainly_another(ckpt_import_file *file)
{
    const ckpt_pulled_file *own = ckpt_pulled(file);
    if (file->obstacle || own->is_faulty || own->is_spoiled || own->is_untouched || own->is_pointer)
        return file->obstacle != NULL;
    ckpt_range sample = {file->suspects.count ? file->suspects.items->offset : 0, CKPT_FEED_SIZE};
    sample.offset = sample.offset < file->found.size ? sample.offset - sample.offset % PAGE : 0;
    return find_excess(file, &file->origin, sample, 2).bits > 1;
}

/* A patch is a guess, which is worth making only if something can confirm it. */
static bool can_be_confirmed(ckpt_import_file *file)
{
    const ckpt_store *store = file->import->store;
    ckpt_sums stored = {0};
    return ckpt_pulled(file)->has_crc ||
           (store->sums &&
            ckpt_import_store_ok(file, store->sums(store, file->source->source, &stored)) &&
            ckpt_sums_name(&stored));
}

static void plan_file(ckpt_import_file *file)
{
    if (!awaits_plan(file))
        return;
    bool is_another = is_plainly_another(file);
    if (is_another && !ckpt_pulled(file)->pull->is_forced) {
        flag_conflict(file);
        return;
    }
    uint64_t suspected = ckpt_ranges_size(&file->suspects);
    file->is_patched = !is_another && suspected < file->origin.size &&
                       (suspected || file->found.size > file->origin.size) &&
                       can_be_confirmed(file);
    ckpt_import_want(file);
}

bool ckpt_pull_has_no_conflict(ckpt_pull_work *pull)
{
    size_t count = ckpt_transfer_count(pull->transfer, CKPT_OUTCOME_DIFFERENT, NULL);
    return !count ||
           ckpt_transfer_fail(pull->transfer, CKPT_EXIT_REFUSED,
                              "nothing was pulled: %s already has %s with other contents; "
                              "--force sets aside what differs",
                              pull->folder, ckpt_count_text(count, "file").text);
}

bool ckpt_pull_plan_mending(ckpt_pull_work *pull)
{
    ckpt_import *import = &pull->import;
    bool has_any = false;
    CKPT_EACH (file, &import->files)
        has_any |= awaits_plan(*file);
    if (!has_any || !diagnose(pull))
        return !has_any;
    CKPT_EACH (file, &import->files)
        if (awaits_plan(*file))
            choose_suspects(pull, *file);
    return ckpt_import_visit(import, plan_file) && ckpt_pull_has_no_conflict(pull);
}

static bool is_damaged(const ckpt_import_file *file, excess found, bool is_mostly_other)
{
    const ckpt_pulled_file *own = ckpt_pulled(file);
    if (own->is_faulty || ((own->is_untouched || own->is_spoiled) && !is_mostly_other))
        return true;
    /* Zeros in weights may be meant, unless the check objects to them. */
    if (file->listed->local->has_tensors)
        return !found.has_holes &&
               found.bits <= (own->has_receipt || file->import->store->is_remote ? 1 : 0);
    return found.bits == 0;
}

void ckpt_pull_weigh(ckpt_import_file *file)
{
    if (file->state != CKPT_IMPORT_DIFFERENT)
        return;
    if (!file->obstacle && file->listed->local->role == CKPT_ROLE_POINTER) {
        file->state = CKPT_IMPORT_REPLACES;
        return;
    }
    uint64_t most = file->found.size / 4;
    excess found = file->obstacle ? (excess){0}
                                  : find_excess(file, &file->copy,
                                                (ckpt_range){0, file->found.size}, most + 2);
    bool is_mostly_other = found.bytes > most;
    if (!file->obstacle && !found.bits && !found.has_holes &&
        file->found.size == file->origin.size) {
        file->state = CKPT_IMPORT_SKIPPED;
    } else if (!file->obstacle && is_damaged(file, found, is_mostly_other)) {
        /* What is left of another save may still be salvaged. */
        bool is_kept = is_mostly_other && file->found.size >= LEAST_SAVE;
        file->state = is_kept ? CKPT_IMPORT_DISPLACES : CKPT_IMPORT_REPLACES;
        ckpt_pulled(file)->is_mended = true;
    } else if (ckpt_pulled(file)->pull->is_forced) {
        file->state = CKPT_IMPORT_DISPLACES;
    } else {
        flag_conflict(file);
    }
}
