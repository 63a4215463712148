#ifndef CKPT_STORE_LOCAL_PIPE_H
#define CKPT_STORE_LOCAL_PIPE_H

#include "store/store.h"

#define CKPT_PIPE_NAME "-"

/* Standard input, as one file that claims to be empty. Reads ignore their offsets. */
extern const ckpt_store ckpt_pipe_store;

#endif
