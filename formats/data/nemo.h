/*
 * What NeMo wants of the tar that it calls NAME.nemo
 * (nemo/core/connectors/save_restore_connector.py):
 *
 *     model_config.yaml      which cites other members as nemo:HEX_NAME
 *     model_weights.ckpt     or a folder model_weights, or one such file in each rank's folder
 *
 * The members themselves are checked as in any tar.
 */
#ifndef CKPT_DATA_NEMO_H
#define CKPT_DATA_NEMO_H

#include "reader/format.h"

/* `members` holds all of a sound tar. Does nothing unless the file is named as NeMo's. */
void ckpt_nemo_check(ckpt_job *job, ckpt_entry *file, const ckpt_store *members);

#endif
