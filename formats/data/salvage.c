/*
 * A TFRecord file of the records whose two CRCs match, packed as the old one was.
 *
 * After damage, the next record is sought byte by byte. Records that are themselves the payload of
 * one whose header is lost cannot be told from those of the file.
 */
#include "common/shards.h"
#include "data/records.h"
#include "data/salvage_stream.h"
#include "data/tfds_info.h"
#include "hooks.h"

enum { LENGTH_SIZE = 8, CRC_SIZE = 4, HEADER_SIZE = LENGTH_SIZE + CRC_SIZE };

/* No record is that long, which spares most bytes of a search their CRC. */
#define LONGEST_PAYLOAD (UINT64_C(1) << 40)

typedef struct {
    ckpt_salvager *salvager;
    ckpt_salvage_stream scout, copier; /* the second follows the first, and never goes back */
    uint64_t kept, kept_end, gap_count;
    uint64_t furthest, wasted; /* the scout's offset, and what it read of records that failed */
} sifting;

typedef enum { INTACT, SPOILED, CUT } verdict;

static bool is_header(ckpt_bytes bytes)
{
    return bytes.size >= HEADER_SIZE && ckpt_load_u64le(bytes.data) < LONGEST_PAYLOAD &&
           !ckpt_bytes_all_zero(ckpt_bytes_first(bytes, HEADER_SIZE)) && ckpt_records_begin(bytes);
}

static ckpt_bytes look(sifting *work, uint64_t offset, size_t least)
{
    ckpt_bytes bytes = ckpt_salvage_stream_at(&work->scout, offset, least);
    if (bytes.size)
        work->furthest = ckpt_max(work->furthest, offset + bytes.size);
    return bytes;
}

/* Moves `offset` to the next header, and gives the end of its record. False if there is none. */
static bool find_record(sifting *work, uint64_t *offset, uint64_t *end)
{
    for (ckpt_bytes bytes; (bytes = look(work, *offset, HEADER_SIZE)).size >= HEADER_SIZE;)
        for (; bytes.size >= HEADER_SIZE; bytes = ckpt_bytes_after(bytes, 1), ++*offset)
            if (is_header(bytes)) {
                *end = *offset + HEADER_SIZE + ckpt_load_u64le(bytes.data) + CRC_SIZE;
                return true;
            }
    return false;
}

static verdict judge(sifting *work, uint64_t offset, uint64_t end)
{
    uint32_t crc = 0;
    for (offset += HEADER_SIZE; offset < end - CRC_SIZE;) {
        ckpt_bytes piece = ckpt_bytes_first(look(work, offset, 1), end - CRC_SIZE - offset);
        if (piece.size == 0)
            return CUT;
        crc = ckpt_crc32c(crc, piece);
        offset += piece.size;
    }
    ckpt_bytes stored = look(work, offset, CRC_SIZE);
    if (stored.size < CRC_SIZE)
        return CUT;
    return ckpt_crc_unmask(ckpt_load_u32le(stored.data)) == crc ? INTACT : SPOILED;
}

/*
 * Where to go on after a record that failed. Unless the next one follows it, a writer may have
 * broken off in it and begun anew. Looking inside is rationed, so that time stays linear.
 */
static uint64_t offset_after(sifting *work, uint64_t offset, uint64_t end, verdict outcome)
{
    enum { RATION = 8 };
    ckpt_bytes next = outcome == SPOILED ? look(work, end, HEADER_SIZE) : (ckpt_bytes){0};
    work->wasted += ckpt_min(end, work->furthest) - offset;
    bool is_framed = outcome == SPOILED && (next.size == 0 || is_header(next));
    bool is_rationed = work->wasted + work->scout.fetched > RATION * (work->furthest + CKPT_MIB);
    return is_framed || is_rationed ? end : offset + 1;
}

static void lose_until(sifting *work, uint64_t end, const char *reason)
{
    if (end <= work->kept_end)
        return;
    work->gap_count++;
    char item[128];
    (void)snprintf(item, sizeof item, "%sbytes %" PRIu64 " to %" PRIu64,
                   work->scout.codec ? "unpacked " : "", work->kept_end, end - 1);
    char place[256];
    (void)snprintf(place, sizeof place, "%s, after %s", reason,
                   ckpt_count_text(work->kept, "intact record").text);
    ckpt_salvage_lose(work->salvager, item, place);
}

