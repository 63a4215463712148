#include "saves/runs.h"
#include "saves/saves.h"
#include "support/spy.h"

SUITE(saves_latest);

Test(saves_latest, bad_values_bar_a_save_unless_allowed)
{
    copy_sample(TORCH_FILE, "run/a_1.pt");
    copy_sample(NAN_FILE, "run/b_2.pt");
    expect_latest("run", 0, "run/a_1.pt\n", "passed over run/b_2.pt: nan");
    expect_latest("-q run", 0, "run/a_1.pt\n", NULL);
    expect_latest("--allow nan run", 0, "run/b_2.pt\n", NULL);
}

Test(saves_latest, it_stops_at_the_first_good_one)
{
    copy_in_turn(TORCH_FILE, "run/ckpt_1.pt run/ckpt_2.pt");
    cut_in_half("run/ckpt_1.pt");
    expect_latest("run", 0, "run/ckpt_2.pt\n", NULL);
    cut_in_half("run/ckpt_2.pt");
    expect_latest("--allow-none run", 1, "", "holds no usable save");
}

Test(saves_latest, a_newer_save_that_cannot_be_read_is_not_passed_over)
{
    copy_sample(TORCH_FILE, "run/step_1/model.pt");
    make_link("/nowhere/step_2", "run/step_2");
    expect_latest("run", 2, "", "cannot judge run/step_2");
    remove_path("run/step_2");
    copy_sample("torch/good-dcp", "run/step_2");
    expect_latest("--max-memory 1K run", 2, "", "cannot judge run/step_2");
}

Test(saves_latest, earlier_saves_that_went_out_of_reach_are_not_taken_for_none)
{
    enum { COUNT = 9 };
    for (int i = 1; i <= COUNT; i++)
        copy_sample(TORCH_FILE, text_of("run/step_%d.pt", i));
    for (int is_lost = 0; is_lost <= 1; is_lost++) {
        ckpt_saves *saves;
        ckpt_report *report;
        cr_assert_eq(ckpt_saves_find(test_options(), "run", &saves), CKPT_OK);
        if (is_lost)
            move_path("run", "elsewhere");
        size_t last = 0;
        while (ckpt_saves_path(saves, last + 1))
            last++;
        cr_assert_str_eq(ckpt_saves_path(saves, last), is_lost ? "run" : "run/step_1.pt");
        cr_assert_eq(ckpt_saves_check(saves, last, &report), CKPT_OK);
        cr_assert_eq(ckpt_report_usability(report), is_lost ? CKPT_UNDECIDED : CKPT_USABLE);
        ckpt_report_free(report);
        ckpt_saves_free(saves);
    }
}

Test(saves_latest, a_save_of_no_known_format_is_passed_over_aloud)
{
    copy_sample(TORCH_FILE, "run/state_1.dat");
    write_text("run/state_2.dat", "");
    expect_latest("run", 0, "run/state_1.dat\n", "passed over run/state_2.dat");
}

Test(saves_latest, a_cut_pickle_is_passed_over_aloud)
{
    copy_in_turn("torch/good-nan/array4.pkl", "run/params_1.pkl run/params_2.pkl");
    cut_in_half("run/params_2.pkl");
    expect_latest("--allow nan run", 0, "run/params_1.pkl\n", "passed over run/params_2.pkl");
}

Test(saves_latest, a_temporary_name_is_never_resumed_from)
{
    copy_in_turn(TORCH_FILE, "run/temp0.07_step1.pt run/temp0.07_step2.pt.tmp");
    expect_latest("run", 0, "run/temp0.07_step1.pt\n", "it still has a temporary name");
}

Test(saves_latest, a_cut_temporary_file_becomes_a_leftover)
{
    copy_in_turn(TORCH_FILE, "run/ckpt_1.pt run/ckpt_2.pt.tmp");
    cut_in_half("run/ckpt_2.pt.tmp");
    cr_assert_eq(ckpt_report_exit_status(check("run")), 1);
    copy_in_turn(TORCH_FILE, "run/ckpt_3.pt");
    EXPECT_WARNING(check("run"), CKPT_LEFTOVER, "run/ckpt_2.pt.tmp", .says = "ckpt_3.pt");
    expect_latest("--all run", 0, "run/ckpt_3.pt\nrun/ckpt_1.pt\n", NULL);
}

Test(saves_latest, a_save_that_lacks_a_file_of_tensors_is_shrunk)
{
    copy_in_turn(TORCH_FILE, "run/step_1/model.pt run/step_1/optimizer.pt run/step_2/model.pt");
    write_text("run/step_1/progress.json", "{}");
    expect_latest("run", 0, "run/step_1\n", "has 50 elements, where run/step_1 has 100");
    expect_latest("--allow shrunk run", 0, "run/step_2\n", NULL);
    copy_in_turn(TORCH_FILE, "run/step_2/optimizer.pt");
    expect_latest("run", 0, "run/step_2\n", NULL);
}

