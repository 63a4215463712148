/*
 * What a format tells `repair`. Its hooks run after the artifact's scan, and may read as a
 * description does, though what they flag is not shown. They give bytes for the engine to write.
 */
#ifndef CKPT_READER_SALVAGE_H
#define CKPT_READER_SALVAGE_H

#include "reader/extent.h"

typedef struct {
    const ckpt_entry *file;
    uint64_t start, end;
    const char *reason;
} ckpt_file_range;

typedef CKPT_LIST(ckpt_file_range) ckpt_file_ranges;

/* By file and start, for sorting. */
int ckpt_compare_file_ranges(const void *left, const void *right);

typedef struct ckpt_salvage_writer ckpt_salvage_writer;

/* How a hook's bytes reach new files. */
typedef struct {
    /*
     * Begins the next file, whose name is the user's with `suffix` added. Files get their names in
     * this order, so the one that commits comes last. `codec` packs them if it is gzip or zlib.
     */
    void (*begin)(ckpt_salvage_writer *writer, const char *suffix, ckpt_codec codec);
    /* These append to that file. False once anything has failed, so that going on is pointless. */
    bool (*put)(ckpt_salvage_writer *writer, ckpt_bytes bytes);
    bool (*copy)(ckpt_salvage_writer *writer, ckpt_entry *file, uint64_t offset, uint64_t size);
    /*
     * Counts units that the new artifact has; CKPT_UNKNOWN for all. With none, it is not written.
     */
    void (*keep)(ckpt_salvage_writer *writer, uint64_t count);
    /* Lists something that it lacks. Strings are copied. */
    void (*lose)(ckpt_salvage_writer *writer, const char *item, const char *reason);
    /* Nothing can be salvaged, for a reason given as a clause. The first one stays. */
    void (*refuse)(ckpt_salvage_writer *writer, const char *reason);
} ckpt_salvage_calls;

typedef struct ckpt_salvager {
    const ckpt_salvage_calls *calls;
    ckpt_salvage_writer *writer;
    ckpt_file_ranges proven, flawed; /* each in order, and without overlaps */
} ckpt_salvager;

#define CKPT_SALVAGE_CALL(call, salvager, ...)                                                     \
    (salvager)->calls->call((salvager)->writer, __VA_ARGS__)
#define ckpt_salvage_begin(...) CKPT_SALVAGE_CALL(begin, __VA_ARGS__)
#define ckpt_salvage_put(...) CKPT_SALVAGE_CALL(put, __VA_ARGS__)
#define ckpt_salvage_copy(...) CKPT_SALVAGE_CALL(copy, __VA_ARGS__)
#define ckpt_salvage_keep(...) CKPT_SALVAGE_CALL(keep, __VA_ARGS__)
#define ckpt_salvage_lose(...) CKPT_SALVAGE_CALL(lose, __VA_ARGS__)
#define ckpt_salvage_refuse(...) CKPT_SALVAGE_CALL(refuse, __VA_ARGS__)

/* Why a range of a stored file cannot be trusted; NULL if the check has nothing against it. */
const char *ckpt_salvage_flaw(const ckpt_salvager *salvager, const ckpt_entry *file,
                              uint64_t offset, uint64_t size);

/* Whether stored checksums matched all of such a range. */
bool ckpt_salvage_is_proven(const ckpt_salvager *salvager, const ckpt_entry *file, uint64_t offset,
                            uint64_t size);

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
