/* CRC-32 and CRC32C by carry-less multiplication, with the sieve in the same loop. */
#ifndef CKPT_DIGEST_CRC_FOLD_H
#define CKPT_DIGEST_CRC_FOLD_H

#include "digest/crc.h"
#include "digest/sieve.h"

/* For fewer bytes, ISA-L is faster. */
enum { CKPT_LEAST_WORTH_FOLDING = 2048 };

bool ckpt_crc_fold_available(ckpt_isa isa);

/*
 * Adds one or more whole strides to `*crc`. Returns whether the sieve, whose `flip` must be 0,
 * caught anything.
 */
bool ckpt_crc_fold(ckpt_isa isa, ckpt_crc_kind kind, uint32_t *crc, const ckpt_sieve *sieve,
                   ckpt_bytes strides);

#endif
