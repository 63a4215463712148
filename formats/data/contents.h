/* What an archive's name promises, and what its first bytes show. The bytes decide. */
#ifndef CKPT_DATA_CONTENTS_H
#define CKPT_DATA_CONTENTS_H

#include "reader/format.h"

bool ckpt_has_tar_name(const char *name);
bool ckpt_has_zip_name(const char *name);
bool ckpt_has_packed_name(const char *name); /* that of one compressed file */

/* The name of the one file that a compression holds, which begins with `head`. */
const char *ckpt_unpacked_name(ckpt_job *job, const char *name, ckpt_bytes head);

/* Whether these are JSON lines under the name of a tar or a zip. */
bool ckpt_is_misnamed_lines(const char *name, ckpt_bytes head);

/* zlib has no magic to speak of, so a walk must be told of it. */
ckpt_codec ckpt_zlib_or_none(ckpt_job *job, ckpt_entry *file);

/* That, or any compression that a walk sees for itself. */
ckpt_codec ckpt_file_compression(ckpt_job *job, ckpt_entry *file);

/* Whether the content is plainly of some other kind, and so no wreck of a tar or a zip. */
bool ckpt_is_no_archive(ckpt_job *job, ckpt_entry *file);

#endif
