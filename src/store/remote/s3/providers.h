/* Where keys for AWS come from. */
#ifndef CKPT_STORE_REMOTE_S3_PROVIDERS_H
#define CKPT_STORE_REMOTE_S3_PROVIDERS_H

#include "store/remote/s3/profile.h"
#include "store/remote/s3/sign.h"

/* Tries each source in botocore's order. Finding none is no failure: `keys->id` is then NULL. */
CKPT_MUST_USE bool ckpt_aws_find_keys(ckpt_http *http, ckpt_arena *arena, bool may_ask_instance,
                                      ckpt_s3_keys *keys, ckpt_failure *failure);

/* What a credential process, a container's agent or an instance gives. */
CKPT_MUST_USE bool ckpt_aws_parse_json_keys(ckpt_arena *arena, ckpt_bytes text, ckpt_s3_keys *keys);

/* What AssumeRoleWithWebIdentity gives. */
CKPT_MUST_USE bool ckpt_aws_parse_role_keys(ckpt_arena *arena, ckpt_bytes text, ckpt_s3_keys *keys);

/* Keys cross plain HTTP only from loopback, or from the agents of ECS and EKS. */
bool ckpt_aws_trusts_container_url(const char *url);

/* By IMDSv2. No answer, or no role, leaves `keys` alone and is no failure. */
CKPT_MUST_USE bool ckpt_aws_ask_instance(ckpt_http *http, ckpt_arena *arena, const char *endpoint,
                                         ckpt_s3_keys *keys, ckpt_failure *failure);

#endif
