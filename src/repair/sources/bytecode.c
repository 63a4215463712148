/* Compiles the cache of a Python module again. */
#include "repair/sources/download.h"

/*
 * Writes a cache to standard output, in any Python from 2.7 on. The source is compiled, not run.
 * The old header stays, since the importer has accepted it; an unchecked hash is taken anew.
 */
static const char script[] =
    "import sys\n"
    "if sys.path[0] == '': del sys.path[0]\n"
    "import marshal, warnings\n"
    "warnings.simplefilter('ignore')\n"
    "v = sys.version_info\n"
    "if v[0] > 2: from importlib.util import MAGIC_NUMBER as magic\n"
    "else: import imp; magic = imp.get_magic()\n"
    "text = open(sys.argv[1], 'rb' if v[0] > 2 else 'U').read()\n"
    "head = open(sys.argv[2], 'rb').read(16 if v >= (3, 7) else 12 if v[0] > 2 else 8)\n"
    "if head[:4] != magic: sys.exit(1)\n"
    "if v >= (3, 7) and head[4] & 1:\n"
    "    from importlib.util import source_hash\n"
    "    head = head[:8] + source_hash(text)\n"
    "code = compile(text, sys.argv[1], 'exec', 0, True)\n"
    "getattr(sys.stdout, 'buffer', sys.stdout).write(head + marshal.dumps(code))\n";

const ckpt_source *ckpt_compile_cache(ckpt_repair *repair, const char *compiler,
                                      const ckpt_damaged_file *damaged)
{
    const char *name = ckpt_path_name(damaged->path);
    const char *flags = "-EsSB";
    if (strstr(name, ".opt-2."))
        flags = "-EsSBOO";
    else if (strstr(name, ".opt-1.") || ckpt_text_ends(name, ".pyo"))
        flags = "-EsSBO";
    const char *words[] = {compiler,      flags, "-c", script, damaged->from.cache.source,
                           damaged->real, NULL};
    ckpt_program_end end;
    const ckpt_source *cache =
        compiler ? ckpt_program_output(repair, (ckpt_program){words}, INT64_MAX, &end) : NULL;
    return cache && cache->size ? cache : NULL;
}
