/* The pass over Arrow messages: all of a stream, or some of those that a file's footer lists. */
#ifndef CKPT_TABLES_ARROW_MESSAGES_H
#define CKPT_TABLES_ARROW_MESSAGES_H

#include "reader/format.h"
#include "tables/arrow_schema.h"

#define CKPT_ARROW_CONTINUATION UINT32_MAX

/* Where a footer places a message. */
typedef struct {
    uint64_t offset, body_offset, end;
    uint32_t number; /* among those of its kind */
    uint8_t kind;
} ckpt_arrow_block;

typedef struct {
    /* For a stream. */
    bool needs_end_mark; /* its writer always adds one */
    bool is_uncounted;   /* its rows are not the artifact's */
    const char *remedy;  /* in place of the format's, or NULL */
    const char *witness; /* the file that records the following, if they are not 0 */
    uint64_t row_count;
    uint64_t columns; /* the sum of ckpt_arrow_hash_name */

    /* For a file: the blocks ascend, and do not overlap. */
    const ckpt_arrow_schema *schema;
    const ckpt_arrow_block *blocks;
    size_t block_count;
} ckpt_arrow_run;

/* Adds the extent of a run, whose pointers lead to constants or lasting memory. */
void ckpt_arrow_add_run(ckpt_job *job, ckpt_entry *file, const ckpt_arrow_run *run);

/* Follows a stream from header to header at once, and passes over the bodies. */
void ckpt_arrow_skim(ckpt_job *job, ckpt_entry *file, const ckpt_arrow_run *run);

#endif
