/* OCDBT names its files at random, so tests find them by size. */
#ifndef TESTS_FORMATS_JAX_FILES_H
#define TESTS_FORMATS_JAX_FILES_H

#include <glob.h>

#include "support/support.h"

static inline const char *largest_file(const char *pattern)
{
    glob_t found;
    cr_assert_eq(glob(pattern, 0, NULL, &found), 0, "nothing matches %s", pattern);
    const char *largest = found.gl_pathv[0];
    for (size_t i = 1; i < found.gl_pathc; i++)
        if (file_size(found.gl_pathv[i]) > file_size(largest))
            largest = found.gl_pathv[i];
    largest = text_of("%s", largest);
    globfree(&found);
    return largest;
}

#endif
