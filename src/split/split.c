#include "split/split.h"

#include "engine/archive_search.h"
#include "split/share.h"

enum {
    BATCH_SIZE = 256,    /* so many artifacts are described, and held, before they are assigned */
    SMALL_FRACTION = 16, /* of a share: an artifact below that is not worth cutting */
    JOB_WEIGHT = 4096,   /* what an artifact costs beside its payload */
};

#define NO_MEMBER UINT32_MAX

/* An artifact on its way through the split. */
typedef struct {
    const ckpt_claim *claim;
    uint64_t key, digest;
    bool is_assigned_whole;
    bool is_ours;  /* all of it */
    ckpt_job *job; /* NULL unless it is described, and an artifact */
    ckpt_scanner *scanner;
    size_t described_members;
    ckpt_share share;
} work_item;

typedef struct {
    ckpt_survey *survey;
    ckpt_split *split;
    CKPT_LIST(work_item) work_items; /* those that are assigned whole come last */
    size_t first, count;             /* the batch */
    ckpt_arena arena;                /* for the batch */
    ckpt_job *jobs;
    ckpt_entries unclaimed; /* and newly adopted */
} stage_work;

static void begin(ckpt_scheduler *scheduler, ckpt_survey *survey)
{
    /* To spare the payload of a remote store would leave nothing to split. */
    survey->run->shared.settings.deep |= survey->tree.store->is_remote;
    ckpt_anchor_targets(&((ckpt_split *)scheduler)->anchors, survey);
}

static bool is_replay(const ckpt_split *split)
{
    return !split->loads;
}

static bool is_listed(const ckpt_split *split, const ckpt_map *keys, const ckpt_entry *entry)
{
    return keys->count && ckpt_map_get_number(keys, ckpt_entry_key(&split->anchors, entry));
}

static void leave_to_others(ckpt_entry *file)
{
    ckpt_mark_entry(file, CKPT_MARK_ADOPTED);
    ckpt_mark_entry(file, CKPT_MARK_ELSEWHERE);
}

static bool describe_record(const stage_work *work, work_item *item)
{
    ckpt_job *record = item->claim->record;
    item->digest = ckpt_job_digest(&work->split->anchors, record);
    item->described_members = record->members.count;
    CKPT_EACH (expected, &record->expectations)
        if (is_listed(work->split, &work->split->adopted, (*expected)->file))
            leave_to_others((*expected)->file);
    return ckpt_adopt_unclaimed_files(record);
}

static void describe_work_item(void *context, size_t index)
{
    const stage_work *work = context;
    work_item *item = &work->work_items.items[work->first + index];
    ckpt_job *job = item->claim->record ? item->claim->record : &work->jobs[index];
    if (item->claim->record) {
        if (!describe_record(work, item))
            return;
    } else {
        if (!ckpt_run_goes_on(work->survey->run) || !ckpt_describe_claim(job, item->claim))
            return;
        ckpt_adopt_expectations(job);
        item->digest = ckpt_job_digest(&work->split->anchors, job);
    }
    ckpt_prepare(job);
    /* Before the assignment, since the store's checksums may need more bytes, or a whole file. */
    item->scanner = is_replay(work->split) ? NULL : ckpt_scanner_for(job);
    ckpt_sort_slots(job);
    ckpt_job_close_files(job);
    item->job = job;
}

static void receive(stage_work *work, const ckpt_piece *piece)
{
    ckpt_part *part = &work->split->part;
    work_item *item = &work->work_items.items[piece->artifact];
    part->assignment +=
        ckpt_mix(ckpt_mix(ckpt_mix(item->key, piece->start), piece->end), piece->part);
    bool is_ours = piece->part == part->index;
    item->is_ours &= is_ours;
    if (piece->member == NO_MEMBER) {
        item->share.is_home = is_ours;
        return;
    }
    item->share.total_size += piece->end - piece->start;
    item->share.size += is_ours ? piece->end - piece->start : 0;
    if (is_ours)
        (void)CKPT_PUSH(&work->arena, &item->share.ranges,
                        (ckpt_member_range){piece->member, piece->start, piece->end});
}

static int compare_ranges(const void *a, const void *b)
{
    const ckpt_member_range *first = a;
    const ckpt_member_range *second = b;
    int order = ckpt_order(first->member, second->member);
    return order ? order : ckpt_order(first->start, second->start);
}

