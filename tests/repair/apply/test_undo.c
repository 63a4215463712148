/* Undo records, and repairs that are stopped at every call. */
#include <errno.h>
#include <unistd.h>

#include "repair/apply/change.h"
#include "repair/repairing.h"
#include "support/spy.h"

SUITE(repair_undo);

#define WEIGHTS "t/m.safetensors"
#define RECORD "t/repair.1.ckptcheck-undo"
#define DATA "ckpt-1.data-00000-of-00001"

enum { EVERYTHING = STATE_WITH_TIMES | STATE_WITH_RECORDS };

static const char *damaged, *mended;

static void start_again(void)
{
    remove_path("t");
    copy_path("start", "t");
    set_mtime("t/ckptcheck.seal", SAMPLE_TIME + 10);
}

/* Damage for each way of writing: in place, by appending, cutting, renaming, creating, removing. */
static void place_files(void)
{
    copy_sample("tensorflow/good-checkpoint", "start");
    copy_sample("hub/good-model.safetensors", "start/m.safetensors");
    copy_sample("torch/good-state.pt", "start/m.pt");
    write_text("start/docs/README", "text");
    write_text("start/terms", "text");
    SEAL("start", .parity_percent = 30);
    copy_sample("python/good-bytecode/model.py", "start/model.py");
    copy_sample("python/good-bytecode/model.cpython-311.pyc",
                "start/__pycache__/model.cpython-311.pyc");
    cut_file("start/__pycache__/model.cpython-311.pyc", 200);
    garble("start/m.safetensors", 1000, 8);
    garble("start/m.safetensors", 1600, 8);
    cut_file("start/" DATA, 11000);
    append_bytes("start/terms", CKPT_LITERAL("surplus"));
    append_bytes("start/m.pt", read_file("start/m.pt"));
    remove_path("start/docs");
    make_folder("t");
    start_again();
    damaged = state_of("t", EVERYTHING);
    repair_outcome outcome = REPAIR("t");
    cr_assert(outcome.changes == 6 && !outcome.refusals && !outcome.trouble, "%s", outcome.plan);
    mended = state_of("t", STATE_WITH_TIMES);
    copy_path("t", "end");
}

static void expect_no_worse(void)
{
    static const char *const names[] = {"m.safetensors", "m.pt", DATA, "terms", "docs/README"};
    for (size_t i = 0; i < CKPT_COUNT(names); i++)
        expect_old_or_good(names[i], "end");
}

static void stop_every_repair(int error)
{
    place_files();
    do_not_linger();
    uint64_t call = 1;
    for (start_again(); stop_repair_at(call, error, 0); start_again(), call++) {
        expect_no_worse();
        repair_outcome second = REPAIR("t");
        REQUIRE(!second.trouble && !second.refusals, "after call %" PRIu64 ": %s", call,
                second.trouble ? second.trouble : second.plan);
        expect_state("t", STATE_WITH_TIMES, mended);
        expect_mended(REPAIR("t", .flags = CKPT_REPAIR_UNDO), "");
        expect_state("t", EVERYTHING, damaged);
    }
    cr_assert_gt(call, 50);
}

Test(repair_undo, a_full_disk_at_any_call_does_no_harm)
{
    stop_every_repair(ENOSPC);
}

Test(repair_undo, an_error_at_any_call_does_no_harm)
{
    stop_every_repair(EIO);
}

Test(repair_undo, a_kill_at_any_call_does_no_harm)
{
    stop_every_repair(0);
}

Test(repair_undo, a_killed_repair_without_undo_leaves_nothing_once_it_is_finished)
{
    place_files();
    do_not_linger();
    uint64_t call = 1;
    for (start_again(); stop_repair_at(call, 0, CKPT_REPAIR_NO_UNDO); start_again(), call++) {
        REPAIR("t", .flags = CKPT_REPAIR_NO_UNDO);
        expect_state("t", EVERYTHING, mended);
    }
}

Test(repair_undo, a_killed_undo_is_finished_by_the_next)
{
    place_files();
    for (uint64_t call = 1; stop_repair_at(call, 0, CKPT_REPAIR_UNDO); call++) {
        expect_no_worse();
        REPAIR("t", .flags = CKPT_REPAIR_UNDO);
        expect_state("t", EVERYTHING, damaged);
        expect_mended(REPAIR("t"), "");
    }
}

