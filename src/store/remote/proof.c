#include "store/remote/proof.h"

#include "base/text.h"

#define VERSION "1"

/* A digest, because metadata is short and takes only ASCII. */
static uint64_t place_of(const ckpt_proof_subject *subject)
{
    uint64_t crc = ckpt_crc64_update(0, ckpt_bytes_of(subject->bucket));
    crc = ckpt_crc64_update(crc, CKPT_LITERAL("/"));
    return ckpt_crc64_update(crc, ckpt_bytes_of(subject->key));
}

static const char *with_number(ckpt_arena *arena, const char *text, const char *name,
                               uint64_t number)
{
    return ckpt_arena_printf(arena, "%s;%s=%" PRIu64, text, name, number);
}

const char *ckpt_proof_format(ckpt_arena *arena, const ckpt_proof *proof,
                              const ckpt_proof_subject *subject)
{
    if (!proof || !proof->exists)
        return NULL;
    const ckpt_sums *sums = &proof->sums;
    const char *text = with_number(arena, VERSION, "place", place_of(subject));
    text = with_number(arena, text, "size", subject->size);
    text = with_number(arena, text, "layout", proof->layout);
    text = with_number(arena, text, "codes", proof->codes);
    text = sums->has_crc32 ? with_number(arena, text, "crc32", sums->crc32) : text;
    text = sums->has_crc32c ? with_number(arena, text, "crc32c", sums->crc32c) : text;
    text = sums->has_crc64 ? with_number(arena, text, "crc64", sums->crc64) : text;
    if (sums->hash_kind)
        text = ckpt_arena_printf(
            arena, "%s;hash=%s:%s", text, ckpt_hash_name(sums->hash_kind),
            ckpt_hex_encode(arena, (ckpt_bytes){sums->hash, ckpt_hash_size(sums->hash_kind)}));
    for (size_t i = 0; i < CKPT_PROOF_EXCEPTIONS && proof->exceptions[i].size; i++)
        text = ckpt_arena_printf(arena, "%s;except=%" PRIu64 "+%" PRIu64, text,
                                 proof->exceptions[i].offset, proof->exceptions[i].size);
    if (subject->version)
        text = ckpt_arena_printf(arena, "%s;version=%s", text, subject->version);
    /* The end mark shows that no exception was cut off. */
    return ckpt_arena_printf(arena, "%s;end", text);
}

/* If the next field has this name, takes it and gives its value. */
static bool take(ckpt_bytes *rest, const char *name, ckpt_bytes *value)
{
    ckpt_bytes after = *rest;
    *value = ckpt_bytes_split(&after, ';');
    if (!ckpt_bytes_is(ckpt_bytes_split(value, '='), name))
        return false;
    *rest = after;
    return true;
}

/* A field whose value is not valid stays where it is, so that the end is never reached. */
static bool take_number(ckpt_bytes *rest, const char *name, uint64_t most, uint64_t *number)
{
    ckpt_bytes after = *rest, digits;
    if (!take(&after, name, &digits) || !ckpt_bytes_decimal(digits, number) || *number > most)
        return false;
    *rest = after;
    return true;
}

static bool take_sums(ckpt_bytes *rest, ckpt_sums *sums)
{
    uint64_t crc32 = 0, crc32c = 0;
    sums->has_crc32 = take_number(rest, "crc32", UINT32_MAX, &crc32);
    sums->has_crc32c = take_number(rest, "crc32c", UINT32_MAX, &crc32c);
    sums->has_crc64 = take_number(rest, "crc64", UINT64_MAX, &sums->crc64);
    sums->crc32 = (uint32_t)crc32;
    sums->crc32c = (uint32_t)crc32c;
    ckpt_bytes digits;
    if (!take(rest, "hash", &digits))
        return true;
    ckpt_bytes name = ckpt_bytes_split(&digits, ':');
    for (ckpt_hash_kind kind = CKPT_SHA1; kind <= CKPT_XXH3_128; kind++)
        if (ckpt_bytes_is(name, ckpt_hash_name(kind)))
            sums->hash_kind = kind;
    return sums->hash_kind && ckpt_hex_decode(digits, sums->hash, ckpt_hash_size(sums->hash_kind));
}

static bool take_exceptions(ckpt_bytes *rest, uint64_t size, ckpt_range *ranges)
{
    ckpt_bytes value;
    for (size_t i = 0; i < CKPT_PROOF_EXCEPTIONS && take(rest, "except", &value); i++)
        if (!ckpt_bytes_decimal(ckpt_bytes_split(&value, '+'), &ranges[i].offset) ||
            !ckpt_bytes_decimal(value, &ranges[i].size) ||
            !ckpt_fits(ranges[i].offset, ranges[i].size, size))
            return false;
    return true;
}

ckpt_proof ckpt_proof_parse(const char *text, const ckpt_proof_subject *subject)
{
    ckpt_bytes rest = ckpt_bytes_of(text ? text : ""), version;
    ckpt_proof proof = {.exists = true};
    uint64_t place, size, codes;
    if (!ckpt_bytes_is(ckpt_bytes_split(&rest, ';'), VERSION) ||
        !take_number(&rest, "place", UINT64_MAX, &place) || place != place_of(subject) ||
        !take_number(&rest, "size", UINT64_MAX, &size) || size != subject->size ||
        !take_number(&rest, "layout", UINT64_MAX, &proof.layout) ||
        !take_number(&rest, "codes", UINT32_MAX, &codes) || !take_sums(&rest, &proof.sums) ||
        !take_exceptions(&rest, size, proof.exceptions))
        return (ckpt_proof){0};
    proof.codes = (uint32_t)codes;
    ckpt_agreement agreement = ckpt_sums_identify(&proof.sums, subject->sums, CKPT_CRC_NONE, NULL);
    bool is_of_these_bytes = take(&rest, "version", &version)
                                 ? subject->version && ckpt_bytes_is(version, subject->version)
                                 : agreement == CKPT_SUMS_AGREE;
    return is_of_these_bytes && ckpt_bytes_is(rest, "end") ? proof : (ckpt_proof){0};
}
