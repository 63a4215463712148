/* The manual, --help, the header and the tables say the same. */
#include "base/list.h"
#include "support/support.h"

SUITE(manual);

static ckpt_bytes words_from(const char *script)
{
    const char *output;
    REQUIRE(run_shell(script, &output, NULL) == 0 && output[0], "%s gave nothing", script);
    return ckpt_bytes_of(output);
}

static ckpt_bytes page(const char *name)
{
    return words_from(text_of("sed 's/\\\\-/-/g' '%s'/man/%s", SOURCE_ROOT, name));
}

static void expect_each_line_in(ckpt_bytes lines, ckpt_bytes text, const char *where)
{
    while (lines.size) {
        const char *line = ckpt_arena_text(test_arena(), ckpt_bytes_split(&lines, '\n'));
        cr_expect(ckpt_bytes_contain(text, line), "%s is not in %s", line, where);
    }
}

static const char every_help[] =
    "for verb in $(ckptcheck --help | sed -n '/^Verbs:/,/^$/s/^  \\([a-z]*\\) .*/\\1/p'); do "
    "ckptcheck $verb --help; done";

Test(manual, every_option_is_in_both_the_help_and_the_page)
{
    expect_each_line_in(
        words_from(text_of("%s | grep -o -e '--[a-z][a-z-]*' | sort -u", every_help)), page("*.1"),
        "the manual");
    expect_each_line_in(words_from("sed 's/\\\\-/-/g' '" SOURCE_ROOT "'/man/*.1 | "
                                   "grep -A1 '^.TP' | grep -o -e '--[a-z][a-z-]*'"),
                        words_from(every_help), "--help");
}

Test(manual, the_first_page_leads_to_every_verb_and_every_other_page)
{
    ckpt_bytes first = page("ckptcheck.1");
    expect_each_line_in(
        words_from("ckptcheck --help | sed -n '/^Verbs:/,/^$/s/^  \\([a-z]*\\) .*/fB\\1/p'"), first,
        "ckptcheck(1)");
    expect_each_line_in(words_from("ls '" SOURCE_ROOT "/man' | cut -d. -f1"), first,
                        "ckptcheck(1)");
}

Test(manual, every_code_and_format_is_described)
{
    ckpt_bytes findings = page("ckptcheck-findings.7");
    ckpt_bytes formats = page("ckptcheck-formats.7");
    for (ckpt_code code = 0; ckpt_code_name(code); code++)
        cr_expect(ckpt_bytes_contain(findings, text_of(".B %s\n", ckpt_code_name(code))), "%s",
                  ckpt_code_name(code));
    for (size_t i = 0; ckpt_format_name(i); i++)
        cr_expect(ckpt_bytes_contain(formats, text_of(".SS %s\n", ckpt_format_name(i))), "%s",
                  ckpt_format_name(i));
}

Test(manual, every_public_function_is_described)
{
    expect_each_line_in(words_from("nm -D --defined-only '" BUILD_ROOT
                                   "/libckptcheck.so." CKPT_VERSION
                                   "' | grep -o 'ckpt_[a-z_0-9]*'"),
                        page("libckptcheck.3"), "libckptcheck(3)");
}
