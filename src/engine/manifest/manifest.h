/*
 * What a check hands to other verbs: a record for each file of one local target, recognised or not,
 * with the digests that were asked for. They come from the check's own read of each byte.
 */
#ifndef CKPT_ENGINE_MANIFEST_MANIFEST_H
#define CKPT_ENGINE_MANIFEST_MANIFEST_H

#include "engine/manifest/digests.h"
#include "engine/manifest/outcomes.h"
#include "engine/request.h"
#include "engine/scan/embedded_crc.h"
#include "store/remote/proof.h"

/* What a file is to the target. */
typedef enum {
    CKPT_FILE_CONTENT,
    CKPT_FILE_LEFTOVER,    /* of a killed writer, or of an old version */
    CKPT_FILE_BOOKKEEPING, /* a downloader's */
    CKPT_FILE_SECRET,      /* see secrets.h */
    CKPT_FILE_EXCLUDED,    /* it is here only because a record lists it, or it holds tensors */
    CKPT_FILE_SPECIAL,     /* neither a regular file nor a link to one */
    CKPT_FILE_REPEAT,      /* a link to a folder that goes under another name, or lies above */
} ckpt_file_class;

/* A credential, or a link out of the target. */
typedef struct {
    const char *path, *reason;
    bool is_link;
    uint64_t size; /* of the files that are secret on its account */
} ckpt_secret;

typedef struct ckpt_manifest_file ckpt_manifest_file;
typedef CKPT_LIST(ckpt_manifest_file *) ckpt_manifest_files;

struct ckpt_manifest_file {
    const char *path;   /* as reports show it */
    const char *name;   /* below the manifest's folder */
    const char *source; /* as the store spells it */
    ckpt_stat stat;
    ckpt_file_class class;
    const ckpt_secret *secret;

    const char *artifact;      /* the path of the first that has it; NULL if none does */
    const ckpt_format *format; /* of the record that it holds, or else of its role */
    ckpt_role role;            /* data, index, marker or pointer */
    bool is_needed;            /* some loader reads it */
    bool is_dispensable;       /* a cache or litter */
    bool is_listed;            /* a record misses it if it is absent */
    bool is_companion;         /* a record's, beside a target that is a file or a prefix */
    bool has_tensors;
    ckpt_manifest_files listed; /* if it holds a record: the files that this lists */

    ckpt_past_values values;
    ckpt_crc_kind own_crc; /* the kind of the checksums within it */
    ckpt_embedded_crc embedded_crc;
    ckpt_digests digests;
    ckpt_proof proof; /* of its check, for a bucket to keep */
    ckpt_bytes held;  /* a pointer as it was checked, since the trainer soon rewrites it */

    /* Only during the check. */
    ckpt_entry *entry;
    const ckpt_job *reader;
    size_t findings_before_scan; /* of that job */
};

/* What a pointer beside a target that is a save must hold, to name that save. */
typedef struct {
    const char *name;    /* in the save's folder */
    const char *source;  /* as the store spells it */
    ckpt_bytes contents; /* empty if it does already */
    bool exists;
    ckpt_stat stat;
    ckpt_manifest_file *file; /* if the target lacks it, and it exists: with those contents held */
} ckpt_pointer;

/* The asker sets the first members and zeroes the rest. After the check, nothing changes it. */
struct ckpt_manifest {
    ckpt_arena *arena; /* for all of it; nothing else may use it during the check */

    /* Whether to take a regular file's digests; NULL for none. Calls come one at a time. */
    bool (*wants_digests)(void *context, const ckpt_manifest_file *file);
    void *context;
    bool wants_sha256;
    /* For CRCs of blocks: their size, from that of all files and their number. May be NULL. */
    uint32_t (*choose_block_size)(uint64_t size, size_t count);
    bool accepts_unrecognised;       /* a target with such digests is never "nothing to check" */
    ckpt_strings ignored;            /* names in the folder that no format is offered */
    const ckpt_strings *passed_over; /* asks for `pointers`: newer saves that are not usable */

    ckpt_outcomes *outcomes; /* asks for these, of any local targets, in place of all below */

    /* As shown; files are named from there. Unless it is set, the target or the target's parent. */
    const char *folder;
    const char *name;          /* of a target that is a file or a prefix; otherwise NULL */
    ckpt_manifest_files files; /* in order of their paths */
    ckpt_strings folders;      /* the names of those that were walked: "", "sub/" */
    ckpt_map by_name;          /* of both; NULL for a folder */
    CKPT_LIST(ckpt_secret *) secrets;
    CKPT_LIST(ckpt_pointer) pointers;
    uint32_t block_size;
};

/* NULL unless it has a file of that name. */
static inline ckpt_manifest_file *ckpt_manifest_find(const ckpt_manifest *manifest,
                                                     const char *name)
{
    const ckpt_map_value *known = ckpt_map_get(&manifest->by_name, ckpt_bytes_of(name));
    return known ? known->pointer : NULL;
}

/*
 * For the engine: fills the manifest of a survey's request. These return at once if there is none.
 */

void ckpt_manifest_list(ckpt_survey *survey);     /* after the walk */
void ckpt_manifest_prepare(ckpt_job *job);        /* before a job's scan; it adds extents */
void ckpt_manifest_conclude(ckpt_job *job);       /* after its diagnosis */
void ckpt_manifest_note_outcome(ckpt_job *job);   /* after that */
void ckpt_manifest_complete(ckpt_survey *survey); /* after all artifacts; it reads the rest */

#endif
