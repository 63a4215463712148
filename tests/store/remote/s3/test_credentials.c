#include "base/system.h"
#include "store/remote/s3/client.h"
#include "store/remote/s3/fixture.h"
#include "store/remote/s3/providers.h"

BUCKET_SUITE(s3_credentials);

#define KEYS "aws_access_key_id = testkey\naws_secret_access_key = testsecret123\n"
#define WRONG_KEYS "aws_access_key_id = testkey\naws_secret_access_key = wrong\n"

static void start_without_keys(const char *settings)
{
    bucket_start(settings);
    write_text("bucket/a", "abc");
    unsetenv("AWS_ACCESS_KEY_ID");
    unsetenv("AWS_SECRET_ACCESS_KEY");
    setenv("HOME", ".", 1);
}

static bool reach(void)
{
    ckpt_object object;
    return bucket_stat("a", &object);
}

static bool reach_anew(void)
{
    bucket_reopen();
    return reach();
}

Test(s3_credentials, public_buckets_need_none_and_others_say_what_to_do)
{
    start_without_keys("");
    EXPECT_FAILURE(reach(), EACCES, "pass --instance-credentials");
    mock_ask(bucket.server, "set public 1");
    EXPECT_DONE(reach());
    EXPECT_REQUESTS("authorization", 0);
}

Test(s3_credentials, variables_come_before_the_credentials_file_and_that_before_the_config)
{
    start_without_keys("");
    write_text(".aws/config", "[default]\n" KEYS "[profile 'my work']\n" WRONG_KEYS);
    EXPECT_DONE(reach_anew());
    setenv("AWS_PROFILE", "my work", 1);
    EXPECT_FAILURE(reach_anew(), EACCES, "SignatureDoesNotMatch");
    write_text("elsewhere", "[default]\n" WRONG_KEYS "[my work]\n" KEYS);
    setenv("AWS_SHARED_CREDENTIALS_FILE", "elsewhere", 1);
    EXPECT_DONE(reach_anew());
    setenv("AWS_SECRET_ACCESS_KEY", "testsecret123", 1);
    EXPECT_FAILURE(reach_anew(), EACCES, "but AWS_ACCESS_KEY_ID is not");
    unsetenv("AWS_SECRET_ACCESS_KEY");
    write_text("elsewhere", "[my work]\n" WRONG_KEYS);
    setenv("AWS_ACCESS_KEY_ID", "testkey", 1);
    EXPECT_FAILURE(reach_anew(), EACCES, "without a secret access key");
    setenv("AWS_SECRET_ACCESS_KEY", "testsecret123", 1);
    EXPECT_DONE(reach_anew());
    setenv("AWS_SESSION_TOKEN", "two\nlines", 1);
    EXPECT_FAILURE(reach_anew(), EACCES, "malformed");
}

Test(s3_credentials, sso_and_roles_are_refused_with_the_way_out)
{
    start_without_keys("");
    write_text(".aws/credentials", "[default]\n" KEYS);
    write_text(".aws/config",
               "[profile a]\nsso_session = work\nsso_account_id = 1\n"
               "[profile c]\nlogin_session = arn:aws:iam::1:user/u\n" KEYS
               "[profile d]\nsso_session = only-for-tokens\n" KEYS
               "[profile b]\nrole_arn = arn:aws:iam::1:role/r\nsource_profile = default\n");
    setenv("AWS_PROFILE", "a", 1);
    EXPECT_FAILURE(reach_anew(), EACCES, "signs in with SSO");
    setenv("AWS_PROFILE", "b", 1);
    EXPECT_FAILURE(reach_anew(), EACCES, "aws configure export-credentials --profile b");
    setenv("AWS_PROFILE", "c", 1);
    EXPECT_FAILURE(reach_anew(), EACCES, "signs in with aws login");
    EXPECT_REQUESTS("", 0);
    setenv("AWS_PROFILE", "d", 1);
    EXPECT_DONE(reach_anew());
}

