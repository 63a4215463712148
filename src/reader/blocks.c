#include "reader/blocks.h"

#include "digest/sums.h"

#define LEAST_SPAN (4 * CKPT_MIB)
#define MOST_READ_AGAIN (256 * CKPT_MIB) /* of one file; after that, ranges are whole spans */

enum { MOST_SPANS = 4096 };

static uint32_t block_crc(const ckpt_expectation *expected, uint64_t offset)
{
    return ckpt_load_u32le(expected->block_crcs + offset / expected->block_size * sizeof(uint32_t));
}

static uint32_t span_crc(const ckpt_expectation *expected, uint64_t offset, uint64_t size)
{
    uint64_t block = expected->block_size, rest = size % block;
    uint32_t crc =
        ckpt_crc_join(expected->crc_kind, expected->block_crcs + offset / block * sizeof crc,
                      size / block, block);
    return rest ? ckpt_crc_shift(expected->crc_kind, crc, rest) ^
                      block_crc(expected, offset + size - rest)
                : crc;
}

void ckpt_add_spans(ckpt_job *job, const ckpt_expectation *expectation)
{
    uint64_t size = expectation->file->stat.size;
    uint64_t end =
        size < expectation->size ? size - size % expectation->block_size : expectation->size;
    uint64_t stride = (size / MOST_SPANS / LEAST_SPAN + 1) * LEAST_SPAN;
    for (uint64_t offset = 0; offset < end; offset += stride) {
        ckpt_extent span = {expectation->file, offset, ckpt_min(stride, end - offset),
                            .crc_kind = expectation->crc_kind, .context = expectation};
        span.crc = span_crc(expectation, offset, span.size);
        ckpt_add_extent(job, &span);
    }
}

const ckpt_expectation *ckpt_span_of(const ckpt_slot *slot)
{
    const ckpt_expectation *each = slot->extent.context ? slot->extent.file->expected : NULL;
    while (each && each != slot->extent.context)
        each = each->next;
    return each;
}

typedef struct {
    const ckpt_slot *items;
    size_t count;
} slot_run;

/* All the slots of the file that one of them lies in. */
static slot_run slots_beside(const ckpt_job *job, const ckpt_slot *slot)
{
    const ckpt_slot *first = slot, *last = slot;
    while (first > job->slots.items && first[-1].member == slot->member)
        first--;
    while (last < job->slots.items + job->slots.count && last->member == slot->member)
        last++;
    return (slot_run){first, (size_t)(last - first)};
}

static bool has_failed(const ckpt_slot *slot, const ckpt_expectation *expected)
{
    return slot->extent.context == expected && slot->state == CKPT_SLOT_READ &&
           slot->crc != slot->extent.crc;
}

bool ckpt_spans_were_read(const ckpt_job *job, const ckpt_slot *slot)
{
    slot_run slots = ckpt_slot_has_spans(slot) ? slots_beside(job, slot) : (slot_run){0};
    CKPT_EACH (each, &slots)
        if (each->extent.context == slot->expected && each->state != CKPT_SLOT_READ)
            return false;
    return true;
}

static size_t count_failed_spans(const ckpt_job *job, const ckpt_slot *slot)
{
    slot_run slots = slots_beside(job, slot);
    size_t count = 0;
    CKPT_EACH (each, &slots)
        count += has_failed(each, slot->expected);
    return count;
}

bool ckpt_spans_match(const ckpt_job *job, const ckpt_slot *slot)
{
    return !ckpt_slot_has_spans(slot) ||
           (slot->extent.size == slot->expected->size && ckpt_spans_were_read(job, slot) &&
            count_failed_spans(job, slot) == 0);
}

typedef struct {
    uint64_t start, end;
    uint32_t difference;   /* of the CRC, if the range is one block */
    const ckpt_slot *span; /* in which it starts */
} wrong_range;

typedef CKPT_LIST(wrong_range) wrong_ranges;

static void add_range(ckpt_job *job, wrong_ranges *ranges, wrong_range next)
{
    if (ranges->count == 0 || ranges->items[ranges->count - 1].end != next.start) {
        (void)CKPT_PUSH(ckpt_scratch(job), ranges, next);
        return;
    }
    wrong_range *last = &ranges->items[ranges->count - 1];
    *last = (wrong_range){last->start, next.end, .span = last->span};
}

