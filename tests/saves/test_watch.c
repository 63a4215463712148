/* The command. A test waits for what must come; test_watch_clock.c has what depends on time. */
#include <limits.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "saves/runs.h"

SUITE(saves_watch);

#define PATIENCE (120 * CKPT_SECOND)

static pid_t watcher;

/* Watches "run", with stdout in "out" and stderr in "err". */
static void start_watch(const char *options)
{
    const char *script = text_of("exec %s/ckptcheck watch --interval 100ms %s run >>out 2>>err",
                                 ckpt_shell_quote(test_arena(), BUILD_ROOT), options);
    make_folder("run");
    write_text("out", "");
    write_text("err", "");
    write_text("hooks", "");
    watcher = fork();
    if (watcher == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        execl("/bin/sh", "sh", "-c", script, NULL);
        _exit(1);
    }
    cr_assert_gt(watcher, 0);
}

static const char *content_of(const char *path)
{
    return (const char *)read_file(path).data;
}

static void wait_for(const char *path, const char *text)
{
    int64_t deadline = ckpt_steady_clock() + PATIENCE;
    while (!strstr(content_of(path), text)) {
        REQUIRE(ckpt_steady_clock() < deadline, "no \"%s\" came: %s%s", text, content_of("out"),
                content_of("err"));
        ckpt_sleep(20 * CKPT_MILLISECOND);
    }
}

static void stop_watch(int signal_number)
{
    int status;
    cr_assert_eq(kill(watcher, signal_number), 0);
    cr_assert_eq(waitpid(watcher, &status, 0), watcher);
    cr_assert_eq(status, 0, "%s", content_of("err"));
}

#define HOOKS                                                                                      \
    " --on-usable 'printf \"+%s\\n\" \"$CKPTCHECK_PATH\" >>hooks'"                                 \
    " --on-unusable 'printf -- \"-%s\\n\" \"$CKPTCHECK_PATH\" >>hooks'"

static void land(const char *sample, const char *path)
{
    copy_in_turn(sample, "staged");
    move_path("staged", path);
}

/* Once this has been judged, so has all that was due before it came. */
static void land_and_wait(const char *path)
{
    land(TORCH_FILE, path);
    wait_for("hooks", text_of("+%s\n", path));
}

static void expect_only(const char *hooks)
{
    stop_watch(SIGTERM);
    cr_assert_str_eq(content_of("hooks"), hooks);
    cr_assert_str_empty(content_of("err"));
}

Test(saves_watch, each_save_is_checked_once_and_the_newest_first)
{
    copy_in_turn(TORCH_FILE, "run/ckpt_10.pt run/ckpt_9.pt run/best.pt run/ckpt_2.pt");
    start_watch(HOOKS);
    wait_for("hooks", "best");
    write_text("run/train.log", "loss 1");
    land_and_wait("run/ckpt_11.pt");
    expect_only("+run/ckpt_10.pt\n+run/ckpt_9.pt\n+run/ckpt_2.pt\n+run/best.pt\n+run/ckpt_11.pt\n");
}

Test(saves_watch, a_save_that_is_written_again_is_checked_again)
{
    start_watch(HOOKS);
    land_and_wait("run/last.pt");
    land(NAN_FILE, "run/last.pt");
    wait_for("hooks", "-run/last.pt");
    expect_only("+run/last.pt\n-run/last.pt\n");
}

Test(saves_watch, what_was_deleted_before_its_turn_is_named)
{
    copy_in_turn(TORCH_FILE, "run/ckpt_1.pt run/ckpt_2.pt");
    start_watch("--on-usable 'rm run/ckpt_1.pt'");
    wait_for("err", "skipped run/ckpt_1.pt");
    stop_watch(SIGTERM);
    cr_assert_null(strstr(content_of("out"), "ckpt_1"));
}

Test(saves_watch, names_never_become_commands)
{
    const char *path = "run/a $(touch b) `touch c`;touch d '\"\n\033[2J_1.pt";
    start_watch(HOOKS);
    land_and_wait(path);
    expect_only(text_of("+%s\n", path));
    cr_assert(access("b", F_OK) && access("c", F_OK) && access("d", F_OK));
    cr_assert_null(strchr(content_of("out"), '\033'));
}

