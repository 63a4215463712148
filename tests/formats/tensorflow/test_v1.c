#include <math.h>

#include "builder.h"

SUITE(tf_v1);

#define SAVE "model.ckpt-10"
#define SHARD(number) SAVE "-0000" #number "-of-00002"

Test(tf_v1, verifies_by_the_crcs_of_its_blocks)
{
    copy_sample("tensorflow/good-v1", ".");
    const ckpt_artifact *save = expect_artifact(check(SAVE ".meta"), SAVE, "tf-v1", CKPT_VERIFIED);
    cr_assert(strstr(ckpt_artifact_description(save), " 2 tensors"));
    cr_assert(ckpt_text_starts(ckpt_artifact_written_by(save), "TensorFlow 2."));
    expect_failures_survived(SAVE);
}

Test(tf_v1, finds_every_cut_and_flip)
{
    copy_sample("tensorflow/good-v1", ".");
    remove_path(SAVE ".meta");
    expect_cuts_found(SAVE, SAVE);
    expect_flips_found(SAVE, SAVE, 0, file_size(SAVE));
}

Test(tf_v1, names_the_tensors_of_a_damaged_block)
{
    copy_sample("tensorflow/good-v1", ".");
    flip_bit(SAVE, 700);
    EXPECT_ERROR(check(SAVE), CKPT_CHECKSUM, SAVE, .item = "bias to embedding", .offset = AT(0));
}

Test(tf_v1, is_known_by_its_content_under_any_name)
{
    copy_sample("tensorflow/good-v1", "run");
    move_path("run/" SAVE, "weights");
    expect_artifact(check("weights"), "weights", "tf-v1", CKPT_VERIFIED);
}

Test(tf_v1, is_known_by_its_graph_when_nothing_is_left)
{
    copy_sample("tensorflow/good-v1", ".");
    remove_path("checkpoint");
    cut_file(SAVE, 0);
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, SAVE);
}

Test(tf_v1, shards_make_one_save)
{
    copy_sample("tensorflow/good-v1-sharded", ".");
    const ckpt_report *report = check(SAVE);
    const ckpt_artifact *save = expect_artifact(report, SAVE, "tf-v1", CKPT_VERIFIED);
    cr_assert(strstr(ckpt_artifact_description(save), " 2 tensors"));
    cr_assert(strstr(ckpt_report_advice(report), SAVE "-????\?-of-00002"));
    cr_assert_eq(ckpt_report_exit_status(check(".")), 0);
}

Test(tf_v1, leaves_a_file_that_is_named_like_the_prefix_of_its_shards_alone)
{
    copy_sample("tensorflow/good-v1-sharded", ".");
    write_text(SAVE, "notes on this save\n");
    expect_artifact(check("."), SAVE, "tf-v1", CKPT_VERIFIED);
}

Test(tf_v1, requires_every_shard)
{
    copy_sample("tensorflow/good-v1-sharded", ".");
    remove_path(SHARD(0));
    EXPECT_ERROR(check(SHARD(1)), CKPT_MISSING, SHARD(0));
}

Test(tf_v1, takes_an_emptied_shard_for_its_own)
{
    copy_sample("tensorflow/good-v1-sharded", ".");
    remove_path("checkpoint");
    remove_path(SAVE ".meta");
    cut_file(SHARD(1), 0);
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, SHARD(1));
}

Test(tf_v1, leaves_other_sorted_tables_alone)
{
    TF_WRITE_TABLE("000005.ldb", (tf_layout){0}, TF_ROW("key", CKPT_LITERAL("value")));
    expect_unrecognised(check("."));
}

static void write_two_blocks(size_t listed_slices, bool is_snappy, float value)
{
    ckpt_bytes name = tf_message(1, CKPT_LITERAL("v")), whole = tf_message(1, tf_zeros(0));
    ckpt_bytes tensor =
        TF_JOIN(name, tf_message(2, tf_message(2, tf_number(1, 1))), tf_number(3, 1));
    while (listed_slices--)
        tensor = TF_JOIN(tensor, tf_message(4, whole));
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    ckpt_bytes values = tf_message(3, tf_message(5, tf_u32le(bits)));
    TF_WRITE_TABLE(
        "old.ckpt", ((tf_layout){1, is_snappy}), TF_ROW("", tf_message(1, tf_message(1, tensor))),
        TF_ROW("\0v\0\1\1\1\x80\x7f", tf_message(2, TF_JOIN(name, tf_message(2, whole), values))));
}

Test(tf_v1, reads_snappy_blocks)
{
    write_two_blocks(1, true, 1);
    expect_sound(check("old.ckpt"), CKPT_VERIFIED);
    flip_bit("old.ckpt", 10);
    EXPECT_ERROR(check("old.ckpt"), CKPT_CHECKSUM, "old.ckpt", .offset = AT(0));
}

Test(tf_v1, holds_every_slice_that_it_lists)
{
    write_two_blocks(2, false, 1);
    EXPECT_ERROR(check("old.ckpt"), CKPT_INCONSISTENT, "old.ckpt", .says = "2 slices");
}

Test(tf_v1, gives_its_floats_to_the_scan)
{
    write_two_blocks(1, false, NAN);
    EXPECT_NOTE(check("old.ckpt"), CKPT_NAN, "old.ckpt", .item = "v");
}
