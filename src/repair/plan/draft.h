/* What a file would hold after a repair: its own bytes, with patches laid over them. */
#ifndef CKPT_REPAIR_PLAN_DRAFT_H
#define CKPT_REPAIR_PLAN_DRAFT_H

#include "repair/sources/bytes.h"

/* Sorts the ranges, and joins those that touch. */
void ckpt_ranges_merge(ckpt_ranges *ranges);

/* Of merged ranges: the index of the first that ends after `offset`. */
size_t ckpt_ranges_find(const ckpt_ranges *ranges, uint64_t offset);

/* What merged ranges leave of `whole`. */
ckpt_ranges ckpt_ranges_gaps(ckpt_arena *arena, const ckpt_ranges *ranges, ckpt_range whole);

uint64_t ckpt_ranges_size(const ckpt_ranges *ranges);

typedef struct {
    ckpt_range range;
    const ckpt_source *source;
    uint64_t from;      /* where in the source the range's first byte is */
    const char *origin; /* for the plan: "from parity" */
} ckpt_patch;

/* Past the end of `base`, what no patch covers reads as zeros. Set `source.size` freely. */
typedef struct {
    ckpt_source source;
    const ckpt_source *base;
    CKPT_LIST(ckpt_patch) patches; /* in order and apart */
} ckpt_draft;

ckpt_draft ckpt_draft_make(const ckpt_source *base);

/* A copy that can be changed without changing the original. The arena shows a failure. */
ckpt_draft ckpt_draft_copy(ckpt_arena *arena, const ckpt_draft *draft);

/* Lays a patch over whatever is there, and makes the draft long enough for it. */
void ckpt_draft_patch(ckpt_arena *arena, ckpt_draft *draft, ckpt_patch patch);

/* The merged ranges, within the draft's size, that are patched or lie past the end of its base. */
ckpt_ranges ckpt_draft_changes(ckpt_arena *arena, const ckpt_draft *draft);

static inline bool ckpt_draft_is_plain(const ckpt_draft *draft)
{
    return draft->patches.count == 0 && draft->source.size == draft->base->size;
}

/*
 * Appends the runs within `range` in which `other` differs from `ours` or goes on past its end.
 * Runs that lie close together are one. Returns 0 or an errno value.
 */
int ckpt_find_differences(ckpt_arena *arena, const ckpt_source *ours, const ckpt_source *other,
                          ckpt_range range, ckpt_ranges *runs);

/* The runs in which another version differs, in a few groups that are each taken or left. */
typedef struct {
    const ckpt_source *other;
    const char *origin;
    ckpt_ranges runs;
    uint8_t *groups; /* of each run */
    unsigned group_count;
} ckpt_choices;

/* Splits the runs at their widest gaps. The more bytes a test reads, the fewer the groups. */
void ckpt_choices_group(ckpt_arena *arena, ckpt_choices *choices, uint64_t cost);

/* Patches in the groups whose bits are in `set`. */
void ckpt_choices_apply(ckpt_arena *arena, const ckpt_choices *choices, unsigned set,
                        ckpt_draft *draft);

/* The set of groups after `set`, the smaller sets first; 0 starts and ends the sequence. */
unsigned ckpt_next_choice(unsigned set, unsigned group_count);

#endif
