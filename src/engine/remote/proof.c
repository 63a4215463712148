#include "engine/remote/proof.h"

#include "digest/siphash.h"
#include "engine/scan/blank.h"
#include "engine/scan/pass.h"
#include "reader/blocks.h"
#include "reader/remote.h"
#include "store/remote/remote.h"

/* What a scan of values seeks. Proofs from before a code was added here do not vouch for it. */
#define VALUE_CODES                                                                                \
    (1U << CKPT_NAN | 1U << CKPT_INF | 1U << CKPT_ZEROS | 1U << CKPT_OUTLIER | 1U << CKPT_BLANK)

/* Among the codes: nothing was found in or about the members of an archive. */
#define SOUND_MEMBERS (1U << 31)

static uint64_t mix(uint64_t digest, ckpt_bytes bytes)
{
    return ckpt_siphash(CKPT_SIPHASH_1_3, digest, 0, bytes);
}

static uint64_t mix_numbers(uint64_t digest, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        digest = ckpt_siphash(CKPT_SIPHASH_1_3, digest, numbers[i], CKPT_LITERAL(""));
    return digest;
}

static uint64_t digest_of(const ckpt_slot *slot)
{
    const ckpt_extent *extent = &slot->extent;
    const uint64_t place[] = {slot->offset, extent->size, extent->header_size, extent->first_index};
    const uint64_t rules[] = {extent->crc,       extent->crc_kind,        extent->hash_kind,
                              extent->codec,     extent->decoded_size,    extent->may_trail,
                              extent->is_opaque, extent->consumer != NULL};
    uint64_t digest = mix_numbers(0, place, CKPT_COUNT(place));
    digest = mix_numbers(digest, rules, CKPT_COUNT(rules));
    if (extent->hash_kind)
        digest = mix(digest, (ckpt_bytes){extent->hash, ckpt_hash_size(extent->hash_kind)});
    const ckpt_tensor *tensor = extent->tensor;
    if (!tensor)
        return digest;
    const uint64_t traits[] = {tensor->big_endian, ckpt_tensor_state_of(tensor)->use};
    digest = mix_numbers(digest, traits, CKPT_COUNT(traits));
    digest = mix_numbers(digest, tensor->shape, tensor->rank);
    digest = mix(digest, ckpt_bytes_of(tensor->dtype ? tensor->dtype->name : ""));
    return mix(digest, ckpt_bytes_of(tensor->name));
}

/* A sum, so the order in which a reader names the extents does not matter. */
static uint64_t layout_of(ckpt_job *job, const ckpt_slot *slots, size_t count)
{
    ckpt_classify_tensors(job);
    uint64_t layout = mix(0, ckpt_bytes_of(job->format->name));
    for (size_t i = 0; i < count; i++)
        layout += ckpt_slot_is_own(&slots[i]) ? digest_of(&slots[i]) : 0;
    return layout;
}

static bool seeks_values(const ckpt_job *job, const ckpt_slot *slots, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ckpt_extent_has_values(&slots[i].extent))
            return !ckpt_job_has_flag(job, CKPT_FLAG_NO_VALUES);
    return false;
}

/* Exceptions escape the limit on downloads, so they may not be much of the file. */
static bool has_few_exceptions(const ckpt_proof *proof, uint64_t file_size)
{
    uint64_t room = 4 * CKPT_MIB + file_size / 64;
    for (size_t i = 0; i < CKPT_PROOF_EXCEPTIONS; i++) {
        if (proof->exceptions[i].size > room)
            return false;
        room -= proof->exceptions[i].size;
    }
    return true;
}

bool ckpt_proof_covers(const ckpt_proof *proof, ckpt_job *job, const ckpt_slot *slots, size_t count)
{
    if (!proof->exists || ckpt_job_has_flag(job, CKPT_FLAG_STATS) ||
        proof->layout != layout_of(job, slots, count))
        return false;
    return !seeks_values(job, slots, count) ||
           ((proof->codes & VALUE_CODES) == VALUE_CODES &&
            has_few_exceptions(proof, ckpt_slot_file(job, slots)->stat.size));
}

bool ckpt_proof_excepts(const ckpt_proof *proof, const ckpt_job *job, const ckpt_slot *slot)
{
    ckpt_range range = {slot->offset, slot->size};
    for (size_t i = 0; i < CKPT_PROOF_EXCEPTIONS; i++)
        if (ckpt_range_overlap(proof->exceptions[i], range).size)
            return seeks_values(job, slot, 1);
    return false;
}

/* Slots come in the order of their offsets. When there is no room left, the last range grows. */
static void add_exception(ckpt_proof *proof, const ckpt_slot *slot)
{
    ckpt_range *range = proof->exceptions;
    while (range->size && ckpt_range_end(*range) + CKPT_PAGE_SIZE < slot->offset &&
           range < &proof->exceptions[CKPT_PROOF_EXCEPTIONS - 1])
        range++;
    range->offset = range->size ? range->offset : slot->offset;
    range->size = ckpt_max(ckpt_range_end(*range), ckpt_slot_end(slot)) - range->offset;
}

static bool is_all_blank(const ckpt_slot *slots, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const ckpt_tensor_state *tensor = ckpt_tensor_state_of(slots[i].extent.tensor);
        if (ckpt_extent_has_values(&slots[i].extent) && tensor->blank_size < tensor->scanned_size)
            return false;
    }
    return true;
}

/*
 * Whether an infinity or a blank tensor is a fault depends on the user's rules, on the other files
 * and on the save before, so such tensors are left for each check to read.
 */
