/*
 * SHA256SUMS and NAME.sha256, and the same for SHA-512, in the spellings of the usual tools:
 *
 *     HEX  NAME, HEX *NAME      GNU; a leading backslash means that NAME has escapes
 *     SHA256 (NAME) = HEX       BSD; OpenSSL writes SHA256(NAME)= HEX or SHA2-256(NAME)= HEX
 *     HEX                       in NAME.sha256, perhaps among the prose of certutil
 *
 * Any case, CRLF, a byte order mark, UTF-16 from PowerShell, comments and the armour of a signature
 * are accepted. The signature is not checked, and a list that lost whole lines looks complete.
 */
#include "common/model_names.h"
#include "common/outer_records.h"
#include "sums/listed.h"

#define USUAL_NAME "SHA256SUMS"

/* A line that has this many digits in a row at either end was meant to hold a hash. */
enum { TELLING_DIGITS = 16 };

static const char *const sidecar_suffixes[] = {".sha256", ".sha256sum", ".sha256.txt",
                                               ".sha512", ".sha512sum", ".sha512.txt"};

typedef struct {
    ckpt_digest digest;
    const char *name; /* "" if the line has none */
    uint64_t line;
} row;

typedef struct {
    ckpt_job *job;
    ckpt_arena *arena;
    ckpt_entry *file;
    const char *companion; /* NAME for NAME.sha256, otherwise NULL */
    CKPT_LIST(row) rows;
    uint64_t bad_line; /* the first, or 0 */
    bool is_cut;       /* within that line */
} sum_list;

static bool ends_in_any_case(const char *name, const char *suffix)
{
    size_t size = strlen(name), wanted = strlen(suffix);
    for (size_t i = 0; wanted <= size && i < wanted; i++) {
        char letter = name[size - wanted + i];
        if ((letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter) != suffix[i])
            return false;
    }
    return wanted <= size;
}

static size_t sidecar_suffix_size(const char *name)
{
    for (size_t i = 0; i < CKPT_COUNT(sidecar_suffixes); i++)
        if (ends_in_any_case(name, sidecar_suffixes[i]))
            return strlen(sidecar_suffixes[i]);
    return 0;
}

static const char *companion_of(ckpt_job *job, const char *name)
{
    size_t size = strlen(name), suffix_size = sidecar_suffix_size(name);
    return suffix_size && suffix_size < size
               ? ckpt_arena_printf(ckpt_scratch(job), "%.*s", (int)(size - suffix_size), name)
               : NULL;
}

static ckpt_bytes decode(ckpt_arena *arena, ckpt_bytes bytes)
{
    bool is_little = ckpt_bytes_starts(bytes, CKPT_LITERAL("\xff\xfe"));
    if (!is_little && !ckpt_bytes_starts(bytes, CKPT_LITERAL("\xfe\xff")))
        return bytes;
    uint16_t (*load)(const uint8_t *) = is_little ? ckpt_load_u16le : ckpt_load_u16be;
    ckpt_buffer text = {0};
    for (size_t at = 0; at + 2 <= bytes.size; at += 2) {
        uint32_t point = load(bytes.data + at);
        if (point >> 10 == 0xd800 >> 10 && at + 4 <= bytes.size) {
            at += 2;
            point = 0x10000 + ((point & 0x3ff) << 10 | (load(bytes.data + at) & 0x3ff));
        }
        uint8_t character[CKPT_UTF8_LONGEST];
        ckpt_buffer_append(arena, &text,
                           (ckpt_bytes){character, ckpt_utf8_encode(point, character)});
    }
    return ckpt_buffer_bytes(&text);
}

static ckpt_bytes without(ckpt_bytes bytes, const char *prefix)
{
    return ckpt_bytes_after(bytes,
                            ckpt_bytes_starts(bytes, ckpt_bytes_of(prefix)) * strlen(prefix));
}

