#include "jax/keys.h"

size_t ckpt_keys_seek(const ckpt_keys *keys, ckpt_bytes key)
{
    size_t low = 0, high = keys->values.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ckpt_bytes_compare(keys->values.items[middle].key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

ckpt_stored *ckpt_keys_find(const ckpt_keys *keys, const char *key)
{
    size_t at = ckpt_keys_seek(keys, ckpt_bytes_of(key));
    bool found = at < keys->values.count && ckpt_bytes_is(keys->values.items[at].key, key);
    return found ? &keys->values.items[at] : NULL;
}

ckpt_place ckpt_keys_absence(const ckpt_keys *keys, const char *key, const char *item)
{
    return ckpt_item(keys->manifest ? ckpt_in(keys->manifest) : ckpt_absent(keys->folder, key),
                     item);
}

typedef struct {
    ckpt_job *job;
    ckpt_keys keys;
    ckpt_map linked; /* the folders that links have led to */
} listing;

static bool holds_chunks(listing *l, const ckpt_entry *folder)
{
    uint64_t index;
    bool is_new = true;
    if (!ckpt_text_is(folder->name, "c") &&
        !ckpt_bytes_decimal(ckpt_bytes_of(folder->name), &index))
        return false;
    return !folder->stat.is_link ||
           (ckpt_map_put_number(ckpt_scratch(l->job), &l->linked, folder->stat.inode, &is_new) &&
            is_new);
}

static void list_files(listing *l, ckpt_entry *folder, const char *path, size_t depth)
{
    ckpt_arena *arena = ckpt_scratch(l->job);
    ckpt_entries children = ckpt_children(l->job, folder);
    CKPT_EACH (each, &children) {
        ckpt_entry *child = *each;
        const char *key = ckpt_path_join(arena, path, child->name);
        ckpt_stored value = {ckpt_bytes_of(key), child, 0, child->stat.size};
        if (ckpt_is_file(child) && !CKPT_PUSH(arena, &l->keys.values, value))
            return;
        if (ckpt_is_folder(child) && depth < CKPT_JAX_MAX_RANK && holds_chunks(l, child))
            list_files(l, child, key, depth + 1);
    }
}

static int compare_keys(const void *a, const void *b)
{
    return ckpt_bytes_compare(((const ckpt_stored *)a)->key, ((const ckpt_stored *)b)->key);
}

ckpt_keys ckpt_keys_of_array(ckpt_job *job, ckpt_entry *folder, const char *path)
{
    listing l = {job, .keys.folder = folder};
    list_files(&l, *path ? ckpt_child(job, folder, path) : folder, path, 0);
    CKPT_SORT(&l.keys.values, compare_keys);
    return l.keys;
}
