/* Mends sealed files block by block. */
#include <errno.h>

#include "repair/plan/overlay.h"
#include "seal/parity.h"

typedef struct {
    ckpt_lost_block lost; /* first, so that both kinds sort alike */
    uint64_t stashed_at;
} rebuilt_block;

/* The work on one seal's files. */
typedef struct {
    ckpt_repair *repair;
    ckpt_arena scratch;
    const ckpt_seal *seal;
    const char *folder;
    ckpt_damaged_file **files; /* for each of the seal's files, or NULL */
    CKPT_LIST(ckpt_lost_block) lost;
    CKPT_LIST(rebuilt_block) rebuilt;
    pthread_mutex_t lock; /* over `rebuilt` and the stash */
    bool has_changed;
} seal_work;

static ckpt_range range_of(const ckpt_sealed_file *file, uint64_t block)
{
    return (ckpt_range){block * file->seal->block_size, ckpt_sealed_block_size(file, block)};
}

static ckpt_damaged_file *damaged_of(const seal_work *work, const ckpt_sealed_file *file)
{
    return work->files[file - work->seal->files];
}

static void find_lost_blocks(seal_work *work, ckpt_damaged_file *damaged,
                             const ckpt_seal_entry *sealed)
{
    const ckpt_sealed_file *file = sealed->file;
    const ckpt_source *draft = &damaged->draft.source;
    uint64_t size = work->seal->block_size;
    work->files[file - work->seal->files] = damaged;
    CKPT_EACH (suspect, &sealed->suspects) {
        for (uint64_t block = suspect->offset / size; block * size < ckpt_range_end(*suspect);
             block++) {
            ckpt_range range = range_of(file, block);
            if (ckpt_range_end(range) > draft->size ||
                ckpt_crc_of_range(work->repair, draft, CKPT_CRC32C, range, damaged->shown) !=
                    ckpt_sealed_block_crc(file, block))
                (void)CKPT_PUSH(&work->scratch, &work->lost, (ckpt_lost_block){file, block});
        }
    }
}

static int keep_block(void *context, const ckpt_sealed_file *file, uint64_t block, ckpt_bytes bytes)
{
    seal_work *work = context;
    ckpt_repair *repair = work->repair;
    pthread_mutex_lock(&work->lock);
    rebuilt_block kept = {{file, block}, repair->stash.source.size};
    int error = ckpt_stash_append(&repair->stash, bytes);
    if (!error && !CKPT_PUSH(&work->scratch, &work->rebuilt, kept))
        error = ENOMEM;
    pthread_mutex_unlock(&work->lock);
    return error;
}

static int by_number(const void *a, const void *b)
{
    const ckpt_lost_block *first = a, *second = b;
    return ckpt_order(first->file->first_block + first->block,
                      second->file->first_block + second->block);
}

/* The parity sees the drafts, so what a copy has mended brings more within its reach. */
static void rebuild(seal_work *work)
{
    ckpt_repair *repair = work->repair;
    ckpt_overlay overlay;
    ckpt_overlay_init(&overlay, &work->scratch, repair);
    ckpt_pool *pool = CKPT_NEW(&work->scratch, ckpt_pool);
    if (!pool || !ckpt_repair_goes_on(repair))
        return;
    uint64_t threads = repair->request.options.numbers[CKPT_NUMBER_THREADS];
    ckpt_pool_init(pool, threads ? threads : ckpt_cpu_count());
    ckpt_parity_work parity = {
        work->seal, &overlay.store,        work->folder,   repair->request.options.heap,
        pool,       .deliver = keep_block, .context = work};
    int error = ckpt_parity_rebuild(&parity, work->lost.items, work->lost.count);
    ckpt_pool_release(pool);
    ckpt_repair_ok(repair, error, work->seal->parity.path);
    CKPT_SORT(&work->lost, by_number);
    CKPT_SORT(&work->rebuilt, by_number);
    CKPT_EACH (each, &work->rebuilt) {
        ckpt_damaged_file *damaged = damaged_of(work, each->lost.file);
        ckpt_draft_patch(&repair->arena, &damaged->draft,
                         (ckpt_patch){range_of(each->lost.file, each->lost.block),
                                      &repair->stash.source, each->stashed_at, "from parity"});
        damaged->state = CKPT_STATE_MENDED;
        work->has_changed = true;
    }
}

