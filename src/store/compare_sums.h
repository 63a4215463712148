/* Two accounts of one file's checksums, which need not have a kind in common. */
#ifndef CKPT_STORE_COMPARE_SUMS_H
#define CKPT_STORE_COMPARE_SUMS_H

#include "store/sums.h"

typedef enum { CKPT_SUMS_INCOMPARABLE, CKPT_SUMS_AGREE, CKPT_SUMS_DIFFER } ckpt_agreement;

/* By every kind that both have. `*name` is one that decided it, or NULL; `name` may be NULL. */
ckpt_agreement ckpt_sums_compare(const ckpt_sums *a, const ckpt_sums *b, const char **name);

/* Whether this is the CRC of all bytes that end with their own CRC, as an OCDBT manifest does. */
bool ckpt_crc_is_residue(ckpt_crc_kind kind, uint32_t crc);

/*
 * As ckpt_sums_compare, to tell one file from another: agreement by a residue counts for nothing,
 * nor does that by the kind of CRC which the file has `embedded` (see engine/scan/embedded_crc.h).
 */
ckpt_agreement ckpt_sums_identify(const ckpt_sums *a, const ckpt_sums *b, ckpt_crc_kind embedded,
                                  const char **name);

/* Just the kind that is best taken afresh: a CRC, which threads can share, before a hash. */
ckpt_sums ckpt_sums_handiest(const ckpt_sums *sums);

/* Of that kind; NULL if there is no checksum. */
const char *ckpt_sums_name(const ckpt_sums *sums);

/* False if there is no CRC of that kind. */
bool ckpt_sums_crc(const ckpt_sums *sums, ckpt_crc_kind kind, uint32_t *crc);

#endif
