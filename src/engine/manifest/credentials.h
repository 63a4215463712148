/* Tells credentials from other files. It guards against accidents, and is no secret scanner. */
#ifndef CKPT_ENGINE_MANIFEST_CREDENTIALS_H
#define CKPT_ENGINE_MANIFEST_CREDENTIALS_H

#include "base/text.h"

/* No larger file is taken for one. */
#define CKPT_LARGEST_CREDENTIAL (256 * CKPT_KIB)

/* Whether some tool keeps passwords or tokens in a file with such a path. */
bool ckpt_names_credentials(const char *path);

/* Whether the whole content of a file, which this may change, is or contains a private key. */
bool ckpt_holds_private_key(uint8_t *content, size_t size);

#endif
