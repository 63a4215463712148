/* What a check with a key demands of folders, files and prefixes. */
#include "seal/signing.h"

SUITE(signed_models);

#define WEIGHTS "m/model.safetensors"

static void make_model(const char *folder)
{
    copy_sample("hub/good-model.safetensors", text_of("%s/model.safetensors", folder));
    write_text(text_of("%s/docs/notes", folder), "some notes\n");
    write_text(text_of("%s/.empty", folder), "");
}

static void sign_model(const char *folder)
{
    sign_files(folder, NULL, "model.safetensors docs/notes .empty");
}

static void make_signed_model(void)
{
    trust_new_key();
    make_model("m");
    sign_model("m");
}

static void add_rule(ckpt_rule_id id, const char *rule)
{
    cr_assert_eq(ckpt_options_add_rule(test_options(), id, rule), CKPT_OK);
}

Test(signed_models, a_folder_verifies_on_each_curve)
{
    make_signed_model();
    for (const char *const *curve = (const char *[]){"P-256", "P-384", "P-521", NULL}; *curve;
         curve++) {
        make_keys("me", *curve, NULL);
        sign_model("m");
        expect_sound(check("m"), CKPT_VERIFIED);
    }
    expect_artifact(check("m"), "m/model.sig", "signature", CKPT_VERIFIED);
}

Test(signed_models, payload_is_read_once)
{
    trust_new_key();
    make_model("m");
    enum { SIZE = 1 << 20 };
    const char *header =
        text_of("{\"t\":{\"dtype\":\"U8\",\"shape\":[%d],\"data_offsets\":[0,%d]}}", SIZE, SIZE);
    uint8_t *file = ckpt_arena_alloc(test_arena(), SIZE + 256);
    memset(file, 1, SIZE + 256);
    ckpt_store_le(file, strlen(header), 8);
    memcpy(file + 8, ckpt_bytes_of(header).data, strlen(header));
    write_file(WEIGHTS, (ckpt_bytes){file, 8 + strlen(header) + SIZE});
    sign_model("m");
    const ckpt_report *report = check("m");
    expect_sound(report, CKPT_VERIFIED);
    cr_assert_lt(ckpt_report_bytes_read(report), SIZE + SIZE / 4);
}

Test(signed_models, a_changed_missing_or_extra_file_fails)
{
    make_signed_model();
    flip_bit(WEIGHTS, file_size(WEIGHTS) - 3);
    remove_path("m/.empty");
    write_text("m/docs/more.sig", "x");
    write_text("m/docs/notes", "other notes");
    const ckpt_report *report = check("m");
    EXPECT_ERROR(report, CKPT_CHECKSUM, WEIGHTS, .says = "signature");
    EXPECT_ERROR(report, CKPT_CHECKSUM, "m/docs/notes");
    EXPECT_ERROR(report, CKPT_MISSING, "m/.empty");
    EXPECT_ERROR(report, CKPT_INCONSISTENT, "m/docs/more.sig");
    expect_artifact(report, "m/model.sig", "signature", CKPT_DAMAGED);
    EXPECT_ERROR(check("m/model.sig"), CKPT_INCONSISTENT, "m/docs/more.sig");
}

Test(signed_models, a_signature_is_not_verified_while_a_file_differs)
{
    make_signed_model();
    flip_bit(WEIGHTS, file_size(WEIGHTS) - 3);
    expect_artifact(check("m"), "m/model.sig", "signature", CKPT_DAMAGED);
}

Test(signed_models, an_absent_signature_fails_whatever_is_excluded)
{
    trust_new_key();
    make_model("m");
    make_folder("empty");
    add_rule(CKPT_RULE_EXCLUDE, "*.sig");
    EXPECT_ERROR(check("m"), CKPT_MISSING, "m/model.sig", .says = "2 other files");
    EXPECT_ERROR(check(WEIGHTS), CKPT_MISSING, WEIGHTS ".sig");
    EXPECT_ERROR(check("empty"), CKPT_MISSING, "empty/model.sig");
    cr_assert_eq(run_command("check --key me.pub - <" WEIGHTS, NULL, NULL), 1);
}

Test(signed_models, any_of_the_keys_will_do_and_no_other)
{
    make_signed_model();
    move_path("me.pub", "signer.pub");
    make_keys("me", "P-256", NULL);
    EXPECT_ERROR(check("m"), CKPT_CHECKSUM, "m/model.sig", .says = "another key");
    EXPECT_ERROR(check("."), CKPT_CHECKSUM, "m/model.sig", .says = "another key");
    add_rule(CKPT_RULE_KEY, "signer.pub");
    expect_sound(check("m"), CKPT_VERIFIED);
}

