#include <math.h>

#include "support/spy.h"
#include "support/tensors.h"
#include "transfer/transfer.h"
#include "transfer/uploading.h"

UPLOAD_SUITE(gate);

enum { SIDE = 256, CELLS = SIDE * SIDE };

static const char *output, *errors;

static int run(const char *arguments)
{
    return run_command(arguments, &output, &errors);
}

static const char *matrix_with(float value)
{
    float *values = dense_values(CELLS);
    values[77] = value;
    write_matrix(&containers[SAFETENSORS], values, SIDE, SIDE);
    return containers[SAFETENSORS].file;
}

Test(gate, runs_the_command_without_a_shell_and_lists_the_unrecognised)
{
    copy_sample(TF_RUN, "run");
    write_text("run/notes.txt", "hello");
    cr_assert_eq(run("gate run -- printf '<%s>' '$HOME;x' --json"), 0);
    expect_part(output, "unrecognised run/notes.txt\n");
    cr_assert(ckpt_text_ends(output, "\n<$HOME;x><--json>"), "%s", output);
    cr_assert_eq(run("gate -q run -- printf data"), 0);
    cr_assert_str_eq(output, "data");
    cr_assert_eq(run("gate --json run -- echo data"), 0);
    cr_assert_str_eq(errors, "data\n");
    expect_part(output,
                "{\"type\":\"transfer\",\"target\":\"run\",\"exit_status\":0,\"pending\":6}");
}

Test(gate, damage_keeps_the_command_from_running)
{
    copy_sample(TF_RUN, "run");
    flip_bit("run/" TF_DATA(2), 5);
    cr_assert_eq(run("gate run -- touch ran"), 1);
    expect_part(errors, "run did not pass the gate, because of `checksum` in run/ckpt-2");
    cr_assert_neq(run_shell("test -e ran", NULL, NULL), 0);
}

Test(gate, bad_values_are_refused_unless_allowed)
{
    gate(matrix_with(1), NULL, 0);
    expect_part(ckpt_transfer_failure(gate(matrix_with(NAN), NULL, 1)), "`nan`");
    const char *file = matrix_with(INFINITY);
    cr_assert_eq(ckpt_report_usability(check(file)), CKPT_UNUSABLE);
    expect_part(ckpt_transfer_failure(gate(file, NULL, 1)), "`inf`");
    ckpt_options_add_rule(test_options(), CKPT_RULE_ALLOW, "inf");
    gate(file, NULL, 0);
    zero_range(file, 64 * CKPT_KIB, 128 * CKPT_KIB);
    expect_part(ckpt_transfer_failure(gate(file, NULL, 1)), "`zeros`");
}

Test(gate, what_was_not_checked_does_not_pass)
{
    write_text("plain/notes.txt", "hello");
    gate("plain", NULL, 2);
    gate("absent", NULL, 2);
    gate("s3://bucket/run", NULL, 2);
    copy_sample(TF_RUN, "run");
    cr_assert_eq(run("gate --quick run -- true"), 2);
    cr_assert_eq(run("gate run true"), 2);
    cr_assert_eq(run("gate run --"), 2);
    write_file("run/later.npy", CKPT_LITERAL("\x93NUMPY\x09\0"));
    cr_assert_eq(ckpt_report_exit_status(check("run")), 2);
    gate("run", NULL, 2);
    ckpt_options_add_rule(test_options(), CKPT_RULE_ALLOW, "unsupported");
    cr_assert_eq(ckpt_report_exit_status(check("run")), 0);
    gate("run", NULL, 0);
}

Test(gate, a_save_that_lacks_what_its_predecessor_has_is_refused)
{
    copy_sample("hub/good-trainer-checkpoint", "run/checkpoint-1");
    copy_sample("hub/good-trainer-checkpoint", "run/checkpoint-2");
    gate("run", NULL, 0);
    remove_path("run/checkpoint-2/rng_state.pth");
    gate("run", NULL, 0);
    remove_path("run/checkpoint-2/optimizer.pt");
    expect_part(ckpt_transfer_failure(gate("run", NULL, 1)), "`shrunk` in run/checkpoint-2");
    expect_part(ckpt_transfer_failure(gate("run/checkpoint-2/", NULL, 1)), "`shrunk`");
    gate("run/checkpoint-1", NULL, 0);
}

Test(gate, numbered_files_are_not_always_saves)
{
    copy_sample("hub/good-trainer-checkpoint/optimizer.pt", "model/stage_1.pt");
    copy_sample("torch/good-state.pt", "model/stage_2.pt");
    gate("model", NULL, 0);
    gate("model/stage_2.pt", NULL, 0);
    copy_path("model/stage_1.pt", "run/step_1.pt");
    copy_path("model/stage_2.pt", "run/step_2.pt");
    expect_part(ckpt_transfer_failure(gate("run/step_2.pt", NULL, 1)), "`shrunk`");
}

Test(gate, passes_on_the_status_and_signals)
{
    copy_sample(TF_RUN, "run");
    cr_assert_eq(run("gate run -- sh -c 'exit 42'"), 42);
    cr_assert_eq(run("gate run -- sh -c 'kill -9 $$'"), 137);
    cr_assert_eq(run("gate run -- ./absent"), 127);
    cr_assert_eq(run("gate run -- run/checkpoint"), failed_starts_are_reported() ? 126 : 127);
    cr_assert_eq(
        run("gate run -- sh -c 'trap \"exit 7\" TERM; kill $PPID; while :; do sleep .01; done'"),
        7);
}

