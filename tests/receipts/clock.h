/* The file system under a clock of the test's choosing, since nothing can set a ctime. */
#ifndef TESTS_RECEIPTS_CLOCK_H
#define TESTS_RECEIPTS_CLOCK_H

#include "engine/options.h"
#include "support/support.h"

/* What is done to each stat. By default, ctimes are an hour older than they are. */
extern void (*alter_stat)(ckpt_stat *stat);

/* Flips a bit in every read that covers this offset of a large file, as a failing disk would. */
extern uint64_t rotten_offset;

/* For the test's options, with "state" as the state folder. */
void use_receipts(void);

/* A safetensors file of 256 KiB, whose values start at byte 4096. */
void write_weights(const char *path);
enum { WEIGHTS_SIZE = 256 * 1024 };

/* "a b ": the artifacts that a receipt has spared. */
const char *skipped_in(const ckpt_report *report);

#endif
