/* Runs are live: before anything is called damage, the files get a second look. */
#include <errno.h>

#include "engine/conclude.h"
#include "store/remote/service.h"

/* Files younger than this may only be pausing between two writes, so they are watched that long. */
#define QUIET_TIME (400 * CKPT_MILLISECOND)
#define WATCH_INTERVAL (20 * CKPT_MILLISECOND)

/* HIDDEN: the store will not say whether a file that seemed absent is there. */
typedef enum { SAME, HIDDEN, CHANGED, GONE } change_kind;

typedef struct {
    change_kind kind;
    ckpt_entry *entry;
    int error; /* if the store could not tell */
} change;

int64_t ckpt_job_mtime(const ckpt_job *job)
{
    int64_t newest = 0;
    CKPT_EACH (member, &job->members)
        if (member->entry->stat.mtime > newest)
            newest = member->entry->stat.mtime;
    return newest;
}

static int stat_now(const ckpt_entry *entry, const char *name, ckpt_stat *now)
{
    const ckpt_store *store = entry->tree->store;
    char path[PATH_MAX];
    int error = ckpt_entry_store_path(entry, name, path);
    return error ? error : (store->stat_anew ? store->stat_anew : store->stat)(store, path, now);
}

/* An open file spares the lookup of its path, which only a faulty artifact needs to see moved. */
static int restat(const ckpt_job *job, const ckpt_entry *entry, bool is_faulty, ckpt_stat *now)
{
    const ckpt_store *store = entry->tree->store;
    bool is_open = !is_faulty && job->open[0].file == entry && store->stat_open;
    if (is_open && store->stat_open(store, job->open[0].handle, now) == 0)
        return 0;
    return stat_now(entry, NULL, now);
}

static change change_of(const ckpt_job *job, ckpt_entry *entry, bool is_faulty)
{
    const ckpt_stat *was = &entry->stat;
    ckpt_stat now;
    int error = restat(job, entry, is_faulty, &now);
    if (error)
        return (change){error == ENOENT || error == ESTALE || error == ENOTDIR ? GONE : SAME, entry,
                        error};
    bool same =
        now.kind == was->kind && (!ckpt_is_file(entry) || ckpt_stat_is_same_file(was, &now));
    return (change){same ? SAME : CHANGED, entry};
}

static change change_in_absence(const ckpt_finding *finding)
{
    if (finding->severity != CKPT_ERROR || !finding->absent || !ckpt_is_folder(finding->entry) ||
        !ckpt_path_stays_inside(finding->absent))
        return (change){SAME};
    ckpt_stat stat;
    int error = stat_now(finding->entry, finding->absent, &stat);
    if (error == EACCES && finding->entry->tree->store->lists_partly)
        return (change){HIDDEN, finding->entry, error};
    return (change){!error && stat.kind == CKPT_KIND_FILE ? CHANGED : SAME, finding->entry};
}

/* A pointer names a folder or a prefix, which only a listing can prove absent. */
static bool has_unprovable_absence(const ckpt_job *job)
{
    bool is_pointer = false;
    CKPT_EACH (member, &job->members)
        is_pointer |= member->role == CKPT_ROLE_POINTER && !ckpt_is_wanted(member->entry->parent);
    CKPT_EACH (finding, &job->findings)
        if ((*finding)->code == CKPT_MISSING)
            return is_pointer && job->survey->tree.store->lists_partly;
    return false;
}

/* Litter may come and go, unless it is a sign that a faulty save is still being written. */
static change change_of_member(const ckpt_job *job, const ckpt_member *member, bool is_faulty)
{
    bool matters = member->role != CKPT_ROLE_LITTER || is_faulty;
    change found = matters ? change_of(job, member->entry, is_faulty) : (change){SAME};
    /* A temporary file that vanishes has been renamed into place. */
    if (found.kind == GONE && member->role == CKPT_ROLE_LITTER)
        found.kind = CHANGED;
    return found;
}

typedef struct {
    const ckpt_job *job;
    bool is_faulty;
    size_t first; /* of its members */
    change *found;
} second_look;

static void look_at_member(void *context, size_t index)
{
    const second_look *look = context;
    look->found[index] = change_of_member(look->job, &look->job->members.items[look->first + index],
                                          look->is_faulty);
}

