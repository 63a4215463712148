/*
 * Tar archives (ustar, pax, GNU and V7), plain or compressed, and so also NeMo models and
 * WebDataset shards. Their members are checked as if unpacked.
 *
 *     (512-byte header with a checksum, data padded to 512 bytes)...  two zero blocks  [zeros]
 *
 * Only headers have a checksum, so a changed byte in a member shows only through the compression
 * or the member's own format.
 */
#include "common/shards.h"
#include "data/contents.h"
#include "data/walked.h"
#include "formats.h"
#include "store/archive/walk.h"

static bool shows_tar(ckpt_job *job, ckpt_entry *file)
{
    enum { HEADER_SIZE = 512 };
    ckpt_bytes head = ckpt_head(job, file);
    uint8_t header[HEADER_SIZE];
    if (ckpt_compression_of(head) == CKPT_CODEC_GZIP)
        head = (ckpt_bytes){header, ckpt_codec_peek(ckpt_scratch(job), CKPT_CODEC_GZIP, head,
                                                    header, sizeof header)};
    return ckpt_layout_of(head) == CKPT_LAYOUT_TAR;
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    bool is_named = ckpt_has_tar_name(entry->name);
    if ((is_named && ckpt_file_compression(job, entry)) || shows_tar(job, entry))
        return (ckpt_bid){CKPT_BID_WRAPPER};
    return (ckpt_bid){is_named && !ckpt_is_no_archive(job, entry) ? CKPT_BID_NAME : CKPT_BID_NONE};
}

/* A few blocks of zeros are a tar without members, but no compressed stream and no model. */
static bool is_blanked(ckpt_job *job, ckpt_entry *file)
{
    return file->stat.size && !ckpt_text_ends(file->name, ".tar") &&
           ckpt_bytes_all_zero(ckpt_head(job, file));
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *file = subject->entry;
    if (is_blanked(job, file))
        ckpt_flag(job, CKPT_MALFORMED, ckpt_at(file, 0), "it begins with zeros, not a header");
    else
        ckpt_describe_walked(job, file, true);
    /* Each shard is an artifact of its own, and the first speaks for the set. */
    ckpt_entries first = ckpt_shard_set(job, file, 1);
    if (first.count && first.items[0] == file)
        ckpt_shard_set_flag_missing(job, ckpt_shard_set(job, file, SIZE_MAX));
}

const ckpt_format ckpt_format_tar = {
    .name = "tar",
    .title = "tar archive",
    .unit = "member",
    .remedy = "fetch or pack the archive again",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
    .names_archive = ckpt_has_tar_name,
};
