/*
 * Where bytes live. Nothing above this layer calls open, read or stat, so every format works in
 * every store, and tests can make any call fail.
 *
 * Paths are absolute within the store: "/" is its root. Every operation may be called from several
 * threads at once, and returns 0 or an errno value.
 */
#ifndef CKPT_STORE_STORE_H
#define CKPT_STORE_STORE_H

#include <limits.h>

#include "base/source.h"
#include "base/system.h"
#include "digest/sums.h"

typedef enum {
    CKPT_KIND_FILE,
    CKPT_KIND_FOLDER,
    CKPT_KIND_DANGLING, /* a link to nothing, or a loop of links */
    CKPT_KIND_SPECIAL,  /* a FIFO, socket or device, which is never opened */
    CKPT_KIND_DENIED,   /* a link into a folder that this user may not enter */
} ckpt_kind;

/* Of what a path leads to, after any links. */
typedef struct {
    uint64_t size;
    int64_t mtime;          /* in nanoseconds since 1970; 0 if the store keeps none */
    uint64_t device, inode; /* both 0 if the store cannot tell when two paths are one thing */
    ckpt_kind kind;
    bool is_link;
    bool has_holes; /* it takes far less space than its size */
    int64_t ctime;  /* as the mtime, but no writer can set it back */
} ckpt_stat;

/* Bucket mounts number a file anew now and then. One that was replaced has a new ctime too. */
static inline bool ckpt_stat_is_same_file(const ckpt_stat *was, const ckpt_stat *now)
{
    return now->size == was->size && now->mtime == was->mtime &&
           (now->inode == was->inode || (now->ctime && now->ctime == was->ctime));
}

typedef enum {
    CKPT_READ_CACHED,
    CKPT_READ_DIRECT, /* from the device itself; EINVAL where that cannot be done */
} ckpt_read_mode;

typedef struct {
    union {
        int descriptor;
        void *pointer;
    };
    bool has_holes; /* may be set once it is open, so that reads look for them and skip them */
} ckpt_handle;

/* Records of what a repair replaced. Trees leave them out, so nothing checks or seals them. */
#define CKPT_UNDO_SUFFIX ".ckptcheck-undo"

/* A direct read's offset, size and buffer are multiples of this. */
enum { CKPT_DIRECT_ALIGNMENT = 4096 };

/* Returns false to stop the listing. */
typedef bool ckpt_visitor(void *context, const char *name, const ckpt_stat *stat);

/* An implementation embeds this as its first member. */
typedef struct ckpt_store ckpt_store;
struct ckpt_store {
    /* In any order, without "." and "..". */
    int (*list)(const ckpt_store *store, const char *path, ckpt_visitor *visit, void *context);
    int (*stat)(const ckpt_store *store, const char *path, ckpt_stat *stat);
    int (*open)(const ckpt_store *store, const char *path, ckpt_read_mode mode,
                ckpt_handle *handle);
    /* Fewer than `size` bytes arrive only at the end of the file. */
    int (*read)(const ckpt_store *store, ckpt_handle handle, uint64_t offset, void *buffer,
                size_t size, size_t *arrived);
    void (*close)(const ckpt_store *store, ckpt_handle handle);

    /* The rest may be NULL. */

    /* As list, but without what each name costs there: the visitor's `stat` is NULL. */
    int (*list_names)(const ckpt_store *store, const char *path, ckpt_visitor *visit,
                      void *context);
    /* Has what any process wrote to the file reach the device. */
    int (*flush)(const ckpt_store *store, ckpt_handle handle);
    /* As stat, but cheaper for an open file. ESTALE if it has been deleted or replaced. */
    int (*stat_open)(const ckpt_store *store, ckpt_handle handle, ckpt_stat *stat);
    /* One hop: the text of the link. */
    int (*read_link)(const ckpt_store *store, const char *path, char text[PATH_MAX]);
    /* Any path that a user may type, made absolute and free of links. */
    int (*resolve)(const ckpt_store *store, const char *path, char resolved[PATH_MAX]);
    /* `total` is 0 where nothing can be written anyway. */
    int (*space)(const ckpt_store *store, const char *path, uint64_t *available, uint64_t *total);
    /* Those that the store keeps of the version of a file that is read, if any. */
    int (*sums)(const ckpt_store *store, const char *path, ckpt_sums *sums);
    /* As stat, where that keeps to its first answer. */
    int (*stat_anew)(const ckpt_store *store, const char *path, ckpt_stat *stat);
    /*
     * Announces the ranges that will be read next, whole, in place of those announced before. They
     * ascend and do not overlap. Only a hint: a failure shows when the bytes are read.
     */
    void (*prefetch)(const ckpt_store *store, ckpt_handle handle, const ckpt_range *ranges,
                     size_t count);
    /* Whether a read of the range would not wait. Only a store that is always slow has this. */
    bool (*is_at_hand)(const ckpt_store *store, ckpt_handle handle, ckpt_range range);
    /*
     * For a store whose reads fill a cache that others need. One gives the ranges of a file that
     * are not in it and would stay there once read, in order; the other drops a range from it.
     */
    ckpt_ranges (*find_uncached)(const ckpt_store *store, ckpt_handle handle, uint64_t size,
                                 ckpt_arena *arena);
    void (*evict)(const ckpt_store *store, ckpt_handle handle, ckpt_range range);

    bool lists_partly; /* a name that a listing lacks may be found all the same */
    bool is_live;      /* its files can change during a check, so they deserve a second look */
    bool is_remote; /* its bytes come over a network, so payload is spared; see reader/remote.h */
};

/* The file system. */
extern const ckpt_store ckpt_local_store;

#endif
