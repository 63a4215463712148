#include "trees/document.h"

#include "trees/forest.h"

ckpt_either_json ckpt_either_begin(ckpt_cursor *cursor, bool is_binary)
{
    return (ckpt_either_json){is_binary, ckpt_json_begin(cursor, CKPT_JSON_PYTHON), {cursor}};
}

bool ckpt_either_next(ckpt_either_json *document, ckpt_ubjson_token *token)
{
    ckpt_json_token text;
    if (document->is_binary)
        return ckpt_ubjson_next(&document->ubjson, token);
    if (ckpt_cursor_failed(document->json.cursor) || !ckpt_json_next(&document->json, &text))
        return false;
    *token = (ckpt_ubjson_token){text.type, text.offset, text.spelling};
    return text.type != CKPT_JSON_NUMBER || ckpt_forest_parse_number(text.spelling, &token->number);
}

bool ckpt_either_next_member(ckpt_either_json *document, ckpt_either_member *member)
{
    ckpt_ubjson_token key;
    if (!ckpt_either_next(document, &key))
        return false;
    size_t size = key.text.size < sizeof member->key ? key.text.size : 0;
    if (size)
        memcpy(member->key, key.text.data, size);
    member->key[size] = '\0';
    return ckpt_either_next(document, &member->value);
}

/* Both readers bound the depth. */
uint64_t ckpt_either_skip(ckpt_either_json *document, const ckpt_ubjson_token *token)
{
    uint64_t count = 0;
    if (token->type == CKPT_JSON_ARRAY || token->type == CKPT_JSON_OBJECT)
        for (ckpt_ubjson_token inner; ckpt_either_next(document, &inner); count++)
            ckpt_either_skip(document, &inner);
    return count;
}
