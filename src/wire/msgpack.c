#include "wire/msgpack.h"

enum { FIXMAP = 0x80, FIXARRAY = 0x90, FIXSTR = 0xa0, FIRST_TAG = 0xc0, NEVER_USED = 0xc1 };
enum { FIRST_NEGATIVE = 0xe0 };

typedef struct {
    ckpt_msgpack_type type; /* CKPT_MSGPACK_NEGATIVE stands for a signed integer here */
    uint8_t width;          /* of the number after the tag */
    uint8_t value;          /* if there is no such number */
} tag_form;

/* clang-format off */
static const tag_form forms[FIRST_NEGATIVE - FIRST_TAG] = {
    {CKPT_MSGPACK_NIL}, {CKPT_MSGPACK_NIL}, {CKPT_MSGPACK_BOOL, 0, 0}, {CKPT_MSGPACK_BOOL, 0, 1},
    {CKPT_MSGPACK_BINARY, 1}, {CKPT_MSGPACK_BINARY, 2}, {CKPT_MSGPACK_BINARY, 4},
    {CKPT_MSGPACK_EXTENSION, 1}, {CKPT_MSGPACK_EXTENSION, 2}, {CKPT_MSGPACK_EXTENSION, 4},
    {CKPT_MSGPACK_FLOAT, 4}, {CKPT_MSGPACK_FLOAT, 8},
    {CKPT_MSGPACK_UINT, 1}, {CKPT_MSGPACK_UINT, 2}, {CKPT_MSGPACK_UINT, 4}, {CKPT_MSGPACK_UINT, 8},
    {CKPT_MSGPACK_NEGATIVE, 1}, {CKPT_MSGPACK_NEGATIVE, 2},
    {CKPT_MSGPACK_NEGATIVE, 4}, {CKPT_MSGPACK_NEGATIVE, 8},
    {CKPT_MSGPACK_EXTENSION, 0, 1}, {CKPT_MSGPACK_EXTENSION, 0, 2}, {CKPT_MSGPACK_EXTENSION, 0, 4},
    {CKPT_MSGPACK_EXTENSION, 0, 8}, {CKPT_MSGPACK_EXTENSION, 0, 16},
    {CKPT_MSGPACK_STRING, 1}, {CKPT_MSGPACK_STRING, 2}, {CKPT_MSGPACK_STRING, 4},
    {CKPT_MSGPACK_ARRAY, 2}, {CKPT_MSGPACK_ARRAY, 4},
    {CKPT_MSGPACK_MAP, 2}, {CKPT_MSGPACK_MAP, 4},
};
/* clang-format on */

static tag_form form_of(uint8_t tag)
{
    if (tag < FIXMAP)
        return (tag_form){CKPT_MSGPACK_UINT, 0, tag};
    if (tag < FIXARRAY)
        return (tag_form){CKPT_MSGPACK_MAP, 0, (uint8_t)(tag - FIXMAP)};
    if (tag < FIXSTR)
        return (tag_form){CKPT_MSGPACK_ARRAY, 0, (uint8_t)(tag - FIXARRAY)};
    if (tag < FIRST_TAG)
        return (tag_form){CKPT_MSGPACK_STRING, 0, (uint8_t)(tag - FIXSTR)};
    return tag < FIRST_NEGATIVE ? forms[tag - FIRST_TAG]
                                : (tag_form){CKPT_MSGPACK_NEGATIVE, 0, tag};
}

bool ckpt_msgpack_next(ckpt_cursor *cursor, ckpt_msgpack_head *head)
{
    ckpt_cursor ahead = *cursor;
    uint8_t tag;
    if (!ckpt_cursor_u8(&ahead, &tag))
        return false;
    tag_form form = form_of(tag);
    *head = (ckpt_msgpack_head){.type = form.type, .offset = cursor->offset, .value = form.value};
    if (tag == NEVER_USED)
        return ckpt_cursor_malformed(cursor, "the byte C1 begins no MessagePack value");
    if (form.width && !ckpt_cursor_uint_be(&ahead, form.width, &head->value))
        return false;
    if (form.type == CKPT_MSGPACK_EXTENSION && !ckpt_cursor_u8(&ahead, &head->extension))
        return false;
    if (form.type == CKPT_MSGPACK_NEGATIVE && form.width && !(head->value >> (8 * form.width - 1)))
        head->type = CKPT_MSGPACK_UINT;
    *cursor = ahead;
    return true;
}

uint64_t ckpt_msgpack_body_size(const ckpt_msgpack_head *head)
{
    bool has_body = head->type >= CKPT_MSGPACK_STRING && head->type <= CKPT_MSGPACK_EXTENSION;
    return has_body ? head->value : 0;
}

bool ckpt_msgpack_expect(ckpt_cursor *cursor, ckpt_msgpack_type type, uint64_t *value,
                         const char *reason)
{
    ckpt_msgpack_head head;
    if (!ckpt_msgpack_next(cursor, &head))
        return false;
    *value = head.value;
    return head.type == type ||
           ckpt_fault_set(cursor->fault, CKPT_FAULT_MALFORMED, head.offset, reason);
}

bool ckpt_msgpack_text(ckpt_cursor *cursor, ckpt_bytes *text, const char *reason)
{
    ckpt_msgpack_head head;
    if (!ckpt_msgpack_next(cursor, &head))
        return false;
    if (head.type != CKPT_MSGPACK_STRING && head.type != CKPT_MSGPACK_BINARY)
        return ckpt_fault_set(cursor->fault, CKPT_FAULT_MALFORMED, head.offset, reason);
    return ckpt_cursor_take(cursor, head.value, text);
}

bool ckpt_msgpack_skip(ckpt_cursor *cursor)
{
    for (uint64_t pending = 1; pending; pending--) {
        ckpt_msgpack_head head;
        if (!ckpt_cursor_holds(cursor, pending, 1) || !ckpt_msgpack_next(cursor, &head) ||
            !ckpt_cursor_skip(cursor, ckpt_msgpack_body_size(&head)))
            return false;
        if (head.type == CKPT_MSGPACK_ARRAY || head.type == CKPT_MSGPACK_MAP)
            pending += head.type == CKPT_MSGPACK_MAP ? 2 * head.value : head.value;
    }
    return true;
}

static bool string_is_next(ckpt_cursor cursor, const char *wanted)
{
    ckpt_msgpack_head head;
    ckpt_bytes text;
    return ckpt_msgpack_next(&cursor, &head) && head.type == CKPT_MSGPACK_STRING &&
           head.value == strlen(wanted) && ckpt_cursor_take(&cursor, head.value, &text) &&
           ckpt_bytes_is(text, wanted);
}

bool ckpt_msgpack_find(ckpt_cursor *cursor, const char *key)
{
    ckpt_cursor ahead = *cursor;
    ckpt_msgpack_head map;
    if (!ckpt_msgpack_next(&ahead, &map) || map.type != CKPT_MSGPACK_MAP)
        return false;
    for (uint64_t i = 0; i < map.value; i++) {
        bool found = string_is_next(ahead, key);
        if (!ckpt_msgpack_skip(&ahead))
            return false;
        if (found) {
            *cursor = ahead;
            return true;
        }
        if (!ckpt_msgpack_skip(&ahead))
            return false;
    }
    return false;
}
