#ifndef CKPT_STORE_LOCAL_PIPE_H
#define CKPT_STORE_LOCAL_PIPE_H

#include "store/store.h"

#define CKPT_PIPE_NAME "-"

/* Its one file, CKPT_PIPE_NAME, claims to be empty. Reads ignore offsets and take standard input.
 */
extern const ckpt_store ckpt_pipe_store;

#endif
