/* Damage that leaves a file's length alone. */
#include "engine/diagnosis/causes.h"
#include "engine/scan/pass.h"

/* Any mismatch has one chance in 2^32 for each bit to look like its flip: here 1 in 128 in all. */
#define LARGEST_FLIP_SEARCH (4 * CKPT_MIB)

#define LARGEST_FIRM_FLIP (64 * CKPT_KIB)

/* Around a parser's fault, when there is no extent to say what belongs to it. */
#define NEIGHBOURHOOD CKPT_MIB

typedef struct {
    ckpt_zero_search zeros;
    ckpt_pass *pass; /* NULL if there is no checksum to take again */
} second_read;

static bool take_piece(void *context, ckpt_bytes bytes)
{
    second_read *read = context;
    ckpt_zero_search_feed(&read->zeros, bytes);
    if (read->pass)
        ckpt_pass_feed(read->pass, bytes);
    return true;
}

static ckpt_zero_search search_over(const ckpt_entry *file, uint64_t first, uint64_t last)
{
    return (ckpt_zero_search){.fault = CKPT_UNKNOWN,
                              .first = first,
                              .last = last,
                              .limit = file->stat.size,
                              .position = first,
                              .start = first};
}

static ckpt_explanation blame_hardware(ckpt_finding *finding, bool second_was_right)
{
    if (second_was_right) {
        ckpt_lower(finding, CKPT_TROUBLE);
        finding->code = CKPT_UNREADABLE;
    }
    finding->has_own_next = false;
    return (ckpt_explanation){
        CKPT_CAUSE_HARDWARE,
        second_was_right ? "a second read, past the cache, matched: suspect the memory or the disk"
                         : "a second read gave other bytes: suspect the memory or the disk",
        "look for errors with `dmesg`, and check it on another machine"};
}

/* Takes the slot's checksums again from the device, and looks for zeros on the way. */
static ckpt_explanation read_again(ckpt_job *job, ckpt_finding *finding, ckpt_explanation *zeros)
{
    const ckpt_slot *first = finding->slot;
    ckpt_entry *file = ckpt_slot_file(job, first);
    uint8_t hash[CKPT_HASH_MAX_SIZE] = {0};
    ckpt_slot second = {first->extent, first->offset, first->size, .hash = hash,
                        .state = CKPT_SLOT_READ};
    second.extent.tensor = NULL;
    second.extent.consumer = NULL;
    ckpt_pass pass;
    second_read read = {search_over(file, first->offset, first->offset + first->size), &pass};
    const ckpt_tensor *tensor = first->extent.tensor;
    if (tensor && tensor->dtype && !first->extent.codec)
        read.zeros.slot = first;
    ckpt_pass_begin(&pass, job, &second, 0, ckpt_scratch(job), NULL);
    bool was_read =
        ckpt_reread(job, file, first->offset, first->size, CKPT_READ_DIRECT, take_piece, &read);
    ckpt_pass_end(&pass, was_read);
    if (second.state != CKPT_SLOT_READ)
        return (ckpt_explanation){0};
    *zeros = ckpt_zero_search_finish(job, &read.zeros);
    size_t hash_size = ckpt_hash_size(first->extent.hash_kind);
    if (second.crc == first->crc && (!hash_size || memcmp(hash, first->hash, hash_size) == 0))
        return (ckpt_explanation){0};
    /* A repair keeps the mtime, and a merge may come long after the part that read the file. */
    if (job->is_replayed && file->stat.ctime > file->stat.mtime) {
        ckpt_flag(job, CKPT_CHANGING, ckpt_in(file), "it has other bytes than its part read");
        return (ckpt_explanation){0};
    }
    return blame_hardware(finding, ckpt_slot_matches(&second));
}

