/* The public functions of `diff`. */
#include "transfer/diff.h"
#include "api/json_report.h"
#include "api/request.h"

ckpt_error ckpt_diff_run(const ckpt_options *options, const char *a, const char *b,
                         ckpt_diff **diff)
{
    return ckpt_diff_targets(ckpt_request_of(options), (const char *[]){a, b}, diff);
}

const char *ckpt_difference_name(ckpt_difference_kind kind)
{
    static const char *const names[] = {"values",  "dtype", "shape",     "renamed",
                                        "removed", "added", "uncompared"};
    return (size_t)kind < CKPT_COUNT(names) ? names[kind] : NULL;
}

static void put_tensor(ckpt_json_lines *out, json_object *line, const char *side,
                       const ckpt_listing *listing)
{
    if (!listing)
        return;
    json_object *tensor = json_object_new_object();
    ckpt_line_put_listing(out, tensor, listing);
    ckpt_line_put_text(out, tensor, "file", listing->file);
    ckpt_line_put(out, line, side, tensor);
}

ckpt_error ckpt_diff_write_json(const ckpt_diff *diff, ckpt_writer *write, void *context)
{
    ckpt_json_lines out = ckpt_json_lines_to(write, context);
    CKPT_EACH (difference, &diff->differences) {
        json_object *line = ckpt_line_new(&out, "difference");
        ckpt_line_put_text(&out, line, "kind", ckpt_difference_name(difference->kind));
        put_tensor(&out, line, "a", difference->tensors[CKPT_SIDE_A]);
        put_tensor(&out, line, "b", difference->tensors[CKPT_SIDE_B]);
        ckpt_line_write(&out, line);
    }
    json_object *line = ckpt_line_new(&out, "diff");
    ckpt_line_put_number(&out, line, "exit_status", diff->exit_status);
    ckpt_line_put_text(&out, line, "failure", diff->failure);
    ckpt_line_put_number(&out, line, "same", diff->same_count);
    ckpt_line_put_number(&out, line, "differences", diff->differences.count);
    ckpt_line_write(&out, line);
    return out.error;
}

int ckpt_diff_exit_status(const ckpt_diff *diff)
{
    return diff->exit_status;
}

const char *ckpt_diff_failure(const ckpt_diff *diff)
{
    return diff->failure;
}

uint64_t ckpt_diff_same_count(const ckpt_diff *diff)
{
    return diff->same_count;
}

const ckpt_report *ckpt_diff_report(const ckpt_diff *diff, ckpt_side side)
{
    return (size_t)side < CKPT_SIDE_COUNT ? diff->reports[side] : NULL;
}

const ckpt_difference *ckpt_diff_difference(const ckpt_diff *diff, size_t index)
{
    return index < diff->differences.count ? &diff->differences.items[index] : NULL;
}

ckpt_difference_kind ckpt_difference_kind_of(const ckpt_difference *difference)
{
    return difference->kind;
}

const ckpt_listing *ckpt_difference_tensor(const ckpt_difference *difference, ckpt_side side)
{
    return (size_t)side < CKPT_SIDE_COUNT ? difference->tensors[side] : NULL;
}

const char *ckpt_difference_file(const ckpt_difference *difference, ckpt_side side)
{
    const ckpt_listing *listing = ckpt_difference_tensor(difference, side);
    return listing ? listing->file : NULL;
}
