#include "data/reading.h"

bool ckpt_reading_init(ckpt_reading *reading, ckpt_arena *arena, const ckpt_recipe *recipe,
                       ckpt_codec_limits limits)
{
    *reading = (ckpt_reading){.arena = arena, .number = 1, .outcome.recipe = *recipe};
    reading->state = ckpt_arena_array(arena, 1, recipe->grammar->state_size);
    reading->decoder = ckpt_decoder_new(arena, recipe->codec, limits);
    return reading->state && reading->decoder;
}

void ckpt_reading_release(ckpt_reading *reading)
{
    ckpt_decoder_free(reading->decoder);
    reading->decoder = NULL;
}

ckpt_flaw *ckpt_reading_flaw(ckpt_reading *reading, ckpt_code code, uint64_t offset,
                             uint64_t length, const char *format, ...)
{
    if (reading->outcome.flaw_count++ >= CKPT_FLAWS_LISTED)
        return NULL;
    ckpt_flaw *flaw = &reading->outcome.flaws[reading->outcome.flaw_count - 1];
    *flaw =
        (ckpt_flaw){.code = code, .number = reading->number, .offset = offset, .length = length};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(flaw->message, sizeof flaw->message, format, arguments);
    va_end(arguments);
    return flaw;
}

void ckpt_reading_flaw_packed(ckpt_reading *reading, const ckpt_fault *fault)
{
    static const ckpt_code codes[] = {
        [CKPT_FAULT_CUT] = CKPT_TRUNCATED,     [CKPT_FAULT_MALFORMED] = CKPT_MALFORMED,
        [CKPT_FAULT_CHECKSUM] = CKPT_CHECKSUM, [CKPT_FAULT_UNSUPPORTED] = CKPT_UNSUPPORTED,
        [CKPT_FAULT_LIMIT] = CKPT_LIMIT,
    };
    if (fault->kind == CKPT_FAULT_NONE || fault->kind == CKPT_FAULT_INTERRUPTED)
        return;
    ckpt_outcome *outcome = &reading->outcome;
    /* Damage to compressed data garbles what follows, so only the first flaw says anything. */
    bool garbles = fault->kind == CKPT_FAULT_MALFORMED || fault->kind == CKPT_FAULT_CHECKSUM;
    if (garbles || outcome->flaw_count >= CKPT_FLAWS_LISTED)
        outcome->flaw_count = ckpt_min(outcome->flaw_count, garbles ? 1 : CKPT_FLAWS_LISTED - 1);
    const char *codec =
        outcome->recipe.has_snappy_blocks ? "snappy" : ckpt_codec_name(outcome->recipe.codec);
    const char *reason = fault->reason;
    if (!reason)
        reason = ckpt_arena_printf(reading->arena, "the %s stream is cut short after %s", codec,
                                   ckpt_size_text(fault->offset).text);
    ckpt_flaw *flaw =
        ckpt_reading_flaw(reading, codes[fault->kind], fault->offset, CKPT_UNKNOWN, "%s", reason);
    flaw->is_packed = true;
    if (fault->kind == CKPT_FAULT_CHECKSUM)
        flaw->number = 0; /* the damage is anywhere before */
}

/* Decompression goes on after the grammar gives up, to tell bad data from a bad writer. */
static bool parse(void *context, ckpt_bytes bytes)
{
    ckpt_reading *reading = context;
    reading->given_up = reading->given_up || !reading->outcome.recipe.grammar->feed(reading, bytes);
    reading->position += bytes.size;
    return reading->arena->state == CKPT_ARENA_OK &&
           !(reading->given_up && reading->outcome.recipe.codec == CKPT_CODEC_NONE);
}

static const ckpt_fault *fault_of(const ckpt_reading *reading)
{
    return reading->outcome.recipe.has_snappy_blocks ? &reading->blocks.fault
                                                     : &ckpt_decoder_state(reading->decoder)->fault;
}

bool ckpt_reading_feed(ckpt_reading *reading, ckpt_bytes bytes)
{
    if (reading->outcome.recipe.has_snappy_blocks
            ? ckpt_snappy_blocks_feed(&reading->blocks, reading->arena, bytes, parse, reading)
            : ckpt_decoder_feed(reading->decoder, bytes, parse, reading))
        return true;
    ckpt_reading_flaw_packed(reading, fault_of(reading));
    return false;
}

/*
 * Readers of gzip and zstd look for another member after each one, so what stands there is usually
 * a member whose start is damaged. After a zlib stream they look no further.
 */
static void note_surplus(ckpt_reading *reading, const ckpt_decoding *decoding)
{
    ckpt_codec codec = reading->outcome.recipe.codec;
    bool is_ignored =
        codec == CKPT_CODEC_ZLIB || (codec == CKPT_CODEC_GZIP && decoding->surplus_is_padding);
    ckpt_flaw *flaw = ckpt_reading_flaw(
        reading, is_ignored ? CKPT_TRAILING : CKPT_MALFORMED,
        decoding->input_size - decoding->surplus_size, decoding->surplus_size,
        "%s after the %s stream are not %s data", ckpt_size_text(decoding->surplus_size).text,
        ckpt_codec_name(codec), ckpt_codec_name(codec));
    if (flaw) {
        flaw->is_packed = true;
        flaw->number = 0;
    }
}

void ckpt_reading_end(ckpt_reading *reading)
{
    ckpt_outcome *outcome = &reading->outcome;
    if (outcome->recipe.has_snappy_blocks ? !ckpt_snappy_blocks_finish(&reading->blocks)
                                          : !ckpt_decoder_finish(reading->decoder)) {
        ckpt_reading_flaw_packed(reading, fault_of(reading));
        return;
    }
    if (!reading->given_up)
        outcome->recipe.grammar->end(reading);
    const ckpt_decoding *decoding = ckpt_decoder_state(reading->decoder);
    bool has_guarded_records = outcome->recipe.grammar->has_checksums && reading->position;
    outcome->proven = decoding->checksummed || (has_guarded_records && !outcome->flaw_count);
    if (decoding->surplus_size)
        note_surplus(reading, decoding);
}

ckpt_codec ckpt_codec_shown(ckpt_bytes head)
{
    if (ckpt_codec_is_gzip(head))
        return CKPT_CODEC_GZIP;
    return ckpt_codec_is_zstd(head) ? CKPT_CODEC_ZSTD : CKPT_CODEC_NONE;
}

ckpt_codec ckpt_codec_named(const char *name)
{
    static const struct {
        const char *suffix;
        ckpt_codec codec;
    } suffixes[] = {
        {".gz", CKPT_CODEC_GZIP},   {".gzip", CKPT_CODEC_GZIP}, {".tgz", CKPT_CODEC_GZIP},
        {".zst", CKPT_CODEC_ZSTD},  {".zstd", CKPT_CODEC_ZSTD}, {".tzst", CKPT_CODEC_ZSTD},
        {".zlib", CKPT_CODEC_ZLIB},
    };
    for (size_t i = 0; i < CKPT_COUNT(suffixes); i++)
        if (ckpt_text_ends(name, suffixes[i].suffix))
            return suffixes[i].codec;
    return CKPT_CODEC_NONE;
}
