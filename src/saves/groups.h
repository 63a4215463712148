/*
 * A group is all that has one step in its name within one folder: "step_9.pt" and "step_9.json", or
 * the folder "step_9" with its contents. The listing shows the groups before any file is opened, so
 * a check of a run's structure can leave closed those that it does not need.
 */
#ifndef CKPT_SAVES_GROUPS_H
#define CKPT_SAVES_GROUPS_H

#include "engine/report.h"
#include "engine/request.h"
#include "saves/names.h"

typedef struct {
    const char *key;
    ckpt_save_step step; /* of no kind if it goes by a date */
    uint64_t stamp;      /* changes with any of its files */
    uint64_t size;

    /* These two leave out logs, samples and the like. */
    uint64_t shape; /* shared by groups whose names differ only in numbers; 0 if none is left */
    uint64_t saved_size;

    bool is_closed;
    bool is_unlisted; /* in part, which has been reported, so it must stay open */
    bool is_copied;   /* see ckpt_groups_copy */

    /* For whoever chooses. */
    bool is_edge, has_sound_save, has_other_save, is_reported;
} ckpt_group;

typedef struct {
    const char *folder; /* as reports show it */
    CKPT_LIST(ckpt_group *) all;
    ckpt_map by_key;
} ckpt_groups;

typedef void ckpt_group_chooser(void *context, ckpt_groups *groups);

/*
 * Checks the structure of a run's folder, but for the groups that `choose` closes once the walk has
 * found them. They live in `arena`; set their folder first. One that turns out to lie in an
 * artifact that reaches into it counts as open afterwards.
 */
ckpt_error ckpt_groups_check(ckpt_request request, const char *target, ckpt_arena *arena,
                             ckpt_groups *groups, ckpt_group_chooser *choose, void *context,
                             ckpt_report **report);

/* The group that a path is or lies in, or NULL. `is_itself` may be NULL. */
ckpt_group *ckpt_group_at(const ckpt_groups *groups, const char *path, bool *is_itself);

/* Whether each artifact of a group has all its files there, so that groups can be checked apart. */
bool ckpt_groups_are_apart(const ckpt_groups *groups, const ckpt_report *report);

/* Adds to a report what another says of the groups that are marked for it, and sorts it. */
void ckpt_groups_copy(const ckpt_groups *groups, const ckpt_report *from, ckpt_report *to,
                      const ckpt_options *options);

#endif
