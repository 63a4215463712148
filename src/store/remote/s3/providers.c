/* Follows botocore's credentials.py. No message here repeats what a source of keys has said. */
#include "store/remote/s3/providers.h"

#include <arpa/inet.h>
#include <errno.h>
#include <strings.h>

#include "base/process.h"
#include "base/text.h"
#include "net/encoding.h"
#include "net/settings.h"
#include "net/url.h"
#include "net/xml.h"

enum { MAX_PROCESS_OUTPUT = 1 << 20 };

typedef struct {
    ckpt_http *http;
    ckpt_arena *arena;
    bool may_ask_instance;
    ckpt_aws_profile profile;
    ckpt_s3_keys *keys;
    ckpt_failure *failure;
    ckpt_buffer output; /* of a credential process */
} search;

/* False for a source that is configured and fails. One that is not leaves the keys alone. */
typedef bool provider(search *);

static bool make_keys(const char *id, const char *secret, const char *token, const char *expiry,
                      ckpt_s3_keys *keys)
{
    ckpt_s3_keys made = {id, secret, token && token[0] ? token : NULL, ckpt_time_from_iso(expiry)};
    if (!ckpt_is_word(id) || !secret || !secret[0] || (made.token && !ckpt_is_word(token)) ||
        (expiry && !made.expiry))
        return false;
    *keys = made;
    return true;
}

bool ckpt_aws_parse_json_keys(ckpt_arena *arena, ckpt_bytes text, ckpt_s3_keys *keys)
{
    const ckpt_json *root = ckpt_json_from_bytes(arena, text);
    const char *token = ckpt_json_text(root, "SessionToken");
    return make_keys(ckpt_json_text(root, "AccessKeyId"), ckpt_json_text(root, "SecretAccessKey"),
                     token ? token : ckpt_json_text(root, "Token"),
                     ckpt_json_text(root, "Expiration"), keys);
}

bool ckpt_aws_parse_role_keys(ckpt_arena *arena, ckpt_bytes text, ckpt_s3_keys *keys)
{
    const ckpt_xml *result =
        ckpt_xml_child(ckpt_xml_parse(arena, text), "AssumeRoleWithWebIdentityResult");
    const ckpt_xml *found = ckpt_xml_child(result, "Credentials");
    return make_keys(ckpt_xml_text(found, "AccessKeyId"), ckpt_xml_text(found, "SecretAccessKey"),
                     ckpt_xml_text(found, "SessionToken"), ckpt_xml_text(found, "Expiration"),
                     keys);
}

/* Variables and files */

static bool take(search *s, const char *source, const char *id, const char *secret,
                 const char *token)
{
    return !id || make_keys(id, secret, token, NULL, s->keys) ||
           ckpt_failure_set(s->failure, EACCES, "the AWS credentials in %s are %s", source,
                            secret ? "malformed" : "without a secret access key");
}

static bool from_variables(search *s)
{
    const char *token = ckpt_variable("AWS_SESSION_TOKEN");
    if (ckpt_variable("AWS_SECRET_ACCESS_KEY") && !ckpt_variable("AWS_ACCESS_KEY_ID"))
        return ckpt_failure_set(s->failure, EACCES,
                                "AWS_SECRET_ACCESS_KEY is set, but AWS_ACCESS_KEY_ID is not");
    return take(s, "the environment", ckpt_variable("AWS_ACCESS_KEY_ID"),
                ckpt_variable("AWS_SECRET_ACCESS_KEY"),
                token ? token : ckpt_variable("AWS_SECURITY_TOKEN"));
}

static bool from_file(search *s, const char *source,
                      const char *(*get)(const ckpt_aws_profile *, const char *))
{
    const char *token = get(&s->profile, "aws_session_token");
    return take(s, source, get(&s->profile, "aws_access_key_id"),
                get(&s->profile, "aws_secret_access_key"),
                token ? token : get(&s->profile, "aws_security_token"));
}

static bool from_credentials_file(search *s)
{
    return from_file(s, "the credentials file", ckpt_aws_in_credentials);
}

static bool from_config_file(search *s)
{
    return from_file(s, "the config file", ckpt_aws_in_config);
}

