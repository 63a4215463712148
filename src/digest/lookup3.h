/* Bob Jenkins's lookup3 ("hashlittle", seed 0), with which HDF5 guards its newer structures. */
#ifndef CKPT_DIGEST_LOOKUP3_H
#define CKPT_DIGEST_LOOKUP3_H

#include "base/bytes.h"

uint32_t ckpt_lookup3(ckpt_bytes bytes);

#endif
