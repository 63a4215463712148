/* What every file needs, and the C library calls that none may use. */
#ifndef CKPT_BASE_COMMON_H
#define CKPT_BASE_COMMON_H

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CKPT_MUST_USE __attribute__((warn_unused_result))
#define CKPT_PRINTF(text, first) __attribute__((format(printf, text, first)))
#define CKPT_COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define CKPT_KIB UINT64_C(1024)
#define CKPT_MIB (1024 * CKPT_KIB)
#define CKPT_GIB (1024 * CKPT_MIB)

/* An offset, size or count that does not apply or is not known. */
#define CKPT_UNKNOWN UINT64_MAX

/* Unbounded, or not safe among threads. */
#pragma GCC poison strcpy strcat sprintf vsprintf strtok gets atoi atol localtime gmtime

static inline uint64_t ckpt_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t ckpt_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* -1, 0 or 1, for comparators. */
static inline int ckpt_order(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* Checked arithmetic for numbers read from a file: false on overflow. */
CKPT_MUST_USE static inline bool ckpt_add(uint64_t a, uint64_t b, uint64_t *sum)
{
    return !__builtin_add_overflow(a, b, sum);
}

CKPT_MUST_USE static inline bool ckpt_multiply(uint64_t a, uint64_t b, uint64_t *product)
{
    return !__builtin_mul_overflow(a, b, product);
}

/* Whether `size` bytes at `offset` lie within `total` bytes. */
static inline bool ckpt_fits(uint64_t offset, uint64_t size, uint64_t total)
{
    return offset <= total && size <= total - offset;
}

#endif
