#include "support/support.h"

SUITE(command);

static const char *output, *errors;

static int ckptcheck(const char *arguments)
{
    return run_command(arguments, &output, &errors);
}

static size_t line_count(const char *text)
{
    size_t count = 0;
    for (; (text = strchr(text, '\n')); text++)
        count++;
    return count;
}

Test(command, a_sound_folder_takes_one_line)
{
    copy_sample("tensorflow/good-checkpoint", "run");
    write_text("run/notes", "hello");
    cr_assert_eq(ckptcheck("run/"), 0);
    cr_assert(ckpt_text_matches(output, "usable     3 artifacts, * s: 2 verified, 1 wellformed; 1 "
                                        "file unrecognised (5 bytes)\n"),
              "%s", output);
    cr_assert_str_empty(errors);
    cr_assert_eq(ckptcheck("run -q"), 0);
    cr_assert_str_empty(output);
    cr_assert_eq(ckptcheck("check -v run"), 0);
    cr_assert(line_count(output) == 5 && strstr(output, "unrecognised run/notes\n"), "%s", output);
}

Test(command, damage_comes_first_with_file_tensor_and_next_step)
{
    copy_sample("tensorflow/good-checkpoint", "run");
    cut_file("run/ckpt-2.data-00000-of-00001", 5000);
    cr_assert_eq(ckptcheck("-v run"), 1);
    cr_assert(ckpt_text_matches(
                  output, "unusable   run/ckpt-2  TensorFlow checkpoint, 6 tensors, *\n"
                          "  truncated    ckpt-2.data-00000-of-00001: it has 4.9 KiB of 11 KiB; "
                          "* tensors are lost, from body/kernel/* on\n"
                          "  next         resume from run/ckpt-1, which verifies\n*"),
              "%s", output);
    cr_assert_eq(ckptcheck("latest run"), 0);
    cr_assert(strstr(errors, "ckpt-2: truncated: ckpt-2.data-00000-of-00001: it has"), "%s",
              errors);
}

Test(command, a_member_file_is_reported_by_the_prefix_that_a_loader_wants)
{
    copy_sample("tensorflow/good-checkpoint", "run");
    cr_assert_eq(ckptcheck("run/ckpt-1.data-00000-of-00001"), 0);
    cr_assert(ckpt_text_starts(output, "usable     run/ckpt-1  "), "%s", output);
}

Test(command, misuse_exits_2_and_says_what_is_wrong)
{
    static const char *const cases[][2] = {
        {"", "name something"},
        {"--frob x", "--frob"},
        {"--frob=secret x", "--frob;"},
        {"--json=1 x", "--json takes no value"},
        {"repair --salvage out/ x", "a new file"},
        {"-Z x", "-Z"},
        {"x --only", "needs a value"},
        {"-j two x", "'two'"},
        {"--allow nope x", "'nope'"},
        {"--settle 5parsecs x", "TIME"},
        {"--color=pink x", "'pink'"},
        {"--part 0/2 --against y x", "cannot be split"},
        {"--part 0/2 --metrics m x", "--metrics goes with neither"},
        {"push x", "then a URL or a folder"},
        {"pull x", "then a local folder"},
        {"pull --quick x y", "--quick does not apply"},
        {"pull --allow-none x y", "goes with --latest"},
        {"watch --force x", "--force needs --push"},
        {"watch --on-stale true x", "--on-stale needs --stale"},
        {"absent", "absent: no such"},
    };
    for (size_t i = 0; i < CKPT_COUNT(cases); i++) {
        cr_assert_eq(ckptcheck(cases[i][0]), 2, "%s", cases[i][0]);
        cr_assert(strstr(errors, cases[i][1]) && !output[0], "%s: %s", cases[i][0], errors);
    }
}

Test(command, commas_separate_codes_until_a_glob_begins)
{
    copy_sample("torch/good-nan/zip.pt", "a,b.pt");
    cr_assert_eq(ckptcheck("a,b.pt"), 1);
    cr_assert_eq(ckptcheck("--allow nan,inf a,b.pt"), 0);
    cr_assert_eq(ckptcheck("--allow inf,nan:a,b.pt a,b.pt"), 0);
    cr_assert_eq(ckptcheck("--allow inf,nan:a,c.pt a,b.pt"), 1);
    cr_assert_eq(ckptcheck("--allow nope,nan a,b.pt"), 2);
}

Test(command, a_file_may_be_called_like_a_verb_or_an_option)
{
    copy_sample("hub/good-model.safetensors", "latest/m.safetensors");
    copy_sample("hub/good-model.safetensors", "-m.safetensors");
    cr_assert_eq(ckptcheck("check latest"), 0);
    cr_assert_eq(ckptcheck("./latest --json -- -m.safetensors"), 0);
    cr_assert_eq(line_count(output), 3);
}

Test(command, names_stay_text_in_both_reports)
{
    write_text("a\n\x1b[2J\xff\xe2\x80\xae.safetensors", "");
    cr_assert_eq(ckptcheck("."), 1);
    cr_assert(strstr(output, "a\\x0a\\x1b[2J\\xff\\xe2\\x80\\xae.safetensors"), "%s", output);
    cr_assert_eq(ckptcheck("--json ."), 1);
    cr_assert_eq(ckpt_utf8_valid_size(ckpt_bytes_of(output)), strlen(output));
    cr_assert(line_count(output) == 2 && strstr(output, "\"a\\n\\u001b[2J\xef\xbf\xbd"), "%s",
              output);
}

Test(command, json_has_the_members_of_the_contract)
{
    copy_sample("tensorflow/good-checkpoint", "run");
    flip_bit("run/ckpt-1.data-00000-of-00001", 5000);
    cr_assert_eq(ckptcheck("--json run/ckpt-1"), 1);
    cr_assert(
        ckpt_text_matches(
            output,
            "{\"type\":\"artifact\",\"path\":\"run/"
            "ckpt-1\",\"format\":\"tf-bundle\",\"status\":\"damaged\",\"size\":*"
            "\"findings\":?{\"code\":\"checksum\",\"severity\":\"error\",\"file\":\"run/"
            "ckpt-1.data-00000-of-00001\","
            "\"item\":\"body/kernel/"
            "*\",\"offset\":*,\"length\":8192,\"cause\":\"bit-flip\",\"message\":*,\"next\":*}\n"
            "{\"type\":\"summary\",\"verified\":0,\"wellformed\":0,\"damaged\":1,\"unchecked\":0,"
            "\"unrecognised\":0,\"unusable\":1,\"bytes_read\":*}\n"),
        "%s", output);
}

Test(command, colour_is_for_terminals_unless_asked_for)
{
    write_text("m.safetensors", "");
    ckptcheck(".");
    cr_assert_null(strchr(output, '\x1b'));
    ckptcheck("--color .");
    cr_assert(strstr(output, "\x1b[1;31munusable\x1b[0m"));
}

Test(command, a_report_that_cannot_be_written_is_no_pass)
{
    copy_sample("hub/good-model.safetensors", "m.safetensors");
    cr_assert_eq(ckptcheck(". >/dev/full"), 2);
    cr_assert(strstr(errors, "could not be written"));
}

Test(command, few_open_files_are_enough)
{
    copy_sample("jax", "jax");
    cr_assert_eq(
        run_shell("ulimit -n 12 && ckptcheck -j2 jax/good-orbax-folders jax/good-t5x", NULL, NULL),
        0);
}
