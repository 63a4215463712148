/* How Flax marks its arrays in MessagePack, and what the first bytes of a file show of that. */
#ifndef CKPT_JAX_SIGNS_H
#define CKPT_JAX_SIGNS_H

#include "jax/common.h"
#include "wire/msgpack.h"

/* The types of extension. */
enum { CKPT_FLAX_ARRAY = 1, CKPT_FLAX_COMPLEX = 2, CKPT_FLAX_SCALAR = 3 };

/* A shape is a list, but in a chunked array it is a map with the keys "0", "1" and so on. */
CKPT_MUST_USE bool ckpt_state_read_shape(ckpt_cursor *cursor, ckpt_msgpack_type container,
                                         ckpt_jax_shape *shape);

/* Whether a file's first bytes are those of a map that has a string as its first key. */
bool ckpt_state_begins(ckpt_bytes head);

/* Whether they go on to the start of a Flax array. */
bool ckpt_state_shows_array(ckpt_bytes head);

/* Whether a file begins as what a crash or a failed download leaves of a state. */
bool ckpt_state_may_be_damaged(ckpt_bytes head);

#endif
