/* The keys that a service's threads share: found when first needed, and renewed in time. */
#ifndef CKPT_STORE_REMOTE_S3_KEYRING_H
#define CKPT_STORE_REMOTE_S3_KEYRING_H

#include "store/remote/s3/sign.h"
#include "store/remote/service.h"

typedef struct {
    const ckpt_service *service;
    bool may_ask_instance;
    pthread_mutex_t lock;
    ckpt_arena arena; /* holds the keys */
    ckpt_s3_keys keys;
    ckpt_failure failure; /* why there are none */
    int64_t renewal;      /* when to look again */
} ckpt_s3_keyring;

void ckpt_s3_keyring_init(ckpt_s3_keyring *keyring, const ckpt_service *service,
                          bool may_ask_instance);
void ckpt_s3_keyring_release(ckpt_s3_keyring *keyring);

/* A copy in `arena`. `now` is by the service's clock. */
CKPT_MUST_USE bool ckpt_s3_keyring_get(ckpt_s3_keyring *keyring, ckpt_arena *arena, int64_t now,
                                       ckpt_s3_keys *keys, ckpt_failure *failure);

/* The service has called these keys expired. */
void ckpt_s3_keyring_reject(ckpt_s3_keyring *keyring, const ckpt_s3_keys *keys);

#endif
