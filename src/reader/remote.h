/* What readers need to know of a file that lies in a remote store, where reading is dear. */
#ifndef CKPT_READER_REMOTE_H
#define CKPT_READER_REMOTE_H

#include "reader/input.h"

/* A file without tensors is read in full up to this size, and no more is read of a longer stream.
 */
#define CKPT_SMALL_FILE CKPT_MIB

/* Whether the file's payload is left where it is, and only held against its store's checksum. */
bool ckpt_spares_payload(const ckpt_job *job, const ckpt_entry *file);

/* Whether that holds for a file that only makes sense when it is read from start to end. */
bool ckpt_spares_stream(const ckpt_job *job, const ckpt_entry *file);

/* The reader has looked at no more than the start of such a stream. */
void ckpt_declare_sampled(ckpt_job *job, ckpt_entry *file);

#endif
