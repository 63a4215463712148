/* What the tests of the GCS service share. */
#ifndef TESTS_STORE_REMOTE_GCS_FIXTURE_H
#define TESTS_STORE_REMOTE_GCS_FIXTURE_H

#include <errno.h>

#include "store/remote/gcs/gcs.h"
#include "support/mock.h"

#define GCS_SUITE(name) TestSuite(name, .init = sandbox_enter, .fini = gcs_leave, .timeout = 300)
void gcs_leave(void);

/* Starts the mock as an endpoint that is sent credentials. */
mock *gcs_start(const char *settings);

/* gs://bucket. It closes the one opened before. NULL with a failure. */
ckpt_service *gcs_try_open(ckpt_service_settings settings, ckpt_failure *failure);
ckpt_service *gcs_open(void);

ckpt_object gcs_stat(ckpt_service *service, const char *key);

/* Of a `stat` that must fail. */
ckpt_failure gcs_stat_failure(ckpt_service *service, const char *key);

/* All the mock's secrets begin with "hush", and none may be in the text. */
void gcs_expect_failure(ckpt_failure failure, int error, const char *says);

#endif
