/* Every format, in the order that settles equal bids. */
#ifndef CKPT_REGISTRY_H
#define CKPT_REGISTRY_H

#include "reader/input.h"

/* Ends with NULL. */
extern const ckpt_format *const ckpt_registry[];

#endif
