/* The structure of a raw snappy block: google/snappy, format_description.txt. */
#ifndef CKPT_WIRE_SNAPPY_TAGS_H
#define CKPT_WIRE_SNAPPY_TAGS_H

#include "base/bytes.h"

/*
 * Whether the block would decompress to `size` bytes, and has no literal in which a hole of 4 KiB
 * could hide. It makes no output, and is several times as fast as the library. False does not mean
 * damage: it leaves the block to the library.
 */
bool ckpt_snappy_is_sound_and_dense(ckpt_bytes block, uint64_t size);

#endif
