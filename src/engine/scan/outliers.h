#ifndef CKPT_ENGINE_SCAN_OUTLIERS_H
#define CKPT_ENGINE_SCAN_OUTLIERS_H

#include "engine/scan/use.h"

/* Flags a tensor's huge values if they do not belong. The first of them lies in `file`. */
void ckpt_flag_outliers(ckpt_job *job, ckpt_entry *file, const ckpt_tensor_state *tensor_state);

#endif
