/* Says what the verdict on a remote artifact rests on, and what is known of its values. */
#include "engine/remote/object.h"

/* Of an artifact's files, the one with the last of these speaks for it. */
typedef enum { READ, HELD, PARSED, VOUCHED, FOLDED, UNCOMPARED, SAMPLED, FOLLOWED } basis;

static bool has_spared(const ckpt_stored_object *object)
{
    CKPT_EACH (slot, &object->slots)
        if (slot->is_spared && !ckpt_slot_is_passive(slot))
            return true;
    return false;
}

static bool lacks_proof(const ckpt_member *member)
{
    return member->role == CKPT_ROLE_DATA && !member->is_covered;
}

static basis basis_of(const ckpt_stored_object *object, const ckpt_member *member)
{
    if (object->fold == CKPT_SUMS_DIFFER || object->differing_record)
        return FOLLOWED;
    if (object->fold == CKPT_SUMS_AGREE && member->is_covered)
        return FOLDED;
    if (object->matching_record)
        return VOUCHED;
    if (member->is_sampled)
        return SAMPLED;
    if (object->is_read)
        return object->served == CKPT_SUMS_AGREE ? HELD : READ;
    return has_spared(object) && lacks_proof(member) ? UNCOMPARED : PARSED;
}

static const char *why_uncompared(ckpt_arena *arena, const ckpt_stored_object *object)
{
    const char *stored = ckpt_sums_name(&object->stored);
    if (!object->wants_sums || object->fold == CKPT_SUMS_AGREE)
        return "it lacks checksums or a seal to compare, and the store's checksum only tells which "
               "bytes were uploaded";
    if (!stored)
        return "the store gave no checksum to compare with its own";
    if (object->uncovered > ckpt_fold_allowance(object->file->stat.size))
        return ckpt_arena_printf(arena,
                                 "comparing it with the store's checksum would take fetching %s "
                                 "that is compressed or has no plain CRC",
                                 ckpt_size_text(object->uncovered).text);
    if (object->is_folding)
        return "the bytes between its checksums could not be read";
    if (object->own_kind)
        return ckpt_arena_printf(arena,
                                 "the store keeps a %s, which is not comparable with its own %s; "
                                 "a seal would be",
                                 stored, ckpt_crc_name(object->own_kind));
    return ckpt_arena_printf(
        arena, "the store keeps a %s, which is not comparable with its %s", stored,
        object->uncompared ? object->uncompared->record->format->title : "own checksums");
}

static const char *wording_of(ckpt_arena *arena, const ckpt_stored_object *object, basis kind)
{
    switch (kind) {
    case READ:
        break;
    case HELD:
        return ckpt_arena_printf(arena, "it was read, and has the %s %s",
                                 ckpt_sums_name(&object->stored),
                                 object->stored.is_identity ? "by which the store names it"
                                                            : "that it was uploaded with");
    case PARSED:
        return "its structure was read";
    case VOUCHED:
        return ckpt_arena_printf(arena, "the store keeps the %s that is in its %s",
                                 object->matching_kind,
                                 object->matching_record->record->format->title);
    case FOLDED:
        return ckpt_arena_printf(arena, "its own checksums add up to the %s that the store keeps",
                                 ckpt_crc_name(object->own_kind));
    case UNCOMPARED:
        return ckpt_arena_printf(arena, "payload was not read: %s", why_uncompared(arena, object));
    case SAMPLED:
        return "it can only be checked from start to end, and only its start was read, so a cut "
               "would not show";
    case FOLLOWED:
        return "a checksum differed from the store's, so that file was read";
    }
    return "it was read";
}

/* What that leaves open. */
static const char *reservation(ckpt_arena *arena, const ckpt_stored_object *object,
                               const ckpt_member *member)
{
    if (lacks_proof(member) && !has_spared(object) && !member->is_sampled)
        return ckpt_arena_printf(arena, "%s has bytes without a checksum of their own",
                                 object->file->name);
    if (object->is_read || !member->is_covered)
        return NULL;
    if (member->is_sampled)
        return "what it holds was not examined";
    if (object->matching_record && object->matching_record->values == CKPT_HAD_BAD_VALUES)
        return ckpt_arena_printf(arena, "the %s does not record that its values were clean",
                                 object->matching_record->record->format->title);
    if (object->uncompared && !object->matching_record)
        return ckpt_arena_printf(arena, "its %s has no checksum that the store can confirm",
                                 object->uncompared->record->format->title);
    return NULL;
}

static ckpt_values values_of(const ckpt_job *job, const ckpt_stored_object *object,
                             const ckpt_member *member)
{
    bool has_tensors = false, is_spared = member->is_sampled;
    CKPT_EACH (slot, &object->slots) {
        has_tensors |= slot->extent.tensor != NULL;
        is_spared |= ckpt_slot_is_own(slot) && (slot->is_spared || slot->state == CKPT_SLOT_UNREAD);
    }
    bool scans = !ckpt_job_has_flag(job, CKPT_FLAG_NO_VALUES);
    if (!is_spared && !has_tensors)
        return CKPT_VALUES_UNSTATED;
    if (!is_spared && scans)
        return CKPT_VALUES_SCANNED;
    bool is_sealed = !object->is_read && object->matching_record &&
                     object->matching_record->values >= CKPT_WAS_CLEAN;
    return is_sealed && scans ? CKPT_VALUES_SEALED : CKPT_VALUES_UNSCANNED;
}

void ckpt_remote_check_explain(ckpt_remote_check *work)
{
    ckpt_job *job = work->job;
    if (ckpt_settings_of(job)->quick) {
        work->reason = "payload was not read, and --quick compares no checksums";
        work->values = CKPT_VALUES_UNSCANNED;
        return;
    }
    const ckpt_stored_object *speaker = NULL;
    basis last = READ;
    const char *open = NULL;
    for (size_t i = 0; i < work->objects.count; i++) {
        const ckpt_stored_object *object = &work->objects.items[i];
        const ckpt_member *member = &job->members.items[i];
        if (!object->file)
            continue;
        basis own = basis_of(object, member);
        /* The summary of a folder gives no reasons, and "wellformed" would promise the lengths. */
        if (own == SAMPLED)
            ckpt_run_say(ckpt_run_of(job), &ckpt_run_of(job)->report->notices,
                         "of long streams and archives only the start was read, so a cut would not "
                         "show; --deep reads them to the end");
        if (own > last) {
            speaker = object;
            last = own;
        }
        open = open ? open : reservation(&job->lasting, object, member);
        ckpt_values values = values_of(job, object, member);
        work->values = values > work->values ? values : work->values;
    }
    if (ckpt_error_count(job, NULL)) {
        work->reason =
            last == FOLLOWED ? wording_of(&job->lasting, speaker, last) : CKPT_REASON_ERRORS;
        return;
    }
    work->reason =
        ckpt_arena_printf(&job->lasting, "%s%s%s", wording_of(&job->lasting, speaker, last),
                          open ? "; " : "", open ? open : "");
}
