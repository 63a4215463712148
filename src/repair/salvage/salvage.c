/* One check of the target, during which the format of its damaged artifact gives the new files. */
#include <errno.h>

#include "repair/salvage/salvage.h"
#include "store/remote/remote.h"

void ckpt_salvage_stop(ckpt_salvager *salvager, int exit_status, const char *format, ...)
{
    ckpt_salvage *result = salvager->result;
    if (result->summary)
        return;
    va_list arguments;
    va_start(arguments, format);
    result->summary = ckpt_arena_vprintf(&result->arena, format, arguments);
    va_end(arguments);
    result->exit_status = exit_status;
}

bool ckpt_salvage_goes_on(ckpt_salvager *salvager)
{
    ckpt_job *job = salvager->job;
    return !salvager->result->summary && salvager->result->arena.state == CKPT_ARENA_OK &&
           (!job || (!ckpt_interrupted(job) && ckpt_run_goes_on(ckpt_run_of(job))));
}

/* What a hook concludes after a failed read is of no account. */
void ckpt_salvage_refuse(ckpt_salvager *salvager, const char *reason)
{
    if (ckpt_salvage_goes_on(salvager))
        ckpt_salvage_stop(salvager, CKPT_SALVAGE_HOPELESS, "%s cannot be salvaged: %s",
                          salvager->result->source, reason);
}

void ckpt_salvage_keep(ckpt_salvager *salvager, uint64_t count)
{
    salvager->result->kept += count;
}

void ckpt_salvage_lose(ckpt_salvager *salvager, const char *item, const char *reason)
{
    ckpt_arena *arena = &salvager->result->arena;
    (void)CKPT_PUSH(arena, &salvager->result->losses,
                    (ckpt_loss){ckpt_arena_string(arena, item), ckpt_arena_string(arena, reason)});
}

void ckpt_salvage_take_after(ckpt_salvager *salvager, const ckpt_entry *file)
{
    enum { LONGEST = 16, USUAL_MODE = 0644 };
    const char *dot = strrchr(file->name, '.');
    bool is_extension = dot && strlen(dot) <= LONGEST && !strchr(dot, '-');
    salvager->extension = ckpt_arena_string(&salvager->result->arena, is_extension ? dot : "");
    salvager->access = ckpt_access_make(USUAL_MODE);
    salvager->access.obeys_umask = true;
    char path[PATH_MAX];
    if (ckpt_is_file(file) && ckpt_entry_store_path(file, NULL, path) == 0 &&
        ckpt_access_of(NULL, path, &salvager->access) == 0) {
        ckpt_access_detach(&salvager->access);
        salvager->access.mode &= ACCESSPERMS;
    }
    CKPT_EACH (member, &salvager->job->members)
        if (member->role != CKPT_ROLE_LITTER &&
            ckpt_entry_store_path(ckpt_stored_file(member->entry), NULL, path) == 0)
            ckpt_salvage_draw_on(salvager, path);
}

void ckpt_salvage_draw_on(ckpt_salvager *salvager, const char *path)
{
    const char *out = salvager->result->out;
    const char *folder =
        ckpt_arena_printf(&salvager->result->arena, "%.*s.", (int)(ckpt_path_name(out) - out), out);
    int error = ckpt_access_narrow(NULL, &salvager->access, path, folder);
    /* A URL, or a shard that is missing, has no mode. */
    if (error && error != ENOENT)
        salvager->access = ckpt_access_make(S_IRUSR | S_IWUSR);
}

typedef struct {
    ckpt_salvager salvager;
    pthread_mutex_t lock; /* over all of it, during the check */
    size_t damaged_count; /* of artifacts that a hook takes */
    ckpt_map parts;       /* the damaged files of all others */
    const char *part;     /* one of those */
    bool was_interrupted;
} operation;

static bool has_loss(const ckpt_job *job)
{
    bool found = false;
    CKPT_EACH (finding, &job->findings) {
        if ((*finding)->severity == CKPT_TROUBLE)
            return false;
        found |= ckpt_finding_is_loss(*finding);
    }
    return found && !ckpt_interrupted(job);
}

