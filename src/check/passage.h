#ifndef CKPT_CHECK_PASSAGE_H
#define CKPT_CHECK_PASSAGE_H

#include "reader/format.h"

/* Stands in for the archives that --only leaves out, since they may hold what it chose. */
extern const ckpt_format ckpt_passage;

#endif
