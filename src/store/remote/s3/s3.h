/* Amazon S3 and the stores that speak its protocol, as s3://BUCKET/KEY. */
#ifndef CKPT_STORE_REMOTE_S3_H
#define CKPT_STORE_REMOTE_S3_H

#include "store/remote/service.h"

extern const ckpt_service_kind ckpt_s3_kind;

#endif
