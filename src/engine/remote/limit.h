/* Keeps a check of URLs from downloading much that nobody asked for; see CKPT_DOWNLOAD_LIMIT. */
#ifndef CKPT_ENGINE_REMOTE_LIMIT_H
#define CKPT_ENGINE_REMOTE_LIMIT_H

#include "engine/survey.h"

/* After the walk of a remote store, and before any payload is read. */
void ckpt_limit_downloads(ckpt_survey *survey);

#endif
