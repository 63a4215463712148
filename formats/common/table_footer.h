/* The end of a TensorFlow table, which tells one from other files that are named .ckpt. */
#ifndef CKPT_COMMON_TABLE_FOOTER_H
#define CKPT_COMMON_TABLE_FOOTER_H

#include "reader/format.h"

#define CKPT_TF_TABLE_MAGIC CKPT_LITERAL("\x57\xfb\x80\x8b\x24\x75\x47\xdb")

enum { CKPT_TF_FOOTER_SIZE = 48 };

static inline bool ckpt_tf_has_footer(ckpt_job *job, ckpt_entry *file)
{
    return file->stat.size >= CKPT_TF_FOOTER_SIZE &&
           ckpt_bytes_ends(ckpt_tail(job, file), CKPT_TF_TABLE_MAGIC);
}

#endif
