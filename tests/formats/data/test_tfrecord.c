#include "digest/crc.h"
#include "pack.h"

SUITE(tfrecord);

enum { RECORD_SIZE = 56, HEADER_SIZE = 12, RECORD_COUNT = 12 };

#define PLAIN "plain.tfrecord"
#define EVENTS "events.out.tfevents.1700000000.trainer.1.0.v2"

static ckpt_bytes record_of(ckpt_bytes payload)
{
    uint8_t header[HEADER_SIZE], footer[4];
    ckpt_store_le(header, payload.size, 8);
    ckpt_store_le(header + 8, ckpt_crc_mask(ckpt_crc32c(0, (ckpt_bytes){header, 8})), 4);
    ckpt_store_le(footer, ckpt_crc_mask(ckpt_crc32c(0, payload)), 4);
    return joined(joined((ckpt_bytes){header, sizeof header}, payload), (ckpt_bytes){footer, 4});
}

Test(tfrecord, every_compression_verifies_whatever_the_name)
{
    copy_sample("data/good-tfrecord", ".");
    move_path("packed.tfrecord.gz", "gzip-unsaid");
    const ckpt_report *report = check(".");
    expect_sound(report, CKPT_VERIFIED);
    cr_assert_eq(ckpt_report_count(report, CKPT_VERIFIED), 4);
    const ckpt_artifact *plain = expect_artifact(report, PLAIN, "tfrecord", CKPT_VERIFIED);
    cr_assert(strstr(ckpt_artifact_description(plain), "12 records"));
}

Test(tfrecord, compression_is_remarked_on_since_the_reader_must_be_told)
{
    copy_sample("data/good-tfrecord", ".");
    const ckpt_report *report = check(".");
    EXPECT_NOTE(report, CKPT_REMARK, "packed.tfrecord.gz", .says = "compression_type='GZIP'");
    EXPECT_NOTE(report, CKPT_REMARK, "zlib.tfrecords", .says = "compression_type='ZLIB'");
    cr_assert(strstr(ckpt_report_advice(check("packed.tfrecord.gz")), "'GZIP'"));
    cr_assert_null(
        ckpt_artifact_finding(expect_artifact(report, PLAIN, "tfrecord", CKPT_VERIFIED), 0));
}

Test(tfrecord, lengths_that_look_compressed_and_records_across_pieces_verify)
{
    write_file("gzip-like", record_of(noise(0x088b1f)));
    write_file("zlib-like", record_of(noise(0x9c78)));
    write_file("many", repeated(joined(record_of(noise(3)), record_of(CKPT_LITERAL(""))), 90000));
    const ckpt_report *report = check(".");
    expect_sound(report, CKPT_VERIFIED);
    cr_assert_eq(ckpt_report_count(report, CKPT_VERIFIED), 3);
}

Test(tfrecord, empty_file_holds_no_records)
{
    write_text("empty.tfrecord", "");
    expect_sound(check("."), CKPT_WELLFORMED);
}

Test(tfrecord, each_bad_payload_names_its_record)
{
    copy_sample("data/good-tfrecord", ".");
    flip_bit(PLAIN, 2 * RECORD_SIZE + 20);
    flip_bit(PLAIN, 7 * RECORD_SIZE + 20);
    const ckpt_report *report = check(PLAIN);
    EXPECT_ERROR(report, CKPT_CHECKSUM, PLAIN, "record 3", AT(2 * RECORD_SIZE));
    EXPECT_ERROR(report, CKPT_CHECKSUM, PLAIN, "record 8", AT(7 * RECORD_SIZE));
}

Test(tfrecord, flipped_bit_is_named_in_a_payload_and_in_a_length)
{
    static const uint64_t offsets[] = {2 * RECORD_SIZE + 20, 2 * RECORD_SIZE + 1};
    for (size_t i = 0; i < CKPT_COUNT(offsets); i++) {
        copy_sample("data/good-tfrecord", ".");
        flip_bit(PLAIN, offsets[i]);
        EXPECT_ERROR(check(PLAIN), CKPT_CHECKSUM, PLAIN, "record 3", AT(2 * RECORD_SIZE),
                     .cause = "bit-flip", .says = text_of("of byte %" PRIu64, offsets[i]));
    }
}

