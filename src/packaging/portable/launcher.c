/*
 * The `ckptcheck` of a wheel that carries its libraries. The real command must lie at a fixed
 * distance from those, in site-packages. This finds it without the cost of starting Python.
 */
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "ckptcheck.h"

/* Versions can share a prefix, each under its own Python. */
#define COMMAND "ckptcheck/ckptcheck-" CKPT_VERSION

enum { EXIT_TROUBLE = 2 };

/* Where installers put packages, seen from where they put commands. */
static const char *const homes[] = {
    "lib*/py*/*-packages/", /* a virtual environment, --user or --prefix */
    "",                     /* --target */
};

/* This program's folder, as a pattern that matches only it. */
static bool find_own_folder(char pattern[2 * PATH_MAX])
{
    char self[PATH_MAX];
    ssize_t size = readlink("/proc/self/exe", self, sizeof self - 1);
    if (size < 0)
        return false;
    self[size] = '\0';
    *strrchr(self, '/') = '\0';
    for (const char *at = self; *at; at++) {
        if (strchr("*?[\\", *at))
            *pattern++ = '\\';
        *pattern++ = *at;
    }
    *pattern = '\0';
    return true;
}

int main(int argc, char **argv)
{
    (void)argc;
    char folder[2 * PATH_MAX], pattern[3 * PATH_MAX];
    if (!find_own_folder(folder)) {
        perror("ckptcheck: /proc/self/exe");
        return EXIT_TROUBLE;
    }
    for (size_t i = 0; i < sizeof homes / sizeof *homes; i++) {
        glob_t found;
        (void)snprintf(pattern, sizeof pattern, "%s/../%s" COMMAND, folder, homes[i]);
        if (glob(pattern, 0, NULL, &found) == 0) {
            execv(found.gl_pathv[0], argv);
            perror(found.gl_pathv[0]);
            return EXIT_TROUBLE;
        }
    }
    (void)fputs("ckptcheck: its Python package is not beside it; use python -m ckptcheck\n",
                stderr);
    return EXIT_TROUBLE;
}
