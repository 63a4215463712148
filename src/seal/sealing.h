/* One call of ckpt_write_seal, which goes through previous.c, reading.c and writing.c in turn. */
#ifndef CKPT_SEAL_SEALING_H
#define CKPT_SEAL_SEALING_H

#include "ckptcheck.h"
#include "engine/report.h"
#include "engine/request.h"
#include "seal/seal.h"
#include "seal/sign.h"
#include "store/local/output.h"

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

    /* Known before the check. */
    const char *folder; /* as the store spells it */
    ckpt_model model;   /* the folder as shown, and the name of a file or prefix in it */
    const char *seal_name;
    ckpt_strings replaced;     /* the names that are about to be written, the seal's first */
    const ckpt_seal *previous; /* the one that is being replaced; NULL unless it is sound */
    uint64_t previous_parity_size;
    bool has_previous, writes_sums, keeps_signed_sums;

    ckpt_seal seal; /* known after the check */
    uint64_t size;

    /* Only during the call. */
    ckpt_request request;
    const ckpt_seal_options *how;
    const char *target;
    ckpt_key *key;
};

/* As ckpt_write_seal. */
ckpt_error ckpt_seal_target(ckpt_request request, const ckpt_seal_options *seal_options,
                            const char *target, ckpt_sealing **sealing);

/* Gives up with exit status 2, unless it has already. Returns false. */
bool ckpt_sealing_fail(ckpt_sealing *sealing, const char *format, ...) CKPT_PRINTF(2, 3);

/* A name in the seal's folder, as the store spells it and as reports show it. */
const char *ckpt_sealing_path(ckpt_sealing *sealing, const char *name);
const char *ckpt_sealing_shown(ckpt_sealing *sealing, const char *name);

static inline bool ckpt_sealing_goes_on(const ckpt_sealing *sealing)
{
    return !sealing->error && !sealing->failure && sealing->arena.state == CKPT_ARENA_OK;
}

/* Looks at what an earlier sealing left in the folder. */
void ckpt_sealing_recall(ckpt_sealing *sealing);
ckpt_bytes ckpt_sealing_read_sums(ckpt_sealing *sealing);

/* As asked for, or else as before. */
unsigned ckpt_sealing_parity_percent(const ckpt_sealing *sealing);

/* Tells the report of a signature or a signed list that was kept, though it may be outdated. */
void ckpt_sealing_mention_kept(ckpt_sealing *sealing);

/* Runs the check. The seal is complete, apart from the parity's entry, if the sealing goes on. */
void ckpt_sealing_read(ckpt_sealing *sealing);

void ckpt_sealing_write(ckpt_sealing *sealing);

/* SHA256SUMS for the sealed files. Lines of `old` about other files stay. */
ckpt_bytes ckpt_seal_sums(ckpt_arena *arena, const ckpt_seal *seal, ckpt_bytes old);

#endif