static change gravest_change(const ckpt_job *job, bool is_faulty)
{
    enum { AT_ONCE = 512 };
    change gravest = {SAME}, batch[AT_ONCE];
    ckpt_pace pace = {0};
    second_look look = {job, is_faulty, .found = batch};
    for (size_t count; look.first < job->members.count; look.first += count) {
        bool is_slow = job->survey->tree.is_distant || ckpt_pace_is_slow(&pace);
        int64_t start = ckpt_steady_clock();
        count = is_slow ? ckpt_min(AT_ONCE, job->members.count - look.first) : 1;
        ckpt_overlap(count, look_at_member, &look);
        ckpt_pace_note(&pace, start);
        for (const change *found = batch; found < batch + count; found++)
            if (found->kind > gravest.kind || (found->error && gravest.kind == SAME))
                gravest = *found;
    }
    CKPT_EACH (finding, &job->findings) {
        change found = gravest.kind == SAME ? change_in_absence(*finding) : gravest;
        gravest = found.kind == SAME ? gravest : found;
    }
    return gravest;
}

static int64_t age_of(const ckpt_job *job)
{
    return ckpt_wall_clock() - ckpt_job_mtime(job);
}

/* A time in the future says nothing, beyond what clocks differ by. */
static bool is_younger_than(const ckpt_job *job, int64_t age)
{
    return age > 0 && age_of(job) < age && age_of(job) > -age;
}

static bool is_any(const ckpt_finding *finding, const void *context)
{
    (void)finding, (void)context;
    return true;
}

static void replace_findings(ckpt_job *job, ckpt_code code, ckpt_entry *entry, const char *message)
{
    ckpt_job_drop_findings(job, is_any, NULL);
    job->was_interrupted = false;
    ckpt_flag(job, code, ckpt_in(entry), "%s", message);
}

/* A faulty artifact that loses just a file keeps its fault. A record's files are not its own. */
static bool was_rotated(const ckpt_job *job, change found, bool is_faulty)
{
    return found.kind == GONE && job->expectations.count == 0 &&
           (!is_faulty || change_of(job, job->subject.entry, true).kind == GONE);
}

/* Remote reads are pinned to one version, so only a fault or a failed pin is worth a request. */
static bool deserves_another_look(const ckpt_job *job, bool is_faulty)
{
    const ckpt_store *store = job->survey->tree.store;
    bool is_doubtful = is_faulty;
    CKPT_EACH (finding, &job->findings)
        is_doubtful |= (*finding)->code == CKPT_CHANGING;
    return job->lasting.state == CKPT_ARENA_OK &&
           (store->is_live || (store->stat_anew && is_doubtful));
}

void ckpt_look_again(ckpt_job *job)
{
    bool is_faulty = ckpt_error_count(job, NULL) > 0;
    if (!deserves_another_look(job, is_faulty))
        return;
    change found = gravest_change(job, is_faulty || job->was_interrupted);
    int64_t deadline = job->survey->tree.store->is_live ? ckpt_steady_clock() + QUIET_TIME : 0;
    while (is_faulty && found.kind != CHANGED && !was_rotated(job, found, true) &&
           is_younger_than(job, QUIET_TIME) && ckpt_steady_clock() < deadline) {
        ckpt_sleep(WATCH_INTERVAL);
        found = gravest_change(job, true);
    }
    uint64_t settle = ckpt_run_of(job)->options->numbers[CKPT_NUMBER_SETTLE_MS];
    settle = ckpt_min(settle, INT64_MAX / CKPT_MILLISECOND) * CKPT_MILLISECOND;
    if (was_rotated(job, found, is_faulty))
        replace_findings(job, CKPT_ROTATED, found.entry, "it was deleted during the check");
    else if (found.kind == HIDDEN || has_unprovable_absence(job))
        replace_findings(job, CKPT_UNREADABLE, NULL,
                         "the server does not tell whether a file that it needs is there");
    else if (found.error == ENOTSUP) /* the listed size, which was judged, is not the file's */
        replace_findings(job, CKPT_UNREADABLE, found.entry, CKPT_PACKED_ERROR);
    else if (found.kind != SAME)
        replace_findings(job, CKPT_CHANGING, found.entry, "it changed during the check");
    else if (is_faulty && is_younger_than(job, (int64_t)settle))
        replace_findings(job, CKPT_CHANGING, NULL,
                         "it is not whole, but was written to within the --settle time");
    else if (found.error)
        ckpt_job_fail(job, found.entry, found.error);
}
