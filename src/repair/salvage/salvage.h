/* The inside of a salvage: what the check found, the files under way, and the outcome. */
#ifndef CKPT_REPAIR_SALVAGE_H
#define CKPT_REPAIR_SALVAGE_H

#include "ckptcheck.h"
#include "engine/survey.h"
#include "store/local/output.h"

enum { CKPT_SALVAGE_DONE, CKPT_SALVAGE_HOPELESS, CKPT_SALVAGE_TROUBLE };

typedef struct {
    const char *item, *reason;
} ckpt_loss;

struct ckpt_salvage {
    ckpt_arena arena;
    const char *source, *out;
    const char *summary;
    int exit_status;
    CKPT_LIST(ckpt_loss) losses;
    uint64_t kept; /* CKPT_UNKNOWN for all */
    bool is_written;
    bool is_proven; /* stored checksums matched all that was kept */
};

/* evidence.c: what a concluded job shows about the bytes of its files. */

typedef struct {
    const ckpt_entry *file;
    uint64_t start, end;
    const char *reason;
} ckpt_stretch;

typedef CKPT_LIST(ckpt_stretch) ckpt_stretches;

typedef struct {
    ckpt_stretches proven, flawed; /* each in order, and without overlaps */
} ckpt_evidence;

/* In the job's scratch memory. */
ckpt_evidence ckpt_weigh_evidence(ckpt_job *job);

/* Whether the finding means that bytes are lost or wrong. */
bool ckpt_finding_is_loss(const ckpt_finding *finding);

/* files.c: the new files, which have temporary names until they are committed. */

typedef struct {
    const char *suffix;
    ckpt_output output;
    uint64_t size;
} ckpt_salvage_file;

struct ckpt_salvager {
    /* The request. */
    ckpt_request request;
    const ckpt_disk *disk;
    const char *target;
    ckpt_strings copies;
    bool is_dry;

    ckpt_salvage *result;
    ckpt_job *job; /* only while its hook runs, as is the evidence */
    ckpt_evidence evidence;
    const char *unit, *extension;
    ckpt_access access; /* of the new files */

    CKPT_LIST(ckpt_salvage_file *) files;
    uint8_t *chunk, *pending; /* CKPT_SALVAGE_CHUNK bytes each: read, and yet to be written */
    size_t pending_size;
    struct z_stream_s *packer; /* of the current file, or NULL */
};

enum { CKPT_SALVAGE_CHUNK = 1024 * 1024 };

/* ckpt_salvage_run, for a salvager of which only the request is filled in. */
CKPT_MUST_USE ckpt_error ckpt_salvage_perform(const ckpt_salvager *request, const char *out,
                                              ckpt_salvage **salvage);

/* Ends the salvage with a sentence. The first one stays. */
void ckpt_salvage_stop(ckpt_salvager *salvager, int exit_status, const char *format, ...)
    CKPT_PRINTF(3, 4);

/* Whether nothing has failed or been refused, and the user has not cancelled. */
bool ckpt_salvage_goes_on(ckpt_salvager *salvager);

/* The new files get the owner and mode of this one, and are checked under its extension. */
void ckpt_salvage_take_after(ckpt_salvager *salvager, const ckpt_entry *file);

/* Closes the new files to whoever cannot read this one. */
void ckpt_salvage_draw_on(ckpt_salvager *salvager, const char *path);

/* Writes what is left of the current file. */
void ckpt_salvage_flush(ckpt_salvager *salvager);

/* Stops the salvage if something has that name. */
void ckpt_salvage_require_free(ckpt_salvager *salvager, const char *path);

void ckpt_salvage_commit(ckpt_salvager *salvager);

/* Removes the temporary files. */
void ckpt_salvage_discard(ckpt_salvager *salvager);

/* proof.c: checks the files before they are committed. Fails as ckpt_check does. */
CKPT_MUST_USE ckpt_error ckpt_salvage_prove(ckpt_salvager *salvager);

/* copies.c: the hook that stands in for any format's when there are copies. */
void ckpt_salvage_complete(ckpt_job *job, const ckpt_subject *subject, ckpt_salvager *salvager);

#endif
