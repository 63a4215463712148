/* The header of a NumPy array, which .npy and .npz files share. */
#ifndef CKPT_COMMON_NUMPY_ARRAY_H
#define CKPT_COMMON_NUMPY_ARRAY_H

#include "reader/format.h"

#define CKPT_NPY_MAGIC "\x93NUMPY"

enum { CKPT_NPY_MAX_RANK = 64, CKPT_NPY_PREAMBLE_SIZE = 12 };

typedef struct {
    ckpt_dtype dtype; /* with no block size if it holds objects: the data is then a pickle */
    bool big_endian;
    uint32_t rank;
    uint64_t shape[CKPT_NPY_MAX_RANK];
    uint64_t header_size, data_size;
    bool has_objects;
    bool is_fortran;
    bool is_data; /* as in ckpt_tensor */
} ckpt_npy_header;

/* Takes everything up to the data. */
CKPT_MUST_USE bool ckpt_npy_take_header(ckpt_cursor *cursor, ckpt_npy_header *header);

/* The size of the header that begins with these CKPT_NPY_PREAMBLE_SIZE bytes; 0 if none does. */
uint64_t ckpt_npy_header_size(ckpt_bytes preamble);

/* Sets the type and byte order from a simple description such as "<f4". False if it is none. */
CKPT_MUST_USE bool ckpt_npy_parse_type(ckpt_bytes descr, ckpt_npy_header *header);

/* Adds the extent of an array that has this header. */
void ckpt_npy_add_extent(ckpt_job *job, const ckpt_npy_header *header, ckpt_extent extent);

const ckpt_tensor *ckpt_npy_add_tensor(ckpt_job *job, const ckpt_npy_header *header,
                                       const char *name);

#endif
