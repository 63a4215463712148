/*
 * CRC-32 and CRC32C by 256-bit carry-less multiplication, with the sieve in the same loop, where it
 * costs nothing. ISA-L 2.30 uses that instruction only together with AVX-512, which Zen 3 and
 * Intel's desktop processors lack.
 */
#ifndef CKPT_DIGEST_CRC_FOLD_H
#define CKPT_DIGEST_CRC_FOLD_H

#include "digest/crc.h"
#include "digest/sieve.h"

bool ckpt_crc_fold_available(void);

/* Whether it is available, and faster than ISA-L for so many bytes. */
bool ckpt_crc_fold_pays(size_t size);

/*
 * Adds one or more whole strides to `*crc`. Returns whether the sieve, which has lanes of two
 * bytes, caught anything.
 */
bool ckpt_crc_fold(ckpt_crc_kind kind, uint32_t *crc, const ckpt_sieve *sieve, ckpt_bytes strides);

#endif
