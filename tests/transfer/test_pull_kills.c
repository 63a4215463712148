/* A pull or a push to a folder that is stopped at any call shows no partial save, and resumes. */
#include <errno.h>
#include <glob.h>

#include "api/request.h"
#include "support/faulty_disk.h"
#include "support/tensors.h"
#include "transfer/pull/pull.h"
#include "transfer/push.h"
#include "transfer/uploading.h"

UPLOAD_SUITE(pull_kills);

typedef struct {
    bool is_push;
    const char *source, *folder;
    unsigned flags;
    int status; /* of the last run */
} trial;

static const ckpt_disk *faulty;

static void pull_on_it(ckpt_transfer *transfer, unsigned flags)
{
    transfer->disk = faulty;
    (transfer->purpose == CKPT_PURPOSE_PUSH ? ckpt_push_target : ckpt_pull_source)(transfer, flags);
}

static void run(const ckpt_disk *disk, void *context)
{
    trial *self = context;
    ckpt_transfer *transfer;
    faulty = disk;
    ckpt_error error = ckpt_transfer_run(
        ckpt_request_of(test_options()), self->is_push ? CKPT_PURPOSE_PUSH : CKPT_PURPOSE_PULL,
        self->source, self->folder, pull_on_it, self->flags, &transfer);
    self->status = error ? -1 : ckpt_transfer_exit_status(transfer);
    ckpt_transfer_free(transfer);
}

static const char *const names[] = {"model.safetensors", "optimizer.safetensors",
                                    "sub/config.json"};

/* Nothing commits it, so any part of it that has the weights would load. */
static void write_save(const char *folder)
{
    for (size_t i = 0; i < 2; i++)
        write_tensors(text_of("%s/%s", folder, names[i]),
                      TENSORS({"w", dense_values(1024), 4, 256}));
    write_text(text_of("%s/%s", folder, names[2]), "{}");
}

static bool exists(const char *path)
{
    return stat(path, &(struct stat){0}) == 0;
}

static bool holds(const char *folder, const char *save)
{
    for (size_t i = 0; i < CKPT_COUNT(names); i++) {
        const char *path = text_of("%s/%s", folder, names[i]);
        if (!exists(path) ||
            !ckpt_bytes_equal(read_file(path), read_file(text_of("%s/%s", save, names[i]))))
            return false;
    }
    return true;
}

typedef enum { ABSENT, EMPTY, DAMAGED, OTHER, START_COUNT } start;

static void set_up(start state)
{
    if (exists("out"))
        remove_path("out");
    make_folder(state == ABSENT ? "out" : "out/step_1");
    if (state >= DAMAGED)
        copy_path(state == OTHER ? "old" : "step_1", "out/step_1");
    if (state == DAMAGED)
        cut_file("out/step_1/model.safetensors", 5000);
}

static void expect_no_partial_save(start state, uint64_t call)
{
    const char *weights = "out/step_1/model.safetensors";
    bool would_load =
        state == ABSENT ? exists("out/step_1") : exists(weights) && file_size(weights) != 5000;
    REQUIRE(!would_load || holds("out/step_1", "step_1") || holds("out/step_1", "old"),
            "start %d, call %" PRIu64 ": %s", state, call, files_in("out"));
}

static void expect_completed(trial *work, start state, uint64_t call)
{
    run(NULL, work);
    REQUIRE(work->status == 0 && holds("out/step_1", "step_1"), "start %d, call %" PRIu64, state,
            call);
    if (state == OTHER && !work->is_push) {
        copy_path("old/sub", "out/step_1/.ckptcheck-replaced/sub");
        REQUIRE(holds("out/step_1/.ckptcheck-replaced", "old"), "call %" PRIu64, call);
    }
    REQUIRE(!strstr(files_in("out"), "staging"), "call %" PRIu64 ": %s", call, files_in("out"));
}

