/* https://docs.python.org/3/reference/lexical_analysis.html, for Python 2 and 3 alike. */
#include "python/source.h"

#include "base/text.h"

static bool declares_encoding(ckpt_bytes source)
{
    for (int i = 0; i < 2; i++) {
        ckpt_bytes line = ckpt_bytes_split(&source, '\n');
        if (ckpt_bytes_contain(line, "coding:") || ckpt_bytes_contain(line, "coding="))
            return !ckpt_bytes_contain(line, "utf") && !ckpt_bytes_contain(line, "UTF");
    }
    return false;
}

/* Python lets a comment hold any bytes but NUL, such as a name that an editor saved in Latin-1. */
uint64_t ckpt_source_first_binary(ckpt_bytes source)
{
    const uint8_t *nul = memchr(source.data, 0, source.size);
    if (nul)
        return (uint64_t)(nul - source.data);
    for (ckpt_bytes rest = declares_encoding(source) ? (ckpt_bytes){0} : source; rest.size;) {
        ckpt_bytes line = ckpt_bytes_split(&rest, '\n');
        size_t valid_size = ckpt_utf8_valid_size(line);
        if (valid_size < line.size && !memchr(line.data, '#', valid_size))
            return (uint64_t)(line.data - source.data) + valid_size;
    }
    return CKPT_UNKNOWN;
}

typedef enum { STRING_CLOSED, STRING_CUT, STRING_UNCLEAR } string_end;

/* Since Python 3.12 a field of an f-string may hold the same quote, which only a parser follows. */
static string_end skip_string(ckpt_bytes *rest, bool is_formatted)
{
    const uint8_t quotes[] = {rest->data[0], rest->data[0], rest->data[0]};
    ckpt_bytes closer = {quotes, sizeof quotes};
    if (!ckpt_bytes_starts(*rest, closer))
        closer.size = 1;
    int64_t braces = 0;
    for (*rest = ckpt_bytes_after(*rest, closer.size); rest->size;) {
        uint8_t letter = rest->data[0];
        if (ckpt_bytes_starts(*rest, closer)) {
            *rest = ckpt_bytes_after(*rest, closer.size);
            return is_formatted && braces ? STRING_UNCLEAR : STRING_CLOSED;
        }
        if (letter == '\n' && closer.size == 1)
            return STRING_UNCLEAR;
        braces += (letter == '{') - (letter == '}');
        *rest = ckpt_bytes_after(*rest, letter == '\\' ? 2 : 1);
    }
    return STRING_CUT;
}

static bool is_among(uint8_t letter, const char *letters)
{
    return letter && strchr(letters, letter);
}

bool ckpt_source_breaks_off(ckpt_bytes source)
{
    int64_t depth = 0;
    uint8_t last = 0, before_last = 0; /* of the code, without spaces and comments */
    for (ckpt_bytes rest = source; rest.size;) {
        uint8_t letter = rest.data[0];
        if (letter == '#') {
            ckpt_bytes_split(&rest, '\n');
            continue;
        }
        if (is_among(letter, "'\"")) {
            string_end end =
                skip_string(&rest, is_among(last, "fFtT") || is_among(before_last, "fFtT"));
            if (end != STRING_CLOSED)
                return end == STRING_CUT;
        } else {
            depth += is_among(letter, "([{") - is_among(letter, ")]}");
            rest = ckpt_bytes_after(rest, 1);
        }
        if (letter > ' ') {
            before_last = is_among(letter, "rR") ? last : 0;
            last = letter;
        }
    }
    return depth > 0 || is_among(last, ":\\=");
}
