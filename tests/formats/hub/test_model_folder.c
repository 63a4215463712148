#include <sys/stat.h>
#include <unistd.h>

#include "support/support.h"

SUITE(hub_folder);

#define EARLIER "run/checkpoint-2"
#define LATER "run/checkpoint-4"

static void copy_checkpoint(const char *to)
{
    copy_sample("hub/good-trainer-checkpoint", to);
}

static void remove_from(const char *folder, const char *names)
{
    for (ckpt_bytes rest = ckpt_bytes_of(names); rest.size;)
        remove_path(
            text_of("%s/%s", folder, ckpt_arena_text(test_arena(), ckpt_bytes_split(&rest, ' '))));
}

Test(hub_folder, a_checkpoint_is_one_artifact_with_its_step_and_writer)
{
    copy_checkpoint(LATER);
    const ckpt_report *report = check("run");
    const ckpt_artifact *save = expect_artifact(report, LATER, "model-folder", CKPT_WELLFORMED);
    cr_assert_null(ckpt_report_artifact(report, 1));
    cr_assert_eq(ckpt_artifact_step(save), 2);
    cr_assert(ckpt_text_starts(ckpt_artifact_written_by(save), "transformers "));
}

Test(hub_folder, saves_within_an_output_folder_stand_for_themselves)
{
    copy_checkpoint("steps-100");
    copy_checkpoint("steps-100/checkpoint-2");
    cut_file("steps-100/checkpoint-2/model.safetensors", 900);
    const ckpt_report *report = check("steps-100");
    expect_artifact(report, "steps-100", "model-folder", CKPT_WELLFORMED);
    expect_artifact(report, "steps-100/checkpoint-2", "model-folder", CKPT_DAMAGED);
}

Test(hub_folder, folders_within_a_save_belong_to_it)
{
    copy_checkpoint(EARLIER);
    move_path(EARLIER "/model.safetensors", EARLIER "/second/adapter_model.safetensors");
    expect_sound(check("run"), CKPT_WELLFORMED);
    cut_file(EARLIER "/second/adapter_model.safetensors", 900);
    expect_artifact(check("run"), EARLIER, "model-folder", CKPT_DAMAGED);
}

Test(hub_folder, without_its_last_file_a_save_is_unfinished)
{
    copy_checkpoint(EARLIER);
    remove_from(EARLIER, "trainer_state.json");
    EXPECT_ERROR(check("run"), CKPT_UNFINISHED, EARLIER "/trainer_state.json");
    copy_checkpoint(LATER);
    EXPECT_WARNING(check("run"), CKPT_LEFTOVER, EARLIER "/trainer_state.json");
}

Test(hub_folder, a_save_that_stopped_at_once_is_known_by_an_earlier_one)
{
    copy_checkpoint(EARLIER);
    make_folder(LATER);
    EXPECT_ERROR(check("run"), CKPT_UNFINISHED, LATER "/trainer_state.json");
}

Test(hub_folder, a_save_under_its_temporary_name_is_unfinished)
{
    copy_checkpoint("run/tmp-checkpoint-2");
    EXPECT_ERROR(check("run"), CKPT_UNFINISHED, "run/tmp-checkpoint-2");
}

Test(hub_folder, other_trainers_need_no_state)
{
    copy_checkpoint(EARLIER);
    remove_from(EARLIER, "trainer_state.json training_args.bin");
    expect_sound(check("run"), CKPT_WELLFORMED);
}

Test(hub_folder, a_finished_save_needs_weights)
{
    copy_checkpoint(EARLIER);
    remove_from(EARLIER, "model.safetensors");
    EXPECT_ERROR(check("run"), CKPT_MISSING, EARLIER "/model.safetensors");
}

Test(hub_folder, an_adapter_saved_without_its_optimizer_is_sound)
{
    copy_checkpoint(EARLIER);
    remove_from(EARLIER, "optimizer.pt scheduler.pt rng_state.pth config.json");
    move_path(EARLIER "/model.safetensors", EARLIER "/adapter_model.safetensors");
    write_text(EARLIER "/adapter_config.json", "{\"peft_type\": \"LORA\"}");
    expect_sound(check("run"), CKPT_WELLFORMED);
}

Test(hub_folder, json_may_hold_what_python_writes)
{
    copy_checkpoint(EARLIER);
    replace_text(EARLIER "/trainer_state.json", "{",
                 "{\"a\": [NaN, Infinity, -Infinity, 1000000000000000019884624838656],");
    expect_sound(check("run"), CKPT_WELLFORMED);
}

Test(hub_folder, known_json_files_must_parse)
{
    static const char *const names[] = {"config.json", "generation_config.json",
                                        "tokenizer_config.json", "trainer_state.json"};
    copy_checkpoint(EARLIER);
    for (size_t i = 0; i < CKPT_COUNT(names); i++) {
        const char *path = text_of(EARLIER "/%s", names[i]);
        write_text(path, "");
        EXPECT_ERROR(check("run"), CKPT_TRUNCATED, path);
        write_file(path, CKPT_LITERAL("{\"a\": \0\0\0\0"));
        EXPECT_ERROR(check("run"), CKPT_MALFORMED, path);
        write_text(path, "{\"error\": \"Invalid credentials\"}");
        EXPECT_ERROR(check("run"), CKPT_PLACEHOLDER, path);
        write_text(path, "{\"error\": \"a key like any other\", \"a\": 1, \"b\": 2, \"c\": 3}");
        expect_sound(check("run"), CKPT_WELLFORMED);
    }
}

Test(hub_folder, a_config_needs_no_weights)
{
    copy_sample("hub/good-sharded/config.json", "m/config.json");
    expect_artifact(check("m"), "m/config.json", "model-config", CKPT_WELLFORMED);
}

Test(hub_folder, the_config_of_another_program_is_left_alone)
{
    write_text("app/config.json", "// comments are allowed here\n{\"model_type\": 1}");
    expect_unrecognised(check("app"));
}

Test(hub_folder, the_temporary_file_of_a_killed_writer_is_a_leftover)
{
    copy_sample("hub/good-sharded", "m");
    write_text("m/.tmpAb12Cd", "");
    EXPECT_WARNING(check("m"), CKPT_LEFTOVER, "m/.tmpAb12Cd");
}

Test(hub_folder, a_closed_cache_above_the_target_is_no_trouble)
{
    const uid_t user = geteuid(), nobody = 65534;
    copy_checkpoint(EARLIER);
    make_folder(".cache");
    cr_assert(chmod(".", 0755) == 0 && chmod(".cache", 0) == 0);
    cr_assert_eq(seteuid(user ? user : nobody), 0);
    const ckpt_report *report = check("run");
    cr_assert(seteuid(user) == 0 && chmod(".cache", 0700) == 0);
    expect_sound(report, CKPT_WELLFORMED);
}

Test(hub_folder, survives_the_sweeps)
{
    copy_checkpoint(EARLIER);
    remove_from(EARLIER, "optimizer.pt rng_state.pth training_args.bin");
    expect_damage_survived("run", EARLIER "/generation_config.json");
    expect_failures_survived("run");
}
