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

/* In bytes; 0 if it cannot be told. */
uint64_t ckpt_spool_free_space(void);

static inline bool ckpt_spool_has_room(const ckpt_spool *spool, uint64_t size)
{
    return ckpt_fits(spool->size, size, spool->limit);
}

/* These return 0 or an errno value, EFBIG at the limit. Reads may run beside one writer. */
int ckpt_spool_append(ckpt_spool *spool, ckpt_bytes bytes);
int ckpt_spool_read(const ckpt_spool *spool, uint64_t offset, void *buffer, size_t size);

#endif
