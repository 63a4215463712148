#include "pack.h"

SUITE(archives);

enum { BLOCK = 512 };

#define SHARD "shard-000000.tar"
#define ROW CKPT_LITERAL("{\"a\": 1}\n")
#define BAD_ROW CKPT_LITERAL("{\"a\": ?}\n")

static const char *const every_kind[] = {"a.tar",    "a.nemo",    "a.tar.gz",  "a.tar.zst",
                                         "a.tar.xz", "a.tar.bz2", "a.tar.lz4", "a.zip",
                                         "a.7z",     "a.cpio"};

static void set_limit(ckpt_number_id id, uint64_t value)
{
    cr_assert_eq(ckpt_options_set_number(test_options(), id, value), CKPT_OK);
}

/* Where the two zero blocks begin in the WebDataset sample. */
static uint64_t marker_offset(void)
{
    ckpt_bytes tar = read_file(SHARD);
    while (tar.data[tar.size - 1] == 0)
        tar.size--;
    return (tar.size + BLOCK - 1) / BLOCK * BLOCK;
}

static uint64_t header_offset(const char *member)
{
    return offset_of(SHARD, ckpt_bytes_of(member)) / BLOCK * BLOCK;
}

Test(archives, members_of_every_kind_of_archive_are_checked)
{
    copy_sample("data/good-tfrecord", "sound/deep");
    copy_path("sound", "bad");
    flip_bit("bad/deep/plain.tfrecord", 80);
    for (size_t i = 0; i < CKPT_COUNT(every_kind); i++) {
        const char *inner = text_of("%s!/deep/plain.tfrecord", every_kind[i]);
        pack_folder("sound", every_kind[i]);
        const ckpt_report *report = check(every_kind[i]);
        cr_assert_eq(ckpt_report_exit_status(report), 0, "%s", every_kind[i]);
        expect_artifact(report, inner, "tfrecord", CKPT_VERIFIED);
        pack_folder("bad", every_kind[i]);
        EXPECT_ERROR(check(every_kind[i]), CKPT_CHECKSUM, inner, "record 2", AT(56));
    }
}

Test(archives, every_cut_of_a_compressed_archive_is_found)
{
    static const char *const names[] = {"a.tar.gz",  "a.tar.zst", "a.tar.xz", "a.tar.bz2",
                                        "a.tar.lz4", "a.zip",     "a.7z"};
    for (size_t i = 0; i < CKPT_COUNT(names); i++) {
        pack_members(names[i], (test_member[]){{"a.jsonl", ROW}, {0}});
        expect_cuts_found(names[i], names[i]);
        expect_damage_survived(names[i], names[i]);
    }
}

Test(archives, cpio_without_its_last_entry_is_damaged)
{
    pack_members("a.cpio", (test_member[]){{"a.jsonl", ROW}, {0}});
    expect_damage_survived("a.cpio", "a.cpio");
    cut_file("a.cpio", offset_of("a.cpio", ROW) + ROW.size);
    EXPECT_ERROR(check("a.cpio"), CKPT_TRUNCATED, "a.cpio");
}

Test(archives, trailers_are_compared_although_no_member_needs_them)
{
    static const struct {
        const char *name;
        uint64_t from_end;
    } trailers[] = {
        {"a.tar.gz", 8}, {"a.tar.gz", 1}, {"a.tar.xz", 30}, {"a.tar.bz2", 3}, {"a.tar.lz4", 1}};
    for (size_t i = 0; i < CKPT_COUNT(trailers); i++) {
        const char *name = trailers[i].name;
        pack_members(name, (test_member[]){{"a.jpg", repeated(ROW, 30000)}, {0}});
        expect_sound(check(name), CKPT_VERIFIED);
        flip_bit(name, file_size(name) - trailers[i].from_end);
        expect_artifact(check(name), name, "tar", CKPT_DAMAGED);
    }
}

