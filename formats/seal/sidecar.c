/*
 * ckptcheck's own files that no seal has taken: undo records, parity that has lost its seal, and
 * what a killed writer left. Claiming them keeps other formats from mistaking their contents.
 */
#include "formats.h"
#include "seal/seal.h"
#include "store/local/output.h"

bool ckpt_names_parity(const char *name)
{
    return ckpt_text_ends(name, ".parity") && ckpt_text_matches(name, CKPT_PARITY_PATTERN);
}

bool ckpt_names_sidecar(const char *name)
{
    return ckpt_names_parity(name) || ckpt_text_ends(name, CKPT_UNDO_SUFFIX) ||
           ckpt_text_ends(name, CKPT_OUTPUT_SUFFIX);
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_mark_entry(subject->entry, CKPT_MARK_TAKEN);
    ckpt_disown(job);
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    (void)job;
    bool is_ours = ckpt_is_file(entry) && ckpt_names_sidecar(entry->name);
    return (ckpt_bid){is_ours ? CKPT_BID_FINAL : CKPT_BID_NONE};
}

const ckpt_format ckpt_format_sidecar = {
    .name = "sidecar",
    .title = "file of ckptcheck's own",
    .stage = CKPT_STAGE_RECORD,
    .bid = bid,
    .describe = describe,
};
