#include "store/remote/gcs/fixture.h"

GCS_SUITE(gcs_credentials);

static mock *start_private(void)
{
    write_text("bucket/k", "1");
    return gcs_start("anonymous=nothing");
}

static ckpt_failure failure_to_open(void)
{
    ckpt_failure failure = {0};
    cr_assert_null(gcs_try_open((ckpt_service_settings){0}, &failure));
    return failure;
}

Test(gcs_credentials, a_service_account_asks_for_no_more_than_it_needs)
{
    mock *server = start_private();
    mock_ask(server, "account key.json");
    setenv("GOOGLE_APPLICATION_CREDENTIALS", "key.json", true);
    ckpt_failure failure = {0};
    ckpt_service *service = gcs_try_open((ckpt_service_settings){0}, &failure);
    cr_assert_eq(mock_count(server, ""), 0);
    gcs_stat(service, "k");
    cr_assert_not(service->remove(service, test_arena(), "k", NULL, &failure));
    gcs_expect_failure(failure, EACCES, "Insufficient Permission");
    cr_assert_eq(mock_count(server, "^POST /token"), 1);
    service = gcs_open();
    cr_assert(service->remove(service, test_arena(), "k", NULL, &failure));

    replace_text("key.json", "checker@", "another@");
    gcs_expect_failure(gcs_stat_failure(gcs_open(), "k"), EACCES, "Invalid JWT Signature");
    replace_text("key.json", "MII", "???");
    gcs_expect_failure(gcs_stat_failure(gcs_open(), "k"), EACCES, "no RSA key");
}

Test(gcs_credentials, a_users_token_is_renewed_when_it_is_refused_or_due)
{
    mock *server = start_private();
    make_folder("home/.config/gcloud");
    mock_ask(server, "user home/.config/gcloud/application_default_credentials.json");
    setenv("HOME", "home", true);
    mock_fault(server, "match=/token status=503");
    ckpt_service *service = gcs_open();
    gcs_stat(service, "k");
    cr_assert_eq(mock_count(server, "x-goog-user-project: payer"), 1);
    mock_ask(server, "revoke");
    mock_ask(server, "set lifetime 0");
    gcs_stat(service, "k");
    gcs_stat(service, "k");
    cr_assert_eq(mock_count(server, "-> 401"), 1);
    cr_assert_eq(mock_count(server, "/token -> 200"), 3);
    mock_fault(server, "match=^GET times=all status=401");
    gcs_expect_failure(gcs_stat_failure(service, "k"), EACCES, "401");
}

Test(gcs_credentials, a_refused_grant_is_not_repeated_and_shows_no_secret)
{
    mock *server = start_private();
    mock_ask(server, "user application_default_credentials.json");
    setenv("CLOUDSDK_CONFIG", ".", true);
    mock_fault(server, "status=404 body='unknown: 1//hush-refresh'");
    ckpt_service *service = gcs_open();
    for (int time = 0; time < 2; time++)
        gcs_expect_failure(gcs_stat_failure(service, "k"), EACCES, "no access token");
    cr_assert_eq(mock_count(server, ""), 1);
}

Test(gcs_credentials, a_ready_token_comes_first)
{
    mock *server = start_private();
    setenv("GOOGLE_APPLICATION_CREDENTIALS", "absent.json", true);
    write_text("token", "hush-ready\n");
    const char *settings[][2] = {{"CLOUDSDK_AUTH_ACCESS_TOKEN_FILE", "token"},
                                 {"GOOGLE_OAUTH_ACCESS_TOKEN", "hush-ready"},
                                 {"CLOUDSDK_AUTH_ACCESS_TOKEN", "hush-ready"}};
    for (size_t i = 0; i < CKPT_COUNT(settings); i++) {
        setenv(settings[i][0], settings[i][1], true);
        gcs_stat(gcs_open(), "k");
        setenv(settings[i][0], "hush\r\nx: y", true);
        gcs_expect_failure(failure_to_open(), EACCES, settings[i][0]);
    }
    setenv("CLOUDSDK_AUTH_ACCESS_TOKEN", "hush-ready", true);
    mock_fault(server, "status=401 body='hush-ready has expired'");
    gcs_expect_failure(gcs_stat_failure(gcs_open(), "k"), EACCES, "401");
}

