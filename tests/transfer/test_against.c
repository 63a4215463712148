#include "transfer/uploading.h"

UPLOAD_SUITE(against);

static const ckpt_report *compared(const char *copy, int status)
{
    return ckpt_transfer_report(compare(copy, "run", status));
}

static void make_run(const char *copy)
{
    copy_sample(TF_RUN, "run");
    write_text("run/docs/a b\xc3\xa9.txt", "hello");
    write_text("run/empty", "");
    copy_path("run", copy);
}

Test(against, every_file_of_a_path_is_compared)
{
    make_run("copy");
    expect_artifact(compared("copy/", 0), "copy/", "copy", CKPT_VERIFIED);
    write_text("copy/docs/more", "x");
    EXPECT_WARNING(compared("copy", 0), CKPT_LEFTOVER, "copy/docs/more");
    flip_bit("copy/docs/a b\xc3\xa9.txt", 1);
    cut_file("copy/" TF_DATA(1), 10);
    append_bytes("copy/checkpoint", CKPT_LITERAL("\n"));
    remove_path("copy/empty");
    ckpt_options_set_flag(test_options(), CKPT_FLAG_DIRECT, true);
    const ckpt_report *report = compared("copy", 1);
    EXPECT_ERROR(report, CKPT_CHECKSUM, "copy/docs/a b\xc3\xa9.txt");
    EXPECT_ERROR(report, CKPT_TRUNCATED, "copy/" TF_DATA(1), .offset = AT(10));
    EXPECT_ERROR(report, CKPT_CHECKSUM, "copy/checkpoint", .says = "bytes, and run/checkpoint has");
    EXPECT_ERROR(report, CKPT_MISSING, "copy/empty");
}

Test(against, files_of_no_known_format_are_enough_and_the_part_is_named)
{
    write_noise("run/blob", TWO_PARTS);
    copy_path("run", "copy");
    cr_assert_eq(run_command("check copy --against run", NULL, NULL), 0);
    flip_bit("copy/blob", TWO_PARTS - 1);
    EXPECT_ERROR(compared("copy", 1), CKPT_CHECKSUM, "copy/blob", .offset = AT(8 * CKPT_MIB));
    cr_assert_eq(run_command("copy --against run --json", NULL, NULL), 1);
    cr_assert_eq(run_command("copy --against absent", NULL, NULL), 2);
    cr_assert_eq(run_command("copy --against run --quick", NULL, NULL), 2);
    make_folder("none");
    compare("copy", "none", 2);
}

Test(against, a_true_copy_of_damage_is_no_pass)
{
    copy_sample(TF_RUN, "run");
    flip_bit("run/" TF_DATA(1), 5);
    copy_path("run", "copy");
    EXPECT_ERROR(compared("copy", 1), CKPT_CHECKSUM, "run/" TF_DATA(1));
}

Test(against, a_file_is_sought_in_a_folder_or_under_any_name)
{
    copy_sample("torch/good-state.pt", "m.pt");
    copy_path("m.pt", "copy/m.pt");
    copy_path("m.pt", "other");
    compare("copy", "m.pt", 0);
    compare("copy/m.pt", "./m.pt", 0);
    compare("other", "m.pt", 0);
    compare("copy/absent.pt", "m.pt", 1);
}

Test(against, a_bucket_is_compared_by_whatever_checksum_it_has)
{
    static const char *const kinds[] = {"crc32", "crc32c", "crc64nvme", "sha256", "crc32/100"};
    make_run("bucket/run");
    mock *server = serve_s3("");
    for (size_t i = 0; i < CKPT_COUNT(kinds); i++) {
        mock_ask(server, "set checksum %s", kinds[i]);
        expect_artifact(compared("s3://bucket/run", 0), "s3://bucket/run", "copy", CKPT_VERIFIED);
        flip_bit("bucket/run/" TF_DATA(2), 7);
        EXPECT_ERROR(compared("s3://bucket/run", 1), CKPT_CHECKSUM, "s3://bucket/run/" TF_DATA(2));
        flip_bit("bucket/run/" TF_DATA(2), 7);
    }
    cr_assert_eq(mock_count(server, "range: "), 0);
}

Test(against, without_a_checksum_the_copy_is_read_back)
{
    make_run("bucket/run");
    serve_s3("checksum=none");
    expect_artifact(compared("s3://bucket/run", 0), "s3://bucket/run", "copy", CKPT_VERIFIED);
    flip_bit("bucket/run/" TF_DATA(2), 7);
    EXPECT_ERROR(compared("s3://bucket/run", 1), CKPT_CHECKSUM, "s3://bucket/run/" TF_DATA(2));
}

Test(against, a_failure_of_the_network_is_not_damage)
{
    make_run("bucket/run");
    mock_fault(serve_s3(""), "match='^HEAD .*ckpt-1.index' status=503 times=all");
    const ckpt_report *report = compared("s3://bucket/run", 2);
    EXPECT_TROUBLE(report, CKPT_UNREADABLE, "s3://bucket/run/ckpt-1.index");
    expect_artifact(report, "s3://bucket/run", "copy", CKPT_UNCHECKED);
}

Test(against, the_hub_is_compared_by_its_hashes)
{
    copy_sample("hub/good-sharded", "run");
    copy_path("run", "repo");
    setenv("HF_ENDPOINT", mock_start("hub", "")->url, 1);
    expect_artifact(compared("hf://org/name", 0), "hf://org/name", "copy", CKPT_VERIFIED);
    flip_bit("repo/config.json", 9);
    flip_bit("repo/model-00002-of-00003.safetensors", 900);
    const ckpt_report *report = compared("hf://org/name", 1);
    EXPECT_ERROR(report, CKPT_CHECKSUM, "hf://org/name/config.json");
    EXPECT_ERROR(report, CKPT_CHECKSUM, "hf://org/name/model-00002-of-00003.safetensors");
}

Test(against, a_web_server_is_read_back_and_its_query_stays_secret)
{
    make_run("site/run");
    const char *url = text_of("%s/run/", mock_start("web", "root=site query=key=hush")->url);
    ckpt_options_set_flag(test_options(), CKPT_FLAG_DEEP, true);
    const ckpt_report *report = compared(text_of("%s?key=hush", url), 0);
    expect_artifact(report, url, "copy", CKPT_VERIFIED);
    cr_assert_null(strstr(json_of(report), "hush"));
}
