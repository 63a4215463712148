/* Whether the local files are still those that were checked. */
#ifndef CKPT_UPLOAD_CHANGES_H
#define CKPT_UPLOAD_CHANGES_H

#include "upload/site.h"

/* If not, the file's outcome says so. */
bool ckpt_is_unchanged(ckpt_site *site, ckpt_transfer_file *file);

/* Fails the transfer, and returns false, if a file has changed, gone or appeared. */
bool ckpt_find_changes(ckpt_site *site);

#endif
