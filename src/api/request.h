/* What every check is made of, beyond the engine. */
#ifndef CKPT_API_REQUEST_H
#define CKPT_API_REQUEST_H

#include "engine/request.h"

/* NULL stands for the defaults. The options' rules are borrowed. */
ckpt_request ckpt_request_of(const ckpt_options *options);

#endif
