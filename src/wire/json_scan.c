#include "wire/json_scan.h"

#include <endian.h>

enum { UNIT_ESCAPE_SIZE = 6 };

/* A table, since digits and letters follow each other in no order that a branch could learn. */
static bool is_hex(uint8_t byte)
{
    static const bool digits[UINT8_MAX + 1] = {
        ['0'] = 1, ['1'] = 1, ['2'] = 1, ['3'] = 1, ['4'] = 1, ['5'] = 1, ['6'] = 1, ['7'] = 1,
        ['8'] = 1, ['9'] = 1, ['a'] = 1, ['b'] = 1, ['c'] = 1, ['d'] = 1, ['e'] = 1, ['f'] = 1,
        ['A'] = 1, ['B'] = 1, ['C'] = 1, ['D'] = 1, ['E'] = 1, ['F'] = 1};
    return digits[byte];
}

static const uint8_t *scan_hex(ckpt_json_scan *scan, const uint8_t *at, int count)
{
    for (; count > 0; count--, at++)
        if (at == scan->end || !is_hex(*at))
            return ckpt_json_stop(scan, at, "a JSON \\u escape lacks a hexadecimal digit");
    return at;
}

/* The escape of a low surrogate, which must follow that of a high one. */
static const uint8_t *scan_low_surrogate(ckpt_json_scan *scan, const uint8_t *at,
                                         const char *reason)
{
    static const char *const allowed[] = {"\\", "u", "dD", "cdefCDEF"};
    for (size_t i = 0; i < CKPT_COUNT(allowed); i++, at++)
        if (at == scan->end || !*at || !strchr(allowed[i], *at))
            return ckpt_json_stop(scan, at, reason);
    return scan_hex(scan, at, 2);
}

/* From the first of the four digits. */
static const uint8_t *scan_code_unit(ckpt_json_scan *scan, const uint8_t *at)
{
    const char *lone = "a JSON string holds half of a surrogate pair";
    bool is_surrogate = scan->dialect == CKPT_JSON_STRICT && scan->end - at >= 2 &&
                        (at[0] | 0x20) == 'd' && is_hex(at[1]) && at[1] >= '8';
    if (is_surrogate && (at[1] | 0x20) >= 'c')
        return ckpt_json_stop(scan, at + 1, lone);
    at = scan_hex(scan, at, 4);
    return at && is_surrogate ? scan_low_surrogate(scan, at, lone) : at;
}

/* Python writes all text outside ASCII as runs of these. Surrogates are left to the slow path. */
static const uint8_t *pass_unit_escapes(const uint8_t *at, const uint8_t *end)
{
    for (; end - at >= UNIT_ESCAPE_SIZE; at += UNIT_ESCAPE_SIZE) {
        if (at[0] != '\\' || at[1] != 'u' || !is_hex(at[2]) || !is_hex(at[3]) || !is_hex(at[4]) ||
            !is_hex(at[5]) || ((at[2] | 0x20) == 'd' && at[3] >= '8'))
            break;
    }
    return at;
}

const uint8_t *ckpt_json_scan_escape(ckpt_json_scan *scan, const uint8_t *at)
{
    static const bool stands_alone[UINT8_MAX + 1] = {
        ['"'] = true, ['\\'] = true, ['/'] = true, ['b'] = true,
        ['f'] = true, ['n'] = true,  ['r'] = true, ['t'] = true};
    scan->has_escapes = true;
    if (scan->end - at > 1 && stands_alone[at[1]])
        return at + 2;
    const uint8_t *after = pass_unit_escapes(at, scan->end);
    if (after > at)
        return after;
    if (++at == scan->end || *at != 'u')
        return ckpt_json_stop(scan, at, "a JSON string holds an unknown escape");
    return scan_code_unit(scan, at + 1);
}

/* Byte by byte, because a character that is cut must be told from one that is invalid. */
CKPT_JSON_HOT const uint8_t *scan_character(ckpt_json_scan *scan, const uint8_t *at)
{
    const char *invalid = "a JSON string is not valid UTF-8";
    uint8_t lead = *at;
    if (lead < 0xc2 || lead > 0xf4)
        return ckpt_json_stop(scan, at, invalid);
    /* These bounds keep out overlong forms, surrogates and all beyond U+10FFFF. */
    uint8_t least = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    uint8_t most = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    if (++at == scan->end || *at < least || *at > most)
        return ckpt_json_stop(scan, at, invalid);
    if (lead >= 0xe0 && (++at == scan->end || (*at & 0xc0) != 0x80))
        return ckpt_json_stop(scan, at, invalid);
    if (lead >= 0xf0 && (++at == scan->end || (*at & 0xc0) != 0x80))
        return ckpt_json_stop(scan, at, invalid);
    return at + 1;
}

