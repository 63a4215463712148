#include "seal/sealed.h"

SUITE(sealed_check);

#define TORCH "torch/good-state.pt"

Test(sealed_check, a_seal_makes_a_format_without_checksums_verified_in_one_read)
{
    write_model(9000);
    SEAL(MODEL, 0);
    const ckpt_report *report = check(MODEL);
    expect_sound(report, CKPT_VERIFIED);
    cr_assert_lt(ckpt_report_bytes_read(report), file_size(MODEL) + file_size(MODEL) / 16);
}

Test(sealed_check, a_flipped_bit_is_named_with_its_tensor_whatever_the_mtime)
{
    uint64_t offset = write_model(9000) + 5000000;
    SEAL(MODEL, 0);
    flip_bit(MODEL, offset);
    set_mtime(MODEL, time(NULL) + 1000);
    uint64_t block = load_seal(MODEL ".seal")->block_size;
    const ckpt_finding *finding =
        EXPECT_ERROR(check(MODEL), CKPT_CHECKSUM, MODEL, "w", AT(offset - offset % block),
                     "bit-flip", text_of("byte %" PRIu64, offset), "ckptcheck repair");
    cr_assert_eq(ckpt_finding_length(finding), block);
}

Test(sealed_check, neighbouring_blocks_make_one_finding)
{
    write_model(64);
    SEAL(".", 0);
    zero_range(MODEL, 8192, 8192);
    flip_bit(MODEL, 40000);
    const ckpt_report *report = check(".");
    cr_assert_eq(ckpt_finding_length(EXPECT_ERROR(report, CKPT_CHECKSUM, MODEL, "w", AT(8192))),
                 8192);
    EXPECT_ERROR(report, CKPT_CHECKSUM, MODEL, "w", .cause = "bit-flip");
}

Test(sealed_check, every_flip_and_cut_is_found_even_in_an_unknown_file)
{
    write_noise("run/notes", 700);
    SEAL("run", 0);
    expect_flips_found("run", "run/notes", 0, 700);
    expect_cuts_found("run", "run/notes");
    append_bytes("run/notes", CKPT_LITERAL("x"));
    EXPECT_ERROR(check("run"), CKPT_CHECKSUM, "run/notes", .says = "701 bytes");
}

Test(sealed_check, a_seal_is_found_from_any_target_below_it)
{
    write_model(4);
    make_folder("run/a/b");
    move_path(MODEL, "run/a/b/" MODEL);
    write_noise("run/c/other", 100);
    SEAL("run", 0);
    flip_bit("run/c/other", 5);
    const char *const targets[] = {"run/a", "run/a/b", ("run/a/b/" MODEL)};
    for (size_t i = 0; i < CKPT_COUNT(targets); i++)
        expect_sound(check(targets[i]), CKPT_VERIFIED);
    EXPECT_ERROR(check("run/c"), CKPT_CHECKSUM, "run/c/other");
}

Test(sealed_check, a_lost_file_is_missing_even_if_it_was_the_last)
{
    write_noise("run/a", 10);
    write_noise("run/b", 10);
    SEAL("run", 0);
    remove_path("run/a");
    EXPECT_ERROR(check("run"), CKPT_MISSING, "run/a");
    remove_path("run/b");
    EXPECT_ERROR(check("run"), CKPT_MISSING, "run/b");
}

Test(sealed_check, a_newer_save_with_its_own_checksums_is_modified_and_takes_force_to_seal)
{
    copy_sample(TORCH, "m.pt");
    SEAL("m.pt", .flags[CKPT_SEAL_SUMS] = true);
    copy_sample("torch/good-views.pt", "m.pt");
    cr_assert_eq(try_seal("m.pt", (ckpt_seal_options){0}), 1);
    SEAL("m.pt", .flags[CKPT_SEAL_SUMS] = true, .flags[CKPT_SEAL_FORCE] = true);
    expect_sound(check("."), CKPT_VERIFIED);
    remove_path("SHA256SUMS");
    copy_sample(TORCH, "m.pt");
    const ckpt_report *report = check("m.pt");
    EXPECT_WARNING(report, CKPT_MODIFIED, "m.pt", .next = "ckptcheck seal --force m.pt");
    cr_assert_not(ckpt_artifact_is_usable(ckpt_report_artifact(report, 0)));
}