static const char *setting(const search *s, const char *key)
{
    return ckpt_aws_setting(&s->profile, NULL, key);
}

/* Going on to the next source would act as somebody else than the user meant. */
static bool refuse_profile(search *s, const char *what)
{
    return ckpt_failure_set(
        s->failure, EACCES,
        "the AWS profile %s %s, which ckptcheck leaves to the AWS CLI; use another profile that "
        "has: credential_process = aws configure export-credentials --profile %s --format process",
        s->profile.name, what, ckpt_shell_quote(s->arena, s->profile.name));
}

static bool from_role(search *s)
{
    return !setting(s, "role_arn") || setting(s, "web_identity_token_file") ||
           refuse_profile(s, "assumes a role");
}

static bool from_sso(search *s)
{
    /* Tools that wrap SSO keep its keys beside their own credential_process. */
    bool signs_in = setting(s, "sso_account_id") || setting(s, "sso_role_name");
    return !signs_in || setting(s, "credential_process") || refuse_profile(s, "signs in with SSO");
}

static bool from_login(search *s)
{
    return !setting(s, "login_session") || refuse_profile(s, "signs in with aws login");
}

/* A program */

static bool collect(void *context, ckpt_bytes bytes)
{
    search *s = context;
    return s->output.count < MAX_PROCESS_OUTPUT && ckpt_buffer_append(s->arena, &s->output, bytes);
}

static bool from_process(search *s)
{
    const char *command = setting(s, "credential_process");
    if (!command)
        return true;
    ckpt_program program = {ckpt_aws_split_words(s->arena, command), .sink = collect, .context = s};
    const char *fault = "is not a command";
    if (program.words && program.words[0]) {
        ckpt_program_end end = ckpt_program_run(s->arena, &program);
        if (end.error && end.error != ECANCELED)
            fault =
                ckpt_arena_printf(s->arena, "did not start: %s", ckpt_errno_text(end.error).text);
        else if (!end.error && end.status)
            fault = ckpt_arena_printf(s->arena, "ended with status %d", end.status);
        else if (end.error ||
                 !ckpt_aws_parse_json_keys(s->arena, ckpt_buffer_bytes(&s->output), s->keys))
            fault = "printed no valid credentials";
        else
            return true;
    }
    return ckpt_failure_set(s->failure, EACCES, "the credential_process of the AWS profile %s %s",
                            s->profile.name, fault);
}

/* Services */

static const char *read_token(search *s, const char *path)
{
    ckpt_bytes text;
    int error = ckpt_settings_read(s->arena, path, &text);
    if (!error)
        return ckpt_arena_text(s->arena, ckpt_bytes_trim(text));
    ckpt_failure_set(s->failure, EACCES, "cannot read the token in %s: %s", path,
                     ckpt_errno_text(error).text);
    return NULL;
}

static const char *token_service(search *s)
{
    const char *url = ckpt_aws_endpoint(&s->profile, "AWS_ENDPOINT_URL_STS", "sts.endpoint_url");
    const char *region = ckpt_aws_region(&s->profile);
    if (url)
        return url;
    region = ckpt_aws_is_region(region) ? region : "us-east-1";
    return ckpt_arena_printf(s->arena, "https://sts.%s.%s/", region, ckpt_aws_domain(region));
}

static const char *error_code_in(ckpt_arena *arena, const ckpt_reply *reply)
{
    const ckpt_xml *error = ckpt_xml_child(ckpt_xml_parse(arena, reply->body), "Error");
    const char *code = ckpt_xml_text(error, "Code");
    return code ? code : "";
}

typedef struct {
    ckpt_arena *arena;
    bool may_pass; /* the latest reply */
} token_exchange;

/* STS gives the status 400 also to errors that pass. */
static ckpt_reply_verdict judge_sts(void *context, const ckpt_reply *reply,
                                    ckpt_reply_verdict usual)
{
    static const char *const passing[] = {"IDPCommunicationError", "Throttling*",
                                          "RequestLimitExceeded", NULL};
    token_exchange *exchange = context;
    exchange->may_pass = usual == CKPT_REPLY_RETRY ||
                         ckpt_text_matches_any(error_code_in(exchange->arena, reply), passing);
    return exchange->may_pass ? CKPT_REPLY_RETRY : usual;
}

