/* Undo records, and repairs that are stopped at every call. */
#include <errno.h>
#include <unistd.h>

#include "repair/mend/plan.h"
#include "repair/repairing.h"
#include "seal/faulty_disk.h"
#include "support/spy.h"

SUITE(repair_undo);

#define WEIGHTS "t/m.safetensors"
#define RECORD "t/repair.1.ckptcheck-undo"
#define DATA "ckpt-1.data-00000-of-00001"

enum { EVERYTHING = STATE_WITH_TIMES | STATE_WITH_RECORDS };

static const char *damaged, *mended;

/* Damage for each way of writing: in place, by appending, cutting, renaming, creating, removing. */
static void place_patients(void)
{
    copy_sample("tensorflow/good-checkpoint", "start");
    copy_sample("hub/good-model.safetensors", "start/m.safetensors");
    copy_sample("torch/good-state.pt", "start/m.pt");
    write_text("start/docs/README", "text");
    write_text("start/LICENSE", "text");
    SEAL("start", .parity_percent = 30);
    set_mtime("start/ckptcheck.seal", SAMPLE_TIME);
    copy_sample("python/good-bytecode/model.py", "start/model.py");
    copy_sample("python/good-bytecode/model.cpython-311.pyc",
                "start/__pycache__/model.cpython-311.pyc");
    cut_file("start/__pycache__/model.cpython-311.pyc", 200);
    garble("start/m.safetensors", 1000, 8);
    garble("start/m.safetensors", 1600, 8);
    cut_file("start/" DATA, 11000);
    append_bytes("start/LICENSE", CKPT_LITERAL("surplus"));
    append_bytes("start/m.pt", read_file("start/m.pt"));
    remove_path("start/docs");
    copy_path("start", "t");
    damaged = state_of("t", EVERYTHING);
    repair_outcome outcome = REPAIR("t");
    cr_assert(outcome.changes == 6 && !outcome.refusals && !outcome.trouble, "%s", outcome.plan);
    mended = state_of("t", STATE_WITH_TIMES);
    copy_path("t", "end");
}

static void start_again(void)
{
    remove_path("t");
    copy_path("start", "t");
}

static bool repair_through(const ckpt_disk *disk, unsigned flags)
{
    ckpt_repair *repair;
    if (ckpt_repair_plan(NULL, "t", NULL, 0, flags, &repair) != CKPT_OK)
        abort();
    repair->disk = disk;
    bool is_done = ckpt_repair_apply(repair);
    ckpt_repair_free(repair);
    return is_done;
}

static void repair_in_child(const ckpt_disk *disk, void *flags)
{
    repair_through(disk, *(unsigned *)flags);
}

/* An `error` of 0 kills. False once the repair gets through before that call. */
static bool stop_at(uint64_t call, int error, unsigned flags)
{
    if (!error)
        return run_until_killed(call, repair_in_child, &flags);
    faulty_disk disk = {call, error, .persists = error == ENOSPC};
    repair_through(faulty_disk_start(&disk), flags);
    return disk.calls >= call;
}

static ckpt_bytes contents_of(const char *folder, const char *name)
{
    const char *path = text_of("%s/%s", folder, name);
    return access(path, F_OK) == 0 ? read_file(path) : (ckpt_bytes){0};
}

static void expect_no_worse(uint64_t call)
{
    static const char *const names[] = {"m.safetensors", "m.pt", DATA, "LICENSE", "docs/README"};
    for (size_t i = 0; i < CKPT_COUNT(names); i++) {
        ckpt_bytes now = contents_of("t", names[i]);
        ckpt_bytes old = contents_of("start", names[i]), good = contents_of("end", names[i]);
        REQUIRE(now.size >= ckpt_min(old.size, good.size), "%s shrank at %" PRIu64, names[i], call);
        for (size_t at = 0; at < now.size; at++)
            REQUIRE((at < old.size && now.data[at] == old.data[at]) ||
                        (at < good.size && now.data[at] == good.data[at]),
                    "byte %zu of %s is wrong after call %" PRIu64, at, names[i], call);
    }
}

/* A file that was just written to is watched for a while, which would only cost time here. */
static void do_not_linger(void)
{
    static ckpt_store store;
    store = ckpt_local_store;
    store.is_live = false;
    test_options()->store = &store;
}

static void stop_every_repair(int error)
{
    place_patients();
    do_not_linger();
    uint64_t call = 1;
    for (start_again(); stop_at(call, error, 0); start_again(), call++) {
        expect_no_worse(call);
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
    place_patients();
    do_not_linger();
    uint64_t call = 1;
    for (start_again(); stop_at(call, 0, CKPT_REPAIR_NO_UNDO); start_again(), call++) {
        REPAIR("t", .flags = CKPT_REPAIR_NO_UNDO);
        expect_state("t", EVERYTHING, mended);
    }
}

Test(repair_undo, a_killed_undo_is_finished_by_the_next)
{
    place_patients();
    for (uint64_t call = 1; stop_at(call, 0, CKPT_REPAIR_UNDO); call++) {
        expect_no_worse(call);
        REPAIR("t", .flags = CKPT_REPAIR_UNDO);
        expect_state("t", EVERYTHING, damaged);
        expect_mended(REPAIR("t"), "");
    }
}

Test(repair_undo, a_failed_read_or_allocation_does_no_harm)
{
    place_patients();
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
                expect_no_worse(call);
                start_again();
            }
        }
    }
}

Test(repair_undo, a_save_after_a_killed_repair_is_not_taken_for_its_work)
{
    place_patients();
    do_not_linger();
    start_again();
    for (uint64_t call = 1; access(RECORD, F_OK) != 0; call++)
        stop_at(call, 0, 0);
    copy_path("end/m.safetensors", WEIGHTS);
    flip_bit(WEIGHTS, 1300);
    set_mtime(WEIGHTS, SAMPLE_TIME + 100);
    cr_assert(strstr(REPAIR("t").plan, "hold " WEIGHTS));
}

Test(repair_undo, a_later_save_is_not_undone)
{
    place_patients();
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
    place_patients();
    uint64_t size = file_size(RECORD);
    for (uint64_t at = 0; at < size; at += at < 40 ? 1 : 61) {
        garble(RECORD, at, 1);
        const char *trouble = REPAIR("t", .flags = CKPT_REPAIR_UNDO).trouble;
        bool is_version = at / 4 == VERSION_OFFSET / 4;
        REQUIRE(trouble && strstr(trouble, is_version ? "version" : "damaged"), "at %" PRIu64, at);
        garble(RECORD, at, 1);
    }
    cut_file(RECORD, size - 1);
    cr_assert(strstr(REPAIR("t", .flags = CKPT_REPAIR_UNDO).trouble, "damaged"));
    expect_state("t", STATE_WITH_TIMES, mended);
}

Test(repair_undo, a_record_from_elsewhere_reaches_nothing_outside_its_folder)
{
    place_patients();
    move_path("t", "moved");
    move_path("moved/m.safetensors", "private");
    make_link("../private", "moved/m.safetensors");
    cr_assert(strstr(REPAIR("moved", .flags = CKPT_REPAIR_UNDO).trouble, "outside its folder"));
}

Test(repair_undo, a_record_of_version_1_is_read)
{
    copy_sample("repair/undo-1", "t");
    expect_mended(REPAIR("t", .flags = CKPT_REPAIR_UNDO), "mend t/notes.txt");
    cr_assert(ckpt_bytes_is(read_file("t/notes.txt"), "one\r\ntwo\r\n"));
}