Test(sealed_check, a_checkpoint_saved_again_under_its_prefix_is_modified)
{
    copy_sample("tensorflow/good-checkpoint", "run");
    SEAL("run", 0);
    copy_path("run/ckpt-2.index", "run/ckpt-1.index");
    copy_path("run/ckpt-2.data-00000-of-00001", "run/ckpt-1.data-00000-of-00001");
    EXPECT_WARNING(check("run"), CKPT_MODIFIED, "run/ckpt-1.data-00000-of-00001");
}

Test(sealed_check, damage_that_its_own_checksums_leave_out_is_not_a_newer_save)
{
    enum { LOCAL_HEADER_TIME = 10 };
    copy_sample(TORCH, "m.pt");
    SEAL("m.pt", 0);
    flip_bit("m.pt", LOCAL_HEADER_TIME);
    EXPECT_ERROR(check("m.pt"), CKPT_CHECKSUM, "m.pt", .cause = "bit-flip");

    copy_sample("data/good-tfrecord/plain.tfrecord", "a.tfrecord");
    ckpt_bytes records = read_file("a.tfrecord");
    for (int i = 0; i < 20; i++)
        append_bytes("a.tfrecord", records);
    SEAL("a.tfrecord", 0);
    cut_file("a.tfrecord", 20 * records.size);
    EXPECT_ERROR(check("a.tfrecord"), CKPT_TRUNCATED, "a.tfrecord");
}

Test(sealed_check, a_pointer_may_move_on)
{
    copy_sample("tensorflow/good-checkpoint", "run");
    SEAL("run", 0);
    write_text("run/checkpoint", "model_checkpoint_path: \"ckpt-1\"\n");
    set_mtime("run/checkpoint", time(NULL) + 1000);
    EXPECT_NOTE(check("run"), CKPT_STALE, "run/checkpoint", .says = "since it was sealed");
}

Test(sealed_check, only_a_deep_check_sees_a_change_that_keeps_the_crc)
{
    static const uint8_t polynomial[] = {0xf1, 0x76, 0xec, 0x05, 0x01};
    write_file("run/data", CKPT_LITERAL("\0\0\0\0\0"));
    SEAL("run", 0);
    overwrite("run/data", 0, (ckpt_bytes){polynomial, sizeof polynomial});
    expect_sound(check("run"), CKPT_VERIFIED);
    ckpt_options_set_flag(test_options(), CKPT_FLAG_DEEP, true);
    EXPECT_ERROR(check("run"), CKPT_CHECKSUM, "run/data", .says = "SHA-256");
}

Test(sealed_check, a_quick_check_compares_sizes_and_proves_nothing)
{
    write_noise("run/data", 2000);
    SEAL("run", 0);
    ckpt_options_set_flag(test_options(), CKPT_FLAG_QUICK, true);
    expect_sound(check("run"), CKPT_WELLFORMED);
    cut_file("run/data", 1000);
    EXPECT_ERROR(check("run"), CKPT_TRUNCATED, "run/data");
}

Test(sealed_check, a_seal_detects_its_own_damage)
{
    write_model(1);
    SEAL(MODEL, 0);
    expect_flips_found(".", MODEL ".seal", 0, file_size(MODEL ".seal"));
    expect_cuts_found(".", MODEL ".seal");
    flip_bit(MODEL ".seal", 50);
    EXPECT_WARNING(check(MODEL), CKPT_CHECKSUM, MODEL ".seal", .next = "--force");
}

static void mend_own_crc(const char *path)
{
    ckpt_bytes covered = ckpt_bytes_first(read_file(path), file_size(path) - 16);
    uint8_t crc[8];
    ckpt_store_le(crc, ckpt_crc64_update(0, covered), sizeof crc);
    overwrite(path, covered.size, (ckpt_bytes){crc, sizeof crc});
}

