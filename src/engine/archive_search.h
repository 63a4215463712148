#ifndef CKPT_ENGINE_ARCHIVE_SEARCH_H
#define CKPT_ENGINE_ARCHIVE_SEARCH_H

#include "reader/format.h"

/* Stands in for the archives that --only leaves out, since they may hold what it chose. */
extern const ckpt_format ckpt_archive_search;

#endif