Test(repair_undo, a_failed_read_or_allocation_does_no_harm)
{
    place_files();
    ckpt_options_set_number(test_options(), CKPT_NUMBER_THREADS, 1);
    for (int allocating = 0; allocating < 2; allocating++) {
        start_again();
        for (uint64_t call = 1, made = UINT64_MAX; call <= made; call += 1 + random_below(24)) {
            spy failing = {0};
            spy_on(&failing, test_options());
            failing.store.is_live = false;
            *(allocating ? &failing.failing_allocation : &failing.failing_call) = call;
            ckpt_repair *repair;
            bool has_written = false;
            if (ckpt_repair_plan(test_options(), "t", NULL, 0, 0, &repair) == CKPT_OK) {
                has_written = !ckpt_repair_trouble(repair);
                ckpt_repair_apply(repair);
            }
            ckpt_repair_free(repair);
            uint64_t count = allocating ? failing.allocations : failing.calls;
            made = count < call ? count : made;
            REQUIRE(made > 50, "it made only %" PRIu64 " calls", made);
            if (has_written) {
                expect_no_worse();
                start_again();
            }
        }
    }
}

Test(repair_undo, a_save_after_a_killed_repair_is_not_taken_for_its_work)
{
    place_files();
    do_not_linger();
    start_again();
    for (uint64_t call = 1; access(RECORD, F_OK) != 0; call++)
        stop_repair_at(call, 0, 0);
    copy_path("end/m.safetensors", WEIGHTS);
    flip_bit(WEIGHTS, 1300);
    set_mtime(WEIGHTS, SAMPLE_TIME + 100);
    cr_assert(strstr(REPAIR("t").plan, "hold " WEIGHTS));
}

Test(repair_undo, a_later_save_is_not_undone)
{
    place_files();
    set_mtime(WEIGHTS, SAMPLE_TIME + 100);
    const char *saved = state_of(WEIGHTS, STATE_WITH_TIMES);
    cr_assert(strstr(REPAIR("t", .flags = CKPT_REPAIR_UNDO).plan, "hold " WEIGHTS));
    expect_state(WEIGHTS, STATE_WITH_TIMES, saved);
    expect_mended(REPAIR("t", .flags = CKPT_REPAIR_UNDO | CKPT_REPAIR_FORCE), WEIGHTS);
    expect_state("t", EVERYTHING, damaged);
}

Test(repair_undo, a_damaged_record_is_never_used)
{
    enum { VERSION_OFFSET = 8 };
    place_files();
    uint64_t size = file_size(RECORD);
    for (uint64_t at = 0; at < size; at += at < 40 ? 1 : 61) {
        garble(RECORD, at, 1);
        const char *trouble = REPAIR("t", .flags = CKPT_REPAIR_UNDO).trouble;
        if (!trouble) { /* the new bytes, which only a stopped repair needs */
            expect_state("t", EVERYTHING, damaged);
            expect_mended(REPAIR("t"), "");
            continue;
        }
        bool is_version = at / 4 == VERSION_OFFSET / 4;
        REQUIRE(strstr(trouble, is_version ? "version" : "damaged"), "at %" PRIu64, at);
        garble(RECORD, at, 1);
    }
    cut_file(RECORD, size - 1);
    cr_assert(strstr(REPAIR("t", .flags = CKPT_REPAIR_UNDO).trouble, "damaged"));
    expect_state("t", STATE_WITH_TIMES, mended);
}

Test(repair_undo, a_record_from_elsewhere_reaches_nothing_outside_its_folder)
{
    place_files();
    move_path("t", "moved");
    move_path("moved/m.safetensors", "private");
    make_link("../private", "moved/m.safetensors");
    cr_assert(strstr(REPAIR("moved", .flags = CKPT_REPAIR_UNDO).trouble, "outside its folder"));
}

Test(repair_undo, files_with_long_names_each_find_their_own_record)
{
    const char *first = text_of("t/%0220d.pt", 1), *second = text_of("t/%0220d.pt", 2);
    copy_sample("torch/good-state.pt", "copy.pt");
    copy_path("copy.pt", first);
    copy_path("copy.pt", second);
    flip_bit(first, 100);
    flip_bit(second, 100);
    ckpt_bytes before = read_file(first);
    expect_mended(REPAIR(first, .from = {"copy.pt"}), "1 byte");
    expect_mended(REPAIR(second, .from = {"copy.pt"}), "1 byte");
    expect_mended(REPAIR(first, .flags = CKPT_REPAIR_UNDO), "put back");
    cr_assert(ckpt_bytes_equal(read_file(first), before));
    expect_sound(check(second), CKPT_VERIFIED);
}

