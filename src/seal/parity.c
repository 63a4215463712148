/*
 * Both directions add up a stripe's sound data rows, one at a time, into one sum for each parity
 * row. With all rows, the sums are the parity. Otherwise they differ from it by just the share of
 * the missing rows, which the inverse of a small Cauchy matrix takes apart.
 */
#include "seal/parity.h"

#include <errno.h>
#include <isa-l/erasure_code.h>

#define MOST_MEMORY (96 * CKPT_MIB)  /* of all threads together */
#define WIDEST_READ (128 * CKPT_KIB) /* so that the sums stay in the L2 cache */

enum { MOST_ROWS = CKPT_MOST_PARITY_ROWS, TABLE_SIZE = 32, ALIGNMENT = 64 };

/* Neighbouring stripes, whose blocks of one row can be read at once. */
typedef struct {
    ckpt_parity_group group;
    uint64_t stripe, width;
    ckpt_lost_block *lost;
    size_t lost_count;
} band;

typedef struct worker worker;

/* The bands, which the workers take in turn. */
typedef struct {
    const ckpt_parity_work *work;
    int (*process)(worker *self, const band *stripes);
    CKPT_LIST(band) bands;
    uint64_t widest;
    unsigned most_rows;
    _Atomic size_t next;
    _Atomic int error;
} schedule;

struct worker {
    const ckpt_parity_work *work;
    const ckpt_sealed_file *open_file;
    ckpt_handle handle;
    uint8_t *input, *sum_rows;
    size_t row_size;
    uint8_t *tables;
    unsigned data_rows; /* that the tables are for */
};

static uint8_t coefficient(unsigned data_rows, unsigned parity_row, unsigned data_row)
{
    return gf_inv((uint8_t)((data_rows + parity_row) ^ data_row));
}

static uint8_t *sum_of(const worker *self, unsigned row)
{
    return self->sum_rows + row * self->row_size;
}

static void begin_band(worker *self, const band *stripes)
{
    unsigned rows = stripes->group.data_rows, sums = stripes->group.parity_rows;
    memset(self->sum_rows, 0, sums * self->row_size);
    if (self->data_rows == rows)
        return;
    uint8_t matrix[MOST_ROWS * CKPT_MOST_DATA_ROWS];
    for (unsigned i = 0; i < sums * rows; i++)
        matrix[i] = coefficient(rows, i / rows, i % rows);
    ec_init_tables((int)rows, (int)sums, matrix, self->tables);
    self->data_rows = rows;
}

static void close_file(worker *self)
{
    if (self->open_file)
        self->work->store->close(self->work->store, self->handle);
    self->open_file = NULL;
}

/* Up to `count` blocks; fewer bytes where the file is cut. */
static int read_blocks(worker *self, const ckpt_sealed_file *file, uint64_t block, uint64_t count,
                       ckpt_bytes *bytes)
{
    const ckpt_parity_work *work = self->work;
    *bytes = (ckpt_bytes){self->input, 0};
    if (self->open_file != file) {
        close_file(self);
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s/%s", work->folder, file->path) >= PATH_MAX)
            return ENAMETOOLONG;
        bool in_root = strcmp(work->folder, "/") == 0;
        int error = work->store->open(work->store, path + in_root, CKPT_READ_CACHED, &self->handle);
        if (error)
            return error;
        self->open_file = file;
    }
    uint64_t offset = block * work->seal->block_size;
    size_t size = ckpt_min(count * work->seal->block_size, file->size - offset), arrived = 0;
    int error = work->store->read(work->store, self->handle, offset, self->input, size, &arrived);
    bytes->size = error ? 0 : arrived;
    return error || !work->count_read ? error : work->count_read(work->context, arrived);
}

static const ckpt_sealed_file *file_of_block(const ckpt_seal *seal, uint64_t block)
{
    size_t low = 0, high = seal->file_count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(seal->files[middle].first_block <= block ? &low : &high) = middle;
    }
    return &seal->files[low];
}

/* Adds one row of the band to the sums. ESTALE at a block that is not the sealed one. */
static int add_row(worker *self, const band *stripes, unsigned row)
{
    const ckpt_seal *seal = self->work->seal;
    const ckpt_parity_group *group = &stripes->group;
    uint64_t start = group->first_block + row * group->stripe_count + stripes->stripe;
    uint64_t end = ckpt_min(start + stripes->width, group->first_block + group->block_count);
    for (uint64_t at = start; at < end;) {
        const ckpt_sealed_file *file = file_of_block(seal, at);
        uint64_t stop = ckpt_min(end, file->first_block + ckpt_sealed_block_count(file));
        ckpt_bytes bytes;
        int error = read_blocks(self, file, at - file->first_block, stop - at, &bytes);
        if (error)
            return error;
        for (; at < stop; at++, bytes = ckpt_bytes_after(bytes, seal->block_size)) {
            if (!ckpt_sealed_block_matches(file, at - file->first_block, bytes))
                return ESTALE;
            uint8_t *sums[MOST_ROWS];
            for (unsigned i = 0; i < group->parity_rows; i++)
                sums[i] = sum_of(self, i) + (at - start) * seal->block_size;
            ec_encode_data_update((int)ckpt_sealed_block_size(file, at - file->first_block),
                                  (int)group->data_rows, (int)group->parity_rows, (int)row,
                                  self->tables, (uint8_t *)bytes.data, sums);
        }
    }
    return 0;
}

