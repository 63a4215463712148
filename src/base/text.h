/* Names, encodings, and the wording of numbers. Nothing here depends on the locale. */
#ifndef CKPT_BASE_TEXT_H
#define CKPT_BASE_TEXT_H

#include "base/arena.h"

static inline bool ckpt_text_is(const char *text, const char *other)
{
    return text && strcmp(text, other) == 0;
}

static inline bool ckpt_text_starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool ckpt_text_ends(const char *text, const char *suffix)
{
    return ckpt_bytes_ends(ckpt_bytes_of(text), ckpt_bytes_of(suffix));
}

/* A shell pattern, in which `*` also matches '/' and a leading dot. */
bool ckpt_text_matches(const char *text, const char *pattern);

/* `patterns` ends with NULL. */
bool ckpt_text_matches_any(const char *text, const char *const *patterns);

/* The pattern that matches only this text. */
const char *ckpt_glob_quote(ckpt_arena *arena, const char *text);

/* What follows the last '/'. */
const char *ckpt_path_name(const char *path);

/* `name` alone if `folder` is empty. */
const char *ckpt_path_join(ckpt_arena *arena, const char *folder, const char *name);

/* The path of `name` in the folder that `path` lies in. */
const char *ckpt_path_beside(ckpt_arena *arena, const char *path, const char *name);

/* A copy without slashes at its end, unless it is the root. */
const char *ckpt_path_trim(ckpt_arena *arena, const char *path);

/* What follows `folder` in `path`, by their spelling alone; NULL if it does not lie below. */
const char *ckpt_path_below(const char *folder, const char *path);

/* Whether a path from a file stays below the folder it starts in: relative, and without "..". */
bool ckpt_path_stays_inside(const char *path);

#define CKPT_UTF8_BOM CKPT_LITERAL("\xef\xbb\xbf")

/* The size of the valid UTF-8 character that `bytes` begins with, or 0. Surrogates are invalid. */
size_t ckpt_utf8_character(ckpt_bytes bytes);

enum { CKPT_UTF8_LONGEST = 4 };

/* Returns the size. A surrogate is encoded like any other number. */
size_t ckpt_utf8_encode(uint32_t point, uint8_t *out);

/* How many leading bytes are valid UTF-8. */
size_t ckpt_utf8_valid_size(ckpt_bytes bytes);

/* The same for text that Python wrote, which may hold lone surrogates. */
size_t ckpt_python_utf8_valid_size(ckpt_bytes bytes);

/* Exactly `size` bytes from twice as many digits, in either case. */
CKPT_MUST_USE bool ckpt_hex_decode(ckpt_bytes digits, uint8_t *bytes, size_t size);
const char *ckpt_hex_encode(ckpt_arena *arena, ckpt_bytes bytes);

/* The standard or the URL-safe alphabet, padded or not. `bytes` has room for `capacity`. */
CKPT_MUST_USE bool ckpt_base64_decode(ckpt_bytes text, uint8_t *bytes, size_t capacity,
                                      size_t *size);

/* One word that is safe to paste into bash, zsh or a POSIX.1-2024 sh. */
const char *ckpt_shell_quote(ckpt_arena *arena, const char *word);

/* The same for a path, which no command must take for an option. */
const char *ckpt_shell_path(ckpt_arena *arena, const char *path);

/* Returned by value, so that `ckpt_size_text(n).text` can be an argument of printf. */
typedef struct {
    char text[128];
} ckpt_phrase;

/* "17 bytes", "1.3 GiB", "812 MiB". */
ckpt_phrase ckpt_size_text(uint64_t size);

/* "1 tensor", "4,700 tensors". The plural adds an s. */
ckpt_phrase ckpt_count_text(uint64_t count, const char *noun);

/* The text of an errno value. */
ckpt_phrase ckpt_errno_text(int number);

#endif
