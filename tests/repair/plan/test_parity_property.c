/* Seals a sample of every format, and damages it at random within the parity's reach and beyond. */
#include <glob.h>
#include <sys/stat.h>

#include "base/map.h"
#include "repair/repairing.h"
#include "seal/seal.h"

SUITE(repair_property);

enum { PARITY_PERCENT = 30, BURST = 0, SCATTER, HOLE, CUT, LOSS, GROWTH, KIND_COUNT };

typedef struct {
    const char *sample;
    const ckpt_seal *seal;
    ckpt_parity_group group;
} subject;

static const ckpt_sealed_file *pick_file(const ckpt_seal *seal)
{
    size_t first = random_below(seal->file_count);
    for (size_t i = 0; i < seal->file_count; i++) {
        const ckpt_sealed_file *file = &seal->files[(first + i) % seal->file_count];
        struct stat status;
        if (file->size && !(file->flags & CKPT_SEALED_RENEWABLE) &&
            lstat(text_of("t/%s", file->path), &status) == 0)
            return file;
    }
    return NULL;
}

static void damage(const subject *sealed, const ckpt_sealed_file *file, unsigned kind)
{
    const char *path = text_of("t/%s", file->path);
    uint64_t blocks = sealed->group.parity_rows * sealed->group.stripe_count;
    uint64_t reach = (blocks - 1) * sealed->seal->block_size + 1;
    uint64_t size = 1 + random_below(ckpt_min(reach, file->size));
    uint64_t offset = random_below(file->size - size + 1);
    struct stat status;
    bool is_link = lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
    for (unsigned i = 0; kind == SCATTER && i < sealed->group.parity_rows; i++)
        flip_bit(path, random_below(file->size));
    if (kind == BURST)
        garble(path, offset, size);
    else if (kind == HOLE)
        zero_range(path, offset, size);
    else if (kind == GROWTH)
        append_bytes(path, CKPT_LITERAL("surplus"));
    else if (kind == LOSS && file->size <= reach && sealed->seal->file_count > 1 && !is_link)
        remove_path(path);
    else if (kind != SCATTER)
        cut_file(path, file->size - size);
}

static void expect_restored(const subject *sealed, const ckpt_sealed_file *file, unsigned kind)
{
    const char *sound = state_of("t", STATE_OF_CONTENTS);
    damage(sealed, file, kind);
    const char *damaged = state_of("t", STATE_WITH_TIMES);
    repair_outcome outcome = REPAIR("t", .flags = CKPT_REPAIR_NO_UNDO);
    /* Damage to bytes that a file's own checksums leave out looks like another save. */
    if (strstr(outcome.plan, "hold ")) {
        expect_state("t", STATE_WITH_TIMES, damaged);
        outcome = REPAIR("t", .flags = CKPT_REPAIR_NO_UNDO | CKPT_REPAIR_FORCE);
    }
    REQUIRE(!outcome.trouble && !outcome.refusals, "%s, %s, damage of kind %u: %s", sealed->sample,
            file->path, kind, outcome.trouble ? outcome.trouble : outcome.plan);
    expect_state("t", STATE_WITH_RECORDS, sound);
}

static void expect_refusal_beyond_reach(const subject *sealed)
{
    const ckpt_seal *seal = sealed->seal;
    uint64_t blocks = 0;
    ckpt_map done = {0};
    for (const ckpt_sealed_file *file = seal->files; file < seal->files + seal->file_count;
         file++) {
        const char *path = text_of("t/%s", file->path);
        struct stat status;
        bool is_new = false;
        REQUIRE(stat(path, &status) == 0, "%s is absent", path);
        ckpt_map_put_number(test_arena(), &done, status.st_ino, &is_new);
        if (is_new && !(file->flags & CKPT_SEALED_RENEWABLE)) {
            garble(path, 0, file->size);
            blocks += ckpt_sealed_block_count(file);
        }
    }
    if (blocks <= sealed->group.stripe_count * (sealed->group.parity_rows + 1) &&
        (sealed->group.stripe_count > 1 || blocks <= sealed->group.parity_rows))
        return;
    const char *damaged = state_of("t", STATE_WITH_TIMES | STATE_WITH_RECORDS);
    expect_refused(REPAIR("t", .flags = CKPT_REPAIR_FORCE), "more is lost than the parity");
    expect_state("t", STATE_WITH_TIMES | STATE_WITH_RECORDS, damaged);
}

static bool try_sample(const char *sample)
{
    struct stat status;
    REQUIRE(stat(text_of(SOURCE_ROOT "/tests/samples/%s", sample), &status) == 0, "no sample");
    copy_sample(sample, S_ISDIR(status.st_mode) ? "t" : text_of("t/%s", ckpt_path_name(sample)));
    const ckpt_report *report = check("t");
    if (ckpt_report_usability(report) != CKPT_USABLE)
        return false;
    SEAL("t", .parity_percent = PARITY_PERCENT);
    subject sealed = {sample, load_seal("t/" CKPT_SEAL_NAME)};
    if (!pick_file(sealed.seal))
        return false; /* a cache, which is rebuilt and not restored */
    sealed.group = ckpt_seal_group(sealed.seal, 0);
    for (unsigned kind = 0; kind < KIND_COUNT; kind++)
        expect_restored(&sealed, pick_file(sealed.seal), kind);
    expect_refusal_beyond_reach(&sealed);
    return true;
}

static void try_family(const char *family)
{
    glob_t samples;
    const char *root = SOURCE_ROOT "/tests/samples/";
    REQUIRE(glob(text_of("%s%s/good-*", root, family), 0, NULL, &samples) == 0, "no samples");
    size_t tried = 0;
    for (size_t i = 0; i < samples.gl_pathc; i++) {
        tried += try_sample(samples.gl_pathv[i] + strlen(root));
        remove_path("t");
    }
    REQUIRE(2 * tried > samples.gl_pathc, "only %zu samples could be sealed", tried);
    globfree(&samples);
}

#define FAMILY(name)                                                                               \
    Test(repair_property, name)                                                                    \
    {                                                                                              \
        try_family(#name);                                                                         \
    }

FAMILY(data)
FAMILY(hub)
FAMILY(inference)
FAMILY(jax)
FAMILY(keras)
FAMILY(python)
FAMILY(tensorflow)
FAMILY(tokenizer)
FAMILY(tokens)
FAMILY(torch)