Test(gate, fails_if_the_files_change_while_the_command_runs)
{
    static const char *const changes[][2] = {
        {"echo >>run/notes.txt", "run/notes.txt: it changed"},
        {"rm run/ckpt-1.index", "run/ckpt-1.index: it was deleted"},
        {"mkdir run/a; echo >run/a/b", "run/a/b: it appeared"},
        {"cp -p run/notes.txt n; mv n run/notes.txt", "run/notes.txt: it changed"},
        {"cp -p run/notes.txt n; printf jello >run/notes.txt; touch -r n run/notes.txt",
         "run/notes.txt: it changed"},
    };
    for (size_t i = 0; i < CKPT_COUNT(changes); i++) {
        copy_sample(TF_RUN, "run");
        write_text("run/notes.txt", "hello");
        cr_assert_eq(run(text_of("gate run -- sh -c '%s'", changes[i][0])), 2, "%s", changes[i][0]);
        expect_part(errors, changes[i][1]);
        remove_path("run");
    }
}

Test(gate, hard_links_and_excluded_logs_are_no_change)
{
    copy_sample(TF_RUN, "run");
    cr_assert_eq(run("gate run --confirm copy -- cp -rl run copy"), 0, "%s", errors);
    cr_assert_eq(run("gate run --exclude '*.log' -- touch run/train.log"), 0, "%s", errors);
}

Test(gate, confirm_finds_what_did_not_arrive)
{
    copy_sample(TF_RUN, "run");
    cr_assert_eq(run("gate run --confirm copy -- true"), 1);
    cr_assert_eq(run("gate run --confirm copy -- cp -r run copy"), 0);
    expect_part(output, "usable     copy  copy of run, 5 files");
    cr_assert_eq(run("gate run --confirm copy -- truncate -s 9 copy/ckpt-2.index"), 1);
    expect_part(output, "truncated    ckpt-2.index: it has 9 bytes");
    expect_part(errors, "copy differs from run");
}

Test(gate, says_that_gcs_needs_the_orbax_marker)
{
    copy_sample("jax/good-orbax", "save");
    expect_sound(ckpt_transfer_report(gate("save", NULL, 0)), CKPT_WELLFORMED);
    remove_path("save/commit_success.txt");
    expect_sound(check("save"), CKPT_WELLFORMED);
    EXPECT_WARNING(ckpt_transfer_report(gate("save", NULL, 0)), CKPT_UNFINISHED,
                   "save/commit_success.txt", .says = "on GCS");
    serve_s3("");
    expect_sound(ckpt_transfer_report(gate("save", "s3://bucket/x", 0)), CKPT_WELLFORMED);
    ckpt_options_set_flag(test_options(), CKPT_FLAG_STRICT, true);
    gate("save", NULL, 1);
}

Test(gate, the_crcs_of_every_part_come_from_the_one_read)
{
    const uint64_t rows = 4500, columns = 1000;
    const char *path = containers[NPZ].file;
    write_matrix(&containers[NPZ], dense_values(rows * columns), rows, columns);
    ckpt_bytes bytes = read_file(path);
    const ckpt_transfer *transfer = gate(path, NULL, 0);
    cr_assert_lt(ckpt_report_bytes_read(transfer->report), bytes.size + CKPT_MIB);
    const ckpt_digests *digests = &transfer->files.items[0]->local->digests;
    cr_assert_eq(digests->part_count, 3);
    for (uint64_t i = 0; i <= digests->part_count; i++) {
        bool is_whole = i == digests->part_count;
        const ckpt_sums *sums = is_whole ? &digests->whole : &digests->parts[i];
        ckpt_bytes part =
            ckpt_bytes_first(ckpt_bytes_after(bytes, i * digests->part_size), digests->part_size);
        part = is_whole ? bytes : part;
        cr_assert_eq(sums->crc32, ckpt_crc_update(CKPT_CRC32, 0, part));
        cr_assert_eq(sums->crc32c, ckpt_crc32c(0, part));
        cr_assert_eq(sums->crc64, ckpt_crc64_update(0, part));
    }
}

static bool passes_damage(void)
{
    ckpt_transfer *transfer;
    ckpt_error error = ckpt_gate(test_options(), "run/ckpt-1", "copy", &transfer);
    error = error ? error : ckpt_gate_confirm(transfer);
    bool passes = !error && ckpt_transfer_exit_status(transfer) == 0;
    ckpt_transfer_free(transfer);
    return passes;
}

Test(gate, no_failed_call_lets_a_bad_copy_pass)
{
    copy_sample(TF_RUN, "run");
    copy_path("run", "copy");
    flip_bit("copy/ckpt-1.index", 3);
    spy seen = {0};
    spy_on(&seen, test_options());
    ckpt_options_set_number(test_options(), CKPT_NUMBER_THREADS, 1);
    cr_assert_not(passes_damage());
    for (uint64_t i = 1, calls = seen.calls, all = calls + seen.allocations; i <= all; i++) {
        seen.calls = seen.allocations = 0;
        seen.failing_call = i <= calls ? i : 0;
        seen.failing_allocation = i <= calls ? 0 : i - calls;
        REQUIRE(!passes_damage(), "failure %" PRIu64 " let it pass", i);
    }
}
