#include <math.h>
#include <unistd.h>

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
    cr_assert_eq(ckpt_artifact_values(expect_reason(MODEL, CKPT_VERIFIED, "it was read")),
                 CKPT_VALUES_SCANNED);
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
    EXPECT_WARNING(check("t"), CKPT_MODIFIED, TF_DATA);
}

Test(in_place, only_a_seal_that_found_them_clean_vouches_for_values)
{
    const char *file = containers[SAFETENSORS].file;
    write_model_with(NAN);
    use_bucket(KEEPS_CRC64);
    cr_assert_eq(ckpt_report_usability(check(file)), CKPT_UNUSABLE);
    for (int is_blind = 0; is_blind < 2; is_blind++) {
        ckpt_options *lenient = ckpt_options_new();
        ckpt_options_set_flag(lenient, CKPT_FLAG_NO_VALUES, is_blind);
        ckpt_options_add_rule(lenient, CKPT_RULE_ALLOW, "nan");
        ckpt_sealing *sealing;
        cr_assert_eq(ckpt_write_seal(lenient, NULL, file, &sealing), CKPT_OK);
        cr_assert_eq(ckpt_sealing_exit_status(sealing), 0);
        ckpt_sealing_free(sealing);
        ckpt_options_free(lenient);
        EXPECT_WARNING(check(file), CKPT_NAN, file, .item = "w");
    }
}

Test(in_place, a_seal_that_did_not_look_for_outliers_does_not_vouch_for_values)
{
    enum { FLAGS_BEFORE_PATH = 58, TRAILER_SIZE = 16 };
    write_model(256);
    SEAL(MODEL, 0);
    const char *seal = MODEL ".seal";
    uint64_t flags = offset_of(seal, CKPT_LITERAL(MODEL)) - FLAGS_BEFORE_PATH;
    uint8_t without = read_file(seal).data[flags] ^ CKPT_SEALED_VALUES_GRADED, crc[8];
    overwrite(seal, flags, (ckpt_bytes){&without, 1});
    ckpt_bytes covered = ckpt_bytes_first(read_file(seal), file_size(seal) - TRAILER_SIZE);
    ckpt_store_le(crc, ckpt_crc64_update(0, covered), sizeof crc);
    overwrite(seal, covered.size, (ckpt_bytes){crc, sizeof crc});
    use_bucket(KEEPS_CRC64);
    cr_assert_eq(ckpt_artifact_values(expect_reason(MODEL, CKPT_VERIFIED, "it was read")),
                 CKPT_VALUES_SCANNED);
}

Test(in_place, without_values_only_what_has_a_checksum_is_read)
{
    write_model(256);
    uint64_t last = write_zip("a.npz", 4, CKPT_MIB / 2);
    ckpt_options_set_flag(test_options(), CKPT_FLAG_NO_VALUES, true);
    const bucket *store = use_bucket(KEEPS_CRC64);
    cr_assert_eq(ckpt_artifact_values(expect_reason(MODEL, CKPT_WELLFORMED, "was not read")),
                 CKPT_VALUES_UNSCANNED);
    cr_assert_lt(store->bytes, 64 * CKPT_KIB);
    flip_bit("a.npz", last + 9);
    EXPECT_ERROR(check("a.npz"), CKPT_CHECKSUM, "a.npz", .item = "m003");
}

/* Sparse, so that it takes no room. */
static void write_huge_model(const char *path, uint64_t size)
{
    uint8_t length[sizeof(uint64_t)];
    const char *header = text_of("{\"w\":{\"dtype\":\"F32\",\"shape\":[%" PRIu64
                                 "],\"data_offsets\":[0,%" PRIu64 "]}}",
                                 size / sizeof(float), size);
    ckpt_store_le(length, strlen(header), sizeof length);
    write_file(path, TF_JOIN((ckpt_bytes){length, sizeof length}, ckpt_bytes_of(header)));
    cr_assert_eq(truncate(path, (off_t)(file_size(path) + size)), 0);
}