typedef uint8_t byte_vector __attribute__((vector_size(16)));
typedef uint64_t word_vector __attribute__((vector_size(16)));
typedef int8_t mark_vector __attribute__((vector_size(16)));

CKPT_JSON_HOT byte_vector load_vector(const uint8_t *at)
{
    byte_vector bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

CKPT_JSON_HOT mark_vector begins_with(byte_vector bytes, uint8_t high_bits)
{
    return (bytes & high_bits) == high_bits;
}

/* Marks the bytes that end plain text, break UTF-8, or begin one of the rare four-byte forms. */
CKPT_JSON_HOT mark_vector mark_stops(const uint8_t *at)
{
    byte_vector bytes = load_vector(at), before = load_vector(at - 1);
    mark_vector must_continue = begins_with(before, 0xc0) | begins_with(load_vector(at - 2), 0xe0);
    mark_vector continues = (bytes & 0xc0) == 0x80;
    /* E0 must go on with A0 or more, and ED with less. */
    byte_vector refused_lead = 0xe0 | ((byte_vector)begins_with(bytes, 0x20) & 0x0d);
    return (must_continue ^ continues) | (before == refused_lead) | ((bytes & 0xfe) == 0xc0) |
           begins_with(bytes, 0xf0) | ((bytes & 0xe0) == 0) | (bytes == '"') | (bytes == '\\');
}

/* From the end of a character of two bytes or more. May stop within a character. */
CKPT_JSON_HOT const uint8_t *pass_text(const uint8_t *at, const uint8_t *end)
{
    for (; (size_t)(end - at) >= sizeof(byte_vector); at += sizeof(byte_vector)) {
        mark_vector marks = mark_stops(at);
        uint64_t low = le64toh(((word_vector)marks)[0]), high = le64toh(((word_vector)marks)[1]);
        if (low | high)
            return at + (low ? __builtin_ctzll(low) : 64 + __builtin_ctzll(high)) / 8;
    }
    return at;
}

const uint8_t *ckpt_json_scan_utf8(ckpt_json_scan *scan, const uint8_t *at)
{
    const uint8_t *boundary = scan_character(scan, at);
    if (!boundary)
        return NULL;
    at = pass_text(boundary, scan->end);
    while (at > boundary && at[-1] >= 0x80 && *--at < 0xc0) /* back to where a character begins */
        continue;
    while (at && at < scan->end && *at >= 0x80)
        at = scan_character(scan, at);
    return at;
}

static const char *why_no_value(const uint8_t *at, const uint8_t *end)
{
    ckpt_bytes rest = {at, (size_t)(end - at)};
    if (ckpt_bytes_starts(rest, CKPT_LITERAL("\xef\xbb\xbf")))
        return "JSON must not begin with a byte order mark (BOM)";
    if (ckpt_bytes_starts(rest, CKPT_LITERAL("\xff\xfe")) ||
        ckpt_bytes_starts(rest, CKPT_LITERAL("\xfe\xff")))
        return "JSON must be UTF-8, but this has the byte order mark (BOM) of UTF-16";
    return "a JSON value was expected";
}

const uint8_t *ckpt_json_scan_word(ckpt_json_scan *scan, const uint8_t *at, ckpt_json_type *type)
{
    static const struct {
        const char *text;
        ckpt_json_type type;
    } words[] = {{"null", CKPT_JSON_NULL},       {"false", CKPT_JSON_FALSE},
                 {"true", CKPT_JSON_TRUE},       {"NaN", CKPT_JSON_NUMBER},
                 {"Infinity", CKPT_JSON_NUMBER}, {"-Infinity", CKPT_JSON_NUMBER}};
    for (size_t i = 0; i < CKPT_COUNT(words); i++) {
        const char *text = words[i].text;
        if (*at != (uint8_t)*text ||
            (words[i].type == CKPT_JSON_NUMBER && scan->dialect == CKPT_JSON_STRICT))
            continue;
        for (; *text; text++, at++)
            if (at == scan->end || *at != (uint8_t)*text)
                return ckpt_json_stop(scan, at, "a JSON value is misspelled");
        *type = words[i].type;
        return at;
    }
    return *at == '-' ? ckpt_json_stop(scan, at + 1, "a JSON number lacks a digit")
                      : ckpt_json_stop(scan, at, why_no_value(at, scan->end));
}
