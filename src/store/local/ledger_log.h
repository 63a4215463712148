/* The files of a ledger. Functions that return an int give 0 or an errno value. */
#ifndef CKPT_STORE_LOCAL_LEDGER_LOG_H
#define CKPT_STORE_LOCAL_LEDGER_LOG_H

#include "base/list.h"

typedef struct {
    const char *folder;
    uint64_t device;      /* that the folder lay on; 0 for a URL */
    uint64_t entry_count; /* when the log was written whole */
} ckpt_log_header;

typedef struct {
    const char *name, *anchor;
    uint64_t scope;
    ckpt_bytes body; /* empty to void the name's earlier entries */
} ckpt_log_entry;

typedef CKPT_LIST(ckpt_log_entry) ckpt_log_entries;

typedef struct {
    ckpt_log_header header; /* its folder is NULL if there is no such log */
    ckpt_log_entries entries;
    bool is_garbled; /* after those entries */
} ckpt_log;

/* As much as can be read. */
ckpt_log ckpt_log_read(ckpt_arena *arena, const char *path);

/* Replaces the log at once. It fills in the header. */
int ckpt_log_write(ckpt_arena *arena, const char *path, const char *folder,
                   ckpt_log_entries entries);

/* ENOENT if there is no log. */
int ckpt_log_append(ckpt_arena *arena, const char *path, ckpt_log_entry entry);

/*
 * Looks at up to `most` logs of `home`, and removes those that are long unused, or whose folder
 * is gone from the device that `folder` lies on. Returns how many there are.
 */
size_t ckpt_logs_sweep(const char *home, const char *folder, size_t most);

#endif
