#include "data/unpacking.h"

#include <errno.h>

#include "data/lines.h"
#include "data/records.h"
#include "data/riegeli_chunks.h"

/* A pipe cannot be walked again, so up to this much is spooled that is probably not needed. */
#define PIPE_RESERVE (64 * CKPT_MIB)

/* Reads all of a member, spools up to `most` first bytes, and feeds the reading if there is one. */
static int keep(ckpt_spool *spool, ckpt_content *content, ckpt_flow *data, uint64_t most,
                ckpt_reading *reading)
{
    uint64_t start = spool->size;
    uint8_t tail[CKPT_TAIL_SIZE];
    size_t tail_size = 0;
    content->size = 0;
    for (ckpt_bytes piece; (piece = ckpt_flow_next(data)).size; content->size += piece.size) {
        int error = ckpt_spool_append(spool, ckpt_bytes_first(piece, most - (spool->size - start)));
        if (error)
            return error;
        if (reading && !ckpt_reading_feed(reading, piece))
            reading = NULL;
        ckpt_bytes_keep_last(tail, sizeof tail, &tail_size, piece);
    }
    if (reading)
        ckpt_reading_end(reading);
    if (content->size <= most) {
        content->offset = start;
        content->location = CKPT_SPOOLED;
        return 0;
    }
    content->excerpt_offset = start;
    content->head_size = (uint32_t)most;
    content->tail_size = (uint32_t)tail_size;
    return ckpt_spool_append(spool, (ckpt_bytes){tail, tail_size});
}

static uint64_t spare_size(const ckpt_unpacking *unpacking)
{
    const ckpt_spool *spool = &unpacking->archive.spool;
    uint64_t reserve = ckpt_min(PIPE_RESERVE, spool->limit / 2);
    return ckpt_is_pipe(unpacking->file) && spool->size < reserve ? reserve - spool->size : 0;
}

static int check_on_sight(ckpt_unpacking *unpacking, ckpt_content *content, ckpt_flow *data,
                          const ckpt_recipe *recipe)
{
    ckpt_arena arena;
    ckpt_arena_init_child(&arena, unpacking->archive.arena);
    ckpt_outcome *outcome = CKPT_NEW(unpacking->archive.arena, ckpt_outcome);
    ckpt_reading reading;
    int error = ENOMEM;
    if (ckpt_reading_init(&reading, &arena, recipe, unpacking->settings.codec) && outcome) {
        uint64_t most = ckpt_max(CKPT_HEAD_SIZE, spare_size(unpacking));
        error = keep(&unpacking->archive.spool, content, data, most, &reading);
        *outcome = reading.outcome;
        content->note = outcome;
    }
    ckpt_reading_release(&reading);
    ckpt_arena_release(&arena);
    return error;
}

static bool is_dataset_content(ckpt_arena *arena, const ckpt_packed *member, ckpt_recipe *recipe)
{
    const char *name = ckpt_path_name(member->path);
    ckpt_bytes head = ckpt_flow_head(member->data);
    if (member->is_sparse || head.size < CKPT_HEAD_SIZE)
        return false;
    return ckpt_records_recipe(arena, name, head, recipe) ||
           ckpt_riegeli_recipe(name, head, recipe) ||
           (ckpt_lines_may_be_named(name) && ckpt_lines_recipe(name, head, recipe) &&
            !ckpt_text_ends(name, ".json"));
}

/* In general, any file may be one that an index names. A sample's field or a lone file is not. */
static bool may_be_wanted(ckpt_unpacking *unpacking, const ckpt_packed *member)
{
    if (ckpt_is_inert_name(member->path))
        return false;
    if (!unpacking->is_single && unpacking->samples.is_refuted)
        return true;
    return ckpt_wants_member(unpacking->job, ckpt_path_name(member->path),
                             ckpt_flow_head(member->data));
}

/* The first samples are kept all the same, since a checkpoint's files can begin like them. */
static bool is_worth_keeping(const ckpt_unpacking *unpacking, const ckpt_packed *member)
{
    enum { CONVINCING_SAMPLE_COUNT = 16 };
    return member->size <= spare_size(unpacking) ||
           (!ckpt_is_inert_name(member->path) &&
            unpacking->samples.sample_count <= CONVINCING_SAMPLE_COUNT);
}

static int place(ckpt_unpacking *unpacking, const ckpt_packed *member, ckpt_content *content)
{
    ckpt_spool *spool = &unpacking->archive.spool;
    uint64_t source_size = unpacking->input.source.size;
    bool is_wanted = may_be_wanted(unpacking, member);
    content->is_inert = ckpt_is_inert_name(member->path);
    content->size = member->size;
    unpacking->has_wanted |= is_wanted || (unpacking->is_single && !content->is_inert);
    if (member->offset != CKPT_UNKNOWN) {
        content->offset = ckpt_min(member->offset, source_size);
        content->size = ckpt_min(member->size, source_size - content->offset);
        content->location = CKPT_IN_SOURCE;
        return 0;
    }
    if (!is_wanted && !is_worth_keeping(unpacking, member))
        return 0;
    ckpt_recipe recipe;
    if (is_dataset_content(unpacking->archive.arena, member, &recipe))
        return check_on_sight(unpacking, content, member->data, &recipe);
    /* Its ends let the formats bid again, this time with its size known. */
    if (!is_wanted && unpacking->is_single && !ckpt_is_pipe(unpacking->file))
        return keep(spool, content, member->data, CKPT_HEAD_SIZE, NULL);
    int error = member->size == CKPT_UNKNOWN ? 0 : ckpt_spool_test_room(spool, member->size);
    return error ? error : keep(spool, content, member->data, UINT64_MAX, NULL);
}

