/* Tells the engine, which knows nothing of runs, whether a file of arrays belongs to a model. */
#ifndef CKPT_SAVES_HOLDING_H
#define CKPT_SAVES_HOLDING_H

#include "engine/request.h"
#include "store/tree.h"

ckpt_holding ckpt_holding_by_name(const ckpt_entry *file);

#endif
