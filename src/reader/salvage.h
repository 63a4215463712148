/*
 * What a format tells `repair`. Its hooks run after the artifact's scan, and may read as a
 * description does, though what they flag is not shown. They give bytes for the engine to write.
 */
#ifndef CKPT_READER_SALVAGE_H
#define CKPT_READER_SALVAGE_H

#include "reader/extent.h"

typedef struct ckpt_salvager ckpt_salvager;

/* Why a range of a stored file cannot be trusted; NULL if the check has nothing against it. */
const char *ckpt_salvage_flaw(const ckpt_salvager *salvager, const ckpt_entry *file,
                              uint64_t offset, uint64_t size);

/* Whether stored checksums matched all of such a range. */
bool ckpt_salvage_is_proven(const ckpt_salvager *salvager, const ckpt_entry *file, uint64_t offset,
                            uint64_t size);

/*
 * Begins the next file, whose name is the user's with `suffix` added. Files get their names in this
 * order, so the one that commits comes last. They are packed with `codec` if it is gzip or zlib.
 */
void ckpt_salvage_begin(ckpt_salvager *salvager, const char *suffix, ckpt_codec codec);

/* These append to that file. False once anything has failed, so that going on is pointless. */
bool ckpt_salvage_put(ckpt_salvager *salvager, ckpt_bytes bytes);
bool ckpt_salvage_copy(ckpt_salvager *salvager, ckpt_entry *file, uint64_t offset, uint64_t size);

/* Counts units that the new artifact has; CKPT_UNKNOWN for all. With none, it is not written. */
void ckpt_salvage_keep(ckpt_salvager *salvager, uint64_t count);

/* Lists something that it lacks. Strings are copied. */
void ckpt_salvage_lose(ckpt_salvager *salvager, const char *item, const char *reason);

/* Nothing can be salvaged, for a reason given as a clause. The first one stays. */
void ckpt_salvage_refuse(ckpt_salvager *salvager, const char *reason);

typedef struct {
    const char *name;    /* in the folder that holds the save */
    ckpt_bytes contents; /* empty if the file is right as it is */
} ckpt_pointer_text;

/* Making the pointers beside a usable save name that save. */
typedef struct {
    const char *save;                   /* its name as a loader takes it */
    ckpt_strings passed_over;           /* the names of newer saves that are not usable */
    CKPT_LIST(ckpt_pointer_text) files; /* the hook's answer, in scratch memory; may stay empty */
} ckpt_repointing;

#endif
