/* The order of a push, by which no reader ever sees a save that looks complete and is not. */
#ifndef CKPT_TRANSFER_COMMIT_H
#define CKPT_TRANSFER_COMMIT_H

#include "transfer/endpoint.h"
#include "transfer/saves.h"

/* Sends the pending files of each save, and then the pointers. Their outcomes tell how it went. */
void ckpt_commit_saves(ckpt_endpoint *endpoint, ckpt_push_saves *saves);

#endif
