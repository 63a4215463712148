/* Has the format of the first damaged artifact give what is intact of it to a writer. */
#ifndef CKPT_ENGINE_SALVAGE_H
#define CKPT_ENGINE_SALVAGE_H

#include "engine/report.h"
#include "engine/request.h"

/* That artifact. It is valid from `start` until `finish`. */
typedef struct {
    ckpt_job *job; /* only to read its files, as a format does */
    const ckpt_entry *subject;
    const char *path, *unit;
    ckpt_strings sources; /* of its files, in the store */
    ckpt_entry *file;     /* NULL unless one file has all the damage */
    bool has_checksums;   /* for that file, elsewhere */
} ckpt_salvage_input;

/* The asker sets the first members and zeroes the rest. Calls come one at a time. */
struct ckpt_salvage_request {
    ckpt_arena *arena;
    ckpt_salvager salvager; /* without its ranges */
    void (*start)(ckpt_salvage_writer *writer, const ckpt_salvage_input *input);
    void (*finish)(ckpt_salvage_writer *writer);
    bool is_for_any_format; /* the writer does the work in `start`, and no hook is called */

    size_t artifact_count;  /* of the damaged ones that could be taken */
    ckpt_map other_files;   /* the paths of the damaged files of all others */
    const char *other_file; /* one of those */
    bool was_interrupted;
};

/* Whether no read has failed, and the user has not cancelled. */
bool ckpt_salvage_input_goes_on(const ckpt_salvage_input *input);

/* Whether the finding means that bytes are lost or wrong. */
bool ckpt_finding_is_loss(const ckpt_finding *finding);

/* For the engine: after a job's diagnosis. It returns at once unless the request asks for it. */
void ckpt_salvage_artifact(ckpt_job *job);

#endif