Test(signed_models, without_a_key_it_is_not_verified_and_its_own_damage_stops_nothing)
{
    make_signed_model();
    test_options()->rules[CKPT_RULE_KEY].count = 0;
    expect_artifact(check("m"), "m/model.sig", "signature", CKPT_WELLFORMED);
    write_text("m/docs/notes", "other notes");
    EXPECT_WARNING(check("m"), CKPT_MODIFIED, "m/docs/notes");
    cut_file("m/model.sig", 100);
    expect_sound(check("m"), CKPT_WELLFORMED);
}

Test(signed_models, sidecars_and_git_files_at_the_root_are_not_extra)
{
    trust_new_key();
    make_model("m");
    write_text("m/.gitignore", "a");
    sign_files("m", NULL, "model.safetensors docs/notes .empty .gitignore");
    write_text("m/.gitignore", "b");
    write_text("m/.git/HEAD", "c");
    write_text("m/.github/ci", "d");
    write_text("m/SHA256SUMS", text_of("%s  .empty\n", sha256_of(CKPT_LITERAL(""))));
    sign_files("m", "model.safetensors", "model.safetensors");
    expect_sound(check("m"), CKPT_VERIFIED);
    EXPECT_ERROR(check("m/.gitignore"), CKPT_MISSING, "m/.gitignore.sig");
    write_text("m/docs/.git/HEAD", "e");
    EXPECT_ERROR(check("m"), CKPT_INCONSISTENT, "m/docs/.git/HEAD");
}

Test(signed_models, an_inner_repository_that_was_signed_is_compared)
{
    make_signed_model();
    write_text("m/docs/.git/HEAD", "a");
    sign_files("m", NULL, "model.safetensors docs/notes .empty docs/.git/HEAD");
    expect_sound(check("m"), CKPT_VERIFIED);
    write_text("m/docs/.git/HEAD", "b");
    EXPECT_ERROR(check("m"), CKPT_CHECKSUM, "m/docs/.git/HEAD");
}

Test(signed_models, what_the_signer_excluded_may_change)
{
    trust_new_key();
    make_model("m");
    add_rule(CKPT_RULE_EXCLUDE, "docs");
    sign_files("m", NULL, "model.safetensors .empty");
    test_options()->rules[CKPT_RULE_EXCLUDE].count = 0;
    write_text("m/docs/new", "x");
    expect_sound(check("m"), CKPT_VERIFIED);
}

Test(signed_models, only_narrows_the_readers_and_not_the_signature)
{
    make_signed_model();
    add_rule(CKPT_RULE_ONLY, "gguf");
    expect_sound(check("m"), CKPT_VERIFIED);
    flip_bit(WEIGHTS, file_size(WEIGHTS) - 3);
    EXPECT_ERROR(check("m"), CKPT_CHECKSUM, WEIGHTS);
}

Test(signed_models, a_part_of_a_signed_folder_is_judged_alone)
{
    make_signed_model();
    remove_path("m/.empty");
    write_text("m/extra", "x");
    expect_sound(check(WEIGHTS), CKPT_VERIFIED);
    expect_sound(check("m/docs"), CKPT_VERIFIED);
    EXPECT_ERROR(check("m/extra"), CKPT_MISSING, "m/extra.sig");
    remove_path("m/docs/notes");
    EXPECT_ERROR(check("m/docs"), CKPT_MISSING, "m/docs/notes");
}

Test(signed_models, a_signature_may_lie_beside_its_folder)
{
    make_signed_model();
    const char *from = "m/model.sig";
    for (const char *const *to = (const char *[]){"m.sig", "model.sig", NULL}; *to; from = *to++) {
        move_path(from, *to);
        expect_sound(check("m"), CKPT_VERIFIED);
        write_text("m/extra", "x");
        EXPECT_ERROR(check("m"), CKPT_INCONSISTENT, "m/extra");
        remove_path("m/extra");
    }
}

Test(signed_models, a_file_may_be_renamed_with_its_signature)
{
    trust_new_key();
    make_model("m");
    sign_files("m", "model.safetensors", "model.safetensors");
    expect_sound(check(WEIGHTS), CKPT_VERIFIED);
    EXPECT_ERROR(check("m"), CKPT_MISSING, "m/model.sig", .says = "1 other file");
    move_path(WEIGHTS, "b.safetensors");
    EXPECT_ERROR(check(WEIGHTS ".sig"), CKPT_MISSING, WEIGHTS);
    move_path(WEIGHTS ".sig", "b.safetensors.sig");
    expect_sound(check("b.safetensors"), CKPT_VERIFIED);
    move_path("b.safetensors.sig", "model.sig");
    expect_sound(check("b.safetensors"), CKPT_VERIFIED);
    flip_bit("b.safetensors", file_size("b.safetensors") - 3);
    EXPECT_ERROR(check("b.safetensors"), CKPT_CHECKSUM, "b.safetensors");
}

