#include <math.h>

#include "engine/remote/bucket.h"
#include "formats/tensorflow/builder.h"
#include "seal/sealed.h"
#include "seal/signing.h"
#include "support/spy.h"
#include "support/tensors.h"

SUITE(in_place);

enum { SIDE = 128 };

static uint64_t write_model_with(float first)
{
    float *values = dense_values(SIDE * SIDE);
    values[0] = first;
    return write_matrix(&containers[SAFETENSORS], values, SIDE, SIDE);
}

static void go_deep(void)
{
    ckpt_options_set_flag(test_options(), CKPT_FLAG_DEEP, true);
}

Test(in_place, a_seal_is_comparable_with_every_store)
{
    write_model(256);
    SEAL(MODEL, .parity_percent = 5);
    for (kept_sum keeps = KEEPS_CRC32; keeps <= KEEPS_SHA256; keeps++) {
        const bucket *store = use_bucket(keeps);
        const ckpt_artifact *artifact = expect_reason(MODEL, CKPT_VERIFIED, "that is in its seal");
        cr_assert_eq(ckpt_artifact_values(artifact), CKPT_VALUES_SEALED);
        cr_assert_lt(store->bytes, 64 * CKPT_KIB);
    }
    use_bucket(KEEPS_NOTHING);
    cr_assert_eq(ckpt_artifact_values(expect_reason(MODEL, CKPT_WELLFORMED, "no checksum")),
                 CKPT_VALUES_UNSCANNED);
}

Test(in_place, a_mismatch_with_the_seal_names_the_tensor)
{
    uint64_t values = write_model(256);
    SEAL(MODEL);
    flip_bit(MODEL, values + 100000);
    use_bucket(KEEPS_CRC64);
    EXPECT_ERROR(check(MODEL), CKPT_CHECKSUM, MODEL, .item = "w", .says = "the seal");
    use_bucket(KEEPS_CRC64)->failing_after = 64 * CKPT_KIB;
    EXPECT_ERROR(check(MODEL), CKPT_CHECKSUM, MODEL, .says = "not the one in the seal");
}

Test(in_place, another_save_under_an_old_seal_is_only_modified)
{
    write_bundle(4, 4096);
    SEAL("t");
    write_bundle(4, 4096);
    use_bucket(KEEPS_CRC32C);
    EXPECT_WARNING(check("t"), CKPT_MODIFIED, TF_DATA);
    write_bundle(5, 4096);
    use_bucket(KEEPS_CRC64);
    expect_artifact(check("t"), "t", "tf-bundle", CKPT_WELLFORMED);
}

Test(in_place, a_seal_that_saw_nan_makes_the_save_unusable)
{
    const char *file = containers[SAFETENSORS].file;
    write_model_with(NAN);
    SEAL(file);
    use_bucket(KEEPS_CRC64);
    const ckpt_report *report = check(file);
    EXPECT_WARNING(report, CKPT_NAN, file, .says = "seal records");
    cr_assert_eq(ckpt_report_usability(report), CKPT_UNUSABLE);
}

Test(in_place, only_a_clean_scan_counts_as_sealed_values)
{
    const char *file = containers[SAFETENSORS].file;
    write_model_with(INFINITY);
    SEAL(file);
    use_bucket(KEEPS_CRC64);
    cr_assert_eq(ckpt_artifact_values(expect_reason(file, CKPT_VERIFIED, "values were clean")),
                 CKPT_VALUES_UNSCANNED);
    use_disk();
    ckpt_options_set_flag(test_options(), CKPT_FLAG_NO_VALUES, true);
    SEAL(file);
    ckpt_options_set_flag(test_options(), CKPT_FLAG_NO_VALUES, false);
    use_bucket(KEEPS_CRC64);
    cr_assert_eq(ckpt_artifact_values(expect_reason(file, CKPT_VERIFIED, "seal")),
                 CKPT_VALUES_UNSCANNED);
}

Test(in_place, a_list_of_hashes_is_held_against_the_stores)
{
    uint64_t values = write_model(64);
    write_bundle(2, 4096);
    cr_assert_eq(run_shell("sha256sum " MODEL " t.* > SHA256SUMS", NULL, NULL), 0);
    use_bucket(KEEPS_SHA256);
    expect_reason(MODEL, CKPT_VERIFIED, "the SHA-256 that is in its");
    use_bucket(KEEPS_CRC32C);
    expect_reason(MODEL, CKPT_WELLFORMED, "not comparable");
    expect_reason("t", CKPT_VERIFIED, "has no checksum that the store can confirm");
    flip_bit(MODEL, values);
    use_bucket(KEEPS_SHA256);
    EXPECT_ERROR(check(MODEL), CKPT_CHECKSUM, MODEL, .says = "SHA-256");
}

Test(in_place, a_stores_checksum_alone_verifies_nothing)
{
    write_model(64);
    use_bucket(KEEPS_SHA256)->is_identity = true;
    expect_reason(MODEL, CKPT_WELLFORMED, "payload was not read");
    go_deep();
    expect_reason(MODEL, CKPT_VERIFIED, "by which the store names it");
    use_bucket(KEEPS_SHA256);
    cr_assert_eq(ckpt_artifact_values(expect_reason(MODEL, CKPT_WELLFORMED, "uploaded with")),
                 CKPT_VALUES_SCANNED);
}

Test(in_place, deep_finds_what_changed_after_the_upload)
{
    uint64_t values = write_model(5 * 1024);
    freeze_checksum(MODEL);
    go_deep();
    for (kept_sum keeps = KEEPS_CRC32; keeps <= KEEPS_SHA256; keeps++) {
        use_bucket(keeps);
        expect_sound(check(MODEL), CKPT_WELLFORMED);
        flip_bit(MODEL, values);
        EXPECT_ERROR(check(MODEL), CKPT_CHECKSUM, MODEL, .says = "the store serves");
        flip_bit(MODEL, values);
    }
}

