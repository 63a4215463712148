/* The saves of a run's folder, as a check without payload shows them. */
#ifndef CKPT_SAVES_SAVES_H
#define CKPT_SAVES_SAVES_H

#include "saves/groups.h"

#define CKPT_LARGE_FILE CKPT_MIB

typedef CKPT_LIST(ckpt_artifact *) ckpt_members;

/* One artifact, with companions such as an optimizer file of the same step; or a plain folder. */
typedef struct ckpt_save {
    const char *path;
    const char *load_path; /* the same, as its loader takes it */
    const char *series;    /* see ckpt_series_key */
    ckpt_strings targets;
    ckpt_save_step step;
    int64_t mtime; /* these three are of the weights and companions alone */
    uint64_t size, stamp;
    uint64_t other_stamp; /* of what else a plain folder holds */
    uint64_t touch_stamp; /* see ckpt_save_info */
    ckpt_members members;
    uint64_t unknown_size, large_unknown_size; /* of its unrecognised files, and the large ones */
    const char *empty_settings;                /* the name of one of those files; may be NULL */
    bool is_folder;
    bool is_in_series; /* its number is a step */
    bool is_by_step;   /* it has its place by that number, and not by its time */
    bool is_plain;     /* a folder that nothing commits */
    bool is_declared;  /* its reader says that training can resume from it */
    bool is_temporary; /* by its name, whatever it holds */
    bool is_abandoned; /* a leftover, which is no save after all */
    bool has_weights;  /* or a file that was meant to hold them */
    bool holds_saves;  /* a folder with numbered saves of other steps than its own */
    bool is_unread;    /* some of it could not even be listed or opened */
    bool is_unopened;  /* only its name is known so far */
    bool looks_whole;  /* as far as structure and lengths tell */
    bool is_told;      /* a watch has told its verdict */

    /* See baseline.c. */
    struct ckpt_save *baseline; /* may be NULL */
    const char *unread_before;  /* a save since that one, which could not be read */
    bool is_target;             /* it is being judged, and is not only there to be compared with */
    bool is_confirmed;          /* its payload has been read, so the next member is known */
    bool is_spoiled;            /* unusable, for what its structure does not show */
    bool is_shrunk;
} ckpt_save;

typedef CKPT_LIST(ckpt_save) ckpt_save_list;

typedef struct ckpt_line ckpt_line;

struct ckpt_saves {
    ckpt_request request;
    ckpt_report *structure; /* of a check of the folder without payload */
    ckpt_arena arena;
    ckpt_map dangling; /* that report's dead links, by path */
    /* The run's own, the newest first; then those that only a watch checks, such as "best.pt". */
    ckpt_save_list list;
    size_t own_count;
    const char *error_text;          /* see ckpt_saves_doubt */
    const char *directory;           /* that relative paths start in, if it exists; may be NULL */
    CKPT_LIST(ckpt_report *) opened; /* owned: of the saves that were known only by name */
    /* Reads the save that is being checked, in place of the engine; may be NULL. */
    ckpt_error (*read_save)(void *context, const ckpt_save *save, ckpt_report **report);
    void *context;
    bool is_linked;   /* each save has its baseline */
    bool has_spoiled; /* a baseline has turned out to be none */
    ckpt_map crowds;  /* see crowd.c */

    const char *target; /* the run's folder, as it was given */
    ckpt_groups groups;

    /* See window.c. */
    CKPT_LIST(ckpt_line) lines;
    size_t certain_count; /* no save that is still closed comes before so many */
    bool is_stuck;        /* more were needed, but could not be opened */
    ckpt_error failure;   /* why, unless the folder could not be read */
    ckpt_save stand_in;   /* for those */
};

/* slice.c */

typedef struct {
    struct {
        ckpt_artifact *items;
        size_t count;
    } artifacts;
    ckpt_strings unrecognised;
} ckpt_slice;

/* What lies below a folder, in a sorted report; for NULL, all of it. */
ckpt_slice ckpt_slice_of(const ckpt_report *report, const char *folder);

