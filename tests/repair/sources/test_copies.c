#include "repair/repairing.h"
#include "support/tensors.h"

SUITE(repair_copies);

#define DATA "ckpt-1.data-00000-of-00001"
#define INDEX "ckpt-1.index"
#define SITE "env/lib/python3.11/site-packages"

static const char *sound;

/* The target is "t" and its copy "c". */
static void place(const char *sample, const char *name)
{
    copy_sample(sample, text_of("t/%s", name));
    copy_path("t", "c");
    sound = state_of("t", STATE_OF_CONTENTS);
}

static void expect_whole_again(const char *says)
{
    expect_mended(REPAIR("t", .from = {"c"}), says);
    expect_state("t", STATE_OF_CONTENTS, sound);
}

static void expect_left_alone(const char *says)
{
    const char *damaged = state_of("t", STATE_WITH_TIMES | STATE_WITH_RECORDS);
    expect_refused(REPAIR("t", .from = {"c"}), says);
    expect_state("t", STATE_WITH_TIMES | STATE_WITH_RECORDS, damaged);
}

static void expect_to_take_force(void)
{
    expect_left_alone("no surviving checksum covers");
    expect_mended(REPAIR("t", .from = {"c"}, .flags = CKPT_REPAIR_FORCE), "from c, unproven");
    expect_state("t", STATE_OF_CONTENTS, sound);
}

static void use_the_other_save(void)
{
    copy_sample("tensorflow/good-checkpoint/ckpt-2.index", "c/" INDEX);
    copy_sample("tensorflow/good-checkpoint/ckpt-2.data-00000-of-00001", "c/" DATA);
}

/* An archive whose one member has a CRC, of values that differ from call to call. */
static uint64_t write_archive(const char *path)
{
    uint64_t offset = write_matrix(&containers[NPZ], dense_values(64 * 64), 64, 64);
    make_folder(text_of("%.1s", path));
    move_path(containers[NPZ].file, path);
    return offset;
}

Test(repair_copies, only_what_failed_is_taken)
{
    place("tensorflow/good-checkpoint", "");
    flip_bit("t/" DATA, 500);
    garble("c/" DATA, 9000, 100);
    expect_whole_again("mend t/" DATA ": 1 byte from c");
    cr_assert_eq(REPAIR("t", .from = {"c"}).plan[0], '\0');
}

Test(repair_copies, copies_that_are_damaged_within_one_tensor_make_a_good_one)
{
    place("tensorflow/good-checkpoint", "");
    garble("t/" DATA, 500, 10);
    garble("c/" DATA, 600, 10);
    expect_whole_again("10 bytes from c");
}

Test(repair_copies, a_lost_file_is_put_together_from_two_damaged_copies)
{
    place("tensorflow/good-checkpoint", "");
    copy_path("c", "d");
    remove_path("t/" DATA);
    garble("c/" DATA, 500, 10);
    garble("d/" DATA, 600, 10);
    expect_left_alone("fails the checksum too");
    expect_mended(REPAIR("t", .from = {"c", "d"}), "10 bytes from d");
    expect_state("t", STATE_OF_CONTENTS, sound);
}

Test(repair_copies, every_damage_to_a_tensorflow_checkpoint_is_mended)
{
    static const char *const files[] = {"t/" DATA, "t/" INDEX};
    place("tensorflow/good-checkpoint", "");
    for (size_t i = 0; i < CKPT_COUNT(files); i++) {
        uint64_t size = file_size(files[i]);
        for (uint64_t at = 0; at < size; at += size / 12 + 1) {
            cut_file(files[i], at);
            expect_whole_again("from c");
            flip_bit(files[i], at);
            if (ckpt_report_exit_status(check("t")))
                expect_whole_again("from c");
            else /* the padding in a table's footer */
                flip_bit(files[i], at);
        }
        remove_path(files[i]);
        expect_whole_again("create");
        write_error_page(files[i]);
        expect_whole_again("from c");
    }
}

Test(repair_copies, a_mended_index_brings_damage_to_light)
{
    place("tensorflow/good-checkpoint", "");
    flip_bit("t/" INDEX, 30);
    garble("t/" DATA, 500, 100);
    expect_whole_again("100 bytes from c");
    cut_file("t/" INDEX, 100);
    cut_file("t/" DATA, 6000);
    expect_to_take_force();
}