static bool from_web_identity(search *s)
{
    const ckpt_aws_profile *profile = &s->profile;
    const char *path =
        ckpt_aws_setting(profile, "AWS_WEB_IDENTITY_TOKEN_FILE", "web_identity_token_file");
    const char *role = ckpt_aws_setting(profile, "AWS_ROLE_ARN", "role_arn");
    const char *session = ckpt_aws_setting(profile, "AWS_ROLE_SESSION_NAME", "role_session_name");
    if (!path)
        return true;
    if (!role)
        return ckpt_failure_set(s->failure, EACCES,
                                "a web identity needs a role; set AWS_ROLE_ARN");
    const char *token = read_token(s, path);
    if (!token)
        return false;
    const char *form = ckpt_arena_printf(
        s->arena,
        "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn=%s&RoleSessionName=%s"
        "&WebIdentityToken=%s",
        ckpt_url_escape(s->arena, role), ckpt_url_escape(s->arena, session ? session : "ckptcheck"),
        ckpt_url_escape(s->arena, token));
    ckpt_header type = {"content-type", "application/x-www-form-urlencoded"};
    token_exchange exchange = {s->arena};
    ckpt_http_request request = {"POST",
                                 token_service(s),
                                 {&type, 1},
                                 ckpt_source_of(ckpt_bytes_of(form)),
                                 .judge = judge_sts,
                                 .context = &exchange};
    ckpt_reply reply;
    if (!ckpt_http_send(s->http, s->arena, &request, &reply, s->failure))
        return false;
    if (reply.status == 200 && ckpt_aws_parse_role_keys(s->arena, reply.body, s->keys))
        return true;
    return ckpt_failure_set(s->failure, exchange.may_pass ? EBUSY : EACCES,
                            "the web identity got no keys for %s: HTTP %d %.40s", role,
                            reply.status, error_code_in(s->arena, &reply));
}

bool ckpt_aws_trusts_container_url(const char *url)
{
    static const char *const agents[] = {"localhost", "[::1]", "169.254.170.2", "169.254.170.23",
                                         "[fd00:ec2::23]"};
    if (!ckpt_text_starts(url, "http://"))
        return ckpt_text_starts(url, "https://");
    const char *start = url + strlen("http://");
    size_t size = *start == '[' ? strcspn(start, "]") + 1 : strcspn(start, ":/");
    char host[32];
    if (size >= sizeof host || size > strlen(start))
        return false;
    const char *rest = start + size;
    if (*rest == ':')
        rest += 1 + strspn(rest + 1, "0123456789");
    if (*rest && *rest != '/') /* what looked like the host is a user's name */
        return false;
    (void)snprintf(host, sizeof host, "%.*s", (int)size, start);
    for (size_t i = 0; i < CKPT_COUNT(agents); i++)
        if (ckpt_text_is(host, agents[i]))
            return true;
    uint8_t address[4];
    return inet_pton(AF_INET, host, address) == 1 && address[0] == 127;
}

/* True for a 200. `header` is left out if it has no value. */
static bool ask_agent(search *s, const char *method, const char *url, ckpt_header header,
                      ckpt_reply *reply)
{
    ckpt_http_request request = {
        method, url, {&header, header.value != NULL}, .is_link_local = true};
    /* The PUT for a token is what shows whether this is an instance at all. */
    request.is_probe = ckpt_text_is(method, "PUT");
    *reply = (ckpt_reply){0};
    return ckpt_http_send(s->http, s->arena, &request, reply, s->failure) && reply->status == 200;
}

static bool agent_failed(search *s, const char *agent)
{
    ckpt_failure cause = *s->failure;
    *s->failure = (ckpt_failure){0};
    return ckpt_failure_set(s->failure, cause.error == ECANCELED ? ECANCELED : EACCES,
                            "%s gave no AWS credentials%s%s", agent, cause.error ? ": " : "",
                            cause.text);
}

