/* Tells a dead link that stands for a lost file from one that nothing needs. */
#ifndef CKPT_ENGINE_DEAD_LINK_H
#define CKPT_ENGINE_DEAD_LINK_H

#include "engine/survey.h"

/* Whether the claim is only of such links, which are then no artifact. */
bool ckpt_is_idle_link(ckpt_job *job, const ckpt_claim *claim);

#endif
