/* What writing and reading a model signature agree on. */
#ifndef CKPT_SEAL_SIGNATURE_LAYOUT_H
#define CKPT_SEAL_SIGNATURE_LAYOUT_H

#include "base/text.h"

/* A folder holds the first; a file or a prefix has its name and the second beside it. */
#define CKPT_SIGNATURE_NAME "model.sig"
#define CKPT_SIGNATURE_SUFFIX ".sig"

#define CKPT_SUMS_NAME "SHA256SUMS"

#define CKPT_BUNDLE_TYPE "application/vnd.dev.sigstore.bundle.v0.3+json"
#define CKPT_PAYLOAD_TYPE "application/vnd.in-toto+json"
#define CKPT_STATEMENT_TYPE "https://in-toto.io/Statement/v1"
#define CKPT_PREDICATE_TYPE "https://model_signing/signature/v1.0"

/* The name of the only resource of a model that is one file. */
#define CKPT_WHOLE_MODEL "."

/* What every signature leaves out, at the model's root only. Ends with NULL. */
extern const char *const ckpt_git_paths[];

/* The files that ckptcheck may add to a folder after signing it. Ends with NULL. */
extern const char *const ckpt_folder_sidecars[];

/* Whether a file of this name is one of those, or any other of ckptcheck's own. */
bool ckpt_needs_no_signature(const char *name);

/* The bytes that are signed for a payload; empty on failure. */
ckpt_bytes ckpt_signed_message(ckpt_arena *arena, ckpt_bytes payload);

#endif
