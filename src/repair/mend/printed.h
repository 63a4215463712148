/* What another program prints, as a supply. */
#ifndef CKPT_REPAIR_PRINTED_H
#define CKPT_REPAIR_PRINTED_H

#include "base/process.h"
#include "repair/mend/plan.h"

/* Runs the program into the stash. NULL unless it succeeds and prints at most `most` bytes. */
const ckpt_supply *ckpt_printed_by(ckpt_repair *repair, ckpt_program program, uint64_t most,
                                   ckpt_program_end *end);

#endif
