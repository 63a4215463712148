#include "store/tree.h"

#include <errno.h>

#include "base/map.h"
#include "base/text.h"
#include "base/waiting.h"
#include "store/hidden.h"

typedef struct ckpt_contents {
    const char *path; /* in the store; empty for the root */
    ckpt_map probed;  /* children that were asked for by name before the listing */
    ckpt_entries children;
    atomic_bool listed; /* from then on `children` is constant, and read without the lock */
    struct ckpt_names *_Atomic names; /* if they were asked for; constant too */
} contents;

typedef struct ckpt_names {
    ckpt_strings all;
    ckpt_entry **children; /* one for each name, NULL until it is needed; set under the lock */
} name_list;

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
    tree->is_distant = store->is_remote;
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
    if (!error)
        error = store->open(store, path, mode, handle);
    handle->has_holes = file->stat.has_holes;
    return error;
}

static bool note_sighting(void *context, const char *name, const ckpt_stat *stat)
{
    listing *so_far = context;
    if (ckpt_text_ends(name, CKPT_UNDO_SUFFIX) || ckpt_name_is_hidden(name))
        return true;
    sighting seen = {ckpt_arena_string(&so_far->arena, name), stat ? *stat : (ckpt_stat){0}};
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

/* With the lock held. */
static int adopt_names(ckpt_entry *folder, const listing *found)
{
    ckpt_arena *arena = &folder->tree->arena;
    size_t count = found->seen.count;
    name_list *names = CKPT_NEW(arena, name_list);
    const char **all = ckpt_arena_array(arena, count, sizeof *all);
    ckpt_entry **children = ckpt_arena_array(arena, count, sizeof(ckpt_entry *));
    for (size_t i = 0; all && i < count; i++)
        all[i] = ckpt_arena_string(arena, found->seen.items[i].name);
    if (!names || arena->state != CKPT_ARENA_OK)
        return ENOMEM;
    *names = (name_list){{all, count, count}, children};
    folder->contents->names = names;
    return 0;
}

static bool has_shortlist(const ckpt_entry *folder)
{
    return ckpt_text_is(folder->tree->shortlist.folder,
                        folder->parent ? folder->contents->path : "/");
}

static int fetch_listing(ckpt_entry *folder, bool only_names)
{
    ckpt_tree *tree = folder->tree;
    listing found = {0};
    ckpt_arena_init(&found.arena, tree->arena.heap, CKPT_UNKNOWN);
    char path[PATH_MAX];
    int error = ckpt_entry_store_path(folder, NULL, path);
    const ckpt_store *store = tree->store;
    if (only_names && has_shortlist(folder)) {
        CKPT_EACH (name, &tree->shortlist.names)
            note_sighting(&found, *name, NULL);
    } else if (!error) {
        error = (only_names && store->list_names ? store->list_names
                                                 : store->list)(store, path, note_sighting, &found);
    }
    if (found.arena.state != CKPT_ARENA_OK)
        error = ENOMEM;
    if (!error) {
        CKPT_SORT(&found.seen, compare_sightings);
        pthread_mutex_lock(&tree->lock);
        if (only_names)
            error = folder->contents->names ? 0 : adopt_names(folder, &found);
        else
            error = folder->contents->listed ? 0 : adopt_listing(folder, &found);
        pthread_mutex_unlock(&tree->lock);
    }
    ckpt_arena_release(&found.arena);
    return error;
}

int ckpt_entry_list(ckpt_entry *folder, ckpt_entries *children)
{
    int error = folder->contents->listed ? 0 : fetch_listing(folder, false);
    *children = error ? (ckpt_entries){0} : folder->contents->children;
    return error;
}

int ckpt_entry_names(ckpt_entry *folder, ckpt_strings *names)
{
    int error = folder->contents->names ? 0 : fetch_listing(folder, true);
    *names = error ? (ckpt_strings){0} : folder->contents->names->all;
    return error;
}

/* The first name that, cut to the prefix's length, is at least (or above) the prefix. */
static size_t bisect(const contents *inside, bool is_listed, const char *prefix, bool above)
{
    size_t length = strlen(prefix);
    size_t low = 0;
    for (size_t high = is_listed ? inside->children.count : inside->names->all.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const char *name =
            is_listed ? inside->children.items[middle]->name : inside->names->all.items[middle];
        if (strncmp(name, prefix, length) < (int)above)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

typedef struct {
    ckpt_entry *folder;
    size_t first; /* of its names */
    atomic_bool lacks_some;
    _Atomic int error;
} lookup;

static void look_up(void *context, size_t index)
{
    lookup *work = context;
    name_list *names = work->folder->contents->names;
    ckpt_entry *child = NULL, **slot = &names->children[work->first + index];
    int error = ckpt_entry_child(work->folder, names->all.items[work->first + index], &child);
    if (error)
        work->error = error;
    if (!child)
        work->lacks_some = true;
    pthread_mutex_lock(&work->folder->tree->lock);
    if (!*slot)
        *slot = child;
    pthread_mutex_unlock(&work->folder->tree->lock);
}

/* Leaves `items` NULL if one has vanished since its name was seen. */
static int look_up_from(ckpt_entry *folder, const char *prefix, ckpt_entries *children)
{
    int error = ckpt_entry_names(folder, &(ckpt_strings){0});
    if (error)
        return error;
    lookup work = {folder, bisect(folder->contents, false, prefix, false)};
    size_t count = bisect(folder->contents, false, prefix, true) - work.first;
    ckpt_entry **items = folder->contents->names->children + work.first;
    ckpt_pace pace = {0};
    size_t done = 0;
    for (int64_t now = ckpt_steady_clock(); done < count && !ckpt_pace_is_slow(&pace);
         now = ckpt_pace_note(&pace, now))
        look_up(&work, done++);
    work.first += done;
    ckpt_overlap(count - done, look_up, &work);
    if (!work.lacks_some)
        *children = (ckpt_entries){items, count, count};
    return work.error;
}

int ckpt_entry_list_from(ckpt_entry *folder, const char *prefix, ckpt_entries *children)
{
    const contents *inside = folder->contents;
    *children = (ckpt_entries){0};
    bool is_lazy = !inside->listed && (folder->tree->store->list_names || has_shortlist(folder));
    int error = is_lazy ? look_up_from(folder, prefix, children) : 0;
    if (!error && !children->items && !(error = ckpt_entry_list(folder, children))) {
        size_t first = bisect(inside, true, prefix, false);
        children->count = children->capacity = bisect(inside, true, prefix, true) - first;
        children->items += first;
    }
    if (children->count == 0)
        *children = (ckpt_entries){0};
    return error;
}

static bool may_have_name(const ckpt_entry *folder, const char *name)
{
    const name_list *names = folder->contents->names;
    if (!names || folder->tree->store->lists_partly || has_shortlist(folder))
        return true;
    size_t at = bisect(folder->contents, false, name, false);
    return at < names->all.count && strcmp(names->all.items[at], name) == 0;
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
    if (error || *child || strlen(name) > NAME_MAX || !may_have_name(folder, name))
        return error;
    ckpt_stat stat;
    error = ckpt_entry_restat(folder, name, &stat);
    if (error)
        return error == ENOENT || error == ENOTDIR ? 0 : error;
    return known_child(folder, name, &stat, child);
}

bool ckpt_entry_knows_child(ckpt_entry *folder, const char *name)
{
    ckpt_entry *child;
    return known_child(folder, name, NULL, &child) == 0 && child;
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
    /* After rclone's "REMOTE:", a slash would make the path absolute. */
    bool is_ended = ckpt_text_ends(start, "/") ||
                    (folder->tree->store->is_remote && ckpt_text_ends(start, ":"));
    return ckpt_arena_join(
        arena, (const char *const[]){here ? "" : start, here || is_ended ? "" : "/", below,
                                     below[0] && name[0] ? "/" : "", name, NULL});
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
