/* What the user's options make of findings. */
#include "engine/report.h"
#include "support/support.h"

SUITE(rules);

static const char shard[] = "run/ckpt-2.data-00000-of-00001";

static void add_rule(ckpt_rule_id id, const char *rule)
{
    cr_assert_eq(ckpt_options_add_rule(test_options(), id, rule), CKPT_OK);
}

static void make_damaged_run(void)
{
    copy_sample("tensorflow/good-checkpoint", "run");
    flip_bit(shard, 5000);
}

Test(rules, damage_points_at_the_save_to_resume_from)
{
    make_damaged_run();
    EXPECT_ERROR(check("run"), CKPT_CHECKSUM, shard,
                 .next = "resume from run/ckpt-1, which verifies");
}

Test(rules, the_suggested_repair_works)
{
    copy_sample("torch/good-state.pt", "it's here/m.pt");
    copy_sample("torch/good-state.pt", "DIR/m.pt");
    flip_bit("it's here/m.pt", offset_of("DIR/m.pt", CKPT_LITERAL("collections")));
    const ckpt_finding *finding = EXPECT_ERROR(check("it's here"), CKPT_CHECKSUM, "it's here/m.pt",
                                               .next = "ckptcheck repair");
    cr_assert_eq(run_shell(strstr(ckpt_finding_next(finding), "ckptcheck"), NULL, NULL), 0);
    expect_sound(check("it's here"), CKPT_VERIFIED);
}

Test(rules, allow_forgives_only_what_its_glob_matches_and_never_verifies_it)
{
    make_damaged_run();
    add_rule(CKPT_RULE_ALLOW, "checksum:head/*");
    add_rule(CKPT_RULE_ALLOW, "truncated");
    EXPECT_ERROR(check("run"), CKPT_CHECKSUM, shard);
    add_rule(CKPT_RULE_ALLOW, "checksum:body/*");
    const ckpt_report *report = check("run");
    EXPECT_NOTE(report, CKPT_CHECKSUM, shard);
    expect_artifact(report, "run/ckpt-2", "tf-bundle", CKPT_WELLFORMED);
    cr_assert_eq(ckpt_report_exit_status(report), 0);
}

Test(rules, deny_and_strict_fail_on_a_warning_without_calling_it_damage)
{
    copy_sample("torch/good-state.pt", "m.pt");
    append_bytes("m.pt", CKPT_LITERAL("junk"));
    cr_assert_eq(ckpt_report_exit_status(check(".")), 0);
    add_rule(CKPT_RULE_DENY, "trailing:*.bin");
    cr_assert_eq(ckpt_report_exit_status(check(".")), 0);
    ckpt_options_set_flag(test_options(), CKPT_FLAG_STRICT, true);
    const ckpt_report *report = check(".");
    cr_assert(ckpt_finding_is_denied(EXPECT_WARNING(report, CKPT_TRAILING, "m.pt")));
    cr_assert_eq(ckpt_report_exit_status(report), 1);
    ckpt_options_set_flag(test_options(), CKPT_FLAG_STRICT, false);
    add_rule(CKPT_RULE_DENY, "trailing:*.pt");
    cr_assert_eq(ckpt_report_exit_status(check(".")), 1);
}

Test(rules, only_and_exclude_narrow_the_check)
{
    make_damaged_run();
    copy_sample("hub/good-model.safetensors", "export/m.safetensors");
    copy_sample("torch/good-state.pt", "export/really-torch.safetensors");
    add_rule(CKPT_RULE_ONLY, "safetensors");
    const ckpt_report *report = check(".");
    expect_sound(report, CKPT_WELLFORMED);
    cr_assert_null(ckpt_report_artifact(report, 1));
    add_rule(CKPT_RULE_ONLY, "tf-bundle");
    EXPECT_ERROR(check("."), CKPT_CHECKSUM, shard);
    add_rule(CKPT_RULE_EXCLUDE, "run");
    expect_sound(check("."), CKPT_WELLFORMED);
}

Test(rules, require_makes_an_absence_an_error)
{
    copy_sample("hub/good-model.safetensors", "run/train/m.safetensors");
    add_rule(CKPT_RULE_REQUIRE, "train/*.safetensors");
    expect_sound(check("run"), CKPT_WELLFORMED);
    add_rule(CKPT_RULE_REQUIRE, "optimizer.pt");
    EXPECT_ERROR(check("run"), CKPT_MISSING, "optimizer.pt");
}

Test(rules, unknown_codes_and_formats_are_refused)
{
    cr_assert_eq(ckpt_options_add_rule(test_options(), CKPT_RULE_ALLOW, "nanny"),
                 CKPT_ERROR_ARGUMENT);
    cr_assert_eq(ckpt_options_add_rule(test_options(), CKPT_RULE_ONLY, "tf"), CKPT_ERROR_ARGUMENT);
    cr_assert_eq(ckpt_options_set_flag(test_options(), 99, true), CKPT_ERROR_ARGUMENT);
}

Test(rules, a_flood_of_like_findings_is_summed_up)
{
    cr_assert_eq(
        run_shell(
            "seq 31 | split -l1 - part-; sha256sum part-* >SHA256SUMS; rm part-a? part-b[a-d]",
            NULL, NULL),
        0);
    const ckpt_report *report = check(".");
    EXPECT_ERROR(report, CKPT_MISSING, "part-aa");
    EXPECT_ERROR(report, CKPT_MISSING, NULL, .says = "20 more like these, from part-ak on");
    cr_assert_null(ckpt_artifact_finding(ckpt_report_artifact(report, 0), 11));
}

Test(rules, only_still_sees_the_shards_of_a_model)
{
    copy_sample("hub/good-sharded", "m");
    copy_sample("hub/good-model.safetensors", "sound.safetensors");
    cr_assert_eq(run_shell("truncate -s 50 m/*00001-of*; touch -d yesterday m/*", NULL, NULL), 0);
    add_rule(CKPT_RULE_ONLY, "safetensors");
    cr_assert_eq(ckpt_report_count(check("."), CKPT_DAMAGED), 1);
}

Test(rules, globs_may_be_spelled_as_shells_and_reports_spell_paths)
{
    make_damaged_run();
    copy_sample("tensorflow/good-checkpoint", "old");
    cut_file("old/ckpt-1.index", 10);
    add_rule(CKPT_RULE_EXCLUDE, "./old/");
    add_rule(CKPT_RULE_ALLOW, "checksum:ckpt-2");
    EXPECT_NOTE(check("."), CKPT_CHECKSUM, shard);
}

/* Twelve edited files, of which the last may hold weights. */
static ckpt_usability usability_after_edits(bool has_weights)
{
    ckpt_finding edits[12];
    for (size_t i = 0; i < CKPT_COUNT(edits); i++)
        edits[i] = ckpt_finding_make(CKPT_MODIFIED, text_of("m/%zu", i), "it was edited");
    edits[CKPT_COUNT(edits) - 1].is_in_weights = has_weights;
    ckpt_report *report = ckpt_report_new(NULL);
    ckpt_report_add(report, test_options(), ckpt_artifact_make("m", "model", "model"), edits,
                    CKPT_COUNT(edits));
    EXPECT_WARNING(report, CKPT_MODIFIED, NULL, .says = "2 more like these, from m/10 on");
    ckpt_usability usability = ckpt_report_usability(report);
    ckpt_report_free(report);
    return usability;
}

Test(rules, modified_weights_count_among_findings_that_are_summed_up)
{
    cr_assert_eq(usability_after_edits(false), CKPT_USABLE);
    cr_assert_eq(usability_after_edits(true), CKPT_UNUSABLE);
}
