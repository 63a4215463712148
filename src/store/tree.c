#include "store/tree.h"

#include <errno.h>

#include "base/map.h"
#include "base/text.h"
#include "store/hidden.h"

typedef struct ckpt_contents {
    const char *path; /* in the store; empty for the root */
    ckpt_map probed;  /* children that were asked for by name before the listing */
    ckpt_entries children;
    atomic_bool listed; /* from then on `children` is constant, and read without the lock */
} contents;

typedef struct {
    const char *name;
    ckpt_stat stat;
} sighting;

typedef struct {
    ckpt_arena arena;
    CKPT_LIST(sighting) seen;
} listing;

/* With the lock held. */
static ckpt_entry *new_entry(ckpt_tree *tree, ckpt_entry *parent, const sighting *seen)
{
    ckpt_arena *arena = &tree->arena;
    ckpt_entry *entry = CKPT_NEW(arena, ckpt_entry);
    if (!entry)
        return NULL;
    entry->name = ckpt_arena_string(arena, seen->name);
    entry->parent = parent;
    entry->depth = parent ? parent->depth + 1 : 0;
    entry->stat = seen->stat;
    entry->tree = tree;
    entry->contents = ckpt_is_folder(entry) ? CKPT_NEW(arena, contents) : NULL;
    if (entry->contents)
        entry->contents->path =
            parent ? ckpt_arena_printf(arena, "%s/%s", parent->contents->path, seen->name) : "";
    return arena->state == CKPT_ARENA_OK ? entry : NULL;
}

bool ckpt_tree_init(ckpt_tree *tree, const ckpt_store *store, const ckpt_heap *heap)
{
    tree->store = store;
    ckpt_arena_init(&tree->arena, heap, CKPT_UNKNOWN);
    pthread_mutex_init(&tree->lock, NULL);
    tree->root = new_entry(tree, NULL, &(sighting){"", {.kind = CKPT_KIND_FOLDER}});
    return tree->root != NULL;
}

void ckpt_tree_release(ckpt_tree *tree)
{
    pthread_mutex_destroy(&tree->lock);
    ckpt_arena_release(&tree->arena);
}

static bool append_name(char path[PATH_MAX], size_t *length, const char *name)
{
    size_t size = strlen(name);
    if (*length + size + 2 > PATH_MAX)
        return false;
    path[(*length)++] = '/';
    memcpy(path + *length, name, size + 1);
    *length += size;
    return true;
}

int ckpt_entry_store_path(const ckpt_entry *entry, const char *name, char path[PATH_MAX])
{
    const char *folder = (entry->contents ? entry : entry->parent)->contents->path;
    size_t length = 0;
    bool fits = append_name(path, &length, folder + (folder[0] != '\0'));
    if (!folder[0])
        length = 0;
    fits = fits && (entry->contents || append_name(path, &length, entry->name));
    return fits && (!name || append_name(path, &length, name)) ? 0 : ENAMETOOLONG;
}

int ckpt_entry_restat(const ckpt_entry *entry, const char *name, ckpt_stat *stat)
{
    char path[PATH_MAX];
    const ckpt_store *store = entry->tree->store;
    int error = ckpt_entry_store_path(entry, name, path);
    return error ? error : store->stat(store, path, stat);
}

int ckpt_entry_open(const ckpt_entry *file, ckpt_read_mode mode, ckpt_handle *handle)
{
    char path[PATH_MAX];
    const ckpt_store *store = file->tree->store;
    int error = ckpt_entry_store_path(file, NULL, path);
    return error ? error : store->open(store, path, mode, handle);
}

static bool note_sighting(void *context, const char *name, const ckpt_stat *stat)
{
    listing *so_far = context;
    if (ckpt_text_ends(name, CKPT_UNDO_SUFFIX) || ckpt_name_is_hidden(name))
        return true;
    sighting seen = {ckpt_arena_string(&so_far->arena, name), *stat};
    return CKPT_PUSH(&so_far->arena, &so_far->seen, seen);
}

static int compare_sightings(const void *a, const void *b)
{
    return strcmp(((const sighting *)a)->name, ((const sighting *)b)->name);
}

/* With the lock held. */
static int adopt_listing(ckpt_entry *folder, const listing *found)
{
    contents *inside = folder->contents;
    size_t count = found->seen.count;
    ckpt_entry **children = ckpt_arena_array(&folder->tree->arena, count, sizeof(ckpt_entry *));
    if (!children)
        return ENOMEM;
    for (size_t i = 0; i < count; i++) {
        const sighting *seen = &found->seen.items[i];
        const ckpt_map_value *probed = ckpt_map_get(&inside->probed, ckpt_bytes_of(seen->name));
        children[i] = probed ? probed->pointer : new_entry(folder->tree, folder, seen);
        if (!children[i])
            return ENOMEM;
    }
    inside->children = (ckpt_entries){children, count, count};
    inside->listed = true;
    return 0;
}

