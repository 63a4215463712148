/* The chosen profile of AWS's two settings files, and the variables that override it. */
#ifndef CKPT_STORE_REMOTE_S3_PROFILE_H
#define CKPT_STORE_REMOTE_S3_PROFILE_H

#include "net/http.h"

typedef struct {
    const char *section; /* its words joined by one space, without quotes */
    const char *key;     /* "s3.addressing_style" for one nested under "s3 =" */
    const char *value;
} ckpt_aws_line;

typedef CKPT_LIST(ckpt_aws_line) ckpt_aws_file;

/* Each section's heading gives a line with an empty key. What is not understood is passed over. */
ckpt_aws_file ckpt_aws_parse_file(ckpt_arena *arena, ckpt_bytes text);

/* Splits as a shell does, but expands nothing. The list ends with NULL; NULL for an open quote. */
const char *const *ckpt_aws_split_words(ckpt_arena *arena, const char *text);

typedef struct {
    const char *name;
    ckpt_aws_file credentials, config;
} ckpt_aws_profile;

/* A file that does not exist is empty, but a profile or a services section that is named must. */
CKPT_MUST_USE bool ckpt_aws_profile_load(ckpt_arena *arena, ckpt_aws_profile *profile,
                                         ckpt_failure *failure);

/* False if a variable names a settings file that is not there, which may have held the endpoint. */
CKPT_MUST_USE bool ckpt_aws_named_files_exist(ckpt_arena *arena, ckpt_failure *failure);

/* These give NULL for what is unset or empty. */

const char *ckpt_aws_in_credentials(const ckpt_aws_profile *profile, const char *key);
const char *ckpt_aws_in_config(const ckpt_aws_profile *profile, const char *key);

/* The variable, if one is named, else the key in either file. */
const char *ckpt_aws_setting(const ckpt_aws_profile *profile, const char *variable,
                             const char *key);

/* The endpoint configured for a service, from its variable and its key in a services section. */
const char *ckpt_aws_endpoint(const ckpt_aws_profile *profile, const char *variable,
                              const char *key);

/* "us-east-1" unless another is set. */
const char *ckpt_aws_region(const ckpt_aws_profile *profile);

enum { CKPT_AWS_REGION_SIZE = 64 };

/* Whether `text` may enter a host name and a signature as a region. */
bool ckpt_aws_is_region(const char *text);

/* The domain under which the services of a region live. */
const char *ckpt_aws_domain(const char *region);

#endif
