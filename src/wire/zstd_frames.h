/* The headers of Zstandard frames and blocks (RFC 8878), which show a cut without any decoding. */
#ifndef CKPT_WIRE_ZSTD_FRAMES_H
#define CKPT_WIRE_ZSTD_FRAMES_H

#include "wire/cursor.h"

/* Skips frames up to the cursor's end. */
CKPT_MUST_USE bool ckpt_zstd_skip_frames(ckpt_cursor *cursor);

#endif
