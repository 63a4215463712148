/* 64-bit HighwayHash, which guards Riegeli files. */
#ifndef CKPT_DIGEST_HIGHWAY_H
#define CKPT_DIGEST_HIGHWAY_H

#include "base/bytes.h"

/* With Riegeli's key. The library's C interface takes all bytes at once. */
uint64_t ckpt_riegeli_hash(ckpt_bytes bytes);

#endif
