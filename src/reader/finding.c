#include "reader/job.h"

/* An embedded file without a name shows as the file around it. */
static ckpt_place outermost_unnamed(ckpt_place place)
{
    for (; place.entry && place.entry->is_embedded && !place.entry->name[0];
         place.entry = place.entry->parent) {
        if (place.entry->unpacked)
            place.length = CKPT_UNKNOWN;
        uint64_t inside = place.entry->unpacked || place.offset == CKPT_UNKNOWN ? 0 : place.offset;
        place.offset = place.entry->embedded_offset + inside;
    }
    return place;
}

/* From the deepest folder that exists, which tells whether the absence lies within a target. */
static ckpt_place nearest_to_absent(ckpt_job *job, ckpt_place place)
{
    for (const char *slash; ckpt_is_folder(place.entry) && (slash = strchr(place.absent, '/'));) {
        ckpt_entry *inner =
            ckpt_childf(job, place.entry, "%.*s", (int)(slash - place.absent), place.absent);
        if (!ckpt_is_folder(inner))
            break;
        place.entry = inner;
        place.absent = slash + 1;
    }
    return place;
}

static const char *shown_file(ckpt_arena *arena, ckpt_place place)
{
    if (!place.entry)
        return ckpt_arena_string(arena, place.absent);
    if (place.absent && ckpt_is_folder(place.entry))
        return ckpt_entry_path_in(arena, place.entry, place.absent);
    const char *path = ckpt_entry_path(arena, place.entry);
    return place.absent ? ckpt_arena_printf(arena, "%s!/%s", path, place.absent) : path;
}

/* The count stands under the entry, each file that it is embedded in, and NULL. */
static void count_error(ckpt_job *job, const ckpt_entry *entry, int change)
{
    for (bool last = false; !last; entry = entry && entry->is_embedded ? entry->parent : NULL) {
        ckpt_map_value *count =
            ckpt_map_put_number(&job->lasting, &job->error_counts, (uintptr_t)entry, NULL);
        if (count)
            count->number += change;
        last = !entry;
    }
}

static ckpt_finding *new_finding(ckpt_job *job, ckpt_code code, ckpt_place place)
{
    ckpt_arena *arena = &job->lasting;
    ckpt_finding *finding = CKPT_NEW(arena, ckpt_finding);
    if (!finding || !CKPT_PUSH(arena, &job->findings, finding))
        return NULL;
    ckpt_place shown = outermost_unnamed(place);
    const ckpt_format *format = job->frame && job->frame->format ? job->frame->format : job->format;
    *finding = (ckpt_finding){
        .code = code,
        .severity = ckpt_code_severity(code),
        .file = shown_file(arena, shown),
        .item = place.item && place.item[0] ? ckpt_arena_string(arena, place.item) : NULL,
        .offset = shown.offset,
        .length = shown.length,
        .job = job,
        .entry = place.entry,
        .absent = ckpt_arena_string(arena, place.absent),
    };
    if (finding->severity == CKPT_ERROR) {
        finding->next = format ? format->remedy : NULL;
        count_error(job, place.entry, 1);
    }
    return finding;
}

ckpt_finding *ckpt_flag(ckpt_job *job, ckpt_code code, ckpt_place place, const char *format, ...)
{
    if (place.absent)
        place = nearest_to_absent(job, place);
    pthread_mutex_lock(&job->lock);
    ckpt_finding *finding = ckpt_interrupted(job) ? NULL : new_finding(job, code, place);
    if (finding) {
        va_list arguments;
        va_start(arguments, format);
        finding->message = ckpt_arena_vprintf(&job->lasting, format, arguments);
        va_end(arguments);
    }
    pthread_mutex_unlock(&job->lock);
    return finding;
}

static ckpt_finding *flag_cut(ckpt_job *job, ckpt_place place, const char *reason)
{
    uint64_t size = place.entry->stat.size;
    if (size == 0)
        return ckpt_flag(job, CKPT_TRUNCATED, place, "the file is empty");
    return ckpt_flag(job, CKPT_TRUNCATED, place, "it is cut short (%s): %s",
                     ckpt_size_text(size).text, reason ? reason : "more data must follow");
}