static bool is_digit(uint8_t byte)
{
    return byte && strchr("0123456789abcdefABCDEF", byte);
}

static ckpt_bytes leading_digits(ckpt_bytes line)
{
    size_t size = 0;
    while (size < line.size && is_digit(line.data[size]))
        size++;
    return ckpt_bytes_first(line, size);
}

static ckpt_bytes trailing_digits(ckpt_bytes line)
{
    size_t start = line.size;
    while (start && is_digit(line.data[start - 1]))
        start--;
    return ckpt_bytes_after(line, start);
}

static const char *unescape(ckpt_arena *arena, ckpt_bytes name)
{
    ckpt_buffer plain = {0};
    for (size_t i = 0; i < name.size; i++) {
        uint8_t byte = name.data[i];
        if (byte == '\\' && ++i < name.size)
            byte = name.data[i] == 'n' ? '\n' : name.data[i] == 'r' ? '\r' : name.data[i];
        ckpt_buffer_append(arena, &plain, (ckpt_bytes){&byte, 1});
    }
    return ckpt_arena_text(arena, ckpt_buffer_bytes(&plain));
}

static bool parse_gnu(ckpt_bytes line, ckpt_digest *digest, ckpt_bytes *name)
{
    line = without(line, "sha256:");
    ckpt_bytes digits = leading_digits(line), rest = ckpt_bytes_after(line, digits.size);
    if (!ckpt_digest_parse(digits, digest) ||
        (rest.size && rest.data[0] != ' ' && rest.data[0] != '\t'))
        return false;
    rest = ckpt_bytes_after(rest, 1);
    *name = ckpt_bytes_after(rest, rest.size && (rest.data[0] == ' ' || rest.data[0] == '*'));
    return true;
}

/* What follows the tag of a BSD line; nothing for another line, or another algorithm. */
static ckpt_bytes after_tag(ckpt_bytes line)
{
    static const char *const tags[] = {"SHA256", "SHA2-256", "SHA-256", "sha256",
                                       "SHA512", "SHA2-512", "SHA-512", "sha512"};
    for (size_t i = 0; i < CKPT_COUNT(tags); i++) {
        ckpt_bytes rest = without(without(line, tags[i]), " ");
        if (ckpt_bytes_starts(line, ckpt_bytes_of(tags[i])) && rest.size && rest.data[0] == '(')
            return rest;
    }
    return (ckpt_bytes){0};
}

static bool parse_bsd(ckpt_bytes line, ckpt_digest *digest, ckpt_bytes *name)
{
    ckpt_bytes rest = ckpt_bytes_trim(after_tag(line)), digits = trailing_digits(rest);
    rest = ckpt_bytes_trim(ckpt_bytes_first(rest, rest.size - digits.size));
    if (!ckpt_digest_parse(digits, digest) || !ckpt_bytes_ends(rest, CKPT_LITERAL("=")))
        return false;
    rest = ckpt_bytes_trim(ckpt_bytes_first(rest, rest.size - 1));
    *name = ckpt_bytes_after(ckpt_bytes_first(rest, rest.size - 1), 1);
    return ckpt_bytes_ends(rest, CKPT_LITERAL(")"));
}

/* Blanks at the end may belong to a name. */
static ckpt_bytes trim_line(ckpt_bytes line)
{
    line = without(line, "\xef\xbb\xbf");
    while (line.size && (line.data[0] == ' ' || line.data[0] == '\t'))
        line = ckpt_bytes_after(line, 1);
    while (ckpt_bytes_ends(line, CKPT_LITERAL("\r")))
        line.size--;
    return line;
}

ckpt_bytes ckpt_listed_name(ckpt_bytes line)
{
    ckpt_digest digest;
    ckpt_bytes name;
    line = without(trim_line(line), "\\");
    return parse_gnu(line, &digest, &name) || parse_bsd(line, &digest, &name) ? name
                                                                              : (ckpt_bytes){0};
}

