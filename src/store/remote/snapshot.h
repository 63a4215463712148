/* The inside of a remote store. */
#ifndef CKPT_STORE_REMOTE_SNAPSHOT_H
#define CKPT_STORE_REMOTE_SNAPSHOT_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/map.h"
#include "base/waiting.h"
#include "store/remote/remote.h"

typedef enum { CKPT_UNLISTED, CKPT_LISTED, CKPT_TOO_LONG_TO_LIST } ckpt_listing_state;

/* An object, a folder, or a name that turned out to be neither. */
typedef struct ckpt_remote_node {
    const char *path; /* "" for the root */
    const char *key;  /* a folder's is a prefix */
    bool exists, is_folder;
    ckpt_object object; /* only its sums are ever added to */

    /* The rest are under the store's lock. A failure lasts, so that nobody waits for it again. */
    const ckpt_failure *failure;
    ckpt_listing_state listing;
    CKPT_LIST(struct ckpt_remote_node *) children;
    bool has_failed_call;
    bool is_child;         /* it is in that list of its parent */
    bool is_busy;          /* one thread lists it or fetches it whole, and others wait for that */
    uint8_t *_Atomic kept; /* all of a small object */
    struct ckpt_remote_node *next_kept;
    uint8_t *spooled;
    struct ckpt_remote_node *next_spooled;
} ckpt_remote_node;

typedef struct {
    const ckpt_remote_node *node;
    uint64_t offset;
    size_t size;
    uint8_t *data;
} ckpt_cached_read;

enum { CKPT_CACHED_READS = 4096 };

typedef struct {
    ckpt_store store;
    ckpt_service *service;
    const char *root;
    bool takes_urls; /* keys follow the root as they are, so other URLs can share the store */

    pthread_mutex_t lock;
    ckpt_arena arena;
    ckpt_map nodes; /* by path */
    ckpt_map deep_listing;
    ckpt_failure latest;
    pthread_cond_t node_done;

    ckpt_semaphore requests;
    unsigned failures;   /* in a row, that point to the service rather than to an object */
    ckpt_failure outage; /* the last of them */

    ckpt_remote_node *kept;
    uint64_t kept_size;

    /* Recent small reads, in a ring. */
    ckpt_cached_read cache[CKPT_CACHED_READS];
    size_t oldest_cached, cached_count, cached_bytes;
    _Atomic unsigned pieces_ahead;

    pthread_mutex_t spooling;
    uint64_t spool_room;
    ckpt_remote_node *spooled;
} ckpt_remote;

/* Those that return an int give 0 or an errno value. */

/* snapshot.c: what lies where */

/* The path of a key. The folders on the way are taken for granted. NULL if memory is short. */
const char *ckpt_remote_place(ckpt_remote *remote, const char *key);
int ckpt_remote_find(ckpt_remote *remote, const char *path, ckpt_remote_node **node);
int ckpt_remote_list(ckpt_remote *remote, ckpt_remote_node *folder);

/* Asks the service about a path, whatever is known of it. `*object` lives in `scratch`. */
int ckpt_remote_ask(ckpt_remote *remote, ckpt_arena *scratch, const char *path,
                    ckpt_object *object);

/* calls.c: asking the service */

/* Notes a failure, which lasts unless `node` is NULL, and returns its errno value. */
int ckpt_remote_fail(ckpt_remote *remote, ckpt_remote_node *node, const ckpt_failure *failure);

/* For one call of the service. */
void ckpt_remote_scratch(const ckpt_remote *remote, ckpt_arena *scratch);

/*
 * Around each call, so that only so many are in flight. Once the service is down, `begin` fails
 * as it last did. `end` is for any that began, and returns `has_succeeded`.
 */
CKPT_MUST_USE bool ckpt_remote_begin(ckpt_remote *remote, ckpt_failure *failure);
bool ckpt_remote_end(ckpt_remote *remote, ckpt_remote_node *node, bool has_succeeded,
                     const ckpt_failure *failure);

/* Around what many threads may want of a node at once, so that only the first asks. */
void ckpt_remote_enter(ckpt_remote *remote, ckpt_remote_node *node);
void ckpt_remote_leave(ckpt_remote *remote, ckpt_remote_node *node);

/* deep_listing.c: as the service's `list`. False unless a deep listing has that folder. */
bool ckpt_remote_recall_listing(const ckpt_remote *remote, const char *prefix,
                                ckpt_object_visitor *visit, void *context);

/* fetch.c: bytes */

int ckpt_remote_fetch(ckpt_remote *remote, ckpt_remote_node *node, uint64_t offset, void *buffer,
                      size_t size);

/* The same through the ring of recent reads. */
int ckpt_remote_fetch_small(ckpt_remote *remote, ckpt_remote_node *node, uint64_t offset,
                            void *buffer, size_t size);
bool ckpt_remote_recalls(ckpt_remote *remote, const ckpt_remote_node *node, ckpt_range range);

/* An object of this size comes whole: another request would cost more than its bytes. */
#define CKPT_SMALL_OBJECT (16 * CKPT_KIB)

/* Fetches all of an object into its `kept`, once, if there is room. */
int ckpt_remote_keep(ckpt_remote *remote, ckpt_remote_node *node);
void ckpt_remote_forget_bytes(ckpt_remote *remote);

/* stream.c: open files, which read ahead */

int ckpt_remote_open_file(const ckpt_store *store, const char *path, ckpt_read_mode mode,
                          ckpt_handle *handle);
int ckpt_remote_read(const ckpt_store *store, ckpt_handle handle, uint64_t offset, void *buffer,
                     size_t size, size_t *arrived);
void ckpt_remote_prefetch(const ckpt_store *store, ckpt_handle handle, const ckpt_range *ranges,
                          size_t count);
bool ckpt_remote_is_at_hand(const ckpt_store *store, ckpt_handle handle, ckpt_range range);
void ckpt_remote_close_file(const ckpt_store *store, ckpt_handle handle);

#endif