static uint64_t parity_block(const band *stripes, unsigned row)
{
    return stripes->group.first_parity_block + row * stripes->group.stripe_count + stripes->stripe;
}

static int encode_band(worker *self, const band *stripes)
{
    const ckpt_parity_work *work = self->work;
    size_t size = work->seal->block_size;
    int error = 0;
    for (unsigned row = 0; !error && row < stripes->group.data_rows; row++)
        error = add_row(self, stripes, row);
    for (unsigned row = 0; row < stripes->group.parity_rows; row++)
        for (uint64_t i = 0; !error && i < stripes->width; i++)
            error =
                work->deliver(work->context, &work->seal->parity, parity_block(stripes, row) + i,
                              (ckpt_bytes){sum_of(self, row) + i * size, size});
    return error;
}

static bool is_loss(int error)
{
    return error == ESTALE || error == ENOENT || error == ENOTDIR || error == EISDIR ||
           error == EIO;
}

/* As many sound parity rows as there are missing data rows. */
typedef struct {
    unsigned missing[MOST_ROWS], count;
    uint8_t matrix[MOST_ROWS * MOST_ROWS];
    uint8_t *differences[MOST_ROWS];
} equations;

/* ERANGE if the parity does not reach. */
static int find_missing_rows(worker *self, const band *stripe, equations *system)
{
    for (unsigned row = 0; row < stripe->group.data_rows; row++) {
        bool is_given_up = false;
        for (size_t i = 0; i < stripe->lost_count; i++)
            is_given_up |=
                stripe->lost[i].file->first_block + stripe->lost[i].block ==
                stripe->group.first_block + row * stripe->group.stripe_count + stripe->stripe;
        int error = is_given_up ? ESTALE : add_row(self, stripe, row);
        if (error && !is_loss(error))
            return error;
        if (error && system->count == stripe->group.parity_rows)
            return ERANGE;
        if (error)
            system->missing[system->count++] = row;
    }
    return 0;
}

static void subtract(uint8_t *restrict sum, const uint8_t *restrict block, size_t size)
{
    for (size_t at = 0; at < size; at += ALIGNMENT)
        for (size_t i = 0; i < ALIGNMENT; i++)
            sum[at + i] ^= block[at + i];
}

/* ERANGE likewise. */
static int find_parity_rows(worker *self, const band *stripe, equations *system)
{
    const ckpt_sealed_file *parity = &self->work->seal->parity;
    unsigned found = 0;
    for (unsigned row = 0; row < stripe->group.parity_rows && found < system->count; row++) {
        ckpt_bytes bytes;
        int error = read_blocks(self, parity, parity_block(stripe, row), 1, &bytes);
        if (error && !is_loss(error))
            return error;
        if (!ckpt_sealed_block_matches(parity, parity_block(stripe, row), bytes))
            continue;
        subtract(sum_of(self, row), bytes.data, bytes.size);
        for (unsigned i = 0; i < system->count; i++)
            system->matrix[found * system->count + i] =
                coefficient(stripe->group.data_rows, row, system->missing[i]);
        system->differences[found++] = sum_of(self, row);
    }
    return found == system->count ? 0 : ERANGE;
}

static int rebuild_stripe(worker *self, const band *stripe)
{
    const ckpt_parity_work *work = self->work;
    equations system = {0};
    int error = find_missing_rows(self, stripe, &system);
    error = error ? error : find_parity_rows(self, stripe, &system);
    uint8_t inverse[MOST_ROWS * MOST_ROWS], tables[MOST_ROWS * TABLE_SIZE];
    if (error || gf_invert_matrix(system.matrix, inverse, (int)system.count) != 0)
        return error == ERANGE ? 0 : error;
    for (ckpt_lost_block *lost = stripe->lost; !error && lost < stripe->lost + stripe->lost_count;
         lost++) {
        uint64_t row = (lost->file->first_block + lost->block - stripe->group.first_block) /
                       stripe->group.stripe_count;
        size_t index = 0;
        while (index + 1 < system.count && system.missing[index] != row)
            index++;
        ec_init_tables((int)system.count, 1, inverse + index * system.count, tables);
        ec_encode_data((int)work->seal->block_size, (int)system.count, 1, tables,
                       system.differences, &self->input);
        ckpt_bytes bytes = {self->input, ckpt_sealed_block_size(lost->file, lost->block)};
        lost->is_rebuilt = ckpt_sealed_block_matches(lost->file, lost->block, bytes);
        if (lost->is_rebuilt && work->deliver)
            error = work->deliver(work->context, lost->file, lost->block, bytes);
    }
    return error;
}

