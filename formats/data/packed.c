/*
 * The other things that libarchive unpacks: 7z and cpio archives, single files in gzip, zstd, xz,
 * bzip2, lz4, lzma or zlib, and whatever arrives on a pipe. What they hold is checked as if
 * unpacked.
 *
 * cpio has no checksum that is read, lzma has none, and those of zstd, xz and lz4 are optional. A
 * cut between two members or frames of a compressed single file cannot be seen.
 */
#include "common/model_names.h"
#include "common/pickle_signs.h"
#include "data/contents.h"
#include "data/walked.h"
#include "formats.h"
#include "reader/mount.h"
#include "store/archive/walk.h"

static bool names_container(const char *name)
{
    return ckpt_text_ends(name, ".7z") || ckpt_text_ends(name, ".cpio");
}

static bool names_archive(const char *name)
{
    return ckpt_has_packed_name(name) || names_container(name) || ckpt_has_pickle_name(name);
}

/*
 * Whether a file that is not packed could be a placeholder. Under most names only a pointer can,
 * since a log.gz may be empty, and a browser unpacks page.html.gz and keeps its name.
 */
static bool may_be_placeholder(ckpt_job *job, ckpt_entry *file)
{
    bool is_container = names_container(file->name);
    if (!ckpt_is_file(file) || (!is_container && !ckpt_has_packed_name(file->name)))
        return false;
    ckpt_bytes head = ckpt_head(job, file);
    const char *inner = ckpt_unpacked_name(job, file->name, head);
    return is_container || ckpt_has_pickle_name(inner) || ckpt_names_weights(inner) ||
           ckpt_bytes_starts(head, CKPT_LITERAL("version http"));
}

static bool is_packed(ckpt_job *job, ckpt_entry *file, ckpt_codec codec)
{
    ckpt_layout layout = ckpt_layout_of(ckpt_head(job, file));
    return codec || layout == CKPT_LAYOUT_CPIO || layout == CKPT_LAYOUT_7Z;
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
    ckpt_codec codec = ckpt_file_compression(job, entry);
    if (!is_packed(job, entry, codec))
        return (ckpt_bid){may_be_placeholder(job, entry) ? CKPT_BID_NAME : CKPT_BID_NONE};
    bool is_ours = names_archive(entry->name) || ckpt_has_zip_name(entry->name) ||
                   (codec ? holds_pickled_model(job, entry, codec)
                          : ckpt_layout_of(ckpt_head(job, entry)) == CKPT_LAYOUT_7Z);
    return (ckpt_bid){is_ours ? CKPT_BID_WRAPPER : CKPT_BID_NONE};
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *file = subject->entry;
    if (ckpt_is_pipe(file) || is_packed(job, file, ckpt_file_compression(job, file)))
        ckpt_describe_walked(job, file, false);
    else if (file->stat.size == 0)
        ckpt_flag(job, CKPT_TRUNCATED, ckpt_at(file, 0), "the file is empty");
    else if (!ckpt_reject_placeholder(job, file))
        ckpt_disown(job);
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
