/*
 * The check of an artifact in a remote store, which ends as it would on disk.
 *
 * The store's checksum of a file says which bytes were uploaded, and the artifact's checksums or a
 * record's say which were meant. Where the two can be compared and agree, those extents count as
 * read. Only a seal, or the proof that a push left, speaks for more than that: for what the bytes
 * decode to, and for their values. A file of which anything stays unproven is read.
 */
#ifndef CKPT_ENGINE_REMOTE_CHECK_H
#define CKPT_ENGINE_REMOTE_CHECK_H

#include "engine/conclude.h"

#define CKPT_REASON_ERRORS "what was read of it has errors"

/* Decides what will be read, and may add extents. NULL unless the job's store is remote. */
ckpt_scanner *ckpt_remote_check_plan(ckpt_job *job);

/* For a part of a split check, which scans only its share and spares nothing. */

/* Whether the slot holds a whole file against the store's checksum, and that checksum's name. */
bool ckpt_slot_is_served(const ckpt_slot *slot);
const char *ckpt_served_name(const ckpt_slot *slot);

/* Returns the CRC64 of what was read of it, xor the store's if `has_start`; it then matches. */
uint64_t ckpt_served_withhold_crc64(const ckpt_slot *slot, bool has_start);

/* After ckpt_scan: holds what was read against the store's checksums, if the scanner is one
 * from ckpt_remote_check_plan. */
void ckpt_remote_check_settle(ckpt_scanner *scanner);

/* After that: whether it counts as a hash that the file matched. */
bool ckpt_served_is_matched_hash(const ckpt_slot *slot);

void ckpt_flag_served(ckpt_job *job, ckpt_place place, const char *checksum_name);

#endif
