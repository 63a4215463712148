/*
 * Follows a run's folder. Each look only lists it, and what that shows to have changed is opened.
 * An event merely brings the next look forward, since other hosts' writes raise no event.
 */
#include "base/system.h"
#include "saves/history.h"
#include "store/remote/remote.h"

#define TICK (100 * CKPT_MILLISECOND)
/* How long a save that looks whole must stay as it is. A plain folder may still get more files. */
#define QUIET_TIME (300 * CKPT_MILLISECOND)
#define QUIET_TIME_OF_PLAIN_FOLDER (2 * CKPT_SECOND)

/* Looking takes at most one part in this many of the time, however slow the file system is. */
enum { IDLE_SHARE = 5 };

/* Before a client that could not finish gets a save again. */
enum { INTERVALS_TO_RETRY = 15 };

/* What is remembered of a save, for as long as it exists. */
typedef struct {
    ckpt_save *save;
    int64_t seen;    /* when its present state was first seen */
    int64_t changed; /* the same, but earlier for what was there at the start */
    bool is_suspect; /* a check found what a writer at work could explain */
    bool is_done, was_usable, was_deferred;
    bool is_review; /* it has had the verdict below, and only another is worth telling */
    ckpt_usability told;
    bool was_whole;     /* at some time, so that losing it unchecked is worth a word */
    bool has_successor; /* in the next look */
} tracked;

typedef CKPT_LIST(tracked) tracked_list;

typedef struct {
    ckpt_request request;
    const char *folder;
    const ckpt_watch_client *client;
    int64_t settle;
    int events;              /* see ckpt_events_open */
    ckpt_request walking;    /* for a look */
    int64_t looking, looked; /* when the last one began and ended */
    uint64_t stamp;
    ckpt_saves *saves;
    tracked_list tracked; /* one for each save, in the arena of `saves` */
    size_t first_open;    /* those before it are done */
    int64_t first_seen;   /* the earliest of those that are not */
    ckpt_history history;
    bool is_unreachable, is_over;
} watch;

static int64_t time_now(const watch *self)
{
    return self->client->now ? self->client->now(self->client->context) : ckpt_steady_clock();
}

static void tell(watch *self, const char *path, const ckpt_report *report)
{
    self->is_over = self->is_over || !self->client->tell(self->client->context, path, report);
}

/* A large file of no known format may hold weights, so its growth counts. */
static bool has_same_other_files(const ckpt_save *was, const ckpt_save *save)
{
    return was->other_stamp == save->other_stamp &&
           was->large_unknown_size == save->large_unknown_size &&
           !was->empty_settings == !save->empty_settings;
}

/* Whether a save that has been judged has changed in no way that deserves another verdict. */
static bool verdict_stands(const tracked *before, const ckpt_save *save)
{
    const ckpt_save *was = before->save;
    bool is_being_deleted = save->mtime <= was->mtime && save->size < was->size &&
                            (!save->looks_whole || save->members.count < was->members.count);
    return is_being_deleted ||
           (save->stamp == was->stamp && (before->was_usable || has_same_other_files(was, save)));
}

static tracked track(const watch *self, ckpt_save *save, const tracked *before)
{
    tracked fresh = {save, self->looked, self->looked};
    fresh.was_whole = save->looks_whole || (before && before->was_whole && !before->is_done);
    int64_t age = save->mtime ? ckpt_wall_clock() - save->mtime : 0;
    /* Only at the start do mtimes tell the age: another host's clock may be far off. */
    if (!self->saves && age > 0)
        fresh.changed -= age;
    if (!before)
        return fresh;
    const ckpt_save *was = before->save;
    bool is_same = was->stamp == save->stamp && has_same_other_files(was, save) &&
                   was->looks_whole == save->looks_whole;
    if (before->is_done ? verdict_stands(before, save) : is_same) {
        fresh = *before;
        fresh.save = save;
    }
    /* A repair keeps the size and the mtime. So does a hook that links it, which must not loop. */
    if (fresh.is_done && was->touch_stamp != save->touch_stamp &&
        (was->stamp == save->stamp || !fresh.was_usable)) {
        fresh.is_done = fresh.is_suspect = false;
        fresh.is_review = true;
        fresh.changed = self->looked;
    }
    return fresh;
}

