/* Buckets whose owners ask for more, or allow less, than usual. */
#include "transfer/uploading.h"

UPLOAD_SUITE(s3_policies);

#define URL "s3://bucket/m"
#define SSE "x-amz-server-side-encryption"

static void make_save(uint64_t kib)
{
    write_model(kib);
    move_path(MODEL, "m/" MODEL);
    write_text("m/notes.txt", text_of("%" PRIu64, kib));
}

Test(s3_policies, the_encryption_that_is_asked_for_goes_with_each_new_object)
{
    make_save(TWO_PARTS / 1024 + 1);
    mock *server = serve_s3("demands_encryption=aws:kms");
    setenv("CKPTCHECK_S3_SSE_KMS_KEY_ID", "alias/saves", 1);
    push("m", URL, 0, 0);
    cr_assert_eq(mock_count(server, SSE "-aws-kms-key-id: alias/saves"), 2, "%s", mock_log(server));
    cr_assert_eq(mock_count(server, "-> 403"), 0);
    setenv("CKPTCHECK_S3_SSE", "AES256", 1);
    expect_part(ckpt_transfer_failure(push("m", URL, 0, 2)), "two kinds");
}

Test(s3_policies, a_demand_for_encryption_is_met_with_the_buckets_own)
{
    make_save(4);
    mock *server = serve_s3("demands_encryption=AES256");
    push("m", URL "1", 0, 0);
    mock_ask(server, "set demands_encryption aws:kms");
    expect_part(ckpt_transfer_failure(push("m", URL "2", 0, 2)), "AccessDenied");
    mock_ask(server, "set default_key alias/own");
    push("m", URL "3", 0, 0);
    cr_assert_eq(mock_count(server, "(?s)m3/.*-> 200.*kms-key-id: alias/own"), 2);
}

Test(s3_policies, a_customers_key_goes_with_reads_too_and_only_over_tls)
{
    make_save(4);
    write_text("key", "0123456789abcdef0123456789abcdef");
    serve_s3("");
    setenv("CKPTCHECK_S3_SSE_C_KEY_FILE", "key", 1);
    expect_part(ckpt_transfer_failure(push("m", URL, 0, 2)), "only over https");
    mock *server = serve_s3("tls=1");
    setenv("AWS_CA_BUNDLE", MOCK_CERTIFICATE, 1);
    push("m", URL, 0, 0);
    expect_sound(check(URL), CKPT_VERIFIED);
    cr_assert_eq(mock_count(server, "^\\w+ /bucket/m"),
                 mock_count(server, "customer-key-md5: hRasmdxgYDKV3nvbahU1MA=="));
}

Test(s3_policies, the_requester_pays_only_by_choice)
{
    make_save(4);
    serve_s3("requester_pays=1");
    push("m", URL, 0, 2);
    setenv("AWS_REQUEST_PAYER", "requester", 1);
    push("m", URL, 0, 0);
    expect_sound(check(URL), CKPT_VERIFIED);
}

Test(s3_policies, a_push_needs_no_right_to_list)
{
    make_save(TWO_PARTS / 1024 + 1);
    serve_s3("denies=list");
    push("m", URL, 0, 0);
    expect_fate(push("m", URL, 0, 0), "m/" MODEL, CKPT_OUTCOME_IDENTICAL, NULL);
    make_save(8);
    push("m", URL, 0, 1);
    push("m", URL, CKPT_PUSH_FORCE, 0);
    cr_assert_eq(run_shell("diff -r m bucket/m", NULL, NULL), 0);
}

Test(s3_policies, an_object_that_may_not_be_read_is_not_overwritten)
{
    make_save(4);
    write_text("bucket/m/" MODEL, "theirs");
    serve_s3("denies=list,read");
    cr_assert_neq(run_command("push --force m " URL, NULL, NULL), 0);
    cr_assert(ckpt_bytes_is(read_file("bucket/m/" MODEL), "theirs"));
    expect_part(ckpt_transfer_failure(push("m", URL "2", 0, 2)), "AccessDenied");
}

Test(s3_policies, a_directory_bucket_has_its_own_signature_and_takes_no_md5)
{
    make_save(4);
    mock *server = serve_s3("name=b--use1-az4--x-s3");
    push("m", "s3://b--use1-az4--x-s3/m", 0, 0);
    cr_assert_eq(mock_count(server, "/us-east-1/s3express/aws4_request"), mock_count(server, ""));
    cr_assert_eq(mock_count(server, "content-md5"), 0);
}

Test(s3_policies, the_spellings_of_other_tools_name_the_same_buckets)
{
    make_save(4);
    serve_s3("");
    push("m", "s3a://bucket/m", 0, 0);
    expect_artifact(check("s3a://bucket/m"), "s3a://bucket/m/" MODEL, "safetensors", CKPT_VERIFIED);
    serve_gcs("");
    push("m", "gcs://bucket/n", 0, 0);
    expect_sound(check("gs://bucket/n"), CKPT_VERIFIED);
}
