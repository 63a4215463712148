/* https://cloud.google.com/docs/authentication/application-default-credentials */
#include "store/remote/gcs/credentials.h"

#include <errno.h>
#include <strings.h>
#include <unistd.h>

#include "base/text.h"
#include "net/encoding.h"
#include "net/settings.h"
#include "net/url.h"
#include "store/remote/gcs/replies.h"

enum { LONGEST_TYPE = 64 };

/* Always EACCES, lest an absent file of credentials be taken for an absent object. */
static bool refuse(ckpt_failure *failure, const char *source, const char *reason)
{
    return ckpt_failure_set(failure, EACCES, "the Google credentials in %s cannot be used: %s",
                            source, reason);
}

static const char *take_fields(ckpt_arena *arena, const ckpt_json *file,
                               ckpt_gcs_credentials *found)
{
    const char *type = ckpt_json_text(file, "type");
    if (ckpt_text_is(type, "service_account")) {
        found->identity = CKPT_GCS_SERVICE_ACCOUNT;
        found->client = ckpt_json_text(file, "client_email");
        found->secret = ckpt_json_text(file, "private_key");
        found->key_id = ckpt_json_text(file, "private_key_id");
        return found->client && found->secret ? NULL : "client_email or private_key is missing";
    }
    if (ckpt_text_is(type, "authorized_user")) {
        found->identity = CKPT_GCS_USER;
        found->client = ckpt_json_text(file, "client_id");
        found->client_secret = ckpt_json_text(file, "client_secret");
        found->secret = ckpt_json_text(file, "refresh_token");
        return found->client && found->client_secret && found->secret
                   ? NULL
                   : "client_id, client_secret or refresh_token is missing";
    }
    if (!type)
        return "it is not JSON with a \"type\"";
    return ckpt_arena_printf(arena,
                             "their type, %.*s, is not supported; set CLOUDSDK_AUTH_ACCESS_TOKEN "
                             "to the output of gcloud auth print-access-token",
                             LONGEST_TYPE, type);
}

bool ckpt_gcs_parse_credentials(ckpt_arena *arena, ckpt_bytes text, const char *source,
                                ckpt_gcs_credentials *credentials, ckpt_failure *failure)
{
    const ckpt_json *file = ckpt_json_from_bytes(arena, text);
    const char *url = ckpt_json_text(file, "token_uri");
    const char *universe = ckpt_json_text(file, "universe_domain");
    *credentials = (ckpt_gcs_credentials){
        .source = source,
        .token_url = url ? url : "https://oauth2.googleapis.com/token",
        .quota_project = ckpt_json_text(file, "quota_project_id"),
    };
    const char *fault = take_fields(arena, file, credentials);
    if (!fault && !ckpt_url_is_http(credentials->token_url))
        fault = "token_uri is no HTTP address";
    if (!fault && universe && !ckpt_text_is(universe, "googleapis.com"))
        fault = "they are for another universe_domain than googleapis.com";
    if (arena->state != CKPT_ARENA_OK)
        return ckpt_failure_no_memory(failure);
    return !fault || refuse(failure, source, fault);
}

static bool take_token(ckpt_arena *arena, ckpt_bytes text, const char *source,
                       ckpt_gcs_credentials *credentials, ckpt_failure *failure)
{
    *credentials = (ckpt_gcs_credentials){CKPT_GCS_READY_TOKEN, source,
                                          .secret = ckpt_arena_text(arena, ckpt_bytes_trim(text))};
    return ckpt_is_word(credentials->secret) || refuse(failure, source, "it is no access token");
}

static const char *gcloud_file(ckpt_arena *arena)
{
    const char *folder = ckpt_variable("CLOUDSDK_CONFIG");
    return ckpt_settings_path(arena, ckpt_path_join(arena, folder ? folder : "~/.config/gcloud",
                                                    "application_default_credentials.json"));
}

/* NO_GCE_CHECK bars the usual address, but not one that the user has set. */
static void choose_instance(ckpt_arena *arena, ckpt_gcs_credentials *credentials)
{
    const char *host = ckpt_variable("GCE_METADATA_HOST"), *bar = ckpt_variable("NO_GCE_CHECK");
    if (!host && bar && strcasecmp(bar, "true") == 0)
        return;
    *credentials = (ckpt_gcs_credentials){
        CKPT_GCS_INSTANCE, "the instance's metadata",
        ckpt_arena_printf(arena,
                          "http://%s/computeMetadata/v1/instance/service-accounts/default/token",
                          host ? host : "metadata.google.internal")};
}

static bool find_identity(ckpt_arena *arena, bool may_ask_instance,
                          ckpt_gcs_credentials *credentials, ckpt_failure *failure)
{
    static const char *const tokens[] = {"CLOUDSDK_AUTH_ACCESS_TOKEN", "GOOGLE_OAUTH_ACCESS_TOKEN"};
    for (size_t i = 0; i < CKPT_COUNT(tokens); i++) {
        const char *token = ckpt_variable(tokens[i]);
        if (token)
            return take_token(arena, ckpt_bytes_of(token), tokens[i], credentials, failure);
    }
    const char *token_file = ckpt_variable("CLOUDSDK_AUTH_ACCESS_TOKEN_FILE");
    const char *named = token_file ? token_file : ckpt_variable("GOOGLE_APPLICATION_CREDENTIALS");
    const char *path = named ? named : gcloud_file(arena);
    if (!named && !ckpt_settings_exist(path)) {
        const char *folder = ckpt_variable("CLOUDSDK_CONFIG");
        if (may_ask_instance && folder && access(ckpt_settings_path(arena, folder), F_OK) != 0 &&
            errno == ENOENT)
            return refuse(failure, "the folder that CLOUDSDK_CONFIG names", "it does not exist");
        if (may_ask_instance)
            choose_instance(arena, credentials);
        return true;
    }
    /* People put the credentials themselves into the variable, so its value is not shown. */
    const char *source = token_file ? "the file that CLOUDSDK_AUTH_ACCESS_TOKEN_FILE names"
                         : named    ? "the file that GOOGLE_APPLICATION_CREDENTIALS names"
                                    : path;
    ckpt_bytes text;
    int error = ckpt_settings_read(arena, path, &text);
    if (error)
        return refuse(failure, source, ckpt_errno_text(error).text);
    return token_file ? take_token(arena, text, source, credentials, failure)
                      : ckpt_gcs_parse_credentials(arena, text, source, credentials, failure);
}

bool ckpt_gcs_find_credentials(ckpt_arena *arena, bool may_ask_instance,
                               ckpt_gcs_credentials *credentials, ckpt_failure *failure)
{
    *credentials = (ckpt_gcs_credentials){0};
    bool is_found = find_identity(arena, may_ask_instance, credentials, failure);
    const char *project = ckpt_variable("GOOGLE_CLOUD_QUOTA_PROJECT");
    if (project)
        credentials->quota_project = ckpt_arena_string(arena, project);
    if (!ckpt_is_word(credentials->quota_project))
        credentials->quota_project = NULL;
    return arena->state == CKPT_ARENA_OK ? is_found : ckpt_failure_no_memory(failure);
}
