#include "store/remote/hub/hub.h"
#include "support/mock.h"

SUITE(hub_service);

#define SHARD "model-00002-of-00003.safetensors"

static mock *start_hub(const char *settings)
{
    copy_sample("hub/good-sharded", "repo");
    mock *server = mock_start("hub", settings);
    setenv("HF_ENDPOINT", server->url, 1);
    cr_assert_eq(ckpt_options_set_flag(test_options(), CKPT_FLAG_DEEP, true), CKPT_OK);
    return server;
}

static void expect_undecided(const char *target, const char *text)
{
    const char *output, *errors;
    cr_assert_eq(run_command(target, &output, &errors), 2);
    const char *all = text_of("%s%s", output, errors);
    cr_assert(strstr(all, text) && !strstr(all, "secret"), "%s", all);
}

Test(hub_service, reads_its_urls)
{
    static const char *const cases[][2] = {
        {"hf://a/b", "models a/b main "},
        {"hf://gpt2@v1/x/y", "models gpt2 v1 x/y"},
        {"hf://datasets/a/b@refs/convert/parquet/x", "datasets a/b refs/convert/parquet x"},
        {"hf://spaces/a/b@my%2Fbranch/x@y", "spaces a/b my/branch x@y"},
        {"hf://kernels/a/b", "kernels a/b main "},
        {"hf://buckets/a/b/x@y", "buckets a/b main x@y"},
        {"hf://buckets/a/b@main", NULL},
        {"hf://", NULL},
        {"hf://a/../b", NULL},
        {"hf://a/b?x", NULL},
        {"hf://a/b@/x", NULL},
    };
    for (size_t i = 0; i < CKPT_COUNT(cases); i++) {
        ckpt_hub_address at;
        cr_assert_eq(ckpt_hub_parse_url(test_arena(), cases[i][0], &at), cases[i][1] != NULL);
        if (cases[i][1])
            cr_assert_str_eq(text_of("%s %s %s %s", at.kind, at.repository, at.revision, at.key),
                             cases[i][1]);
    }
}

Test(hub_service, verifies_by_the_hashes_of_a_paged_tree)
{
    mock *server = start_hub("page=2 kind=datasets branch=refs/pr/1");
    copy_sample("hub/good-model.safetensors", "repo/é +#/a b.safetensors");
    const char *url = "hf://datasets/org/name@refs/pr/1";
    mock_fault(server, "status=429 header='RateLimit: \"api\";r=0;t=0'");
    expect_sound(check(url), CKPT_VERIFIED);
    cr_assert_eq(mock_count(server, "^HEAD .*" SHARD), 1, "a signed URL serves every range");
    mock_ask(server, "cdn fault 'match=bytes=0-' status=200 body=oops times=all");
    cr_assert_eq(ckpt_report_exit_status(check(url)), 2);
    mock_ask(server, "cdn reset");
    cut_file("repo/" SHARD, file_size("repo/" SHARD) - 1);
    EXPECT_ERROR(check(url), CKPT_TRUNCATED, text_of("%s/" SHARD, url));
    mock_fault(server, "status=200 body='{\"error\": \"down\"}'");
    EXPECT_TROUBLE(check(url), CKPT_UNREADABLE, url, .says = "no list of files");
}

Test(hub_service, follows_the_rules_for_tokens)
{
    mock *server = start_hub("token=hf_secret");
    expect_undecided("hf://org/name", "it is private: set HF_TOKEN");
    write_text("home/.cache/huggingface/token", "hf_secret\n");
    setenv("HOME", "home", 1);
    expect_sound(check("hf://org/name"), CKPT_VERIFIED);
    cr_assert_str_eq(mock_ask(server, "cdn count authorization"), "0");
    expect_undecided("hf://org/name@v9", "no revision v9");
    expect_undecided("hf://org/name/absent", "no such object");
    setenv("HF_TOKEN", "hf_other_secret", 1);
    expect_undecided("hf://org/name", "the token does not open it");
    setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1", 1);
    mock_ask(server, "set gated 1");
    mock_reset(server);
    expect_undecided("hf://org/name", "gated");
    cr_assert_eq(mock_count(server, "authorization"), 0);
    mock_reset(server);
    setenv("HF_HUB_OFFLINE", "YES", 1);
    expect_undecided("hf://org/name", "HF_HUB_OFFLINE forbids");
    cr_assert_eq(mock_count(server, ""), 0);
}

