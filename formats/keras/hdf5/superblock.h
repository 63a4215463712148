/* The superblock: where an HDF5 file begins and ends, and whether its writer closed it. */
#ifndef CKPT_KERAS_HDF5_SUPERBLOCK_H
#define CKPT_KERAS_HDF5_SUPERBLOCK_H

#include "reader/format.h"

#define CKPT_H5_SIGNATURE CKPT_LITERAL("\x89HDF\r\n\x1a\n")

typedef struct {
    uint64_t offset;          /* of the signature */
    uint64_t end;             /* the size that the file must have; 0 if that is not known */
    uint64_t root, extension; /* addresses of object headers */
    bool is_open;             /* a writer has it, or died with it */
    bool is_locked;           /* the library refuses it for that */
    bool has_parts;           /* it goes on in other files, and is not read */
} ckpt_h5_superblock;

/* The offset of the signature, which may follow a user block; CKPT_UNKNOWN if there is none. */
uint64_t ckpt_h5_find_superblock(ckpt_job *job, ckpt_entry *file);

/* False after a fault, which is not yet a finding. `end` may be known even then. */
CKPT_MUST_USE bool ckpt_h5_read_superblock(ckpt_job *job, ckpt_entry *file, ckpt_fault *fault,
                                           ckpt_h5_superblock *superblock);

#endif