static bool copy(sifting *work, uint64_t offset, uint64_t end)
{
    while (offset < end) {
        ckpt_bytes piece =
            ckpt_bytes_first(ckpt_salvage_stream_at(&work->copier, offset, 1), end - offset);
        if (piece.size == 0)
            ckpt_salvage_refuse(work->salvager, "it gave other bytes when it was read again");
        if (!ckpt_salvage_put(work->salvager, piece))
            return false;
        offset += piece.size;
    }
    return true;
}

static void sift(sifting *work)
{
    static const char *const reasons[] = {[INTACT] = "no record begins there",
                                          [SPOILED] = "a record does not match its CRC32C",
                                          [CUT] = "a record is cut short"};
    verdict first_fault = INTACT;
    for (uint64_t offset = 0, end; find_record(work, &offset, &end);) {
        verdict outcome = judge(work, offset, end);
        if (outcome != INTACT) {
            first_fault = offset == work->kept_end ? outcome : first_fault;
            offset = offset_after(work, offset, end, outcome);
            continue;
        }
        lose_until(work, offset, reasons[first_fault]);
        if (!copy(work, offset, end))
            return;
        first_fault = INTACT;
        work->kept++;
        offset = work->kept_end = end;
    }
    lose_until(work, work->furthest, reasons[first_fault]);
}

/* Each gap stands for a record at least. Those that were cut off whole leave no gap. */
static void lose_counted(ckpt_job *job, ckpt_entry *file, const sifting *work)
{
    ckpt_map counts = ckpt_tfds_counts_beside(job, file, ckpt_record_grammar.tfds_format);
    const ckpt_map_value *count = ckpt_map_get(&counts, ckpt_bytes_of(file->name));
    if (!count || count->number <= work->kept + work->gap_count)
        return;
    const char *reason = ckpt_arena_printf(
        ckpt_scratch(job), CKPT_TFDS_INFO " counts %s in this shard, but it has %s intact",
        ckpt_count_text(count->number, "record").text, ckpt_count_text(work->kept, "").text);
    ckpt_salvage_lose(work->salvager, ckpt_count_text(count->number - work->kept, "record").text,
                      reason);
}

/* NULL, after a refusal, unless just one of the set is damaged. */
static ckpt_entry *damaged_shard(ckpt_job *job, ckpt_entry *file, ckpt_salvager *salvager)
{
    ckpt_entries set = ckpt_shard_set(job, file, SIZE_MAX);
    size_t count = set.count == 1;
    CKPT_EACH (shard, &set)
        if (set.count > 1 && ckpt_error_count(job, *shard)) {
            file = *shard;
            count++;
        }
    if (count != 1)
        ckpt_salvage_refuse(salvager, count ? "several of its shards are damaged; name one"
                                            : "none of the shards that are there is damaged");
    return count == 1 ? file : NULL;
}

void ckpt_salvage_records(ckpt_job *job, const ckpt_subject *subject, ckpt_salvager *salvager)
{
    ckpt_entry *file = damaged_shard(job, subject->entry, salvager);
    if (!file)
        return;
    ckpt_recipe recipe;
    ckpt_records_recipe(ckpt_scratch(job), file->name, ckpt_head(job, file), &recipe);
    sifting work = {salvager, {job, file, recipe.codec}, {job, file, recipe.codec}};
    ckpt_salvage_begin(salvager, "", recipe.codec);
    sift(&work);
    if (work.scout.is_over_limit)
        ckpt_salvage_refuse(salvager, "it unpacks to more than the limits allow");
    if (work.scout.first_break)
        ckpt_salvage_lose(
            salvager,
            ckpt_arena_printf(ckpt_scratch(job), "packed data at byte %" PRIu64,
                              work.scout.first_break - 1),
            "the compression is cut or damaged, which may hide any number of records");
    lose_counted(job, file, &work);
    ckpt_salvage_keep(salvager, work.kept);
    ckpt_salvage_stream_release(&work.copier);
    ckpt_salvage_stream_release(&work.scout);
}
