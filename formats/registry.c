#include "registry.h"
#include "formats.h"

const ckpt_format *const ckpt_registry[] = {
#define FORMAT(name) &ckpt_format_##name,
#include "registry.def"
#undef FORMAT
    NULL,
};
