#include "reader/blocks.h"

const ckpt_tensor *ckpt_add_tensor(ckpt_job *job, const ckpt_tensor *tensor)
{
    ckpt_arena *arena = &job->lasting;
    ckpt_tensor_state *tensor_state = CKPT_NEW(arena, ckpt_tensor_state);
    uint64_t *shape = ckpt_arena_array(arena, tensor->rank, sizeof *shape);
    if (!tensor_state || !shape || !CKPT_PUSH(arena, &job->tensors, tensor_state))
        return NULL;
    if (tensor->rank)
        memcpy(shape, tensor->shape, tensor->rank * sizeof *shape);
    tensor_state->tensor = *tensor;
    tensor_state->tensor.name = tensor->name ? ckpt_arena_string(arena, tensor->name) : "";
    tensor_state->tensor.shape = shape;
    const ckpt_format *format = job->frame && job->frame->format ? job->frame->format : job->format;
    tensor_state->may_be_data = format->may_hold_data;
    return &tensor_state->tensor;
}

size_t ckpt_tensor_count(const ckpt_job *job)
{
    return job->tensors.count;
}

const ckpt_tensor *ckpt_tensor_at(const ckpt_job *job, size_t index)
{
    return &job->tensors.items[index]->tensor;
}

static const uint8_t *copy_hash(ckpt_job *job, ckpt_hash_kind kind, const uint8_t *hash)
{
    return kind ? ckpt_arena_copy(&job->lasting, (ckpt_bytes){hash, ckpt_hash_size(kind)}).data
                : NULL;
}

/* Works out where in a stored file the extent lies. Unpacked bytes stand at their source. */
static void locate(ckpt_slot *slot)
{
    const ckpt_extent *extent = &slot->extent;
    if (!ckpt_fits(extent->offset, extent->size, extent->file->stat.size)) {
        slot->state = CKPT_SLOT_DAMAGED;
        slot->offset = CKPT_UNKNOWN;
        return;
    }
    slot->offset = extent->offset;
    ckpt_entry *holder = ckpt_holder(extent->file, &slot->offset);
    if (holder->unpacked)
        slot->memory = holder->unpacked + slot->offset;
    else
        slot->size = extent->size;
    while (holder->unpacked) {
        slot->offset = holder->embedded_offset;
        holder = ckpt_holder(holder->parent, &slot->offset);
    }
}

static void add_slot(ckpt_job *job, const ckpt_extent *extent, const ckpt_expectation *expected)
{
    const ckpt_member *member = ckpt_job_admit(job, ckpt_stored_file(extent->file));
    if (!member)
        return;
    ckpt_slot slot = {.extent = *extent,
                      .expected = expected,
                      .member = (uint32_t)(member - job->members.items),
                      .sequence = (uint32_t)job->slots.count};
    if (!ckpt_settings_of(job)->quick && ckpt_hash_is_withheld(extent->hash_kind)) {
        ckpt_flag(job, CKPT_UNSUPPORTED, ckpt_in(extent->file),
                  "its %s cannot be computed: OpenSSL withholds that here, as it does in FIPS mode",
                  ckpt_hash_name(extent->hash_kind));
        if (expected)
            return;
        slot.extent.hash_kind = CKPT_HASH_NONE;
    }
    if (slot.extent.hash_kind)
        slot.hash = ckpt_arena_alloc(&job->lasting, ckpt_hash_size(extent->hash_kind));
    if (extent->tensor)
        ckpt_tensor_state_of(extent->tensor)->has_extents = true;
    locate(&slot);
    (void)CKPT_PUSH(&job->lasting, &job->slots, slot);
}

void ckpt_add_extent(ckpt_job *job, const ckpt_extent *extent)
{
    if (!extent->file) {
        if (extent->tensor)
            ckpt_tensor_state_of(extent->tensor)->is_damaged = true;
        return;
    }
    ckpt_extent copy = *extent;
    copy.item = ckpt_arena_string(&job->lasting, extent->item);
    copy.hash = copy_hash(job, extent->hash_kind, extent->hash);
    add_slot(job, &copy, NULL);
}