Test(repair_undo, a_record_of_version_1_is_read)
{
    copy_sample("repair/undo-1", "t");
    expect_mended(REPAIR("t", .flags = CKPT_REPAIR_UNDO), "mend t/notes.txt");
    cr_assert(ckpt_bytes_is(read_file("t/notes.txt"), "one\r\ntwo\r\n"));
}

static void kill_once_it_has_a_record(unsigned flags)
{
    do_not_linger();
    for (uint64_t call = 1; access(RECORD, F_OK) != 0; call++)
        stop_repair_at(call, 0, flags);
}

static void expect_undo_to_hold(const char *path)
{
    const char *saved = state_of(path, STATE_WITH_TIMES);
    const char *plan = REPAIR("t", .flags = CKPT_REPAIR_UNDO).plan;
    REQUIRE(strstr(plan, text_of("hold %s", path)), "%s", plan);
    expect_state(path, STATE_WITH_TIMES, saved);
}

Test(repair_undo, a_save_after_a_killed_repair_is_not_undone)
{
    place_files();
    start_again();
    kill_once_it_has_a_record(0);
    copy_path("end/m.safetensors", WEIGHTS);
    flip_bit(WEIGHTS, 1601);
    expect_undo_to_hold(WEIGHTS);
}

Test(repair_undo, a_save_with_the_same_time_and_the_same_mended_bytes_is_not_undone)
{
    place_files();
    flip_bit("t/" DATA, 100);
    expect_undo_to_hold("t/" DATA);
}

Test(repair_undo, a_file_written_where_a_killed_repair_would_create_one_stays)
{
    place_files();
    start_again();
    kill_once_it_has_a_record(0);
    write_text("t/docs/README", "news");
    set_mtime("t/docs/README", SAMPLE_TIME + 100);
    cr_assert(strstr(REPAIR("t").plan, "hold t/docs/README"));
    expect_undo_to_hold("t/docs/README");
}

Test(repair_undo, a_pointer_written_after_a_killed_rollback_stays)
{
    copy_sample("tensorflow/good-checkpoint", "t");
    cut_file("t/ckpt-2.data-00000-of-00001", 100);
    kill_once_it_has_a_record(CKPT_REPAIR_ROLLBACK);
    replace_text("t/checkpoint", "ckpt-2", "ckpt-3");
    expect_undo_to_hold("t/checkpoint");
}

Test(repair_undo, an_unfinished_record_of_version_1_undoes_only_what_it_left)
{
    enum { STATE_OFFSET = 12 };
    copy_sample("repair/undo-1", "t");
    overwrite(RECORD, STATE_OFFSET, CKPT_LITERAL("W"));
    write_text("t/notes.txt", "six\nten\n");
    expect_undo_to_hold("t/notes.txt");
    write_text("t/notes.txt", "one\ntwo\n");
    expect_mended(REPAIR("t", .flags = CKPT_REPAIR_UNDO), "mend t/notes.txt");
}

static int save_at_first_patch(void *is_saved, const char *call, size_t *size)
{
    (void)size;
    if (!*(bool *)is_saved && ckpt_text_is(call, "write") && access(RECORD, F_OK) == 0) {
        *(bool *)is_saved = true;
        cr_assert_eq(truncate("t/" MODEL, 0), 0);
    }
    return 0;
}

Test(repair_undo, a_save_that_begins_during_a_repair_stops_it)
{
    uint64_t values = write_model(256);
    move_path(MODEL, "t/" MODEL);
    SEAL("t", .parity_percent = 50);
    garble("t/" MODEL, values, 8);
    garble("t/" MODEL, values + 200000, 8);
    ckpt_repair *repair;
    cr_assert_eq(ckpt_repair_plan(NULL, "t", NULL, 0, 0, &repair), CKPT_OK);
    repair->disk = &(ckpt_disk){save_at_first_patch, &(bool){false}};
    cr_assert_not(ckpt_repair_apply(repair));
    ckpt_repair_free(repair);
    cr_assert_lt(file_size("t/" MODEL), 200000);
}

Test(repair_undo, a_long_append_that_failed_at_any_call_is_undone)
{
    write_noise("t/blob", 2 * CKPT_MIB + 100);
    SEAL("t", .parity_percent = 100);
    cut_file("t/blob", 0);
    do_not_linger();
    const char *cut = state_of("t", EVERYTHING);
    for (uint64_t call = 1; stop_repair_at(call, EIO, 0); call++) {
        REPAIR("t", .flags = CKPT_REPAIR_UNDO);
        expect_state("t", EVERYTHING, cut);
    }
    cr_assert_eq(file_size("t/blob"), 2 * CKPT_MIB + 100);
}
