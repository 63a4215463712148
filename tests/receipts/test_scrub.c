#include <math.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/report.h"
#include "receipts/clock.h"
#include "receipts/receipt.h"
#include "transfer/uploading.h"

UPLOAD_SUITE(receipts_scrub);

#define A "store/a.safetensors"
#define B "store/b.safetensors"
#define C "store/c.safetensors"
#define LOGS "state/ckptcheck/receipts"

enum { WEEK_MS = 7 * 24 * 3600 * 1000, TOP_OF_A_VALUE = 4096 + 100003 };

static const ckpt_report *scrub_older(uint64_t milliseconds, const char *target)
{
    ckpt_options_set_number(test_options(), CKPT_NUMBER_OLDER_THAN_MS, milliseconds);
    const ckpt_report *report = check(target);
    ckpt_options_set_number(test_options(), CKPT_NUMBER_OLDER_THAN_MS, CKPT_NO_NUMBER);
    return report;
}

static const ckpt_report *scrub(const char *target)
{
    return scrub_older(WEEK_MS, target);
}

static void expect_skipped(const char *target, int status, const char *paths)
{
    const ckpt_report *report = scrub(target);
    REQUIRE(ckpt_report_exit_status(report) == status && ckpt_text_is(skipped_in(report), paths),
            "expected %d and \"%s\" skipped: %s", status, paths, json_of(report));
}

static void scrub_two(void)
{
    use_receipts();
    write_weights(A);
    write_weights(B);
    expect_skipped("store", 0, "");
}

static void put_nan(const char *path)
{
    overwrite(path, 4096 + 100000, (ckpt_bytes){(const uint8_t *)&(float){NAN}, sizeof(float)});
}

Test(receipts_scrub, what_passed_lately_is_skipped_and_the_report_says_so)
{
    scrub_two();
    write_weights(C);
    const ckpt_report *report = scrub("store");
    cr_assert_str_eq(skipped_in(report), A " " B " ");
    cr_assert_lt(ckpt_report_bytes_read(report), 3 * WEIGHTS_SIZE / 2);
    expect_part(json_of(report), "\"reason\":\"its payload was not read: it passed on 2");
    expect_part(json_of(report), "\"last_read\":");
    expect_part(json_of(report), "\"skipped\":2,");
    expect_skipped("./store/../store/c.safetensors", 0, "./store/../store/c.safetensors ");
    cr_assert_str_empty(skipped_in(scrub_older(0, "store")));
}

Test(receipts_scrub, a_plain_check_and_latest_always_read)
{
    scrub_two();
    cr_assert_geq(ckpt_report_bytes_read(check("store")), 2 * WEIGHTS_SIZE);
    ckpt_saves *saves;
    ckpt_report *report;
    ckpt_options_set_number(test_options(), CKPT_NUMBER_OLDER_THAN_MS, WEEK_MS);
    cr_assert_eq(ckpt_saves_find(test_options(), "store", &saves), CKPT_OK);
    cr_assert_eq(ckpt_saves_check(saves, 0, &report), CKPT_OK);
    cr_assert_geq(ckpt_report_bytes_read(report), WEIGHTS_SIZE);
    ckpt_report_free(report);
    ckpt_saves_free(saves);
}

/* All but the members that tell of the skipping. */
static const char *outcome_of(const ckpt_report *report)
{
    ckpt_report copy = *report;
    CKPT_EACH (artifact, &copy.artifacts) {
        artifact->reason = NULL;
        artifact->last_read = 0;
    }
    copy.bytes_read = 0;
    return json_of(&copy);
}

Test(receipts_scrub, a_skipped_artifact_of_any_format_is_reported_as_it_was)
{
    static const char *const families[] = {"data",  "hub",        "inference", "jax",
                                           "keras", "tensorflow", "torch"};
    use_receipts();
    for (size_t i = 0; i < CKPT_COUNT(families); i++) {
        copy_sample(families[i], families[i]);
        const char *plain = outcome_of(check(families[i]));
        cr_assert_str_eq(outcome_of(scrub(families[i])), plain);
        const ckpt_report *again = scrub(families[i]);
        cr_assert_str_not_empty(skipped_in(again));
        cr_assert_str_eq(outcome_of(again), plain);
        cr_assert_str_eq(outcome_of(scrub_older(0, families[i])), plain);
    }
}

