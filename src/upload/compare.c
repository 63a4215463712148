#include "upload/compare.h"

#include <errno.h>

#include "check/conclude.h"
#include "upload/match.h"

static const ckpt_format copy_format = {.name = "copy", .title = "copy", .unit = "file"};

typedef struct {
    ckpt_site *site;
    ckpt_job *job;
    const char *folder;
    ckpt_strings found;
} search;

static void match_file(ckpt_site *site, ckpt_arena *arena, ckpt_transfer_file *file)
{
    if (file->outcome == CKPT_OUTCOME_PENDING)
        ckpt_match(site, arena, file, CKPT_MATCH_COPY);
}

static ckpt_finding *flag_difference(ckpt_job *job, const ckpt_transfer_file *file)
{
    const ckpt_fingerprint *print = &file->print;
    ckpt_place place = ckpt_absent(NULL, file->destination);
    if (!file->exists)
        return ckpt_flag(job, CKPT_MISSING, place, "it is not there, though %s is", file->path);
    if (file->found_size < print->size) {
        place.offset = file->found_size;
        place.length = print->size - file->found_size;
    } else if (file->wrong_part != CKPT_UNKNOWN) {
        place.offset = file->wrong_part * print->part_size;
        place.length = ckpt_part_end(print, file->wrong_part) - place.offset;
    }
    return ckpt_flag(job, file->found_size < print->size ? CKPT_TRUNCATED : CKPT_CHECKSUM, place,
                     "%s", file->message);
}

static void flag_file(ckpt_job *job, const ckpt_transfer_file *file)
{
    if (file->outcome == CKPT_OUTCOME_MISSING || file->outcome == CKPT_OUTCOME_DIFFERENT)
        ckpt_advise(job, flag_difference(job, file), "upload or copy those files again");
    else if (file->outcome == CKPT_OUTCOME_FAILED)
        ckpt_flag(job, CKPT_UNREADABLE, ckpt_absent(NULL, file->destination), "%s", file->message);
    else if (file->outcome == CKPT_OUTCOME_CHANGED)
        ckpt_flag(job, CKPT_CHANGING, ckpt_absent(NULL, file->path), "%s", file->message);
}

static bool note_stranger(void *context, const char *name, const ckpt_object *object)
{
    (void)object;
    search *work = context;
    const ckpt_transfer *transfer = work->site->transfer;
    ckpt_arena *arena = ckpt_lasting(work->job);
    const char *below = ckpt_arena_printf(arena, "%s%s", work->folder, name);
    if (!name[0] || ckpt_text_is(name, ".git") || ckpt_text_ends(name, CKPT_UNDO_SUFFIX) ||
        ckpt_map_get(&transfer->by_name, ckpt_bytes_of(below)) ||
        ckpt_options_exclude(&transfer->options, ckpt_path_join(arena, transfer->folder, below)))
        return true;
    return CKPT_PUSH(arena, &work->found,
                     ckpt_arena_printf(arena, "%s%s", work->site->shown, below));
}

/* Only folders that the original has are listed, which bounds the search. */
static void flag_strangers(ckpt_site *site, ckpt_job *job)
{
    search work = {site, job};
    ckpt_mishap mishap = {0};
    CKPT_EACH (folder, &site->transfer->folders) {
        ckpt_arena scratch;
        ckpt_arena_init(&scratch, site->options.heap, CKPT_UNKNOWN);
        work.folder = *folder;
        const char *prefix = ckpt_arena_printf(&scratch, "%s%s", site->prefix, *folder);
        bool is_listed =
            site->service->list(site->service, &scratch, prefix, note_stranger, &work, &mishap);
        ckpt_job_inherit_failure(job, scratch.state);
        ckpt_arena_release(&scratch);
        if (!is_listed && mishap.error != ENOENT) {
            ckpt_flag(job, CKPT_UNREADABLE, ckpt_absent(NULL, site->shown), "%s", mishap.text);
            break;
        }
        mishap.error = 0;
    }
    ckpt_strings_sort(&work.found);
    CKPT_EACH (path, &work.found)
        ckpt_flag(job, CKPT_LEFTOVER, ckpt_absent(NULL, *path), "%s has nothing of this name",
                  site->transfer->target);
}

