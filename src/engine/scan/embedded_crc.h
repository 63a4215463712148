/*
 * Bytes that are followed by their own CRC add the same to any CRC of that kind around them,
 * whatever they are. So two saves of a zarr array with the crc32c codec have the same CRC32C in
 * each file of the same layout, and it takes another kind of checksum to tell them apart.
 */
#ifndef CKPT_ENGINE_SCAN_EMBEDDED_CRC_H
#define CKPT_ENGINE_SCAN_EMBEDDED_CRC_H

#include "reader/job.h"

/* What is known of one file. It starts zeroed. */
typedef struct {
    ckpt_crc_kind kind; /* CKPT_CRC_NONE unless the file is of that sort */
    bool is_known, is_announced;
} ckpt_embedded_crc;

/* For each slot of the file. The first with a CRC of its own stands for all, at one small read. */
void ckpt_embedded_crc_learn(ckpt_embedded_crc *embedded, ckpt_job *job, const ckpt_slot *slot);

/* The same beforehand, so that the reads for many files go together. */
void ckpt_embedded_crc_announce(ckpt_embedded_crc *embedded, ckpt_job *job, const ckpt_slot *slot);

#endif