Test(archives, webdataset_shard_is_one_artifact)
{
    copy_sample("data/good-webdataset", ".");
    const ckpt_report *report = check(".");
    const ckpt_artifact *shard = expect_artifact(report, SHARD, "tar", CKPT_WELLFORMED);
    cr_assert(strstr(ckpt_artifact_description(shard), "WebDataset shard of 3 samples"));
    cr_assert_null(ckpt_report_artifact(report, 1));
    cr_assert_null(ckpt_report_unrecognised(report, 0));
}

Test(archives, field_that_stands_twice_in_a_sample_is_damage)
{
    pack_members("a.tar", (test_member[]){{"1.txt", ROW}, {"2.txt", ROW}, {"2.txt", ROW}, {0}});
    EXPECT_ERROR(check("a.tar"), CKPT_INCONSISTENT, "a.tar", "2.txt");
}

Test(archives, tar_that_is_cut_before_its_end_marker_is_truncated)
{
    copy_sample("data/good-webdataset", ".");
    expect_flips_found(SHARD, SHARD, header_offset("s001.cls"), 148);
    uint64_t marker = marker_offset();
    cut_file(SHARD, marker + 2 * BLOCK);
    expect_sound(check(SHARD), CKPT_WELLFORMED);
    cut_file(SHARD, marker + BLOCK);
    EXPECT_WARNING(check(SHARD), CKPT_TRUNCATED, SHARD);
    for (uint64_t size = marker; size > 0; size -= BLOCK / 4) {
        cut_file(SHARD, size);
        EXPECT_ERROR(check(SHARD), CKPT_TRUNCATED, SHARD, .offset = AT(size));
    }
}

Test(archives, cut_names_the_member_and_reaches_its_reader)
{
    pack_members("a.tar", (test_member[]){{"a.jsonl", repeated(ROW, 9000)}, {0}});
    cut_file("a.tar", BLOCK + 8000 * ROW.size + 3);
    const ckpt_report *report = check("a.tar");
    EXPECT_ERROR(report, CKPT_TRUNCATED, "a.tar", "a.jsonl");
    EXPECT_ERROR(report, CKPT_TRUNCATED, "a.tar!/a.jsonl", "line 8001");
}

Test(archives, sound_gzip_does_not_excuse_a_cut_tar)
{
    copy_sample("data/good-webdataset", ".");
    write_file("a.tar.gz",
               packed(CKPT_CODEC_GZIP, ckpt_bytes_first(read_file(SHARD), marker_offset())));
    EXPECT_ERROR(check("a.tar.gz"), CKPT_TRUNCATED, "a.tar.gz", .says = "two zero blocks");
}

Test(archives, bad_header_is_found_and_later_members_are_still_checked)
{
    pack_members(SHARD,
                 (test_member[]){{"one.txt", ROW}, {"two.txt", ROW}, {"a.jsonl", BAD_ROW}, {0}});
    uint64_t header = header_offset("two.txt");
    flip_bit(SHARD, header + 2);
    const ckpt_report *report = check(SHARD);
    EXPECT_ERROR(report, CKPT_CHECKSUM, SHARD, .offset = AT(header), .says = "one.txt");
    EXPECT_ERROR(report, CKPT_MALFORMED, SHARD "!/a.jsonl", "line 1");
}

Test(archives, garbled_pax_header_is_found_although_no_checksum_covers_it)
{
    pack_members(SHARD, (test_member[]){{text_of("%0200d.txt", 1), ROW}, {0}});
    zero_range(SHARD, BLOCK, BLOCK);
    EXPECT_ERROR(check(SHARD), CKPT_MALFORMED, SHARD, .offset = AT(0), .says = "pax");
}

Test(archives, zeroed_header_is_not_the_end)
{
    for (size_t blocks = 1; blocks <= 2; blocks++) {
        pack_members(SHARD, (test_member[]){{"1.txt", ROW}, {"2.txt", ROW}, {"3.txt", ROW}, {0}});
        zero_range(SHARD, 2 * BLOCK, blocks * BLOCK);
        EXPECT_ERROR(check(SHARD), CKPT_MALFORMED, SHARD, .offset = AT(2 * BLOCK));
    }
}

