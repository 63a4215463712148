/* Declares every descriptor, for readers that include another format. */
#ifndef CKPT_FORMATS_H
#define CKPT_FORMATS_H

#include "reader/format.h"

#define FORMAT(name) extern const ckpt_format ckpt_format_##name;
#include "registry.def"
#undef FORMAT

#endif
