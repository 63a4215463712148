/*
 * A service as a store: keys become folders and files. It is a snapshot, in which each object
 * keeps the version that it was first seen with, so open a new one for each look.
 *
 * Names that no path can hold are escaped: "." is %2E, ".." is %2E%2E, and the folder between two
 * slashes is %2F. A folder that has the name of an object gets %2F appended.
 *
 * Small objects come whole, and are kept. Other small reads are fetched nearly as they are, and
 * kept for a while. Ranges that `prefetch` announces are fetched together, and the store also reads
 * ahead once small reads have gone straight on for long. Any other read of 1 MiB or more, and any
 * direct read, fetches exactly what it asks for.
 */
#ifndef CKPT_STORE_REMOTE_REMOTE_H
#define CKPT_STORE_REMOTE_REMOTE_H

#include "ckptcheck.h"
#include "store/remote/service.h"
#include "store/store.h"

/* The target as reports may show it, without secrets. A path is returned as it is. */
const char *ckpt_target_shown(ckpt_arena *arena, const char *target);

/*
 * Sends nothing yet. `*path` is where `url` leads in the store, and lasts as long as the store.
 * With a '/' at its end, `url` is a folder even if it holds nothing. NULL with a failure.
 */
ckpt_store *ckpt_remote_open(const char *url, const ckpt_service_settings *settings,
                             const char **path, ckpt_failure *failure);
void ckpt_remote_close(ckpt_store *store);

/* Where another URL leads in the store; NULL if it lies elsewhere. */
const char *ckpt_remote_locate(ckpt_store *store, const char *url);

/* Lists all below a folder at once, if that is cheaper. Call it before threads use the store. */
void ckpt_remote_list_deep(const ckpt_store *store, const char *path);

/* The URL of the store's root, as reports may show it. */
const char *ckpt_remote_root(const ckpt_store *store);

/* NULL for a store that is not remote. */
ckpt_service *ckpt_remote_service(const ckpt_store *store);

/*
 * The pinned object at a path of the store, and its key; they last as long as the store, and `key`
 * may be NULL. `with_sums` asks the service, once, for checksums that a listing leaves out.
 * 0 or an errno value.
 */
int ckpt_remote_object(const ckpt_store *store, const char *path, bool with_sums,
                       ckpt_object *object, const char **key);

/*
 * In words, why a call on `path` gave `error`: a remote store's failure, or else the errno's text.
 * The store may be of any kind.
 */
ckpt_failure ckpt_store_failure(const ckpt_store *store, const char *path, int error);

#endif