Test(saves_latest, settings_that_were_never_written_make_a_save_shrunk_though_its_log_grew)
{
    copy_in_turn(TORCH_FILE, "run/step_1/model.pt run/step_2/model.pt");
    write_text("run/step_1/progress.json", "{}");
    write_text("run/step_2/progress.json", "");
    write_text("run/step_2/train.log", "step 1\nstep 2\n");
    expect_latest("run", 0, "run/step_1\n", "step_2: shrunk: this save has an empty progress.json");
    write_text("run/step_2/progress.json", "{}");
    expect_latest("run", 0, "run/step_2\n", NULL);
    write_text("run/step_1/progress.json", "");
    write_text("run/step_2/progress.json", "");
    expect_latest("run", 0, "run/step_2\n", NULL);
}

Test(saves_latest, results_that_are_yet_to_be_written_leave_a_save_usable)
{
    static const char *const names[] = {"eval.json", "eval_progress.json", "metrics.json"};
    copy_in_turn(TORCH_FILE, "run/step_1/model.pt run/step_2/model.pt");
    for (size_t i = 0; i < CKPT_COUNT(names); i++) {
        write_text(text_of("run/step_1/%s", names[i]), "{}");
        write_text(text_of("run/step_2/%s", names[i]), "");
    }
    expect_latest("run", 0, "run/step_2\n", NULL);
}

Test(saves_latest, two_saves_that_are_shrunk_alike_leave_it_undecided)
{
    copy_in_turn(TORCH_FILE, "run/ckpt_1/a.pt run/ckpt_1/b.pt run/ckpt_2/a.pt run/ckpt_3/a.pt");
    expect_latest("run", 2, "", "shrunk alike");
    expect_latest("--allow shrunk run", 0, "run/ckpt_3\n", NULL);
}

Test(saves_latest, json_names_the_save)
{
    const char *output;
    copy_sample(TORCH_FILE, "run/step_1/model.pt");
    cr_assert_eq(run_command("latest --json run", &output, NULL), 0);
    cr_assert(strstr(output, "\"save\":\"run/step_1\",\"verdict\":\"usable\""), "%s", output);
}

Test(saves_latest, a_run_that_never_saved_is_a_fresh_start)
{
    make_folder("run");
    expect_latest("run", 2, "", "holds no save");
    expect_latest("--allow-none run", 0, "", NULL);
    make_folder("run/checkpoints");
    make_folder("run/lost+found");
    write_text("run/logs/0/stdout.log", "step 1");
    write_text("run/checkpoint.py", "pass");
    write_text("run/config.json", "{}");
    copy_sample("data/good-events", "run/tensorboard");
    expect_latest("--allow-none run", 0, "", NULL);
}

Test(saves_latest, a_folder_with_only_the_state_of_training_is_no_save)
{
    copy_in_turn(TORCH_FILE, "run/checkpoint-2/rng_state_1.pth");
    expect_latest("--allow-none run", 0, "", NULL);
    copy_in_turn(TORCH_FILE,
                 "other/step_1/model.pt other/step_1/optimizer.pt other/step_2/optimizer.pt");
    expect_latest("other", 0, "other/step_1\n", "it holds no weights");
    write_text("other/step_2/weights.dat", "of no known format");
    expect_latest("--allow shrunk other", 0, "other/step_2\n", NULL);
    remove_path("other/step_2/weights.dat");
    remove_path("other/step_1");
    expect_latest("--allow-none other", 1, "", "it holds no weights");
}

Test(saves_latest, a_lightning_file_is_printed_though_its_name_holds_a_slash)
{
    copy_sample("torch/good-lightning.ckpt", "run/epoch=0-val/loss=0.2.ckpt");
    expect_latest("run", 0, "run/epoch=0-val/loss=0.2.ckpt\n", NULL);
}

Test(saves_latest, our_own_name_is_no_word_for_a_save)
{
    cr_assert(ckpt_name_is("ckpts-7", CKPT_NAME_SAVE) && ckpt_name_is("ckpt7", CKPT_NAME_SAVE));
    cr_assert_not(ckpt_name_is("ckptcheck-7", CKPT_NAME_SAVE));
}

Test(saves_latest, what_is_no_readable_folder_is_no_fresh_start)
{
    expect_latest("--allow-none run", 2, "", "no such file");
    expect_latest("--allow-none ''", 2, "", "no such file");
    make_link("/nowhere", "link");
    expect_latest("--allow-none link", 2, "", "link");
    write_text("file", "text");
    expect_latest("--allow-none file", 2, "", "no folder");
}

