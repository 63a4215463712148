/* Holds a copy against the checked files, and reports it as one more artifact. */
#ifndef CKPT_TRANSFER_COMPARE_H
#define CKPT_TRANSFER_COMPARE_H

#include "transfer/endpoint.h"

/* Fails the transfer if the copy differs or cannot be read. */
void ckpt_compare_files(ckpt_endpoint *endpoint);

/* The work of ckpt_compare, for ckpt_transfer_run. */
void ckpt_compare_target(ckpt_transfer *transfer, unsigned flags);

#endif
