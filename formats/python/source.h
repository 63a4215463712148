/* What shows, without a parser, that a Python source cannot be compiled. */
#ifndef CKPT_PYTHON_SOURCE_H
#define CKPT_PYTHON_SOURCE_H

#include "base/bytes.h"

/* Where it stops being text, by a NUL or by invalid UTF-8; CKPT_UNKNOWN if it does not. */
uint64_t ckpt_source_first_binary(ckpt_bytes source);

/* Whether it ends inside brackets or a long string, or where a statement must go on. */
bool ckpt_source_breaks_off(ckpt_bytes source);

#endif
