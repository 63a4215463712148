/*
 * What a format is to the engine, and the one header that a reader includes.
 *
 * Readers describe and the engine reads: a reader parses metadata, says which files belong to the
 * artifact, and emits extents for the scan. It need not plumb errors. A failed read or allocation
 * is recorded in the job, which then ignores whatever the reader concludes, so it only has to stop.
 */
#ifndef CKPT_READER_FORMAT_H
#define CKPT_READER_FORMAT_H

#include "base/map.h"
#include "base/text.h"
#include "reader/artifact.h"
#include "reader/box.h"
#include "reader/extent.h"
#include "reader/finding.h"
#include "reader/input.h"
#include "reader/origin.h"
#include "reader/record.h"
#include "reader/salvage.h"

/* Each stage runs to its end, and later ones are offered only what no artifact has taken. */
typedef enum {
    /*
     * Holds hashes of other files. It is offered files and folders, and also what surrounds a
     * target: the folders above it and a file's siblings. Bid by name alone. Records take turns in
     * the order of the registry, so one can take what a later one would have bid for.
     */
    CKPT_STAGE_RECORD,
    CKPT_STAGE_FOLDER, /* a whole folder; offered folders, outer ones first */
    CKPT_STAGE_INDEX,  /* a file that names files which would otherwise be artifacts themselves */
    CKPT_STAGE_FILE,
} ckpt_stage;

/* The highest score wins, and among equals the format that is first in the registry. */
typedef enum {
    CKPT_BID_NONE,
    CKPT_BID_NAME,    /* the name or the neighbours promise this format, whatever the content */
    CKPT_BID_WRAPPER, /* the content is a general container that another format may explain */
    CKPT_BID_LIKELY,  /* the content could be this format */
    CKPT_BID_MAGIC,   /* the content is this format */
    CKPT_BID_FINAL,   /* nothing else need be asked, so the file need not be opened */
} ckpt_score;

typedef struct {
    ckpt_score score;
    /*
     * The artifact's name in the entry's folder, such as a checkpoint prefix. Entries of one folder
     * with the same format and name make one artifact. NULL is the entry's name; "." the folder.
     */
    const char *name;
} ckpt_bid;

typedef struct {
    ckpt_entry *entry;  /* one of the entries that were bid for; which one must not matter */
    ckpt_entry *folder; /* its parent */
    const char *name;   /* from the bid */
} ckpt_subject;

struct ckpt_format {
    const char *name;   /* in JSON and for --only, so it never changes: "tf-bundle" */
    const char *title;  /* for people: "TensorFlow checkpoint" */
    const char *unit;   /* what it counts, in the singular; NULL for tensors */
    const char *remedy; /* the next step after damage, unless a finding has its own; may be NULL */
    ckpt_stage stage;
    bool may_hold_data; /* its arrays are weights only if something else says so */

    /* Has no side effects, and tests the name before it reads. A dangling link reads as empty. */
    ckpt_bid (*bid)(ckpt_job *job, ckpt_entry *entry);

    /* The entries that were bid for become data files afterwards, unless given another role. */
    void (*describe)(ckpt_job *job, const ckpt_subject *subject);

    /* Archives only: whether a file of this name is one, to be searched for what --only chose. */
    bool (*names_archive)(const char *name);

    /* Records only; see reader/record.h. NULL gives `truncated` or `checksum` on a mismatch. */
    void (*judge)(ckpt_job *owner, const ckpt_comparison *comparison);

    /* Records only: it lists whatever lay there, and so does not show that a file is needed. */
    bool lists_blindly;

    /* Records only: sees every job before its scan, if the run demands it. */
    void (*audit)(ckpt_job *job);

    /* Records only: where a damaged file came from, if they know. Has no side effects. */
    ckpt_origin (*trace)(ckpt_job *job, ckpt_entry *file);

    /* For a damaged artifact and for a usable save; see reader/salvage.h. Either may be NULL. */
    void (*salvage)(ckpt_job *job, const ckpt_subject *subject, ckpt_salvager *salvager);
    void (*repoint)(ckpt_job *job, const ckpt_subject *subject, ckpt_repointing *pointer);

    /*
     * The name of the save that a pointer of this format names, from the start of its text; NULL
     * if it names none. Without this hook, the pointer's text is the name.
     */
    const char *(*read_pointer)(ckpt_arena *arena, ckpt_bytes text);
};

#endif
