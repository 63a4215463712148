/* The verdict on a report. Its other functions are public: see ckptcheck.h. */
#ifndef CKPT_SAVES_VERDICT_H
#define CKPT_SAVES_VERDICT_H

#include "engine/report.h"

/* The gravest finding that rules out using it, or NULL. */
const ckpt_finding *ckpt_why_unusable(const ckpt_artifact *artifact);

#endif
