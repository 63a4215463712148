#include "repair/salvage/salvage.h"
#include "wire/json_lines.h"

ckpt_error ckpt_salvage_write_json(const ckpt_salvage *salvage, ckpt_writer *write, void *context)
{
    ckpt_json_lines out = ckpt_json_lines_to(write, context);
    CKPT_EACH (loss, &salvage->losses) {
        json_object *line = ckpt_line_new(&out, "lost");
        ckpt_line_put_text(&out, line, "item", loss->item);
        ckpt_line_put_text(&out, line, "message", loss->reason);
        ckpt_line_write(&out, line);
    }
    json_object *line = ckpt_line_new(&out, "salvage");
    ckpt_line_put_text(&out, line, "path", salvage->out);
    ckpt_line_put(&out, line, "written", json_object_new_boolean(salvage->is_written));
    if (salvage->is_written)
        ckpt_line_put(&out, line, "proven", json_object_new_boolean(salvage->is_proven));
    if (salvage->exit_status == CKPT_SALVAGE_DONE) {
        ckpt_line_put_number(&out, line, "kept", salvage->kept);
        ckpt_line_put_number(&out, line, "lost", salvage->losses.count);
    }
    ckpt_line_put_text(&out, line, "message", salvage->summary);
    ckpt_line_write(&out, line);
    return out.error;
}
