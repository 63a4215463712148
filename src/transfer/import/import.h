/*
 * Files of any store on their way into a local folder, for a pull or for a push to a folder.
 *
 *     import.c  what lies at each name now
 *     fetch.c   copies the files into the staging folder, in pieces
 *     view.c    what the folder holds beside them
 *     place.c   makes them durable, and gives them their names
 *
 * Nothing is written through a link below the folder. Functions that return false have failed the
 * transfer, or seen it stopped.
 */
#ifndef CKPT_TRANSFER_IMPORT_IMPORT_H
#define CKPT_TRANSFER_IMPORT_IMPORT_H

#include "repair/sources/bytes.h"
#include "transfer/endpoint.h"
#include "transfer/import/buffers.h"
#include "transfer/import/staging.h"

#define CKPT_OBSTACLE_TEXT "%s is in the way, as a link or as another kind of file"

/* By what lies at a file's name. */
typedef enum {
    CKPT_IMPORT_UNSEEN,
    CKPT_IMPORT_NEW,        /* nothing */
    CKPT_IMPORT_UNCOMPARED, /* a file of its size */
    CKPT_IMPORT_SKIPPED,    /* the same file, or one that is to stay */
    CKPT_IMPORT_DIFFERENT,  /* something else, whose fate is still open */
    CKPT_IMPORT_REPLACES,   /* a file that it is renamed over */
    CKPT_IMPORT_DISPLACES,  /* something that is moved away before any file gets its name */
} ckpt_import_state;

typedef struct ckpt_import ckpt_import;

typedef struct {
    ckpt_source origin;   /* its bytes in the store. A failed read stops the import. */
    ckpt_source copy;     /* the staged ones, for which a read waits */
    ckpt_file_source old; /* those at its name */
    ckpt_import *import;
    ckpt_transfer_file *listed;
    const ckpt_manifest_file *source; /* as it was when it was added */
    const char *name;                 /* below the folder */
    const char *path, *staged_path;   /* absolute */
    uint64_t id;                      /* of this version of this file in this store */
    bool is_pinned;                   /* other bytes would have another id */
    mode_t mode;

    ckpt_import_state state;
    ckpt_stat found;
    const char *obstacle; /* the path of what is no file at its name, or no folder above it */

    bool is_staged;
    bool is_patched;      /* only the next come from the store, and the rest from the old file */
    ckpt_ranges suspects; /* merged */
    bool *has_piece;      /* under the import's lock */
    _Atomic uint64_t crc64, written;

    void *extra; /* the caller's */
} ckpt_import_file;

typedef CKPT_LIST(ckpt_import_file *) ckpt_import_files;

struct ckpt_import {
    ckpt_endpoint *endpoint;
    ckpt_transfer *transfer;
    ckpt_arena *arena; /* the transfer's */
    const ckpt_store *store;
    const char *root;     /* the folder: absolute and free of links. It may not exist yet. */
    ckpt_strings targets; /* absolute: the folder, or the saves in it that the files make up */
    ckpt_staging staging;
    ckpt_piece_buffers buffers;
    ckpt_import_files files;
    ckpt_map by_path;     /* of those, and with NULL of the folders on the way to them */
    ckpt_strings surplus; /* the paths of other files, which go with those that are displaced */
    bool keeps_displaced;
    bool reads_back; /* each file, once it is synced */
    /* Called for each staged file just before it is synced, on any thread; may be NULL. */
    void (*label)(const ckpt_import_file *file, int descriptor);

    pthread_mutex_t lock;
    pthread_cond_t arrived;
    ckpt_import_file *_Atomic failed; /* the first */
    ckpt_failure failure;
    bool has_changed; /* that failure is a change in the store */
};

/* import.c */

/* Writes nothing yet. Close it either way. */
bool ckpt_import_open(ckpt_import *import, ckpt_endpoint *endpoint, const ckpt_store *store,
                      const char *folder);
void ckpt_import_close(ckpt_import *import);

/* Waits until no other process imports into the folder. */
bool ckpt_import_lock(ckpt_import *import);

/* Fails the transfer if the folder lies within that local one, which is copied whole. */
bool ckpt_import_lies_outside(ckpt_import *import, const char *source);

/* NULL on failure. */
ckpt_import_file *ckpt_import_add(ckpt_import *import, ckpt_transfer_file *listed,
                                  const char *name);

/* Forgets all files, and removes what is staged of them. */
void ckpt_import_discard(ckpt_import *import);

/* Sets the state of those that are unseen. */
bool ckpt_import_survey(ckpt_import *import);

/* Finds the first folder or file on the way to `path` that is absent (ENOENT) or no real folder. */
int ckpt_import_look(const ckpt_import *import, const char *path, char first[PATH_MAX],
                     ckpt_stat *stat);

/* In parallel, until one fails. A step may use ckpt_endpoint_in_parallel. */
typedef void ckpt_import_step(ckpt_import_file *file);
bool ckpt_import_visit(ckpt_import *import, ckpt_import_step *step);

/* From any thread: stop the import for an errno value of the disk or the store. True for 0. */
bool ckpt_import_disk_ok(ckpt_import_file *file, int error);
bool ckpt_import_store_ok(ckpt_import_file *file, int error);

/* Between steps: passes such an error on to the transfer, unless the store's file has changed. */
bool ckpt_import_goes_on(ckpt_import *import);

/* fetch.c */

static inline uint64_t ckpt_piece_count(const ckpt_import_file *file)
{
    return file->origin.size ? (file->origin.size - 1) / CKPT_PIECE_SIZE + 1 : 1;
}

static inline ckpt_range ckpt_piece_range(const ckpt_import_file *file, uint64_t piece)
{
    uint64_t offset = piece * CKPT_PIECE_SIZE;
    return (ckpt_range){offset, ckpt_min(CKPT_PIECE_SIZE, file->origin.size - offset)};
}

/* The `read` of a file's `copy`. */
int ckpt_import_read_copy(const ckpt_source *source, uint64_t offset, void *buffer, size_t *size);

/* Has the next fetch stage the file, or stage it anew. */
void ckpt_import_want(ckpt_import_file *file);

/* `meanwhile` may be NULL. It may read the copies, and has the transfer's arena to itself. */
bool ckpt_import_fetch(ckpt_import *import, void (*meanwhile)(void *context), void *context);

/* view.c */

/*
 * Checks the targets in the folder as it is, or with `as_planned` as it will be. Folders below it
 * that get no files are left out. NULL after failing the transfer.
 */
ckpt_report *ckpt_import_check(ckpt_import *import, ckpt_request request, bool as_planned);

/* Adds to the surplus what else the displaced artifacts have, and the records that list them. */
bool ckpt_import_find_surplus(ckpt_import *import);

/* place.c */

static inline bool ckpt_import_is_placed(const ckpt_import_file *file)
{
    return file->is_staged &&
           (file->state == CKPT_IMPORT_NEW || file->state > CKPT_IMPORT_DIFFERENT);
}

/* For the staged files that are new, or replace or displace something. */
bool ckpt_import_place(ckpt_import *import);

#endif
