/* The inside of a remote store. */
#ifndef CKPT_STORE_REMOTE_SNAPSHOT_H
#define CKPT_STORE_REMOTE_SNAPSHOT_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/map.h"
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
    bool is_child; /* it is in that list of its parent */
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
    ckpt_failure latest;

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

/* Notes a failure, which lasts unless `node` is NULL, and returns its errno value. */
int ckpt_remote_fail(ckpt_remote *remote, ckpt_remote_node *node, const ckpt_failure *failure);

/* For one call of the service. */
void ckpt_remote_scratch(const ckpt_remote *remote, ckpt_arena *scratch);

/* fetch.c: bytes */

int ckpt_remote_fetch(ckpt_remote *remote, ckpt_remote_node *node, uint64_t offset, void *buffer,
                      size_t size);

/* The same through the ring of recent reads. */
int ckpt_remote_fetch_small(ckpt_remote *remote, ckpt_remote_node *node, uint64_t offset,
                            void *buffer, size_t size);
void ckpt_remote_forget_bytes(ckpt_remote *remote);

/* stream.c: open files, which read ahead */

int ckpt_remote_open_file(const ckpt_store *store, const char *path, ckpt_read_mode mode,
                          ckpt_handle *handle);
int ckpt_remote_read(const ckpt_store *store, ckpt_handle handle, uint64_t offset, void *buffer,
                     size_t size, size_t *arrived);
void ckpt_remote_prefetch(const ckpt_store *store, ckpt_handle handle, const ckpt_range *ranges,
                          size_t count);
void ckpt_remote_close_file(const ckpt_store *store, ckpt_handle handle);

#endif
