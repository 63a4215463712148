/* The files of a case as a store, and a heap, of which one operation can fail. */
#ifndef TESTS_FUZZ_MEMORY_STORE_H
#define TESTS_FUZZ_MEMORY_STORE_H

#include "fuzz/case.h"
#include "store/store.h"

typedef struct {
    ckpt_store store;
    ckpt_heap heap;
    _Atomic uint64_t operations; /* so far */
    uint64_t failing;            /* counted from 1; 0 for none */
    struct memory_node *root, *home;
    uint64_t node_count;
    _Atomic uint64_t open_count;
} memory_store;

/*
 * The files lie in `home`, an absolute path at which relative ones start. Those that no file system
 * could hold are left out.
 */
void memory_store_init(memory_store *self, ckpt_arena *arena, const char *home,
                       const fuzz_case *input);

#endif
