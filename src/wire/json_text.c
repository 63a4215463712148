/* The text of tokens. The scanner has accepted their escapes, so nothing is checked again. */
#include "base/text.h"
#include "wire/json_pull.h"

enum { UNIT_ESCAPE_SIZE = 6 };

static uint32_t code_unit(const uint8_t *escape)
{
    uint32_t unit = 0;
    for (size_t i = 2; i < UNIT_ESCAPE_SIZE; i++)
        unit = unit << 4 | ((escape[i] & 0xfU) + (escape[i] > '9' ? 9 : 0));
    return unit;
}

static uint32_t take_code_point(ckpt_bytes *rest)
{
    uint32_t high = code_unit(rest->data);
    *rest = ckpt_bytes_after(*rest, UNIT_ESCAPE_SIZE);
    if ((high & 0xfc00) != 0xd800 || !ckpt_bytes_starts(*rest, CKPT_LITERAL("\\u")))
        return high;
    uint32_t low = code_unit(rest->data);
    if ((low & 0xfc00) != 0xdc00)
        return high;
    *rest = ckpt_bytes_after(*rest, UNIT_ESCAPE_SIZE);
    return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
}

/* Decodes one escape or one plain byte. */
static size_t take_piece(ckpt_bytes *rest, uint8_t *out)
{
    static const uint8_t meanings[UINT8_MAX + 1] = {
        ['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
        ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    bool escaped = rest->data[0] == '\\';
    if (escaped && rest->data[1] == 'u')
        return ckpt_utf8_encode(take_code_point(rest), out);
    *out = escaped ? meanings[rest->data[1]] : rest->data[0];
    *rest = ckpt_bytes_after(*rest, escaped ? 2 : 1);
    return 1;
}

size_t ckpt_json_unescape(const ckpt_json_token *token, uint8_t *out)
{
    ckpt_bytes rest = token->spelling;
    if (!token->has_escapes && rest.size) {
        memcpy(out, rest.data, rest.size);
        return rest.size;
    }
    size_t size = 0;
    while (rest.size)
        size += take_piece(&rest, out + size);
    return size;
}

ckpt_bytes ckpt_json_token_text(const ckpt_json_token *token, ckpt_arena *arena)
{
    uint8_t *text = ckpt_arena_alloc(arena, (uint64_t)token->spelling.size + 1);
    if (!text)
        return CKPT_LITERAL("");
    size_t size = ckpt_json_unescape(token, text);
    text[size] = '\0';
    return (ckpt_bytes){text, size};
}

bool ckpt_json_token_is(const ckpt_json_token *token, const char *text)
{
    if (token->type != CKPT_JSON_STRING)
        return false;
    if (!token->has_escapes)
        return ckpt_bytes_is(token->spelling, text);
    ckpt_bytes wanted = ckpt_bytes_of(text);
    for (ckpt_bytes rest = token->spelling; rest.size;) {
        uint8_t piece[CKPT_UTF8_LONGEST];
        size_t size = take_piece(&rest, piece);
        if (!ckpt_bytes_starts(wanted, (ckpt_bytes){piece, size}))
            return false;
        wanted = ckpt_bytes_after(wanted, size);
    }
    return wanted.size == 0;
}