static bool mend_from_candidates(seal_work *work, const ckpt_lost_block *lost)
{
    ckpt_damaged_file *damaged = damaged_of(work, lost->file);
    ckpt_range_sum sum = {range_of(lost->file, lost->block), CKPT_CRC32C,
                          ckpt_sealed_block_crc(lost->file, lost->block), .is_plain = true};
    if (work->seal->parity_percent && !damaged->search.candidates.count)
        damaged->error_text =
            "more is lost than the parity can rebuild; --from can add another copy";
    return work->repair->copies.count && ckpt_mend_range(work->repair, damaged, &sum);
}

static void mend_seal(seal_work *work)
{
    if (work->seal->parity_percent && work->lost.count)
        rebuild(work);
    CKPT_EACH (lost, &work->lost)
        if (!lost->is_rebuilt && work->repair->copies.count)
            ckpt_announce_range(work->repair, damaged_of(work, lost->file),
                                range_of(lost->file, lost->block));
    bool *is_lacking = ckpt_arena_array(&work->scratch, work->seal->file_count, sizeof(bool));
    for (size_t i = 0; i < work->lost.count && ckpt_repair_goes_on(work->repair); i++) {
        const ckpt_lost_block *lost = &work->lost.items[i];
        if (!lost->is_rebuilt && mend_from_candidates(work, lost))
            work->has_changed = true;
        else if (!lost->is_rebuilt)
            is_lacking[lost->file - work->seal->files] = true;
    }
    /* A file whose blocks are all right may still have grown, or be empty and absent. */
    for (size_t i = 0; i < work->seal->file_count && ckpt_repair_goes_on(work->repair); i++) {
        ckpt_damaged_file *damaged = work->files[i];
        uint64_t size = work->seal->files[i].size;
        if (!damaged || is_lacking[i] ||
            (damaged->draft.source.size == size &&
             (damaged->state == CKPT_STATE_MENDED || !damaged->is_absent)))
            continue;
        damaged->draft.source.size = size;
        damaged->state = CKPT_STATE_MENDED;
        work->has_changed = true;
    }
}

static bool mend_files_of(ckpt_repair *repair, const ckpt_seal_entry *first)
{
    seal_work work = {repair, .seal = first->file->seal, .folder = first->folder,
                      .lock = PTHREAD_MUTEX_INITIALIZER};
    ckpt_arena_init_child(&work.scratch, &repair->arena);
    work.files =
        ckpt_arena_array(&work.scratch, work.seal->file_count, sizeof(ckpt_damaged_file *));
    CKPT_EACH (damaged, &repair->files)
        CKPT_EACH (sealed, &(*damaged)->diagnosis.seals)
            if (work.files && sealed->file->seal == work.seal &&
                ckpt_damaged_is_pending(*damaged) && !damaged_of(&work, sealed->file))
                find_lost_blocks(&work, *damaged, sealed);
    if (ckpt_repair_goes_on(repair))
        mend_seal(&work);
    ckpt_arena_release(&work.scratch);
    return work.has_changed;
}

bool ckpt_mend_blocks(ckpt_repair *repair)
{
    ckpt_map done = {0};
    bool has_changed = false;
    CKPT_EACH (damaged, &repair->files) {
        CKPT_EACH (sealed, &(*damaged)->diagnosis.seals) {
            bool is_new = false;
            if (ckpt_damaged_is_pending(*damaged))
                ckpt_map_put_number(&repair->arena, &done, (uintptr_t)sealed->file->seal, &is_new);
            has_changed |= is_new && mend_files_of(repair, sealed);
        }
    }
    return has_changed;
}