ckpt_finding *ckpt_flag_fault(ckpt_job *job, ckpt_entry *file, const ckpt_fault *fault,
                              const char *item)
{
    static const ckpt_code codes[] = {
        [CKPT_FAULT_MALFORMED] = CKPT_MALFORMED,
        [CKPT_FAULT_CHECKSUM] = CKPT_CHECKSUM,
        [CKPT_FAULT_UNSUPPORTED] = CKPT_UNSUPPORTED,
        [CKPT_FAULT_LIMIT] = CKPT_LIMIT,
    };
    ckpt_place place = ckpt_item(ckpt_at(file, fault->offset), item);
    if (fault->kind == CKPT_FAULT_NONE)
        return NULL;
    if (fault->kind == CKPT_FAULT_CUT)
        return flag_cut(job, place, fault->reason);
    /* Usually the job knows already, and drops this; a library's own allocation it cannot see. */
    if (fault->kind == CKPT_FAULT_INTERRUPTED)
        return ckpt_flag(job, CKPT_LIMIT, place, "there is not enough memory to check it");
    return ckpt_flag(job, codes[fault->kind], place, "%s",
                     fault->reason ? fault->reason : "its content is invalid");
}

ckpt_finding *ckpt_flag_crc(ckpt_job *job, ckpt_place place, ckpt_crc_kind kind, uint32_t computed,
                            uint32_t stored)
{
    ckpt_finding *finding = ckpt_flag(job, CKPT_CHECKSUM, place,
                                      "its %s is %08" PRIx32 ", but %08" PRIx32 " was stored",
                                      ckpt_crc_name(kind), computed, stored);
    return ckpt_blame_crc(finding, kind, computed, stored);
}

ckpt_finding *ckpt_blame_crc(ckpt_finding *finding, ckpt_crc_kind kind, uint32_t computed,
                             uint32_t stored)
{
    if (finding) {
        finding->crc_kind = kind;
        finding->crc_difference = computed ^ stored;
    }
    return finding;
}

ckpt_finding *ckpt_lower(ckpt_finding *finding, ckpt_severity severity)
{
    if (!finding || severity >= finding->severity)
        return finding;
    pthread_mutex_lock(&finding->job->lock);
    if (finding->severity == CKPT_ERROR)
        count_error(finding->job, finding->entry, -1);
    finding->severity = severity;
    if (!finding->has_own_next)
        finding->next = NULL;
    pthread_mutex_unlock(&finding->job->lock);
    return finding;
}

void ckpt_advise(ckpt_job *job, ckpt_finding *finding, const char *format, ...)
{
    if (!finding)
        return;
    va_list arguments;
    va_start(arguments, format);
    pthread_mutex_lock(&job->lock);
    finding->next = ckpt_arena_vprintf(&job->lasting, format, arguments);
    finding->has_own_next = true;
    pthread_mutex_unlock(&job->lock);
    va_end(arguments);
}

bool ckpt_finding_is_error_in(const ckpt_finding *finding, const void *file)
{
    const ckpt_entry *entry = finding->entry;
    while (entry && entry != file && entry->is_embedded)
        entry = entry->parent;
    return finding->severity == CKPT_ERROR && (!file || entry == file);
}

void ckpt_advise_all(ckpt_job *job, const ckpt_entry *file, const char *format, ...)
{
    size_t left = ckpt_error_count(job, file);
    va_list arguments;
    va_start(arguments, format);
    const char *next = left ? ckpt_arena_vprintf(&job->lasting, format, arguments) : NULL;
    va_end(arguments);
    /* From the end, where they usually are, so that advice for each of many files stays linear. */
    for (size_t i = job->findings.count; left && i-- > 0;) {
        ckpt_finding *finding = job->findings.items[i];
        if (!ckpt_finding_is_error_in(finding, file))
            continue;
        left--;
        finding->next = finding->has_own_next ? finding->next : next;
        finding->has_own_next = true;
    }
}

size_t ckpt_error_count(const ckpt_job *job, const ckpt_entry *file)
{
    const ckpt_map_value *count = ckpt_map_get_number(&job->error_counts, (uintptr_t)file);
    return count ? count->number : 0;
}

void ckpt_job_drop_findings(ckpt_job *job, bool (*test)(const ckpt_finding *, const void *),
                            const void *context)
{
    size_t kept = 0;
    CKPT_EACH (finding, &job->findings) {
        if (!test(*finding, context))
            job->findings.items[kept++] = *finding;
        else if ((*finding)->severity == CKPT_ERROR)
            count_error(job, (*finding)->entry, -1);
    }
    job->findings.count = kept;
}
