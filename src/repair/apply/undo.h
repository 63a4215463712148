/* The record of what a repair replaced. It is durable before the first byte is changed. */
#ifndef CKPT_REPAIR_APPLY_UNDO_H
#define CKPT_REPAIR_APPLY_UNDO_H

#include "repair/apply/change.h"

/* One byte, so that it changes all at once. */
typedef enum {
    CKPT_UNDO_WRITING = 'W',  /* the repair is at work, or was stopped */
    CKPT_UNDO_FINISHED = 'F', /* each file has all of its new bytes */
    CKPT_UNDO_MIXED = 'M',    /* any chunk may be old or new, and no repair will resume it */
} ckpt_undo_state;

typedef struct ckpt_undo {
    ckpt_file_source file;
    uint64_t number;
    uint32_t version;
    bool is_own; /* of this target, and not of another in the same folder */
    ckpt_undo_state state;
    bool has_moved;    /* to another folder, or another machine */
    const char *fault; /* why it cannot be used, or NULL */
    CKPT_LIST(ckpt_change) changes;
} ckpt_undo;

/* record.c */

/* Fills the repair's `records`. */
bool ckpt_undo_load_all(ckpt_repair *repair);

/* Writes the record of the repair's steps, and adds it to `records`. NULL after trouble. */
ckpt_undo *ckpt_undo_write(ckpt_repair *repair);

bool ckpt_undo_set_state(ckpt_repair *repair, ckpt_undo *record, ckpt_undo_state state);

/* change_state.c */

/* How far a file has got with a change. All is false for one that holds anything else. */
typedef struct {
    bool is_old, is_new;
    bool is_between; /* each byte is one or the other */
    bool is_certain; /* also outside the chunks, of which a record of version 1 says nothing */
} ckpt_change_state;

/* For a change from a record. `mended` may hold new bytes that the record does not keep. */
ckpt_change_state ckpt_change_state_of(ckpt_repair *repair, const ckpt_source *file,
                                       const ckpt_change *change, const ckpt_source *mended);

/* The merged ranges of its chunks. */
ckpt_ranges ckpt_change_ranges(ckpt_repair *repair, const ckpt_change *change);

uint64_t ckpt_crc_of_rest(ckpt_repair *repair, const ckpt_source *file, const ckpt_change *change);

/* undo.c */

/* The oldest change to a file that a repair was stopped in, or NULL. */
const ckpt_change *ckpt_undo_find_interrupted(const ckpt_repair *repair, const char *path);

/* Adds each file that the records name, with its old bytes as the draft. */
void ckpt_undo_plan(ckpt_repair *repair);

/* These come before and after the steps of a repair or of its undoing. */
bool ckpt_undo_begin(ckpt_repair *repair);
bool ckpt_undo_finish(ckpt_repair *repair);

#endif