/* A rename keeps both, so a save that went and one that came are the same if these agree. */
static uint64_t rename_key(const ckpt_save *save)
{
    return (uint64_t)save->mtime ^ save->size << 32;
}

static ckpt_error adopt(watch *self, ckpt_saves *saves)
{
    ckpt_map known = {0}, arrivals = {0};
    tracked_list now = {0};
    CKPT_EACH (before, &self->tracked) {
        ckpt_map_value *slot =
            ckpt_map_put(&saves->arena, &known, ckpt_bytes_of(before->save->path), NULL);
        if (slot)
            slot->pointer = before;
        before->has_successor = false;
    }
    CKPT_EACH (save, &saves->list) {
        const ckpt_map_value *slot = ckpt_map_get(&known, ckpt_bytes_of(save->path));
        tracked *before = slot ? slot->pointer : NULL;
        (void)CKPT_PUSH(&saves->arena, &now, track(self, save, before));
        if (before)
            before->has_successor = true;
        else
            ckpt_map_put_number(&saves->arena, &arrivals, rename_key(save), NULL);
    }
    CKPT_EACH (gone, &self->tracked)
        if (!gone->has_successor && !gone->is_done && !gone->is_review && gone->was_whole &&
            !gone->save->is_temporary && !ckpt_map_get_number(&arrivals, rename_key(gone->save)))
            tell(self, gone->save->load_path, NULL);
    ckpt_saves_free(self->saves);
    self->saves = saves;
    self->tracked = now;
    self->first_open = 0;
    self->first_seen = INT64_MAX;
    CKPT_EACH (state, &now)
        if (!state->is_done && state->seen < self->first_seen)
            self->first_seen = state->seen;
    return saves->arena.state == CKPT_ARENA_OK ? CKPT_OK : CKPT_ERROR_MEMORY;
}

static ckpt_error look(watch *self)
{
    ckpt_report *listing;
    ckpt_error error = ckpt_request_run(&self->walking, &self->folder, 1, &listing);
    if (error)
        return error;
    bool is_unreachable = listing->misses_target;
    bool has_changed = !self->saves || listing->stamp != self->stamp;
    if (is_unreachable && !self->is_unreachable)
        tell(self, NULL, listing);
    self->is_unreachable = is_unreachable;
    self->stamp = listing->stamp;
    ckpt_report_free(listing);
    if (is_unreachable || !has_changed)
        return is_unreachable && !self->saves ? CKPT_ERROR_ARGUMENT : CKPT_OK;
    CKPT_EACH (state, &self->tracked)
        state->save->is_told = state->is_done;
    ckpt_saves *saves;
    error = ckpt_saves_refresh(self->request, self->folder, self->saves, &saves);
    if (error)
        return error;
    /* It went out of reach just now, which must not make every save a new one afterwards. */
    if (saves->structure->misses_target && self->saves) {
        ckpt_saves_free(saves);
        self->stamp = 0;
        return CKPT_OK;
    }
    self->looked = time_now(self);
    return adopt(self, saves);
}

static int64_t due_time(const watch *self, const tracked *state)
{
    const ckpt_save *save = state->save;
    int64_t quiet = save->is_plain ? QUIET_TIME_OF_PLAIN_FOLDER : QUIET_TIME;
    bool may_be_at_work = !save->looks_whole || save->is_temporary || state->is_suspect;
    if (state->is_done)
        return INT64_MAX;
    return state->changed + (may_be_at_work && self->settle > quiet ? self->settle : quiet);
}

/* Whether all that is wrong could come right if a writer went on. Bad values never do. */
static bool may_be_unfinished(const ckpt_report *report)
{
    CKPT_EACH (artifact, &report->artifacts)
        CKPT_EACH (finding, &artifact->findings)
            if (finding->code == CKPT_SHRUNK || finding->code == CKPT_UNREADABLE ||
                (finding->severity == CKPT_ERROR && finding->cause != CKPT_CAUSE_BIT_FLIP))
                return true;
    return false;
}

