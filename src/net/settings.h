/* The variables and small local files in which users keep settings, keys and tokens. */
#ifndef CKPT_NET_SETTINGS_H
#define CKPT_NET_SETTINGS_H

#include "base/arena.h"

/* The value of an environment variable; NULL if it is unset or empty. */
const char *ckpt_variable(const char *name);

/* Whether it is 1, on, yes or true, in any case. */
bool ckpt_variable_is_on(const char *name);

/* Its value, up to INT32_MAX; `usual` unless it is a number of at least `least`. */
int64_t ckpt_variable_number(const char *name, uint64_t least, int64_t usual);

/* With $HOME for a leading "~/"; "" if that is unset. */
const char *ckpt_settings_path(ckpt_arena *arena, const char *path);

/* As in the clouds' own clients, a folder counts as absent, and so does a file out of reach. */
bool ckpt_settings_exist(const char *path);

/* The whole file, which may be a pipe. Returns 0 or an errno value. */
CKPT_MUST_USE int ckpt_settings_read(ckpt_arena *arena, const char *path, ckpt_bytes *content);

#endif
