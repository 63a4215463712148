/*
 * Python bytecode of CPython 2.7 and 3.6 to 3.15, and of PyPy 3.7 to 3.10.
 * The header is in https://peps.python.org/pep-0552/ and Lib/importlib/_bootstrap_external.py.
 *
 *     u16 magic, CR LF | u32 flags (3.7 on) | u32 mtime, u32 size (3 on), or u64 hash of the source
 *     one marshalled code object
 *
 * The importer compiles the source again whenever it dislikes a cache's header, but a fault in the
 * body is an exception on every import from then on. Only that, and any fault of a file without a
 * source, is damage. No checksum covers the body: a changed opcode, number or letter is not seen.
 */
#include "digest/siphash.h"
#include "formats.h"
#include "python/module.h"

enum {
    MAGIC_SIZE = 4,
    FLAG_HASHED = 1 << 0,
    FLAG_CHECKED = 1 << 1,
};

typedef struct {
    ckpt_job *job;
    ckpt_entry *file;
    ckpt_pyc_module module;
    ckpt_bytes bytes;
    const ckpt_python_release *release;
    uint32_t flags;
    size_t stamp_offset, header_size;
} bytecode;

static bool has_magic(ckpt_bytes bytes)
{
    return ckpt_bytes_starts(ckpt_bytes_after(bytes, 2), CKPT_LITERAL("\r\n"));
}

/* A writer that was killed before its rename leaves NAME.pyc.NUMBER. */
static bool is_temporary(const ckpt_entry *file)
{
    const char *suffix = strstr(file->name, ".pyc.");
    uint64_t number;
    return suffix && ckpt_bytes_decimal(ckpt_bytes_of(suffix + strlen(".pyc.")), &number);
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    bool is_named = ckpt_text_ends(entry->name, ".pyc") || ckpt_text_ends(entry->name, ".pyo");
    if (ckpt_in_pycache(entry) && (is_named || is_temporary(entry)))
        return (ckpt_bid){CKPT_BID_FINAL};
    if (!is_named)
        return (ckpt_bid){CKPT_BID_NONE};
    return (ckpt_bid){has_magic(ckpt_head(job, entry)) ? CKPT_BID_FINAL : CKPT_BID_NAME};
}

static bool is_sourceless(const bytecode *pyc)
{
    return pyc->module.use == CKPT_PYC_SOURCELESS;
}

static ckpt_place place_at(const bytecode *pyc, uint64_t offset)
{
    return ckpt_item(ckpt_at(pyc->file, offset), ckpt_pyc_module_name(pyc->job, &pyc->module));
}

static void advise(const bytecode *pyc, ckpt_finding *finding)
{
    if (is_sourceless(pyc))
        return;
    const char *path = ckpt_path_of(pyc->job, pyc->file);
    ckpt_advise(pyc->job, finding, "delete this cache, which Python writes again: rm %s",
                ckpt_shell_path(ckpt_scratch(pyc->job), path));
}

/* These return false, since the body is of no interest after them. */

static bool pass_over(const bytecode *pyc, const char *reason)
{
    ckpt_flag(pyc->job, CKPT_STALE, ckpt_in(pyc->file), "%s", reason);
    return false;
}

static bool reject_header(const bytecode *pyc, ckpt_code code, uint64_t offset, const char *reason,
                          const char *exception)
{
    if (is_sourceless(pyc))
        ckpt_flag(pyc->job, code, place_at(pyc, offset), "%s; import raises %s", reason, exception);
    else
        ckpt_flag(pyc->job, CKPT_STALE, ckpt_at(pyc->file, offset),
                  "%s; Python compiles the source again", reason);
    return false;
}

static bool reject_version(const bytecode *pyc, uint16_t magic)
{
    ckpt_flag(pyc->job, CKPT_UNSUPPORTED, ckpt_at(pyc->file, 0),
              "the magic number %u is of no known final release of Python", magic);
    return false;
}

