/* What the tests of seals share. */
#ifndef TESTS_SEALED_H
#define TESTS_SEALED_H

#include "seal/sealing.h"
#include "support/support.h"

#define MODEL "m.safetensors"

/* Seals with test_options(), and returns the exit status. */
int try_seal(const char *target, ckpt_seal_options how);

/* SEAL("run", .parity_percent = 5) must succeed. */
#define SEAL(target, ...)                                                                          \
    REQUIRE(try_seal(target, (ckpt_seal_options){__VA_ARGS__}) == 0, "%s is not sealed", target)

const ckpt_seal *load_seal(const char *path);

/* Writes MODEL with one tensor, "w", of that many KiB. Returns the offset of its values. */
uint64_t write_model(uint64_t kib);

void write_noise(const char *path, size_t size);

/* How many paths match a shell pattern. */
size_t count_matches(const char *pattern);

#endif
