/* What a push leaves on its objects, and when a later check may rely on it. */
#include <math.h>

#include "engine/options.h"
#include "store/remote/proof.h"
#include "support/tensors.h"
#include "transfer/uploading.h"

UPLOAD_SUITE(proofs);

#define PUSHED "when they were pushed"
#define WEIGHTS "m/model.safetensors"

enum { ROWS = 256, COUNT = ROWS * ROWS, SIZE = COUNT * sizeof(float) };

static const struct {
    mock *(*serve)(const char *);
    const char *root;
} stores[] = {{serve_s3, "s3://bucket"}, {serve_gcs, "gs://bucket"}};

/* Eight matrices, of which the one called "w3.weight" holds `odd`. */
static void write_weights(const char *path, float odd)
{
    named_tensor tensors[9] = {0};
    for (size_t i = 0; i < 8; i++) {
        float *values = dense_values(COUNT);
        values[1000] = i == 3 ? odd : 1;
        tensors[i] = (named_tensor){text_of("w%zu.weight", i), values, ROWS, ROWS};
    }
    write_tensors(path, tensors);
}

static bool rests_on_proof(const ckpt_report *report)
{
    return strstr(json_of(report), PUSHED) != NULL;
}

static void forget_options(void)
{
    ckpt_options_set_flag(test_options(), CKPT_FLAG_NO_VALUES, false);
    test_options()->rules[CKPT_RULE_ALLOW].count = 0;
}

Test(proofs, a_pushed_file_without_checksums_is_verified_unread)
{
    write_weights(WEIGHTS, 1);
    for (size_t i = 0; i < CKPT_COUNT(stores); i++) {
        mock *server = stores[i].serve("");
        const char *url = text_of("%s/m%zu", stores[i].root, i);
        push("m", url, 0, 0);
        mock_reset(server);
        const ckpt_report *report = check(url);
        expect_sound(report, CKPT_VERIFIED);
        cr_assert(rests_on_proof(report) && ckpt_report_values(report) == CKPT_VALUES_SEALED);
        cr_assert_lt(mock_traffic(server), SIZE / 2);
    }
}

Test(proofs, an_object_in_parts_has_one_too_whichever_crc_the_store_keeps)
{
    write_model(TWO_PARTS / 1024 + 1);
    static const char *const quirks[] = {"", "r2", "before_2025"};
    for (size_t i = 0; i < CKPT_COUNT(quirks); i++) {
        serve_s3(text_of("quirks=%s", quirks[i]));
        push(MODEL, text_of("s3://bucket/m%zu/", i), 0, 0);
        const ckpt_report *report = check(text_of("s3://bucket/m%zu/" MODEL, i));
        expect_sound(report, CKPT_VERIFIED);
        cr_assert(rests_on_proof(report), "%s", quirks[i]);
    }
}

Test(proofs, formats_of_every_family_are_verified)
{
    static const char *const samples[] = {"hub/good-sharded",        "torch/good-dcp",
                                          "inference/good-external", "tensorflow/good-sliced",
                                          "jax/good-zarr-shards",    "data/good-jsonl"};
    for (size_t i = 0; i < CKPT_COUNT(samples); i++)
        copy_sample(samples[i], text_of("all/%s", samples[i]));
    for (size_t i = 0; i < CKPT_COUNT(stores); i++) {
        stores[i].serve("");
        const char *url = text_of("%s/all%zu", stores[i].root, i);
        push("all", url, 0, 0);
        expect_sound(check(url), CKPT_VERIFIED);
    }
}

Test(proofs, a_small_object_takes_one_request)
{
    write_tensors(WEIGHTS, TENSORS({"w", dense_values(16), 4, 4}));
    mock *server = serve_s3("");
    push("m", "s3://bucket/m", 0, 0);
    mock_reset(server);
    expect_sound(check("s3://bucket/m/"), CKPT_VERIFIED);
    cr_assert_eq(mock_count(server, "^\\w+ /bucket/" WEIGHTS), 1, "%s", mock_log(server));
}

Test(proofs, other_bytes_under_the_same_metadata_are_read)
{
    write_weights(WEIGHTS, 1);
    write_weights("nan.safetensors", NAN);
    for (size_t i = 0; i < CKPT_COUNT(stores); i++) {
        mock *server = stores[i].serve("");
        const char *url = text_of("%s/m%zu", stores[i].root, i);
        push("m", url, 0, 0);
        mock_ask(server, "rewrite m%zu/model.safetensors nan.safetensors", i);
        EXPECT_WARNING(check(url), CKPT_NAN, text_of("%s/model.safetensors", url));
    }
}

Test(proofs, without_the_stores_checksum_nothing_ties_it_to_the_bytes)
{
    write_weights(WEIGHTS, 1);
    mock *server = serve_s3("");
    push("m", "s3://bucket/m", 0, 0);
    mock_ask(server, "rewrite " WEIGHTS " " WEIGHTS " none");
    expect_sound(check("s3://bucket/m"), CKPT_WELLFORMED);
}

