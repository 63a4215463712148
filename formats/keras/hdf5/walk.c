#include "keras/hdf5/object.h"

#include "keras/layout.h"

/* Deeper down, a path shows only its end; whole paths would take quadratic memory. */
enum { LONGEST_PATH = 4096 };

typedef CKPT_LIST(ckpt_h5_object *) objects;

typedef struct {
    ckpt_h5 *h5;
    ckpt_map by_address; /* hard links may share an object or form a cycle */
    objects pending;
} walk;

static const char *path_below(ckpt_arena *arena, const char *group, ckpt_bytes name)
{
    return ckpt_path_join(arena, strlen(group) > LONGEST_PATH ? "..." : group,
                          ckpt_arena_text(arena, name));
}

static ckpt_h5_object *object_at(walk *w, uint64_t address, const char *group, ckpt_bytes name)
{
    ckpt_arena *scratch = ckpt_scratch(w->h5->job);
    ckpt_map_value *slot = ckpt_map_put_number(scratch, &w->by_address, address, NULL);
    if (!slot || slot->pointer)
        return slot ? slot->pointer : NULL;
    ckpt_h5_object *object = slot->pointer = CKPT_NEW(scratch, ckpt_h5_object);
    if (!object)
        return NULL;
    *object = (ckpt_h5_object){path_below(scratch, group, name), address};
    return address == CKPT_H5_UNDEFINED || CKPT_PUSH(scratch, &w->pending, object) ? object : NULL;
}

static int by_name(const void *a, const void *b)
{
    return ckpt_bytes_compare(((const ckpt_h5_link *)a)->name, ((const ckpt_h5_link *)b)->name);
}

static bool read_group(walk *w, const ckpt_h5_header *header, ckpt_h5_object *group)
{
    ckpt_arena *scratch = ckpt_scratch(w->h5->job);
    ckpt_h5_links links = {0};
    bool is_whole = ckpt_h5_read_links(w->h5, header, &links);
    CKPT_SORT(&links, by_name);
    size_t first = w->pending.count;
    CKPT_EACH (link, &links) {
        ckpt_h5_object *child = object_at(w, link->address, group->path, link->name);
        ckpt_map_value *slot =
            ckpt_map_put(scratch, &group->children, ckpt_arena_copy(scratch, link->name), NULL);
        if (!child || !slot)
            return false;
        slot->pointer = child;
    }
    /* The last is taken first, and datasets are to be declared in the order of their paths. */
    for (size_t last = w->pending.count; first + 1 < last; first++, last--) {
        ckpt_h5_object *moved = w->pending.items[first];
        w->pending.items[first] = w->pending.items[last - 1];
        w->pending.items[last - 1] = moved;
    }
    return is_whole;
}

static void read_object(walk *w, ckpt_h5_object *object)
{
    ckpt_h5 *h5 = w->h5;
    const char *item = *object->path ? object->path : "/";
    ckpt_h5_header header;
    h5->object_offset =
        object->address < h5->end - h5->base ? h5->base + object->address : h5->base;
    if (ckpt_h5_read_header(h5, object->address, &header)) {
        h5->is_checksummed = header.is_checksummed;
        bool has_attributes = ckpt_h5_read_attributes(h5, &header, object);
        ckpt_h5_settle(h5, item);
        object->is_dataset = ckpt_h5_find_message(&header, CKPT_H5_DATASPACE) ||
                             ckpt_h5_find_message(&header, CKPT_H5_LAYOUT);
        bool has_content = object->is_dataset ? ckpt_h5_read_dataset(h5, &header, object)
                                              : ckpt_h5_find_message(&header, CKPT_H5_DATATYPE) ||
                                                    read_group(w, &header, object);
        object->is_known = has_attributes && has_content;
    }
    ckpt_h5_settle(h5, item);
    ckpt_arena_release(h5->arena);
}

const ckpt_h5_object *ckpt_h5_walk(ckpt_h5 *h5, uint64_t root_address)
{
    walk w = {h5};
    ckpt_h5_object *root = object_at(&w, root_address, "", CKPT_LITERAL(""));
    if (!root)
        return NULL;
    w.pending.count = 0;
    read_object(&w, root);
    h5->is_keras = ckpt_keras_wrote(h5->entry, root);
    while (w.pending.count && h5->allowance && !ckpt_interrupted(h5->job))
        read_object(&w, w.pending.items[--w.pending.count]);
    return ckpt_interrupted(h5->job) ? NULL : root;
}

const ckpt_h5_object *ckpt_h5_resolve(const ckpt_h5_object *group, ckpt_bytes path)
{
    while (group && path.size) {
        ckpt_bytes name = ckpt_bytes_split(&path, '/');
        if (!name.size || ckpt_bytes_is(name, "."))
            continue;
        const ckpt_map_value *slot = ckpt_map_get(&group->children, name);
        if (!slot)
            return group->is_known ? NULL : group;
        group = slot->pointer;
    }
    return group;
}
