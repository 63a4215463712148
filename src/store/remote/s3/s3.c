#include "store/remote/s3/s3.h"

#include <errno.h>

#include "base/text.h"
#include "net/settings.h"
#include "store/remote/s3/operations.h"

#define BUDGET (64 * CKPT_MIB)

static void release(ckpt_service *service)
{
    ckpt_s3_keyring_release(&((ckpt_s3 *)service)->keyring);
}

static bool configure(ckpt_service *service, const char *url, ckpt_service_settings *settings,
                      const char **key, ckpt_failure *failure)
{
    ckpt_s3 *s3 = (ckpt_s3 *)service;
    ckpt_arena *arena = &service->arena;
    arena->budget = BUDGET;
    ckpt_s3_keyring_init(&s3->keyring, service, settings->may_ask_instance);
    const char *name = strstr(url, "://") + strlen("://");
    size_t size = strcspn(name, "/");
    const char *bucket = ckpt_arena_printf(arena, "%.*s", (int)size, name);
    *key = name + size + (name[size] == '/');

    ckpt_aws_profile profile;
    if (!ckpt_aws_profile_load(arena, &profile, failure) ||
        (settings->writes && !ckpt_aws_named_files_exist(arena, failure)) ||
        !ckpt_s3_address_find(arena, &profile, bucket, &s3->address, failure))
        return false;
    const char *region = ckpt_aws_region(&profile);
    if (!ckpt_aws_is_region(region))
        return ckpt_failure_set(failure, EINVAL, "'%s' is not the name of a region", region);
    (void)snprintf(s3->region, sizeof s3->region, "%s", region);
    s3->writes = settings->writes;
    s3->pays = ckpt_text_is(ckpt_variable("AWS_REQUEST_PAYER"), "requester");
    s3->tests_checksums = s3->address.zone != NULL; /* a directory bucket refuses Content-MD5 */
    if (!ckpt_s3_encryption_load(arena, &s3->address, &s3->encryption, failure))
        return false;
    const char *bundle = ckpt_aws_setting(&profile, "AWS_CA_BUNDLE", "ca_bundle");
    if (bundle)
        settings->http.ca_bundle = ckpt_arena_string(arena, bundle);
    return true;
}

const ckpt_service_kind ckpt_s3_kind = {
    .size = sizeof(ckpt_s3),
    .operations = {.list = ckpt_s3_list,
                   .list_deep = ckpt_s3_list_deep,
                   .stat = ckpt_s3_stat,
                   .read = ckpt_s3_read,
                   .read_whole = ckpt_s3_read_whole,
                   .release = release,
                   .put = ckpt_s3_put,
                   .stage = ckpt_s3_stage,
                   .abort = ckpt_s3_abort,
                   .remove = ckpt_s3_remove,
                   .copy = ckpt_s3_copy},
    .configure = configure,
};
