/* A transfer's destination while it is in use: its service, the files' keys, and the threads. */
#ifndef CKPT_TRANSFER_ENDPOINT_H
#define CKPT_TRANSFER_ENDPOINT_H

#include "transfer/mounted.h"
#include "transfer/transfer.h"

#define CKPT_CHANGED_TEXT "it changed after the check"
#define CKPT_RACE_TEXT "another writer changed it after it was read, so it was left alone"

/* For clearing away what a cancelled push leaves unfinished. */
#define CKPT_GRACE (10 * CKPT_SECOND)

/* It must stay where it is while it is open. */
typedef struct {
    ckpt_transfer *transfer;
    ckpt_request request;
    ckpt_run *run; /* for its threads, progress and rate limit */
    ckpt_mounted mounted;
    ckpt_service *service; /* that one, or a remote one */
    const char *root;      /* the key that the destination names */
    const char *prefix;    /* of the files' keys, once they are addressed */
    const char *shown;     /* the same as a URL or path */
    atomic_bool is_down;   /* a file has failed, so no more are begun */
    bool is_committing;    /* a save is half replaced, so nothing stops the rest of it */
    bool takes_commits;    /* a trial has shown it */
    int64_t grace;         /* until when requests go on after a cancellation, or 0 */
} ckpt_endpoint;

/* Sends nothing yet. False after failing the transfer. Close it either way. */
bool ckpt_endpoint_open(ckpt_endpoint *endpoint, ckpt_transfer *transfer, bool writes);
void ckpt_endpoint_close(ckpt_endpoint *endpoint);

static inline bool ckpt_endpoint_is_mounted(const ckpt_endpoint *endpoint)
{
    return endpoint->service == &endpoint->mounted.service;
}

/* Gives each file of the inventory its key. False after failing the transfer. */
bool ckpt_endpoint_address(ckpt_endpoint *endpoint);

typedef void ckpt_file_step(ckpt_endpoint *endpoint, ckpt_arena *arena, ckpt_transfer_file *file);

/* In parallel, for those that do not stay behind. A step may use ckpt_endpoint_in_parallel. */
void ckpt_endpoint_visit(ckpt_endpoint *endpoint, ckpt_transfer_file **files, size_t count,
                         ckpt_file_step *step);
void ckpt_endpoint_each(ckpt_endpoint *endpoint, size_t count, ckpt_step *step, void *context);
void ckpt_endpoint_in_parallel(ckpt_endpoint *endpoint, size_t count, ckpt_step *step,
                               void *context);

/* Starts the progress and the rate limit anew. */
void ckpt_endpoint_expect(ckpt_endpoint *endpoint, ckpt_phase phase, uint64_t size);

/* Counts bytes that were moved. False once the work has been stopped. */
bool ckpt_endpoint_advance(ckpt_endpoint *endpoint, uint64_t size);

/* Marks a file as failed. */
void ckpt_endpoint_give_up(ckpt_endpoint *endpoint, ckpt_transfer_file *file, int error,
                           const char *reason);

/* Fails the transfer, and returns false, if the work was stopped or a file changed or failed. */
bool ckpt_endpoint_fail_for_files(ckpt_endpoint *endpoint);

/* Tells the report of files that the store could not confirm. */
void ckpt_endpoint_mention_unconfirmed(ckpt_endpoint *endpoint);

#endif
