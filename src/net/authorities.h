/* The certificates that servers are verified by. */
#ifndef CKPT_NET_AUTHORITIES_H
#define CKPT_NET_AUTHORITIES_H

#include "base/common.h"

/*
 * As CURLOPT_CAINFO, for libcurl's handle `easy`, which is about to fetch `url`. Parsing a system's
 * bundle takes tens of milliseconds, so it is done once, and not for each of a hundred connections.
 */
CKPT_MUST_USE bool ckpt_trust_bundle(void *easy, const char *url, const char *path);

#endif
