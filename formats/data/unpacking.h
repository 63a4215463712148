/*
 * Makes a store of the members that go by, and has it checked.
 *
 * A member is read in place if it lies in the archive as it is. Otherwise it is spooled, unless it
 * is dataset content, which is checked on sight, or something that no reader wants. Should a
 * checksum list ask for one of those after all, the archive is walked a second time.
 */
#ifndef CKPT_DATA_UNPACKING_H
#define CKPT_DATA_UNPACKING_H

#include "data/webdataset.h"
#include "reader/format.h"
#include "reader/mount.h"
#include "store/archive/archive.h"

typedef struct ckpt_unpacking ckpt_unpacking;

/* Visits the same members as the first time. It runs on any thread, so it may not use the job. */
typedef void ckpt_rewalk(ckpt_unpacking *unpacking, ckpt_arena *arena, ckpt_packed_visitor *visit,
                         void *context);

struct ckpt_unpacking {
    ckpt_job *job;
    ckpt_entry *file;
    ckpt_settings settings;
    ckpt_file_source input;
    ckpt_archive archive;
    CKPT_LIST(ckpt_content *) contents; /* for each member in turn; NULL if it has none */
    ckpt_rewalk *rewalk;
    const void *walker; /* for that function */

    ckpt_samples samples;
    uint64_t file_count;
    bool is_single;  /* the only member can have no neighbour that needs it */
    bool has_wanted; /* some member may interest a reader */
    bool is_abandoned;
};

/* Only if it returns true must it be closed. It may not move until then. */
CKPT_MUST_USE bool ckpt_unpacking_open(ckpt_unpacking *unpacking, ckpt_job *job, ckpt_entry *file,
                                       ckpt_rewalk *rewalk, const void *walker);

/* A ckpt_packed_visitor. It leaves unread what it does not need, and flags why it stops. */
bool ckpt_unpacking_add(void *unpacking, const ckpt_packed *member);

/* Checks the members unless it was abandoned. */
void ckpt_unpacking_close(ckpt_unpacking *unpacking);

#endif