static bool from_container(search *s)
{
    const char *path = ckpt_variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const char *url = path ? ckpt_arena_printf(s->arena, "http://169.254.170.2%s", path)
                           : ckpt_variable("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    if (!url)
        return true;
    if (!ckpt_aws_trusts_container_url(url))
        return ckpt_failure_set(s->failure, EACCES,
                                "the container's credentials URI is neither https nor local");
    const char *file = ckpt_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    const char *token =
        file ? read_token(s, file) : ckpt_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN");
    if (file && !token)
        return false;
    ckpt_reply reply;
    return (ask_agent(s, "GET", url, (ckpt_header){"authorization", token}, &reply) &&
            ckpt_aws_parse_json_keys(s->arena, reply.body, s->keys)) ||
           agent_failed(s, "the container's agent");
}

static const char *first_line(ckpt_arena *arena, ckpt_bytes text)
{
    return ckpt_arena_text(arena, ckpt_bytes_trim(ckpt_bytes_split(&text, '\n')));
}

/* NULL if the user has switched instance metadata off. */
static const char *instance_endpoint(const ckpt_aws_profile *profile)
{
    const char *is_disabled = ckpt_variable("AWS_EC2_METADATA_DISABLED");
    const char *url = ckpt_aws_setting(profile, "AWS_EC2_METADATA_SERVICE_ENDPOINT",
                                       "ec2_metadata_service_endpoint");
    const char *mode = ckpt_aws_setting(profile, "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE",
                                        "ec2_metadata_service_endpoint_mode");
    if (is_disabled && strcasecmp(is_disabled, "true") == 0)
        return NULL;
    if (url)
        return url;
    return mode && strcasecmp(mode, "ipv6") == 0 ? "http://[fd00:ec2::254]"
                                                 : "http://169.254.169.254";
}

bool ckpt_aws_ask_instance(ckpt_http *http, ckpt_arena *arena, const char *endpoint,
                           ckpt_s3_keys *keys, ckpt_failure *failure)
{
    search s = {http, arena, .failure = failure};
    const char *base = ckpt_path_trim(arena, endpoint);
    const char *roles =
        ckpt_arena_printf(arena, "%s/latest/meta-data/iam/security-credentials/", base);
    ckpt_header header = {"x-aws-ec2-metadata-token-ttl-seconds", "60"};
    ckpt_reply reply;
    bool has_role =
        ask_agent(&s, "PUT", ckpt_arena_printf(arena, "%s/latest/api/token", base), header, &reply);
    if (has_role) {
        header = (ckpt_header){"x-aws-ec2-metadata-token", first_line(arena, reply.body)};
        has_role = ckpt_is_word(header.value) && ask_agent(&s, "GET", roles, header, &reply);
    }
    if (!has_role) { /* such a machine may still read public buckets */
        if (failure->error != ECANCELED && failure->error != ENOMEM)
            *failure = (ckpt_failure){0};
        return !failure->error;
    }
    const char *role = ckpt_url_escape(arena, first_line(arena, reply.body));
    return (ask_agent(&s, "GET", ckpt_arena_printf(arena, "%s%s", roles, role), header, &reply) &&
            ckpt_aws_parse_json_keys(arena, reply.body, keys)) ||
           agent_failed(&s, "the instance");
}

static bool from_instance(search *s)
{
    const char *endpoint = s->may_ask_instance ? instance_endpoint(&s->profile) : NULL;
    return !endpoint || ckpt_aws_ask_instance(s->http, s->arena, endpoint, s->keys, s->failure);
}

static provider *const providers[] = {
    from_variables, from_role,    from_web_identity, from_sso,       from_credentials_file,
    from_login,     from_process, from_config_file,  from_container, from_instance,
};

bool ckpt_aws_find_keys(ckpt_http *http, ckpt_arena *arena, bool may_ask_instance,
                        ckpt_s3_keys *keys, ckpt_failure *failure)
{
    search s = {http, arena, may_ask_instance, .keys = keys, .failure = failure};
    *keys = (ckpt_s3_keys){0};
    if (!ckpt_aws_profile_load(arena, &s.profile, failure))
        return false;
    for (size_t i = 0; i < CKPT_COUNT(providers) && !keys->id; i++)
        if (!providers[i](&s))
            return false;
    return true;
}
