/* The last resort: a run goes back to the newest save that is usable once all is mended. */
#include "repair/plan/overlay.h"
#include "repair/plan/rollback.h"

static void repoint(ckpt_repair *repair, const ckpt_new_pointer *pointer)
{
    ckpt_damaged_file *damaged = ckpt_damaged_add(repair, pointer->path, pointer->shown);
    uint64_t start = repair->stash.source.size;
    if (!damaged) {
        ckpt_repair_fail(repair, "%s is not a regular file", pointer->shown);
        return;
    }
    if (!ckpt_repair_ok(repair, ckpt_stash_append(&repair->stash, pointer->contents), "memory"))
        return;
    ckpt_damaged_replace(repair, damaged,
                         (ckpt_patch){{0, pointer->contents.size}, &repair->stash.source, start});
    damaged->summary =
        ckpt_arena_printf(&repair->arena, "it will name %s, the newest usable save", pointer->save);
    damaged->mtime = ckpt_wall_clock();
    damaged->hold = NULL;
    damaged->is_rewritten = true;
    damaged->state = CKPT_STATE_REGENERATED;
}

void ckpt_mend_pointers(ckpt_repair *repair)
{
    ckpt_overlay overlay;
    ckpt_overlay_init(&overlay, &repair->arena, repair);
    ckpt_request request = repair->request;
    request.store = &overlay.store;
    ckpt_rollback plan = {0};
    if (ckpt_repair_goes_on(repair))
        repair->error = ckpt_rollback_plan(request, repair->target, &repair->arena, &plan);
    if (!ckpt_repair_goes_on(repair))
        return;
    if (plan.is_undecided)
        ckpt_repair_fail(repair, "%s", plan.error_text);
    else if (plan.error_text)
        (void)CKPT_PUSH(&repair->arena, &repair->steps,
                        (ckpt_repair_step){CKPT_ACTION_LEAVE, repair->target, plan.error_text});
    CKPT_EACH (pointer, &plan.pointers)
        repoint(repair, pointer);
    ckpt_hold_link_escapes(repair);
}
