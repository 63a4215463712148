/* Chooses the format for an entry, and has it describe the entry. For the engine. */
#ifndef CKPT_READER_DETECT_H
#define CKPT_READER_DETECT_H

#include "reader/job.h"

typedef struct {
    const ckpt_format *format; /* NULL if none bid */
    ckpt_score score;
    const char *name; /* in the current frame's scratch memory, or the entry's own */
} ckpt_detection;

#define CKPT_STAGE_BIT(stage) (1U << (stage))

/* The stages whose formats can make an artifact, or a part of one, of this entry. */
unsigned ckpt_stages_for(const ckpt_entry *entry);

/* Among the formats of `stages` in `bidders`, which ends with NULL. Needs a frame. */
ckpt_detection ckpt_detect_format(ckpt_job *job, ckpt_entry *entry,
                                  const ckpt_format *const *bidders, unsigned stages);

/* Before the bids: has a slow store send a small file whole, if its name promises a format. */
void ckpt_anticipate_bids(ckpt_job *job, ckpt_entry *entry, const ckpt_format *const *bidders,
                          unsigned stages);

void ckpt_describe(ckpt_job *job, const ckpt_format *format, const ckpt_subject *subject);

#endif
