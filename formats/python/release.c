#include "python/release.h"

#define CPYTHON(major, minor, first, final)                                                        \
    {                                                                                              \
        .name = "CPython " #major "." #minor, .tag = "cpython-" #major #minor,                     \
        .version = CKPT_PYTHON(major, minor), .magic = (final), .first_magic = (first)             \
    }

#define PYPY(minor, final)                                                                         \
    {                                                                                              \
        .name = "PyPy 3." #minor, .tag = "pypy3" #minor, .version = CKPT_PYTHON(3, minor),         \
        .magic = (final), .first_magic = 0, .is_pypy = true                                        \
    }

/* CPython lists its numbers in Include/internal/pycore_magic_number.h. */
static const ckpt_python_release releases[] = {
    CPYTHON(2, 7, 62171, 62211),
    CPYTHON(3, 6, 3360, 3379),
    CPYTHON(3, 7, 3390, 3394),
    CPYTHON(3, 8, 3400, 3413),
    CPYTHON(3, 9, 3420, 3425),
    CPYTHON(3, 10, 3430, 3439),
    CPYTHON(3, 11, 3450, 3495),
    CPYTHON(3, 12, 3500, 3531),
    CPYTHON(3, 13, 3550, 3571),
    CPYTHON(3, 14, 3600, 3627),
    CPYTHON(3, 15, 3650, 3666),
    PYPY(7, 240),
    PYPY(8, 256),
    PYPY(9, 336),
    PYPY(10, 384),
};

const ckpt_python_release *ckpt_python_release_of_magic(uint16_t magic)
{
    for (size_t i = 0; i < CKPT_COUNT(releases); i++)
        if (releases[i].magic == magic)
            return &releases[i];
    return NULL;
}

const ckpt_python_release *ckpt_python_release_of_tag(ckpt_bytes tag)
{
    for (size_t i = 0; i < CKPT_COUNT(releases); i++)
        if (ckpt_bytes_is(tag, releases[i].tag))
            return &releases[i];
    return NULL;
}
