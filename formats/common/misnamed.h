/* People save one format under another's name, and such a file is still sound. */
#ifndef CKPT_COMMON_MISNAMED_H
#define CKPT_COMMON_MISNAMED_H

#include "reader/format.h"

/*
 * Whether a file may hold a model of any format, so that its first bytes should decide. A file
 * with a further extension is usually a download or a save that is under way.
 */
bool ckpt_may_be_any_model(const ckpt_entry *entry);

#endif