/* Publishing grades the findings and sums up floods. Returns the new artifact, if any. */
static ckpt_artifact *publish(ckpt_site *site, ckpt_survey *survey, uint64_t size, size_t count)
{
    ckpt_transfer *transfer = site->transfer;
    ckpt_job job;
    ckpt_survey_start_job(survey, &job);
    job.format = &copy_format;
    job.subject.name = transfer->destination;
    job.has_proof = ckpt_transfer_count(transfer, CKPT_OUTCOME_IDENTICAL, NULL) == count;
    CKPT_EACH (file, &transfer->files)
        flag_file(&job, *file);
    if (!transfer->name && !site->is_down)
        flag_strangers(site, &job);
    ckpt_report *own = site->run->report, *report = transfer->report;
    size_t before = report->artifacts.count;
    site->run->report = report;
    ckpt_publish(&job);
    site->run->report = own;
    ckpt_job_release(&job);
    if (report->artifacts.count == before)
        return NULL;
    ckpt_artifact *copy = &report->artifacts.items[before];
    copy->is_target = true;
    copy->size = size;
    copy->description =
        ckpt_arena_printf(&report->arena, "copy of %s, %s, %s", transfer->target,
                          ckpt_count_text(count, "file").text, ckpt_size_text(size).text);
    return copy;
}

void ckpt_compare_files(ckpt_site *site)
{
    ckpt_transfer *transfer = site->transfer;
    uint64_t size = 0;
    size_t count = transfer->files.count - ckpt_transfer_count(transfer, CKPT_OUTCOME_LEFT, NULL);
    CKPT_EACH (file, &transfer->files)
        size += (*file)->outcome == CKPT_OUTCOME_LEFT ? 0 : (*file)->stat.size;
    ckpt_site_expect(site, size);
    ckpt_site_visit(site, transfer->files.items, transfer->files.count, match_file);
    transfer->report->bytes_read += site->run->commons.bytes_read;
    ckpt_survey survey;
    const ckpt_artifact *copy = ckpt_survey_init(&survey, site->run, site->options.store, 0)
                                    ? publish(site, &survey, size, count)
                                    : NULL;
    ckpt_survey_release(&survey);
    if (copy && ckpt_artifact_bar(copy))
        ckpt_transfer_fail(transfer, CKPT_EXIT_REFUSED, "%s differs from %s", copy->path,
                           transfer->target);
    else if (!copy || !copy->is_usable)
        ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE, "%s could not be compared with %s",
                           transfer->destination, transfer->target);
    ckpt_site_mention_unconfirmed(site);
    ckpt_report_sort(transfer->report);
    CKPT_EACH (artifact, &transfer->report->artifacts)
        if (artifact->format == copy_format.name)
            transfer->copy = artifact;
}

/* A copy is as sound as its original, so the verdict on that counts too. */
static void compare(ckpt_transfer *transfer, unsigned flags)
{
    (void)flags;
    transfer->purpose = CKPT_PURPOSE_COMPARE;
    ckpt_site site;
    if (ckpt_site_open(&site, transfer, false) && ckpt_inventory_take(transfer)) {
        ckpt_report *report = transfer->report;
        bool has_files =
            transfer->files.count > ckpt_transfer_count(transfer, CKPT_OUTCOME_LEFT, NULL);
        /* Files of no known format are worth comparing too. */
        if (has_files && report->artifacts.count == 0)
            report->complaints.count = 0;
        if (has_files && ckpt_site_address(&site))
            ckpt_compare_files(&site);
        int status = has_files ? ckpt_report_exit_status(report) : CKPT_EXIT_TROUBLE;
        if (status)
            ckpt_transfer_fail(transfer, status, "%s did not pass the check", transfer->target);
        transfer->exit_status = status == CKPT_EXIT_REFUSED ? status : transfer->exit_status;
    }
    ckpt_site_close(&site);
}

ckpt_error ckpt_compare(const ckpt_options *options, const char *copy, const char *original,
                        ckpt_transfer **transfer)
{
    *transfer = NULL;
    return copy ? ckpt_transfer_run(options, original, copy, compare, 0, transfer)
                : CKPT_ERROR_ARGUMENT;
}
