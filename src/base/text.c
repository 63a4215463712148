#include "base/text.h"

#include <fnmatch.h>

#include "base/list.h"

bool ckpt_text_matches(const char *text, const char *pattern)
{
    /* Every format tries its patterns on every file, and nearly all are a name or "*.suffix". */
    const char *tail = pattern + (pattern[0] == '*');
    size_t plain = strcspn(tail, "*?[\\");
    if (tail[plain] == '\0')
        return tail == pattern ? strcmp(text, tail) == 0 : ckpt_text_ends(text, tail);
    if (tail == pattern && strncmp(text, pattern, plain) != 0)
        return false;
    return fnmatch(pattern, text, 0) == 0;
}

bool ckpt_text_matches_any(const char *text, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (ckpt_text_matches(text, *patterns))
            return true;
    return false;
}

const char *ckpt_glob_quote(ckpt_arena *arena, const char *text)
{
    ckpt_buffer pattern = {0};
    for (; *text; text++) {
        if (strchr("*?[\\", *text))
            ckpt_buffer_append(arena, &pattern, CKPT_LITERAL("\\"));
        ckpt_buffer_append(arena, &pattern, (ckpt_bytes){(const uint8_t *)text, 1});
    }
    return ckpt_arena_text(arena, ckpt_buffer_bytes(&pattern));
}

const char *ckpt_path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *ckpt_path_join(ckpt_arena *arena, const char *folder, const char *name)
{
    bool separate = folder[0] && name[0] && !ckpt_text_ends(folder, "/");
    return ckpt_arena_printf(arena, "%s%s%s", folder, separate ? "/" : "", name);
}

const char *ckpt_path_beside(ckpt_arena *arena, const char *path, const char *name)
{
    return ckpt_arena_printf(arena, "%.*s%s", (int)(ckpt_path_name(path) - path), path, name);
}

const char *ckpt_path_trim(ckpt_arena *arena, const char *path)
{
    ckpt_bytes trimmed = ckpt_bytes_of(path);
    while (trimmed.size > 1 && trimmed.data[trimmed.size - 1] == '/')
        trimmed.size--;
    return ckpt_arena_text(arena, trimmed);
}

const char *ckpt_path_below(const char *folder, const char *path)
{
    if (ckpt_text_is(folder, "."))
        return ckpt_text_is(path, ".") || path[0] == '/' ? NULL : path;
    size_t size = strlen(folder);
    size -= ckpt_text_ends(folder, "/");
    return strncmp(path, folder, size) == 0 && path[size] == '/' && path[size + 1] ? path + size + 1
                                                                                   : NULL;
}

bool ckpt_path_stays_inside(const char *path)
{
    for (ckpt_bytes rest = ckpt_bytes_of(path); rest.size;)
        if (ckpt_bytes_is(ckpt_bytes_split(&rest, '/'), ".."))
            return false;
    return path[0] != '/';
}

size_t ckpt_utf8_character(ckpt_bytes bytes)
{
    if (bytes.size == 0)
        return 0;
    uint8_t lead = bytes.data[0];
    if (lead < 0x80)
        return 1;
    size_t size = 2 + (size_t)(lead >= 0xe0) + (size_t)(lead >= 0xf0);
    if (lead < 0xc2 || lead > 0xf4 || size > bytes.size)
        return 0;
    uint32_t point = lead & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes.data[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (bytes.data[i] & 0x3f);
    }
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return point >= least[size] && point <= 0x10ffff && !surrogate ? size : 0;
}