static void run_hook(ckpt_salvager *salvager, ckpt_job *job)
{
    const ckpt_subject *subject = &job->subject;
    ckpt_arena *arena = &salvager->result->arena;
    bool is_file = !subject->name || ckpt_text_is(subject->name, subject->entry->name);
    salvager->result->source = is_file || !subject->folder
                                   ? ckpt_entry_path(arena, subject->entry)
                                   : ckpt_entry_path_in(arena, subject->folder, subject->name);
    salvager->unit = job->format->unit ? job->format->unit : "tensor";
    ckpt_frame frame;
    ckpt_frame_enter(job, &frame);
    salvager->job = job;
    salvager->evidence = ckpt_weigh_evidence(job);
    ckpt_salvage_take_after(salvager, subject->entry);
    (salvager->copies.count ? ckpt_salvage_complete : job->format->salvage)(job, subject, salvager);
    ckpt_salvage_flush(salvager);
    if (salvager->result->kept == 0)
        ckpt_salvage_refuse(salvager, ckpt_arena_printf(arena, "no %s is intact", salvager->unit));
    salvager->job = NULL;
    ckpt_frame_leave(job);
}

/* Such as the shards of a model's folder, which are artifacts of their own once they are named. */
static void note_parts(operation *work, const ckpt_job *job)
{
    ckpt_arena *arena = &work->salvager.result->arena;
    CKPT_EACH (finding, &job->findings) {
        const ckpt_entry *file = ckpt_stored_file((*finding)->entry);
        if (!ckpt_finding_is_loss(*finding) || !ckpt_is_file(file) ||
            ckpt_is_marked(file, CKPT_MARK_TARGET))
            continue;
        work->part = ckpt_entry_path(arena, file);
        ckpt_map_put(arena, &work->parts, ckpt_bytes_of(work->part), NULL);
    }
}

static void concluded(void *context, ckpt_job *job)
{
    operation *work = context;
    bool is_candidate = work->salvager.copies.count ? job->format->stage != CKPT_STAGE_RECORD
                                                    : job->format->salvage != NULL;
    if (!has_loss(job))
        return;
    pthread_mutex_lock(&work->lock);
    if (!is_candidate)
        note_parts(work, job);
    else if (work->damaged_count++ == 0)
        run_hook(&work->salvager, job);
    work->was_interrupted |= ckpt_interrupted(job);
    pthread_mutex_unlock(&work->lock);
}

static ckpt_error check_source(operation *work, ckpt_report **report)
{
    ckpt_request request = work->salvager.request;
    request.options.flags[CKPT_FLAG_QUICK] = request.options.flags[CKPT_FLAG_NO_VALUES] = false;
    request.options.rules[CKPT_RULE_ALLOW].count = request.options.rules[CKPT_RULE_PYTHON].count =
        0;
    ckpt_listener listener = {work, .concluded = concluded};
    ckpt_request_listen(&request, &listener);
    ckpt_error error = ckpt_request_run(&request, &work->salvager.target, 1, report);
    if (error || work->damaged_count || work->parts.count != 1)
        return error;
    ckpt_report_free(*report);
    const char *part = work->part;
    return ckpt_request_run(&request, &part, 1, report);
}

static void account_for_trouble(ckpt_salvager *salvager, const ckpt_report *report)
{
    if (report->misses_target)
        ckpt_salvage_stop(salvager, CKPT_SALVAGE_TROUBLE, "%s",
                          report->complaints.count ? report->complaints.items[0] : NULL);
    CKPT_EACH (artifact, &report->artifacts)
        CKPT_EACH (finding, &artifact->findings)
            if (finding->severity == CKPT_TROUBLE)
                ckpt_salvage_stop(salvager, CKPT_SALVAGE_TROUBLE, "%s: %s",
                                  finding->file ? finding->file : artifact->path, finding->message);
}

static void account(operation *work, const ckpt_report *report)
{
    ckpt_salvager *salvager = &work->salvager;
    const char *target = salvager->target;
    size_t count = work->damaged_count ? work->damaged_count : work->parts.count;
    if (count > 1) {
        salvager->result->summary = NULL; /* it is about whichever came first */
        ckpt_salvage_stop(
            salvager, CKPT_SALVAGE_TROUBLE, "%s holds %s; name one", target,
            ckpt_count_text(count, work->damaged_count ? "damaged artifact" : "damaged file").text);
    }
    account_for_trouble(salvager, report);
    if (work->was_interrupted)
        ckpt_salvage_stop(salvager, CKPT_SALVAGE_TROUBLE, "%s could not be read", target);
    if (work->damaged_count)
        return;
    if (report->artifacts.count == 0)
        ckpt_salvage_stop(salvager, CKPT_SALVAGE_TROUBLE, "%s holds nothing to salvage", target);
    else if (ckpt_report_count(report, CKPT_DAMAGED) == 0 && count == 0)
        ckpt_salvage_stop(salvager, CKPT_SALVAGE_TROUBLE, "%s needs no salvage", target);
    else
        ckpt_salvage_stop(salvager, CKPT_SALVAGE_HOPELESS,
                          "%s holds no damaged artifact of a kind that can be salvaged", target);
}

