/* Sets of byte ranges, and where two versions of a file differ. */
#include <errno.h>

#include "repair/plan/draft.h"

enum {
    LEAST_GAP = 16,    /* in a stretch of garbage, a few bytes in a row are right by chance */
    MANY_RUNS = 65536, /* beyond this the gap widens, so that memory stays bounded */
    LEAST_GROUPS = 2,
    MOST_GROUPS = 6,
};

/* What may be read to try every choice among the groups. */
#define SEARCH_BUDGET (8 * CKPT_GIB)

static int by_offset(const void *a, const void *b)
{
    return ckpt_order(((const ckpt_range *)a)->offset, ((const ckpt_range *)b)->offset);
}

void ckpt_ranges_merge(ckpt_ranges *ranges)
{
    CKPT_SORT(ranges, by_offset);
    size_t kept = 0;
    CKPT_EACH (range, ranges) {
        ckpt_range *last = kept ? &ranges->items[kept - 1] : NULL;
        if (last && range->offset <= ckpt_range_end(*last))
            last->size = ckpt_max(last->size, ckpt_range_end(*range) - last->offset);
        else if (range->size)
            ranges->items[kept++] = *range;
    }
    ranges->count = kept;
}

size_t ckpt_ranges_find(const ckpt_ranges *ranges, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = ranges->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (ckpt_range_end(ranges->items[middle]) <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

ckpt_ranges ckpt_ranges_gaps(ckpt_arena *arena, const ckpt_ranges *ranges, ckpt_range whole)
{
    ckpt_ranges gaps = {0};
    uint64_t at = whole.offset;
    uint64_t end = ckpt_range_end(whole);
    for (size_t i = ckpt_ranges_find(ranges, at); at < end; i++) {
        ckpt_range next = i < ranges->count ? ranges->items[i] : (ckpt_range){end, 0};
        if (next.offset > at)
            (void)CKPT_PUSH(arena, &gaps, (ckpt_range){at, ckpt_min(next.offset, end) - at});
        at = ckpt_range_end(next);
    }
    return gaps;
}

uint64_t ckpt_ranges_size(const ckpt_ranges *ranges)
{
    uint64_t size = 0;
    CKPT_EACH (range, ranges)
        size += range->size;
    return size;
}

typedef struct {
    ckpt_arena *arena;
    const ckpt_source *other;
    ckpt_ranges *runs;
    size_t first_run;
    uint64_t position;
    uint8_t *theirs;
    int error;
} comparison;

static void add_run(comparison *both, ckpt_range run)
{
    ckpt_ranges *runs = both->runs;
    bool has_last = runs->count > both->first_run;
    ckpt_range *last = has_last ? &runs->items[runs->count - 1] : NULL;
    uint64_t gap = (uint64_t)LEAST_GAP << ckpt_min(4 * (runs->count / MANY_RUNS), 48);
    if (has_last && run.offset - ckpt_range_end(*last) < gap)
        last->size = ckpt_range_end(run) - last->offset;
    else if (!CKPT_PUSH(both->arena, runs, run))
        both->error = ENOMEM;
}

static bool compare_chunk(void *context, ckpt_bytes ours)
{
    comparison *both = context;
    both->error = ckpt_source_read(both->other, both->position, both->theirs, ours.size);
    bool differs = !both->error && memcmp(ours.data, both->theirs, ours.size) != 0;
    for (size_t at = 0; differs && at < ours.size; at++) {
        size_t start = at;
        while (at < ours.size && ours.data[at] != both->theirs[at])
            at++;
        if (at > start)
            add_run(both, (ckpt_range){both->position + start, at - start});
    }
    both->position += ours.size;
    return !both->error;
}

int ckpt_find_differences(ckpt_arena *arena, const ckpt_source *ours, const ckpt_source *other,
                          ckpt_range range, ckpt_ranges *runs)
{
    range = ckpt_range_overlap(range, (ckpt_range){0, other->size});
    ckpt_range shared = ckpt_range_overlap(range, (ckpt_range){0, ours->size});
    ckpt_source_prefetch(other, &range, 1);
    comparison both = {arena,         other,
                       runs,          runs->count,
                       shared.offset, malloc(ckpt_min(shared.size, CKPT_FEED_SIZE) + 1)};
    int error = both.theirs
                    ? ckpt_source_feed(ours, shared.offset, shared.size, compare_chunk, &both)
                    : ENOMEM;
    free(both.theirs);
    if (range.size > shared.size)
        add_run(&both, (ckpt_range){range.offset + shared.size, range.size - shared.size});
    return error ? error : both.error;
}

void ckpt_choices_group(ckpt_arena *arena, ckpt_choices *choices, uint64_t cost)
{
    const ckpt_ranges *runs = &choices->runs;
    unsigned most = MOST_GROUPS;
    while (most > LEAST_GROUPS && cost > SEARCH_BUDGET >> most)
        most--;
    uint8_t *groups = choices->groups = ckpt_arena_array(arena, runs->count + 1, 1);
    choices->group_count = groups ? (unsigned)ckpt_min(most, runs->count) : 0;
    for (unsigned made = 1; made < choices->group_count; made++) {
        size_t widest = 0;
        uint64_t width = 0;
        for (size_t i = 1; i < runs->count; i++) {
            uint64_t gap = runs->items[i].offset - ckpt_range_end(runs->items[i - 1]);
            if (groups[i] == groups[i - 1] && gap >= width) {
                widest = i;
                width = gap;
            }
        }
        for (size_t i = widest; i < runs->count; i++)
            groups[i]++;
    }
}

void ckpt_choices_apply(ckpt_arena *arena, const ckpt_choices *choices, unsigned set,
                        ckpt_draft *draft)
{
    for (size_t i = 0; choices->groups && i < choices->runs.count; i++) {
        ckpt_range run = choices->runs.items[i];
        if (set >> choices->groups[i] & 1)
            ckpt_draft_patch(arena, draft,
                             (ckpt_patch){run, choices->other, run.offset, choices->origin});
    }
}

unsigned ckpt_next_choice(unsigned set, unsigned group_count)
{
    unsigned end = 1U << group_count;
    for (int size = __builtin_popcount(set); size <= (int)group_count; size++, set = 0)
        while (++set < end)
            if (__builtin_popcount(set) == size)
                return set;
    return 0;
}
