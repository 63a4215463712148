/* Caches, inversions, newer saves, and what a repair must leave as it was. */
#include <sys/stat.h>
#include <unistd.h>

#include "repair/repairing.h"
#include "repair/sources/bytes.h"
#include "support/spy.h"
#include "support/tensors.h"

SUITE(repair_mending);

#define CACHE "t/__pycache__/model.cpython-311.pyc"
#define WEIGHTS "t/m.safetensors"
#define DATA "t/ckpt-1.data-00000-of-00001"

enum { EVERYTHING = STATE_WITH_TIMES | STATE_WITH_RECORDS, SOME_USER = 4321 };

static void place_cut_cache(void)
{
    copy_sample("python/good-bytecode/model.py", "t/model.py");
    copy_sample("python/good-bytecode/model.cpython-311.pyc", CACHE);
    cut_file(CACHE, 200);
}

static void place_sealed_model(unsigned parity_percent)
{
    copy_sample("hub/good-model.safetensors", WEIGHTS);
    SEAL("t", .parity_percent = parity_percent);
    set_mtime("t/ckptcheck.seal", SAMPLE_TIME + 10);
}

static struct stat status_of(const char *path)
{
    struct stat status;
    cr_assert_eq(stat(path, &status), 0);
    return status;
}

Test(repair_mending, a_broken_cache_is_removed_and_can_be_put_back)
{
    place_cut_cache();
    const char *before = state_of("t", EVERYTHING);
    expect_mended(REPAIR("t"), "remove " CACHE);
    cr_assert_neq(access(CACHE, F_OK), 0);
    expect_mended(REPAIR("t", .flags = CKPT_REPAIR_UNDO), "create " CACHE);
    expect_state("t", EVERYTHING, before);
    cr_assert_eq(run_command("repair " CACHE, NULL, NULL), 0);
}

Test(repair_mending, bytecode_without_a_sound_source_is_never_removed)
{
    place_cut_cache();
    zero_range("t/model.py", 100, 50);
    copy_path(CACHE, "t/alone.pyc");
    repair_outcome outcome = REPAIR("t", .flags = CKPT_REPAIR_FORCE);
    expect_refused(outcome, "its source is damaged too");
    expect_refused(outcome, "leave t/alone.pyc");
}

Test(repair_mending, a_cache_whose_interpreter_is_absent_is_removed)
{
    place_cut_cache();
    setenv("PATH", "/nonexistent", 1);
    expect_mended(REPAIR("t", .flags = CKPT_REPAIR_RECOMPILE), "could not be compiled");
}

Test(repair_mending, converted_line_endings_are_restored_where_a_checksum_proves_it)
{
    write_matrix(&containers[NPZ], dense_values(400 * 400), 400, 400);
    const char *file = containers[NPZ].file;
    const char *sound = state_of(file, STATE_WITH_TIMES);
    convert_to_crlf(file);
    const char *converted = state_of(file, STATE_WITH_TIMES);
    expect_mended(REPAIR(file), "line endings");
    expect_state(file, STATE_WITH_TIMES, sound);
    expect_mended(REPAIR(file, .flags = CKPT_REPAIR_UNDO), "put back");
    expect_state(file, STATE_WITH_TIMES, converted);

    write_matrix(&containers[SAFETENSORS], dense_values(100 * 100), 100, 100);
    convert_to_crlf(containers[SAFETENSORS].file);
    expect_refused(REPAIR(containers[SAFETENSORS].file), "no checksum could prove");
}

