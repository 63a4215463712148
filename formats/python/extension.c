/*
 * Extension modules that no record holds a hash of: those of the standard library and of system
 * packages. They are ELF files, elf(5), named as in https://peps.python.org/pep-3149/.
 * The headers give the length. Nothing covers the content, so only a cut or a lost header is seen.
 */
#include "formats.h"
#include "python/elf.h"

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    static const char *const names[] = {"*.cpython-*-linux-*.so", "*.pypy*-linux-*.so", "*.abi3.so",
                                        NULL};
    (void)job;
    bool is_named = ckpt_text_ends(entry->name, ".so") && ckpt_text_matches_any(entry->name, names);
    /* Build systems leave links to extensions that are not built yet. */
    return (ckpt_bid){is_named && ckpt_is_file(entry) ? CKPT_BID_NAME : CKPT_BID_NONE};
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *file = subject->entry;
    ckpt_bytes head = ckpt_head(job, file);
    uint64_t end = ckpt_elf_end(job, file);
    if (end > file->stat.size)
        ckpt_elf_flag_cut(job, file, end);
    else if (!end && head.size < sizeof(uint32_t))
        ckpt_flag(job, CKPT_TRUNCATED, ckpt_at(file, head.size), "has %s, and so no ELF header",
                  ckpt_count_text(head.size, "byte").text);
    else if (!end && ckpt_bytes_all_zero(head))
        ckpt_flag(job, CKPT_MALFORMED, ckpt_over(file, 0, head.size),
                  "zeros stand in place of its ELF header");
    else if (!end && !ckpt_reject_placeholder(job, file))
        ckpt_disown(job); /* macOS uses the name *.abi3.so too */
}

const ckpt_format ckpt_format_extension = {
    .name = "extension",
    .title = "Python extension module",
    .remedy = "reinstall the package that it belongs to",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
};
