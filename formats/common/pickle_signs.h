/* What shows a pickle, for its own reader and for the one that undoes joblib's compression. */
#ifndef CKPT_COMMON_PICKLE_SIGNS_H
#define CKPT_COMMON_PICKLE_SIGNS_H

#include "base/bytes.h"

bool ckpt_has_pickle_name(const char *name);

/* Weak evidence, which comes about by chance. */
bool ckpt_begins_as_pickle(ckpt_bytes head);

/* Whether it goes on to name joblib or a library of models, which is evidence under any name. */
bool ckpt_shows_pickled_model(ckpt_bytes head);

#endif
