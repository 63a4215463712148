#include <unistd.h>

#include "split/split.h"
#include "store/local/pipe.h"
#include "store/remote/remote.h"

static int compare_unclaimed(const void *a, const void *b)
{
    const ckpt_unclaimed_file *first = a;
    const ckpt_unclaimed_file *second = b;
    int order = ckpt_order(first->key, second->key);
    return order ? order : ckpt_order(second->is_adopted, first->is_adopted);
}

/* Threads note them in any order, and a retry must give the same bytes. */
static void tidy_unclaimed(ckpt_part *part)
{
    size_t kept = 0;
    CKPT_SORT(&part->unclaimed, compare_unclaimed);
    CKPT_EACH (file, &part->unclaimed)
        if (kept == 0 || part->unclaimed.items[kept - 1].key != file->key)
            part->unclaimed.items[kept++] = *file;
    part->unclaimed.count = kept;
}

/* How a part gets at the bytes may differ from node to node. */
static ckpt_options options_that_matter(const ckpt_options *given)
{
    ckpt_options options = *given;
    options.flags[CKPT_FLAG_DIRECT] = options.flags[CKPT_FLAG_INSTANCE_CREDENTIALS] = false;
    options.numbers[CKPT_NUMBER_THREADS] = options.numbers[CKPT_NUMBER_MAX_RATE] = 0;
    return options;
}

/* Leaves the report with nothing that could be taken for a verdict. */
static void pack(ckpt_split *split, ckpt_report *report)
{
    ckpt_part *part = &split->part;
    char directory[PATH_MAX];
    CKPT_EACH (spelling, &part->spellings)
        if ((*spelling)[0] != '/' && !ckpt_is_url(*spelling) && !part->directory)
            part->directory = ckpt_arena_string(&split->arena, getcwd(directory, sizeof directory));
    tidy_unclaimed(part);
    part->report = *report;
    report->part.payload = ckpt_part_encode(&report->arena, part);
    report->part.index = part->index;
    report->part.count = part->count;
    report->artifacts.count = report->unrecognised.count = report->hashes_matched = 0;
}

ckpt_error ckpt_split_check(ckpt_request request, const char *const *targets, size_t target_count,
                            size_t index, size_t count, ckpt_report **report)
{
    *report = NULL;
    bool is_valid =
        index < count && count <= CKPT_MOST_PARTS && !request.options.flags[CKPT_FLAG_LISTINGS];
    for (size_t i = 0; i < target_count; i++)
        is_valid &= !ckpt_text_is(targets[i], CKPT_PIPE_NAME);
    if (!is_valid)
        return CKPT_ERROR_ARGUMENT;
    ckpt_split split;
    ckpt_split_init(&split, request.options.heap, count);
    split.part.index = index;
    split.part.options = options_that_matter(&request.options);
    split.loads = ckpt_arena_array(&split.arena, count, sizeof *split.loads);
    for (size_t i = 0; i < target_count; i++)
        (void)CKPT_PUSH(&split.arena, &split.part.spellings,
                        ckpt_target_shown(&split.arena, targets[i]));
    request.scheduler = &split.scheduler;
    ckpt_error error =
        split.loads ? ckpt_request_run(&request, targets, target_count, report) : CKPT_ERROR_MEMORY;
    if (*report)
        pack(&split, *report);
    if (*report && (split.arena.state || (*report)->arena.state)) {
        ckpt_report_free(*report);
        *report = NULL;
        error = CKPT_ERROR_MEMORY;
    }
    ckpt_split_release(&split);
    return error;
}
