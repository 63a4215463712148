/* One check of the target, during which the format of its damaged artifact gives the new files. */
#include <errno.h>

#include "repair/salvage/salvage.h"
#include "store/remote/remote.h"

void ckpt_salvage_stop(ckpt_salvage_writer *writer, int exit_status, const char *format, ...)
{
    ckpt_salvage *result = writer->result;
    if (result->summary)
        return;
    va_list arguments;
    va_start(arguments, format);
    result->summary = ckpt_arena_vprintf(&result->arena, format, arguments);
    va_end(arguments);
    result->exit_status = exit_status;
}

bool ckpt_salvage_goes_on(ckpt_salvage_writer *writer)
{
    return !writer->result->summary && writer->result->arena.state == CKPT_ARENA_OK &&
           (!writer->input || ckpt_salvage_input_goes_on(writer->input));
}

/* What a hook concludes after a failed read is of no account. */
void ckpt_salvage_writer_refuse(ckpt_salvage_writer *writer, const char *reason)
{
    if (ckpt_salvage_goes_on(writer))
        ckpt_salvage_stop(writer, CKPT_SALVAGE_HOPELESS, "%s cannot be salvaged: %s",
                          writer->result->source, reason);
}

static void keep(ckpt_salvage_writer *writer, uint64_t count)
{
    writer->result->kept += count;
}

static void lose(ckpt_salvage_writer *writer, const char *item, const char *reason)
{
    ckpt_arena *arena = &writer->result->arena;
    (void)CKPT_PUSH(arena, &writer->result->losses,
                    (ckpt_loss){ckpt_arena_string(arena, item), ckpt_arena_string(arena, reason)});
}

void ckpt_salvage_inherit_access(ckpt_salvage_writer *writer, const ckpt_entry *file)
{
    enum { LONGEST = 16, USUAL_MODE = 0644 };
    const char *dot = strrchr(file->name, '.');
    bool is_extension = dot && strlen(dot) <= LONGEST && !strchr(dot, '-');
    writer->extension = ckpt_arena_string(&writer->result->arena, is_extension ? dot : "");
    writer->access = ckpt_access_make(USUAL_MODE);
    writer->access.obeys_umask = true;
    char path[PATH_MAX];
    if (ckpt_is_file(file) && ckpt_entry_store_path(file, NULL, path) == 0 &&
        ckpt_access_of(NULL, path, &writer->access) == 0) {
        ckpt_access_detach(&writer->access);
        writer->access.mode &= ACCESSPERMS;
    }
    CKPT_EACH (source, &writer->input->sources)
        ckpt_salvage_narrow_access(writer, *source);
}

void ckpt_salvage_narrow_access(ckpt_salvage_writer *writer, const char *path)
{
    const char *folder = ckpt_path_beside(&writer->result->arena, writer->result->out, ".");
    int error = ckpt_access_narrow(NULL, &writer->access, path, folder);
    /* A URL, or a shard that is missing, has no mode. */
    if (error && error != ENOENT)
        writer->access = ckpt_access_make(S_IRUSR | S_IWUSR);
}

static void start(ckpt_salvage_writer *writer, const ckpt_salvage_input *input)
{
    writer->input = input;
    writer->result->source = ckpt_arena_string(&writer->result->arena, input->path);
    writer->unit = input->unit;
    ckpt_salvage_inherit_access(writer, input->subject);
    if (writer->copies.count)
        ckpt_salvage_complete(writer);
}

static void finish(ckpt_salvage_writer *writer)
{
    ckpt_salvage_flush(writer);
    if (writer->result->kept == 0)
        ckpt_salvage_writer_refuse(
            writer, ckpt_arena_printf(&writer->result->arena, "no %s is intact", writer->unit));
    writer->input = NULL;
}

static const ckpt_salvage_calls calls = {
    ckpt_salvage_writer_begin, ckpt_salvage_writer_put, ckpt_salvage_writer_copy, keep, lose,
    ckpt_salvage_writer_refuse};

static ckpt_error check_source(ckpt_salvage_writer *writer, ckpt_salvage_request *work,
                               ckpt_report **report)
{
    ckpt_request request = writer->request;
    request.options.flags[CKPT_FLAG_QUICK] = request.options.flags[CKPT_FLAG_NO_VALUES] = false;
    request.options.rules[CKPT_RULE_ALLOW].count = request.options.rules[CKPT_RULE_PYTHON].count =
        0;
    request.salvage = work;
    ckpt_error error = ckpt_request_run(&request, &writer->target, 1, report);
    if (error || work->artifact_count || work->other_files.count != 1)
        return error;
    ckpt_report_free(*report);
    const char *file = work->other_file;
    return ckpt_request_run(&request, &file, 1, report);
}