Test(repair_copies, a_copy_of_another_checkpoint_is_refused)
{
    place("tensorflow/good-checkpoint", "");
    use_the_other_save();
    garble("t/" DATA, 0, file_size("t/" DATA));
    expect_left_alone("another save");
    copy_sample("tensorflow/good-checkpoint/" DATA, "t/" DATA);
    cut_file("t/" INDEX, 100);
    expect_left_alone("another save");
    remove_path("t/" INDEX);
    expect_left_alone("another save");
    cut_file("t/" DATA, 0);
    expect_left_alone("no surviving checksum");
}

Test(repair_copies, a_zip_is_mended_wherever_the_check_sees_damage)
{
    place("torch/good-state.pt", "m.pt");
    for (uint64_t at = 0; at < file_size("c/m.pt"); at += 13) {
        flip_bit("t/m.pt", at);
        if (ckpt_report_exit_status(check("t")) == 1)
            expect_whole_again("1 byte from c");
        else
            flip_bit("t/m.pt", at);
    }
    cut_file("t/m.pt", file_size("c/m.pt") - 30);
    expect_whole_again("30 bytes from c");
    cut_file("t/m.pt", offset_of("c/m.pt", CKPT_LITERAL("good-state/version")));
    expect_whole_again("from c");
    zero_range("t/m.pt", 1400, file_size("c/m.pt") - 1400);
    expect_to_take_force();
}

Test(repair_copies, a_zip_cut_before_its_tensors_agrees_with_any_save)
{
    place("torch/good-state.pt", "m.pt");
    cut_file("t/m.pt", 600);
    expect_to_take_force();
}

Test(repair_copies, a_cut_zip_is_not_completed_from_another_save)
{
    uint64_t offset = write_archive("t/m.npz");
    write_archive("c/m.npz");
    cut_file("t/m.npz", offset + 4000);
    expect_left_alone("another save");
}

Test(repair_copies, a_surviving_tensor_does_not_prove_the_lost_ones)
{
    place("torch/good-state.pt", "m.pt");
    cut_file("t/m.pt", offset_of("c/m.pt", CKPT_LITERAL("good-state/data/1")));
    expect_to_take_force();
}

Test(repair_copies, a_checksum_ahead_of_the_cut_proves_the_rest_even_with_force)
{
    uint64_t offset = write_archive("t/m.npz");
    copy_path("t", "c");
    write_archive("d/m.npz");
    sound = state_of("t", STATE_OF_CONTENTS);
    cut_file("t/m.npz", offset + 4000);
    repair_outcome outcome = REPAIR("t", .from = {"d", "c"}, .flags = CKPT_REPAIR_FORCE);
    cr_assert_null(strstr(outcome.plan, "unproven"), "%s", outcome.plan);
    expect_state("t", STATE_OF_CONTENTS, sound);
}

Test(repair_copies, a_string_tensor_is_mended)
{
    place("tensorflow/good-strings", "");
    const char *data;
    cr_assert_eq(run_shell("printf %s t/*.data-00000-*", &data, NULL), 0);
    for (uint64_t at = 0; at + 8 <= file_size(data); at += file_size(data) / 8) {
        garble(data, at, 8);
        expect_whole_again("8 bytes from c");
    }
}

Test(repair_copies, a_deflated_member_is_mended)
{
    place("torch/good-deflated.npz", "m.npz");
    garble("t/m.npz", 70, 20);
    expect_whole_again("20 bytes from c");
}

Test(repair_copies, records_are_mended_but_never_dropped)
{
    place("data/good-tfrecord/plain.tfrecord", "a.tfrecord");
    garble("t/a.tfrecord", 14, 8);
    expect_whole_again("from c");
    flip_bit("t/a.tfrecord", 1);
    expect_whole_again("from c");
    cut_file("t/a.tfrecord", 301);
    expect_to_take_force();
    uint64_t first_size = 16 + ckpt_load_u64le(read_file("c/a.tfrecord").data);
    cut_file("c/a.tfrecord", first_size);
    cut_file("t/a.tfrecord", 301);
    expect_left_alone("would lose data");
}