static int64_t ctime_of(const char *path)
{
    ckpt_stat stat;
    cr_assert_eq(ckpt_local_store.stat(&ckpt_local_store, path, &stat), 0);
    return stat.ctime;
}

Test(receipts_scrub, a_write_shows_though_it_keeps_the_mtime_and_damage_is_never_skipped)
{
    scrub_two();
    /* The test's clock hides how fresh the file is, so the real one has to move on. */
    for (int64_t before = ctime_of(A); ctime_of(A) == before;)
        put_nan(A);
    expect_skipped("store", 1, B " ");
    expect_skipped("store", 1, B " ");
}

Test(receipts_scrub, forgiven_damage_is_not_skipped_either)
{
    use_receipts();
    copy_sample("tensorflow/good-checkpoint", "store");
    flip_bit("store/" TF_DATA(2), 3);
    ckpt_options_add_rule(test_options(), CKPT_RULE_ALLOW, "checksum");
    scrub("store");
    expect_skipped("store", 0, "store/ckpt-1 ");
}

Test(receipts_scrub, rot_that_any_check_finds_voids_the_receipt)
{
    scrub_two();
    rotten_offset = TOP_OF_A_VALUE;
    expect_skipped("store", 0, A " " B " ");
    cr_assert_eq(ckpt_report_exit_status(check(A)), 1);
    expect_skipped("store", 1, B " ");
}

Test(receipts_scrub, other_options_have_other_receipts)
{
    use_receipts();
    write_weights(A);
    put_nan(A);
    ckpt_options_set_flag(test_options(), CKPT_FLAG_NO_VALUES, true);
    expect_skipped("store", 0, "");
    ckpt_options_set_flag(test_options(), CKPT_FLAG_NO_VALUES, false);
    expect_skipped("store", 1, "");
    ckpt_options_add_rule(test_options(), CKPT_RULE_ALLOW, "nan");
    expect_skipped("store", 0, "");
    ckpt_options_set_number(test_options(), CKPT_NUMBER_THREADS, 3);
    expect_skipped("store", 0, A " ");
    EXPECT_NOTE(scrub("store"), CKPT_NAN, A, .item = "w.weight");
}

Test(receipts_scrub, a_lost_file_or_a_new_record_is_seen)
{
    scrub_two();
    copy_sample("torch/good-dcp", "dcp");
    scrub("dcp");
    expect_skipped("dcp", 0, "dcp ");
    remove_path("dcp/__1_0.distcp");
    EXPECT_ERROR(scrub("dcp"), CKPT_MISSING, "dcp/__1_0.distcp");
    write_text("store/SHA256SUMS", text_of("%064d  a.safetensors\n", 0));
    expect_skipped("store", 1, B " ");
}

Test(receipts_scrub, an_archive_is_not_unpacked_again_but_its_set_is_counted)
{
    use_receipts();
    write_weights("m.safetensors");
    make_folder("store");
    cr_assert_eq(run_shell("for i in 0 1; do tar czf store/s-$i-of-2.tar.gz m.safetensors; done; "
                           "touch -d 2020-01-01 store/*",
                           NULL, NULL),
                 0);
    const char *first = outcome_of(scrub("store"));
    const ckpt_report *report = scrub("store");
    cr_assert_lt(ckpt_report_bytes_read(report), WEIGHTS_SIZE / 2);
    expect_part(skipped_in(report), "store/s-1-of-2.tar.gz store/s-1-of-2.tar.gz!/m.safetensors ");
    cr_assert_str_eq(outcome_of(report), first);
    cr_assert_str_eq(outcome_of(scrub_older(0, "store")), first);
    remove_path("store/s-1-of-2.tar.gz");
    EXPECT_ERROR(scrub("store"), CKPT_MISSING, "store/s-1-of-2.tar.gz");
}