Test(tfrecord, restarted_download_is_named)
{
    copy_sample("data/good-tfrecord", ".");
    ckpt_bytes whole = read_file(PLAIN);
    write_file(PLAIN, joined(ckpt_bytes_first(whole, 3 * RECORD_SIZE + 20), whole));
    EXPECT_ERROR(check(PLAIN), CKPT_CHECKSUM, PLAIN, "record 4", .cause = "doubled");
}

Test(tfrecord, flood_of_bad_records_is_summed_up)
{
    copy_sample("data/good-tfrecord", ".");
    for (size_t i = 0; i < RECORD_COUNT; i++)
        flip_bit(PLAIN, i * RECORD_SIZE + 20);
    EXPECT_ERROR(check(PLAIN), CKPT_CHECKSUM, PLAIN, .says = "7 records later on");
}

Test(tfrecord, zeros_are_no_header)
{
    copy_sample("data/good-tfrecord", ".");
    zero_range(PLAIN, 4 * RECORD_SIZE, 8 * RECORD_SIZE);
    EXPECT_ERROR(check(PLAIN), CKPT_CHECKSUM, PLAIN, "record 5", AT(4 * RECORD_SIZE),
                 .says = "zeros");
}

Test(tfrecord, cut_shows_anywhere_but_between_records_even_when_quick)
{
    copy_sample("data/good-tfrecord", ".");
    for (size_t extra = RECORD_SIZE - 1; extra > 0; extra--) {
        cut_file(PLAIN, RECORD_SIZE + extra);
        for (int quick = 0; quick < 2; quick++) {
            ckpt_options_set_flag(test_options(), CKPT_FLAG_QUICK, quick);
            EXPECT_ERROR(check(PLAIN), CKPT_TRUNCATED, PLAIN, "record 2", AT(RECORD_SIZE));
        }
    }
    cut_file(PLAIN, RECORD_SIZE);
    expect_sound(check(PLAIN), CKPT_WELLFORMED);
}

Test(tfrecord, sweeps)
{
    copy_sample("data/good-tfrecord", ".");
    expect_flips_found(PLAIN, PLAIN, 0, 2 * RECORD_SIZE);
    expect_cuts_found("packed.tfrecord.gz", "packed.tfrecord.gz");
    expect_cuts_found("small-window", "small-window");
    expect_damage_survived("zlib.tfrecords", "zlib.tfrecords");
    expect_failures_survived("packed.tfrecord.gz");
}

Test(tfrecord, sound_wrapper_does_not_excuse_bad_records)
{
    copy_sample("data/good-tfrecord", ".");
    flip_bit(PLAIN, RECORD_SIZE + 20);
    write_file("a.gz", packed(CKPT_CODEC_GZIP, read_file(PLAIN)));
    EXPECT_ERROR(check("a.gz"), CKPT_CHECKSUM, "a.gz", "record 2", .says = "unpacked");
}

Test(tfrecord, gzip_members_join_and_bytes_after_zlib_only_warn)
{
    copy_sample("data/good-tfrecord", ".");
    append_bytes("packed.tfrecord.gz", read_file("packed.tfrecord.gz"));
    expect_sound(check("packed.tfrecord.gz"), CKPT_VERIFIED);
    append_bytes("zlib.tfrecords", CKPT_LITERAL("ignored"));
    EXPECT_WARNING(check("zlib.tfrecords"), CKPT_TRAILING, "zlib.tfrecords");
}

Test(tfrecord, name_promises_records_but_not_for_sidecars)
{
    static const char *const names[] = {"a.tfrec", "b.tfrecord-00000-of-00001",
                                        "c-00000-of-00001.tfrecords.gz"};
    write_text("a.tfrecord.idx", "0 56\n");
    write_text("._a.tfrecord", "attributes");
    write_text("text-00000-of-00002", "plain text\n");
    write_text(EVENTS ".metadata", "etag\n");
    expect_unrecognised(check("."));
    for (size_t i = 0; i < CKPT_COUNT(names); i++) {
        write_lfs_pointer(names[i]);
        EXPECT_ERROR(check(names[i]), CKPT_PLACEHOLDER, names[i]);
    }
}

Test(tfrecord, shards_are_one_artifact_and_may_be_empty)
{
    copy_sample("data/good-shards", ".");
    expect_artifact(check("."), "train-*-of-00004", "tfrecord", CKPT_VERIFIED);
}

Test(tfrecord, missing_shard_is_named_unless_one_file_is_the_target)
{
    copy_sample("data/good-shards", ".");
    remove_path("train-00001-of-00004");
    EXPECT_ERROR(check("."), CKPT_MISSING, "train-00001-of-00004");
    expect_sound(check("train-00003-of-00004"), CKPT_VERIFIED);
    cr_assert_eq(run_command("check train-*", &(const char *){0}, &(const char *){0}), 1);
}