static uint64_t row_size(const schedule *all)
{
    return all->widest * all->work->seal->block_size;
}

static uint64_t worker_memory(const schedule *all)
{
    return (all->most_rows + 1) * row_size(all) +
           (uint64_t)all->most_rows * CKPT_MOST_DATA_ROWS * TABLE_SIZE + ALIGNMENT;
}

static void run_worker(void *context, size_t index)
{
    (void)index;
    schedule *all = context;
    ckpt_arena arena;
    ckpt_arena_init(&arena, all->work->heap, CKPT_UNKNOWN);
    uint8_t *memory = ckpt_arena_alloc(&arena, worker_memory(all));
    worker self = {all->work};
    int error = memory ? 0 : ENOMEM;
    if (memory) {
        self.input = memory + (-(uintptr_t)memory & (ALIGNMENT - 1));
        self.row_size = row_size(all);
        self.sum_rows = self.input + self.row_size;
        self.tables = sum_of(&self, all->most_rows);
    }
    for (size_t next; !error && !all->error && (next = all->next++) < all->bands.count;) {
        begin_band(&self, &all->bands.items[next]);
        error = all->process(&self, &all->bands.items[next]);
    }
    atomic_compare_exchange_strong(&all->error, &(int){0}, error);
    close_file(&self);
    ckpt_arena_release(&arena);
}

static void add_band(ckpt_arena *arena, schedule *all, band next)
{
    all->widest = ckpt_max(all->widest, next.width);
    all->most_rows = (unsigned)ckpt_max(all->most_rows, next.group.parity_rows);
    (void)CKPT_PUSH(arena, &all->bands, next);
}

/* Releases the arena that holds the bands. */
static int work_through(schedule *all, ckpt_arena *arena)
{
    ckpt_pool *pool = all->work->pool;
    if (arena->state != CKPT_ARENA_OK)
        all->error = ENOMEM;
    else if (all->bands.count && pool)
        ckpt_pool_run(pool, all->work->level,
                      ckpt_min(ckpt_min(ckpt_pool_size(pool), all->bands.count),
                               MOST_MEMORY / worker_memory(all)),
                      run_worker, all);
    else if (all->bands.count)
        run_worker(all, 0);
    ckpt_arena_release(arena);
    return all->error;
}

int ckpt_parity_encode(const ckpt_parity_work *work)
{
    ckpt_arena arena;
    ckpt_arena_init(&arena, work->heap, CKPT_UNKNOWN);
    schedule all = {work, encode_band};
    uint64_t width = ckpt_max(1, WIDEST_READ / work->seal->block_size);
    for (uint64_t i = 0; i < ckpt_seal_group_count(work->seal); i++) {
        ckpt_parity_group group = ckpt_seal_group(work->seal, i);
        for (uint64_t stripe = 0; group.parity_rows && stripe < group.stripe_count; stripe += width)
            add_band(&arena, &all,
                     (band){group, stripe, ckpt_min(width, group.stripe_count - stripe)});
    }
    return work_through(&all, &arena);
}

static band stripe_of(const ckpt_lost_block *lost)
{
    const ckpt_seal *seal = lost->file->seal;
    uint64_t block = lost->file->first_block + lost->block;
    ckpt_parity_group group = ckpt_seal_group(
        seal, ckpt_min(block / seal->group_blocks, ckpt_seal_group_count(seal) - 1));
    return (band){group, (block - group.first_block) % group.stripe_count, 1};
}

static int compare_stripes(const void *a, const void *b)
{
    band first = stripe_of(a), second = stripe_of(b);
    return ckpt_order(parity_block(&first, 0), parity_block(&second, 0));
}

int ckpt_parity_rebuild(const ckpt_parity_work *work, ckpt_lost_block *lost, size_t count)
{
    for (size_t i = 0; i < count; i++)
        lost[i].is_rebuilt = false;
    if (count == 0 || work->seal->parity_percent == 0)
        return 0;
    qsort(lost, count, sizeof *lost, compare_stripes);
    ckpt_arena arena;
    ckpt_arena_init(&arena, work->heap, CKPT_UNKNOWN);
    schedule all = {work, rebuild_stripe};
    for (size_t first = 0; first < count;) {
        band next = stripe_of(&lost[first]);
        for (next.lost = &lost[first]; first < count && !compare_stripes(next.lost, &lost[first]);
             first++)
            next.lost_count++;
        add_band(&arena, &all, next);
    }
    return work_through(&all, &arena);
}
