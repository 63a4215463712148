/* Element types: how many bytes elements take, and where the floats among them lie. */
#ifndef CKPT_DIGEST_DTYPE_H
#define CKPT_DIGEST_DTYPE_H

#include "base/bytes.h"

typedef enum {
    CKPT_NO_FLOAT,
    CKPT_FLOAT_F64,
    CKPT_FLOAT_F32,
    CKPT_FLOAT_F16,
    CKPT_FLOAT_BF16,
    CKPT_FLOAT_E5M2,
    CKPT_FLOAT_E4M3FN, /* NaN is 7F and FF; no infinity */
    CKPT_FLOAT_FNUZ,   /* NaN is 80; no infinity */
    CKPT_FLOAT_E8M0,   /* NaN is FF; no infinity */
} ckpt_float_kind;

/* A reader may define constants of its own, as for quantised blocks with a scale in each. */
typedef struct {
    const char *name;
    uint32_t block_size;  /* 0 if elements have no fixed size */
    uint32_t block_items; /* elements in a block: 1, unless they are packed or quantised */
    ckpt_float_kind float_kind;
    uint16_t float_count; /* a block has that many floats in a row, from `float_offset` on */
    uint16_t float_offset;
} ckpt_dtype;

/* clang-format off */
typedef enum {
    CKPT_OPAQUE, CKPT_STRING, CKPT_BOOL,
    CKPT_I8, CKPT_I16, CKPT_I32, CKPT_I64, CKPT_U8, CKPT_U16, CKPT_U32, CKPT_U64,
    CKPT_I4, CKPT_U4, /* a whole byte each */
    CKPT_F16, CKPT_BF16, CKPT_F32, CKPT_F64, CKPT_C32, CKPT_C64, CKPT_C128,
    CKPT_F8_E5M2, CKPT_F8_E4M3FN, CKPT_F8_E4M3FNUZ, CKPT_F8_E4M3B11FNUZ, CKPT_F8_E5M2FNUZ,
    CKPT_F8_E8M0,
    CKPT_DTYPE_COUNT
} ckpt_dtype_id;
/* clang-format on */

extern const ckpt_dtype ckpt_dtypes[CKPT_DTYPE_COUNT];

/* CKPT_DTYPE(F32); usable in constant tables. */
#define CKPT_DTYPE(id) (&ckpt_dtypes[CKPT_##id])

/* By the name that NumPy, ml_dtypes and PyTorch use ("float32", "float8_e4m3fn"), or NULL. */
const ckpt_dtype *ckpt_dtype_named(ckpt_bytes name);

/* CKPT_OPAQUE for a reader's own. */
ckpt_dtype_id ckpt_dtype_id_of(const ckpt_dtype *dtype);

/* By NumPy's kind letter (b, i, u, f or c) and size in bytes, or NULL. */
const ckpt_dtype *ckpt_dtype_of_kind(char kind, uint64_t size);

/* The product of the dimensions. False on overflow. */
CKPT_MUST_USE bool ckpt_shape_count(const uint64_t *shape, size_t rank, uint64_t *count);

/* The bytes that a shape takes. False on overflow, a partial block, or no fixed size. */
CKPT_MUST_USE bool ckpt_shape_size(const ckpt_dtype *dtype, const uint64_t *shape, size_t rank,
                                   uint64_t *size);

#endif