Test(archives, tail_of_zeros_is_damage_but_a_large_record_is_not)
{
    pack_members("a.tar", (test_member[]){{"1.jpg", noise(9000)}, {"2.jpg", noise(30000)}, {0}});
    copy_path("a.tar", "b.tar");
    zero_range("a.tar", 4096, file_size("a.tar") - 4096);
    EXPECT_ERROR(check("a.tar"), CKPT_MALFORMED, "a.tar", .says = "only zeros");
    append_bytes("b.tar", repeated(CKPT_LITERAL("\0"), CKPT_MIB - file_size("b.tar")));
    expect_sound(check("b.tar"), CKPT_WELLFORMED);
}

Test(archives, zip_crc_names_the_member_whether_it_is_stored_spooled_or_passed_over)
{
    static const char *const methods[] = {"zip:compression=store", "zip:compression=deflate"};
    static const char *const names[] = {"a.dat", "a.jpg"};
    for (size_t i = 0; i < 4; i++) {
        write_file(text_of("in/%s", names[i % 2]), noise(20000));
        pack_folder_with("in", "a.zip", methods[i / 2]);
        expect_sound(check("a.zip"), CKPT_VERIFIED);
        flip_bit("a.zip", 9000);
        EXPECT_ERROR(check("a.zip"), CKPT_CHECKSUM, "a.zip", names[i % 2]);
        remove_path("in");
    }
}

Test(archives, backslashes_separate_the_folders_of_a_zip_from_windows)
{
    pack_members("a.zip", (test_member[]){{"d\\a.jsonl", ROW}, {"d\\b.jsonl", BAD_ROW}, {0}});
    const ckpt_report *report = check("a.zip");
    expect_artifact(report, "a.zip!/d/a.jsonl", "jsonl", CKPT_WELLFORMED);
    EXPECT_ERROR(report, CKPT_MALFORMED, "a.zip!/d/b.jsonl", "line 1");
}

Test(archives, links_are_followed_but_never_out_of_the_archive)
{
    write_file("outside.jsonl", ROW);
    pack_members("a.tar.gz", (test_member[]){{"blobs/b", BAD_ROW},
                                             {"s/soft.jsonl", .symlink = "../view/b"},
                                             {"view", .symlink = "blobs"},
                                             {"hard.jsonl", .hard_link = "blobs/b"},
                                             {"out", .symlink = "../outside.jsonl"},
                                             {"loop", .symlink = "loop"},
                                             {"../../up.jsonl", BAD_ROW},
                                             {0}});
    const ckpt_report *report = check("a.tar.gz");
    EXPECT_ERROR(report, CKPT_MALFORMED, "a.tar.gz!/s/soft.jsonl", "line 1");
    EXPECT_ERROR(report, CKPT_MALFORMED, "a.tar.gz!/hard.jsonl", "line 1");
    EXPECT_ERROR(report, CKPT_MALFORMED, "a.tar.gz!/up.jsonl", "line 1");
    cr_assert_null(ckpt_report_artifact(report, 4));
}

Test(archives, later_member_replaces_an_earlier_one_and_attributes_are_ignored)
{
    pack_members("a.tar", (test_member[]){{"./a.jsonl", BAD_ROW},
                                          {"a.jsonl", ROW},
                                          {"._model.safetensors", CKPT_LITERAL("\0\5\26\7")},
                                          {0}});
    expect_sound(check("a.tar"), CKPT_WELLFORMED);
}

