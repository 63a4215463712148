#include "cli/pace.h"
#include "support/support.h"

SUITE(pace);

static cli_stage stage;
static double now;

/* What is shown after so many more seconds, in which so many more MiB of 1,000 were done. */
static const char *shown_after(double seconds, uint64_t mebibytes)
{
    static char text[CLI_PACE_SIZE];
    now += seconds;
    stage.done += mebibytes << 20;
    cli_pace_measure(&stage, stage.done, now);
    return cli_spell_pace(&stage, stage.done, UINT64_C(1000) << 20, text);
}

Test(pace, a_burst_from_the_cache_gives_no_estimate)
{
    cr_assert_str_empty(shown_after(0.5, 150));
    cr_assert_str_empty(shown_after(0.5, 130));
    cr_assert_str_empty(shown_after(1, 10));
    cr_assert_str_eq(shown_after(1, 10), "  10 MiB/s  1:10 left");
}

Test(pace, a_steady_trickle_gives_a_rate_but_no_time_yet)
{
    cr_assert_str_empty(shown_after(1, 8));
    cr_assert_str_eq(shown_after(1, 8), "  8.0 MiB/s");
    cr_assert_str_eq(shown_after(1, 8), "  8.0 MiB/s  2:02 left");
}

Test(pace, a_stall_is_not_steady)
{
    cr_assert_str_empty(shown_after(1, 100));
    cr_assert_str_empty(shown_after(1, 0));
    cr_assert_str_empty(shown_after(1, 0));
}
