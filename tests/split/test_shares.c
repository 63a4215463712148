#include <math.h>
#include <unistd.h>

#include "split/splitting.h"
#include "support/spy.h"

SUITE(parts_shares);

enum { ROWS = 1000, COLUMNS = 1001, COUNT = ROWS * COLUMNS, SIZE = 4 * COUNT, PAGE = 4096 };

static uint64_t write_big(int kind, const float *values)
{
    return write_matrix(&containers[kind], values, ROWS, COLUMNS);
}

static void expect_even(ckpt_strings parts, uint64_t total)
{
    uint64_t share = total / parts.count;
    CKPT_EACH (part, &parts)
        cr_expect(bytes_read_by(*part) > share - share / 10 &&
                      bytes_read_by(*part) < share + share / 10,
                  "%" PRIu64 " bytes for a share of %" PRIu64, bytes_read_by(*part), share);
}

Test(parts_shares, one_tensor_is_cut_evenly_and_its_crc_joined)
{
    uint64_t start = write_big(NPZ, dense_values(COUNT));
    ckpt_strings parts = parts_of("m.npz", 3);
    expect_even(parts, SIZE);
    expect_sound(merged(parts, NULL), CKPT_VERIFIED);

    flip_bit("m.npz", start + SIZE / 2);
    parts = parts_of("m.npz", 3);
    EXPECT_ERROR(merged(parts, NULL), CKPT_CHECKSUM, "m.npz", .cause = "bit-flip");
    remove_path("m.npz");
    const ckpt_report *report = merged(parts, NULL);
    EXPECT_ERROR(report, CKPT_CHECKSUM, "m.npz", .says = "was stored");
    cr_assert(strstr(ckpt_report_notice(report, 0), "causes may be missing"));
}

Test(parts_shares, a_sound_target_is_not_read_again)
{
    write_big(NPZ, dense_values(COUNT));
    ckpt_strings parts = parts_of("m.npz", 4);
    spy watcher = {0};
    spy_on(&watcher, test_options());
    expect_sound(merged(parts, test_options()), CKPT_VERIFIED);
    cr_assert_eq(watcher.calls, 0);
}

Test(parts_shares, values_are_counted_across_cuts_without_the_target)
{
    float *values = dense_values(COUNT);
    values[400000] = values[700000] = values[COUNT - 1] = NAN;
    write_big(SAFETENSORS, values);
    const ckpt_report *single = check("m.safetensors");
    EXPECT_WARNING(single, CKPT_NAN, "m.safetensors", .says = "3 values are NaN");
    ckpt_strings parts = parts_of("m.safetensors", 7);
    remove_path("m.safetensors");
    expect_same_report(merged(parts, NULL), single, "out of reach");
}

Test(parts_shares, zeros_that_cross_cuts_are_one_run)
{
    write_big(NPY, dense_values(COUNT));
    zero_range("m.npy", 100 * PAGE, 600 * PAGE);
    EXPECT_NOTE(check("m.npy"), CKPT_ZEROS, "m.npy", .offset = AT(100 * PAGE));
    expect_parts_add_up("m.npy", 8);
    for (uint64_t page = 701; page < 970; page += 5)
        zero_range("m.npy", page * PAGE, PAGE);
    expect_parts_add_up("m.npy", 8);
}

Test(parts_shares, small_artifacts_are_parsed_by_one_part)
{
    enum { FILES = 80, PARTS = 4, TOKENS = 20000 };
    ckpt_buffer words = {0};
    for (size_t i = 0; i < TOKENS; i++)
        ckpt_buffer_append(test_arena(), &words, ckpt_bytes_of(text_of("\"word%08zu\":1,", i)));
    const char *config = text_of("{%.*s\"model_type\":\"gpt2\"}", (int)words.count, words.items);
    for (size_t i = 0; i < FILES; i++)
        write_text(text_of("t/%zu/generation_config.json", i), config);
    const ckpt_report *single = check("t");
    cr_assert_eq(ckpt_report_count(single, CKPT_WELLFORMED), FILES);
    ckpt_strings parts = parts_of("t", PARTS);
    expect_even(parts, ckpt_report_bytes_read(single));
    expect_same_report(merged(parts, NULL), single, "small files");
}

Test(parts_shares, hashed_files_go_whole_to_one_part_each)
{
    for (int name = 'a'; name < 'e'; name++) {
        write_matrix(&containers[NPY], dense_values(COUNT / 4), ROWS / 4, COLUMNS);
        move_path("m.npy", text_of("t/%c.npy", name));
    }
    cr_assert_eq(run_shell("cd t && sha256sum *.npy >SHA256SUMS", NULL, NULL), 0);
    ckpt_strings parts = parts_of("t", 4);
    expect_even(parts, SIZE);
    cr_assert_eq(ckpt_report_hashes_matched(merged(parts, NULL)), 4);
}

