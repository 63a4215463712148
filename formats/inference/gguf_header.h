/* The keys and the table of tensors with which one GGUF file begins. */
#ifndef CKPT_INFERENCE_GGUF_HEADER_H
#define CKPT_INFERENCE_GGUF_HEADER_H

#include "reader/format.h"

/* llama.cpp takes four dimensions; the files of video models have five. */
enum { CKPT_GGUF_MAX_RANK = 8 };

typedef struct {
    ckpt_bytes name;                    /* followed by a NUL */
    uint64_t shape[CKPT_GGUF_MAX_RANK]; /* outermost first, which is not the file's order */
    uint32_t rank, type;
    uint64_t offset;       /* from the start of the data */
    uint64_t entry_offset; /* of its entry in the table */
} ckpt_gguf_tensor;

typedef struct {
    bool big_endian;
    uint64_t alignment;
    uint64_t split_number, split_count, split_tensor_count; /* CKPT_UNKNOWN if not recorded */
    CKPT_LIST(ckpt_gguf_tensor) tensors;
    uint64_t end;
} ckpt_gguf_header;

/* Whether the bytes begin with the magic and a plausible version. */
bool ckpt_gguf_is_magic(ckpt_bytes head);

/* Into scratch memory. False after a finding that says why. */
CKPT_MUST_USE bool ckpt_gguf_header_read(ckpt_job *job, ckpt_entry *file, ckpt_gguf_header *header);

#endif
