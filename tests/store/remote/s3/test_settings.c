/* Nothing here sends a request, so real host names may appear. */
#include "base/system.h"
#include "store/remote/s3/address.h"
#include "store/remote/s3/fixture.h"
#include "store/remote/s3/providers.h"

SUITE(s3_settings);

static ckpt_aws_profile profile_of(const char *config)
{
    return (ckpt_aws_profile){"default",
                              .config = ckpt_aws_parse_file(test_arena(), ckpt_bytes_of(config))};
}

Test(s3_settings, the_signature_is_that_of_the_example_in_the_specification)
{
    ckpt_attempt attempt = {test_arena(), "GET"};
    cr_assert(CKPT_PUSH(test_arena(), &attempt.headers, (ckpt_header){"range", "bytes=0-9"}));
    ckpt_s3_keys keys = {"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"};
    ckpt_s3_signing signing = {"examplebucket.s3.amazonaws.com", "/test.txt",     "", "us-east-1",
                               1369353600 * CKPT_SECOND,         &(ckpt_bytes){0}};
    cr_assert(ckpt_s3_sign(&attempt, &keys, &signing));
    cr_assert(ckpt_text_ends(attempt.headers.items[attempt.headers.count - 1].value,
                             "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41"));
}

Test(s3_settings, files_are_read_as_botocore_reads_them)
{
    ckpt_aws_profile profile =
        profile_of("stray = 1\r\n# [default]\n[profile other]\nregion = a\n"
                   "[ profile  default ] ; note\n  Region: b \r\n\n  ; x = 1\n"
                   "  s3 =\n    addressing_style = path\n    region = c\n"
                   "  key = a=b#c\n  empty =\n[sso-session default]\nx = 2");
    cr_assert_str_eq(ckpt_aws_in_config(&profile, "region"), "b");
    cr_assert_str_eq(ckpt_aws_in_config(&profile, "s3.addressing_style"), "path");
    cr_assert_str_eq(ckpt_aws_in_config(&profile, "key"), "a=b#c");
    cr_assert(!ckpt_aws_in_config(&profile, "stray") && !ckpt_aws_in_config(&profile, "x") &&
              !ckpt_aws_in_config(&profile, "empty"));
}

Test(s3_settings, commands_are_split_and_not_expanded)
{
    const char *const *words =
        ckpt_aws_split_words(test_arena(), " a\\ b '\\$c'\"d \\\"\\e\" '' $(x);y");
    const char *const wanted[] = {"a b", "\\$cd \"\\e", "", "$(x);y"};
    REQUIRE(words, "not split");
    for (size_t i = 0; i < CKPT_COUNT(wanted); i++)
        cr_assert_str_eq(words[i], wanted[i]);
    cr_assert_null(words[CKPT_COUNT(wanted)]);
}

static const char *url_of(const char *config, const char *name)
{
    ckpt_aws_profile profile = profile_of(text_of("[default]\n%s", config));
    ckpt_s3_address address;
    ckpt_failure failure = {0};
    if (!ckpt_s3_address_find(test_arena(), &profile, name, &address, &failure))
        return text_of("%s", failure.text);
    return text_of("%s://%s%s", address.scheme,
                   ckpt_s3_host(test_arena(), &address, ckpt_aws_region(&profile)),
                   ckpt_s3_path(test_arena(), &address, "a b/c"));
}