static void join_ranges(ckpt_share *share)
{
    size_t kept = 0;
    CKPT_SORT(&share->ranges, compare_ranges);
    CKPT_EACH (range, &share->ranges) {
        ckpt_member_range *last = kept ? &share->ranges.items[kept - 1] : NULL;
        if (last && last->member == range->member && last->end == range->start)
            last->end = range->end;
        else
            share->ranges.items[kept++] = *range;
    }
    share->ranges.count = kept;
}

/* A record gains files that this part alone knows of: private ones, and those it found changed. */
static void add_own_files(stage_work *work, work_item *item)
{
    const ckpt_job *record = item->job;
    for (uint32_t i = 0; i < record->members.count; i++) {
        const ckpt_entry *file = record->members.items[i].entry;
        bool is_added = i >= item->described_members;
        bool is_recalled = is_added && ckpt_is_marked(file, CKPT_MARK_ADOPTED);
        bool is_private = ckpt_is_private(record, file);
        item->share.is_final |= is_recalled;
        item->share.own_size += is_recalled || (is_added && is_private) ? file->stat.size : 0;
        if (is_private)
            (void)CKPT_PUSH(&work->arena, &item->share.ranges,
                            (ckpt_member_range){i, 0, CKPT_UNKNOWN});
    }
    item->is_ours = false;
}

static void assign_batch(stage_work *work)
{
    ckpt_pieces pieces = {0};
    for (size_t i = work->first; i < work->work_items.count; i++) {
        work_item *item = &work->work_items.items[i];
        if (!item->job && !(item->is_assigned_whole && work->first == 0))
            continue;
        item->is_ours = true;
        uint64_t weight = JOB_WEIGHT + (item->job ? 0 : item->claim->size);
        (void)CKPT_PUSH(&work->arena, &pieces, (ckpt_piece){0, weight, i, NO_MEMBER});
        if (item->job)
            ckpt_job_pieces(item->job, i, &work->arena, &pieces);
    }
    if (work->arena.state != CKPT_ARENA_OK)
        return;
    pieces = ckpt_assign(&work->arena, pieces, work->split->loads, work->split->part.count);
    CKPT_EACH (piece, &pieces)
        receive(work, piece);
    for (work_item *item = work->work_items.items + work->first;
         item < work->work_items.items + work->first + work->count; item++) {
        if (item->job && item->claim->record)
            add_own_files(work, item);
        join_ranges(&item->share);
    }
}

/* In an arena of its own, which the job's thread can fill without a lock. NULL on failure. */
static ckpt_share *keep_share(const stage_work *work, const work_item *item, ckpt_arena **arena)
{
    ckpt_split *split = work->split;
    pthread_mutex_lock(&split->lock);
    ckpt_share *share = CKPT_NEW(&split->arena, ckpt_share);
    *arena = CKPT_NEW(&split->arena, ckpt_arena);
    bool is_kept = share && *arena && CKPT_PUSH(&split->arena, &split->share_arenas, *arena);
    pthread_mutex_unlock(&split->lock);
    if (!is_kept)
        return NULL;
    ckpt_arena_init(*arena, split->arena.heap, CKPT_UNKNOWN);
    *share = item->share;
    share->key = item->key;
    share->digest = item->digest;
    return share;
}

static void replay_work_item(const stage_work *work, const work_item *item)
{
    const ckpt_map_value *value = ckpt_map_get_number(&work->split->replayed, item->key);
    ckpt_replayed *wanted = value ? value->pointer : NULL;
    ckpt_arena *unused;
    if (!wanted || wanted->shares.items[0]->digest != item->digest)
        return;
    wanted->token = keep_share(work, item, &unused);
    ckpt_replay_shares(item->job, &work->split->anchors, wanted->shares, wanted->token);
}

/* What a signature would otherwise learn from the artifact's conclusion. */
static void mark_foreign_files(const work_item *item)
{
    CKPT_EACH (slot, &item->job->slots)
        if (slot->expected && !ckpt_share_reaches(&item->share, item->job, slot))
            ckpt_mark_entry(slot->extent.file, CKPT_MARK_ELSEWHERE);
    CKPT_EACH (member, &item->job->members)
        if (!ckpt_is_wanted(member->entry) && ckpt_is_file(member->entry) && !item->claim->record)
            ckpt_mark_reported(member->entry);
}