void ckpt_expect(ckpt_job *record, const ckpt_expectation *expectation)
{
    ckpt_expectation *copy = ckpt_is_file(expectation->file) && !record->rehearsal
                                 ? CKPT_NEW(&record->lasting, ckpt_expectation)
                                 : NULL;
    if (!copy)
        return;
    *copy = *expectation;
    copy->hash = copy_hash(record, copy->hash_kind, copy->hash);
    copy->record = record;
    if (ckpt_interrupted(record) || !CKPT_PUSH(&record->lasting, &record->expectations, copy))
        return;
    ckpt_expectation *first = copy->file->expected;
    do
        copy->next = first;
    while (!atomic_compare_exchange_weak(&copy->file->expected, &first, copy));
}

/* A seal that has the same hash tells by its CRCs, which cost far less, that this is that file. */
static bool is_implied(const ckpt_expectation *expectation)
{
    for (const ckpt_expectation *other = expectation->file->expected; other; other = other->next) {
        ckpt_hash_kind kind = other->sums ? other->sums->hash_kind : other->hash_kind;
        if (!other->is_redundant && kind == expectation->hash_kind &&
            memcmp(other->sums ? other->sums->hash : other->hash, expectation->hash,
                   ckpt_hash_size(kind)) == 0)
            return true;
    }
    return false;
}

void ckpt_job_adopt(ckpt_job *job, const ckpt_expectation *expectation)
{
    for (size_t i = 0; i < expectation->piece_count; i++)
        ckpt_add_extent(job, &expectation->pieces[i]);
    if (expectation->piece_count || (expectation->is_redundant && is_implied(expectation)))
        return;
    ckpt_extent whole = {.file = expectation->file,
                         .size = expectation->file->stat.size,
                         .crc = expectation->crc,
                         .crc_kind = expectation->crc_kind,
                         .hash = expectation->hash,
                         .hash_kind = expectation->hash_kind};
    if (expectation->block_size)
        whole.crc_kind = CKPT_CRC_NONE;
    const ckpt_member *member = ckpt_job_member(job, expectation->file);
    if (expectation->block_size && expectation->sums && member && member->has_embedded_crc) {
        whole.crc_kind = CKPT_CRC32;
        whole.crc = expectation->sums->crc32;
    }
    add_slot(job, &whole, expectation);
    if (expectation->block_size)
        ckpt_add_spans(job, expectation);
}

void ckpt_claim_exclusively(ckpt_job *record, ckpt_entry *file)
{
    if (file && !record->rehearsal) {
        ckpt_mark_entry(file, CKPT_MARK_EXCLUSIVE);
        ckpt_mark_entry(file, CKPT_MARK_TAKEN);
    }
}

void ckpt_downgrade_errors(ckpt_entry *folder)
{
    if (folder)
        ckpt_mark_entry(folder, CKPT_MARK_DOWNGRADED);
}

ckpt_finding *ckpt_flag_mismatch(ckpt_job *owner, const ckpt_comparison *comparison)
{
    const ckpt_expectation *expected = comparison->expected;
    ckpt_entry *file = expected->file;
    const char *record = expected->record->format->title;
    uint64_t size = file->stat.size;
    if (comparison->matches)
        return NULL;
    if (expected->size != CKPT_UNKNOWN && size != expected->size)
        return ckpt_flag(owner, size < expected->size ? CKPT_TRUNCATED : CKPT_CHECKSUM,
                         ckpt_at(file, ckpt_min(size, expected->size)),
                         "it has %s, but the %s says %s", ckpt_count_text(size, "byte").text,
                         record, ckpt_count_text(expected->size, "").text);
    if (!comparison->scanned)
        return NULL;
    return ckpt_flag(owner, CKPT_CHECKSUM, ckpt_over(file, 0, size),
                     "its %s is not the one in the %s",
                     expected->hash_kind ? ckpt_hash_name(expected->hash_kind)
                                         : ckpt_crc_name(expected->crc_kind),
                     record);
}
