#include "split/splitting.h"

SUITE(parts_command);

Test(parts_command, parts_succeed_and_the_merge_tells)
{
    const char *output;
    copy_sample("tensorflow/good-checkpoint", "run");
    flip_bit("run/ckpt-2.data-00000-of-00001", 5000);
    cr_assert_eq(
        run_shell("for i in 0 1 2; do ckptcheck --part $i/3 run >p$i || exit; done; cat p?",
                  &output, NULL),
        0);
    cr_assert(!strstr(output, "verified") && !strstr(output, "\"artifact\""), "%s", output);
    cr_assert_eq(run_command("merge p2 p0 p1", &output, NULL), 1);
    cr_assert(ckpt_text_starts(output, "unusable   run/ckpt-2"), "%s", output);
    cr_assert_eq(run_shell("cat p0 p1 | ckptcheck merge --json p2 -", &output, NULL), 1);
    cr_assert(strstr(output, "\"cause\":\"bit-flip\""), "%s", output);
    cr_assert_eq(run_command("merge p0 p1", NULL, &output), 2);
    cr_assert_str_eq(output, "ckptcheck: part 2 of 3 is absent\n");
    cr_assert_eq(run_command("merge p0 p1 p2 p3", NULL, &output), 2);
    cr_assert(strstr(output, "p3: No such file"), "%s", output);
    cr_assert_eq(run_command("merge", NULL, NULL), 2);
    cr_assert_eq(run_command("--part 0/2 absent", NULL, NULL), 2);
    cr_assert_eq(run_command("--part 0/2 - </dev/null", NULL, NULL), 2);
}

Test(parts_command, the_share_comes_from_the_option_or_the_innermost_launcher)
{
#define SLURM "SLURM_PROCID=1 SLURM_NTASKS=2 "
#define IS(index, count) "\"part\":" #index ",\"parts\":" #count ","
    static const struct {
        const char *variables, *value, *outcome;
    } cases[] = {
        {SLURM, "4/5", IS(4, 5)},
        {SLURM, "auto", IS(1, 2)},
        {SLURM "SLURM_STEP_NUM_TASKS=3", "auto", IS(1, 3)},
        {SLURM "OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8", "auto", IS(5, 8)},
        {SLURM "PMI_RANK=6 PMI_SIZE=7", "auto", IS(6, 7)},
        {SLURM "PMI_RANK=1 PMI_SIZE=2 RANK=9 WORLD_SIZE=16", "auto", IS(9, 16)},
        {SLURM "RANK=0 WORLD_SIZE=1", "auto", IS(1, 2)},
        {SLURM "RANK=3", "auto", IS(1, 2)},
        {"RANK=0 WORLD_SIZE=1", "auto", IS(0, 1)},
        {"SLURM_PROCID=0 SLURM_ARRAY_TASK_ID=5 SLURM_ARRAY_TASK_MIN=1 SLURM_ARRAY_TASK_STEP=2 "
         "SLURM_ARRAY_TASK_COUNT=4",
         "auto", IS(2, 4)},
        {"JOB_COMPLETION_INDEX=3", "auto/6", IS(3, 6)},
        {"JOB_COMPLETION_INDEX=3 JOB_COMPLETIONS=4", "auto", IS(3, 4)},
        {"JOB_COMPLETION_INDEX=3", "auto", "say --part auto/N"},
        {"JOB_COMPLETION_INDEX=3", "auto/3", "no part 3 of 3"},
        {SLURM, "auto/3", "asks for 3 parts, but SLURM_PROCID is one of 2"},
        {"RANK=first WORLD_SIZE=2", "auto", "RANK is 'first'"},
        {"", "auto", "finds no rank"},
        {"", "2/2", "no part 2 of 2"},
        {"", "0/70000", "at most 65536"},
        {"", "0/0", "is not I/N"},
        {"", "-1/2", "is not I/N"},
        {"", "1", "is not I/N"},
        {"", "1/2x", "is not I/N"},
    };
    copy_sample("torch/good-array.npy", "a.npy");
    for (size_t i = 0; i < CKPT_COUNT(cases); i++) {
        const char *output;
        int status = run_shell(text_of("env -i \"PATH=$PATH\" \"QEMU_LD_PREFIX=$QEMU_LD_PREFIX\" "
                                       "%s ckptcheck --part=%s a.npy 2>&1",
                                       cases[i].variables, cases[i].value),
                               &output, NULL);
        cr_expect(status == (cases[i].outcome[0] == '"' ? 0 : 2) &&
                      strstr(output, cases[i].outcome),
                  "%s --part %s: %s", cases[i].variables, cases[i].value, output);
    }
}
