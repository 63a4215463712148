/* What fits the command into the work around it: help, metrics and lists of changed files. */
#include "base/text.h"
#include "support/support.h"

SUITE(operators);

#define WEIGHTS "torch/good-state.pt"

static const char *output, *errors;

static void expect_run(const char *arguments, int status, const char *said)
{
    cr_expect_eq(run_command(arguments, &output, &errors), status, "%s: %s", arguments, errors);
    cr_expect(strstr(output, said) || strstr(errors, said), "%s: %s%s", arguments, output, errors);
}

Test(operators, help_is_a_verb)
{
    expect_run("help", 0, "\nVerbs:\n");
    expect_run("help watch", 0, "--on-unusable");
    expect_run("help wacth", 2, "see 'ckptcheck help watch'");
}

Test(operators, a_mistyped_verb_gets_a_suggestion_unless_it_is_a_target)
{
    copy_sample(WEIGHTS, "model.pt");
    expect_run("chekc model.pt", 2, "did you mean 'check'?");
    expect_run("lastest --allow-none .", 2, "did you mean 'latest'?");
    expect_run("absent", 2, "no such file");
    copy_sample(WEIGHTS, "data/model.pt");
    move_path("data", "lists");
    expect_run("lists", 0, "1 verified");
}

Test(operators, seal_takes_several_targets_and_goes_on_past_a_bad_one)
{
    copy_sample(WEIGHTS, "a.pt");
    copy_sample(WEIGHTS, "b.pt");
    copy_sample(WEIGHTS, "c/model.pt");
    cut_file("b.pt", 500);
    expect_run("seal a.pt b.pt absent c", 1, "truncated");
    cr_expect_eq(run_shell("ls a.pt.seal c/ckptcheck.seal && ! ls b.pt.seal", &output, &errors), 0);
    expect_run("seal a.pt absent c", 2, "no such file");
    expect_run("seal a.pt c", 0, "c/ckptcheck.seal");
}

Test(operators, a_named_file_of_no_known_format_can_be_allowed)
{
    write_text("docs/notes.md", "text");
    copy_sample(WEIGHTS, "model.pt");
    expect_run("docs/notes.md model.pt", 2, "of no format");
    expect_run("--allow unrecognised docs/notes.md model.pt", 0, "1 verified");
    expect_run("--allow unrecognised docs/notes.md", 0, "1 file unrecognised");
    expect_run("--allow unrecognised docs", 2, "nothing to check");
    expect_run("--allow unrecognised docs/notes.md absent", 2, "no such file");
    cut_file("model.pt", 500);
    expect_run("--allow unrecognised docs/notes.md model.pt", 1, "truncated");
}

static void expect_metric(const char *sample)
{
    const char *text = (const char *)read_file("m/c.prom").data;
    cr_expect(strstr(text, text_of("\nckptcheck_%s\n", sample)), "%s", text);
}

Test(operators, metrics_replace_their_file_and_keep_names_as_text)
{
    copy_sample(WEIGHTS, "a\"\\\n/model.pt");
    make_folder("m");
    expect_run("--metrics m/c.prom a*", 0, "usable");
    expect_metric("exit_status{target=\"a\\\"\\\\\\\\x0a\"} 0");
    copy_sample(WEIGHTS, "run/model.pt");
    cut_file("run/model.pt", 500);
    expect_run("--metrics m/c.prom run", 1, "truncated");
    expect_metric("exit_status{target=\"run\"} 1");
    expect_metric("artifacts{target=\"run\",verdict=\"unusable\"} 1");
    expect_metric("findings{target=\"run\",code=\"truncated\"} 1");
    expect_metric("findings{target=\"run\",code=\"nan\"} 0");
    cr_expect_eq(run_shell("test \"$(ls -A m)\" = c.prom", NULL, NULL), 0);
}

Test(operators, metrics_that_cannot_be_written_are_trouble)
{
    copy_sample(WEIGHTS, "run/model.pt");
    expect_run("--metrics absent/c.prom run", 2, "absent/c.prom could not be written");
    expect_run("watch --metrics absent/c.prom run", 2, "absent/c.prom could not be written");
}

Test(operators, metrics_hold_no_secret_of_a_url)
{
    static const char *const urls[] = {"rclone::local,pass=hush:absent",
                                       "http://me:hush@127.0.0.1:1/x?signature=hush"};
    make_folder("m");
    setenv("CKPTCHECK_HTTP_ATTEMPTS", "1", true);
    for (size_t i = 0; i < CKPT_COUNT(urls); i++) {
        cr_expect_eq(run_command(text_of("--metrics m/c.prom '%s'", urls[i]), &output, &errors), 2);
        const char *text = (const char *)read_file("m/c.prom").data;
        cr_expect(strstr(text, text_of("{target=\"%.7s", urls[i])) && !strstr(text, "hush"), "%s",
                  text);
    }
}
