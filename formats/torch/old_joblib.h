/*
 * joblib before 0.10 (joblib/numpy_pickle_compat.py). Each array is a file of its own beside the
 * pickle, which names it. A compressed pickle or array is
 *
 *     "ZF"  its unpacked size as "0x1f", padded with spaces to 19 or 20 bytes  a zlib stream
 */
#ifndef CKPT_TORCH_OLD_JOBLIB_H
#define CKPT_TORCH_OLD_JOBLIB_H

#include "reader/format.h"
#include "wire/pickle.h"

bool ckpt_old_joblib_is_packed(ckpt_bytes head);

/* The pickle in such a file. NULL after a finding, and for an array, which is left to the scan. */
ckpt_entry *ckpt_old_joblib_unpack(ckpt_job *job, ckpt_entry *file);

/* Flags the absence of the file that an NDArrayWrapper names. It is an artifact of its own. */
void ckpt_old_joblib_require_array(ckpt_job *job, ckpt_entry *folder, const ckpt_pickle *wrapper);

#endif