static int fetch_listing(ckpt_entry *folder)
{
    ckpt_tree *tree = folder->tree;
    listing found = {0};
    ckpt_arena_init(&found.arena, tree->arena.heap, CKPT_UNKNOWN);
    char path[PATH_MAX];
    int error = ckpt_entry_store_path(folder, NULL, path);
    if (!error)
        error = tree->store->list(tree->store, path, note_sighting, &found);
    if (found.arena.state != CKPT_ARENA_OK)
        error = ENOMEM;
    if (!error) {
        CKPT_SORT(&found.seen, compare_sightings);
        pthread_mutex_lock(&tree->lock);
        error = folder->contents->listed ? 0 : adopt_listing(folder, &found);
        pthread_mutex_unlock(&tree->lock);
    }
    ckpt_arena_release(&found.arena);
    return error;
}

int ckpt_entry_list(ckpt_entry *folder, ckpt_entries *children)
{
    int error = folder->contents->listed ? 0 : fetch_listing(folder);
    *children = error ? (ckpt_entries){0} : folder->contents->children;
    return error;
}

static int compare_with_name(const void *name, const void *entry)
{
    return strcmp(name, (*(ckpt_entry *const *)entry)->name);
}

static ckpt_entry *listed_child(const contents *inside, const char *name)
{
    ckpt_entry **found = bsearch(name, inside->children.items, inside->children.count,
                                 sizeof(ckpt_entry *), compare_with_name);
    return found ? *found : NULL;
}

/* The child that is known already; failing that, a new one if `stat` is given. */
static int known_child(ckpt_entry *folder, const char *name, const ckpt_stat *stat,
                       ckpt_entry **child)
{
    ckpt_tree *tree = folder->tree;
    contents *inside = folder->contents;
    pthread_mutex_lock(&tree->lock);
    ckpt_map_value *probed = ckpt_map_get(&inside->probed, ckpt_bytes_of(name));
    *child = probed ? probed->pointer : NULL;
    int error = 0;
    if (inside->listed && !(probed && tree->store->lists_partly))
        *child = listed_child(inside, name);
    if (!*child && stat && (!inside->listed || tree->store->lists_partly)) {
        ckpt_entry *made = new_entry(tree, folder, &(sighting){name, *stat});
        if (made)
            probed = ckpt_map_put(&tree->arena, &inside->probed, ckpt_bytes_of(made->name), NULL);
        if (probed)
            probed->pointer = *child = made;
        error = probed ? 0 : ENOMEM;
    }
    pthread_mutex_unlock(&tree->lock);
    return error;
}

int ckpt_entry_child(ckpt_entry *folder, const char *name, ckpt_entry **child)
{
    if (folder->contents->listed) {
        *child = listed_child(folder->contents, name);
        if (*child || !folder->tree->store->lists_partly)
            return 0;
    }
    int error = known_child(folder, name, NULL, child);
    if (error || *child || strlen(name) > NAME_MAX)
        return error;
    ckpt_stat stat;
    error = ckpt_entry_restat(folder, name, &stat);
    if (error)
        return error == ENOENT || error == ENOTDIR ? 0 : error;
    return known_child(folder, name, &stat, child);
}

uint64_t ckpt_entry_stamp(const ckpt_entry *entry)
{
    const uint64_t prime = UINT64_C(0x9e3779b97f4a7c15);
    const ckpt_stat *stat = &entry->stat;
    const uint64_t state[] = {stat->kind, stat->inode, stat->size,
                              ckpt_is_file(entry) ? (uint64_t)stat->mtime : 0};
    uint64_t stamp = 1;
    for (const char *letter = entry->name; *letter; letter++)
        stamp = (stamp ^ (uint8_t)*letter) * prime;
    for (size_t i = 0; i < CKPT_COUNT(state); i++)
        stamp = (stamp ^ stamp >> 32 ^ state[i]) * prime;
    return stamp ^ stamp >> 32;
}

bool ckpt_is_marked_above(const ckpt_entry *entry, unsigned marks)
{
    while (entry && !ckpt_is_marked(entry, marks))
        entry = entry->parent;
    return entry != NULL;
}

const char *ckpt_entry_path_in(ckpt_arena *arena, const ckpt_entry *folder, const char *name)
{
    const ckpt_entry *named = folder;
    while (!named->shown && named->parent)
        named = named->parent;
    const char *start = named->shown ? named->shown : "/";
    const char *below = folder->contents->path + strlen(named->contents->path);
    below += below[0] == '/';
    if (!below[0] && !name[0])
        return ckpt_arena_string(arena, start);
    bool here = ckpt_text_is(start, ".");
    return ckpt_arena_join(
        arena,
        (const char *const[]){here ? "" : start, here || ckpt_text_ends(start, "/") ? "" : "/",
                              below, below[0] && name[0] ? "/" : "", name, NULL});
}

const char *ckpt_entry_path(ckpt_arena *arena, const ckpt_entry *entry)
{
    if (entry->is_embedded) {
        const char *outer = ckpt_entry_path(arena, entry->parent);
        return entry->name[0] ? ckpt_arena_printf(arena, "%s!/%s", outer, entry->name) : outer;
    }
    return entry->contents ? ckpt_entry_path_in(arena, entry, "")
                           : ckpt_entry_path_in(arena, entry->parent, entry->name);
}
