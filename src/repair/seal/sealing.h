/* One call of ckpt_write_seal: reading.c takes part in the check, and writing.c follows.
 */
#ifndef CKPT_REPAIR_SEALING_H
#define CKPT_REPAIR_SEALING_H

#include "check/options.h"
#include "check/report.h"
#include "ckptcheck.h"
#include "repair/seal/sign.h"
#include "seal/seal.h"
#include "store/output.h"

#define CKPT_SUMS_NAME "SHA256SUMS"

struct ckpt_seal_options {
    bool flags[CKPT_SEAL_NO_PARITY + 1];
    unsigned parity_percent;
    char *key_path, *key_password;

    /* For tests. */
    const ckpt_disk *disk;
    uint64_t group_size; /* 0 for the usual one */
};

struct ckpt_sealing {
    ckpt_arena arena;
    ckpt_report *report;
    ckpt_error error;
    int exit_status;
    const char *failure;
    ckpt_strings outputs, hashes;

    /* Known after the walk. */
    const char *folder; /* as the store spells it */
    ckpt_model model;   /* the folder as shown, and the name of a file or prefix in it */
    const char *seal_name;
    const ckpt_seal *previous; /* the one that is being replaced; NULL unless it is sound */
    uint64_t previous_parity_size;
    bool writes_sums;

    ckpt_seal seal; /* known after the check */
    uint64_t size;

    /* Only during the call. */
    const ckpt_options *options;
    const ckpt_seal_options *how;
    const char *target;
    ckpt_key *key;
};

/* Gives up with exit status 2, unless it has already. Returns false. */
bool ckpt_sealing_fail(ckpt_sealing *sealing, const char *format, ...) CKPT_PRINTF(2, 3);

static inline bool ckpt_sealing_goes_on(const ckpt_sealing *sealing)
{
    return !sealing->error && !sealing->failure && sealing->arena.state == CKPT_ARENA_OK;
}

/* Looks at what an earlier sealing left in the folder. Needs a frame. */
void ckpt_sealing_recall(ckpt_sealing *sealing, ckpt_job *job, ckpt_entry *folder);

/* As asked for, or else as before. */
unsigned ckpt_sealing_parity_percent(const ckpt_sealing *sealing);

/* Tells the report if the new seal's files are not those that an earlier sealing signed. */
void ckpt_sealing_mention_signature(ckpt_sealing *sealing);

/* Runs the check. The seal is complete, apart from its parity, if the sealing goes on. */
void ckpt_sealing_read(ckpt_sealing *sealing);

void ckpt_sealing_write(ckpt_sealing *sealing);

/* SHA256SUMS for the sealed files. Lines of `old` about other files stay. */
ckpt_bytes ckpt_seal_sums(ckpt_arena *arena, const ckpt_seal *seal, ckpt_bytes old);

#endif
