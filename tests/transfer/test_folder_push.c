#include <sys/stat.h>

#include "api/request.h"
#include "support/tensors.h"
#include "transfer/push.h"
#include "transfer/uploading.h"

UPLOAD_SUITE(folder_push);

static void write_weights(const char *path)
{
    write_tensors(path, TENSORS({"w", dense_values(1024), 4, 256}));
}

Test(folder_push, a_run_is_copied_once_and_gated_as_for_a_bucket)
{
    copy_sample(TF_RUN, "run");
    write_text("run/.netrc", "machine a password b");
    expect_fate(push("run", "nfs/run", 0, 0), "run/ckpt-1.index", CKPT_OUTCOME_UPLOADED, NULL);
    remove_path("run/.netrc");
    expect_equal("run", "nfs/run");
    expect_fate(push("run", "nfs/run/", 0, 0), "run/ckpt-1.index", CKPT_OUTCOME_IDENTICAL, NULL);
    push("run/ckpt-1", "nfs/one", 0, 0);
    cr_assert_str_eq(files_in("nfs/one"), TF_DATA(1) " ckpt-1.index ");
    expect_part(ckpt_transfer_failure(push("run", "run/copy", 0, 2)), "lies within");
    expect_part(ckpt_transfer_failure(push("run/ckpt-1", "run", 0, 2)), "the target itself");
    make_link("../../run/ckpt-2.index", "nfs/one/ckpt-2.index");
    expect_part(ckpt_transfer_failure(push("run/ckpt-2", "nfs/one", 0, 1)), "in the way");
    expect_part(ckpt_transfer_failure(push("run", "s3:/bucket/run", 0, 2)), "is no URL");
    flip_bit("run/" TF_DATA(1), 5);
    push("run", "nfs/other", 0, 1);
    cr_assert_eq(run_shell("test ! -e nfs/other", NULL, NULL), 0);
}

Test(folder_push, what_differs_is_a_conflict_until_it_is_forced)
{
    write_weights("a/model.safetensors");
    write_weights("b/model.safetensors");
    cr_assert_eq(run_command("seal a", NULL, NULL), 0);
    push("a", "nfs", 0, 0);
    expect_fate(push("b", "nfs", 0, 1), "b/model.safetensors", CKPT_OUTCOME_DIFFERENT, NULL);
    expect_equal("a", "nfs");
    push("b", "nfs", CKPT_PUSH_KEEP, 0);
    expect_equal("a", "nfs/.ckptcheck-replaced");
    remove_path("nfs/.ckptcheck-replaced");
    expect_equal("b", "nfs");
    push("a", "nfs", CKPT_PUSH_FORCE, 0);
    expect_equal("a", "nfs");
    push("b/model.safetensors", "nfs/best.safetensors", 0, 0);
    cr_assert_eq(run_shell("cmp b/model.safetensors nfs/best.safetensors", NULL, NULL), 0);
}

Test(folder_push, nothing_is_written_through_a_link_or_opened_up)
{
    write_weights("run/step_1/model.safetensors");
    cr_assert_eq(chmod("run", 0700), 0);
    make_folder("outside");
    make_link("../outside", "nfs/step_1");
    expect_part(ckpt_transfer_failure(push("run", "nfs", CKPT_PUSH_DRY_RUN, 1)), "in the way");
    push("run", "nfs", 0, 1);
    push("run", "nfs", CKPT_PUSH_FORCE, 0);
    cr_assert_str_empty(files_in("outside"));
    struct stat status;
    cr_assert(stat("nfs/step_1/model.safetensors", &status) == 0 && (status.st_mode & 077) == 0);
}

Test(folder_push, a_pointer_moves_forward_only)
{
    copy_sample("torch/good-zero2", "old");
    copy_path("old", "new");
    copy_path("old/global_step5", "new/global_step10");
    write_text("new/latest", "global_step10");
    push("old", "nfs", 0, 0);
    push("new", "nfs", 0, 0);
    expect_fate(push("old", "nfs", 0, 0), "old/latest", CKPT_OUTCOME_LEFT, "later save");
    expect_equal("new", "nfs");
}

Test(folder_push, a_dry_run_has_the_status_of_the_push_and_writes_nothing)
{
    write_weights("m/a.safetensors");
    mock *server = serve_s3("");
    static const char *const places[] = {"s3://bucket/x", "nfs/x"};
    for (size_t i = 0; i < CKPT_COUNT(places); i++)
        push("m", places[i], 0, 0);
    write_weights("m/b.safetensors");
    const char *before = files_in("."), *output;
    mock_reset(server);
    for (size_t i = 0; i < CKPT_COUNT(places); i++) {
        cr_assert_eq(run_command(text_of("push --dry-run m %s", places[i]), &output, NULL), 0);
        cr_assert(ckpt_text_matches(output, "*identical*x/a.*pending*x/b.*would be sent*"));
    }
    write_weights("m/a.safetensors");
    for (size_t i = 0; i < CKPT_COUNT(places); i++) {
        expect_fate(push("m", places[i], CKPT_PUSH_DRY_RUN, 1), "m/a.safetensors",
                    CKPT_OUTCOME_DIFFERENT, NULL);
        expect_fate(push("m", places[i], CKPT_PUSH_DRY_RUN | CKPT_PUSH_KEEP, 0), "m/a.safetensors",
                    CKPT_OUTCOME_PENDING, "would be replaced");
    }
    push("m", "m.txt/../nfs", CKPT_PUSH_DRY_RUN, 2);
    cr_assert_eq(mock_count(server, "^(PUT|POST|DELETE)"), 0);
    cr_assert_str_eq(files_in("."), before);
}

static void push_and_expect_phase(ckpt_transfer *transfer, unsigned flags)
{
    ckpt_endpoint endpoint;
    cr_assert(ckpt_endpoint_open(&endpoint, transfer, true) && ckpt_gate_pass(transfer) &&
              ckpt_push_files(&endpoint, flags));
    cr_expect_str_eq(ckpt_phase_name(endpoint.run->phase), "uploading");
    ckpt_endpoint_close(&endpoint);
}

Test(folder_push, its_progress_is_that_of_an_upload)
{
    ckpt_transfer *transfer;
    write_weights("run/model.safetensors");
    cr_assert_eq(ckpt_transfer_run(ckpt_request_of(test_options()), CKPT_PURPOSE_PUSH, "run", "nfs",
                                   push_and_expect_phase, 0, &transfer),
                 CKPT_OK);
    ckpt_transfer_free(transfer);
    expect_equal("run", "nfs");
}
