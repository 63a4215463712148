/* https://packaging.python.org/en/latest/specifications/recording-installed-packages/ */
#include "python/rows.h"

static const struct {
    const char *name;
    ckpt_hash_kind kind;
} algorithms[] = {
    {"sha256", CKPT_SHA256},
    {"sha384", CKPT_SHA384},
    {"sha512", CKPT_SHA512},
    {"sha1", CKPT_SHA1},
};

/* The rest of hashlib.algorithms_guaranteed. */
static const char *const other_algorithms[] = {"md5",     "sha224",  "sha3_*",
                                               "shake_*", "blake2?", NULL};

ckpt_record_rows ckpt_record_rows_open(ckpt_job *job, ckpt_entry *file)
{
    ckpt_record_rows rows = {.arena = ckpt_scratch(job)};
    if (file->stat.size == 0)
        ckpt_fault_set(&rows.fault, CKPT_FAULT_CUT, 0, "the file is empty");
    else if (ckpt_load(job, file, 0, file->stat.size, &rows.text))
        rows.rest = rows.text;
    if (ckpt_bytes_starts(rows.rest, CKPT_UTF8_BOM))
        rows.rest = ckpt_bytes_after(rows.rest, CKPT_UTF8_BOM.size);
    return rows;
}

/* A fault in a last row that has no line end is a cut, unless zeros are what ends it. */
static bool reject(ckpt_record_rows *rows, const char *reason)
{
    if (rows->is_unterminated && rows->text.data[rows->text.size - 1])
        return ckpt_fault_set(&rows->fault, CKPT_FAULT_CUT, rows->row_offset,
                              "the file ends within a row");
    return ckpt_fault_set(&rows->fault, CKPT_FAULT_MALFORMED, rows->row_offset, reason);
}

/* Up to the first CR or LF. A NUL follows the text, and damage may have put more into it. */
static size_t line_size(ckpt_bytes rest)
{
    size_t size = 0;
    while (size < rest.size && rest.data[size] != '\r' && rest.data[size] != '\n')
        size += ckpt_max(1, strcspn((const char *)rest.data + size, "\r\n"));
    return size;
}

/* As in Python, a line ends in LF, CRLF or CR. A quoted path may hold any of them. */
static ckpt_bytes take_line(ckpt_record_rows *rows)
{
    ckpt_bytes rest = rows->rest;
    size_t quoted = 0;
    for (bool is_open = false; quoted < rest.size && (is_open || rest.data[quoted] == '"');
         quoted++)
        is_open ^= rest.data[quoted] == '"';
    size_t size = quoted + line_size(ckpt_bytes_after(rest, quoted));
    bool has_crlf = ckpt_bytes_starts(ckpt_bytes_after(rest, size), CKPT_LITERAL("\r\n"));
    rows->rest = ckpt_bytes_after(rest, size + 1 + has_crlf);
    rows->row_offset = (uint64_t)(rest.data - rows->text.data);
    rows->is_unterminated = size == rest.size;
    return ckpt_bytes_first(rest, size);
}

/* Fields come off the right, since some writers leave commas in paths unquoted. */
static bool take_last_field(ckpt_bytes *line, ckpt_bytes *field)
{
    const uint8_t *comma = memrchr(line->data, ',', line->size);
    if (!comma)
        return false;
    *field = ckpt_bytes_after(*line, (size_t)(comma - line->data) + 1);
    line->size -= field->size + 1;
    if (field->size >= 2 && field->data[0] == '"' && field->data[field->size - 1] == '"')
        *field = (ckpt_bytes){field->data + 1, field->size - 2};
    return true;
}

static const char *unquote(ckpt_arena *arena, ckpt_bytes field)
{
    if (field.data[0] != '"')
        return ckpt_arena_text(arena, field);
    ckpt_buffer path = {0};
    for (size_t i = 1; i + 1 < field.size; i += field.data[i] == '"' ? 2 : 1)
        if (!CKPT_PUSH(arena, &path, field.data[i]))
            break;
    return ckpt_arena_text(arena, ckpt_buffer_bytes(&path));
}

static bool read_hash(ckpt_record_rows *rows, ckpt_bytes digest, ckpt_record_row *row)
{
    ckpt_bytes name = ckpt_bytes_split(&digest, '=');
    for (size_t i = 0; i < CKPT_COUNT(algorithms); i++) {
        if (!ckpt_bytes_is(name, algorithms[i].name))
            continue;
        size_t size = ckpt_hash_size(algorithms[i].kind);
        size_t decoded = 0;
        row->hash_kind = algorithms[i].kind;
        /* Debian's tools write hex. */
        return ckpt_hex_decode(digest, row->hash, size) ||
               (ckpt_base64_decode(digest, row->hash, size, &decoded) && decoded == size) ||
               reject(rows, "a digest is not the base64 of a hash");
    }
    if (!ckpt_text_matches_any(ckpt_arena_text(rows->arena, name), other_algorithms))
        return reject(rows, "a hash names no algorithm");
    ckpt_fault_set(&rows->unsupported, CKPT_FAULT_UNSUPPORTED, rows->row_offset,
                   "some files have a kind of hash that is not checked");
    return true;
}

static bool read_row(ckpt_record_rows *rows, ckpt_bytes line, ckpt_record_row *row)
{
    if (memchr(line.data, 0, line.size) || ckpt_utf8_valid_size(line) != line.size)
        return reject(rows, "a row is not text");
    ckpt_bytes hash;
    ckpt_bytes size;
    if (!take_last_field(&line, &size) || !take_last_field(&line, &hash) || !line.size)
        return reject(rows, "a row lacks one of path, hash and size");
    row->path = unquote(rows->arena, line);
    row->size = CKPT_UNKNOWN;
    row->hash_kind = CKPT_HASH_NONE;
    if (size.size ? !ckpt_bytes_decimal(size, &row->size) : hash.size && rows->is_unterminated)
        return reject(rows, "a size is not a number");
    return !hash.size || read_hash(rows, hash, row);
}

bool ckpt_record_rows_next(ckpt_record_rows *rows, ckpt_record_row *row)
{
    while (rows->rest.size) {
        ckpt_bytes line = take_line(rows);
        if (line.size == 0)
            ckpt_fault_set(&rows->blank, CKPT_FAULT_MALFORMED, rows->row_offset,
                           "a line is blank, on which pip and importlib.metadata fail");
        else if (read_row(rows, line, row))
            return true;
    }
    return false;
}

ckpt_finding *ckpt_record_rows_flag(ckpt_job *job, ckpt_entry *file, const ckpt_record_rows *rows)
{
    ckpt_flag_fault(job, file, &rows->unsupported, NULL);
    /* Imports do not need the file, and uv copes. */
    ckpt_advise(job, ckpt_lower(ckpt_flag_fault(job, file, &rows->blank, NULL), CKPT_WARNING),
                "remove the blank lines from RECORD");
    return ckpt_flag_fault(job, file, &rows->fault, NULL);
}