static void conclude_work_item(void *context, size_t index)
{
    const stage_work *work = context;
    const work_item *item = &work->work_items.items[work->first + index];
    ckpt_job *job = item->job;
    if (!job || !ckpt_run_goes_on(work->survey->run))
        return;
    mark_foreign_files(item);
    ckpt_arena *arena;
    ckpt_share *share;
    if (is_replay(work->split)) {
        replay_work_item(work, item);
    } else if (item->is_ours) {
        ckpt_conclude_with(job, item->scanner);
    } else if ((item->share.is_home || item->share.is_final || item->share.ranges.count) &&
               (share = keep_share(work, item, &arena))) {
        ckpt_conclude_share(job, share, item->scanner, &work->split->anchors, arena);
        if (arena->state != CKPT_ARENA_OK)
            ckpt_run_stop(work->survey->run, CKPT_ERROR_MEMORY);
    }
}

static void run_batch(stage_work *work)
{
    ckpt_survey *survey = work->survey;
    ckpt_arena_init_child(&work->arena, &work->split->arena);
    work->jobs = ckpt_arena_array(&work->arena, work->count + 1, sizeof(ckpt_job));
    if (!work->jobs)
        return;
    for (size_t i = 0; i < work->count; i++)
        ckpt_survey_start_job(survey, &work->jobs[i]);
    ckpt_survey_loop(survey, work->count, describe_work_item, work);
    if (!is_replay(work->split))
        assign_batch(work);
    if (work->arena.state == CKPT_ARENA_OK)
        ckpt_survey_loop(survey, work->count, conclude_work_item, work);
    for (size_t i = 0; i < work->count; i++) {
        work_item *item = &work->work_items.items[work->first + i];
        if (item->job && (!item->job->is_outside || item->job->expectations.count))
            work->split->part.state += ckpt_mix(item->key, item->digest);
        item->job = NULL;
        ckpt_job_release(&work->jobs[i]);
    }
    ckpt_arena_release(&work->arena);
}

static void note_unclaimed(stage_work *work, const ckpt_job *job)
{
    ckpt_split *split = work->split;
    CKPT_EACH (member, &job->members) {
        ckpt_entry *file = member->entry;
        if (ckpt_is_marked(file, CKPT_MARK_ASSIGNED) || ckpt_is_folder(file))
            continue;
        bool is_adopted = file->expected && member->role != CKPT_ROLE_LITTER &&
                          !ckpt_is_marked(file, CKPT_MARK_ADOPTED);
        pthread_mutex_lock(&split->lock);
        (void)CKPT_PUSH(&split->arena, &split->part.unclaimed,
                        (ckpt_unclaimed_file){ckpt_entry_key(&split->anchors, file),
                                              ckpt_entry_path(&split->arena, file), is_adopted});
        if (is_adopted)
            (void)CKPT_PUSH(&split->arena, &work->unclaimed, file);
        pthread_mutex_unlock(&split->lock);
    }
}

static void check_whole(void *context, size_t index)
{
    stage_work *work = context;
    const work_item *item = &work->work_items.items[work->first + index];
    if (!item->is_ours || !ckpt_run_goes_on(work->survey->run))
        return;
    ckpt_job job;
    ckpt_survey_start_job(work->survey, &job);
    if (ckpt_describe_claim(&job, item->claim)) {
        note_unclaimed(work, &job);
        ckpt_adopt_expectations(&job);
        ckpt_conclude(&job);
    }
    ckpt_job_release(&job);
}

/* Leaves the marks so that records hold the same in every part, but for their private files. */
static void settle_marks(stage_work *work)
{
    ckpt_split *split = work->split;
    CKPT_EACH (file, &work->unclaimed)
        (*file)->marks &= ~(unsigned)CKPT_MARK_ADOPTED;
    CKPT_EACH (item, &work->work_items) {
        if (!item->is_assigned_whole)
            continue;
        CKPT_EACH (file, &item->claim->entries) {
            if (!item->is_ours && !is_listed(split, &split->unadopted, *file)) {
                ckpt_mark_entry(*file, CKPT_MARK_TAKEN);
                leave_to_others(*file);
            } else if ((*file)->expected && !ckpt_is_marked(*file, CKPT_MARK_ADOPTED)) {
                (void)CKPT_PUSH(&split->arena, &split->part.unadopted,
                                ckpt_entry_key(&split->anchors, *file));
            }
        }
    }
}