static void flag_spool(ckpt_unpacking *unpacking, const char *member, int error)
{
    ckpt_job *job = unpacking->job;
    ckpt_place where = ckpt_item(ckpt_in(unpacking->file), member);
    if (error == EFBIG)
        ckpt_flag(job, CKPT_LIMIT, where,
                  "unpacking needs more than %s of temporary space; raise --max-spool",
                  ckpt_size_text(unpacking->archive.spool.limit).text);
    else
        ckpt_advise(job,
                    ckpt_flag(job, CKPT_LIMIT, where, "it cannot be unpacked into %s: %s",
                              ckpt_spool_folder(), ckpt_errno_text(error).text),
                    "set TMPDIR to a writable folder with room for the unpacked archive");
}

bool ckpt_unpacking_add(void *context, const ckpt_packed *member)
{
    ckpt_unpacking *unpacking = context;
    ckpt_arena *arena = unpacking->archive.arena;
    ckpt_content *content = ckpt_archive_add(&unpacking->archive, member);
    if (CKPT_PUSH(arena, &unpacking->contents, content) && content) {
        unpacking->file_count++;
        ckpt_samples_add(&unpacking->samples, arena, member->path);
        int error = place(unpacking, member, content);
        if (error)
            flag_spool(unpacking, member->path, error);
        unpacking->is_abandoned |= error != 0;
    }
    unpacking->is_abandoned |= ckpt_interrupted(unpacking->job);
    return !unpacking->is_abandoned;
}

typedef struct {
    ckpt_unpacking *unpacking;
    size_t index;
    int error;
} recovery;

static bool recover_member(void *context, const ckpt_packed *member)
{
    recovery *so_far = context;
    ckpt_unpacking *unpacking = so_far->unpacking;
    if (so_far->index == unpacking->contents.count)
        return false;
    ckpt_content *content = unpacking->contents.items[so_far->index++];
    if (!content || content->location != CKPT_PASSED_OVER)
        return true;
    ckpt_content copy = {0};
    so_far->error = keep(&unpacking->archive.spool, &copy, member->data, UINT64_MAX, NULL);
    if (!so_far->error && copy.size == content->size) {
        content->offset = copy.offset;
        content->location = CKPT_SPOOLED;
    }
    return !so_far->error;
}

static int recover(void *context)
{
    recovery so_far = {.unpacking = context};
    ckpt_unpacking *unpacking = context;
    if (ckpt_is_pipe(unpacking->file))
        return ESPIPE;
    ckpt_arena arena;
    ckpt_arena_init(&arena, unpacking->archive.arena->heap, unpacking->settings.max_memory);
    unpacking->rewalk(unpacking, &arena, recover_member, &so_far);
    ckpt_arena_release(&arena);
    return arena.state == CKPT_ARENA_OK ? so_far.error : ENOMEM;
}

bool ckpt_unpacking_open(ckpt_unpacking *unpacking, ckpt_job *job, ckpt_entry *file,
                         ckpt_rewalk *rewalk, const void *walker)
{
    *unpacking = (ckpt_unpacking){.job = job,
                                  .file = file,
                                  .settings = *ckpt_settings_of(job),
                                  .rewalk = rewalk,
                                  .walker = walker};
    if (!ckpt_may_mount(job, file) || !ckpt_file_source_open(job, file, &unpacking->input))
        return false;
    unpacking->is_abandoned =
        !ckpt_archive_init(&unpacking->archive, ckpt_scratch(job), &unpacking->input.uncounted,
                           unpacking->settings.max_spool);
    unpacking->archive.recover = recover;
    unpacking->archive.context = unpacking;
    if (!unpacking->is_abandoned)
        return true;
    ckpt_unpacking_close(unpacking);
    return false;
}

void ckpt_unpacking_close(ckpt_unpacking *unpacking)
{
    ckpt_job *job = unpacking->job;
    bool is_worthwhile = unpacking->has_wanted && !unpacking->is_abandoned &&
                         !unpacking->input.error && !ckpt_interrupted(job);
    if (is_worthwhile)
        ckpt_mount(job, unpacking->file, &unpacking->archive.store);
    if (unpacking->archive.recovery_error == EFBIG)
        flag_spool(unpacking, NULL, EFBIG);
    ckpt_archive_release(&unpacking->archive);
    ckpt_file_source_close(&unpacking->input);
}
