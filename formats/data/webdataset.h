/*
 * Tells a WebDataset shard from other tars, by the names of its members in order. Those of one
 * sample follow each other, and share what precedes the first dot of the name: the key.
 */
#ifndef CKPT_DATA_WEBDATASET_H
#define CKPT_DATA_WEBDATASET_H

#include "base/list.h"

/* It starts zeroed. */
typedef struct {
    bool is_refuted;
    uint64_t sample_count;
    ckpt_buffer key;      /* of the current sample */
    ckpt_buffer fields;   /* of that sample, each followed by a NUL */
    const char *repeated; /* the first member whose field its sample has already */
} ckpt_samples;

void ckpt_samples_add(ckpt_samples *samples, ckpt_arena *arena, const char *path);

static inline bool ckpt_samples_are_dataset(const ckpt_samples *samples)
{
    return !samples->is_refuted && samples->sample_count > 1;
}

/* Pictures, sound, labels and tables: no format is interested in such a name. */
bool ckpt_is_inert_name(const char *path);

#endif
