#include "split/revisit.h"

#include <errno.h>

#include "engine/conclude.h"
#include "store/local/pipe.h"
#include "store/remote/remote.h"

/* A store as seen from the directory that the parts ran in. */
typedef struct {
    ckpt_store store;
    const ckpt_store *real;
    const char *directory;
} moved_store;

static bool locate(const ckpt_store *store, const char *path, char located[PATH_MAX])
{
    const char *directory = path[0] == '/' ? "" : ((const moved_store *)store)->directory;
    return snprintf(located, PATH_MAX, "%s%s%s", directory, directory[0] ? "/" : "", path) <
           PATH_MAX;
}

static int moved_stat(const ckpt_store *store, const char *path, ckpt_stat *stat)
{
    char located[PATH_MAX];
    const ckpt_store *real = ((const moved_store *)store)->real;
    return locate(store, path, located) ? real->stat(real, located, stat) : ENAMETOOLONG;
}

static int moved_resolve(const ckpt_store *store, const char *path, char resolved[PATH_MAX])
{
    char located[PATH_MAX];
    const ckpt_store *real = ((const moved_store *)store)->real;
    return locate(store, path, located) ? real->resolve(real, located, resolved) : ENAMETOOLONG;
}

/* A report is only input: it may not make the merge run a program, or use the network. */
static bool is_harmless(const ckpt_part *part)
{
    for (size_t id = 0; id < CKPT_RULE_COUNT; id++)
        if (part->options.rules[id].count && (id == CKPT_RULE_PYTHON || id > CKPT_RULE_KEY))
            return false;
    CKPT_EACH (spelling, &part->spellings)
        if (ckpt_is_url(*spelling) || ckpt_text_is(*spelling, CKPT_PIPE_NAME))
            return false;
    return part->spellings.count > 0;
}

static void prepare(ckpt_split *split, ckpt_parts parts, ckpt_pending_replays pending_replays)
{
    CKPT_EACH (pending_replay, &pending_replays) {
        pending_replay->replayed.token = NULL;
        ckpt_map_value *value = ckpt_map_put_number(
            &split->arena, &split->replayed, pending_replay->replayed.shares.items[0]->key, NULL);
        if (value)
            value->pointer = &pending_replay->replayed;
    }
    CKPT_EACH (part, &parts) {
        CKPT_EACH (key, &part->unadopted)
            ckpt_map_put_number(&split->arena, &split->unadopted, *key, NULL);
        CKPT_EACH (file, &part->unclaimed)
            if (file->is_adopted)
                ckpt_map_put_number(&split->arena, &split->adopted, file->key, NULL);
    }
}

static void take_over(ckpt_arena *arena, ckpt_artifact *ours, const ckpt_artifact *exact)
{
    ours->description = ckpt_arena_string(arena, exact->description);
    ours->size = exact->size;
    ours->hashes_matched = exact->hashes_matched;
    ours->is_proven = exact->is_proven;
    ours->is_incomplete = exact->is_incomplete;
    ours->findings.count = 0;
    CKPT_EACH (finding, &exact->findings)
        (void)CKPT_PUSH(arena, &ours->findings, ckpt_finding_copy(arena, finding));
    ckpt_artifact_settle(ours);
    ours->blank_matrices = (ckpt_strings){0};
    CKPT_EACH (name, &exact->blank_matrices)
        (void)CKPT_PUSH(arena, &ours->blank_matrices, ckpt_arena_string(arena, *name));
}

/* Trouble of the merge's own, such as a file that it may not read, must not hide damage. */
static bool is_troubled(const ckpt_artifact *artifact)
{
    CKPT_EACH (finding, &artifact->findings)
        if ((finding->severity == CKPT_TROUBLE && !finding->cause) || finding->code == CKPT_ROTATED)
            return true;
    return false;
}

/* Returns whether it took them all. */
static bool take_outcomes(ckpt_report *report, const ckpt_report *outcome,
                          ckpt_pending_replays pending_replays)
{
    ckpt_map by_token = {0};
    CKPT_EACH (artifact, &outcome->artifacts) {
        ckpt_map_value *value =
            ckpt_map_put_number(&report->arena, &by_token, (uintptr_t)artifact->share, NULL);
        if (value)
            value->pointer = artifact;
    }
    bool took_all = true;
    CKPT_EACH (pending_replay, &pending_replays) {
        ckpt_artifact *ours = &report->artifacts.items[pending_replay->artifact];
        const ckpt_share *token = pending_replay->replayed.token;
        const ckpt_map_value *exact = ckpt_map_get_number(&by_token, (uintptr_t)token);
        if (!token || (exact && is_troubled(exact->pointer) && !is_troubled(ours)))
            took_all = false;
        else if (exact)
            take_over(&report->arena, ours, exact->pointer);
        else
            ours->path = NULL;
    }
    return took_all;
}

static ckpt_error replay_in(const char *directory, ckpt_report *report, ckpt_request request,
                            ckpt_parts parts, ckpt_pending_replays pending_replays, bool *is_done)
{
    const ckpt_part *first = parts.items;
    ckpt_split split;
    ckpt_split_init(&split, request.options.heap, first->count);
    prepare(&split, parts, pending_replays);
    request.scheduler = &split.scheduler;
    moved_store moved = {*request.store, request.store, directory};
    moved.store.stat = moved_stat;
    moved.store.resolve = moved_resolve;
    if (directory) {
        request.store = &moved.store;
        ckpt_strings keys = {0};
        CKPT_EACH (key, &request.options.rules[CKPT_RULE_KEY])
            (void)CKPT_PUSH(&split.arena, &keys,
                            ckpt_path_join(&split.arena, (*key)[0] == '/' ? "" : directory, *key));
        request.options.rules[CKPT_RULE_KEY] = keys;
    }
    ckpt_report *outcome;
    ckpt_error error =
        ckpt_request_run(&request, first->spellings.items, first->spellings.count, &outcome);
    if (!error && split.arena.state != CKPT_ARENA_OK)
        error = CKPT_ERROR_MEMORY;
    if (!error) {
        report->bytes_read += outcome->bytes_read;
        *is_done =
            split.part.state == first->state && take_outcomes(report, outcome, pending_replays);
    }
    ckpt_report_free(outcome);
    ckpt_split_release(&split);
    return error;
}

/* "." and ".." exist from anywhere, and may lead the merge through a whole home or machine. */
static bool names_its_targets(const ckpt_part *part)
{
    CKPT_EACH (spelling, &part->spellings)
        if ((*spelling)[strspn(*spelling, "./")] == '\0')
            return false;
    return true;
}

ckpt_error ckpt_revisit(ckpt_report *report, const ckpt_request *request, ckpt_parts parts,
                        ckpt_pending_replays pending_replays, bool *is_done)
{
    *is_done = false;
    /* Another release may describe the same files by other extents. */
    if (!is_harmless(parts.items) || !ckpt_text_is(parts.items->release, CKPT_VERSION))
        return CKPT_OK;
    const char *directory = request->store == &ckpt_local_store ? parts.items->directory : NULL;
    ckpt_error error = replay_in(directory, report, *request, parts, pending_replays, is_done);
    /* The parts may have run where the same files are mounted elsewhere. */
    if (!error && !*is_done && directory && names_its_targets(parts.items))
        error = replay_in(NULL, report, *request, parts, pending_replays, is_done);
    return error;
}
