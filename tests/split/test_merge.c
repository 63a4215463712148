#include "split/part.h"
#include "split/splitting.h"

SUITE(parts_merge);

#define DATA "run/ckpt-2.data-00000-of-00001"

static ckpt_strings parts_of_run(void)
{
    copy_sample("tensorflow/good-checkpoint", "run");
    return parts_of("run", 4);
}

static const ckpt_report *merged_text(const char *text)
{
    return merged((ckpt_strings){&text, 1}, NULL);
}

Test(parts_merge, lines_may_come_in_any_order_with_labels_and_noise)
{
    copy_sample("tensorflow", "t");
    ckpt_strings parts = parts_of("t", 3);
    ckpt_strings lines = {0};
    CKPT_EACH (part, &parts)
        for (ckpt_bytes rest = ckpt_bytes_of(*part); rest.size;)
            (void)CKPT_PUSH(test_arena(), &lines,
                            ckpt_arena_text(test_arena(), ckpt_bytes_split(&rest, '\n')));
    cr_assert_gt(lines.count, 6);
    const char *text = text_of("srun: job 7 has {been} allocated\n%.80s", lines.items[0]);
    while (lines.count) {
        const char **line = &lines.items[random_below(lines.count)];
        cr_assert_lt(strlen(*line), 1000, "srun would break it");
        text = text_of("%s12: %s\r\n", text, *line);
        *line = lines.items[--lines.count];
    }
    expect_same_report(merged_text(text), check("t"), "shuffled");
}

Test(parts_merge, a_retry_must_agree)
{
    ckpt_strings parts = parts_of_run();
    (void)CKPT_PUSH(test_arena(), &parts, part_of("run", 2, 4));
    expect_same_report(merged(parts, NULL), check("run"), "doubled");
    set_mtime(DATA, 5);
    parts.items[4] = part_of("run", 2, 4);
    expect_unmerged(merged(parts, NULL), "part 2 is there twice");
}

Test(parts_merge, an_absent_part_is_named)
{
    ckpt_strings parts = parts_of_run();
    expect_unmerged(merged_text(parts.items[0]), "parts 1 to 3 of 4 are absent");
    parts.items[1] = parts.items[0];
    expect_unmerged(merged(parts, NULL), "part 1 of 4 is absent");
    parts.items[1] = part_of("run", 1, 5);
    expect_unmerged(merged(parts, NULL), "one in 4 parts, and one in 5");
    expect_unmerged(merged_text(json_of(check("run"))), "no whole line");
}

Test(parts_merge, every_cut_and_change_of_a_report_is_refused)
{
    ckpt_strings parts = parts_of_run();
    const char *whole = parts.items[1];
    for (int size = 0; size < (int)strlen(whole) - 1; size += 3) {
        parts.items[1] = text_of("%.*s", size, whole);
        expect_unmerged(merged(parts, NULL), "complaints");
    }
    char *changed = (char *)text_of("%s", whole);
    char *letter = strstr(changed, "\"data\"") + 30;
    *letter = *letter == 'A' ? 'B' : 'A';
    parts.items[1] = changed;
    expect_unmerged(merged(parts, NULL), "part 1 is cut short or damaged");
    strstr(changed, "\"version\":")[10] = '9';
    expect_unmerged(merged(parts, NULL), "version 9 of the format");
}

Test(parts_merge, another_state_is_refused_but_a_growing_log_is_not)
{
    ckpt_strings parts = parts_of_run();
    write_text("run/train.log", "step 3");
    parts.items[3] = part_of("run", 3, 4);
    cr_assert_eq(ckpt_report_exit_status(merged(parts, NULL)), 0);
    set_mtime(DATA, SAMPLE_TIME + 1);
    parts.items[3] = part_of("run", 3, 4);
    expect_unmerged(merged(parts, NULL), "part 3 saw another target than part 0, or another state");
}

Test(parts_merge, other_checksums_under_the_same_size_and_time_are_another_state)
{
    write_matrix(&containers[NPZ], dense_values(10000), 100, 100);
    ckpt_strings parts = parts_of("m.npz", 2);
    write_matrix(&containers[NPZ], dense_values(10001) + 1, 100, 100);
    parts.items[1] = part_of("m.npz", 1, 2);
    expect_unmerged(merged(parts, NULL), "another state");
}

Test(parts_merge, other_options_are_refused)
{
    ckpt_strings parts = parts_of_run();
    ckpt_options_set_flag(test_options(), CKPT_FLAG_NO_VALUES, true);
    expect_unmerged(merged(parts, test_options()), "other options than these");
    parts.items[2] = part_of("run", 2, 4);
    expect_unmerged(merged(parts, NULL), "part 2 was made with other options");
}

Test(parts_merge, rules_may_be_given_to_the_parts_or_to_the_merge)
{
    copy_sample("torch/good-nan", "run/nan");
    copy_sample("tensorflow/good-checkpoint", "run");
    flip_bit(DATA, 5000);
    ckpt_strings plain = parts_of("run", 5);
    ckpt_options_add_rule(test_options(), CKPT_RULE_DENY, "nan");
    ckpt_options_add_rule(test_options(), CKPT_RULE_ALLOW, "checksum:ckpt-2");
    const ckpt_report *single = check("run");
    cr_assert(strstr(json_of(single), "\"denied\"") && strstr(json_of(single), "\"allowed\""));
    expect_same_report(merged(plain, test_options()), single, "to the merge");
    expect_parts_add_up("run", 5);
}

