/* The same damage or failure at one place after another. */
#include "api/request.h"
#include "support/spy.h"
#include "support/support.h"

/* Each check takes several times as long under the sanitizers, and the plain run tries the rest. */
#ifdef __SANITIZE_ADDRESS__
enum { MOST_POSITIONS = 200 };
#else
enum { MOST_POSITIONS = 400 };
#endif

enum { BOTH_ENDS = 64, TOO_SHORT_TO_RECOGNISE = 16 };

static uint64_t position_count(uint64_t size)
{
    return getenv("SWEEP_ALL") ? size : ckpt_min(size, MOST_POSITIONS);
}

static uint64_t position(uint64_t index, uint64_t size)
{
    if (position_count(size) == size || index < BOTH_ENDS)
        return index;
    return index < 2 * BOTH_ENDS ? size - 1 - (index - BOTH_ENDS) : random_below(size);
}

/* On one thread, which is quicker for small samples and makes the count of calls repeat. */
static ckpt_options sweep_options(void)
{
    ckpt_options options = *test_options();
    options.numbers[CKPT_NUMBER_THREADS] = 1;
    return options;
}

/* `accepted` has a bit for each exit status that is in order. */
static void expect_exit(const char *target, unsigned accepted, const char *file, const char *what,
                        uint64_t at)
{
    ckpt_options options = sweep_options();
    ckpt_report *report;
    REQUIRE(ckpt_check(&options, &target, 1, &report) == CKPT_OK, "cannot check %s", target);
    REQUIRE(accepted >> ckpt_report_exit_status(report) & 1, "%s %s at %" PRIu64 ":\n%s", file,
            what, at, json_of(report));
    ckpt_report_free(report);
}

enum { SOUND = 1, DAMAGED = 2, TROUBLE = 4, ANY = 7 };

static void sweep_cuts(const char *target, const char *file, unsigned accepted)
{
    ckpt_bytes whole = read_file(file);
    expect_exit(target, SOUND, file, "untouched", 0);
    for (uint64_t i = 0; i < position_count(whole.size); i++) {
        uint64_t size = position(i, whole.size);
        write_file(file, ckpt_bytes_first(whole, size));
        expect_exit(target, accepted | (size < TOO_SHORT_TO_RECOGNISE ? TROUBLE : 0), file, "cut",
                    size);
    }
    write_file(file, whole);
}

static void sweep_bytes(const char *target, const char *file, uint64_t offset, uint64_t size,
                        unsigned accepted)
{
    ckpt_bytes whole = read_file(file);
    expect_exit(target, SOUND, file, "untouched", 0);
    for (uint64_t i = 0; i < position_count(size); i++) {
        uint64_t at = offset + position(i, size);
        bool one_bit = accepted != ANY || random_below(2);
        uint64_t change = one_bit ? 1U << random_below(8) : 1 + random_below(255);
        uint8_t byte = (uint8_t)(whole.data[at] ^ change);
        overwrite(file, at, (ckpt_bytes){&byte, 1});
        expect_exit(target, accepted, file, "changed", at);
        overwrite(file, at, (ckpt_bytes){whole.data + at, 1});
    }
}

void expect_cuts_found(const char *target, const char *file)
{
    sweep_cuts(target, file, DAMAGED);
}

void expect_flips_found(const char *target, const char *file, uint64_t offset, uint64_t size)
{
    REQUIRE(size && ckpt_fits(offset, size, file_size(file)), "the range is not in %s", file);
    sweep_bytes(target, file, offset, size, DAMAGED);
}

void expect_damage_survived(const char *target, const char *file)
{
    sweep_cuts(target, file, ANY);
    sweep_bytes(target, file, 0, file_size(file), ANY);
}

/*
 * The exit status, with an error of the call itself as 2. It leaves out the look at earlier saves,
 * since one that cannot be read stops no healthy job.
 */
static int check_with_failure(const char *target, spy *watcher, uint64_t call, uint64_t allocation)
{
    ckpt_options options = sweep_options();
    spy_on(watcher, &options);
    watcher->failing_call = call;
    watcher->failing_allocation = allocation;
    ckpt_report *report;
    ckpt_request request = ckpt_request_of(&options);
    ckpt_error error = ckpt_request_run(&request, &target, 1, &report);
    int status = error ? 2 : ckpt_report_exit_status(report);
    bool has_failed =
        (call && watcher->calls >= call) || (allocation && watcher->allocations >= allocation);
    REQUIRE(status == (has_failed ? 2 : 0),
            "%s with call %" PRIu64 " or allocation %" PRIu64 " failing:\n%s", target, call,
            allocation, report ? json_of(report) : ckpt_error_text(error));
    ckpt_report_free(report);
    return status;
}

void expect_failures_survived(const char *target)
{
    spy undisturbed;
    spy watcher;
    check_with_failure(target, &undisturbed, 0, 0);
    for (uint64_t i = 0; i < position_count(undisturbed.calls); i++)
        check_with_failure(target, &watcher, 1 + position(i, undisturbed.calls), 0);
    for (uint64_t i = 0; i < position_count(undisturbed.allocations); i++)
        check_with_failure(target, &watcher, 0, 1 + position(i, undisturbed.allocations));
}
