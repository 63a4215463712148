/*
 * A case's files in place of the network. The linker sends every transfer through here, and while
 * a script plays none reaches libcurl.
 *
 * A file is a reply: a status, header lines, an empty line and a body. It answers requests whose
 * "METHOD URL$" contains its path. The longest such path wins; equals take turns, and the last
 * repeats. With "accept-ranges" a reply is cut to the range that was asked for.
 */
#ifndef TESTS_FUZZ_SCRIPT_H
#define TESTS_FUZZ_SCRIPT_H

#include "fuzz/case.h"

void fuzz_script_start(const fuzz_case *input);
void fuzz_script_stop(void);

#endif
