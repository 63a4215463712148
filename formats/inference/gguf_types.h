/* ggml's tensor types. */
#ifndef CKPT_INFERENCE_GGUF_TYPES_H
#define CKPT_INFERENCE_GGUF_TYPES_H

#include "digest/dtype.h"

/* NULL for a number that is retired, newer than this table, or a fork's. */
const ckpt_dtype *ckpt_ggml_type(uint32_t number);

/* The layout that the gguf package gives a type where it differs from ggml's; otherwise NULL. */
const ckpt_dtype *ckpt_ggml_python_type(uint32_t number);

#endif
