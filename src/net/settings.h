/* The small local files in which users keep settings, keys and tokens. */
#ifndef CKPT_NET_SETTINGS_H
#define CKPT_NET_SETTINGS_H

#include "base/arena.h"

/* The whole file, which may be a pipe. Returns 0 or an errno value. */
CKPT_MUST_USE int ckpt_settings_read(ckpt_arena *arena, const char *path, ckpt_bytes *content);

#endif