Test(repair_mending, a_line_end_may_straddle_two_chunks)
{
    enum { SIZE = 2 * CKPT_FEED_SIZE + 3 };
    uint8_t *text = ckpt_arena_array(test_arena(), 2 * SIZE, 1);
    memcpy(text + CKPT_FEED_SIZE - 2, "\r\r\n\r\nx", sizeof "\r\r\n\r\nx");
    text[2 * CKPT_FEED_SIZE - 1] = text[SIZE - 1] = '\r';
    write_file("text", (ckpt_bytes){text, SIZE});
    ckpt_file_source file = ckpt_file_source_make(&ckpt_local_store, "text", SIZE);
    const ckpt_source *plain;
    cr_assert_eq(ckpt_source_without_crs(test_arena(), &file.source, &plain), 0);
    cr_assert_eq(plain->size, SIZE - 2);
    uint8_t *read = text + SIZE;
    for (size_t start = CKPT_FEED_SIZE - 2; start <= CKPT_FEED_SIZE + 1; start++) {
        cr_assert_eq(ckpt_source_read(plain, start, read + start, plain->size - start), 0);
        cr_assert_arr_eq(read + CKPT_FEED_SIZE - 2, "\r\n\nx", 4);
        cr_assert(read[2 * CKPT_FEED_SIZE - 3] == '\r' && read[SIZE - 3] == '\r');
    }
}

Test(repair_mending, a_doubled_download_loses_its_false_start)
{
    copy_sample("torch/good-state.pt", "t/m.pt");
    copy_sample("tensorflow/good-checkpoint", "t");
    copy_sample("hub/good-model.safetensors", WEIGHTS);
    cr_assert_eq(run_shell("cd t && sha256sum m.safetensors >SHA256SUMS", NULL, NULL), 0);
    const char *const files[] = {"t/m.pt", DATA, WEIGHTS};
    const char *sound = state_of("t", STATE_WITH_TIMES);
    for (size_t i = 0; i < 2 * CKPT_COUNT(files); i++) {
        ckpt_bytes whole = read_file(files[i / 2]);
        cut_file(files[i / 2], i % 2 ? whole.size : 700);
        append_bytes(files[i / 2], whole);
        expect_mended(REPAIR("t"), "false start");
        expect_state("t", STATE_WITH_TIMES, sound);
    }
}

Test(repair_mending, a_file_that_is_well_formed_and_newer_than_its_seal_takes_force)
{
    place_sealed_model(50);
    const char *sound = state_of("t", STATE_OF_CONTENTS);
    flip_bit(WEIGHTS, 1600);
    set_mtime(WEIGHTS, SAMPLE_TIME + 20);
    expect_refused(REPAIR("t"), "hold " WEIGHTS ": it is well formed and newer than");
    expect_mended(REPAIR("t", .flags = CKPT_REPAIR_FORCE), "from parity");
    cut_file(WEIGHTS, 1600); /* no writer leaves that */
    expect_mended(REPAIR("t"), "from parity");
    expect_state("t", STATE_OF_CONTENTS, sound);
}

Test(repair_mending, a_save_with_the_time_of_its_seal_takes_force_but_rot_does_not)
{
    place_sealed_model(50);
    set_mtime("t/ckptcheck.seal", SAMPLE_TIME);
    flip_bit(WEIGHTS, 1600);
    expect_mended(REPAIR("t"), "from parity");
    zero_range(WEIGHTS, 1600, 64);
    expect_mended(REPAIR("t"), "from parity");
    overwrite(WEIGHTS, 1600, CKPT_LITERAL("1234"));
    expect_refused(REPAIR("t"), "hold " WEIGHTS ": it is well formed and no older than");
    expect_mended(REPAIR("t", .flags = CKPT_REPAIR_FORCE), "from parity");
}

Test(repair_mending, a_newer_save_is_not_turned_back)
{
    copy_sample("tensorflow/good-checkpoint", "t");
    SEAL("t", .parity_percent = 100);
    copy_path("t", "c");
    const char *sound = state_of("t", STATE_OF_CONTENTS);
    copy_path("t/ckpt-2.index", "t/ckpt-1.index");
    copy_path("t/ckpt-2.data-00000-of-00001", DATA);
    expect_refused(REPAIR("t", .from = {"c"}), "may be a newer save");
    set_mtime("t/ckptcheck.seal", SAMPLE_TIME - 10);
    cut_file(DATA, 9000);
    expect_refused(REPAIR("t", .from = {"c"}), "hold " DATA);
    expect_mended(REPAIR("t", .flags = CKPT_REPAIR_FORCE), "from parity");
    expect_state("t", STATE_OF_CONTENTS, sound);
}

