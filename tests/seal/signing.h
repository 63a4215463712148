/* Keys and signatures for tests. Every key is made anew in the test's folder. */
#ifndef TESTS_SEAL_SIGNING_H
#define TESTS_SEAL_SIGNING_H

#include "seal/sign.h"
#include "support/support.h"

/* Writes NAME.key and NAME.pub. `password` may be NULL. */
void make_keys(const char *name, const char *curve, const char *password);

/* Makes "me.key" and "me.pub", and has `check` demand the latter. */
void trust_new_key(void);

/* Signs with "me.key". `paths` are separated by spaces. Returns the refusal, or NULL. */
const char *try_signing(const char *folder, const char *name, const char *paths);
void sign_files(const char *folder, const char *name, const char *paths);

/* A bundle without a hint around any payload, signed with "me.key". */
void sign_payload(const char *path, const char *payload);

const char *sha256_of(ckpt_bytes bytes);

#endif
