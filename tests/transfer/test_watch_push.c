#include "transfer/uploading.h"

UPLOAD_SUITE(watch_push);

#define URL "s3://bucket/x"

typedef struct {
    size_t left;
    const char *told; /* "PATH:STATUS ", with -1 for a save that is not usable */
    mock *server;
} listener;

static bool hear(void *context, const char *path, const ckpt_report *report,
                 const ckpt_transfer *transfer)
{
    (void)report;
    listener *self = context;
    int status = transfer ? ckpt_transfer_exit_status(transfer) : -1;
    self->told = text_of("%s%s:%d ", self->told, path, status);
    if (status == 2)
        mock_reset(self->server);
    return --self->left > 0;
}

static const char *watch(mock *server, size_t verdicts)
{
    listener self = {verdicts, "", server};
    ckpt_options_set_number(test_options(), CKPT_NUMBER_INTERVAL_MS, 10);
    cr_assert_eq(ckpt_watch_and_push(test_options(), "run/", URL, 0, hear, &self), CKPT_OK);
    return self.told;
}

Test(watch_push, takes_no_flag_but_force)
{
    for (unsigned flag = 1; flag; flag <<= 1)
        if (flag != CKPT_PUSH_FORCE)
            cr_assert_eq(ckpt_watch_and_push(test_options(), "run/", URL, flag, hear, NULL),
                         CKPT_ERROR_ARGUMENT);
}

Test(watch_push, the_pointer_follows_the_newest_save_only)
{
    copy_sample(TF_RUN, "run");
    mock *server = serve_s3("");
    cr_assert_str_eq(watch(server, 2), "run/ckpt-2:0 run/ckpt-1:0 ");
    cr_assert_str_eq(writes(server),
                     "PUT x/" TF_DATA(2) "\nPUT x/ckpt-2.index\nPUT x/checkpoint\n"
                                         "PUT x/" TF_DATA(1) "\nPUT x/ckpt-1.index\n");
    cr_assert(ckpt_bytes_equal(read_file("run/checkpoint"), read_file("bucket/x/checkpoint")));
}

Test(watch_push, an_unusable_save_is_neither_sent_nor_pointed_at)
{
    copy_sample(TF_RUN, "run");
    flip_bit("run/" TF_DATA(2), 5);
    cr_assert_str_eq(watch(serve_s3(""), 2), "run/ckpt-2:-1 run/ckpt-1:0 ");
    cr_assert_str_eq(files_in("bucket/x"), "checkpoint " TF_DATA(1) " ckpt-1.index ");
    expect_sound(check("bucket/x/ckpt-1"), CKPT_VERIFIED);
    cr_assert(ckpt_bytes_starts(read_file("bucket/x/checkpoint"),
                                CKPT_LITERAL("model_checkpoint_path: \"ckpt-1\"")));
    cr_assert_not(ckpt_bytes_contain(read_file("bucket/x/checkpoint"), "ckpt-2"));
}

Test(watch_push, a_failed_upload_is_tried_again)
{
    copy_sample("torch/good-zero2", "run");
    mock *server = serve_s3("");
    mock_fault(server, "match=^PUT status=503 times=all");
    cr_assert_str_eq(watch(server, 2), "run/global_step5:2 run/global_step5:0 ");
    cr_assert_str_eq(files_in("bucket/x"), files_in("run"));
}

Test(watch_push, the_hook_runs_once_the_save_has_arrived)
{
    copy_sample("torch/good-state.pt", "run/step_1.pt");
    serve_s3("");
    const char *output, *errors;
    cr_assert_eq(run_command("watch run --push " URL " --on-usable 'ls bucket/x; kill $PPID'",
                             &output, NULL),
                 0);
    expect_part(output, ": 1 uploaded\nstep_1.pt\n");
    cr_assert_eq(run_command("watch run --push host:elsewhere", NULL, &errors), 2);
    expect_part(errors, "is no URL");
}