Test(saves_latest, any_trace_of_a_save_rules_out_a_fresh_start)
{
    static const char *const traces[][2] = {
        {"checkpoint", "model_checkpoint_path: \"ckpt-2\"\n"},
        {"checkpoint", ""},
        {"latest", "global_step5"},
        {"latest_checkpointed_iteration.txt", "20"},
        {"metadata/_ROOT_METADATA", "{}"},
        {"trainer_state.json", "{}"},
        {"model.pt", ""},
        {"params.npz", "PK\3\4"},
        {"pytorch_model.bin", ""},
        {"checkpoints/step_100/notes.txt", "text"},
        {"checkpoints/100/notes.txt", "text"},
        {"100/notes.txt", "text"},
    };
    for (size_t i = 0; i < CKPT_COUNT(traces); i++) {
        const char *output;
        write_text(text_of("run/%s", traces[i][0]), traces[i][1]);
        cr_expect_neq(run_command("latest --allow-none run", &output, NULL), 0, "%s", traces[i][0]);
        cr_expect_str_empty(output);
        remove_path("run");
    }
    make_link("/nowhere", "run/scratch");
    expect_latest("--allow-none run", 2, "", "a trace of one: run/scratch");
}

Test(saves_latest, saves_that_options_hide_are_no_fresh_start)
{
    copy_sample(TORCH_FILE, "run/ckpt_1.pt");
    expect_latest("--allow-none --only gguf run", 2, "", "a trace of one");
}

Test(saves_latest, a_place_that_should_be_mounted_is_noticed)
{
    write_text("wanted", "# disks\n/dev/a / ext4 defaults 0 1\n/dev/s none swap sw 0 0\n"
                         "/dev/b /data/ ext4 nofail 0 2\nhost:/x /data/my\\040runs nfs rw 0 0\n");
    write_text("mounted", "/dev/b /data ext4 rw 0 0\n");
    ckpt_arena *arena = test_arena();
    cr_expect_null(ckpt_unmounted_above(arena, "/data/my runs 2", "wanted", "mounted"));
    cr_expect_str_eq(ckpt_unmounted_above(arena, "/data/my runs", "wanted", "mounted"),
                     "/data/my runs");
    cr_expect_str_eq(ckpt_unmounted_above(arena, "/data/my runs/a", "wanted", "mounted"),
                     "/data/my runs");
    cr_expect_null(ckpt_unmounted_above(arena, "/data/my runs", "absent", "mounted"));
}

/* The first save that is not passed over; "" if nothing can be said, NULL for a fresh start. */
static const char *current_choice(void)
{
    ckpt_saves *saves;
    if (ckpt_saves_find(test_options(), "run", &saves) != CKPT_OK)
        return "";
    const char *choice = ckpt_saves_doubt(saves) ? "" : NULL;
    for (size_t i = 0; !choice && ckpt_saves_path(saves, i); i++) {
        ckpt_report *report;
        ckpt_usability usability = ckpt_saves_check(saves, i, &report) == CKPT_OK
                                       ? ckpt_report_usability(report)
                                       : CKPT_UNDECIDED;
        if (usability == CKPT_USABLE || usability == CKPT_UNDECIDED)
            choice = usability == CKPT_USABLE ? text_of("%s", ckpt_saves_path(saves, i)) : "";
        ckpt_report_free(report);
    }
    ckpt_saves_free(saves);
    return choice;
}

Test(saves_latest, no_failing_call_leads_to_another_choice)
{
    copy_in_turn(TORCH_FILE, "run/checkpoints/step_1/model.pt run/checkpoints/step_2/model.pt "
                             "run/checkpoints/step_2/optimizer.pt run/checkpoints/step_3/model.pt");
    cut_in_half("run/checkpoints/step_3/model.pt");
    ckpt_options_set_number(test_options(), CKPT_NUMBER_THREADS, 1);
    spy saboteur;
    spy_on(&saboteur, test_options());
    cr_assert_str_eq(current_choice(), "run/checkpoints/step_2");
    uint64_t calls = saboteur.calls;
    uint64_t failures = calls + saboteur.allocations;
    for (uint64_t n = 1; n <= failures; n++) {
        spy_on(&saboteur, test_options());
        saboteur.failing_call = n <= calls ? n : 0;
        saboteur.failing_allocation = n <= calls ? 0 : n - calls;
        const char *choice = current_choice();
        REQUIRE(choice && (!choice[0] || ckpt_text_ends(choice, "step_2")),
                "failure %d, of %d calls, gives %s", (int)n, (int)calls,
                choice ? choice : "a fresh start");
    }
}