static int64_t read_time_of(const char *path)
{
    const ckpt_report *report = scrub(path);
    cr_assert_neq(report->artifacts.items[0].last_read, 0, "%s", json_of(report));
    return report->artifacts.items[0].last_read;
}

Test(receipts_scrub, the_longest_unread_goes_first_whatever_its_kind)
{
    static const char *const paths[] = {"store/new.safetensors", B, "store/dcp", C, A};
    use_receipts();
    ckpt_options_set_number(test_options(), CKPT_NUMBER_THREADS, 1);
    copy_sample("torch/good-dcp", "store/dcp");
    for (size_t i = 1; i < CKPT_COUNT(paths); i++) {
        if (strchr(paths[i], '.'))
            write_weights(paths[i]);
        scrub(paths[i]);
    }
    write_weights(paths[0]);
    scrub_older(0, "store");
    for (size_t i = 1; i < CKPT_COUNT(paths); i++)
        cr_assert_lt(read_time_of(paths[i - 1]), read_time_of(paths[i]), "%s", paths[i]);
}

static int (*plain_open)(const ckpt_store *, const char *, ckpt_read_mode, ckpt_handle *);

static int open_or_die(const ckpt_store *store, const char *path, ckpt_read_mode mode,
                       ckpt_handle *handle)
{
    if (access(LOGS, F_OK) == 0)
        _exit(0);
    return plain_open(store, path, mode, handle);
}

Test(receipts_scrub, a_killed_scrub_keeps_what_it_has_read)
{
    use_receipts();
    write_weights(A);
    write_weights(B);
    ckpt_options_set_number(test_options(), CKPT_NUMBER_THREADS, 1);
    pid_t child = fork();
    if (child == 0) {
        ckpt_store *store = (ckpt_store *)test_options()->file_system;
        plain_open = store->open;
        store->open = open_or_die;
        scrub("store");
        _exit(1);
    }
    int status;
    cr_assert(waitpid(child, &status, 0) == child && status == 0);
    expect_skipped("store", 0, A " ");
}

static int64_t fixed_ctime;

static void fix_ctime(ckpt_stat *stat)
{
    stat->ctime = fixed_ctime;
}

static void drop_inode(ckpt_stat *stat)
{
    fix_ctime(stat);
    stat->inode = 0;
}

static void shift_inode(ckpt_stat *stat)
{
    fix_ctime(stat);
    stat->inode++;
}

Test(receipts_scrub, a_fresh_ctime_or_a_doubtful_inode_proves_nothing)
{
    alter_stat = fix_ctime;
    fixed_ctime = ckpt_wall_clock() + 3600 * CKPT_SECOND;
    scrub_two();
    expect_skipped("store", 0, "");
    fixed_ctime = SAMPLE_TIME * CKPT_SECOND;
    alter_stat = drop_inode;
    scrub("store");
    expect_skipped("store", 0, "");
    alter_stat = fix_ctime;
    scrub("store");
    expect_skipped("store", 0, A " " B " ");
    alter_stat = shift_inode;
    expect_skipped("store", 0, "");
}

Test(receipts_scrub, a_clock_of_whole_seconds_needs_two_of_them)
{
    ckpt_tree tree = {&ckpt_local_store};
    ckpt_entry file = {"f", .stat = {.inode = 1, .ctime = 5 * CKPT_SECOND}, .tree = &tree};
    cr_assert_gt(ckpt_evidence_of_file(&file).settled, 7 * CKPT_SECOND);
    file.stat.ctime++;
    cr_assert_lt(ckpt_evidence_of_file(&file).settled, 6 * CKPT_SECOND);
}

