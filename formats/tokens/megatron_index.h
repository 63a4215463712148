/* The three tables of a Megatron index, held against each other and against the tokens. */
#ifndef CKPT_TOKENS_MEGATRON_INDEX_H
#define CKPT_TOKENS_MEGATRON_INDEX_H

#include "reader/format.h"

enum { CKPT_MEGATRON_LENGTH_SIZE = 4, CKPT_MEGATRON_OFFSET_SIZE = 8 };

typedef struct {
    ckpt_entry *file;
    ckpt_entry *tokens;  /* NULL if they are absent */
    uint64_t start, end; /* of the tables */
    uint64_t sequence_count, boundary_count;
    uint64_t token_size; /* 0 for floats, whose two codes the forks give different widths */
    bool has_boundaries;
} ckpt_megatron_index;

/* The tables must lie within the file. The scan reads them, and --quick only their ends. */
void ckpt_megatron_check_tables(ckpt_job *job, const ckpt_megatron_index *index);

#endif