static void report_trouble(ckpt_salvage_writer *writer, const ckpt_report *report)
{
    if (report->misses_target)
        ckpt_salvage_stop(writer, CKPT_SALVAGE_TROUBLE, "%s",
                          report->complaints.count ? report->complaints.items[0] : NULL);
    CKPT_EACH (artifact, &report->artifacts)
        CKPT_EACH (finding, &artifact->findings)
            if (finding->severity == CKPT_TROUBLE)
                ckpt_salvage_stop(writer, CKPT_SALVAGE_TROUBLE, "%s: %s",
                                  finding->file ? finding->file : artifact->path, finding->message);
}

static void judge_source(ckpt_salvage_writer *writer, const ckpt_salvage_request *work,
                         const ckpt_report *report)
{
    const char *target = writer->target;
    size_t count = work->artifact_count ? work->artifact_count : work->other_files.count;
    if (count > 1) {
        writer->result->summary = NULL; /* it is about whichever came first */
        ckpt_salvage_stop(
            writer, CKPT_SALVAGE_TROUBLE, "%s holds %s; name one", target,
            ckpt_count_text(count, work->artifact_count ? "damaged artifact" : "damaged file")
                .text);
    }
    report_trouble(writer, report);
    if (work->was_interrupted)
        ckpt_salvage_stop(writer, CKPT_SALVAGE_TROUBLE, "%s could not be read", target);
    if (work->artifact_count)
        return;
    if (report->artifacts.count == 0)
        ckpt_salvage_stop(writer, CKPT_SALVAGE_TROUBLE, "%s holds nothing to salvage", target);
    else if (ckpt_report_count(report, CKPT_DAMAGED) == 0 && count == 0)
        ckpt_salvage_stop(writer, CKPT_SALVAGE_TROUBLE, "%s needs no salvage", target);
    else
        ckpt_salvage_stop(writer, CKPT_SALVAGE_HOPELESS,
                          "%s holds no damaged artifact of a kind that can be salvaged", target);
}

static void sum_up(ckpt_salvage_writer *writer)
{
    ckpt_salvage *result = writer->result;
    ckpt_arena *arena = &result->arena;
    const char *kept =
        result->kept == CKPT_UNKNOWN
            ? ckpt_arena_printf(arena, "every %s", writer->unit)
            : ckpt_arena_string(arena, ckpt_count_text(result->kept, writer->unit).text);
    const char *lost = result->losses.count
                           ? ckpt_arena_printf(arena, ", %s lost",
                                               ckpt_count_text(result->losses.count, "item").text)
                           : "";
    const char *verdict = result->is_proven ? "; it verifies"
                                            : "; it is well formed, but unproven: no checksum of "
                                              "its own covers all of its bytes";
    ckpt_salvage_stop(writer, CKPT_SALVAGE_DONE, "%s %s from %s%s: %s kept%s%s",
                      writer->is_dry ? "would write" : "wrote", result->out, result->source,
                      writer->copies.count ? " and its copies" : "", kept, lost,
                      writer->is_dry ? "" : verdict);
}

static ckpt_error carry_out(ckpt_salvage_writer *writer)
{
    if (ckpt_is_url(writer->target))
        ckpt_salvage_stop(writer, CKPT_SALVAGE_TROUBLE,
                          "only local files can be salvaged, which %s is not",
                          ckpt_target_shown(&writer->result->arena, writer->target));
    ckpt_salvage_require_free(writer, writer->result->out);
    if (!ckpt_salvage_goes_on(writer))
        return CKPT_OK;
    ckpt_report *report;
    ckpt_salvage_request work = {&writer->result->arena,
                                 {&calls, writer},
                                 start,
                                 finish,
                                 .is_for_any_format = writer->copies.count > 0};
    ckpt_error error = check_source(writer, &work, &report);
    if (!error)
        judge_source(writer, &work, report);
    ckpt_report_free(report);
    if (!error && !writer->is_dry && ckpt_salvage_goes_on(writer))
        error = ckpt_salvage_verify(writer);
    if (!error && ckpt_salvage_goes_on(writer)) {
        ckpt_salvage_commit(writer);
        sum_up(writer);
    }
    return error;
}

ckpt_error ckpt_salvage_perform(const ckpt_salvage_writer *request, const char *out,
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
    ckpt_salvage_writer writer = *request;
    writer.result = result;
    writer.chunk = ckpt_arena_alloc(arena, CKPT_SALVAGE_CHUNK);
    writer.pending = ckpt_arena_alloc(arena, CKPT_SALVAGE_CHUNK);
    ckpt_error error = carry_out(&writer);
    ckpt_salvage_discard(&writer);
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