/* False for a line that was meant to hold a hash and does not. */
static bool read_line(sum_list *list, ckpt_bytes line, uint64_t number)
{
    line = trim_line(line);
    if (line.size == 0 || line.data[0] == '#')
        return true;
    bool has_escapes = line.data[0] == '\\';
    line = without(line, "\\");
    row next = {.line = number};
    ckpt_bytes name;
    if (memchr(line.data, 0, line.size))
        return false;
    if (!parse_gnu(line, &next.digest, &name) && !parse_bsd(line, &next.digest, &name))
        return leading_digits(line).size < TELLING_DIGITS && after_tag(line).size == 0 &&
               leading_digits(line).size < line.size;
    next.name = has_escapes ? unescape(list->arena, name) : ckpt_arena_text(list->arena, name);
    return CKPT_PUSH(list->arena, &list->rows, next) && (name.size || list->companion);
}

static void read_lines(sum_list *list, ckpt_bytes rest)
{
    uint8_t newline = ckpt_bytes_contain(rest, "\n") ? '\n' : '\r';
    bool has_final_newline = ckpt_bytes_ends(rest, (ckpt_bytes){&newline, 1});
    for (uint64_t number = 1; rest.size; number++) {
        ckpt_bytes line = ckpt_bytes_split(&rest, newline);
        if (!read_line(list, line, number) && !list->bad_line) {
            list->bad_line = number;
            list->is_cut = !rest.size && !has_final_newline;
        }
    }
}

/* The path from the list's folder, for one that was written on Windows or in a folder above. */
static const char *respell(const sum_list *list, const char *name)
{
    ckpt_bytes trimmed = ckpt_bytes_trim(ckpt_bytes_of(name));
    char *path = ckpt_arena_array(list->arena, trimmed.size + 2, 1);
    if (!path)
        return "";
    path[0] = '/';
    for (size_t i = 0; i < trimmed.size; i++)
        path[i + 1] = (char)(trimmed.data[i] == '\\' ? '/' : trimmed.data[i]);
    if (ckpt_child(list->job, list->file->parent, path + 1))
        return path + 1;
    const char *own = ckpt_arena_printf(list->arena, "/%s/", list->file->parent->name);
    const char *at = strstr(path, own);
    return at ? at + strlen(own) : path + 1;
}

static const char *path_of_row(const sum_list *list, const row *listed)
{
    ckpt_entry *folder = list->file->parent;
    const char *name = listed->name;
    while (ckpt_text_starts(name, "./"))
        name += strlen("./");
    bool is_unnamed = !name[0] || ckpt_text_is(name, "-") || ckpt_text_is(name, "stdin");
    if (is_unnamed)
        return list->companion;
    if (ckpt_child(list->job, folder, name))
        return name;
    name = respell(list, name);
    /* A file and its own hash travel together, and may have been renamed together. */
    if (list->companion && list->rows.count == 1 && !ckpt_child(list->job, folder, name) &&
        (ckpt_is_file(ckpt_child(list->job, folder, list->companion)) ||
         ckpt_text_is(ckpt_path_name(name), list->companion)))
        return list->companion;
    return name;
}

/* A list none of whose files is here may be left from an archive that was unpacked and deleted. */
static bool is_relevant(const sum_list *list)
{
    static const char *const weights[] = {"*.safetensors", "*.gguf",  "*.onnx", "*.pt", "*.pth",
                                          "*.ckpt",        "*.keras", "*.h5",   NULL};
    CKPT_EACH (listed, &list->rows) {
        const char *path = path_of_row(list, listed);
        if (path && (ckpt_child(list->job, list->file->parent, path) || ckpt_names_weights(path) ||
                     ckpt_text_matches_any(path, weights)))
            return true;
    }
    return list->rows.count && ckpt_is_marked(list->file, CKPT_MARK_TARGET);
}

