#include "formats/data/pack.h"
#include "site.h"

SUITE(python_damage_or_edit);

static const ckpt_report *check_rewritten(const char *source)
{
    install_with("pip");
    write_text(CORE, source);
    set_mtime(CORE, A_DAY_LATER);
    return check("env");
}

#define LONG_COMMENT "# a comment that makes the source longer than it was when it was installed\n"

Test(python_damage_or_edit, an_edit_leaves_the_install_usable)
{
    static const char *const edits[] = {
        "x = 1\n",
        "x = ':(' # [\n",
        "x = \"\"\"a \" (\n\\\"\"\" \"\"\"\n",
        "print(f\"{x[\"#\"]}\")\n",
        "print(fr'{x['(']}')\n",
        "# Ren\xe9\nx = 1\n",
        "# coding: latin-1\nx = '\xe9'\n",
        "from os import *\n",
        (LONG_COMMENT "x = 'caf\xc3\xa9',"),
    };
    for (size_t i = 0; i < CKPT_COUNT(edits); i++) {
        const ckpt_report *report = check_rewritten(edits[i]);
        EXPECT_WARNING(report, CKPT_MODIFIED, CORE);
        cr_assert_eq(ckpt_report_exit_status(report), 0);
    }
}

Test(python_damage_or_edit, a_source_that_breaks_off_or_is_no_text_is_damaged_whatever_its_time)
{
    static const char *const cuts[] = {"def main():\n", "x = [\n    1,\n", "\"\"\"Text\n",
                                       "x = \\\n"};
    for (size_t i = 0; i < CKPT_COUNT(cuts); i++)
        EXPECT_ERROR(check_rewritten(cuts[i]), CKPT_TRUNCATED, CORE, .next = "pip install");
    EXPECT_ERROR(check_rewritten(LONG_COMMENT "f(\n"), CKPT_CHECKSUM, CORE, .says = "statement");
    EXPECT_ERROR(check_rewritten("x = \xff\xfe\n" LONG_COMMENT), CKPT_CHECKSUM, CORE,
                 .offset = AT(4), .says = "not text");
}

Test(python_damage_or_edit, a_script_may_be_absent_or_rewritten_but_not_emptied)
{
    static const char script[] = "env/bin/demo";
    install_with("pip");
    cr_assert_eq(ckpt_report_exit_status(check("env")), 0);
    write_text(script, "#!/moved/python\nfrom demo.core import main\nmain()\n");
    cr_assert_eq(ckpt_report_exit_status(check("env")), 0);
    cut_file(script, file_size(script) - 2);
    EXPECT_ERROR(check("env"), CKPT_TRUNCATED, script, .says = "cut short");
    zero_range(script, 0, file_size(script));
    EXPECT_ERROR(check("env"), CKPT_CHECKSUM, script, .says = "zeros");
    cut_file(script, 0);
    EXPECT_ERROR(check("env"), CKPT_TRUNCATED, script, .says = "empty", .next = "demo==1.0");
    cr_assert_eq(ckpt_report_exit_status(check(SITE)), 1);
    cr_assert_eq(ckpt_report_exit_status(check(CORE)), 0);
}

Test(python_damage_or_edit, a_venv_needs_its_interpreter_except_in_an_archive)
{
    install_with("pip");
    write_text("env/pyvenv.cfg", "home = /opt/python/bin\n");
    write_text("env/bin/activate", "# source this\n");
    write_text("base/python3", "an interpreter");
    make_link("../../base/python3", "env/bin/python");
    cr_assert_eq(ckpt_report_exit_status(check("env")), 0);
    pack_folder("env", "env.tar");
    cr_assert_eq(ckpt_report_exit_status(check("env.tar")), 0);
    remove_path("base");
    EXPECT_ERROR(check("env"), CKPT_MISSING, "env/bin/python", .says = "base/python3");
    remove_path("env/bin/python");
    EXPECT_ERROR(check("env"), CKPT_MISSING, "env/bin/python", .says = "no interpreter");
}
