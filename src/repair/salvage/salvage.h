/* The inside of a salvage: what the check found, the files under way, and the outcome. */
#ifndef CKPT_REPAIR_SALVAGE_H
#define CKPT_REPAIR_SALVAGE_H

#include "ckptcheck.h"
#include "engine/salvage.h"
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

/* files.c: the new files, which have temporary names until they are committed. */

typedef struct {
    const char *suffix;
    ckpt_output output;
    uint64_t size;
} ckpt_salvage_file;

struct ckpt_salvage_writer {
    /* The request. */
    ckpt_request request;
    const ckpt_disk *disk;
    const char *target;
    ckpt_strings copies;
    bool is_dry;

    ckpt_salvage *result;
    const ckpt_salvage_input *input; /* only while the engine has the artifact open */
    const char *unit, *extension;
    ckpt_access access; /* of the new files */

    CKPT_LIST(ckpt_salvage_file *) files;
    uint8_t *chunk, *pending; /* CKPT_SALVAGE_CHUNK bytes each: read, and yet to be written */
    size_t pending_size;
    struct z_stream_s *packer; /* of the current file, or NULL */
};

enum { CKPT_SALVAGE_CHUNK = 1024 * 1024 };

/* ckpt_salvage_run, for a writer of which only the request is filled in. */
CKPT_MUST_USE ckpt_error ckpt_salvage_perform(const ckpt_salvage_writer *request, const char *out,
                                              ckpt_salvage **salvage);

/* Ends the salvage with a sentence. The first one stays. */
void ckpt_salvage_stop(ckpt_salvage_writer *writer, int exit_status, const char *format, ...)
    CKPT_PRINTF(3, 4);

/* Whether nothing has failed or been refused, and the user has not cancelled. */
bool ckpt_salvage_goes_on(ckpt_salvage_writer *writer);

/* The new files get the owner and mode of this one, and are checked under its extension. */
void ckpt_salvage_inherit_access(ckpt_salvage_writer *writer, const ckpt_entry *file);

/* Closes the new files to whoever cannot read this one. */
void ckpt_salvage_narrow_access(ckpt_salvage_writer *writer, const char *path);

/* See ckpt_salvage_calls. */
void ckpt_salvage_writer_begin(ckpt_salvage_writer *writer, const char *suffix, ckpt_codec codec);
bool ckpt_salvage_writer_put(ckpt_salvage_writer *writer, ckpt_bytes bytes);
bool ckpt_salvage_writer_copy(ckpt_salvage_writer *writer, ckpt_entry *file, uint64_t offset,
                              uint64_t size);
void ckpt_salvage_writer_refuse(ckpt_salvage_writer *writer, const char *reason);

/* Writes what is left of the current file. */
void ckpt_salvage_flush(ckpt_salvage_writer *writer);

/* Stops the salvage if something has that name. */
void ckpt_salvage_require_free(ckpt_salvage_writer *writer, const char *path);

void ckpt_salvage_commit(ckpt_salvage_writer *writer);

/* Removes the temporary files. */
void ckpt_salvage_discard(ckpt_salvage_writer *writer);

/* verify.c: checks the files before they are committed. Fails as ckpt_check does. */
CKPT_MUST_USE ckpt_error ckpt_salvage_verify(ckpt_salvage_writer *writer);

/* copies.c: stands in for any format's hook when there are copies. */
void ckpt_salvage_complete(ckpt_salvage_writer *writer);

#endif
