/* The CRCs and the hash of some bytes, as far as they are known: taking, joining and comparing. */
#ifndef CKPT_DIGEST_SUMS_H
#define CKPT_DIGEST_SUMS_H

#include "base/source.h"
#include "digest/crc.h"
#include "digest/hash.h"

typedef struct {
    bool has_crc32, has_crc32c, has_crc64;
    uint32_t crc32, crc32c;
    uint64_t crc64; /* CRC64NVME */
    ckpt_hash_kind hash_kind;
    uint8_t hash[CKPT_HASH_MAX_SIZE];
    bool is_identity; /* the hash names the content, as at the Hub, and is no mere receipt */
} ckpt_sums;

/* Every kind of CRC, of no bytes. */
#define CKPT_ALL_CRCS ((ckpt_sums){.has_crc32 = true, .has_crc32c = true, .has_crc64 = true})

/* One CRC and one hash, either of which may be of no kind. A NULL `hash` is still to be taken. */
ckpt_sums ckpt_sums_make(ckpt_crc_kind crc_kind, uint32_t crc, ckpt_hash_kind hash_kind,
                         const uint8_t *hash);

/* Extends the CRCs that `sums` has over the next bytes. */
void ckpt_sums_update_crcs(ckpt_sums *sums, ckpt_bytes bytes);

/*
 * Adds the CRCs of a piece, which `after` more bytes follow, to those of the whole. Threads may do
 * so at once, in any order.
 */
void ckpt_sums_join(ckpt_sums *whole, const ckpt_sums *piece, uint64_t after);

/* Takes anew the kinds that `sums` has, of a range of a source. Returns 0 or an errno value. */
int ckpt_sums_take(ckpt_sums *sums, const ckpt_source *source, ckpt_range range);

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
