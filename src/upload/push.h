/* A push: what the bucket has is held against the files before the first write. */
#ifndef CKPT_UPLOAD_PUSH_H
#define CKPT_UPLOAD_PUSH_H

#include "upload/site.h"

/* Uploads files that have passed the gate, or fails the transfer. `flags` are ckpt_push_flag. */
void ckpt_push_files(ckpt_site *site, unsigned flags);

#endif