static bool read_magic(bytecode *pyc)
{
    static const char bad_magic[] = "ImportError: bad magic number";
    if (pyc->bytes.size < MAGIC_SIZE)
        return reject_header(pyc, CKPT_TRUNCATED, pyc->bytes.size,
                             "the file ends before its magic number does", bad_magic);
    if (!has_magic(pyc->bytes))
        return reject_header(pyc, CKPT_MALFORMED, 0, "the file begins with no magic number",
                             bad_magic);

    uint16_t magic = ckpt_load_u16le(pyc->bytes.data);
    const ckpt_python_release *tagged = pyc->module.tagged;
    pyc->release = ckpt_python_release_of_magic(magic);
    if (pyc->release)
        ckpt_declare_writer(pyc->job, "%s", pyc->release->name);
    if (pyc->module.use == CKPT_PYC_BESIDE && pyc->release &&
        pyc->release->version >= CKPT_PYTHON(3, 0))
        return pass_over(pyc, "Python 3 imports the source beside it instead");
    if (pyc->module.use != CKPT_PYC_CACHE || !tagged || tagged == pyc->release)
        return pyc->release || reject_version(pyc, magic);
    if (!pyc->release && magic >= tagged->first_magic && magic < tagged->magic)
        return reject_version(pyc, magic);
    return reject_header(pyc, CKPT_MALFORMED, 0, "the magic number is another version's",
                         bad_magic);
}

static bool read_header(bytecode *pyc)
{
    bool has_flags = pyc->release->version >= CKPT_PYTHON(3, 7);
    bool has_size = pyc->release->version >= CKPT_PYTHON(3, 0);
    pyc->stamp_offset = MAGIC_SIZE + (has_flags ? sizeof pyc->flags : 0);
    pyc->header_size = pyc->stamp_offset + (has_size ? 2 : 1) * sizeof(uint32_t);
    if (pyc->bytes.size < pyc->header_size)
        return reject_header(pyc, CKPT_TRUNCATED, pyc->bytes.size,
                             "the file ends within its header", "EOFError");
    pyc->flags = has_flags ? ckpt_load_u32le(pyc->bytes.data + MAGIC_SIZE) : 0;
    if (pyc->flags & ~(uint32_t)(FLAG_HASHED | FLAG_CHECKED))
        return reject_header(pyc, CKPT_MALFORMED, MAGIC_SIZE, "the header has unknown flags",
                             "ImportError: invalid flags");
    return true;
}

static bool stamp_matches(const bytecode *pyc)
{
    const uint8_t *stamp = pyc->bytes.data + pyc->stamp_offset;
    const ckpt_stat *source = &pyc->module.source->stat;
    int64_t seconds = source->mtime / CKPT_SECOND;
    if (pyc->release->version < CKPT_PYTHON(3, 0))
        return ckpt_load_u32le(stamp) == (uint32_t)seconds;
    /* Python 3 goes through a float, which rounds the last nanoseconds of a second up. */
    seconds = (int64_t)((double)seconds + 1e-9 * (double)(source->mtime % CKPT_SECOND));
    return ckpt_load_u32le(stamp) == (uint32_t)seconds &&
           ckpt_load_u32le(stamp + sizeof(uint32_t)) == (uint32_t)source->size;
}

static bool hash_matches(const bytecode *pyc)
{
    ckpt_entry *source = pyc->module.source;
    ckpt_bytes text;
    if (!ckpt_load(pyc->job, source, 0, source->stat.size, &text))
        return false;
    ckpt_siphash_kind kind =
        pyc->release->version >= CKPT_PYTHON(3, 11) ? CKPT_SIPHASH_1_3 : CKPT_SIPHASH_2_4;
    return ckpt_siphash(kind, ckpt_load_u32le(pyc->bytes.data), 0, text) ==
           ckpt_load_u64le(pyc->bytes.data + pyc->stamp_offset);
}

static const char *consequence(const bytecode *pyc, const ckpt_marshal_result *walk)
{
    if (pyc->release->is_pypy) /* its other texts differ from CPython's */
        return walk->fault.kind == CKPT_FAULT_CUT
                   ? "import raises EOFError: EOF read where object expected"
                   : "import fails or runs the wrong code";
    if (!walk->exception)
        return "it crashes the interpreter";
    return ckpt_arena_printf(ckpt_scratch(pyc->job), "import raises %s", walk->exception);
}