Test(gcs_credentials, a_redirect_takes_no_token_along)
{
    mock *server = start_private(), *other = mock_start("web", "root=bucket");
    setenv("CLOUDSDK_AUTH_ACCESS_TOKEN", "hush-ready", true);
    ckpt_service *service = gcs_open();
    ckpt_object object = gcs_stat(service, "k");
    mock_fault(server, text_of("status=302 header=location:%s/k", other->url));
    char byte = 0;
    cr_assert(service->read(service, test_arena(), "k", &object, 0, &byte, 1, &(ckpt_failure){0}));
    cr_assert_eq(byte, '1');
    cr_assert_eq(mock_count(other, "hush"), 0);
}

Test(gcs_credentials, the_instance_is_asked_only_on_request)
{
    mock *server = start_private();
    make_link("out-of-reach", "out-of-reach");
    setenv("CLOUDSDK_CONFIG", "out-of-reach", true);
    setenv("GCE_METADATA_HOST", server->url + strlen("http://"), true);
    gcs_expect_failure(gcs_stat_failure(gcs_open(), "k"), EACCES, "--instance-credentials");
    cr_assert_eq(mock_count(server, "computeMetadata"), 0);
    ckpt_service_settings asking = {.may_ask_instance = true};
    mock_fault(server, "match=computeMetadata status=503");
    gcs_stat(gcs_try_open(asking, &(ckpt_failure){0}), "k");

    mock_reset(server);
    mock_fault(server, "match=computeMetadata times=all status=404");
    ckpt_service *service = gcs_try_open(asking, &(ckpt_failure){0});
    gcs_expect_failure(gcs_stat_failure(service, "k"), EACCES, "the instance's metadata");
    mock_ask(server, "set anonymous read");
    gcs_stat(service, "k");
    cr_assert_eq(mock_count(server, "computeMetadata"), 1);
}

Test(gcs_credentials, files_that_cannot_be_used_are_refused_by_name)
{
    start_private();
    setenv("GOOGLE_APPLICATION_CREDENTIALS", "{\"private_key\": \"hush\"}", true);
    gcs_expect_failure(failure_to_open(), EACCES, "No such file");
    setenv("GOOGLE_APPLICATION_CREDENTIALS", "key.json", true);
    const char *files[][2] = {
        {"{\"type\": \"external_account\"}", "external_account, is not supported"},
        {"{\"type\": \"impersonated_service_account\"}", "CLOUDSDK_AUTH_ACCESS_TOKEN"},
        {"{\"type\": \"service_account\", \"private_key\": \"hush\"}", "client_email"},
        {"{\"type\": \"authorized_user\", \"refresh_token\": 1}", "refresh_token"},
        {"{\"type\": \"service_account\", \"private_key\": \"hush", "not JSON"},
        {"{\"type\": \"service_account\", \"private_key\": \"hush\", \"client_email\": \"a\", "
         "\"token_uri\": \"file:///hush\"}",
         "token_uri"},
    };
    for (size_t i = 0; i < CKPT_COUNT(files); i++) {
        write_text("key.json", files[i][0]);
        gcs_expect_failure(failure_to_open(), EACCES, files[i][1]);
    }
}

Test(gcs_credentials, a_mistyped_folder_does_not_lead_to_the_instance)
{
    mock *server = start_private();
    setenv("CLOUDSDK_CONFIG", "gclod", true);
    setenv("GCE_METADATA_HOST", server->url + strlen("http://"), true);
    ckpt_failure failure = {0};
    const char *key;
    ckpt_service_settings asking = {.may_ask_instance = true};
    cr_assert_null(ckpt_service_open("gs://bucket/", &asking, &key, &failure));
    gcs_expect_failure(failure, EACCES, "CLOUDSDK_CONFIG");
}
