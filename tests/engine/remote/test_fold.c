#include "engine/remote/bucket.h"
#include "formats/tensorflow/builder.h"

/* Tensors of floats would be read for their values. */
static void enter_without_values(void)
{
    sandbox_enter();
    ckpt_options_set_flag(test_options(), CKPT_FLAG_NO_VALUES, true);
}

TestSuite(fold, .init = enter_without_values, .fini = sandbox_leave, .timeout = 300);

enum { TENSOR = 64 * 1024 };

Test(fold, a_bundle_is_verified_by_its_index)
{
    write_bundle(32, TENSOR);
    const bucket *store = use_bucket(KEEPS_CRC32C);
    const ckpt_artifact *artifact = expect_reason("t", CKPT_VERIFIED, "add up to the CRC32C");
    cr_assert_lt(store->bytes, 16 * CKPT_KIB);
    cr_assert_eq(ckpt_artifact_values(artifact), CKPT_VALUES_UNSCANNED);
    cr_assert(strstr(json_of(check("t")), "\"values\":\"not scanned\""));
}

Test(fold, a_local_report_has_no_reason)
{
    write_bundle(2, 16);
    const char *json = json_of(check("t"));
    cr_assert(!strstr(json, "\"reason\"") && !strstr(json, "\"values\""), "%s", json);
}

Test(fold, every_kind_of_save_folds)
{
    static const struct {
        const char *sample, *target;
        kept_sum keeps;
    } saves[] = {
        {"tensorflow/good-strings", "text", KEEPS_CRC32C},
        {"tensorflow/good-iterator", "input", KEEPS_CRC32C},
        {"tensorflow/good-sliced", "big", KEEPS_CRC32C},
        {"tensorflow/good-dtypes", "all", KEEPS_CRC32C},
        {"tensorflow/good-saver", "model.ckpt-10", KEEPS_CRC32C},
        {"torch/good-dcp", ".", KEEPS_CRC32},
        {"torch/good-zero2", "global_step5", KEEPS_CRC32},
        {"keras/good-archive", "model.keras", KEEPS_CRC32},
    };
    for (size_t i = 0; i < CKPT_COUNT(saves); i++) {
        copy_sample(saves[i].sample, saves[i].sample);
        use_bucket(saves[i].keeps);
        expect_reason(text_of("%s/%s", saves[i].sample, saves[i].target), CKPT_VERIFIED, "add up");
    }
}

Test(fold, every_sample_is_judged_as_on_disk_whatever_the_store_keeps)
{
    ckpt_options_set_flag(test_options(), CKPT_FLAG_NO_VALUES, false);
    static const char *const families[] = {"tensorflow", "torch", "keras", "inference", "data"};
    for (size_t i = 0; i < CKPT_COUNT(families); i++)
        copy_sample(families[i], families[i]);
    const ckpt_report *local = check(".");
    for (kept_sum keeps = KEEPS_NOTHING; keeps <= KEEPS_SHA256; keeps++) {
        use_bucket(keeps);
        const ckpt_report *remote = check(".");
        const ckpt_artifact *ours;
        for (size_t i = 0; (ours = ckpt_report_artifact(local, i)); i++) {
            ckpt_status status = ckpt_artifact_status(ours);
            const ckpt_artifact *theirs = ckpt_report_artifact(remote, i);
            cr_assert_str_eq(ckpt_artifact_path(theirs), ckpt_artifact_path(ours));
            cr_assert(ckpt_artifact_status(theirs) == status &&
                          ckpt_artifact_is_usable(theirs) == ckpt_artifact_is_usable(ours),
                      "%s with checksum %d", ckpt_artifact_path(ours), keeps);
        }
    }
}

Test(fold, no_flip_before_the_upload_passes)
{
    copy_sample("tensorflow/good-strings", ".");
    copy_sample("tensorflow/good-iterator", ".");
    use_bucket(KEEPS_CRC32C);
    static const char *const prefixes[] = {"text", "input"};
    for (size_t i = 0; i < CKPT_COUNT(prefixes); i++) {
        const char *shard = text_of("%s.data-00000-of-00001", prefixes[i]);
        expect_flips_found(prefixes[i], shard, 0, file_size(shard));
    }
}

Test(fold, a_mismatch_is_followed_up_to_the_tensor)
{
    write_bundle(8, TENSOR);
    flip_bit(TF_DATA, 5 * TENSOR + 9);
    use_bucket(KEEPS_CRC32C);
    EXPECT_ERROR(check("t"), CKPT_CHECKSUM, TF_DATA, .item = "w005", .offset = AT(5 * TENSOR),
                 .cause = "bit-flip");
}

Test(fold, a_mismatch_stays_damage_if_the_follow_up_fails)
{
    write_bundle(8, TENSOR);
    flip_bit(TF_DATA, 5 * TENSOR + 9);
    use_bucket(KEEPS_CRC32C)->failing_after = TENSOR;
    EXPECT_ERROR(check("t"), CKPT_CHECKSUM, TF_DATA, .says = "could not be read to find out");
}

Test(fold, a_mismatch_stays_damage_if_no_tensor_fails)
{
    write_bundle(2, TENSOR);
    flip_bit(TF_DATA, 0);
    freeze_checksum(TF_DATA);
    flip_bit(TF_DATA, 0);
    use_bucket(KEEPS_CRC32C);
    EXPECT_ERROR(check("t"), CKPT_CHECKSUM, TF_DATA, .says = "do not have the CRC32C");
}

