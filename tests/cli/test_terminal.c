#include <fcntl.h>
#include <unistd.h>

#include "saves/runs.h"

SUITE(saves_terminal);

/* `words` are the line as bash splits it, and `current` is what is being completed. */
static void expect_offers(const char *words, const char *current, const char *offers)
{
    const char *output;
    write_text("script", text_of("source \"$1\"; COMP_WORDS=(ckptcheck %s)\n"
                                 "COMP_CWORD=$((${#COMP_WORDS[@]} - 1))\n"
                                 "_ckptcheck ckptcheck '%s' \"${COMP_WORDS[COMP_CWORD - 1]}\"\n"
                                 "printf %%s \"${COMPREPLY[*]}\"",
                                 words, current));
    const char *source = SOURCE_ROOT "/src/cli/completion/ckptcheck.bash";
    run_shell(text_of("bash script %s 2>&1", ckpt_shell_quote(test_arena(), source)), &output,
              NULL);
    cr_expect_str_eq(output, offers, "%s gives \"%s\"", words, output);
}

Test(saves_terminal, bash_completes_from_the_help)
{
    write_text("weights.pt", "");
    expect_offers("w", "w", "watch weights.pt");
    expect_offers("watch --on-", "--on-", "--on-usable --on-unusable --on-stale");
    expect_offers("latest --allow", "--allow", "--allow-none --allow");
    expect_offers("run --allow", "--allow", "--allow");
    expect_offers("--only gguf,onn", "gguf,onn", "gguf,onnx");
    expect_offers("list --deny = shr", "shr", "shrunk");
    expect_offers("--color =", "", "always never auto");
    expect_offers("--color a", "a", "");
    expect_offers("-j ''", "", "");
}

/* What a script shows on a terminal, whose name completes the redirection that it ends in. */
static const char *on_terminal(const char *script)
{
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    if (master < 0 || grantpt(master) != 0 || unlockpt(master) != 0)
        cr_skip_test("there is no pseudo-terminal");
    cr_assert_eq(run_shell(text_of("%s%s", script, ptsname(master)), NULL, NULL), 0);
    char text[16384];
    size_t size = 0;
    /* A terminal hands its input on in pieces, and fails once they are all read. */
    for (ssize_t got; (got = read(master, text + size, sizeof text - size)) > 0;)
        size += (size_t)got;
    close(master);
    return text_of("%.*s", (int)size, text);
}

/* The same for the stderr of a check, while a low rate makes the work long. */
static const char *shown_by(const char *settings, const char *options, uint64_t seconds)
{
    copy_sample(TORCH_FILE, "model.pt");
    uint64_t rate = ckpt_report_bytes_read(check("model.pt")) / seconds;
    return on_terminal(
        text_of("%s ckptcheck --max-rate %d %s model.pt 2>", settings, (int)rate, options));
}

Test(saves_terminal, only_a_terminal_gets_histograms)
{
    copy_sample("hub/good-model.safetensors", "m.safetensors");
    const char *shown = on_terminal("ckptcheck list --stats m.safetensors >");
    cr_assert(strstr(shown, "1e-7  1e-3  1") && strstr(shown, "█"), "%s", shown);
    cr_assert_eq(run_command("list --stats m.safetensors", &shown, NULL), 0);
    cr_assert(strstr(shown, "RMS") && !strstr(shown, "█"), "%s", shown);
}

Test(saves_terminal, long_work_names_its_phase_and_clears_the_line)
{
    const char *shown = shown_by("TERM=xterm", "", 2);
    cr_assert(ckpt_text_matches(shown, "*\rchecking [[]*] *% * of *\r\033[[]K"), "%s", shown);
}

Test(saves_terminal, a_dumb_terminal_gets_no_bar)
{
    cr_assert_str_empty(shown_by("TERM=dumb", "", 1));
}

Test(saves_terminal, a_quiet_check_shows_no_bar)
{
    cr_assert_str_empty(shown_by("TERM=xterm", "-q", 1));
}