Test(archives, spool_holds_only_what_must_be_read_twice)
{
    ckpt_bytes lines = repeated(ROW, 20000);
    set_limit(CKPT_NUMBER_MAX_SPOOL, 16 * CKPT_KIB);
    pack_members("a.tar.gz",
                 (test_member[]){{"a.jpg", lines}, {"a.jsonl", joined(lines, BAD_ROW)}, {0}});
    EXPECT_ERROR(check("a.tar.gz"), CKPT_MALFORMED, "a.tar.gz!/a.jsonl", "line 20001");
    write_file("in/weights.dat", lines);
    pack_folder("in", "b.tar");
    expect_sound(check("b.tar"), CKPT_WELLFORMED);
    pack_folder_with("in", "b.zip", "zip:compression=store");
    expect_sound(check("b.zip"), CKPT_VERIFIED);
    pack_folder("in", "b.tar.gz");
    EXPECT_TROUBLE(check("b.tar.gz"), CKPT_LIMIT, "b.tar.gz", .says = "--max-spool");
}

Test(archives, spool_leaves_nothing_behind_and_names_a_folder_that_fails)
{
    make_folder("tmp");
    setenv("TMPDIR", "tmp", 1);
    pack_members("a.tar.gz", (test_member[]){{"a.jsonl", ROW}, {0}});
    expect_artifact(check("a.tar.gz"), "a.tar.gz!/a.jsonl", "jsonl", CKPT_WELLFORMED);
    cr_assert_eq(remove("tmp"), 0);
    EXPECT_TROUBLE(check("a.tar.gz"), CKPT_LIMIT, "a.tar.gz", .next = "TMPDIR");
}

Test(archives, member_that_was_passed_over_is_fetched_for_a_checksum_list)
{
    /* The SHA-256 of a million times "a". */
    write_text("in/SHA256SUMS",
               "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0  a.png\n");
    write_file("in/a.png", repeated(CKPT_LITERAL("a"), 1000000));
    static const char *const names[] = {"a.tar.gz", "a.zip"};
    for (size_t i = 0; i < CKPT_COUNT(names); i++) {
        pack_folder("in", names[i]);
        cr_assert_eq(ckpt_report_hashes_matched(check(names[i])), 1);
    }
}

Test(archives, depth_and_size_have_limits)
{
    pack_members("inner.zip", (test_member[]){{"a.jsonl", repeated(ROW, 999)}, {0}});
    pack_members("a.tar.gz", (test_member[]){{"inner.zip", read_file("inner.zip")}, {0}});
    expect_artifact(check("a.tar.gz"), "a.tar.gz!/inner.zip!/a.jsonl", "jsonl", CKPT_WELLFORMED);
    set_limit(CKPT_NUMBER_MAX_DEPTH, 1);
    EXPECT_TROUBLE(check("a.tar.gz"), CKPT_LIMIT, "a.tar.gz!/inner.zip", .says = "--max-depth");
    pack_members("a.tar.xz", (test_member[]){{"a.jsonl", repeated(ROW, 999)}, {0}});
    set_limit(CKPT_NUMBER_MAX_UNPACKED, 1000);
    static const char *const names[] = {"a.tar.gz", "a.tar.xz", "inner.zip"};
    for (size_t i = 0; i < CKPT_COUNT(names); i++)
        EXPECT_TROUBLE(check(names[i]), CKPT_LIMIT, names[i], .says = "--max-unpacked");
}

Test(archives, the_hole_of_a_sparse_member_reads_as_zeros_and_counts_towards_the_limits)
{
    pack_members("a.tar", (test_member[]){{"a.jsonl", ROW, .hole = 9000}, {0}});
    EXPECT_ERROR(check("a.tar"), CKPT_MALFORMED, "a.tar!/a.jsonl", "line 2", AT(ROW.size));
    set_limit(CKPT_NUMBER_MAX_SPOOL, 8 * CKPT_KIB);
    EXPECT_TROUBLE(check("a.tar"), CKPT_LIMIT, "a.tar", "a.jsonl", .says = "--max-spool");
    set_limit(CKPT_NUMBER_MAX_SPOOL, UINT64_C(1) << 60);
    pack_members("a.tar", (test_member[]){{"a.jsonl", ROW, .hole = INT64_C(1) << 50}, {0}});
    EXPECT_TROUBLE(check("a.tar"), CKPT_LIMIT, "a.tar", "a.jsonl", .says = "No space left");
    set_limit(CKPT_NUMBER_MAX_UNPACKED, 8 * CKPT_KIB);
    pack_members("a.tar", (test_member[]){{"a.jsonl", ROW, .hole = 90000}, {0}});
    EXPECT_TROUBLE(check("a.tar"), CKPT_LIMIT, "a.tar", "a.jsonl", .says = "--max-unpacked");
}

