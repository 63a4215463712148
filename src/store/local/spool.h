/*
 * Temporary space for what had to be unpacked. It is one private file below $TMPDIR that has no
 * name, so it vanishes with the process however that ends. It is made on the first write.
 */
#ifndef CKPT_STORE_LOCAL_SPOOL_H
#define CKPT_STORE_LOCAL_SPOOL_H

#include "base/bytes.h"

typedef struct {
    int descriptor;
    uint64_t size, limit;
} ckpt_spool;

ckpt_spool ckpt_spool_make(uint64_t limit);
void ckpt_spool_release(ckpt_spool *spool);

const char *ckpt_spool_folder(void);

/* In bytes; CKPT_UNKNOWN if the file system does not tell. */
uint64_t ckpt_spool_free_space(void);

/*
 * These return 0 or an errno value: EFBIG at the limit, and ENOSPC where the spool would take over
 * nine tenths of the free space, since a job may be saving to that disk. Reads may run beside one
 * writer.
 */
int ckpt_spool_test_room(const ckpt_spool *spool, uint64_t size);
int ckpt_spool_append(ckpt_spool *spool, ckpt_bytes bytes);
int ckpt_spool_read(const ckpt_spool *spool, uint64_t offset, void *buffer, size_t size);

#endif