Test(repair_mending, a_cut_newer_save_without_checksums_is_not_turned_back)
{
    const char *file = containers[SAFETENSORS].file;
    write_matrix(&containers[SAFETENSORS], dense_values(64 * 64), 64, 64);
    SEAL(file, .parity_percent = 100);
    set_mtime(text_of("%s.seal", file), SAMPLE_TIME - 10);
    write_matrix(&containers[SAFETENSORS], dense_values(64 * 64), 64, 64);
    cut_file(file, 9000);
    expect_refused(REPAIR(file), "damaged newer save");
}

Test(repair_mending, a_copy_brings_the_rest_within_the_reach_of_parity)
{
    const char *file = containers[SAFETENSORS].file;
    write_matrix(&containers[SAFETENSORS], dense_values(256 * 256), 256, 256);
    SEAL(file, .parity_percent = 5);
    copy_path(file, text_of("c/%s", file));
    const char *sound = state_of(file, STATE_WITH_TIMES);
    garble(file, 10000, 100000);
    zero_range(text_of("c/%s", file), 50000, 1000);
    expect_refused(REPAIR(file), "more is lost than the parity can rebuild");
    expect_mended(REPAIR(file, .from = {"c"}), "from parity");
    expect_state(file, STATE_WITH_TIMES, sound);
}

Test(repair_mending, a_small_mend_is_written_in_place_with_a_small_record)
{
    const char *file = containers[SAFETENSORS].file;
    write_matrix(&containers[SAFETENSORS], dense_values(1024 * 1024), 1024, 1024);
    SEAL(file, .parity_percent = 5);
    struct stat before = status_of(file);
    garble(file, 100000, 100);
    expect_mended(REPAIR(file), "from parity");
    cr_assert_eq(status_of(file).st_ino, before.st_ino);
    cr_assert_lt(file_size(text_of("%s.1.ckptcheck-undo", file)), file_size(file) / 50);
    expect_sound(check("."), CKPT_VERIFIED);
    cr_assert_null(ckpt_report_unrecognised(check("."), 0));
}

Test(repair_mending, owner_mode_and_time_stay_and_hard_links_keep_their_bytes)
{
    place_sealed_model(50);
    cr_assert(chmod(WEIGHTS, 0440) == 0 && (geteuid() != 0 || chown(WEIGHTS, SOME_USER, 1) == 0));
    const char *sound = state_of("t", STATE_WITH_TIMES);
    cr_assert_eq(chmod(WEIGHTS, 0640), 0);
    flip_bit(WEIGHTS, 1600);
    cr_assert(chmod(WEIGHTS, 0440) == 0 && link(WEIGHTS, "elsewhere") == 0);
    const char *damaged = state_of("elsewhere", STATE_WITH_TIMES);
    expect_mended(REPAIR("t"), "from parity");
    expect_state("t", STATE_WITH_TIMES, sound);
    expect_state("elsewhere", STATE_WITH_TIMES, damaged);
}

#define OUTSIDE "it leads out of its folder"

Test(repair_mending, a_seal_changes_no_file_outside_its_folder_unless_forced)
{
    write_noise("home/settings", 3000);
    write_text("home/notes", "");
    make_link("../home/settings", "t/grown");
    make_link("../home/notes", "t/emptied");
    cr_assert_eq(ckpt_options_add_rule(test_options(), CKPT_RULE_ALLOW, "secret"), CKPT_OK);
    SEAL("t", .parity_percent = 100);
    const char *sealed = state_of("home", STATE_OF_CONTENTS);
    cut_file("home/settings", 2990);
    append_bytes("home/notes", CKPT_LITERAL("a file of the user's"));
    expect_refused(REPAIR("t"), "hold t/grown: " OUTSIDE);
    expect_refused(REPAIR("."), "hold t/emptied: " OUTSIDE);
    remove_path("home/settings");
    expect_refused(REPAIR("t"), "hold t/grown: " OUTSIDE);
    expect_mended(REPAIR("t", .flags = CKPT_REPAIR_FORCE), "from parity");
    expect_state("home", STATE_OF_CONTENTS, sealed);
}

