#include "data/sequence.h"

#include "common/shards.h"
#include "reader/mount.h"
#include "reader/remote.h"
#include "wire/zstd_frames.h"

typedef struct {
    ckpt_recipe recipe;
    ckpt_quota *quota;
} sequence;

static void flag_flaw(ckpt_job *job, ckpt_entry *file, const ckpt_recipe *recipe,
                      const ckpt_flaw *flaw, uint64_t unlisted_count)
{
    char item[64], more[sizeof(ckpt_phrase) + 32] = "";
    (void)snprintf(item, sizeof item, "%s %" PRIu64, recipe->grammar->unit, flaw->number);
    if (unlisted_count)
        (void)snprintf(more, sizeof more, "; so it is with %s later on",
                       ckpt_count_text(unlisted_count, recipe->grammar->unit).text);
    bool is_unpacked =
        !flaw->is_packed && (recipe->codec != CKPT_CODEC_NONE || recipe->has_snappy_blocks);
    ckpt_place place = ckpt_over(file, flaw->offset, is_unpacked ? CKPT_UNKNOWN : flaw->length);
    ckpt_finding *finding =
        ckpt_flag(job, flaw->code, ckpt_item(place, flaw->number ? item : NULL), "%s%s%s",
                  flaw->message, is_unpacked ? " (the offset counts unpacked bytes)" : "", more);
    if (flaw->crc != flaw->stored_crc && !is_unpacked)
        ckpt_blame_crc(finding, CKPT_CRC32C, flaw->crc, flaw->stored_crc);
    if (flaw->is_warning)
        ckpt_lower(finding, CKPT_WARNING);
}

static void report(ckpt_job *job, ckpt_entry *file, const ckpt_outcome *outcome, ckpt_quota *quota)
{
    size_t listed = ckpt_min(outcome->flaw_count, CKPT_FLAWS_LISTED);
    for (size_t i = 0; i < listed; i++)
        flag_flaw(job, file, &outcome->recipe, &outcome->flaws[i],
                  i + 1 == listed ? outcome->flaw_count - listed : 0);
    if (!quota || outcome->flaw_count)
        return;
    quota->found += outcome->count;
    if (--quota->files_left == 0 && quota->found < quota->expected)
        ckpt_flag(job, CKPT_INCONSISTENT, ckpt_in(quota->witness),
                  "promises %s, but the shards hold %" PRIu64 ": one is lost or cut short",
                  ckpt_count_text(quota->expected, outcome->recipe.grammar->unit).text,
                  (uint64_t)quota->found);
}

static bool begin(ckpt_stream *stream)
{
    const sequence *own = stream->extent->context;
    ckpt_reading *reading = stream->state;
    return reading->arena || ckpt_reading_init(reading, stream->arena, &own->recipe,
                                               ckpt_settings_of(stream->job)->codec);
}

static void conclude(ckpt_stream *stream)
{
    const sequence *own = stream->extent->context;
    const ckpt_reading *reading = stream->state;
    report(stream->job, stream->extent->file, &reading->outcome, own->quota);
    stream->proven = reading->outcome.proven;
    stream->count = reading->outcome.count;
}

static bool feed(ckpt_stream *stream, ckpt_bytes bytes)
{
    if (!begin(stream))
        return false;
    if (ckpt_reading_feed(stream->state, bytes))
        return true;
    conclude(stream);
    return false;
}

static void end(ckpt_stream *stream)
{
    if (!begin(stream))
        return;
    ckpt_reading_end(stream->state);
    conclude(stream);
}

static void release(ckpt_stream *stream)
{
    ckpt_reading_release(stream->state);
}

static const ckpt_consumer consumer = {
    .state_size = sizeof(ckpt_reading),
    .feed = feed,
    .end = end,
    .release = release,
};

static bool ignore(ckpt_stream *stream, ckpt_bytes bytes)
{
    (void)stream;
    (void)bytes;
    return true;
}

static void recall(ckpt_stream *stream)
{
    const ckpt_outcome *known = stream->extent->context;
    stream->proven = known->proven;
    stream->count = known->count;
}

/* For a member whose reading ran as the archive went by. Its extent is empty. */
static const ckpt_consumer recaller = {.feed = ignore, .end = recall};

static bool is_same_recipe(const ckpt_recipe *a, const ckpt_recipe *b)
{
    return a->grammar == b->grammar && a->codec == b->codec && a->is_log == b->is_log &&
           a->has_snappy_blocks == b->has_snappy_blocks && a->is_loose == b->is_loose;
}

/* What lengths alone can tell. Deflate has none. */
static void skim(ckpt_job *job, ckpt_entry *file, const ckpt_recipe *recipe)
{
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_open(job, file, &fault);
    ckpt_reading reading;
    if (ckpt_reading_init(&reading, ckpt_scratch(job), recipe, ckpt_settings_of(job)->codec)) {
        if (file->stat.size == 0)
            ckpt_reading_end(&reading);
        else if (recipe->codec == CKPT_CODEC_NONE && !recipe->has_snappy_blocks)
            recipe->grammar->skim(&reading, &cursor);
        else if (recipe->codec == CKPT_CODEC_ZSTD && !ckpt_zstd_skip_frames(&cursor))
            ckpt_flag_fault(job, file, &fault, NULL);
        report(job, file, &reading.outcome, NULL);
    }
    ckpt_reading_release(&reading);
}

void ckpt_add_sequence(ckpt_job *job, ckpt_entry *file, const ckpt_recipe *recipe,
                       ckpt_quota *quota)
{
    ckpt_take(job, file, CKPT_ROLE_DATA);
    const ckpt_outcome *known = ckpt_member_note(file);
    if (known && is_same_recipe(&known->recipe, recipe)) {
        report(job, file, known, quota);
        if (!known->proven)
            ckpt_declare_unproven(job, file);
        ckpt_add_extent(job, &(ckpt_extent){.file = file, .consumer = &recaller, .context = known});
        return;
    }
    sequence *own = CKPT_NEW(ckpt_lasting(job), sequence);
    if (!own)
        return;
    *own = (sequence){*recipe, quota};
    if (ckpt_settings_of(job)->quick && ckpt_may_download(job, file))
        skim(job, file, recipe);
    else
        ckpt_add_extent(
            job, &(ckpt_extent){
                     .file = file, .size = file->stat.size, .consumer = &consumer, .context = own});
}

void ckpt_describe_sequences(ckpt_job *job, ckpt_entry *file, ckpt_recipe_maker *recipe_of)
{
    ckpt_entries set = ckpt_shard_set(job, file, SIZE_MAX);
    CKPT_EACH (shard, &set)
        if (*shard == file || ckpt_is_wanted(*shard)) {
            ckpt_recipe recipe = recipe_of(job, *shard);
            ckpt_add_sequence(job, *shard, &recipe, NULL);
        }
    ckpt_shard_set_flag_missing(job, set);
}
