/* Whether the local files are still those that were checked. */
#ifndef CKPT_UPLOAD_CHANGES_H
#define CKPT_UPLOAD_CHANGES_H

#include "upload/site.h"

/* The ctime, which no writer can set back; 0 if it is not known. */
int64_t ckpt_change_time(const char *path);

/* If not, the file's outcome says so. */
bool ckpt_is_unchanged(ckpt_site *site, ckpt_transfer_file *file);

/* Fails the transfer, and returns false, if a file has changed, gone or appeared. */
bool ckpt_find_changes(ckpt_site *site);

#endif
