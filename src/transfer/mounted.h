/* The file system as a service that is only read, so that a path compares as a bucket does. */
#ifndef CKPT_TRANSFER_MOUNTED_H
#define CKPT_TRANSFER_MOUNTED_H

#include "store/remote/service.h"
#include "store/store.h"

/* Its keys are paths. It is neither opened nor freed. */
typedef struct {
    ckpt_service service;
    const ckpt_store *store;
    ckpt_read_mode mode;
} ckpt_mounted;

ckpt_mounted ckpt_mounted_service(const ckpt_store *store, ckpt_read_mode mode);

#endif