Test(repair_mending, parity_mends_a_linked_folder_and_a_blob_of_the_hub_cache)
{
    copy_sample("hub/good-model.safetensors", "scratch/m.safetensors");
    SEAL("scratch", .parity_percent = 50);
    make_link("../scratch", "t/linked");
    flip_bit("scratch/m.safetensors", 1600);
    expect_mended(REPAIR("t"), "from parity");

    const char *snapshot = "models--a--b/snapshots/c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0";
    const char *weights = text_of("%s/model.safetensors", snapshot);
    copy_sample("hub/good-cache/models--acme--tiny", "models--a--b");
    SEAL(snapshot, .parity_percent = 50);
    flip_bit(weights, file_size(weights) - 4);
    expect_mended(REPAIR(snapshot), "from parity");
}

Test(repair_mending, absent_shards_are_not_sought_without_a_source)
{
    write_text("t/a-00000-of-90000.jsonl", "{}\n");
    expect_refused(REPAIR("t"), "leave t/a-00008-of-90000.jsonl");
    const char *output;
    cr_assert_eq(run_shell("ckptcheck repair t", &output, NULL), 1);
    cr_assert_null(strstr(output, "a-00100"), "%s", output);
}

Test(repair_mending, a_rollback_writes_no_pointer_outside_the_run)
{
    copy_sample("tensorflow/good-checkpoint", "t");
    remove_path("t/checkpoint");
    write_text("notes", "a file of the user's");
    set_mtime("notes", SAMPLE_TIME);
    make_link("../notes", "t/checkpoint");
    expect_refused(REPAIR("t", .flags = CKPT_REPAIR_ROLLBACK), "hold t/checkpoint: " OUTSIDE);
}

Test(repair_mending, what_is_allowed_by_the_artifacts_path_stays)
{
    copy_sample("tensorflow/good-checkpoint", "t");
    copy_path("t", "copy");
    flip_bit(DATA, 300);
    cr_assert_str_not_empty(REPAIR("t", .from = {"copy"}, .is_dry = true).plan);
    cr_assert_eq(ckpt_options_add_rule(test_options(), CKPT_RULE_ALLOW, "checksum:t/ckpt-1"),
                 CKPT_OK);
    cr_assert_eq(ckpt_report_exit_status(check("t")), 0);
    cr_assert_str_empty(REPAIR("t", .from = {"copy"}).plan);
}

Test(repair_mending, two_repairs_exclude_each_other)
{
    place_sealed_model(50);
    flip_bit(WEIGHTS, 1600);
    ckpt_repair *first;
    cr_assert_eq(ckpt_repair_plan(NULL, "t", NULL, 0, 0, &first), CKPT_OK);
    const char *const targets[] = {"t", WEIGHTS, "."};
    for (size_t i = 0; i < CKPT_COUNT(targets); i++)
        cr_assert(strstr(REPAIR(targets[i]).trouble, "another ckptcheck is changing"));
    cr_assert(ckpt_repair_apply(first));
    ckpt_repair_free(first);
    cr_assert_null(REPAIR("t").trouble);
}

static void write_on(spy *self, uint64_t offset, size_t size)
{
    (void)offset, (void)size;
    self->before_read = NULL;
    append_bytes(WEIGHTS, CKPT_LITERAL("more"));
}

Test(repair_mending, a_target_that_is_being_written_is_refused)
{
    place_sealed_model(50);
    cut_file(WEIGHTS, 1600);
    spy writer = {0};
    spy_on(&writer, test_options());
    writer.before_read = write_on;
    cr_assert(strstr(REPAIR(WEIGHTS).trouble, "is still being written"));
    cr_assert_eq(file_size(WEIGHTS), 1604);
}

