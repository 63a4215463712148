#include <sys/stat.h>
#include <unistd.h>

#include "support/spy.h"
#include "support/support.h"

SUITE(walk);

static const char model[] = "hub/good-model.safetensors";

Test(walk, loops_of_links_end_and_each_folder_counts_once)
{
    copy_sample(model, "run/z/m.safetensors");
    make_link("..", "run/z/up");
    make_link("z", "run/a");
    make_link("/", "run/root");
    make_link("..", "run/parent");
    make_link("self", "run/self");
    copy_sample(model, "beside.safetensors");
    const ckpt_report *report = check("run");
    expect_artifact(report, "run/z/m.safetensors", "safetensors", CKPT_WELLFORMED);
    cr_assert_null(ckpt_report_artifact(report, 1));
}

Test(walk, a_link_to_another_folder_is_followed)
{
    copy_sample(model, "elsewhere/m.safetensors");
    cut_file("elsewhere/m.safetensors", 900);
    make_link("../elsewhere", "run/saves");
    EXPECT_ERROR(check("run"), CKPT_TRUNCATED, "run/saves/m.safetensors");
}

Test(walk, fifos_and_devices_are_never_opened)
{
    copy_sample(model, "m.safetensors");
    cr_assert_eq(mkfifo("pipe.safetensors", 0666), 0);
    make_link("/dev/zero", "zero.pt");
    const ckpt_report *report = check(".");
    expect_sound(report, CKPT_WELLFORMED);
    cr_assert_str_eq(ckpt_report_unrecognised(report, 0), "pipe.safetensors");
    cr_assert_str_eq(ckpt_report_unrecognised(report, 1), "zero.pt");
    cr_assert_eq(ckpt_report_exit_status(check("pipe.safetensors")), 2);
}

Test(walk, a_dead_link_under_a_promising_name_is_missing)
{
    make_link("gone", "m.safetensors");
    EXPECT_ERROR(check("."), CKPT_MISSING, "m.safetensors", .says = "gone");
}

Test(walk, what_may_not_be_read_is_trouble_and_no_damage)
{
    enum { NOBODY = 65534 };
    copy_sample(model, "open/m.safetensors");
    copy_sample(model, "closed/m.safetensors");
    copy_sample(model, "secret.safetensors");
    make_link("closed/m.safetensors", "link.safetensors");
    cr_assert(chmod(".", 0755) == 0 && chmod("closed", 0) == 0 &&
              chmod("secret.safetensors", 0) == 0);
    uid_t user = geteuid();
    cr_assert(user != 0 || seteuid(NOBODY) == 0);
    const ckpt_report *report = check(".");
    cr_assert(seteuid(user) == 0 && chmod("closed", 0755) == 0);
    EXPECT_TROUBLE(report, CKPT_UNREADABLE, "closed", .says = "Permission denied");
    EXPECT_TROUBLE(report, CKPT_UNREADABLE, "secret.safetensors");
    EXPECT_TROUBLE(report, CKPT_UNREADABLE, "link.safetensors");
    expect_artifact(report, "open/m.safetensors", "safetensors", CKPT_WELLFORMED);
    cr_assert_eq(ckpt_report_exit_status(report), 2);
}

Test(walk, nothing_to_check_is_a_failure_that_says_why)
{
    make_folder("empty");
    write_text("notes/readme.txt", "hello");
    static const char *const cases[][2] = {{"absent", "no such file"},
                                           {"", "no such file"},
                                           {"empty", "is empty"},
                                           {"notes", "data shard"},
                                           {"notes/readme.txt", "no format"}};
    for (size_t i = 0; i < CKPT_COUNT(cases); i++) {
        const ckpt_report *report = check(cases[i][0]);
        cr_assert_eq(ckpt_report_exit_status(report), 2);
        cr_assert(strstr(ckpt_report_complaint(report, 0), cases[i][1]), "%s", json_of(report));
    }
}

Test(walk, overlapping_targets_give_each_artifact_once)
{
    copy_sample("tensorflow/good-checkpoint", "run");
    const char *targets[] = {"run/", "run/ckpt-1", "run/ckpt-1.index", "./run"};
    ckpt_report *report;
    cr_assert_eq(ckpt_check(NULL, targets, CKPT_COUNT(targets), &report), CKPT_OK);
    cr_assert_eq(ckpt_report_count(report, CKPT_VERIFIED), 2);
    cr_assert_eq(ckpt_report_exit_status(report), 0);
    ckpt_report_free(report);
}

Test(walk, the_report_is_the_same_on_any_number_of_threads)
{
    static const char *const families[] = {"tensorflow", "torch", "hub", "jax", "data"};
    for (size_t i = 0; i < CKPT_COUNT(families); i++)
        copy_sample(families[i], families[i]);
    zero_range("tensorflow/good-checkpoint/ckpt-1.data-00000-of-00001", 100, 11000);
    ckpt_options_set_number(test_options(), CKPT_NUMBER_THREADS, 1);
    const char *alone = json_of(check("."));
    ckpt_options_set_number(test_options(), CKPT_NUMBER_THREADS, 16);
    cr_assert_str_eq(json_of(check(".")), alone);
}

Test(walk, files_that_macos_adds_are_left_alone)
{
    write_file("._m.safetensors", CKPT_LITERAL("\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X"));
    expect_unrecognised(check("."));
}

Test(walk, an_artifact_a_thousand_folders_down_is_found)
{
    const char *path = "m.safetensors";
    for (int i = 0; i < 1000; i++)
        path = text_of("d/%s", path);
    copy_sample(model, path);
    expect_artifact(check("."), path, "safetensors", CKPT_WELLFORMED);
}

Test(walk, another_target_does_not_hide_a_linked_folder)
{
    copy_sample(model, "store/a.safetensors");
    write_text("store/b.safetensors", "");
    make_link("../store", "run/link");
    cr_assert_eq(run_command("run store/a.safetensors", NULL, NULL), 1);
}

typedef struct {
    ckpt_visitor *visit;
    void *context;
} listener;

static bool visit_with_one_inode(void *context, const char *name, const ckpt_stat *stat)
{
    const listener *inner = context;
    ckpt_stat changed = *stat;
    if (stat->kind == CKPT_KIND_FOLDER)
        changed.inode = 256;
    return inner->visit(inner->context, name, &changed);
}

static int list_subvolumes(const ckpt_store *store, const char *path, ckpt_visitor *visit,
                           void *context)
{
    (void)store;
    return ckpt_local_store.list(&ckpt_local_store, path, visit_with_one_inode,
                                 &(listener){visit, context});
}

Test(walk, folders_with_one_inode_number_are_each_checked_once)
{
    static const char *const paths[] = {"run/a/m.safetensors", "run/b/m.safetensors",
                                        "run/b/c/m.safetensors", "store/m.safetensors"};
    for (size_t i = 0; i < CKPT_COUNT(paths); i++)
        copy_sample(model, paths[i]);
    make_link("../../store", "run/a/outside");
    make_link("../b", "run/a/again");
    make_link("..", "run/b/c/loop");
    spy nfs;
    spy_on(&nfs, test_options());
    nfs.store.list = list_subvolumes;
    cr_assert_eq(ckpt_report_count(check("run"), CKPT_WELLFORMED), CKPT_COUNT(paths));
    cut_file(paths[2], 100);
    EXPECT_ERROR(check("run"), CKPT_TRUNCATED, paths[2]);
}