static void sum_up(ckpt_salvager *salvager)
{
    ckpt_salvage *result = salvager->result;
    ckpt_arena *arena = &result->arena;
    const char *kept =
        result->kept == CKPT_UNKNOWN
            ? ckpt_arena_printf(arena, "every %s", salvager->unit)
            : ckpt_arena_string(arena, ckpt_count_text(result->kept, salvager->unit).text);
    const char *lost = result->losses.count
                           ? ckpt_arena_printf(arena, ", %s lost",
                                               ckpt_count_text(result->losses.count, "item").text)
                           : "";
    const char *verdict = result->is_proven ? "; it verifies"
                                            : "; it is well formed, but unproven: no checksum of "
                                              "its own covers all of its bytes";
    ckpt_salvage_stop(salvager, CKPT_SALVAGE_DONE, "%s %s from %s%s: %s kept%s%s",
                      salvager->is_dry ? "would write" : "wrote", result->out, result->source,
                      salvager->copies.count ? " and its copies" : "", kept, lost,
                      salvager->is_dry ? "" : verdict);
}

static ckpt_error carry_out(operation *work)
{
    ckpt_salvager *salvager = &work->salvager;
    if (ckpt_is_url(salvager->target))
        ckpt_salvage_stop(salvager, CKPT_SALVAGE_TROUBLE,
                          "only local files can be salvaged, which %s is not",
                          ckpt_target_shown(&salvager->result->arena, salvager->target));
    ckpt_salvage_require_free(salvager, salvager->result->out);
    if (!ckpt_salvage_goes_on(salvager))
        return CKPT_OK;
    ckpt_report *report;
    ckpt_error error = check_source(work, &report);
    if (!error)
        account(work, report);
    ckpt_report_free(report);
    if (!error && !salvager->is_dry && ckpt_salvage_goes_on(salvager))
        error = ckpt_salvage_prove(salvager);
    if (!error && ckpt_salvage_goes_on(salvager)) {
        ckpt_salvage_commit(salvager);
        sum_up(salvager);
    }
    return error;
}

ckpt_error ckpt_salvage_perform(const ckpt_salvager *request, const char *out,
                                ckpt_salvage **salvage)
{
    *salvage = NULL;
    if (!*ckpt_path_name(out))
        return CKPT_ERROR_ARGUMENT;
    ckpt_salvage *result = calloc(1, sizeof *result);
    if (!result)
        return CKPT_ERROR_MEMORY;
    ckpt_arena *arena = &result->arena;
    ckpt_arena_init(arena, request->request.options.heap, CKPT_UNKNOWN);
    result->out = ckpt_arena_string(arena, out);
    operation work = {*request, PTHREAD_MUTEX_INITIALIZER};
    work.salvager.result = result;
    work.salvager.chunk = ckpt_arena_alloc(arena, CKPT_SALVAGE_CHUNK);
    work.salvager.pending = ckpt_arena_alloc(arena, CKPT_SALVAGE_CHUNK);
    ckpt_error error = carry_out(&work);
    ckpt_salvage_discard(&work.salvager);
    pthread_mutex_destroy(&work.lock);
    if (result->exit_status == CKPT_SALVAGE_TROUBLE)
        result->losses.count = 0;
    error = error || arena->state == CKPT_ARENA_OK ? error : CKPT_ERROR_MEMORY;
    if (error)
        ckpt_salvage_free(result);
    else
        *salvage = result;
    return error;
}

void ckpt_salvage_free(ckpt_salvage *salvage)
{
    if (salvage)
        ckpt_arena_release(&salvage->arena);
    free(salvage);
}

int ckpt_salvage_exit_status(const ckpt_salvage *salvage)
{
    return salvage->exit_status;
}

const char *ckpt_salvage_summary(const ckpt_salvage *salvage)
{
    return salvage->summary;
}

const char *ckpt_salvage_loss(const ckpt_salvage *salvage, size_t index, const char **reason)
{
    const ckpt_loss *loss = index < salvage->losses.count ? &salvage->losses.items[index] : NULL;
    *reason = loss ? loss->reason : NULL;
    return loss ? loss->item : NULL;
}
