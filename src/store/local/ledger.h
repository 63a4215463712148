/*
 * What runs remember of the things in a folder, for later runs. Each folder has one log in the
 * user's state folder, so that a million files do not take a million inodes there:
 *
 *     "ckptcheck-receipts 1\n"  header  entry...     each as a size, a CRC32C and its fields
 *
 * An entry is appended with one write, so a killed run keeps what it has added, and runs may share
 * a log without locks. A later entry replaces an earlier one. A log that has doubled is rewritten
 * without the entries whose file is gone, and making a log removes some whose folder is gone.
 * Any entry may get lost, so nothing but time may depend on one.
 */
#ifndef CKPT_STORE_LOCAL_LEDGER_H
#define CKPT_STORE_LOCAL_LEDGER_H

#include "base/arena.h"

typedef struct ckpt_ledger ckpt_ledger;

typedef struct {
    const char *folder; /* absolute and free of links, or a URL without secrets */
    const char *name;
    uint64_t scope;     /* a name has one entry for each of its last few scopes */
    const char *anchor; /* the entry goes when the folder no longer has this */

    /* Whether it has. NULL asks the file system, and takes a URL to have everything. */
    bool (*has)(void *context, const char *anchor);
    void *context;
} ckpt_ledger_key;

/*
 * Ledgers of different books share no log. NULL, with the reason, if the user has no state folder
 * or it lies in one of the targets. It writes nothing yet.
 */
ckpt_ledger *ckpt_ledger_open(const char *book, const char *const *targets, size_t target_count,
                              const char **reason);
void ckpt_ledger_close(ckpt_ledger *ledger);

/* These two may be called from any thread. */

/* A copy in `arena`; empty if there is no entry. */
ckpt_bytes ckpt_ledger_get(ckpt_ledger *ledger, const ckpt_ledger_key *key, ckpt_arena *arena);

/* `body` is not empty. Returns 0 or an errno value. */
int ckpt_ledger_put(ckpt_ledger *ledger, const ckpt_ledger_key *key, ckpt_bytes body);

/* Voids the entries of a name in every scope. It neither reads a log nor makes one. */
void ckpt_ledger_revoke(ckpt_ledger *ledger, const char *folder, const char *name);

/* Where the logs lie. */
const char *ckpt_ledger_path(const ckpt_ledger *ledger);

#endif