Test(parts_merge, nothing_to_check_is_said_once)
{
    write_text("t/notes.txt", "words");
    expect_parts_add_up("t", 3);
    expect_same_report(merged(parts_of("absent", 2), NULL), check("absent"), "absent");
    ckpt_options_add_rule(test_options(), CKPT_RULE_REQUIRE, "*.gguf");
    expect_parts_add_up("t", 3);
}

/* As a writer of false reports could make it: any payload, with the right id. */
static const char *report_with(ckpt_bytes payload, size_t index, size_t count)
{
    return json_of(&(ckpt_report){.part = {index, count, payload}});
}

Test(parts_merge, a_false_payload_gets_a_verdict_or_a_complaint)
{
    uint64_t start = write_matrix(&containers[NPZ], dense_values(10000), 100, 100);
    overwrite("m.npz", start + 30000, CKPT_LITERAL("\xff\xff\xff\xff"));
    write_matrix(&containers[NPY], dense_values(10000), 100, 100);
    zero_range("m.npy", 8192, 16384);
    ckpt_options_set_number(test_options(), CKPT_NUMBER_THREADS, 1);
    ckpt_strings parts = parts_of(".", 3);
    for (size_t turn = 0; turn < 600; turn++) {
        size_t index = turn % 3;
        ckpt_report *report;
        cr_assert_eq(ckpt_check_part(test_options(), &(const char *){"."}, 1, index, 3, &report),
                     0);
        ckpt_bytes payload = report->part.payload;
        ((uint8_t *)payload.data)[random_below(payload.size)] ^= (uint8_t)(1 << random_below(8));
        const char *honest = parts.items[index];
        parts.items[index] = report_with(payload, index, 3);
        const ckpt_report *outcome = merged(parts, test_options());
        REQUIRE(ckpt_report_artifact(outcome, 0) || ckpt_report_complaint(outcome, 0), "%zu", turn);
        json_of(outcome);
        parts.items[index] = honest;
        ckpt_report_free(report);
    }
}

Test(parts_merge, a_report_cannot_make_the_merge_run_a_program)
{
    flip_bit("m.npz", write_matrix(&containers[NPZ], dense_values(10000), 100, 100));
    cr_assert_eq(
        run_shell("printf '#!/bin/sh\\ntouch ran\\n' >python && chmod +x python", NULL, NULL), 0);
    ckpt_strings texts = parts_of("m.npz", 2);
    ckpt_report *holder = ckpt_report_new(NULL);
    ckpt_bytes both[] = {ckpt_bytes_of(texts.items[0]), ckpt_bytes_of(texts.items[1])};
    ckpt_parts parts = ckpt_parts_read(holder, both, 2);
    CKPT_EACH (part, &parts) {
        (void)CKPT_PUSH(test_arena(), &part->options.rules[CKPT_RULE_PYTHON], "./python");
        texts.items[part->index] =
            report_with(ckpt_part_encode(test_arena(), part), part->index, 2);
    }
    ckpt_report_free(holder);
    const ckpt_report *report = merged(texts, NULL);
    EXPECT_ERROR(report, CKPT_CHECKSUM, "m.npz");
    cr_assert_not_null(ckpt_report_notice(report, 0));
    cr_assert_neq(run_shell("test -e ran", NULL, NULL), 0);
}

/*
 * The stored parts are those of `--deny nan --part I/3 /tmp/sample/run` in release 0.1.0, on
 * tensorflow/good-checkpoint and torch/good-nan, with byte 5000 of ckpt-2's data changed.
 */
Test(parts_merge, stored_parts_of_version_1_merge_whatever_their_release)
{
    copy_sample("parts/version-1.jsonl", "parts");
    cr_assert_eq(run_shell("sed -i 's/\"0[.]1[.]0\"/\"0.0.9\"/' parts", NULL, NULL), 0);
    const ckpt_report *report = merged_text((const char *)read_file("parts").data);
    expect_artifact(report, "/tmp/sample/run/ckpt-1", "tf-bundle", CKPT_VERIFIED);
    EXPECT_ERROR(report, CKPT_CHECKSUM, "/tmp/sample/" DATA,
                 .item = "body/kernel/.ATTRIBUTES/VARIABLE_VALUE",
                 .next = "resume from /tmp/sample/run/ckpt-1");
    cr_assert(
        strstr(json_of(report), "{\"code\":\"nan\",\"severity\":\"warning\",\"denied\":true"));
    cr_assert_eq(run_shell("sed -i '/\"part\":1,/s/0[.]0[.]9/0.0.8/' parts", NULL, NULL), 0);
    expect_unmerged(merged_text((const char *)read_file("parts").data),
                    "part 1 is from ckptcheck 0.0.8, and part 0 from 0.0.9");
}

/*
 * Made by release 0.1.0 too: another save was copied over the sealed run/model.pt, and
 * hub/generation_config.json was edited after its download.
 */
Test(parts_merge, modified_weights_are_unusable_in_parts_of_version_1)
{
    copy_sample("parts/version-1-modified.jsonl", "parts");
    const ckpt_report *report = merged_text((const char *)read_file("parts").data);
    cr_assert(ckpt_finding_rules_out_use(
        EXPECT_WARNING(report, CKPT_MODIFIED, "/tmp/sample/run/model.pt")));
    cr_assert(!ckpt_finding_rules_out_use(
        EXPECT_WARNING(report, CKPT_MODIFIED, "/tmp/sample/hub/generation_config.json")));
    cr_assert_eq(ckpt_report_exit_status(report), 1);
}