/* False if the blocks are all right this time, as they may be with faulty hardware. */
static bool narrow(ckpt_job *job, const ckpt_slot *span, uint8_t *buffer, wrong_ranges *ranges)
{
    const ckpt_expectation *expected = span->extent.context;
    uint64_t end = span->offset + span->size;
    bool is_found = false;
    for (uint64_t offset = span->offset; offset < end; offset += expected->block_size) {
        ckpt_bytes block = {buffer, ckpt_min(expected->block_size, end - offset)};
        if (!ckpt_read(job, expected->file, offset, buffer, block.size))
            break;
        uint32_t difference =
            ckpt_crc_update(expected->crc_kind, 0, block) ^ block_crc(expected, offset);
        if (difference)
            add_range(job, ranges, (wrong_range){offset, offset + block.size, difference, span});
        is_found |= difference != 0;
    }
    return is_found;
}

static wrong_ranges find_wrong_ranges(ckpt_job *job, const ckpt_slot *whole)
{
    wrong_ranges ranges = {0};
    uint8_t *buffer = ckpt_arena_alloc(ckpt_scratch(job), whole->expected->block_size);
    uint64_t read_again = 0;
    slot_run slots = slots_beside(job, whole);
    CKPT_EACH (span, &slots) {
        if (!buffer || !has_failed(span, whole->expected))
            continue;
        read_again += span->size;
        if (read_again > MOST_READ_AGAIN || !narrow(job, span, buffer, &ranges))
            add_range(job, &ranges,
                      (wrong_range){span->offset, span->offset + span->size, .span = span});
    }
    return ranges;
}

/* The byte in which one flipped bit would explain the range, or CKPT_UNKNOWN. */
static uint64_t flipped_byte(const ckpt_expectation *expected, const wrong_range *range)
{
    uint64_t bit = range->difference ? ckpt_crc_find_flip(expected->crc_kind, range->difference,
                                                          range->end - range->start)
                                     : CKPT_UNKNOWN;
    return bit == CKPT_UNKNOWN ? bit : range->start + bit / 8;
}

typedef struct {
    const char *item; /* that has most of the range */
    uint64_t overlap, count;
} victims;

/* Marks the tensors in a range as damaged. Ranges come in order, so `slots` loses those before. */
static victims find_victims(slot_run *slots, uint64_t start, uint64_t end)
{
    victims found = {0};
    for (; slots->count && (!ckpt_extent_item(&slots->items->extent) ||
                            slots->items->offset + slots->items->size <= start);
         slots->count--)
        slots->items++;
    const ckpt_tensor *previous = NULL;
    for (size_t i = 0; i < slots->count && slots->items[i].offset < end; i++) {
        const ckpt_slot *slot = &slots->items[i];
        const ckpt_tensor *tensor = slot->extent.tensor;
        uint64_t from = ckpt_max(start, slot->offset),
                 to = ckpt_min(end, slot->offset + slot->size);
        if (from >= to || slot->is_proven || !ckpt_extent_item(&slot->extent))
            continue;
        if (to - from >= found.overlap)
            found = (victims){ckpt_extent_item(&slot->extent), to - from, found.count};
        found.count += tensor && tensor != previous;
        previous = tensor;
        if (tensor)
            ckpt_tensor_state_of(tensor)->is_damaged = true;
    }
    return found;
}

static void flag_range(ckpt_job *job, const ckpt_expectation *expected, const wrong_range *range,
                       slot_run *slots)
{
    uint64_t flip = flipped_byte(expected, range), size = range->end - range->start;
    victims hit = flip == CKPT_UNKNOWN ? find_victims(slots, range->start, range->end)
                                       : find_victims(slots, flip, flip + 1);
    const char *reach = hit.count > 1 ? ckpt_arena_printf(ckpt_scratch(job), "; %s lie there",
                                                          ckpt_count_text(hit.count, "tensor").text)
                                      : "";
    ckpt_finding *finding = ckpt_flag(
        job, CKPT_CHECKSUM, ckpt_item(ckpt_over(expected->file, range->start, size), hit.item),
        "%s from byte %" PRIu64 " do not match the %s%s", ckpt_size_text(size).text, range->start,
        expected->record->format->title, reach);
    if (!finding)
        return;
    finding->slot = range->span;
    finding->crc_kind = range->difference ? expected->crc_kind : CKPT_CRC_NONE;
    finding->crc_difference = range->difference;
}

