/*
 * What lies in a target and must not be shared with it: credentials, and whatever a link out of
 * the target leads to, apart from the files of artifacts. `--allow secret` overrules both.
 */
#ifndef CKPT_CHECK_SECRETS_H
#define CKPT_CHECK_SECRETS_H

#include "check/survey.h"

typedef struct {
    ckpt_entry *entry; /* the file, or the link */
    const char *reason;
    bool is_link;
    uint64_t size; /* of the files that are withheld on its account */
} ckpt_secret;

/* It lasts as long as the survey. */
typedef struct {
    CKPT_LIST(ckpt_secret *) all;
    ckpt_map by_file;
} ckpt_secrets;

/* For each artifact, once it is described: marks the files that it accounts for. */
void ckpt_secrets_note_artifact(const ckpt_job *job);

/* After all artifacts. `files` lie below the survey's home. */
ckpt_secrets ckpt_secrets_find(ckpt_survey *survey, ckpt_entries files);

/* On whose account a file is withheld, or NULL. */
const ckpt_secret *ckpt_secret_of(const ckpt_secrets *secrets, const ckpt_entry *file);

/* Reports them as one artifact. `fate` is a clause such as "it stays behind", or NULL. */
void ckpt_secrets_publish(const ckpt_secrets *secrets, ckpt_survey *survey, const char *fate);

/* The option that shares a secret after all, for a shell. */
const char *ckpt_secret_permission(ckpt_arena *arena, const ckpt_secret *secret);

#endif
