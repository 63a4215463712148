/* What a run costs as its saves grow in number, by counts of calls and requests. */
#include <math.h>

#include "api/request.h"
#include "saves/runs.h"
#include "saves/saves.h"
#include "support/tensors.h"
#include "transfer/uploading.h"

UPLOAD_SUITE(saves_cost);

enum { SIDE = 16, FEW = 30, MANY = 10 * FEW };

typedef enum { SOUND, SMALLER, CUT, WITH_NAN, WITH_BLANK } state;

static void put_save(const char *path, state kind)
{
    float *values = dense_values((uint64_t)SIDE * SIDE), zeros[SIDE * SIDE] = {0};
    values[5] = kind == WITH_NAN ? NAN : values[5];
    write_tensors(path, TENSORS({"a.weight", values, SIDE, SIDE},
                                {kind == SMALLER ? NULL : "b.weight",
                                 kind == WITH_BLANK ? zeros : values, SIDE, SIDE}));
    if (kind == CUT)
        cut_file(path, file_size(path) - 100);
}

/* `pattern` has one %u. */
static void put_saves(const char *pattern, unsigned first, unsigned last, state kind)
{
    const char *number = strstr(pattern, "%u");
    for (unsigned step = first; step <= last; step++)
        put_save(text_of("%.*s%u%s", (int)(number - pattern), pattern, step, number + 2), kind);
}

#define FLAT "/step_%u.safetensors"
#define NESTED "/checkpoints/step_%u/model.safetensors"

static uint64_t requests_of_latest(mock *server, const char *scheme, const char *layout,
                                   unsigned count, unsigned bad_count)
{
    const char *pattern = text_of("bucket/run%s", layout), *output;
    put_saves(pattern, 1, count - bad_count, SOUND);
    put_saves(pattern, count - bad_count + 1, count, WITH_NAN);
    mock_reset(server);
    cr_assert_eq(run_command(text_of("latest %s://bucket/run", scheme), &output, NULL), 0);
    expect_part(output, text_of("step_%u", count - bad_count));
    remove_path("bucket/run");
    return mock_count(server, "^(GET|HEAD)");
}

static void expect_the_same_requests(mock *server, const char *scheme)
{
    for (unsigned variant = 0; variant < 4; variant++) {
        const char *layout = variant % 2 ? NESTED : FLAT;
        uint64_t few = requests_of_latest(server, scheme, layout, 4, variant / 2);
        uint64_t many = requests_of_latest(server, scheme, layout, 40, variant / 2);
        cr_expect_eq(many, few, "%s: %d and %d\n%s", layout, (int)few, (int)many, mock_log(server));
    }
}

Test(saves_cost, latest_on_s3_costs_the_same_for_any_number_of_saves)
{
    expect_the_same_requests(serve_s3(""), "s3");
}

Test(saves_cost, latest_on_gcs_costs_the_same_for_any_number_of_saves)
{
    expect_the_same_requests(serve_gcs(""), "gs");
}

Test(saves_cost, a_bucket_that_refuses_a_deep_listing_is_listed_by_folders)
{
    mock *server = serve_s3("");
    put_saves("bucket/run" NESTED, 1, 4, SOUND);
    mock_fault(server, "match='^GET [^ ]*[?]encoding-type' status=403 times=all");
    expect_latest("-q s3://bucket/run", 0, "s3://bucket/run/checkpoints/step_4\n", NULL);
    cr_assert_eq(mock_count(server, "-> 403"), 1);
}

Test(saves_cost, a_shrinkage_long_ago_is_seen_in_the_listing)
{
    serve_s3("");
    put_saves("bucket/run" NESTED, 1, 5, SMALLER);
    put_saves("bucket/run" NESTED, 6, 10, SOUND);
    put_saves("bucket/run" NESTED, 11, 30, SMALLER);
    expect_latest("s3://bucket/run", 2, "", "shrunk alike");
    put_saves("bucket/run" NESTED, 7, 10, WITH_NAN);
    expect_latest("s3://bucket/run", 2, "", "step_6 has");
}