/* As in a container, with another user's HOME or a mount of a file that did not exist. */
Test(s3_credentials, files_that_are_out_of_reach_count_as_absent)
{
    bucket_start("");
    write_text("bucket/a", "abc");
    setenv("HOME", ".", 1);
    make_folder(".aws/credentials");
    make_link("config", ".aws/config");
    EXPECT_DONE(reach_anew());
}

static void use_process(const char *command)
{
    write_text(".aws/config", text_of("[default]\ncredential_process = %s\n", command));
    bucket_reopen();
}

static const char *key_at(int64_t minutes)
{
    ckpt_s3_keys keys;
    int64_t time = ckpt_wall_clock() + minutes * 60 * CKPT_SECOND;
    bool is_found = ckpt_s3_keyring_get(&((ckpt_s3 *)bucket.service)->keyring, test_arena(), time,
                                        &keys, &bucket.failure);
    return is_found ? keys.id : "none";
}

Test(s3_credentials, a_process_is_asked_again_when_its_keys_expire)
{
    start_without_keys("");
    write_text("my keys", mock_ask(bucket.server, "issue"));
    use_process("cat \"my keys\"");
    EXPECT_DONE(reach());
    write_text("my keys", mock_ask(bucket.server, "issue"));
    cr_assert_str_eq(key_at(40), "temporary1");
    cr_assert_str_eq(key_at(56), "temporary2");

    write_text("my keys", mock_ask(bucket.server, "issue"));
    mock_ask(bucket.server, "expire temporary2");
    EXPECT_DONE(reach());
    cr_assert_str_eq(key_at(0), "temporary3");

    remove_path("my keys");
    cr_assert_str_eq(key_at(56), "temporary3");
    cr_assert_str_eq(key_at(61), "none");
}

Test(s3_credentials, keys_that_arrive_expired_are_not_asked_for_with_each_request)
{
    start_without_keys("lifetime=-60");
    write_text("keys", mock_ask(bucket.server, "issue"));
    use_process("sh -c 'echo >>runs; cat keys'");
    cr_assert(reach() && reach() && reach());
    cr_assert_eq(file_size("runs"), 1);
}

Test(s3_credentials, a_failing_process_is_named_but_not_quoted)
{
    const char *const cases[][2] = {
        {"./absent hush", failed_starts_are_reported() ? "did not start" : "status 127"},
        {"sh -c 'echo hush; echo hush >&2; exit 3'", "ended with status 3"},
        {"echo '{\"Version\": 1, \"SecretAccessKey\": \"hush\"}'", "printed no valid"},
        {"yes hush", "printed no valid"},
        {"echo 'hush", "is not a command"},
    };
    start_without_keys("public=1");
    for (size_t i = 0; i < CKPT_COUNT(cases); i++) {
        use_process(cases[i][0]);
        cr_assert(!reach() && !strstr(bucket.failure.text, "hush"));
        EXPECT_FAILURE(false, EACCES, cases[i][1]);
    }
    use_process("sh -c 'echo >>runs'");
    cr_assert(!reach() && !reach() && file_size("runs") == 1);
}

Test(s3_credentials, a_web_identity_is_traded_for_keys)
{
    start_without_keys("");
    setenv("AWS_WEB_IDENTITY_TOKEN_FILE", "token", 1);
    EXPECT_FAILURE(reach_anew(), EACCES, "AWS_ROLE_ARN");
    setenv("AWS_ROLE_ARN", "arn:aws:iam::1:role/r", 1);
    EXPECT_FAILURE(reach_anew(), EACCES, "cannot read the token in token");
    write_text("token", "stale");
    EXPECT_FAILURE(reach_anew(), EACCES, "InvalidIdentityToken");
    write_text("token", "web+identity\n");
    EXPECT_DONE(reach_anew());
    EXPECT_REQUESTS("Credential=temporary1", 1);
}

