/* Whether the local files are still those that were checked. */
#ifndef CKPT_TRANSFER_CHANGES_H
#define CKPT_TRANSFER_CHANGES_H

#include "transfer/endpoint.h"

/* If not, the file's outcome says so. */
bool ckpt_is_unchanged(ckpt_endpoint *endpoint, ckpt_transfer_file *file);

/* Fails the transfer, and returns false, if a file has changed, gone or appeared. */
bool ckpt_find_changes(ckpt_endpoint *endpoint);

#endif