/* What `latest` makes of the first few saves. */
static const char *verdicts_of(ckpt_saves *saves)
{
    const char *all = "";
    for (size_t i = 0; ckpt_saves_path(saves, i); i++) {
        ckpt_report *report;
        cr_assert_eq(ckpt_saves_check(saves, i, &report), CKPT_OK);
        all =
            text_of("%s%s %s %s %s\n", all, ckpt_saves_path(saves, i),
                    ckpt_usability_name(ckpt_report_usability(report)),
                    report->fuller_save ? "shrunk" : "", ckpt_why_deliberate(saves, i) ? "!" : "");
        ckpt_report_free(report);
    }
    ckpt_saves_free(saves);
    return all;
}

Test(saves_cost, opening_saves_as_they_are_needed_changes_no_verdict)
{
    static const char *const layouts[] = {FLAT, NESTED, "/epoch_%u.safetensors", "/ema_%u.pt",
                                          "/other_step_%u/model.safetensors"};
    for (unsigned round = 0; round < 60; round++) {
        for (unsigned series = 1 + (unsigned)random_below(2); series-- > 0;) {
            const char *pattern = text_of("run%s", layouts[random_below(CKPT_COUNT(layouts))]);
            for (unsigned step = 1, last; step < 14; step = last + 1) {
                last = step + (unsigned)random_below(5);
                put_saves(pattern, step, last,
                          random_below(2) ? SOUND : (state)random_below(WITH_BLANK));
            }
        }
        ckpt_saves *lazy, *whole;
        ckpt_request request = ckpt_request_of(test_options());
        cr_assert_eq(ckpt_saves_gather(request, "run", &lazy), CKPT_OK);
        cr_assert_eq(ckpt_saves_refresh(request, "run", NULL, &whole), CKPT_OK);
        const char *found = verdicts_of(lazy), *expected = verdicts_of(whole);
        cr_assert_str_eq(found, expected, "round %u:\n%s\nbut\n%s", round, found, expected);
        remove_path("run");
    }
}

Test(saves_cost, shards_with_numbers_of_their_own_are_no_saves)
{
    for (unsigned step = 1; step <= 5; step++) {
        put_save(text_of("run/model_%u_7.safetensors", step), SOUND);
        write_text(text_of("run/model_%u.safetensors.index.json", step),
                   text_of("{\"weight_map\": {\"a.weight\": \"model_%u_7.safetensors\", "
                           "\"b.weight\": \"model_%u_7.safetensors\"}}",
                           step, step));
    }
    ckpt_saves *lazy, *whole;
    cr_assert_eq(ckpt_saves_gather(ckpt_request_of(NULL), "run", &lazy), CKPT_OK);
    cr_assert_eq(ckpt_saves_refresh(ckpt_request_of(NULL), "run", NULL, &whole), CKPT_OK);
    cr_assert_str_eq(verdicts_of(lazy), verdicts_of(whole));
}

/* A file system that counts the names that it lists, its stats and its opens. */
static _Atomic uint64_t work, opens;

typedef struct {
    ckpt_visitor *visit;
    void *context;
} listing;

static bool count_name(void *context, const char *name, const ckpt_stat *stat)
{
    const listing *outer = context;
    work++;
    return outer->visit(outer->context, name, stat);
}

static int list(const ckpt_store *store, const char *path, ckpt_visitor *visit, void *context)
{
    return ckpt_local_store.list(store, path, count_name, &(listing){visit, context});
}

static int list_names(const ckpt_store *store, const char *path, ckpt_visitor *visit, void *context)
{
    return ckpt_local_store.list_names(store, path, count_name, &(listing){visit, context});
}

static int count_stat(const ckpt_store *store, const char *path, ckpt_stat *stat)
{
    work++;
    return ckpt_local_store.stat(store, path, stat);
}

static int count_open(const ckpt_store *store, const char *path, ckpt_read_mode mode,
                      ckpt_handle *handle)
{
    work++;
    opens++;
    return ckpt_local_store.open(store, path, mode, handle);
}

static void count_work(void)
{
    static ckpt_store store;
    store = ckpt_local_store;
    store.list = list;
    store.list_names = list_names;
    store.stat = count_stat;
    store.open = count_open;
    test_options()->file_system = &store;
    work = opens = 0;
}

