/* The members of ckpt_service, which service.h describes. */
#ifndef CKPT_STORE_REMOTE_S3_OPERATIONS_H
#define CKPT_STORE_REMOTE_S3_OPERATIONS_H

#include "store/remote/s3/client.h"

bool ckpt_s3_list(ckpt_service *service, ckpt_arena *arena, const char *prefix,
                  ckpt_object_visitor *visit, void *context, ckpt_failure *failure);
bool ckpt_s3_list_deep(ckpt_service *service, ckpt_arena *arena, const char *prefix,
                       ckpt_object_visitor *visit, void *context, ckpt_failure *failure);
bool ckpt_s3_stat(ckpt_service *service, ckpt_arena *arena, const char *key, ckpt_object *object,
                  ckpt_failure *failure);
bool ckpt_s3_read(ckpt_service *service, ckpt_arena *arena, const char *key,
                  const ckpt_object *object, uint64_t offset, void *buffer, size_t size,
                  ckpt_failure *failure);
bool ckpt_s3_read_whole(ckpt_service *service, ckpt_arena *arena, const char *key,
                        ckpt_object *object, void *buffer, ckpt_failure *failure);
bool ckpt_s3_put(ckpt_service *service, ckpt_arena *arena, const ckpt_put_request *put_request,
                 ckpt_failure *failure);
bool ckpt_s3_stage(ckpt_service *service, ckpt_arena *arena, const ckpt_put_request *put_request,
                   ckpt_bytes *staged, ckpt_failure *failure);
bool ckpt_s3_abort(ckpt_service *service, ckpt_arena *arena, const char *key,
                   const char *resume_token, ckpt_failure *failure);
bool ckpt_s3_remove(ckpt_service *service, ckpt_arena *arena, const char *key, const char *version,
                    ckpt_failure *failure);
bool ckpt_s3_copy(ckpt_service *service, ckpt_arena *arena, const ckpt_copy_request *request,
                  ckpt_failure *failure);

/* What the ways of making an object share. */

#define CKPT_S3_PARTS_START                                                                        \
    "<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">"
#define CKPT_S3_PARTS_END "</CompleteMultipartUpload>"

/* From then on, `stat` takes a denial of the key for what it is. */
void ckpt_s3_note_written(ckpt_s3 *s3, const char *key);

/* `id` is escaped. An upload that is gone is no failure. */
bool ckpt_s3_abort_upload(ckpt_s3 *s3, ckpt_arena *arena, const char *key, const char *id,
                          ckpt_failure *failure);

bool ckpt_s3_put_in_parts(ckpt_s3 *s3, ckpt_arena *arena, const ckpt_put_request *put_request,
                          ckpt_failure *failure);

/* The places in a call's headers that the next two functions fill. */
enum { CKPT_S3_MD5_HEADER = CKPT_S3_MAX_HEADERS - 2, CKPT_S3_CONDITION_HEADER };

/*
 * Sends a call whose body is the request's from `start` on, and has the CRCs `sums`, so that the
 * store refuses any other bytes.
 */
bool ckpt_s3_send_payload(ckpt_s3 *s3, ckpt_arena *arena, const ckpt_put_request *put_request,
                          uint64_t start, const ckpt_sums *sums, ckpt_s3_call *call,
                          ckpt_failure *failure);

/* Sends the call that makes the object, if the key still holds what the request replaces. */
bool ckpt_s3_send_commit(ckpt_s3 *s3, ckpt_arena *arena, const ckpt_put_request *put_request,
                         ckpt_s3_call *call, ckpt_failure *failure);

/*
 * After the write that makes the object has failed. If an earlier attempt's reply was lost, the
 * object is there all the same: then this clears `failure` and returns true. Where the store has
 * no checksum to tell by, the failure is ESTALE, and the caller may read the object back.
 */
bool ckpt_s3_has_arrived(ckpt_s3 *s3, ckpt_arena *arena, const ckpt_put_request *put_request,
                         const ckpt_s3_call *call, ckpt_failure *failure);

/* The kind of the file's own CRCs, unless that could not tell it from another save's. */
ckpt_s3_algorithm ckpt_s3_preferred(const ckpt_put_request *put_request);

#define CKPT_S3_PROOF_HEADER "x-amz-meta-" CKPT_PROOF_NAME

/* For the call that begins an object. It has no value if the request has no proof. */
ckpt_header ckpt_s3_proof_header(const ckpt_s3 *s3, ckpt_arena *arena,
                                 const ckpt_put_request *put_request);

#define CKPT_S3_BINARY ((ckpt_header){"content-type", "application/octet-stream"})

#endif
