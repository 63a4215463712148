/* The seal that a save has from before it was written again. Nothing here changes a file. */
#ifndef CKPT_SEAL_OLD_SEAL_H
#define CKPT_SEAL_OLD_SEAL_H

#include "engine/manifest/manifest.h"
#include "engine/report.h"
#include "seal/seal.h"
#include "store/probe.h"

typedef struct {
    const char *path;
    const char *remainder; /* of a list of sums, without the seal's lines; NULL if nothing stays */
} ckpt_seal_file;

struct ckpt_old_seal {
    ckpt_arena arena;
    ckpt_probe probe;
    CKPT_LIST(ckpt_seal_file) files; /* each list of sums comes before its seal */
    const ckpt_seal *seal;           /* NULL unless there is a sound one */
    const char *folder;              /* that it lies in */
    const char *subject;             /* what it seals: the save, or what that link leads to */
    int64_t mtime;
    bool has_sums;
};

/* As ckpt_old_seal_find. */
ckpt_error ckpt_old_seal_open(const ckpt_request *request, const char *path, ckpt_old_seal **old);

/* What a save in place means for its sound seal, by a check against that. */
ckpt_seal_fate ckpt_old_seal_fate(ckpt_old_seal *old, const ckpt_report *report,
                                  const ckpt_manifest *manifest);

#endif