Test(fold, a_failure_before_any_mismatch_is_no_damage)
{
    copy_sample("torch/good-state.pt", "s.pt");
    const bucket *sound = use_bucket(KEEPS_CRC32);
    expect_reason("s.pt", CKPT_VERIFIED, "add up to the CRC-32");
    uint64_t needed = sound->bytes;
    use_bucket(KEEPS_CRC32)->failing_after = needed - 1;
    const ckpt_report *report = check("s.pt");
    EXPECT_TROUBLE(report, CKPT_UNREADABLE, "s.pt");
    expect_artifact(report, "s.pt", "torch", CKPT_UNCHECKED);
    use_bucket(KEEPS_CRC32)->fails_sums = true;
    expect_artifact(check("s.pt"), "s.pt", "torch", CKPT_UNCHECKED);
}

Test(fold, with_nothing_comparable_it_is_read)
{
    write_bundle(2, TENSOR);
    for (kept_sum keeps = KEEPS_NOTHING; keeps <= KEEPS_SHA256; keeps++) {
        use_bucket(keeps);
        expect_reason("t", CKPT_VERIFIED, keeps == KEEPS_CRC32C ? "add up" : "it was read");
        flip_bit(TF_DATA, 7);
        EXPECT_ERROR(check("t"), CKPT_CHECKSUM, TF_DATA, .item = "w000");
        flip_bit(TF_DATA, 7);
    }
}

Test(fold, quick_compares_nothing)
{
    write_bundle(2, TENSOR);
    use_bucket(KEEPS_CRC32C)->fails_sums = true;
    ckpt_options_set_flag(test_options(), CKPT_FLAG_QUICK, true);
    expect_reason("t", CKPT_WELLFORMED, "--quick");
}

Test(fold, padding_is_folded_as_zeros)
{
    ckpt_bytes data = TF_JOIN(CKPT_LITERAL("abc"), tf_zeros(61), CKPT_LITERAL("de"), tf_zeros(62));
    TF_WRITE_BUNDLE(data, TF_ROW("a", tf_bytes_entry(0, "abc")),
                    TF_ROW("b", tf_bytes_entry(64, "de")));
    use_bucket(KEEPS_CRC32C);
    expect_reason("t", CKPT_VERIFIED, "add up");
    flip_bit(TF_DATA, 20);
    EXPECT_ERROR(check("t"), CKPT_MALFORMED, TF_DATA, .offset = AT(20));
}

/* Two strings of `length` bytes each. */
static void write_strings(uint32_t length)
{
    ckpt_bytes text = tf_zeros(2 * (size_t)length);
    uint32_t counted = ckpt_crc32c(0, TF_JOIN(tf_u32le(length), tf_u32le(length)));
    ckpt_bytes rest = TF_JOIN(tf_u32le(ckpt_crc_mask(counted)), text);
    ckpt_bytes data = TF_JOIN(tf_varint(length), tf_varint(length), rest);
    TF_WRITE_BUNDLE(
        data, TF_ROW("words", TF_JOIN(tf_vector(TF_STRING, 2),
                                      tf_stored_as(0, data.size, ckpt_crc32c(counted, rest)))));
}

Test(fold, of_strings_only_the_lengths_are_read)
{
    write_strings(4 * TENSOR);
    const bucket *store = use_bucket(KEEPS_CRC32C);
    expect_reason("t", CKPT_VERIFIED, "add up");
    cr_assert_lt(store->bytes, 16 * CKPT_KIB);
    static const uint64_t places[] = {1, 7, 5 * TENSOR};
    for (size_t i = 0; i < CKPT_COUNT(places); i++) {
        flip_bit(TF_DATA, places[i]);
        EXPECT_ERROR(check("t"), CKPT_CHECKSUM, TF_DATA, .item = "words");
        flip_bit(TF_DATA, places[i]);
    }
}

Test(fold, a_zip_is_verified_without_its_members)
{
    uint64_t last = write_zip("a.zip", 16, 2 * TENSOR);
    const bucket *store = use_bucket(KEEPS_CRC32);
    expect_reason("a.zip", CKPT_VERIFIED, "add up");
    cr_assert_lt(store->bytes, file_size("a.zip") / 4);
    use_bucket(KEEPS_CRC32C);
    expect_reason("a.zip", CKPT_VERIFIED, "it was read");
    flip_bit("a.zip", last + TENSOR);
    use_bucket(KEEPS_CRC32);
    EXPECT_ERROR(check("a.zip"), CKPT_CHECKSUM, "a.zip", .item = "m015");
}

Test(fold, a_long_deflated_zip_is_looked_into)
{
    write_bundle(3, CKPT_MIB / 2);
    flip_bit(TF_DATA, 7);
    cr_assert_eq(run_shell("python3 -m zipfile -c a.zip t.*", NULL, NULL), 0);
    use_bucket(KEEPS_CRC32);
    EXPECT_ERROR(check("a.zip"), CKPT_CHECKSUM, "a.zip!/" TF_DATA, .item = "w000");
}

Test(fold, a_listing_has_the_same_verdicts)
{
    write_bundle(3, TENSOR);
    ckpt_options_set_flag(test_options(), CKPT_FLAG_LISTINGS, true);
    use_bucket(KEEPS_CRC32C);
    const ckpt_artifact *artifact = expect_reason("t", CKPT_VERIFIED, "add up");
    cr_assert_eq(ckpt_listing_status(ckpt_artifact_listing(artifact, 2)), CKPT_VERIFIED);
}