/* NULL if there is none. */
ckpt_artifact *ckpt_artifact_at(const ckpt_report *report, const char *path);

/* gather.c */

/* All that its path tells of a save. */
ckpt_save ckpt_save_at(ckpt_arena *arena, const char *path);

/* Fills the list from the structure report, and sets the error if there are several runs. */
void ckpt_gather_saves(ckpt_saves *saves, const char *folder);

/* order.c */

/* A step that its files record beats its name's. */
ckpt_save_step ckpt_step_of(const ckpt_artifact *artifact);

/* Whether its files show that the number in its name is a step. */
bool ckpt_records_its_step(const ckpt_artifact *artifact);

/* The newest first. Those that have no place in the run's order go to `aside`. */
ckpt_save_list ckpt_order_saves(ckpt_arena *arena, ckpt_save_list all, ckpt_save_list *aside);

/* traces.c */

/* Why a folder without saves may not be a run that has never saved; otherwise NULL. */
const char *ckpt_why_not_fresh(ckpt_saves *saves, const char *folder);

/* Whether all that the folder holds is what a kill during a run's first save leaves. */
bool ckpt_has_never_committed(ckpt_saves *saves, const char *folder);

/* A place at or above an absolute path that is listed as `wanted` but not as `mounted`, or NULL. */
const char *ckpt_unmounted_above(ckpt_arena *arena, const char *path, const char *wanted,
                                 const char *mounted);

/* find.c */

/* Fills the list, or sets the error, from the structure report of the groups' folder. */
void ckpt_find_saves(ckpt_saves *saves);

/* As ckpt_saves_find. The list has only the newest saves so far; see ckpt_saves_at. */
ckpt_error ckpt_saves_gather(ckpt_request request, const char *folder, ckpt_saves **found);

/* The same with all saves. Those unchanged since `previous`, which may be NULL, stay closed. */
ckpt_error ckpt_saves_refresh(ckpt_request request, const char *folder, ckpt_saves *previous,
                              ckpt_saves **found);

/* window.c */

/* A ckpt_group_chooser, whose context is the saves. */
void ckpt_open_newest(void *context, ckpt_groups *groups);

/* Opens saves until the first `count` and their baselines are known. True if the list has moved. */
bool ckpt_saves_reach(ckpt_saves *saves, size_t count);

/* One of the run's own, or NULL past the last. The list may move, but each keeps its index. */
ckpt_save *ckpt_saves_at(ckpt_saves *saves, size_t index);

/* crowd.c */

/* As ckpt_request_run, on the targets of one save. */
ckpt_error ckpt_save_run(ckpt_saves *saves, ckpt_request request, const ckpt_save *save,
                         ckpt_report **report);

/* saves.c */

/* Frees what it holds, but for the structure report. */
void ckpt_saves_release(ckpt_saves *saves);

/* For structure only. The user's rules on what counts as sound wait for the real check. */
ckpt_request ckpt_structure_request(ckpt_request request);

/* As ckpt_saves_check, for any save in the list. `manifest` may be NULL. */
ckpt_error ckpt_save_check(ckpt_saves *saves, ckpt_save *save, ckpt_manifest *manifest,
                           ckpt_report **report);

/* single.c */

/* One that the caller vouches for, whatever a reader or a temporary name would tell. */
ckpt_save ckpt_named_save(ckpt_arena *arena, const char *path);

/* Adds, unopened, what comes before the listed saves in their series. Returns a failure or NULL. */
const char *ckpt_add_earlier_saves(ckpt_saves *saves);

/* As ckpt_check_save_as, or with `previous` in place of `final_path`, as ckpt_check_save. */
ckpt_error ckpt_saves_check_one(ckpt_request request, const char *path, const char *final_path,
                                const char *previous, ckpt_report **report);

/* target.c */

/* Adds an artifact for each unrecognised file that is denied. */
void ckpt_flag_unrecognised(const ckpt_options *options, ckpt_report *report);