Test(repair_copies, a_lost_shard_takes_force_and_the_others_must_agree)
{
    const char *shard = "global_step5/zero_pp_rank_1_mp_rank_00_optim_states.pt";
    const char *other = "global_step5/zero_pp_rank_0_mp_rank_00_optim_states.pt";
    place("torch/good-zero2", "");
    remove_path(text_of("t/%s", shard));
    expect_to_take_force();
    remove_path(text_of("t/%s", shard));
    copy_path(text_of("c/%s", shard), text_of("c/%s", other));
    expect_refused(REPAIR("t", .from = {"c"}, .flags = CKPT_REPAIR_FORCE), "is of another save");
}

Test(repair_copies, a_file_without_a_checksum_takes_force)
{
    place("hub/good-sharded", "");
    cut_file("t/model-00002-of-00003.safetensors", 1000);
    expect_to_take_force();
    remove_path("t/model-00002-of-00003.safetensors");
    expect_to_take_force();
}

Test(repair_copies, a_seal_proves_what_has_no_checksum_of_its_own)
{
    copy_sample("hub/good-sharded", "t");
    write_text("t/docs/notes/empty", "");
    write_text("t/docs/notes/text", "text");
    SEAL("t");
    copy_path("t", "c");
    sound = state_of("t", STATE_OF_CONTENTS);
    cut_file("t/model-00002-of-00003.safetensors", 1000);
    remove_path("t/model-00001-of-00003.safetensors");
    remove_path("t/docs");
    flip_bit("t/config.json", 100);
    expect_whole_again("create t/docs/notes/text");
}

Test(repair_copies, a_git_lfs_pointer_proves_its_file)
{
    const char *hash;
    place("hub/good-model.safetensors", "m.safetensors");
    cr_assert_eq(run_shell("sha256sum c/m.safetensors", &hash, NULL), 0);
    write_text("t/m.safetensors",
               text_of("version https://git-lfs.github.com/spec/v1\noid sha256:%.64s\nsize %" PRIu64
                       "\n",
                       hash, file_size("c/m.safetensors")));
    expect_whole_again("from c");
}

Test(repair_copies, links_of_the_hub_cache_stay_links)
{
    const char *blob = "t/models--acme--tiny/blobs/"
                       "39e460a0aa62ca2e9dc2c3e11c3077279c071d1aae056dc0bc639200aa8dbc7c";
    place("hub/good-cache", "");
    garble(blob, 3000, 10);
    garble(text_of("c%s", blob + 1), 3200, 10);
    expect_whole_again("model.safetensors: 10 bytes from c");
    garble(text_of("c%s", blob + 1), 3200, 10);
    remove_path(blob);
    expect_whole_again("create");
}

Test(repair_copies, a_copy_may_be_a_file_a_prefix_or_a_folder_around_or_within)
{
    static const char *const pairs[][2] = {{"t/run/ckpt-1", "c/run/ckpt-1"},
                                           {"t/run/ckpt-1", "c/run"},
                                           {"t/run", "c"},
                                           {"t", "c/run"},
                                           {"t/run/" DATA, "c/run/" DATA}};
    place("tensorflow/good-checkpoint", "run");
    for (size_t i = 0; i < CKPT_COUNT(pairs); i++) {
        flip_bit("t/run/" DATA, 500);
        expect_mended(REPAIR(pairs[i][0], .from = {pairs[i][1]}), "1 byte");
        expect_state("t", STATE_OF_CONTENTS, sound);
    }
    cr_assert(strstr(REPAIR("t", .from = {"nowhere"}).trouble, "nowhere: No such file"));
}

Test(repair_copies, a_namesake_at_the_top_of_a_copy_does_not_hide_the_save_within)
{
    place("torch/good-state.pt", "ckpt-9/m.pt");
    copy_sample("torch/good-views.pt", "c/m.pt");
    flip_bit("t/ckpt-9/m.pt", 100);
    expect_mended(REPAIR("t/ckpt-9", .from = {"c"}), "1 byte from c");
    cut_file("t/ckpt-9/m.pt", 0);
    expect_mended(REPAIR("t/ckpt-9", .from = {"c"}, .flags = CKPT_REPAIR_FORCE), "unproven");
    expect_state("t", STATE_OF_CONTENTS, sound);

    move_path("c/m.pt", "other.pt");
    move_path("c/ckpt-9/m.pt", "c/m.pt");
    move_path("other.pt", "c/ckpt-9/m.pt");
    flip_bit("t/ckpt-9/m.pt", 100);
    expect_mended(REPAIR("t/ckpt-9", .from = {"c"}), "1 byte from c");
}

