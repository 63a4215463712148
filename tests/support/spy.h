/* A store around the file system, and a heap, that count calls and make one of them fail. */
#ifndef TESTS_SPY_H
#define TESTS_SPY_H

#include "engine/options.h"

typedef struct spy {
    ckpt_store store;
    ckpt_heap heap;
    _Atomic uint64_t calls, allocations;       /* so far */
    uint64_t failing_call, failing_allocation; /* counted from 1; 0 for none */
    /* Runs before each read, as another process might; may be NULL. */
    void (*before_read)(struct spy *self, uint64_t offset, size_t size);
    /* May spoil what was read, as bad hardware would; may be NULL. */
    void (*after_read)(struct spy *self, uint64_t offset, uint8_t *bytes, size_t size);
    bool refuses_direct;
    _Atomic uint64_t direct_opens;
} spy;

/* Puts it between those options' checks and the system. */
void spy_on(spy *self, ckpt_options *options);

#endif