Test(proofs, a_copy_from_another_key_does_not_bring_it_along)
{
    write_weights(WEIGHTS, 1);
    for (size_t i = 0; i < CKPT_COUNT(stores); i++) {
        mock *server = stores[i].serve("");
        push("m", text_of("%s/m%zu", stores[i].root, i), 0, 0);
        mock_ask(server, "clone m%zu/model.safetensors copy/model.safetensors", i);
        expect_sound(check(text_of("%s/copy", stores[i].root)), CKPT_WELLFORMED);
    }
}

Test(proofs, a_push_without_values_vouches_for_none)
{
    write_weights(WEIGHTS, NAN);
    serve_s3("");
    ckpt_options_set_flag(test_options(), CKPT_FLAG_NO_VALUES, true);
    push("m", "s3://bucket/m", 0, 0);
    expect_sound(check("s3://bucket/m"), CKPT_VERIFIED);
    forget_options();
    EXPECT_WARNING(check("s3://bucket/m"), CKPT_NAN, "s3://bucket/" WEIGHTS, .item = "w3.weight");
}

Test(proofs, only_the_tensors_with_allowed_values_are_read)
{
    static const struct {
        float value;
        ckpt_code code;
    } faults[] = {{NAN, CKPT_NAN}, {INFINITY, CKPT_INF}, {1e30F, CKPT_OUTLIER}};
    mock *server = serve_s3("");
    for (size_t i = 0; i < CKPT_COUNT(faults); i++) {
        const char *name = ckpt_code_name(faults[i].code), *url = text_of("s3://bucket/%s", name);
        write_weights(WEIGHTS, faults[i].value);
        cr_assert_eq(ckpt_options_add_rule(test_options(), CKPT_RULE_ALLOW, name), CKPT_OK);
        push("m", url, 0, 0);
        forget_options();
        mock_reset(server);
        const ckpt_report *report = check(url);
        EXPECT_WARNING(report, faults[i].code, text_of("%s/model.safetensors", url),
                       .item = "w3.weight");
        cr_assert_eq(ckpt_report_exit_status(report), 1);
        cr_assert_lt(mock_traffic(server), 2 * SIZE);
    }
}

Test(proofs, allowed_values_in_more_places_than_it_has_room_for_are_all_found_again)
{
    enum { PLACES = CKPT_PROOF_EXCEPTIONS + 2, SIDE = 64 };
    named_tensor tensors[2 * PLACES + 1] = {0};
    for (size_t i = 0; i < 2 * PLACES; i++) {
        float *values = dense_values(4 * SIDE * SIDE);
        values[7] = i % 2 ? NAN : 1;
        tensors[i] = (named_tensor){text_of("w%02zu.weight", i), values, SIDE, 4 * SIDE};
    }
    write_tensors(WEIGHTS, tensors);
    serve_s3("");
    cr_assert_eq(ckpt_options_add_rule(test_options(), CKPT_RULE_ALLOW, "nan"), CKPT_OK);
    push("m", "s3://bucket/m", 0, 0);
    forget_options();
    const ckpt_report *report = check("s3://bucket/m");
    cr_assert(rests_on_proof(report));
    EXPECT_WARNING(report, CKPT_NAN, "s3://bucket/" WEIGHTS,
                   .says = text_of("%d tensors hold NaN", PLACES));
}

Test(proofs, an_allowed_hole_is_found_again)
{
    write_weights(WEIGHTS, 1);
    zero_range(WEIGHTS, 4096 + SIZE + 8192 + 512, 128 * CKPT_KIB);
    serve_s3("");
    cr_assert_eq(ckpt_options_add_rule(test_options(), CKPT_RULE_ALLOW, "zeros"), CKPT_OK);
    push("m", "s3://bucket/m", 0, 0);
    forget_options();
    EXPECT_WARNING(check("s3://bucket/m"), CKPT_ZEROS, "s3://bucket/" WEIGHTS, .item = "w1.weight");
}

Test(proofs, allowed_damage_is_found_again)
{
    const tensor_container *zip = &containers[NPZ];
    flip_bit(zip->file, write_matrix(zip, dense_values(COUNT), ROWS, ROWS) + 4000);
    serve_gcs("");
    cr_assert_eq(ckpt_options_add_rule(test_options(), CKPT_RULE_ALLOW, "checksum"), CKPT_OK);
    push(zip->file, "gs://bucket/", 0, 0);
    forget_options();
    const char *url = text_of("gs://bucket/%s", zip->file);
    EXPECT_ERROR(check(url), CKPT_CHECKSUM, url);
}