Test(signed_models, a_prefix_has_its_own_signature)
{
    trust_new_key();
    copy_sample("tensorflow/good-checkpoint", "run");
    cr_assert_eq(run_shell("cd run && cp -p $(ls *.index | head -1) ../c.index && "
                           "cp -p $(ls *.data-* | head -1) ../c.data-00000-of-00001",
                           NULL, NULL),
                 0);
    sign_files(".", "c", "c.index c.data-00000-of-00001");
    expect_sound(check("c"), CKPT_VERIFIED);
    expect_sound(check("c.index"), CKPT_VERIFIED);
    copy_path("c.data-00000-of-00001", "c.data-00001-of-00002");
    EXPECT_ERROR(check("c"), CKPT_MISSING, "c.sig", .says = "c.data-00001-of-00002");
}

Test(signed_models, files_that_a_target_draws_in_must_be_signed)
{
    trust_new_key();
    copy_sample("hub/good-sharded", "m");
    sign_files("m", "model.safetensors.index.json", "model.safetensors.index.json");
    const ckpt_report *report = check("m/model.safetensors.index.json");
    cr_assert_eq(ckpt_report_exit_status(report), 1);
    cr_assert(strstr(json_of(report), "loaded with the target"));
}

Test(signed_models, links_need_the_signers_consent)
{
    make_signed_model();
    move_path(WEIGHTS, "blob");
    make_link("../blob", WEIGHTS);
    EXPECT_ERROR(check("m"), CKPT_INCONSISTENT, WEIGHTS, .says = "link");
    sign_model("m");
    make_link("docs", "m/again");
    expect_sound(check("m"), CKPT_VERIFIED);
    make_link("..", "m/outside");
    make_link("nowhere", "m/broken");
    EXPECT_ERROR(check("m"), CKPT_INCONSISTENT, "m/outside");
    EXPECT_ERROR(check("m"), CKPT_INCONSISTENT, "m/broken");
}

Test(signed_models, latest_passes_over_unsigned_saves)
{
    trust_new_key();
    make_model("run/step-1");
    make_model("run/step-2");
    sign_model("run/step-1");
    const char *output;
    cr_assert_eq(run_command("latest --key me.pub run", &output, NULL), 0);
    cr_assert_str_eq(output, "run/step-1\n");
    EXPECT_ERROR(check("run"), CKPT_MISSING, "run/model.sig", .says = "run/step-2/");
    sign_model("run/step-2");
    expect_sound(check("run"), CKPT_VERIFIED);
    cr_assert_eq(run_command("latest --key me.pub run", &output, NULL), 0);
    cr_assert_str_eq(output, "run/step-2\n");
    cr_assert_eq(run_command("latest --key absent.pub run", &output, NULL), 2);
}

static bool note_usability(void *context, const char *path, const ckpt_report *report)
{
    (void)path;
    *(ckpt_usability *)context = ckpt_report_usability(report);
    return false;
}

Test(signed_models, watch_takes_an_unsigned_save_as_unusable)
{
    trust_new_key();
    make_model("run/step-1");
    ckpt_usability usability = CKPT_UNDECIDED;
    cr_assert_eq(ckpt_watch(test_options(), "run", note_usability, &usability), CKPT_OK);
    cr_assert_eq(usability, CKPT_UNUSABLE);
    sign_model("run/step-1");
    cr_assert_eq(ckpt_watch(test_options(), "run", note_usability, &usability), CKPT_OK);
    cr_assert_eq(usability, CKPT_USABLE);
}

Test(signed_models, a_quick_check_cannot_verify)
{
    make_signed_model();
    test_options()->flags[CKPT_FLAG_QUICK] = true;
    cr_assert_eq(ckpt_report_exit_status(check("m")), 2);
}

Test(signed_models, damage_to_the_signature_fails)
{
    make_signed_model();
    uint64_t start = offset_of("m/model.sig", CKPT_LITERAL("\"payload\":"));
    uint64_t end = offset_of("m/model.sig", CKPT_LITERAL("\",\"payloadType"));
    expect_flips_found("m", "m/model.sig", start, end - start - 4);
    cut_file("m/model.sig", file_size("m/model.sig") - 1);
    expect_cuts_found("m", "m/model.sig");
}

Test(signed_models, a_failing_system_is_neither_damage_nor_a_pass)
{
    make_signed_model();
    expect_failures_survived("m");
    expect_failures_survived(WEIGHTS);
}
