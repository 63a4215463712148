/* TensorFlow's Fingerprint64, the "na" Hash64 of https://github.com/google/farmhash */
#ifndef CKPT_TENSORFLOW_FARMHASH_H
#define CKPT_TENSORFLOW_FARMHASH_H

#include "wire/cursor.h"

/*
 * Of all that the cursor has left. False if a read fails, and for 64 bytes or fewer: FarmHash
 * treats those differently, and no index or graph is so short.
 */
CKPT_MUST_USE bool ckpt_tf_fingerprint64(ckpt_cursor input, uint64_t *hash);

#endif