Test(in_place, over_ten_gib_in_all_nothing_is_read_until_an_option_chooses)
{
    write_huge_model("m/a.safetensors", 6 * CKPT_GIB);
    write_huge_model("m/b.safetensors", 6 * CKPT_GIB);
    bucket *store = use_bucket(KEEPS_NOTHING);
    store->store.sums = NULL;
    const ckpt_report *report = check("m");
    EXPECT_TROUBLE(report, CKPT_LIMIT, "m/a.safetensors", .says = "10", .next = "--deep");
    cr_assert_eq(ckpt_report_exit_status(report), 2);
    ckpt_options_set_flag(test_options(), CKPT_FLAG_NO_VALUES, true);
    expect_sound(check("m"), CKPT_WELLFORMED);
    ckpt_options_set_flag(test_options(), CKPT_FLAG_NO_VALUES, false);
    cut_file("m/b.safetensors", 5 * CKPT_GIB);
    write_huge_model("m/c.safetensors", 6 * CKPT_GIB);
    EXPECT_ERROR(check("m"), CKPT_TRUNCATED, "m/b.safetensors");
    cr_assert_lt(store->bytes, 8 * CKPT_MIB);
}

Test(in_place, bytes_that_need_no_reading_do_not_count_against_the_limit)
{
    write_model(256);
    write_text("blob.xyz", "of no format");
    cr_assert_eq(truncate("blob.xyz", 11 * CKPT_GIB), 0);
    use_bucket(KEEPS_NOTHING);
    cr_assert_eq(ckpt_artifact_values(expect_reason(".", CKPT_WELLFORMED, "it was read")),
                 CKPT_VALUES_SCANNED);
}

Test(in_place, a_list_of_hashes_is_held_against_the_stores)
{
    uint64_t values = write_model(64);
    write_bundle(2, 4096);
    cr_assert_eq(run_shell("sha256sum " MODEL " t.* > SHA256SUMS", NULL, NULL), 0);
    ckpt_options_set_flag(test_options(), CKPT_FLAG_NO_VALUES, true);
    use_bucket(KEEPS_SHA256);
    expect_reason(MODEL, CKPT_VERIFIED, "the SHA-256 that is in its");
    use_bucket(KEEPS_CRC32C);
    expect_reason(MODEL, CKPT_VERIFIED, "it was read");
    expect_reason("t", CKPT_VERIFIED, "it was read");
    flip_bit(MODEL, values);
    EXPECT_ERROR(check(MODEL), CKPT_CHECKSUM, MODEL, .says = "SHA-256");
    use_bucket(KEEPS_SHA256);
    EXPECT_ERROR(check(MODEL), CKPT_CHECKSUM, MODEL, .says = "SHA-256");
}

Test(in_place, a_stores_checksum_alone_verifies_nothing)
{
    write_model(64);
    use_bucket(KEEPS_SHA256)->is_identity = true;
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

Test(in_place, a_long_stream_is_read_to_its_end_even_if_a_list_has_its_hash)
{
    write_long_records("a.tfrecord");
    use_bucket(KEEPS_SHA256);
    expect_reason("a.tfrecord", CKPT_VERIFIED, "it was read");
    cut_file("a.tfrecord", file_size("a.tfrecord") - 6);
    EXPECT_ERROR(check("a.tfrecord"), CKPT_TRUNCATED, "a.tfrecord");
    cr_assert_eq(run_shell("sha256sum a.tfrecord > SHA256SUMS", NULL, NULL), 0);
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, "a.tfrecord");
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

Test(in_place, an_archive_is_read_to_its_end_unless_the_check_is_quick)
{
    write_bundle(3, CKPT_MIB);
    cr_assert_eq(run_shell("tar cf - t.* | gzip -1 > a.tgz", NULL, NULL), 0);
    use_bucket(KEEPS_CRC32C);
    expect_artifact(check("a.tgz"), "a.tgz!/t", "tf-bundle", CKPT_VERIFIED);
    cut_file("a.tgz", 2 * CKPT_MIB);
    EXPECT_ERROR(check("a.tgz"), CKPT_TRUNCATED, "a.tgz");
    const bucket *store = use_bucket(KEEPS_CRC32C);
    ckpt_options_set_flag(test_options(), CKPT_FLAG_QUICK, true);
    expect_reason("a.tgz", CKPT_WELLFORMED, "--quick");
    cr_assert_lt(store->bytes, CKPT_MIB);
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
