#include "data/sequence.h"

#include "common/shards.h"
#include "data/tfds_info.h"
#include "reader/mount.h"
#include "reader/remote.h"
#include "wire/zstd_frames.h"

enum { NEIGHBOURS_ASKED = 4 };

typedef struct {
    ckpt_recipe recipe;
    ckpt_quota *quota;
    uint64_t expected_count; /* by TensorFlow Datasets, or CKPT_UNKNOWN */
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

static void flag_count(ckpt_job *job, ckpt_entry *file, const ckpt_outcome *outcome,
                       uint64_t expected)
{
    bool may_be_cut = outcome->count < expected && !outcome->is_closed;
    ckpt_flag(job, may_be_cut ? CKPT_TRUNCATED : CKPT_INCONSISTENT,
              may_be_cut ? ckpt_at(file, file->stat.size) : ckpt_in(file),
              "it holds %s, but " CKPT_TFDS_INFO " counts %s: %sthe two are from different builds",
              ckpt_count_text(outcome->count, "record").text, ckpt_count_text(expected, "").text,
              may_be_cut ? "it is cut short, or " : "");
}

static void report(ckpt_job *job, ckpt_entry *file, const ckpt_outcome *outcome,
                   const sequence *own)
{
    size_t listed = ckpt_min(outcome->flaw_count, CKPT_FLAWS_LISTED);
    for (size_t i = 0; i < listed; i++)
        flag_flaw(job, file, &outcome->recipe, &outcome->flaws[i],
                  i + 1 == listed ? outcome->flaw_count - listed : 0);
    if (outcome->flaw_count || outcome->count == CKPT_UNKNOWN)
        return;
    if (own->expected_count != CKPT_UNKNOWN && outcome->count != own->expected_count)
        flag_count(job, file, outcome, own->expected_count);
    ckpt_quota *quota = own->quota;
    if (!quota)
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
    report(stream->job, stream->extent->file, &reading->outcome, own);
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
static void skim(ckpt_job *job, ckpt_entry *file, const sequence *own)
{
    const ckpt_recipe *recipe = &own->recipe;
    bool is_plain = recipe->codec == CKPT_CODEC_NONE && !recipe->has_snappy_blocks;
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_open(job, file, &fault);
    ckpt_reading reading;
    if (ckpt_reading_init(&reading, ckpt_scratch(job), recipe, ckpt_settings_of(job)->codec)) {
        if (file->stat.size == 0)
            ckpt_reading_end(&reading);
        else if (is_plain)
            recipe->grammar->skim(&reading, &cursor);
        else if (recipe->codec == CKPT_CODEC_ZSTD && !ckpt_zstd_skip_frames(&cursor))
            ckpt_flag_fault(job, file, &fault, NULL);
        if (!is_plain)
            reading.outcome.count = CKPT_UNKNOWN;
        report(job, file, &reading.outcome, own);
    }
    ckpt_reading_release(&reading);
}

static void add(ckpt_job *job, ckpt_entry *file, sequence wanted)
{
    ckpt_take(job, file, CKPT_ROLE_DATA);
    const ckpt_outcome *known = ckpt_member_note(file);
    if (known && is_same_recipe(&known->recipe, &wanted.recipe)) {
        report(job, file, known, &wanted);
        if (!known->proven)
            ckpt_declare_unproven(job, file);
        ckpt_add_extent(job, &(ckpt_extent){.file = file, .consumer = &recaller, .context = known});
        return;
    }
    sequence *own = CKPT_NEW(ckpt_lasting(job), sequence);
    if (!own)
        return;
    *own = wanted;
    if (ckpt_settings_of(job)->quick && ckpt_may_download(job, file))
        skim(job, file, own);
    else
        ckpt_add_extent(
            job, &(ckpt_extent){
                     .file = file, .size = file->stat.size, .consumer = &consumer, .context = own});
}

void ckpt_add_sequence(ckpt_job *job, ckpt_entry *file, const ckpt_recipe *recipe,
                       ckpt_quota *quota)
{
    add(job, file, (sequence){*recipe, quota, CKPT_UNKNOWN});
}

void ckpt_add_counted_sequence(ckpt_job *job, ckpt_entry *file, const ckpt_recipe *recipe,
                               uint64_t count)
{
    add(job, file, (sequence){*recipe, NULL, count});
}

ckpt_packed_shard ckpt_describe_sequences(ckpt_job *job, ckpt_entry *file,
                                          ckpt_recipe_maker *recipe_of)
{
    ckpt_packed_shard packed = {0};
    ckpt_recipe own = recipe_of(job, file);
    /* A shard that is checked without its folder is still held against the counts there. */
    ckpt_map counts = ckpt_tfds_counts_beside(job, file, own.grammar->tfds_format);
    ckpt_entries set = ckpt_shard_set(job, file, SIZE_MAX);
    CKPT_EACH (shard, &set) {
        if (*shard != file && !ckpt_is_wanted(*shard))
            continue;
        ckpt_recipe recipe = *shard == file ? own : recipe_of(job, *shard);
        const ckpt_map_value *count = ckpt_map_get(&counts, ckpt_bytes_of((*shard)->name));
        add(job, *shard, (sequence){recipe, NULL, count ? count->number : CKPT_UNKNOWN});
        if (recipe.codec && !packed.file)
            packed = (ckpt_packed_shard){*shard, recipe.codec};
    }
    ckpt_shard_set_flag_missing(job, set);
    return packed;
}

bool ckpt_has_telling_neighbour(ckpt_job *job, ckpt_entry *file,
                                bool (*shows_format)(ckpt_job *job, ckpt_entry *file))
{
    ckpt_entries set = ckpt_shard_set(job, file, NEIGHBOURS_ASKED);
    CKPT_EACH (shard, &set)
        if (*shard != file && shows_format(job, *shard))
            return true;
    return false;
}
