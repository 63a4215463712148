/* What becomes of a sealed or signed model that was changed, and whether the advice then works. */
#include "engine/remote/bucket.h"
#include "formats/tensorflow/builder.h"
#include "seal/sealed.h"
#include "seal/signing.h"

SUITE(sealed_changes);

/* Runs the command of the finding's next step that begins so, which must succeed. */
static void paste(const ckpt_finding *finding, const char *start)
{
    const char *command = strstr(ckpt_finding_next(finding), start), *errors;
    REQUIRE(command, "no '%s' in: %s", start, ckpt_finding_next(finding));
    command = text_of("%.*s", (int)strcspn(command, ";"), command);
    REQUIRE(run_shell(command, NULL, &errors) == 0, "%s fails: %s", command, errors);
}

static void save_bundle(void)
{
    write_bundle(4, 4096);
    move_path(TF_DATA, "m/" TF_DATA);
    move_path(TF_INDEX, "m/" TF_INDEX);
}

Test(sealed_changes, a_folder_that_lost_every_file_is_missing_and_can_be_repaired)
{
    save_bundle();
    SEAL("m");
    copy_path("m", "COPY");
    remove_path("m/" TF_DATA);
    remove_path("m/" TF_INDEX);
    const ckpt_finding *finding = EXPECT_ERROR(check("m"), CKPT_MISSING, "m/" TF_DATA);
    cr_assert_null(strstr(ckpt_finding_next(finding), "ckptcheck seal"));
    paste(finding, "ckptcheck repair");
    expect_sound(check("m"), CKPT_VERIFIED);
}

Test(sealed_changes, only_a_seal_beside_a_newer_save_is_a_leftover)
{
    static const struct {
        const char *lost, *kept;
        bool is_leftover;
    } runs[] = {
        {"a/step_9.pt", "a/step_10.pt", true},
        {"b/step_10.pt", "b/step_9.pt", false},
        {"c/fold_1.pt", "c/fold_2.pt", false},
    };
    for (size_t i = 0; i < CKPT_COUNT(runs); i++) {
        copy_sample("torch/good-state.pt", runs[i].lost);
        copy_sample("torch/good-state.pt", runs[i].kept);
        SEAL(runs[i].lost);
        remove_path(runs[i].lost);
        const ckpt_report *report = check(text_of("%.1s", runs[i].lost));
        if (runs[i].is_leftover)
            paste(EXPECT_WARNING(report, CKPT_LEFTOVER, text_of("%s.seal", runs[i].lost)), "rm");
        else
            EXPECT_ERROR(report, CKPT_MISSING, runs[i].lost);
    }
}

Test(sealed_changes, swapped_weights_take_force)
{
    save_bundle();
    SEAL("m");
    save_bundle();
    const ckpt_report *report = check("m");
    cr_assert_eq(ckpt_report_exit_status(report), 1);
    cr_assert_eq(try_seal("m", (ckpt_seal_options){0}), 1);
    paste(ckpt_artifact_finding(ckpt_report_artifact(report, 0), 0), "ckptcheck seal --force");
    expect_sound(check("m"), CKPT_VERIFIED);
}

Test(sealed_changes, force_is_not_offered_where_it_would_be_refused)
{
    save_bundle();
    SEAL("m");
    flip_bit("m/" TF_DATA, 9);
    cr_assert_null(strstr(json_of(check("m")), "--force"));
    flip_bit("m/" TF_DATA, 9);
    remove_path("m/" TF_INDEX);
    cr_assert_null(strstr(json_of(check("m")), "--force"));
}

Test(sealed_changes, a_file_that_was_deleted_on_purpose_can_leave_the_seal)
{
    save_bundle();
    write_text("m/train.log", "loss 0.1\n");
    SEAL("m");
    remove_path("m/train.log");
    paste(EXPECT_ERROR(check("m"), CKPT_MISSING, "m/train.log"), "ckptcheck seal");
    expect_sound(check("m"), CKPT_VERIFIED);
}

