/* The rows of a RECORD file, in a wheel or installed: CSV with a path, a hash and a size. */
#ifndef CKPT_PYTHON_ROWS_H
#define CKPT_PYTHON_ROWS_H

#include "reader/format.h"

typedef struct {
    const char *path;
    uint64_t size;            /* or CKPT_UNKNOWN */
    ckpt_hash_kind hash_kind; /* none if the field is blank, or the algorithm unsupported */
    uint8_t hash[CKPT_HASH_MAX_SIZE];
} ckpt_record_row;

typedef struct {
    ckpt_arena *arena; /* holds the paths */
    ckpt_bytes text, rest;
    uint64_t row_offset;  /* of the row last read */
    bool is_unterminated; /* no line end follows that row */
    ckpt_fault fault;     /* the first; rows after a faulty one are still read */
    ckpt_fault unsupported, blank;
} ckpt_record_rows;

/* In scratch memory. No rows if the file cannot be loaded, which has then been recorded. */
ckpt_record_rows ckpt_record_rows_open(ckpt_job *job, ckpt_entry *file);

/* The next sound row; false at the end. */
CKPT_MUST_USE bool ckpt_record_rows_next(ckpt_record_rows *rows, ckpt_record_row *row);

/* Flags what was wrong with the rows read. Returns the finding about a fault, or NULL. */
ckpt_finding *ckpt_record_rows_flag(ckpt_job *job, ckpt_entry *file, const ckpt_record_rows *rows);

#endif