static void flag_body(const bytecode *pyc, const ckpt_marshal_result *walk)
{
    ckpt_job *job = pyc->job;
    ckpt_place place = place_at(pyc, walk->fault.offset);
    ckpt_finding *finding =
        walk->fault.kind == CKPT_FAULT_CUT
            ? ckpt_flag(job, CKPT_TRUNCATED, place, "the code goes on past the file's %s; %s",
                        ckpt_count_text(pyc->bytes.size, "byte").text, consequence(pyc, walk))
            : ckpt_flag(job, CKPT_MALFORMED, place, "%s; %s", walk->fault.reason,
                        consequence(pyc, walk));
    advise(pyc, finding);

    /* While a prefix is set, the interpreter does not look in __pycache__. */
    if (ckpt_settings_of(job)->pycache_prefix && ckpt_in_pycache(pyc->file) &&
        pyc->release->version >= CKPT_PYTHON(3, 8))
        ckpt_lower(finding, CKPT_WARNING);
}

static void flag_warnings(const bytecode *pyc, const ckpt_marshal_result *walk)
{
    ckpt_job *job = pyc->job;
    if (walk->oddity.kind) {
        ckpt_finding *finding =
            ckpt_flag(job, CKPT_MALFORMED, place_at(pyc, walk->oddity.offset),
                      "%s, which Python accepts but never writes", walk->oddity.reason);
        advise(pyc, ckpt_lower(finding, CKPT_WARNING));
    }
    uint64_t surplus = pyc->bytes.size - walk->end;
    if (surplus)
        ckpt_flag(job, CKPT_TRAILING, ckpt_over(pyc->file, walk->end, surplus),
                  "Python ignores the %s after the code", ckpt_size_text(surplus).text);
    if (!is_sourceless(pyc) && pyc->flags == FLAG_HASHED && !hash_matches(pyc))
        advise(pyc, ckpt_flag(job, CKPT_MODIFIED, place_at(pyc, pyc->stamp_offset),
                              "the source has changed, but the hash is unchecked: Python goes on "
                              "running the old code"));
}

static void check_body(const bytecode *pyc)
{
    static const char changed[] = "the source has changed; Python compiles it again";
    if (!is_sourceless(pyc) && !(pyc->flags & FLAG_HASHED) && !stamp_matches(pyc)) {
        pass_over(pyc, changed);
        return;
    }
    ckpt_marshal_dialect dialect = {pyc->release->version, pyc->release->is_pypy};
    ckpt_marshal_result walk =
        ckpt_marshal_walk_code(ckpt_scratch(pyc->job), pyc->bytes, pyc->header_size, dialect);
    /* A checked hash matters only to a faulty body, so most sources are never read. */
    bool is_checked = !is_sourceless(pyc) && pyc->flags == (FLAG_HASHED | FLAG_CHECKED);
    if (walk.fault.kind == CKPT_FAULT_NONE)
        flag_warnings(pyc, &walk);
    else if (is_checked && !hash_matches(pyc))
        pass_over(pyc, changed);
    else if (walk.fault.kind != CKPT_FAULT_INTERRUPTED)
        flag_body(pyc, &walk);
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *file = subject->entry;
    if (is_temporary(file)) {
        ckpt_take(job, file, CKPT_ROLE_LITTER);
        ckpt_lower(ckpt_flag(job, CKPT_LEFTOVER, ckpt_in(file),
                             "a temporary file of a writer that was stopped; nothing reads it"),
                   CKPT_NOTE);
        return;
    }
    bytecode pyc = {.job = job, .file = file, .module = ckpt_pyc_locate(job, file)};
    ckpt_take(job, file, is_sourceless(&pyc) ? CKPT_ROLE_DATA : CKPT_ROLE_CACHE);
    ckpt_declare_unproven(job, file);
    if (pyc.module.use == CKPT_PYC_ORPHAN)
        pass_over(&pyc, "no source belongs to this cache, so Python never opens it");
    else if (pyc.module.use == CKPT_PYC_PYTEST)
        ckpt_declare_title(job, "pytest cache");
    else if (ckpt_load(job, file, 0, file->stat.size, &pyc.bytes) && read_magic(&pyc) &&
             read_header(&pyc))
        check_body(&pyc);
}

const ckpt_format ckpt_format_pyc = {
    .name = "pyc",
    .title = "Python bytecode",
    .remedy = "restore the file, or reinstall what it came with: there is no source to compile",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
};