void ckpt_flag_blocks(ckpt_job *owner, const ckpt_comparison *comparison)
{
    const ckpt_expectation *expected = comparison->expected;
    wrong_ranges ranges = find_wrong_ranges(owner, comparison->slot);
    if (ranges.count == 0 || expected->file->stat.size != expected->size)
        ckpt_flag_mismatch(owner, comparison);
    slot_run slots = slots_beside(owner, comparison->slot);
    CKPT_EACH (range, &ranges)
        flag_range(owner, expected, range, &slots);
}

/* Whether the file's own checksums cover its payload. Those that went unread count as passed. */
static bool proves_itself(const ckpt_job *job, const ckpt_slot *whole)
{
    const ckpt_member *member = &job->members.items[whole->member];
    if (member->declared_proven || member->declared_unproven)
        return member->declared_proven;
    uint64_t proven_end = 0;
    slot_run slots = slots_beside(job, whole);
    CKPT_EACH (slot, &slots) {
        const ckpt_extent *extent = &slot->extent;
        if (slot->expected || ckpt_span_of(slot) || ckpt_slot_is_passive(slot) || slot->size == 0)
            continue;
        if (slot->is_proven ||
            (slot->state == CKPT_SLOT_WAITING && (extent->crc_kind || extent->hash_kind)))
            proven_end = ckpt_max(proven_end, slot->offset + slot->size);
        else if (slot->offset + slot->size > proven_end)
            return false;
    }
    return proven_end > 0;
}

static bool differs(const ckpt_job *job, const ckpt_slot *whole)
{
    return whole->extent.size != whole->expected->size || count_failed_spans(job, whole);
}

static bool has_resaved_data(const ckpt_job *job, const ckpt_job *record)
{
    CKPT_EACH (slot, &job->slots)
        if (ckpt_slot_has_spans(slot) && slot->expected->record == record &&
            job->members.items[slot->member].role == CKPT_ROLE_DATA && differs(job, slot) &&
            !ckpt_error_count(job, slot->extent.file) && proves_itself(job, slot))
            return true;
    return false;
}

static bool has_surplus(const ckpt_job *job, const ckpt_entry *file)
{
    CKPT_EACH (finding, &job->findings)
        if ((*finding)->code == CKPT_TRAILING && (*finding)->entry == file)
            return true;
    return false;
}

/* No writer cuts a file between two records, or changes one bit that its checksums leave out. */
bool ckpt_looks_damaged(ckpt_job *job, const ckpt_comparison *comparison)
{
    const ckpt_expectation *expected = comparison->expected;
    uint64_t size = expected->file->stat.size;
    size_t failed = count_failed_spans(job, comparison->slot);
    if (size > expected->size)
        return failed == 0 && has_surplus(job, expected->file);
    if (size < expected->size)
        return size == 0 || (comparison->scanned && failed == 0 && size >= expected->block_size);
    wrong_ranges ranges =
        failed == 1 ? find_wrong_ranges(job, comparison->slot) : (wrong_ranges){0};
    bool are_blocks_blind = ckpt_crc_is_residue(expected->crc_kind, expected->crc) ||
                            job->members.items[comparison->slot->member].has_embedded_crc;
    return (failed == 0 && !are_blocks_blind) ||
           (ranges.count == 1 && flipped_byte(expected, ranges.items) != CKPT_UNKNOWN);
}

bool ckpt_is_another_save(ckpt_job *owner, const ckpt_comparison *comparison)
{
    const ckpt_slot *whole = comparison->slot;
    ckpt_role role = owner->members.items[whole->member].role;
    if (ckpt_error_count(owner, whole->extent.file))
        return false;
    bool is_proven =
        proves_itself(owner, whole) || ((role == CKPT_ROLE_INDEX || role == CKPT_ROLE_MARKER) &&
                                        has_resaved_data(owner, whole->expected->record));
    return is_proven && !ckpt_looks_damaged(owner, comparison);
}