Test(parts_shares, a_file_in_two_records_counts_once)
{
    write_matrix(&containers[NPY], dense_values(COUNT), ROWS, COLUMNS);
    move_path("m.npy", "t/m.npy");
    cr_assert_eq(run_shell("ckptcheck seal -q --sums t", NULL, NULL), 0);
    cr_assert_eq(ckpt_report_hashes_matched(check("t")), 1);
    cr_assert_eq(ckpt_report_hashes_matched(merged(parts_of("t", 3), NULL)), 1);
}

Test(parts_shares, threads_spelling_and_inodes_do_not_matter)
{
    copy_sample("tensorflow", "here/t");
    copy_sample("tensorflow", "far/away/copy");
    ckpt_options_set_number(test_options(), CKPT_NUMBER_THREADS, 1);
    ckpt_strings parts = parts_of("here/t", 3);
    ckpt_options_set_number(test_options(), CKPT_NUMBER_THREADS, 5);
    cr_assert_str_eq(part_of("here/t", 1, 3), parts.items[1]);
    parts.items[1] = part_of("far/away/copy/", 1, 3);
    cr_assert_eq(chdir("here/t"), 0);
    parts.items[2] = part_of(".", 2, 3);
    cr_assert_eq(chdir("../.."), 0);
    expect_same_report(merged(parts, NULL), check("here/t"), "three spellings");
}

Test(parts_shares, an_outlier_is_placed_as_the_first_part_spells_the_target)
{
    float *values = dense_values(COUNT);
    values[COUNT - 9] = 1e30F;
    write_big(SAFETENSORS, values);
    move_path("m.safetensors", "here/m.safetensors");
    const ckpt_report *single = check("here");
    EXPECT_WARNING(single, CKPT_OUTLIER, "here/m.safetensors");
    ckpt_strings parts = parts_of("here", 2);
    move_path("here", "there");
    parts.items[1] = part_of("there", 1, 2);
    expect_same_report(merged(parts, NULL), single, "two spellings");
}

Test(parts_shares, damage_is_explained_from_another_directory)
{
    flip_bit("m.npz", write_big(NPZ, dense_values(COUNT)) + 9);
    ckpt_strings parts = parts_of("m.npz", 2);
    make_folder("elsewhere");
    cr_assert_eq(chdir("elsewhere"), 0);
    EXPECT_ERROR(merged(parts, NULL), CKPT_CHECKSUM, "m.npz", .cause = "bit-flip");
}

Test(parts_shares, saves_are_related_across_parts)
{
    copy_sample("tensorflow/good-checkpoint", "run");
    cut_file("run/ckpt-2.data-00000-of-00001", 5000);
    EXPECT_ERROR(merged(parts_of("run", 5), NULL), CKPT_TRUNCATED, "run/ckpt-2.data-00000-of-00001",
                 .next = "resume from run/ckpt-1, which verifies");
}

Test(parts_shares, no_failure_gives_a_false_verdict)
{
    copy_sample("tensorflow/good-checkpoint", "run");
    flip_bit("run/ckpt-2.data-00000-of-00001", 5000);
    ckpt_options_set_number(test_options(), CKPT_NUMBER_THREADS, 1);
    ckpt_strings parts = parts_of("run", 3);
    size_t sizes[] = {strlen(parts.items[0]), strlen(parts.items[1]), strlen(parts.items[2])};
    for (uint64_t turn = 2, misses = 0; misses < 2; turn++) {
        spy faulty = {.failing_call = turn % 2 ? turn / 2 : 0,
                      .failing_allocation = turn % 2 ? 0 : turn / 2};
        spy_on(&faulty, test_options());
        ckpt_report *report;
        if (ckpt_merge(test_options(), parts.items, sizes, 3, &report) == CKPT_OK)
            EXPECT_ERROR(report, CKPT_CHECKSUM, "run/ckpt-2.data-00000-of-00001");
        ckpt_report_free(report);
        uint64_t most = ckpt_max(faulty.calls, faulty.allocations);
        faulty.calls = faulty.allocations = 0;
        if (ckpt_check_part(test_options(), &(const char *){"run"}, 1, 1, 3, &report) == CKPT_OK) {
            const char *texts[] = {parts.items[0], json_of(report), parts.items[2]};
            const ckpt_report *outcome = merged((ckpt_strings){texts, 3}, NULL);
            REQUIRE(ckpt_report_exit_status(outcome) != 0, "%s", json_of(outcome));
        }
        ckpt_report_free(report);
        most = ckpt_max(most, ckpt_max(faulty.calls, faulty.allocations));
        misses = most < turn / 2 ? misses + 1 : 0;
    }
}

Test(parts_shares, a_dot_is_not_looked_for_where_the_merge_runs)
{
    make_folder("node");
    cr_assert_eq(chdir("node"), 0);
    flip_bit("m.npz", write_big(NPZ, dense_values(COUNT)) + SIZE / 2);
    ckpt_strings parts = parts_of(".", 2);
    cr_assert_eq(chdir(".."), 0);
    move_path("node/m.npz", "m.npz");
    remove_path("node");
    cr_assert(strstr(ckpt_report_notice(merged(parts, NULL), 0), "causes may be missing"));
}
