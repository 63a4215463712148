/* A watch on a clock that moves only when it waits, so that every run goes the same way. */
#include <malloc.h>
#include <math.h>

#include "api/request.h"
#include "base/system.h"
#include "receipts/clock.h"
#include "saves/runs.h"
#include "saves/saves.h"
#include "seal/sealed.h"

SUITE(saves_watch_clock);

/* The watch ends at the first step without `act`. */
typedef struct {
    int second;
    const char *told; /* since the step before: "+" for a usable save and "-" for another */
    void (*act)(const char *path);
    const char *path;
} step;

static int64_t now, check_time;
static const step *next;
static const char *told, *notices;

static int64_t tell_time(void *context)
{
    (void)context;
    return now;
}

static bool goes_on(void *context, uint64_t done, uint64_t total)
{
    (void)context, (void)done, (void)total;
    return next != NULL;
}

static void pass_time(void *context, int64_t duration)
{
    (void)context;
    for (now += duration; next && now >= next->second * CKPT_SECOND; told = "") {
        cr_assert_str_eq(told, next->told, "at second %d: %s", next->second, told);
        if (next->act)
            next->act(next->path);
        next = next->act ? next + 1 : NULL;
    }
}

static bool record(void *context, const char *path, const ckpt_report *report)
{
    cr_assert(path && report);
    told = text_of("%s%c%s", told, ckpt_report_usability(report) == CKPT_USABLE ? '+' : '-',
                   ckpt_path_name(path));
    if (ckpt_report_notice(report, 0))
        notices = text_of("%s%s", notices, ckpt_report_notice(report, 0));
    pass_time(context, check_time);
    return next != NULL;
}

static ckpt_error watch_with(ckpt_watcher *watcher, void *context)
{
    ckpt_watch_client client = {context, watcher, .now = tell_time, .wait = pass_time};
    make_folder("run");
    ckpt_options_set_number(test_options(), CKPT_NUMBER_INTERVAL_MS, 100);
    return ckpt_saves_watch(ckpt_request_of(test_options()), "run", &client);
}

static void play(unsigned settle_seconds, const step *steps)
{
    next = steps;
    told = notices = "";
    ckpt_options_set_number(test_options(), CKPT_NUMBER_SETTLE_MS, 1000 * (uint64_t)settle_seconds);
    ckpt_options_set_progress(test_options(), goes_on, NULL);
    (void)watch_with(record, NULL);
    cr_assert_null(next);
}

static void put_whole(const char *path)
{
    copy_sample(TORCH_FILE, "staged");
    make_folder(text_of("%.*s", (int)(strrchr(path, '/') - path), path));
    move_path("staged", path);
}

static void put_half(const char *path)
{
    put_whole(path);
    cut_in_half(path);
}

static void put_nan(const char *path)
{
    copy_sample(NAN_FILE, path);
}

static void put_shards(const char *path)
{
    copy_sample("torch/good-dcp", path);
}

static void put_json(const char *path)
{
    write_text(path, "{}");
}

static void commit(const char *path)
{
    move_path(text_of("%s.tmp", path), path);
}

static void delete_path(const char *path)
{
    remove_path(path);
}

Test(saves_watch_clock, a_save_in_progress_and_a_rename_into_place_are_no_damage)
{
    play(60, (step[]){{1, "", put_whole, "run/ckpt_8.pt.tmp"},
                      {1, "", put_half, "run/ckpt_9.pt"},
                      {30, "", commit, "run/ckpt_8.pt"},
                      {32, "+ckpt_8.pt", put_whole, "run/ckpt_9.pt"},
                      {99, "+ckpt_9.pt"}});
}

Test(saves_watch_clock, a_save_that_stays_unfinished_is_damage_until_it_is_replaced)
{
    play(10, (step[]){{1, "", put_half, "run/ckpt_1.pt"},
                      {10, "", put_json, "elsewhere"},
                      {12, "-ckpt_1.pt", put_whole, "run/ckpt_1.pt"},
                      {30, "+ckpt_1.pt"}});
}

Test(saves_watch_clock, bad_values_do_not_wait_to_settle)
{
    play(60, (step[]){{1, "", put_nan, "run/ckpt_1.pt"}, {2, "-ckpt_1.pt"}});
}

Test(saves_watch_clock, a_plain_folder_is_waited_for_until_it_has_all_its_files)
{
    play(60, (step[]){{1, "", put_whole, "run/step_1/model.pt"},
                      {2, "", put_whole, "run/step_1/optimizer.pt"},
                      {5, "+step_1", put_whole, "run/step_2/model.pt"},
                      {20, "", put_whole, "run/step_2/optimizer.pt"},
                      {25, "+step_2"}});
}

static void put_little_unknown(const char *path)
{
    write_noise(path, CKPT_KIB);
}

static void put_more_unknown(const char *path)
{
    static size_t size = CKPT_MIB;
    write_noise(path, size += CKPT_MIB / 4);
}

