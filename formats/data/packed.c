/*
 * The other things that libarchive unpacks: 7z and cpio archives, single files in gzip, zstd, xz,
 * bzip2 or lz4, and whatever arrives on a pipe. What they hold is checked as if unpacked.
 *
 * cpio has no checksum that is read, and those of zstd, xz and lz4 are optional. A cut between two
 * members or frames of a compressed single file cannot be seen.
 */
#include "data/walked.h"
#include "formats.h"
#include "reader/mount.h"
#include "store/archive/walk.h"

/* Chunks of arrays are compressed too, so a single file must also say so by its name. */
static bool has_packed_name(const char *name)
{
    static const char *const patterns[] = {"*.gz",  "*.zst", "*.zstd", "*.xz",
                                           "*.bz2", "*.lz4", NULL};
    return ckpt_text_matches_any(name, patterns);
}

static bool names_archive(const char *name)
{
    return has_packed_name(name) || ckpt_text_ends(name, ".7z") || ckpt_text_ends(name, ".cpio");
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    if (ckpt_is_pipe(entry))
        return (ckpt_bid){CKPT_BID_FINAL};
    ckpt_bytes head = ckpt_head(job, entry);
    ckpt_layout layout = ckpt_layout_of(head);
    if (layout == CKPT_LAYOUT_7Z ||
        (layout == CKPT_LAYOUT_CPIO && ckpt_text_ends(entry->name, ".cpio")) ||
        (ckpt_compression_of(head) && has_packed_name(entry->name)))
        return (ckpt_bid){CKPT_BID_WRAPPER};
    return (ckpt_bid){CKPT_BID_NONE};
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_describe_walked(job, subject->entry, false);
}

const ckpt_format ckpt_format_packed = {
    .name = "packed",
    .title = "packed data",
    .unit = "member",
    .remedy = "fetch or pack it again",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
    .names_archive = names_archive,
};
