/*
 * JSON's strings, numbers and words in memory, for json_pull.c alone. Each scanner returns the end
 * of what it accepted, or NULL after noting why it stopped.
 */
#ifndef CKPT_WIRE_JSON_SCAN_H
#define CKPT_WIRE_JSON_SCAN_H

#include "wire/json.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define CKPT_JSON_HOT static inline __attribute__((always_inline))
#define CKPT_EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

typedef struct {
    const uint8_t *end;
    bool is_final; /* nothing follows `end`, so a number that touches it is whole */
    ckpt_json_dialect dialect;
    bool has_escapes;
    ckpt_fault_kind fault;
    const uint8_t *stop;
    const char *reason;
} ckpt_json_scan;

/* Stopping at the end is a cut, whatever was expected there. */
static inline const uint8_t *ckpt_json_stop(ckpt_json_scan *scan, const uint8_t *at,
                                            const char *reason)
{
    scan->fault = at == scan->end ? CKPT_FAULT_CUT : CKPT_FAULT_MALFORMED;
    scan->stop = at;
    scan->reason = reason;
    return NULL;
}

/* From a backslash in a string. */
const uint8_t *ckpt_json_scan_escape(ckpt_json_scan *scan, const uint8_t *at);

/* From a byte outside ASCII in a string: its character, and perhaps more text. */
const uint8_t *ckpt_json_scan_utf8(ckpt_json_scan *scan, const uint8_t *at);

/* Any value that is no string, array, object or finite number. */
const uint8_t *ckpt_json_scan_word(ckpt_json_scan *scan, const uint8_t *at, ckpt_json_type *type);

/* To the next quote, backslash, control character or byte outside ASCII. */
CKPT_JSON_HOT const uint8_t *ckpt_json_pass_plain(const uint8_t *at, const uint8_t *end)
{
#ifdef __SSE2__
    for (; end - at >= 16; at += 16) {
        __m128i bytes = _mm_loadu_si128((const void *)at);
        __m128i marks = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')),
                                     _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')));
        int found =
            _mm_movemask_epi8(_mm_or_si128(marks, _mm_cmplt_epi8(bytes, _mm_set1_epi8(' '))));
        if (found)
            return at + __builtin_ctz(found);
    }
#endif
    for (; end - at >= 8; at += 8) {
        /* A borrow can mark bytes wrongly, but only above one that is marked rightly. */
        uint64_t word = ckpt_load_u64le(at);
        uint64_t found = word | (word - CKPT_EACH_BYTE(' ')) |
                         ((word ^ CKPT_EACH_BYTE('"')) - CKPT_EACH_BYTE(1)) |
                         ((word ^ CKPT_EACH_BYTE('\\')) - CKPT_EACH_BYTE(1));
        found &= CKPT_EACH_BYTE(0x80);
        if (found)
            return at + __builtin_ctzll(found) / 8;
    }
    while (at < end && *at >= ' ' && *at < 0x80 && *at != '"' && *at != '\\')
        at++;
    return at;
}

/* From the opening quote. */
CKPT_JSON_HOT const uint8_t *ckpt_json_scan_string(ckpt_json_scan *scan, const uint8_t *at)
{
    scan->has_escapes = false;
    for (at++; at;) {
        at = ckpt_json_pass_plain(at, scan->end);
        if (at == scan->end || *at < ' ')
            return ckpt_json_stop(scan, at, "a JSON string holds a control character");
        if (*at == '"')
            return at + 1;
        at = *at == '\\' ? ckpt_json_scan_escape(scan, at) : ckpt_json_scan_utf8(scan, at);
    }
    return NULL;
}

static inline bool ckpt_json_is_digit(uint8_t byte)
{
    return byte >= '0' && byte <= '9';
}

CKPT_JSON_HOT const uint8_t *ckpt_json_pass_digits(const uint8_t *at, const uint8_t *end)
{
    for (; end - at >= 8; at += 8) {
        uint64_t values = ckpt_load_u64le(at) ^ CKPT_EACH_BYTE('0');
        uint64_t found = (values | (values + CKPT_EACH_BYTE(0x80 - 10))) & CKPT_EACH_BYTE(0x80);
        if (found)
            return at + __builtin_ctzll(found) / 8;
    }
    while (at < end && ckpt_json_is_digit(*at))
        at++;
    return at;
}

/* One digit or more. */
CKPT_JSON_HOT const uint8_t *ckpt_json_scan_digits(ckpt_json_scan *scan, const uint8_t *at)
{
    const uint8_t *after = ckpt_json_pass_digits(at, scan->end);
    return after > at ? after : ckpt_json_stop(scan, at, "a JSON number lacks a digit");
}

/* From the first digit. */
CKPT_JSON_HOT const uint8_t *ckpt_json_scan_number(ckpt_json_scan *scan, const uint8_t *at)
{
    const uint8_t *end = scan->end;
    at = *at == '0' ? at + 1 : ckpt_json_pass_digits(at, end);
    if (at < end && *at == '.')
        at = ckpt_json_scan_digits(scan, at + 1);
    if (at && at < end && (*at | 0x20) == 'e') {
        bool has_sign = end - at > 1 && (at[1] == '+' || at[1] == '-');
        at = ckpt_json_scan_digits(scan, at + 1 + has_sign);
    }
    return at == end && !scan->is_final ? ckpt_json_stop(scan, at, NULL) : at;
}

#endif