/* Names the older saves that were waiting already when this one came, once each. */
static void mention_deferred(watch *self, tracked *state, ckpt_report *report)
{
    const char *first = NULL;
    size_t count = 0;
    if (state->seen <= self->first_seen)
        return;
    for (tracked *older = state + 1; older < self->tracked.items + self->tracked.count; older++) {
        if (older->was_deferred || older->seen >= state->seen ||
            due_time(self, older) > state->seen)
            continue;
        older->was_deferred = true;
        first = count++ ? first : older->save->load_path;
    }
    if (count)
        (void)CKPT_PUSH(&report->arena, &report->notices,
                        ckpt_arena_printf(&report->arena,
                                          "fell behind, and skipped %s for now, from %s back",
                                          ckpt_count_text(count, "older save").text, first));
}

static int64_t interval_of(const watch *self)
{
    uint64_t interval = ckpt_min(self->request.options.numbers[CKPT_NUMBER_INTERVAL_MS], INT32_MAX);
    return (int64_t)interval * CKPT_MILLISECOND;
}

static bool is_newest(const watch *self, const tracked *state)
{
    for (const tracked *newer = state; newer > self->tracked.items;)
        if ((--newer)->was_usable)
            return false;
    return state < self->tracked.items + self->saves->own_count;
}

/* False if nothing was told, since the client wants another check first. */
static bool tell_verdict(watch *self, tracked *state, ckpt_report *report)
{
    const ckpt_watch_client *client = self->client;
    bool is_usable = ckpt_report_usability(report) == CKPT_USABLE;
    ckpt_settlement settlement =
        client->settle
            ? client->settle(client->context, report, is_usable && is_newest(self, state))
            : CKPT_SETTLED;
    if (settlement == CKPT_SETTLED_AGAIN)
        return false;
    state->told = ckpt_report_usability(report);
    state->is_review = state->is_done = settlement != CKPT_SETTLED_LATER;
    state->was_usable = state->is_done && state->told == CKPT_USABLE;
    report->is_repeat = ckpt_history_has(&self->history, self->saves, state->save, state->told);
    mention_deferred(self, state, report);
    tell(self, state->save->load_path, report);
    if (settlement == CKPT_SETTLED && !report->is_repeat && !self->is_over)
        ckpt_history_add(&self->history, self->saves, state->save, state->told);
    return true;
}

static bool is_unreadable(const ckpt_report *report)
{
    CKPT_EACH (artifact, &report->artifacts)
        CKPT_EACH (finding, &artifact->findings)
            if (finding->code == CKPT_UNREADABLE && finding->severity == CKPT_TROUBLE)
                return true;
    return report->misses_target;
}

static ckpt_error examine(watch *self, tracked *state)
{
    bool has_settled = self->looking - state->changed >= self->settle;
    ckpt_report *report;
    const ckpt_watch_client *client = self->client;
    ckpt_manifest *manifest = client->prepare ? client->prepare(client->context) : NULL;
    ckpt_error error = ckpt_save_check(self->saves, state->save, manifest, &report);
    if (error)
        return error;
    ckpt_usability usability = ckpt_report_usability(report);
    if (usability == CKPT_IN_PROGRESS) {
        state->changed = time_now(self);
    } else if (usability != CKPT_USABLE && !has_settled && may_be_unfinished(report)) {
        state->is_suspect = true;
    } else {
        state->is_done = state->is_review && usability == state->told;
        bool is_told = state->is_done || tell_verdict(self, state, report);
        /* A failed read may come right with no change that a listing shows. */
        state->is_done &= usability != CKPT_UNDECIDED || !is_unreadable(report);
        if (is_told && !state->is_done)
            state->changed = time_now(self) + INTERVALS_TO_RETRY * interval_of(self) -
                             (state->is_review ? due_time(self, state) - state->changed : 0);
    }
    ckpt_report_free(report);
    return CKPT_OK;
}

static bool is_cancelled(const watch *self)
{
    const ckpt_options *options = &self->request.options;
    return options->progress && !options->progress(options->progress_context, 0, 0);
}