Test(archives, compressed_single_file_is_checked_under_its_own_name)
{
    write_file("model.safetensors.gz",
               packed(CKPT_CODEC_GZIP, CKPT_LITERAL("\x40\0\0\0\0\0\0\0{")));
    EXPECT_ERROR(check("model.safetensors.gz"), CKPT_TRUNCATED,
                 "model.safetensors.gz!/model.safetensors");
    set_limit(CKPT_NUMBER_MAX_SPOOL, 8 * CKPT_KIB);
    write_file("corpus.txt.gz", packed(CKPT_CODEC_GZIP, repeated(CKPT_LITERAL("words "), 99999)));
    expect_artifact(check("corpus.txt.gz"), "corpus.txt.gz", "packed", CKPT_VERIFIED);
}

static int check_piped(const char *file, const char *options, const char *expected)
{
    const char *output, *errors;
    int status = run_command(text_of("check --json %s - <%s", options, file), &output, &errors);
    cr_assert(strstr(output, expected) || strstr(errors, expected), "%s%s", output, errors);
    return status;
}

Test(archives, standard_input_takes_archives_and_streams)
{
    copy_sample("data/good-tfrecord", "in");
    pack_folder("in", "a.tar.gz");
    pack_folder("in", "a.tar");
    pack_folder("in", "a.zip");
    cr_assert_eq(check_piped("a.tar.gz", "", "\"-!/plain.tfrecord\""), 0);
    cr_assert_eq(check_piped("a.tar", "", "\"-!/plain.tfrecord\""), 0);
    cr_assert_eq(check_piped("a.zip", "", "!/plain.tfrecord\""), 0);
    cr_assert_eq(check_piped("in/zlib.tfrecords", "", "\"tfrecord\""), 0);
    write_file("lines", packed(CKPT_CODEC_ZSTD, joined(repeated(ROW, 20000), BAD_ROW)));
    cr_assert_eq(check_piped("lines", "--max-spool 16384", "line 20001"), 1);
    cut_file("a.tar.gz", 200);
    cr_assert_eq(check_piped("a.tar.gz", "", "truncated"), 1);
    write_text("prose", "nothing to see");
    cr_assert_eq(check_piped("prose", "", "nothing to check"), 2);
    cr_assert_eq(check_piped("/dev/null", "", "nothing to check"), 2);
}

Test(archives, placeholder_and_missing_shard_are_named)
{
    write_error_page("model.tar.gz");
    EXPECT_ERROR(check("model.tar.gz"), CKPT_PLACEHOLDER, "model.tar.gz");
    copy_sample("data/good-webdataset/" SHARD, "set/a-0-of-2.tar");
    EXPECT_ERROR(check("set"), CKPT_MISSING, "set/a-1-of-2.tar");
}

Test(archives, failures_are_survived)
{
    copy_sample("data/good-shards", "in");
    write_file("in/a.jsonl", repeated(ROW, 999));
    static const char *const names[] = {"a.tar", "a.tar.gz", "a.zip"};
    for (size_t i = 0; i < CKPT_COUNT(names); i++) {
        pack_folder("in", names[i]);
        expect_failures_survived(names[i]);
    }
}