/* Each seeded kill is followed by a second, in the run that resumes. */
static void sweep(bool is_push)
{
    write_save("step_1");
    write_save("old");
    for (start state = 0; state < START_COUNT; state++) {
        bool is_forced = state == OTHER || (is_push && state == DAMAGED);
        trial work = {is_push, "step_1", "out/step_1", is_forced ? CKPT_PULL_FORCE : 0};
        bool was_killed = true;
        for (uint64_t call = 1; was_killed; call += 1 + random_below(4)) {
            set_up(state);
            was_killed = run_until_killed(call, run, &work);
            expect_no_partial_save(state, call);
            run_until_killed(1 + random_below(60), run, &work);
            expect_no_partial_save(state, call);
            expect_completed(&work, state, call);
        }
    }
}

Test(pull_kills, a_pull_survives_kills)
{
    sweep(false);
}

Test(pull_kills, a_push_to_a_folder_survives_kills)
{
    sweep(true);
}

Test(pull_kills, a_full_disk_is_trouble_and_no_verdict)
{
    write_save("step_1");
    write_save("old");
    trial work = {false, "step_1", "out/step_1", .status = 2};
    for (uint64_t call = 1; work.status; call += 1 + random_below(3)) {
        set_up(EMPTY);
        run(faulty_disk_start(&(faulty_disk){call, ENOSPC, true}), &work);
        REQUIRE(work.status == 2 || holds("out/step_1", "step_1"), "call %" PRIu64, call);
        expect_no_partial_save(EMPTY, call);
        expect_completed(&(trial){false, "step_1", "out/step_1"}, EMPTY, call);
    }
}

#define STAGING "out/step_1/.ckptcheck-staging/"

/* Leaves every file staged and in the journal, and one of them with other bytes since. */
static void stop_before_placing(trial *work)
{
    enum { RECORD_SIZE = 16 };
    uint64_t call = 0;
    do {
        set_up(EMPTY);
        run(faulty_disk_start(&(faulty_disk){++call, ENOSPC, true}), work);
        cr_assert_eq(work->status, 2);
    } while (!exists(STAGING "journal") ||
             file_size(STAGING "journal") < RECORD_SIZE * (1 + CKPT_COUNT(names)));
    glob_t staged;
    cr_assert_eq(glob(STAGING "[0-9]*", 0, NULL, &staged), 0);
    flip_bit(staged.gl_pathv[file_size(staged.gl_pathv[0]) < 5000], 5000);
    globfree(&staged);
}

Test(pull_kills, a_damaged_journal_lets_no_other_bytes_pass)
{
    write_save("step_1");
    trial work = {false, "step_1", "out/step_1"};
    stop_before_placing(&work);
    uint64_t size = file_size(STAGING "journal");
    move_path("out", "stopped");
    for (uint64_t i = 0; i < 2 * size; i += 3) {
        copy_path("stopped", "out");
        (i % 2 ? flip_bit : cut_file)(STAGING "journal", i / 2);
        run(NULL, &work);
        REQUIRE(work.status == 0 && holds("out/step_1", "step_1"), "damage %" PRIu64, i);
        remove_path("out");
    }
}

static int has_little(const ckpt_store *store, const char *path, uint64_t *available,
                      uint64_t *total)
{
    (void)store, (void)path;
    *available = *total = 9000;
    return 0;
}

Test(pull_kills, what_would_not_fit_is_not_begun)
{
    write_save("step_1");
    ckpt_store small = ckpt_local_store;
    small.space = has_little;
    test_options()->file_system = &small;
    expect_part(ckpt_transfer_failure(pull("step_1", "out/step_1", 0, 2)), "no space");
    cr_assert_str_empty(files_in("out"));
}

static bool refuses_one(void *context)
{
    return atomic_fetch_sub((_Atomic int64_t *)context, 1) == 1;
}

Test(pull_kills, a_failed_allocation_leaves_no_partial_save)
{
    write_save("step_1");
    write_save("old");
    trial work = {false, "step_1", "out/step_1", CKPT_PULL_FORCE};
    _Atomic int64_t left = 0;
    test_options()->heap = &(ckpt_heap){refuses_one, (void *)&left};
    for (int64_t call = 1; left <= 0; call += 1 + (int64_t)random_below(30)) {
        set_up(OTHER);
        left = call;
        run(NULL, &work);
        REQUIRE(work.status != 1 && (work.status || holds("out/step_1", "step_1")));
        expect_no_partial_save(OTHER, (uint64_t)call);
    }
    test_options()->heap = NULL;
}
