/* What the public functions tell of a transfer. */
#include "transfer/transfer.h"
#include "wire/json_lines.h"

const char *ckpt_outcome_name(ckpt_transfer_outcome outcome)
{
    static const char *const names[CKPT_OUTCOME_COUNT] = {
        "pending",   "uploaded", "identical", "unconfirmed", "left",  "missing",
        "different", "changed",  "failed",    "downloaded",  "mended"};
    return (size_t)outcome < CKPT_COUNT(names) ? names[outcome] : NULL;
}

static void write_file(ckpt_json_lines *out, const ckpt_transfer_file *file)
{
    json_object *line = ckpt_line_new(out, "file");
    ckpt_line_put_text(out, line, "path", file->local->path);
    ckpt_line_put_text(out, line, "destination", file->destination);
    ckpt_line_put_number(out, line, "size", file->local->stat.size);
    ckpt_line_put_text(out, line, "outcome", ckpt_outcome_name(file->outcome));
    ckpt_line_put_if(out, line, "unrecognised", !file->local->artifact);
    ckpt_line_put_text(out, line, "message", file->message);
    ckpt_line_write(out, line);
}

ckpt_error ckpt_transfer_write_json(const ckpt_transfer *transfer, ckpt_writer *write,
                                    void *context)
{
    ckpt_json_lines out = ckpt_json_lines_to(write, context);
    CKPT_EACH (file, &transfer->files)
        write_file(&out, *file);
    json_object *line = ckpt_line_new(&out, "transfer");
    ckpt_line_put_text(&out, line, "target", transfer->target);
    ckpt_line_put_text(&out, line, "destination", transfer->destination);
    ckpt_line_put_text(&out, line, "path", transfer->path);
    ckpt_line_put_if(&out, line, "dry_run", transfer->is_dry);
    ckpt_line_put_number(&out, line, "exit_status", transfer->exit_status);
    ckpt_line_put_text(&out, line, "failure", transfer->failure);
    for (ckpt_transfer_outcome outcome = 0; ckpt_outcome_name(outcome); outcome++)
        ckpt_line_put_count(&out, line, ckpt_outcome_name(outcome),
                            ckpt_transfer_count(transfer, outcome, NULL));
    ckpt_line_write(&out, line);
    return out.error ? out.error : ckpt_report_write_json(transfer->report, write, context);
}

int ckpt_transfer_exit_status(const ckpt_transfer *transfer)
{
    return transfer->exit_status;
}

const char *ckpt_transfer_failure(const ckpt_transfer *transfer)
{
    return transfer->failure;
}

const ckpt_report *ckpt_transfer_report(const ckpt_transfer *transfer)
{
    return transfer->report;
}

const ckpt_artifact *ckpt_transfer_copy(const ckpt_transfer *transfer)
{
    return transfer->copy;
}

const char *ckpt_transfer_path(const ckpt_transfer *transfer)
{
    return transfer->path;
}

const ckpt_report *ckpt_transfer_passed_over(const ckpt_transfer *transfer, size_t index,
                                             const char **path)
{
    if (index >= transfer->passed_over.count)
        return NULL;
    if (path)
        *path = transfer->passed_over.items[index]->save;
    return transfer->passed_over.items[index];
}

const ckpt_transfer_file *ckpt_transfer_file_at(const ckpt_transfer *transfer, size_t index)
{
    return index < transfer->files.count ? transfer->files.items[index] : NULL;
}

const char *ckpt_transfer_file_path(const ckpt_transfer_file *file)
{
    return file->local->path;
}

const char *ckpt_transfer_file_destination(const ckpt_transfer_file *file)
{
    return file->destination;
}

uint64_t ckpt_transfer_file_size(const ckpt_transfer_file *file)
{
    return file->local->stat.size;
}

ckpt_transfer_outcome ckpt_transfer_file_outcome(const ckpt_transfer_file *file)
{
    return file->outcome;
}

const char *ckpt_transfer_file_message(const ckpt_transfer_file *file)
{
    return file->message;
}
