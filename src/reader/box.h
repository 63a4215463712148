/*
 * Where stored bytes belong in their tensor, so that `diff` can compare tensors however they are
 * stored. An extent that holds elements in a row from its `first_index` needs no box. A tensor that
 * has any box needs them for all of its elements, or it is not compared.
 */
#ifndef CKPT_READER_BOX_H
#define CKPT_READER_BOX_H

#include "reader/extent.h"

/* The arrays have the tensor's rank, and last for the call. All zero is the whole tensor. */
typedef struct {
    const uint64_t *origin;  /* NULL for the tensor's first element */
    const uint64_t *shape;   /* NULL for the tensor's; what lies past that is filling */
    const uint64_t *strides; /* as stored, in elements; NULL for no gaps */
    uint64_t skipped_size;   /* bytes between the extent's header and the first element */
    bool is_fortran;         /* without strides: the first index runs fastest */
    bool is_shuffled;        /* all first bytes of the elements come first, and so on */
    bool is_encoded;         /* only the format's loader gets the elements out of the bytes */
} ckpt_box;

/* Whether boxes are of any use. Calls below return at once if not. */
bool ckpt_wants_boxes(const ckpt_job *job);

/* Of the extent, only its tensor, its place, its codec and its header count. */
void ckpt_add_box(ckpt_job *job, const ckpt_extent *extent, const ckpt_box *box);

/* The tensor has the very elements of another, which has its boxes already. */
void ckpt_tie_tensor(const ckpt_tensor *tensor, const ckpt_tensor *other);

/* For the engine, before the scan: gives boxes to the tensors whose extents need none. */
void ckpt_box_rows(ckpt_job *job);

typedef enum { CKPT_PRINT_NONE, CKPT_PRINT_ELEMENTS, CKPT_PRINT_ENCODED } ckpt_print_kind;

typedef struct {
    ckpt_print_kind kind; /* NONE unless all of the tensor was read */
    uint64_t sum;         /* see digest/fingerprint.h */
} ckpt_print;

/* For the engine, after the scan. `*file` holds the first of its elements, or is NULL. */
ckpt_print ckpt_print_of(const ckpt_tensor *tensor, const ckpt_entry **file);

#endif
