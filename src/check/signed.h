/* With a key, every file of the targets must be answered for by a signature that it verifies. */
#ifndef CKPT_CHECK_SIGNED_H
#define CKPT_CHECK_SIGNED_H

#include "check/survey.h"
#include "signature/trust.h"

typedef struct {
    ckpt_run *run;
    ckpt_trust trust;
    ckpt_options options; /* the user's, with our observer before theirs */
    const ckpt_options *given;
} ckpt_verifier;

/*
 * Reads the keys, if there are any, and joins the run. False, after a complaint, if the check
 * cannot be made. Release the verifier either way, after the last survey.
 */
CKPT_MUST_USE bool ckpt_verifier_init(ckpt_verifier *verifier, ckpt_run *run);
void ckpt_verifier_release(ckpt_verifier *verifier);

#endif
