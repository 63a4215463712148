/* How a repair gets by without fetching what it can tell of a remote copy in other ways. */
#ifndef CKPT_REPAIR_THRIFT_H
#define CKPT_REPAIR_THRIFT_H

#include "digest/sums.h"
#include "repair/mend/fetching.h"

/*
 * As ckpt_find_differences, but it only looks where a broken transfer leaves its marks: at pages
 * of zeros, and past the end of `ours`.
 */
int ckpt_find_losses(ckpt_arena *arena, const ckpt_supply *ours, const ckpt_supply *other,
                     ckpt_range range, ckpt_ranges *runs);

/* Holds bytes against the checksum that a store keeps of a file. A failure becomes the trouble. */
ckpt_agreement ckpt_compare_with_store(ckpt_repair *repair, const ckpt_supply *ours,
                                       const ckpt_file_supply *theirs, ckpt_crc_kind embedded);

/* Whether the offer's losses alone make a draft equal to it. They are then the only choice. */
bool ckpt_choose_losses(ckpt_repair *repair, const ckpt_draft *draft, const ckpt_offer *offer,
                        ckpt_choices *choices);

#endif