/* Returns at `latest`, or from `earliest` on once an event has come. */
static ckpt_error wait_for_change(const watch *self, int64_t earliest, int64_t latest)
{
    for (int64_t now; (now = time_now(self)) < latest;) {
        if (is_cancelled(self))
            return CKPT_ERROR_CANCELLED;
        int64_t pause = latest - now < TICK ? latest - now : TICK;
        if (self->client->wait)
            self->client->wait(self->client->context, pause);
        else if (ckpt_events_wait(latest > earliest ? self->events : -1, pause))
            latest = earliest;
    }
    return CKPT_OK;
}

static int64_t next_look(const watch *self)
{
    int64_t rest = (self->looked - self->looking) * (IDLE_SHARE - 1);
    return self->looked + (rest > TICK ? rest : TICK);
}

/* A look if it is time for one, and then the newest save that was due by then, or a wait. */
static ckpt_error take_turn(watch *self)
{
    if (time_now(self) >= next_look(self)) {
        self->looking = time_now(self);
        ckpt_error error = look(self);
        self->looked = time_now(self);
        if (error || self->is_over)
            return error;
    }
    int64_t latest = self->looked + interval_of(self);
    while (self->first_open < self->tracked.count && self->tracked.items[self->first_open].is_done)
        self->first_open++;
    for (size_t i = self->first_open; !self->is_unreachable && i < self->tracked.count; i++) {
        int64_t due = due_time(self, &self->tracked.items[i]);
        if (due <= self->looking)
            return is_cancelled(self) ? CKPT_ERROR_CANCELLED
                                      : examine(self, &self->tracked.items[i]);
        /* Events come from the folder itself only, so a save in progress is polled more often. */
        int64_t soon = self->looked + QUIET_TIME;
        due = due < INT64_MAX && due > soon ? soon : due;
        latest = due < latest ? due : latest;
    }
    int64_t earliest = next_look(self);
    return wait_for_change(self, earliest, latest > earliest ? latest : earliest);
}

/* Logs grow all the time, and are no reason to find the saves anew. False if memory is short. */
static bool prepare_looks(watch *self, ckpt_arena *arena)
{
    static const char *const logs[] = {
        "*.log", "*.out", "*.err", "*.csv", "*.jsonl", "*.wandb", "events.out.tfevents.*"};
    ckpt_strings excluded = {0};
    CKPT_EACH (glob, &self->request.options.rules[CKPT_RULE_EXCLUDE])
        (void)CKPT_PUSH(arena, &excluded, *glob);
    for (size_t i = 0; i < CKPT_COUNT(logs); i++)
        (void)CKPT_PUSH(arena, &excluded, logs[i]);
    self->walking = self->request;
    self->walking.only_walks = self->walking.lists_at_once = true;
    self->walking.options.rules[CKPT_RULE_EXCLUDE] = excluded;
    self->walking.options.rules[CKPT_RULE_REQUIRE].count =
        self->walking.options.rules[CKPT_RULE_PYTHON].count = 0;
    return arena->state == CKPT_ARENA_OK;
}

ckpt_error ckpt_saves_watch(ckpt_request request, const char *folder,
                            const ckpt_watch_client *client)
{
    watch self = {request, folder, client};
    uint64_t *settle = &self.request.options.numbers[CKPT_NUMBER_SETTLE_MS];
    self.settle = (int64_t)ckpt_min(*settle, INT32_MAX) * CKPT_MILLISECOND;
    *settle = 0;
    self.events = ckpt_events_open(folder);
    ckpt_arena arena;
    ckpt_arena_init(&arena, self.request.options.heap, CKPT_UNKNOWN);
    /* A slash lets a bucket's folder be empty so far. But to rclone, "r:/" is not "r:". */
    if (ckpt_is_url(folder) && !ckpt_text_ends(folder, "/") && !ckpt_text_ends(folder, ":") &&
        ckpt_text_is(ckpt_target_shown(&arena, folder), folder))
        self.folder = ckpt_arena_printf(&arena, "%s/", folder);
    self.history = ckpt_history_open(&arena, &request.options, folder);
    ckpt_error error = prepare_looks(&self, &arena) ? CKPT_OK : CKPT_ERROR_MEMORY;
    while (!error && !self.is_over)
        error = take_turn(&self);
    ckpt_history_close(&self.history);
    ckpt_events_close(self.events);
    ckpt_saves_free(self.saves);
    ckpt_arena_release(&arena);
    return error;
}
