#include <errno.h>

#include "base/process.h"
#include "support/support.h"

SUITE(process);

static bool collect(void *context, ckpt_bytes bytes)
{
    return ckpt_buffer_append(test_arena(), context, bytes);
}

static bool refuse(void *context, ckpt_bytes bytes)
{
    (void)context;
    return bytes.size == 0;
}

Test(process, gets_its_input_and_variables)
{
    setenv("KEPT", "1", true);
    setenv("DROPPED", "2", true);
    setenv("CHANGED", "3", true);
    write_text("name", "inside ");
    const char *words[] = {"sh", "-c", "cat name -; echo $KEPT-$DROPPED-$CHANGED-$0; echo no >&2",
                           "$KEPT; *", NULL};
    const char *variables[] = {"DROPPED", "CHANGED=4", NULL};
    ckpt_buffer output = {0};
    ckpt_program program = {words, variables, CKPT_LITERAL("fed "), collect, &output};
    ckpt_program_end end = ckpt_program_run(test_arena(), &program);
    cr_assert(ckpt_program_succeeded(end));
    cr_assert(ckpt_bytes_is(ckpt_buffer_bytes(&output), "inside fed 1--4-$KEPT; name\n"));
    cr_assert_str_eq(end.error_output, "no\n");
}

Test(process, keeps_the_end_of_long_error_output)
{
    const char *words[] = {"sh", "-c", "seq 40000 >&2; seq 40000; exit 3", NULL};
    ckpt_program_end end = ckpt_program_run(test_arena(), &(ckpt_program){words});
    cr_assert_eq(end.status, 3);
    cr_assert(ckpt_text_ends(end.error_output, "\n39999\n40000\n"));
}

Test(process, ends_when_the_sink_has_had_enough)
{
    const char *words[] = {"yes", NULL};
    cr_assert_eq(ckpt_program_run(test_arena(), &(ckpt_program){words, .sink = refuse}).error,
                 ECANCELED);
}

Test(process, tells_of_a_program_that_is_absent)
{
    if (!failed_starts_are_reported())
        cr_skip_test("this system does not tell");
    const char *words[] = {"./absent", NULL};
    cr_assert_eq(ckpt_program_run(test_arena(), &(ckpt_program){words}).error, ENOENT);
}