Test(saves_watch, a_hook_neither_ends_the_watch_nor_spoils_its_json)
{
    copy_in_turn(TORCH_FILE, "run/ckpt_1.pt run/ckpt_2.pt");
    setenv("CKPTCHECK_VERDICT", "inherited", 1);
    start_watch("--json --on-usable 'echo is $CKPTCHECK_VERDICT; exit 3'");
    wait_for("err", "is usable\nckptcheck: --on-usable failed for run/ckpt_1.pt with status 3");
    stop_watch(SIGTERM);
    cr_assert(strstr(content_of("out"), "\"save\":\"run/ckpt_1.pt\""));
    cr_assert_null(strstr(content_of("out"), "is usable"));
}

Test(saves_watch, a_signal_ends_it_and_its_hook_cleanly)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
    copy_sample(TORCH_FILE, "run/ckpt_1.pt");
    for (size_t i = 0; i < CKPT_COUNT(endings); i++) {
        (void)signal(endings[i], SIG_DFL);
        start_watch("--on-usable 'echo started >>hooks; exec sleep 3600'");
        wait_for("hooks", "started");
        stop_watch(endings[i]);
    }
}

Test(saves_watch, a_second_signal_ends_a_hook_that_holds_out)
{
    copy_sample(TORCH_FILE, "run/ckpt_1.pt");
    start_watch("--on-usable 'trap \"echo no >>hooks\" TERM; echo started >>hooks; "
                "while :; do sleep 1; done'");
    wait_for("hooks", "started");
    kill(watcher, SIGTERM);
    wait_for("hooks", "no");
    stop_watch(SIGTERM);
}

Test(saves_watch, polling_finds_what_raises_no_event)
{
    copy_sample(TORCH_FILE, "run/deep/checkpoints/ckpt_1.pt");
    start_watch(HOOKS);
    wait_for("hooks", "ckpt_1");
    land_and_wait("run/deep/checkpoints/ckpt_2.pt");
    stop_watch(SIGTERM);
}

Test(saves_watch, an_event_does_not_wait_for_the_next_poll)
{
    copy_sample(TORCH_FILE, "run/ckpt_1.pt");
    start_watch("--interval 1d" HOOKS);
    wait_for("hooks", "ckpt_1");
    land_and_wait("run/ckpt_2.pt");
    stop_watch(SIGTERM);
}

Test(saves_watch, several_runs_are_all_watched)
{
    copy_in_turn(TORCH_FILE, "run/seed_1/ckpt_1.pt run/seed_2/ckpt_1.pt");
    start_watch(HOOKS);
    wait_for("hooks", "+run/seed_1/ckpt_1.pt");
    wait_for("hooks", "+run/seed_2/ckpt_1.pt");
    stop_watch(SIGTERM);
}

Test(saves_watch, a_folder_may_be_out_of_reach_for_a_while_but_not_at_the_start)
{
    cr_assert_eq(run_command("watch run", NULL, NULL), 2);
    start_watch(HOOKS);
    land_and_wait("run/ckpt_1.pt");
    move_path("run", "away");
    wait_for("err", "run");
    move_path("away", "run");
    land_and_wait("run/ckpt_2.pt");
    stop_watch(SIGTERM);
    cr_assert_str_eq(content_of("hooks"), "+run/ckpt_1.pt\n+run/ckpt_2.pt\n");
}

static bool stops_when_held_back(void *context, uint64_t done, uint64_t total)
{
    uint64_t *seen = context;
    (void)total;
    bool stands_still = done > 0 && done == *seen;
    *seen = done;
    return !stands_still;
}

static bool must_not_be_told(void *context, const char *path, const ckpt_report *report)
{
    (void)context, (void)report;
    cr_assert_fail("%s was read faster than the rate allows", path);
    return false;
}

