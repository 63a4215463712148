/* Where things are in the sample installations of the package "demo". */
#ifndef TESTS_PYTHON_SITE_H
#define TESTS_PYTHON_SITE_H

#include "support/support.h"

#define SITE "env/lib/python3.11/site-packages"
#define INFO SITE "/demo-1.0.dist-info"
#define RECORD INFO "/RECORD"
#define CORE SITE "/demo/core.py"
#define EXTENSION SITE "/demo/fast.abi3.so"

enum { A_DAY_LATER = SAMPLE_TIME + 24 * 60 * 60 };

/* `installer` is "pip", "conda", or "uv" for version 2.0. */
static inline void install_with(const char *installer)
{
    copy_sample(text_of("python/good-%s", installer), "env");
}

#endif