Test(sealed_check, a_newer_version_is_refused_and_paths_stay_inside)
{
    write_noise("run/abcd", 10);
    SEAL("run", 0);
    replace_text("run/ckptcheck.seal", "abcd", "../d");
    mend_own_crc("run/ckptcheck.seal");
    EXPECT_ERROR(check("run"), CKPT_MALFORMED, "run/ckptcheck.seal", .says = "below");
    overwrite("run/ckptcheck.seal", 8, CKPT_LITERAL("\2"));
    mend_own_crc("run/ckptcheck.seal");
    EXPECT_WARNING(check("run"), CKPT_UNSUPPORTED, "run/ckptcheck.seal", .says = "newer");
}

Test(sealed_check, any_field_may_be_wrong_under_a_right_crc)
{
    write_noise("run/a", 600);
    SEAL("run", .parity_percent = 50);
    ckpt_bytes sound = read_file("run/ckptcheck.seal");
    for (size_t at = 8; at < sound.size - 16; at++) {
        write_file("run/ckptcheck.seal", sound);
        overwrite("run/ckptcheck.seal", at, CKPT_LITERAL("\xff"));
        mend_own_crc("run/ckptcheck.seal");
        set_mtime("run/ckptcheck.seal", SAMPLE_TIME);
        REQUIRE(ckpt_report_artifact(check("run"), 0), "no verdict for byte %zu", at);
    }
}

Test(sealed_check, sidecars_and_the_seals_of_other_programs_are_left_alone)
{
    write_text("run/tls.seal", "no seal of ours");
    write_text("run/a.safetensors" CKPT_OUTPUT_SUFFIX, "half");
    copy_sample(TORCH, "run/ckptcheck.seal-01234567.parity");
    const ckpt_report *report = check("run");
    expect_unrecognised(report);
    cr_assert_str_eq(ckpt_report_unrecognised(report, 0), "run/tls.seal");
    cr_assert_null(ckpt_report_unrecognised(report, 1));
}

Test(sealed_check, damaged_parity_is_a_warning)
{
    write_model(16);
    SEAL(MODEL, .parity_percent = 5);
    const char *parity = load_seal(MODEL ".seal")->parity.path;
    flip_bit(parity, 600);
    EXPECT_WARNING(check("."), CKPT_CHECKSUM, parity, .next = "ckptcheck seal " MODEL);
    SEAL(MODEL, 0);
    cr_assert_eq(load_seal(MODEL ".seal")->parity_percent, 5);
}

Test(sealed_check, version_1_stays_readable)
{
    copy_sample("seal/good-version-1", "run");
    ckpt_options_set_flag(test_options(), CKPT_FLAG_DEEP, true);
    expect_sound(check("run"), CKPT_VERIFIED);
    expect_failures_survived("run");
    ckpt_bytes first = read_file("run/ckptcheck.seal");
    SEAL("run", .parity_percent = 50);
    cr_assert(ckpt_bytes_equal(read_file("run/ckptcheck.seal"), first));
}

Test(sealed_check, parity_of_version_1_rebuilds_a_file)
{
    copy_sample("seal/good-version-1", "run");
    ckpt_bytes right = read_file("run/numbers");
    flip_bit("run/numbers", 700);
    set_mtime("run/numbers", SAMPLE_TIME - 1);
    cr_assert_eq(run_command("repair run", NULL, NULL), 0);
    cr_assert(ckpt_bytes_equal(read_file("run/numbers"), right));
}

Test(sealed_check, a_signature_of_release_0_1_0_verifies)
{
    copy_sample("seal/good-signed-1", ".");
    ckpt_options_add_rule(test_options(), CKPT_RULE_KEY, "key.pub");
    expect_sound(check("model"), CKPT_VERIFIED);
    remove_path("model/ckptcheck.seal");
    remove_path("model/SHA256SUMS");
    flip_bit("model/numbers", 700);
    EXPECT_ERROR(check("model"), CKPT_CHECKSUM, "model/numbers");
}
