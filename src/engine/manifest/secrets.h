/*
 * What lies in a target and must not be shared with it: credentials, and whatever a link out of
 * the target leads to, apart from the files of artifacts. `--allow secret` overrules both.
 */
#ifndef CKPT_ENGINE_MANIFEST_SECRETS_H
#define CKPT_ENGINE_MANIFEST_SECRETS_H

#include "engine/manifest/manifest.h"
#include "engine/report.h"

/* For each artifact, once it is described: marks the files that it accounts for. */
void ckpt_secrets_note_artifact(const ckpt_job *job);

/* After all artifacts: finds them among the manifest's files. */
void ckpt_secrets_find(ckpt_manifest *manifest, ckpt_survey *survey);

/* After the check: reports them as one artifact. `fate` is a clause such as "it stays behind", or
 * NULL. */
void ckpt_secrets_report(const ckpt_manifest *manifest, ckpt_report *report,
                         const ckpt_options *options, const char *target, const char *fate);

/* The option that shares a secret after all, for a shell. */
const char *ckpt_secret_permission(ckpt_arena *arena, const ckpt_secret *secret);

#endif
