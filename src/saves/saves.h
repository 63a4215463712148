/* The saves of a run's folder, as a check without payload shows them. */
#ifndef CKPT_SAVES_SAVES_H
#define CKPT_SAVES_SAVES_H

#include "engine/report.h"
#include "engine/request.h"
#include "saves/names.h"

/* One artifact, with companions such as an optimizer file of the same step; or a plain folder. */
typedef struct {
    const char *path;
    const char *load_path; /* the same, as its loader takes it */
    const char *series;    /* see ckpt_series_key */
    ckpt_strings targets;
    ckpt_save_step step;
    int64_t mtime; /* these three are of the weights and companions alone */
    uint64_t size, stamp;
    uint64_t other_stamp; /* of what else a plain folder holds */
    bool is_folder;
    bool is_plain;     /* a folder that nothing commits */
    bool is_declared;  /* its reader says that training can resume from it */
    bool is_temporary; /* by its name, whatever it holds */
    bool is_abandoned; /* a leftover, which is no save after all */
    bool has_weights;  /* or a file that was meant to hold them */
    bool holds_saves;  /* a folder with numbered saves of other steps than its own */
    bool is_unread;    /* some of it could not even be listed or opened */
    bool is_unopened;  /* only its name is known so far */
    bool looks_whole;  /* as far as structure and lengths tell */
} ckpt_save;

typedef CKPT_LIST(ckpt_save) ckpt_save_list;

struct ckpt_saves {
    ckpt_request request;
    ckpt_report *structure; /* of a check of the folder without payload */
    ckpt_arena arena;
    ckpt_map dangling; /* that report's dead links, by path */
    /* The run's own, the newest first; then those that only a watch checks, such as "best.pt". */
    ckpt_save_list list;
    size_t own_count;
    const char *error_text; /* see ckpt_saves_doubt */
};

/* gather.c */

/* All that its path tells of a save. */
ckpt_save ckpt_save_at(ckpt_arena *arena, const char *path);

/* Fills the list from the structure report, and sets the error if there are several runs. */
void ckpt_gather_saves(ckpt_saves *saves, const char *folder);

/* order.c */

/* A step that its files record beats its name's. */
ckpt_save_step ckpt_step_of(const ckpt_artifact *artifact);

/* The newest first. Those that have no place in the run's order go to `aside`. */
ckpt_save_list ckpt_order_saves(ckpt_arena *arena, ckpt_save_list all, ckpt_save_list *aside);

/* traces.c */

/* Why a folder without saves may not be a run that has never saved; otherwise NULL. */
const char *ckpt_why_not_fresh(ckpt_saves *saves, const char *folder);

/* A place at or above an absolute path that is listed as `wanted` but not as `mounted`, or NULL. */
const char *ckpt_unmounted_above(ckpt_arena *arena, const char *path, const char *wanted,
                                 const char *mounted);

/* saves.c */

ckpt_request ckpt_structure_request(ckpt_request request);
const ckpt_save *ckpt_predecessor(const ckpt_saves *saves, const ckpt_save *save,
                                  const ckpt_save *after);

/* As ckpt_saves_find. The request's manifest is not used. */
ckpt_error ckpt_saves_gather(ckpt_request request, const char *folder, ckpt_saves **found);

/* As ckpt_saves_check, for any save in the list. `manifest` may be NULL. */
ckpt_error ckpt_save_check(const ckpt_saves *saves, const ckpt_save *save, ckpt_manifest *manifest,
                           ckpt_report **report);

/* single.c: as ckpt_check_save. Without `previous`, the predecessor is that of `final_path`, if
 * any. */
ckpt_error ckpt_saves_check_one(ckpt_request request, const char *path, const char *final_path,
                                const char *previous, ckpt_report **report);

/* target.c: adds `shrunk` to the report of a target where a watch of its run would. */
ckpt_error ckpt_flag_shrunk_saves(ckpt_request request, const char *target,
                                  const ckpt_manifest *manifest, ckpt_report *report);

/* series.c */

/* What one save of a report means in the light of the others. */
void ckpt_relate_saves(ckpt_report *report, const ckpt_options *options);

/* A listener's `finish`: puts each save into its series, and relates them. */
void ckpt_series_finish(void *context, ckpt_run *run);

/* watch.c */

/* Whom a watch tells of each save. The functions after `tell` may be NULL. */
typedef struct {
    void *context;
    ckpt_watcher *tell;
    /* An empty manifest for the check of the next save to fill. */
    ckpt_manifest *(*prepare)(void *context);
    /*
     * Before a verdict is told; it may add findings. A save is the newest if no later one of the
     * run has been usable. False has it checked and told again after a pause.
     */
    bool (*settle)(void *context, ckpt_report *report, bool is_newest);
    /* In place of the steady clock, and of waiting on it for an event. In nanoseconds. */
    int64_t (*now)(void *context);
    void (*wait)(void *context, int64_t duration);
} ckpt_watch_client;

/* As ckpt_watch. */
ckpt_error ckpt_saves_watch(ckpt_request request, const char *folder,
                            const ckpt_watch_client *client);

/* shrinkage.c */

/* Adds `shrunk` if a save lacks files or tensors of the older one. Both reports have listings. */
void ckpt_flag_shrinkage(const ckpt_options *options, const ckpt_save *save, ckpt_report *report,
                         const ckpt_save *older, const ckpt_report *older_report);

#endif