/* Adds that, `shrunk`, leftovers and where to resume to a sorted report. See `directory` above. */
ckpt_error ckpt_judge_targets(ckpt_request request, const char *directory,
                              const char *const *targets, size_t count, ckpt_report *report);

/* ckpt_request_run and then that: the check on which every verb's verdict rests. */
ckpt_error ckpt_check_targets(const ckpt_request *request, const char *const *targets, size_t count,
                              ckpt_report **report);

/* remains.c: those below the folder are leftovers, beside a newer usable save. */
void ckpt_judge_remains(ckpt_arena *arena, ckpt_report *report, const ckpt_options *options,
                        const char *folder);

/* series.c */

/* Makes it a leftover, with `reason` as its one finding. */
void ckpt_abandon(ckpt_report *report, const ckpt_options *options, ckpt_artifact *save,
                  ckpt_finding reason, const ckpt_artifact *later);

/* What one save of a report means in the light of the others. */
void ckpt_relate_saves(ckpt_report *report, const ckpt_options *options);

/* A listener's `finish`: puts each save into its series, and relates them. */
void ckpt_series_finish(void *context, ckpt_run *run);

/* watch.c */

typedef enum {
    CKPT_SETTLED,
    CKPT_SETTLED_REFUSED, /* for good, but a watch that is started again has yet to tell it */
    CKPT_SETTLED_LATER,   /* tell it, and after a pause check and tell it again */
    CKPT_SETTLED_AGAIN,   /* check it again at once, before anything is told */
} ckpt_settlement;

/* Whom a watch tells of each save. The functions after `tell` may be NULL. */
typedef struct {
    void *context;
    ckpt_watcher *tell;
    /* An empty manifest for the check of the next save to fill. */
    ckpt_manifest *(*prepare)(void *context);
    /*
     * Before a verdict is told; it may add findings. A save is the newest if no later one of the
     * run has been usable.
     */
    ckpt_settlement (*settle)(void *context, ckpt_report *report, bool is_newest);
    /* In place of the steady clock, and of waiting on it for an event. In nanoseconds. */
    int64_t (*now)(void *context);
    void (*wait)(void *context, int64_t duration);
} ckpt_watch_client;

/* As ckpt_watch. */
ckpt_error ckpt_saves_watch(ckpt_request request, const char *folder,
                            const ckpt_watch_client *client);

/* shrinkage.c */

/* The largest member. There must be one. */
ckpt_artifact *ckpt_main_artifact(const ckpt_save *save);

/* Never beside NULL, or if that is allowed. With the report of its members, it adds the finding. */
bool ckpt_is_shrunk(ckpt_saves *saves, const ckpt_save *save, const ckpt_save *older,
                    ckpt_report *report);

/* baseline.c */

/* By all that is known of it so far. */
bool ckpt_save_seems_usable(const ckpt_save *save);

/* Counts one of the report's unrecognised files as the save's. It borrows the path. */
void ckpt_save_add_unknown(ckpt_save *save, const ckpt_report *report, const char *path);

/* Makes a slice of the report its members. */
void ckpt_save_take(ckpt_arena *arena, ckpt_save *save, const ckpt_report *report,
                    ckpt_slice slice);

/* Whether an older save of this size is unlikely to hold more than one of `newer_size`. */
bool ckpt_is_alike(uint64_t size, uint64_t newer_size);

/* Links a listed save, and reads its baseline if `seen`, the same save, is shrunk beside it. */
ckpt_error ckpt_find_baseline(ckpt_saves *saves, const ckpt_save *save, const ckpt_save *seen);

/* Holds a save of the list against its baseline. `seen` is the same, with members in `report`. */
ckpt_error ckpt_flag_shrinkage(ckpt_saves *saves, ckpt_save *save, const ckpt_save *seen,
                               ckpt_report *report);

/* Once the saves up to `index` are judged: why to fall back no further than that, or NULL. */
const char *ckpt_why_deliberate(ckpt_saves *saves, size_t index);

#endif
