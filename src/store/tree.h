/* What one check has seen of a store: each file or folder once, as it was when first seen. */
#ifndef CKPT_STORE_TREE_H
#define CKPT_STORE_TREE_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/list.h"
#include "store/store.h"

typedef struct ckpt_tree ckpt_tree;
typedef struct ckpt_entry ckpt_entry;
typedef CKPT_LIST(ckpt_entry *) ckpt_entries;

/* What the check has made of an entry. */
typedef enum {
    CKPT_MARK_WANTED = 1 << 0,     /* it is a target or lies in one, and is not excluded */
    CKPT_MARK_TARGET = 1 << 1,     /* the user named it */
    CKPT_MARK_EXCLUDED = 1 << 2,   /* by --exclude */
    CKPT_MARK_TAKEN = 1 << 3,      /* it belongs to an artifact */
    CKPT_MARK_EXCLUSIVE = 1 << 4,  /* a record alone judges it */
    CKPT_MARK_DOWNGRADED = 1 << 5, /* a folder in which damage is only a note */
    CKPT_MARK_ADOPTED = 1 << 6,    /* an artifact has taken over what records expect of it */
    CKPT_MARK_REPORTED = 1 << 7,   /* it is, or holds, a part of a reported artifact */
    CKPT_MARK_ABOVE = 1 << 8,      /* a target lies somewhere below it */
    CKPT_MARK_FLUSHED = 1 << 9,    /* for a direct read */
    CKPT_MARK_ASSIGNED = 1 << 10,  /* one part of a split check has it, and no other parses it */
    CKPT_MARK_ELSEWHERE = 1 << 11, /* another part holds it against the records */
    CKPT_MARK_NEEDED = 1 << 12,   /* an artifact's loader reads it; see engine/manifest/secrets.h */
    CKPT_MARK_PARSED = 1 << 13,   /* its content is of a known format; the same */
    CKPT_MARK_SEARCHED = 1 << 14, /* a folder whose files were offered as records beside a target */
} ckpt_mark;

/* Owned by its tree. Readers use `name`, `parent` and `stat`, which never change. */
struct ckpt_entry {
    const char *name;
    ckpt_entry *parent; /* NULL for the root */
    ckpt_stat stat;
    ckpt_tree *tree;
    struct ckpt_contents *contents; /* of a folder */
    const char *shown;              /* the user's spelling of its path, if they gave one */
    _Atomic unsigned marks;
    unsigned depth;                              /* below the root */
    _Atomic(struct ckpt_expectation *) expected; /* see reader/record.h */

    /* A file embedded in another, which is then its parent. */
    bool is_embedded;
    uint64_t embedded_offset;
    const uint8_t *unpacked; /* its bytes, if it had to be decompressed */
};

/* Stands in for the names in one crowded folder. The others can still be looked up, and listed. */
typedef struct {
    const char *folder; /* as the store spells it; NULL for none */
    ckpt_strings names; /* in strcmp order */
} ckpt_shortlist;

struct ckpt_tree {
    const ckpt_store *store;
    ckpt_entry *root;
    bool is_distant;          /* its bytes come from a remote store, perhaps through archives */
    ckpt_shortlist shortlist; /* borrowed */
    ckpt_arena arena;
    pthread_mutex_t lock; /* over the arena and the contents of folders */
};

/* False if memory is short. Release the tree either way. */
CKPT_MUST_USE bool ckpt_tree_init(ckpt_tree *tree, const ckpt_store *store, const ckpt_heap *heap);
void ckpt_tree_release(ckpt_tree *tree);

/* These may be called from any thread, and return 0 or an errno value. */

/* The children in strcmp order, borrowed from the tree. The store is asked once. */
int ckpt_entry_list(ckpt_entry *folder, ckpt_entries *children);

/* Their names alone, in the same order and as long-lived. That spares a stat of each. */
int ckpt_entry_names(ckpt_entry *folder, ckpt_strings *names);

/* The children whose names begin with `prefix`. No others need a stat. */
int ckpt_entry_list_from(ckpt_entry *folder, const char *prefix, ckpt_entries *children);

/* One child, without listing the folder; NULL and 0 if there is none. */
int ckpt_entry_child(ckpt_entry *folder, const char *name, ckpt_entry **child);

/* Whether that child has been seen already. */
bool ckpt_entry_knows_child(ckpt_entry *folder, const char *name);

/* The path that the store takes, with `name` appended unless it is NULL. */
int ckpt_entry_store_path(const ckpt_entry *entry, const char *name, char path[PATH_MAX]);

/* Asks the store afresh about the entry, or about `name` below it. */
int ckpt_entry_restat(const ckpt_entry *entry, const char *name, ckpt_stat *stat);

int ckpt_entry_open(const ckpt_entry *file, ckpt_read_mode mode, ckpt_handle *handle);

/* The path that reports show: as the user spelled it where they did, otherwise absolute. */
const char *ckpt_entry_path(ckpt_arena *arena, const ckpt_entry *entry);

/* The same for something named `name` in a folder, which need not exist. */
const char *ckpt_entry_path_in(ckpt_arena *arena, const ckpt_entry *folder, const char *name);

/* A hash of the entry's name and, for a file, its state. The stamps of several are added up. */
uint64_t ckpt_entry_stamp(const ckpt_entry *entry);

static inline bool ckpt_is_file(const ckpt_entry *entry)
{
    return entry && entry->stat.kind == CKPT_KIND_FILE;
}

static inline bool ckpt_is_folder(const ckpt_entry *entry)
{
    return entry && entry->stat.kind == CKPT_KIND_FOLDER;
}

static inline bool ckpt_is_marked(const ckpt_entry *entry, unsigned marks)
{
    return entry && (atomic_load_explicit(&entry->marks, memory_order_relaxed) & marks) != 0;
}

/* Whether the entry or a folder above it has one of the marks. */
bool ckpt_is_marked_above(const ckpt_entry *entry, unsigned marks);

/* Returns whether it had the mark already. */
static inline bool ckpt_mark_entry(ckpt_entry *entry, ckpt_mark mark)
{
    return (atomic_fetch_or_explicit(&entry->marks, mark, memory_order_relaxed) & mark) != 0;
}

#endif
