#include "seal/parity.h"
#include "seal/sealed.h"

SUITE(parity);

enum { BLOCK = CKPT_LEAST_BLOCK, FILE_COUNT = 4 };

static const ckpt_seal *seal_run(unsigned percent, uint64_t group_blocks)
{
    static const size_t sizes[FILE_COUNT] = {300 * BLOCK + 17, 0, 700, 450 * BLOCK};
    for (size_t i = 0; i < FILE_COUNT; i++)
        write_noise(text_of("run/%zu", i), sizes[i]);
    SEAL("run", .flags[CKPT_SEAL_FORCE] = true, .parity_percent = percent,
         .group_size = group_blocks * BLOCK);
    copy_path("run", "sound");
    return load_seal("run/ckptcheck.seal");
}

static int compare_with_sound(void *context, const ckpt_sealed_file *file, uint64_t block,
                              ckpt_bytes bytes)
{
    const ckpt_bytes *sound = context;
    ckpt_bytes rest = ckpt_bytes_after(sound[file - file->seal->files], block * BLOCK);
    REQUIRE(ckpt_bytes_equal(ckpt_bytes_first(rest, BLOCK), bytes), "a wrong block");
    return 0;
}

static ckpt_lost_block block_at(const ckpt_seal *seal, uint64_t index)
{
    const ckpt_sealed_file *file = seal->files;
    while (index >= file->first_block + ckpt_sealed_block_count(file))
        file++;
    return (ckpt_lost_block){file, index - file->first_block};
}

static void spoil(const ckpt_seal *seal, uint64_t first, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        ckpt_lost_block lost = block_at(seal, first + i);
        flip_bit(text_of("run/%s", lost.file->path), lost.block * BLOCK);
    }
}

/* How many of a run of blocks come back. */
static size_t rebuild(const ckpt_seal *seal, uint64_t first, size_t count)
{
    ckpt_bytes sound[FILE_COUNT];
    for (size_t i = 0; i < FILE_COUNT; i++)
        sound[i] = read_file(text_of("sound/%zu", i));
    ckpt_lost_block *lost = ckpt_arena_array(test_arena(), count, sizeof *lost);
    for (size_t i = 0; i < count; i++)
        lost[i] = block_at(seal, first + i);
    ckpt_parity_work work = {seal, &ckpt_local_store, "run", .deliver = compare_with_sound,
                             .context = sound};
    cr_assert_eq(ckpt_parity_rebuild(&work, lost, count), 0);
    size_t rebuilt = 0;
    for (size_t i = 0; i < count; i++)
        rebuilt += lost[i].is_rebuilt;
    return rebuilt;
}

Test(parity, any_burst_of_its_share_comes_back)
{
    static const unsigned percents[] = {1, 2, 5, 33, 100};
    for (size_t i = 0; i < CKPT_COUNT(percents); i++) {
        const ckpt_seal *seal = seal_run(percents[i], 0);
        size_t count = seal->block_count * percents[i] / 100;
        cr_assert_leq(seal->parity.size / BLOCK, count + count / 10 + 8);
        for (int round = 0; round < 3; round++) {
            uint64_t first = random_below(seal->block_count - count + 1);
            spoil(seal, first, count);
            cr_assert_eq(rebuild(seal, first, count), count);
            spoil(seal, first, count);
        }
    }
}

Test(parity, each_group_bears_a_burst_of_its_own)
{
    const ckpt_seal *seal = seal_run(10, 200);
    cr_assert_eq(ckpt_seal_group_count(seal), 3);
    spoil(seal, 180, 40);
    spoil(seal, seal->block_count - 35, 35);
    cr_assert_eq(rebuild(seal, 180, 40), 40);
    cr_assert_eq(rebuild(seal, seal->block_count - 35, 35), 35);
}

Test(parity, a_cut_tail_and_a_lost_file_come_back_together)
{
    const ckpt_seal *seal = seal_run(5, 0);
    cut_file("run/0", 280 * BLOCK + 100);
    remove_path("run/2");
    cr_assert_eq(rebuild(seal, 280, 23), 23);
}

Test(parity, damaged_parity_is_never_used)
{
    const ckpt_seal *seal = seal_run(5, 0);
    const char *parity = text_of("run/%s", seal->parity.path);
    uint64_t stripes = ckpt_seal_group(seal, 0).stripe_count;
    spoil(seal, 0, 5 * stripes);
    flip_bit(parity, 0);
    cr_assert_eq(rebuild(seal, 0, 5 * stripes), 5 * (stripes - 1));
    spoil(seal, 0, 1);
    cr_assert_eq(rebuild(seal, 1, 5 * stripes - 1), 5 * stripes - 1);
    remove_path(parity);
    cr_assert_eq(rebuild(seal, 1, 10), 0);
}

Test(parity, nothing_comes_back_beyond_its_reach)
{
    const ckpt_seal *seal = seal_run(5, 0);
    spoil(seal, 100, 100);
    cr_assert_eq(rebuild(seal, 100, 10), 0);
}
