#include "tensorflow/shard.h"

#include "tensorflow/elements.h"

static bool feed_padding(ckpt_stream *stream, ckpt_bytes bytes)
{
    if (ckpt_bytes_all_zero(bytes))
        return true;
    size_t at = 0;
    while (bytes.data[at] == 0)
        at++;
    const ckpt_extent *extent = stream->extent;
    ckpt_flag(stream->job, CKPT_MALFORMED,
              ckpt_at(extent->file, extent->offset + stream->position + at),
              "a byte that belongs to no tensor is not zero");
    return false;
}

static const ckpt_consumer padding_rule = {.feed = feed_padding};

/* The index records no padding, but with the CRC of zeros the extents fold into the shard's CRC. */
static void add_padding(ckpt_job *job, ckpt_entry *shard, uint64_t offset, uint64_t size)
{
    ckpt_add_extent(job, &(ckpt_extent){.file = shard,
                                        .offset = offset,
                                        .size = size,
                                        .item = "zero padding",
                                        .crc = ~ckpt_crc_shift(CKPT_CRC32C, UINT32_MAX, size),
                                        .crc_kind = CKPT_CRC32C,
                                        .consumer = &padding_rule});
}

static void add_span(ckpt_job *job, ckpt_entry *shard, const ckpt_tf_span *span)
{
    ckpt_extent extent = {.file = shard,
                          .offset = span->offset,
                          .size = span->size,
                          .tensor = span->tensor,
                          .crc = span->crc,
                          .crc_kind = CKPT_CRC32C,
                          .first_index = span->first_index};
    ckpt_add_box(job, &extent, span->box ? span->box : &(ckpt_box){0});
    if (ckpt_tf_adapt_to_elements(job, &extent, span->element_count))
        ckpt_add_extent(job, &extent);
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t remainder = a % b;
        a = b;
        b = remainder;
    }
    return a;
}

/* A writer that aligns tensors pads the last one too, by less than the alignment. */
static bool is_aligning(ckpt_tf_spans spans, uint64_t file_size, uint64_t tail_size)
{
    uint64_t alignment = file_size;
    CKPT_EACH (span, &spans)
        alignment = common_divisor(span->offset, alignment);
    return tail_size < alignment;
}

/* Surplus is told from padding by its ends; the scan sees to what lies between. */
static bool ends_are_zero(ckpt_job *job, ckpt_entry *shard, uint64_t offset, uint64_t size)
{
    uint8_t buffer[CKPT_HEAD_SIZE];
    ckpt_bytes sample = {buffer, ckpt_min(size, sizeof buffer)};
    return ckpt_read(job, shard, offset, buffer, sample.size) && ckpt_bytes_all_zero(sample) &&
           ckpt_read(job, shard, offset + size - sample.size, buffer, sample.size) &&
           ckpt_bytes_all_zero(sample);
}

static void describe_tail(ckpt_job *job, ckpt_entry *shard, ckpt_tf_spans spans, uint64_t end)
{
    uint64_t size = shard->stat.size - end;
    ckpt_place place = ckpt_over(shard, end, size);
    if (!ends_are_zero(job, shard, end, size)) {
        ckpt_flag(job, CKPT_MALFORMED, place,
                  "it has %" PRIu64 " bytes, but its last tensor ends at %" PRIu64
                  " and the rest is not zero padding",
                  shard->stat.size, end);
        return;
    }
    add_padding(job, shard, end, size);
    if (!is_aligning(spans, shard->stat.size, size))
        ckpt_lower(ckpt_flag(job, CKPT_TRAILING, place, "it has %s of zeros after its last tensor",
                             ckpt_size_text(size).text),
                   CKPT_NOTE);
}

void ckpt_tf_describe_shard(ckpt_job *job, ckpt_entry *shard, ckpt_tf_spans spans, bool are_all)
{
    uint64_t end = 0;
    CKPT_EACH (span, &spans) {
        if (span->offset < end && span->size) {
            ckpt_flag(job, CKPT_MALFORMED,
                      ckpt_item(ckpt_over(shard, span->offset, span->size), span->tensor->name),
                      "the index puts it inside another tensor, which ends at %" PRIu64, end);
            are_all = false;
            continue;
        }
        if (are_all && span->offset > end)
            add_padding(job, shard, end, span->offset - end);
        add_span(job, shard, span);
        end = ckpt_max(end, span->offset + span->size);
    }
    if (!are_all)
        ckpt_declare_unproven(job, shard);
    else if (shard && end < shard->stat.size)
        describe_tail(job, shard, spans, end);
}