static ckpt_explanation find_flip(ckpt_job *job, const ckpt_finding *finding)
{
    if (!finding->crc_kind || finding->length == CKPT_UNKNOWN)
        return (ckpt_explanation){0};
    if (__builtin_popcount(finding->crc_difference) == 1)
        return (ckpt_explanation){CKPT_CAUSE_BIT_FLIP,
                                  "one flipped bit in the stored CRC explains that"};
    if (finding->length > LARGEST_FLIP_SEARCH || (finding->slot && finding->slot->extent.codec))
        return (ckpt_explanation){0};
    uint64_t bit = ckpt_crc_find_flip(finding->crc_kind, finding->crc_difference, finding->length);
    if (bit == CKPT_UNKNOWN)
        return (ckpt_explanation){0};
    return (ckpt_explanation){
        CKPT_CAUSE_BIT_FLIP,
        ckpt_arena_printf(&job->lasting, "one flipped bit explains that: bit %u of byte %" PRIu64,
                          (unsigned)(bit % 8), finding->offset + bit / 8)};
}

/* A named embedded file has its own offsets; an unnamed one shows those of the file around it. */
static uint64_t stored_offset(const ckpt_finding *finding)
{
    ckpt_entry *shown = finding->entry;
    while (shown->is_embedded && !shown->name[0])
        shown = shown->parent;
    uint64_t offset = finding->offset;
    return offset == CKPT_UNKNOWN || ckpt_holder(shown, &offset)->unpacked ? CKPT_UNKNOWN : offset;
}

static ckpt_explanation find_zeros_near(ckpt_job *job, const ckpt_finding *finding)
{
    ckpt_entry *file = ckpt_stored_file(finding->entry);
    uint64_t size = file->stat.size;
    uint64_t fault = stored_offset(finding);
    /* A format that fails without a place usually keeps its directory at the end. */
    uint64_t centre = finding->code == CKPT_TRUNCATED ? size : ckpt_min(fault, size);
    uint64_t first = centre - ckpt_min(centre, NEIGHBOURHOOD);
    second_read read = {search_over(file, first, ckpt_min(size, centre + NEIGHBOURHOOD))};
    read.zeros.fault = centre;
    read.zeros.is_cut = finding->code == CKPT_TRUNCATED;
    if (!ckpt_reread(job, file, first, read.zeros.last - first, CKPT_READ_CACHED, take_piece,
                     &read))
        return (ckpt_explanation){0};
    return ckpt_zero_search_finish(job, &read.zeros);
}

/* The scan of the tensors knows better than a search of the whole file which zeros are honest. */
static ckpt_explanation zeros_in_tensors(ckpt_job *job, const ckpt_entry *file)
{
    CKPT_EACH (each, &job->findings)
        if ((*each)->code == CKPT_ZEROS && ckpt_stored_file((*each)->entry) == file)
            return (ckpt_explanation){
                (*each)->cause,
                ckpt_arena_printf(&job->lasting, "in %s, %s", (*each)->item, (*each)->message)};
    return (ckpt_explanation){0};
}

/* A counter that was a power of two, and is now 0, differs in one bit whatever the cause. */
static bool is_zeroed_number(ckpt_job *job, const ckpt_slot *slot)
{
    return slot && slot->size && slot->size <= sizeof(uint64_t) &&
           ckpt_bytes_all_zero(
               ckpt_sample(job, ckpt_slot_file(job, slot), slot->offset, slot->size));
}

ckpt_explanation ckpt_cause_in_bytes(ckpt_job *job, ckpt_finding *finding)
{
    const ckpt_slot *slot = finding->slot;
    ckpt_explanation zeros = {0};
    ckpt_explanation found = slot && slot->size ? read_again(job, finding, &zeros) : zeros;
    /* Zeros that were seen count for more than a flip that chance may have fitted. */
    bool is_firm = finding->length <= LARGEST_FIRM_FLIP;
    if (!found.cause && (!zeros.cause || is_firm) && !is_zeroed_number(job, slot))
        found = find_flip(job, finding);
    if (found.cause)
        return found;
    if (!slot)
        return find_zeros_near(job, finding);
    if (!slot->extent.tensor)
        found = zeros_in_tensors(job, ckpt_slot_file(job, slot));
    return found.cause ? found : zeros;
}
