/*
 * Loads a bundled library when the command first calls it. Loading them all takes 10 ms, which is
 * more than a check of a small save, and a local check calls few of them.
 *
 * Each function that the command imports is a stub in imports.S, which jumps through its record.
 */
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum { EXIT_TROUBLE = 2 };

typedef struct {
    _Atomic(void *) address; /* until the first call, of the code that calls ckpt_import_bind */
    const char *library, *name;
} ckpt_import;

void *ckpt_import_bind(ckpt_import *import);

/* Threads that meet here store the same address. */
void *ckpt_import_bind(ckpt_import *import)
{
    void *library = dlopen(import->library, RTLD_LAZY);
    void *address = library ? dlsym(library, import->name) : NULL;
    if (!address) {
        (void)fprintf(stderr, "ckptcheck: %s\n", dlerror());
        _exit(EXIT_TROUBLE);
    }
    import->address = address;
    return address;
}