static void expect_linear(const char *layout, state kind, void (*verb)(unsigned count))
{
    uint64_t costs[2];
    for (unsigned i = 0; i < CKPT_COUNT(costs); i++) {
        put_saves(text_of("run%s", layout), 1, i ? MANY : FEW, kind);
        count_work();
        verb(i ? MANY : FEW);
        costs[i] = work;
        remove_path("run");
    }
    cr_expect_leq(costs[1], 12 * costs[0], "%s: %d and %d", layout, (int)costs[0], (int)costs[1]);
}

static bool count_down(void *context, const char *path, const ckpt_report *report)
{
    cr_assert(path && report);
    return --*(unsigned *)context > 0;
}

static void choose_none(unsigned count)
{
    ckpt_saves *saves;
    ckpt_usability outcome;
    count++;
    cr_assert_eq(ckpt_saves_find(test_options(), "run", &saves), CKPT_OK);
    cr_assert_eq(ckpt_saves_choose(saves, count_down, &count, &outcome), CKPT_OK);
    cr_assert(outcome == CKPT_UNUSABLE && count == 1);
    ckpt_saves_free(saves);
}

static void pass_gate(unsigned count)
{
    (void)count;
    cr_assert_eq(ckpt_gate_confirm(gate("run", NULL, 0)), CKPT_OK);
}

static int64_t now;

static int64_t tell_time(void *context)
{
    (void)context;
    return now;
}

static void pass_time(void *context, int64_t duration)
{
    (void)context;
    now += duration;
}

static void watch_with(ckpt_watcher *watcher, unsigned count)
{
    ckpt_watch_client client = {&count, watcher, .now = tell_time, .wait = pass_time};
    cr_assert_eq(ckpt_saves_watch(ckpt_request_of(test_options()), "run", &client), CKPT_OK);
}

static void watch_all(unsigned count)
{
    watch_with(count_down, count);
}

Test(saves_cost, latest_is_linear_among_unusable_saves)
{
    expect_linear(FLAT, WITH_NAN, choose_none);
    expect_linear(FLAT, CUT, choose_none);
    expect_linear(NESTED, CUT, choose_none);
}

Test(saves_cost, the_gate_is_linear_even_if_each_save_needs_a_look_at_the_one_before)
{
    expect_linear(FLAT, WITH_BLANK, pass_gate);
    expect_linear(NESTED, WITH_BLANK, pass_gate);
}

Test(saves_cost, a_watch_is_linear_in_its_backlog)
{
    expect_linear(FLAT, SOUND, watch_all);
    expect_linear(FLAT, CUT, watch_all);
    expect_linear(NESTED, SOUND, watch_all);
}

Test(saves_cost, a_record_beside_a_crowd_of_saves_still_counts)
{
    put_saves("run" FLAT, 1, FEW, SOUND);
    for (unsigned step = 4; step <= FEW; step++)
        write_text(text_of("run/step_%u.safetensors.sha256", step),
                   text_of("%064d  step_%u.safetensors\n", 0, step));
    write_text("run/SHA256SUMS", text_of("%064d  step_3.safetensors\n", 0));
    expect_latest("-q run", 0, "run/step_2.safetensors\n", NULL);
}

static const char *growing_layout;

/* Once the backlog is done, one more save lands. */
static bool add_one_more(void *context, const char *path, const ckpt_report *report)
{
    if (*(unsigned *)context == 2) {
        put_saves(text_of("run%s", growing_layout), 1000, 1000, SMALLER);
        opens = 0;
    } else if (*(unsigned *)context == 1) {
        cr_assert_not_null(ckpt_report_fuller_save(report));
    }
    return count_down(context, path, report);
}

Test(saves_cost, a_watch_opens_only_what_has_changed)
{
    for (unsigned variant = 0; variant < 2; variant++) {
        uint64_t costs[2];
        growing_layout = variant ? NESTED : FLAT;
        for (unsigned i = 0; i < CKPT_COUNT(costs); i++) {
            unsigned count = i ? FEW : 4;
            put_saves(text_of("run%s", growing_layout), 1, count / 2, CUT);
            put_saves(text_of("run%s", growing_layout), count / 2 + 1, count, SOUND);
            count_work();
            watch_with(add_one_more, count + 1);
            costs[i] = opens;
            remove_path("run");
        }
        cr_expect_eq(costs[1], costs[0], "%d and %d", (int)costs[0], (int)costs[1]);
    }
}