Test(sealed_changes, an_edit_is_a_warning_and_damage_is_not)
{
    static const char *const damaged[] = {"{\"size\": 65}\n", "{\"size\": 6", "{\"size\": 64}\r\n"};
    save_bundle();
    write_text("m/config.json", "{\"size\": 64}\n");
    SEAL("m");
    for (size_t i = 0; i < CKPT_COUNT(damaged); i++) {
        write_text("m/config.json", damaged[i]);
        const ckpt_report *report = check("m");
        cr_assert_eq(ckpt_report_count(report, CKPT_DAMAGED), 1, "%s", json_of(report));
        cr_assert_null(strstr(json_of(report), "\"path\":\"m/ckptcheck.seal\""));
    }
    write_text("m/config.json", "{\"size\": 64, \"use_cache\": true}\n");
    const ckpt_report *report = check("m");
    cr_assert_eq(ckpt_report_exit_status(report), 0);
    paste(EXPECT_WARNING(report, CKPT_MODIFIED, "m/config.json"), "ckptcheck seal");
    expect_sound(check("m"), CKPT_VERIFIED);
}

Test(sealed_changes, no_verb_is_advised_that_cannot_reach_the_files)
{
    uint64_t values = write_model(64);
    move_path(MODEL, "m/" MODEL);
    write_text("m/lost.log", "loss 0.1\n");
    write_text("m/README.md", "A model.\n");
    SEAL("m", .parity_percent = 5);
    flip_bit("m/" MODEL, values);
    write_text("m/README.md", "A better model.\n");
    cr_assert_eq(run_shell("rm m/lost.log m/*.parity && tar cf m.tar m", NULL, NULL), 0);
    const ckpt_report *packed = check("m.tar");
    use_bucket(KEEPS_CRC64);
    const ckpt_report *remote = check("m");
    EXPECT_ERROR(packed, CKPT_CHECKSUM, "m.tar!/m/" MODEL);
    EXPECT_ERROR(remote, CKPT_CHECKSUM, "m/" MODEL);
    cr_assert_null(strstr(json_of(packed), "ckptcheck "), "%s", json_of(packed));
    cr_assert_null(strstr(json_of(remote), "ckptcheck "), "%s", json_of(remote));
}

Test(sealed_changes, a_signatures_digests_are_checksums_without_a_key)
{
    uint64_t values = write_model(64);
    move_path(MODEL, "m/" MODEL);
    write_text("m/README.md", "A model.\n");
    make_keys("me", "P-256", NULL);
    sign_files("m", "model.sig", "README.md " MODEL);
    write_text("m/README.md", "A better model.\n");
    expect_sound(check("m"), CKPT_VERIFIED);
    flip_bit("m/" MODEL, values);
    paste(EXPECT_ERROR(check("m"), CKPT_CHECKSUM, "m/" MODEL, .says = "signature"), "rm");
    expect_sound(check("m"), CKPT_WELLFORMED);
}

Test(sealed_changes, a_seal_with_the_signed_hash_spares_taking_it)
{
    uint64_t values = write_model(64);
    move_path(MODEL, "m/" MODEL);
    make_keys("me", "P-256", NULL);
    SEAL("m", .key_path = "me.key");
    flip_bit("m/" MODEL, values);
    const ckpt_report *report = check("m");
    cr_assert_null(strstr(json_of(report), "SHA-256"), "%s", json_of(report));
    move_path("me.key", "KEY");
    paste(EXPECT_ERROR(report, CKPT_CHECKSUM, "m/" MODEL, .says = "seal"), "ckptcheck seal");
    expect_sound(check("m"), CKPT_VERIFIED);
}

Test(sealed_changes, a_merge_after_a_repair_blames_no_hardware)
{
    write_bundle(4, CKPT_MIB / 2);
    move_path(TF_DATA, "m/" TF_DATA);
    move_path(TF_INDEX, "m/" TF_INDEX);
    copy_path("m", "copy");
    flip_bit("m/" TF_DATA, 9);
    run_shell("for i in 0 1 2; do ckptcheck --part $i/3 m; done > parts", NULL, NULL);
    cr_assert_eq(run_command("repair m --from copy", NULL, NULL), 0);
    const char *output;
    cr_assert_neq(run_command("merge parts 2>&1", &output, NULL), 0);
    cr_assert_null(strstr(output, "suspect"), "%s", output);
}
