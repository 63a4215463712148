/* Folders that a pull, or a push to a folder, keeps for itself. Trees leave them out. */
#ifndef CKPT_STORE_HIDDEN_H
#define CKPT_STORE_HIDDEN_H

#include "base/text.h"

/* For files that have no name yet. More may follow in the folder's name. */
#define CKPT_STAGING_NAME ".ckptcheck-staging"

/* For files that had to make way. */
#define CKPT_REPLACED_NAME ".ckptcheck-replaced"

static inline bool ckpt_name_is_hidden(const char *name)
{
    return ckpt_text_starts(name, CKPT_STAGING_NAME) || ckpt_text_is(name, CKPT_REPLACED_NAME);
}

#endif