Test(s3_credentials, errors_of_sts_that_pass_are_waited_out)
{
    start_without_keys("");
    write_text("token", "web+identity");
    setenv("AWS_WEB_IDENTITY_TOKEN_FILE", "token", 1);
    setenv("AWS_ROLE_ARN", "arn:aws:iam::1:role/r", 1);
    const char *fault = "match=^POST status=400 body=<ErrorResponse><Error><Code>";
    mock_fault(bucket.server, text_of("%sThrottling</Code></Error></ErrorResponse>", fault));
    mock_fault(bucket.server,
               text_of("%sIDPCommunicationError</Code></Error></ErrorResponse>", fault));
    EXPECT_DONE(reach());
    EXPECT_REQUESTS("^POST", 3);
    bucket_reopen();
    mock_fault(bucket.server, "match=^POST status=503 times=all");
    EXPECT_FAILURE(reach(), EBUSY, "503");
}

Test(s3_credentials, a_containers_agent_is_asked_if_the_environment_names_it)
{
    start_without_keys("");
    setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", text_of("%s/container", bucket.server->url), 1);
    EXPECT_FAILURE(reach_anew(), EACCES, "agent gave no AWS credentials");
    setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN", "agent-token", 1);
    EXPECT_DONE(reach_anew());
    setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN", "stale", 1);
    setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "token", 1);
    write_text("token", "agent-token\n");
    bucket_reopen();
    mock_fault(bucket.server, "match=/container drop=1");
    mock_fault(bucket.server, "match=/container status=429");
    EXPECT_DONE(reach());
}

static bool ask_instance(ckpt_s3_keys *keys)
{
    *keys = (ckpt_s3_keys){0};
    return ckpt_aws_ask_instance(bucket.service->http, test_arena(),
                                 text_of("%s/", bucket.server->url), keys, &bucket.failure);
}

/* AWS_EC2_METADATA_DISABLED stays set, so that no mistake can reach a real instance's address. */
Test(s3_credentials, an_instance_is_asked_with_a_session_token)
{
    start_without_keys("");
    setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", bucket.server->url, 1);
    bucket.settings.may_ask_instance = true;
    EXPECT_FAILURE(reach_anew(), EACCES, "even with --instance-credentials");
    EXPECT_REQUESTS("/latest", 0);

    ckpt_s3_keys keys;
    mock_fault(bucket.server, "match=api/token status=503");
    EXPECT_DONE(ask_instance(&keys));
    cr_assert(ckpt_text_is(keys.token, "token+of/temporary1=") && keys.expiry > ckpt_wall_clock());
    mock_fault(bucket.server, "match=trainer status=200 body={}");
    EXPECT_FAILURE(ask_instance(&keys), EACCES, "the instance gave no");
    mock_fault(bucket.server, "match=security-credentials status=404");
    EXPECT_DONE(ask_instance(&keys));
    cr_assert_null(keys.id);
}

Test(s3_credentials, a_reply_that_repeats_a_secret_is_not_quoted)
{
    static const char *const secrets[] = {"session-token", "testsecret123", "Signature=0f"};
    bucket_start("token=session-token");
    write_text("bucket/a", "abc");
    setenv("AWS_SESSION_TOKEN", "session-token", 1);
    EXPECT_DONE(reach_anew());
    for (size_t i = 0; i < CKPT_COUNT(secrets); i++) {
        mock_fault(bucket.server,
                   text_of("status=403 times=2 body='<Error><Code>AccessDenied</Code>"
                           "<Message>You sent %s</Message></Error>'",
                           secrets[i]));
        cr_assert(!reach() && !strstr(bucket.failure.text, secrets[i]));
        EXPECT_FAILURE(false, EACCES, "AccessDenied");
    }
}

Test(s3_credentials, certificates_are_verified_against_the_bundle_that_aws_tools_use)
{
    bucket_start("tls=1");
    write_text("bucket/a", "abc");
    cr_assert(!reach() && strstr(bucket.failure.text, "certificate"), "%s", bucket.failure.text);
    bucket.failure = (ckpt_failure){0};
    setenv("AWS_CA_BUNDLE", MOCK_CERTIFICATE, 1);
    EXPECT_DONE(reach_anew());
}