static void note_values(ckpt_proof *proof, ckpt_job *job, const ckpt_slot *slots, size_t count)
{
    bool is_blank = is_all_blank(slots, count);
    proof->codes = VALUE_CODES;
    for (const ckpt_slot *slot = slots; slot < slots + count; slot++) {
        const ckpt_tensor_state *tensor = ckpt_tensor_state_of(slot->extent.tensor);
        if (slot->size && ckpt_extent_has_values(&slot->extent) &&
            (is_blank || tensor->bad_values || ckpt_is_blank_matrix(job, tensor)))
            add_exception(proof, slot);
    }
}

static ckpt_proof proof_of(ckpt_job *job, const ckpt_slot *slots, size_t count)
{
    ckpt_proof proof = {.exists = true, .layout = layout_of(job, slots, count)};
    for (const ckpt_slot *slot = slots; count && slot < slots + count; slot++) {
        if (slot->state != CKPT_SLOT_READ && slot->extent.size &&
            ckpt_slot_needs_reading(job, slot))
            return (ckpt_proof){0};
        const ckpt_extent *extent = &slot->extent;
        if (slot->expected && slot->is_proven && extent->hash_kind &&
            proof.sums.hash_kind != CKPT_SHA256)
            proof.sums = ckpt_sums_make(CKPT_CRC_NONE, 0, extent->hash_kind, extent->hash);
    }
    if (seeks_values(job, slots, count))
        note_values(&proof, job, slots, count);
    return proof;
}

/* A check that spared the file could not make this finding again. */
static void withdraw(ckpt_proof *proof, ckpt_code code)
{
    if (code == CKPT_ZEROS || code == CKPT_BLANK)
        proof->codes = 0;
    else if (!(1U << code & VALUE_CODES) && code != CKPT_UNGATHERED)
        proof->exists = false;
}

static void heed_findings(ckpt_job *job, size_t first, ckpt_proof *proofs)
{
    uint64_t of_all = 0; /* 1 << code, for the findings that name no file */
    for (size_t i = 0; i < job->findings.count; i++) {
        const ckpt_finding *finding = job->findings.items[i];
        const ckpt_member *member =
            finding->entry ? ckpt_job_member(job, ckpt_stored_file(finding->entry)) : NULL;
        if (finding->severity >= CKPT_TROUBLE)
            of_all |= UINT64_C(1) << CKPT_MALFORMED;
        else if (i >= first && member && ckpt_is_file(member->entry))
            withdraw(&proofs[member - job->members.items], finding->code);
        else if (i >= first)
            of_all |= UINT64_C(1) << finding->code;
    }
    for (ckpt_code code = 0; ckpt_code_name(code); code++)
        for (size_t i = 0; of_all >> code & 1 && i < job->members.count; i++)
            withdraw(&proofs[i], code);
}

ckpt_proof *ckpt_proofs_make(ckpt_job *job, size_t first_finding)
{
    if (ckpt_interrupted(job) || ckpt_settings_of(job)->quick)
        return NULL;
    ckpt_proof *proofs = ckpt_arena_array(&job->lasting, job->members.count + 1, sizeof *proofs);
    if (!proofs)
        return NULL;
    for (size_t member = 0, first = 0; member < job->members.count; member++) {
        size_t count = 0;
        while (first + count < job->slots.count && job->slots.items[first + count].member == member)
            count++;
        proofs[member] = proof_of(job, count ? &job->slots.items[first] : NULL, count);
        first += count;
    }
    heed_findings(job, first_finding, proofs);
    if (job->format->names_archive && job->members.count == 1 && job->findings.count == 0)
        proofs->codes |= SOUND_MEMBERS;
    return proofs;
}

void ckpt_proof_finish(ckpt_proof *proof, const ckpt_sums *whole, ckpt_crc_kind embedded)
{
    ckpt_sums *sums = &proof->sums;
    sums->has_crc32 = whole->has_crc32 && embedded != CKPT_CRC32;
    sums->has_crc32c = whole->has_crc32c && embedded != CKPT_CRC32C;
    sums->has_crc64 = whole->has_crc64;
    sums->crc32 = whole->crc32;
    sums->crc32c = whole->crc32c;
    sums->crc64 = whole->crc64;
}

void ckpt_proof_withdraw_members(ckpt_proof *proof)
{
    proof->codes &= ~SOUND_MEMBERS;
}

/* Listings, rules and other verbs need to see the members. */
static bool asks_only_for_a_verdict(const ckpt_job *job)
{
    const ckpt_request *request = ckpt_run_of(job)->request;
    const ckpt_strings *rules = request->options.rules;
    return !ckpt_settings_of(job)->quick && !ckpt_job_has_flag(job, CKPT_FLAG_LISTINGS) &&
           !rules[CKPT_RULE_ONLY].count && !rules[CKPT_RULE_REQUIRE].count &&
           !rules[CKPT_RULE_DENY].count && !request->manifest && !request->salvage;
}

void ckpt_proof_spare_archive(ckpt_job *job, ckpt_entry *file)
{
    const ckpt_store *store = job->survey->tree.store;
    char path[PATH_MAX];
    ckpt_object object;
    if (job->format->names_archive && ckpt_remote_service(store) && ckpt_is_file(file) &&
        file->stat.size > CKPT_SMALL_FILE && ckpt_spares_payload(job, file) &&
        asks_only_for_a_verdict(job) && ckpt_entry_store_path(file, NULL, path) == 0 &&
        ckpt_remote_object(store, path, true, &object, NULL) == 0 && object.proof.exists &&
        object.proof.codes & SOUND_MEMBERS && !file->expected)
        ckpt_declare_proven(job, file);
}
