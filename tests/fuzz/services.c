/* The actions whose files are replies of a service (script.h), credentials or resume tokens. */
#include <curl/curl.h>
#include <errno.h>

#include "fuzz/actions.h"
#include "fuzz/script.h"
#include "net/encoding.h"
#include "net/reply.h"
#include "net/url.h"
#include "store/local/disk.h"
#include "store/remote/gcs/credentials.h"
#include "store/remote/gcs/replies.h"
#include "store/remote/hub/hub.h"
#include "store/remote/rclone/rclone.h"
#include "store/remote/remote.h"
#include "store/remote/s3/providers.h"
#include "transfer/resume_token.h"

/* Nothing is ever sent there. */
#define ENDPOINT "http://127.0.0.1:1"

static void start(const fuzz_run *run)
{
    static const char *const variables[][2] = {{"AWS_ENDPOINT_URL_S3", ENDPOINT},
                                               {"AWS_ACCESS_KEY_ID", "dummy"},
                                               {"AWS_SECRET_ACCESS_KEY", "dummy"},
                                               {"AWS_CONFIG_FILE", "/dev/null"},
                                               {"AWS_SHARED_CREDENTIALS_FILE", "/dev/null"},
                                               {"AWS_PROFILE", ""},
                                               {"AWS_EC2_METADATA_DISABLED", "true"},
                                               {"STORAGE_EMULATOR_HOST", ENDPOINT},
                                               {"NO_GCE_CHECK", "true"},
                                               {"HF_ENDPOINT", ENDPOINT},
                                               {"HF_TOKEN", "dummy"},
                                               {"CKPTCHECK_HTTP_ATTEMPTS", "1"}};
    static bool is_set_up;
    for (size_t i = 0; !is_set_up && i < CKPT_COUNT(variables); i++)
        FUZZ_REQUIRE(setenv(variables[i][0], variables[i][1], true) == 0);
    FUZZ_REQUIRE(is_set_up || curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK);
    is_set_up = true;
    fuzz_script_start(run->input);
}

static void check_url(const fuzz_run *run, const char *url)
{
    start(run);
    run->options->flags[CKPT_FLAG_LISTINGS] = true;
    fuzz_check(run, url);
    fuzz_script_stop();
    /* Failing, a request is repeated or left out, and then gets another reply than before. */
    run->outcome->exit_status = -1;
}

static void in_turn(void *context, size_t count, void (*step)(void *, size_t), void *argument)
{
    (void)context;
    for (size_t i = 0; i < count; i++)
        step(argument, i);
}

static void keep_resume_token(void *context, const char *text)
{
    FUZZ_REQUIRE(!text || !strchr(text, '\n'));
    ckpt_resume_token_keep(context, text);
}

static ckpt_sums sums_of(ckpt_bytes bytes)
{
    return (ckpt_sums){true,
                       true,
                       true,
                       ckpt_crc_update(CKPT_CRC32, 0, bytes),
                       ckpt_crc32c(0, bytes),
                       ckpt_crc64_update(0, bytes)};
}

/*
 * An upload in two parts; if it is left open, it is resumed and then given up. The first file may
 * be the resume token that an earlier run has stored.
 */
static void upload(const fuzz_run *run, const char *url)
{
    start(run);
    ckpt_failure failure = {0};
    const char *key;
    ckpt_service_settings settings = {.heap = run->options->heap, .writes = true};
    ckpt_service *service = ckpt_service_open(url, &settings, &key, &failure);
    ckpt_resume_token resume_token = {run->arena, .descriptor = CKPT_NO_DESCRIPTOR,
                                      .subject = "3 2 crc -"};
    FUZZ_REQUIRE(ckpt_resume_token_parse(&resume_token, run->bytes) || !resume_token.text);
    const ckpt_sums parts[] = {sums_of(CKPT_LITERAL("ab")), sums_of(CKPT_LITERAL("c"))};
    ckpt_put_request put_request = {.key = key,
                                    .body = ckpt_source_of(CKPT_LITERAL("abc")),
                                    .sums = sums_of(CKPT_LITERAL("abc")),
                                    .parts = parts,
                                    .part_size = 2,
                                    .preferred = CKPT_CRC32C,
                                    .in_parallel = in_turn,
                                    .keep_resume_token = keep_resume_token,
                                    .context = &resume_token};
    ckpt_arena arena;
    ckpt_arena_init(&arena, settings.heap, CKPT_UNKNOWN);
    if (service && resume_token.is_stale) {
        service->abort(service, &arena, key, resume_token.text, &(ckpt_failure){0});
        ckpt_resume_token_keep(&resume_token, NULL);
    }
    for (int round = 0; service && round < 2 && (round == 0 || resume_token.text); round++) {
        put_request.resume_token = resume_token.text;
        failure = (ckpt_failure){0};
        FUZZ_REQUIRE(service->put(service, &arena, &put_request, &failure) || failure.error);
    }
    if (service && resume_token.text)
        service->abort(service, &arena, key, resume_token.text, &(ckpt_failure){0});
    ckpt_arena_release(&arena);
    ckpt_service_free(service);
    fuzz_script_stop();
}

static void s3(const fuzz_run *run)
{
    check_url(run, "s3://bucket/");
}

static void gcs(const fuzz_run *run)
{
    check_url(run, "gs://bucket/");
}

static void hub(const fuzz_run *run)
{
    check_url(run, "hf://org/name");
}

