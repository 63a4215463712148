/* What the tests of gate, push, pull and --against share. Transfers are freed by the next one. */
#ifndef TESTS_TRANSFER_UPLOADING_H
#define TESTS_TRANSFER_UPLOADING_H

#include "seal/sealed.h"
#include "support/mock.h"

#define TF_RUN "tensorflow/good-checkpoint"
#define TF_DATA(step) "ckpt-" #step ".data-00000-of-00001"

/* One part and a little. */
#define TWO_PARTS (8 * CKPT_MIB + 1000)

void uploading_leave(void);
#define UPLOAD_SUITE(name)                                                                         \
    TestSuite(name, .init = sandbox_enter, .fini = uploading_leave, .timeout = 300)

/* s3://bucket is then the folder "bucket", and resume tokens go to the folder "state". */
mock *serve_s3(const char *settings);
mock *serve_gcs(const char *settings); /* the same for gs://bucket */

/* These demand the exit status. */
const ckpt_transfer *push(const char *target, const char *url, unsigned flags, int status);
const ckpt_transfer *pull(const char *source, const char *folder, unsigned flags, int status);
const ckpt_transfer *compare(const char *copy, const char *original, int status);
ckpt_transfer *gate(const char *target, const char *destination, int status);

/* `says` is part of its message, or NULL. */
void expect_fate(const ckpt_transfer *transfer, const char *path, ckpt_transfer_outcome outcome,
                 const char *says);
void expect_part(const char *text, const char *part);

/* Of two folders, hidden files included. */
void expect_equal(const char *a, const char *b);

/* "PUT a/b\nDELETE c\n": the writes that succeeded, in the order in which the server did them. */
const char *writes(mock *server);

/* "a b/c ": the files below a folder, sorted. */
const char *files_in(const char *folder);

#endif
