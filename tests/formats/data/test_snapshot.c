#include <glob.h>

#include "support/support.h"

SUITE(tf_snapshot);

#define METADATA "saved/snapshot.metadata"

static const char *const samples[] = {"data/good-snapshot", "data/good-snapshot-gzip",
                                      "data/good-snapshot-snappy"};

static const char *first_match(const char *pattern)
{
    glob_t found;
    cr_assert_eq(glob(pattern, 0, NULL, &found), 0);
    const char *path = text_of("%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

Test(tf_snapshot, every_compression_verifies_and_shows_every_cut)
{
    for (size_t i = 0; i < CKPT_COUNT(samples); i++) {
        copy_sample(samples[i], "saved");
        expect_artifact(check("saved"), "saved", "tf-snapshot", CKPT_VERIFIED);
        const char *shard = first_match("saved/*/*.shard/*.snapshot");
        expect_cuts_found("saved", shard);
        expect_damage_survived("saved", shard);
        remove_path("saved");
    }
}

Test(tf_snapshot, lost_shard_shows_in_the_count)
{
    copy_sample(samples[0], "saved");
    remove_path(first_match("saved/*/*.shard"));
    EXPECT_ERROR(check("saved"), CKPT_INCONSISTENT, METADATA, .says = "12 records");
    const char *run = first_match("saved/[0-9]*");
    remove_path(run);
    EXPECT_ERROR(check("saved"), CKPT_MISSING, run);
}

Test(tf_snapshot, save_that_was_never_finalised_is_unfinished)
{
    copy_sample(samples[0], "saved");
    cut_file(METADATA, offset_of(METADATA, CKPT_LITERAL("\xc0\x3e\x01")));
    EXPECT_ERROR(check("saved"), CKPT_UNFINISHED, METADATA);
    remove_path(METADATA);
    EXPECT_ERROR(check("saved"), CKPT_MISSING, METADATA);
}

Test(tf_snapshot, cache_that_was_never_finalised_is_only_a_leftover)
{
    copy_sample(samples[0], "saved");
    cut_file(METADATA, offset_of(METADATA, CKPT_LITERAL("\xc0\x3e\x01")));
    append_bytes(METADATA, CKPT_LITERAL("\x0a\x04hash")); /* of the graph, as in Dataset.snapshot */
    EXPECT_WARNING(check("saved"), CKPT_LEFTOVER, METADATA);
}

Test(tf_snapshot, first_version_is_unsupported)
{
    copy_sample(samples[0], "saved");
    append_bytes(METADATA, CKPT_LITERAL("\x20\x01")); /* the last value of a field counts */
    EXPECT_WARNING(check("saved"), CKPT_UNSUPPORTED, METADATA, .says = "version 1");
}

Test(tf_snapshot, other_runs_are_not_judged)
{
    copy_sample(samples[0], "saved");
    const char *stale = "saved/1/00000000.shard/00000000.snapshot";
    copy_path(first_match("saved/*/*.shard/*.snapshot"), stale);
    cut_file(stale, 20);
    expect_sound(check("saved"), CKPT_VERIFIED);
}

Test(tf_snapshot, snappy_shard_alone_is_not_taken_for_records)
{
    copy_sample(samples[2], "saved");
    copy_path(first_match("saved/*/*.shard/*.snapshot"), "alone/00000000.snapshot");
    expect_unrecognised(check("alone"));
}

Test(tf_snapshot, sweeps)
{
    copy_sample(samples[2], "saved");
    expect_cuts_found("saved", METADATA);
    expect_damage_survived("saved", METADATA);
    expect_failures_survived("saved");
}
