#include "tensorflow/textproto.h"

#include "base/text.h"

enum { END = -1 };

static int peek(const ckpt_textproto *text)
{
    const uint8_t *at = ckpt_cursor_left(&text->cursor) ? ckpt_cursor_peek(&text->cursor, 1) : NULL;
    return at ? *at : END;
}

static bool is_among(int byte, const char *set)
{
    return byte > 0 && strchr(set, byte);
}

static bool is_of_word(int byte)
{
    int letter = byte | ' ';
    return (letter >= 'a' && letter <= 'z') || (byte >= '0' && byte <= '9') ||
           is_among(byte, "_.+-");
}

/* Skips white space and comments, and returns what follows them. */
static int peek_token(ckpt_textproto *text)
{
    for (bool in_comment = false;; text->cursor.offset++) {
        int byte = peek(text);
        in_comment = byte == '#' || (in_comment && byte != '\n');
        if (byte == END || !(in_comment || byte == ' ' || (byte >= '\t' && byte <= '\r')))
            return byte;
    }
}

static bool accept(ckpt_textproto *text, int token)
{
    bool found = peek_token(text) == token;
    text->cursor.offset += found;
    return found;
}

static bool refuse(const ckpt_textproto *text, const char *reason)
{
    return peek(text) == END ? ckpt_cursor_overrun(&text->cursor)
                             : ckpt_cursor_malformed(&text->cursor, reason);
}

static void keep(ckpt_textproto *text, uint32_t byte)
{
    if (text->value_size < sizeof text->value)
        text->value[text->value_size++] = (uint8_t)byte;
}

static void keep_character(ckpt_textproto *text, uint32_t point)
{
    uint8_t character[CKPT_UTF8_LONGEST];
    size_t size = ckpt_utf8_encode(point, character);
    for (size_t i = 0; i < size; i++)
        keep(text, character[i]);
}

static uint32_t read_digits(ckpt_textproto *text, uint32_t base, size_t most)
{
    static const char digits[] = "0123456789abcdef";
    uint32_t number = 0;
    for (; most && peek(text) >= '0'; most--, text->cursor.offset++) {
        const char *digit = memchr(digits, peek(text) | ' ', base);
        if (!digit)
            break;
        number = number * base + (uint32_t)(digit - digits);
    }
    return number;
}

/* Python keeps the backslash of an unknown escape, so a Windows path typed by hand may load. */
static void read_escape(ckpt_textproto *text)
{
    static const char names[] = "abfnrtv?\\'\"", meanings[] = "\a\b\f\n\r\t\v?\\'\"";
    int byte = peek(text);
    bool is_named = is_among(byte, names);
    text->cursor.offset += is_named || is_among(byte, "xuU");
    if (is_named)
        keep(text, (uint8_t)meanings[strchr(names, byte) - names]);
    else if (byte >= '0' && byte <= '7')
        keep(text, read_digits(text, 8, 3));
    else if (byte == 'x')
        keep(text, read_digits(text, 16, 2));
    else if (byte == 'u' || byte == 'U')
        keep_character(text, read_digits(text, 16, byte == 'u' ? 4 : 8));
    else
        keep(text, '\\');
}

/* Strings that follow each other are one. */
static bool read_strings(ckpt_textproto *text)
{
    for (int quote; quote = peek_token(text), quote == '"' || quote == '\'';) {
        text->cursor.offset++;
        for (int byte; (byte = peek(text)) != quote;) {
            if (byte == END || byte == '\n' || byte == '\0')
                return refuse(text, "a string is not closed");
            text->cursor.offset++;
            if (byte == '\\')
                read_escape(text);
            else
                keep(text, (uint32_t)byte);
        }
        text->cursor.offset++;
    }
    return true;
}

static bool read_word(ckpt_textproto *text, const char *also, const char *reason)
{
    text->value_size = 0;
    for (int byte = peek_token(text); is_of_word(byte) || is_among(byte, also); byte = peek(text)) {
        keep(text, (uint32_t)byte);
        text->cursor.offset++;
    }
    return text->value_size || refuse(text, reason);
}

static bool read_name(ckpt_textproto *text)
{
    bool is_extension = accept(text, '[');
    if (!read_word(text, is_extension ? "/" : "", "a field's name is expected"))
        return false;
    char *name = text->levels[text->depth].name;
    size_t size = ckpt_min(text->value_size, CKPT_TEXTPROTO_NAME - 1);
    memcpy(name, text->value, size);
    name[size] = '\0';
    if (is_extension && !accept(text, ']'))
        return refuse(text, "an extension's name is not closed");
    return accept(text, ':') || is_among(peek_token(text), "{<[") ||
           refuse(text, "a colon is expected after a field's name");
}

static bool read_value(ckpt_textproto *text, ckpt_textproto_field *field)
{
    int token = peek_token(text);
    field->name = text->levels[text->depth].name;
    field->depth = text->depth;
    text->levels[text->depth].after_value = true;
    text->value_size = 0;
    bool read = true;
    if (token == '{' || token == '<') {
        if (text->depth == CKPT_TEXTPROTO_DEEPEST)
            return ckpt_cursor_fail(&text->cursor, CKPT_FAULT_LIMIT, "messages nest over 100 deep");
        text->cursor.offset++;
        text->levels[++text->depth].closer = token == '{' ? '}' : '>';
        text->levels[text->depth].after_value = false;
        field->kind = CKPT_TEXTPROTO_OPEN;
    } else if (token == '"' || token == '\'') {
        field->kind = CKPT_TEXTPROTO_STRING;
        read = read_strings(text);
    } else {
        field->kind = CKPT_TEXTPROTO_WORD;
        read = read_word(text, "", "a value is expected");
    }
    field->value = (ckpt_bytes){text->value, text->value_size};
    return read;
}

bool ckpt_textproto_next(ckpt_textproto *text, ckpt_textproto_field *field)
{
    while (!ckpt_cursor_failed(&text->cursor)) {
        bool *in_list = &text->levels[text->depth].in_list;
        if (*in_list && accept(text, ','))
            return read_value(text, field);
        if (*in_list && !accept(text, ']'))
            return refuse(text, "a list is not closed");
        *in_list = false;
        if (text->levels[text->depth].after_value && !accept(text, ','))
            accept(text, ';');
        if (peek_token(text) == END && text->depth == 0)
            return false;
        *field = (ckpt_textproto_field){.offset = text->cursor.offset};
        if (text->depth && accept(text, text->levels[text->depth].closer)) {
            field->kind = CKPT_TEXTPROTO_CLOSE;
            field->depth = --text->depth;
            field->name = text->levels[text->depth].name;
            return true;
        }
        if (!read_name(text))
            return false;
        *in_list = accept(text, '[');
        if (!*in_list || peek_token(text) != ']')
            return read_value(text, field);
        text->levels[text->depth].after_value = true;
    }
    return false;
}
