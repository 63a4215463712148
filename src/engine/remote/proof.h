/*
 * Making and using the proofs that a push leaves on its objects (store/remote/proof.h).
 *
 * What a scan finds depends on the bytes and on the extents, which another file may dictate, as an
 * index does. So a proof holds only while the file's reader describes the same extents.
 */
#ifndef CKPT_ENGINE_REMOTE_PROOF_H
#define CKPT_ENGINE_REMOTE_PROOF_H

#include "reader/job.h"
#include "store/remote/proof.h"

/*
 * One for each member of a job that is concluded, in its lasting memory; NULL on failure. They lack
 * the CRCs of the whole files. The findings from `first_finding` on were made by the scan or later.
 */
ckpt_proof *ckpt_proofs_make(ckpt_job *job, size_t first_finding);

/* Adds those CRCs, but for a kind that the file has `embedded`. */
void ckpt_proof_finish(ckpt_proof *proof, const ckpt_sums *whole, ckpt_crc_kind embedded);

/* Whether it stands for the scan of `slots`, which are all that one member has. */
bool ckpt_proof_covers(const ckpt_proof *proof, ckpt_job *job, const ckpt_slot *slots,
                       size_t count);

/* Whether the slot has to be read all the same, for values that are worth a finding. */
bool ckpt_proof_excepts(const ckpt_proof *proof, const ckpt_job *job, const ckpt_slot *slot);

/*
 * Archives are walked while they are described, so their proofs go by another rule: all that lay
 * inside was data, and had no finding.
 */

/* Takes that back, for an archive in which the report has something else. */
void ckpt_proof_withdraw_members(ckpt_proof *proof);

/* Before the description. Declares the job's archive proven if it need not be opened. */
void ckpt_proof_spare_archive(ckpt_job *job, ckpt_entry *file);

#endif
