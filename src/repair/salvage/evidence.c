/* Which bytes of a damaged artifact are proven, which are suspect, and which are merely there. */
#include "repair/salvage/salvage.h"

bool ckpt_finding_is_loss(const ckpt_finding *finding)
{
    return finding->severity == CKPT_ERROR || finding->code == CKPT_ZEROS ||
           finding->code == CKPT_TRUNCATED;
}

/* Zeros are flagged in the tensor where they show. They may fill its neighbours without a trace. */
static void follow_zeros(ckpt_job *job, ckpt_entry *file, ckpt_stretch *zeros)
{
    uint8_t bytes[16 * CKPT_KIB];
    for (size_t left = 0; left == 0 && zeros->start > 0;) {
        left = ckpt_min(zeros->start, sizeof bytes);
        if (!ckpt_read(job, file, zeros->start - left, bytes, left))
            return;
        for (; left && bytes[left - 1] == 0; left--)
            zeros->start--;
    }
    while (zeros->end < file->stat.size) {
        size_t size = ckpt_min(file->stat.size - zeros->end, sizeof bytes), at = 0;
        if (!ckpt_read(job, file, zeros->end, bytes, size))
            return;
        while (at < size && bytes[at] == 0)
            at++;
        zeros->end += at;
        if (at < size)
            return;
    }
}

/* Anything but a cut or a located mismatch may have moved all of the bytes. */
static ckpt_stretch suspect_of(ckpt_job *job, const ckpt_finding *finding)
{
    ckpt_entry *file = ckpt_stored_file(finding->entry);
    ckpt_stretch whole = {file, 0, file->stat.size, finding->message};
    ckpt_stretch own = {file, finding->offset, 0, "it does not match its checksum"};
    if (ckpt_text_is(finding->cause, "line-endings") ||
        ckpt_text_is(finding->cause, "text-encoding") || file != finding->entry)
        return whole;
    if (finding->code == CKPT_TRUNCATED)
        return (ckpt_stretch){0};
    if (finding->length == CKPT_UNKNOWN || !ckpt_add(own.start, finding->length, &own.end))
        return whole;
    if (finding->code == CKPT_ZEROS) {
        own.reason = "zeros have replaced some of it";
        follow_zeros(job, file, &own);
    }
    return finding->code == CKPT_ZEROS || finding->code == CKPT_CHECKSUM ? own : whole;
}

static int compare_stretches(const void *left, const void *right)
{
    const ckpt_stretch *a = left, *b = right;
    return a->file != b->file ? ckpt_order((uintptr_t)a->file, (uintptr_t)b->file)
                              : ckpt_order(a->start, b->start);
}

static void merge(ckpt_stretches *all)
{
    size_t kept = 0;
    CKPT_SORT(all, compare_stretches);
    CKPT_EACH (each, all) {
        ckpt_stretch *last = kept ? &all->items[kept - 1] : NULL;
        if (last && last->file == each->file && each->start <= last->end)
            last->end = ckpt_max(last->end, each->end);
        else if (each->start < each->end)
            all->items[kept++] = *each;
    }
    all->count = kept;
}

ckpt_evidence ckpt_weigh_evidence(ckpt_job *job)
{
    ckpt_arena *arena = ckpt_scratch(job);
    ckpt_evidence evidence = {0};
    CKPT_EACH (slot, &job->slots)
        if (slot->is_proven)
            (void)CKPT_PUSH(arena, &evidence.proven,
                            (ckpt_stretch){job->members.items[slot->member].entry, slot->offset,
                                           slot->offset + slot->size});
    /* A failed read adds a finding. */
    for (size_t i = 0; i < job->findings.count; i++) {
        const ckpt_finding *finding = job->findings.items[i];
        if (ckpt_finding_is_loss(finding) && ckpt_is_file(finding->entry))
            (void)CKPT_PUSH(arena, &evidence.flawed, suspect_of(job, finding));
    }
    merge(&evidence.proven);
    merge(&evidence.flawed);
    return evidence;
}

/* The last stretch that shares a byte with a range, which is not empty. */
static const ckpt_stretch *overlap(const ckpt_stretches *all, const ckpt_entry *file,
                                   uint64_t offset, uint64_t size)
{
    const ckpt_stretch end = {file, offset + size};
    size_t low = 0;
    for (size_t high = all->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_stretches(&all->items[middle], &end) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    const ckpt_stretch *last = low ? &all->items[low - 1] : NULL;
    return last && last->file == file && last->end > offset ? last : NULL;
}

bool ckpt_salvage_is_proven(const ckpt_salvager *salvager, const ckpt_entry *file, uint64_t offset,
                            uint64_t size)
{
    if (size == 0)
        return true;
    if (!file || !ckpt_fits(offset, size, file->stat.size))
        return false;
    const ckpt_stretch *around = overlap(&salvager->evidence.proven, file, offset, size);
    return around && around->start <= offset && offset + size <= around->end;
}

const char *ckpt_salvage_flaw(const ckpt_salvager *salvager, const ckpt_entry *file,
                              uint64_t offset, uint64_t size)
{
    if (ckpt_salvage_is_proven(salvager, file, offset, size))
        return NULL;
    if (!file)
        return "its file is missing";
    if (!ckpt_fits(offset, size, file->stat.size))
        return offset < file->stat.size ? "the file ends within it" : "the file ends before it";
    const ckpt_stretch *suspect = overlap(&salvager->evidence.flawed, file, offset, size);
    return suspect ? suspect->reason : NULL;
}