Test(in_place, deep_needs_no_checksum_of_the_stores)
{
    write_bundle(2, 4096);
    write_model_with(NAN);
    use_bucket(KEEPS_NOTHING);
    go_deep();
    expect_reason("t", CKPT_VERIFIED, "it was read");
    const char *file = containers[SAFETENSORS].file;
    EXPECT_WARNING(check(file), CKPT_NAN, file, .item = "w");
}

Test(in_place, a_signature_never_rests_on_the_stores_word)
{
    uint64_t values = write_model(64);
    move_path(MODEL, "m/" MODEL);
    trust_new_key();
    sign_files("m", "model.sig", MODEL);
    freeze_checksum("m/" MODEL);
    use_bucket(KEEPS_SHA256);
    expect_sound(check("m"), CKPT_VERIFIED);
    flip_bit("m/" MODEL, values);
    EXPECT_ERROR(check("m"), CKPT_CHECKSUM, "m/" MODEL);
}

Test(in_place, small_files_get_their_real_verdict)
{
    copy_sample("data/good-tfrecord/plain.tfrecord", "a.tfrecord");
    copy_sample("tokenizer/good-bpe/tokenizer.json", "tokenizer.json");
    use_bucket(KEEPS_NOTHING);
    expect_reason("a.tfrecord", CKPT_VERIFIED, "it was read");
    flip_bit("a.tfrecord", file_size("a.tfrecord") - 6);
    EXPECT_ERROR(check("a.tfrecord"), CKPT_CHECKSUM, "a.tfrecord");
    cut_file("tokenizer.json", 900);
    EXPECT_ERROR(check("tokenizer.json"), CKPT_TRUNCATED, "tokenizer.json");
}

static void write_long_records(const char *path)
{
    copy_sample("data/good-tfrecord/plain.tfrecord", path);
    while (file_size(path) <= CKPT_MIB)
        append_bytes(path, read_file(path));
}

Test(in_place, of_a_long_stream_only_the_start_is_read)
{
    write_long_records("a.tfrecord");
    const bucket *store = use_bucket(KEEPS_CRC32C);
    expect_reason("a.tfrecord", CKPT_WELLFORMED, "only its start was read");
    cr_assert_lt(store->bytes, 128 * CKPT_KIB);
    copy_path("a.tfrecord", "b.tfrecord");
    const ckpt_report *folder = check(".");
    cr_assert(strstr(json_of(folder), "\"notices\":[\"of long streams"), "%s", json_of(folder));
    cr_assert_null(ckpt_report_notice(folder, 1));
    flip_bit("a.tfrecord", 14);
    EXPECT_ERROR(check("a.tfrecord"), CKPT_CHECKSUM, "a.tfrecord", .item = "record 1");
    flip_bit("a.tfrecord", 14);
    go_deep();
    expect_sound(check("a.tfrecord"), CKPT_VERIFIED);
}

Test(in_place, a_sealed_stream_is_verified_or_followed_up)
{
    write_long_records("a.tfrecord");
    SEAL("a.tfrecord");
    use_bucket(KEEPS_CRC64);
    expect_reason("a.tfrecord", CKPT_VERIFIED, "seal");
    flip_bit("a.tfrecord", file_size("a.tfrecord") - 6);
    EXPECT_ERROR(check("a.tfrecord"), CKPT_CHECKSUM, "a.tfrecord");
}

Test(in_place, a_plain_tar_is_walked_and_a_compressed_one_sampled)
{
    write_bundle(3, CKPT_MIB);
    cr_assert_eq(run_shell("tar cf a.tar t.* && gzip -1 < a.tar > a.tgz", NULL, NULL), 0);
    const bucket *store = use_bucket(KEEPS_CRC32C);
    const char *reason =
        ckpt_artifact_reason(expect_artifact(check("a.tar"), "a.tar", "tar", CKPT_WELLFORMED));
    cr_assert(strstr(reason, "its structure was read"), "%s", reason);
    expect_artifact(check("a.tar"), "a.tar!/t", "tf-bundle", CKPT_WELLFORMED);
    cr_assert_lt(store->bytes, 128 * CKPT_KIB);
    store = use_bucket(KEEPS_CRC32C);
    expect_reason("a.tgz", CKPT_WELLFORMED, "only its start was read");
    cr_assert_lt(store->bytes, CKPT_MIB + 64 * CKPT_KIB);
    cut_file("a.tar", 2 * CKPT_MIB);
    EXPECT_ERROR(check("a.tar"), CKPT_TRUNCATED, "a.tar");
    go_deep();
    expect_artifact(check("a.tgz"), "a.tgz!/t", "tf-bundle", CKPT_VERIFIED);
}

Test(in_place, no_lack_of_memory_changes_a_verdict)
{
    write_bundle(3, 4096);
    SEAL("t");
    spy watcher;
    spy_on(&watcher, test_options());
    use_bucket(KEEPS_CRC32C);
    for (int flips = 0; flips < 2; flips++) {
        watcher.failing_allocation = 0;
        do {
            watcher.allocations = 0;
            watcher.failing_allocation++;
            ckpt_report *report;
            if (ckpt_check(test_options(), &(const char *){"t"}, 1, &report) != CKPT_OK)
                continue;
            cr_assert_eq(ckpt_report_count(report, flips ? CKPT_VERIFIED : CKPT_DAMAGED), 0, "%s",
                         json_of(report));
            cr_assert(!flips || ckpt_report_exit_status(report) != 0);
            ckpt_report_free(report);
        } while (watcher.allocations >= watcher.failing_allocation);
        flip_bit(TF_DATA, 5000);
    }
}
