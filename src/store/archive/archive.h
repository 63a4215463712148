/*
 * The members of an archive, as a store. One thread adds them, and then any may read.
 *
 * Names stay inside: a leading '/' and each ".." are dropped, and a link that leads out of the
 * archive dangles. A later member replaces an earlier one of the same name, as unpacking would.
 */
#ifndef CKPT_STORE_ARCHIVE_ARCHIVE_H
#define CKPT_STORE_ARCHIVE_ARCHIVE_H

#include <pthread.h>

#include "base/map.h"
#include "store/archive/flow.h"
#include "store/local/spool.h"
#include "store/store.h"

typedef enum {
    CKPT_PACKED_FILE,
    CKPT_PACKED_FOLDER,
    CKPT_PACKED_SYMLINK,
    CKPT_PACKED_HARD_LINK,
    CKPT_PACKED_SPECIAL,
} ckpt_packed_kind;

/* A member as it goes by. All of it is borrowed until the next one. */
typedef struct {
    const char *path, *link;
    ckpt_packed_kind kind;
    uint64_t size;   /* as declared, or CKPT_UNKNOWN */
    int64_t mtime;   /* as in ckpt_stat */
    uint64_t offset; /* of its bytes in the source if they lie there as they are, or CKPT_UNKNOWN */
    bool is_sparse;
    ckpt_flow *data;
} ckpt_packed;

/* Returns false to stop the walk. */
typedef bool ckpt_packed_visitor(void *context, const ckpt_packed *member);

typedef enum { CKPT_PASSED_OVER, CKPT_IN_SOURCE, CKPT_SPOOLED } ckpt_content_location;

/* The bytes of a file, which hard links share. Whoever adds the member fills this in. */
typedef struct {
    _Atomic ckpt_content_location location;
    uint64_t offset, size;
    /* Of one that was passed over, so much of each end is spooled, from `excerpt_offset` on. */
    uint64_t excerpt_offset;
    uint32_t head_size, tail_size;
    bool is_inert;    /* no format need be asked about it */
    const void *note; /* what was learnt as it went by */
} ckpt_content;

typedef struct ckpt_archive {
    ckpt_store store;
    ckpt_arena *arena;
    const ckpt_source *source;
    ckpt_spool spool;
    ckpt_map nodes; /* by path, without the leading '/' */

    /* Spools what was passed over, when some of it is read after all. Returns an errno value. */
    int (*recover)(void *context);
    void *context;
    pthread_mutex_t lock; /* over that */
    bool has_tried;
    int recovery_error;
} ckpt_archive;

/* The arena and the source are borrowed. False if memory is short; release it either way. */
CKPT_MUST_USE bool ckpt_archive_init(ckpt_archive *archive, ckpt_arena *arena,
                                     const ckpt_source *source, uint64_t spool_limit);
void ckpt_archive_release(ckpt_archive *archive);

/* Returns the content of a new file. NULL for other kinds, an impossible name, and on failure. */
ckpt_content *ckpt_archive_add(ckpt_archive *archive, const ckpt_packed *member);

/* What a path leads to, if it is a file and the store an archive; otherwise NULL. */
const ckpt_content *ckpt_archive_content(const ckpt_store *store, const char *path);

#endif
