/* What happens to a job once it is described, in this order. */
#ifndef CKPT_ENGINE_CONCLUDE_H
#define CKPT_ENGINE_CONCLUDE_H

#include "engine/scanner.h"
#include "engine/survey.h"

enum {
    CKPT_PAGE_SIZE = 4096,
    CKPT_ZERO_SLACK = 8,      /* so many bytes beside a run of zeros may be zero by chance */
    CKPT_MOST_ZERO_RUNS = 16, /* in one piece: enough to tell holes from a sparse tensor */
};

/* All of the steps below, for a job that is described. */
void ckpt_conclude(ckpt_job *job);

/* The same in stages. The first adds the last extents, and may choose the scanner for the store. */
void ckpt_prepare(ckpt_job *job);
ckpt_scanner *ckpt_scanner_for(ckpt_job *job);
void ckpt_conclude_with(ckpt_job *job, ckpt_scanner *scanner);

/* Whether the request has a filter on the scan, and that names the file. */
bool ckpt_filter_selects(const ckpt_job *job, const ckpt_entry *file);

/* By file and place. */
void ckpt_sort_slots(ckpt_job *job);

/* Sorts the slots, and flags those that pass the end of their file. */
void ckpt_flag_lost_extents(ckpt_job *job);

/* Puts the findings from `first` on, which threads made, in order. */
void ckpt_tidy_findings(ckpt_job *job, size_t first);

/* Holds what the scan found against the stored checksums, and works out what they cover. */
void ckpt_compare_checksums(ckpt_job *job);

/*
 * The files that matched a hash, each once however many records have it. With `counts`, only those
 * whose first such slot it accepts.
 */
uint64_t ckpt_count_matched_files(const ckpt_job *job,
                                  bool (*counts)(const void *context, const ckpt_slot *slot),
                                  const void *context);

void ckpt_flag_values(ckpt_job *job);
void ckpt_flag_zeros(ckpt_job *job, ckpt_zero_runs *zeros);

/* Has the records judge their expectations. */
void ckpt_judge_expectations(ckpt_job *job);

/* Replaces the findings if the artifact is being written or deleted. */
void ckpt_look_again(ckpt_job *job);

/* Names the causes of errors. */
void ckpt_diagnose(ckpt_job *job);

/* Applies the user's rules, sums up floods, and copies the result into the report. `scanner` may be
 * NULL. */
void ckpt_publish(ckpt_job *job, ckpt_scanner *scanner);

/* The path that its artifact has in the report. */
const char *ckpt_job_path(const ckpt_job *job, ckpt_arena *arena);

static inline ckpt_entry *ckpt_slot_file(const ckpt_job *job, const ckpt_slot *slot)
{
    return job->members.items[slot->member].entry;
}

/* Changes with any write, rename or change of mode, which may leave the mtime as it was. */
static inline uint64_t ckpt_touch_stamp(const ckpt_entry *entry)
{
    return ckpt_is_file(entry) ? (uint64_t)entry->stat.ctime : 0;
}

/* Parts of the steps above, which the merge of a split check takes too. */
int ckpt_compare_zero_runs(const void *a, const void *b);
uint64_t ckpt_element_count(const ckpt_tensor *tensor);
void ckpt_flag_bad_values(ckpt_job *job, const ckpt_slot *slot,
                          const ckpt_tensor_state *tensor_state);
bool ckpt_job_is_downgraded(const ckpt_job *job);
void ckpt_mark_reported(ckpt_entry *entry);
const char *ckpt_description(ckpt_arena *arena, const char *title, const char *unit, uint64_t count,
                             uint64_t tensor_count, uint64_t size);

/* Whether a record's finding is about a file outside the targets. The context is its job. */
bool ckpt_finding_is_out_of_scope(const ckpt_finding *finding, const void *context);

/* Whether a slot that was read in full agrees with its extent's CRC and hash. */
bool ckpt_slot_matches(const ckpt_slot *slot);

/* Whether the offset in a slot's file is well inside one of its tensor's rows. */
bool ckpt_splits_a_row(const ckpt_slot *slot, uint64_t offset);

/* Whether `repair` could reach the artifact, and has checksums to prove its work by. */
bool ckpt_job_is_mendable(const ckpt_job *job);

/* The mtime of the newest member. */
int64_t ckpt_job_mtime(const ckpt_job *job);

#endif
