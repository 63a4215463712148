/* What the public API tells of a repair. */
#include "repair/apply/change.h"
#include "wire/json_lines.h"

const char *ckpt_action_name(ckpt_action action)
{
    static const char *const names[] = {[CKPT_ACTION_MEND] = "mend",
                                        [CKPT_ACTION_CREATE] = "create",
                                        [CKPT_ACTION_REMOVE] = "remove",
                                        [CKPT_ACTION_HOLD] = "hold",
                                        [CKPT_ACTION_LEAVE] = "leave"};
    return (size_t)action < CKPT_COUNT(names) ? names[action] : NULL;
}

const char *ckpt_repair_trouble(const ckpt_repair *repair)
{
    return repair->trouble;
}

const ckpt_report *ckpt_repair_report(const ckpt_repair *repair)
{
    return repair->report;
}

const char *ckpt_repair_undo_record(const ckpt_repair *repair)
{
    return repair->undo_record;
}

const ckpt_repair_step *ckpt_repair_step_at(const ckpt_repair *repair, size_t index)
{
    return index < repair->steps.count ? &repair->steps.items[index] : NULL;
}

ckpt_action ckpt_repair_step_action(const ckpt_repair_step *step)
{
    return step->action;
}

const char *ckpt_repair_step_file(const ckpt_repair_step *step)
{
    return step->file;
}

const char *ckpt_repair_step_message(const ckpt_repair_step *step)
{
    return step->message;
}

ckpt_error ckpt_repair_write_json(const ckpt_repair *repair, ckpt_writer *write, void *context)
{
    ckpt_json_lines out = ckpt_json_lines_to(write, context);
    CKPT_EACH (step, &repair->steps) {
        json_object *line = ckpt_line_new(&out, "step");
        ckpt_line_put_text(&out, line, "action", ckpt_action_name(step->action));
        ckpt_line_put_text(&out, line, "file", step->file);
        ckpt_line_put_text(&out, line, "message", step->message);
        ckpt_line_write(&out, line);
    }
    return out.error;
}
