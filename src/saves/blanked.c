/*
 * A matrix that was dense one save ago and is now blank was never copied from its device, or never
 * written. Training does not do that, but it may well keep a matrix at zero from the start.
 */
#include "saves/blanked.h"

typedef enum { UNSEEN, DENSE, FAINT } past;

/* Weight decay can take a matrix that was nearly denormal the rest of the way. */
static bool is_dense(const ckpt_listing *listing)
{
    double least_rms = ckpt_text_is(listing->type, CKPT_DTYPE(F16)->name) ? 0x1p-12 : 0x1p-60;
    return ckpt_value_stats_get(listing->stats, CKPT_ZERO_SHARE) < 0.95 &&
           ckpt_value_stats_get(listing->stats, CKPT_RMS) >= least_rms;
}

/* The files of a save may use one name each, and then all of these must have been dense. */
static void note_pasts(ckpt_map *names, const ckpt_report *older)
{
    CKPT_EACH (artifact, &older->artifacts)
        CKPT_EACH (listing, &artifact->listings) {
            ckpt_map_value *seen = ckpt_map_get(names, ckpt_bytes_of(listing->name));
            if (seen && seen->number != FAINT)
                seen->number = is_dense(listing) ? DENSE : FAINT;
        }
}

static void flag_first(const ckpt_options *options, ckpt_report *report, ckpt_artifact *artifact,
                       const ckpt_map *names, const char *older)
{
    CKPT_EACH (name, &artifact->blank_matrices) {
        const ckpt_map_value *seen = ckpt_map_get(names, ckpt_bytes_of(*name));
        ckpt_finding finding = ckpt_finding_make(CKPT_ZEROS, NULL, NULL);
        finding.item = *name;
        ckpt_options_grade(options, &finding, artifact->path);
        /* One by one while the user's globs forgive them; the first that stands speaks for all. */
        if (!seen || seen->number != DENSE || finding.is_allowed)
            continue;
        finding.message = ckpt_arena_printf(
            &report->arena, "is all zeros or denormals, but was dense in %s", older);
        finding.next = "use an earlier save";
        ckpt_artifact_amend(report, artifact, options, finding);
        return;
    }
}

/* Reads only the tensors of the older save that are blank in the artifact. */
static ckpt_error compare(ckpt_saves *saves, ckpt_report *report, ckpt_artifact *artifact,
                          const ckpt_save *older)
{
    ckpt_arena arena;
    ckpt_arena_init_child(&arena, &report->arena);
    ckpt_map names = {0};
    CKPT_EACH (name, &artifact->blank_matrices)
        ckpt_map_put(&arena, &names, ckpt_bytes_of(*name), NULL);
    ckpt_request reading = ckpt_structure_request(saves->request);
    reading.filter = (ckpt_scan_filter){.tensors = &names};
    bool *flags = reading.options.flags;
    flags[CKPT_FLAG_QUICK] = false;
    flags[CKPT_FLAG_LISTINGS] = flags[CKPT_FLAG_STATS] = flags[CKPT_FLAG_DEEP] = true;
    ckpt_report *theirs;
    ckpt_error error = ckpt_save_run(saves, reading, older, &theirs);
    if (!error) {
        report->bytes_read += theirs->bytes_read;
        note_pasts(&names, theirs);
        flag_first(&saves->request.options, report, artifact, &names, older->path);
        ckpt_report_free(theirs);
    }
    ckpt_arena_release(&arena);
    return error;
}

static bool is_in_question(const ckpt_artifact *artifact)
{
    return artifact->blank_matrices.count && ckpt_artifact_is_usable(artifact);
}

ckpt_error ckpt_flag_blanked(ckpt_saves *saves, ckpt_report *report, const ckpt_save *save,
                             const ckpt_save *older)
{
    ckpt_error error = CKPT_OK;
    CKPT_EACH (member, &save->members)
        if (!error && is_in_question(*member))
            error = compare(saves, report, *member, older);
    return error;
}
