/*
 * The other things that libarchive unpacks: 7z and cpio archives, single files in gzip, zstd, xz,
 * bzip2, lz4, lzma or zlib, and whatever arrives on a pipe. What they hold is checked as if
 * unpacked.
 *
 * cpio has no checksum that is read, lzma has none, and those of zstd, xz and lz4 are optional. A
 * cut between two members or frames of a compressed single file cannot be seen.
 */
#include "common/pickle_signs.h"
#include "data/contents.h"
#include "data/walked.h"
#include "formats.h"
#include "reader/mount.h"
#include "store/archive/walk.h"

static bool names_archive(const char *name)
{
    return ckpt_has_packed_name(name) || ckpt_text_ends(name, ".7z") ||
           ckpt_text_ends(name, ".cpio") || ckpt_has_pickle_name(name);
}

/* A compression that works in blocks gives nothing from the first few bytes of a large file. */
static bool holds_pickled_model(ckpt_job *job, ckpt_entry *file, ckpt_codec codec)
{
    uint8_t start[CKPT_HEAD_SIZE];
    ckpt_bytes head = ckpt_head(job, file);
    ckpt_bytes plain = {start,
                        ckpt_codec_peek(ckpt_scratch(job), codec, head, start, sizeof start)};
    if (plain.size == 0 && head.size < file->stat.size)
        plain = ckpt_unpack_head(job, file, 0, codec, sizeof start);
    return ckpt_shows_pickled_model(plain);
}

/*
 * Chunks of arrays are compressed too, so a single file must also say so by its name, unless it is
 * joblib's, which compresses under any name.
 */
static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    if (ckpt_is_pipe(entry))
        return (ckpt_bid){CKPT_BID_FINAL};
    const char *name = entry->name;
    ckpt_layout layout = ckpt_layout_of(ckpt_head(job, entry));
    ckpt_codec codec = ckpt_file_compression(job, entry);
    if (!codec && layout != CKPT_LAYOUT_CPIO)
        return (ckpt_bid){layout == CKPT_LAYOUT_7Z ? CKPT_BID_WRAPPER : CKPT_BID_NONE};
    bool is_ours = names_archive(name) || ckpt_has_zip_name(name) ||
                   (codec && holds_pickled_model(job, entry, codec));
    return (ckpt_bid){is_ours ? CKPT_BID_WRAPPER : CKPT_BID_NONE};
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
