/* Says what the verdict on a remote artifact rests on, and what is known of its values. */
#include "engine/remote/object.h"

/* Of an artifact's files, the one with the last of these gives the reason. */
typedef enum {
    READ,
    HELD,       /* read, and held against the store's checksum */
    PARSED,     /* only its structure needed reading */
    VOUCHED,    /* a record has the store's checksum */
    PUSHED,     /* the proof of a push covers it */
    FOLDED,     /* its own CRCs add up to the store's */
    UNCOMPARED, /* unread, with no checksum to compare */
    FOLLOWED,   /* read because a checksum differed */
    DEFERRED,   /* unread, past the limit on downloads */
} basis;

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
    if (member->is_deferred)
        return DEFERRED;
    if (object->fold == CKPT_SUMS_DIFFER || object->differing_record)
        return FOLLOWED;
    if (object->fold == CKPT_SUMS_AGREE && member->is_covered)
        return FOLDED;
    if (object->proof.exists && !object->is_read && !member->is_downloaded)
        return PUSHED;
    if (object->matching_record)
        return VOUCHED;
    if (object->is_read || member->is_downloaded)
        return object->served == CKPT_SUMS_AGREE ? HELD : READ;
    return has_spared(object) && lacks_proof(member) ? UNCOMPARED : PARSED;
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
    case PUSHED:
        return "the store has the bytes that passed the check when they were pushed";
    case FOLDED:
        return ckpt_arena_printf(arena, "its own checksums add up to the %s that the store keeps",
                                 ckpt_crc_name(object->own_kind));
    case UNCOMPARED:
        return "payload was not read: it lacks checksums or a seal to compare, and the store's "
               "checksum only tells which bytes were uploaded";
    case DEFERRED:
        return "payload was not read: there is too much to download";
    case FOLLOWED:
        return "a checksum differed from the store's, so that file was read";
    }
    return "it was read";
}

/* What the reason leaves unproven, as a clause; or NULL. */
static const char *reservation(ckpt_arena *arena, const ckpt_stored_object *object,
                               const ckpt_member *member)
{
    if (!lacks_proof(member) || has_spared(object) || member->is_deferred)
        return NULL;
    return ckpt_arena_printf(arena, "%s has bytes without a checksum of their own",
                             object->file->name);
}

static ckpt_values values_of(const ckpt_job *job, const ckpt_stored_object *object,
                             const ckpt_member *member)
{
    bool is_unscanned = member->is_deferred || ckpt_job_has_flag(job, CKPT_FLAG_NO_VALUES);
    CKPT_EACH (slot, &object->slots)
        is_unscanned |= ckpt_slot_is_own(slot) && slot->state == CKPT_SLOT_UNREAD;
    if (!object->has_tensors)
        return CKPT_VALUES_UNSTATED;
    if (is_unscanned)
        return CKPT_VALUES_UNSCANNED;
    bool is_sealed = object->matching_record && object->matching_record->values == CKPT_WAS_CLEAN;
    return !object->is_read && (is_sealed || object->proof.exists) ? CKPT_VALUES_SEALED
                                                                   : CKPT_VALUES_SCANNED;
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
