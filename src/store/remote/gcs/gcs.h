/* Google Cloud Storage, through its JSON API: gs://BUCKET/KEY. */
#ifndef CKPT_STORE_REMOTE_GCS_GCS_H
#define CKPT_STORE_REMOTE_GCS_GCS_H

#include "store/remote/service.h"

extern const ckpt_service_kind ckpt_gcs_kind;

#endif