Test(saves_watch_clock, a_large_file_of_no_known_format_is_waited_for_while_it_grows)
{
    static const char growing[] = "run/step_2/state.dat";
    put_whole("run/step_1/model.pt");
    write_noise("run/step_1/state.dat", 4 * CKPT_MIB);
    play(10, (step[]){{1, "+step_1", put_whole, "run/step_2/model.pt"},
                      {1, "", put_more_unknown, growing},
                      {7, "", put_more_unknown, growing},
                      {13, "", put_more_unknown, growing},
                      {19, "", put_more_unknown, growing},
                      {25, "+step_2", put_whole, "run/step_3/model.pt"},
                      {25, "", put_little_unknown, "run/step_3/state.dat"},
                      {40, "-step_3"}});
}

static void drop_ctime(ckpt_stat *stat)
{
    stat->ctime = stat->mtime;
}

static void swap_in(const char *path, float value)
{
    write_weights("staged");
    overwrite("staged", 8192, (ckpt_bytes){(const uint8_t *)&value, sizeof value});
    set_mtime("staged", 1000000000);
    move_path("staged", path);
}

static void swap_in_sound(const char *path)
{
    swap_in(path, 0.5F);
}

static void swap_in_nan(const char *path)
{
    swap_in(path, NAN);
}

Test(saves_watch_clock, another_inode_is_another_save_though_size_and_times_are_the_same)
{
    static const char path[] = "run/step_1.safetensors";
    use_receipts();
    alter_stat = drop_ctime;
    play(3, (step[]){{1, "", swap_in_sound, path},
                     {5, "+step_1.safetensors", swap_in_sound, path},
                     {10, "+step_1.safetensors", swap_in_nan, path},
                     {20, "-step_1.safetensors"}});
}

static int64_t touch_count;

static void count_touches(ckpt_stat *stat)
{
    stat->ctime = touch_count;
}

static void touch(const char *path)
{
    (void)path;
    touch_count++;
}

static void flip_exponent(const char *path)
{
    overwrite(path, 8195, (ckpt_bytes){&(uint8_t){read_file(path).data[8195] ^ 0x40}, 1});
    touch(path);
}

Test(saves_watch_clock, a_save_that_is_touched_is_told_again_only_with_another_verdict)
{
    static const char path[] = "run/step_1.safetensors";
    use_receipts();
    alter_stat = count_touches;
    play(3, (step[]){{1, "", swap_in_sound, path},
                     {5, "+step_1.safetensors", touch, path},
                     {10, "", flip_exponent, path},
                     {15, "-step_1.safetensors", flip_exponent, path},
                     {20, "+step_1.safetensors"}});
}

Test(saves_watch_clock, slow_rotation_is_no_damage)
{
    play(0, (step[]){{1, "", put_shards, "run/step-1"},
                     {5, "+step-1", delete_path, "run/step-1/.metadata"},
                     {10, "", delete_path, "run/step-1/__0_0.distcp"},
                     {15, "", delete_path, "run/step-1/__1_0.distcp"},
                     {20, "", delete_path, "run/step-1"},
                     {25, ""}});
}

Test(saves_watch_clock, a_new_save_overtakes_the_backlog)
{
    check_time = 10 * CKPT_SECOND;
    play(0, (step[]){{1, "", put_whole, "run/ckpt_1.pt"},
                     {1, "", put_whole, "run/ckpt_2.pt"},
                     {1, "", put_whole, "run/ckpt_3.pt"},
                     {5, "+ckpt_3.pt", put_whole, "run/ckpt_4.pt"},
                     {50, "+ckpt_2.pt+ckpt_4.pt+ckpt_1.pt"}});
    cr_assert_str_eq(notices,
                     "fell behind, and skipped 1 older save for now, from run/ckpt_1.pt back");
}

enum { BACKLOG = 40, ROUNDS = 400 };

typedef struct {
    unsigned told;
    size_t early, late;
} growth;

/* Replaces each save by a newer one as soon as it is judged, and notes what the heap holds. */
static bool rotate(void *context, const char *path, const ckpt_report *report)
{
    growth *heap = context;
    char newer[32];
    cr_assert(report && ckpt_report_usability(report) == CKPT_USABLE);
    (void)snprintf(newer, sizeof newer, "run/ckpt_%u.pt", BACKLOG + heap->told);
    cr_assert_eq(rename(path, newer), 0);
    struct mallinfo2 usage = mallinfo2();
    size_t *peak = heap->told < ROUNDS / 4 ? &heap->early : &heap->late;
    *peak = ckpt_max(*peak, usage.uordblks + usage.hblkhd);
    return ++heap->told < ROUNDS;
}

Test(saves_watch_clock, memory_stays_flat)
{
    growth heap = {0};
    for (unsigned i = 0; i < BACKLOG; i++)
        copy_sample("hub/good-model.safetensors", text_of("run/ckpt_%u.pt", i));
    ckpt_options_set_number(test_options(), CKPT_NUMBER_THREADS, 1);
    cr_assert_eq(watch_with(rotate, &heap), CKPT_OK);
    cr_assert_leq(heap.late, heap.early + 8192);
}
