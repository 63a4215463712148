/* What the fuzzer starts from and what it has found, without the fuzzer. */
#include <unistd.h>

#include "fuzz/actions.h"
#include "fuzz/targets.h"
#include "support/support.h"

SUITE(fuzz_cases);

static const char *home(void)
{
    char path[PATH_MAX];
    REQUIRE(getcwd(path, sizeof path), "the test has no folder");
    return text_of("%s", path);
}

static fuzz_outcome perform(const fuzz_case *input)
{
    REQUIRE(fuzz_action_named(input->action), "there is no action %s", input->action);
    return fuzz_perform(test_arena(), input, home());
}

static void fail_every_operation(const fuzz_case *input)
{
    const char *folder = home();
    fuzz_outcome outcome = perform(input);
    for (uint64_t operation = 1; operation <= outcome.operations; operation++)
        fuzz_perform_failing(input, folder, &outcome, operation);
}

static bool has_word(const char *list, const char *word)
{
    return strstr(text_of(" %s ", list), text_of(" %s ", word)) != NULL;
}

Test(fuzz_cases, every_format_has_a_target)
{
    for (size_t i = 0; ckpt_format_name(i); i++) {
        const fuzz_target *target = fuzz_targets;
        while (target->name && !has_word(target->formats, ckpt_format_name(i)))
            target++;
        cr_expect(target->name, "no target in tests/fuzz/targets.c names %s", ckpt_format_name(i));
    }
}

/* Of the seeds that give an artifact of the format, a sound one with the fewest operations. */
static const fuzz_case *simplest_seed(fuzz_cases seeds, const fuzz_outcome *outcomes,
                                      const char *format)
{
    const fuzz_case *simplest = NULL;
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < seeds.count; i++) {
        uint64_t cost = outcomes[i].operations + (outcomes[i].exit_status ? UINT32_MAX : 0);
        if (cost < least && ckpt_map_get(&outcomes[i].formats, ckpt_bytes_of(format))) {
            simplest = &seeds.items[i];
            least = cost;
        }
    }
    return simplest;
}

Test(fuzz_cases, every_format_has_a_seed_and_survives_every_failure_in_it)
{
    static const char *const without_artifacts = "sidecar python-tests";
    for (const fuzz_target *target = fuzz_targets; target->name; target++) {
        fuzz_cases seeds = fuzz_seeds(test_arena(), target);
        fuzz_outcome *outcomes = ckpt_arena_array(test_arena(), seeds.count, sizeof *outcomes);
        REQUIRE(outcomes && seeds.count, "%s has no seeds", target->name);
        for (size_t i = 0; i < seeds.count; i++)
            outcomes[i] = perform(&seeds.items[i]);
        ckpt_strings formats = fuzz_words(test_arena(), target->formats);
        CKPT_EACH (format, &formats) {
            const fuzz_case *seed = simplest_seed(seeds, outcomes, *format);
            cr_expect(seed || has_word(without_artifacts, *format), "no seed is a %s", *format);
            if (seed)
                fail_every_operation(seed);
        }
    }
}

Test(fuzz_cases, what_once_was_a_fault_is_none)
{
    ckpt_strings paths = fuzz_paths(test_arena(), "fuzz/regressions/*");
    cr_assert(paths.count);
    CKPT_EACH (path, &paths) {
        fuzz_case input = fuzz_case_load(test_arena(), *path);
        fail_every_operation(&input);
    }
}
