/* What a repair needs of a seal: its blocks and its parity, after the check has ended. */
#include "reader/origin.h"
#include "seal/seal.h"

static const void *copy_seal(ckpt_arena *arena, const ckpt_expectation *expected)
{
    return ckpt_seal_parse(arena, ckpt_seal_encode(arena, ckpt_sealed_by(expected)->seal),
                           &(ckpt_fault){0});
}

static void note_record(const ckpt_expectation *expected, ckpt_record_note *note)
{
    const ckpt_sealed_file *sealed = ckpt_sealed_by(expected);
    if (sealed)
        *note = (ckpt_record_note){sealed->seal->entry, .copy = copy_seal, .name = sealed->path};
}

const ckpt_repair_hooks ckpt_seal_repair_hooks = {note_record};
