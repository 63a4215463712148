/* Describes any archive or compressed file that is read from start to end. */
#ifndef CKPT_DATA_WALKED_H
#define CKPT_DATA_WALKED_H

#include "reader/format.h"

void ckpt_describe_walked(ckpt_job *job, ckpt_entry *file, bool expects_tar);

#endif
