/* Files of one float32 matrix called "w", as large as a test of the engine needs. */
#ifndef TESTS_TENSORS_H
#define TESTS_TENSORS_H

#include "support/support.h"

typedef struct {
    const char *file, *format;
    const char *item; /* what findings call the matrix */
    bool has_crc;
    ckpt_bytes (*wrap)(ckpt_bytes values, uint64_t rows, uint64_t columns);
} tensor_container;

enum { SAFETENSORS, NPY, GGUF, NPZ, CONTAINER_COUNT };
extern const tensor_container containers[CONTAINER_COUNT];

/* Seeded, finite and without zeros. */
float *dense_values(uint64_t count);

/* Returns the offset of the values in the container's file. */
uint64_t write_matrix(const tensor_container *container, const float *values, uint64_t rows,
                      uint64_t columns);

typedef struct {
    const char *name;
    const float *values;
    uint64_t rows, columns;
} named_tensor;

#define TENSORS(...) ((const named_tensor[]){__VA_ARGS__, {0}})

/* A safetensors file whose values start at byte 4096. The list ends with one without a name. */
void write_tensors(const char *path, const named_tensor *tensors);

#endif
