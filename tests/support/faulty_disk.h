/* A disk that counts calls, and fails one of them or kills the process there. */
#ifndef TESTS_SUPPORT_FAULTY_DISK_H
#define TESTS_SUPPORT_FAULTY_DISK_H

#include "store/local/output.h"

typedef struct {
    uint64_t failing_call; /* counted from 1; 0 for none. A write gets halfway first. */
    int error;             /* ENOSPC, EIO; 0 kills the process */
    bool persists;         /* every later call fails too */

    ckpt_disk disk;
    _Atomic uint64_t calls;
    _Atomic bool is_torn;
} faulty_disk;

/* Set the first members, and zero the rest. */
const ckpt_disk *faulty_disk_start(faulty_disk *self);

/*
 * Runs `work`, which must not assert, in a child process that is killed at that call.
 * False if the work finished before it.
 */
bool run_until_killed(uint64_t call, void (*work)(const ckpt_disk *disk, void *context),
                      void *context);

#endif
