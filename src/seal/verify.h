/* With a key, every file of the targets must be answered for by a signature that it verifies. */
#ifndef CKPT_SEAL_VERIFY_H
#define CKPT_SEAL_VERIFY_H

#include "engine/request.h"

/* A listener's `start`: reads the keys in the options, and joins the run if there are any. */
bool ckpt_signatures_start(ckpt_listener *self, ckpt_run *run);

#endif