static void expect_rows(const sum_list *list)
{
    ckpt_job *job = list->job;
    CKPT_EACH (listed, &list->rows) {
        const char *path =
            ckpt_leads_elsewhere(job, list->file, listed->name) ? NULL : path_of_row(list, listed);
        if (!path)
            continue;
        ckpt_entry *file = ckpt_child(job, list->file->parent, path);
        if (!ckpt_path_stays_inside(path))
            ckpt_flag(job, CKPT_UNSUPPORTED, ckpt_item(ckpt_in(list->file), path),
                      "line %" PRIu64 " leads out of the list's folder, and was not followed",
                      listed->line);
        else if (!ckpt_is_file(file))
            ckpt_flag_listed_absent(job, list->file, path);
        else if (file != list->file) /* `sha256sum * > SHA256SUMS` may list the list */
            ckpt_expect_digest(job, file, &listed->digest, CKPT_UNKNOWN, list->file);
    }
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    sum_list list = {job, ckpt_scratch(job), subject->entry};
    if (ckpt_is_folder(list.file))
        list.file = ckpt_child(job, list.file, USUAL_NAME);
    if (!list.file)
        return;
    list.companion = companion_of(job, list.file->name);
    ckpt_bytes text;
    if (!ckpt_load(job, list.file, 0, list.file->stat.size, &text))
        return;
    read_lines(&list, decode(list.arena, text));
    bool is_blank = ckpt_bytes_trim(text).size == 0;
    bool is_broken = list.rows.count == 0 && (is_blank || list.bad_line) &&
                     (!list.companion || ckpt_child(job, list.file->parent, list.companion));
    if (!is_broken && !is_relevant(&list)) {
        if (list.rows.count || !ckpt_reject_placeholder(job, list.file))
            ckpt_disown(job);
        return;
    }
    ckpt_take(job, list.file, CKPT_ROLE_INDEX);
    ckpt_declare_count(job, list.rows.count);
    if (is_blank)
        ckpt_flag(job, CKPT_TRUNCATED, ckpt_in(list.file), "the list is empty");
    else if (list.bad_line)
        ckpt_flag(job, list.is_cut ? CKPT_TRUNCATED : CKPT_MALFORMED, ckpt_in(list.file),
                  "line %" PRIu64 " should hold a whole hash and a file's name", list.bad_line);
    expect_rows(&list);
}

/* Beside a target may lie thousands of other files, each with its own hash. */
static bool is_for_a_neighbour(ckpt_job *job, ckpt_entry *file)
{
    const char *name = ckpt_is_wanted(file) ? NULL : companion_of(job, file->name);
    const ckpt_entry *companion = name ? ckpt_child(job, file->parent, name) : NULL;
    return ckpt_is_file(companion) && !ckpt_is_wanted(companion) && !ckpt_names_weights(name);
}

static bool names_list(const char *name)
{
    static const char *const endings[] = {"sha256sums", "sha256sums.txt", "sha256sum.txt",
                                          "sha512sums", "sha512sums.txt", "sha512sum.txt"};
    if (!strstr(name, "256") && !strstr(name, "512"))
        return false;
    for (size_t i = 0; i < CKPT_COUNT(endings); i++)
        if (ends_in_any_case(name, endings[i]))
            return true;
    return sidecar_suffix_size(name) || ckpt_text_is(name, "SHA256SUM");
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    bool is_list = ckpt_is_file(entry) ? names_list(entry->name) && !is_for_a_neighbour(job, entry)
                                       : ckpt_has_unoffered(job, entry, USUAL_NAME);
    return (ckpt_bid){is_list ? CKPT_BID_FINAL : CKPT_BID_NONE};
}

const ckpt_format ckpt_format_sum_list = {
    .name = "sha256sums",
    .title = "list of hashes",
    .unit = "file",
    .remedy = "copy or download the list again",
    .stage = CKPT_STAGE_RECORD,
    .bid = bid,
    .describe = describe,
    .judge = ckpt_judge_listed,
};
