/* What others need of Blosc besides its decoder, which codec_blosc.c has. */
#ifndef CKPT_DIGEST_BLOSC_H
#define CKPT_DIGEST_BLOSC_H

#include "base/bytes.h"

/* The header gives the size of the chunk twice, as u32: unpacked, and as it is stored. */
enum { CKPT_BLOSC_HEADER_SIZE = 16, CKPT_BLOSC_SIZE_AT = 4, CKPT_BLOSC_STORED_SIZE_AT = 12 };

/* `shuffled` has the first bytes of all items, then the second ones, and so on. */
void ckpt_unshuffle(ckpt_bytes shuffled, size_t item_size, uint8_t *plain);

#endif
