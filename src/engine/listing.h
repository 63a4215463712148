/* Each tensor of an artifact with its own verdict, for `list` and for comparing two saves. */
#ifndef CKPT_ENGINE_LISTING_H
#define CKPT_ENGINE_LISTING_H

#include "engine/survey.h"

/* Fills the artifact's listings and files, in `arena`. Its status is settled already. */
void ckpt_list_contents(ckpt_job *job, ckpt_arena *arena, ckpt_artifact *artifact);

#endif