Test(repair_mending, a_change_after_the_plan_stops_it)
{
    const char *const changed[] = {DATA, "c/ckpt-1.data-00000-of-00001"};
    for (size_t i = 0; i < CKPT_COUNT(changed); i++) {
        copy_sample("tensorflow/good-checkpoint", "t");
        copy_path("t", "c");
        garble(DATA, 500, 10);
        ckpt_repair *repair;
        cr_assert_eq(ckpt_repair_plan(NULL, "t", &(const char *){"c"}, 1, 0, &repair), CKPT_OK);
        flip_bit(changed[i], 505);
        const char *before = state_of("t", STATE_WITH_TIMES);
        cr_assert_not(ckpt_repair_apply(repair));
        ckpt_repair_free(repair);
        expect_state("t", STATE_WITH_TIMES, before);
    }
}

Test(repair_mending, a_rollback_can_be_undone)
{
    copy_sample("tensorflow/good-checkpoint", "t");
    cut_file("t/ckpt-2.data-00000-of-00001", 100);
    const char *before = state_of("t", EVERYTHING);
    repair_outcome outcome = REPAIR("t", .flags = CKPT_REPAIR_ROLLBACK);
    cr_assert(strstr(outcome.plan, "mend t/checkpoint: it will name t/ckpt-1"), "%s", outcome.plan);
    cr_assert(ckpt_bytes_contain(read_file("t/checkpoint"), "model_checkpoint_path: \"ckpt-1\""));
    expect_mended(REPAIR("t", .flags = CKPT_REPAIR_UNDO), "t/checkpoint");
    expect_state("t", EVERYTHING, before);
}

Test(repair_mending, a_rollback_without_a_usable_save_leaves_the_pointer)
{
    copy_sample("tensorflow/good-checkpoint", "t");
    cut_file(DATA, 100);
    cut_file("t/ckpt-2.data-00000-of-00001", 100);
    const char *before = state_of("t", EVERYTHING);
    expect_refused(REPAIR("t", .flags = CKPT_REPAIR_ROLLBACK), "leave t: t holds no usable save");
    expect_state("t", EVERYTHING, before);
}

Test(repair_mending, the_command_prints_its_plan_and_checks_again)
{
    const char *output, *errors;
    place_sealed_model(30);
    cr_assert_eq(run_command("repair t", &output, NULL), 0);
    flip_bit(WEIGHTS, 1600);
    const char *damaged = state_of("t", EVERYTHING);
    cr_assert_eq(run_command("repair --dry-run t", &output, NULL), 1);
    cr_assert(strstr(output, "from parity\n1 file would be changed\n"), "%s", output);
    expect_state("t", EVERYTHING, damaged);
    cr_assert_eq(run_command("repair t", &output, NULL), 0);
    cr_assert(strstr(output, "t/repair.1.ckptcheck-undo") && strstr(output, "verified"), "%s",
              output);
    cr_assert_eq(run_command("repair --undo t", &output, NULL), 0);
    expect_state("t", EVERYTHING, damaged);
    cr_assert_eq(run_command("repair --undo t", NULL, &errors), 2);
    cr_assert(strstr(errors, "has no undo record"));
    cr_assert_eq(run_command("repair --json --no-undo t", &output, NULL), 0);
    cr_assert(
        ckpt_text_starts(output, "{\"type\":\"step\",\"action\":\"mend\",\"file\":\"" WEIGHTS));
    cut_file(WEIGHTS, 10);
    cr_assert_eq(run_command("repair t", &output, NULL), 1);
    cr_assert(strstr(output, "leave") && strstr(output, "damaged"), "%s", output);
    cr_assert_eq(run_command("repair --undo --from c t", NULL, &errors), 2);
    cr_assert_eq(run_command("repair absent", NULL, &errors), 2);
}

Test(repair_mending, the_command_salvages)
{
    const char *output;
    copy_sample("hub/good-model.safetensors", WEIGHTS);
    cut_file(WEIGHTS, file_size(WEIGHTS) - 1);
    cr_assert_eq(run_command("repair " WEIGHTS " --salvage out.safetensors", &output, NULL), 0);
    cr_assert(ckpt_text_starts(output, "lost "), "%s", output);
    expect_sound(check("out.safetensors"), CKPT_WELLFORMED);
}
