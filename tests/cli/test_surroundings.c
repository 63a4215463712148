/* The command where it is not at home: other locales and users, few files, nowhere to write. */
#include <locale.h>
#include <unistd.h>

#include "support/tensors.h"

SUITE(surroundings);

static const char *output, *errors;

static void expect_status(const char *script, int status)
{
    cr_expect_eq(run_shell(script, &output, &errors), status, "%s: %s%s", script, output, errors);
}

/* "run" is sealed with parity, and then damaged. */
static void make_mendable_run(void)
{
    copy_sample("tensorflow/good-checkpoint", "run");
    expect_status("ckptcheck seal --parity 50% run", 0);
    flip_bit("run/ckpt-2.data-00000-of-00001", 5000);
}

Test(surroundings, the_locale_changes_nothing)
{
    copy_sample("hub/good-model.safetensors", "\xc3\xa9/\xff.safetensors");
    expect_status("tar -cf a.tar --format=pax \xc3\xa9 && for l in C C.UTF-8; do "
                  "LC_ALL=$l ckptcheck list --json --settle 0.5 a.tar \xc3\xa9 >$l || exit; "
                  "cmp C $l || exit; done",
                  0);
}

/* The command never adopts a locale, but a program that calls the library may. */
Test(surroundings, a_decimal_comma_and_a_dotless_i_change_nothing)
{
    copy_sample("tokenizer", "all/tokenizer");
    copy_sample("hub/good-trainer-checkpoint", "all/\xfd\xdd");
    copy_sample("jax/good-zarr-shards", "all/zarr");
    copy_sample("tensorflow/good-checkpoint", "all/run");
    cut_file("all/run/ckpt-2.data-00000-of-00001", 5000);
    const char *plain = json_of(check("all"));
    if (run_shell("localedef -i tr_TR -f ISO-8859-9 ./comma", NULL, NULL) != 0)
        cr_skip_test("the sources of locales are not installed");
    cr_assert(setenv("LOCPATH", ".", 1) == 0 && setlocale(LC_ALL, "comma"));
    cr_assert_str_eq(localeconv()->decimal_point, ",");
    cr_assert_str_eq(json_of(check("all")), plain);
}

Test(surroundings, no_verb_passes_without_its_output)
{
    static const char *const verbs[] = {"list run",   "latest run",           "seal run",
                                        "repair run", "gate run -- true",     "watch run",
                                        "--help",     "--json --part 1/2 run"};
    copy_sample("tensorflow/good-checkpoint", "run");
    for (size_t i = 0; i < 2 * CKPT_COUNT(verbs); i++) {
        expect_status(text_of("ckptcheck %s %s", verbs[i / 2], i % 2 ? ">&-" : ">/dev/full"), 2);
        cr_expect(strstr(errors, "could not be written"), "%s: %s", verbs[i / 2], errors);
    }
}

Test(surroundings, a_closed_pipe_ends_it_without_a_pass)
{
    copy_sample("tensorflow/good-checkpoint", "run");
    int ends[2];
    REQUIRE(pipe(ends) == 0 && close(ends[0]) == 0 && dup2(ends[1], 9) == 9, "no pipe");
    expect_status("env --default-signal=PIPE ckptcheck watch run >&9; test $? = 141", 0);
    expect_status("env --ignore-signal=PIPE ckptcheck watch run >&9", 2);
}

Test(surroundings, no_file_takes_the_place_of_a_closed_stream)
{
    make_mendable_run();
    expect_status("ckptcheck repair run <&- >&- 2>&-", 2);
    expect_status("ckptcheck run && ckptcheck repair --undo run && ! ckptcheck run", 0);
}

Test(surroundings, few_open_files_are_enough_for_every_verb)
{
    make_mendable_run();
    expect_status("ulimit -n 16 && ckptcheck repair -j8 run && ckptcheck latest -j8 run && "
                  "ckptcheck seal -j8 --parity 5% run && ckptcheck gate -j8 run -- true",
                  0);
}

/* What only reads works under `wrapper`, and what writes gives up with `reason`. */
static void expect_only_reading(const char *wrapper, const char *reason)
{
    expect_status(text_of("%s ./ckptcheck run", wrapper), 1);
    expect_status(text_of("%s ./ckptcheck latest --direct run", wrapper), 0);
    expect_status(text_of("%s ./ckptcheck repair run", wrapper), 2);
    cr_expect(strstr(errors, reason), "%s", errors);
    expect_status(text_of("%s ./ckptcheck seal run/ckpt-1", wrapper), 2);
    cr_expect(strstr(errors, reason), "%s", errors);
}

Test(surroundings, a_user_who_may_not_write_can_check)
{
    make_mendable_run();
    /* A copy of the command, since the build may lie where that user cannot go. */
    expect_status("cp \"$(command -v ckptcheck)\" . && chmod a+rx . && chmod -R a=rX run", 0);
    expect_only_reading(geteuid() ? "" : "setpriv --reuid 65534 --regid 65534 --clear-groups",
                        "Permission denied");
    expect_status("chmod -R u+w run", 0);
}

Test(surroundings, a_read_only_file_system_can_be_checked)
{
    const char *wrapper = "unshare -rm sh -c 'mount --bind -o ro run run && exec \"$@\"' sh";
    make_mendable_run();
    if (run_shell(text_of("%s ln -s \"$(command -v ckptcheck)\"", wrapper), NULL, NULL) != 0)
        cr_skip_test("mount namespaces are not allowed here");
    expect_only_reading(wrapper, "Read-only file system");
}

Test(surroundings, unpacking_leaves_a_tenth_of_the_free_space_to_others)
{
    /* A tar gives the size of its member beforehand, and a compressed file does not. */
    static const char *const packers[] = {"tar -czf m.gz m.safetensors",
                                          "gzip <m.safetensors >m.gz"};
    const char *wrapper = "TMPDIR=tmp unshare -rm sh -c "
                          "'mount -t tmpfs -o size=$0 none tmp && exec \"$@\"'";
    make_folder("tmp");
    if (run_shell(text_of("%s 1m true", wrapper), NULL, NULL) != 0)
        cr_skip_test("mount namespaces are not allowed here");
    write_matrix(&containers[SAFETENSORS], dense_values(2000000), 2000, 1000);
    for (size_t i = 0; i < CKPT_COUNT(packers); i++) {
        expect_status(text_of("%s && %s 9m ckptcheck m.gz", packers[i], wrapper), 0);
        expect_status(text_of("%s 7900k ckptcheck m.gz", wrapper), 2);
        cr_expect(strstr(output, "No space left") && strstr(output, "limit"), "%s", output);
    }
}

Test(surroundings, a_hash_that_openssl_withholds_is_unsupported)
{
    write_text("model/weights.raw", "abc");
    cr_assert_eq(run_shell("cd model && sha256sum weights.raw >SHA256SUMS", NULL, NULL), 0);
    write_text("fips.cnf", "openssl_conf = init\n[init]\nalg_section = algorithms\n"
                           "[algorithms]\ndefault_properties = fips=yes\n");
    cr_expect_eq(run_shell("OPENSSL_CONF=fips.cnf ckptcheck model 2>&1", &output, NULL), 2);
    cr_expect(strstr(output, "SHA-256 cannot be computed") && !strstr(output, "memory"), "%s",
              output);
    cr_expect_eq(run_command("model", &output, NULL), 0);
}
