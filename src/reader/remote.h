/* What readers need to know of a file that lies in a remote store, where reading is dear. */
#ifndef CKPT_READER_REMOTE_H
#define CKPT_READER_REMOTE_H

#include "reader/input.h"

/* A file without tensors is read in full up to this size, whatever its store could prove. */
#define CKPT_SMALL_FILE CKPT_MIB

/* A check downloads no more than this until an option says how much the user wants read. */
#define CKPT_DOWNLOAD_LIMIT (10 * CKPT_GIB)

/* Whether the file's payload is left where it is, as far as its store's checksum proves it. */
bool ckpt_spares_payload(const ckpt_job *job, const ckpt_entry *file);

/*
 * Whether all of the file may be read. It counts against the limit, once. If it may not, the engine
 * says why. Always true of a local file.
 */
CKPT_MUST_USE bool ckpt_may_download(ckpt_job *job, ckpt_entry *file);

/* For the engine: fetches those of the files that the scan will read, if there is memory. */
void ckpt_prefetch_whole_files(ckpt_job *job, ckpt_entry *const *files, size_t count);

/* The same for one file, in temporary space, if there is plenty of that. */
void ckpt_prefetch_to_spool(ckpt_job *job, ckpt_entry *file);

#endif
