/* Whatever a path holds stays text: in each verb's output, and in the commands that it suggests. */
#include <fcntl.h>
#include <unistd.h>

#include "support/support.h"

SUITE(paths);

#define HOSTILE "-a b'\"$(touch ran)`touch ran`;\n\x1b[2J\xff\\"

/* One for each way of quoting: none, plain quotes, escapes. Scripts find the name in $N. */
static const char *const names[] = {"-n", "-a b'c\"$(touch ran)*\\", HOSTILE};

static const char *output, *errors;

static int run_named(const char *name, const char *script)
{
    REQUIRE(setenv("N", name, 1) == 0, "no memory for a variable");
    return run_shell(script, &output, &errors);
}

static void expect_harmless(const char *text, const char *script)
{
    cr_expect(!strchr(text, '\x1b') && ckpt_utf8_valid_size(ckpt_bytes_of(text)) == strlen(text),
              "%s prints %s", script, text);
}

Test(paths, every_verb_prints_them_as_text)
{
    static const struct {
        const char *arguments;
        int status;
    } cases[] = {
        {"check -v -- \"$N\"", 1},
        {"list -- \"$N\"", 1},
        {"latest -- \"$N/absent\"", 2},
        {"gate \"./$N\" -- true", 1},
        {"check \"./$N\" --against \"./$N\"", 1},
        {"seal --force --exclude '*-2.*' -- \"$N\"", 0},
        {"repair -n -- \"$N\"", 1},
        {"repair --salvage \"$N.out$$\" -- \"$N/$N-2\"", 0},
        {"merge -- \"$N\"", 2},
        {"\"--$N\"", 2},
    };
    copy_sample("tensorflow/good-cache/train.index", HOSTILE "/" HOSTILE "-1.index");
    copy_sample("tensorflow/good-cache/train.data-00000-of-00001",
                HOSTILE "/" HOSTILE "-1.data-00000-of-00001");
    copy_sample("tensorflow/good-checkpoint/ckpt-2.index", HOSTILE "/" HOSTILE "-2.index");
    const char *data = HOSTILE "/" HOSTILE "-2.data-00000-of-00001";
    copy_sample("tensorflow/good-checkpoint/ckpt-2.data-00000-of-00001", data);
    flip_bit(data, 5000);
    for (size_t i = 0; i < 2 * CKPT_COUNT(cases); i++) {
        const char *arguments = cases[i / 2].arguments;
        int verb_size = (int)strcspn(arguments, " ");
        const char *script = text_of("ckptcheck %.*s%s%s", verb_size, arguments,
                                     i % 2 ? " --json" : "", arguments + verb_size);
        cr_expect_eq(run_named(HOSTILE, script), cases[i / 2].status, "%s: %s%s", script, output,
                     errors);
        expect_harmless(output, script);
        expect_harmless(errors, script);
    }
    cr_assert_eq(run_shell("test ! -e ran", NULL, NULL), 0);
}

Test(paths, scripts_get_them_unchanged)
{
    copy_sample("hub/good-model.safetensors", HOSTILE "/" HOSTILE "_1.safetensors");
    cr_assert_eq(run_named(HOSTILE, "ckptcheck latest -- \"$N\""), 0);
    cr_assert_str_eq(output, "./" HOSTILE "/" HOSTILE "_1.safetensors\n");
    cr_assert_eq(run_named(HOSTILE, "ckptcheck watch --on-usable "
                                    "'test -f \"$CKPTCHECK_PATH\" && touch seen; kill $PPID' "
                                    "-- \"$N\" && test -e seen && test ! -e ran"),
                 0, "%s", errors);
    expect_harmless(output, "watch");
    cr_assert_eq(run_named(HOSTILE, "ckptcheck seal --sums -- \"$N\" && ckptcheck -- \"$N\" && "
                                    "cd \"./$N\" && sha256sum -c SHA256SUMS"),
                 0, "%s%s", output, errors);
}

