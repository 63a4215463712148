/* The user's state folder, for what one run leaves to the next. */
#ifndef CKPT_STORE_LOCAL_STATE_H
#define CKPT_STORE_LOCAL_STATE_H

#include "base/arena.h"

/*
 * $XDG_STATE_HOME/ckptcheck/NAME, which need not exist. NULL without that variable if the home
 * folder is missing or another user's, as under sudo.
 */
const char *ckpt_state_folder(ckpt_arena *arena, const char *name);

/* Makes it, and the folders on the way, private. EPERM if another user could write there. */
int ckpt_state_folder_make(const char *folder);

/* 0 if it exists, and only we can write there. */
int ckpt_state_folder_test(const char *folder);

/* A target is only read, even if it is the home folder. */
bool ckpt_state_folder_lies_in(const char *folder, const char *target);

#endif
