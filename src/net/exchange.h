/* One request and its reply, on libcurl. Retries and redirects are the business of http.c. */
#ifndef CKPT_NET_EXCHANGE_H
#define CKPT_NET_EXCHANGE_H

#include <stdatomic.h>

#include "net/http.h"

/* Keeps its connections open between transfers, and serves one thread at a time. */
typedef struct ckpt_channel {
    void *multi, *easy;
    struct ckpt_channel *next;
} ckpt_channel;

/* NULL if memory is short. */
ckpt_channel *ckpt_channel_new(void);
void ckpt_channel_free(ckpt_channel *channel);

typedef struct {
    const ckpt_http_settings *settings;
    const ckpt_http_request *request; /* for its body, its buffer and its range */
    ckpt_attempt attempt;
    int64_t stall_time;
    _Atomic uint64_t *received;
} ckpt_http_exchange;

typedef enum {
    CKPT_EXCHANGE_ANSWERED,
    CKPT_EXCHANGE_BROKEN,    /* it may work another time */
    CKPT_EXCHANGE_UNREACHED, /* the same, and no connection came about */
    CKPT_EXCHANGE_FAILED,
} ckpt_http_exchange_result;

/* The reply lives in the attempt's arena. */
ckpt_http_exchange_result ckpt_http_exchange_run(ckpt_channel *channel,
                                                 const ckpt_http_exchange *transfer,
                                                 ckpt_reply *reply, ckpt_failure *failure);

#endif