Test(paths, latest_escapes_them_on_a_terminal)
{
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    if (master < 0 || grantpt(master) != 0 || unlockpt(master) != 0)
        cr_skip_test("there is no pseudo-terminal");
    copy_sample("hub/good-model.safetensors", "run/\x1b[2J_1.safetensors");
    cr_assert_eq(run_command(text_of("latest run >%s", ptsname(master)), NULL, NULL), 0);
    char shown[64] = "";
    size_t size = 0;
    for (ssize_t got; (got = read(master, shown + size, sizeof shown - 1 - size)) > 0;)
        size += (size_t)got;
    close(master);
    cr_assert_str_eq(shown, "run/\\x1b[2J_1.safetensors\r\n");
}

/* The command that follows `lead` in a next step, up to any further advice. */
static const char *suggested(const ckpt_report *report, const char *lead)
{
    const ckpt_artifact *artifact;
    const ckpt_finding *finding;
    for (size_t i = 0; (artifact = ckpt_report_artifact(report, i)); i++)
        for (size_t j = 0; (finding = ckpt_artifact_finding(artifact, j)); j++) {
            const char *next = ckpt_finding_next(finding);
            const char *start = next ? strstr(next, lead) : NULL;
            const char *end = start ? strstr(start, "; if ") : NULL;
            if (start)
                return end ? text_of("%.*s", (int)(end - start), start) : start;
        }
    cr_assert_fail("nothing suggests %s in %s", lead, json_of(report));
    return "";
}

Test(paths, suggested_commands_work)
{
    static const struct {
        const char *sample, *damage, *lead;
    } cases[] = {
        {"tensorflow/good-checkpoint", "cp ckpt-1.index ckpt-1.index.tempstate1", "rm "},
        {"tensorflow/good-checkpoint",
         "cp -r . ../DIR; truncate -s 99 ckpt-1.data*; rm ckpt-2*"
         " checkpoint",
         "ckptcheck repair "},
        {"hub/good-sharded", "rm *.index.json", "python3 "},
        {"hub/good-sharded",
         "f=$(echo *-00001-*); head -c 99 $f >$f.part1of2; "
         "tail -c +100 $f >$f.part2of2; rm $f",
         "cat "},
        {"hub/good-sharded", "ckptcheck seal --parity 50% .; rm generation_config.json",
         "ckptcheck repair "},
        {"hub/good-sharded", "ckptcheck seal .; truncate -s 50 ckptcheck.seal", "ckptcheck seal "},
    };
    for (size_t i = 0; i < CKPT_COUNT(cases) * CKPT_COUNT(names); i++) {
        const char *name = names[i % CKPT_COUNT(names)];
        const __typeof__(*cases) *each = &cases[i / CKPT_COUNT(names)];
        copy_sample(each->sample, name);
        run_named(name, text_of("cd \"./$N\"; %s; touch -d 2020-01-01 -- *", each->damage));
        const char *command = suggested(check(name), each->lead);
        write_text("step", command);
        cr_expect_eq(run_named(name, "bash step && test ! -e ran && ckptcheck -- \"$N\""), 0,
                     "%s: %s%s", command, output, errors);
        run_named(name, "rm -rf -- \"$N\" DIR");
    }
}

Test(paths, a_suggested_interpreter_is_not_taken_for_an_assignment)
{
    copy_sample("python/good-pip", "lr=0.1");
    write_text("lr=0.1/bin/python3.11", "#!/bin/sh\necho \"$1 $2\"\n");
    remove_path("lr=0.1/lib/python3.11/site-packages/demo/core.py");
    const char *next = ckpt_finding_next(EXPECT_ERROR(
        check("lr=0.1"), CKPT_MISSING, "lr=0.1/lib/python3.11/site-packages/demo/core.py"));
    const char *command = strstr(next, "./lr=0.1/");
    cr_assert(command, "%s", next);
    cr_assert_eq(run_shell(text_of("chmod +x lr*/bin/* && %s", command), &output, NULL), 0);
    cr_assert_str_eq(output, "-m pip\n");
}
