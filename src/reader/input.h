/*
 * How a reader reaches memory, files and their neighbours, in bids and descriptions alike.
 * A failure gives NULL, false or nothing, and is already recorded in the job.
 */
#ifndef CKPT_READER_INPUT_H
#define CKPT_READER_INPUT_H

#include "digest/codec.h"
#include "store/tree.h"
#include "wire/json.h"

typedef struct ckpt_job ckpt_job;
typedef struct ckpt_format ckpt_format;

/* What the user asked for, as far as it concerns readers. */
typedef struct {
    bool quick;              /* structure and lengths only; the engine skips the scan by itself */
    bool deep;               /* spend more to prove more */
    uint64_t max_memory;     /* for one artifact's metadata */
    uint64_t max_depth;      /* of archives within archives */
    uint64_t max_spool;      /* temporary space for one archive */
    ckpt_codec_limits codec; /* for one compressed stream */
    const char *python;      /* the interpreter that --python stands for, or NULL */
    const char *pycache_prefix; /* its PYTHONPYCACHEPREFIX as a store path, or NULL */
    struct ckpt_trust *trust;   /* the keys that --key names, or NULL */
} ckpt_settings;

const ckpt_settings *ckpt_settings_of(const ckpt_job *job);

/* Released when the current bid, description or judgement returns. Use this one by default. */
ckpt_arena *ckpt_scratch(ckpt_job *job);

/* Lasts as long as the artifact: for what a consumer or a judge will need. */
ckpt_arena *ckpt_lasting(ckpt_job *job);

/* Whether a read or an allocation has failed, so that going on is pointless. */
bool ckpt_interrupted(const ckpt_job *job);

/* In strcmp order. Empty for NULL or anything but a folder. */
ckpt_entries ckpt_children(ckpt_job *job, ckpt_entry *folder);

/* Those whose names begin with `prefix`, found by bisection. */
ckpt_entries ckpt_children_from(ckpt_job *job, ckpt_entry *folder, const char *prefix);

/*
 * What `path` names below `folder`, of any kind. NULL if it is absent, if `folder` is NULL, or if
 * the path is absolute or holds "..": a name from a file cannot lead outside.
 */
ckpt_entry *ckpt_child(ckpt_job *job, ckpt_entry *folder, const char *path);

/* The same with the path formatted. */
ckpt_entry *ckpt_childf(ckpt_job *job, ckpt_entry *folder, const char *format, ...)
    CKPT_PRINTF(3, 4);

/* The text of a link, one hop; NULL if the entry is no link. */
const char *ckpt_link_text(ckpt_job *job, ckpt_entry *link);

/* The entry that a link names, which may be a link again; NULL if there is none. */
ckpt_entry *ckpt_link_hop(ckpt_job *job, ckpt_entry *link);

/* The path as reports show it, in scratch memory. Quote it before it enters a command. */
const char *ckpt_path_of(ckpt_job *job, const ckpt_entry *entry);

enum { CKPT_HEAD_SIZE = 4096, CKPT_TAIL_SIZE = 128 };

/* A file's first and last bytes, up to those sizes, read once for all bidders. */
ckpt_bytes ckpt_head(ckpt_job *job, ckpt_entry *file);
ckpt_bytes ckpt_tail(ckpt_job *job, ckpt_entry *file);

/* A cursor over the whole file, through a window of its own in scratch memory. */
ckpt_cursor ckpt_open(ckpt_job *job, ckpt_entry *file, ckpt_fault *fault);

/* Reads a range that lies within the file. */
CKPT_MUST_USE bool ckpt_read(ckpt_job *job, ckpt_entry *file, uint64_t offset, void *buffer,
                             size_t size);

/*
 * Says that all of a range is about to be read, so that a slow store sends it in one piece, with
 * whatever else is announced before the next read. Readers rarely need it: the engine finds out by
 * itself what they will read. For that it may describe an artifact several times, with some reads
 * failing, so go on to the next part after a fault, and change nothing outside the job.
 */
void ckpt_announce(ckpt_job *job, ckpt_entry *file, uint64_t offset, uint64_t size);

/* Loads metadata into scratch memory, followed by a NUL. A range past the end is `truncated`. */
CKPT_MUST_USE bool ckpt_load(ckpt_job *job, ckpt_entry *file, uint64_t offset, uint64_t size,
                             ckpt_bytes *bytes);

/* Parses a whole file as Python would, into scratch memory. A fault becomes a finding. */
const ckpt_json *ckpt_load_json(ckpt_job *job, ckpt_entry *file);

/* The same for a neighbour that is another reader's business: NULL, and no finding, on a fault. */
const ckpt_json *ckpt_peek_json(ckpt_job *job, ckpt_entry *file);

/* The file as a loader sees it that skips a byte order mark. */
ckpt_entry *ckpt_without_bom(ckpt_job *job, ckpt_entry *file);

/*
 * Makes a range of `file` a file of its own, shown as "FILE!/NAME", for ckpt_include_as or any
 * function above. Extents on it are read from `file` in the same pass as all others.
 * A range past the end is `truncated`. With a NULL name, findings show `file` and its offsets.
 */
ckpt_entry *ckpt_embed(ckpt_job *job, ckpt_entry *file, uint64_t offset, uint64_t size,
                       const char *name);

/*
 * The same for a compressed range, which is held in memory. A fault becomes a finding.
 * `declared_size` is what it should give, or CKPT_UNKNOWN.
 */
ckpt_entry *ckpt_unpack(ckpt_job *job, ckpt_entry *file, uint64_t offset, uint64_t size,
                        ckpt_codec codec, uint64_t declared_size, const char *name);

/*
 * The first `size` bytes that a compressed range gives, in scratch memory: fewer if it ends or
 * breaks before, which is no finding. For bids, and for a header before compressed payload.
 */
ckpt_bytes ckpt_unpack_head(ckpt_job *job, ckpt_entry *file, uint64_t offset, ckpt_codec codec,
                            size_t size);

#endif