Test(archives, commands_are_given_for_the_unpacked_files)
{
    write_lfs_pointer("in/a/model.gguf");
    pack_folder("in", "it's.tar");
    EXPECT_ERROR(check("it's.tar"), CKPT_PLACEHOLDER, "it's.tar!/a/model.gguf",
                 .next = "unpack 'it'\\''s.tar', and in that folder: git -C './a' lfs pull");
    move_path("in/a", "in/a\tb");
    make_folder("outer");
    pack_folder("in", "outer/tab.tar");
    pack_folder("outer", "outer.zip");
    EXPECT_ERROR(check("outer.zip"), CKPT_PLACEHOLDER, "outer.zip!/tab.tar!/a\tb/model.gguf",
                 .next = "unpack outer.zip, and in that folder: unpack './tab.tar', and in that "
                         "folder: git -C $'./a\\011b' lfs pull");
}

Test(archives, zeros_are_an_empty_archive_only_under_the_name_of_a_plain_tar)
{
    static const char *const names[] = {"a.tar.gz", "a.tar.zst", "a.nemo"};
    write_file("a.tar", repeated(CKPT_LITERAL("\0"), 20 * BLOCK));
    expect_sound(check("a.tar"), CKPT_WELLFORMED);
    for (size_t i = 0; i < CKPT_COUNT(names); i++) {
        copy_path("a.tar", names[i]);
        EXPECT_ERROR(check(names[i]), CKPT_MALFORMED, names[i], .cause = "zero-filled");
    }
}

Test(archives, only_reaches_its_format_within_an_archive)
{
    copy_sample("data/good-tfrecord/plain.tfrecord", "in/a.tfrecord");
    write_file("in/bad.jsonl", BAD_ROW);
    make_folder("all");
    for (size_t i = 0; i < CKPT_COUNT(every_kind); i++)
        pack_folder("in", text_of("all/%s", every_kind[i]));
    cr_assert_eq(ckpt_options_add_rule(test_options(), CKPT_RULE_ONLY, "tfrecord"), CKPT_OK);
    const ckpt_report *report = check("all");
    cr_assert_eq(ckpt_report_exit_status(report), 0, "%s", json_of(report));
    expect_artifact(report, "all/a.zip", "zip", CKPT_VERIFIED);
    for (size_t i = 0; i < CKPT_COUNT(every_kind); i++)
        expect_artifact(report, text_of("all/%s!/a.tfrecord", every_kind[i]), "tfrecord",
                        CKPT_VERIFIED);
    cr_assert_eq(run_shell("ckptcheck --only jsonl - <all/a.tar.gz", NULL, NULL), 1);
}

Test(archives, only_passes_over_an_archive_without_its_format_unless_that_is_a_damaged_target)
{
    pack_members("a.tar", (test_member[]){{"a.jsonl", ROW}, {0}});
    cr_assert_eq(ckpt_options_add_rule(test_options(), CKPT_RULE_ONLY, "tfrecord"), CKPT_OK);
    expect_unrecognised(check("a.tar"));
    cut_file("a.tar", BLOCK);
    expect_unrecognised(check("."));
    EXPECT_ERROR(check("a.tar"), CKPT_TRUNCATED, "a.tar", "a.jsonl");
}

Test(archives, standard_input_is_given_no_size)
{
    pack_members("a.tar", (test_member[]){{"a.jsonl", ROW}, {0}});
    const char *output;
    cr_assert_eq(run_shell("gzip <a.tar | ckptcheck list -v -", &output, NULL), 0);
    cr_assert(strstr(output, "1 member;") && !strstr(output, " 0 bytes"), "%s", output);
}

Test(archives, member_below_very_many_folders_is_checked)
{
    const char *path = text_of("%.*sa.jsonl", 2 * 1000, repeated(CKPT_LITERAL("a/"), 1000).data);
    pack_members("a.tar", (test_member[]){{path, BAD_ROW}, {0}});
    EXPECT_ERROR(check("a.tar"), CKPT_MALFORMED, text_of("a.tar!/%s", path), "line 1");
}
