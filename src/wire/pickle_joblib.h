/*
 * What joblib, from 0.10 on, adds to a pickle (joblib/numpy_pickle.py). An array is an object whose
 * state gives its shape, order and dtype. Its bytes follow that object's BUILD, outside any frame:
 *
 *     [u8 count, that many bytes of padding]  the items, or a whole pickle if they are objects
 *
 * The padding is there if the state has `numpy_array_alignment_bytes`, as it does from 1.2 on.
 */
#ifndef CKPT_WIRE_PICKLE_JOBLIB_H
#define CKPT_WIRE_PICKLE_JOBLIB_H

#include "wire/pickle.h"

#define CKPT_JOBLIB_WRAPPER "NumpyArrayWrapper"

bool ckpt_joblib_is_wrapper(const ckpt_pickle *node);

/* Whether it is the global that names the class of wrappers or of dtypes. */
bool ckpt_joblib_is_layout_class(const ckpt_pickle *node);

/* Whether a wrapper or a dtype may need this string, and recall it from the memo. */
bool ckpt_joblib_is_word(ckpt_bytes text);

/* Takes what follows the BUILD of `wrapper`, and notes in `bytes` where the items lie. */
CKPT_MUST_USE bool ckpt_joblib_take_array(ckpt_cursor *cursor, ckpt_arena *arena,
                                          const ckpt_pickle *wrapper, ckpt_pickle *bytes);

#endif