Test(tfrecord, a_set_is_found_among_many_with_its_prefix)
{
    copy_sample("data/good-shards", ".");
    for (int i = 0; i < 260; i++)
        write_text(text_of("train-00000-of-00001.%d.tfrecord", i), "");
    move_path("train-00003-of-00004", "train-3-of-00004");
    const ckpt_report *report = check(".");
    expect_artifact(report, "train-*-of-00004", "tfrecord", CKPT_VERIFIED);
    cr_assert_eq(ckpt_report_exit_status(report), 0);
    remove_path("train-00001-of-00004");
    EXPECT_ERROR(check("."), CKPT_MISSING, "train-1-of-00004", .says = "has 3 of");
}

Test(tfrecord, shards_may_count_from_one)
{
    copy_sample("data/good-shards", ".");
    move_path("train-00000-of-00004", "train-00004-of-00004");
    expect_sound(check("."), CKPT_VERIFIED);
    remove_path("train-00001-of-00004");
    EXPECT_ERROR(check("."), CKPT_MISSING, "train-00001-of-00004");
}

Test(tfrecord, shard_without_extension_is_known_by_its_neighbours)
{
    copy_sample("data/good-shards", ".");
    zero_range("train-00000-of-00004", 0, 20);
    EXPECT_ERROR(check("train-00000-of-00004"), CKPT_CHECKSUM, "train-00000-of-00004", "record 1");
}

Test(tfrecord, stray_copy_and_partial_hub_download_lack_nothing)
{
    copy_sample("data/good-shards", ".");
    copy_path("train-00001-of-00004", "train-00001-of-00004.bak");
    expect_sound(check("."), CKPT_VERIFIED);
    const char *folder = "datasets--a--b/snapshots/main";
    copy_path("train-00000-of-00004", text_of("%s/train-00000-of-00002", folder));
    EXPECT_WARNING(check(folder), CKPT_MISSING, text_of("%s/train-00001-of-00002", folder));
    make_folder("local/.cache/huggingface/download");
    copy_path("train-00000-of-00004", "local/train-00000-of-00002");
    EXPECT_WARNING(check("local"), CKPT_MISSING, "local/train-00001-of-00002");
    copy_path("train-00000-of-00004", "runs--7/snapshots/1/train-00000-of-00002");
    EXPECT_ERROR(check("runs--7"), CKPT_MISSING, "runs--7/snapshots/1/train-00001-of-00002");
}

Test(tfrecord, huge_total_is_answered_at_once)
{
    write_text("a-0-of-4000000000.tfrecord", "");
    EXPECT_ERROR(check("."), CKPT_MISSING, "a-1-of-4000000000.tfrecord");
}

Test(tfrecord, incomplete_shard_is_unfinished_until_its_final_name_exists)
{
    copy_sample("data/good-shards", "done");
    copy_path("done/train-00001-of-00004", "new/train-00001-of-00004.incomplete");
    EXPECT_ERROR(check("new"), CKPT_UNFINISHED, "new/train-00001-of-00004.incomplete");
    copy_path("done/train-00001-of-00004", "done/train-00001-of-00004.incomplete");
    EXPECT_WARNING(check("done"), CKPT_LEFTOVER, "done/train-00001-of-00004.incomplete");
}

Test(tfrecord, torn_last_event_only_warns_but_a_bad_crc_is_damage)
{
    copy_sample("data/good-events", ".");
    expect_artifact(check("."), EVENTS, "tf-events", CKPT_VERIFIED);
    cut_file(EVENTS, file_size(EVENTS) - 9);
    const ckpt_report *report = check(".");
    EXPECT_WARNING(report, CKPT_TRUNCATED, EVENTS, "record 7", .says = "may still be running");
    expect_artifact(report, EVENTS, "tf-events", CKPT_WELLFORMED);
    flip_bit(EVENTS, offset_of(EVENTS, CKPT_LITERAL("loss")));
    EXPECT_ERROR(check("."), CKPT_CHECKSUM, EVENTS, "record 2");
}

Test(tfrecord, host_name_does_not_make_an_event_file_another_format)
{
    write_text("events.out.tfevents.1700000000.node.pt", "");
    cr_assert_eq(ckpt_report_exit_status(check(".")), 0);
}