Test(hub_service, sends_no_token_to_a_page_elsewhere)
{
    mock *server = start_hub("");
    write_text("page", "[]");
    mock *other = mock_start("web", "");
    setenv("HF_TOKEN", "hf_secret", 1);
    mock_fault(server, text_of("header='Link: <%s/page>; rel=\"next\"'", other->url));
    expect_sound(check("hf://org/name"), CKPT_VERIFIED);
    cr_assert(mock_count(other, "") == 1 && mock_count(other, "secret") == 0);
}

Test(hub_service, gives_up_on_a_mirror_that_is_no_hub)
{
    static const char *const faults[][2] = {
        {"match=/tree/ 'header=Link: <?cursor=0>; rel=next'", "never ends"},
        {"match=/tree/ status=200 body='[{\"type\": \"file\"}]'", "faulty entry"},
        {"match=^HEAD status=302 header=Location:/again", "redirects more than"},
        {"match=^HEAD status=200", "not the Hub's"},
    };
    mock *server = start_hub("");
    for (size_t i = 0; i < CKPT_COUNT(faults); i++) {
        mock_fault(server, text_of("times=all %s", faults[i][0]));
        expect_undecided("hf://org/name", faults[i][1]);
        mock_reset(server);
    }
    expect_sound(check("hf://org/name"), CKPT_VERIFIED);
}

Test(hub_service, renews_a_signed_url_and_notices_a_new_commit)
{
    mock *server = start_hub("");
    const char *url = "hf://org/name/" SHARD;
    mock_ask(server, "cdn fault status=403");
    expect_sound(check(url), CKPT_VERIFIED);
    mock_ask(server, "cdn fault status=403 times=all");
    expect_undecided(url, "403");
    mock_ask(server, "cdn reset");
    copy_path("repo/" SHARD, "new");
    flip_bit("new", file_size("new") - 4);
    mock_fault(server, "match='^HEAD .*" SHARD "' first='move new repo/" SHARD "'");
    EXPECT_TROUBLE(check(url), CKPT_CHANGING, url);
}

Test(hub_service, passes_on_its_words_for_a_token_that_has_expired)
{
    mock *server = start_hub("");
    setenv("HF_TOKEN", "hf_secret", 1);
    mock_fault(server, "status=401 times=all "
                       "header='X-Error-Message: Invalid credentials in Authorization header'");
    expect_undecided("hf://org/name", "Invalid credentials in Authorization header; renew");
    mock_reset(server);
    mock_fault(server, "status=401 times=all header='X-Error-Message: hf_secret has expired'");
    expect_undecided("hf://org/name", "the token does not open it");
}

Test(hub_service, reads_a_bucket_and_takes_no_xet_hash_for_a_checksum)
{
    mock *server = start_hub("kind=buckets");
    copy_sample("hub/good-model.safetensors", "repo/a b/c/m.safetensors");
    expect_sound(check("hf://buckets/org/name"), CKPT_WELLFORMED);
    expect_undecided("hf://buckets/org/name/a", "no such object");
    const char *url = "hf://buckets/org/name/" SHARD;
    copy_path("repo/" SHARD, "new");
    flip_bit("new", file_size("new") - 4);
    mock_fault(server, "match='^HEAD .*" SHARD "' first='move new repo/" SHARD "'");
    EXPECT_TROUBLE(check(url), CKPT_CHANGING, url);
    cut_file("repo/" SHARD, file_size("repo/" SHARD) - 1);
    EXPECT_ERROR(check(url), CKPT_TRUNCATED, url);
}
