/* A key that lasts as long as the process, so that a mutated statement has a valid signature. */
#ifndef TESTS_FUZZ_SIGNING_H
#define TESTS_FUZZ_SIGNING_H

#include "fuzz/case.h"

/* The path of its public half. */
const char *fuzz_public_key(void);

ckpt_bytes fuzz_sign(ckpt_arena *arena, ckpt_bytes statement);

#endif
