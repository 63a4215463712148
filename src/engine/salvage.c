#include "engine/salvage.h"

#include "engine/diagnosis/causes.h"

bool ckpt_finding_is_loss(const ckpt_finding *finding)
{
    return finding->severity == CKPT_ERROR || finding->code == CKPT_ZEROS ||
           finding->code == CKPT_TRUNCATED;
}

/* Zeros are flagged in the tensor where they show. They may fill its neighbours without a trace. */
static void follow_zeros(ckpt_job *job, ckpt_entry *file, ckpt_file_range *zeros)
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
static ckpt_file_range suspect_of(ckpt_job *job, const ckpt_finding *finding)
{
    ckpt_entry *file = ckpt_stored_file(finding->entry);
    ckpt_file_range whole = {file, 0, file->stat.size, finding->message};
    ckpt_file_range own = {file, finding->offset, 0, "it does not match its checksum"};
    if (ckpt_causes[finding->cause].moves_bytes || file != finding->entry)
        return whole;
    if (finding->code == CKPT_TRUNCATED)
        return (ckpt_file_range){0};
    if (finding->length == CKPT_UNKNOWN || !ckpt_add(own.start, finding->length, &own.end))
        return whole;
    if (finding->code == CKPT_ZEROS) {
        own.reason = "zeros have replaced some of it";
        follow_zeros(job, file, &own);
    }
    return finding->code == CKPT_ZEROS || finding->code == CKPT_CHECKSUM ? own : whole;
}

static void merge(ckpt_file_ranges *all)
{
    size_t kept = 0;
    CKPT_SORT(all, ckpt_compare_file_ranges);
    CKPT_EACH (each, all) {
        ckpt_file_range *last = kept ? &all->items[kept - 1] : NULL;
        if (last && last->file == each->file && each->start <= last->end)
            last->end = ckpt_max(last->end, each->end);
        else if (each->start < each->end)
            all->items[kept++] = *each;
    }
    all->count = kept;
}

/* Which bytes are proven and which are suspect; the rest are merely there. */
static void classify_ranges(ckpt_job *job, ckpt_salvager *salvager)
{
    ckpt_arena *arena = ckpt_scratch(job);
    CKPT_EACH (slot, &job->slots)
        if (slot->is_proven)
            (void)CKPT_PUSH(arena, &salvager->proven,
                            (ckpt_file_range){job->members.items[slot->member].entry, slot->offset,
                                              slot->offset + slot->size});
    /* A failed read adds a finding. */
    for (size_t i = 0; i < job->findings.count; i++) {
        const ckpt_finding *finding = job->findings.items[i];
        if (ckpt_finding_is_loss(finding) && ckpt_is_file(finding->entry))
            (void)CKPT_PUSH(arena, &salvager->flawed, suspect_of(job, finding));
    }
    merge(&salvager->proven);
    merge(&salvager->flawed);
}

static bool has_loss(const ckpt_job *job)
{
    bool found = false;
    CKPT_EACH (finding, &job->findings) {
        if ((*finding)->severity == CKPT_TROUBLE)
            return false;
        found |= ckpt_finding_is_loss(*finding);
    }
    return found && !ckpt_interrupted(job);
}

static void find_damaged_file(ckpt_job *job, ckpt_salvage_input *input)
{
    CKPT_EACH (each, &job->findings) {
        ckpt_entry *own = ckpt_stored_file((*each)->entry);
        if (!ckpt_finding_is_loss(*each))
            continue;
        if (!ckpt_is_file(own) || (input->file && own != input->file)) {
            input->file = NULL;
            return;
        }
        input->file = own;
    }
    input->has_checksums = input->file && input->file->expected;
    CKPT_EACH (slot, &job->slots)
        input->has_checksums |=
            slot->extent.crc_kind && job->members.count > 1 && slot->extent.file == input->file;
}

static void run_hook(ckpt_salvage_request *request, ckpt_job *job)
{
    const ckpt_subject *subject = &job->subject;
    ckpt_frame frame;
    ckpt_frame_enter(job, &frame);
    ckpt_arena *scratch = ckpt_scratch(job);
    bool is_file = !subject->name || ckpt_text_is(subject->name, subject->entry->name);
    ckpt_salvage_input input = {job, subject->entry,
                                is_file || !subject->folder
                                    ? ckpt_entry_path(scratch, subject->entry)
                                    : ckpt_entry_path_in(scratch, subject->folder, subject->name),
                                job->format->unit ? job->format->unit : "tensor"};
    char source[PATH_MAX];
    CKPT_EACH (member, &job->members)
        if (member->role != CKPT_ROLE_LITTER &&
            ckpt_entry_store_path(ckpt_stored_file(member->entry), NULL, source) == 0)
            (void)CKPT_PUSH(scratch, &input.sources, ckpt_arena_string(scratch, source));
    ckpt_salvager salvager = request->salvager;
    classify_ranges(job, &salvager);
    find_damaged_file(job, &input);
    request->start(salvager.writer, &input);
    if (!request->is_for_any_format)
        job->format->salvage(job, subject, &salvager);
    request->finish(salvager.writer);
    ckpt_frame_leave(job);
}

/* Such as the shards of a model's folder, which are artifacts of their own once they are named. */
static void note_other_files(ckpt_salvage_request *request, const ckpt_job *job)
{
    CKPT_EACH (finding, &job->findings) {
        const ckpt_entry *file = ckpt_stored_file((*finding)->entry);
        if (!ckpt_finding_is_loss(*finding) || !ckpt_is_file(file) ||
            ckpt_is_marked(file, CKPT_MARK_TARGET))
            continue;
        request->other_file = ckpt_entry_path(request->arena, file);
        ckpt_map_put(request->arena, &request->other_files, ckpt_bytes_of(request->other_file),
                     NULL);
    }
}

void ckpt_salvage_artifact(ckpt_job *job)
{
    ckpt_salvage_request *request = ckpt_run_of(job)->request->salvage;
    if (!request || job->survey->depth || !has_loss(job))
        return;
    pthread_mutex_lock(&job->survey->manifest_lock);
    if (request->is_for_any_format ? job->format->stage == CKPT_STAGE_RECORD
                                   : !job->format->salvage)
        note_other_files(request, job);
    else if (request->artifact_count++ == 0)
        run_hook(request, job);
    request->was_interrupted |= ckpt_interrupted(job);
    pthread_mutex_unlock(&job->survey->manifest_lock);
}

bool ckpt_salvage_input_goes_on(const ckpt_salvage_input *input)
{
    return !ckpt_interrupted(input->job) && ckpt_run_goes_on(ckpt_run_of(input->job));
}
