/*
 * Stops a repair or an undo at every call, often writes a newer save, and goes on with either verb.
 * No good byte may be gone, and no file may be open to more users than before.
 */
#include <errno.h>
#include <ftw.h>
#include <unistd.h>

#include "repair/repairing.h"

SUITE(repair_stop_property);

#define CACHE "__pycache__/model.cpython-311.pyc"

enum { LATER = SAMPLE_TIME + 100, OPEN_FOLDERS = 4 };

/* In place, by a rename, by cutting, by appending, created, and removed. */
static const char *const names[] = {"m.safetensors", "linked", "grown", "cut", "docs/lost", CACHE};

static void start_again(void)
{
    remove_path("t");
    copy_path("start", "t");
    set_mtime("t/ckptcheck.seal", SAMPLE_TIME + 10);
    (void)unlink("second-name");
    cr_assert_eq(link("t/linked", "second-name"), 0);
    for (size_t i = 0; i < CKPT_COUNT(names); i++)
        (void)chmod(text_of("t/%s", names[i]), 0600);
    cr_assert_eq(run_shell("chmod 600 t/*.parity", NULL, NULL), 0);
}

static void place_files(void)
{
    copy_sample("hub/good-model.safetensors", "start/m.safetensors");
    for (size_t i = 1; i + 1 < CKPT_COUNT(names); i++)
        write_noise(text_of("start/%s", names[i]), 2000);
    SEAL("start", .parity_percent = 100);
    copy_sample("python/good-bytecode/model.py", "start/model.py");
    copy_sample("python/good-bytecode/model.cpython-311.pyc", "start/" CACHE);
    copy_path("start", "good");
    garble("start/m.safetensors", 1600, 8);
    garble("start/linked", 100, 8);
    append_bytes("start/grown", CKPT_LITERAL("surplus"));
    cut_file("start/cut", 1500);
    remove_path("start/docs");
    cut_file("start/" CACHE, 200);
    make_folder("t");
    do_not_linger();
}

static int expect_private(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)type, (void)place;
    bool is_public = ckpt_text_is(path, "t") || ckpt_text_ends(path, "__pycache__") ||
                     ckpt_text_ends(path, ".seal") || ckpt_text_ends(path, ".py");
    REQUIRE(is_public || !(status->st_mode & 0077), "%s has mode %o", path, status->st_mode);
    return 0;
}

static void expect_no_loss(const char *saved, ckpt_bytes save)
{
    for (size_t i = 0; i < CKPT_COUNT(names); i++) {
        if (names[i] == saved)
            REQUIRE(ckpt_bytes_equal(contents_of("t", saved), save), "%s is spoilt", saved);
        else if (!ckpt_text_is(names[i], CACHE))
            expect_old_or_good(names[i], "good");
    }
    cr_assert_eq(nftw("t", expect_private, OPEN_FOLDERS, FTW_PHYS), 0);
}

/* It has the size of the old save, and all but one of its bytes. */
static ckpt_bytes save_again(const char *name)
{
    const char *path = text_of("t/%s", name);
    ckpt_bytes save = contents_of("good", name);
    if (!ckpt_text_is(name, CACHE))
        ((uint8_t *)save.data)[save.size - 1 - random_below(400)] ^= 3;
    (void)mkdir("t/docs", 0700);
    if (random_below(2))
        (void)unlink(path);
    write_file(path, save);
    cr_assert_eq(chmod(path, 0600), 0);
    set_mtime(path, LATER);
    return save;
}

static void stop_everywhere(unsigned flags, int error)
{
    place_files();
    uint64_t call = 0;
    for (bool was_stopped = true; was_stopped;) {
        start_again();
        if (flags & CKPT_REPAIR_UNDO)
            cr_assert_eq(REPAIR("t").changes, CKPT_COUNT(names));
        was_stopped = stop_repair_at(++call, error, flags);
        expect_no_loss(NULL, (ckpt_bytes){0});
        const char *saved = random_below(4) ? names[random_below(CKPT_COUNT(names))] : NULL;
        ckpt_bytes save = saved ? save_again(saved) : (ckpt_bytes){0};
        if (random_below(2)) {
            cr_assert_null(REPAIR("t").trouble);
            expect_no_loss(saved, save);
        }
        repair_outcome undone = REPAIR("t", .flags = CKPT_REPAIR_UNDO);
        expect_no_loss(saved, save);
        REQUIRE(saved || !undone.refusals, "after call %" PRIu64 ": %s", call, undone.plan);
    }
    cr_assert_gt(call, 50);
}

Test(repair_stop_property, a_killed_repair)
{
    stop_everywhere(0, 0);
}

Test(repair_stop_property, a_failed_repair)
{
    stop_everywhere(0, EIO);
}

Test(repair_stop_property, a_killed_undo)
{
    stop_everywhere(CKPT_REPAIR_UNDO, 0);
}

Test(repair_stop_property, a_failed_undo)
{
    stop_everywhere(CKPT_REPAIR_UNDO, ENOSPC);
}