static void web(const fuzz_run *run)
{
    check_url(run, ENDPOINT "/m");
}

static void s3_upload(const fuzz_run *run)
{
    upload(run, "s3://bucket/m");
}

static void gcs_upload(const fuzz_run *run)
{
    upload(run, "gs://bucket/m");
}

/* All that is parsed on the way to a request: URLs, settings, and the replies that bring keys. */
static void credentials(const fuzz_run *run)
{
    ckpt_arena *arena = run->arena;
    const char *text = ckpt_arena_text(arena, run->bytes);
    ckpt_aws_parse_file(arena, run->bytes);
    ckpt_aws_split_words(arena, text);
    ckpt_aws_trusts_container_url(text);
    ckpt_url_resolve(arena, ENDPOINT "/a/b", ckpt_target_shown(arena, text));
    ckpt_time_from_iso(text);
    ckpt_proof proof =
        ckpt_proof_parse(text, &(ckpt_proof_subject){"b", "k", 100, &CKPT_ALL_CRCS, "7"});
    for (size_t i = 0; i < CKPT_PROOF_EXCEPTIONS; i++)
        FUZZ_REQUIRE(ckpt_fits(proof.exceptions[i].offset, proof.exceptions[i].size, 100));
    ckpt_time_from_http(text);
    ckpt_s3_keys keys = {0};
    ckpt_gcs_token token;
    ckpt_gcs_credentials found = {0};
    ckpt_hub_address address;
    ckpt_failure failure = {0};
    if (ckpt_aws_parse_json_keys(arena, run->bytes, &keys) ||
        ckpt_aws_parse_role_keys(arena, run->bytes, &keys))
        FUZZ_REQUIRE(keys.id && keys.secret && !strpbrk(keys.id, "\r\n"));
    if (ckpt_gcs_parse_token(arena, run->bytes, &token))
        FUZZ_REQUIRE(!strpbrk(token.text, "\r\n"));
    if (ckpt_is_url(text) && ckpt_hub_parse_url(arena, text, &address))
        FUZZ_REQUIRE(address.repository && address.revision && address.key);
    FUZZ_REQUIRE(ckpt_gcs_parse_credentials(arena, run->bytes, "file", &found, &failure) ||
                 failure.error);
    FUZZ_REQUIRE(
        !strcmp(ckpt_url_unescape(arena, ckpt_bytes_of(ckpt_url_escape(arena, text))), text));
}

/* The head of a reply as it comes over the wire, and all that is read from one for any service. */
static void head(const fuzz_run *run)
{
    ckpt_reply reply = {.url = ENDPOINT "/a/b"};
    ckpt_bytes body = ckpt_reply_parse_head(run->arena, run->bytes, &reply);
    FUZZ_REQUIRE(ckpt_bytes_ends(run->bytes, body) && reply.status >= 0 && reply.status <= 999);
    CKPT_EACH (header, &reply.headers)
        FUZZ_REQUIRE(!strpbrk(header->name, ":\r\n") && !strpbrk(header->value, "\r\n"));
    reply.body = body;
    ckpt_failure failure = {0};
    FUZZ_REQUIRE(ckpt_reply_wait(&reply) >= 0);
    FUZZ_REQUIRE(ckpt_reply_is_range(&reply, 3, 4, 10, &failure) ? body.size == 4 : failure.error);
    const char *next =
        ckpt_reply_is_redirect(&reply) ? ckpt_reply_location(run->arena, &reply, &failure) : NULL;
    FUZZ_REQUIRE(!next || (ckpt_url_is_http(next) && !strpbrk(next, " \t\r\n")));
}

/* The bytes as each thing that is read of rclone: a target, its log, an answer and an error. */
static void rclone(const fuzz_run *run)
{
    ckpt_arena *arena = run->arena;
    const char *text = ckpt_arena_text(arena, run->bytes);
    ckpt_rclone_address given, shown;
    if (ckpt_rclone_parse_url(arena, text, &given)) {
        const char *url = ckpt_rclone_shown(arena, text);
        FUZZ_REQUIRE(arena->state ||
                     (ckpt_rclone_parse_url(arena, url, &shown) &&
                      !strcmp(shown.remote, given.shown) && !strcmp(shown.key, given.key)));
        ckpt_rclone_with_secrets(arena, url, text);
    }
    FUZZ_REQUIRE(ckpt_rclone_port_in(run->bytes) <= UINT16_MAX);
    const ckpt_json *answer = ckpt_json_from_bytes(arena, run->bytes);
    ckpt_rclone_item item;
    CKPT_JSON_EACH (each, ckpt_json_member(answer, "list"))
        FUZZ_REQUIRE(!ckpt_rclone_parse_item(each, &item) || item.object.size <= INT64_MAX);
    FUZZ_REQUIRE(!ckpt_rclone_parse_item(ckpt_json_member(answer, "item"), &item) || item.name);
    ckpt_failure failure = {0};
    ckpt_rclone_fail(arena, &(ckpt_reply){500, .body = run->bytes}, &failure);
    FUZZ_REQUIRE(failure.error && failure.error != ENOENT);
}

const fuzz_action fuzz_services[] = {
    {"s3", s3},         {"s3-upload", s3_upload},
    {"gcs", gcs},       {"gcs-upload", gcs_upload},
    {"hub", hub},       {"web", web},
    {"rclone", rclone}, {"credentials", credentials},
    {"head", head},     {NULL},
};
