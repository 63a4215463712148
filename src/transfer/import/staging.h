/*
 * Where files wait until they get their names: a private folder in the destination, or beside it
 * while that does not exist, so that it can appear with one rename.
 *
 *     journal   "ckptcheck-pull 1", then for each piece that was written its key and its CRC64NVME,
 *               as two little-endian u64. Its lock keeps other processes out.
 *     NUMBER    a file, under a name that no loader looks for
 *     tree/     folders that are put together, just before they are renamed
 *
 * Nothing is synced for the journal's sake: a piece counts only if it is found to have its CRC.
 * Functions return 0 or an errno value.
 */
#ifndef CKPT_TRANSFER_IMPORT_STAGING_H
#define CKPT_TRANSFER_IMPORT_STAGING_H

#include "base/map.h"
#include "engine/run.h"
#include "store/local/disk.h"

typedef struct {
    const ckpt_disk *disk;
    ckpt_arena *arena;
    const char *folder; /* NULL unless it is locked */
    int journal;
    _Atomic uint64_t journal_size;
    ckpt_map pieces; /* the CRCs that earlier processes noted, by key */
    bool is_resumed; /* one of them has left something here */
} ckpt_staging;

/* By its spelling: "." for a bare name. */
static inline const char *ckpt_path_parent(ckpt_arena *arena, const char *path)
{
    return strchr(path, '/') ? ckpt_path_trim(arena, ckpt_path_beside(arena, path, "")) : ".";
}

/* Makes a path absolute and free of links, although its last names may not exist. */
int ckpt_resolve_ahead(ckpt_arena *arena, const char *path, const char **resolved);

/* Set `disk` and `arena` first. Waits for other processes, or until the run is stopped. */
int ckpt_staging_open(ckpt_staging *staging, const char *destination, ckpt_run *run);

/* Removes it if the work `is_done`, or if there is nothing to resume from. */
void ckpt_staging_close(ckpt_staging *staging, bool is_done);

/* From any thread. */
int ckpt_staging_note(ckpt_staging *staging, uint64_t key, uint64_t crc);

/* Removes all but the journal and the paths in `kept`. */
void ckpt_staging_clear(ckpt_staging *staging, const ckpt_map *kept);

#endif
