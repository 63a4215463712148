/* The verbs that take a URL, on each kind of bucket. */
#include "split/splitting.h"
#include "transfer/uploading.h"

UPLOAD_SUITE(every_bucket);

static void expect_output(const char *verb, const char *url, const char *part)
{
    const char *output, *errors;
    int status = run_command(text_of("%s %s", verb, url), &output, &errors);
    cr_assert_eq(status, 0, "%s%s", output, errors);
    expect_part(output, part);
}

static bool keep_first(void *context, const char *path, const ckpt_report *report)
{
    cr_assert_eq(ckpt_report_usability(report), CKPT_USABLE, "%s", json_of(report));
    *(const char **)context = text_of("%s", path);
    return false;
}

static void try_verbs(mock *server, const char *bucket)
{
    const char *run = text_of("%s/run", bucket), *seen = NULL;
    copy_sample(TF_RUN, "bucket/run");
    expect_output("list", text_of("%s/ckpt-2", run), "float32");
    expect_output("latest", run, text_of("%s/ckpt-2\n", run));
    cr_assert_eq(ckpt_watch(test_options(), run, keep_first, &seen), CKPT_OK);
    expect_part(seen, text_of("%s/ckpt-", run));

    flip_bit("bucket/run/" TF_DATA(2), 100);
    const ckpt_report *whole = merged(parts_of(run, 2), NULL);
    expect_artifact(whole, text_of("%s/ckpt-1", run), "tf-bundle", CKPT_VERIFIED);
    expect_artifact(whole, text_of("%s/ckpt-2", run), "tf-bundle", CKPT_DAMAGED);

    mock_ask(server, "put odd//../t.index bucket/run/ckpt-1.index");
    mock_ask(server, "put odd//../t.data-00000-of-00001 bucket/run/" TF_DATA(1));
    expect_artifact(check(text_of("%s/odd", bucket)), text_of("%s/odd/%%2F/%%2E%%2E/t", bucket),
                    "tf-bundle", CKPT_VERIFIED);
    expect_sound(check(text_of("%s/odd//../t", bucket)), CKPT_VERIFIED);
}

Test(every_bucket, s3)
{
    try_verbs(serve_s3("checksum=crc32c"), "s3://bucket");
}

Test(every_bucket, gcs)
{
    try_verbs(serve_gcs(""), "gs://bucket");
}

static void try_packed(mock *server, const char *bucket)
{
    static const char *const names[] = {TF_DATA(2), "ckpt-2.index", "checkpoint"};
    for (size_t i = 0; i < CKPT_COUNT(names); i++) {
        const char *run = text_of("%s/%zu", bucket, i);
        copy_sample(TF_RUN, text_of("bucket/%zu", i));
        mock_ask(server, "gzip %zu/%s", i, names[i]);
        const ckpt_report *report = check(run);
        EXPECT_TROUBLE(report, CKPT_UNREADABLE, text_of("%s/%s", run, names[i]), .says = "packed");
        cr_assert_eq(ckpt_report_exit_status(report), 2, "%s", json_of(report));
    }
    compare(text_of("%s/2", bucket), SOURCE_ROOT "/tests/samples/" TF_RUN, 2);
}

Test(every_bucket, s3_gives_no_verdict_on_a_packed_object)
{
    try_packed(serve_s3(""), "s3://bucket");
}

Test(every_bucket, gcs_gives_no_verdict_on_a_packed_object)
{
    try_packed(serve_gcs(""), "gs://bucket");
}
