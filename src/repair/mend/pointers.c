/* The last resort: a run goes back to the newest save that is usable once all is mended. */
#include "repair/mend/overlay.h"
#include "repair/mend/rollback.h"

static void repoint(ckpt_repair *repair, const ckpt_new_pointer *pointer)
{
    ckpt_patient *patient = ckpt_patient_admit_path(repair, pointer->path, pointer->shown);
    uint64_t start = repair->stash.supply.size;
    if (!patient) {
        ckpt_repair_refuse(repair, "%s is not a regular file", pointer->shown);
        return;
    }
    if (!ckpt_repair_did(repair, ckpt_stash_append(&repair->stash, pointer->contents), "memory"))
        return;
    patient->draft = ckpt_draft_make(&patient->old.supply);
    ckpt_draft_patch(&repair->arena, &patient->draft,
                     (ckpt_patch){{0, pointer->contents.size}, &repair->stash.supply, start});
    patient->draft.supply.size = pointer->contents.size;
    patient->account =
        ckpt_arena_printf(&repair->arena, "it will name %s, the newest usable save", pointer->save);
    patient->mtime = ckpt_wall_clock();
    patient->hold = NULL;
    patient->is_rewritten = true;
    patient->is_dismissed = false;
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
        ckpt_repair_refuse(repair, "%s", plan.error_text);
    else if (plan.error_text)
        (void)CKPT_PUSH(&repair->arena, &repair->steps,
                        (ckpt_repair_step){CKPT_ACTION_LEAVE, repair->target, plan.error_text});
    CKPT_EACH (pointer, &plan.pointers)
        repoint(repair, pointer);
    ckpt_hold_outsiders(repair);
}
