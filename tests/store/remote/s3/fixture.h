/* The S3 service, open on the mock's one bucket. */
#ifndef TESTS_STORE_REMOTE_S3_FIXTURE_H
#define TESTS_STORE_REMOTE_S3_FIXTURE_H

#include <errno.h>

#include "store/remote/s3/s3.h"
#include "support/mock.h"

typedef struct {
    mock *server;
    ckpt_service_settings settings;
    ckpt_service *service;
    ckpt_failure failure;
} test_bucket;

/* Criterion gives each test a process, so this belongs to one test. */
extern test_bucket bucket;

void bucket_leave(void);
#define BUCKET_SUITE(name)                                                                         \
    TestSuite(name, .init = sandbox_enter, .fini = bucket_leave, .timeout = 300)

/* Starts the mock, sets its endpoint and keys, and opens the service. */
void bucket_start(const char *settings);

/* Anew, so that nothing learnt so far is remembered. The mock's log and faults are reset. */
void bucket_reopen(void);

ckpt_bytes random_content(size_t size);
ckpt_sums crcs_of(ckpt_bytes content);

bool bucket_stat(const char *key, ckpt_object *object);
ckpt_object stat_of(const char *key);

/* Both look at `bucket.failure` and clear it. */
#define EXPECT_DONE(call) expect_outcome(call, 0, "", __LINE__)
#define EXPECT_FAILURE(call, error, says) expect_outcome(call, error, says, __LINE__)
void expect_outcome(bool is_done, int error, const char *says, int line);

#define EXPECT_REQUESTS(pattern, count)                                                            \
    cr_assert_eq(mock_count(bucket.server, pattern), count, "%s", mock_log(bucket.server))

#endif