Test(receipts_scrub, a_garbled_log_costs_only_a_read)
{
    scrub_two();
    const char *log = text_of(LOGS "/%.*s", (int)strlen(files_in(LOGS)) - 1, files_in(LOGS));
    ckpt_bytes whole = read_file(log);
    for (uint64_t offset = 0; offset < whole.size; offset += 7) {
        write_file(log, whole);
        offset % 2 ? flip_bit(log, offset) : cut_file(log, offset);
        const ckpt_report *report = scrub("store");
        cr_assert(ckpt_report_exit_status(report) == 0 && !ckpt_report_notice(report, 0));
        cr_assert_str_neq(skipped_in(report), A " " B " ");
        expect_skipped("store", 0, A " " B " ");
    }
}

Test(receipts_scrub, a_garbled_log_never_revives_a_revoked_receipt)
{
    scrub_two();
    const char *log = text_of(LOGS "/%.*s", (int)strlen(files_in(LOGS)) - 1, files_in(LOGS));
    ckpt_bytes whole = read_file(log);
    rotten_offset = TOP_OF_A_VALUE;
    check(A);
    for (uint64_t offset = 0, size = file_size(log); offset < size; offset += 5) {
        bool is_cut = offset % 2 && offset < whole.size;
        write_file(log, is_cut ? ckpt_bytes_first(whole, offset) : whole);
        check(A);
        if (!is_cut)
            flip_bit(log, offset);
        REQUIRE(ckpt_report_exit_status(scrub(A)) == 1, "at %" PRIu64, offset);
    }
}

Test(receipts_scrub, no_bytes_make_a_receipt_that_is_unsafe_to_use)
{
    use_receipts();
    write_weights(A);
    put_nan(A);
    ckpt_options_add_rule(test_options(), CKPT_RULE_ALLOW, "nan");
    ckpt_digests digests = {5, .part_size = 3, .part_count = 2, .parts = (ckpt_sums[2]){{0}}};
    ckpt_receipt receipt = {
        1, 2, A, {check(A)->artifacts.items, 1}, .digests = {&(ckpt_digests *){&digests}, 1}};
    ckpt_bytes whole = ckpt_receipt_encode(test_arena(), &receipt);
    cr_assert(ckpt_receipt_decode(test_arena(), whole, &receipt));
    cr_assert_str_eq(receipt.artifacts.items[0].findings.items[0].item, "w.weight");
    for (size_t i = 0; i < 8 * whole.size; i++) {
        cr_assert_not(ckpt_receipt_decode(test_arena(), ckpt_bytes_first(whole, i / 8), &receipt));
        ckpt_bytes copy = ckpt_arena_copy(test_arena(), whole);
        ((uint8_t *)copy.data)[i / 8] ^= (uint8_t)(1 << i % 8);
        if (ckpt_receipt_decode(test_arena(), copy, &receipt))
            cr_assert_gt(ckpt_receipt_encode(test_arena(), &receipt).size, 0);
    }
}

Test(receipts_scrub, receipts_are_private_and_no_others_are_believed)
{
    const char *modes;
    scrub_two();
    run_shell("stat -c %a state " LOGS " " LOGS "/*; head -n 1 " LOGS "/*", &modes, NULL);
    cr_assert_str_eq(modes, "700\n700\n600\nckptcheck-receipts 1\n");
    cr_assert_eq(chmod(LOGS, 0777), 0);
    expect_skipped("store", 0, "");
    expect_part(ckpt_report_notice(scrub("store"), 0), "not permitted");
}

Test(receipts_scrub, without_a_place_for_receipts_it_reads_and_says_so)
{
    scrub_two();
    expect_part(ckpt_report_notice(scrub("."), 0), "lies in a target");
    setenv("XDG_STATE_HOME", "/dev/null/state", 1);
    expect_skipped("store", 0, "");
    expect_part(ckpt_report_notice(scrub("store"), 0), "Not a directory");
    unsetenv("XDG_STATE_HOME");
    setenv("HOME", text_of("%s/absent", getcwd((char[PATH_MAX]){0}, PATH_MAX)), 1);
    expect_part(ckpt_report_notice(scrub("store"), 0), "no home folder");
    cr_assert_neq(access("absent", F_OK), 0);
}

static uint64_t number_from(const char *script)
{
    const char *output;
    cr_assert_eq(run_shell(script, &output, NULL), 0);
    return strtoull(output, NULL, 10);
}