Test(repair_copies, wheels_mend_an_environment)
{
    copy_sample("python/good-pip", "env");
    copy_sample("python/good-demo.whl", "wheels/demo-1.0-py3-none-any.whl");
    write_text("wheels/broken-1.0-py3-none-any.whl", "PK");
    sound = state_of("env", STATE_OF_CONTENTS);
    cut_file(SITE "/demo/fast.abi3.so", 1000);
    flip_bit(SITE "/demo/core.py", 5);
    remove_path(SITE "/demo/tests");
    repair_outcome outcome = REPAIR(SITE, .is_dry = true);
    cr_assert(strstr(outcome.plan, "it takes its wheel"), "%s", outcome.plan);
    expect_mended(REPAIR(SITE, .from = {"wheels"}), "from demo-1.0-py3-none-any.whl");
    expect_state("env", STATE_OF_CONTENTS, sound);
}

Test(repair_copies, an_interpreters_environment_keeps_its_record_among_the_packages)
{
    write_text("env/bin/python3.11", "#!/bin/sh\n");
    write_text("env/lib/python3.11/os.py", "");
    cr_assert_eq(chmod("env/bin/python3.11", 0755), 0);
    copy_sample("python/good-pip", "env");
    copy_sample("python/good-demo.whl", "demo-1.0-py3-none-any.whl");
    setenv("HOME", ".", true);
    unsetenv("PYTHONHOME");
    unsetenv("PYTHONPATH");
    cr_assert_eq(ckpt_options_add_rule(test_options(), CKPT_RULE_PYTHON, "env/bin/python3.11"),
                 CKPT_OK);
    sound = state_of("env", STATE_OF_CONTENTS);
    cut_file(SITE "/demo/core.py", 10);
    expect_mended(REPAIR(NULL, .from = {"demo-1.0-py3-none-any.whl"}), "core.py");
    expect_state("env", STATE_OF_CONTENTS, sound);
    cr_assert_eq(count_matches(SITE "/repair.1.ckptcheck-undo"), 1);
    expect_mended(REPAIR(NULL, .flags = CKPT_REPAIR_UNDO), "core.py");
    cr_assert_eq(file_size(SITE "/demo/core.py"), 10);
}

Test(repair_copies, an_edited_package_file_takes_force)
{
    copy_sample("python/good-pip", "env");
    copy_sample("python/good-demo.whl", "wheels/demo-1.0-py3-none-any.whl");
    sound = state_of("env", STATE_OF_CONTENTS);
    append_bytes(SITE "/demo/core.py", CKPT_LITERAL("patched = True\n"));
    set_mtime(SITE "/demo/core.py", SAMPLE_TIME + 3600);
    cr_assert_str_eq(REPAIR(SITE).plan, "");
    expect_refused(REPAIR(SITE, .from = {"wheels"}), "edited on purpose");
    expect_mended(REPAIR(SITE, .from = {"wheels"}, .flags = CKPT_REPAIR_FORCE), "core.py");
    expect_state("env", STATE_OF_CONTENTS, sound);
}

Test(repair_copies, a_source_that_got_shorter_long_after_its_install_takes_force)
{
    copy_sample("python/good-pip", "env");
    copy_sample("python/good-demo.whl", "wheels/demo-1.0-py3-none-any.whl");
    static const char *const edits[] = {"x = 1\n", "x = 1", ""};
    for (size_t i = 0; i < CKPT_COUNT(edits); i++) {
        write_text(SITE "/demo/core.py", edits[i]);
        set_mtime(SITE "/demo/core.py", SAMPLE_TIME + 3600);
        cr_assert_eq(ckpt_report_exit_status(check(SITE)), i > 0);
        expect_refused(REPAIR(SITE, .from = {"wheels"}), "edited on purpose");
        set_mtime(SITE "/demo/core.py", SAMPLE_TIME);
        expect_mended(REPAIR(SITE, .from = {"wheels"}), "core.py");
    }
}
