/* The order of a push, by which no reader ever sees a save that looks complete and is not. */
#ifndef CKPT_UPLOAD_COMMIT_H
#define CKPT_UPLOAD_COMMIT_H

#include "upload/saves.h"
#include "upload/site.h"

/* Sends the pending files of each save, and then the pointers. Their outcomes tell how it went. */
void ckpt_commit_saves(ckpt_site *site, ckpt_push_saves *saves);

#endif