Test(proofs, it_does_not_hold_under_another_saves_index)
{
    copy_sample(TF_RUN, "run");
    mock *server = serve_s3("");
    push("run", "s3://bucket/run", 0, 0);
    cr_assert(rests_on_proof(check("s3://bucket/run/ckpt-2")));
    mock_ask(server, "rewrite run/ckpt-2.index run/ckpt-1.index");
    EXPECT_ERROR(check("s3://bucket/run/ckpt-2"), CKPT_CHECKSUM, "s3://bucket/run/" TF_DATA(2));
}

Test(proofs, it_carries_the_hash_that_a_list_of_sums_matched)
{
    write_weights(WEIGHTS, 1);
    cr_assert_eq(run_shell("cd m && sha256sum model.safetensors >SHA256SUMS", NULL, NULL), 0);
    mock *server = serve_s3("");
    push("m", "s3://bucket/m", 0, 0);
    mock_reset(server);
    expect_sound(check("s3://bucket/m"), CKPT_VERIFIED);
    cr_assert_lt(mock_traffic(server), SIZE / 2);
    write_text("other", text_of("%064d  model.safetensors\n", 0));
    mock_ask(server, "rewrite m/SHA256SUMS other");
    cr_assert_eq(ckpt_report_exit_status(check("s3://bucket/m")), 1);
}

Test(proofs, deep_reads_all_the_same)
{
    write_weights(WEIGHTS, 1);
    mock *server = serve_s3("");
    push("m", "s3://bucket/m", 0, 0);
    ckpt_options_set_flag(test_options(), CKPT_FLAG_DEEP, true);
    expect_sound(check("s3://bucket/m"), CKPT_VERIFIED);
    mock_ask(server, "freeze " WEIGHTS);
    flip_bit("bucket/" WEIGHTS, 5000);
    EXPECT_ERROR(check("s3://bucket/m"), CKPT_CHECKSUM, "s3://bucket/" WEIGHTS);
}

Test(proofs, the_text_of_version_1_is_read_whole_or_not_at_all)
{
    ckpt_sums stored = {.has_crc32c = true, .crc32c = 7};
    ckpt_proof_subject subject = {"b", "k", 100, &stored};
    ckpt_proof made = {true, 5, 9, {true, true, true, 6, 7, 8}, {{10, 20}}};
    const char *text = ckpt_proof_format(test_arena(), &made, &subject);
    cr_assert_str_eq(text, text_of("1;place=%" PRIu64 ";size=100;layout=9;codes=5;crc32=6;crc32c=7;"
                                   "crc64=8;except=10+20;end",
                                   ckpt_crc64_update(0, CKPT_LITERAL("b/k"))));
    ckpt_proof parsed = ckpt_proof_parse(text, &subject);
    cr_assert(parsed.exists && parsed.codes == 5 && parsed.layout == 9 &&
              parsed.exceptions[0].size == 20);
    for (int size = 0; text[size]; size++)
        cr_assert_not(ckpt_proof_parse(text_of("%.*s", size, text), &subject).exists);
    cr_assert_not(ckpt_proof_parse(text_of("2%s", text + 1), &subject).exists);
    subject.version = "17";
    text = ckpt_proof_format(test_arena(), &made, &subject);
    cr_assert(ckpt_proof_parse(text, &subject).exists);
    subject.version = "18";
    cr_assert_not(ckpt_proof_parse(text, &subject).exists);
}

Test(proofs, an_archive_of_sound_data_stays_closed_and_any_other_is_opened)
{
    write_noise("in/a.jpg", 2 * CKPT_MIB);
    write_text("in/good.jsonl", "{}\n{}\n");
    write_text("in/bad.jsonl", "{}\n{\n{}\n");
    write_weights("in/w.safetensors", NAN);
    cr_assert_eq(run_shell("mkdir d && cd in && tar -cf ../d/good.tar a.jpg good.jsonl && "
                           "tar -cf ../d/bad.tar a.jpg bad.jsonl && "
                           "tar -cf ../d/nan.tar w.safetensors && touch -d 2020-01-01 ../d/*",
                           NULL, NULL),
                 0);
    mock *server = serve_s3("");
    cr_assert_eq(run_command("push --no-values --allow malformed d s3://bucket/d", NULL, NULL), 0);
    mock_reset(server);
    const ckpt_report *report = check("s3://bucket/d/good.tar");
    expect_sound(report, CKPT_VERIFIED);
    cr_assert(rests_on_proof(report) && mock_traffic(server) < CKPT_MIB / 2);
    cr_assert_eq(ckpt_report_exit_status(check("s3://bucket/d/bad.tar")), 1);
    cr_assert_eq(ckpt_report_exit_status(check("s3://bucket/d/nan.tar")), 1);
    ckpt_options_set_flag(test_options(), CKPT_FLAG_LISTINGS, true);
    cr_assert(strstr(json_of(check("s3://bucket/d/good.tar")), "good.jsonl"));
}
