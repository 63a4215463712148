#include "receipts/clock.h"
#include "transfer/uploading.h"

UPLOAD_SUITE(receipts_push);

#define URL "s3://bucket/x"
#define FIRST "run/step_1.safetensors"
#define SECOND "run/step_2.safetensors"

enum { TOP_OF_A_VALUE = 4096 + 100003 };

static mock *push_two(void)
{
    mock *server = serve_s3("");
    use_receipts();
    write_weights(FIRST);
    write_weights(SECOND);
    push("run", URL, 0, 0);
    mock_reset(server);
    return server;
}

static const char *skipped_by_push(const char *url, unsigned flags, int status)
{
    return skipped_in(ckpt_transfer_report(push("run", url, flags, status)));
}

Test(receipts_push, a_second_push_reads_what_is_new_and_compares_every_key)
{
    mock *server = push_two();
    write_file("run/state.unknown", ckpt_bytes_after(read_file(FIRST), 5000));
    append_bytes("run/state.unknown", read_file(SECOND));
    cr_assert_str_eq(skipped_by_push(URL, 0, 0), FIRST " " SECOND " ");
    cr_assert_str_eq(writes(server), "PUT x/state.unknown\n");
    mock_reset(server);
    const ckpt_transfer *again = push("run", URL, 0, 0);
    cr_assert_lt(ckpt_report_bytes_read(ckpt_transfer_report(again)), WEIGHTS_SIZE / 2);
    expect_fate(again, FIRST, CKPT_OUTCOME_IDENTICAL, NULL);
    expect_fate(again, "run/state.unknown", CKPT_OUTCOME_IDENTICAL, NULL);
    cr_assert_eq(mock_count(server, "^HEAD"), 3);
}

Test(receipts_push, an_object_that_has_changed_is_a_conflict_all_the_same)
{
    push_two();
    remove_path("bucket/x/step_1.safetensors");
    write_weights("bucket/x/step_1.safetensors");
    set_mtime("bucket/x/step_1.safetensors", SAMPLE_TIME + 1);
    expect_fate(push("run", URL, 0, 1), FIRST, CKPT_OUTCOME_DIFFERENT, NULL);
    cr_assert_str_eq(skipped_by_push(URL, CKPT_PUSH_FORCE, 0), SECOND " ");
    cr_assert(ckpt_bytes_equal(read_file(FIRST), read_file("bucket/x/step_1.safetensors")));
}

Test(receipts_push, nothing_is_sent_on_the_word_of_a_receipt)
{
    mock *server = push_two();
    remove_path("bucket/x/step_1.safetensors");
    rotten_offset = TOP_OF_A_VALUE;
    cr_assert_str_eq(skipped_by_push(URL, 0, 1), SECOND " ");
    cr_assert_str_empty(writes(server));
    rotten_offset = 0;
    expect_fate(push("run", URL, 0, 0), FIRST, CKPT_OUTCOME_UPLOADED, NULL);
}

Test(receipts_push, only_what_has_arrived_there_has_a_receipt)
{
    mock *server = push_two();
    mock_fault(server, "match='^PUT .*step_1' status=403 times=all");
    cr_assert_str_empty(skipped_by_push("s3://bucket/y", 0, 2));
    mock_reset(server);
    cr_assert_str_eq(skipped_by_push("s3://bucket/y/", 0, 0), SECOND " ");
    ckpt_options_set_number(test_options(), CKPT_NUMBER_OLDER_THAN_MS, 0);
    cr_assert_str_empty(skipped_by_push(URL, 0, 0));
    cr_assert_str_empty(skipped_in(ckpt_transfer_report(gate("run", URL, 0))));
}

Test(receipts_push, a_new_save_is_held_against_a_skipped_one)
{
    push_two();
    copy_sample("hub/good-model.safetensors", "run/step_3.safetensors");
    const ckpt_report *report = ckpt_transfer_report(push("run", URL, 0, 1));
    cr_assert_str_eq(skipped_in(report), FIRST " " SECOND " ");
    EXPECT_WARNING(report, CKPT_SHRUNK, .says = SECOND);
}

static const char *told;
static size_t verdicts_left;

static bool goes_on(void *context, uint64_t done, uint64_t total)
{
    (void)context, (void)done, (void)total;
    return verdicts_left > 0;
}

/* "2=s " for step 2, as a repeat, and skipped; "2+r " for one that is new and was read. */
static bool hear(void *context, const char *path, const ckpt_report *report)
{
    told = text_of("%s%c%c%c ", told, path[strlen("run/step_")],
                   ckpt_report_is_repeat(report) ? '=' : '+', skipped_in(report)[0] ? 's' : 'r');
    return --verdicts_left > 0 || !context;
}

static bool hear_push(void *context, const char *path, const ckpt_report *report,
                      const ckpt_transfer *transfer)
{
    (void)transfer;
    return hear(context, path, report);
}

/* A watcher that `fails` does so at the last verdict. */
static const char *watch_two(const char *url, unsigned flags, bool fails)
{
    told = "";
    verdicts_left = 2;
    void *context = fails ? &told : NULL;
    ckpt_options_set_progress(test_options(), goes_on, NULL);
    ckpt_error error =
        url ? ckpt_watch_and_push(test_options(), "run", url, flags, hear_push, context)
            : ckpt_watch(test_options(), "run", hear, context);
    cr_assert_eq(error, fails ? CKPT_OK : CKPT_ERROR_CANCELLED);
    return told;
}

Test(receipts_push, a_named_watch_knows_what_it_has_told)
{
    use_receipts();
    write_weights(FIRST);
    write_weights(SECOND);
    watch_two(NULL, 0, false);
    cr_assert_str_eq(watch_two(NULL, 0, false), "2+r 1+r ");
    ckpt_options_add_rule(test_options(), CKPT_RULE_WATCH_NAME, "mail");
    cr_assert_str_eq(watch_two(NULL, 0, true), "2+r 1+r ");
    cr_assert_str_eq(watch_two(NULL, 0, false), "2=s 1+s ");
    cut_file(SECOND, 9000);
    cr_assert_str_eq(watch_two(NULL, 0, false), "2+r 1=s ");
    cr_assert_str_eq(watch_two(NULL, 0, false), "2=r 1=s ");
    ckpt_options_add_rule(test_options(), CKPT_RULE_WATCH_NAME, "another");
    cr_assert_str_eq(watch_two(NULL, 0, false), "2+r 1+s ");
}

Test(receipts_push, a_restarted_watch_sends_what_the_bucket_lacks)
{
    mock *server = push_two();
    ckpt_options_add_rule(test_options(), CKPT_RULE_WATCH_NAME, "");
    write_text("bucket/x/step_2.safetensors", "another");
    set_mtime("bucket/x/step_2.safetensors", SAMPLE_TIME + 1);
    cr_assert_str_eq(watch_two(URL, 0, false), "2+r 1+s ");
    remove_path("bucket/x/step_1.safetensors");
    cr_assert_str_eq(watch_two(URL, CKPT_PUSH_FORCE, false), "2+r 1=r ");
    cr_assert_str_eq(writes(server), "PUT x/step_2.safetensors\nPUT x/step_1.safetensors\n");
    cr_assert_str_eq(watch_two(URL, 0, false), "2=s 1=s ");
}
