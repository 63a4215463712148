/* A push: what the bucket has is held against the files before the first write. */
#ifndef CKPT_TRANSFER_PUSH_H
#define CKPT_TRANSFER_PUSH_H

#include "transfer/endpoint.h"

/*
 * Uploads files that have passed the gate, or fails the transfer. `flags` are ckpt_push_flag.
 * False, with nothing written, if the destination lacks a file that a receipt has spared: check
 * again.
 */
bool ckpt_push_files(ckpt_endpoint *endpoint, unsigned flags);

/* The work of ckpt_push, for ckpt_transfer_run. */
void ckpt_push_target(ckpt_transfer *transfer, unsigned flags);

/* The same for ckpt_push_try. */
void ckpt_push_try_destination(ckpt_transfer *transfer, unsigned flags);

/* watch_push.c: as ckpt_watch_and_push. */
ckpt_error ckpt_push_each_save(ckpt_request request, const char *folder, const char *url,
                               unsigned flags, ckpt_push_watcher *watcher, void *context);

#endif
