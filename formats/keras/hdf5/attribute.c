#include "keras/hdf5/elements.h"
#include "keras/hdf5/heap.h"
#include "keras/hdf5/object.h"

typedef struct {
    ckpt_h5 *h5;
    ckpt_h5_object *object;
} owner;

static bool read_field(ckpt_cursor *body, uint16_t size, bool is_padded, ckpt_cursor *field)
{
    return ckpt_cursor_sub(body, is_padded ? ckpt_h5_padded(size) : size, field);
}

static bool read_strings(ckpt_h5 *h5, ckpt_cursor data, const ckpt_h5_type *type, uint64_t count,
                         ckpt_h5_attribute *attribute)
{
    ckpt_arena *scratch = ckpt_scratch(h5->job);
    for (uint64_t i = 0; i < count; i++) {
        ckpt_bytes string;
        if (type->is_indirect ? !ckpt_h5_read_string(h5, &data, &string)
                              : !ckpt_cursor_take(&data, type->size, &string))
            return false;
        if (!type->is_indirect)
            string = ckpt_arena_copy(scratch, ckpt_bytes_split(&string, '\0'));
        if (!CKPT_PUSH(scratch, &attribute->strings, string))
            return false;
    }
    return true;
}

static ckpt_h5_attribute *add_attribute(const owner *o, ckpt_cursor name_field)
{
    ckpt_arena *scratch = ckpt_scratch(o->h5->job);
    ckpt_bytes name = ckpt_cursor_available(&name_field);
    name = ckpt_arena_copy(scratch, ckpt_bytes_split(&name, '\0'));
    ckpt_map_value *slot = ckpt_map_put(scratch, &o->object->attributes, name, NULL);
    return slot ? slot->pointer = CKPT_NEW(scratch, ckpt_h5_attribute) : NULL;
}

static bool read_attribute(void *context, ckpt_cursor body, uint64_t position)
{
    enum { SHARES_TYPE = 1 << 0, SHARES_SPACE = 1 << 1 };
    (void)position;
    const owner *o = context;
    uint8_t version, flags;
    uint16_t name_size, type_size, space_size;
    if (!ckpt_h5_read_version(o->h5, &body, "an attribute", 3, &version) ||
        !ckpt_cursor_u8(&body, &flags) || !ckpt_cursor_u16le(&body, &name_size) ||
        !ckpt_cursor_u16le(&body, &type_size) || !ckpt_cursor_u16le(&body, &space_size) ||
        !ckpt_cursor_skip(&body, version == 3 ? 1 : 0))
        return false;

    bool is_old = version == 1;
    ckpt_cursor name;
    ckpt_h5_message type_message = {.is_shared = !is_old && flags & SHARES_TYPE};
    ckpt_h5_message space_message = {.is_shared = !is_old && flags & SHARES_SPACE};
    ckpt_h5_type type;
    ckpt_h5_space space;
    if (!read_field(&body, name_size, is_old, &name) ||
        !read_field(&body, type_size, is_old, &type_message.body) ||
        !read_field(&body, space_size, is_old, &space_message.body) ||
        !ckpt_h5_read_type(o->h5, &type_message, &type) ||
        !ckpt_h5_read_space(o->h5, &space_message, &space) ||
        !ckpt_cursor_holds(&body, space.count, type.size))
        return false;
    ckpt_h5_attribute *attribute = add_attribute(o, name);
    return attribute && (type.dtype != CKPT_DTYPE(STRING) ||
                         read_strings(o->h5, body, &type, space.count, attribute));
}

bool ckpt_h5_read_attributes(ckpt_h5 *h5, const ckpt_h5_header *header, ckpt_h5_object *object)
{
    owner o = {h5, object};
    for (size_t i = 0; i < header->count; i++) {
        const ckpt_h5_message *message = &header->items[i];
        if (message->type == CKPT_H5_ATTRIBUTE &&
            !(message->is_shared ? ckpt_h5_skip_shared(h5, &message->body)
                                 : read_attribute(&o, message->body, 0)))
            return false;
    }
    const ckpt_h5_message *info = ckpt_h5_find_message(header, CKPT_H5_ATTRIBUTE_INFO);
    return !info || ckpt_h5_walk_dense(h5, info, (ckpt_h5_visitor){read_attribute, &o});
}

const ckpt_h5_attribute *ckpt_h5_attribute_of(const ckpt_h5_object *object, const char *name)
{
    return ckpt_map_find(&object->attributes, ckpt_bytes_of(name));
}

ckpt_bytes ckpt_h5_text_of(const ckpt_h5_object *object, const char *name)
{
    const ckpt_h5_attribute *attribute = ckpt_h5_attribute_of(object, name);
    return attribute && attribute->strings.count == 1 ? attribute->strings.items[0]
                                                      : CKPT_LITERAL("");
}
