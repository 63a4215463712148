/*
 * Tensors whose elements have lengths. Their entry's CRC is not that of the stored bytes, because
 * each length enters it as a fixed-size integer and not as the varint that is stored.
 *
 *     strings:   varint lengths | masked CRC of the lengths, each as a u32 | the text
 *     variants:  for each: varint length, a u64 in the CRC | the bytes | masked CRC so far
 */
#ifndef CKPT_TENSORFLOW_ELEMENTS_H
#define CKPT_TENSORFLOW_ELEMENTS_H

#include "reader/format.h"

/*
 * Takes an extent with its entry's CRC, and gives it the rule for its tensor's type. It leaves
 * numbers as they are. False if memory is short.
 */
CKPT_MUST_USE bool ckpt_tf_adapt_to_elements(ckpt_job *job, ckpt_extent *extent,
                                             uint64_t element_count);

#endif