/* The heaviest first. */
static int compare_work_items(const void *a, const void *b)
{
    const work_item *first = a;
    const work_item *second = b;
    int order = ckpt_order(first->is_assigned_whole, second->is_assigned_whole);
    order = order ? order : ckpt_order(second->claim->size, first->claim->size);
    return order ? order : ckpt_order(first->key, second->key);
}

/* Returns how many of them every part describes. An archive is read as it is described. */
static size_t list_work_items(stage_work *work, ckpt_arena *arena, ckpt_claims claims,
                              ckpt_stage stage)
{
    ckpt_split *split = work->split;
    uint64_t total = 0;
    CKPT_EACH (claim, &claims)
        total += claim->size;
    size_t shared = 0;
    CKPT_EACH (claim, &claims) {
        work_item item = {claim, ckpt_claim_key(&split->anchors, claim)};
        item.is_assigned_whole =
            stage == CKPT_STAGE_FILE &&
            (claim->size <= total / split->part.count / SMALL_FRACTION ||
             claim->format->names_archive || claim->format == &ckpt_archive_search);
        if (item.is_assigned_whole) {
            split->part.state += ckpt_claim_digest(&split->anchors, claim);
            CKPT_EACH (file, &claim->entries)
                ckpt_mark_entry(*file, CKPT_MARK_ASSIGNED);
        }
        shared += CKPT_PUSH(arena, &work->work_items, item) && !item.is_assigned_whole;
    }
    CKPT_SORT(&work->work_items, compare_work_items);
    return shared;
}

static void check_claims(ckpt_scheduler *scheduler, ckpt_survey *survey, ckpt_claims claims,
                         ckpt_stage stage)
{
    stage_work work = {survey, (ckpt_split *)scheduler};
    size_t shared = list_work_items(&work, &survey->arena, claims, stage);
    for (bool has_more = work.work_items.count > 0; has_more; has_more = work.first < shared) {
        work.count = ckpt_min(BATCH_SIZE, shared - work.first);
        run_batch(&work);
        work.first += work.count;
    }
    ckpt_survey_loop(survey, work.work_items.count - shared, check_whole, &work);
    settle_marks(&work);
    if (work.split->arena.state != CKPT_ARENA_OK)
        ckpt_run_stop(survey->run, CKPT_ERROR_MEMORY);
    /* Files that nothing bid for are the same in all parts, so the first alone lists them. */
    CKPT_EACH (entry, &survey->wanted)
        if (stage == CKPT_STAGE_RECORD && work.split->part.index != 0 &&
            !ckpt_is_marked(*entry, CKPT_MARK_ASSIGNED))
            ckpt_mark_entry(*entry, CKPT_MARK_TAKEN);
}

/* A target is fruitless only if it is so in every part. */
static void account(ckpt_scheduler *scheduler, ckpt_survey *survey)
{
    ckpt_split *split = (ckpt_split *)scheduler;
    CKPT_EACH (target, &survey->targets) {
        const ckpt_entry *entry = target->entries.items[0];
        const char *folder =
            ckpt_entry_path(&split->arena, ckpt_is_folder(entry) ? entry : entry->parent);
        const char *reason = ckpt_why_no_artifact(survey, target);
        const char *complaint =
            reason ? ckpt_arena_printf(&split->arena, "%s: %s", target->spelling, reason) : NULL;
        (void)CKPT_PUSH(&split->arena, &split->part.targets, (ckpt_part_target){folder, complaint});
    }
}

void ckpt_split_init(ckpt_split *split, const ckpt_heap *heap, size_t count)
{
    *split = (ckpt_split){{begin, check_claims, account}, .part.count = count};
    ckpt_arena_init(&split->arena, heap, CKPT_UNKNOWN);
    pthread_mutex_init(&split->lock, NULL);
}

void ckpt_split_release(ckpt_split *split)
{
    CKPT_EACH (arena, &split->share_arenas)
        ckpt_arena_release(*arena);
    pthread_mutex_destroy(&split->lock);
    ckpt_arena_release(&split->arena);
}