Test(s3_settings, endpoints_and_addressing)
{
    static const char *const cases[][3] = {
        {"", "b", "https://b.s3.us-east-1.amazonaws.com/a%20b/c"},
        {"region=cn-north-1", "b", "https://b.s3.cn-north-1.amazonaws.com.cn/a%20b/c"},
        {"region=eusc-de-east-1", "b", "https://b.s3.eusc-de-east-1.amazonaws.eu/"},
        {"region=us-west-2\ns3=\n addressing_style=path", "a--b--usw2-lax1-az1--x-s3",
         "https://a--b--usw2-lax1-az1--x-s3.s3express-usw2-lax1-az1.us-west-2.amazonaws.com/a%20b/"
         "c"},
        {"", "b--x-s3", "https://b--x-s3.s3.us-east-1."},
        {"region=eu-west-3", "b.c", "https://s3.eu-west-3.amazonaws.com/b.c/a%20b/c"},
        {"s3=\n addressing_style=path", "b", "https://s3.us-east-1.amazonaws.com/b/a%20b/c"},
        {"endpoint_url=http://h:9/", "b", "http://h:9/b/a%20b/c"},
        {"endpoint_url=https://h:443", "b", "https://h/b/"},
        {"endpoint_url=http://h:443", "b", "http://h:443/b/"},
        {"[DEFAULT]\nendpoint_url=http://h:80", "b", "http://h/b/"},
        {"endpoint_url=https://h/s3/", "b", "https://h/s3/b/a%20b/c"},
        {"endpoint_url=https://h\ns3=\n addressing_style=virtual", "b", "https://b.h/a%20b/c"},
        {"endpoint_url=http://h\nservices=s\n[services s]\ns3=\n endpoint_url=http://i", "b",
         "http://i/b/"},
        {"endpoint_url=http://h\nignore_configured_endpoint_urls=True", "b", "https://b.s3."},
        {"endpoint_url=https://user:password@h", "b", "the S3 endpoint must"},
        {"endpoint_url=h:9000", "b", "the S3 endpoint must"},
        {"", "h#", "the URL does not begin"},
        {"", "..", "the URL does not begin"},
        {"", "", "the URL does not begin"},
    };
    mock_isolate();
    unsetenv("AWS_ENDPOINT_URL");
    for (size_t i = 0; i < CKPT_COUNT(cases); i++) {
        const char *url = url_of(cases[i][0], cases[i][1]);
        cr_expect(ckpt_text_starts(url, cases[i][2]), "%s: %s", cases[i][0], url);
    }
    setenv("AWS_ENDPOINT_URL", "http://all", 1);
    cr_assert_str_eq(url_of("endpoint_url=http://h", "b"), "http://all/b/a%20b/c");
    setenv("AWS_ENDPOINT_URL_S3", "http://s3", 1);
    cr_assert_str_eq(url_of("", "b"), "http://s3/b/a%20b/c");
}

Test(s3_settings, opening_splits_the_url_and_checks_the_region)
{
    mock_isolate();
    const char *key;
    ckpt_service *service =
        ckpt_service_open("s3://b/run 1/?#", &bucket.settings, &key, &bucket.failure);
    REQUIRE(service, "%s", bucket.failure.text);
    cr_assert_str_eq(key, "run 1/?#");
    ckpt_service_free(service);
    setenv("AWS_REGION", "a.b/", 1);
    EXPECT_FAILURE(ckpt_service_open("s3://b", &bucket.settings, &key, &bucket.failure), EINVAL,
                   "region");
}

Test(s3_settings, only_local_agents_are_trusted_over_plain_http)
{
    static const char *const trusted[] = {"https://a.invalid/k", "http://127.0.0.9:80/k",
                                          "http://[::1]:1", "http://localhost",
                                          "http://169.254.170.23/v1"};
    static const char *const others[] = {"http://a.invalid/",
                                         "http://127.0.0.1.a.invalid/",
                                         "http://localhost:1@a.invalid/",
                                         "http://169.254.170.2@a.invalid",
                                         "http://[::1",
                                         "file:///k"};
    for (size_t i = 0; i < CKPT_COUNT(trusted); i++)
        cr_expect(ckpt_aws_trusts_container_url(trusted[i]), "%s", trusted[i]);
    for (size_t i = 0; i < CKPT_COUNT(others); i++)
        cr_expect(!ckpt_aws_trusts_container_url(others[i]), "%s", others[i]);
}
