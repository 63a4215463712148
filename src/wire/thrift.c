#include "wire/thrift.h"

/* clang-format off */
typedef enum {
    STOP, TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BYTES, LIST, SET, MAP, STRUCT, UUID
} value_type;
/* clang-format on */

enum { DEEPEST = 64, LONG_LIST = 15, UUID_SIZE = 16 };

typedef struct {
    ckpt_cursor *cursor;
    ckpt_thrift_visitor visitor;
    int id; /* of the field that is being read */
    unsigned depth;
} reader;

static bool read_struct(reader self, ckpt_thrift_struct *fields);
static bool read_value(const reader *self, value_type type, int64_t *number);

static bool read_zigzag(ckpt_cursor *cursor, int64_t *number)
{
    uint64_t raw;
    if (!ckpt_cursor_varint(cursor, &raw))
        return false;
    *number = (int64_t)(raw >> 1 ^ -(raw & 1));
    return true;
}

/* Within a container, a boolean takes a byte of its own. So every item takes at least one. */
static bool read_item(const reader *self, value_type type)
{
    int64_t ignored;
    return read_value(self, type == TRUE || type == FALSE ? BYTE : type, &ignored);
}

static bool read_list(reader self)
{
    uint8_t header;
    if (!ckpt_cursor_u8(self.cursor, &header))
        return false;
    uint64_t count = header >> 4;
    bool sound = count < LONG_LIST || ckpt_cursor_varint(self.cursor, &count);
    for (self.depth++; sound && count; count--)
        sound = read_item(&self, header & 15);
    return sound;
}

static bool skip_map(const reader *outer)
{
    reader self = {outer->cursor, .depth = outer->depth + 1};
    uint64_t count = 0;
    uint8_t types = 0;
    bool sound =
        ckpt_cursor_varint(self.cursor, &count) && (!count || ckpt_cursor_u8(self.cursor, &types));
    for (; sound && count; count--)
        sound = read_item(&self, types >> 4) && read_item(&self, types & 15);
    return sound;
}

static bool read_bytes(const reader *self)
{
    uint64_t size;
    ckpt_bytes bytes;
    if (!ckpt_cursor_varint(self->cursor, &size) || !ckpt_cursor_take(self->cursor, size, &bytes))
        return false;
    if (self->visitor.on_bytes)
        self->visitor.on_bytes(self->visitor.context, bytes, self->id);
    return !ckpt_cursor_failed(self->cursor);
}

static bool read_value(const reader *self, value_type type, int64_t *number)
{
    const ckpt_thrift_visitor *visitor = &self->visitor;
    if (self->depth > DEEPEST)
        return ckpt_cursor_malformed(self->cursor, "Thrift values nest more than 64 deep");
    switch (type) {
    case TRUE:
    case FALSE:
        *number = type == TRUE;
        return true;
    case I16:
    case I32:
    case I64:
        return read_zigzag(self->cursor, number);
    case BYTE:
        return ckpt_cursor_skip(self->cursor, 1);
    case DOUBLE:
        return ckpt_cursor_skip(self->cursor, sizeof(double));
    case UUID:
        return ckpt_cursor_skip(self->cursor, UUID_SIZE);
    case BYTES:
        return read_bytes(self);
    case LIST:
    case SET:
        return read_list(*self);
    case MAP:
        return skip_map(self);
    case STRUCT:
        if (visitor->on_struct && visitor->on_struct(visitor->context, self->cursor, self->id))
            return !ckpt_cursor_failed(self->cursor);
        return read_struct((reader){self->cursor, .depth = self->depth + 1}, NULL);
    default:
        return ckpt_cursor_malformed(self->cursor, "a Thrift field has no valid type");
    }
}

static bool read_struct(reader self, ckpt_thrift_struct *fields)
{
    for (uint8_t header; ckpt_cursor_u8(self.cursor, &header);) {
        if ((header & 15) == STOP)
            return true;
        int64_t id = self.id + (header >> 4), number = 0;
        if (header >> 4 == 0 && !read_zigzag(self.cursor, &id))
            return false;
        self.id = (int16_t)id;
        if (!read_value(&self, header & 15, &number))
            return false;
        if (fields && self.id >= 0 && self.id < CKPT_THRIFT_KEPT_IDS) {
            fields->present |= CKPT_THRIFT_BIT(self.id);
            fields->values[self.id] = number;
        }
    }
    return false;
}

bool ckpt_thrift_read(ckpt_cursor *cursor, ckpt_thrift_struct *fields, ckpt_thrift_visitor visitor)
{
    *fields = (ckpt_thrift_struct){0};
    return !ckpt_cursor_failed(cursor) && read_struct((reader){cursor, visitor}, fields);
}