size_t ckpt_utf8_encode(uint32_t point, uint8_t *out)
{
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t size = 1 + (size_t)(point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    for (size_t i = size - 1; i > 0; i--, point >>= 6)
        out[i] = 0x80 | (point & 0x3f);
    out[0] = (uint8_t)(leads[size] | point);
    return size;
}

size_t ckpt_utf8_valid_size(ckpt_bytes bytes)
{
    const uint64_t high_bits = UINT64_C(0x8080808080808080);
    size_t at = 0;
    for (size_t step = 1; step && at < bytes.size; at += step) {
        bool ascii = bytes.size - at >= 8 && !(ckpt_load_u64le(bytes.data + at) & high_bits);
        step = ascii ? 8 : ckpt_utf8_character(ckpt_bytes_after(bytes, at));
    }
    return at;
}

static bool starts_with_surrogate(ckpt_bytes text)
{
    return text.size >= 3 && text.data[0] == 0xed && (text.data[1] & 0xe0) == 0xa0 &&
           (text.data[2] & 0xc0) == 0x80;
}

size_t ckpt_python_utf8_valid_size(ckpt_bytes bytes)
{
    for (size_t at = 0;; at += 3) {
        at += ckpt_utf8_valid_size(ckpt_bytes_after(bytes, at));
        if (!starts_with_surrogate(ckpt_bytes_after(bytes, at)))
            return at;
    }
}

static int hex_digit(uint8_t digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    digit |= 0x20;
    return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

bool ckpt_hex_decode(ckpt_bytes digits, uint8_t *bytes, size_t size)
{
    if (digits.size != 2 * size)
        return false;
    for (size_t i = 0; i < size; i++) {
        int high = hex_digit(digits.data[2 * i]);
        int low = hex_digit(digits.data[2 * i + 1]);
        if (high < 0 || low < 0)
            return false;
        bytes[i] = (uint8_t)(high << 4 | low);
    }
    return true;
}

const char *ckpt_hex_encode(ckpt_arena *arena, ckpt_bytes bytes)
{
    char *digits = ckpt_arena_array(arena, bytes.size + 1, 2);
    for (size_t i = 0; digits && i < bytes.size; i++)
        (void)snprintf(digits + 2 * i, 3, "%02x", bytes.data[i]);
    return digits ? digits : "";
}

static int base64_digit(uint8_t digit)
{
    if (digit >= 'A' && digit <= 'Z')
        return digit - 'A';
    if (digit >= 'a' && digit <= 'z')
        return digit - 'a' + 26;
    if (digit >= '0' && digit <= '9')
        return digit - '0' + 52;
    if (digit == '+' || digit == '-')
        return 62;
    return digit == '/' || digit == '_' ? 63 : -1;
}

bool ckpt_base64_decode(ckpt_bytes text, uint8_t *bytes, size_t capacity, size_t *size)
{
    while (text.size && text.data[text.size - 1] == '=')
        text.size--;
    if (text.size % 4 == 1 || text.size * 3 / 4 > capacity)
        return false;
    uint32_t bits = 0;
    unsigned held = 0;
    *size = 0;
    for (size_t i = 0; i < text.size; i++) {
        int digit = base64_digit(text.data[i]);
        if (digit < 0)
            return false;
        bits = bits << 6 | (uint32_t)digit;
        held += 6;
        if (held >= 8) {
            held -= 8;
            bytes[(*size)++] = (uint8_t)(bits >> held);
        }
    }
    return true;
}

/* Whether a report would show the word as it is: then plain quotes keep it safe. */
static bool is_printable(ckpt_bytes word)
{
    for (size_t i = 0; i < word.size; i++) {
        uint8_t byte = word.data[i];
        /* C2 leads the C1 controls and E2 the marks that reorder a line. */
        if (byte < ' ' || byte == 0x7f || byte == 0xc2 || byte == 0xe2)
            return false;
    }
    return ckpt_utf8_valid_size(word) == word.size;
}

const char *ckpt_shell_quote(ckpt_arena *arena, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=./:@,%";
    if (word[0] && word[0] != '=' && word[strspn(word, plain)] == '\0')
        return ckpt_arena_string(arena, word);
    bool printable = is_printable(ckpt_bytes_of(word));
    ckpt_buffer quoted = {0};
    ckpt_buffer_append(arena, &quoted, ckpt_bytes_of(printable ? "'" : "$'"));
    for (; *word; word++) {
        char piece[8] = {*word};
        if (printable && *word == '\'')
            memcpy(piece, "'\\''", 5);
        else if (!printable && !strchr(plain, *word))
            (void)snprintf(piece, sizeof piece, "\\%03o", (uint8_t)*word);
        ckpt_buffer_append(arena, &quoted, ckpt_bytes_of(piece));
    }
    ckpt_buffer_append(arena, &quoted, CKPT_LITERAL("'"));
    return ckpt_arena_text(arena, ckpt_buffer_bytes(&quoted));
}

const char *ckpt_shell_path(ckpt_arena *arena, const char *path)
{
    return ckpt_shell_quote(arena, path[0] == '-' ? ckpt_path_join(arena, ".", path) : path);
}

ckpt_phrase ckpt_size_text(uint64_t size)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    if (size < CKPT_KIB)
        return ckpt_count_text(size, "byte");
    size_t unit = 0;
    for (; size >= CKPT_MIB; size /= CKPT_KIB)
        unit++;
    unsigned tenths = (unsigned)((size * 10 + CKPT_KIB / 2) / CKPT_KIB);
    ckpt_phrase phrase;
    if (tenths < 100)
        (void)snprintf(phrase.text, sizeof phrase.text, "%u.%u %s", tenths / 10, tenths % 10,
                       units[unit]);
    else
        (void)snprintf(phrase.text, sizeof phrase.text, "%u %s", (tenths + 5) / 10, units[unit]);
    return phrase;
}

ckpt_phrase ckpt_count_text(uint64_t count, const char *noun)
{
    char digits[24];
    int left = snprintf(digits, sizeof digits, "%" PRIu64, count);
    ckpt_phrase phrase;
    size_t at = 0;
    for (const char *digit = digits; left--; digit++) {
        phrase.text[at++] = *digit;
        if (left && left % 3 == 0)
            phrase.text[at++] = ',';
    }
    (void)snprintf(phrase.text + at, sizeof phrase.text - at, "%s%s%s", noun[0] ? " " : "", noun,
                   count == 1 || !noun[0] ? "" : "s");
    return phrase;
}

ckpt_phrase ckpt_errno_text(int number)
{
    char buffer[sizeof(ckpt_phrase)];
    ckpt_phrase phrase;
    (void)snprintf(phrase.text, sizeof phrase.text, "%s",
                   strerror_r(number, buffer, sizeof buffer));
    return phrase;
}