Test(receipts_scrub, the_receipts_of_rotated_saves_go_too)
{
    use_receipts();
    for (unsigned step = 1; step <= 150; step++) {
        copy_sample("hub/good-model.safetensors", text_of("store/step_%u.safetensors", step));
        copy_sample("torch/good-dcp", text_of("store/dcp_%u", step));
        cr_assert_eq(ckpt_report_exit_status(scrub("store")), 0);
        remove_path(text_of("store/step_%u.safetensors", step));
        remove_path(text_of("store/dcp_%u", step));
    }
    cr_assert_leq(number_from("ls " LOGS " | wc -l"), 3);
    cr_assert_lt(number_from("cat " LOGS "/* | wc -c"), 5000);
}

Test(receipts_scrub, scrubs_may_run_at_once)
{
    use_receipts();
    for (unsigned i = 0; i < 40; i++)
        copy_sample("hub/good-model.safetensors",
                    text_of("store/%u/m.safetensors", i % 4 * 10 + i));
    for (unsigned i = 0; i < 3; i++)
        if (fork() == 0)
            _exit(ckpt_report_exit_status(scrub("store")));
    for (int status; wait(&status) > 0;)
        cr_assert_eq(status, 0);
    const ckpt_report *report = scrub("store");
    cr_assert_eq(ckpt_report_bytes_read(scrub("store")), ckpt_report_bytes_read(report));
    cr_assert_str_not_empty(skipped_in(report));
}

Test(receipts_scrub, an_object_goes_by_its_version)
{
    serve_s3("");
    write_weights("bucket/x/a.safetensors");
    write_weights("bucket/x/b.safetensors");
    expect_skipped("s3://bucket/x", 0, "");
    cr_assert_lt(ckpt_report_bytes_read(scrub("s3://bucket/x")), WEIGHTS_SIZE);
    put_nan("bucket/x/a.safetensors");
    set_mtime("bucket/x/a.safetensors", SAMPLE_TIME + 1);
    expect_skipped("s3://bucket/x", 1, "s3://bucket/x/b.safetensors ");
}

Test(receipts_scrub, the_command_counts_what_it_skipped)
{
    const char *output, *errors;
    scrub_two();
    serve_s3("");
    write_weights("bucket/a.safetensors");
    run_command("--older-than 7d s3://bucket/a.safetensors", NULL, NULL);
    cr_assert_eq(run_command("--older-than 7d s3://bucket/a.safetensors", &output, NULL), 0);
    expect_part(output, "its payload was not read");
    expect_part(output, "1 wellformed; 1 skipped, having passed earlier; ");
    cr_assert_eq(run_command("--older-than 7d --quick store", NULL, &errors), 2);
    expect_part(errors, "cannot be combined with --quick");
}

static bool stop_once_b_has_its_turn(void *context, uint64_t done, uint64_t total)
{
    (void)context, (void)total;
    return done <= WEIGHTS_SIZE + WEIGHTS_SIZE / 2;
}

Test(receipts_scrub, one_that_is_stopped_reports_what_it_has_found)
{
    use_receipts();
    const char *const files[] = {A, B, C};
    for (size_t i = 0; i < CKPT_COUNT(files); i++) {
        write_weights(files[i]);
        put_nan(files[i]);
    }
    ckpt_options_set_number(test_options(), CKPT_NUMBER_THREADS, 1);
    ckpt_options_set_number(test_options(), CKPT_NUMBER_MAX_RATE, 2 * WEIGHTS_SIZE);
    ckpt_options_set_progress(test_options(), stop_once_b_has_its_turn, NULL);
    const ckpt_report *report = scrub("store");
    cr_expect_eq(ckpt_report_exit_status(report), 1, "%s", json_of(report));
    cr_expect(ckpt_report_artifact(report, 0) && !ckpt_report_artifact(report, 2));
    cr_expect_null(ckpt_report_unrecognised(report, 0));
    cr_expect_str_eq(ckpt_report_complaint(report, 0), "stopped before everything was checked");
}