Test(saves_watch, the_rate_holds_reading_back_and_can_be_interrupted)
{
    uint64_t seen = 0;
    copy_sample(TORCH_FILE, "run/ckpt_1.pt");
    ckpt_options_set_number(test_options(), CKPT_NUMBER_MAX_RATE, 1);
    ckpt_options_set_progress(test_options(), stops_when_held_back, &seen);
    cr_assert_eq(ckpt_watch(test_options(), "run", must_not_be_told, NULL), CKPT_ERROR_CANCELLED);
    cr_assert_gt(seen, 0);
}

Test(saves_watch, a_restart_fires_no_hook_twice)
{
    setenv("XDG_STATE_HOME", text_of("%s/state", getcwd((char[PATH_MAX]){0}, PATH_MAX)), 1);
    copy_in_turn(NAN_FILE, "run/ckpt_1.pt");
    start_watch(HOOKS);
    wait_for("hooks", "-run/ckpt_1.pt");
    land_and_wait("run/ckpt_2.pt");
    expect_only("-run/ckpt_1.pt\n+run/ckpt_2.pt\n");
    start_watch(HOOKS);
    wait_for("out", "run/ckpt_1.pt\n");
    land_and_wait("run/ckpt_3.pt");
    expect_only("+run/ckpt_3.pt\n");
}

Test(saves_watch, a_hook_learns_why)
{
    copy_in_turn(NAN_FILE, "run/step_1.pt");
    move_path("run/step_1.pt", "run/$(touch owned)\n_1.pt");
    start_watch("--on-unusable 'cp \"$CKPTCHECK_REPORT\" report; "
                "printf \"%s|%s|\" \"$CKPTCHECK_CODES\" \"$CKPTCHECK_MESSAGE\" >>hooks'");
    wait_for("hooks", "|run/$(touch owned)\\x0a_1.pt is unusable: ");
    stop_watch(SIGTERM);
    cr_expect(ckpt_text_matches(content_of("hooks"), "*nan*|*: *; to overrule: --allow *|"), "%s",
              content_of("hooks"));
    cr_expect(strstr(content_of("report"), "\"code\":\"nan\""));
    cr_expect(strstr(content_of("report"), "\"type\":\"summary\""));
    cr_expect_neq(access("owned", F_OK), 0);
}

Test(saves_watch, stale_fires_once_for_each_spell_without_a_usable_save)
{
    start_watch("--stale 200ms --metrics w.prom --on-stale 'echo $CKPTCHECK_VERDICT "
                "$(grep ^ckptcheck_stale w.prom) >>hooks' --on-usable 'echo usable "
                "$(grep ^ckptcheck_stale w.prom) >>hooks' --on-unusable 'echo bad >>hooks'");
    wait_for("hooks", "stale");
    land(NAN_FILE, "run/step_1.pt");
    wait_for("hooks", "bad");
    land(TORCH_FILE, "run/step_2.pt");
    wait_for("hooks", "0\nstale");
    stop_watch(SIGTERM);
    cr_expect_str_eq(content_of("hooks"), "stale ckptcheck_stale{target=\"run\"} 1\nbad\n"
                                          "usable ckptcheck_stale{target=\"run\"} 0\n"
                                          "stale ckptcheck_stale{target=\"run\"} 1\n");
    const char *metrics = content_of("w.prom");
    cr_expect(strstr(metrics, "ckptcheck_saves_total{target=\"run\",verdict=\"unusable\"} 1\n"));
    cr_expect(strstr(metrics, "ckptcheck_saves_total{target=\"run\",verdict=\"usable\"} 1\n"));
    cr_expect(strstr(metrics, "\nckptcheck_last_usable_timestamp_seconds{"));
}

Test(saves_watch, stale_goes_to_the_hook_for_unusable_saves_unless_it_has_its_own)
{
    start_watch("--stale 1ms --on-unusable 'echo \"$CKPTCHECK_MESSAGE\" >>hooks'");
    wait_for("hooks", "no usable save has landed in run within 1ms\n");
    stop_watch(SIGTERM);
}
