#include "repair/mend/printed.h"

#include <errno.h>

typedef struct {
    ckpt_repair *repair;
    uint64_t room;
} intake;

static bool take_in(void *context, ckpt_bytes bytes)
{
    intake *work = context;
    if (bytes.size > work->room)
        return false;
    work->room -= bytes.size;
    return ckpt_repair_did(work->repair, ckpt_stash_append(&work->repair->stash, bytes),
                           ckpt_spool_folder());
}

const ckpt_supply *ckpt_printed_by(ckpt_repair *repair, ckpt_program program, uint64_t most,
                                   ckpt_program_end *end)
{
    uint64_t start = repair->stash.supply.size;
    intake work = {repair, most};
    program.sink = take_in;
    program.context = &work;
    /* A word for which there was no memory would be empty. */
    *end = ckpt_repair_goes_on(repair) ? ckpt_program_run(&repair->arena, &program)
                                       : (ckpt_program_end){ECANCELED};
    return ckpt_program_succeeded(*end) ? ckpt_stash_since(&repair->stash, start) : NULL;
}
