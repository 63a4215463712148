/* Checking in place through the command and a service; test_fold.c has the rules themselves. */
#include "engine/remote/bucket.h"
#include "formats/tensorflow/builder.h"
#include "seal/sealed.h"

SUITE(in_place_services);

enum { TENSOR = 256 * 1024 };

Test(in_place_services, a_save_is_verified_for_little_traffic)
{
    write_bundle(8, TENSOR);
    move_path(TF_DATA, "bucket/run/" TF_DATA);
    move_path(TF_INDEX, "bucket/run/" TF_INDEX);
    mock *server = start_s3("checksum=crc32c/300000");
    const char *output;
    cr_assert_eq(run_command("--no-values s3://bucket/run/t", &output, NULL), 0);
    cr_assert(ckpt_text_starts(output, "usable") && strstr(output, "add up to the CRC32C") &&
                  strstr(output, " read; values were not scanned"),
              "%s", output);
    cr_assert_lt(mock_traffic(server), 64 * CKPT_KIB);
    cr_assert_eq(run_command("--deep s3://bucket/run/t", &output, NULL), 0);
    cr_assert(strstr(output, "MiB read") && !strstr(output, "not scanned"), "%s", output);
    mock_ask(server, "freeze run/" TF_DATA);
    flip_bit("bucket/run/" TF_DATA, 3 * TENSOR);
    cr_assert_eq(run_command("--deep s3://bucket/run/t", &output, NULL), 1);
    cr_assert(strstr(output, "w003") && !strstr(output, "--from"), "%s", output);
}

Test(in_place_services, a_zip_takes_a_request_for_each_member_at_most)
{
    enum { MEMBERS = 16 };
    write_zip("bucket/a.npz", MEMBERS, TENSOR / 2);
    mock *server = start_s3("checksum=crc32");
    expect_reason("s3://bucket/a.npz", CKPT_VERIFIED, "add up to the CRC-32");
    cr_assert_leq(mock_count(server, "^GET /bucket/a.npz"), MEMBERS + 4, "%s", mock_log(server));
    cr_assert_lt(mock_traffic(server), file_size("bucket/a.npz") / 8);
}

Test(in_place_services, latest_passes_over_a_save_that_was_damaged_before_its_upload)
{
    copy_sample("tensorflow/good-checkpoint", "bucket/run");
    flip_bit("bucket/run/ckpt-2.data-00000-of-00001", 100);
    start_s3("checksum=crc32c");
    const char *output, *errors;
    cr_assert_eq(run_command("latest s3://bucket/run", &output, &errors), 0);
    cr_assert_str_eq(output, "s3://bucket/run/ckpt-1\n");
    cr_assert(strstr(errors, "ckpt-2: checksum") && strstr(errors, "ckpt-1 is verified") &&
                  strstr(errors, "B read"),
              "%s", errors);
}

Test(in_place_services, gcs_spares_tensorflow_but_no_zip)
{
    ckpt_options_set_flag(test_options(), CKPT_FLAG_NO_VALUES, true);
    copy_sample("tensorflow/good-sliced", "bucket");
    copy_sample("torch/good-state.pt", "bucket/s.pt");
    setenv("STORAGE_EMULATOR_HOST", mock_start("gcs", "")->url, true);
    expect_reason("gs://bucket/big", CKPT_VERIFIED, "add up to the CRC32C");
    expect_reason("gs://bucket/s.pt", CKPT_VERIFIED, "it was read");
}

Test(in_place_services, the_hubs_hash_verifies_what_is_read_but_a_repair_takes_force)
{
    write_model(64);
    copy_path(MODEL, "repo/" MODEL);
    setenv("HF_ENDPOINT", mock_start("hub", "")->url, true);
    expect_reason("hf://org/name/" MODEL, CKPT_VERIFIED, "by which the store names it");
    cut_file(MODEL, 40000);
    cr_assert_eq(run_command("repair " MODEL " --from hf://org/name", NULL, NULL), 1);
    cr_assert_eq(run_command("repair --force " MODEL " --from hf://org/name", NULL, NULL), 0);
    cr_assert_eq(run_shell("cmp " MODEL " repo/" MODEL, NULL, NULL), 0);
}
