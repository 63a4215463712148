/* SipHash, the keyed 64-bit hash: https://github.com/veorq/SipHash */
#ifndef CKPT_DIGEST_SIPHASH_H
#define CKPT_DIGEST_SIPHASH_H

#include "base/bytes.h"

typedef enum { CKPT_SIPHASH_2_4, CKPT_SIPHASH_1_3 } ckpt_siphash_kind;

uint64_t ckpt_siphash(ckpt_siphash_kind kind, uint64_t k0, uint64_t k1, ckpt_bytes bytes);

#endif
